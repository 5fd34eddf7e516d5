package plan

import (
	"github.com/tenure/tenure/internal/plan/deletion"
	"github.com/tenure/tenure/internal/plan/openwork"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/rollout"
	"github.com/tenure/tenure/internal/plan/routing"
	"github.com/tenure/tenure/internal/plan/version"
	"github.com/tenure/tenure/internal/plan/wire"
)

// takeRoutingResult takes in the end of a job in the rollout lane.
func takeRoutingResult(t *turn, job *wire.Job, result wire.Result) {
	calls := t.routing.Calls
	switch {
	case !job.Kind.OnlyReads():
		intent := routing.Intent{Deleting: t.deletion.IsCommitted(), Drop: wire.Policy(t.spec).Rollout.DropTaskQueues}
		for _, change := range calls.WriteEnded(job, result, intent) {
			follow(t, change)
		}
		if job.Kind == wire.CreateDeployment && result.Fault() == "" {
			t.rollout.NoteCreated()
		}
	case result.Error != "":
		calls.ReadFailed(job, result.Error)
		excuse(t, job)
	case job.Kind == wire.CountOpenWorkflows:
		if t.deletion.TakeCount(result.Open) == deletion.Probe {
			t.probe.Request()
		}
		calls.ReadEnded(job, true)
	case job.Kind == wire.AwaitWorkers:
		calls.ReadEnded(job, takeWorkers(t, job, result.Readiness))
	default:
		calls.ReadEnded(job, see(t, job, result.View))
	}
}

// excuse takes a job's time off the wait for the deadline, unless an outage has covered it.
func excuse(t *turn, job *wire.Job) {
	t.rollout.Clocks().Excuse(max(0, t.fx.Now.Sub(job.Started)-t.outage))
}

// takeWorkers takes in a look at a build's workers, unless it was made under other routing than the present.
func takeWorkers(t *turn, job *wire.Job, found wire.Readiness) (taken bool) {
	if found.Assumed {
		var change *routing.Change
		if change, taken = t.routing.Known.SeeRecord(job, found.Record); change != nil {
			follow(t, *change)
		}
		found.View = *t.view()
	} else {
		taken = see(t, job, found.View)
	}
	if !taken {
		return false
	}
	if v := t.versions.Get(job.BuildID); v != nil && v.Stored().Runs && found.Doubt == "" && v.WasSeenBy(job) {
		v.TakeCompute(found.Compute, t.versionFacts())
		if found.Check != nil && v.Stage() == version.Up {
			takeValidation(t, v, *found.Check)
		}
	}
	if openwork.IsFresh(job.Started.Add(job.PollFor), t.fx.Now) {
		t.workers = &rollout.Look{Job: job, Found: found}
	}
	return true
}

// see takes a job's view of Temporal as the truth, unless it may predate what is known.
func see(t *turn, job *wire.Job, view wire.View) (taken bool) {
	change, taken := t.routing.Known.See(job, view)
	if taken {
		follow(t, change)
	}
	return taken
}

// follow tells the other machines of a new view.
func follow(t *turn, change routing.Change) {
	if change.ChangesManager() {
		t.lookAtAll()
	}
	t.versions.TakeView(change.New, t.versionFacts())
	for _, v := range t.versions.All() {
		// The look that brought this view may have left the version out.
		if change.Old != nil && v.SleepsAndDrains(change.Old) && !v.SleepsAndDrains(change.New) {
			t.probe.Request()
		}
	}
	t.noteCurrent(change.New.Current)
	if change.MovesCurrent() {
		t.lookAtAll()
		t.rollout.NoteCurrent(change.New.Current, change.Old.Current, t.builds.Fallback(change.Old.Current, t.rollout.Target()))
	}
	if change.Old == nil && !t.reset.Holds {
		expectNote(t, change.New)
		acceptEarlyChange(t, change)
	}
	if change.ByOthers && !t.reset.Holds && t.deletion.Phase() != deletion.Deleted {
		t.fx.Log.Add(report.RoutingChanged(change.New.Routing, change.Changer()))
		if t.spec != nil || t.deletion.IsAsked() {
			acceptChange(t, change)
		}
	}
}

// acceptEarlyChange pauses a first rollout if a person has changed routing between its command and the first look at Temporal.
func acceptEarlyChange(t *turn, change routing.Change) {
	is, r := change.New, t.rollout.Stored()
	if t.spec != nil && change.NamesAPerson() && is.ChangedAt.After(r.AssertedAt) && is.Routing != (wire.Routing{Current: r.Target}) {
		t.fx.Log.Add(report.RoutingChanged(is.Routing, change.Changer()))
		t.rollout.Pause().ByRoutingChange(change.Changer())
	}
}

// acceptChange answers a routing change that a person has made through Temporal. A move to the target
// is a promotion, and one to an earlier build is a rollback. Anything else pauses the rollout.
func acceptChange(t *turn, change routing.Change) {
	was, is, r, pause := change.Old, change.New, t.rollout.Stored(), t.rollout.Pause()
	// A command that came after the change overrules it, though Tenure sees the change only now.
	overruled := is.ChangedAt.Before(r.AssertedAt)
	pauses := is.HasRamp() && (is.Ramping != was.Ramping || is.Percent != was.Percent || r.Pause.ByRoutingChange)
	switch moved := change.MovesCurrent() && !t.deletion.IsAsked(); {
	case moved && is.Current == r.Target && !t.rollout.Phase().HasFailed():
		pause.EndRoutingChange()
		pause.EndSamples()
		if t.rollout.Phase() == rollout.Comparing {
			overrule(t)
		}
	case moved && is.Current != r.Target && checkReturn(t, is.Current) == nil:
		if t.builds.Mark(was.Current, report.MarkRolledBack); overruled && was.Current != r.Target {
			return
		}
		t.fx.Log.NextRevision()
		// It is no command, and so overrules no change that came after this view.
		rollBack(t, is.Current, change.Changer(), r.AssertedAt)
	default:
		pauses = true
	}
	if pauses && !overruled {
		pause.ByRoutingChange(change.Changer())
	}
}
