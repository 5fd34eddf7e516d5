package api

const (
	defaultMaxWorkflows = 500
	// MostReplayed is the highest value of [Replay.MaxWorkflows].
	MostReplayed = 10000
)

// Replay is the policy for trying a build, before it gets traffic, on the histories of the open
// workflows that it would inherit.
type Replay struct {
	// Enabled says whether rollouts and rescues replay workflows.
	//
	//schema:default true
	Enabled *bool `json:"enabled,omitempty"`
	// MaxWorkflows limits how many are replayed.
	//
	//schema:default defaultMaxWorkflows
	//schema:minimum 1
	//schema:maximum MostReplayed
	MaxWorkflows *int `json:"maxWorkflows,omitempty"`
}

// WithDefaults returns a copy in which every field is set.
func (r Replay) WithDefaults() Replay {
	return Replay{Enabled: orDefault(r.Enabled, true), MaxWorkflows: orDefault(r.MaxWorkflows, defaultMaxWorkflows)}
}

func (r Replay) validate(f *faults) {
	if n := r.MaxWorkflows; n != nil && (*n < 1 || *n > MostReplayed) {
		f.addf("rollout.replay.maxWorkflows", "is %d; use a number from 1 to %d, or set enabled: false to replay nothing", *n, MostReplayed)
	}
}

// ReplayStatus is what came of replaying open workflows on a build.
type ReplayStatus struct {
	// Verdict is Unknown while it runs, and NotEnoughEvidence if none broke and some could not be checked.
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
	// Open is how many workflows the build would inherit. The counts are of those that were chosen.
	Open int64 `json:"open"`
	ReplayCounts
	// Types has the same counts for each workflow type, those that broke first.
	Types []ReplayedType `json:"types,omitempty"`
	// Breaks and EarlierBreaks are examples of Broken and of BrokenBefore, with one of each type before a second of any.
	Breaks        []ReplayBreak `json:"breaks,omitempty"`
	EarlierBreaks []ReplayBreak `json:"earlierBreaks,omitempty"`
	// Gaps say why workflows were not checked.
	Gaps []ReplayGap `json:"gaps,omitempty"`
}

// ReplayCounts counts workflows by what their replay showed.
type ReplayCounts struct {
	Passed int `json:"passed"`
	Broken int `json:"broken"`
	// BrokenBefore cannot be replayed by the current build either, and so are no evidence.
	BrokenBefore int `json:"brokenBefore"`
	NotChecked   int `json:"notChecked"`
}

// Replayed returns how many gave an answer that could be read.
func (c ReplayCounts) Replayed() int { return c.Passed + c.Broken + c.BrokenBefore }

// ReplayedType is the part of a replay that is about one workflow type.
type ReplayedType struct {
	Type string `json:"type"`
	ReplayCounts
}

// ReplayBreak is a workflow that a build would break.
type ReplayBreak struct {
	WorkflowID string `json:"workflowId"`
	RunID      string `json:"runId"`
	Type       string `json:"type"`
	// Event and EventType are the event that does not replay, or if the SDK does not say which, the first that its workflow task wrote.
	// Event is 0 if that task was not found.
	Event     int64  `json:"event,omitempty"`
	EventType string `json:"eventType,omitempty"`
	// Message is the SDK's, without any of the workflow's data.
	Message string `json:"message"`
}

// ReplayGap is one reason for which workflows were not checked.
type ReplayGap struct {
	Workflows int    `json:"workflows"`
	Why       string `json:"why"`
	// Example is the id of one of them.
	Example string `json:"example"`
}
