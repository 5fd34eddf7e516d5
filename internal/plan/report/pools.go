package report

import (
	"cmp"
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// addSizes says in a version's status how large each of its pools is, and why.
func addSizes(status *api.VersionStatus, v *wire.Version) {
	status.Asleep = len(v.Pools) > 0
	for _, pool := range v.Pools {
		c := pool.Capacity
		own := api.PoolStatus{
			Name: pool.Name, TaskQueues: v.SettingsOf(pool.Name).TaskQueues, Workers: pool.Workers,
			Asleep: c.IsAsleep() && pool.Workers.Desired == 0, Sizing: whySize(v, pool),
		}
		if c.IsResized && c.Live == nil {
			own.Saved = max(0, max(pool.Full, c.Before)-pool.Workers.Desired)
		}
		status.Asleep, status.Saved = status.Asleep && own.Asleep, status.Saved+own.Saved
		if pool.Name == "" {
			status.Sizing = own.Sizing
		} else {
			status.Pools = append(status.Pools, own)
		}
	}
}

// isTakingBack reports whether a pool gives up workers that were added in vain.
func isTakingBack(c wire.Capacity) bool {
	return c.Why == wire.SizingShrinks && c.Live != nil && !c.Live.Growth.RetryAt.IsZero()
}

func whyNoFewer(c wire.Capacity, bounds wire.Range) string {
	switch {
	case c.Live == nil || bounds.Min > 0:
		return "it has as few workers as it may"
	case c.HasNoWorkflows:
		return "it keeps one worker in spite of scale.min, until the rollout, rescue or `tenure wake` that needs it has ended"
	default:
		return "it keeps one worker in spite of scale.min, since it polls for workflow tasks or has yet to show that it does not"
	}
}

// whySize says why a pool has another size than its settings give, or why it has not shrunk.
func whySize(v *wire.Version, pool wire.Pool) string {
	switch c := pool.Capacity; {
	case c.CannotWake:
		return Because("it cannot wake", cmp.Or(v.Retry.Error, v.Problem))
	case c.Why == wire.SizingGrows && pool.Workers.Ready < v.RangeOf(pool.Name).Max:
		return "its tasks are waiting, so Tenure is adding workers"
	case c.Why == wire.SizingGrows:
		return "its tasks wait, and Tenure is measuring whether the workers that it has added take them faster"
	case c.Why == wire.SizingMost:
		return "its tasks wait, and it has as many workers as scale.max allows"
	case c.Why == wire.SizingInVain || isTakingBack(c):
		return "its tasks wait, and more workers took them no faster: look for a rate limit on the task queue, or for something slow that the tasks call"
	case c.AtLeast > 0 && c.AtLeast >= c.Workers:
		return fmt.Sprintf("it keeps at least %d workers while it takes over traffic", c.AtLeast)
	case c.Why == wire.SizingShrinks && pool.Workers.Desired > c.Workers:
		return Because(fmt.Sprintf("it is shrinking to %d, as heartbeats show workers idle", c.Workers), v.Retry.Error)
	case c.IsAsleep():
		return "it sleeps until it has work"
	case c.Why == wire.SizingLeast:
		return whyNoFewer(c, v.RangeOf(pool.Name))
	case c.Why == wire.SizingUnheard:
		return "it does not shrink, since not all of its workers send heartbeats"
	case c.Why == wire.SizingBusy:
		return "its work needs these workers"
	case c.Why == wire.SizingMeasures:
		return "it shrinks once workers have been spare for scale.quietAfter"
	case c.IsResized:
		return "it needs no more"
	default:
		return ""
	}
}
