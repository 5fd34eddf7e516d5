package stories

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/tenure/tenure/api"
)

// startExport starts a workflow that is not pinned, whose one activity runs on the story's queue until endExports.
func (s *story) startExport(workflowQueue string) client.WorkflowRun {
	s.t.Helper()
	return s.startExportOn(workflowQueue, s.queue)
}

// startExportOn returns once the activity of this or an earlier export runs.
func (s *story) startExportOn(workflowQueue, activityQueue string) client.WorkflowRun {
	s.t.Helper()
	run, err := s.temporal.ExecuteWorkflow(s.t.Context(), client.StartWorkflowOptions{ID: s.name + "-" + uuid.NewString(), TaskQueue: workflowQueue}, "Export", activityQueue)
	require.NoError(s.t, err)
	s.await("the activity to start", func() error {
		_, err := os.Stat(filepath.Join(s.traceDir(), ".copying"))
		return err
	})
	return run
}

func (s *story) endExports() { s.write(filepath.Join("traces", ".copied"), "", 0o600) }

func TestRunningActivityKeepsItsWorkersThoughNothingIsPinned(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	export := s.startExport(s.queue)
	s.apply(spec{build: "v2", retire: noDelays})

	s.awaitWaitingFor("v1", "1 running activity to end")
	s.command("retire", "v1")
	s.tempt()
	s.requireRetained("v1")

	s.endExports()
	require.Equal(t, "v1", s.result(export))
	s.awaitRetired("v1")
}

func TestStatusSaysWhenOnlyTheDelayProtectsActivities(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1", flags: []string{"-heartbeat", "-1s"}})
	s.apply(spec{build: "v2"})
	s.awaitWaitingFor("v1", "Only this delay protects activities")
}

func TestDeleteWaitsForWorkflowsThatHaveHadNoTask(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	for id, opts := range map[string]client.StartWorkflowOptions{
		"cron":      {TaskQueue: s.queue, CronSchedule: "@every 24h"},
		"delayed":   {TaskQueue: s.queue, StartDelay: time.Hour},
		"elsewhere": {TaskQueue: s.queue + "-not", StartDelay: time.Hour},
	} {
		opts.ID = s.name + "-" + id
		_, err := s.temporal.ExecuteWorkflow(s.t.Context(), opts, "Order", false)
		require.NoError(t, err)
	}

	deletion := s.launch("delete", s.name, "--wait")
	s.awaitStatus("both workflows to be named", func(status api.Status) bool {
		return strings.Contains(status.Message, "2 open workflows") && strings.Contains(status.Message, s.name+"-cron") && strings.Contains(status.Message, s.name+"-delayed")
	})
	s.tempt()
	s.requireRouted("current v1")

	for _, id := range []string{"cron", "delayed"} {
		require.NoError(t, s.temporal.TerminateWorkflow(s.t.Context(), s.name+"-"+id, "", ""))
	}
	s.awaitExit(exitDone, deletion)
	s.requireDeleted("v1")
}

func TestDeleteWaitsForRunningAndQueuedActivitiesOfOtherWorkflows(t *testing.T) {
	s := begin(t)
	callers := s.name + "-callers"
	s.apply(spec{build: "v1", flags: []string{"-only-activities", "-slots", "1"}})
	s.startOwnWorker("caller", "-unversioned", "-queues", callers)
	first, second := s.startExport(callers), s.startExport(callers)

	deletion := s.launch("delete", s.name, "--wait")
	s.awaitMessage("waiting for 1 running activity to end")
	s.tempt()
	s.requireRouted("current v1")

	s.endExports()
	require.Equal(t, []string{"v1", "v1"}, []string{s.result(first), s.result(second)})
	s.awaitExit(exitDone, deletion)
	s.requireDeleted("v1")
}

func TestDeletedDeploymentComesBackForLateWorkAndItsNameIsFree(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	late, err := s.temporal.ExecuteWorkflow(s.t.Context(), client.StartWorkflowOptions{ID: s.name + "-late", TaskQueue: s.queue, StartDelay: time.Hour}, "Order", false)
	require.NoError(t, err)
	inject(s.proxy, func(context.Context, *countRequest, func() (*countResponse, error)) (*countResponse, error) {
		return &countResponse{}, nil
	})
	s.command("delete", "--wait")
	require.Nil(t, s.deployment())
	for _, command := range []string{"status", "pause", "delete"} {
		require.Contains(t, s.tenure(exitFailed, command, s.name).stderr.String(), "not found", command)
	}
	s.await("the list to leave it out", func() error {
		listed := s.tenure(exitDone, "status").stdout.String()
		return expect(!strings.Contains(listed, `"`+s.name+`"`), "it has %s", listed)
	})

	s.proxy.heal()
	s.signal("tenure.wake", nil)
	s.awaitMessage("waiting for 1 open workflow to close")
	s.requireRouting("v1")
	require.NoError(t, s.temporal.TerminateWorkflow(s.t.Context(), late.GetID(), "", ""))
	s.awaitReason(api.ReasonDeleted)

	require.Equal(t, int64(1), s.apply(spec{build: "v1", flags: []string{"-code", "new"}}).Revision)
	require.Equal(t, "new", s.order())
}

func TestScheduleHoldsItsVersionUntilTheServerShowsThatItIgnoresThePin(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	nightly, err := s.temporal.ScheduleClient().Create(s.t.Context(), client.ScheduleOptions{
		ID: s.name + "-nightly",
		Action: &client.ScheduleWorkflowAction{
			Workflow: "Order", Args: []any{false}, TaskQueue: s.queue,
			VersioningOverride: &client.PinnedVersioningOverride{Version: worker.WorkerDeploymentVersion{DeploymentName: s.name, BuildID: "v1"}},
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, nightly.Delete(context.Background())) })
	s.apply(spec{build: "v2", retire: noDelays})

	s.awaitWaitingFor("v1", `Schedule "`+nightly.GetID()+`"`)
	s.tempt()
	s.requireRetained("v1")

	// Servers up to 1.32 start its workflows with no override.
	require.NoError(t, nightly.Trigger(s.t.Context(), client.ScheduleTriggerOptions{}))
	s.awaitRetired("v1")
}

func TestRollbackGoesToABuildWhoseWorkerIsTooBusyToPoll(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1", flags: []string{"-slots", "1"}})
	s.startExport(s.queue)
	s.outlastPollers()
	s.apply(spec{build: "v2"})
	require.Equal(t, "v1", s.steer("rollback").Current)
}
