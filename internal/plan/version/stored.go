package version

import (
	"slices"

	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/wire"
)

func load(w *wire.Version, fx *effects.Effects) *Version {
	r := w.Retirement
	v := &Version{
		fx: fx, id: w.BuildID, added: w.Added, foundAt: w.FoundAt, stage: w.Stage, stageAt: w.StageAt,
		taskQueues: w.TaskQueues, dropTaskQueues: w.DropTaskQueues, polled: w.Queues,
		trial: w.Trial, standby: w.Standby, wasReady: w.WasReady, inherited: w.Inherited,
		pools: slices.Clone(w.Pools), sizeRange: w.Range, knownQueues: w.KnownQueues, awakeUntil: w.AwakeUntil,
		compute: compute{
			Setup: w.Setup, home: w.Home, restarts: w.Restarts, fresh: w.Fresh, warm: w.Warm, leftover: w.Leftover,
			needsWrite: w.NeedsWrite, barrier: w.Barrier, retry: w.Retry, rejected: w.Rejected, noRoomAt: w.NoRoomAt,
			mayExist: w.MayExist, neverCreated: w.NeverCreated,
			workers: w.Workers, onDemand: w.OnDemand, elastic: w.Elastic, problem: w.Problem, validation: w.Validation,
		},
		record: record{routedAt: w.RoutedAt},
		retirement: retirement{
			begun: r.Begun, keepUp: r.KeepUp, skipDelays: w.SkipDelays, pinned: w.Pinned,
			waitKind: r.Kind, waitText: r.WaitingFor, waitSince: r.Since, lookAt: r.LookAt,
			idleSince: r.IdleSince, missingSince: r.MissingSince, quiet: r.Quiet, hadWork: r.HadWork, noHeartbeats: r.NoHeartbeats,
		},
	}
	if w.Registered {
		v.record.state = registered
	} else if w.EverRegistered {
		v.record.state = recordGone
	}
	return v
}

// Stored returns a copy of the version in its stored form, or nil if there is no version.
// It is also how other packages read a version, since a copy cannot change it.
func (v *Version) Stored() *wire.Version {
	if v == nil {
		return nil
	}
	c, r := &v.compute, &v.retirement
	return &wire.Version{
		BuildID: v.id, Added: v.added, FoundAt: v.foundAt, Stage: v.stage, StageAt: v.stageAt,
		TaskQueues: v.taskQueues, DropTaskQueues: v.dropTaskQueues, Queues: v.polled,
		Trial: v.trial, Standby: v.standby, WasReady: v.wasReady, Inherited: v.inherited,
		Setup: c.Setup, Home: c.home, Restarts: c.restarts, Fresh: c.fresh, Warm: c.warm, Leftover: c.leftover,
		NeedsWrite: c.needsWrite, Barrier: c.barrier, Retry: c.retry, Rejected: c.rejected, NoRoomAt: c.noRoomAt,
		MayExist: c.mayExist, NeverCreated: c.neverCreated,
		Pools: slices.Clone(v.pools), Range: v.sizeRange, KnownQueues: v.knownQueues, AwakeUntil: v.awakeUntil,
		Workers: c.workers, OnDemand: c.onDemand, Elastic: c.elastic, Problem: c.problem, Validation: c.validation,
		Registered: v.record.state == registered, EverRegistered: v.record.state != neverRegistered, RoutedAt: v.record.routedAt,
		SkipDelays: r.skipDelays, Pinned: r.pinned,
		Retirement: wire.Retirement{
			Begun: r.begun, KeepUp: r.keepUp, Kind: r.waitKind, WaitingFor: r.waitText, Since: r.waitSince, LookAt: r.lookAt,
			IdleSince: r.idleSince, MissingSince: r.missingSince, Quiet: r.quiet, HadWork: r.hadWork, NoHeartbeats: r.noHeartbeats,
		},
	}
}
