package stories

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

// customer is data of a workflow, which nothing of Tenure's may keep.
const customer = "Zebediah-4417"

func (s *story) historyOf(id string) (events []*historypb.HistoryEvent) {
	s.t.Helper()
	for all := s.temporal.GetWorkflowHistory(s.t.Context(), id, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
		event, err := all.Next()
		require.NoError(s.t, err)
		events = append(events, event)
	}
	return events
}

// subscribe starts a Membership, and waits until it has done all its steps and visibility shows it.
func (s *story) subscribe(label, customer string) (id string) {
	s.t.Helper()
	id = s.name + "-" + label
	_, err := s.temporal.ExecuteWorkflow(s.t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: s.queue}, "Membership", customer)
	require.NoError(s.t, err)
	s.await(label+" to rest", func() error {
		events := s.historyOf(id)
		child := slices.IndexFunc(events, func(e *historypb.HistoryEvent) bool {
			return e.GetChildWorkflowExecutionCompletedEventAttributes() != nil
		})
		return expect(child > 0 && slices.ContainsFunc(events[child:], func(e *historypb.HistoryEvent) bool { return e.GetWorkflowTaskCompletedEventAttributes() != nil }), "it has %d events", len(events))
	})
	s.awaitCount("WorkflowId = '"+id+"' AND BuildIds IS NOT NULL", 1)
	return id
}

func (s *story) awaitCount(query string, want int64) {
	s.t.Helper()
	s.ask(query, func(ctx context.Context, service workflowservice.WorkflowServiceClient) error {
		resp, err := service.CountWorkflowExecutions(ctx, &countRequest{Namespace: s.namespace, Query: query})
		return expect(resp.GetCount() == want, "counted %d, with error %v", resp.GetCount(), err)
	})
}

func (s *story) rename(id string) {
	s.t.Helper()
	handle, err := s.temporal.UpdateWorkflow(s.t.Context(), client.UpdateWorkflowOptions{
		WorkflowID: id, UpdateName: "rename", Args: []any{customer}, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	require.NoError(s.t, err)
	require.NoError(s.t, handle.Get(s.t.Context(), nil))
}

// billed is how often an activity or a local activity of a Membership has begun.
func (s *story) billed() int {
	data, _ := os.ReadFile(filepath.Join(s.traceDir(), ".billed")) // It is made by the first.
	return len(data)
}

// changedBuild is a build of a worker, whose command is the Go test worker's if it is empty.
func (s *story) changedBuild(command []string, build string, flags ...string) spec {
	sp := spec{build: build, flags: flags, retire: noDelays}
	if len(command) > 0 {
		sp.program, sp.script = command[0], command[1]
	}
	return sp
}

func (s *story) requireRefused(sp spec) api.Status {
	s.t.Helper()
	s.tenure(exitFailed, "apply", "--wait", "-f", s.specFile(sp))
	status := s.status()
	require.Equal(s.t, api.ReasonReplayFailed, status.Reason, status.Message)
	require.Empty(s.t, slices.Concat(s.proxy.sent("current "+sp.build), s.proxy.sent("ramp")))
	return status
}

// replayHere runs tenure replay with a worker, whose command is the Go test worker's if it is empty.
func (s *story) replayHere(exit int, command []string, flags ...string) api.ReplayStatus {
	s.t.Helper()
	if len(command) == 0 {
		command = []string{workerBinary}
	}
	return decode[api.ReplayStatus](s, s.awaitExit(exit, s.startReplay(nil, slices.Concat(command, s.workerFlags(s.queue), flags)...)))
}

func (s *story) startReplay(env []string, command ...string) *program {
	s.t.Helper()
	p, err := startProgram(s.dir, env, tenureBinary, append([]string{"replay", s.name, "--address", s.address, "--namespace", s.namespace, "-o", "json", "--tls=false", "--"}, command...)...)
	require.NoError(s.t, err)
	s.t.Cleanup(p.kill)
	return p
}

// requireNoCustomerKept looks through Tenure's history, its log, and the files of the provider.
func (s *story) requireNoCustomerKept() {
	s.t.Helper()
	kept := fmt.Sprint(s.historyOf(protocol.WorkflowID(s.name)), s.status(), s.events(api.EventFailed), &s.plane.stderr)
	require.NoError(s.t, filepath.WalkDir(s.stateDir, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".log") || strings.HasSuffix(path, ".json") {
			data, _ := os.ReadFile(path) // A build may be retired meanwhile.
			kept += string(data)
		}
		return nil
	}))
	require.NotContains(s.t, kept, "Zebediah")
}

// breaks has, for each change that must be refused, the event that does not replay.
var breaks = []struct{ change, eventType string }{
	{"activity-type", "ActivityTaskScheduled"}, {"no-timer", "TimerStarted"}, {"added-step", "WorkflowTaskCompleted"}, {"early-return", "WorkflowTaskCompleted"},
	{"child", "StartChildWorkflowExecutionInitiated"}, {"no-update-handler", "WorkflowExecutionUpdateAccepted"}, {"unknown-type", "MarkerRecorded"},
}

// rollOutEveryChange has each build that would break a sleeping workflow refused, and the others go live.
func (s *story) rollOutEveryChange(command []string, flags ...string) {
	s.apply(s.changedBuild(command, "v1", flags...))
	plain, renamed := s.subscribe("plain", customer), s.subscribe("renamed", customer)
	s.rename(renamed)
	billed, length := s.billed(), len(s.historyOf(plain))+len(s.historyOf(renamed))

	for _, each := range breaks {
		status := s.requireRefused(s.changedBuild(command, each.change, append(flags, "-change", each.change)...))
		s.t.Log(status.Message)
		first := status.Replay.Breaks[0]
		require.Equal(s.t, []string{"Membership", each.eventType}, []string{first.Type, first.EventType}, status.Message)
		require.Equal(s.t, each.eventType, s.historyOf(first.WorkflowID)[first.Event-1].GetEventType().String())
		require.Contains(s.t, status.Message, fmt.Sprintf("%q of type Membership does not replay at event %d (%s): %s", first.WorkflowID, first.Event, first.EventType, first.Message))
		require.NotContains(s.t, status.Message, "WorkflowPropertiesModified")
	}
	s.requireRouting("v1")
	for _, change := range []string{"none", "patched", "duration", "arguments"} {
		status := s.apply(s.changedBuild(command, change, append(flags, "-change", change)...))
		require.Equal(s.t, []any{api.VerdictPass, change + " replays 2 of 2 open workflows"}, []any{status.Replay.Verdict, status.Replay.Message})
	}
	require.Equal(s.t, billed, s.billed())
	require.Equal(s.t, length, len(s.historyOf(plain))+len(s.historyOf(renamed)))
	s.requireNoCustomerKept()
}

// replayUnfinishedWork has a workflow in a local activity, and one with a signal that no worker has seen.
func (s *story) replayUnfinishedWork(command []string) {
	if len(command) == 0 {
		command = []string{workerBinary}
	}
	own, err := startProgram(s.dir, []string{
		"TEMPORAL_ADDRESS=" + s.address, "TEMPORAL_NAMESPACE=" + s.namespace, "TEMPORAL_DEPLOYMENT_NAME=" + s.name, "TEMPORAL_WORKER_BUILD_ID=v1",
	}, command[0], slices.Concat(command[1:], s.workerFlags(s.queue), []string{"-key", "7"})...)
	require.NoError(s.t, err)
	s.t.Cleanup(own.kill)
	s.setCurrent("v1")
	signalled := s.subscribe("signalled", customer)
	s.subscribe("stuck", "stuck")
	own.kill()
	require.NoError(s.t, s.temporal.SignalWorkflow(s.t.Context(), signalled, "", "renew", nil))
	billed := s.billed()

	require.Equal(s.t, api.ReplayCounts{Passed: 2}, s.replayHere(exitDone, command, "-key", "7").ReplayCounts)
	require.Equal(s.t, api.ReplayCounts{Broken: 2}, s.replayHere(exitFailed, command, "-key", "7", "-change", "added-step").ReplayCounts)
	require.Contains(s.t, s.replayHere(exitFailed, command, "-key", "9").Breaks[0].Message, "the code panics or throws an error")

	// With an API key the worker speaks TLS, and the key that it has is not the real one.
	shown := filepath.Join(s.dir, "key")
	p := s.startReplay([]string{"TEMPORAL_API_KEY=the-real-key"}, slices.Concat(
		[]string{"/bin/sh", "-c", `echo "$TEMPORAL_API_KEY" > "$0"; exec "$@"`, shown}, command, s.workerFlags(s.queue), []string{"-key", "7", "-envconfig"})...)
	require.Equal(s.t, 2, decode[api.ReplayStatus](s, s.awaitExit(exitDone, p)).Passed)
	key, err := os.ReadFile(shown)
	require.NoError(s.t, err)
	require.Regexp(s.t, "^tenure-replay-", string(key))
	require.Equal(s.t, billed, s.billed())
}

func TestReplayRefusesEachBreakAndPassesEachSafeChange(t *testing.T) {
	s := begin(t)
	s.rollOutEveryChange(nil)
	s.awaitStatus("the old builds to go", func(status api.Status) bool { return len(status.Versions) == 1 })
	s.awaitWorkers("*", 1)
}

func TestReplayRunsNothingThatAWorkflowHasLeftUnfinished(t *testing.T) {
	prepare(t).replayUnfinishedWork(nil)
}

func TestReplayReadsEveryAnswerOfTheGoSDK(t *testing.T) {
	s := prepare(t)
	s.startOwnWorker("v1")
	s.setCurrent("v1")
	require.Equal(t, "this worker inherits no open workflow", s.replayHere(exitDone, nil, "-crash", "it is not started").Message)
	s.subscribe("plain", customer)

	require.Equal(t, 1, s.replayHere(exitDone, nil, "-fail-on-panic").Passed)
	require.Equal(t, 1, s.replayHere(exitDone, nil, "-change", "awaits-time").Passed)
	require.NotContains(t, fmt.Sprint(s.replayHere(exitFailed, nil, "-change", "panic")), "Zebediah")
	for flags, want := range map[string]string{
		"-fail-on-panic -change activity-type": "history event is ActivityTaskScheduled Bill, replay command is ScheduleActivityTask Invoice",
		"-change child":                        "Initiated Receipt, replay command is StartChildWorkflowExecution Statement",
		"-change added-memo":                   "upserts the memo",
		"-change panic":                        "the code panics or throws an error (PanicError) at membership.go:",
	} {
		require.Contains(t, s.replayHere(exitFailed, nil, strings.Fields(flags)...).Breaks[0].Message, want)
	}
	for flags, want := range map[string]string{
		"-encode-failures": "encodes its failures", "-encode-failures -change no-timer": "encodes its failures",
		"-change awaits-length": "the code makes progress by itself", "-change exit": "the worker ended: exit status 4",
		"-crash no-database": "the worker ended: exit status 3: no-database",
	} {
		status := s.replayHere(exitBadCall, nil, strings.Fields(flags)...)
		require.Equal(t, api.VerdictNotEnoughEvidence, status.Verdict)
		require.Contains(t, status.Message, want)
	}
	s.awaitWorkers("replay", 0)
}

func TestReplayBlamesABuildOnlyForWhatTheCurrentOneCanReplay(t *testing.T) {
	s := begin(t)
	// The first workflows are from before the deployment had versions.
	old := s.startOwnWorker("old", "-unversioned")
	s.subscribe("first", customer)
	old.kill()
	s.requireRefused(spec{build: "v0", flags: []string{"-change", "child"}})

	unchecked := s.apply(spec{build: "v1", flags: []string{"-change", "no-timer"}, rollout: "bake: 0s, replay: {enabled: false}"})
	require.Nil(t, unchecked.Replay)
	s.subscribe("second", customer)
	status := s.apply(spec{build: "v2", flags: []string{"-change", "no-timer"}})
	require.Equal(t, fmt.Sprintf("v2 replays 1 of 2 open workflows; 1 did not replay before this build either, such as %q", s.name+"-first"), status.Replay.Message)

	status = s.requireRefused(spec{build: "v3", flags: []string{"-change", "activity-type"}})
	require.Equal(t, api.ReplayCounts{Broken: 1, BrokenBefore: 1}, status.Replay.ReplayCounts)
	require.Contains(t, status.Message, s.name+"-second")
	s.awaitWorkers("v2", 1)
}

func TestExtraWorkerIsRemovedAndHoldsUpNothing(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	s.subscribe("plain", customer)
	// Such a worker never reaches the stand-in, so its replay lasts.
	deaf := func(build string) {
		s.submit(spec{build: build, flags: []string{"-address", s.address}})
		s.awaitReason(api.ReasonReplay)
		s.awaitWorkers(build, 2)
	}
	deaf("v2")
	require.Equal(t, api.VerdictUnknown, s.status().Replay.Verdict)
	s.command("abort")
	s.awaitReason(api.ReasonAborted)
	s.await("the extra worker of v2 to go", func() error { return expect(len(s.workers("v2")) < 2, "it is there") })

	deaf("v3")
	require.NoError(t, s.plane.cmd.Process.Signal(syscall.SIGKILL))
	s.awaitWorkers("v3", 1)
	s.serve()
	status := s.awaitStatus("v3 to go live", func(status api.Status) bool { return status.Phase == api.PhaseReady })
	require.Equal(t, api.VerdictNotEnoughEvidence, status.Replay.Verdict)
	require.Contains(t, status.Replay.Message, "v3 was not checked against its 1 open workflow: the worker did not reach the stand-in")
	s.awaitWorkers("v3", 1)
	require.Nil(t, s.steer("rollback").Replay)
}

func TestEveryWorkflowOfTheStoriesAndTheExampleReplays(t *testing.T) {
	s := prepare(t)
	s.startOwnWorker("v1")
	s.setCurrent("v1")
	for workflowType, argument := range map[string]any{"Order": false, "Smoke": "ledger", "Journey": "parent", "UpgradingJourney": "", "Export": s.queue, "Sale": s.queue} {
		_, err := s.temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: s.name + "-" + workflowType, TaskQueue: s.queue}, workflowType, argument)
		require.NoError(t, err)
	}
	for _, closes := range []string{"Order", "Smoke", "Sale"} {
		s.awaitCompletion(s.name + "-" + closes)
	}
	s.awaitRest("Journey", "v1")
	s.awaitRest("UpgradingJourney", "v1")
	s.tell("UpgradingJourney", "upgrade")
	s.rename(s.subscribe("Membership", customer))
	// A journey names its child after its code.
	s.requireEveryTaskReplays(s.queue, 8, workerBinary, append(s.workerFlags(s.queue), "-code", "v1")...)

	example := filepath.Join(s.dir, "orders")
	built, err := startProgram(".", os.Environ(), "go", "build", "-ldflags=-s -w", "-o", example, "../../../examples/orders")
	require.NoError(t, err)
	s.awaitExit(0, built)
	env := []string{"TEMPORAL_ADDRESS=" + s.address, "TEMPORAL_NAMESPACE=" + s.namespace, "TEMPORAL_DEPLOYMENT_NAME=" + s.name + "-example", "TEMPORAL_WORKER_BUILD_ID=v1"}
	worker, err := startProgram(s.dir, env, example)
	require.NoError(t, err)
	t.Cleanup(worker.kill)
	s.ask("the example's promotion", func(ctx context.Context, service workflowservice.WorkflowServiceClient) error {
		_, err := service.SetWorkerDeploymentCurrentVersion(ctx, &currentRequest{Namespace: s.namespace, DeploymentName: s.name + "-example", BuildId: "v1", Identity: person})
		return err
	})
	order, err := startProgram(s.dir, env, example, "order")
	require.NoError(t, err)
	s.awaitExit(0, order)
	s.requireEveryTaskReplays("orders", 1, example)
}
