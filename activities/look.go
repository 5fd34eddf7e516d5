package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/activities/internal/described"
	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// validateTime and countTime together keep a look young enough to act on.
	validateTime       = 15 * time.Second
	countTime          = 25 * time.Second
	validationsAtATime = 8
)

// look observes the providers, validates live versions, examines the current build, describes
// the deployment and finds open work, in that order: the work is what must be freshest.
func (a *activities) look(ctx context.Context, req wire.LookRequest) (look wire.Look, _ error) {
	ctx = rememberingQueues(described.Sharing(asUpkeep(ctx)))
	parts := cmp.Or(req.Only, wire.PartProviders|wire.PartVersions|wire.PartQueues|wire.PartTasks|wire.PartOutcomes)
	var reads sync.WaitGroup
	var outcomes wire.Traffic
	reads.Go(func() { look.Note = a.keepNote(ctx, req) })
	if req.Probation != nil && parts.Has(wire.PartOutcomes) {
		reads.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, validateTime)
			defer cancel()
			// One that fails has no digest.
			outcomes, _ = a.checkHealth(ctx, *req.Probation)
		})
	}
	if req.Serving != nil && parts.Has(wire.PartQueues|wire.PartTasks) {
		reads.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, validateTime)
			defer cancel()
			a.temporal.examineCurrent(ctx, req, parts, &look)
		})
	}
	if parts.Has(wire.PartProviders) {
		places := a.places(req.Places)
		look.Inventories = make([]wire.Inventory, len(places))
		for i, place := range places {
			reads.Go(func() { look.Inventories[i] = inventory(ctx, a.runner(place.Provider), req.Deployment, place.Name) })
		}
		look.Checks = a.validateAll(ctx, req)
	}
	reads.Wait()
	for _, inventory := range look.Inventories {
		for _, c := range inventory.Compute {
			if req.Serving != nil && c.BuildID == req.Serving.BuildID {
				look.UpFor = upFor(c)
			}
		}
	}
	if parts.Has(wire.PartVersions) {
		a.findOpenWork(ctx, req, &look)
	}
	if len(req.Loads) > 0 {
		// It comes last, since a worker is stopped only just after its heartbeat.
		ctx, cancel := context.WithTimeout(ctx, validateTime)
		defer cancel()
		look.Loads = a.temporal.versionLoads(ctx, req.Deployment, req.Loads)
	}
	look.Seen = seenIn(req, parts, &look)
	look.Seen.Outcomes = outcomes.Digest
	return look, nil
}

// upFor returns for how long every pool that has a ready worker has had one, or 0.
func upFor(c wire.Compute) (shortest time.Duration) {
	for _, pool := range c.EachPool() {
		if up := time.Since(pool.ReadySince); pool.Ready > 0 && !pool.ReadySince.IsZero() && (shortest == 0 || up < shortest) {
			shortest = up
		}
	}
	return shortest
}

// findOpenWork fills in the view and the counts of a look.
func (a *activities) findOpenWork(ctx context.Context, req wire.LookRequest, look *wire.Look) {
	ctx, cancel := context.WithTimeout(ctx, countTime)
	defer cancel()
	if view, err := a.temporal.view(ctx, req.Deployment); err != nil {
		look.ViewError = err.Error()
	} else {
		look.View = &view
	}
	absent := map[string]bool{}
	for _, buildID := range req.Confirm {
		if look.View != nil && look.View.Record(buildID) == nil {
			_, record, err := a.temporal.queues(ctx, req.Deployment, buildID, false)
			absent[buildID] = err == nil && record == nil
		}
	}
	look.MarkerShown = req.Marker && a.temporal.showsMarker(ctx)
	finder := a.temporal.newWorkFinder(ctx, req.Deployment)
	if req.Deletion != nil && look.View != nil {
		look.Deployment = finder.ofDeployment(ctx, look.View.Current, *req.Deletion)
	}
	look.Counts = finder.ofVersions(ctx, req.Count, req.Inspect, look.View)
	for i, count := range look.Counts {
		look.Counts[i].Absent = absent[count.BuildID]
		if count.Pinned != nil && *count.Pinned == 0 {
			a.temporal.refreshDrainage(ctx, req.Deployment, look.View.Record(count.BuildID))
		}
	}
}

// places returns where to look: the known places of each runner, or one with no
// name for a runner that has none.
func (a *activities) places(known []wire.Place) []wire.Place {
	var places []wire.Place
	for _, runner := range a.runners {
		own := slices.DeleteFunc(slices.Clone(known), func(p wire.Place) bool { return p.Provider != runner.Name() })
		if len(own) == 0 {
			own = []wire.Place{{Provider: runner.Name()}}
		}
		places = append(places, own...)
	}
	return places
}

func (a *activities) validateAll(ctx context.Context, req wire.LookRequest) []wire.Check {
	ctx, cancel := context.WithTimeout(ctx, validateTime)
	defer cancel()
	if serving := req.Serving; req.Only != 0 && serving != nil && serving.External {
		// The watcher has cheaper ways to learn whether the current build polls.
		req.Validate = slices.DeleteFunc(slices.Clone(req.Validate), func(v wire.Validation) bool { return v.Version.BuildID == serving.BuildID })
	}
	checks := make([]wire.Check, len(req.Validate))
	var group errgroup.Group
	group.SetLimit(validationsAtATime)
	for i, v := range req.Validate {
		group.Go(func() error {
			checks[i] = a.validate(ctx, req.Deployment, v)
			return nil
		})
	}
	_ = group.Wait() // A failed check is a result, not an error.
	return checks
}

func (a *activities) validate(ctx context.Context, deployment string, v wire.Validation) wire.Check {
	check := wire.Check{BuildID: v.Version.BuildID}
	var err error
	if v.Version.Provider == "" {
		err = a.validatePollers(ctx, deployment, v)
	} else {
		check.Note, err = bounded(ctx, func(ctx context.Context) (string, error) {
			runner, _, err := a.reach(ctx, v.Version)
			if err != nil {
				return "", provider.Inconclusive(err)
			}
			version := providerVersion(ctx, wire.VersionRequest{Deployment: deployment, Version: v.Version})
			note, err := validatePools(ctx, runner, version, v.Version.Pools)
			a.running.notice(ctx, runner, version)
			return note, err
		})
	}
	if err != nil {
		check.Error, check.Inconclusive = err.Error(), !isConclusive(err)
		check.Permanent, check.Drift = provider.IsPermanent(err), provider.IsDrift(err)
	}
	return check
}

func (a *activities) validatePollers(ctx context.Context, deployment string, v wire.Validation) error {
	for _, id := range v.Queues {
		q := wire.Queue{QueueID: id}
		if err := a.temporal.findPollers(ctx, &q, deployment, v.Version.BuildID, time.Time{}); err != nil {
			return provider.Inconclusive(fmt.Errorf("cannot see who polls task queue %q: %w", id.Name, err))
		}
		if !q.Polled {
			return fmt.Errorf("no worker polls task queue %q for %s tasks: start one", id.Name, id.Type)
		}
	}
	return nil
}
