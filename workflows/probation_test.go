package workflows_test

import (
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

func TestBuildThatHasFailedOnProbationIsNoBaseline(t *testing.T) {
	t.Parallel()
	s := onProbation(t, settings{Bug: fails, Only: "Nightly"})
	s.startFlow(flow{name: "Order", takes: 72 * time.Hour, upgrades: true})
	s.startSome(5, nightly)
	s.reach(api.PhaseDegraded)
	s.apply("v3")
	require.Equal(t, "v1", s.reach(api.PhaseBaking).Health.Baseline)
}
