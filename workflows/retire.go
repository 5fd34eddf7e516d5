package workflows

import (
	"github.com/tenure/tenure/internal/plan"
	"github.com/tenure/tenure/internal/plan/wire"
)

// These are the jobs of a retirement. CountPinnedWorkflows and the probe bring the evidence:
//
//	no open work, not Draining, scaleDownAfter over       -> ScaleDown
//	no open work, no worker left, deleteAfter over        -> DeleteVersion
//	nothing pinned, in a store that has seen the delete   -> RemoveCompute
//	nothing pinned in the probes of an hour               -> DiscardBuild
//
// Package version decides on them, and the doc of package plan says why that is safe.

func (d *deployment) startRetireJob(c call) pending {
	s, job := d.state, c.job
	switch job.Kind {
	case wire.CountPinnedWorkflows:
		return execute(c, lookTimeout, plan.LookRequest(s, job), asLook)
	case wire.DeleteVersion:
		return execute(c, routingTimeout, plan.VersionRequest(s, job), asWrite)
	case wire.ScaleDown, wire.RemoveCompute, wire.DiscardBuild:
		return execute(c, computeTimeout, plan.VersionRequest(s, job), asWrite)
	default:
		return nil
	}
}
