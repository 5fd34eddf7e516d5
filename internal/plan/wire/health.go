package wire

import (
	"time"

	"github.com/tenure/tenure/api"
)

// Health is what is known of how the latest rollout's target fares.
type Health struct {
	// Since is when the target got its first traffic, from Baseline.
	Since    time.Time `json:"since,omitzero"`
	Baseline string    `json:"baseline,omitempty"`
	// From is since when the target's workflows count, and RecordUntil up to when the baseline's
	// are its record. Each stands for Since while it is zero.
	From        time.Time `json:"from,omitzero"`
	RecordUntil time.Time `json:"recordUntil,omitzero"`
	// QueuedUntil is when work last had to queue for want of capacity. What began before is not late.
	QueuedUntil time.Time `json:"queuedUntil,omitzero"`
	// These are for a build that runs no workflows. Record is what the baseline's workers had counted at
	// the first look, Base what is no longer held against either build, and Latest is from the last look.
	Record *Measures  `json:"record,omitempty"`
	Base   TaskTotals `json:"base,omitzero"`
	Latest TaskTotals `json:"latest,omitzero"`

	// LookedAt is when the last look began. The fields below it come from that look.
	LookedAt time.Time        `json:"lookedAt,omitzero"`
	Findings []api.Finding    `json:"findings,omitempty"`
	Closed   int64            `json:"closed,omitempty"`
	Examples []string         `json:"examples,omitempty"`
	Types    []api.TypeStatus `json:"types,omitempty"`
	Proof    Proof            `json:"proof,omitzero"`
	// Seen is [Traffic.Digest]. Outdated is true once a probe has found another.
	Seen     string `json:"seen,omitempty"`
	Outdated bool   `json:"outdated,omitempty"`
	// Worse are the measures in which the target was worse, and SuspectSince is
	// set while it may be in any.
	Worse        []api.Measure `json:"accused,omitempty"`
	SuspectSince time.Time     `json:"suspectSince,omitzero"`
	LostSince    time.Time     `json:"lostSince,omitzero"`

	// Outcomes has the last run of each workflow check.
	Outcomes []CheckOutcome `json:"outcomes,omitempty"`
	// Answered has a digest of each Prometheus query that has had an answer.
	Answered []string    `json:"answered,omitempty"`
	Stage    HealthStage `json:"stage,omitzero"`

	// Doubt and Outage are replaced, and never changed in place.
	Doubt  *Doubt  `json:"doubt,omitempty"`
	Outage *Outage `json:"outage,omitempty"`
	// Trial says what the baseline did with the work that went wrong on a target which has failed.
	Trial string `json:"trial,omitempty"`
	// Blips counts the troubles that passed by themselves, the last of them at BlipAt.
	Blips  int       `json:"blips,omitempty"`
	BlipAt time.Time `json:"blipAt,omitzero"`
	// These two are set while the rollout is over and the types that are unproven are still judged.
	ProbationSince time.Time `json:"probationSince,omitzero"`
	ProbationUntil time.Time `json:"probationUntil,omitzero"`
	// OpenUpgraded is [Evidence.OpenUpgraded], or nil if it has not been read since the doubt arose.
	OpenUpgraded *int64 `json:"openUpgraded,omitempty"`
}

// Doubt is evidence against the target that may yet turn out to be an outage's.
type Doubt struct {
	// Comparison is as it was when the doubt arose, and Finding says so in words.
	Comparison Comparison  `json:"comparison"`
	Finding    api.Finding `json:"finding"`
	// LeftAt is when the target lost its traffic, or zero while it has some.
	LeftAt time.Time `json:"leftAt,omitzero"`
	// Stays is why the traffic stays on the target, if it does.
	Stays string `json:"stays,omitempty"`
}

// Outage is trouble that both builds have alike.
type Outage struct {
	Message string `json:"message"`
	// OfWorkers is true if neither has workers that take tasks. SeenAt is the last look that showed it.
	OfWorkers bool      `json:"ofWorkers,omitempty"`
	SeenAt    time.Time `json:"seenAt"`
}

// HealthStage is what holds for the present step, or the bake.
type HealthStage struct {
	Since time.Time `json:"since,omitzero"`
	// Overdue is since when its hold has been over, and Cleared true once health let it end.
	Overdue time.Time `json:"overdue,omitzero"`
	Cleared bool      `json:"cleared,omitempty"`
}

// HealthRequest is the input of CheckHealth.
type HealthRequest struct {
	Deployment string     `json:"deployment"`
	Version    VersionRef `json:"version"`
	// Baseline is the build to compare with, or empty for unversioned workers.
	Baseline string `json:"baseline,omitempty"`
	// Since is when the version got its first traffic, and Age how long ago that is.
	Since time.Time     `json:"since"`
	Age   time.Duration `json:"age"`
	// WantRecord is true if Record has yet to be read.
	WantRecord bool     `json:"wantRecord,omitempty"`
	Queries    []string `json:"queries,omitempty"`
	// Only release v0.1.0 set Decisive.
	Decisive bool `json:"decisive,omitempty"`

	// These are as in [Health].
	From        time.Time  `json:"from,omitzero"`
	RecordUntil time.Time  `json:"recordUntil,omitzero"`
	QueuedUntil time.Time  `json:"queuedUntil,omitzero"`
	Record      api.Sample `json:"record,omitzero"`
	Base        TaskTotals `json:"base,omitzero"`
	// BaselineVersion says where the baseline's workers run.
	BaselineVersion VersionRef `json:"baselineVersion,omitzero"`
	// Percent is the version's share of the traffic.
	Percent float32 `json:"percent,omitempty"`
	// Policy has no checks.
	Policy api.Health `json:"policy,omitzero"`
	// OnProbation leaves out the workers, and the types in Proven.
	OnProbation bool     `json:"onProbation,omitempty"`
	Proven      []string `json:"proven,omitempty"`
	// Doubt, if set, is all that the look is about.
	Doubt *Doubt `json:"doubt,omitempty"`
}

// Now returns the moment at which the look counts as taken.
func (r *HealthRequest) Now() time.Time { return r.Since.Add(r.Age) }

// Measures are one build's failures, of all types together. Only release v0.1.0 set Upgraded and WorkflowTasks.
type Measures struct {
	Workflows     api.Sample `json:"workflows,omitzero"`
	Upgraded      api.Sample `json:"upgraded,omitzero"`
	WorkflowTasks api.Sample `json:"workflowTasks,omitzero"`
	Activities    api.Sample `json:"activities,omitzero"`
}

// Traffic is one look at how a build fares. A part that could not be read says
// so and spoils no other part.
type Traffic struct {
	// Error is why the measures are missing.
	Error string `json:"error,omitempty"`
	// New and Old have the workflows of each build. For one that runs none, they have what its workers have counted.
	New    Measures `json:"new,omitzero"`
	Old    Measures `json:"old,omitzero"`
	Closed int64    `json:"closed,omitempty"`
	// Evidence is nil in an answer of release v0.1.0, which set the three fields after it.
	Evidence   *Evidence `json:"evidence,omitempty"`
	Record     *Measures `json:"record,omitempty"`
	Examples   []string  `json:"examples,omitempty"`
	Uncompared bool      `json:"uncompared,omitempty"`
	// Digest sums up what a workflow would act on during a probation.
	Digest string `json:"digest,omitempty"`

	Workers Liveness `json:"workers,omitzero"`
	// Answers has one entry for each of the request's queries.
	Answers []QueryAnswer `json:"answers,omitempty"`
}

// Liveness is what shows whether a build's workers take their tasks.
type Liveness struct {
	Error   string          `json:"error,omitempty"`
	Compute *Compute        `json:"compute,omitempty"`
	Queues  []QueueActivity `json:"queues,omitempty"`
	// BaselineDown is true if the baseline has no live worker. It is looked into only if the build seems to have none.
	BaselineDown bool `json:"baselineDown,omitempty"`
}

// QueueActivity is what goes on at one of a build's task queues.
type QueueActivity struct {
	QueueID
	// Waiting is the age of the oldest task in its backlog.
	Waiting time.Duration `json:"waiting,omitempty"`
	// Polled is true if a live worker of the build polls it, and Beating if one
	// that serves it has sent a heartbeat.
	Polled  bool `json:"polled,omitempty"`
	Beating bool `json:"beating,omitempty"`
	// JustPolled is true after a poll within [StallTime].
	JustPolled bool `json:"justPolled,omitempty"`
}

// StallTime is how long a backlog must wait, with no poll, to be more than a queue.
const StallTime = 20 * time.Second

// QueryAnswer is what Prometheus said to one query.
type QueryAnswer struct {
	Error string `json:"error,omitempty"`
	// Series counts those that have a number. Lowest and Highest are their extremes.
	Series  int     `json:"series,omitempty"`
	Lowest  float64 `json:"lowest,omitempty"`
	Highest float64 `json:"highest,omitempty"`
}
