package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/words"
)

// The answers to commands that need nothing filled in.
const (
	Probing          = "probing"
	PausedAlready    = "the rollout is paused already"
	NothingIsPaused  = "nothing is paused"
	DeletionResumed  = "resumed the deletion"
	DeletionAborted  = "called the deletion off"
	DeletionUnderWay = "the deletion is under way"
	EndingLateCounts = "ending the counts of the deleted deployment"
	TakingOver       = "taking over from any other manager, and any version that lives elsewhere"
)

// Repeated answers a request whose id was accepted before.
func Repeated(id string) string { return fmt.Sprintf("request %q was applied before", id) }

// RollingOut answers an apply of a new target.
func RollingOut(spec api.Spec, wasReady bool) string {
	manner := "in " + words.Count(len(spec.Rollout.Steps), "step")
	switch {
	case spec.Rollout.Strategy == api.StrategyManual:
		manner = "by hand"
	case spec.Rollout.Strategy != api.StrategyProgressive:
		manner = "all at once"
	case wasReady:
		manner = "with no steps, since it was Ready before"
	}
	return fmt.Sprintf("rolling out %s %s", spec.BuildID, manner)
}

// SpecChanged answers an apply that keeps the target. mark is why that build is marked, if it is.
func SpecChanged(deployment, target, mark string, changes []api.FieldChange) string {
	answer := "the spec is unchanged"
	if len(changes) > 0 {
		fields := make([]string, len(changes))
		for i, change := range changes {
			fields[i] = words.Legible(change.Field)
		}
		answer = "changed " + Clip(strings.Join(fields, ", "))
	}
	if mark != "" {
		answer += fmt.Sprintf("; %s %s, and only %s rolls it out again", target, mark, cli(deployment, "retry"))
	}
	return answer
}

// WouldAdopt answers the dry run of an adoption.
func WouldAdopt(versions int) string { return "would adopt " + words.Count(versions, "version") }

// Adopting answers an adoption.
func Adopting(versions int, current string) string {
	return fmt.Sprintf("adopting %s, with %s as the current one", words.Count(versions, "version"), current)
}

// CurrentAlready answers a promote after the rollout has ended well.
func CurrentAlready(target string) string { return target + " is current already" }

// EndedBake answers a promote during the bake.
func EndedBake(target string) string { return "ended the bake of " + target }

// SkippingSteps answers a full promote.
func SkippingSteps(target string) string {
	return fmt.Sprintf("making %s current as soon as its workers are up", target)
}

// NoStepLeft answers a promote that has nothing to skip.
func NoStepLeft(target string) string {
	return target + " becomes current as soon as its workers are up"
}

// EndedStep answers a promote during a step, which counts from 1.
func EndedStep(step, of int) string { return fmt.Sprintf("ended step %d of %d", step, of) }

// PausedRollout answers a pause.
func PausedRollout(target string) string { return "paused the rollout of " + target }

// Resumed answers a resume.
func Resumed(target string, wasFrozen bool) string {
	if wasFrozen {
		return FreezeEnded + ", with " + target + " as the target"
	}
	return "resumed, with " + target + " as the target"
}

// GoingOnAfterReset answers a command that ends the hold after a reset, and changes nothing else.
func GoingOnAfterReset(target string) string {
	return "going on after the reset, with " + cmp.Or(target, "no build") + " as the target"
}

// FailedAlready answers an abort of a rollout that has failed.
func FailedAlready(target string) string {
	return fmt.Sprintf("the rollout of %s has failed already", target)
}

// Aborting answers an abort.
func Aborting(target string) string { return "aborting the rollout of " + target }

// AbortingForRollback answers a rollback that has no build to go back to.
func AbortingForRollback(target string) string {
	return Aborting(target) + ", which replaces no build of Tenure's"
}

// NotMarked answers a retry of a build that needs none.
func NotMarked(buildID string) string { return buildID + " is not marked" }

// MarkCleared answers a retry of a build that is not the target.
func MarkCleared(buildID string) string {
	return fmt.Sprintf("cleared the mark on %s: it can be applied again", buildID)
}

// TryingAgain answers a retry.
func TryingAgain(buildID string, withOwnSettings bool) string {
	if withOwnSettings {
		return "trying " + buildID + " again, with the settings that it already has and not those of the spec that was refused"
	}
	return "trying " + buildID + " again"
}

// TargetAlready answers a rollback to the target.
func TargetAlready(target string) string { return target + " is the target already" }

// RollingBack answers a rollback.
func RollingBack(to string) string { return "rolling back to " + to }

// Restarting answers a restart.
func Restarting(buildIDs []string) string {
	return Clip("restarting the workers of " + strings.Join(buildIDs, ", "))
}

// RetiredAlready answers a retire of a version that is gone.
func RetiredAlready(buildID string) string { return buildID + " is retired already" }

// RetiringAlready answers a second retire.
func RetiringAlready(buildID string) string { return buildID + " is being retired already" }

// Retiring answers a retire.
func Retiring(buildID string) string {
	return fmt.Sprintf("retiring %s as soon as nothing is pinned to it", buildID)
}

// HasThisCompute answers a set-compute-provider that changes nothing.
func HasThisCompute(buildID string) string { return buildID + " has this compute already" }

// SettingCompute answers a set-compute-provider.
func SettingCompute(buildID, provider string) string {
	return fmt.Sprintf("setting the compute of %s to %s", buildID, provider)
}

// Overruled answers a promote that comes in spite of a doubt or an outage.
func Overruled(target string) string {
	return "making " + target + " current, with no more steps and no more judging"
}
