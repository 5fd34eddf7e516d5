package workflows_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

// startOver loses the workflow, and starts one that knows nothing.
func (s *sim) startOver(args ...any) {
	s.terminate()
	s.writes = nil
	s.start(args...)
}

func TestOtherCodeUnderTheIDOfAFoundVersionIsRefused(t *testing.T) {
	t.Parallel()
	other := runs(settings{Image: "other"})
	for name, apply := range map[string]func(*sim){
		"as the workflow's first command": func(s *sim) { s.startOver(spec("v1", other)) },
		"after a probe has found the version": func(s *sim) {
			// It has no note to learn the settings from.
			s.records["v1"].metadata = nil
			s.startOver(spec("v2", manual))
			s.reach(api.PhaseAwaitingPromotion)
			s.apply("v1", other)
		},
		"when the provider does not answer at first": func(s *sim) {
			s.failing("Recall", errors.New("the network is down"))
			s.startOver(spec("v1", other))
			s.run(time.Minute)
			s.failing("Recall", nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := live(t)
			s.pin("v1")
			apply(s)
			status := s.reach(api.PhaseFailed)
			require.Equal(t, api.ReasonComputeRejected, status.Reason)
			require.Contains(t, status.Message, "v1 exists with other compute settings")
			s.run(nextDay)
			require.Equal(t, settings{Image: "v1"}, s.compute["v1"].settings)
			s.intact("v1")

			s.release("v1")
			s.refused(api.CommandApply, spec("v1", other), api.RefusedState, "v1 exists with other compute settings")
			require.Empty(t, s.routingWrites())
		})
	}
}

func TestRefusedSpecLeavesADrainingVersionUnmarked(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.pin("v1")
	s.release("v2")
	s.startOver(spec("v1", runs(settings{Image: "other"})))
	s.reach(api.PhaseFailed)
	require.Equal(t, "v2", s.current)
	s.release("v1")
	require.Equal(t, settings{Image: "v1"}, s.compute["v1"].settings)
}

func TestSameSpecAfterATerminationRestartsNothing(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.do(api.CommandRestart, nil)
	s.run(time.Minute)
	s.startOver(spec("v1"))
	s.reach(api.PhaseReady)
	require.Equal(t, 1, s.compute["v1"].restarts)

	s.do(api.CommandRestart, nil)
	s.run(time.Minute)
	require.Equal(t, 2, s.compute["v1"].restarts)
}

func TestLearnedArtifactIsPinnedBeforeTrafficAndComesBackInARollback(t *testing.T) {
	t.Parallel()
	s := newSim(t)
	s.release("v1", runs(settings{Image: "a", Tagged: true}))
	require.Equal(t, []string{"Ensure v1", "Ensure v1", "SetCurrent v1"}, s.writes)
	require.Equal(t, "digest-of-a", s.compute["v1"].pinnedTo)

	s.release("v2", noDelays)
	s.untilGone(nextDay, "v1")
	s.writes = nil
	s.do(api.CommandRollback, nil)
	s.untilWritten(time.Hour, "Ensure v1")
	require.Equal(t, "digest-of-a", s.compute["v1"].pinnedTo)
}

func TestEditedComputeIsPutBackOnceWhetherCurrentOrDraining(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.pin("v1")
	s.release("v2")
	s.run(time.Hour)
	s.writes, s.compute["v1"].edited, s.compute["v2"].edited = nil, true, true
	s.run(time.Hour)
	require.ElementsMatch(t, []string{"Ensure v1", "Ensure v2"}, s.writes)
	require.Len(t, s.events(api.EventRepaired), 2)
	require.Empty(t, s.version("v2").Validation.ErrorMessage)
}

func TestResetWorkflowUndoesNoEdit(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.carryOver()
	s.compute["v1"].edited = true
	s.requireStillAfterReset()
}

func TestFailedComputeOfAFoundVersionGoesBackToWhatItRan(t *testing.T) {
	t.Parallel()
	for name, to := range map[string]settings{
		"other code":                {Image: "other", Crash: "exit status 1"},
		"a setting that is refused": {Image: "v1", Refuse: "no such role"},
		"only another count":        {Image: "v1", Replicas: 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := live(t)
			s.startOver()
			if to.Replicas > 0 {
				s.failing("Validate", errors.New("the quota is used up"))
			}
			require.Equal(t, api.EventComputeFailed, s.setCompute("v1", to).Kind)
			s.failing("Validate", nil)
			s.run(time.Minute)
			require.Equal(t, settings{Image: "v1"}, s.compute["v1"].settings)
			require.Equal(t, "artifact-v1", s.compute["v1"].pinnedTo)
			s.release("v1")
			require.Empty(t, s.routingWrites())
		})
	}
}

func TestGoodComputeReplacesThatOfAFoundVersion(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.startOver()
	require.Equal(t, api.EventComputeSet, s.setCompute("v1", settings{Image: "mended"}).Kind)
	require.Equal(t, settings{Image: "mended"}, s.compute["v1"].settings)
	require.Empty(t, s.events(api.EventWarning))
}

func TestRetryOfARefusedSpecSaysWhichSettingsItUses(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.startOver(spec("v1", runs(settings{Image: "other"})))
	s.reach(api.PhaseFailed)
	require.Contains(t, s.do(api.CommandRetry, nil).Message, "with the settings that it already has")
	s.reach(api.PhaseReady)
	require.Equal(t, settings{Image: "v1"}, s.compute["v1"].settings)
}

func TestIdleOnDemandBuildIsNoFaultAfterATermination(t *testing.T) {
	t.Parallel()
	s := newSim(t)
	s.release("v1", runs(settings{OnDemand: true}))
	s.compute["v1"].Silent = true
	s.run(time.Hour)
	s.startOver(spec("v1", runs(settings{OnDemand: true, Image: "other"})))
	for range 600 {
		s.run(100 * time.Millisecond)
		require.Empty(t, s.peek().Suspected)
		require.NotEqual(t, api.PhaseDegraded, s.peek().Phase)
	}
}

func TestComputeOfAVersionThatIsCalledExternalAfterATerminationIsStillRetired(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.startOver(spec("v1", outside))
	s.run(time.Minute)
	require.Equal(t, "fake", s.version("v1").Provider)
	require.Equal(t, settings{Image: "v1"}, s.compute["v1"].settings)
	require.Contains(t, s.transcript(), "v1 exists with other compute settings")
	s.release("v2", noDelays)
	s.untilGone(nextDay, "v1")
}

func TestRolloutThatIsRefusedLateLeavesAPersonsRampAlone(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.release("v2", noBake)
	s.mishap = func(job string) mishap {
		return mishap{slow: map[bool]time.Duration{true: 5 * time.Second}[job == "SetComputeProvider v1"]}
	}
	s.startOver(spec("v1", runs(settings{Image: "other"})))
	s.run(time.Second)
	s.setRamp("oncall", "v1", 5)
	s.do(api.CommandProbe, nil)
	s.run(time.Minute)
	require.Equal(t, api.ReasonRoutingChanged, s.status().Reason)
	require.Empty(t, s.routingWrites())
	s.do(api.CommandResume, nil)
	s.reach(api.PhaseFailed)
	require.Equal(t, []string{"ClearRamp"}, s.routingWrites())
}
