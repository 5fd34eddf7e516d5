package wire

import (
	"cmp"
	"slices"

	"github.com/tenure/tenure/api"
)

// Pool is one kind of worker in a version. A version whose settings name no pools has one, with no name.
type Pool struct {
	Name string `json:"name,omitempty"`
	// These four are as its provider last showed them.
	Workers api.Workers `json:"workers,omitzero"`
	Elastic bool        `json:"elastic,omitempty"`
	Full    int         `json:"full,omitempty"`
	Most    int         `json:"most,omitempty"`
	// Written is what the last write asked for, and Capacity what the next would.
	Written  Size     `json:"written,omitzero"`
	Capacity Capacity `json:"capacity,omitzero"`
	// GuessedRange is that of a pool which was found with a size of Tenure's, while its settings are not known.
	GuessedRange Range `json:"guessedRange,omitzero"`
}

// AreAsleep reports whether each of a version's pools waits for work with no worker.
func AreAsleep(pools []Pool) bool {
	return len(pools) > 0 && !slices.ContainsFunc(pools, func(p Pool) bool { return !p.Capacity.IsAsleep() || p.Workers.Desired > 0 })
}

// Range is scale.min and scale.max. The zero value is none.
type Range struct {
	Min int `json:"min,omitempty"`
	Max int `json:"max,omitempty"`
}

// RangeIn returns the range of a policy.
func RangeIn(policy api.Scale) Range {
	if policy = policy.WithDefaults(); policy.HasRange() {
		return Range{Min: *policy.Min, Max: *policy.Max}
	}
	return Range{}
}

// PutInto returns the policy with this range in place of its own.
func (r Range) PutInto(policy api.Scale) api.Scale {
	if policy.Min, policy.Max = nil, nil; r.Max > 0 {
		policy.Min, policy.Max = &r.Min, &r.Max
	}
	return policy
}

// SettingsOf returns what the version's settings say of a pool, which may be nothing.
func (s Setup) SettingsOf(pool string) api.Pool {
	if i := slices.IndexFunc(s.PoolSettings, func(p api.Pool) bool { return p.Name == pool }); i >= 0 {
		return s.PoolSettings[i]
	}
	return api.Pool{Name: pool}
}

// RangeOf returns within which bounds a pool is sized by its backlog, if it is.
func (v *Version) RangeOf(pool string) Range {
	if v.PoolSettings == nil {
		return cmp.Or(v.Pool(pool).GuessedRange, v.Range)
	}
	own := v.SettingsOf(pool)
	if !own.HasCount && !own.Scale.HasRange() {
		return v.Range
	}
	bounds := RangeIn(own.Scale)
	if own.Scale.HasRange() && own.Scale.Min == nil && v.Range.Max > 0 {
		bounds.Min = min(v.Range.Min, bounds.Max)
	}
	return bounds
}

// ScaleOf returns the policy for a pool, with its defaults. live is that of the live spec.
func (v *Version) ScaleOf(pool string, live api.Scale) api.Scale {
	own := v.SettingsOf(pool).Scale
	return v.RangeOf(pool).PutInto(api.Scale{
		QueueDelay: cmp.Or(own.QueueDelay, live.QueueDelay), Draining: cmp.Or(own.Draining, live.Draining), QuietAfter: cmp.Or(own.QuietAfter, live.QuietAfter),
	}).WithDefaults()
}

// DeclaredQueues returns the task queues that the version's spec and its pools name.
func (v *Version) DeclaredQueues() []string {
	return api.TaskQueuesWith(v.TaskQueues, v.PoolSettings...)
}

// QueuesOf returns the queues whose work may be a pool's. One that no pool names may be any pool's,
// unless some pool names none.
func (v *Version) QueuesOf(pool string) []string {
	own := v.SettingsOf(pool)
	if len(own.TaskQueues) == 0 {
		return v.KnownQueues
	}
	if slices.ContainsFunc(v.PoolSettings, func(p api.Pool) bool { return len(p.TaskQueues) == 0 }) {
		return own.TaskQueues
	}
	named := api.TaskQueuesWith(nil, v.PoolSettings...)
	return api.TaskQueuesWith(slices.DeleteFunc(slices.Clone(v.KnownQueues), func(queue string) bool { return slices.Contains(named, queue) }), own)
}

// ReadyOn counts the ready workers of the pools that may poll any of the queues. No queues stand for all.
func (v *Version) ReadyOn(queues []string) (ready int) {
	for _, pool := range v.Pools {
		own := v.SettingsOf(pool.Name).TaskQueues
		if len(queues) == 0 || pool.Name == "" || slices.ContainsFunc(own, func(queue string) bool { return slices.Contains(queues, queue) }) {
			ready += pool.Workers.Ready
		}
	}
	return ready
}

// Pool returns the pool of that name, which has only its name if the version has none.
func (v *Version) Pool(name string) Pool {
	if i := slices.IndexFunc(v.Pools, func(p Pool) bool { return p.Name == name }); i >= 0 {
		return v.Pools[i]
	}
	return Pool{Name: name}
}

// PoolNames returns nil for a version whose one pool has no name.
func (v *Version) PoolNames() (names []string) {
	for _, pool := range v.Pools {
		names = append(names, pool.Name)
	}
	if slices.Equal(names, []string{""}) {
		return nil
	}
	return names
}

// Resize is the size that a write gives one pool. Only those of the Processes that are not busy may be stopped.
type Resize struct {
	Size
	Processes []Process `json:"processes,omitempty"`
}

// HasPoolThatSleeps reports whether some pool may have no worker while the version is live.
func (v *Version) HasPoolThatSleeps() bool {
	return slices.ContainsFunc(v.Pools, func(pool Pool) bool { return pool.Capacity.HasNoWorkflows && v.RangeOf(pool.Name).Min == 0 })
}

// SleepsAndDrains reports whether a version needs no count between routine probes. It has no worker that
// could be stopped sooner, and Temporal's record will show the end of its last workflow.
func (v *Version) SleepsAndDrains(view *View) bool {
	record := view.Record(v.BuildID)
	return v.Stage == StageUp && AreAsleep(v.Pools) && record != nil && record.State == api.StateDraining
}
