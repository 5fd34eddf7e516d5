package watch

import (
	"context"
	"fmt"
	"slices"

	"github.com/tenure/tenure/internal/plan/wire"
)

// difference is something that a workflow does not know. The zero value is none.
type difference struct {
	part wire.Parts
	// found is the same for every replica that finds the same.
	found string
	// loads are those of the pools whose queues have news.
	loads []wire.Load
}

// check makes one check, and wakes the workflow if it shows news.
func (w *Watcher) check(ctx context.Context, d *deployment, kind checkKind) error {
	var plan *wire.Watch
	w.locked(func() { plan = d.plan })
	switch kind {
	case checkPoller:
		return w.checkPoller(ctx, d)
	case checkBacklog:
		return w.checkBacklog(ctx, d)
	case checkProviders, checkRouting, checkStopped:
		// These often come while the workflow is at work, when the listed memo is out of date.
		var err error
		if plan, err = w.readPlan(ctx, d); err != nil {
			return err
		}
	}
	if plan == nil {
		// The workflow has told the watcher nothing yet, so only it can say whether a provider's report is news.
		return w.Workflows.Wake(ctx, d.name, "")
	}

	news, err := w.compare(ctx, d, kind, plan)
	if err != nil || news.part == 0 {
		return err
	}
	// Another replica may have woken the workflow, or it may have looked by itself.
	latest, err := w.readPlan(ctx, d)
	if err == nil && latest != plan {
		plan = latest
		news, err = w.compare(ctx, d, kind, plan)
	}
	if err != nil || news.part == 0 {
		return err
	}
	return w.wake(ctx, d, plan, news)
}

func (w *Watcher) readPlan(ctx context.Context, d *deployment) (plan *wire.Watch, _ error) {
	memo, err := w.Workflows.Read(ctx, d.name)
	w.locked(func() {
		d.takePlan(memo.Watch)
		plan = d.plan
	})
	return plan, err
}

// partsOf says which parts of a look each kind of check takes.
var partsOf = map[checkKind]wire.Parts{
	checkUpkeep: wire.PartProviders | wire.PartVersions, checkProviders: wire.PartProviders,
	checkQueues: wire.PartQueues, checkTasks: wire.PartTasks, checkRouting: wire.PartVersions, checkOutcomes: wire.PartOutcomes,
}

// compare looks as a plan says, and returns the first thing in which that differs from it.
func (w *Watcher) compare(ctx context.Context, d *deployment, kind checkKind, plan *wire.Watch) (news difference, _ error) {
	req := plan.Look
	switch req.Only = partsOf[kind]; kind {
	case checkStopped:
		return w.neededBuild(d, plan), nil
	case checkLoads:
		return w.compareLoads(ctx, d, plan), nil
	case checkSpare:
		return w.compareSpare(ctx, d, plan), nil
	case checkRouting:
		// Counts take time, and a build that has just got traffic may have no workers.
		req.Count = nil
	case checkOutcomes:
		if req.Probation != nil {
			req.Probation = new(*req.Probation)
			req.Probation.Age = w.Now().Sub(req.Probation.Since)
		}
	}
	look, err := w.Deployments.Look(ctx, req)
	if kind == checkRouting {
		if look.View != nil && look.View.Routing != plan.Routing {
			news = difference{part: wire.PartVersions, found: fmt.Sprintf("%+v", look.View.Routing)}
		}
		return news, err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	d.takeLook(kind, plan, &look)
	for _, part := range []struct {
		part         wire.Parts
		found, known string
	}{
		{wire.PartProviders, look.Seen.Providers, plan.Seen.Providers}, {wire.PartVersions, look.Seen.Versions, plan.Seen.Versions},
		{wire.PartQueues, look.Seen.Queues, plan.Seen.Queues}, {wire.PartTasks, look.Seen.Tasks, plan.Seen.Tasks},
		{wire.PartOutcomes, look.Seen.Outcomes, plan.Seen.Outcomes},
	} {
		switch {
		case part.found == "":
		case part.found == part.known:
			d.wakeUpFor(part.part).settle()
		case news.part == 0:
			news = difference{part: part.part, found: part.found}
		}
	}
	return news, err
}

// neededBuild returns a stopped build to which a survey found work pinned, unless the workflow knows.
func (w *Watcher) neededBuild(d *deployment, plan *wire.Watch) difference {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.IndexFunc(plan.Stopped, func(buildID string) bool { return slices.Contains(d.needed, buildID) }); i >= 0 {
		return difference{part: wire.PartVersions, found: "work is pinned to " + plan.Stopped[i]}
	}
	return difference{}
}

// checkPoller asks after one of the queues for which no heartbeat vouches, each in its turn.
func (w *Watcher) checkPoller(ctx context.Context, d *deployment) error {
	var v Version
	var q wire.QueueID
	w.locked(func() {
		if serving := d.serving(); serving != nil && len(d.unheard) > 0 {
			v, q = Version{d.name, serving.BuildID}, d.unheard[d.turn%len(d.unheard)]
			d.turn++
		}
	})
	if v.BuildID == "" {
		return nil
	}
	isPolled, err := w.Deployments.IsPolled(ctx, v, q)
	if err == nil && !isPolled {
		w.locked(func() { w.ask(d, checkQueues) })
	}
	return err
}

// checkBacklog has the queues looked at if work waits on any of them.
func (w *Watcher) checkBacklog(ctx context.Context, d *deployment) error {
	var serving *wire.ServingRequest
	if w.locked(func() { serving = d.serving() }); serving == nil {
		return nil
	}
	queues, err := w.Deployments.Queues(ctx, Version{d.name, serving.BuildID})
	w.mu.Lock()
	defer w.mu.Unlock()
	if d.serving() == nil || err != nil {
		return err
	}
	d.hasBacklog = slices.ContainsFunc(queues, func(q wire.Queue) bool { return q.Backlog > 0 && slices.Contains(d.unheard, q.QueueID) })
	if slices.ContainsFunc(queues, func(q wire.Queue) bool { return q.Backlog > 0 || d.isUnknown(q.QueueID) }) {
		w.ask(d, checkQueues)
	}
	return nil
}
