package workflows_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workerpb "go.temporal.io/api/worker/v1"

	"github.com/tenure/tenure/api"
)

// The tests here send a command, or an answer, at the worst moment.

func TestFailingGateLeavesAPersonsRamp(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.apply("v2", gated)
	s.untilStarted("AwaitCheck")
	s.setRamp("oncall", "v2", 5)
	s.reach(api.PhasePaused)
	s.checks["Smoke"] = "the ledger is unreachable"
	s.run(time.Minute)
	require.Equal(t, "v2", s.ramping)
	s.do(api.CommandResume, nil)
	require.Equal(t, api.ReasonGateFailed, s.reach(api.PhaseFailed).Reason)
}

func TestRescueDoesNotMoveAGate(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.apply("v2", gated)
	s.untilStarted("AwaitCheck")
	s.pin("v2")
	s.run(time.Second)
	result := s.rescue(`{"from": "v2", "mode": "move"}`)
	require.Equal(t, []int64{1, 1}, []int64{result.Found, result.Rescued})
	require.Equal(t, "v2", s.runsOf("Smoke")[0].build, "it would pass on another build's code")
}

func TestRescueStopsWhenTheBuildThatItEmptiesGetsTrafficAgain(t *testing.T) {
	t.Parallel()
	s := stranded(t, 120)
	s.once("RescueWorkflows", mishap{slowAnswer: 30 * time.Second})
	s.do(api.CommandRescue, `{"from": "v2", "to": "v1", "mode": "move"}`)
	s.untilStarted("RescueWorkflows")
	s.refused(api.CommandRetire, api.RetireVersion{BuildID: "v1"}, api.RefusedState, "a rescue")
	s.do(api.CommandRollback, nil)
	s.run(5 * time.Minute)
	require.Equal(t, []any{"v2", 70}, []any{s.current, s.pinnedTo("v2")})
	require.Contains(t, s.status().Rescue.Message, "v2 has traffic again")
}

func TestBadBuildDoesNotSlipThroughOnTheFirstLookAfterAnOutage(t *testing.T) {
	t.Parallel()
	for _, every := range []int{1, 2} {
		s := busy(t, settings{})
		s.failing("List", serviceerror.NewUnavailable("it is down"))
		s.apply("v2", runs(settings{Bug: panics, Every: every}))
		s.reach(api.PhaseBlocked)
		s.fail = nil
		s.withdrawn("workflow task that keeps failing")
	}
}

func TestLateAnswerDoesNotMakeAShortAbsenceALongOne(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.apply("v2", twoSteps)
	s.reachRamp("v2", 10)
	s.compute["v2"].Crash = "killed"
	s.until(time.Minute, "the loss is seen", func() bool {
		health := s.status().Health
		return health.Verdict == api.VerdictUnknown && !health.LastCheckTime.IsZero()
	})
	s.jobs = nil
	s.once("CheckHealth", mishap{slowAnswer: 50 * time.Second})
	s.untilStarted("CheckHealth")
	s.run(time.Second)
	s.compute["v2"].Crash = ""
	s.run(2 * time.Minute)
	require.Equal(t, "v2", s.ramping)
}

func TestPromotionThroughTemporalEndsAPauseForEvidence(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.apply("v2", steps(`{"minSamples": 30}`))
	s.reach(api.PhasePaused)
	s.setCurrent("oncall", "v2")
	s.reach(api.PhaseBaking)
}

func TestRefusedComputeForSomebodyElsesVersionLeavesNoTrace(t *testing.T) {
	t.Parallel()
	theirs := func(w *world) {
		w.outsiders["v1"] = []string{"orders"}
		w.advance(w.now.Add(-time.Hour))
		w.setCurrent("them", "v1")
		w.advance(w.now.Add(time.Hour))
	}
	bad := settings{Refuse: "no such role"}
	s := newSim(t, theirs)
	require.Contains(t, s.setCompute("v1", bad).Message, "nothing has changed")
	s.release("v2")
	s.refused(api.CommandRollback, nil, api.RefusedState, "no earlier build")

	s = newSim(t, theirs)
	s.signal(api.CommandSetCompute, computeOf("v1", bad))
	s.signal(api.CommandApply, spec("v1", runs(bad)))
	require.Equal(t, api.ReasonComputeRejected, s.reach(api.PhaseFailed).Reason)
}

func TestFailedComputeForAStoppedVersionLeavesItStopped(t *testing.T) {
	t.Parallel()
	s := stranded(t, 0)
	require.Equal(t, api.EventComputeFailed, s.setCompute("v1", settings{Invalid: "no such role"}).Kind)
	s.untilGone(2*nextDay, "v1")

	s.setCompute("v4", settings{Image: "v4"})
	require.Equal(t, api.EventComputeFailed, s.setCompute("v4", settings{Invalid: "no such role"}).Kind)
	s.run(nextDay)
	s.intact("v4")
}

func TestApplyDoesNotBuildOnSettingsThatMayBeTakenBack(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.setCompute("v2", settings{Image: "old"})
	next := settings{Image: "new", Invalid: "no such role"}
	s.do(api.CommandSetCompute, computeOf("v2", next))
	s.refused(api.CommandApply, spec("v2", runs(next)), api.RefusedState, "is being tried")

	s.do(api.CommandSetCompute, computeOf("v1", next))
	s.apply("v1", runs(next), noDelays)
	next.Replicas = 3
	s.refused(api.CommandApply, spec("v1", runs(next)), api.RefusedState, "is being tried")
}

func TestIdleNewBuildIsNotBlamedForTheBacklogOfTheCurrentOne(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.apply("v2", twoSteps)
	s.reachRamp("v2", 10)
	// A worker with nothing to do waits in one poll for a minute.
	s.backlog["v2"], s.compute["v2"].Silent = 5*time.Minute, true
	s.run(time.Minute)
	s.compute["v2"].Silent = false
	s.run(time.Minute)
	require.Equal(t, "v2", s.ramping)
}

func TestSleepersDoNotFlatterTheCurrentBuild(t *testing.T) {
	t.Parallel()
	s := live(t)
	for range 500 {
		s.pin("v1").pinned = false
	}
	s.run(nextDay)
	s.apply("v2", twoSteps)
	s.reachRamp("v2", 10)
	// Those that wake up fail on either build.
	for i, e := range s.workflows[:50] {
		if i < 5 {
			e.build = "v2"
		}
		e.end(s.now, enumspb.WORKFLOW_EXECUTION_STATUS_FAILED)
	}
	s.run(time.Minute)
	require.Equal(t, "v2", s.ramping)
}

func TestBuildWithOnlyActivitiesIsComparedWithHowTheCurrentOneFaresNow(t *testing.T) {
	t.Parallel()
	activitiesOnly := runs(settings{Queues: []string{"mail-activities"}})
	s := newSim(t)
	s.release("v1", activitiesOnly)
	// The mail server is down for both builds, and v1 has had a good month.
	s.activitySlots = map[string]*workerpb.WorkerSlotsInfo{
		"v1": {TotalProcessedTasks: 1e6, TotalFailedTasks: 900, LastIntervalProcessedTasks: 900, LastIntervalFailureTasks: 900},
		"v2": {TotalProcessedTasks: 100, TotalFailedTasks: 100, LastIntervalProcessedTasks: 100, LastIntervalFailureTasks: 100},
	}
	s.apply("v2", activitiesOnly, twoSteps)
	s.run(2 * time.Minute)
	require.Equal(t, "v2", s.ramping)
	s.activitySlots["v1"].LastIntervalFailureTasks = 0
	s.withdrawn("100 of 100 activity tasks failed")
}

func TestStepEndsOnlyAfterAFreshLook(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.apply("v2", runs(settings{Bug: fails}), `"rollout": {"steps": [{"percent": 50, "hold": "30m"}]}`)
	s.reach(api.PhaseRamping)
	s.run(time.Second)
	s.run(s.status().Until.Sub(s.now) - 4*time.Second)
	s.traffic = 30
	s.once("CheckHealth", mishap{slow: 10 * time.Second})
	s.withdrawn("failed or timed out")
	require.NotContains(t, s.writes, "SetCurrent v2")
}

func TestRollbackIsNotJudgedWhileItsRoutingSpreads(t *testing.T) {
	t.Parallel()
	s := busy(t, settings{})
	s.release("v2", `"rollout": {"bake": "10s"}`)
	s.compute["v1"].Bug, s.traffic, s.neverPropagates, s.queuesLag = fails, 10, true, true
	s.do(api.CommandRollback, nil)
	s.run(20 * time.Second)
	require.Equal(t, []any{api.PhaseReady, "v1"}, []any{s.status().Phase, s.current})
}

func TestTimeInWhichTheGateCouldNotBeSeenIsNotHeldAgainstTheBuild(t *testing.T) {
	t.Parallel()
	for _, m := range []mishap{{slowAnswer: time.Hour}, {hang: true}} {
		s := live(t)
		s.once("AwaitCheck", m)
		s.apply("v2", `"rollout": {"gate": {"workflow": "Smoke"}, "deadline": "20s"}`)
		s.untilStarted("AwaitCheck")
		s.run(time.Second)
		s.checks["Smoke"] = "ok"
		s.run(afterLunch)
		require.Equal(t, api.PhaseReady, s.status().Phase)
	}
}

func TestComputeThatIsSetTwiceIsNotCalledSetWhileOnTrial(t *testing.T) {
	t.Parallel()
	for kind, next := range map[api.EventKind]settings{api.EventComputeSet: {Image: "mended"}, api.EventComputeFailed: {Invalid: "no such role"}} {
		s := live(t)
		s.do(api.CommandSetCompute, computeOf("v1", next))
		require.True(t, s.do(api.CommandSetCompute, computeOf("v1", next)).Changed, "the sender must wait for the outcome")
		s.run(time.Minute)
		require.Len(t, s.events(kind), 1)
	}
}

func TestLateAnswerDoesNotShowThatNewWorkersStayUp(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.once("ValidateProvider", mishap{slowAnswer: 20 * time.Second})
	s.do(api.CommandSetCompute, computeOf("v1", settings{Image: "short-lived"}))
	s.untilStarted("ValidateProvider")
	s.run(time.Second)
	s.compute["v1"].Crash = "out of memory"
	s.run(time.Minute)
	require.Equal(t, settings{Image: "v1"}, s.compute["v1"].settings)
}

func TestVersionThatIsSupersededDuringAWriteSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.once("SetComputeProvider v1", mishap{hang: true})
	s.do(api.CommandRestart, nil)
	s.release("v2", noBake)
	require.NotEmpty(t, s.version("v1").WaitingFor)
}
