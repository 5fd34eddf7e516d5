package version

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Facts is what the versions need to know of the rest of the deployment.
type Facts struct {
	Deployment string
	// View is nil before the first look at Temporal.
	View *wire.View
	// Policy is the spec, or its defaults. MaxVersions is the server's limit for one deployment.
	Policy      api.Spec
	MaxVersions int

	// Serving are the builds that get tasks, or may at any moment: those that routing names, the
	// subject of a routing write that may still land, the fallback of a rollout, and the build
	// to which a deletion gives its traffic back.
	Serving []string
	// IdleFallback is the fallback if nothing else puts it among those. It comes back only where there is room for it.
	IdleFallback string
	// Target is the build that should be current, unless its rollout has failed.
	Target string
	// Arriving is the target while it is on its way to being current.
	Arriving string
	// Warm are the builds that may be sent traffic at any moment, and so need a worker even if idle.
	Warm []string
	// RescueTo is the build to which a rescue sends workflows, and RescueFrom the one that it may put some back on.
	RescueTo, RescueFrom string
	// Retriable are the builds that a retry can name. Past are those that were current, newest first.
	Retriable, Past []string
	// PropagatingUntil is until when a task queue may still follow the old routing, or zero.
	PropagatingUntil time.Time

	// Deleting is true once a deletion has begun to retire every version, and Forced if it
	// waives the checks for open work. Deleted is true when only tombstones are left.
	Deleting, Forced, Deleted bool
	// AfterReset is true while the stored state may be older than what providers show.
	AfterReset bool
}

// Serves reports whether tasks are routed to the build, or may be at any moment.
func (f *Facts) Serves(buildID string) bool { return slices.Contains(f.Serving, buildID) }

// needs reports whether the version must keep its record and its compute, whatever is pinned to it.
// A version that is not needed is retired. Its open work can then still keep its workers up.
func (f *Facts) needs(v *Version) bool {
	if f.Deleted {
		// Any routing is that of somebody else who uses the name now.
		return false
	}
	return f.Target == v.id || f.Serves(v.id) || (v.standby || f.RescueTo == v.id) && !f.Deleting
}

// remembers reports whether the version's settings must stay, for a rollback or a retry if for nothing else.
func (f *Facts) remembers(v *Version) bool {
	named := slices.Contains(f.Retriable, v.id) || slices.Contains(f.Past, v.id)
	return v.stage != Archived || f.needs(v) || named && !f.Deleting
}

// outlastsDeletion reports whether the version is a tombstone whose workers Tenure
// could bring back, so that it is still counted after its deployment is deleted.
func (f *Facts) outlastsDeletion(v *Version) bool {
	return v.stage == Removed && v.compute.canExist() && v.record.state != neverRegistered && !f.Forced
}

// KeepNeededUp gives every needed version its workers, and ends its retirement if that had
// begun. The rollout says when a target may start. Whatever has traffic starts without asking.
func KeepNeededUp(s *Set, f *Facts) {
	for _, v := range s.All() {
		switch {
		case !f.Serves(v.id):
		case f.IdleFallback != v.id:
			v.standby = false
			v.revive(report.HasTraffic)
		case f.View != nil && HasSlotFor(s, v, f):
			v.standby = false
			v.revive(report.IsFallback)
		}
		if f.RescueTo == v.id && HasSlotFor(s, v, f) {
			v.revive(report.RescueDestination)
		}
		if v.standby && f.View != nil && HasSlotFor(s, v, f) {
			v.BringUp()
		}
		if f.needs(v) {
			v.retirement = retirement{hadWork: v.retirement.hadWork || f.RescueTo == v.id}
			ensureCompute(s, v, f, sizeLive(s, v, f))
		}
	}
}

// KeepRoutedUp takes the place of KeepNeededUp and Retire after a reset. It takes
// nothing away, and only gives workers to a version that has work and none.
func KeepRoutedUp(s *Set, f *Facts) {
	for _, v := range s.All() {
		if f.View.Names(v.id) {
			v.revive(report.HasTraffic)
		}
		if v.makeWhole(); v.compute.needsWrite || v.hasUnwrittenSize() {
			ensureCompute(s, v, f, nil)
		}
	}
}
