package workflows_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"

	"github.com/tenure/tenure/api"
)

// steps is the policy of the benchmark. health is the value of that field.
func steps(health string) string {
	return `"rollout": {"steps": [{"percent": 25, "hold": "30s"}, {"percent": 50, "hold": "30s"}, {"percent": 75, "hold": "30s"}], "bake": "30s", "health": ` + health + `}`
}

// busy is a deployment on v1 that has had a workflow a second for a minute.
func busy(t *testing.T, v1 settings, setUp ...func(*world)) *sim {
	t.Helper()
	s := newSim(t, setUp...)
	s.release("v1", runs(v1))
	s.traffic = 1
	s.run(time.Minute)
	s.writes = nil
	return s
}

func (s *sim) withdrawn(message string) api.Status {
	s.t.Helper()
	status := s.reach(api.PhaseFailed)
	require.Equal(s.t, api.ReasonUnhealthy, status.Reason, status.Message)
	require.Contains(s.t, status.Message, message)
	require.Equal(s.t, api.VerdictFail, status.Health.Verdict)
	require.Equal(s.t, []string{"v1", ""}, []string{s.current, s.ramping})
	require.Equal(s.t, "failed", s.version("v2").Marked)
	return status
}

func TestBadBuildLosesItsRampWithNoConfiguration(t *testing.T) {
	t.Parallel()
	for bug, message := range map[bug]string{
		fails: "failed or timed out on v2", panics: "workflow task that keeps failing on v2",
		panicsLater: "workflow task that keeps failing on v2", activityFails: "activity that keeps failing on v2",
	} {
		t.Run(string(bug), func(t *testing.T) {
			s := busy(t, settings{})
			s.apply("v2", runs(settings{Bug: bug}), steps("{}"))
			status := s.withdrawn(message)
			require.Equal(t, []string{"SetRamp v2 25", "ClearRamp"}, s.routingWrites())
			require.NotEmpty(t, status.Health.Examples)
			for _, id := range status.Health.Examples {
				e, _ := s.find(id)
				require.Equal(t, []any{"v2", bug}, []any{e.build, e.bug})
			}

			s.traffic = 0
			s.run(nextDay)
			if bug == panicsLater || bug == activityFails {
				s.intact("v2")
			} else {
				s.untilGone(time.Hour, "v2")
			}
		})
	}
}

func TestBadBuildIsCaughtUnderHeavyTraffic(t *testing.T) {
	t.Parallel()
	s := busy(t, settings{})
	s.traffic = 60
	s.apply("v2", runs(settings{Bug: activityFails, Every: 2}), steps("{}"))
	s.withdrawn("activity that keeps failing")
}

func TestBuildThatIsNoWorseIsPromotedOnTime(t *testing.T) {
	t.Parallel()
	for _, bug := range []bug{"", fails, activityFails, panics} {
		t.Run(string(bug), func(t *testing.T) {
			s := busy(t, settings{Bug: bug, Every: 3})
			s.apply("v2", runs(settings{Bug: bug, Every: 3}), steps("{}"))
			s.untilWritten(time.Minute, "SetRamp v2 25")
			took := s.untilWritten(time.Hour, "SetCurrent v2")
			status := s.reach(api.PhaseReady)
			require.Equal(t, api.VerdictPass, status.Health.Verdict, status.Health.Message)
			if bug == "" {
				require.InDelta(t, 90, took.Seconds(), 3)
			}
		})
	}
}

func TestFailureDuringTheBakeReturnsToThePreviousBuild(t *testing.T) {
	t.Parallel()
	s := busy(t, settings{})
	s.apply("v2", runs(settings{Bug: fails}))
	s.withdrawn("failed or timed out")
	s.run(time.Hour)
	require.Equal(t, []string{"SetCurrent v2", "SetCurrent v1"}, s.routingWrites())
}

func TestBuildThatFailsEverythingIsCaughtWithNothingToCompareWith(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.apply("v2", runs(settings{Bug: fails}))
	s.reach(api.PhaseBaking)
	s.traffic = 1
	s.withdrawn("too few to compare with")
}

func TestUpgradedWorkflowsThatBreakOnTheNewBuildCountAndOldWrecksDoNot(t *testing.T) {
	t.Parallel()
	s := busy(t, settings{})
	var old []*execution
	for range 10 {
		e := s.pin("v1")
		e.pinned, e.bug, e.closedAt = false, panicsLater, s.now
		old = append(old, e)
	}
	s.run(time.Minute)
	s.apply("v2", approval)
	s.reachRamp("v2", 10)
	for _, e := range old {
		e.build = "v2"
	}
	s.run(2 * time.Minute)
	require.Equal(t, "v2", s.ramping)
	for _, e := range old {
		e.closedAt = s.now
	}
	s.withdrawn(`10 of 10 auto-upgraded "Waiter" workflows`)
}

func TestHealthIsWatchedDuringAPauseAndAnApproval(t *testing.T) {
	t.Parallel()
	for _, phase := range []api.Phase{api.PhasePaused, api.PhaseAwaitingPromotion} {
		s := busy(t, settings{})
		s.apply("v2", `"rollout": {"steps": [{"percent": 50, "approve": true}]}`)
		s.reach(api.PhaseAwaitingPromotion)
		if phase == api.PhasePaused {
			s.do(api.CommandPause, nil)
		}
		s.run(5 * time.Minute)
		require.Equal(t, phase, s.status().Phase)
		s.compute["v2"].Bug = fails
		s.withdrawn("failed or timed out")
	}
}

func TestHealthThatIsOffJudgesNothing(t *testing.T) {
	t.Parallel()
	s := busy(t, settings{})
	s.release("v2", runs(settings{Bug: fails}), steps(`{"enabled": false}`))
	require.Empty(t, matching(s.jobs, "CheckHealth"))
}

func TestCrashLoopMidRampIsWithdrawn(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.apply("v2", steps("{}"))
	s.reachRamp("v2", 25)
	s.run(25 * time.Second)
	s.compute["v2"].Crash = "exit status 2"
	s.withdrawn("exit status 2")
	require.Equal(t, []string{"SetRamp v2 25", "ClearRamp"}, s.routingWrites(), "the step did not end meanwhile")
}

func TestQueueingAloneIsNoFailureAndABacklogThatNobodyTakesIs(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.apply("v2", twoSteps)
	s.reachRamp("v2", 10)
	s.backlog["v2"] = time.Hour
	s.reachRamp("v2", 50)
	s.compute["v2"].Silent = true
	s.withdrawn("no worker of v2 takes them")
}

func TestExternalWorkersThatVanishLoseTheRamp(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.outsiders["v2"] = []string{"orders"}
	s.apply("v2", outside, twoSteps)
	s.reachRamp("v2", 10)
	delete(s.outsiders, "v2")
	s.withdrawn("has had no worker")
}

func TestCheckThatCannotBeMadeNeitherPassesNorFails(t *testing.T) {
	t.Parallel()
	for _, call := range []string{"List", "Observe", "DescribeVersion"} {
		s := busy(t, settings{})
		s.apply("v2", steps("{}"))
		s.reachRamp("v2", 25)
		s.traffic = 0
		s.failing(call, serviceerror.NewUnavailable("it is down"))
		status := s.reach(api.PhaseBlocked)
		require.Equal(t, api.ReasonHealthUnknown, status.Reason)
		require.Contains(t, status.Message, "it is down")
		s.run(time.Hour)
		require.Equal(t, []string{"SetRamp v2 25"}, s.routingWrites())
		s.fail = nil
		s.reach(api.PhaseReady)
	}
}

func TestStepIsHeldForASuspicionToBeSettled(t *testing.T) {
	t.Parallel()
	s := busy(t, settings{})
	s.apply("v2", runs(settings{Bug: fails}), `"rollout": {"steps": [{"percent": 10, "hold": "24s"}]}`)
	s.withdrawn("failed or timed out")
	require.NotContains(t, s.writes, "SetCurrent v2")
}

func TestThinTrafficProceedsAndSaysSo(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.release("v2", steps("{}"))
	require.Equal(t, api.VerdictNotEnoughEvidence, s.status().Health.Verdict)
	require.Len(t, s.events(api.EventHealth), 5)
	require.Contains(t, s.events(api.EventHealth)[4].Message, "v2 has yet to prove itself with any work")
	require.Contains(t, s.events(api.EventHealth)[0].Message, "not enough evidence")
}

func TestMinSamplesHoldsAStepAndThenPausesForAPerson(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.apply("v2", steps(`{"minSamples": 30}`))
	require.Equal(t, api.ReasonNotEnoughEvidence, s.reach(api.PhasePaused).Reason)
	require.Equal(t, []string{"SetRamp v2 25"}, s.routingWrites())
	s.do(api.CommandPromote, nil)
	s.reachRamp("v2", 50)
	s.reach(api.PhasePaused)
	s.do(api.CommandResume, nil)
	s.traffic = 0.2
	s.reachRamp("v2", 75)
	require.GreaterOrEqual(t, s.status().Health.Closed, int64(30))
	s.reach(api.PhaseReady)
}

func TestTrafficNeverLoopsBetweenTwoBadBuilds(t *testing.T) {
	t.Parallel()
	s := busy(t, settings{})
	s.release("v2", noBake)
	s.compute["v1"].Bug = fails
	s.do(api.CommandRollback, nil)
	s.reach(api.PhaseReady)
	s.run(5 * time.Minute)
	require.Equal(t, "v1", s.current, "a rollback is not judged")

	// v3 is aborted and stays current, since its fallback cannot start.
	s.apply("v3")
	s.reach(api.PhaseBaking)
	s.compute["v1"].Crash = "no image"
	s.do(api.CommandAbort, nil)
	require.Equal(t, api.ReasonNoFallback, s.reach(api.PhaseBlocked).Reason)
	s.writes = nil
	s.apply("v4", runs(settings{Bug: panics}))
	s.reach(api.PhaseBaking)
	require.Contains(t, s.reach(api.PhaseBlocked).Message, "the traffic stays on v4 until v1 can take it")
	s.compute["v1"].Crash, s.compute["v1"].Bug = "", ""
	s.reach(api.PhaseFailed)
	require.Equal(t, []string{"SetCurrent v4", "SetCurrent v1"}, s.routingWrites())
}

func TestPersonsRampIsNotWithdrawnByHealth(t *testing.T) {
	t.Parallel()
	s := busy(t, settings{})
	s.apply("v2", twoSteps)
	s.reachRamp("v2", 10)
	s.setRamp("oncall", "v2", 60)
	s.reach(api.PhasePaused)
	s.compute["v2"].Bug = fails
	s.run(5 * time.Minute)
	require.Equal(t, float32(60), s.percent)
}

func TestWorkflowCheckRunsInEveryStepAndCanFailTheBuild(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.checks["Canary"] = "ok"
	s.apply("v2", steps(`{"checks": [{"workflow": "Canary", "timeout": "10s"}]}`))
	s.reachRamp("v2", 50)
	s.checks["Canary"] = ""
	require.Contains(t, s.reach(api.PhaseBlocked).Message, "check 1")
	require.Equal(t, float32(50), s.percent, "one that times out is no pass and no failure")
	s.checks["Canary"] = "totals differ"
	s.withdrawn("check 1: workflow Canary failed: totals differ")
	require.Zero(t, s.status().Health.Closed, "checks are not traffic")
	require.False(t, slices.ContainsFunc(s.runsOf("Canary"), func(e *execution) bool { return !e.closed || e.build != "v2" }))
}

func TestPrometheusCheck(t *testing.T) {
	t.Parallel()
	var answer, asked atomic.Value
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.FormValue("query"))
		fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "vector", "result": [%s]}}`, answer.Load())
	}))
	t.Cleanup(prometheus.Close)
	value := func(v string) string { return `{"metric": {}, "value": [1, "` + v + `"]}` }
	policy := steps(`{"checks": [{"prometheus": "errors{build=\"{{buildId}}\"}", "max": 0.01}]}`)
	live(t).refused(api.CommandApply, spec("v2", policy), api.RefusedInvalid, "--prometheus-url")

	s := busy(t, settings{}, func(w *world) { w.prometheusURL = prometheus.URL })
	answer.Store(value("NaN"))
	s.apply("v2", policy)
	require.Contains(t, s.reach(api.PhaseBlocked).Message, "has had no answer")
	require.Equal(t, float32(25), s.percent)
	answer.Store(value("0"))
	s.reachRamp("v2", 50)
	answer.Store("")
	s.run(10 * time.Second)
	require.Equal(t, api.VerdictNotEnoughEvidence, s.status().Health.Verdict, "it has had an answer before")
	require.Equal(t, `errors{build="v2"}`, asked.Load())
	answer.Store("not JSON")
	s.reach(api.PhaseBlocked)
	answer.Store(value("0.01"))
	s.reachRamp("v2", 75)
	answer.Store(value("0") + "," + value("+Inf"))
	s.withdrawn("above the max of 0.01")
}
