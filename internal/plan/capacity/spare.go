package capacity

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/wire"
)

// A worker can take a task at any moment, and sends a heartbeat once a minute. So each is stopped just after one.
const (
	// freshTime is how old a heartbeat may be while the version gets tasks.
	freshTime = 5 * time.Second
	// quietFreshTime is how old it may be otherwise. Any task since then would show in the queues' rates.
	quietFreshTime = 20 * time.Second
	usualInterval  = time.Minute
)

func (r rule) shrinkTo(workers int) {
	r.resize(workers)
	r.Why, r.Sample, r.ChangedAt = wire.SizingShrinks, wire.Sample{}, r.Now
	if r.Live != nil {
		r.Live.ShrinkingSince = r.Now
	}
}

// stopSpare returns the processes if any is known to be idle, and has the next look follow another's heartbeat.
func (r rule) stopSpare(load wire.Load) []wire.Process {
	limit := quietFreshTime
	if load.HasWork() {
		limit = freshTime
	}
	// Under heavy traffic no worker is ever idle. After a further quiet time, one with only short tasks may go all the same.
	hasWaited := r.Live != nil && load.HasWork() && r.Now.Sub(r.Live.ShrinkingSince) >= max(r.Policy.QuietAfter.Value(), usualInterval)
	// Where nothing can be stopped, such as workers that the provider does not recognise, the looks become rare.
	earliest := effects.Pause(r.ChangedAt, r.Now)
	pause, processes := earliest+usualInterval, slices.Clone(load.Processes)
	for i, p := range processes {
		interval := max(effects.MinPause, cmp.Or(p.Interval, usualInterval))
		next := interval - p.Age + effects.MinPause
		if next < earliest {
			next += (earliest - next + interval - 1) / interval * interval
		}
		pause, processes[i].IsBusy = min(pause, next), (p.IsBusy || p.Age > limit) && (!hasWaited || !p.IsNeverIdle)
	}
	if r.lookAfter(pause); countBusy(processes) == len(processes) || r.Others > 0 && r.isUnheard(load) {
		return nil
	}
	return processes
}

func countBusy(processes []wire.Process) (busy int) {
	for _, p := range processes {
		if p.IsBusy {
			busy++
		}
	}
	return busy
}
