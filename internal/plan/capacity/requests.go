package capacity

import (
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// rateMemory is longer than a task shows in the rates of its queue.
	rateMemory = time.Minute
	// newsTime is longer than the watcher takes to learn of a pool's new size, and to read its queues.
	newsTime = time.Minute
)

// Watched returns what tells whether a pool needs another number of workers. It reports false if nothing could.
// live is the policy of the live spec.
func Watched(v *wire.Version, pool wire.Pool, live api.Scale) (wire.LoadRequest, bool) {
	req := wire.LoadRequest{BuildID: v.BuildID, Pool: pool.Name, Queues: v.QueuesOf(pool.Name), Declared: v.SettingsOf(pool.Name).TaskQueues}
	c, policy := pool.Capacity, v.ScaleOf(pool.Name, live)
	switch isUp := v.Stage == wire.StageUp; {
	case !v.Retirement.Begun && c.Live == nil || !v.Runs || v.OnDemand || len(req.Queues) == 0:
	case v.Stage == wire.StageStopped && v.Registered && !v.SkipDelays:
		req.For, req.From = wire.CallQuery, v.StageAt.Add(rateMemory)
	case isUp && (c.IsAsleep() || pool.Elastic && pool.Workers.Desired == 0 && !v.Warm):
		req.For, req.IsUrgent = wire.CallWork, true
	case isUp && c.Live != nil:
		watchLive(&req, c, policy)
	case isUp && c.IsResized && (!policy.HasRange() || c.Workers < *policy.Max):
		req.For, req.Delay = wire.CallDelay, policy.QueueDelay.Value()
	}
	return req, req.For != ""
}

func watchLive(req *wire.LoadRequest, c wire.Capacity, policy api.Scale) {
	switch c.Why {
	case wire.SizingGrows:
		// The workflow is looking by itself.
	case wire.SizingMost, wire.SizingInVain:
		req.For, req.Delay = wire.CallRelief, reliefAt(policy)
	default:
		req.For, req.Delay, req.IsUrgent = wire.CallDelay, lateAfter(policy), true
	}
	if c.Why == wire.SizingBusy || c.Why == wire.SizingUnheard {
		req.Spare = &wire.Spare{Workers: c.Had, Pace: firmPace(c.Live), For: policy.QuietAfter.Value() * time.Duration(c.Live.FalseAlarms)}
	}
}

// Requests is [Watched] for the workflow's own look at a version, which begins at the given time. That also measures
// each live pool, and a draining one when that is due.
func Requests(v *wire.Version, live api.Scale, at time.Time) (all []wire.LoadRequest) {
	for _, pool := range v.Pools {
		req, isWatched := Watched(v, pool, live)
		c := pool.Capacity
		isDue := c.Why != "" && c.Why != wire.SizingLeast && !c.LookAt.After(at)
		// An autoscaler may take its last worker, and the watcher must know the queues by then.
		lacksQueues := pool.Elastic && len(v.KnownQueues) == 0
		req.Measure = v.Stage == wire.StageUp && (c.Live != nil && v.Registered || v.Retirement.Begun && (isDue || lacksQueues))
		req.IsNew = at.Sub(c.ChangedAt) < newsTime || at.Sub(v.StageAt) < newsTime
		if isWatched || req.Measure {
			all = append(all, req)
		}
	}
	return all
}
