package version

import (
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/wire"
)

// The stages of a version, in the order of retirement.
const (
	// Up means that its workers should run.
	Up = wire.StageUp
	// Stopped means that its workers were told to stop, or were never started.
	Stopped = wire.StageStopped
	// Deleted means that Temporal's record is gone, and the compute is still there.
	Deleted = wire.StageDeleted
	// Removed means that the compute is gone too. The version stays as a tombstone, which is counted for an hour.
	Removed = wire.StageRemoved
	// Archived means that only its settings and its code are kept, for a rollback or a retry.
	Archived = wire.StageArchived
)

// Transitions says which stage may follow which. Retirement never skips a stage. A version
// goes back to Up when it is needed again, and back to Stopped when its record or its compute
// turns up again. It is archived early only when a deleted deployment stops counting.
var Transitions = effects.Transitions[wire.Stage]{
	Up:       {Stopped, Archived},
	Stopped:  {Deleted, Up, Archived},
	Deleted:  {Removed, Up, Stopped, Archived},
	Removed:  {Archived, Up, Stopped},
	Archived: {Up, Stopped},
}

// enter is the one place where a version changes its stage. Faults of the old stage do not
// carry over. To enter the stage that it is in changes nothing.
func (v *Version) enter(stage wire.Stage) {
	if Transitions.Move(v.fx.Log, "version", v.id, &v.stage, stage) {
		v.stageAt, v.compute.validation = v.fx.Now, api.Validation{}
		for i := range v.pools {
			v.pools[i].Capacity = wire.Capacity{}
		}
		v.ClearFault()
	}
}
