package plan

import (
	"cmp"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/openwork"
	"github.com/tenure/tenure/internal/plan/readiness"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/version"
	"github.com/tenure/tenure/internal/plan/wire"
)

// takeResult hands the end of a job to the machine that started it.
func takeResult(t *turn, result wire.Result) {
	switch lane, job := t.fx.Finish(result.Job); {
	case job == nil:
	case lane == wire.LaneRollout:
		takeRoutingResult(t, job, result)
	case lane == wire.LaneProbe, lane == wire.LaneRetire:
		takeLook(t, job, result)
	case lane == wire.LaneHealth:
		takeHealth(t, job, result)
	case lane == wire.LaneReplay:
		takeReplay(t, job, result)
	case lane == wire.RunLane(job.Slot):
		takeRun(t, job, result)
	case lane == wire.LaneRescue:
		takeRescue(t, job, result)
	case lane == wire.LaneNotify:
		t.notify.Take(result)
	default:
		takeVersionWrite(t, job, result)
	}
}

// takeLook takes in a probe, or a look for a retirement.
func takeLook(t *turn, job *wire.Job, result wire.Result) {
	look := result.Look
	if result.Error != "" {
		look = wire.Look{ViewError: result.Error}
	}
	viewIsLatest := look.View != nil && see(t, job, *look.View)
	for _, inventory := range look.Inventories {
		if version.TakeInventory(t.versions, job, inventory, t.versionFacts()); inventory.Error == "" {
			t.builds.NoteSearched(wire.Place{Provider: inventory.Provider, Name: inventory.Place})
		}
	}
	visible := t.fx.Marker.Take(job, look.MarkerShown, t.fx.NextJob())
	if t.deletion.Stored().CountsOpenWork() && t.view() != nil {
		t.deletion.TakeLook(job, look, visible, viewIsLatest, t.deletionFacts())
	}
	version.TakeCounts(t.versions, version.Look{Job: job, Found: look, Visible: visible, ViewIsLatest: viewIsLatest}, t.versionFacts())
	if job.Kind != wire.ValidateProvider {
		return
	}
	if takeNote(t, look.Note); t.builds.AwaitsNote() {
		look.ViewError = cmp.Or(look.ViewError, look.Note.Error)
	}
	t.probe.Ended(look)
	t.health.TakeDigest(look.Seen.Outcomes)
	for _, check := range look.Checks {
		switch v := t.versions.Get(check.BuildID); {
		case v == nil || v.Stage() != version.Up:
		case v.WasSeenBy(job):
			takeValidation(t, v, check)
		case !v.AwaitsWrite():
			// It judged compute that has changed since.
			t.probe.Request()
		}
	}
	t.serving.TakeLook(job.Started, look, t.servingFacts())
}

// takeValidation records a validation, and stops the rollout of a build that cannot run and is not current yet.
func takeValidation(t *turn, v *version.Version, check wire.Check) {
	cannotRun := v.TakeValidation(check, t.reset.Holds)
	arriving := t.rollout.Target() == v.ID() && t.rollout.Phase().IsArriving() && t.view() != nil && t.view().Current != v.ID()
	if cannotRun && arriving && !t.rollout.Pause().Causes().ByRoutingChange {
		t.giveUp(report.Invalid(v.ID(), check.Error))
	}
}

func takeVersionWrite(t *turn, job *wire.Job, result wire.Result) {
	t.probe.ComputeWasWritten()
	if result.Error != "" {
		// The compute may have a serial from elsewhere, which this workflow's would never reach one by one.
		t.fx.SkipTo(t.fx.Now.UnixMicro())
	}
	switch version.TakeWrite(t.versions, job, result, t.versionFacts()) {
	case version.RecordDeleted:
		t.routing.Known.DropRecord(job.BuildID)
	case version.OtherBuildFound:
		if t.rollout.Target() != job.BuildID || !t.rollout.Phase().IsArriving() {
			t.fx.Log.Add(report.KeptSettings(job.BuildID, result.Write.Message))
			return
		}
		// The spec was wrong. The build that has the id did not fail.
		t.giveUp(report.OtherBuildHasTheID(result.Write.Message))
		t.builds.Unmark(job.BuildID)
	case version.NoNews:
	}
}

func takeReplay(t *turn, job *wire.Job, result wire.Result) {
	if ended := t.replays.Take(job, result, t.replayFacts()); ended != nil {
		if t.rollout.NoteReplay(*ended); ended.Verdict == api.VerdictFail {
			t.giveUp(report.ReplayFailed(*ended))
		}
	}
}

// takeRun takes in a job on the gate or on a workflow check.
func takeRun(t *turn, job *wire.Job, result wire.Result) {
	facts := t.checkFacts()
	if t.checks.HeldUpGate(job, result, facts) {
		excuse(t, job)
	}
	switch ended := t.checks.Take(job, result, facts); {
	case ended == nil:
	case job.Slot != wire.GateSlot:
		t.health.TakeCheck(job.Slot, ended.Outcome, t.healthFacts())
		withdrawIfUnhealthy(t)
	case ended.Outcome.Verdict == api.VerdictPass:
		t.rollout.NoteGate(api.GateStatus{WorkflowID: ended.WorkflowID, Verdict: api.VerdictPass, Message: ended.Outcome.Message})
	default:
		t.rollout.NoteGate(api.GateStatus{WorkflowID: ended.WorkflowID, Verdict: api.VerdictFail, Message: ended.Outcome.Message})
		t.giveUp(report.GateFailed(t.rollout.Target(), ended.Outcome.Message))
	}
}

func takeRescue(t *turn, job *wire.Job, result wire.Result) {
	if job.Kind == wire.RescueWorkflows && result.Error != "" {
		t.replays.NoteLeft(t.versions.Get(t.rescue.Stored().To).Stored())
	}
	afterRescue(t, t.rescue.Take(job, result, t.rescueFacts()))
	v := t.versions.Get(job.BuildID)
	if job.Kind != wire.AwaitWorkers || result.Error != "" || !openwork.IsFresh(job.Started.Add(job.PollFor), t.fx.Now) || v != nil && !v.WasSeenBy(job) {
		return
	}
	if v != nil && v.Stored().Runs && result.Readiness.Doubt == "" {
		v.TakeCompute(result.Readiness.Compute, t.versionFacts())
	}
	t.rescue.TakeDestination(job, readiness.Assess(wire.RefTo(job.BuildID, v.Stored()), job.Needs, result.Readiness))
}
