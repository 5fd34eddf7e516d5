package wire

import (
	"fmt"
	"slices"
	"time"
)

// WatchMemo is the key of the [Watch] in the workflow's memo.
const WatchMemo = "tenure.watch"

// Watch is what a workflow leaves in its memo for the watcher: how to look at the
// deployment, and what the workflow knows. The watcher wakes it if a look finds something else.
type Watch struct {
	// At is when it was written.
	At   time.Time   `json:"at,omitzero"`
	Look LookRequest `json:"look"`
	Seen Seen        `json:"seen"`
	// Routing, Queues and Stopped are for the reads that cover a whole namespace. Queues are those
	// of the current build. Stopped are the builds that have no workers, and no pinned workflow that is known of.
	Routing Routing   `json:"routing,omitzero"`
	Queues  []QueueID `json:"queues,omitempty"`
	Stopped []string  `json:"stopped,omitempty"`
	// Loads are the pools that may come to need another number of workers.
	Loads []LoadRequest `json:"loads,omitempty"`
	// Faulty are the parts of a look that show something wrong, whose end should be noticed soon.
	Faulty Parts `json:"faulty,omitempty"`
}

// Parts is a set of the parts of a look.
type Parts uint8

// The parts of a look.
const (
	// PartProviders lists the compute and validates it.
	PartProviders Parts = 1 << iota
	// PartVersions describes the deployment and counts open work.
	PartVersions
	// PartQueues examines the current build's task queues, and PartTasks the workflows whose tasks keep failing.
	PartQueues
	PartTasks
	// PartOutcomes surveys the workflow types that are on probation.
	PartOutcomes
	// PartLoads reads the queues of the pools that Tenure sizes, and PartSpare the heartbeats of the live ones.
	PartLoads
	PartSpare
)

// Has reports whether the set has any of the given parts.
func (p Parts) Has(parts Parts) bool { return p&parts != 0 }

// Seen has a digest of each part of a look. It covers what the workflow would act on, and no count
// or text that changes while a fault lasts. It is empty for a part that was not read.
type Seen struct {
	Providers string `json:"providers,omitempty"`
	Versions  string `json:"versions,omitempty"`
	Queues    string `json:"queues,omitempty"`
	Tasks     string `json:"tasks,omitempty"`
	Outcomes  string `json:"outcomes,omitempty"`
}

// VersionsDigest sums up a view, and the builds that pinned workflows or Schedules hold.
func VersionsDigest(view *View, held []string) string {
	lines := []string{fmt.Sprintf("%t %+v %q", view.Exists, view.Routing, view.Manager)}
	for _, record := range view.Records {
		lines = append(lines, fmt.Sprintf("%q is %s", record.BuildID, record.State))
	}
	for _, buildID := range held {
		lines = append(lines, fmt.Sprintf("%q is held", buildID))
	}
	return DigestOfLines(lines)
}

// TasksDigest says whether workflows fail their tasks that began to on the current build, and whether others do.
func TasksDigest(current, earlier bool) string { return fmt.Sprint(current, " ", earlier) }

// DigestOfLines sums up a set of lines, in whatever order they come.
func DigestOfLines(lines []string) string {
	return Digest(fmt.Appendf(nil, "%q", slices.Sorted(slices.Values(lines))))
}
