package plan

import (
	"cmp"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/buildid"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/rollout"
	"github.com/tenure/tenure/internal/plan/wire"
)

// The commands here steer the rollout.

func promote(c *command, arg api.Promote) *api.Refusal {
	t := c.t
	r, phase, steps := t.rollout.Stored(), t.rollout.Phase(), t.spec.Rollout.Steps
	switch full := arg.Full || t.spec.Rollout.Strategy == api.StrategyManual; {
	case phase == rollout.Ready:
		c.unchanged(report.CurrentAlready(r.Target))
	case phase.HasFailed():
		return report.PromotesFailedRollout(t.name, r.Target)
	case r.Pause.ByCommand || r.Pause.ByRoutingChange:
		return report.PromotesPausedRollout(t.name, r.Target)
	case isHeldByFreeze(t):
		return report.PromotesWhileFrozen(t.name, t.freeze)
	case phase == rollout.Comparing, t.health.Outage() != nil && (full || phase == rollout.Baking):
		c.accept(r.Target, report.Overruled(r.Target))
		overrule(t)
	case phase == rollout.Baking:
		c.accept(r.Target, report.EndedBake(r.Target))
		t.rollout.SkipBake()
	case full && !r.Full:
		c.accept(r.Target, report.SkippingSteps(r.Target))
		t.rollout.SkipSteps()
	case !r.HasStep(steps):
		c.unchanged(report.NoStepLeft(r.Target))
	case !r.Verified || r.NeedsReplay || t.rollout.AwaitsGate(t.spec, t.view()):
		return report.NoStepToEnd(t.name, r.Target)
	default:
		c.accept(r.Target, report.EndedStep(r.Step+1, len(steps)))
		t.rollout.NextStep()
		t.health.NewStage()
	}
	if c.receipt.Changed && (t.fx.Log.Headline().Phase == api.PhaseAwaitingPromotion || r.Pause.TooFewSamples) {
		t.rollout.Pause().EndSamples()
		t.fx.Log.Show(report.Promoting(r.Target))
	}
	return nil
}

func abort(c *command) *api.Refusal {
	switch t, target := c.t, c.t.rollout.Target(); {
	case t.deletion.IsCommitted():
		return report.DeletionCommitted()
	case t.deletion.IsAsked():
		c.accept("", report.DeletionAborted)
		if t.deletion.CallOff(); t.spec == nil {
			t.rollout.Pause().EndRoutingChange()
		}
		t.fx.Log.Show(report.Resuming(target))
	case t.rollout.Phase() == rollout.Ready:
		return report.NothingToAbort(t.name, target)
	case t.rollout.Phase().HasFailed():
		c.unchanged(report.FailedAlready(target))
	default:
		abortRollout(c, report.Aborting(target))
	}
	return nil
}

func abortRollout(c *command, answer string) {
	t, target := c.t, c.t.rollout.Target()
	c.accept(target, answer)
	t.rollout.Assert(t.sentAt())
	t.rollout.Pause().End()
	t.giveUp(report.Aborted(target, c.request))
}

func retry(c *command, arg api.Retry) *api.Refusal {
	t, r := c.t, c.t.rollout.Stored()
	// again is the one build that a retry rolls out: the one that was last meant to be.
	again, from := r.From, ""
	if t.rollout.Phase().HasFailed() {
		again = r.Target
	}
	if again == r.Target {
		from = r.From
	}
	switch other := arg.BuildID != "" && arg.BuildID != again; {
	case other && !t.builds.IsMarked(arg.BuildID):
		c.unchanged(report.NotMarked(arg.BuildID))
	case other:
		c.accept(arg.BuildID, report.MarkCleared(arg.BuildID))
		t.builds.Unmark(arg.BuildID)
	case again == "":
		return report.NothingToRetry(t.name)
	default:
		// A spec that was refused for another build's id leaves the version with settings that are not the spec's.
		ownSettings := again == t.spec.BuildID && t.versions.Get(again).Stored().Fingerprint != buildid.Fingerprint(t.spec.Compute)
		c.accept(again, report.TryingAgain(again, ownSettings))
		t.builds.Unmark(again)
		// A retry of a rollback is a rollback. Any other earns its way again.
		returnTo(t, again, rollout.Start{From: from, Direct: from != "", Full: from != "", AssertedAt: t.sentAt()})
		t.versions.Get(again).CopyCodeAgain()
	}
	return nil
}

func rollback(c *command, arg api.Rollback) *api.Refusal {
	t, to := c.t, arg.To
	r, phase := t.rollout.Stored(), t.rollout.Phase()
	if phase.IsUnderWay() && r.From != "" && (to == "" || to == r.Target) || phase == rollout.Ready && to == r.Target && !r.Pause.ByRoutingChange {
		c.unchanged(report.TargetAlready(r.Target))
		return nil
	}
	if to == "" {
		if phase.IsUnderWay() && !replacesOwnBuild(t) {
			abortRollout(c, report.AbortingForRollback(r.Target))
			return nil
		}
		if to = t.builds.WayBack(r.Target, cmp.Or(t.view(), &wire.View{}).Current); to == "" {
			return report.NoEarlierBuild()
		}
	}
	if refusal := checkReturn(t, to); refusal != nil {
		return refusal
	}
	c.accept(to, report.RollingBack(to))
	rollBack(t, to, c.request.By, t.sentAt())
	return nil
}

// replacesOwnBuild reports whether the rollout takes its traffic from a build that Tenure can roll back to.
func replacesOwnBuild(t *turn) bool {
	if r := t.rollout.Stored(); r.Promoted {
		return t.builds.WasCurrent(r.Fallback)
	}
	return t.view() != nil && t.builds.WasCurrent(t.view().Current)
}

// checkReturn refuses a build that a rollback cannot go to.
func checkReturn(t *turn, buildID string) *api.Refusal {
	switch {
	case t.builds.IsMarked(buildID):
		return report.ReturnsToMarkedBuild(t.name, buildID, t.builds.MarkOf(buildID))
	case !t.builds.WasCurrent(buildID):
		return report.WasNotCurrent(buildID, t.builds.Candidates(t.rollout.Target()))
	default:
		return nil
	}
}

// rollBack marks what it leaves, and goes to a build that was current before.
func rollBack(t *turn, to, who string, assertedAt time.Time) {
	r := t.rollout.Stored()
	from := r.Target
	if from == to {
		from = r.From
	}
	for _, left := range []string{r.Target, t.view().Current} {
		if left != to {
			t.builds.Mark(left, report.MarkRolledBack)
		}
	}
	t.rollout.End(report.RolledBack(r.Target, to, who))
	returnTo(t, to, rollout.Start{From: from, Direct: true, Full: true, AssertedAt: assertedAt})
}

// returnTo begins a rollout of a known build, with its own compute and queues and the live spec's policy.
func returnTo(t *turn, buildID string, start rollout.Start) {
	v, spec := t.versions.Get(buildID).Stored(), *t.spec
	spec.BuildID, spec.Compute = buildID, *t.versions.ComputeOf(buildID)
	spec.TaskQueues, spec.Rollout.DropTaskQueues = v.TaskQueues, v.DropTaskQueues
	spec.Scale = v.Range.PutInto(spec.Scale)
	t.spec = &spec
	t.beginRollout(start)
}
