package wire

import (
	"time"

	"github.com/tenure/tenure/api"
)

// Wake is the signal by which the watcher tells a workflow that something has
// changed. It is not a command: it brings an early probe. Its argument, if it has one, lists each [Load] that is news.
const Wake = "tenure.wake"

// Input is all that happened since the last turn.
type Input struct {
	Now      time.Time
	Results  []Result
	Commands []Command
	// Last is when the turn before was taken, and Due when it asked for this one.
	// For the first turn of a run, both are when the run began.
	Last, Due time.Time
	// Closing is true when continue-as-new is due.
	Closing bool
	// HistoryEvents is the length of this run's history.
	HistoryEvents int
	// ResetRun is this run's id if a reset or a retry began it, and else empty.
	ResetRun string
}

// Command is a signal or an update as it arrived.
type Command struct {
	Name api.Command
	// Argument is JSON, or empty.
	Argument []byte
	// Unreadable says why the argument could not be decoded as far as JSON.
	Unreadable string
	// Update is true if the sender waits for the answer.
	Update bool
}

// Decision is the outcome of a turn.
type Decision struct {
	Change Change `json:"change"`
	// Answers has one entry for each of the input's commands.
	Answers []Answer `json:"answers,omitempty"`
	// Cancel has the ids of jobs whose result is no longer wanted.
	Cancel []int64 `json:"cancel,omitempty"`
	// Start has the lanes that hold a new job once the change is applied.
	Start []Lane `json:"start,omitempty"`
	// WakeAt is when to take a turn if nothing happens before. Zero is never.
	WakeAt time.Time `json:"wakeAt,omitzero"`
	// Memo is nil if the workflow's memo stays as it is.
	Memo *Memo `json:"memo,omitempty"`
	// Watch is written with the memo, unless it is nil.
	Watch *Watch `json:"watch,omitempty"`
	// Marker is true if the state's [Marker] is to be written with the memo.
	Marker bool `json:"marker,omitempty"`
	// Renew is true if the run should continue as new.
	Renew bool `json:"renew,omitempty"`
	// Done is true when the workflow has nothing left to do, for good.
	Done bool `json:"done,omitempty"`
}

// Answer is a receipt or a refusal.
type Answer struct {
	Receipt api.Receipt  `json:"receipt,omitzero"`
	Refusal *api.Refusal `json:"refusal,omitempty"`
}

// Memo is what the workflow keeps under [protocol.SummaryMemo], where a listing shows
// it without waking the workflow: the summary, and what the gauges need beside
// that. It holds no clock, so it stays the same while the deployment is idle.
type Memo struct {
	api.Summary
	// VersionStates counts the versions in each state.
	VersionStates map[api.VersionState]int `json:"versionStates,omitempty"`
	// InvalidCount counts the versions that fail validation.
	InvalidCount int `json:"invalidCount,omitempty"`
	// Degraded is true while the current build cannot do some of its work, whatever the phase.
	Degraded bool `json:"degraded,omitempty"`
	// BlockedSince is when the longest wait of a retirement began, of those that
	// the spec does not ask for.
	BlockedSince time.Time `json:"blockedSince,omitzero"`
}
