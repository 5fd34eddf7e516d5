package plan

import (
	"github.com/tenure/tenure/internal/plan/health"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/rollout"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
)

// moveTraffic takes routing one step toward what the rollout or the deletion wants.
// Nothing else writes routing, so the order of the cases here is the order of precedence.
func moveTraffic(t *turn) {
	calls, pause := t.routing.Calls, t.rollout.Pause()
	calls.DropOutdatedRead()
	if r := t.rollout.Stored(); leavesBadBuild(&r) {
		calls.SkipQueue()
	}
	if t.view() != nil && !t.routing.Known.IsStale() {
		pause.CheckAdoption(t.view())
	}
	switch {
	case !calls.MayWrite():
		calls.Prepare()
		announceAnyPause(t)
	case t.spec == nil && !t.deletion.IsAsked():
		// Without a spec, routing is none of Tenure's business.
		t.fx.Log.Show(report.NoSpec())
	default:
		calls.EndNeedlessTakeover()
		steer(t)
	}
	t.rollout.Clocks().Run()
}

// steer has a view that a write may be decided on.
func steer(t *turn) {
	calls, view, paused := t.routing.Calls, t.view(), t.rollout.Pause().Causes()
	manager := ""
	if wire.Policy(t.spec).Exclusive && !t.deletion.LetsGo() {
		manager = protocol.Identity
	}
	switch {
	case calls.MustSetManager(manager, t.deletion.LetsGo()):
		calls.Write(wire.Job{Kind: wire.SetManager, Manager: manager})
		announceAnyPause(t)
	case t.deletion.LetsGo():
		letGo(t)
		announceAnyPause(t)
	case view.OtherManager() != "":
		t.fx.Log.Announce(report.OtherManager(t.name, view.Manager))
		calls.Watch()
	case (t.rollout.HasStrayRamp(view) || view.HasRamp() && t.deletion.IsAsked()) && !paused.ByRoutingChange:
		calls.Write(wire.Job{Kind: wire.SetRamp})
		announceAnyPause(t)
	case paused.Holds() && (paused.ByRoutingChange || t.rollout.Phase() != rollout.Comparing):
		announceAnyPause(t)
		calls.Watch()
	case t.builds.AwaitsNote():
		// The probe that reads it brings the next turn.
	case t.deletion.IsAsked():
		advanceDeletion(t)
	default:
		for again := true; again; {
			again = perform(t, t.rollout.Advance(t.rolloutFacts()))
		}
	}
}

func announceAnyPause(t *turn) {
	if causes := t.rollout.Pause().Causes(); causes.Holds() {
		t.fx.Log.Announce(report.Paused(t.name, t.rollout.Target(), causes, t.view(), t.deletion.IsAsked()))
	}
}

// perform carries out what the rollout asks of the other machines, and reports whether it should go on in this turn.
func perform(t *turn, actions []rollout.Action) (again bool) {
	calls, target := t.routing.Calls, t.versions.Get(t.rollout.Target())
	for _, action := range actions {
		switch a := action.(type) {
		case rollout.Again:
			again = true
		case rollout.Read:
			calls.Read(a.Job)
		case rollout.Write:
			calls.Write(a.Job)
		case rollout.SlowDown:
			calls.SlowDown(a.Read)
		case rollout.WatchRouting:
			calls.Watch()
		case rollout.AwaitPropagation:
			calls.AwaitPropagation()
			if again = t.routing.Known.HasPropagated(); !again && a.Meanwhile.Phase != "" {
				t.fx.Log.Show(a.Meanwhile)
			}
		case rollout.StartWorkers:
			target.BringUp()
		case rollout.TakeOver:
			t.versions.Get(a.BuildID).TakeOver(a.Pool, a.Share, a.Of)
		case rollout.WorkersPoll:
			target.NotePolled(a.Queues)
			t.probe.Request()
		case rollout.NewStage:
			t.health.NewStage()
		case rollout.JudgeHealth:
			again = judgeStage(t, a.Stage)
		case rollout.MarkReady:
			endWell(t)
		case rollout.Stay:
			t.health.Stay(a.Why)
			t.builds.NoteStayed(target.ID(), report.FailedOnProbation(t.name, target.ID(), t.health.Doubt()))
			t.probe.Request()
		case rollout.MarkBad:
			t.builds.Mark(target.ID(), a.Why)
		}
	}
	return again
}

// judgeStage asks health about a step or a bake whose hold is over, and reports whether that has cleared it.
func judgeStage(t *turn, stage report.Stage) (cleared bool) {
	switch t.health.Conclude(stage, t.healthFacts()) {
	case health.Cleared:
		return true
	case health.TooFewSamples:
		t.rollout.Pause().ForSamples()
		announceAnyPause(t)
	case health.Undecided:
	}
	t.routing.Calls.Watch()
	return false
}

// leavesBadBuild reports whether traffic is being taken off a build that must not have it.
func leavesBadBuild(r *wire.Rollout) bool {
	return r.Stage == wire.RolloutWithdrawing || r.Stage == wire.RolloutComparing || r.Stage == wire.RolloutRolling && r.From != ""
}
