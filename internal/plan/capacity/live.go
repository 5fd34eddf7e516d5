package capacity

import (
	"cmp"
	"time"

	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/wire"
)

// mostFalseAlarms bounds for how many quiet times the watcher must see spare workers before it says so.
const mostFalseAlarms = 4

// decideLive is the rule for a pool that is sized by its backlog. While the size is right it sets no timer and changes nothing.
func (r rule) decideLive(load *wire.Load, isDue bool) []wire.Process {
	if r.Desired > r.Workers && r.Ready >= r.Desired && r.Why != wire.SizingShrinks {
		// A person or an earlier workflow has added workers. Those get their quiet time too.
		r.resize(r.Desired)
	}
	if r.Now.After(r.Live.PaceUntil) {
		r.Live.PaceUntil = time.Time{}
	}
	switch {
	case load != nil && r.wakeFor(*load):
		r.LookAt = r.Now.Add(lookGap)
	case load == nil || load.Error != "":
		if isDue && r.Why != wire.SizingLeast && r.Why != wire.SizingBusy {
			r.lookAfter(effects.Unwatched(max(lookGap, effects.Pause(r.ChangedAt, r.Now))))
		}
	case r.IsAsleep() && r.Desired == 0:
		r.settle(wire.SizingLeast)
	case r.Desired > r.Workers && (r.Why == wire.SizingShrinks || r.Desired > r.Full && r.Ready >= r.Desired):
		return r.goOnShrinking(*load, isDue)
	case r.isLate(*load):
		r.followBacklog(*load)
	default:
		r.Late, r.Live.Growth = wire.Late{}, wire.Growth{}
		return r.measureLive(*load)
	}
	return nil
}

// goOnShrinking stops spare workers, unless the work has come back.
func (r rule) goOnShrinking(load wire.Load, isDue bool) []wire.Process {
	if r.Why != wire.SizingShrinks {
		// Its maximum has been lowered.
		r.shrinkTo(r.Workers)
	}
	if isTakingBack := r.isLate(load) && r.Live.Growth.From > 0; !isTakingBack && r.Workers < r.Full {
		r.Live.ShrunkAt = r.Now
		need := load.Need(firmPace(r.Live))
		if r.isLate(load) {
			need = r.Desired
		}
		if r.resize(max(r.Workers, min(need, r.Desired))); r.Workers == r.Desired {
			r.measureFrom(r.Now)
			return nil
		}
	}
	if !isDue {
		return nil
	}
	return r.stopSpare(load)
}

// settle leaves the pool to the watcher.
func (r rule) settle(why wire.Sizing) { r.Why, r.Sample, r.LookAt = why, wire.Sample{}, time.Time{} }

// measureLive shrinks a pool that has more workers than it needs, both at the start and at the end of a quiet time.
func (r rule) measureLive(load wire.Load) []wire.Process {
	if r.Why == wire.SizingMeasures {
		r.raisePace(load)
	}
	now := wire.Sample{At: r.Now, Processed: load.Processed, Busy: r.smallerSize(load)}
	settled, end := r.ChangedAt.Add(settleTime), r.Sample.At.Add(r.Policy.QuietAfter.Value())
	if !r.Sample.At.IsZero() && now.Processed > r.Sample.Processed {
		now.Busy = max(now.Busy, 1)
	}
	switch {
	case r.Desired <= r.least() && r.Desired >= r.Workers && len(load.Queues) > 0 && (*r.Policy.Min > 0 || len(load.Processes) > 0):
		// Whether it may have no worker is known once one has shown what it polls.
		r.settle(wire.SizingLeast)
	case (r.isUnheard(load) || r.Ready < r.Workers) && r.Now.Before(settled):
		r.measureFrom(r.Now.Add(min(settled.Sub(r.Now), max(2*lookGap, r.Now.Sub(r.ChangedAt)))))
	case r.isUnheard(load):
		r.settle(wire.SizingUnheard)
	case now.Busy >= r.Desired:
		if !r.Sample.At.IsZero() {
			r.Live.FalseAlarms = min(r.Live.FalseAlarms+1, mostFalseAlarms)
		}
		r.settle(wire.SizingBusy)
	case r.Sample.At.IsZero() || now.Processed < r.Sample.Processed:
		r.Why, r.Sample, r.LookAt = wire.SizingMeasures, now, r.Now.Add(r.Policy.QuietAfter.Value())
	case r.Now.Before(end):
		r.LookAt = end
	default:
		r.shrinkTo(max(now.Busy, r.Sample.Busy))
		r.Live.ShrunkAt, r.Live.FalseAlarms = r.Now, 0
		return r.stopSpare(load)
	}
	return nil
}

// smallerSize returns how few workers the load could do with. A pool that has work loses at most half of them at
// a time. Below the size that its rate is known to need, it loses a quarter, so that a backlog would grow slowly.
func (r rule) smallerSize(load wire.Load) int {
	size := max(r.least(), load.Need(firmPace(r.Live)))
	if load.HasWork() {
		known, trial := load.Need(cmp.Or(r.Live.Pace, lightRate)), r.Desired-max(1, r.Desired/4)
		size = max(size, min(known, trial), r.Desired/2)
	}
	return size
}
