package wire

import (
	"time"

	"github.com/tenure/tenure/api"
)

// Replays is how far the replay of open workflows on a rollout's target is, and what it may have left behind.
type Replays struct {
	// Tries counts the jobs that were started for the rollout with this id.
	Rollout int64   `json:"rollout,omitempty"`
	Tries   int     `json:"tries,omitempty"`
	Retry   Backoff `json:"trouble,omitzero"`
	// Left are the places that may have an extra worker. By Expires each has ended by itself.
	Left    []Place   `json:"left,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// ReplayBuild is a build that an extra worker can be started of.
type ReplayBuild struct {
	Version VersionRef `json:"version"`
	// Queues are those that each pool names.
	Queues map[string][]string `json:"queues,omitempty"`
	// Patience is how long the worker has to poll.
	Patience time.Duration `json:"patience"`
}

// ReplayRequest is the input of Replay, and in part of EndReplay.
type ReplayRequest struct {
	Deployment string  `json:"deployment"`
	Serial     int64   `json:"serial"`
	Left       []Place `json:"left,omitempty"`

	Target ReplayBuild `json:"target,omitzero"`
	// Current is nil unless Tenure runs the current build's workers.
	Current      *ReplayBuild  `json:"current,omitempty"`
	MaxWorkflows int           `json:"maxWorkflows,omitempty"`
	Limit        time.Duration `json:"limit,omitempty"`
}

// Replayed is the answer of Replay.
type Replayed struct {
	// Status has no message yet.
	Status api.ReplayStatus `json:"status"`
	// IsTidy is true if no extra worker is left in the request's places.
	IsTidy bool `json:"tidy,omitempty"`
}
