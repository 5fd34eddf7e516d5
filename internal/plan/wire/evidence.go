package wire

import (
	"time"

	"github.com/tenure/tenure/api"
)

// Evidence is how the work of a build has turned out, beside that of its baseline.
type Evidence struct {
	// Types have no verdicts yet. TypeCount counts all that the build has run.
	Types     []api.TypeStatus `json:"types,omitempty"`
	TypeCount int              `json:"typeCount,omitempty"`
	// Comparisons are those in which something has gone wrong on the build.
	Comparisons []Comparison `json:"comparisons,omitempty"`
	// Lagging are the types with open workflows that are older than usual, and not late yet.
	Lagging []string `json:"lagging,omitempty"`
	Proof   Proof    `json:"proof,omitzero"`
	// Queueing is true if work waits though the build does as much of it as the baseline had to.
	Queueing bool `json:"queueing,omitempty"`
	// OpenUpgraded counts the build's open auto-upgrade workflows. It is read only for a doubt during a probation.
	OpenUpgraded int64 `json:"openUpgraded,omitempty"`
	// OnlyActivities is true for a build that runs no workflows.
	OnlyActivities bool `json:"onlyActivities,omitempty"`
}

// Proof says of which workflow types the build has run enough to be judged by.
type Proof struct {
	Proven []string `json:"proven,omitempty"`
	// Unproven are some of the others that either build has run, and UnprovenCount counts them all.
	Unproven      []string `json:"unproven,omitempty"`
	UnprovenCount int      `json:"unprovenCount,omitempty"`
}

// IsWhole reports whether the build has run work, and nothing is left for it to prove.
func (p *Proof) IsWhole() bool { return len(p.Proven) > 0 && p.UnprovenCount == 0 }

// Comparison is one way of going wrong, counted on both builds.
type Comparison struct {
	// Type is empty for all types together. Types then has those in which something went wrong.
	Type    string      `json:"type,omitempty"`
	Types   []string    `json:"types,omitempty"`
	Measure api.Measure `json:"measure"`
	// Limit is the age at which a workflow is late, and Usual the time within which half finished on the baseline.
	Limit time.Duration `json:"limit,omitempty"`
	Usual time.Duration `json:"usual,omitempty"`
	// Ripe is how old a workflow must be for this way of going wrong to show.
	Ripe time.Duration `json:"ripe,omitempty"`
	// New and Old are over the same time, unless the new build has lost its traffic: Old is then since that.
	// Record is the baseline's from before the rollout.
	New    Side       `json:"new,omitzero"`
	Old    Side       `json:"old,omitzero"`
	Record api.Sample `json:"record,omitzero"`
	// IsNew is true for a type that the baseline never ran, though it ran much else.
	IsNew bool `json:"isNew,omitempty"`
	// IsMinor is true if what went wrong is not most of all the new build's work.
	IsMinor  bool     `json:"isMinor,omitempty"`
	Examples []string `json:"examples,omitempty"`
}

// Side is one build's part of a comparison.
type Side struct {
	All api.Sample `json:"all,omitzero"`
	// Lately covers the last minute, and After what began after the last workflow that went wrong.
	Lately api.Sample `json:"lately,omitzero"`
	After  api.Sample `json:"after,omitzero"`
	// First and Last are when the first and the last of those began.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}

// TaskTotals are the activity tasks that the workers of both builds have counted since they started.
type TaskTotals struct {
	New api.Sample `json:"new,omitzero"`
	Old api.Sample `json:"old,omitzero"`
}
