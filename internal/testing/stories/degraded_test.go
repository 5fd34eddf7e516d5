package stories

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
)

// No story here sends a probe, and the next routine one is over half an hour away. So whatever is noticed is the watcher's doing.

const exitTimedOut = 4

// setFlag makes or removes a file by which the test worker misbehaves.
func (s *story) setFlag(name string, on bool) {
	s.t.Helper()
	if on {
		s.write(filepath.Join("traces", name), "", 0o600)
	} else {
		require.NoError(s.t, os.Remove(filepath.Join(s.traceDir(), name)))
	}
}

// makeDeaf has the test worker stop polling the last of its queues, and stay up.
func (s *story) makeDeaf() {
	s.t.Helper()
	s.setFlag(".deaf", true)
	s.await("the worker to stop polling", func() error {
		_, err := os.Stat(filepath.Join(s.traceDir(), ".stopped"))
		return err
	})
}

// applyAndRest applies a spec, and waits for the probe that follows its rollout.
func (s *story) applyAndRest(sp spec) {
	s.t.Helper()
	s.apply(sp)
	s.awaitStatus("the probe", func(status api.Status) bool { return !status.Probing })
}

// hearNotifications has the next control plane notify the story. It returns the types that have come.
func (s *story) hearNotifications() func() []api.NotificationType {
	var mu sync.Mutex
	var types []api.NotificationType
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var n api.Notification
		mu.Lock()
		defer mu.Unlock()
		if json.NewDecoder(r.Body).Decode(&n) == nil {
			types = append(types, n.Type)
		}
	}))
	s.t.Cleanup(hook.Close)
	s.serveFlags = append(s.serveFlags, "--webhook-url", hook.URL)
	return func() []api.NotificationType {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(types)
	}
}

// wakeUps counts those that the present run of the deployment's workflow has had.
func (s *story) wakeUps() (n int) {
	for history := s.temporal.GetWorkflowHistory(s.t.Context(), protocol.WorkflowID(s.name), "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); history.HasNext(); {
		event, err := history.Next()
		require.NoError(s.t, err)
		if event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName() == wire.Wake {
			n++
		}
	}
	return n
}

func TestQueueThatLosesItsPollerInALiveWorkerIsDegraded(t *testing.T) {
	s := prepare(t)
	heard := s.hearNotifications()
	s.serve()
	second := s.name + "-second"
	s.applyAndRest(spec{build: "v1", queues: []string{s.queue, second}})
	s.makeDeaf()
	stuck, err := s.startOrder(second, "", false)
	require.NoError(t, err)

	status := s.awaitReason(api.ReasonQueueNotPolled)
	require.Equal(t, api.PhaseDegraded, status.Phase)
	require.Contains(t, status.Message, fmt.Sprintf("task queue %q", second))
	require.Contains(t, status.Message, stuck.GetID())
	require.Equal(t, "v1", s.order(), "the other queue works")
	s.requireUndisturbed("v1", 1)

	s.setFlag(".deaf", false)
	s.command("restart")
	require.Equal(t, "v1", s.result(stuck))
	s.command("wait")
	s.await("the notifications", func() error {
		return expect(slices.Equal(heard(), []api.NotificationType{api.NotifyStarted, api.NotifyReady, api.NotifyDegraded, api.NotifyRecovered}), "they are %v", heard())
	})
	s.requireRouted("current v1")
}

func TestWaitGoesOnWhileEveryWorkerOfTheCurrentBuildCrashes(t *testing.T) {
	s := begin(t)
	crashing := spec{build: "v1", flags: []string{"-bug", "crashes"}, process: "replicas: 2"}
	s.applyAndRest(crashing)
	s.setFlag(".broken", true)
	s.awaitStatus("a fault", func(status api.Status) bool { return status.Suspected != "" || status.Phase == api.PhaseDegraded })
	waits := []*program{s.launch("wait", s.name), s.launch("apply", "--wait", "-f", s.specFile(crashing))}

	status := decode[api.Status](s, s.command("wait", "--for", "Degraded"))
	require.Equal(t, api.ReasonNoWorkers, status.Reason)
	require.Contains(t, status.Message, "0 of 2 workers ready")
	require.Contains(t, status.Message, "out of memory")
	s.tenure(exitTimedOut, "wait", s.name, "--timeout", "1s")
	for _, p := range waits {
		s.await("the wait to say why", func() error {
			return expect(strings.Contains(p.stderr.String(), "0 of 2 workers ready"), "it says %s", &p.stderr)
		})
		require.False(t, p.hasEnded())
	}

	s.setFlag(".broken", false)
	for _, p := range waits {
		require.Equal(t, api.PhaseReady, decode[api.Status](s, s.awaitExit(exitDone, p)).Phase)
	}
	require.Len(t, s.events(api.EventDegraded, api.EventRecovered), 2)
}

func TestSleepersThatWakeOnCodeWhichCannotReplayThemAreDegraded(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	sleeper, err := s.temporal.ExecuteWorkflow(t.Context(),
		client.StartWorkflowOptions{ID: s.name + "-sleeper", TaskQueue: s.queue, WorkflowTaskTimeout: 2 * time.Second}, "UpgradingJourney", "")
	require.NoError(t, err)
	s.await("it to sleep", func() error {
		return expect(s.execution(sleeper.GetID()).GetHistoryLength() >= 10, "its activity has not ended")
	})
	s.applyAndRest(spec{build: "v2", flags: []string{"-detour"}, rollout: "bake: 0s, replay: {enabled: false}"})
	require.NoError(t, s.temporal.SignalWorkflow(t.Context(), sleeper.GetID(), "", "wake up", nil))

	status := s.awaitReason(api.ReasonWorkflowTasksFailing)
	require.Contains(t, status.Message, sleeper.GetID())
	require.Contains(t, status.Message, "non-deterministic")
	s.requireRouted("current v1", "current v2")

	require.Equal(t, api.PhaseReady, s.steer("rollback").Phase)
	require.Equal(t, "v1", s.finish(sleeper))
	s.await("the recovery", func() error { return expect(len(s.events(api.EventRecovered)) == 1, "it has not come") })
}

func TestSaturatedWorkerIsNoFault(t *testing.T) {
	t.Parallel()
	for _, heartbeat := range []string{"2s", "-1s"} {
		t.Run("heartbeat "+heartbeat, func(t *testing.T) {
			s := begin(t)
			s.applyAndRest(spec{build: "v1", flags: []string{"-slots", "1", "-heartbeat", heartbeat}})
			for i := range 3 {
				_, err := s.temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: fmt.Sprint(s.name, "-", i), TaskQueue: s.queue}, "Export", s.queue)
				require.NoError(t, err)
			}
			s.ask("the queue to show work, and no sign of a worker", func(ctx context.Context, service workflowservice.WorkflowServiceClient) error {
				resp, err := service.DescribeTaskQueue(ctx, &queueRequest{
					Namespace: s.namespace, TaskQueue: &taskqueuepb.TaskQueue{Name: s.queue}, TaskQueueType: enumspb.TASK_QUEUE_TYPE_ACTIVITY, ReportStats: true,
				})
				stats := resp.GetStats()
				return expect(len(resp.GetPollers()) == 0 && stats.GetApproximateBacklogCount() > 0 && stats.GetTasksDispatchRate() == 0, "it is %v, with error %v", resp, err)
			})
			s.probe()
			status := s.status()
			require.Equal(t, []any{api.PhaseReady, ""}, []any{status.Phase, status.Suspected})
		})
	}
}

func TestStoppedBuildGetsItsWorkersBackWithNoProbe(t *testing.T) {
	t.Parallel()
	for label, need := range map[string]func(*story){
		"a person makes it current": func(s *story) { s.setCurrent("v1") },
		"work is pinned to it":      func(s *story) { s.pin("v1") },
	} {
		t.Run(label, func(t *testing.T) {
			s := begin(t)
			s.apply(spec{build: "v1"})
			s.apply(spec{build: "v2", retire: stopAtOnce})
			s.awaitWaitingFor("v1", "retire.deleteAfter")
			s.awaitWorkers("v1", 0)
			need(s)
			s.awaitWorkers("v1", 1)
		})
	}
}

func TestThreeReplicasSendOneWakeUpForAChange(t *testing.T) {
	s := begin(t)
	s.serve()
	s.serve()
	s.startOwnWorker("v1")
	s.applyAndRest(spec{build: "v1", external: true})
	// Without this v1 would drain, which is a second change.
	s.open("v1")
	var surveys atomic.Int64
	count[workflowservice.ListWorkerDeploymentsRequest, workflowservice.ListWorkerDeploymentsResponse](s.proxy, &surveys)
	before := s.wakeUps()
	s.setCurrent("")
	s.awaitReason(api.ReasonRoutingChanged)
	surveys.Store(0)
	s.await("each replica to have looked twice more", func() error { return expect(surveys.Load() >= 6, "there were %d surveys", surveys.Load()) })
	require.Equal(t, 1, s.wakeUps()-before)
}

func TestWatchAndWaitQueryOnlyOnChange(t *testing.T) {
	s := begin(t)
	s.startOwnWorker("v1")
	s.applyAndRest(spec{build: "v1", external: true})
	for _, args := range [][]string{{"status", s.name, "--watch"}, {"status", "--watch"}, {"wait", s.name, "--for", "Paused"}} {
		var reads, queries atomic.Int64
		own := startProxy(t, s.address)
		count[workflowservice.QueryWorkflowRequest, workflowservice.QueryWorkflowResponse](own, &queries)
		count[workflowservice.DescribeWorkflowExecutionRequest, workflowservice.DescribeWorkflowExecutionResponse](own, &reads)
		count[workflowservice.ListWorkflowExecutionsRequest, workflowservice.ListWorkflowExecutionsResponse](own, &reads)
		p := s.launch(append(args, "--address", own.address)...)
		// A lagging list may still change at first, so any five reads in a row will do.
		var asked, quietFrom int64
		s.await("five reads with no query", func() error {
			if now := queries.Load(); now != asked {
				asked, quietFrom = now, reads.Load()
			}
			return expect(asked > 0 && reads.Load() >= quietFrom+5, "%v has made %d queries and %d reads", args, asked, reads.Load())
		})
		defer s.await("the change to show", func() error {
			return expect(strings.Contains(p.stdout.String(), "Paused"), "%v shows %s", args, &p.stdout)
		})
	}
	s.setCurrent("")
}

// count counts the calls of one type.
func count[Req, Resp any](p *proxy, calls *atomic.Int64) {
	inject(p, func(_ context.Context, _ *Req, forward func() (*Resp, error)) (*Resp, error) {
		calls.Add(1)
		return forward()
	})
}
