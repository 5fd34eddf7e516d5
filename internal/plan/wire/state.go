package wire

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
)

// Format is the newest form of the state that this release understands. A state
// begins in format 1, and is raised only by a decision that an earlier release must
// not misread: format 2 is for a freeze, a [Reset] and [Change.Anew].
const Format = 2

// State is all that a deployment's workflow knows.
//
// The machines share its slices and inner pointers, so whatever one of those refers
// to is replaced and never changed in place.
type State struct {
	Core `json:"core"`
	// Spec has its defaults filled in. It is nil until the first apply.
	Spec    *api.Spec `json:"spec,omitempty"`
	Rollout Rollout   `json:"rollout,omitzero"`
	Health  Health    `json:"health,omitzero"`
	Rescue  Rescue    `json:"rescue,omitzero"`
	Builds  Builds    `json:"builds"`
	// View is Temporal's side as last seen, or nil before the first look.
	View     *View               `json:"view,omitempty"`
	Versions map[string]*Version `json:"versions,omitempty"`
	Settings Settings            `json:"settings,omitempty"`
	Jobs     map[Lane]*Job       `json:"jobs,omitempty"`
	Events   []api.Event         `json:"events,omitempty"`
	Requests []SeenRequest       `json:"requests,omitempty"`
}

// Core is the small part of the state that most turns change.
type Core struct {
	Format   int    `json:"format"`
	Name     string `json:"name"`
	Revision int64  `json:"revision,omitempty"`
	// Sequence is the highest request sequence that was accepted.
	Sequence *int64 `json:"sequence,omitempty"`
	// NextJob is the id of the next job. Ids order reads against writes: a job
	// with a higher id started later.
	NextJob   int64     `json:"nextJob,omitempty"`
	Headline  Headline  `json:"report,omitzero"`
	Router    Router    `json:"router,omitzero"`
	Probe     Probe     `json:"probe,omitzero"`
	Deletion  Deletion  `json:"deletion,omitzero"`
	Runs      []Run     `json:"runs,omitempty"`
	Replays   Replays   `json:"replays,omitzero"`
	Webhook   Webhook   `json:"webhook,omitzero"`
	Marker    Marker    `json:"marker,omitzero"`
	Reset     Reset     `json:"reset,omitzero"`
	Serving   Serving   `json:"serving,omitzero"`
	Freeze    Freeze    `json:"freeze,omitzero"`
	Ownership Ownership `json:"ownership,omitzero"`
	// Watch is the digest of the [Watch] that the memo has.
	Watch string `json:"watch,omitempty"`
	// LeftQueues is the warning about task queues that a rollback left behind.
	LeftQueues string `json:"leftQueues,omitempty"`
	// SpecWarnings are kept, since finding them takes decoding the compute settings.
	SpecWarnings []string `json:"specWarnings,omitempty"`
}

// Headline is the head of the status.
type Headline struct {
	Phase   api.Phase  `json:"phase"`
	Reason  api.Reason `json:"reason"`
	Message string     `json:"message"`
	Since   time.Time  `json:"since"`
	// Fault is the message without the error's text, if it ends with one.
	Fault string `json:"fault,omitempty"`
}

// Builds is what outlives a build's version.
type Builds struct {
	// Past are the builds that were current, newest first, the present one too.
	Past  []string `json:"past,omitempty"`
	Marks []Mark   `json:"marks,omitempty"`
	// Unproven are the builds that have had traffic, or are about to, and have not come through their bake.
	Unproven []string `json:"unproven,omitempty"`
	Stayed   Stayed   `json:"stayed,omitzero"`
	// Unread is true until the [Note] of an earlier workflow has been looked for. Noted says which
	// note Temporal has, and Places are those that an earlier workflow had compute in.
	Unread bool    `json:"unread,omitempty"`
	Noted  Noted   `json:"noted,omitzero"`
	Places []Place `json:"places,omitempty"`
}

// Stayed is the last build that failed on probation and kept its traffic, since going back could have done more harm.
type Stayed struct {
	BuildID string `json:"buildId"`
	Fault   Fault  `json:"fault"`
}

// Mark keeps a build from being rolled out until a person retries it.
type Mark struct {
	BuildID string `json:"buildId"`
	// Why follows the build id in a sentence: "was aborted".
	Why string `json:"why"`
}

// SeenRequest remembers an accepted request, so that a repeat changes nothing.
type SeenRequest struct {
	Digest   string `json:"id"`
	Revision int64  `json:"revision"`
	Rollout  int64  `json:"rollout,omitempty"`
	Event    int64  `json:"event,omitempty"`
}

// Reset is the last time that the workflow was taken back.
type Reset struct {
	// Run is the id of the run that this began.
	Run string `json:"run"`
	// Holds is true until a person says what should be live.
	Holds bool `json:"holds,omitempty"`
	// Settled is true once Temporal has been looked at, and has no old command left to send.
	Settled bool `json:"settled,omitempty"`
	// Routing is what the state remembered.
	Routing Routing `json:"routing,omitzero"`
}

// Ownership is what the last apply that named an owner left behind.
type Ownership struct {
	Owner api.Owner `json:"owner"`
	// Spec is the digest of the live spec after that apply. Differs is true while the live spec has another.
	Spec    string `json:"spec"`
	Differs bool   `json:"differs,omitempty"`
}

// Freeze keeps every rollout but a rollback from getting traffic. It outlasts rollouts, and ends with a resume.
type Freeze struct {
	By    string    `json:"by,omitempty"`
	Since time.Time `json:"since"`
}

// Holds reports whether the deployment is frozen.
func (f Freeze) Holds() bool { return !f.Since.IsZero() }

// Marker is how far the visibility store is known to have got.
type Marker struct {
	// Written is when the last marker was written, and Shown when the last one that
	// the store has shown was.
	Written time.Time `json:"written,omitzero"`
	Shown   time.Time `json:"shown,omitzero"`
	// Barrier is the lowest id of a job that began after the store showed it.
	Barrier int64 `json:"barrier,omitempty"`
}

// IsAwaited reports whether the visibility store has yet to show the last marker.
func (m Marker) IsAwaited() bool { return m.Written.After(m.Shown) }

// MarkerMemo is the key of the marker in the workflow's memo.
const MarkerMemo = "tenure.marker"

// Probe says when the next probe is due.
type Probe struct {
	LastAt time.Time `json:"lastAt,omitzero"`
	// Wanted is true if a probe should run without waiting for the interval.
	Wanted bool `json:"wanted,omitempty"`
	// CountsAll is true if the wanted probe must count the sleeping versions too.
	CountsAll bool `json:"countsAll,omitempty"`
	// SkippingSince is when probes began to leave out the sleeping versions. It is zero if the last one counted them.
	SkippingSince time.Time `json:"skippingSince,omitzero"`
	// PutOffTo is set while a probe that an outage made late waits for its next slot.
	PutOffTo time.Time `json:"putOffTo,omitzero"`
	Retry    Backoff   `json:"trouble,omitzero"`
	// Seen sums up what the last probe found of the providers and the queues.
	Seen Seen `json:"seen,omitzero"`
}

// Webhook is how far the events have been sent. They are their own outbox, so a
// dead endpoint makes the state no larger.
type Webhook struct {
	// Done is the sequence number of the last event that was sent or given up.
	Done  int64   `json:"done,omitempty"`
	Retry Backoff `json:"trouble,omitzero"`
}

// New returns the state of a deployment that has had no command.
func New(name string, now time.Time) *State {
	return &State{Core: Core{
		Format: 1,
		Name:   name,
		// Providers compare job ids across workflows, so a workflow that replaces
		// a terminated one must begin above where that one stopped.
		NextJob: now.UnixMicro(),
		Headline: Headline{
			Phase: api.PhaseStarting, Reason: api.ReasonNoSpec, Since: now.UTC(),
			Message: "waiting for a spec: send one with `tenure apply`",
		},
	}}
}

// CheckFormat refuses a state that a newer release wrote.
func (s *State) CheckFormat() error {
	if s.Format < 1 || s.Format > Format {
		return fmt.Errorf("the state of deployment %q has format %d, and this release of Tenure reads formats up to %d: run the release that wrote it, or a later one",
			s.Name, s.Format, Format)
	}
	return nil
}

// Policy returns the spec, or the defaults if there is none. A deployment has no spec
// while it has only versions that set-compute-provider made.
func Policy(spec *api.Spec) api.Spec {
	if spec != nil {
		return *spec
	}
	//workflowcheck:ignore An empty spec has no settings to decode.
	return api.Spec{}.WithDefaults()
}

// LiveSpec returns the spec, or nil if there is none or the deployment is deleted.
func (s *State) LiveSpec() *api.Spec {
	if s.Deletion.Gone {
		return nil
	}
	return s.Spec
}

// EventsAfter returns the events whose sequence number is above seq.
func (s *State) EventsAfter(seq int64) []api.Event {
	events := []api.Event{}
	for _, event := range s.Events {
		if event.Seq > seq {
			events = append(events, event)
		}
	}
	return events
}

// SortedVersions returns the managed versions, oldest first.
func (s *State) SortedVersions() []*Version {
	list := make([]*Version, 0, len(s.Versions))
	//workflowcheck:ignore The list is sorted below.
	for _, v := range s.Versions {
		list = append(list, v)
	}
	slices.SortFunc(list, func(a, b *Version) int {
		return cmp.Or(a.Added.Compare(b.Added), cmp.Compare(a.BuildID, b.BuildID))
	})
	return list
}

// MarkOf returns why the build is marked, or "" if it is not.
func (b Builds) MarkOf(buildID string) string {
	for _, mark := range b.Marks {
		if mark.BuildID == buildID {
			return mark.Why
		}
	}
	return ""
}

// IsGood reports whether a build is unmarked, and has come through its bake or was not to be judged.
func (b Builds) IsGood(buildID string) bool {
	return b.MarkOf(buildID) == "" && !slices.Contains(b.Unproven, buildID)
}

// NotifyTime is how long after its event a notification is still sent.
const NotifyTime = time.Hour
