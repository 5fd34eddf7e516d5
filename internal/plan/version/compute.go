package version

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/readiness"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// compute is what a version should run on, and what its provider last showed of that.
type compute struct {
	wire.Setup
	// home is the provider's name for where the compute lives, such as a cluster.
	home     string
	restarts int
	// fresh lets the next write replace the version's code.
	fresh bool
	// warm is true if the last write asked for a worker, whatever an autoscaler says.
	warm bool
	// leftover is the code of a deleted deployment under the same build id, which must be discarded first.
	leftover *wire.VersionRef

	// needsWrite is true if the compute may not be at full size with these settings: they are
	// new, it has drifted, or a write that stops the workers may have landed.
	needsWrite bool
	// barrier is the lowest id of a job that can have seen the last write.
	barrier int64
	// retry spaces out a write that fails. rejected is true if the provider says that
	// trying again cannot help, and noRoomAt is when it refused the last one for a limit.
	retry    wire.Backoff
	rejected bool
	noRoomAt time.Time
	// mayExist is true once compute may have been made. neverCreated is true if none has, and
	// its place cannot be observed either. A mistyped place would otherwise be in doubt for ever.
	mayExist, neverCreated bool

	workers           api.Workers
	onDemand, elastic bool
	problem           string
	validation        api.Validation
}

// canExist reports whether the provider may have something of this version.
func (c *compute) canExist() bool { return c.Runs && !c.neverCreated }

// ensureCompute writes the compute of a version that is up, if it may not be as it should.
// Each of its pools has the size that its capacity says, and at least one worker while it is kept warm.
// processes are given only to stop the spare ones among them.
func ensureCompute(s *Set, v *Version, f *Facts, processes byPool) {
	c, warm := &v.compute, slices.Contains(f.Warm, v.id)
	if c.elastic && v.isAwake() {
		warm = true
		v.fx.WakeAt(v.awakeUntil)
	}
	v.endHandover(f)
	switch {
	case v.stage != Up:
	case lostSlot(s, v, f):
		// It has no workers to stop. The rollout must hear that it waits for room again.
		v.enter(Stopped)
		s.fx.WakeNow()
	case c.leftover != nil:
		startWrite(v, wire.DiscardBuild, nil)
	case c.needsWrite || c.elastic && c.warm != warm || v.hasUnwrittenSize() || len(processes) > 0:
		if startWrite(v, wire.SetComputeProvider, processes) {
			c.needsWrite, c.warm, c.neverCreated = false, warm, false
			for i := range v.pools {
				v.pools[i].Written = v.pools[i].Capacity.Size
			}
		}
	}
}

// startWrite starts a write that takes away no worker but a spare one, unless one is in flight or the
// last one failed too recently. It reports whether it did.
func startWrite(v *Version, kind wire.Kind, processes byPool) bool {
	return !v.IsBeingWritten() && v.fx.StartAt(v.compute.retry.Next, wire.VersionLane(v.id), wire.Job{Kind: kind, BuildID: v.id, Processes: processes})
}

// TakeCompute takes in what a provider has for a version, which is nil if it has nothing.
// Compute that is missing or at zero while the version is up is rebuilt.
func (v *Version) TakeCompute(seen *wire.Compute, f *Facts) {
	c, afterReset := &v.compute, f.AfterReset
	c.workers, c.problem = api.Workers{}, ""
	v.takePools(seen, f)
	if seen != nil {
		c.workers, c.problem = api.Workers{Desired: seen.Desired, Ready: seen.Ready}, report.Clip(seen.Problem)
		c.onDemand, c.elastic, c.mayExist = seen.OnDemand, seen.Elastic, true
		if c.Artifact == "" && seen.Artifact != "" && v.stage == Up && !c.needsWrite && !afterReset {
			// The first code that its workers show is the version's. One that was only found is not written for that.
			c.Artifact, c.needsWrite = seen.Artifact, seen.Unpinned && c.Settings != ""
		}
	}
	if c.needsWrite {
		// The write that is due settles any difference.
		return
	}
	switch {
	case afterReset && seen.IsUp():
		// After a reset the provider knows better than the state whether the version is up.
		v.enter(Up)
	case afterReset && v.stage == Up:
		v.enter(Stopped)
	case v.stage == Up && v.isShort(seen):
		c.needsWrite = true
		// A provider that never shows what it was given must not cause a hot loop.
		effects.BackOff(&c.retry, v.fx.Now, "")
		v.fx.Log.Add(report.Rebuilding(v.id))
	}
}

// TakeValidation records a validation. It reports whether the version cannot run in a way that
// its workers would not show, or would show only by the deadline, so that its rollout should stop.
func (v *Version) TakeValidation(check wire.Check, afterReset bool) (cannotRun bool) {
	c, was := &v.compute, v.compute.validation
	c.validation = api.Validation{ErrorMessage: report.Clip(check.Error), Inconclusive: check.Inconclusive, Note: report.Clip(check.Note), LastCheckTime: v.fx.Now}
	fails := check.Error != "" && !check.Inconclusive
	switch {
	case fails && (was.ErrorMessage == "" || was.Inconclusive):
		v.fx.Log.Add(report.ValidationFailed(v.id, check.Error))
	case was.ErrorMessage == "" && check.Error != "":
		v.fx.Log.Add(report.ValidationInconclusive(v.id, check.Error))
	case was.ErrorMessage != "" && check.Error == "":
		v.fx.Log.Add(report.ValidationPassesAgain(v.id))
	}
	if afterReset || c.needsWrite {
		// The state may be out of date, or the compute has yet to be written and fails for that alone.
		return false
	}
	if check.Drift {
		c.needsWrite = true
		v.fx.Log.Add(report.UndoingDrift(v.id, check.Error))
		return false
	}
	return fails && v.trial == nil && (c.onDemand || check.Permanent)
}

// AwaitsWrite reports whether a write to the version is due or in flight.
func (v *Version) AwaitsWrite() bool { return v.compute.needsWrite || v.IsBeingWritten() }

// TakeInventory takes in all that one provider has for the deployment. It also takes on compute
// that carries the deployment's label but that the state does not know: a create that landed
// late, or what a terminated workflow left. That is retired like any other.
func TakeInventory(s *Set, job *wire.Job, inventory wire.Inventory, f *Facts) {
	for _, seen := range inventory.Compute {
		v := s.Manage(seen.BuildID, f.View)
		c := &v.compute
		if !c.Runs {
			if c.Provider != "" {
				// It was said to be external before this was found. The write changes nothing, and fetches the real settings.
				c.Unconfirmed, c.needsWrite, v.polled = true, true, nil
			}
			c.Provider, c.Runs, c.Place, v.foundAt = inventory.Provider, true, seen.Place, s.fx.Now
			if seen.IsUp() {
				v.enter(Up)
			}
			s.fx.Log.Add(report.FoundCompute(v.id, c.Provider))
		}
		if c.Provider != inventory.Provider || !v.WasSeenBy(job) {
			continue
		}
		c.home = cmp.Or(c.home, inventory.Home)
		if v.stage == Archived {
			v.enter(Stopped)
		}
	}
	for _, v := range s.All() {
		if seen, doubt := readiness.Locate([]wire.Inventory{inventory}, wire.RefTo(v.id, v.Stored())); doubt == "" && v.WasSeenBy(job) {
			v.TakeCompute(seen, f)
		}
	}
}
