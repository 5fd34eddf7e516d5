package capacity

import (
	"math"
	"time"

	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/wire"
)

// confirmTime is twice as long as Temporal caches a queue's statistics, so that two looks are not one.
const confirmTime = 10 * time.Second

// decideDraining is the rule for a pool of a superseded version.
func (r rule) decideDraining(load *wire.Load, isDue bool) []wire.Process {
	switch least := r.least(); {
	case load != nil && (r.wakeFor(*load) || r.regrow(*load)):
	case r.Desired <= least && r.IsResized:
		r.Why, r.Sample = wire.SizingLeast, wire.Sample{}
	case r.Desired <= least || r.Full <= least || !r.IsDraining:
		r.settle("")
	case r.Why == "" || r.Why == wire.SizingLeast:
		// If it has more than it was given, somebody has added workers by hand. Those get their quiet time too.
		r.resize(r.Desired)
		r.Had, r.ChangedAt = r.Desired, r.Now
		r.measureFrom(r.Now)
	case !isDue:
	case load == nil || !load.IsMeasured || load.Error != "":
		r.lookAfter(effects.Unwatched(effects.Pause(r.ChangedAt, r.Now)))
	case r.IsResized && r.Desired > r.Workers:
		return r.stopSpare(*load)
	default:
		return r.measure(*load)
	}
	return nil
}

// regrow reports whether the load is more than a pool that has shrunk can take.
func (r rule) regrow(load wire.Load) bool {
	switch {
	case !r.IsResized || r.Workers >= r.Full || load.Waiting <= r.Policy.QueueDelay.Value():
		r.Late = wire.Late{}
		return false
	case r.Ready < max(r.Desired, r.Workers):
		// More workers would not start any sooner than these.
		r.Late = wire.Late{}
		r.lookAfter(effects.Unwatched(max(confirmTime, effects.Pause(r.ChangedAt, r.Now))))
	case r.Late.At.IsZero() || r.Now.Before(r.Late.At.Add(confirmTime)):
		if r.Late.At.IsZero() {
			r.Late.At = r.Now
		}
		r.LookAt = r.Late.At.Add(confirmTime)
	default:
		count := min(r.Shortage.Count+1, mostDoublings)
		r.Shortage = wire.Shortage{Workers: r.Desired, Count: count, Until: r.Now.Add(r.Policy.QuietAfter.Value() << count)}
		r.growTo(2 * r.Desired)
		r.LookAt = r.Now.Add(confirmTime)
	}
	return true
}

// keep leaves the size as it is. The longer it has been so, the later comes the next look.
func (r rule) keep(why wire.Sizing, next wire.Sample) {
	r.Why, r.Sample = why, next
	r.lookAfter(max(r.Policy.QuietAfter.Value(), effects.Pause(r.ChangedAt, r.Now)))
}

// measure compares the load with that of a quiet time before.
func (r rule) measure(load wire.Load) []wire.Process {
	now := wire.Sample{At: r.Now, Processed: load.Processed, Busy: countBusy(load.Processes)}
	switch end := r.Sample.At.Add(r.Policy.QuietAfter.Value()); {
	case r.Ready < r.Desired || load.Waiting > r.Policy.QueueDelay.Value():
		r.keep(wire.SizingBusy, wire.Sample{})
	case r.isUnheard(load):
		r.keep(wire.SizingUnheard, wire.Sample{})
	case r.Sample.At.IsZero() || now.Processed < r.Sample.Processed:
		// A count that has fallen belongs to workers that were replaced.
		r.Why, r.Sample = wire.SizingMeasures, now
		r.lookAfter(r.Policy.QuietAfter.Value())
	case r.Now.Before(end):
		r.lookAfter(end.Sub(r.Now))
	case r.need(load, now) >= r.Desired:
		r.keep(wire.SizingBusy, now)
	default:
		r.shrinkTo(r.need(load, now))
		return r.stopSpare(load)
	}
	return nil
}

// need returns how many workers the work since the sample takes. A steady flow of short tasks
// shows in few used slots, so a version that has one loses at most half of its workers at a time.
// Once that has gone wrong, it keeps them until its work is light.
func (r rule) need(load wire.Load, now wire.Sample) int {
	rate := float64(now.Processed-r.Sample.Processed) / r.Now.Sub(r.Sample.At).Seconds()
	forRate := int(math.Ceil(rate / lightRate))
	if r.Shortage.Count == 0 {
		forRate = min(forRate, (r.Desired+1)/2)
	}
	need := max(r.least(), r.Sample.Busy, now.Busy, forRate)
	if load.HasWork() {
		need = max(need, 1)
	}
	if r.Now.Before(r.Shortage.Until) {
		need = max(need, r.Shortage.Workers+1)
	}
	return need
}
