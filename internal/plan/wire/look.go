package wire

import (
	"slices"
	"time"
)

// Look is one pass over a deployment's versions. A part that could not be read
// says so and spoils no other part.
type Look struct {
	View        *View       `json:"view,omitempty"`
	ViewError   string      `json:"viewError,omitempty"`
	Inventories []Inventory `json:"inventories,omitempty"`
	Counts      []Count     `json:"counts,omitempty"`
	Checks      []Check     `json:"checks,omitempty"`
	Loads       []Load      `json:"loads,omitempty"`
	// MarkerShown is true if the visibility store showed the workflow's marker before anything was counted.
	MarkerShown bool `json:"markerShown,omitempty"`
	// Deployment is set during a deletion.
	Deployment *DeploymentWork `json:"deployment,omitempty"`
	// Served is the build that Queues and Tasks are about. Each is nil if nobody asked, or if it could not be read.
	Served string         `json:"served,omitempty"`
	Queues *QueueFindings `json:"queues,omitempty"`
	Tasks  *TaskFindings  `json:"tasks,omitempty"`
	// UpFor is for how long its oldest ready worker has been up, and zero if its provider does not say.
	UpFor time.Duration `json:"upFor,omitempty"`
	Seen  Seen          `json:"seen,omitzero"`
	Note  NoteResult    `json:"note,omitzero"`
}

// Compute is what a provider has for one version, or for one of its pools.
type Compute struct {
	BuildID string `json:"buildId"`
	Pool    string `json:"pool,omitempty"`
	// Absent is true for a pool that the version should have, and of which the provider has nothing.
	Absent bool `json:"absent,omitempty"`
	// Pools is set if the version has named ones. The other fields then sum them up.
	Pools      []Compute `json:"pools,omitempty"`
	Place      string    `json:"place,omitempty"`
	OnDemand   bool      `json:"onDemand,omitempty"`
	Elastic    bool      `json:"elastic,omitempty"`
	Incomplete bool      `json:"incomplete,omitempty"`
	Artifact   string    `json:"artifact,omitempty"`
	Unpinned   bool      `json:"unpinned,omitempty"`
	Full       int       `json:"full,omitempty"`
	Resized    bool      `json:"resized,omitempty"`
	Most       int       `json:"most,omitempty"`
	Desired    int       `json:"desired,omitempty"`
	Running    int       `json:"running,omitempty"`
	Ready      int       `json:"ready,omitempty"`
	ReadySince time.Time `json:"readySince,omitzero"`
	Problem    string    `json:"problem,omitempty"`
}

// IsUp reports whether there is compute that has not been scaled down.
func (c *Compute) IsUp() bool { return c != nil && (c.Desired > 0 || c.Elastic) }

// EachPool returns the compute of each pool.
func (c *Compute) EachPool() []Compute {
	switch {
	case c == nil:
		return nil
	case len(c.Pools) > 0:
		return c.Pools
	default:
		return []Compute{*c}
	}
}

// Weakest returns a pool that should have a worker and has none ready, or else the whole.
func (c *Compute) Weakest() *Compute {
	for _, pool := range c.EachPool() {
		if pool.Ready == 0 && (pool.Desired > 0 || !pool.Elastic && !pool.Resized) {
			return &pool
		}
	}
	return c
}

// IsDown reports whether some pool has no worker ready, though it should have. If mayBeZero, a pool whose
// count Tenure chooses may be starting from none, like one whose count an autoscaler does.
func (c *Compute) IsDown(mayBeZero bool) bool {
	return slices.ContainsFunc(c.EachPool(), func(pool Compute) bool {
		startsFromZero := pool.Elastic || pool.Resized && (mayBeZero || pool.Desired == 0)
		return pool.Ready == 0 && !pool.OnDemand && (!startsFromZero || pool.Desired > 0 && pool.Problem != "")
	})
}

// Inventory is all that one provider has for the deployment in one place.
type Inventory struct {
	Provider string    `json:"provider"`
	Place    string    `json:"place,omitempty"`
	Home     string    `json:"home,omitempty"`
	Error    string    `json:"error,omitempty"`
	Compute  []Compute `json:"compute,omitempty"`
}

// Count is the number of open workflows that are pinned to one version.
type Count struct {
	BuildID string `json:"buildId"`
	// Pinned is nil if the count failed. Error then says why.
	Pinned *int64 `json:"pinned,omitempty"`
	Error  string `json:"error,omitempty"`
	// Absent is true if the view has no record of the version, and asking for
	// the version itself confirmed that.
	Absent bool `json:"absent,omitempty"`
	// Work is set if the count is zero and the request asked for a closer look.
	Work *Work `json:"work,omitempty"`
}

// Work is what a closer look found on a version to which no workflow is pinned.
type Work struct {
	// Error says why the answer is not whole. Nothing below means zero then.
	Error string `json:"error,omitempty"`
	// Schedules are the ids of some of the Schedules that pin their workflows to it.
	Schedules []string `json:"schedules,omitempty"`
	// Queues are the names of its task queues.
	Queues []string `json:"queues,omitempty"`
	// TakesActivities is true if it has polled for activities or Nexus operations.
	TakesActivities bool       `json:"takesActivities,omitempty"`
	Heartbeats      Heartbeats `json:"heartbeats,omitzero"`
}

// Heartbeats sums up the last heartbeat of each live worker.
type Heartbeats struct {
	// Processes is how many worker processes send heartbeats.
	Processes int `json:"processes,omitempty"`
	// Running counts their activities, local activities and Nexus operations.
	Running int64 `json:"running,omitempty"`
	// Age is that of the oldest heartbeat of a worker that takes such tasks. It is
	// nil if there is no such worker.
	Age *time.Duration `json:"age,omitempty"`
}

// Add returns the sum of both.
func (h Heartbeats) Add(other Heartbeats) Heartbeats {
	h.Processes, h.Running = h.Processes+other.Processes, h.Running+other.Running
	if h.Age == nil || other.Age != nil && *other.Age > *h.Age {
		h.Age = other.Age
	}
	return h
}

// Check is the validation of one version's provider.
type Check struct {
	BuildID string `json:"buildId"`
	Error   string `json:"error,omitempty"`
	// Inconclusive is true if the error says nothing about the compute, and
	// Permanent if waiting cannot mend it.
	Inconclusive bool   `json:"inconclusive,omitempty"`
	Permanent    bool   `json:"permanent,omitempty"`
	Note         string `json:"note,omitempty"`
	// Drift is true if writing the version's compute again would mend the error.
	Drift bool `json:"drift,omitempty"`
}
