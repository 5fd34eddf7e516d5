package serving

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/plan/readiness"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// examination is what one look says of the current build.
type examination struct {
	// faults are in the order in which people should hear of them.
	faults []wire.Fault
	// wellSince is from when the build is known to have been well, if it has no fault.
	wellSince time.Time
}

// examine finds the faults in a look. A part that could not be read neither degrades a build nor lets it recover.
func examine(look wire.Look, f *Facts, last *wire.Serving, now time.Time) examination {
	e := examination{wellSince: now}
	take := func(part wire.Parts, wasRead bool, faults []wire.Fault) {
		if !wasRead && last.State == wire.ServingDegraded {
			faults = slices.DeleteFunc(slices.Clone(last.Faults), func(fault wire.Fault) bool { return fault.Part != part })
		}
		e.faults = append(e.faults, faults...)
	}

	v := f.Current
	if compute, doubt := readiness.Locate(look.Inventories, wire.RefTo(v.BuildID, v)); v.Runs {
		faults, wasRead := computeFaults(compute, look.Checks, v)
		if doubt != "" {
			faults, wasRead = nil, false
		} else if last.SteadyAfter() > 0 && len(faults) == 0 && look.UpFor > 0 {
			wasRead = look.UpFor >= last.SteadyAfter()
			if last.FaultyParts() == wire.PartProviders {
				e.wellSince = now.Add(-look.UpFor)
			}
		}
		take(wire.PartProviders, wasRead, faults)
	}
	take(wire.PartQueues, look.Queues != nil, queueFaults(look.Queues, len(e.faults) > 0, f))

	var failing []wire.Fault
	if look.Tasks != nil && look.Tasks.Current.Count > 0 {
		failing = []wire.Fault{report.TasksFailing(f.Deployment, v.BuildID, *look.Tasks)}
	}
	take(wire.PartTasks, look.Tasks != nil && (failing != nil || !look.Tasks.Unread), failing)
	if f.FailedOnProbation != nil {
		e.faults = append(e.faults, *f.FailedOnProbation)
	}
	return e
}

// computeFaults judges what the provider has, which is nil if it has nothing. Compute that
// may be at zero has a fault only if its workers are known to be unable to start.
func computeFaults(compute *wire.Compute, checks []wire.Check, v *wire.Version) (_ []wire.Fault, wasRead bool) {
	switch {
	case compute == nil:
		return []wire.Fault{report.ComputeGone(v.BuildID, v.Retry.Error)}, true
	case compute.OnDemand:
		i := slices.IndexFunc(checks, func(c wire.Check) bool { return c.BuildID == v.BuildID })
		if i < 0 || checks[i].Inconclusive {
			return nil, false
		}
		if checks[i].Error != "" {
			return []wire.Fault{report.CannotStartWorkers(v.BuildID, checks[i].Error)}, true
		}
	case compute.IsDown(v.HasPoolThatSleeps()):
		pool := compute.Weakest()
		return []wire.Fault{report.NoWorkerReady(v.BuildID, pool.Pool, pool.Desired, cmp.Or(pool.Problem, v.Retry.Error))}, true
	}
	return nil, true
}

// queueFaults leaves out that nobody polls if isDown already says why.
func queueFaults(found *wire.QueueFindings, isDown bool, f *Facts) (faults []wire.Fault) {
	switch {
	case found == nil:
		return nil
	case isDown:
	case found.NoWorkers:
		faults = append(faults, report.NoWorkerPolls(f.Deployment, f.Current, *found))
	case len(found.Stuck) > 0:
		faults = append(faults, report.QueuesStuck(f.Deployment, f.Current, *found))
	}
	if len(found.Lost) > 0 {
		faults = append(faults, report.QueuesLost(f.Current.BuildID, found.Lost))
	}
	return faults
}
