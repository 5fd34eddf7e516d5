package plan

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/deletion"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/version"
	"github.com/tenure/tenure/internal/plan/wire"
)

// restoreTime is how long a provider that is down can keep Tenure from letting go.
const restoreTime = time.Minute

func deleteDeployment(c *command, arg api.Delete) *api.Refusal {
	t := c.t
	switch {
	case t.deletion.Phase() == deletion.Deleted && !arg.Force && !arg.Orphan:
		return report.IsDeleted(t.name)
	case t.deletion.Phase() == deletion.Deleted:
		c.accept("", report.EndingLateCounts)
		t.deletion.StopCounting()
	case t.deletion.Covers(arg):
		c.unchanged(report.DeletionUnderWay)
	default:
		c.accept("", report.DeletionAccepted(arg))
		t.deletion.Ask(arg)
		t.rollout.Pause().End()
		t.rollout.Assert(t.sentAt())
		t.lookAtAll()
		t.fx.Log.Show(report.Deleting(c.receipt.Message))
		if t.isEmpty() {
			t.fx.Log.Announce(report.Deleted(false))
			t.fx.End()
		}
	}
	return nil
}

// advanceDeletion carries out what the deletion asks of the other machines.
func advanceDeletion(t *turn) {
	calls := t.routing.Calls
	switch t.deletion.Advance(t.deletionFacts()) {
	case deletion.CountWorkflows:
		calls.Read(wire.Job{Kind: wire.CountOpenWorkflows})
	case deletion.Probe:
		t.probe.Request()
	case deletion.Commit:
		t.rollout.End(report.SupersededByDeletion(t.rollout.Target()))
		t.probe.Request()
		advanceDeletion(t)
	case deletion.ClearRouting:
		calls.Write(wire.Job{Kind: wire.SetCurrent})
	case deletion.RestoreRouting:
		perform(t, t.rollout.Restore(t.buildFacts(t.deletion.Restores()), t.rolloutFacts()))
	case deletion.RetireVersions:
		for _, record := range t.view().Records {
			t.versions.Manage(record.BuildID, t.view())
		}
	case deletion.DeleteDeployment:
		calls.Write(wire.Job{Kind: wire.DeleteDeployment})
	case deletion.Watch:
		watchDeleted(t)
	}
}

// watchDeleted looks after a deleted deployment, and ends the workflow once nothing is left to count.
func watchDeleted(t *turn) {
	t.rescue.Stop(t.name, report.RescueEndedByDeletion)
	if t.deletion.WatchTombstones(t.deletionFacts()) == deletion.ArchiveVersions {
		t.versions.ArchiveAll()
	}
	if t.deletion.Phase() == deletion.Deleted && t.versions.Len() == 0 && !t.notify.HasUnsent() {
		t.fx.End()
	}
}

// letGo ends the workflow as soon as no write is in flight, no gate or check is open, and the note for the next one is left. Whoever
// takes the deployment over waits for that, so a webhook that is down does not hold it up.
func letGo(t *turn) {
	shrunk := version.RestoreSizes(t.versions, t.versionFacts())
	if len(shrunk) > 0 {
		t.fx.Log.Show(report.RestoringSize(shrunk[0].BuildID, shrunk[0].Retry.Error))
	}
	if slices.ContainsFunc(shrunk, func(v *wire.Version) bool {
		return v.Retry.Error == "" || !t.fx.Reached(v.Retry.Since.Add(restoreTime))
	}) {
		return
	}
	if !t.fx.IsWritingAside() && !t.checks.AnyOpen() && !t.replays.IsTidying() && !t.notify.IsSending() && !hasUntriedNote(t.store()) {
		for _, v := range shrunk {
			t.fx.Log.Add(report.LeftShrunk(v.BuildID, v.Retry.Error))
		}
		leave(t)
		t.fx.Log.Announce(report.Orphaned())
	}
}

// leave ends the workflow, and with it a rollout or a rescue that is under way.
func leave(t *turn) {
	t.rescue.Stop(t.name, report.RescueEndedByLettingGo)
	t.rollout.End(report.LeftAsItStands(t.rollout.Target()))
	t.fx.End()
}

// yieldTo ends a workflow that may not act, since the deployment is run from another namespace. It would
// otherwise apply its old spec on the day that the other one ends. One that has had the deployment waits to be told.
func yieldTo(t *turn, why string) (hasEnded bool) {
	if t.view() != nil && !t.deletion.LetsGo() {
		return false
	}
	leave(t)
	t.fx.Log.Announce(report.RunElsewhere(why))
	return true
}

// handleAnew gives a command that creates deployments to a new deployment under the name of a deleted
// one. That takes over only if the command is accepted. It inherits the tombstones, and knows nothing else.
func handleAnew(c *command, in wire.Command) *api.Refusal {
	t := c.t
	deleted, deletedLog := t.deployment, t.fx.Log
	t.startOver(t.versions.Inherit(), nil)
	c.receipt.Event = 0

	refusal := handle(c, in)
	if refusal != nil || c.dryRun {
		t.deployment, t.fx.Log = deleted, deletedLog
		return refusal
	}
	t.anew = true
	t.cancelReads()
	return nil
}
