package version

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// byPool has, by the name of a pool, the processes out of which its spare ones may be stopped.
type byPool = map[string][]wire.Process

func namesOf(pools []api.Pool) (names []string) {
	for _, pool := range pools {
		names = append(names, pool.Name)
	}
	return names
}

// HasPoolsOf reports whether a version has the pools that admitted settings name, as far as is known.
func HasPoolsOf(v *wire.Version, admitted Admission) bool {
	named := slices.DeleteFunc(namesOf(admitted.Pools), func(name string) bool { return name == "" })
	return len(v.Pools) == 0 || slices.Equal(v.PoolNames(), named)
}

// keepPools leaves the version with the pools that its settings name, and with these.
func (v *Version) keepPools(others []string) {
	before := v.Stored()
	v.pools = nil
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(others, namesOf(v.compute.PoolSettings)...)))) {
		v.pools = append(v.pools, before.Pool(name))
	}
}

// pool returns nil if the version has no pool of that name.
func (v *Version) pool(name string) *wire.Pool {
	if i := slices.IndexFunc(v.pools, func(p wire.Pool) bool { return p.Name == name }); i >= 0 {
		return &v.pools[i]
	}
	return nil
}

// takePools takes in what a provider has of each pool. seen is nil if it has nothing.
func (v *Version) takePools(seen *wire.Compute, f *Facts) {
	v.forgetWorkers()
	if seen == nil {
		return
	}
	var names []string
	for _, c := range seen.EachPool() {
		if !c.Absent {
			names = append(names, c.Pool)
		}
	}
	v.keepPools(names)
	for _, c := range seen.EachPool() {
		if c.Absent {
			continue
		}
		pool := v.pool(c.Pool)
		pool.Workers, pool.Elastic, pool.Full, pool.Most = api.Workers{Desired: c.Desired, Ready: c.Ready}, c.Elastic, c.Full, c.Most
		if isFound := c.Resized && !pool.Written.IsResized && !v.compute.needsWrite; isFound && c.Full == 1 {
			v.guessRange(pool, f)
		}
	}
}

// guessRange is for a pool that an earlier workflow has sized, perhaps by its backlog. The range that
// it had is not kept with its compute. The guess must not bind the version's other pools.
func (v *Version) guessRange(pool *wire.Pool, f *Facts) {
	guess, desired := wire.RangeIn(f.Policy.Scale), pool.Workers.Desired
	if guess.Max < desired && desired > 1 {
		guess = wire.Range{Min: 1, Max: desired}
	}
	if pool.Name == "" {
		v.sizeRange = cmp.Or(v.sizeRange, guess)
	} else {
		pool.GuessedRange = cmp.Or(pool.GuessedRange, guess)
	}
}

func (v *Version) forgetWorkers() {
	v.compute.workers = api.Workers{}
	for i := range v.pools {
		v.pools[i].Workers = api.Workers{}
	}
}

// isShort reports whether the provider has less than the last write asked for, or has a size that no write asked for.
func (v *Version) isShort(seen *wire.Compute) bool {
	if seen == nil || seen.Incomplete {
		return true
	}
	stored := v.Stored()
	return slices.ContainsFunc(seen.EachPool(), func(c wire.Compute) bool {
		isNamed := v.compute.PoolSettings == nil || slices.Contains(namesOf(v.compute.PoolSettings), c.Pool)
		switch written := stored.Pool(c.Pool).Written; {
		case !isNamed || c.Absent && v.compute.PoolSettings == nil:
			// No write would change that.
			return false
		case c.Absent || c.Resized && !written.IsResized:
			return true
		case written.IsResized:
			return c.Desired < written.Workers
		default:
			return !c.IsUp() || v.compute.warm && c.Desired == 0
		}
	})
}

func (v *Version) hasUnwrittenSize() bool {
	return slices.ContainsFunc(v.pools, func(p wire.Pool) bool { return p.Written != p.Capacity.Size })
}

// nextLoadLook returns when the load of some pool is next read, or zero.
func (v *Version) nextLoadLook() (at time.Time) {
	for _, pool := range v.pools {
		at = earlier(at, pool.Capacity.LookAt)
	}
	return at
}

// earlier returns the earlier of two times, of which zero is never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || b.IsZero() || a.Before(b) {
		return cmp.Or(a, b)
	}
	return b
}

// loadOf returns the work on a pool, if a look has brought that in this turn.
func (s *Set) loadOf(v *Version, pool string) *wire.Load {
	if i := slices.IndexFunc(s.loads[v.id], func(l wire.Load) bool { return l.Pool == pool }); i >= 0 {
		return &s.loads[v.id][i]
	}
	return nil
}
