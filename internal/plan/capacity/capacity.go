package capacity

import (
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// settleTime is how long a new worker takes to start and to send its first heartbeat.
	settleTime = 70 * time.Second
	// lightRate is so few tasks a second that any worker can take them.
	lightRate = 1.0
	// mostDoublings bounds the times that grow with each setback.
	mostDoublings = 7
)

// Facts is what the rule needs to know beside the load.
type Facts struct {
	Now time.Time
	// Policy is the pool's, and has its defaults.
	Policy        api.Scale
	ProbeInterval time.Duration
	// Full is the count that the pool's settings give, or its scale.max. It has Desired workers, of which Ready are up.
	Full, Desired, Ready int
	// Others is how many ready workers of other pools poll its queues, so that their heartbeats are among its own.
	Others int
	// IsDraining is true if workflows are pinned to the version. MaySleep is false if it needs a worker even with no work.
	IsDraining, MaySleep bool
}

// rule is one decision on a pool's capacity.
type rule struct {
	*wire.Capacity
	Facts
}

// Least returns the fewest workers that the pool may have.
func Least(c *wire.Capacity, f Facts) int { return rule{c, f}.least() }

func (r rule) least() int {
	least := *r.Policy.Draining
	if r.Policy.HasRange() {
		own := *r.Policy.Min
		if !r.HasNoWorkflows {
			// A query would not wait for a worker to start.
			own = max(own, 1)
		}
		if least = min(least, own); r.Live != nil {
			least = max(own, min(r.AtLeast, r.Full))
		}
	}
	if r.MaySleep {
		return least
	}
	return max(1, least)
}

// KeepWithinPolicy raises a size that the policy does not allow, and gives a pool with a range its first. That needs no look.
func KeepWithinPolicy(c *wire.Capacity, f Facts) {
	switch r := (rule{c, f}); {
	case f.Policy.HasRange() && !c.IsResized:
		r.resize(max(1, r.least(), f.Ready))
		r.Had, r.ChangedAt = f.Desired, f.Now
		r.measureFrom(f.Now)
	case c.IsResized && c.Workers < r.least():
		r.growTo(r.least())
	case f.Policy.HasRange() && c.Workers > f.Full:
		r.resize(f.Full)
		r.LookAt = f.Now
	case c.Why == wire.SizingMeasures && !c.Sample.At.IsZero():
		// The quiet time may have been made shorter.
		if end := c.Sample.At.Add(f.Policy.QuietAfter.Value()); c.LookAt.After(end) {
			c.LookAt = end
		} else if c.LookAt.IsZero() {
			r.lookAfter(end.Sub(f.Now))
		}
	}
}

// Decide takes in a look at the pool. load is nil if the look had none. If workers are to be stopped now, it returns
// all the processes, of which only those that are not busy may go.
func Decide(c *wire.Capacity, f Facts, load *wire.Load) (processes []wire.Process) {
	r := rule{c, f}
	if f.Desired != c.Had && (c.Why != "" || c.IsResized) {
		c.Had, c.ChangedAt = f.Desired, f.Now
	}
	isDue := !c.LookAt.After(f.Now)
	if isDue {
		c.LookAt = time.Time{}
	}
	if load != nil && load.IsMeasured && load.Error == "" && f.Policy.HasRange() && len(load.Processes) > 0 {
		c.HasNoWorkflows = !load.HasWorkflows
	}
	if c.Live != nil {
		c.Live = new(*c.Live)
		return r.decideLive(load, isDue)
	}
	return r.decideDraining(load, isDue)
}

// Wake gives a pool that has no worker its first.
func Wake(c *wire.Capacity, f Facts) {
	r := rule{c, f}
	r.growTo(max(1, r.least()))
}

// wakeFor wakes a sleeping pool that has work, and reports whether it did.
func (r rule) wakeFor(load wire.Load) bool {
	isCalled := r.IsAsleep() && wire.LoadRequest{For: wire.CallWork}.IsCalledFor(load, r.Now)
	if isCalled {
		r.growTo(max(1, r.Desired))
	}
	return isCalled
}

func (r rule) growTo(workers int) {
	if r.Desired == 0 && r.CalledAt.IsZero() && (r.Live == nil || r.IsAsleep()) {
		r.CalledAt = r.Now
	}
	r.resize(workers)
	r.ChangedAt, r.Late = r.Now, wire.Late{}
	r.measureFrom(r.Now.Add(min(settleTime, r.Policy.QuietAfter.Value())))
}

// resize leaves a pool with no range to its settings, once it is to have as many workers as those give.
func (r rule) resize(workers int) {
	if r.Size = (wire.Size{AtLeast: r.AtLeast}); workers < r.Full || r.Policy.HasRange() {
		r.IsResized, r.Workers = true, min(workers, r.Full)
	}
}

func (r rule) measureFrom(at time.Time) {
	r.Why, r.Sample, r.LookAt = wire.SizingMeasures, wire.Sample{}, at
}

// lookAfter leaves a look that is far off to the probe, since a timer is billed.
func (r rule) lookAfter(pause time.Duration) {
	if r.LookAt = (time.Time{}); pause < r.ProbeInterval {
		r.LookAt = r.Now.Add(pause)
	}
}

// isUnheard reports whether some ready worker sends no heartbeats.
func (r rule) isUnheard(load wire.Load) bool { return len(load.Processes) < r.Ready+r.Others }
