package version

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/capacity"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// The functions here put each pool of a version before package capacity, which decides on its size.

func (v *Version) capacityFacts(pool *wire.Pool, f *Facts) capacity.Facts {
	stored := v.Stored()
	return capacity.Facts{
		Now: v.fx.Now, Policy: stored.ScaleOf(pool.Name, f.Policy.Scale), ProbeInterval: f.Policy.Probe.Interval.Value(),
		Full: cmp.Or(stored.RangeOf(pool.Name).Max, pool.Full), Desired: pool.Workers.Desired, Ready: pool.Workers.Ready,
		Others: stored.ReadyOn(stored.SettingsOf(pool.Name).TaskQueues) - pool.Workers.Ready,
	}
}

func (r retiring) drainingFacts(pool *wire.Pool) capacity.Facts {
	facts, record := r.capacityFacts(pool, r.facts), r.facts.View.Record(r.id)
	facts.IsDraining = r.retirement.keepUp && r.retirement.idleSince.IsZero()
	// Temporal takes a version with only paused workflows for drained, and then only its pollers keep it from being evicted.
	facts.MaySleep = !r.isAwake() && (record != nil && record.State == api.StateDraining || pool.Capacity.IsAsleep())
	return facts
}

// decideSize takes in this turn's look at a pool, if there is one. It adds to processes if spare workers are to be stopped.
func decideSize(v *Version, pool *wire.Pool, facts capacity.Facts, looked bool, load *wire.Load, processes *byPool) {
	c := &pool.Capacity
	before := c.Size
	capacity.KeepWithinPolicy(c, facts)
	isByPolicy := c.Size != before
	if looked && !isByPolicy {
		if found := capacity.Decide(c, facts, load); found != nil {
			if *processes == nil {
				*processes = byPool{}
			}
			(*processes)[pool.Name] = found
		}
	}
	workers := c.Workers
	if !c.IsResized {
		workers = facts.Full
	}
	// The first size of a pool with a range is no change, and a handover has its own line.
	isTold := facts.Policy.HasRange() && !before.IsResized || c.AtLeast > 0 && workers == c.AtLeast
	if c.Size != before && workers != facts.Desired && !isTold {
		v.fx.Log.Add(report.Resized(v.id, pool.Name, facts.Desired, workers, *c, isByPolicy))
	}
}

// resize sizes the pools of a superseded version. It returns the processes for a write that stops spare workers.
func (r retiring) resize(looked bool) (processes byPool) {
	for i := range r.pools {
		pool := &r.pools[i]
		c, facts := &pool.Capacity, r.drainingFacts(pool)
		if c.Live != nil {
			c.Live, c.Why, c.Sample, c.Late, c.LookAt, c.Before = nil, "", wire.Sample{}, wire.Late{}, time.Time{}, pool.Workers.Desired
		}
		if r.stage != Up || r.trial != nil || facts.Full == 0 {
			if c.IsResized || r.stage == Up && facts.Policy.HasRange() {
				r.makePoolWhole(pool)
			}
			c.Why, c.LookAt = "", time.Time{}
			continue
		}
		decideSize(r.Version, pool, facts, looked, r.set.loadOf(r.Version, pool.Name), &processes)
		if r.isAwake() && c.LookAt.IsZero() && (*facts.Policy.Draining == 0 || c.HasNoWorkflows) {
			// It may go to sleep from then on.
			c.LookAt = r.awakeUntil
		}
	}
	return processes
}

// sizeLive sizes the pools of a version that is needed: by their backlog if they have a range, and else as their settings say.
func sizeLive(s *Set, v *Version, f *Facts) (processes byPool) {
	_, looked := s.loads[v.id]
	for i := range v.pools {
		pool := &v.pools[i]
		c, facts := &pool.Capacity, v.capacityFacts(pool, f)
		if !facts.Policy.HasRange() || v.stage != Up {
			if c.IsResized && c.Live == nil && pool.Full > c.Workers {
				v.fx.Log.Add(report.MadeWhole(v.id, pool.Name, pool.Full))
			}
			v.makePoolWhole(pool)
			continue
		}
		if c.Live == nil {
			*c = wire.Capacity{Size: wire.Size{AtLeast: c.AtLeast}, Live: &wire.Live{}, HasNoWorkflows: c.HasNoWorkflows, TakesOver: c.TakesOver, Share: c.Share, RaisedAt: c.RaisedAt}
		}
		facts.MaySleep = !v.isAwake() && !slices.Contains(f.Warm, v.id) && v.trial == nil
		least := capacity.Least(c, facts)
		decideSize(v, pool, facts, looked, s.loadOf(v, pool.Name), &processes)
		if c.Why == wire.SizingLeast && c.Workers > least && c.LookAt.IsZero() {
			// What kept it from shrinking has ended.
			c.Why, c.LookAt = wire.SizingMeasures, v.fx.Now
		}
		v.fx.WakeAt(v.awakeUntil)
	}
	v.awaitFirstWorkers()
	return processes
}

// AwaitsLoad reports whether a pool that is sized by its backlog is due for a look. It sets the timer for those that are not yet.
func (s *Set) AwaitsLoad() (isDue bool) {
	for _, v := range s.versions {
		if at := v.nextLoadLook(); !at.IsZero() && !v.retirement.begun && v.record.state == registered && !v.IsBeingWritten() {
			s.fx.WakeAt(at)
			isDue = isDue || s.fx.Reached(at)
		}
	}
	return isDue
}

// makePoolWhole gives a pool the size of its settings, and forgets what was measured. One with a range
// keeps the workers that it has, and at least its minimum.
func (v *Version) makePoolWhole(pool *wire.Pool) {
	c := pool.Capacity
	if c.Why == wire.SizingRestores {
		return
	}
	pool.Capacity = wire.Capacity{Size: wire.Size{AtLeast: c.AtLeast}, TakesOver: c.TakesOver, Share: c.Share, RaisedAt: c.RaisedAt}
	if bounds := v.Stored().RangeOf(pool.Name); bounds.Max > 0 && v.stage == Up {
		pool.Capacity.IsResized, pool.Capacity.Workers = true, max(1, bounds.Min, c.Workers)
	}
}

func (v *Version) makeWhole() {
	for i := range v.pools {
		v.makePoolWhole(&v.pools[i])
	}
}

// RestoreSizes makes every version whole, since nobody will wake or grow it once Tenure has let go.
// It returns the versions for which that has yet to land.
func RestoreSizes(s *Set, f *Facts) (pending []*wire.Version) {
	for _, v := range s.All() {
		isRestored := false
		for i := range v.pools {
			pool := &v.pools[i]
			if c := &pool.Capacity; v.stage == Up && (c.Size != wire.Size{} || pool.Written != wire.Size{}) {
				v.makePoolWhole(pool)
				*c = wire.Capacity{Size: wire.Size{IsResized: c.IsResized, Workers: c.Workers}, Why: wire.SizingRestores}
			}
			isRestored = isRestored || pool.Capacity.Why == wire.SizingRestores
		}
		if isRestored && (v.AwaitsWrite() || v.hasUnwrittenSize()) {
			ensureCompute(s, v, f, nil)
			pending = append(pending, v.Stored())
		}
	}
	return pending
}
