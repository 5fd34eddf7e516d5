package wire

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
)

// RolloutStage is how far a rollout is.
type RolloutStage string

// The stages as they are stored. Package rollout divides the first into two phases.
const (
	RolloutRolling     RolloutStage = "rolling"
	RolloutBaking      RolloutStage = "baking"
	RolloutComparing   RolloutStage = "comparing"
	RolloutReady       RolloutStage = "ready"
	RolloutWithdrawing RolloutStage = "withdrawing"
	RolloutFailed      RolloutStage = "failed"
)

// Rollout is one attempt to make a build current.
type Rollout struct {
	// ID is the revision that began it, and FirstJob the id of its first job.
	ID       int64        `json:"id"`
	FirstJob int64        `json:"firstJob"`
	Target   string       `json:"target"`
	Stage    RolloutStage `json:"stage"`
	// AssertedAt is when a person last said what routing should be.
	AssertedAt time.Time `json:"assertedAt"`
	// From is the build that a rollback leaves. It is empty for other rollouts.
	From string `json:"from,omitempty"`
	// Direct skips the steps and the bake. Full skips the steps and any approval.
	Direct bool `json:"direct,omitempty"`
	Full   bool `json:"full,omitempty"`

	// Adopting is true until the first look at a deployment that was adopted.
	Adopting bool `json:"adopting,omitempty"`
	// Created is true once Tenure has asked for the Worker Deployment.
	Created bool `json:"created,omitempty"`
	// Verified is true once the target's workers were seen to poll, and
	// Unversioned if unversioned workers had all the traffic then.
	Verified    bool     `json:"verified,omitempty"`
	Unversioned bool     `json:"unversioned,omitempty"`
	NotReady    NotReady `json:"lack,omitzero"`
	// NeedsReplay is true from then until the open workflows have been replayed on it, if there are any.
	NeedsReplay bool              `json:"needsReplay,omitempty"`
	Replay      *api.ReplayStatus `json:"replay,omitempty"`
	// Gated is true once no gate stands in the way.
	Gated bool           `json:"gated,omitempty"`
	Gate  api.GateStatus `json:"gate,omitzero"`
	// Step is the index of the present step.
	Step int `json:"step,omitempty"`
	// Promoted is true once the target has become current. Fallback is the build that gets the traffic if it fails.
	// Before a promotion that is set only if it is not the current build.
	Promoted bool   `json:"promoted,omitempty"`
	Fallback string `json:"fallback,omitempty"`

	// Held measures the present hold or bake, and Waited the wait for workers.
	Held    Stopwatch `json:"held,omitzero"`
	Waited  Stopwatch `json:"waited,omitzero"`
	Pause   Pause     `json:"pause,omitzero"`
	Failure Failure   `json:"failure,omitzero"`
}

// HasStep reports whether the rollout has one of the spec's steps still to end.
func (r *Rollout) HasStep(steps []api.Step) bool { return !r.Direct && !r.Full && r.Step < len(steps) }

// Pause says what holds the rollout still.
type Pause struct {
	// ByCommand is true after a pause command, which Asker sent.
	ByCommand bool   `json:"asked,omitempty"`
	Asker     string `json:"asker,omitempty"`
	// ByRoutingChange is true after Changer changed routing through Temporal.
	ByRoutingChange bool   `json:"foreign,omitempty"`
	Changer         string `json:"changer,omitempty"`
	// TooFewSamples is true after health.minSamples was not met in time.
	TooFewSamples bool `json:"thin,omitempty"`
}

// Holds reports whether anything pauses the rollout.
func (p Pause) Holds() bool { return p.ByCommand || p.ByRoutingChange || p.TooFewSamples }

// Failure is why a rollout ends badly.
type Failure struct {
	Reason  api.Reason `json:"reason"`
	Message string     `json:"message"`
}

// NotReady is what keeps a build from taking traffic.
type NotReady struct {
	Reason  api.Reason `json:"reason"`
	Message string     `json:"message"`
	// Cause is the latest error behind it. Another text here does not make it a new wait.
	Cause string `json:"cause,omitempty"`
	// Since is when the reason first held, and SeenAt the last look.
	Since  time.Time `json:"since"`
	SeenAt time.Time `json:"seenAt"`
}

// Needs is what a build must show before it gets traffic.
type Needs struct {
	// TaskQueues, if empty, are those of the current version.
	TaskQueues []string `json:"taskQueues,omitempty"`
	Drop       []string `json:"drop,omitempty"`
	// Routes is true if a routing write follows, which may take from another
	// deployment only the queues in Take.
	Routes bool     `json:"routes,omitempty"`
	Take   []string `json:"take,omitempty"`
	// GoingBack is true when traffic returns to a build that had it before. One
	// worker is then enough, and a queue that only the newer build serves must
	// not keep the traffic on it.
	GoingBack bool `json:"goingBack,omitempty"`
	// Shares say, by pool, how many workers must be ready for the traffic that the build is about to get.
	Shares map[string]int `json:"shares,omitempty"`
	// Inheritance asks for [Readiness.MayInherit].
	Inheritance bool `json:"inheritance,omitempty"`
}

// Readiness is what one look showed of a build's ability to run tasks.
type Readiness struct {
	// Assumed is true if the look took the request's view on trust, and has none of its own.
	View    View `json:"view,omitzero"`
	Assumed bool `json:"assumed,omitempty"`
	// Record is the build's, as its version described itself.
	Record *Record `json:"record,omitempty"`
	// Compute is nil if there is none, or if Doubt says why nobody can tell.
	Compute *Compute `json:"compute,omitempty"`
	Doubt   string   `json:"doubt,omitempty"`
	// Check is a fresh validation, made only of compute that starts on demand.
	Check *Check `json:"check,omitempty"`
	// Queues are the build's own, and Serving those of the current version.
	Queues  []Queue `json:"queues,omitempty"`
	Serving []Queue `json:"serving,omitempty"`
	// MayInherit is true if the build is ready, and open workflows may go on with it once it has traffic.
	MayInherit bool `json:"mayInherit,omitempty"`
}

// Lacks reports whether the build has not registered the queue.
func (r *Readiness) Lacks(q Queue) bool {
	return !slices.ContainsFunc(r.Queues, func(own Queue) bool { return own.QueueID == q.QueueID })
}
