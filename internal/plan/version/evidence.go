package version

import (
	"time"

	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/openwork"
	"github.com/tenure/tenure/internal/plan/readiness"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wait"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Look is one look at the versions, as far as it bears on their retirement.
type Look struct {
	Job *wire.Job
	// Found is empty but for its ViewError if the whole job failed. Every count is then missing, which is doubt.
	Found wire.Look
	// Visible is the moment up to which its counts are whole.
	Visible time.Time
	// ViewIsLatest is false if its view of Temporal is missing, or older than what is known.
	ViewIsLatest bool
}

// TakeCounts turns a look into evidence on each version that it counted. Only this turn can use that evidence.
func TakeCounts(s *Set, look Look, f *Facts) {
	takeLoads(s, look)
	for _, buildID := range look.Job.Count {
		if v := s.Get(buildID); v != nil {
			takeCount(s, v, look, f)
		}
	}
}

// takeLoads keeps for this turn the work on each version that the look has seen as it is now.
func takeLoads(s *Set, look Look) {
	loads := map[string][]wire.Load{}
	for _, load := range look.Found.Loads {
		loads[load.BuildID] = append(loads[load.BuildID], load)
		if v := s.Get(load.BuildID); v != nil && len(load.Queues) > 0 {
			v.knownQueues = load.Queues
		}
	}
	for _, v := range s.versions {
		if v.WasSeenBy(look.Job) && openwork.IsFresh(look.Job.Started, s.fx.Now) {
			s.loads[v.id] = loads[v.id]
		}
	}
}

func takeCount(s *Set, v *Version, look Look, f *Facts) {
	counted, r := openwork.CountOf(look.Found.Counts, v.id, report.CountMissing), &v.retirement
	e := openwork.Evidence{BuildID: v.id, At: look.Job.Started, Visible: look.Visible, Work: counted.Work}
	if e.Work != nil && len(e.Work.Queues) > 0 && v.compute.Runs {
		v.knownQueues = e.Work.Queues
	}
	// Unless the retirement finds a better time, it looks again soon.
	r.pinned, r.lookAt = counted.Pinned, s.fx.Now.Add(effects.MinPause)

	// Pinned work brings the workers back and starts the retirement over. Even a look that
	// is too old to take anything away may do that.
	if pins := openwork.PinsIn(counted); pins.Exists() && !f.Forced {
		e.Pins = pins
		r.hadWork, r.keepUp, r.quiet.Since, r.idleSince = true, true, time.Time{}, time.Time{}
		if v.stage != Up {
			// The delays were skipped for workers that are gone. They may be all that protects the new ones.
			r.skipDelays = false
		}
		v.revive(report.WorkTurnedUp(pins))
	}

	// A look is no evidence if the version was written or routing has moved since it began, or if it has lain unread.
	overtaken := !v.WasSeenBy(look.Job) || look.Found.View != nil && !look.ViewIsLatest
	if overtaken || !openwork.IsFresh(e.At, s.fx.Now) {
		return
	}
	if settled := v.foundAt.Add(effects.SettleTime); e.At.Before(settled) {
		// An earlier run may just have given it traffic, which Temporal's description does not show yet.
		r.lookAt = settled
		return
	}
	var inventoryError string
	e.Compute, inventoryError = findCompute(v, look.Found.Inventories)
	if view := look.Found.View; view != nil {
		e.Record = view.Record(v.id)
	}
	switch workDoubt := doubtInWork(counted, look.Found.Deployment, f); {
	case look.Found.View == nil:
		e.Doubt = wait.Wait{For: wait.Description, Cause: look.Found.ViewError}
	case workDoubt.Exists() && !f.Forced:
		e.Doubt = workDoubt
	case inventoryError != "":
		e.Doubt = wait.Wait{For: wait.Inventory, Cause: inventoryError}
	case e.Record == nil:
		e.Doubt = takeAbsence(v, counted, look.Job)
	default:
		r.missingSince = time.Time{}
		e.Doubt = openwork.DoubtInState(e.Record.State, v.record.hadTraffic(e.Record))
	}
	s.evidence[v.id] = e
}

// findCompute returns the version's compute, nil if it has none, or why its provider cannot tell.
func findCompute(v *Version, inventories []wire.Inventory) (_ *wire.Compute, doubt string) {
	c := &v.compute
	if !c.canExist() {
		return nil, ""
	}
	seen, doubt := readiness.Locate(inventories, wire.RefTo(v.id, v.Stored()))
	if doubt != "" && c.Place != "" && c.rejected && !c.mayExist {
		// The provider refused the only write that was ever tried, so there is nothing in that place to find.
		c.neverCreated, doubt = true, ""
	}
	return seen, doubt
}

// doubtInWork returns the part of the open work that a look could not establish, if any.
// During a deletion that includes the work of the whole deployment.
func doubtInWork(counted wire.Count, whole *wire.DeploymentWork, f *Facts) wait.Wait {
	switch doubt := openwork.DoubtInCount(counted); {
	case doubt.Exists() || !f.Deleting:
		return doubt
	case whole == nil:
		return wait.Wait{For: wait.DeploymentWork}
	case whole.Error != "":
		return wait.Wait{For: wait.DeploymentWork, Cause: whole.Error}
	default:
		return wait.Wait{}
	}
}

// takeAbsence takes in a look whose view has no record of the version, and returns the doubt
// that remains. A record is gone only if two calls agree on that. For one that Tenure saw and
// did not delete, they must still agree a little later.
func takeAbsence(v *Version, counted wire.Count, job *wire.Job) wait.Wait {
	r := &v.retirement
	switch {
	case v.stage == Removed:
		// Nothing is left to take from a tombstone.
		return wait.Wait{}
	case !counted.Absent:
		return wait.Wait{For: wait.RecordListed}
	case v.record.state != registered:
		return wait.Wait{}
	}
	if r.missingSince.IsZero() {
		r.missingSince = v.fx.Now
	}
	if job.Started.Before(r.missingSince.Add(effects.SettleTime)) {
		return wait.Wait{For: wait.RecordGone}
	}
	v.record.markGone()
	r.missingSince = time.Time{}
	return wait.Wait{}
}
