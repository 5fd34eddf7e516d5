package report

import (
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// The refusals here are those of commands that steer a rollout, or act on versions.

// PromotesFailedRollout refuses a promote after a failure.
func PromotesFailedRollout(deployment, target string) *api.Refusal {
	return notNow("the rollout of %s has failed: use %s", target, cli(deployment, "retry"))
}

// PromotesPausedRollout refuses a promote during a pause.
func PromotesPausedRollout(deployment, target string) *api.Refusal {
	return notNow("the rollout of %s is paused: use %s first", target, cli(deployment, "resume"))
}

// NoStepToEnd refuses a promote before the first step.
func NoStepToEnd(deployment, target string) *api.Refusal {
	return notNow("%s has no traffic yet, so there is no step to end: wait for the first, or skip them all with %s", target, cli(deployment, "promote", "--full"))
}

// DeletionCommitted refuses to call off a deletion that has cleared routing.
func DeletionCommitted() *api.Refusal {
	return notNow("the deletion has cleared routing and cannot be called off: wait for it to end, then apply the spec again")
}

// NothingToAbort refuses an abort after the rollout has ended well.
func NothingToAbort(deployment, target string) *api.Refusal {
	return notNow("the rollout of %s is over: to leave it, use %s", target, cli(deployment, "rollback"))
}

// NothingToRetry refuses a retry with no failure.
func NothingToRetry(deployment string) *api.Refusal {
	return notNow("the last rollout has not failed: to clear the mark on an earlier build, use %s", cli(deployment, "retry", "--build-id", "BUILD"))
}

// NoEarlierBuild refuses a rollback with nowhere to go.
func NoEarlierBuild() *api.Refusal {
	return notNow("there is no earlier build to go back to: apply the spec of a good one")
}

// ReturnsToMarkedBuild refuses a rollback to a build that is marked.
func ReturnsToMarkedBuild(deployment, buildID, mark string) *api.Refusal {
	return notNow("%s %s: clear the mark with %s first", buildID, mark, cli(deployment, "retry", "--build-id", buildID))
}

// WasNotCurrent refuses a rollback to a build that is not remembered, and names those that are.
func WasNotCurrent(buildID string, candidates []string) *api.Refusal {
	if len(candidates) == 0 {
		return notNow("%s is not among the last builds that were current: apply its spec", buildID)
	}
	return notNow("%s is not among the last builds that were current (%s): name one of those, or apply its spec", buildID, strings.Join(candidates, ", "))
}

// NothingToRestart refuses a restart of workers that Tenure does not run.
func NothingToRestart(deployment string) *api.Refusal {
	return notNow("Tenure runs no workers for %q: restart them where they run", deployment)
}

// RetiresServingBuild refuses to retire a build with traffic.
func RetiresServingBuild(buildID string) *api.Refusal {
	return notNow("%s has traffic or stands by for it: move the traffic to another build first", buildID)
}

// RetiresTarget refuses to retire the target.
func RetiresTarget(deployment, buildID string) *api.Refusal {
	return notNow("%s is the target: use %s, or apply another build", buildID, cli(deployment, "abort"))
}

// RetiresRescueDestination refuses to retire the destination of a rescue.
func RetiresRescueDestination(buildID string) *api.Refusal {
	return notNow("a rescue sends workflows to %s: wait for it to end", buildID)
}

// RetiresUnknownBuild refuses to retire a build that was not seen.
func RetiresUnknownBuild(deployment, buildID string) *api.Refusal {
	return notNow("%q was not among the versions when Tenure last looked: %s lists them, and %s looks again", buildID, cli(deployment, "status"), cli(deployment, "probe"))
}

// RetiresUncountableBuild refuses to retire a build whose id no query can hold.
func RetiresUncountableBuild(buildID string) *api.Refusal {
	return notNow("the pinned workflows of %q cannot be counted safely because of the characters in its id: check and delete it by hand", buildID)
}

// NotSeenYet refuses a rescue before the first look at Temporal.
func NotSeenYet() *api.Refusal {
	return notNow("Tenure has not seen the deployment in Temporal yet: try again in a moment")
}

// RescueUnderWay refuses a second rescue.
func RescueUnderWay(r *wire.Rescue) *api.Refusal {
	return notNow("a rescue from %s is under way: %s", r.From, r.Message)
}

// RescuesUncountableBuild refuses a rescue from a build whose id no query can hold.
func RescuesUncountableBuild(buildID string) *api.Refusal {
	return notNow("the workflows of %q cannot be listed safely because of the characters in its id", buildID)
}

// UnknownBuild refuses a rescue from or to a build that does not exist.
func UnknownBuild(deployment, buildID string) *api.Refusal {
	return notNow("%q is not among the versions: %s lists them", buildID, cli(deployment, "status"))
}

// RescuesServingBuild refuses a rescue from a build with traffic.
func RescuesServingBuild(deployment, buildID string) *api.Refusal {
	return notNow("%s has traffic, so new workflows would keep arriving: use %s first", buildID, cli(deployment, "rollback"))
}

// NoDestination refuses a rescue that names no destination when no build is current.
func NoDestination() *api.Refusal {
	return notNow("no build is current: name the destination with --to")
}

// MarkedDestination refuses a rescue to a build that is marked.
func MarkedDestination(buildID, mark string) *api.Refusal {
	return notNow("%s %s: name another destination with --to", buildID, mark)
}

// NoSlotForDestination refuses a rescue to a retired build in a deployment that is full.
func NoSlotForDestination(deployment, buildID string) *api.Refusal {
	return notNow("there is no room to bring %s back: free a version with %s", buildID, cli(deployment, "retire", "BUILD"))
}
