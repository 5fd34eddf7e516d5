package workflows_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

func pooled(build string, heavy poolSettings) string {
	return runs(settings{Image: build, Replicas: 2}.withHeavy(heavy))
}

func withPools(t *testing.T, heavy poolSettings) *sim {
	t.Parallel()
	s := newSim(t, func(w *world) { w.heartbeatEvery = time.Minute })
	s.release("v1", pooled("v1", heavy), hourly)
	s.watch()
	return s
}

func (s *sim) heavyWorkers(build string) int { return len(s.heavy[build].ready(s.now)) }

func (s *sim) untilHeavy(limit time.Duration, build string, n int) {
	s.t.Helper()
	s.until(limit, "the pool heavy to have its size", func() bool { return len(s.heavy[build].readyAt) == n && s.heavyWorkers(build) == n })
}

func TestPoolsRollOutAndRetireAsOneVersion(t *testing.T) {
	s := withPools(t, poolSettings{Replicas: 3})
	v := s.version("v1")
	require.Equal(t, api.Workers{Desired: 5, Ready: 5}, *v.Workers)
	require.Equal(t, []api.PoolStatus{
		{Name: "flows", TaskQueues: []string{"orders"}, Workers: api.Workers{Desired: 2, Ready: 2}},
		{Name: "heavy", TaskQueues: []string{renderQueue}, Workers: api.Workers{Desired: 3, Ready: 3}},
	}, v.Pools)

	s.release("v2", runs(settings{Queues: []string{"orders", renderQueue}}), noDelays)
	s.untilGone(time.Hour, "v1")
	require.Empty(t, s.heavy)
	require.Empty(t, s.version("v2").Pools)
	s.do(api.CommandRollback, nil)
	require.Equal(t, "v1", s.reach(api.PhaseReady).Current)
	require.Equal(t, 3, s.heavyWorkers("v1"))
}

func TestNoTrafficMovesUntilEveryPoolPolls(t *testing.T) {
	for message, heavy := range map[string]poolSettings{
		"pool heavy of v1 has 0 of 1 workers ready: no GPU": {Crash: "no GPU"},
		`no worker of v1 polls task queue "` + renderQueue:  {Silent: true},
	} {
		t.Run(message, func(t *testing.T) {
			t.Parallel()
			s := newSim(t)
			s.apply("v1", pooled("v1", heavy))
			require.Contains(t, s.reach(api.PhaseFailed).Message, message)
			require.Empty(t, s.routingWrites())
		})
	}
}

func TestBuildIsJudgedByItsWeakestPool(t *testing.T) {
	t.Run("while it ramps", func(t *testing.T) {
		s := withPools(t, poolSettings{Replicas: 1})
		s.apply("v2", pooled("v2", poolSettings{Replicas: 1}), twoSteps)
		s.reachRamp("v2", 10)
		s.heavy["v2"].Crash = "out of memory"
		status := s.reach(api.PhaseFailed)
		require.Contains(t, status.Message, "pool heavy: out of memory")
		require.Equal(t, []string{"v1", ""}, []string{status.Current, status.Ramping})
	})
	t.Run("once it is current", func(t *testing.T) {
		s := withPools(t, poolSettings{Replicas: 1})
		s.heavy["v1"].Crash = "out of memory"
		s.providerReports()
		require.Contains(t, s.reach(api.PhaseDegraded).Message, "its pool heavy")
	})
}

func TestPoolThatIsDeletedIsRebuilt(t *testing.T) {
	s := withPools(t, poolSettings{Replicas: 2})
	delete(s.heavy, "v1")
	s.providerReports()
	s.run(10 * time.Second)
	require.Equal(t, 2, s.heavyWorkers("v1"))
}

func TestComputeSetKeepsAVersionsPools(t *testing.T) {
	s := withPools(t, poolSettings{})
	s.refused(api.CommandSetCompute, `{"buildId": "v1", `+runs(settings{})+`}`, api.RefusedState, "other pools")
}

func TestEachPoolOfADrainingVersionSleepsAndWakesForItsOwnWork(t *testing.T) {
	s := withPools(t, poolSettings{Replicas: 3})
	s.pin("v1")
	s.addRenders("v1", 1, time.Hour)
	s.release("v2", pooled("v2", poolSettings{}), sleeps, noBake)
	s.untilWorkers(15*time.Minute, "v1", 0)
	s.untilHeavy(2*time.Minute, "v1", 1)
	s.run(time.Minute)
	require.Equal(t, []any{false, 4}, []any{s.version("v1").Asleep, s.version("v1").Saved})
	s.untilHeavy(2*time.Hour, "v1", 0)
	require.Equal(t, time.Hour, s.renders[0].length, "the render was cut off")
	s.run(time.Minute)
	require.True(t, s.version("v1").Asleep)

	s.addRenders("v1", 1, time.Second)
	s.untilHeavy(15*time.Second, "v1", 1)
	require.Zero(t, s.workersOf("v1"))
	s.do(api.CommandWake, `{"buildId": "v1"}`)
	s.untilWorkers(10*time.Second, "v1", 1)
}

func TestLivePoolFollowsItsBacklogFromZeroAndBack(t *testing.T) {
	s := withPools(t, fromZeroTo(8))
	s.untilHeavy(15*time.Minute, "v1", 0)
	s.run(2 * time.Hour)
	s.jobs = nil
	s.run(3 * time.Hour)
	require.Equal(t, slices.Repeat([]string{"ValidateProvider"}, 3), s.jobs)
	v := s.version("v1")
	require.Equal(t, []any{api.PhaseReady, false, true, 0}, []any{s.status().Phase, v.Asleep, v.Pools[1].Asleep, v.Saved})

	s.addRenders("v1", 20, time.Hour)
	s.untilHeavy(5*time.Minute, "v1", 8)
	s.run(10 * time.Minute)
	require.Contains(t, s.version("v1").Pools[1].Sizing, "scale.max")
	s.jobs = nil
	s.run(30 * time.Minute)
	require.LessOrEqual(t, len(s.jobs), 1, s.jobs)
	s.untilHeavy(5*time.Hour, "v1", 0)
	require.False(t, slices.ContainsFunc(s.renders, func(r *render) bool { return r.length != time.Hour || r.started.IsZero() }))
	require.Equal(t, 2, s.workersOf("v1"))
	require.Empty(t, s.events(api.EventDegraded))
}

func TestLivePoolThatIsKeptAwakeSaysSo(t *testing.T) {
	s := withPools(t, fromZeroTo(8))
	s.untilHeavy(15*time.Minute, "v1", 0)
	s.do(api.CommandWake, `{"buildId": "v1"}`)
	s.run(20 * time.Minute)
	require.Contains(t, s.version("v1").Pools[1].Sizing, "`tenure wake`")
	s.untilHeavy(30*time.Minute, "v1", 0)
}

func TestLivePoolThatCannotWakeSaysSo(t *testing.T) {
	s := withPools(t, fromZeroTo(8))
	s.untilHeavy(15*time.Minute, "v1", 0)
	s.failing("Ensure v1", errors.New("the quota is used up"))
	s.addRenders("v1", 1, time.Minute)
	s.run(5 * time.Minute)
	require.Len(t, s.events(api.EventCannotWake), 1)
	require.Contains(t, s.events(api.EventCannotWake)[0].Message, "pool heavy of v1 was woken")
	s.fail = nil
	s.untilHeavy(5*time.Minute, "v1", 1)
}

// busyHeavy has v1 render on six workers for the rest of the day.
func busyHeavy(t *testing.T) *sim {
	s := withPools(t, fromZeroTo(8))
	s.addRenders("v1", 6, 24*time.Hour)
	s.untilHeavy(5*time.Minute, "v1", 6)
	s.run(5 * time.Minute)
	return s
}

func TestEachPoolGetsItsShareBeforeTheTraffic(t *testing.T) {
	s := busyHeavy(t)
	s.apply("v2", pooled("v2", fromZeroTo(8)), twoSteps)
	s.reachRamp("v2", 50)
	require.Equal(t, 3, s.heavyWorkers("v2"))
	s.reach(api.PhaseBaking)
	require.Equal(t, []int{2, 6}, []int{s.workersOf("v2"), s.heavyWorkers("v2")})
	s.untilHeavy(30*time.Minute, "v2", 0)
	require.Equal(t, 6, s.heavyWorkers("v1"))
}

func TestTrafficWaitsForThePoolThatLacksRoom(t *testing.T) {
	s, cramped := busyHeavy(t), fromZeroTo(8)
	cramped.Room = 3
	s.apply("v2", pooled("v2", cramped))
	s.run(5 * time.Minute)
	status := s.status()
	require.Equal(t, []any{api.ReasonWaitingForCapacity, float32(50)}, []any{status.Reason, status.Percent})
	require.Contains(t, status.Message, "pool heavy of v2 has 3 of the 6")
}

func TestRollbackWakesAPoolThatSleeps(t *testing.T) {
	s := withPools(t, fromZeroTo(8))
	s.pin("v1")
	s.release("v2", pooled("v2", fromZeroTo(8)), noBake)
	s.untilHeavy(30*time.Minute, "v1", 0)
	s.run(10 * time.Minute)
	s.writes = nil
	s.do(api.CommandRollback, nil)
	s.untilWritten(10*time.Second, "SetCurrent v1")
	require.Equal(t, 1, s.heavyWorkers("v1"))
}

func TestRangeThatIsGuessedForOnePoolBindsNoOther(t *testing.T) {
	s := withPools(t, fromZeroTo(8))
	s.release("v1", runs(settings{Image: "v1", Replicas: 5}.withHeavy(fromZeroTo(8))))
	s.addRenders("v1", 3, 24*time.Hour)
	s.untilHeavy(5*time.Minute, "v1", 3)
	s.reset()
	s.run(10 * time.Minute)
	s.pin("v1")
	s.do(api.CommandDelete, nil)
	s.run(time.Hour)
	require.Equal(t, []any{"v1", 5, 3}, []any{s.current, s.workersOf("v1"), s.heavyWorkers("v1")})
}

func TestWorkersThatWereAddedOutlastTheWorkflow(t *testing.T) {
	for name, act := range map[string]func(*sim){
		"a termination": func(s *sim) { s.terminate(); s.start(); s.apply("v1", pooled("v1", fromZeroTo(8))) },
		"letting go":    func(s *sim) { s.do(api.CommandDelete, `{"orphan": true}`) },
	} {
		t.Run(name, func(t *testing.T) {
			s := busyHeavy(t)
			act(s)
			s.run(time.Hour)
			require.Equal(t, 6, s.heavyWorkers("v1"))
		})
	}
}

func TestRangeBelongsToItsOwnBuild(t *testing.T) {
	t.Parallel()
	s := newSim(t, withActivities)
	s.release("v1", runs(settings{Sized: true}), `"scale": {"min": 4, "max": 9}`)
	require.Equal(t, 4, s.workersOf("v1"))
	s.refused(api.CommandApply, string(spec("v2", `"scale": {"max": 3}`)), api.RefusedInvalid, "cannot be told how many workers")
	s.apply("v1", runs(settings{Sized: true}), `"scale": {"min": 5, "max": 9}`)
	s.untilWorkers(10*time.Second, "v1", 5)
	s.pin("v1")
	s.release("v2", runs(settings{Replicas: 2}))
	s.untilWorkers(15*time.Minute, "v1", 1)
	s.run(time.Minute)
	require.Equal(t, []int{4, 2}, []int{s.version("v1").Saved, s.workersOf("v2")})

	s.do(api.CommandRollback, nil)
	s.untilWorkers(10*time.Second, "v1", 5)
	s.reach(api.PhaseReady)
	s.apply("v1", runs(settings{Sized: true}), `"scale": {"min": 1, "max": 2}`)
	s.untilWorkers(3*time.Minute, "v1", 2)
}

func TestNextWorkflowTakesNoWorkerFromADrainingVersionThatHadARange(t *testing.T) {
	t.Parallel()
	s := newSim(t, withActivities)
	s.release("v1", runs(settings{Sized: true}), `"scale": {"min": 4, "max": 9}`)
	s.pin("v1")
	for worker := range 3 {
		s.tasks = append(s.tasks, &task{build: "v1", worker: worker, started: s.now})
	}
	s.release("v2")
	s.terminate()
	s.start()
	s.apply("v2")
	s.run(5 * time.Minute)
	require.Equal(t, 4, s.workersOf("v1"))
	s.untilWorkers(time.Hour, "v1", 3)
}

func TestPoolWithItsOwnMaximumHasTheSpecsMinimum(t *testing.T) {
	for most, want := range map[int]int{4: 3, 2: 2} {
		s := newSim(t)
		s.release("v1", pooled("v1", poolSettings{Scale: api.Scale{Max: new(most)}}), `"scale": {"min": 3, "max": 5}`)
		require.Equal(t, want, s.heavyWorkers("v1"))
	}
}
