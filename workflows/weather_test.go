package workflows_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

// runChecked lets time pass in steps that are short enough for workflows to start and end when they should.
func (s *sim) runChecked(d time.Duration, check func(api.Status)) {
	for end := s.now.Add(d); s.now.Before(end); {
		s.run(500 * time.Millisecond)
		check(s.peek())
	}
}

func TestOutageOfAnyLengthMarksNobodyAndTheRolloutEndsByItself(t *testing.T) {
	t.Parallel()
	for _, harm := range []bug{fails, activityFails, hangs} {
		for _, seconds := range []time.Duration{20, 45, 55, 65, 200} {
			for manner, policy := range policies {
				t.Run(fmt.Sprintf("%s for %d s %s", harm, seconds, manner), func(t *testing.T) {
					t.Parallel()
					s := mixed(t)
					s.apply("v2", policy)
					s.until(time.Minute, "v2 has traffic", s.v2HasTraffic)
					s.run(10 * time.Second)
					saidOutage := false
					unmarked := func(status api.Status) {
						require.NotEqual(t, api.PhaseFailed, status.Phase, status.Message)
						saidOutage = saidOutage || status.Reason == api.ReasonOutage
					}
					s.outageBug = harm
					s.runChecked(seconds*time.Second, unmarked)
					if s.outageBug = ""; seconds == 200 {
						require.Equal(t, api.ReasonOutage, s.status().Reason)
					}
					require.True(t, saidOutage || harm == hangs && seconds < 200 || seconds == 20)
					for end := s.now.Add(6 * time.Minute); s.peek().Phase != api.PhaseReady; require.Less(t, s.now, end) {
						s.runChecked(time.Second, unmarked)
					}
					require.Equal(t, "v2", s.current)
				})
			}
		}
	}
}

func TestBadBuildIsWithdrawnOnceAnOutageIsOver(t *testing.T) {
	t.Parallel()
	for manner, policy := range policies {
		t.Run(manner, func(t *testing.T) {
			t.Parallel()
			s := mixed(t)
			s.apply("v2", runs(settings{Bug: fails}), policy)
			s.until(time.Minute, "v2 has traffic", s.v2HasTraffic)
			s.outageBug = fails
			require.Equal(t, api.ReasonOutage, s.reach(api.PhaseBlocked).Reason)
			s.run(time.Minute)
			s.outageBug = ""
			s.withdrawn("failed or timed out")
			require.Len(t, s.events(api.EventReady), 1)
		})
	}
}

func TestTrafficNeverMovesToWorkersThatAreCutOffToo(t *testing.T) {
	t.Parallel()
	s := mixed(t)
	s.apply("v2")
	s.reach(api.PhaseBaking)
	s.run(10 * time.Second)
	s.traffic, s.compute["v1"].Silent, s.compute["v2"].Silent = 0, true, true
	s.run(20 * time.Second)
	s.backlog["v2"] = 21 * time.Second
	require.Contains(t, s.reach(api.PhaseBlocked).Message, "nothing shows that those of v1 take any")
	s.run(20 * time.Second)
	s.compute["v1"].Silent = false
	s.run(10 * time.Second)
	s.traffic, s.compute["v2"].Silent, s.backlog["v2"] = 1, false, 0
	s.reach(api.PhaseReady)
	require.Equal(t, []string{"SetCurrent v2"}, s.routingWrites())
}

func TestFallbackMustAnswerNowThoughItsLastPollIsRecent(t *testing.T) {
	t.Parallel()
	s := mixed(t)
	s.apply("v2", runs(settings{Bug: fails}))
	s.reach(api.PhaseBaking)
	s.compute["v1"].Silent = true
	require.Equal(t, api.ReasonNoFallback, s.reach(api.PhaseBlocked).Reason)
	require.Equal(t, "v2", s.current)
	s.compute["v1"].Silent = false
	s.withdrawn("failed or timed out")
}

func TestWorkersThatCrashOnEitherBuildOnceTheyHaveWorkAreAnOutage(t *testing.T) {
	t.Parallel()
	s := mixed(t)
	s.apply("v2")
	s.reach(api.PhaseBaking)
	s.compute["v2"].Crash = "cannot reach the database"
	s.untilWritten(time.Minute, "SetCurrent v1")
	s.compute["v1"].Crash = "cannot reach the database"
	require.Equal(t, api.ReasonOutage, s.reach(api.PhaseBlocked).Reason)
	s.compute["v1"].Crash, s.compute["v2"].Crash = "", ""
	require.Equal(t, "v2", s.reach(api.PhaseReady).Current)
}

func TestTroubleThatKeepsPassingAndComingBackIsTheBuildsFault(t *testing.T) {
	t.Parallel()
	s := mixed(t)
	s.apply("v2", `"rollout": {"bake": "1h"}`)
	for range 3 {
		s.reach(api.PhaseBaking)
		s.run(10 * time.Second)
		for _, b := range []bug{fails, ""} {
			s.compute["v2"].Bug = b
			for range 30 {
				s.startFlow(flow{name: "Order"})
			}
			s.run(5 * time.Millisecond)
		}
		s.run(20 * time.Second)
	}
	s.withdrawn("failed or timed out")
	require.Len(t, matching(messages(s.events(api.EventHealth)), "has gone well on v2"), 2)
}

func messages(events []api.Event) (all []string) {
	for _, e := range events {
		all = append(all, e.Message)
	}
	return all
}

func TestBaselineWithNoRecordThatFailsAlikeLetsTheRolloutGoOn(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.apply("v2")
	s.reach(api.PhaseBaking)
	s.traffic, s.outageBug = 1, fails
	status := s.reach(api.PhaseReady)
	require.Equal(t, []string{"SetCurrent v2", "SetCurrent v1", "SetCurrent v2"}, s.routingWrites())
	require.NotEqual(t, api.VerdictPass, status.Health.Verdict)
}

func TestPeopleHaveTheLastWordOnADoubt(t *testing.T) {
	t.Parallel()
	for label, c := range map[string]struct {
		act     func(*sim)
		phase   api.Phase
		current string
	}{
		"promote":                      {func(s *sim) { s.do(api.CommandPromote, nil) }, api.PhaseReady, "v2"},
		"a promotion in Temporal":      {func(s *sim) { s.setCurrent("oncall", "v2") }, api.PhaseReady, "v2"},
		"an apply with health off":     {func(s *sim) { s.apply("v2", `"rollout": {"health": {"enabled": false}}`) }, api.PhaseReady, "v2"},
		"abort":                        {func(s *sim) { s.do(api.CommandAbort, nil) }, api.PhaseFailed, "v1"},
		"rollback":                     {func(s *sim) { s.do(api.CommandRollback, nil) }, api.PhaseReady, "v1"},
		"pause, until the outage ends": {func(s *sim) { s.do(api.CommandPause, nil); s.outageBug = "" }, api.PhasePaused, "v1"},
	} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			s := mixed(t)
			s.apply("v2")
			s.reach(api.PhaseBaking)
			s.outageBug = fails
			s.reach(api.PhaseBlocked)
			c.act(s)
			s.reach(c.phase)
			s.run(5 * time.Minute)
			require.Equal(t, []any{c.phase, c.current}, []any{s.status().Phase, s.current})
		})
	}
}
