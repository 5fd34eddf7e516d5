package version

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/capacity"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wait"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// startTime is how long a quick worker takes to start.
	startTime = 5 * time.Second
	// wakeTime is how long a pool may take to get its first worker before people are told.
	wakeTime = 2 * time.Minute
)

// Wake has the version keep a worker in each pool until the given time at least, whatever its stage. It returns until when it will.
func (v *Version) Wake(until time.Time) time.Time {
	if until.After(v.awakeUntil) {
		v.awakeUntil = until
	}
	v.retirement.skipDelays = false
	for i := range v.pools {
		// If it cannot wake, whoever asks now is told so again.
		v.pools[i].Capacity.CannotWake = false
	}
	return v.awakeUntil
}

func (v *Version) isAwake() bool { return !v.fx.Reached(v.awakeUntil) }

// keepAwake starts a version that was woken.
func (r retiring) keepAwake() {
	if r.stage != Up && r.isAwake() && !r.retirement.skipDelays && !r.facts.Deleting && HasSlotFor(r.set, r.Version, r.facts) {
		r.revive(report.WasWoken)
		r.forgetWorkers()
		r.retirement.keepUp, r.retirement.hadWork = true, true
		for i := range r.pools {
			capacity.Wake(&r.pools[i].Capacity, r.drainingFacts(&r.pools[i]))
		}
		r.lookAgainNow()
	}
	r.awaitFirstWorkers()
}

// awaitFirstWorkers tells people of a pool that was woken, and whose worker does not come.
func (v *Version) awaitFirstWorkers() {
	for i := range v.pools {
		pool := &v.pools[i]
		switch c, late := &pool.Capacity, pool.Capacity.CalledAt.Add(wakeTime); {
		case c.CalledAt.IsZero():
		case pool.Workers.Ready > 0 || v.compute.onDemand || c.IsAsleep():
			c.CalledAt, c.CannotWake = time.Time{}, false
		case !v.fx.Reached(late):
			v.fx.WakeAt(late)
		case !c.CannotWake:
			c.CannotWake = true
			v.fx.Log.Add(report.CannotWake(v.id, pool.Name, cmp.Or(v.compute.retry.Error, v.compute.problem)))
		}
	}
}

// followWaking arranges another look while the first worker of a pool has yet to be ready. Not every provider reports that.
func (r retiring) followWaking() {
	for _, pool := range r.pools {
		if since := pool.Capacity.CalledAt; !since.IsZero() && pool.Workers.Ready == 0 && r.fx.Now.Sub(since) < wakeTime {
			r.retirement.lookAt = earlier(r.retirement.lookAt, r.fx.Now.Add(max(startTime, r.fx.Now.Sub(since))))
		}
	}
}

// awakeClaim returns the wait of a version that was woken. Its workers may get tasks until that ends.
func (r retiring) awakeClaim() wait.Wait {
	if !r.isAwake() || r.retirement.skipDelays {
		return wait.Wait{}
	}
	r.retirement.quiet.Since, r.retirement.keepUp = time.Time{}, r.stage == Up
	return wait.Wait{For: wait.Awake, Since: r.fx.Now, Until: r.awakeUntil}
}

// isCalledFor reports whether this turn's look has found work for a pool that has too few workers.
func (r retiring) isCalledFor() bool { return slices.ContainsFunc(r.pools, r.lacksWorkers) }

func (r retiring) lacksWorkers(pool wire.Pool) bool {
	req, _ := capacity.Watched(r.Stored(), pool, r.facts.Policy.Scale)
	load := r.set.loadOf(r.Version, pool.Name)
	return load != nil && req.IsCalledFor(*load, r.fx.Now)
}

// answerCall wakes a version that has work for a pool with no worker, where the size is not Tenure's to choose.
func (r retiring) answerCall() {
	for i := range r.pools {
		if pool := &r.pools[i]; !pool.Capacity.IsResized && !r.facts.Forced && r.lacksWorkers(*pool) {
			r.wakeForQuietTime(pool, r.facts)
			r.keepAwake()
		}
	}
}

func (v *Version) wakeForQuietTime(pool *wire.Pool, f *Facts) {
	v.awakeUntil = v.fx.Now.Add(v.Stored().ScaleOf(pool.Name, f.Policy.Scale).QuietAfter.Value())
	if v.stage == Up {
		pool.Capacity.CalledAt = v.fx.Now
		v.fx.Log.Add(report.Resized(v.id, pool.Name, 0, 1, pool.Capacity, false))
	}
}

// WakeForWork gives a worker to each pool that has none, and on whose queues the watcher has seen work. Starting one needs
// no evidence, so it does not wait for a look, whose counts share a rate limit with those of every other version and deployment.
func WakeForWork(s *Set, loads []wire.Load, f *Facts) {
	for _, load := range loads {
		v := s.Get(load.BuildID)
		// One read that failed is no reason to wake every sleeping version. The probe reads again.
		if v == nil || load.Error != "" || f.Forced || v.pool(load.Pool) == nil {
			continue
		}
		pool := v.pool(load.Pool)
		switch req, _ := capacity.Watched(v.Stored(), *pool, f.Policy.Scale); {
		case req.For != wire.CallWork && req.For != wire.CallQuery || !req.IsCalledFor(load, s.fx.Now):
		case pool.Capacity.IsAsleep():
			if pool.Written.IsAsleep() {
				// Its workers may have stopped since the last look. The next one finds any that have not.
				pool.Workers = api.Workers{}
			}
			facts := v.capacityFacts(pool, f)
			facts.MaySleep = true
			decideSize(v, pool, facts, true, &load, nil)
		case !pool.Capacity.IsResized:
			v.wakeForQuietTime(pool, f)
		}
	}
}

// SleepsAndDrains is [wire.Version.SleepsAndDrains], without a copy of the version.
func (v *Version) SleepsAndDrains(view *wire.View) bool {
	return (&wire.Version{BuildID: v.id, Stage: v.stage, Pools: v.pools}).SleepsAndDrains(view)
}
