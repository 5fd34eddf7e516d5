package version

import (
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Version is one version that Tenure manages.
type Version struct {
	fx    *effects.Effects
	id    string
	added time.Time
	stage wire.Stage
	// stageAt is when it entered its stage.
	stageAt time.Time

	compute    compute
	record     record
	retirement retirement
	// pools are its own copy, which it changes in place. sizeRange is from its spec.
	pools       []wire.Pool
	sizeRange   wire.Range
	knownQueues []string
	awakeUntil  time.Time
	// foundAt is when its compute was found, or the workflow was reset.
	foundAt time.Time

	// taskQueues and dropTaskQueues are from its spec, and polled are the queues on which its external workers were seen.
	taskQueues, dropTaskQueues []string
	polled                     []wire.QueueID
	// trial is set while settings from set-compute-provider have yet to prove themselves. It is replaced, and never changed in place.
	trial *wire.Trial
	// standby keeps a version that set-compute-provider brought up, until it gets traffic,
	// another build is applied, or a person retires it.
	standby bool
	// wasReady is true once a rollout of it has ended well.
	wasReady bool
	// inherited is true for a tombstone of a deleted deployment that had this name.
	inherited bool
}

// ID returns the build id.
func (v *Version) ID() string { return v.id }

// Stage returns how far the version is on its way out.
func (v *Version) Stage() wire.Stage { return v.stage }

// IsBeingWritten reports whether a write to the version is in flight.
func (v *Version) IsBeingWritten() bool { return v.fx.Busy(wire.VersionLane(v.id)) }

// WasSeenBy reports whether a job began after the last write to the version had ended, and no other has started.
func (v *Version) WasSeenBy(job *wire.Job) bool {
	return job.ID >= v.compute.barrier && !v.IsBeingWritten()
}

// IgnoreEarlierLooks has only jobs that start from now on count as having seen the version.
func (v *Version) IgnoreEarlierLooks() { v.compute.barrier = v.fx.NextJob() }

// ClearFault forgets that the last write failed, so that the next one is tried at once.
func (v *Version) ClearFault() { v.compute.retry, v.compute.rejected = wire.Backoff{}, false }

// MarkReady records that a rollout of the version has ended well.
func (v *Version) MarkReady() { v.wasReady = true }

// MarkLeft records that the traffic has gone back from the version to an earlier one. It must then earn its way again.
func (v *Version) MarkLeft() { v.wasReady = false }

// TakeSpec keeps what belongs to the version in its spec, beside its compute: its queues and its range.
func (v *Version) TakeSpec(spec api.Spec) {
	v.taskQueues, v.dropTaskQueues, v.sizeRange = spec.TaskQueues, spec.Rollout.DropTaskQueues, wire.RangeIn(spec.Scale)
}

// NotePolled keeps the queues of workers that Tenure does not run, so that the probe can check them.
func (v *Version) NotePolled(queues []wire.QueueID) {
	if !v.compute.Runs {
		v.polled = queues
	}
}

// BringUp wants the version's workers to run. It does nothing while a write is in flight,
// whose result would otherwise move the stage on again.
func (v *Version) BringUp() {
	if v.stage != Up && !v.IsBeingWritten() {
		v.enter(Up)
		v.compute.needsWrite, v.compute.neverCreated, v.inherited = v.compute.Runs, false, false
	}
}

// revive is BringUp for a version that was on its way out, with a line in the history.
func (v *Version) revive(why string) {
	wasUp := v.stage == Up
	if v.BringUp(); !wasUp && v.stage == Up && v.compute.Runs {
		v.fx.Log.Add(report.Revived(v.id, why))
	}
}

// SkipDelays has the version retired without the delays and the keep policy. Every proof is still
// needed, but where workers send no heartbeats no proof covers their activities.
func (v *Version) SkipDelays() {
	v.standby, v.retirement.skipDelays, v.retirement.lookAt = false, true, v.fx.Now
	v.awakeUntil = time.Time{}
}

// CopyCodeAgain lets a mended program replace that of a build on which no workflow can have run.
func (v *Version) CopyCodeAgain() {
	if c := &v.compute; c.Runs && v.record.state == neverRegistered {
		c.fresh, c.needsWrite = true, true
		c.restarts++
	}
}

// Rewrite has the version's compute written again, since it may differ from its settings.
func (v *Version) Rewrite() { v.compute.needsWrite = v.compute.Runs }

// archive leaves only the version's settings and its code.
func (v *Version) archive() {
	v.enter(Archived)
	v.retirement = retirement{pinned: v.retirement.pinned}
}

// record is what is known of Temporal's record of a version, beyond what the last view says.
type record struct {
	state registration
	// routedAt is when the present record was first seen with traffic.
	routedAt time.Time
}

// registration says whether Temporal has a record of a version.
type registration int

const (
	neverRegistered registration = iota
	// registered lasts from seeing a record until knowing that it is gone.
	registered
	recordGone
)

// hadTraffic reports whether Tenure saw this very record with traffic. A late
// poller can make a new record under the same build id.
func (r *record) hadTraffic(seen *wire.Record) bool {
	return !r.routedAt.IsZero() && !seen.Created.After(r.routedAt)
}

// note keeps what a view says of a build, which must not be forgotten when a later view leaves it out.
func (r *record) note(view *wire.View, buildID string, now time.Time) {
	seen := view.Record(buildID)
	if seen == nil {
		return
	}
	r.state = registered
	if view.Names(buildID) && !r.hadTraffic(seen) {
		r.routedAt = now
	}
}

func (r *record) markGone() {
	if r.routedAt = (time.Time{}); r.state == registered {
		r.state = recordGone
	}
}
