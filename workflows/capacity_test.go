package workflows_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

const sleeps = `"scale": {"draining": 0}`

// drainingWith has v1 drain with one open workflow, under the watcher.
func drainingWith(t *testing.T, old settings, policy ...string) (*sim, *execution) {
	t.Parallel()
	s := newSim(t, withActivities)
	s.release("v1", runs(old))
	open := s.pin("v1")
	s.release("v2", append(policy, noBake)...)
	s.watch()
	return s, open
}

func (s *sim) workersOf(build string) int { return s.compute[build].ready(s.now) }

func (s *sim) untilWorkers(limit time.Duration, build string, n int) time.Duration {
	s.t.Helper()
	return s.until(limit, fmt.Sprintf("%s to have %d workers", build, n), func() bool { return s.workersOf(build) == n })
}

func asleep(t *testing.T) (*sim, *execution) {
	s, open := drainingWith(t, settings{Replicas: 3}, sleeps)
	s.untilWorkers(15*time.Minute, "v1", 0)
	s.run(time.Minute)
	return s, open
}

func TestDrainingVersionShrinksAfterAQuietTimeAndThenCostsNothing(t *testing.T) {
	s, open := drainingWith(t, settings{Replicas: 10}, hourly)
	require.Greater(t, s.untilWorkers(12*time.Minute, "v1", 1), 10*time.Minute-time.Second)
	s.run(time.Hour)
	v := s.version("v1")
	require.Equal(t, []any{9, false, "it has as few workers as it may"}, []any{v.Saved, v.Asleep, v.Sizing})
	s.jobs, s.writes = nil, nil
	s.run(3 * time.Hour)
	require.Equal(t, slices.Repeat([]string{"ValidateProvider"}, 3), s.jobs)

	open.closed = true
	s.untilGone(26*time.Hour, "v1")
	require.Empty(t, matching(s.writes, "Ensure v1"))
}

func TestVersionStaysWhole(t *testing.T) {
	t.Run("if asked", func(t *testing.T) {
		s, _ := drainingWith(t, settings{Replicas: 3}, `"scale": {"draining": 3}`)
		s.run(time.Hour)
		require.Equal(t, []any{3, ""}, []any{s.workersOf("v1"), s.version("v1").Sizing})
	})
	t.Run("without heartbeats", func(t *testing.T) {
		s, _ := drainingWith(t, settings{Replicas: 3}, sleeps)
		s.heartbeatEvery = 0
		s.run(time.Hour)
		require.Equal(t, 3, s.workersOf("v1"))
		require.Contains(t, s.version("v1").Sizing, "not all of its workers send heartbeats")
	})
	t.Run("under an autoscaler", func(t *testing.T) {
		s, _ := drainingWith(t, settings{Autoscaled: 3, Most: 5}, sleeps)
		s.run(time.Hour)
		require.Equal(t, 3, s.workersOf("v1"))
	})
}

func TestShrinkingSparesTheWorkersThatAreBusy(t *testing.T) {
	s, _ := drainingWith(t, settings{Replicas: 5}, sleeps)
	s.tasks = append(s.tasks, &task{build: "v1", worker: 1, started: s.now}, &task{build: "v1", worker: 3, started: s.now})
	s.run(time.Hour)
	require.Equal(t, []int{1, 3}, s.compute["v1"].kept)
	require.Equal(t, "its work needs these workers", s.version("v1").Sizing)
	s.endActivities()
	s.untilWorkers(time.Hour, "v1", 0)
}

func TestActivityThatBeginsJustAfterAHeartbeatKeepsItsWorker(t *testing.T) {
	for late := 10 * time.Second; late < 80*time.Second; late += 10 * time.Second {
		t.Run(late.String(), func(t *testing.T) {
			s, _ := drainingWith(t, settings{Replicas: 2})
			s.run(10*time.Minute - late)
			s.tasks = append(s.tasks, &task{build: "v1", worker: 0, started: s.now})
			s.run(30 * time.Minute)
			require.Equal(t, []int{0}, s.compute["v1"].kept)
		})
	}
}

func TestSleepingVersionWakesForItsWorkAndSleepsAgain(t *testing.T) {
	for name, setUp := range map[string]func(*sim, *call){
		"a task": func(*sim, *call) {}, "a query": func(_ *sim, c *call) { c.isQuery = true },
		"on a server that describes one version at a time": func(s *sim, _ *call) { s.lacksEnhancedMode = true },
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := asleep(t)
			require.True(t, s.version("v1").Asleep)
			c, since := s.callOn("v1"), s.version("v1").Since
			setUp(s, c)
			s.until(10*time.Second, "the work to be done", func() bool { return !c.served.IsZero() })
			require.Equal(t, 1, s.workersOf("v1"))
			require.Greater(t, s.untilWorkers(15*time.Minute, "v1", 0), 10*time.Minute)
			require.Equal(t, since, s.version("v1").Since, "its wait goes on")
		})
	}
}

func TestPoolWithNoWorkerWakesWhileEveryLookIsSlow(t *testing.T) {
	slowLooks := func(job string) mishap {
		if job == "ValidateProvider" || job == "CountPinnedWorkflows" {
			return mishap{slow: 50 * time.Second}
		}
		return mishap{}
	}
	for name, setUp := range map[string]func(*testing.T) *sim{
		"it sleeps": func(t *testing.T) *sim {
			s, _ := asleep(t)
			return s
		},
		"its autoscaler has taken the last": func(t *testing.T) *sim {
			s, _ := drainingWith(t, settings{Elastic: true})
			s.run(5 * time.Minute)
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := setUp(t)
			s.mishap = slowLooks
			c := s.callOn("v1")
			s.until(10*time.Second, "the work to be done", func() bool { return !c.served.IsZero() })
		})
	}
}

func TestReportedLoadWakesNothingUnlessItShowsWork(t *testing.T) {
	s, _ := asleep(t)
	s.writes = nil
	s.signal(wire.Wake, []wire.Load{{BuildID: "v1"}, {BuildID: "v1", Error: "no answer"}, {BuildID: "v1", Pool: "gone", IsActive: true}, {BuildID: "v0", IsActive: true}})
	s.signal(wire.Wake, `"v1"`)
	s.run(time.Minute)
	require.Empty(t, s.writes)
}

func TestWorkThatComesAsAVersionFallsAsleepIsDone(t *testing.T) {
	for _, m := range []string{"before the write", "just after it"} {
		t.Run(m, func(t *testing.T) {
			s, _ := drainingWith(t, settings{Replicas: 1}, sleeps)
			s.run(5 * time.Minute)
			var c *call
			arrive := func(name string) error {
				if name == "Ensure v1" && c == nil {
					c = s.callOn("v1")
				}
				return nil
			}
			if s.failAfter = arrive; m == "before the write" {
				s.fail, s.failAfter = arrive, nil
			}
			s.until(15*time.Minute, "the work to be done", func() bool { return c != nil && !c.served.IsZero() })
			require.Less(t, c.served.Sub(c.at), time.Minute)
		})
	}
}

func TestSleepingVersionCostsNoCountAndGoesWhenItsWorkflowIsTerminated(t *testing.T) {
	s, open := asleep(t)
	require.Empty(t, s.memo.Watch.Look.Count)
	open.closed = true
	s.until(10*time.Minute, "the end of its wait", func() bool { return s.version("v1").State == api.StateDrained })
	s.untilGone(26*time.Hour, "v1")
}

func TestVersionThatFallsAsleepBeforeItIsDrainedIsRetiredWithoutARoutineProbe(t *testing.T) {
	t.Parallel()
	s := newSim(t, withActivities)
	s.drainAfter = 5 * time.Minute
	s.release("v1")
	s.watch()
	s.release("v2", noBake, noDelays, hourly, `"scale": {"draining": 0, "quietAfter": "5s"}`)
	s.until(3*time.Minute, "v1 to sleep", func() bool { return s.version("v1").Asleep })
	s.untilGone(10*time.Minute, "v1")
}

func TestWakingOneVersionCountsNoOtherThatSleeps(t *testing.T) {
	s, _ := asleep(t)
	s.pin("v2")
	s.release("v3", sleeps, noBake)
	s.untilWorkers(15*time.Minute, "v2", 0)
	s.run(time.Minute)
	pinned := func() int64 { return *s.version("v2").Pinned }
	countAll := func() {
		s.do(api.CommandProbe, `{}`)
		s.run(10 * time.Second)
	}
	countAll()
	s.pin("v2")
	s.callOn("v1")
	s.untilWorkers(30*time.Second, "v1", 1)
	s.run(time.Minute)
	require.EqualValues(t, 1, pinned())

	countAll()
	require.EqualValues(t, 2, pinned(), "a person's probe leaves nothing out")

	s.pin("v2")
	for range 8 {
		s.signal(wire.Wake, nil)
		s.run(10 * time.Minute)
	}
	require.EqualValues(t, 3, pinned(), "wake-ups put off the routine probe, but not the count")
}

func TestVersionWithSteadyWorkNeverSleeps(t *testing.T) {
	s, _ := drainingWith(t, settings{Replicas: 3}, sleeps)
	for range 24 {
		s.callOn("v1")
		s.run(5 * time.Minute)
	}
	require.Equal(t, 1, s.workersOf("v1"))
	require.Len(t, s.events(api.EventResized), 1)
}

func TestShrunkVersionGrowsWithItsBacklogAndDoesNotFlap(t *testing.T) {
	s, _ := drainingWith(t, settings{Replicas: 6})
	s.untilWorkers(12*time.Minute, "v1", 1)
	c := s.callOn("v1")
	c.needs = 4
	s.until(2*time.Minute, "the backlog to go", func() bool { return !c.served.IsZero() })
	require.Equal(t, 4, s.workersOf("v1"))
	s.run(30 * time.Minute)
	require.Equal(t, 3, s.workersOf("v1"), "2 were too few")
	s.untilWorkers(2*time.Hour, "v1", 1)

	s.callOn("v1").needs = 100
	s.untilWorkers(5*time.Minute, "v1", 6)
	s.run(time.Hour)
	require.Equal(t, 6, s.workersOf("v1"))
}

func TestVersionThatCannotWakeSaysWhyOnce(t *testing.T) {
	s, _ := asleep(t)
	s.failing("Ensure v1", errors.New("the quota is used up"))
	c := s.callOn("v1")
	s.run(10 * time.Minute)
	require.Len(t, s.events(api.EventCannotWake), 1)
	require.Contains(t, s.version("v1").Sizing, "the quota is used up")
	require.Contains(t, s.status().Warnings, s.events(api.EventCannotWake)[0].Message)
	s.do(api.CommandWake, `{"buildId": "v1"}`)
	s.run(time.Second)
	require.Len(t, s.events(api.EventCannotWake), 2, "whoever wakes it is told")
	s.fail = nil
	s.until(10*time.Minute, "the work to be done", func() bool { return !c.served.IsZero() })
	s.run(2 * time.Minute)
	require.NotContains(t, s.version("v1").Sizing, "cannot")
}

func TestSleepEnds(t *testing.T) {
	for name, act := range map[string]func(*sim){
		"with a rollback":        func(s *sim) { s.do(api.CommandRollback, nil) },
		"with another policy":    func(s *sim) { s.apply("v2", noBake, `"scale": {"draining": 100}`) },
		"when Tenure lets go":    func(s *sim) { s.do(api.CommandDelete, `{"orphan": true}`) },
		"with the next workflow": func(s *sim) { s.terminate(); s.start(); s.apply("v2", noBake, sleeps) },
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := asleep(t)
			act(s)
			s.untilWorkers(time.Minute, "v1", 3)
		})
	}
}

func TestNextWorkflowLooksAfterAVersionThatItFindsShrunk(t *testing.T) {
	s, _ := drainingWith(t, settings{Replicas: 3})
	s.untilWorkers(12*time.Minute, "v1", 1)
	s.terminate()
	s.start()
	s.apply("v2", noBake)
	s.untilWorkers(time.Minute, "v1", 3)
	s.untilWorkers(15*time.Minute, "v1", 1)
}

func TestProviderThatIsDownHoldsUpLettingGoForOnlyAMinute(t *testing.T) {
	s, _ := asleep(t)
	s.failing("Ensure v1", errors.New("it is down"))
	s.do(api.CommandDelete, `{"orphan": true}`)
	s.run(50 * time.Second)
	require.False(t, s.done)
	s.run(time.Minute)
	require.True(t, s.done)
	require.Contains(t, s.events(api.EventWarning)[len(s.events(api.EventWarning))-1].Message, "scale it up yourself")
}

func TestBacklogBringsAWorkerUpWhereAnAutoscalerHasNone(t *testing.T) {
	s, _ := drainingWith(t, settings{Elastic: true})
	s.run(5 * time.Minute)
	require.False(t, s.compute["v1"].warm)
	c := s.callOn("v1")
	s.until(15*time.Second, "the work to be done", func() bool { return !c.served.IsZero() })
	s.run(11 * time.Minute)
	require.False(t, s.compute["v1"].warm, "the autoscaler has the count back")
}

func TestQueryWakesAVersionThatWasScaledDown(t *testing.T) {
	s, open := drainingWith(t, settings{Replicas: 3})
	open.closed = true
	s.untilWritten(2*time.Hour, "ScaleDown v1")
	s.run(5 * time.Minute)
	s.callOn("v1").isQuery = true
	s.untilWorkers(40*time.Second, "v1", 1)
	require.Greater(t, s.untilWorkers(15*time.Minute, "v1", 0), 9*time.Minute)
	s.untilGone(24*time.Hour, "v1")
}

func TestWakeKeepsAWorkerUpForItsTime(t *testing.T) {
	for name, prepare := range map[string]func(*sim, *execution){
		"asleep":      func(s *sim, _ *execution) { s.untilWorkers(15*time.Minute, "v1", 0) },
		"scaled down": func(s *sim, e *execution) { e.closed = true; s.untilWritten(2*time.Hour, "ScaleDown v1") },
		"retired":     func(s *sim, e *execution) { e.closed = true; s.untilGone(26*time.Hour, "v1"); s.run(2 * time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			s, open := drainingWith(t, settings{Replicas: 3}, sleeps)
			prepare(s, open)
			s.run(time.Minute)
			s.writes = nil
			s.refused(api.CommandWake, `{"buildId": "v0"}`, api.RefusedState, "there is no build")
			s.do(api.CommandWake, `{"buildId": "v1", "for": "1h"}`)
			s.run(10 * time.Second)
			require.Equal(t, 1, s.version("v1").Workers.Ready)
			require.Greater(t, s.untilWorkers(80*time.Minute, "v1", 0), 59*time.Minute)
			require.Empty(t, s.routingWrites())
		})
	}
}

func TestRetireEndsAWakeForGood(t *testing.T) {
	s, open := drainingWith(t, settings{})
	open.closed = true
	s.untilWritten(2*time.Hour, "ScaleDown v1")
	s.do(api.CommandWake, `{"buildId": "v1", "for": "10h"}`)
	s.untilWorkers(time.Minute, "v1", 1)
	s.do(api.CommandRetire, `{"buildId": "v1"}`)
	s.do(api.CommandWake, `{"buildId": "v1", "for": "1m"}`)
	s.untilWorkers(5*time.Minute, "v1", 0)
}

func TestShorterQuietTimeHoldsAtOnce(t *testing.T) {
	for _, first := range []string{"10m", "5h"} {
		t.Run(first, func(t *testing.T) {
			s, _ := drainingWith(t, settings{Replicas: 3}, hourly, `"scale": {"quietAfter": "`+first+`"}`)
			s.run(2 * time.Minute)
			s.apply("v2", noBake, hourly, `"scale": {"quietAfter": "10s"}`)
			s.untilWorkers(2*time.Minute, "v1", 1)
		})
	}
}
