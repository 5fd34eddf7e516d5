package plan

import (
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/rollout"
	"github.com/tenure/tenure/internal/plan/wire"
)

// A pause holds the rollout that is under way, and ends with it. With none under way it is a freeze, which holds the later ones.

func pause(c *command) *api.Refusal {
	switch t, r := c.t, c.t.rollout; {
	case r.Pause().Causes().ByCommand:
		c.unchanged(report.PausedAlready)
	case t.freeze.Holds() && (!r.Phase().IsUnderWay() || isHeldByFreeze(t)):
		c.unchanged(report.FrozenAlready)
	case r.Phase().IsUnderWay():
		c.accept(r.Target(), report.PausedRollout(r.Target()))
		r.Pause().ByCommand(c.request.By)
	default:
		c.accept("", report.Froze(t.name))
		setFreeze(t, wire.Freeze{By: report.Clip(c.request.By), Since: t.fx.Now.UTC()})
	}
	return nil
}

// setFreeze raises the format, since a release that knows no freeze would drop it and move traffic.
func setFreeze(t *turn, freeze wire.Freeze) { t.freeze, t.format = freeze, wire.Format }

// isHeldByFreeze reports whether the target must get no traffic. A rollback always may.
func isHeldByFreeze(t *turn) bool {
	phase, isCurrent := t.rollout.Phase(), t.view() != nil && t.view().Current == t.rollout.Target()
	return t.freeze.Holds() && t.rollout.Stored().From == "" && (phase.IsArriving() && !isCurrent || phase == rollout.Comparing)
}

func resume(c *command) *api.Refusal {
	t, target := c.t, c.t.rollout.Target()
	isPaused, isFrozen, isHeld := t.rollout.Pause().Causes().Holds(), t.freeze.Holds(), isHeldByFreeze(t)
	t.freeze = wire.Freeze{}
	switch {
	case !isPaused && !isFrozen:
		c.unchanged(report.NothingIsPaused)
		return nil
	case !isPaused && !isHeld:
		c.accept("", report.FreezeEnded)
		return nil
	case t.deletion.IsAsked():
		c.accept(target, report.DeletionResumed)
		t.fx.Log.Show(report.Deleting(report.DeletionResumed))
	default:
		c.accept(target, report.Resumed(target, isFrozen))
		t.fx.Log.Show(report.Resuming(target))
	}
	t.rollout.Pause().End()
	t.rollout.Assert(t.sentAt())
	t.health.WaitAnew()
	return nil
}
