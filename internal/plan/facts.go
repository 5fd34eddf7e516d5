package plan

import (
	"time"

	"github.com/tenure/tenure/internal/plan/checks"
	"github.com/tenure/tenure/internal/plan/deletion"
	"github.com/tenure/tenure/internal/plan/health"
	"github.com/tenure/tenure/internal/plan/replays"
	"github.com/tenure/tenure/internal/plan/rescue"
	"github.com/tenure/tenure/internal/plan/rollout"
	"github.com/tenure/tenure/internal/plan/serving"
	"github.com/tenure/tenure/internal/plan/version"
	"github.com/tenure/tenure/internal/plan/wire"
)

// This file is all that one machine learns of another. Nothing here changes anything.

func (t *turn) versionFacts() *version.Facts {
	r, phase, d := t.rollout.Stored(), t.rollout.Phase(), t.deletion.Stored()
	f := &version.Facts{
		Deployment: t.name, View: t.view(), Policy: wire.Policy(t.spec), MaxVersions: t.env.MaxVersions,
		Serving: []string{t.deletion.Restores()}, Warm: []string{t.deletion.Restores(), t.rescue.Destination()},
		RescueTo: t.rescue.Destination(), RescueFrom: t.rescue.MayPutBackOn(),
		Retriable: []string{r.Target, r.From}, Past: t.builds.Past(), PropagatingUntil: t.routing.Known.PropagatingUntil(),
		Deleting: d.Committed, Forced: d.Forced(), Deleted: d.Gone, AfterReset: t.reset.Holds,
	}
	if f.View != nil {
		f.Serving = append(f.Serving, f.View.Current, f.View.Ramping)
	}
	if write := t.routing.Known.PendingWrite(); write != nil {
		f.Serving = append(f.Serving, write.BuildID)
	}
	if phase.IsLive() {
		f.Warm = append(f.Warm, r.Target, r.Fallback)
	}
	if phase.IsLive() && !d.Committed {
		if !f.Serves(r.Fallback) {
			f.IdleFallback = r.Fallback
		}
		f.Serving = append(f.Serving, r.Fallback)
	}
	if phase != rollout.Failed && !d.Committed {
		f.Target = r.Target
	}
	if phase.IsArriving() && !d.Asked {
		f.Arriving = r.Target
	}
	return f
}

// rolloutFacts needs a view.
func (t *turn) rolloutFacts() *rollout.Facts {
	r, versions := t.rollout.Stored(), t.versionFacts()
	f := &rollout.Facts{
		Deployment: t.name, Spec: t.spec, View: t.view(), SeenSinceStart: t.routing.Known.SeenSince(r.FirstJob), Propagated: t.routing.Known.HasPropagated(),
		Target: t.buildFacts(r.Target), Fallback: t.buildFacts(r.Fallback), MaxVersions: t.env.MaxVersions,
		HealthCleared: !t.watchesHealth() || t.health.Stage().Cleared,
		GateRunning:   t.fx.Busy(wire.RunLane(wire.GateSlot)), GateFault: t.checks.GateFault(), LookNow: t.lookNow,
	}
	f.Current, f.CurrentQueues = t.versions.Get(f.View.Current).Stored(), t.serving.QueueNames(f.View.Current)
	if isHeldByFreeze(t) {
		f.Freeze = t.freeze
	}
	f.Refusal, f.Retry = t.routing.Calls.LastWrite()
	if target := t.versions.Get(r.Target); target != nil {
		f.HasSlot = version.HasSlotFor(t.versions, target, versions)
	}
	if good := t.builds.Fallback(f.View.Current, r.Target); good != f.View.Current {
		f.LastGood = good
	}
	if t.watchesHealth() || t.rollout.Phase() == rollout.Comparing {
		f.Doubt, f.Outage, f.OnProbation, f.OpenUpgraded = t.health.Doubt(), t.health.Outage(), t.health.IsOnProbation(), t.health.OpenUpgraded()
		f.Stayed = t.builds.StayedSince(t.health.Baseline())
	}
	return f
}

func (t *turn) buildFacts(buildID string) rollout.Build {
	v := t.versions.Get(buildID)
	b := rollout.Build{
		ID: buildID, Version: v.Stored(), BeingWritten: v != nil && v.IsBeingWritten(),
		Serves: t.versionFacts().Serves(buildID), Mark: t.builds.MarkOf(buildID),
	}
	if look := t.workers; look != nil && look.Job.BuildID == buildID && look.Job.Revision == t.fx.Log.Revision() && (v == nil || v.WasSeenBy(look.Job)) {
		b.Look = look
	}
	return b
}

// isJudged reports whether the rollout is one that health has a say in. A return to
// an earlier build never is, so that traffic cannot loop between two bad ones.
func (t *turn) isJudged() bool {
	return t.spec != nil && *t.spec.Rollout.Health.Enabled && !t.rollout.Stored().Direct
}

// probation returns how long one lasts. A spec that an earlier release stored does not say.
func (t *turn) probation() time.Duration {
	if length := t.spec.Rollout.Probation; length != nil {
		return length.Value()
	}
	return t.spec.WithDefaults().Rollout.Probation.Value()
}

// watchesHealth reports whether the target has traffic that could be withdrawn, or has lost it to a doubt.
// Routing that a person has taken into their hands is left to them.
func (t *turn) watchesHealth() bool {
	r, view := t.rollout.Stored(), t.view()
	if t.spec == nil || view == nil || !*t.spec.Rollout.Health.Enabled || r.Pause.ByRoutingChange || t.deletion.IsAsked() {
		return false
	}
	switch phase := t.rollout.Phase(); phase {
	case rollout.Comparing:
		return true
	case rollout.Ready:
		return t.health.IsOnProbation() && view.Current == r.Target
	default:
		bakes := view.Current == r.Target && r.Promoted && t.spec.Rollout.Bake.Value() > 0
		return phase.IsUnderWay() && !r.Direct && (view.Ramping == r.Target || bakes)
	}
}

// healthFacts needs a target that is watched.
func (t *turn) healthFacts() *health.Facts {
	r, view := t.rollout.Stored(), t.view()
	f := &health.Facts{
		Deployment: t.name, Spec: t.spec, Rollout: r.ID, Target: t.versions.Get(r.Target).Stored(), Probation: t.probation(),
		Promoted: view.Current == r.Target, HoldEnd: t.rollout.Clocks().HoldEnd(), LookNow: t.lookNow,
	}
	switch {
	case t.health.Doubt() != nil || t.health.IsOnProbation():
		f.Baseline = t.health.Baseline()
	case f.Promoted && t.builds.FaultOf(r.Fallback) == nil:
		f.Baseline = r.Fallback
	default:
		f.Baseline = t.builds.LastGood(view.Current, r.Target)
	}
	f.BaselineHasTraffic = view.Current == f.Baseline && view.Percent < 100
	f.CanGoBack = view.Current == f.Baseline || !t.builds.IsMarked(f.Baseline) && (f.Baseline != "" || r.Unversioned) && t.builds.StayedSince(f.Baseline) == ""
	f.HasLeft = view.Routing == wire.Routing{Current: f.Baseline}
	return f
}

func (t *turn) replayFacts() *replays.Facts {
	r := t.rollout.Stored()
	// A break would withdraw routing that a person has taken into their hands.
	if !r.NeedsReplay || r.Pause.ByRoutingChange || t.deletion.IsAsked() || t.reset.Holds || !t.rollout.AwaitsReplay(t.spec, t.view()) {
		return &replays.Facts{Rollout: r.ID}
	}
	return &replays.Facts{
		Rollout: r.ID, IsWanted: true, Target: t.versions.Get(r.Target).Stored(), Current: t.versions.Get(t.view().Current).Stored(),
		MaxWorkflows: *t.spec.Rollout.Replay.WithDefaults().MaxWorkflows,
	}
}

func (t *turn) checkFacts() *checks.Facts {
	r := t.rollout.Stored()
	f := &checks.Facts{
		Deployment: t.name, Spec: t.spec, Rollout: r.ID, Target: r.Target,
		// A gate's failure would withdraw routing that a person has taken into their hands.
		WantsGate:   r.Verified && !r.NeedsReplay && !r.Pause.ByRoutingChange && !t.deletion.IsAsked() && t.rollout.AwaitsGate(t.spec, t.view()),
		WantsChecks: t.watchesHealth() && t.health.Doubt() == nil && !t.health.IsOnProbation(), StageSince: t.health.Stage().Since, LastEnded: map[int]time.Time{},
	}
	if f.WantsChecks {
		for slot := range t.spec.Rollout.Health.Checks {
			f.LastEnded[slot] = t.health.LastCheck(wire.Purpose(t.spec, r.ID, slot)).Ended
		}
	}
	return f
}

func (t *turn) rescueFacts() *rescue.Facts {
	to := t.rescue.Stored().To
	v := t.versions.Get(to)
	return &rescue.Facts{
		Deployment: t.name, View: t.view(), Deadline: wire.Policy(t.spec).Rollout.Deadline, Deleting: t.deletion.IsCommitted(),
		Destination: v.Stored(), DestinationIsMarked: t.builds.IsMarked(to), DestinationBeingWritten: v != nil && v.IsBeingWritten(),
	}
}

func (t *turn) deletionFacts() *deletion.Facts {
	_, retry := t.routing.Calls.LastWrite()
	f := &deletion.Facts{
		Deployment: t.name, View: t.view(), Policy: wire.Policy(t.spec),
		VersionsLeft: t.versions.HoldsUpDeletion(t.versionFacts()), Probing: t.probe.IsPending(), WriteAt: retry.Next,
	}
	for _, v := range t.versions.All() {
		f.Versions = append(f.Versions, v.Stored())
	}
	return f
}

func (t *turn) servingFacts() *serving.Facts {
	f := &serving.Facts{Deployment: t.name, Propagated: t.routing.Known.HasPropagated()}
	if t.view() != nil && t.spec != nil && !t.deletion.IsAsked() {
		f.Current = t.versions.Get(t.view().Current).Stored()
	}
	if f.Current != nil {
		isTarget, doubt := f.Current.BuildID == t.rollout.Target(), t.health.Doubt()
		// Once another build is the target, nothing judges this one any more, and its fault stands.
		if !isTarget || doubt != nil && doubt.Stays != "" {
			f.FailedOnProbation = t.builds.FaultOf(f.Current.BuildID)
		}
		f.IsOnTrial = isTarget && t.rollout.Phase().IsLive() && t.rollout.Stored().Promoted
	}
	if f.Current == nil || t.rollout.Phase() != rollout.Ready || t.rollout.Target() != f.Current.BuildID {
		// A rollback leaves the target, and so would end at this very build.
		return f
	}
	f.Earlier = t.builds.WayBack(f.Current.BuildID, f.Current.BuildID)
	return f
}
