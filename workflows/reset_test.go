package workflows_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

// requireStillAfterReset resets the workflow, which must then change nothing for a day.
func (s *sim) requireStillAfterReset() {
	s.t.Helper()
	s.writes = nil
	s.reset()
	s.run(nextDay)
	status := s.status()
	require.Equal(s.t, []any{api.PhasePaused, api.ReasonWorkflowReset}, []any{status.Phase, status.Reason})
	require.Equal(s.t, []string{s.current, s.ramping}, []string{status.Current, status.Ramping})
	require.Empty(s.t, s.writes)
}

func TestResetToTheFirstTaskMovesNothing(t *testing.T) {
	s := newSim(t)
	s.signal(api.CommandApply, spec("v1", noDelays))
	s.reach(api.PhaseReady)
	s.release("v2")
	s.release("v3")
	s.requireStillAfterReset()
	s.refused(api.CommandResume, nil, api.RefusedState, "first apply the spec")

	s.release("v3", noDelays)
	require.Empty(t, s.routingWrites())
	s.untilGone(time.Hour, "v1")
	s.untilGone(time.Hour, "v2")
}

// carryOver has the present state be the one that a reset goes back to.
func (s *sim) carryOver() {
	runs := s.runs
	s.continueAsNew()
	s.signal(api.CommandProbe, nil)
	s.until(time.Minute, "the next run", func() bool { return s.runs > runs })
}

func TestResetToAnOldStateActsOnNoneOfIt(t *testing.T) {
	for label, before := range map[string]func(*sim){
		"ready":         func(*sim) {},
		"in mid-ramp":   func(s *sim) { s.apply("v2", twoSteps); s.reachRamp("v2", 10) },
		"in the bake":   func(s *sim) { s.apply("v2"); s.reach(api.PhaseBaking) },
		"exclusive":     func(s *sim) { s.release("v2", exclusive) },
		"in a deletion": func(s *sim) { s.pin("v1"); s.do(api.CommandDelete, nil) },
	} {
		t.Run(label, func(t *testing.T) {
			s := live(t)
			before(s)
			s.carryOver()
			if s.status().Phase == api.PhaseDeleting {
				s.do(api.CommandAbort, nil)
				s.workflows[0].closed = true
			}
			s.release("v3", noDelays)
			s.untilGone(time.Hour, "v1")
			// Temporal sends these again.
			s.signal(api.CommandResume, nil)
			s.signal(api.CommandApply, spec("v4", approval))
			s.reachRamp("v4", 50)

			s.requireStillAfterReset()
			s.refused(api.CommandResume, nil, api.RefusedState, "first apply the spec")
			s.refused(api.CommandRollback, nil, api.RefusedState, "first apply the spec")
			s.release("v4", noDelays)
			s.until(afterLunch, "only v4 is left", func() bool { return len(s.builds()) == 1 && len(s.computeBuilds()) == 1 })
		})
	}
}

func TestResumeEndsAResetThatChangedNothing(t *testing.T) {
	s := live(t)
	s.carryOver()
	s.requireStillAfterReset()
	require.Contains(t, s.status().Message, "`tenure resume orders` goes on with v1")
	s.carryOver()
	require.Equal(t, api.PhasePaused, s.status().Phase)

	s.do(api.CommandResume, nil)
	s.reach(api.PhaseReady)
	require.Empty(t, s.writes)
}

func TestWorkStillGetsItsWorkersAfterAReset(t *testing.T) {
	s := live(t)
	s.release("v2")
	s.untilWritten(afterLunch, "ScaleDown v1")
	s.carryOver()
	s.requireStillAfterReset()
	s.pin("v1")
	s.run(2 * probeInterval)
	s.intact("v1")
}

func TestResetIntoADeletionLeavesNoSpecThatNamesADroppedVersion(t *testing.T) {
	s := live(t, impatient)
	s.release("v2", noBake)
	s.apply("v3", steps("{}"))
	s.reachRamp("v3", 25)
	s.failing("Remove v1", errors.New("denied"))
	s.forced = true
	s.do(api.CommandDelete, `{"force": true}`)
	s.run(time.Hour)
	s.carryOver()
	s.fail = nil
	s.reset()
	s.run(time.Minute)
	require.Equal(t, api.ReasonWorkflowReset, s.status().Reason)
	for _, command := range []api.Command{api.CommandResume, api.CommandRetry, api.CommandRollback} {
		_, refusal := s.try(command, nil)
		require.NotNil(t, refusal, command)
	}
	s.release("v3", steps("{}"))
	require.Equal(t, "v3", s.current)
}

func TestResetForgetsAnOrderToRetireSomebodyElsesVersion(t *testing.T) {
	s := live(t)
	s.poll("theirs", []string{"orders"})
	s.do(api.CommandProbe, nil)
	s.run(time.Second)
	s.failing("DeleteVersion", errors.New("denied"))
	s.do(api.CommandRetire, `{"buildId": "theirs"}`)
	s.run(time.Minute)
	s.carryOver()
	s.fail = nil
	s.reset()
	s.run(time.Minute)
	s.release("v1")
	s.run(afterLunch)
	require.NotNil(t, s.records["theirs"])
}

func TestBuildThatAnEarlierRunHasJustMadeCurrentKeepsItsWorkers(t *testing.T) {
	for name, restart := range map[string]func(*sim){"reset": (*sim).reset, "terminated": func(s *sim) { s.terminate(); s.start() }} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, withActivities)
			s.release("v1")
			s.apply("v2", noBake)
			s.carryOver()
			s.staleFor = 2500 * time.Millisecond
			s.untilWritten(time.Minute, "SetCurrent v2")
			restart(s)
			for range 3 {
				s.signal(api.CommandApply, spec("v3", noDelays, `"rollout": {"strategy": "manual"}`))
				s.run(1100 * time.Millisecond)
			}
			s.run(time.Minute)
			require.Equal(t, []string{"v3", "v2"}, []string{s.status().Target, s.current})
			require.Empty(t, matching(s.writes, "ScaleDown v2"))
		})
	}
}
