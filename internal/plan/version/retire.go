package version

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/openwork"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wait"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// tombstoneTime is how long a removed version is still counted.
	tombstoneTime = time.Hour
	// stopTime is how long workers may linger before they are told to stop again.
	stopTime = time.Minute
)

// Retire takes every version that is not needed one step further, each at its own pace.
// It returns the builds that are due for another look.
func Retire(s *Set, f *Facts) (due []string) {
	early := mustMakeRoom(s, f)
	for _, v := range s.All() {
		if f.needs(v) {
			continue
		}
		r := retiring{v, s, f}
		if !v.IsBeingWritten() {
			r.keepAwake()
		}
		if !v.retirement.begun && v.stage != Archived {
			v.retirement.begun = true
			r.lookAgainNow()
		}
		if v.IsBeingWritten() {
			continue
		}
		if v.stage != Archived {
			r.advance(slices.Contains(early, v.id))
		}
		if at := r.nextLook(); v.stage == Archived {
			r.forget()
		} else if !v.IsBeingWritten() && !at.IsZero() {
			if s.fx.WakeAt(at); s.fx.Reached(at) {
				due = append(due, v.id)
			}
		}
	}
	return due
}

// nextLook returns when the version is looked at, for its retirement or for its size. Zero leaves that to the probe.
func (r retiring) nextLook() time.Time {
	return earlier(r.retirement.lookAt, r.nextLoadLook())
}

// advance acts on this turn's evidence, if there is any. makesRoom is true if the version's slot is needed.
func (r retiring) advance(makesRoom bool) {
	e, looked := r.set.evidence[r.id]
	if looked {
		r.followWorkers(e)
	}
	if !r.retirement.skipDelays && (r.facts.Deleting || makesRoom && !r.reliesOnDelay()) {
		r.SkipDelays()
	}
	if looked {
		r.answerCall()
		r.step(e)
	} else if r.isCalledFor() {
		// The probe saw the call, but did not count this version.
		r.retirement.lookAt = r.fx.Now
	}
	processes := r.resize(looked)
	if looked {
		r.followWaking()
	}
	// A write spoils the look that it overlaps. So one that keeps failing lets a due look go first.
	awaitsLook := !looked && !r.retirement.lookAt.IsZero() && r.fx.Reached(r.retirement.lookAt)
	yieldsToLook := awaitsLook && r.compute.retry.Error != ""
	if r.retirement.keepUp && !yieldsToLook {
		ensureCompute(r.set, r.Version, r.facts, processes)
	}
}

// step takes the next step of the retirement, or records what that waits for. Every step needs
// its own proof that nothing is pinned, and the three that take something away need more.
func (r retiring) step(e openwork.Evidence) {
	unpinned, obstacle := openwork.ProveUnpinned(e, r.fx.Now, r.facts.Forced)
	if e.IsDraining() && !r.facts.Forced {
		r.retirement.idleSince, r.retirement.keepUp = time.Time{}, true
	}
	if !obstacle.Exists() {
		obstacle = r.otherClaim()
	}
	if obstacle.Exists() {
		r.waitFor(obstacle)
		return
	}
	if r.retirement.idleSince.IsZero() {
		r.retirement.idleSince = r.fx.Now
	}

	// The first case that holds is the step. What the look shows outranks the stage, since a
	// write can land late, and a version that was found begins at Stopped.
	recordIsBack, computeIsBack := r.stage >= Deleted && e.Record != nil, r.stage == Removed && e.Compute != nil
	switch delay := r.delay(wait.ScaleDownAfter, r.facts.Policy.Retire.ScaleDownAfter, e); {
	case recordIsBack || computeIsBack:
		// A late poller has made the record again, or a late write the compute. This look did not ask what its workers do.
		r.enter(Stopped)
		r.lookAgainNow()
	case r.stage == Up && delay.Exists():
		// It stays ready for a quick rollback.
		r.retirement.keepUp = true
		r.waitFor(delay)
	case r.compute.canExist() && (r.stage == Up || e.Compute.IsUp()):
		// Tenure runs its workers, and they have not been told to stop.
		r.stopWorkers(unpinned, e)
	case e.Compute != nil && e.Compute.Running > 0:
		// They have been told, and some are still there.
		r.awaitStop(unpinned, e)
	case r.stage <= Stopped:
		// No worker of Tenure's is left. A version that is still Up here has external workers, which Tenure does not stop.
		r.enter(Stopped)
		r.deleteRecord(unpinned, e)
	case r.stage == Deleted:
		r.removeCompute(unpinned)
	default:
		r.keepTombstone()
	}
}

// otherClaim returns a reason to leave the version alone that is not its open work, if there is one.
func (r retiring) otherClaim() wait.Wait {
	if r.facts.RescueFrom == r.id {
		return wait.Wait{For: wait.Rescue}
	}
	if manager := r.facts.View.OtherManager(); manager != "" {
		return wait.Wait{For: wait.OtherManager, Names: []string{manager}}
	}
	return r.awakeClaim()
}

// delay returns the wait for one of the spec's delays, unless that is over. None applies to a
// build that never took traffic, unless it had pinned work and nothing else protects its activities.
func (r retiring) delay(which wait.For, length *api.Duration, e openwork.Evidence) wait.Wait {
	tookTraffic := e.Record != nil && (e.Record.Activated || r.record.hadTraffic(e.Record))
	end := r.retirement.idleSince.Add(length.Value())
	applies := tookTraffic || r.retirement.hadWork && r.reliesOnDelay()
	if !applies || r.retirement.skipDelays || r.fx.Reached(end) {
		return wait.Wait{}
	}
	return wait.Wait{For: which, Since: r.retirement.idleSince, Until: end, NoHeartbeats: r.reliesOnDelay()}
}

// stopWorkers is the step from Up to Stopped. It also stops workers that are found running at a later stage.
func (r retiring) stopWorkers(unpinned openwork.Unpinned, e openwork.Evidence) {
	idle, obstacle := unpinned.ProveIdle(r.past(e), r.fx.Now)
	if obstacle.Exists() {
		r.waitForIdle(obstacle)
		return
	}
	// This write may land unseen, so the compute must be written again if the version is ever needed.
	r.compute.needsWrite, r.retirement.keepUp = true, false
	r.start(idle.StopWorkers())
}

// awaitStop waits for workers that were told to stop. It tells them again after a while, since the provider may have lost track.
func (r retiring) awaitStop(unpinned openwork.Unpinned, e openwork.Evidence) {
	r.waitFor(wait.Wait{For: wait.WorkersToStop, Count: int64(e.Compute.Running)})
	if again, ok := unpinned.RepeatStop(); ok && r.fx.Now.Sub(r.retirement.waitSince) > stopTime {
		r.fx.StartRemoval(r.compute.retry.Next, again)
	}
}

// deleteRecord is the step from Stopped to Deleted.
func (r retiring) deleteRecord(unpinned openwork.Unpinned, e openwork.Evidence) {
	policy := r.facts.Policy.Retire
	if r.isKept() {
		// Only a change of the current build or of the spec ends this wait, and each of those brings a look.
		r.waitUntil(wait.Wait{For: wait.Keep, Count: int64(policy.Keep)}, time.Time{})
	} else if delay := r.delay(wait.DeleteAfter, policy.DeleteAfter, e); delay.Exists() {
		r.waitFor(delay)
	} else if idle, obstacle := unpinned.ProveIdle(r.past(e), r.fx.Now); obstacle.Exists() {
		r.waitForIdle(obstacle)
	} else {
		r.start(idle.DeleteRecord())
	}
}

// isKept reports whether the version is among the last formerly current builds, which retire.keep holds.
func (r retiring) isKept() bool {
	former := slices.DeleteFunc(slices.Clone(r.facts.Past), func(buildID string) bool { return buildID == r.facts.View.Current })
	rank := slices.Index(former, r.id)
	return !r.retirement.skipDelays && rank >= 0 && rank < r.facts.Policy.Retire.Keep
}

// removeCompute is the step from Deleted to Removed.
func (r retiring) removeCompute(unpinned openwork.Unpinned) {
	r.fx.Marker.Cover(r.stageAt.Add(openwork.PinTime), r.fx.Now)
	switch settled, obstacle := unpinned.ProveSettled(r.stageAt); {
	case obstacle.Exists():
		r.waitFor(obstacle)
	case r.compute.canExist():
		r.start(settled.RemoveCompute())
	default:
		r.computeIsGone()
	}
}

// keepTombstone is the step from Removed to Archived, an hour later. A deletion does not
// wait out the hour of a version whose workers Tenure could not bring back.
func (r retiring) keepTombstone() {
	end := r.stageAt.Add(tombstoneTime)
	r.waitUntil(wait.Wait{}, end)
	if r.fx.Reached(end) || r.set.onlyTombstonesLeft(r.facts) && !r.facts.outlastsDeletion(r.Version) {
		r.archive()
	}
}

// forget drops an archived version, once no rollback or retry can name it.
func (r retiring) forget() {
	switch {
	case r.facts.remembers(r.Version):
	case r.compute.canExist() || r.compute.leftover != nil:
		startWrite(r.Version, wire.DiscardBuild, nil)
	default:
		if delete(r.set.versions, r.id); r.facts.Deleting {
			r.fx.WakeNow()
		}
	}
}

// start starts a write that takes something away, or records when it may be tried again.
func (r retiring) start(removal openwork.Removal) {
	r.fx.StartRemoval(r.compute.retry.Next, removal)
	r.waitForWrite(removal.Job().Kind)
}

// workersWereStopped follows a ScaleDown that landed.
func (r retiring) workersWereStopped() {
	if r.stage == Up {
		r.enter(Stopped)
		r.fx.Log.Add(report.ScaledDown(r.id, r.retirement.noHeartbeats))
	} else {
		r.retirement.lookAt = r.fx.Now.Add(effects.Pause(r.retirement.waitSince, r.fx.Now))
	}
	r.compute.workers.Desired = 0
	for i := range r.pools {
		r.pools[i].Workers.Desired = 0
	}
}

// recordWasDeleted follows a DeleteVersion that landed.
func (r retiring) recordWasDeleted() {
	// Running workers may have been found for it meanwhile. Those are stopped first, like any others.
	if r.stage != Up {
		r.enter(Deleted)
	}
	if r.record.state == registered {
		r.fx.Log.Add(report.RecordDeleted(r.id))
	}
	r.record.markGone()
	r.waitFor(wait.Wait{For: wait.LastCount, Until: r.fx.Now.Add(openwork.PinTime)})
}

// computeIsGone leaves a tombstone, which the probe goes on counting.
func (r retiring) computeIsGone() {
	r.enter(Removed)
	r.forgetWorkers()
	r.retirement.pinned = nil
	r.fx.Log.Add(report.Retired(r.id))
	r.keepTombstone()
	if r.set.onlyTombstonesLeft(r.facts) {
		r.set.LookAtAll(r.facts)
		r.fx.WakeNow()
	}
}
