package workflows_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/tenure/tenure/api"
)

// cutShort has v2 current, its bake ended by the apply of a v3 that awaits promotion.
func cutShort(t *testing.T) *sim {
	t.Helper()
	s := busy(t, settings{})
	s.apply("v2")
	s.reach(api.PhaseBaking)
	s.apply("v3", manual)
	s.reach(api.PhaseAwaitingPromotion)
	return s
}

func TestBuildWhoseBakeWasCutShortBakesWhenItIsAppliedAgain(t *testing.T) {
	t.Parallel()
	s := cutShort(t)
	s.apply("v2")
	require.Contains(t, s.reach(api.PhaseBaking).Message, "returns the traffic to v1")
	require.Greater(t, s.until(time.Hour, "Ready", func() bool { return s.status().Phase == api.PhaseReady }), 119*time.Second)
	require.Equal(t, []string{"SetCurrent v2"}, s.routingWrites())
}

func TestBuildThatIsBadInItsSecondBakeIsWithdrawn(t *testing.T) {
	t.Parallel()
	s := cutShort(t)
	s.compute["v2"].Bug = fails
	s.apply("v2")
	s.withdrawn("failed or timed out on v2")
}

func TestRollbackToABuildWhoseBakeWasCutShortIsNotJudged(t *testing.T) {
	t.Parallel()
	s := cutShort(t)
	s.do(api.CommandRollback, nil)
	s.run(5 * time.Second)
	require.Equal(t, []any{api.PhaseReady, "v2"}, []any{s.status().Phase, s.current})
}

func TestBaselineAndFallbackAreTheLastGoodBuild(t *testing.T) {
	t.Parallel()
	for label, policy := range map[string]string{"all at once": `"rollout": {}`, "in steps": steps("{}")} {
		t.Run(label, func(t *testing.T) {
			s := busy(t, settings{})
			s.traffic = 0
			for _, build := range []string{"v2", "v3"} {
				s.apply(build, runs(settings{Image: build, Bug: fails}))
				s.untilWritten(time.Minute, "SetCurrent "+build)
				s.run(time.Second)
			}
			s.apply("v4", runs(settings{Bug: fails}), policy)
			s.until(time.Minute, "v4 has traffic", func() bool { return s.current == "v4" || s.ramping == "v4" })
			s.traffic = 1
			status := s.reach(api.PhaseFailed)
			require.Equal(t, []string{"v1", "v1", ""}, []string{status.Health.Baseline, s.current, s.ramping})
		})
	}
}

func TestBuildThatNeverGetsTrafficLeavesAnUnprovenOneCurrentAndSaysSo(t *testing.T) {
	t.Parallel()
	s := cutShort(t)
	s.do(api.CommandAbort, nil)
	require.Contains(t, s.reach(api.PhaseFailed).Warnings, "v2 is current and did not complete its bake: apply it again to have it judged")
}

func TestNewWorkflowKnowsWhichBuildWasGood(t *testing.T) {
	t.Parallel()
	bad := runs(settings{Bug: fails})
	inBake := func(t *testing.T) *sim {
		s := busy(t, settings{})
		s.traffic = 0
		s.apply("v2", bad)
		s.reach(api.PhaseBaking)
		s.startOver(spec("v2", bad))
		require.Contains(t, s.reach(api.PhaseBaking).Message, "returns the traffic to v1")
		return s
	}
	t.Run("it judges the build", func(t *testing.T) {
		s := inBake(t)
		s.traffic = 1
		s.withdrawn("failed or timed out on v2")
		require.Equal(t, settings{}, s.compute["v1"].settings)
	})
	t.Run("another build is judged against it too", func(t *testing.T) {
		s := inBake(t)
		for _, build := range []string{"v3", "v4"} {
			s.run(5 * time.Second)
			s.startOver(spec(build, bad))
			require.Contains(t, s.reach(api.PhaseBaking).Message, "returns the traffic to v1")
		}
		s.traffic = 1
		require.Equal(t, "v1", s.reach(api.PhaseFailed).Current)
	})
	t.Run("it can roll back", func(t *testing.T) {
		s := inBake(t)
		s.reach(api.PhaseReady)
		s.do(api.CommandRollback, nil)
		s.untilWritten(time.Minute, "SetCurrent v1")
	})
	t.Run("it keeps the mark", func(t *testing.T) {
		s := inBake(t)
		s.traffic = 1
		s.reach(api.PhaseFailed)
		s.run(5 * time.Second)
		s.startOver(spec("v2", bad))
		require.Contains(t, s.reach(api.PhaseFailed).Message, "v2 failed before the deployment's workflow was started again")
		require.Empty(t, s.routingWrites())
	})
	t.Run("a build that was Ready is not judged again", func(t *testing.T) {
		s := live(t)
		s.release("v2")
		s.run(5 * time.Second)
		s.startOver(spec("v2"))
		s.run(10 * time.Second)
		require.Equal(t, api.PhaseReady, s.status().Phase)
		require.Empty(t, s.routingWrites())
	})
}

func TestNoteThatCannotBeWrittenHoldsUpNothingAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	s := newSim(t)
	s.failing("Note", serviceerror.NewPermissionDenied("no", ""))
	s.release("v1")
	s.run(time.Hour)
	require.Len(t, s.events(api.EventWarning), 1)
	require.LessOrEqual(t, len(matching(s.jobs, "ValidateProvider")), 17)
	s.fail = nil
	s.run(time.Hour)
	require.Equal(t, 1, s.notes)
}

func TestOnlyGoingBackIsFast(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.release("v2")
	s.release("v3")
	s.writes = nil
	s.release("v1", approval)
	require.Equal(t, []string{"SetCurrent v1"}, s.routingWrites())
	for _, left := range []string{"v2", "v3"} {
		s.apply(left, approval)
		require.Equal(t, left, s.reach(api.PhaseAwaitingPromotion).Ramping)
		require.Equal(t, "v1", s.current)
	}
}

func TestStepOfZeroPercentSendsNothingByChanceAndIsJudged(t *testing.T) {
	t.Parallel()
	s := busy(t, settings{})
	s.apply("v2", `"rollout": {"steps": [{"percent": 0, "approve": true}, {"percent": 10}]}`)
	s.reach(api.PhaseAwaitingPromotion)
	s.run(time.Minute)
	require.Equal(t, []string{"SetRamp v2 0"}, s.routingWrites())
	require.Zero(t, s.compute["v2"].served)
	for range 5 {
		e := s.pin("v2")
		e.flow = "Order"
		e.end(s.now, enumspb.WORKFLOW_EXECUTION_STATUS_FAILED)
	}
	s.withdrawn("5 of 5")
}

func TestRollbackPassesOverABuildWhoseBakeWasCutShort(t *testing.T) {
	t.Parallel()
	s := cutShort(t)
	s.do(api.CommandPromote, nil)
	s.reach(api.PhaseReady)
	require.Contains(t, s.do(api.CommandRollback, nil).Message, "v1")
	s.untilWritten(time.Minute, "SetCurrent v1")
}

func TestRollbackWakesNoOlderBuild(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.release("v2")
	s.traffic = 0
	s.run(afterLunch)
	s.release("v3")
	s.do(api.CommandRollback, nil)
	s.run(time.Minute)
	require.Equal(t, "v2", s.current)
	require.Empty(t, s.events(api.EventRevived))
}
