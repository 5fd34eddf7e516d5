package watch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// The queues of sleeping pools, and of those that are sized by their backlog, are read every urgentPeriod, or as often as urgentGap
	// between the reads of a whole fleet allows. Temporal caches the answer for 5 s, so every second read is fresh, even after one that was a dispatchGap late.
	urgentPeriod = 2800 * time.Millisecond
	urgentGap    = 100 * time.Millisecond
	// loadPeriod is for the other pools, and for spare workers. A task shows in a queue's rates for a little longer than this.
	loadPeriod = 30 * time.Second
)

// hasUrgentLoads reports whether tasks would wait for the watcher to notice them.
func (d *deployment) hasUrgentLoads() bool {
	return slices.ContainsFunc(d.loads(), func(req wire.LoadRequest) bool { return req.IsUrgent })
}

func (d *deployment) loads() []wire.LoadRequest {
	if d.plan == nil {
		return nil
	}
	return d.plan.Loads
}

func (d *deployment) loadsPeriod(size fleetSize) time.Duration {
	switch {
	case d.hasUrgentLoads():
		return min(loadPeriod, spreadOver(size.withUrgentLoads, urgentPeriod, urgentGap))
	case len(d.loads()) > 0:
		return loadPeriod
	default:
		return 0
	}
}

// untilUrgentRead returns the time until the queues of some pool are next due for an urgent read, up to a limit.
func (w *Watcher) untilUrgentRead(limit time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, d := range w.fleet {
		if d.isOwn && d.hasUrgentLoads() {
			limit = min(limit, d.checks[checkLoads].next.Sub(w.Now()))
		}
	}
	return limit
}

// compareLoads returns the pools whose queues have news.
func (w *Watcher) compareLoads(ctx context.Context, d *deployment, plan *wire.Watch) difference {
	var called []string
	var loads []wire.Load
	for i, load := range w.Deployments.Loads(ctx, d.name, plan.Loads) {
		if plan.Loads[i].IsCalledFor(load, w.Now()) {
			called, loads = append(called, load.BuildID, load.Pool), append(loads, load)
		}
	}
	if len(called) == 0 {
		w.locked(func() { d.wakeUpFor(wire.PartLoads).settle() })
		return difference{}
	}
	return difference{part: wire.PartLoads, found: fmt.Sprintf("%q have work", called), loads: loads}
}

// mayBeSpare returns the requests that measure the live pools which could do with fewer workers.
func mayBeSpare(loads []wire.LoadRequest) (requests []wire.LoadRequest) {
	for _, req := range loads {
		if req.Measure = true; req.Spare != nil {
			requests = append(requests, req)
		}
	}
	return requests
}

// compareSpare returns the pools that have had spare workers at every look, for as long as their workflow asks.
func (w *Watcher) compareSpare(ctx context.Context, d *deployment, plan *wire.Watch) difference {
	requests := mayBeSpare(plan.Loads)
	loads := w.Deployments.Loads(ctx, d.name, requests)
	w.mu.Lock()
	defer w.mu.Unlock()
	var called []string
	since := map[string]time.Time{}
	for i, load := range loads {
		// What was seen under an earlier plan has been weighed already.
		pool, spare := fmt.Sprint(load.BuildID, " ", load.Pool, " ", plan.At.UnixNano()), requests[i].Spare
		if !spare.IsShownBy(load) {
			continue
		}
		if since[pool] = cmp.Or(d.spareSince[pool], w.Now()); w.Now().Sub(since[pool]) >= spare.For {
			called = append(called, load.BuildID, load.Pool)
		}
	}
	if d.spareSince = since; len(called) == 0 {
		d.wakeUpFor(wire.PartSpare).settle()
		return difference{}
	}
	return difference{part: wire.PartSpare, found: fmt.Sprintf("%q have spare workers", called)}
}
