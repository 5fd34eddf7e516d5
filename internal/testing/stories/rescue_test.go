package stories

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/tenure/tenure/api"
)

// journey starts a workflow of the test worker, with label as its kind and the end of its id. Its
// tasks time out soon, since a rescue waits that long to see one fail a second time.
func (s *story) journey(workflowType, label string, override client.VersioningOverride) client.WorkflowRun {
	s.t.Helper()
	run, err := s.temporal.ExecuteWorkflow(s.t.Context(), client.StartWorkflowOptions{
		ID: s.name + "-" + label, TaskQueue: s.queue, VersioningOverride: override, WorkflowTaskTimeout: 5 * time.Second,
	}, workflowType, label)
	require.NoError(s.t, err)
	return run
}

// awaitRest waits until a workflow has got through its activity on the build, and has no task.
func (s *story) awaitRest(label, build string) {
	s.t.Helper()
	s.await(label+" to rest on "+build, func() error {
		resp, err := s.temporal.DescribeWorkflowExecution(s.t.Context(), s.name+"-"+label, "")
		info := resp.GetWorkflowExecutionInfo()
		resting := resp.GetPendingWorkflowTask() == nil && len(resp.GetPendingActivities()) == 0 && info.GetHistoryLength() >= 10
		return expect(resting && info.GetVersioningInfo().GetDeploymentVersion().GetBuildId() == build, "it is %v, with error %v", resp, err)
	})
}

func (s *story) tell(label, signal string) {
	s.t.Helper()
	require.NoError(s.t, s.temporal.SignalWorkflow(s.t.Context(), s.name+"-"+label, "", signal, nil))
}

func (s *story) finishJourney(label string) string {
	s.t.Helper()
	return s.finish(s.temporal.GetWorkflow(s.t.Context(), s.name+"-"+label, ""))
}

func (s *story) requireNoPermanentOverride(labels ...string) {
	s.t.Helper()
	for _, label := range labels {
		require.Nil(s.t, s.execution(s.name+"-"+label).GetVersioningInfo().GetVersioningOverride().GetPinned(), label)
	}
}

// rescue returns the report, and the outcome of each workflow by its label.
func (s *story) rescue(exit int, args ...string) (api.RescueStatus, map[string]api.RescueOutcome) {
	s.t.Helper()
	report := decode[api.RescueStatus](s, s.tenure(exit, append([]string{"rescue", s.name}, args...)...))
	outcomes := map[string]api.RescueOutcome{}
	for _, w := range report.Workflows {
		outcomes[w.WorkflowID[len(s.name)+1:]] = w.Outcome
	}
	return report, outcomes
}

func (s *story) pinnedOverride(build string) client.VersioningOverride {
	return &client.PinnedVersioningOverride{Version: worker.WorkerDeploymentVersion{DeploymentName: s.name, BuildID: build}}
}

func TestWorkflowsThatAreRescuedBehaveAsIfTheyBeganOnTheDestination(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	s.journey("Journey", "plain", nil)
	s.journey("Journey", "overridden", s.pinnedOverride("v1"))
	s.awaitRest("plain", "v1")
	s.awaitRest("overridden", "v1")
	s.apply(spec{build: "v2", retire: noDelays})
	s.journey("Journey", "left", s.pinnedOverride("v2"))
	s.awaitRest("left", "v2")

	report, _ := s.rescue(exitDone, "--from", "v1", "--mode", "move")
	require.Equal(t, []any{api.VerdictPass, int64(2)}, []any{report.Verdict, report.Rescued}, report.Message)
	_, outcomes := s.rescue(exitDone, "--from", "v2", "--mode", "unpin")
	require.Equal(t, map[string]api.RescueOutcome{"left": api.OutcomeRunning}, outcomes)
	s.requireNoPermanentOverride("plain", "overridden", "left")

	// They sleep through the next rollout, and hold the destination and not the source.
	s.apply(spec{build: "v3", retire: noDelays})
	s.awaitRetired("v1")
	s.awaitWaitingFor("v2", "3 pinned workflows")
	require.Equal(t, "v2", s.finishJourney("left"))
	for _, label := range []string{"plain", "overridden"} {
		s.tell(label, "upgrade")
		s.awaitRest(label, "v3")
	}
	s.awaitRetired("v2")
}

func TestWorkflowsThatBreakAfterARollbackAreReportedAndThenAreRescuedByReset(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	s.journey("UpgradingJourney", "steady", nil)
	s.awaitRest("steady", "v1")
	s.apply(spec{build: "v2", flags: []string{"-detour"}, retire: noDelays})
	s.journey("Journey", "pinned", nil)
	s.journey("UpgradingJourney", "asleep", nil)
	s.journey("UpgradingJourney", "awake", nil)
	s.journey("UpgradingJourney", "parent", nil)
	for _, label := range []string{"pinned", "asleep", "awake", "parent", "parent-child-v2"} {
		s.awaitRest(label, "v2")
	}
	require.Equal(t, "v2", s.finishJourney("parent-child-v2"))
	s.tell("steady", "unheard")
	s.awaitRest("steady", "v2")
	s.steer("rollback")
	s.tell("awake", "unheard")

	before, pinnedBefore := s.execution(s.name+"-steady").GetHistoryLength(), s.execution(s.name+"-pinned").GetHistoryLength()
	report, outcomes := s.rescue(exitFailed, "--from", "v2", "--mode", "move")
	require.Equal(t, map[string]api.RescueOutcome{
		"pinned": api.OutcomeBroken, "asleep": api.OutcomeBroken, "awake": api.OutcomeBroken, "parent": api.OutcomeBroken, "steady": api.OutcomeReplayed,
	}, outcomes, report.Message)
	require.Equal(t, before, s.execution(s.name+"-steady").GetHistoryLength(), "a replay that passes leaves no trace")
	require.Equal(t, pinnedBefore, s.execution(s.name+"-pinned").GetHistoryLength(), "one that would break is left alone")
	require.Contains(t, fmt.Sprint(report.Workflows), "it was not moved, since on v1 it does not replay at event 5 (ActivityTaskScheduled)")

	report, outcomes = s.rescue(exitDone, "--from", "v2", "--mode", "reset")
	require.Equal(t, map[string]api.RescueOutcome{
		"pinned": api.OutcomeRunning, "asleep": api.OutcomeRunning, "awake": api.OutcomeRunning, "parent": api.OutcomeRunning, "steady": api.OutcomeReplayed,
	}, outcomes, report.Message)
	s.awaitRest("parent-child-v1", "v1")
	s.requireNoPermanentOverride("pinned", "asleep", "awake", "parent", "parent-child-v1")
	for _, label := range []string{"pinned", "asleep", "awake", "steady", "parent"} {
		require.Equal(t, "v1", s.finishJourney(label), label)
	}
}
