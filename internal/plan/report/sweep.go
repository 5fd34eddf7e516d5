package report

import (
	"cmp"
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wait"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/words"
)

// Why a sweep leaves a deployment or a version alone, where nothing needs to be filled in.
const (
	SweepUncountableName  = "its name has characters that a visibility query cannot hold: check and delete its versions by hand"
	SweepManaged          = "Tenure manages it: `tenure retire` takes out a version"
	SweepDeploymentGone   = "Temporal no longer has the deployment"
	SweepCurrent          = "it is current"
	SweepRamping          = "it is ramping"
	SweepUncountableBuild = "its id has characters that a visibility query cannot hold: check and delete it by hand"
	SweepAgeUnknown       = "Temporal does not say how old it is"
	SweepVersionGone      = "Temporal no longer shows it"
	SweepComputeConfig    = "it has a compute config, so Temporal starts its workers"
)

// AnswerMissing is the cause of a closer look that was asked for and not made.
const AnswerMissing = "the answer is missing"

// SweepArgument explains an argument that cannot be read.
func SweepArgument(err error) error {
	return fmt.Errorf(`the argument must be like {"match": "ci-*", "olderThan": "24h", "dryRun": true}: %s`, Clip(err.Error()))
}

// SweepUnchecked is for a deployment that could not be read.
func SweepUnchecked(cause string) string { return Because("it could not be checked", cause) }

// SweepOtherManager is for a deployment with a manager identity.
func SweepOtherManager(manager string) string { return fmt.Sprintf("manager %q holds it", manager) }

// SweepYoung is for a version that changed too recently.
func SweepYoung(olderThan *api.Duration) string {
	return fmt.Sprintf("it last changed less than %s ago", olderThan)
}

// SweepViewsDisagree is for a version whose two descriptions differ.
func SweepViewsDisagree(listed, own api.VersionState) string {
	return fmt.Sprintf("Temporal shows it both as %s and as %s", listed, own)
}

// SweepPolled is for a version with a poller.
func SweepPolled(queue string) string { return fmt.Sprintf("it has pollers on task queue %q", queue) }

// SweepSpared is for a version for which a retirement would wait.
func SweepSpared(w wait.Wait) string {
	switch w.For {
	case wait.PinnedWorkflows:
		return "it has " + words.Count(w.Count, "pinned workflow")
	case wait.PinningSchedules:
		return "it is named by " + scheduleNames(w.Names)
	case wait.RunningActivities:
		return "it has " + runningActivities(w.Count)
	case wait.PinnedCount:
		return Because("its pinned workflows could not be counted", w.Cause)
	case wait.VersionWork:
		return Because("its open work could not be checked", w.Cause)
	case wait.Drainage:
		return "it is draining"
	case wait.ShownDraining:
		return fmt.Sprintf("it had traffic, yet shows as %s and not as Drained", w.State)
	case wait.ShownUnrouted:
		return fmt.Sprintf("it shows as %s, though routing does not name it", w.State)
	case wait.KnownState:
		return "it has a status that this release of Tenure does not know"
	case wait.FreshLook:
		return "its checks took too long to act on"
	default:
		return "a retirement would wait for " + WaitingFor(w, "", "")
	}
}

// SweepUnused is for a version that is deleted.
func SweepUnused(seen wire.Inspection) string {
	return fmt.Sprintf("%s since %s, with no poller and nothing pinned", seen.State, moment(seen.ChangedAt))
}

// SweepRefused is for a delete that Temporal refused.
func SweepRefused(w wire.Write) string {
	return Because("Temporal refused the delete", cmp.Or(w.Message, string(w.Refusal)))
}

// SweepUnanswered is for a delete that got no answer.
func SweepUnanswered(cause string) string {
	return Because("the delete may or may not have landed", cause)
}

// SweepUncounted is for a delete with no count after it.
func SweepUncounted(cause string) string {
	return Because("its delete was sent, and no complete count followed: look for workflows that are pinned to it", cause)
}

// SweepStranded is for a deleted version to which workflows are pinned.
func SweepStranded(pinned int64) string {
	return words.Count(pinned, "pinned workflow") + " turned up after its delete: start a worker of this build, which brings the version back"
}
