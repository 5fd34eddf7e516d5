package version

import (
	"time"

	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wait"
	"github.com/tenure/tenure/internal/plan/wire"
)

// retirement is where a version that is no longer needed stands. It starts over whenever the version is needed again.
type retirement struct {
	begun bool
	// keepUp is true from when a look finds a reason for the workers to run until they are
	// told to stop. Meanwhile lost compute is rebuilt.
	keepUp bool
	// skipDelays is true after `tenure retire`, in a deletion, and when the version's slot is needed.
	skipDelays bool
	// pinned is the last count of its pinned workflows, and nil if that failed. It is for the
	// status and for choosing whose slot to free. No removal relies on it.
	pinned *int64

	// These three are the present wait: its kind, its sentence for the status, and its start.
	waitKind  wire.WaitKind
	waitText  string
	waitSince time.Time
	// lookAt is when the version is next looked at. Zero leaves that to the probe.
	lookAt time.Time

	// idleSince is when it was first seen drained with nothing pinned to it. Both delays count from then.
	idleSince time.Time
	// missingSince is when Temporal first denied a record that Tenure did not delete.
	missingSince time.Time
	// quiet follows its workers from the last moment at which they can have been given a task.
	quiet wire.Quiet
	// hadWork is true if work was seen pinned to it, which Temporal's record need not show.
	hadWork bool
	// noHeartbeats is true if its workers may run activities and send no heartbeats.
	noHeartbeats bool
}

func (r *retirement) isWaiting() bool { return r.waitText != "" }

// endWait follows a write that landed. Whatever the version waits for next is a new wait,
// unless it still waits for pinned workflows, or for workers that were only told to stop again.
func (r *retirement) endWait(now time.Time) {
	if r.lookAt = now; r.waitKind != wire.WaitWorkers && r.waitKind != wire.WaitPinned {
		r.waitSince = now
	}
}

// reliesOnDelay reports whether only retire.scaleDownAfter protects the version's activities.
func (v *Version) reliesOnDelay() bool { return v.retirement.noHeartbeats && v.stage == Up }

// retiring is a version that is being retired, with what its next step depends on.
type retiring struct {
	*Version
	set   *Set
	facts *Facts
}

// waitUntil records a wait, and has the version looked at again at the given time. Zero leaves that to the probe.
func (r retiring) waitUntil(w wait.Wait, lookAt time.Time) {
	state := &r.retirement
	// A wait that the first release stored has no kind, and keeps its start.
	if w.Kind() != state.waitKind && (state.waitKind != "" || !state.isWaiting()) {
		state.waitSince = r.fx.Now
	}
	state.waitKind, state.waitText, state.lookAt = w.Kind(), report.Clip(report.WaitingFor(w, r.facts.Deployment, r.id)), lookAt
}

// waitFor records a wait. If its end is not known, then the longer it has lasted, the later comes the next look.
// The workflows of a version that sleeps cannot end by themselves before it wakes.
func (r retiring) waitFor(w wait.Wait) {
	r.waitUntil(w, w.Until)
	pause := effects.Pause(r.retirement.waitSince, r.fx.Now)
	leftToWatcher := (pause >= effects.MaxBackoff || wire.AreAsleep(r.pools)) && w.IsWatched()
	if pause = effects.Unwatched(pause); w.Until.IsZero() && !leftToWatcher && pause < r.facts.Policy.Probe.Interval.Value() {
		r.retirement.lookAt = r.fx.Now.Add(pause)
	}
}

func (r retiring) lookAgainNow() { r.waitUntil(wait.Wait{For: wait.PinnedCount}, r.fx.Now) }

// waitForWrite records that a write is due, and why the last one failed.
func (r retiring) waitForWrite(kind wire.Kind) {
	retry, lookAt := r.compute.retry, r.fx.Now
	if retry.Error != "" {
		lookAt = retry.Next
	}
	r.waitUntil(wait.Wait{For: wait.Write, Job: kind, Cause: retry.Error}, lookAt)
}
