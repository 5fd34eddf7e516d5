//go:build record

package stories

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	deploymentpb "go.temporal.io/api/deployment/v1"
	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/testing/releases"
	"github.com/tenure/tenure/starter"
)

// TestRecord adds histories and a folder of `tenure dev` to a release's set.
// `make fixtures` runs it. What the histories must cover is checked in package workflows.
func TestRecord(t *testing.T) {
	if releases.Recording() == "" {
		t.Skip("run it through `make fixtures`")
	}
	offerWorker(t)
	t.Run("record", func(t *testing.T) {
		for _, way := range []string{bySignal, byUpdate} {
			t.Run("rollouts by "+way, func(t *testing.T) { beginRecording(t, way).rollouts() })
			t.Run("upkeep by "+way, func(t *testing.T) { beginRecording(t, way).upkeep() })
		}
		t.Run("starts", func(t *testing.T) { beginRecording(t, bySignal).otherStarts() })
		t.Run("sweep", func(t *testing.T) { beginRecording(t, byUpdate).sweeps() })
		t.Run("idle", func(t *testing.T) { beginRecording(t, byUpdate).idles() })
		t.Run("renewal", func(t *testing.T) {
			beginRecording(t, byUpdate, "matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1").renewal()
		})
		t.Run("replays", func(t *testing.T) { beginRecording(t, byUpdate).replays() })
		t.Run("fault", func(t *testing.T) { beginRecording(t, bySignal).fault() })
		t.Run("control namespace", recordControlNamespace)
		t.Run("dev", recordDevFolder)
	})
	t.Run("go on", func(t *testing.T) { releases.Each(t, goOnFromDevFolder) })
}

func (r *recording) rollouts() {
	r.send(api.CommandApply, r.build("v1", `"exclusive": true, "rollout": {"bake": "0s"}`))
	r.awaitReason(api.ReasonCurrent)

	// A write whose outcome is unknown is fenced.
	inject(r.proxy, func(context.Context, *rampRequest, func() (*rampResponse, error)) (*rampResponse, error) {
		r.proxy.heal()
		return nil, errInjected
	})
	r.send(api.CommandApply, r.build("v2", `"rollout": {
		"steps": [{"percent": 10, "hold": "1s"}, {"percent": 50, "approve": true}], "bake": "1h",
		"gate": {"workflow": "Smoke", "input": "eu-1"}, "health": {"checks": [{"workflow": "Smoke", "input": "eu-2"}]}}`))
	r.awaitReason(api.ReasonApproval)
	r.send(api.CommandPause, "")
	r.awaitReason(api.ReasonPausedByCommand)
	r.send(api.CommandResume, "")
	r.awaitReason(api.ReasonApproval)
	r.send(api.CommandPromote, "")
	r.awaitReason(api.ReasonBaking)

	order := r.pin("v2")
	r.send(api.CommandRollback, `"to": "v1"`)
	r.awaitReason(api.ReasonRolledBack)
	r.send(api.CommandRescue, `"from": "v2", "mode": "move"`)
	r.awaitStatus("the rescue to end", func(status api.Status) bool { return status.Rescue.Verdict == api.VerdictPass })
	require.Equal(r.t, "v1", r.finish(order))

	r.send(api.CommandRetry, "")
	r.awaitStatus("a ramp", func(status api.Status) bool { return status.Ramping == "v2" })
	r.send(api.CommandAbort, "")
	r.awaitStatus("the withdrawal", func(status api.Status) bool { return status.Phase == api.PhaseFailed })
	open := r.open("v1")
	r.send(api.CommandDelete, "")
	r.awaitMessage("1 open workflow")
	var counts atomic.Int64
	count[countRequest, countResponse](r.proxy, &counts)
	r.await("it to be counted again", func() error { return expect(counts.Load() >= 5, "there were %d counts", counts.Load()) })
	r.finish(open)
	r.endLateCounts()
	r.keep("rollouts-by-"+r.way, protocol.WorkflowID(r.name))
}

func (r *recording) upkeep() {
	r.startOwnWorker("v0")
	r.awaitVersion("v0", inactive)
	r.setCurrent("v0")
	r.send(api.CommandAdopt, fmt.Sprintf(`"spec": {"name": %q, "buildId": "v0", "compute": {"external": {}}}`, r.name))
	r.awaitReason(api.ReasonCurrent)

	r.send(api.CommandSetCompute, `"buildId": "v1", `+r.compute("v1"))
	r.awaitWaitingFor("v1", "it stands by")
	r.send(api.CommandWake, `"buildId": "v1", "for": "1s"`)
	r.send(api.CommandRestart, "")
	r.send(api.CommandProbe, "")
	r.send(api.CommandRetire, `"buildId": "v1"`)

	// Nobody runs this gate, so the next apply has to end it.
	r.send(api.CommandApply, r.build("v2", `"rollout": {"gate": {"workflow": "Smoke", "taskQueue": "unpolled"}}`))
	gate := r.awaitStatus("the gate", func(status api.Status) bool { return status.Gate != nil }).Gate
	r.execution(gate.WorkflowID)
	r.ask("another manager", func(ctx context.Context, service workflowservice.WorkflowServiceClient) error {
		_, err := service.SetWorkerDeploymentManager(ctx, &workflowservice.SetWorkerDeploymentManagerRequest{
			Namespace: r.namespace, DeploymentName: r.name, Identity: person,
			NewManagerIdentity: &workflowservice.SetWorkerDeploymentManagerRequest_Self{Self: true},
		})
		return err
	})
	r.send(api.CommandApply, r.build("v3", `"rollout": {"bake": "0s"}`))
	r.awaitReason(api.ReasonOtherManager)
	r.send(api.CommandTakeover, "")
	r.awaitReason(api.ReasonCurrent)

	r.send(api.CommandPause, "")
	r.refuse(api.CommandRetire, json.RawMessage(`{"buildId": "v3"}`))
	r.refuse(api.CommandPromote, json.RawMessage(`{"ful": true}`))
	r.refuse(api.CommandPromote, []byte("no JSON"))
	r.refuse(api.CommandProbe, json.RawMessage(`{"request": {"ifRevision": 0}}`))
	r.refuse(api.CommandProbe, json.RawMessage(`{"request": {"sequence": 0}}`))
	r.refuse(api.CommandProbe, json.RawMessage(`{"request": {"expiresAt": "2001-01-01T00:00:00Z"}}`))
	r.signal("no-such-command", nil)

	r.awaitRetired("v1")
	r.letGo("upkeep-by-" + r.way)
}

// replays has one that is called off, one that finds a break, and one that passes, on a build with pools.
func (r *recording) replays() {
	apply := func(build, more string, flags ...string) {
		command, err := json.Marshal(append([]string{"orders-worker", "-queues", r.queue}, flags...))
		require.NoError(r.t, err)
		r.send(api.CommandApply, fmt.Sprintf(`"name": %q, "buildId": %q, "rollout": {"bake": "0s"}, "compute": {"process": {"command": %s%s}}`, r.name, build, command, more))
	}
	apply("v1", "")
	r.awaitReason(api.ReasonCurrent)
	r.subscribe("plain", customer)
	apply("v2", "", "-address", r.address)
	r.awaitReason(api.ReasonReplay)
	r.send(api.CommandAbort, "")
	r.awaitReason(api.ReasonAborted)
	apply("v3", "", "-change", "no-timer")
	r.awaitReason(api.ReasonReplayFailed)
	apply("v4", fmt.Sprintf(`, "pools": {"flows": {"taskQueues": [%q], "scale": {"max": 2}}}`, r.queue))
	require.Equal(r.t, api.VerdictPass, r.awaitReason(api.ReasonCurrent).Replay.Verdict)
	r.letGo("replays")
}

// fault has the current build lose its workers, and get them back.
func (r *recording) fault() {
	first := r.startOwnWorker("v1")
	r.send(api.CommandApply, fmt.Sprintf(`"name": %q, "buildId": "v1", "compute": {"external": {}}`, r.name))
	r.awaitStatus("the probe", func(status api.Status) bool { return status.Phase == api.PhaseReady && !status.Probing })
	first.kill()
	r.awaitReason(api.ReasonNoWorkers)
	r.startOwnWorker("v1")
	r.awaitReason(api.ReasonCurrent)
	r.letGo("fault")
}

// letGo ends the deployment's workflow, so that its last history ends with a whole task.
func (r *recording) letGo(name string) {
	r.send(api.CommandDelete, `"orphan": true`)
	r.awaitCompletion(protocol.WorkflowID(r.name))
	r.keep(name, protocol.WorkflowID(r.name))
}

// recordControlNamespace has a deployment whose workflow claims it, and releases the claim at its end.
func recordControlNamespace(t *testing.T) {
	s, _ := twoTeams(t)
	s.startPlane("serve", "--address", s.address, "--providers", "process", "--state-dir", s.stateDir)
	r := &recording{story: s}
	r.linkTraces()
	v1, err := api.Decode[api.Spec]([]byte("{" + r.build("v1", `"rollout": {"bake": "0s"}`) + "}"))
	require.NoError(t, err)
	_, err = starter.New(s.controlClient(), starter.Options{Namespace: s.namespace, ControlNamespace: controlNamespace, TaskQueue: s.planeQueue(), Timeout: patience}).
		Apply(t.Context(), v1)
	require.NoError(t, err)
	s.command("wait")
	s.command("delete", "--orphan", "--wait", "--identity", person)
	control, id := &recording{story: &story{t: t, temporal: s.controlClient()}}, s.controlSite().WorkflowID(s.name)
	control.awaitCompletion(id)
	control.keep("control-namespace", id)
}

// idles has a whole run of probes that find nothing new, with an old build to count.
func (r *recording) idles() {
	r.send(api.CommandApply, r.build("v1", `"rollout": {"bake": "0s"}`))
	r.awaitReason(api.ReasonCurrent)
	r.send(api.CommandApply, r.build("v2", `"rollout": {"bake": "0s"}, "probe": {"interval": "2s"}`))
	r.awaitWaitingFor("v1", "retire.scaleDownAfter")
	runs := map[string]bool{}
	r.await("two more runs", func() error {
		runs[r.execution(protocol.WorkflowID(r.name)).GetExecution().GetRunId()] = true
		return expect(len(runs) > 2, "there were %d", len(runs)-1)
	})
	r.letGo("idle")
}

// renewal idles beside a draining version until the workflow continues as new of its
// own accord. It needs a server that does not suggest that sooner.
func (r *recording) renewal() {
	r.send(api.CommandApply, r.build("v1", `"rollout": {"bake": "0s"}`))
	r.awaitReason(api.ReasonCurrent)
	r.pin("v1")
	r.send(api.CommandApply, r.build("v2", `"rollout": {"bake": "0s"}, "probe": {"interval": "1s"}`))
	id := protocol.WorkflowID(r.name)
	nextRun := func() {
		last := r.execution(id).GetExecution().GetRunId()
		r.await("the next run", func() error { return expect(r.execution(id).GetExecution().GetRunId() != last, "the run goes on") })
	}
	r.awaitWaitingFor("v1", "pinned workflow")
	nextRun()
	nextRun()
	r.await("some probes", func() error { return expect(r.execution(id).GetHistoryLength() > 50, "the history is short") })
	// One probe finds something new, and the next are routine again.
	r.pin("v1")
	nextRun()
	r.letGo("renewal")
}

// otherStarts has the other ways in: a Schedule's id, a spec as the argument, a
// pipeline, and more signals than one turn or one task reads.
func (r *recording) otherStarts() {
	id, v1 := protocol.WorkflowID(r.name), json.RawMessage("{"+r.build("v1", `"rollout": {"bake": "0s"}`)+"}")
	require.Error(r.t, r.outcomeOf(r.start("nightly", protocol.DeploymentWorkflow), nil))
	r.keep("bad-start", "nightly")

	r.start(id, protocol.DeploymentWorkflow, v1)
	r.awaitReason(api.ReasonCurrent)
	scheduled := id + "-2026-01-05T10:00:00Z"
	require.NoError(r.t, r.outcomeOf(r.start(scheduled, protocol.DeploymentWorkflow, v1), nil))
	r.keep("hand-over", scheduled)

	releaser := worker.New(r.temporal, "releases", worker.Options{})
	starter.RegisterPipeline(releaser, map[string]*starter.Client{
		"production": starter.New(r.temporal, starter.Options{Namespace: r.namespace, TaskQueue: r.planeQueue(), Timeout: patience}),
	})
	releaser.RegisterWorkflowWithOptions(func(ctx workflow.Context, spec api.Spec) (api.Status, error) {
		return starter.Rollout(ctx, "production", spec)
	}, workflow.RegisterOptions{Name: "Pipeline"})
	require.NoError(r.t, releaser.Start())
	defer releaser.Stop()
	for _, stage := range []struct{ name, build, failure string }{
		{"pipeline", r.build("v2", `"rollout": {"bake": "0s"}`), ""},
		{"pipeline-refused", fmt.Sprintf(`"name": %q, "buildId": "v3", "compute": {"acme": {}}`, r.name), "is not turned on"},
		{"pipeline-failed", fmt.Sprintf(`"name": %q, "buildId": "v3", "compute": {"external": {}}, "rollout": {"deadline": "1s"}`, r.name), "deadline"},
	} {
		run, err := r.temporal.ExecuteWorkflow(r.t.Context(), client.StartWorkflowOptions{ID: stage.name, TaskQueue: "releases"},
			"Pipeline", json.RawMessage("{"+stage.build+"}"))
		require.NoError(r.t, err)
		if err := r.outcomeOf(run, nil); stage.failure == "" {
			require.NoError(r.t, err)
		} else {
			require.ErrorContains(r.t, err, stage.failure)
		}
		r.keep(stage.name, stage.name)
	}

	r.plane.kill()
	for range 520 {
		r.signal(api.CommandResume, nil)
	}
	for range 7 {
		r.signal(api.CommandResume, json.RawMessage(`{"padding": "`+strings.Repeat(". ", 50<<10)+`"}`))
	}
	r.serve()
	r.letGo("started-with-a-spec")
}

func (r *recording) sweeps() {
	// More than one batch of deletes, and one version to skip.
	const leaked = 12
	var polls sync.WaitGroup
	for i := range leaked {
		polls.Go(func() {
			// A poll is all that it takes to leave a record. What came of it is checked below.
			_ = eventually(func() error { return r.poll(fmt.Sprint("ci-", i)) }, func() bool { return false })
		})
	}
	polls.Wait()
	r.await("the records", func() error { return expect(len(r.versions()) == leaked, "there are %v", r.versions()) })
	r.setCurrent("ci-0")
	r.leak()

	var report api.SweepReport
	require.NoError(r.t, r.start("sweep", protocol.SweepWorkflow, api.Sweep{Match: r.name, OlderThan: new(api.Duration(0))}).Get(r.t.Context(), &report))
	require.Equal(r.t, []int{leaked - 1, 1}, []int{report.Deleted, report.Skipped}, "%+v", report)
	r.keep("sweep", "sweep")
	require.Error(r.t, r.outcomeOf(r.start("bad-sweep", protocol.SweepWorkflow, api.Sweep{}), nil))
	r.keep("bad-sweep", "bad-sweep")
}

func (r *recording) poll(build string) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), callTimeout)
	defer cancel()
	_, err := r.temporal.WorkflowService().PollWorkflowTaskQueue(ctx, &workflowservice.PollWorkflowTaskQueueRequest{
		Namespace: r.namespace, TaskQueue: &taskqueuepb.TaskQueue{Name: r.queue}, Identity: build,
		DeploymentOptions: &deploymentpb.WorkerDeploymentOptions{
			DeploymentName: r.name, BuildId: build, WorkerVersioningMode: enumspb.WORKER_VERSIONING_MODE_VERSIONED,
		},
	})
	return err
}
