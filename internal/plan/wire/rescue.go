package wire

import (
	"time"

	"github.com/tenure/tenure/api"
)

// Rescue is the latest rescue. It runs its searches a page at a time, and keeps each
// workflow that they find open until it knows the outcome. So a job whose answer is
// lost can run again, and every workflow is counted once.
type Rescue struct {
	api.RescueStatus
	// ID tells its resets from those of another rescue.
	ID     int64  `json:"id"`
	Reason string `json:"reason,omitempty"`
	// Counted is true once it has found a workflow, and so needs the destination.
	Counted bool `json:"counted,omitempty"`
	// Search and Page say what it reads next, and Round how often it has gone back.
	Search Search `json:"search,omitempty"`
	Page   []byte `json:"page,omitempty"`
	Round  int    `json:"round,omitempty"`
	// Stale counts the rows of the last round whose workflows had left the build or closed.
	Stale int64 `json:"stale,omitempty"`
	// Open are the workflows whose outcome is not known yet: at most two pages.
	Open []Stranded `json:"open,omitempty"`
	// MovedAt is when it last got on, and WroteAt when it may last have changed a workflow.
	MovedAt time.Time `json:"movedAt"`
	WroteAt time.Time `json:"wroteAt,omitzero"`
	// Ending is why it stops early, once it has decided to.
	Ending string `json:"ending,omitempty"`
	// Obstacle is what keeps it waiting, and Cause the latest error behind that.
	Obstacle string  `json:"lack,omitempty"`
	Cause    string  `json:"cause,omitempty"`
	Retry    Backoff `json:"trouble,omitzero"`
	// NoReplay is why the destination cannot be replayed on, once a job has found that.
	NoReplay string `json:"noReplay,omitempty"`

	// Only the first release set these. A rescue that it began has no Search, and so
	// starts over, which finds the workflows that it has moved too.
	Swept   bool   `json:"swept,omitempty"`
	Erred   int64  `json:"erred,omitempty"`
	Error   string `json:"error,omitempty"`
	Again   bool   `json:"again,omitempty"`
	Refusal string `json:"refusal,omitempty"`
}

// Running reports whether the rescue has begun and has no verdict yet.
func (r *Rescue) Running() bool { return r.Verdict == api.VerdictUnknown }

// Destination returns the build that workflows are about to be sent to, or "".
func (r *Rescue) Destination() string {
	if r.Running() && r.Counted {
		return r.To
	}
	return ""
}

// RescuePage is how many workflows one CountStranded reads.
const RescuePage = 50

// Search is what CountStranded asks visibility for.
type Search string

// The searches, in their order. What a rescue does to a workflow that one of them
// finds never makes a later one find it too.
const (
	// CountFirst counts what SearchOnSource will find.
	CountFirst Search = ""
	// SearchReset finds the runs of the bad build that this rescue has ended already.
	SearchReset Search = "Reset"
	// SearchMoved finds workflows that ran on the bad build and are pinned to another.
	SearchMoved Search = "Moved"
	// SearchOnSource finds those that are pinned to the bad build, or last ran on it.
	SearchOnSource Search = "OnSource"
	// SearchUpgraded finds auto-upgrade workflows that ran on it, and on another since.
	SearchUpgraded Search = "Upgraded"
	// SearchFirstTask finds those that have not got through a first task.
	SearchFirstTask Search = "FirstTask"
	// SearchUpgrading finds those that fail the task which would upgrade them.
	SearchUpgrading Search = "Upgrading"
	// CountLeft counts those that are still pinned to the bad build.
	CountLeft Search = "Left"
)

// RescueStep is how far a rescue is with one workflow.
type RescueStep string

// The steps, in their order.
const (
	// StepListed has only visibility's word that the rescue is about this workflow.
	StepListed RescueStep = ""
	// StepFound has the workflow's own.
	StepFound RescueStep = "Found"
	// StepSent has its next task go to the destination.
	StepSent RescueStep = "Sent"
	// StepReplayed has seen a worker there replay its history.
	StepReplayed RescueStep = "Replayed"
	// StepDone has its outcome.
	StepDone RescueStep = "Done"
)

// Tie is what kept a workflow on the bad build. It is empty if nothing did.
type Tie string

// The ties.
const (
	TiedByBehavior Tie = "Behavior"
	TiedByOverride Tie = "Override"
)

// Stranded is a workflow that a rescue is working on.
type Stranded struct {
	// ID is bytes, since JSON can make a text six times as long.
	ID     []byte     `json:"id"`
	RunID  string     `json:"runId,omitempty"`
	Search Search     `json:"search"`
	Step   RescueStep `json:"step,omitempty"`
	Tie    Tie        `json:"tie,omitempty"`
	// WasTried is true once its history has been replayed on the destination, or could not be.
	WasTried bool `json:"tried,omitempty"`
	// Attempt is the last attempt at its workflow task that may have run on the bad build.
	Attempt int32 `json:"attempt,omitempty"`
	// Outcome and Message are what the report says if nothing more is learned.
	Outcome api.RescueOutcome `json:"outcome,omitempty"`
	Message string            `json:"message,omitempty"`
	// Since is when the first job about it ended.
	Since time.Time `json:"since,omitzero"`
}

// RescueRequest is the input of CountStranded and RescueWorkflows.
type RescueRequest struct {
	Deployment string         `json:"deployment"`
	ID         int64          `json:"id"`
	From       string         `json:"from"`
	To         string         `json:"to"`
	Current    string         `json:"current,omitempty"`
	Mode       api.RescueMode `json:"mode"`
	Query      string         `json:"query,omitempty"`
	Reason     string         `json:"reason,omitempty"`
	Since      time.Time      `json:"since,omitzero"`
	// Search and Page are for CountStranded, and Workflows for RescueWorkflows.
	Search    Search     `json:"search,omitempty"`
	Page      []byte     `json:"page,omitempty"`
	Workflows []Stranded `json:"workflows,omitempty"`
	// Marker asks whether visibility shows the workflow's marker, before a count.
	Marker bool `json:"marker,omitempty"`
	// Replay is the destination, if workflows are to be replayed on it before they move. Serial is then the job's id.
	Replay *ReplayBuild `json:"replay,omitempty"`
	Serial int64        `json:"serial,omitempty"`
}

// Batch is the answer of CountStranded or RescueWorkflows.
type Batch struct {
	// Invalid is why Temporal rejects the query.
	Invalid string `json:"invalid,omitempty"`
	// Count is the answer to a count, or the number of rows that a search read.
	Count int64 `json:"count,omitempty"`
	// MarkerShown is true if visibility had the workflow's marker before the count.
	MarkerShown bool `json:"markerShown,omitempty"`
	// Workflows are those that a search found, or those of the request as they now stand.
	Workflows []Stranded `json:"workflows,omitempty"`
	NextPage  []byte     `json:"nextPage,omitempty"`
	// NoReplay is why none of them could be replayed.
	NoReplay string `json:"noReplay,omitempty"`

	// Only the first release's histories have these.
	Failed   int64    `json:"failed,omitempty"`
	Refusal  string   `json:"refusal,omitempty"`
	Examples []string `json:"examples,omitempty"`
	Erred    int64    `json:"erred,omitempty"`
	Error    string   `json:"error,omitempty"`
}
