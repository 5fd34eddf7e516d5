package plan

import (
	"fmt"

	"github.com/tenure/tenure/api"
)

// At its version limit the server deletes the oldest version that it takes for
// unused, even one with a pinned workflow. So Tenure makes room first, with its
// own checks, and starts no build for which there is none.

// slotsTaken counts the records, the versions whose workers will make one, and
// those whose record the view leaves out though it is not known to be gone.
func (t *turn) slotsTaken() int {
	taken := len(t.View.Records)
	for _, v := range t.Versions {
		if (v.Stage == stageUp || v.Registered && !t.needed(v.BuildID)) && t.View.Record(v.BuildID) == nil {
			taken++
		}
	}
	return taken
}

// needsSlot reports whether starting the version would make a new record.
func (t *turn) needsSlot(v *Version) bool {
	return v.Stage != stageUp && t.View.Record(v.BuildID) == nil
}

func (t *turn) hasSlotFor(v *Version) bool {
	return !t.needsSlot(v) || t.slotsTaken() < t.env.MaxVersions
}

// lostSlot reports whether somebody else took the slot of a version while it had
// no workers. One with work comes back even so, as does one that was only just let in.
func (t *turn) lostSlot(v *Version) bool {
	idle := v.Dirty && v.Workers.Desired == 0 && !v.Rejected && !t.busy(versionLane(v.BuildID))
	hasWork := t.serves(v.BuildID) || v.Pinned != nil && *v.Pinned > 0
	return idle && !hasWork && v.StageAt.Before(t.now) &&
		t.View != nil && t.View.Record(v.BuildID) == nil && t.slotsTaken() > t.env.MaxVersions
}

func (t *turn) atVersionLimit(v *Version) bool {
	if t.hasSlotFor(v) {
		return false
	}
	t.announce(api.PhaseBlocked, api.ReasonVersionLimit, fmt.Sprintf(
		"no room for %s: the deployment is at its limit of %s (--max-versions). Drained ones go early; free another by closing its pinned workflows or with %s",
		v.BuildID, count(t.env.MaxVersions, "version"), t.cli("retire", "BUILD")))
	return true
}

// crowdedOut returns the drained versions that must go early, oldest first, to
// keep a twentieth of the slots free.
func (t *turn) crowdedOut() []string {
	if t.View == nil {
		return nil
	}
	excess := t.slotsTaken() - (t.env.MaxVersions - t.env.MaxVersions/20)
	if t.Rollout.Stage == rolling && !t.Deletion.Asked && t.needsSlot(t.Versions[t.Rollout.Target]) {
		excess++
	}
	var drained []string
	for _, v := range t.versions() {
		record := t.View.Record(v.BuildID)
		if record == nil || t.needed(v.BuildID) || v.Pinned == nil || *v.Pinned > 0 {
			continue
		}
		switch {
		case record.State == api.StateDraining:
		case (v.Hurry || !record.Activated) && v.Trouble.Error == "", v.Hurry && v.Runs:
			// It is on its way out already.
			excess--
		case record.State == api.StateDrained && !v.Hurry:
			drained = append(drained, v.BuildID)
		}
	}
	return drained[:max(0, min(excess, len(drained)))]
}
