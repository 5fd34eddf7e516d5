package readiness

import (
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
)

// Verdict says whether a build can take traffic, and if not why.
type Verdict struct {
	Ready   bool
	Reason  api.Reason
	Message string
	// Cause is the text of an error behind the message. It can differ from one try to the next.
	Cause string
	// AtFault names the task queues that keep the build from being ready.
	AtFault []string
	// Polled are the queues that were found polled.
	Polled []wire.QueueID
	// Dropped are the current version's queues that are left behind knowingly.
	Dropped []string
	// Unversioned is true if unversioned workers serve the build's queues.
	Unversioned bool
}

// Starting is the verdict on a build whose compute has yet to be written. cause is why the last write failed, if it did.
func Starting(buildID, cause string) Verdict {
	return notReady(api.ReasonStartingWorkers, report.StartingWorkers(buildID), cause, nil)
}

func notReady(reason api.Reason, message, cause string, atFault []string) Verdict {
	return Verdict{Reason: reason, Message: report.Clip(message), Cause: cause, AtFault: atFault}
}

// Assess judges a look at a build.
func Assess(v wire.VersionRef, needs wire.Needs, r wire.Readiness) Verdict {
	if message, cause := missingWorkers(v, needs, r); message != "" {
		return notReady(api.ReasonStartingWorkers, message, report.Clip(cause), nil)
	}
	verdict, unpolled := pollers(needs, r)
	if len(unpolled) > 0 || len(verdict.Polled) == 0 {
		return notReady(api.ReasonWaitingForPollers, report.NoPoller(v.BuildID, unpolled, r), "", unpolled)
	}
	if taken := takenQueues(v.BuildID, needs, r); len(taken) > 0 {
		return notReady(api.ReasonTaskQueueOwned, report.TakesQueues(v.BuildID, taken), "", wire.QueueNames(taken))
	}
	dropped, left := leftQueues(needs, r)
	if len(left) > 0 {
		return notReady(api.ReasonMissingTaskQueues, report.LeavesQueues(v.BuildID, left, needs.TaskQueues, r), "", wire.QueueNames(left))
	}
	verdict.Ready = true
	for _, pool := range r.Compute.EachPool() {
		if share := needs.Shares[pool.Pool]; pool.Ready < share {
			verdict = notReady(api.ReasonWaitingForCapacity, report.TooFewForShare(v.BuildID, pool, share), "", nil)
		}
	}
	verdict.Dropped = wire.QueueNames(dropped)
	return verdict
}

// NeedsToReturn returns what a build must show to get back work that it had. v is nil if Tenure does not manage it.
func NeedsToReturn(v *wire.Version) wire.Needs {
	needs := wire.Needs{GoingBack: true}
	if v != nil {
		needs.TaskQueues, needs.Drop = v.DeclaredQueues(), v.DropTaskQueues
	}
	return needs
}

// missingWorkers says what the provider's side of a look lacks, if anything.
func missingWorkers(v wire.VersionRef, needs wire.Needs, r wire.Readiness) (message, cause string) {
	switch c := r.Compute; {
	case v.Provider == "":
		return "", ""
	case r.Doubt != "":
		return report.WorkersUnseen(v.BuildID), r.Doubt
	case c == nil || c.Desired == 0:
		return report.NoCompute(v.BuildID), ""
	case c.OnDemand && r.Check == nil:
		return report.NotValidated(v.BuildID), ""
	case c.OnDemand && r.Check.Error != "":
		return report.FailsValidation(v.BuildID), r.Check.Error
	case c.OnDemand:
		return "", ""
	}
	for _, pool := range r.Compute.EachPool() {
		if oneIsEnough := needs.GoingBack || needs.Shares[pool.Pool] > 0; pool.Ready == 0 || pool.Ready < pool.Desired && !oneIsEnough {
			return report.TooFewWorkers(v.BuildID, pool), ""
		}
	}
	return "", ""
}

// Locate returns a version's compute, nil if it has none, or the reason why the
// inventories cannot tell.
func Locate(inventories []wire.Inventory, v wire.VersionRef) (_ *wire.Compute, doubt string) {
	i := slices.IndexFunc(inventories, func(inv wire.Inventory) bool { return inv.Provider == v.Provider && inv.Place == v.Place })
	if i < 0 {
		return nil, report.ProviderOff(v.Provider)
	}
	inv := inventories[i]
	switch {
	case inv.Error != "":
		return nil, inv.Error
	case protocol.IsAnotherHome(v.Home, inv.Home):
		return nil, report.Elsewhere(v, inv.Home)
	}
	if i := slices.IndexFunc(inv.Compute, func(c wire.Compute) bool { return c.BuildID == v.BuildID }); i >= 0 {
		return withAbsentPools(inv.Compute[i], v.Pools), ""
	}
	return nil, ""
}

// withAbsentPools adds the pools of which the provider has nothing, with no workers.
func withAbsentPools(c wire.Compute, names []string) *wire.Compute {
	for _, name := range names {
		if pools := c.EachPool(); !slices.ContainsFunc(pools, func(pool wire.Compute) bool { return pool.Pool == name }) {
			c.Pools = append(slices.Clip(pools), wire.Compute{BuildID: c.BuildID, Pool: name, Absent: true})
		}
	}
	return &c
}
