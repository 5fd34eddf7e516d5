package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/words"
)

// These stop a rescue that nothing would carry on.
const (
	RescueEndedByReset     = "the deployment's workflow was reset"
	RescueEndedByDeletion  = "the deployment was deleted"
	RescueEndedByLettingGo = "Tenure has let go of the deployment"
)

// UnsafeDestination stops a rescue whose destination is marked or being deleted.
func UnsafeDestination(to string) string { return to + " is no longer a safe destination" }

// SourceHasTraffic stops a rescue whose source has traffic again.
func SourceHasTraffic(from string) string { return from + " has traffic again" }

// RescueStalled stops a rescue at its deadline.
func RescueStalled(r *wire.Rescue, deadline *api.Duration) string {
	return Clip(Because("it got no further for "+deadline.String(), rescueObstacle(r)))
}

// QueryRefused stops a rescue whose query is not valid.
func QueryRefused(cause string) string {
	return Clip(Because("Temporal rejects the query", cause))
}

// AwaitingVisibility is the message of a rescue whose count would not be whole yet.
const AwaitingVisibility = "waiting for " + visibilityToCatchUp

// RescueCounting is the first message of a rescue.
func RescueCounting(r *wire.Rescue) string { return "counting the workflows " + rescueTask(r) }

// RescueAccepted is the answer to a rescue command.
func RescueAccepted(r *wire.Rescue) string { return "rescuing the workflows " + rescueTask(r) }

// RescueRetrying is the message of a rescue whose last job failed.
func RescueRetrying(cause string) string { return Because("trying again", cause) }

// AwaitingDestination returns the message of a rescue that waits for workers. It also returns a
// line for the history, unless the obstacle is the one shown, whatever the text of its cause.
func AwaitingDestination(r *wire.Rescue, obstacle, cause string) (message string, line *api.Event) {
	message = Clip(Because("waiting for the destination", Because(obstacle, cause)))
	if Clip(obstacle) == r.Obstacle {
		return message, nil
	}
	return message, new(event(api.EventRescue, r.From, "%s", message))
}

// RescueProgress is the message of a rescue that is under way. waiting is true if it only waits for its open workflows.
func RescueProgress(r *wire.Rescue, waiting bool) string {
	message := rescueSummary(r) + " so far"
	if waiting {
		return Clip(Because(fmt.Sprintf("%s; waiting for %s", message, words.Count(len(r.Open), "workflow")), rescueObstacle(r)))
	}
	return message
}

// RescueResult is the last message of a rescue. onlyCounted is true for a dry run, and for a rescue that found nothing.
func RescueResult(deployment string, r *wire.Rescue, onlyCounted bool) string {
	message := rescueSummary(r)
	switch {
	case r.Ending != "" && onlyCounted:
		return Clip(r.Ending)
	case r.Ending != "":
		return Clip(message + ", and stopped: " + r.Ending)
	case onlyCounted:
		message = words.Count(r.Found, "open workflow") + " " + rescueTask(r)
	}
	if advice := rescueAdvice(deployment, r); advice != "" {
		message += "; " + advice
	}
	return Clip(message)
}

func rescueObstacle(r *wire.Rescue) string {
	cause := cmp.Or(r.Retry.Error, Because(r.Obstacle, r.Cause))
	for _, w := range r.Open {
		cause = cmp.Or(cause, w.Message)
	}
	return cause
}

// rescueTask follows "the workflows" in a sentence.
func rescueTask(r *wire.Rescue) string {
	if r.Mode == api.RescueUnpin {
		return "pinned to " + r.From + " by an override"
	}
	return fmt.Sprintf("of %s to %s to %s", r.From, r.Mode, r.To)
}

func rescueSummary(r *wire.Rescue) string {
	share := fmt.Sprintf("%d of %s", r.Rescued, words.Count(r.Found, "workflow"))
	text := fmt.Sprintf("rescued %s from %s to %s", share, r.From, r.To)
	if r.Mode == api.RescueUnpin {
		text = fmt.Sprintf("unpinned %s on %s", share, r.From)
	}
	var parts []string
	for _, outcome := range api.RescueOutcomes() {
		if n := r.Outcomes[outcome]; n > 0 {
			parts = append(parts, fmt.Sprint(outcome, " ", n))
		}
	}
	if len(parts) == 0 {
		return text
	}
	return text + " (" + strings.Join(parts, ", ") + ")"
}

// rescueAdvice is the next step after a rescue, for its worst outcome.
func rescueAdvice(deployment string, r *wire.Rescue) string {
	switch {
	case r.Outcomes[api.OutcomeBroken] > 0 && r.Mode == api.RescueMove:
		return fmt.Sprintf("if %s cannot replay what %s wrote, use %s", r.To, r.From, cli(deployment, "rescue", "--from", r.From, "--to", r.To, "--mode", "reset"))
	case r.Outcomes[api.OutcomeRefused] > 0:
		refused := slices.IndexFunc(r.Workflows, func(w api.RescuedWorkflow) bool { return w.Outcome == api.OutcomeRefused })
		if refused < 0 {
			return ""
		}
		return Because("Temporal refused", r.Workflows[refused].Message)
	case r.Outcomes[api.OutcomeOverridden] > 0:
		return "once they can run a task, remove their overrides with " + cli(deployment, "rescue", "--from", r.To, "--mode", "unpin")
	case r.Outcomes[api.OutcomeNotReached] > 0:
		return fmt.Sprintf("more workflows have come to %s: run the rescue again", r.From)
	default:
		return ""
	}
}
