package plan

import (
	"reflect"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/buildid"
	"github.com/tenure/tenure/internal/plan/builds"
	"github.com/tenure/tenure/internal/plan/checks"
	"github.com/tenure/tenure/internal/plan/deletion"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/health"
	"github.com/tenure/tenure/internal/plan/notify"
	"github.com/tenure/tenure/internal/plan/probe"
	"github.com/tenure/tenure/internal/plan/replays"
	"github.com/tenure/tenure/internal/plan/rescue"
	"github.com/tenure/tenure/internal/plan/rollout"
	"github.com/tenure/tenure/internal/plan/routing"
	"github.com/tenure/tenure/internal/plan/serving"
	"github.com/tenure/tenure/internal/plan/version"
	"github.com/tenure/tenure/internal/plan/wire"
)

// deployment is the machines of one deployment, and the little that belongs to none of them.
type deployment struct {
	name   string
	format int
	// spec is nil until the first apply. It is replaced, and never changed in place.
	spec         *api.Spec
	specWarnings []string
	// sequence is the highest request sequence that was accepted, and requests are the last accepted ids.
	sequence  *int64
	requests  []wire.SeenRequest
	reset     wire.Reset
	freeze    wire.Freeze
	ownership wire.Ownership
	// watch is the digest of what the memo has for the watcher.
	watch string

	routing  routing.Router
	rollout  *rollout.Rollout
	versions *version.Set
	builds   *builds.History
	health   *health.Judge
	replays  *replays.Runner
	checks   *checks.Runner
	rescue   *rescue.Rescue
	deletion *deletion.Deletion
	serving  *serving.Monitor
	probe    *probe.Prober
	notify   *notify.Notifier
}

func load(s *wire.State, fx *effects.Effects) deployment {
	return deployment{
		name: s.Name, format: s.Format, spec: s.Spec, specWarnings: s.SpecWarnings, sequence: s.Sequence, requests: slices.Clip(s.Requests),
		reset: s.Reset, freeze: s.Freeze, ownership: s.Ownership, watch: s.Watch,
		routing: routing.Load(s, fx), rollout: rollout.Load(s, fx), versions: version.Load(s, fx), builds: builds.Load(s),
		health: health.Load(s, fx), checks: checks.Load(s, fx), rescue: rescue.Load(s, fx), deletion: deletion.Load(s, fx),
		serving: serving.Load(s, fx), probe: probe.Load(s, fx), notify: notify.Load(s, fx), replays: replays.Load(s, fx),
	}
}

// turn is a deployment while it decides, with what holds for this turn only.
type turn struct {
	deployment
	fx            *effects.Effects
	env           Env
	historyEvents int
	// outage is how long the control plane has just been down.
	outage time.Duration
	// lookNow is true if a probe command or the watcher asks for a look at once.
	lookNow bool
	// reported are the loads that the watcher has sent with its signal.
	reported []wire.Load
	// workers is a look at a build's workers that ended in this turn. It is never stored,
	// so the routing write that it allows starts in this turn or not at all.
	workers *rollout.Look
	// anew is true if a new deployment has taken the place of a deleted one, and renew if the run should continue as new.
	anew, renew bool
}

func begin(s *wire.State, env Env, in wire.Input) *turn {
	fx := effects.Load(s, in.Now, in.Closing, env.Notify)
	return &turn{deployment: load(s, fx), fx: fx, env: env, historyEvents: in.HistoryEvents}
}

// store returns the state as it is now.
func (t *turn) store() *wire.State {
	s := &wire.State{
		Core: wire.Core{
			Name: t.name, Format: t.format, SpecWarnings: t.specWarnings, Sequence: t.sequence,
			Reset: t.reset, Freeze: t.freeze, Ownership: t.ownership, Watch: t.watch, Deletion: *t.deletion.Stored(),
		},
		Spec: t.spec, Requests: t.requests, Rollout: t.rollout.Stored(), Rescue: *t.rescue.Stored(),
	}
	for _, part := range []interface{ Store(*wire.State) }{t.fx, t.routing, t.versions, t.builds, t.health, t.replays, t.checks, t.serving, t.probe, t.notify} {
		part.Store(s)
	}
	return s
}

// end returns the decision of a turn that began with the given state.
func (t *turn) end(before *wire.State, answers []wire.Answer) wire.Decision {
	if t.spec != before.Spec && t.spec != nil {
		t.specWarnings, t.ownership.Differs = buildid.Warnings(t.spec.Compute), differsFromOwners(t)
	}
	after, decision := t.store(), t.fx.Decision()
	decision.Watch = t.updateWatch(after)
	decision.Change, decision.Answers, decision.Renew = before.ChangeTo(after, t.anew), answers, t.renew
	decision.Marker = !after.Marker.Written.Equal(before.Marker.Written)
	if next := memo(after); decision.Marker || decision.Watch != nil || !reflect.DeepEqual(memo(before), next) {
		decision.Memo = next
	}
	return decision
}

// startOver replaces the deployment with one that has had no command, and has these versions and marks.
func (t *turn) startOver(versions *version.Set, marks []wire.Mark) {
	fresh := wire.New(t.name, t.fx.Now)
	fresh.Format, fresh.Reset, fresh.View, fresh.Builds.Marks = wire.Format, t.reset, t.view(), marks
	t.deployment, t.fx.Log = load(fresh, t.fx), effects.LoadLog(fresh, t.fx.Now, t.env.Notify)
	t.versions = versions
}

// view returns the last view of Temporal, or nil before the first.
func (t *turn) view() *wire.View { return t.routing.Known.View() }

// isEmpty reports whether there has never been anything to look after.
func (t *turn) isEmpty() bool { return t.spec == nil && t.view() == nil && t.versions.Len() == 0 }

// sentAt is when the command in hand counts as sent. Temporal does not tell a workflow
// that. One that is read after an outage may have waited for all of it, and must not
// overrule what a person did through Temporal meanwhile.
func (t *turn) sentAt() time.Time { return t.fx.Now.Add(-t.outage) }

// lookAtAll has every retirement weighed again.
func (t *turn) lookAtAll() { t.versions.LookAtAll(t.versionFacts()) }

// cancelReads drops every job that can be dropped half-way. A probe among them is asked for again.
func (t *turn) cancelReads() {
	if t.fx.Busy(wire.LaneProbe) {
		t.probe.Request()
	}
	for _, lane := range t.fx.Lanes() {
		if t.fx.Job(lane).Kind.OnlyReads() {
			t.fx.Cancel(lane)
		}
	}
}

// beginRollout supersedes the present rollout with one of the spec's build.
func (t *turn) beginRollout(start rollout.Start) {
	start.Target = t.spec.BuildID
	// A change to the workers of a build that is on probation does not end that.
	if start.Target == t.rollout.Target() && t.rollout.Phase() == rollout.Ready && t.health.IsOnProbation() {
		start.Direct = true
	} else {
		t.health.NewRollout()
	}
	t.rollout.Begin(start)
	t.versions.Get(start.Target).ClearFault()
}

// usualStart is how a command begins a rollout of the spec's build. Going back to one that was Ready skips the replay, the gate and the steps.
func (t *turn) usualStart() rollout.Start {
	return rollout.Start{Direct: t.versions.Get(t.spec.BuildID).Stored().WasReady, AssertedAt: t.sentAt()}
}

// giveUp has the target's traffic withdrawn, and marks the build if the failure is its own.
func (t *turn) giveUp(failure wire.Failure) {
	if mark := t.rollout.GiveUp(failure, t.view()); mark != "" {
		t.builds.Mark(t.rollout.Target(), mark)
	}
	t.health.EndProbation()
}

// noteCurrent remembers a build as one to roll back to, if Tenure has the settings to rebuild it from.
func (t *turn) noteCurrent(buildID string) {
	if v := t.versions.Get(buildID).Stored(); v != nil && v.Settings != "" {
		// Only going back is fast, so the builds that came after this one are not gone back to.
		for _, left := range t.builds.Past()[:max(0, slices.Index(t.builds.Past(), buildID))] {
			if v := t.versions.Get(left); v != nil && left != t.rollout.Target() {
				v.MarkLeft()
			}
		}
		t.builds.NoteCurrent(buildID, wire.Policy(t.spec).Retire.Keep)
	}
}

// followCompute keeps the live spec true to its version, whose settings have changed.
func (t *turn) followCompute(buildID string) {
	if t.spec != nil && t.spec.BuildID == buildID {
		spec := *t.spec
		spec.Compute = *t.versions.ComputeOf(buildID)
		t.spec = &spec
	}
}
