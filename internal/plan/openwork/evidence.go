package openwork

import (
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wait"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Evidence is what one look showed of one version.
type Evidence struct {
	BuildID string
	// At is when the look began. Its count includes all that happened before Visible.
	At, Visible time.Time
	// Pins are the workflows or Schedules that are pinned to it, if any.
	Pins wait.Wait
	// Work is nil if the look only counted.
	Work *wire.Work
	// Doubt is the first thing that the look could not establish. While there is
	// one, no other field may be taken to mean zero or gone.
	Doubt wait.Wait
	// Record and Compute are nil if they do not exist.
	Record  *wire.Record
	Compute *wire.Compute
}

// IsDraining reports whether Temporal still counts open workflows on the version.
func (e Evidence) IsDraining() bool { return e.Record != nil && e.Record.State == api.StateDraining }

// hasWorkers reports whether stopping the version's compute could cut an activity short.
func (e Evidence) hasWorkers() bool {
	return e.Compute != nil && (e.Compute.Running > 0 || e.Compute.OnDemand && e.Compute.IsUp())
}

// CountOf returns a build's count from a look's. If there is none, it returns one that failed for the given cause.
func CountOf(counts []wire.Count, buildID, causeIfMissing string) wire.Count {
	if i := slices.IndexFunc(counts, func(c wire.Count) bool { return c.BuildID == buildID }); i >= 0 {
		return counts[i]
	}
	return wire.Count{Error: causeIfMissing}
}

// PinsIn returns the workflows or Schedules that a count found pinned to its version, if any.
func PinsIn(c wire.Count) wait.Wait {
	switch {
	case c.Pinned != nil && *c.Pinned > 0:
		return wait.Wait{For: wait.PinnedWorkflows, Count: *c.Pinned}
	case c.Work != nil && len(c.Work.Schedules) > 0:
		return wait.Wait{For: wait.PinningSchedules, Names: c.Work.Schedules}
	default:
		return wait.Wait{}
	}
}

// DoubtInCount returns the part of a count that failed, if any.
func DoubtInCount(c wire.Count) wait.Wait {
	switch {
	case c.Pinned == nil:
		return wait.Wait{For: wait.PinnedCount, Cause: c.Error}
	case c.Work != nil && c.Work.Error != "":
		return wait.Wait{For: wait.VersionWork, Cause: c.Work.Error}
	default:
		return wait.Wait{}
	}
}

// DoubtInState returns what is wrong with the state that Temporal shows for a version
// which routing does not name, if anything.
func DoubtInState(state api.VersionState, hadTraffic bool) wait.Wait {
	switch state {
	case api.StateDraining, api.StateDrained:
		return wait.Wait{}
	case api.StateInactive, api.StateCreated:
		if hadTraffic {
			return wait.Wait{For: wait.ShownDraining, State: state}
		}
		return wait.Wait{}
	case api.StateCurrent, api.StateRamping:
		return wait.Wait{For: wait.ShownUnrouted, State: state}
	default:
		return wait.Wait{For: wait.KnownState}
	}
}

// Countable reports whether a visibility query can name the id. With a
// backslash or a double quote in it the server silently counts zero, and a single
// quote or a character beyond ASCII breaks the server's own drainage.
func Countable(id string) bool {
	return !strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`\"'`, r) })
}
