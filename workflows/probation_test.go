package workflows_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

var nightly = flow{name: "Nightly", every: 1e6}

// onProbation has v2 Ready, with Order proven and Nightly not.
func onProbation(t *testing.T, v2 settings, extra ...string) *sim {
	t.Helper()
	s := mixed(t, nightly)
	s.watch()
	s.release("v2", append(extra, runs(v2), hourly)...)
	s.traffic, s.writes = 0, nil
	return s
}

func (s *sim) startSome(n int, f flow) {
	for range n {
		s.startFlow(f)
		s.run(time.Second)
	}
}

func TestUnprovenTypeIsNamedUntilItHasProvenItself(t *testing.T) {
	t.Parallel()
	s := onProbation(t, settings{})
	health := s.status().Health
	require.Equal(t, []any{api.VerdictPass, []string{"Nightly"}}, []any{health.Verdict, health.Unproven})
	require.WithinDuration(t, s.now.Add(24*time.Hour), health.ProbationUntil, time.Minute)

	s.jobs = nil
	s.run(3 * time.Hour)
	require.Empty(t, matching(s.jobs, "CheckHealth"), "it waits at no cost")
	require.False(t, s.polling("v1"), "it holds no workers")

	s.startSome(20, nightly)
	s.run(time.Minute)
	health = s.status().Health
	require.Zero(t, health.ProbationUntil)
	require.Empty(t, health.Unproven)
	require.Equal(t, []api.Verdict{api.VerdictPass, api.VerdictPass}, []api.Verdict{s.typeStatus("Order").Verdict, s.typeStatus("Nightly").Verdict})
}

func TestFailureOnProbationBringsTheOldBuildBack(t *testing.T) {
	t.Parallel()
	for _, harm := range []bug{fails, hangs} {
		t.Run(string(harm), func(t *testing.T) {
			t.Parallel()
			s := onProbation(t, settings{Bug: harm, Only: "Nightly"})
			s.run(3 * time.Hour)
			s.startSome(5, nightly)
			require.Less(t, s.exposure(), 75*time.Second)
			s.withdrawn(`"Nightly" workflows`)
			s.intact("v1")
		})
	}
}

func TestBuildWithNoTrafficInItsBakeIsJudgedWhenWorkComes(t *testing.T) {
	t.Parallel()
	for _, isWatched := range []bool{true, false} {
		s := live(t)
		if isWatched {
			s.watch()
		}
		s.release("v2", runs(settings{Bug: fails}))
		s.run(time.Minute)
		for range 30 {
			s.startFlow(flow{name: "Order"})
		}
		s.withdrawn("30 of 30")
		require.Len(t, matching(messages(s.events(api.EventProgress)), "the traffic goes back to v1"), 1)
	}
}

func TestNothingIsJudgedOnceItIsProvenOrItsProbationIsOver(t *testing.T) {
	t.Parallel()
	for label, c := range map[string]struct {
		policy string
		after  time.Duration
		work   flow
	}{
		"a proven type":   {`"rollout": {}`, time.Minute, flow{name: "Order"}},
		"after its end":   {`"rollout": {"probation": "1h"}`, time.Hour, nightly},
		"with none":       {`"rollout": {"probation": "0s"}`, 0, nightly},
		"without a bake":  {noBake, 0, nightly},
		"with health off": {`"rollout": {"health": {"enabled": false}}`, 0, nightly},
	} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			s := onProbation(t, settings{}, c.policy)
			s.run(c.after + time.Second)
			s.compute["v2"].Bug = fails
			s.startSome(30, c.work)
			s.run(2 * time.Hour)
			require.Equal(t, api.PhaseReady, s.status().Phase)
			require.Empty(t, s.routingWrites())
		})
	}
}

func TestProbationOutlastsWhatDoesNotReplaceTheBuild(t *testing.T) {
	t.Parallel()
	bad := settings{Bug: fails, Only: "Nightly"}
	for label, begin := range map[string]func(*testing.T) *sim{
		"more replicas": func(t *testing.T) *sim {
			s := onProbation(t, bad)
			s.release("v2", runs(settings{Bug: fails, Only: "Nightly", Replicas: 3}), hourly)
			return s
		},
		"no bake, if it is asked for": func(t *testing.T) *sim { return onProbation(t, bad, `"rollout": {"bake": "0s", "probation": "1h"}`) },
		"a bake that a person ends": func(t *testing.T) *sim {
			s := mixed(t, nightly)
			s.apply("v2", runs(bad))
			s.reach(api.PhaseBaking)
			s.do(api.CommandPromote, nil)
			s.reach(api.PhaseReady)
			return s
		},
	} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			s := begin(t)
			s.startSome(5, nightly)
			s.withdrawn(`"Nightly" workflows`)
		})
	}
}

func TestFailureOnProbationLeavesRoutingWhereGoingBackCouldDoMoreHarm(t *testing.T) {
	t.Parallel()
	for why, prepare := range map[string]func(*sim){
		"it has run 1 open auto-upgrade workflow": func(s *sim) { s.startFlow(flow{name: "Order", takes: 72 * time.Hour, upgrades: true}) },
		"v1 cannot take it back":                  func(s *sim) { s.compute["v1"].Crash = "the image is gone" },
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			s := onProbation(t, settings{Bug: fails, Only: "Nightly"})
			prepare(s)
			s.startSome(5, nightly)
			status := s.reach(api.PhaseDegraded)
			require.Equal(t, api.ReasonUnhealthy, status.Reason)
			require.Contains(t, status.Message, why)
			require.Contains(t, status.Message, `"Nightly" workflows failed`)
			require.Equal(t, api.VerdictFail, s.typeStatus("Nightly").Verdict)
			s.jobs = nil
			s.run(nextDay)
			require.Equal(t, api.PhaseDegraded, s.status().Phase, "it outlasts the probation")
			require.LessOrEqual(t, len(matching(s.jobs, "CheckHealth")), 3)
			require.Len(t, s.events(api.EventDegraded), 1)

			s.compute["v2"].Bug = ""
			s.startSome(10, nightly)
			s.reach(api.PhaseReady)
			require.Empty(t, s.routingWrites())
			require.Empty(t, s.version("v2").Marked)
		})
	}
}

func TestOutageOnProbationEndsWithTheNewBuildCurrentAgain(t *testing.T) {
	t.Parallel()
	s := onProbation(t, settings{})
	s.outageBug, s.mix, s.traffic = fails, []flow{{name: "Nightly", every: 1}}, 0.5
	require.Equal(t, api.ReasonOutage, s.reach(api.PhaseBlocked).Reason)
	s.outageBug = ""
	require.Equal(t, "v2", s.reach(api.PhaseReady).Current)
	require.Equal(t, []string{"SetCurrent v1", "SetCurrent v2"}, s.routingWrites())
}

func TestBuildWithAnUnprovenTypeIsAGoodBaseline(t *testing.T) {
	t.Parallel()
	s := onProbation(t, settings{})
	s.traffic = 1
	s.apply("v3", runs(settings{Bug: fails}))
	require.Equal(t, "v2", s.reach(api.PhaseFailed).Current)
}

func TestLineThatAllowsASlowTypeEndsItsFault(t *testing.T) {
	t.Parallel()
	slow := settings{Slower: time.Minute, Only: "Nightly"}
	s := onProbation(t, slow)
	s.startFlow(flow{name: "Order", takes: 72 * time.Hour, upgrades: true})
	s.startSome(5, nightly)
	require.Contains(t, s.reach(api.PhaseDegraded).Message, `types: {"Nightly": {slowdown: 0}}`)

	slow.Replicas = 2
	s.apply("v2", runs(slow), hourly)
	s.run(5 * time.Minute)
	require.Equal(t, api.PhaseDegraded, s.status().Phase, "more workers mend nothing")
	s.apply("v2", runs(slow), hourly, `"rollout": {"health": {"types": {"Nightly": {"slowdown": 0}}}}`)
	s.reach(api.PhaseReady)
	s.run(time.Hour)
	require.Equal(t, api.PhaseReady, s.status().Phase)
	require.Empty(t, s.routingWrites())
}

func TestBuildThatStayedIsNoBaselineAndNothingFallsBackPastIt(t *testing.T) {
	t.Parallel()
	bad, inSteps := settings{Bug: fails, Only: "Nightly"}, `"rollout": {"steps": [{"percent": 50, "hold": "5m"}]}`
	requireStillUnhealthy := func(s *sim) {
		s.run(2 * time.Hour)
		status := s.status()
		require.Equal(s.t, "v2", status.Current)
		require.Contains(s.t, fmt.Sprint(status.Message, status.Warnings), "v2 is current, and unhealthy")
		require.Empty(s.t, s.events(api.EventRecovered))
	}
	failsInRollout := func(policy ...string) func(*sim) {
		return func(s *sim) {
			s.apply("v3", append(policy, runs(bad))...)
			s.until(time.Minute, "v3 has traffic", func() bool { return s.current == "v3" || s.ramping == "v3" })
			s.startSome(20, nightly)
			requireStillUnhealthy(s)
			require.Regexp(s.t, `^v3 is unhealthy: .* against 0 of 200 on v1`, s.events(api.EventFailed)[0].Message)
		}
	}
	for label, then := range map[string]func(*sim){
		"its successor fails in its bake": failsInRollout(),
		"its successor fails in a step":   failsInRollout(inSteps),
		"its successor never starts": func(s *sim) {
			s.apply("v3", runs(settings{Crash: "no image"}))
			s.run(time.Hour)
			requireStillUnhealthy(s)
		},
		"its successor fails on probation": func(s *sim) {
			s.release("v3", runs(bad))
			s.startSome(5, nightly)
			require.Contains(s.t, s.reach(api.PhaseDegraded).Message, "v2, which came before it, could not return the traffic to v1 either")
		},
		"its successor is mended": func(s *sim) {
			s.apply("v3")
			require.Equal(s.t, "v1", s.reach(api.PhaseBaking).Health.Baseline)
			s.run(time.Minute)
			require.Empty(s.t, s.events(api.EventRecovered))
			s.reach(api.PhaseReady)
			require.Len(s.t, s.events(api.EventRecovered), 1)
		},
		"it is applied again": func(s *sim) {
			s.apply("v3", runs(settings{Crash: "no image"}))
			s.apply("v2", runs(bad), hourly)
			s.run(5 * time.Minute)
			s.startSome(5, nightly)
			require.Contains(s.t, s.reach(api.PhaseDegraded).Message, "open auto-upgrade workflow")
		},
	} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			s := onProbation(t, bad)
			s.startFlow(flow{name: "Order", takes: 72 * time.Hour, upgrades: true})
			s.startSome(5, nightly)
			s.reach(api.PhaseDegraded)
			s.run(time.Minute)
			then(s)
			require.NotContains(t, s.routingWrites(), "SetCurrent v1")
		})
	}
}

func TestFirstBuildThatFailsOnProbationSaysThatTheTrafficStays(t *testing.T) {
	t.Parallel()
	s := newSim(t)
	s.watch()
	s.apply("v1", `"rollout": {"strategy": "manual"}`, runs(settings{Bug: fails}))
	s.run(time.Minute)
	// It is judged while a person's ramp gives it traffic, though no unversioned worker has the rest.
	s.route("oncall", "", "v1", 5)
	s.apply("v2", `"rollout": {"strategy": "manual"}`)
	s.run(time.Minute)
	s.release("v1", runs(settings{Bug: fails}))
	require.NotNil(t, s.status().Health)
	require.NotZero(t, s.status().Health.ProbationUntil)
	s.startSome(30, flow{name: "Order"})
	s.run(10 * time.Minute)
	status := s.status()
	require.Equal(t, []any{api.PhaseDegraded, api.ReasonUnhealthy, "v1"}, []any{status.Phase, status.Reason, s.current})
	require.Contains(t, status.Message, "The traffic stays on it, since no other build and no unversioned worker had it before")
}
