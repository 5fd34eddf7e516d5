package api

import "time"

// Verdict is what the evidence says of a build.
type Verdict string

// The verdicts.
const (
	VerdictPass Verdict = "Pass"
	VerdictFail Verdict = "Fail"
	// VerdictNotEnoughEvidence lets a step end, unless [Health.MinSamples] is set.
	VerdictNotEnoughEvidence Verdict = "NotEnoughEvidence"
	// VerdictUnknown is a check that could not be made, or has not ended. It never
	// lets a step end, and never fails a build.
	VerdictUnknown Verdict = "Unknown"
)

// Measure is one thing that health is judged by. Later releases may add more.
type Measure string

// The measures.
const (
	// MeasureWorkflows is the workflows that failed or timed out, of those that started.
	MeasureWorkflows Measure = "workflows"
	// MeasureDuration is the workflows that did not finish in time, of those that are old enough to tell.
	MeasureDuration Measure = "duration"
	// MeasureUpgraded is [MeasureWorkflows] for older auto-upgrade workflows, of those that closed.
	MeasureUpgraded Measure = "upgradedWorkflows"
	// MeasureWorkflowTasks is the workflows whose task keeps failing.
	MeasureWorkflowTasks Measure = "workflowTasks"
	// MeasureActivities is the workflows with an activity that keeps failing, or for a
	// build that runs no workflows, its failed activity tasks.
	MeasureActivities Measure = "activities"
	// MeasureWorkers is lost workers, or a backlog that nobody takes from.
	MeasureWorkers Measure = "workers"
	// MeasureCheck is one of [Health.Checks].
	MeasureCheck Measure = "check"
)

// Sample is how many of a number of workflows went wrong.
type Sample struct {
	Failed int64 `json:"failed"`
	Total  int64 `json:"total"`
}

// Finding is the verdict of one measure, with the counts behind it.
type Finding struct {
	Measure Measure `json:"measure"`
	// Type is the workflow type that it is about, or empty for all of the build's work.
	Type    string  `json:"type,omitempty"`
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
	// New and Baseline are absent for a measure that compares nothing.
	New      *Sample `json:"new,omitempty"`
	Baseline *Sample `json:"baseline,omitempty"`
}

// HealthStatus is the last judgement of the target.
type HealthStatus struct {
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
	// Baseline is the build that it is compared with, empty for unversioned workers.
	Baseline string `json:"baseline"`
	// Closed is how many workflows have closed on the target.
	Closed   int64     `json:"closed"`
	Findings []Finding `json:"findings,omitempty"`
	// Examples are the ids of a few workflows that went wrong.
	Examples      []string  `json:"examples,omitempty"`
	LastCheckTime time.Time `json:"lastCheckTime"`
	// Types has up to 20 workflow types, those that matter most first.
	Types []TypeStatus `json:"types,omitempty"`
	// Unproven names up to 20 of the types that have yet to prove themselves on the target, and UnprovenCount counts them all.
	Unproven      []string `json:"unproven,omitempty"`
	UnprovenCount int      `json:"unprovenCount,omitempty"`
	// ProbationUntil is set while those are still judged, though the rollout is over.
	ProbationUntil time.Time `json:"probationUntil,omitzero"`
}

// TypeStatus is how one workflow type fares.
type TypeStatus struct {
	Type    string  `json:"type"`
	Verdict Verdict `json:"verdict"`
	// Message says what is wrong or unusual. It is empty if the counts say it all.
	Message  string     `json:"message,omitempty"`
	New      TypeCounts `json:"new"`
	Baseline TypeCounts `json:"baseline"`
	// Examples are the ids of a few workflows that went wrong on the target.
	Examples []string `json:"examples,omitempty"`
}

// TypeCounts is how the workflows of one type have turned out on one build. On a
// busy build they are a sample, unless something has gone wrong with the type.
type TypeCounts struct {
	Total int64 `json:"total"`
	// Finished have completed or continued as new, and Failed have failed or timed out.
	Finished int64 `json:"finished"`
	Failed   int64 `json:"failed"`
	// Late took too long or are overdue, and Stuck have a workflow task or an activity that keeps failing.
	Late  int64 `json:"late,omitempty"`
	Stuck int64 `json:"stuck,omitempty"`
	// UsualTime is the time within which half of the finished ones finished.
	UsualTime Duration `json:"usualTime,omitzero"`
}

// GateStatus is the gate of the latest rollout. Its verdict is unknown while it runs.
type GateStatus struct {
	WorkflowID string  `json:"workflowId"`
	Verdict    Verdict `json:"verdict"`
	Message    string  `json:"message,omitempty"`
}
