package plan

import (
	"github.com/tenure/tenure/internal/plan/health"
	"github.com/tenure/tenure/internal/plan/rollout"
	"github.com/tenure/tenure/internal/plan/wire"
)

// The functions here pass what health finds on to the rollout.

func watchHealth(t *turn) {
	r, phase := t.rollout.Stored(), t.rollout.Phase()
	if phase.IsUnderWay() && t.isJudged() && t.spec.Rollout.Bake.Value() > 0 && t.view() != nil && (r.Promoted || t.view().Current != r.Target) {
		t.builds.NoteUnproven(r.Target, t.view().Current)
	}
	switch isWanted := t.spec != nil && *t.spec.Rollout.Health.Enabled; {
	case t.watchesHealth():
		t.health.Watch(t.healthFacts())
		return
	case phase == rollout.Comparing && !isWanted:
		overrule(t)
		t.fx.WakeNow()
	case phase == rollout.Comparing:
	case !isWanted || t.view() != nil && t.view().Current != r.Target:
		t.health.EndProbation()
	}
	t.fx.Cancel(wire.LaneHealth)
}

func takeHealth(t *turn, job *wire.Job, result wire.Result) {
	if !t.watchesHealth() || job.Revision != t.fx.Log.Revision() {
		return
	}
	switch target := t.rollout.Target(); t.health.TakeLook(job, result, t.healthFacts()) {
	case health.Withdraw:
		withdrawIfUnhealthy(t)
	case health.Retreat:
		t.builds.NoteUnproven(target, t.view().Current)
		t.versions.Get(target).MarkLeft()
		t.rollout.Retreat(t.health.Baseline(), t.view())
	case health.Resume:
		acquit(t)
	case health.CarryOn:
	}
}

// acquit lets a target go on against which there is no doubt any more.
func acquit(t *turn) {
	if t.rollout.Phase() == rollout.Comparing {
		t.rollout.Resume(t.view())
		// The bake that follows ends with a probation of its own.
		t.health.EndProbation()
		return
	}
	t.builds.NoteProven(t.rollout.Target())
	t.versions.Get(t.rollout.Target()).MarkReady()
	t.probe.Request()
}

func withdrawIfUnhealthy(t *turn) {
	if failure, failed := t.health.Failure(t.healthFacts()); failed {
		t.giveUp(failure)
	}
}

// overrule has the target become current with no more judging, since a person wants that in spite of a doubt or an outage.
func overrule(t *turn) {
	t.rollout.Resume(t.view())
	t.rollout.SkipSteps()
	t.rollout.SkipBake()
	t.health.NewRollout()
}

// endWell records that the target's rollout has ended well, and puts what it has not proven on probation.
func endWell(t *turn) {
	r := t.rollout.Stored()
	t.versions.Get(r.Target).MarkReady()
	t.noteCurrent(r.Target)
	// A build that stayed is no baseline, neither for its successor nor for itself when it is applied again.
	baseline, hadStayed := r.Fallback, t.builds.FaultOf(r.Target) != nil && t.health.Doubt() == nil
	if hadStayed || t.builds.FaultOf(r.Fallback) != nil {
		baseline = t.builds.LastGood(t.builds.Stayed(), r.Target)
	}
	if t.health.Doubt() == nil {
		t.builds.NoteProven(r.Target)
	}
	// A promote that ends the bake early does not end the judging for good.
	if wasJudged := t.isJudged() || t.health.HasBegun(); (wasJudged && r.Promoted || hadStayed) && *t.spec.Rollout.Health.Enabled {
		t.health.BeginProbation(t.probation(), r.Target, baseline)
	}
}
