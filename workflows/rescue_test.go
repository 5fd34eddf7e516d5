package workflows_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"

	"github.com/tenure/tenure/api"
)

// stranded has v1 scaled down, n workflows pinned to v2, and v3 current.
func stranded(t *testing.T, n int) *sim {
	t.Helper()
	s := live(t)
	s.release("v2", noBake)
	for range n {
		s.pin("v2")
	}
	s.release("v3", noBake)
	s.run(afterLunch)
	require.False(t, s.compute["v1"].up)
	return s
}

func (s *sim) rescue(arg string) api.RescueStatus {
	s.t.Helper()
	s.do(api.CommandRescue, arg)
	s.until(time.Hour, "the rescue ends", func() bool { return s.status().Rescue.Verdict != api.VerdictUnknown })
	return *s.status().Rescue
}

func (s *sim) pinnedTo(build string) (n int) {
	for _, e := range s.workflows {
		if !e.closed && e.build == build {
			n++
		}
	}
	return n
}

func TestRescueStartsTheDestinationAndMovesEveryPage(t *testing.T) {
	t.Parallel()
	s := stranded(t, 120)
	s.workflows[0].paused = true
	s.once("RescueWorkflows", mishap{loseAnswer: true})
	s.continueAsNew()
	result := s.rescue(`{"from": "v2", "to": "v1", "mode": "move"}`)
	require.Equal(t, []any{int64(120), int64(120), int64(1)}, []any{result.Found, result.Rescued, result.Outcomes[api.OutcomeUnproven]}, result.Message)
	require.Equal(t, 120, s.pinnedTo("v1"))
	s.untilGone(nextDay, "v2")
	s.intact("v1")
}

func TestRescueDryRunAndQuery(t *testing.T) {
	t.Parallel()
	s := stranded(t, 3)
	revision := s.status().Revision
	result := s.rescue(`{"from": "v2", "to": "v1", "mode": "reset", "dryRun": true}`)
	require.Equal(t, []any{int64(3), 3, 3, revision}, []any{result.Found, len(result.Examples), s.pinnedTo("v2"), s.status().Revision})
	require.False(t, s.compute["v1"].up)

	require.Contains(t, s.rescue(`{"from": "v2", "mode": "move", "query": "Nonsense = 1"}`).Message, "rejects the query")
	require.Equal(t, "rescued 1 of 1 workflow from v2 to v3 (Replayed 1)", s.rescue(`{"from": "v2", "mode": "move", "query": "WorkflowId = 'order-1'"}`).Message)
	require.Equal(t, "v3", s.workflows[1].build)
}

func TestRescueLeavesAWorkflowThatIsNotOnTheBadBuildAfterAll(t *testing.T) {
	t.Parallel()
	s := stranded(t, 1)
	s.fail = func(call string) error {
		if call == "DescribeWorkflow order-0" {
			s.workflows[0].build = "v1"
		}
		return nil
	}
	require.Zero(t, s.rescue(`{"from": "v2", "mode": "move"}`).Rescued)
	require.Equal(t, "v1", s.workflows[0].build)
}

func TestRescueMovesNothingToWorkersThatCannotStart(t *testing.T) {
	t.Parallel()
	s := stranded(t, 2)
	s.failing("Ensure v1", serviceerror.NewUnavailable("no capacity"))
	result := s.rescue(`{"from": "v2", "to": "v1", "mode": "move"}`)
	require.Equal(t, api.VerdictFail, result.Verdict)
	require.Contains(t, result.Message, "no capacity")
	require.Equal(t, 2, s.pinnedTo("v2"))
}

func TestRescueReportsWhatTemporalRefuses(t *testing.T) {
	t.Parallel()
	s := stranded(t, 3)
	s.failing("Move order-1", serviceerror.NewFailedPrecondition("v3 is not in that task queue"))
	result := s.rescue(`{"from": "v2", "mode": "move"}`)
	require.Equal(t, []any{api.VerdictFail, int64(2), int64(1), []string{"order-1"}}, []any{result.Verdict, result.Rescued, result.Failed, result.Examples})
	require.Contains(t, result.Message, "not in that task queue")
}

func TestRescuesThatAreRefused(t *testing.T) {
	t.Parallel()
	s := stranded(t, 1)
	s.apply("v4", manual)
	s.do(api.CommandAbort, nil)
	for arg, message := range map[string]string{
		`{"from": "v3", "to": "v1", "mode": "move"}`: "has traffic",
		`{"from": "v9", "mode": "move"}`:             "not among the versions",
		`{"from": "v2", "to": "v9", "mode": "move"}`: "not among the versions",
		`{"from": "v2", "to": "v4", "mode": "move"}`: "was aborted",
		`{"from": "a'b", "mode": "move"}`:            "cannot be listed safely",
	} {
		s.refused(api.CommandRescue, arg, api.RefusedState, message)
	}
	s.do(api.CommandRescue, `{"from": "v2", "mode": "move"}`)
	s.refused(api.CommandRescue, `{"from": "v2", "mode": "move"}`, api.RefusedState, "under way")
}

func TestWorkflowThatKeepsGivingAnErrorHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := stranded(t, 120)
	s.failing("Move order-119", serviceerror.NewInternal("its shard is lost"))
	s.jobs = nil
	result := s.rescue(`{"from": "v2", "mode": "move"}`)
	require.Equal(t, []any{api.VerdictFail, int64(119), int64(1), []string{"order-119"}}, []any{result.Verdict, result.Rescued, result.Failed, result.Examples})
	require.Equal(t, "rescued 119 of 120 workflows from v2 to v3 (Refused 1, Replayed 119), and stopped: it got no further for 10m: its shard is lost", result.Message)
	require.Equal(t, 119, s.pinnedTo("v3"))
	require.Less(t, len(matching(s.jobs, "RescueWorkflows")), 40, "it backs off")
}

func TestRescueComesBackToAWorkflowThatGaveAnError(t *testing.T) {
	t.Parallel()
	s := stranded(t, 120)
	s.fail = func(call string) error {
		return map[string]error{"Move order-119": serviceerror.NewUnavailable("busy"), "Move order-7": serviceerror.NewFailedPrecondition("no")}[call]
	}
	s.do(api.CommandRescue, `{"from": "v2", "mode": "move"}`)
	s.run(time.Minute)
	require.Equal(t, "rescued 118 of 120 workflows from v2 to v3 (Refused 1, Replayed 118) so far; waiting for 1 workflow: busy", s.status().Rescue.Message)

	s.failing("Move order-7", serviceerror.NewFailedPrecondition("no"))
	s.run(time.Minute)
	result := s.status().Rescue
	require.Equal(t, []any{int64(119), int64(1), []string{"order-7"}}, []any{result.Rescued, result.Failed, result.Examples}, "each counts once")
}

func TestRescueThatWaitsForACountEndsWithItsDeployment(t *testing.T) {
	t.Parallel()
	for deletion, why := range map[string]string{`{"force": true}`: "the deployment was deleted", `{"orphan": true}`: "Tenure has let go of the deployment"} {
		t.Run(why, func(t *testing.T) {
			s := newSim(t)
			s.pollersLinger, s.forced = time.Second, true
			s.release("v1", noBake)
			s.release("v2", noBake)
			s.run(afterLunch)
			s.mishap = func(job string) mishap { return mishap{hang: strings.HasPrefix(job, "CountStranded")} }
			s.do(api.CommandRescue, `{"from": "v1", "mode": "move"}`)
			s.run(10 * time.Second)
			s.do(api.CommandDelete, deletion)
			s.until(3*time.Hour, "the workflow ends", func() bool { return s.done })
			require.Equal(t, api.VerdictFail, s.status().Rescue.Verdict)
			require.Contains(t, s.status().Rescue.Message, why)
		})
	}
}
