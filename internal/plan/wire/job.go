package wire

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/tenure/tenure/api"
)

// Lane is a place for one job at a time.
type Lane string

// The lanes of which a deployment has one each.
const (
	LaneRollout Lane = "rollout"
	LaneProbe   Lane = "probe"
	LaneRetire  Lane = "retire"
	LaneHealth  Lane = "health"
	LaneReplay  Lane = "replay"
	LaneRescue  Lane = "rescue"
	LaneNotify  Lane = "notify"
)

// VersionLane is the lane for the writes to one version.
func VersionLane(buildID string) Lane { return Lane("version/" + buildID) }

// RunLane is the lane for the gate or for one check.
func RunLane(slot int) Lane { return Lane("run/" + strconv.Itoa(slot)) }

// Kind is what a job does, and the name of the activity that does it.
type Kind string

// The jobs of the rollout lane.
const (
	ReadRouting        Kind = "ReadRouting"
	AwaitWorkers       Kind = "AwaitWorkers"
	CountOpenWorkflows Kind = "CountOpenWorkflows"
	CreateDeployment   Kind = "CreateDeployment"
	SetRamp            Kind = "SetRamp"
	SetCurrent         Kind = "SetCurrent"
	SetManager         Kind = "SetManager"
	FenceRouting       Kind = "FenceRouting"
	DeleteDeployment   Kind = "DeleteDeployment"
)

// The jobs that judge the target. A check is a gate, or a workflow check.
const (
	Replay      Kind = "Replay"
	EndReplay   Kind = "EndReplay"
	CheckHealth Kind = "CheckHealth"
	StartCheck  Kind = "StartCheck"
	AwaitCheck  Kind = "AwaitCheck"
	EndCheck    Kind = "EndCheck"
)

// The jobs of a rescue, beside AwaitWorkers.
const (
	CountStranded   Kind = "CountStranded"
	RescueWorkflows Kind = "RescueWorkflows"
)

// Notify is the job that calls the webhook.
const Notify Kind = "Notify"

// The jobs that look at versions.
const (
	ValidateProvider     Kind = "ValidateProvider"
	CountPinnedWorkflows Kind = "CountPinnedWorkflows"
)

// The jobs that write to one version.
const (
	SetComputeProvider Kind = "SetComputeProvider"
	ScaleDown          Kind = "ScaleDown"
	DeleteVersion      Kind = "DeleteVersion"
	RemoveCompute      Kind = "RemoveCompute"
	DiscardBuild       Kind = "DiscardBuild"
)

// HandOver is the activity with which a run under another workflow id passes
// its spec on. It is no job.
const HandOver Kind = "HandOver"

// ReleaseClaim is the last activity of a workflow in a control namespace. It is no job either.
const ReleaseClaim Kind = "ReleaseClaim"

// Activity returns the name under which the kind's activity is registered.
func (k Kind) Activity() string { return "tenure." + string(k) }

// OnlyReads reports whether a job can be dropped half-way with no harm.
func (k Kind) OnlyReads() bool {
	switch k {
	case ReadRouting, AwaitWorkers, CountOpenWorkflows, ValidateProvider, CountPinnedWorkflows, CheckHealth, AwaitCheck, CountStranded:
		return true
	case Replay:
		// EndReplay removes what it leaves.
		return true
	case Notify:
		// It is sent again, under the same id.
		return true
	default:
		return false
	}
}

// Job is one activity in flight.
type Job struct {
	ID      int64     `json:"id"`
	Kind    Kind      `json:"kind"`
	Started time.Time `json:"started"`
	// Revision is the deployment's revision when the job started.
	Revision int64  `json:"revision"`
	BuildID  string `json:"buildId,omitempty"`

	// Percent is for SetRamp, and Manager for SetManager.
	Percent float32 `json:"percent,omitempty"`
	Manager string  `json:"manager,omitempty"`
	// Dropped are the task queues that a routing write leaves behind on purpose.
	Dropped []string `json:"dropped,omitempty"`
	// PollFor is how long a read may go on polling for a better answer.
	PollFor time.Duration `json:"patience,omitempty"`
	// Needs and Known are for AwaitWorkers.
	Needs Needs  `json:"needs,omitzero"`
	Known string `json:"known,omitempty"`
	// Slot says which gate or check a job is about, and Queries are for CheckHealth.
	Slot    int      `json:"slot,omitempty"`
	Queries []string `json:"queries,omitempty"`
	// Processes are for a SetComputeProvider that stops spare workers, by pool.
	Processes map[string][]Process `json:"processes,omitempty"`
	// Count names the builds whose pinned workflows a look counts.
	Count []string `json:"count,omitempty"`
}

// Result is how a job ended. If Error is set the activity failed or timed out,
// and nobody knows whether its write landed or still will.
type Result struct {
	Job   int64
	Error string
	// IsRunElsewhere is true if the error is that another namespace has the deployment's claim.
	IsRunElsewhere bool

	View      View      // ReadRouting, FenceRouting
	Readiness Readiness // AwaitWorkers
	Open      int64     // CountOpenWorkflows
	Look      Look      // ValidateProvider, CountPinnedWorkflows
	Replayed  Replayed  // Replay, EndReplay
	Traffic   Traffic   // CheckHealth
	Outcome   Outcome   // AwaitCheck
	Batch     Batch     // CountStranded, RescueWorkflows
	Delivery  Delivery  // Notify
	Write     Write     // the others
}

// Write is the answer to a write.
type Write struct {
	// Refusal is set if the write did not land and never will. Message says why.
	Refusal Refusal `json:"refusal,omitempty"`
	Message string  `json:"message,omitempty"`
	// Token is Temporal's conflict token after a routing write.
	Token []byte `json:"token,omitempty"`
	// Home and Artifact are where SetComputeProvider put which code.
	Home     string `json:"home,omitempty"`
	Artifact string `json:"artifact,omitempty"`
	// Existing is what the compute of an unconfirmed version had before the write.
	Existing *Existing `json:"existing,omitempty"`
}

// Existing is compute that a provider had before this workflow first wrote the version.
type Existing struct {
	Restarts int `json:"restarts,omitempty"`
	// The rest is set only if the settings are not those of the write, which was then refused.
	Provider string          `json:"provider,omitempty"`
	Settings json.RawMessage `json:"settings,omitempty"`
	Place    string          `json:"place,omitempty"`
	Artifact string          `json:"artifact,omitempty"`
	Pools    []api.Pool      `json:"pools,omitempty"`
}

// Refusal is why Temporal or a provider turned a write down.
type Refusal string

// The refusals that decisions tell apart.
const (
	RefusedConflict      Refusal = "Conflict"
	RefusedMissingQueues Refusal = "MissingTaskQueues"
	RefusedLimit         Refusal = "Limit"
	RefusedPollers       Refusal = "Pollers"
	RefusedOther         Refusal = "Other"
	// RefusedBusy is the control plane's own: it had no budget, and sent nothing.
	RefusedBusy Refusal = "Busy"
)

// Fault returns why a write is not known to have landed, or "" if it has.
func (r Result) Fault() string {
	if r.Write.Refusal != "" && r.Write.Message == "" {
		return string(r.Write.Refusal)
	}
	return r.Error + r.Write.Message
}
