package stories

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
)

// asApplication runs a workflow of the given type and id on an application's own worker and task queue.
func (s *story) asApplication(workflowType, id string, body func(workflow.Context) error) client.WorkflowRun {
	s.t.Helper()
	queue := s.name + "-application"
	w := worker.New(s.temporal, queue, worker.Options{DeadlockDetectionTimeout: patience})
	w.RegisterWorkflowWithOptions(body, workflow.RegisterOptions{Name: workflowType})
	require.NoError(s.t, w.Start())
	defer w.Stop()
	run, err := s.temporal.ExecuteWorkflow(s.t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: queue}, workflowType)
	require.NoError(s.t, err)
	run = s.temporal.GetWorkflow(s.t.Context(), id, run.GetRunID())
	_ = run.GetWithOptions(s.t.Context(), nil, client.WorkflowRunGetOptions{DisableFollowingRuns: true})
	return run
}

func TestApplicationCannotCallTenuresActivities(t *testing.T) {
	se := &leakSearch{story: prepare(t)}
	s := se.story
	s.serveFlags = plantToken(t, se)
	s.serve()
	s.apply(spec{build: "v1"})
	// That frees the id for the application.
	require.NoError(t, s.temporal.TerminateWorkflow(t.Context(), protocol.WorkflowID(s.name), "", "by an application"))

	version := wire.VersionRequest{Deployment: s.name, Version: wire.VersionRef{BuildID: "v1", Provider: api.ProviderProcess}, Serial: time.Now().UnixMicro()}
	calls := map[wire.Kind]any{
		wire.StartCheck: wire.RunRequest{Deployment: s.name, BuildID: "v1", WorkflowID: s.name + "-echo", Gate: api.Gate{
			Workflow: "Echo", TaskQueue: s.queue, Input: json.RawMessage(`{"secret": "token"}`),
		}},
		wire.Notify:        wire.NotifyRequest{Deployment: s.name, Events: []api.Event{{Seq: 1, Notify: "Ready", Message: "forged"}}},
		wire.ScaleDown:     version,
		wire.DeleteVersion: version,
	}
	for _, workflowType := range []string{"Order", protocol.DeploymentWorkflow, protocol.SweepWorkflow} {
		for kind, input := range calls {
			run := s.asApplication(workflowType, protocol.WorkflowID(s.name), func(ctx workflow.Context) error {
				ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{TaskQueue: s.planeQueue(), ScheduleToCloseTimeout: patience})
				return workflow.ExecuteActivity(ctx, kind.Activity(), input).Get(ctx, nil)
			})
			require.ErrorContains(t, run.Get(t.Context(), nil), kind.Activity()+" works only for", workflowType)
		}
	}
	require.NotContains(t, se.webhook.String(), "forged")
	_, err := s.temporal.DescribeWorkflowExecution(t.Context(), s.name+"-echo", "")
	require.True(t, isNotFound(err), "the gate was started: %v", err)
	s.requireUndisturbed("v1", 1)
}

func TestCarriedStateFromAnApplicationLocksNoVersion(t *testing.T) {
	s := begin(t)
	id := protocol.WorkflowID(s.name)
	s.apply(spec{build: "v1"})
	require.NoError(t, s.temporal.TerminateWorkflow(t.Context(), id, "", "by an application"))

	forged := wire.New(s.name, time.Now())
	forged.NextJob = math.MaxInt64 / 2
	s.asApplication("Order", id, func(ctx workflow.Context) error {
		return workflow.NewContinueAsNewError(workflow.WithWorkflowTaskQueue(ctx, s.planeQueue()), protocol.DeploymentWorkflow, nil, forged)
	})
	s.submit(spec{build: "v1"})
	s.awaitWaitingFor("v1", "terminate workflow "+id)

	require.NoError(t, s.temporal.TerminateWorkflow(t.Context(), id, "", "as the status says"))
	s.apply(spec{build: "v1", process: "replicas: 2"})
	s.awaitWorkers("v1", 2)
}

func TestSerialFromElsewhereLocksNoVersion(t *testing.T) {
	t.Parallel()
	for label, serial := range map[string]func() int64{
		"the highest there is":      func() int64 { return math.MaxInt64 },
		"above all of the workflow": func() int64 { return time.Now().UnixMicro() },
	} {
		t.Run(label, func(t *testing.T) {
			s := begin(t)
			s.apply(spec{build: "v1"})
			s.plane.kill()
			path := filepath.Join(s.computeDir("v1"), "state.json")
			record, err := os.ReadFile(path)
			require.NoError(t, err)
			field := regexp.MustCompile(`"serial": ?\d+`)
			require.Regexp(t, field, string(record))
			require.NoError(t, os.WriteFile(path, field.ReplaceAll(record, []byte(`"serial": `+strconv.FormatInt(serial(), 10))), 0o600))
			s.serve()
			s.apply(spec{build: "v1", process: "replicas: 2"})
			s.awaitWorkers("v1", 2)
		})
	}
}

func TestFreezeFromTheCommandLine(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	require.Contains(t, s.command("pause").stdout.String(), "froze the deployment")
	s.submit(spec{build: "v2"})
	s.awaitReason(api.ReasonFrozen)
	s.tempt()
	s.requireRouting("v1")
	require.Equal(t, "v2", s.steer("resume").Current)
}
