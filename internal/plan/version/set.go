package version

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/openwork"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Set is all the versions of one deployment.
type Set struct {
	fx       *effects.Effects
	versions map[string]*Version
	settings wire.Settings
	// evidence is from the looks that ended in this turn, and is never stored. So whatever
	// takes something away starts in the very turn that brought the look which allows it.
	evidence map[string]openwork.Evidence
	// loads are from those looks too. A version has an entry if one has seen its workers.
	loads map[string][]wire.Load
}

// Load returns the versions of a state.
func Load(s *wire.State, fx *effects.Effects) *Set {
	set := &Set{
		fx: fx, versions: make(map[string]*Version, len(s.Versions)), settings: wire.Settings{},
		evidence: map[string]openwork.Evidence{}, loads: map[string][]wire.Load{},
	}
	maps.Copy(set.settings, s.Settings)
	for buildID, stored := range s.Versions {
		set.versions[buildID] = load(stored, fx)
	}
	return set
}

// Store writes the versions into a state.
func (s *Set) Store(state *wire.State) {
	state.Settings, state.Versions = s.settings, make(map[string]*wire.Version, len(s.versions))
	for buildID, v := range s.versions {
		state.Versions[buildID] = v.Stored()
	}
}

// Inherit returns the versions with which a new deployment begins, under the name of this
// deleted one. It goes on counting the tombstones, and uses none of their code.
func (s *Set) Inherit() *Set {
	next := &Set{fx: s.fx, versions: map[string]*Version{}, settings: maps.Clone(s.settings), evidence: s.evidence, loads: s.loads}
	for buildID, old := range s.versions {
		v := *old
		v.inherited, v.wasReady, v.pools = true, false, slices.Clone(old.pools)
		next.versions[buildID] = &v
	}
	return next
}

// Len returns how many versions there are.
func (s *Set) Len() int { return len(s.versions) }

// Get returns the build's version, or nil.
func (s *Set) Get(buildID string) *Version { return s.versions[buildID] }

// Own returns the build's version, or nil if there is none or it is a deleted deployment's.
func (s *Set) Own(buildID string) *Version {
	if v := s.versions[buildID]; v != nil && !v.inherited {
		return v
	}
	return nil
}

// All returns the versions, oldest first.
func (s *Set) All() []*Version {
	return slices.SortedFunc(maps.Values(s.versions), func(a, b *Version) int {
		return cmp.Or(a.added.Compare(b.added), cmp.Compare(a.id, b.id))
	})
}

// ComputeOf returns a version's settings, or nil if Tenure has none.
func (s *Set) ComputeOf(buildID string) *api.Compute {
	return s.settings.ComputeOf(s.Get(buildID).Stored())
}

// ToCount names the builds whose pinned workflows a probe counts. A target that may not start yet can have some too.
func (s *Set) ToCount() (buildIDs []string) {
	for _, v := range s.All() {
		if v.stage < Archived && (v.retirement.begun || v.stage != Up) {
			buildIDs = append(buildIDs, v.id)
		}
	}
	return buildIDs
}

// Manage returns the build's version, adding it if it is new.
func (s *Set) Manage(buildID string, view *wire.View) *Version {
	if s.versions[buildID] == nil {
		v := &Version{fx: s.fx, id: buildID, added: s.fx.Now, stage: Stopped, stageAt: s.fx.Now}
		v.record.note(view, buildID, s.fx.Now)
		s.versions[buildID] = v
	}
	return s.versions[buildID]
}

// Claim is Manage for a command that gives the build its settings. If a deleted
// deployment had the same build id, none of its code is used.
func (s *Set) Claim(buildID string, view *wire.View) *Version {
	old := s.versions[buildID]
	if old == nil || !old.inherited {
		return s.Manage(buildID, view)
	}
	delete(s.versions, buildID)
	v := s.Manage(buildID, view)
	v.compute.leftover, v.compute.fresh = new(wire.RefTo(buildID, old.Stored())), true
	v.IgnoreEarlierLooks()
	return v
}

// TakeView takes in a new view of Temporal. A retired version whose record is back is looked at again.
func (s *Set) TakeView(view *wire.View, f *Facts) {
	for _, v := range s.versions {
		v.record.note(view, v.id, s.fx.Now)
		switch {
		case view.Record(v.id) == nil:
		case v.stage == Archived && !v.IsBeingWritten():
			v.enter(Stopped)
		case v.stage == Removed && !v.retirement.isWaiting():
			retiring{v, s, f}.lookAgainNow()
		}
	}
}

// LookAtAll has every retirement weighed again, since something that holds them back may have changed.
func (s *Set) LookAtAll(f *Facts) {
	ending := s.onlyTombstonesLeft(f)
	for _, v := range s.versions {
		if v.retirement.begun && (v.stage <= Stopped || ending && !f.outlastsDeletion(v)) {
			v.retirement.lookAt = s.fx.Now
		}
	}
}

// onlyTombstonesLeft reports whether a deletion has retired every version.
func (s *Set) onlyTombstonesLeft(f *Facts) bool { return f.Deleting && !s.HasMoreThanTombstones() }

// HasMoreThanTombstones reports whether any version may still have a record or compute.
func (s *Set) HasMoreThanTombstones() bool {
	for _, v := range s.versions {
		if v.stage < Removed {
			return true
		}
	}
	return false
}

// HoldsUpDeletion reports whether any version must go before the deployment can be deleted.
func (s *Set) HoldsUpDeletion(f *Facts) bool {
	return slices.ContainsFunc(s.All(), func(v *Version) bool { return !f.outlastsDeletion(v) })
}

// ArchiveAll ends the counts of a deleted deployment.
func (s *Set) ArchiveAll() {
	for _, v := range s.versions {
		v.archive()
	}
}

// EndStandby lets the versions retire that set-compute-provider brought up.
func (s *Set) EndStandby() {
	for _, v := range s.versions {
		v.standby = false
	}
}

// RetryNow lets every write that is backing off be tried at once.
func (s *Set) RetryNow() {
	for _, v := range s.versions {
		v.compute.retry.Next = time.Time{}
	}
}

// Restart has the workers of every version replaced that Tenure runs and that is up, and returns their build ids.
func (s *Set) Restart() (buildIDs []string) {
	for _, v := range s.All() {
		if c := &v.compute; c.Runs && v.stage == Up {
			c.restarts++
			c.needsWrite, c.retry = true, wire.Backoff{}
			buildIDs = append(buildIDs, v.id)
		}
	}
	return buildIDs
}

// MoveHere has every version live where this control plane does.
func (s *Set) MoveHere() {
	for _, v := range s.versions {
		v.compute.home, v.compute.retry = "", wire.Backoff{}
		v.IgnoreEarlierLooks()
	}
}

// DropIntentions forgets all that was about to be done to any version. It is for a workflow that was reset.
func (s *Set) DropIntentions() {
	for buildID, v := range s.versions {
		if v.compute.Provider == "" {
			// Only an order to retire it made it Tenure's. Somebody else may use the build id by now.
			delete(s.versions, buildID)
			continue
		}
		v.compute.needsWrite, v.compute.fresh, v.compute.retry, v.trial = false, false, wire.Backoff{}, nil
		// The code under this build id may be the new deployment's by now.
		v.compute.leftover = nil
		v.retirement, v.foundAt = retirement{pinned: v.retirement.pinned}, s.fx.Now
		v.IgnoreEarlierLooks()
	}
}
