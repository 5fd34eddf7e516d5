package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"
)

// A survey comes often enough for a person's routing change to be noticed within half a minute.
// A small fleet can afford them more often.
const (
	shortestSurveyGap      = 10 * time.Second
	longestSurveyGap       = 20 * time.Second
	surveyGapPerDeployment = 200 * time.Millisecond
	surveyTimeout          = 30 * time.Second

	// failureTime is how far back failures are listed. It covers a survey that was missed, and the lag of the visibility store.
	failureTime = time.Minute

	// Failing workflows are listed in every second survey, and workers and peers in every third.
	problemsEvery, workersEvery = 2, 3
)

// surveyor is what one survey leaves for the next.
type surveyor struct {
	rounds int
	// failing has the reads that failed last time, which are not logged again.
	failing map[string]bool
	// routings and workers are nil until they have been read.
	routings map[string]wire.Routing
	workers  map[Version][]wire.QueueID
}

// Survey makes the reads that cover the whole namespace, and asks for a check of each deployment
// that they give a reason for. It returns the time until the next survey, and must not run twice at once.
func (w *Watcher) Survey(ctx context.Context) time.Duration {
	s := &w.surveyor
	step := func(what string, every int, read func(context.Context) error) {
		if s.rounds%every != 0 && !s.failing[what] {
			return
		}
		limited, cancel := context.WithTimeout(ctx, surveyTimeout)
		defer cancel()
		err := read(limited)
		if err != nil && !s.failing[what] && ctx.Err() == nil {
			w.Logger.Warn("cannot list the "+what+", so changes may wait for the next probe", "error", err)
		}
		s.failing[what] = err != nil
	}
	step("deployments' workflows", 1, w.listFleet)
	var size int
	if w.locked(func() { size = len(w.fleet) }); size == 0 {
		return shortestSurveyGap
	}
	step("Worker Deployments", 1, w.listRoutings)
	step("workflows that are pinned to stopped versions", 1, w.countStopped)
	step("workflows that failed on probation", 1, w.listFailures)
	step("failing workflows", problemsEvery, w.listProblems)
	step("workers", workersEvery, w.listWorkers)
	step("other replicas", workersEvery, w.listPeers)
	w.locked(w.weighQueues)
	s.rounds++
	return min(max(shortestSurveyGap, time.Duration(size)*surveyGapPerDeployment), longestSurveyGap)
}

func (w *Watcher) listFleet(ctx context.Context) error {
	memos, err := w.Workflows.List(ctx)
	summaries := map[string]wire.Memo{}
	w.locked(func() {
		for name, memo := range memos {
			d := w.deployment(name)
			if d.summary == nil {
				d.isOwn = w.isOwn(name)
			}
			d.summary = &memo.Summary
			d.takePlan(memo.Watch)
			w.recheckProviders(d)
		}
		for name, d := range w.fleet {
			// A list can fall between two runs of a workflow, so only a second miss counts.
			_, isListed := memos[name]
			if err == nil && !isListed && d.missed {
				delete(w.fleet, name)
				continue
			}
			if err == nil {
				d.missed = !isListed
			}
			if d.summary != nil {
				summaries[name] = *d.summary
			}
		}
	})
	if w.Listed != nil {
		w.Listed(summaries, err != nil)
	}
	return err
}

// recheckProviders follows up a provider's report. A probe that was under way at the time may
// since have written what was true before it, and no further report would come.
func (w *Watcher) recheckProviders(d *deployment) {
	if d.plan != nil && !d.reportedUnder.IsZero() && d.plan.At.After(d.reportedUnder) && d.plan.Seen.Providers != "" {
		w.ask(d, checkProviders)
	}
}

func (w *Watcher) listRoutings(ctx context.Context) error {
	routings, err := w.Namespace.Routings(ctx)
	if err != nil {
		return err
	}
	w.locked(func() {
		for name, d := range w.fleet {
			if d.plan != nil && routings[name] != d.plan.Routing {
				w.ask(d, checkRouting)
			} else if routings[name] != w.surveyor.routings[name] {
				d.wakeUpFor(wire.PartVersions).settle()
			}
		}
		w.noteRivals(routings, w.surveyor.routings)
	})
	w.surveyor.routings = routings
	return nil
}

func (w *Watcher) countStopped(ctx context.Context) error {
	var stopped []Version
	w.locked(func() {
		for name, d := range w.fleet {
			if d.plan == nil {
				continue
			}
			for _, buildID := range d.plan.Stopped {
				stopped = append(stopped, Version{name, buildID})
			}
		}
	})
	needed, err := w.Namespace.WithPinnedWork(ctx, stopped)
	w.locked(func() {
		for _, d := range w.fleet {
			d.needed = nil
		}
		for _, v := range needed {
			d := w.deployment(v.Deployment)
			d.needed = append(d.needed, v.BuildID)
			w.ask(d, checkStopped)
		}
	})
	return err
}

// listFailures has a probation looked at whenever another of its workflows has failed.
func (w *Watcher) listFailures(ctx context.Context) error {
	var probations []*wire.HealthRequest
	w.locked(func() {
		for _, d := range w.fleet {
			if d.isOwn && d.probation() != nil && d.probation().Doubt == nil {
				probations = append(probations, d.probation())
			}
		}
	})
	failures, err := w.Namespace.Failures(ctx, probations, w.Now().Add(-failureTime))
	w.locked(func() {
		for name, digest := range failures {
			if d := w.fleet[name]; d != nil && d.failures != digest {
				d.failures = digest
				w.ask(d, checkOutcomes)
			}
		}
	})
	return err
}

func (w *Watcher) listProblems(ctx context.Context) error {
	problems, err := w.Namespace.Problems(ctx)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, d := range w.fleet {
		if d.serving() == nil {
			continue
		}
		own := ""
		d.hasManyProblems = false
		for _, q := range d.plan.Queues {
			if q.Type == wire.WorkflowTasks {
				own, d.hasManyProblems = own+problems[q.Name].Digest, d.hasManyProblems || problems[q.Name].Partial
			}
		}
		if own != d.problems {
			d.problems = own
			w.ask(d, checkTasks)
		}
	}
	return nil
}

// listWorkers takes a list that fails for one with no heartbeats, so that the queues are asked themselves.
func (w *Watcher) listWorkers(ctx context.Context) (err error) {
	if w.surveyor.workers, err = w.Namespace.Workers(ctx); err != nil {
		w.surveyor.workers = nil
	}
	return err
}

func (w *Watcher) listPeers(ctx context.Context) error {
	peers, err := w.Roster.Present(ctx)
	slices.Sort(peers)
	w.mu.Lock()
	defer w.mu.Unlock()
	if peers = slices.DeleteFunc(peers, func(id string) bool { return id == w.id }); !slices.Equal(peers, w.peers) {
		w.peers = peers
		for name, d := range w.fleet {
			d.isOwn = d.summary != nil && w.isOwn(name)
		}
	}
	return err
}

// weighQueues compares the queues that each current build should serve with what heartbeats show, and with those of other deployments.
func (w *Watcher) weighQueues() {
	pollers := w.pollersByQueue()
	for name, d := range w.fleet {
		serving := d.serving()
		if serving == nil {
			continue
		}
		served := w.surveyor.workers[Version{name, serving.BuildID}]
		if d.hear(served) && !serving.MayBeZero {
			w.ask(d, checkPoller)
		}
		var company []string
		for _, q := range d.plan.Queues {
			for _, other := range pollers[q] {
				if other != name {
					company = append(company, fmt.Sprintf("%q %+v", other, w.surveyor.routings[other]))
				}
			}
		}
		d.hasRivals = len(company) > 0
		for _, q := range served {
			if d.isUnknown(q) {
				company = append(company, fmt.Sprintf("%q", q))
			}
		}
		if slices.Sort(company); !slices.Equal(company, d.company) {
			d.company = company
			w.ask(d, checkQueues)
		}
	}
}
