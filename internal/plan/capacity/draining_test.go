package capacity_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/capacity"
	"github.com/tenure/tenure/internal/plan/wire"
)

// version has workers that each end perWorker tasks a second, and are never caught busy. They start and stop at once.
type version struct {
	wire.Capacity
	capacity.Facts
	perWorker, rate   float64
	backlog, finished float64
	sizes             []int
}

func newVersion(full, draining int) *version {
	return &version{perWorker: 10, Facts: capacity.Facts{
		Now: time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC), Policy: api.Scale{Draining: &draining}.WithDefaults(), ProbeInterval: time.Hour,
		Full: full, Desired: full, Ready: full, IsDraining: true, MaySleep: true,
	}}
}

// run looks every five seconds, which is more often than the watcher and the timers together would.
func (v *version) run(d time.Duration) {
	const step = 5
	for end := v.Now.Add(d); v.Now.Before(end); v.Now = v.Now.Add(step * time.Second) {
		done := min(v.backlog+v.rate*step, v.perWorker*float64(v.Desired)*step)
		v.backlog, v.finished = v.backlog+v.rate*step-done, v.finished+done
		load := wire.Load{IsMeasured: true, IsActive: v.rate > 0, Largest: wire.QueueLoad{Backlog: int64(v.backlog)}, Processed: int64(v.finished), Processes: make([]wire.Process, v.Desired)}
		if v.backlog > 0 {
			load.Waiting = time.Duration(v.backlog / max(v.rate, 1) * float64(time.Second))
		}
		mayStop, want := capacity.Decide(&v.Capacity, v.Facts, &load) != nil, v.Full
		if v.IsResized {
			want = v.Workers
		}
		if want > v.Desired || want < v.Desired && mayStop {
			v.Desired, v.Ready, v.sizes = want, want, append(v.sizes, want)
		}
	}
}

func TestSteadyWorkShrinksAVersionByHalves(t *testing.T) {
	v := newVersion(16, 1)
	v.rate = 9
	v.run(2 * time.Hour)
	require.Equal(t, []int{8, 4, 2, 1}, v.sizes)
}

func TestVersionThatTemporalCallsDrainedKeepsAWorker(t *testing.T) {
	v := newVersion(4, 0)
	v.MaySleep = false
	v.run(time.Hour)
	require.Equal(t, []int{1}, v.sizes)
}

func TestSleepingVersionWhoseQueuesCannotBeReadIsWoken(t *testing.T) {
	v := newVersion(4, 0)
	v.run(time.Hour)
	require.True(t, v.IsAsleep())
	capacity.Decide(&v.Capacity, v.Facts, &wire.Load{Error: "no answer"})
	require.Equal(t, wire.Size{IsResized: true, Workers: 1}, v.Size)
}

func TestAnySteadyLoadIsCarriedAndTheSizeSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := newVersion(rapid.IntRange(2, 40).Draw(t, "full"), rapid.IntRange(0, 3).Draw(t, "draining"))
		v.run(rapid.SampledFrom([]time.Duration{0, time.Hour}).Draw(t, "idle"))
		v.rate = rapid.Float64Range(0.05, 0.9).Draw(t, "use") * v.perWorker * float64(v.Full)
		v.run(3 * time.Hour)
		v.sizes = nil
		v.run(6 * time.Hour)
		require.Empty(t, v.sizes, "it flaps")
		require.Less(t, v.backlog/v.rate, 300.0)
		require.LessOrEqual(t, v.Desired, v.Full)
	})
}

func TestOnlyAFreshHeartbeatShowsAWorkerIdle(t *testing.T) {
	for isActive, want := range map[bool][]bool{true: {false, true, true}, false: {false, false, true}} {
		v := newVersion(3, 1)
		v.Size, v.Why = wire.Size{IsResized: true, Workers: 1}, wire.SizingShrinks
		load := wire.Load{IsMeasured: true, IsActive: isActive, Processes: []wire.Process{{Age: 4 * time.Second}, {Age: 19 * time.Second}, {Age: 50 * time.Second}}}
		var isKept []bool
		for _, p := range capacity.Decide(&v.Capacity, v.Facts, &load) {
			isKept = append(isKept, p.IsBusy)
		}
		require.Equal(t, want, isKept)
		require.Equal(t, 11*time.Second, v.LookAt.Sub(v.Now), "the next look follows the next heartbeat")
	}
}
