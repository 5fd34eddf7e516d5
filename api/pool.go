package api

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/buildid"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/input"
)

const maxPools = 16

var (
	// poolName fits a Kubernetes label and a folder's name.
	poolName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,22}[a-z0-9])?$`)
	// scaleTarget is what every attached autoscaler has.
	scaleTarget = regexp.MustCompile(`[{,]"scaleTargetRef":\{`)
)

// Pool is one kind of worker in a version. Settings with no pools have one, which has no name.
type Pool struct {
	Name string `json:"name,omitempty"`
	// TaskQueues are those that its workers poll, if the settings say.
	TaskQueues []string `json:"taskQueues,omitempty"`
	// Scale has what the pool's settings give. The spec's own holds for the rest.
	Scale Scale `json:"scale,omitzero"`
	// HasCount is true if replicas or an attached autoscaler decide how many workers it has.
	HasCount bool `json:"hasCount,omitempty"`
}

// Pools returns the pools of settings for kubernetes or process, in the order of their names.
func (c Compute) Pools() (pools []Pool) {
	for _, each := range buildid.Pools(c.Settings) {
		pool := Pool{Name: each.Name}
		// Validate reports what cannot be read.
		_ = json.Unmarshal(each.Own["taskQueues"], &pool.TaskQueues)
		_ = json.Unmarshal(each.Own["scale"], &pool.Scale)
		pool.TaskQueues = cloneList(pool.TaskQueues)
		pool.HasCount = hasAutoscaler(each) || each.Own["replicas"] != nil || !pool.Scale.HasRange() && c.hasReplicas(each)
		pools = append(pools, pool)
	}
	return pools
}

// OfPool returns the settings of one pool, with those that it inherits, in the form of settings
// that have no pools. It reports false if there is no such pool.
func (c Compute) OfPool(name string) (Compute, bool) {
	for _, pool := range buildid.Pools(c.Settings) {
		if pool.Name == name {
			return Compute{Provider: c.Provider, Settings: pool.Settings}, true
		}
	}
	return Compute{}, false
}

// CheckPools calls check with the settings of each pool. In the [FieldError]s that it returns, it
// names the place where each setting is written: in the pool, or beside the pools.
func (c Compute) CheckPools(check func(Compute) error) error {
	var shared map[string]json.RawMessage
	_ = json.Unmarshal(c.Settings, &shared) // Settings that are no mapping have no pools.
	var all []error
	at := settingsPath(c.Provider).String() + "."
	for _, pool := range buildid.Pools(c.Settings) {
		for _, err := range errchain.Split(check(Compute{Provider: c.Provider, Settings: pool.Settings})) {
			if fault, ok := errors.AsType[*FieldError](err); ok && pool.Name != "" && strings.HasPrefix(fault.Field, at) {
				field := strings.TrimPrefix(fault.Field, at)
				key := field[:strings.IndexAny(field+".", ".[")]
				if pool.Own[key] != nil || shared[key] == nil && key != "namespace" {
					err = &FieldError{Field: c.poolField(pool.Name) + "." + field, Message: fault.Message}
				}
			}
			if !slices.ContainsFunc(all, func(said error) bool { return said.Error() == err.Error() }) {
				all = append(all, err)
			}
		}
	}
	return errors.Join(all...)
}

func (c Compute) poolField(name string) string {
	return settingsPath(c.Provider).Key("pools").Key(name).String()
}

// IsAutoscaler reports whether a manifest, as compact JSON, sets the count of a Deployment.
func IsAutoscaler(manifest json.RawMessage) bool { return scaleTarget.Match(manifest) }

type countSettings struct {
	Replicas int             `json:"replicas"`
	Attach   json.RawMessage `json:"attach"`
}

func countIn(pool buildid.Pool) (count countSettings) {
	_ = json.Unmarshal(pool.Settings, &count) // The provider reports what cannot be read.
	return count
}

func hasAutoscaler(pool buildid.Pool) bool { return IsAutoscaler(countIn(pool).Attach) }

// hasReplicas does not count the 1 that the settings of the process provider get by default.
func (c Compute) hasReplicas(pool buildid.Pool) bool {
	replicas := countIn(pool).Replicas
	return replicas > defaultReplicas || replicas > 0 && c.Provider != ProviderProcess
}

func (c Compute) canHavePools() bool {
	return c.Provider == ProviderKubernetes || c.Provider == ProviderProcess
}

// mostWorkers bounds scale.max.
func (c Compute) mostWorkers() int {
	if c.Provider == ProviderProcess {
		return maxReplicas
	}
	return maxWorkers
}

// validatePools checks what pools mean the same by, whatever the provider. The settings are canonical.
func (c Compute) validatePools(f *faults) {
	split, pools := buildid.Pools(c.Settings), c.Pools()
	if len(pools) > maxPools {
		f.addf(settingsPath(c.Provider).Key("pools").String(), "has %d pools; use %d at most", len(pools), maxPools)
		return
	}
	for i, pool := range pools {
		if split[i].Own == nil && len(pools) == 1 && pool.Name == "" {
			return
		}
		at := c.poolField(pool.Name)
		if !poolName.MatchString(pool.Name) {
			f.addf(at, "is not a name for a pool; use up to 24 lowercase letters, digits and -, with no - at either end")
		}
		validateTaskQueues(f, at+".taskQueues", pool.TaskQueues, nil)
		pool.Scale.validate(f, at+".scale", c.mostWorkers())
		switch {
		case !pool.Scale.HasRange():
		case hasAutoscaler(split[i]):
			f.addf(at+".scale.max", "cannot be used with an attached autoscaler, since the count can have only one owner; remove one of them, or give the pool its own attach")
		case pool.HasCount:
			f.addf(at+".scale.max", "cannot be used with replicas, since the count can have only one owner; remove one of them")
		default:
			c.validateOwnQueues(f, pool, pools)
		}
	}
}

// validateOwnQueues is for a pool that is sized by its backlog, which Temporal tells by task queue.
func (c Compute) validateOwnQueues(f *faults, pool Pool, all []Pool) {
	field := c.poolField(pool.Name) + ".taskQueues"
	if len(all) > 1 && len(pool.TaskQueues) == 0 {
		f.addf(field, "is required for a pool that is sized by its backlog; list the queues that its workers poll")
	}
	for _, other := range all {
		i := slices.IndexFunc(pool.TaskQueues, func(queue string) bool { return slices.Contains(other.TaskQueues, queue) })
		if i >= 0 && other.Name != pool.Name {
			f.addf(indexed(field, i), "is in pool %s too, so its backlog cannot size this pool; give the pool queues of its own, or replicas", input.Quote(other.Name))
		}
	}
}

// validateRange checks the spec's own scale.min and scale.max against its compute.
func (s Spec) validateRange(f *faults) {
	c := s.Compute.withDefaults()
	if !s.Scale.HasRange() || !slices.Contains(ownProviders, c.Provider) {
		return
	}
	if !c.canHavePools() {
		f.addf("scale.max", "is only for the providers kubernetes and process, whose workers Tenure counts itself; remove min and max")
		return
	}
	pools := c.Pools()
	sized := slices.DeleteFunc(slices.Clone(pools), func(pool Pool) bool { return pool.HasCount || pool.Scale.HasRange() })
	if len(sized) == 0 && slices.ContainsFunc(pools, func(pool Pool) bool { return pool.HasCount }) {
		f.addf("scale.max", "cannot be used with replicas or an attached autoscaler, since the count can have only one owner; remove one of them")
	}
	for _, pool := range sized {
		c.validateOwnQueues(f, pool, pools)
	}
}

// AllTaskQueues returns the queues that the spec and its pools name.
func (s Spec) AllTaskQueues() []string {
	if !s.Compute.canHavePools() {
		return slices.Clone(s.TaskQueues)
	}
	return TaskQueuesWith(s.TaskQueues, s.Compute.Pools()...)
}

// TaskQueuesWith returns the given queues, followed by the other ones that the pools name.
func TaskQueuesWith(queues []string, pools ...Pool) []string {
	queues = slices.Clone(queues)
	for _, pool := range pools {
		for _, queue := range pool.TaskQueues {
			if !slices.Contains(queues, queue) {
				queues = append(queues, queue)
			}
		}
	}
	return queues
}
