package capacity_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/plan/wire"
)

func forSeeds(t *testing.T, seeds uint64, test func(t *testing.T, seed uint64)) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, seed) })
	}
}

func TestTenfoldStepIsAbsorbedWithinAMinuteByAtMostTwiceTheWorkers(t *testing.T) {
	forSeeds(t, 200, func(t *testing.T, seed uint64) {
		p := newPool(seed, 1+int(seed%3), 200)
		p.slots = []int{5, 10, 20}[p.random.IntN(3)]
		p.heartbeat = []time.Duration{time.Second, time.Minute}[p.random.IntN(2)]
		p.rate = (0.25 + 0.45*p.random.Float64()) * float64(p.slots**p.policy.Min)
		p.run(3*time.Minute + time.Duration(p.random.IntN(120))*tick)
		p.rate *= 10
		step, needed := p.now, int(math.Ceil(p.rate/float64(p.slots)))
		p.run(3 * time.Minute)
		require.LessOrEqual(t, p.lastLate.Sub(step), time.Minute, p.sizes)
		require.LessOrEqual(t, slices.Max(p.sizes), 2*needed, p.sizes)
	})
}

func TestSteadyLoadSettlesAndThenCostsAlmostNothing(t *testing.T) {
	forSeeds(t, 20, func(t *testing.T, seed uint64) {
		p := newPool(seed, 1, 40)
		if p.rate, p.slots = 5+30*p.random.Float64(), 5+p.random.IntN(20); seed%2 == 0 {
			// Its slots say nothing of what a worker can take.
			p.slots, p.workerLimit = 1000, 5
		}
		p.run(3 * time.Hour)
		p.sizes, p.looks = nil, 0
		p.run(3 * time.Hour)
		require.LessOrEqual(t, len(p.sizes), 1, "chance may show one more worker to be spare")
		require.LessOrEqual(t, p.looks, 8)
		require.LessOrEqual(t, float64(len(p.workers)), 2*math.Ceil(p.rate/min(float64(p.slots), p.workerLimit)))
		require.Greater(t, p.now.Sub(p.lastLate), 3*time.Hour)
	})
}

func TestPoolFollowsItsLoadDownSlowly(t *testing.T) {
	forSeeds(t, 6, func(t *testing.T, seed uint64) {
		p := newPool(seed, 1, 40)
		// With many slots no worker is ever seen idle.
		p.slots = []int{2, 50}[seed%2]
		p.rate = 10 * float64(p.slots)
		p.run(5 * time.Minute)
		peak, drop := len(p.workers), p.now
		p.rate /= 10
		p.run(9 * time.Minute)
		require.GreaterOrEqual(t, len(p.workers), peak*3/4)
		p.run(2 * time.Hour)
		require.LessOrEqual(t, len(p.workers), 3, p.sizes)
		require.True(t, p.lastLate.Before(drop), p.sizes)
	})
}

func TestBacklogThatMoreWorkersDoNotShrinkIsNotChased(t *testing.T) {
	forSeeds(t, 10, func(t *testing.T, seed uint64) {
		p := newPool(seed, 2, 100)
		p.heartbeat, p.slots, p.rate, p.queueLimit = []time.Duration{time.Second, time.Minute}[seed%2], 20, 4, 5
		p.run(5 * time.Minute)
		p.rate = 7
		p.run(5 * time.Minute)
		require.Equal(t, wire.SizingInVain, p.state.Why)
		p.run(10 * time.Minute)
		require.Equal(t, 2, p.state.Workers, p.sizes)
		p.run(6 * time.Hour)
		require.LessOrEqual(t, slices.Max(p.sizes), 6, p.sizes)

		p.queueLimit = math.Inf(1)
		p.run(time.Hour)
		require.Empty(t, p.waiting)
		p.rate = 200
		p.run(2 * time.Minute)
		require.Greater(t, p.now.Sub(p.lastLate), 30*time.Second, "it grows again for a backlog of another kind")
	})
}

func TestPoolAtItsMaximumCostsNothingWhileTasksWait(t *testing.T) {
	p := newPool(1, 1, 3)
	p.rate = 20
	p.run(5 * time.Minute)
	p.looks = 0
	p.run(time.Hour)
	require.Equal(t, []any{wire.SizingMost, 3, 0}, []any{p.state.Why, len(p.workers), p.looks})
	p.rate = 0
	p.run(time.Hour)
	require.Len(t, p.workers, 1)
}

func TestLongTasksWakeAPoolFromZeroAndAreNeverCutOff(t *testing.T) {
	forSeeds(t, 10, func(t *testing.T, seed uint64) {
		p := newPool(seed, 0, 8)
		p.slots, p.taskTime, p.startTime = 1, 30*time.Minute, 20*time.Second
		p.run(15 * time.Minute)
		require.Empty(t, p.workers)
		p.sizes = nil
		p.add(5)
		p.run(4 * time.Minute)
		require.Empty(t, p.waiting)
		require.Equal(t, 5, slices.Max(p.sizes))
		p.run(80 * time.Minute)
		require.Empty(t, p.workers, p.sizes)
		require.Zero(t, p.cutOff)
	})
}

func TestBusyWorkersWithLongTasksOutlastALowerMaximum(t *testing.T) {
	p := newPool(1, 1, 4)
	p.taskTime, p.rate = 10*time.Minute, 0.1
	p.run(10 * time.Minute)
	require.Len(t, p.workers, 4)
	*p.policy.Max = 2
	p.look()
	p.run(time.Hour)
	require.Equal(t, []any{4, time.Duration(0)}, []any{len(p.workers), p.cutOff})
	p.rate, p.waiting = 0, nil
	p.run(time.Hour)
	require.LessOrEqual(t, len(p.workers), 2)
}

func TestPoolKeepsAWorker(t *testing.T) {
	for why, change := range map[wire.Sizing]func(*pool){
		wire.SizingLeast:   func(p *pool) { p.hasWorkflows = true },
		wire.SizingBusy:    func(p *pool) { p.rate = 0.02 },
		wire.SizingUnheard: func(p *pool) { p.heartbeat, p.rate = 0, 12 },
	} {
		t.Run(string(why), func(t *testing.T) {
			p := newPool(1, 0, 2)
			change(p)
			p.run(time.Hour)
			if why == wire.SizingUnheard {
				p.rate = 0
			}
			p.run(time.Hour)
			p.sizes, p.looks = nil, 0
			p.run(5 * time.Hour)
			require.Equal(t, []any{why, []int(nil), 0}, []any{p.state.Why, p.sizes, p.looks})
			require.NotEmpty(t, p.workers)
		})
	}
}

func TestBurstOnARateLimitedQueueIsNotHeldAtTheMaximum(t *testing.T) {
	forSeeds(t, 10, func(t *testing.T, seed uint64) {
		p := newPool(seed, 1, 4)
		p.heartbeat, p.slots, p.taskTime, p.queueLimit = time.Minute, 4, time.Second/2, 2
		p.run(time.Duration(60+seed) * time.Second)
		p.add(4000)
		p.run(3 * time.Minute)
		require.Equal(t, wire.SizingInVain, p.state.Why, p.sizes)
		p.run(15 * time.Minute)
		require.Len(t, p.workers, 1, p.sizes)
	})
}
