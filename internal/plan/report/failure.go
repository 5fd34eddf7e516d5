package report

import (
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Why a build is marked. Each follows the build id in a sentence.
const (
	MarkAborted    = "was aborted"
	MarkFailed     = "failed"
	MarkRolledBack = "was rolled back"
)

func failure(reason api.Reason, format string, args ...any) wire.Failure {
	return wire.Failure{Reason: reason, Message: Clip(fmt.Sprintf(format, args...))}
}

// Aborted is the failure of a rollout that a person called off.
func Aborted(target string, request api.Request) wire.Failure {
	return failure(api.ReasonAborted, "%s", Because(by(target+" was aborted", request.By), request.Reason))
}

// CannotStart is the failure of a build whose provider refuses it.
func CannotStart(target, cause string) wire.Failure {
	return failure(api.ReasonComputeRejected, "%s cannot start: %s", target, cause)
}

// OtherBuildHasTheID is the failure of a spec whose build id turned out to be another build's.
func OtherBuildHasTheID(refusal string) wire.Failure {
	return failure(api.ReasonComputeRejected, "%s. To keep it as it is, apply the spec that it came from", refusal)
}

// WorkersTooLate is the failure of a build whose workers missed the deadline.
func WorkersTooLate(target string, deadline *api.Duration, n wire.NotReady) wire.Failure {
	return failure(api.ReasonDeadlineExceeded, "%s was not ready within the deadline of %s: %s", target, deadline, Because(n.Message, n.Cause))
}

// GateTooLate is the failure of a build whose gate missed the deadline.
func GateTooLate(gate, target, cause string, deadline *api.Duration) wire.Failure {
	return failure(api.ReasonDeadlineExceeded, "the deadline of %s passed while waiting for %s", deadline, gateToPass(gate, target, cause))
}

// GateFailed is the failure of a build that did not pass its gate.
func GateFailed(target, outcome string) wire.Failure {
	return failure(api.ReasonGateFailed, "%s did not pass its gate: %s", target, outcome)
}

// Invalid is the failure of a build whose compute does not pass validation.
func Invalid(target, cause string) wire.Failure {
	return failure(api.ReasonValidationFailed, "%s fails validation: %s", target, cause)
}

// Unhealthy is the failure of a build that fared badly under traffic.
func Unhealthy(target string, finding api.Finding, h *wire.Health) wire.Failure {
	var slowTypes []string
	for _, t := range h.Types {
		if t.New.Late > 0 {
			slowTypes = append(slowTypes, t.Type)
		}
	}
	examples, trial := h.Examples, h.Trial
	if finding.New == nil {
		examples = nil
	}
	if trial != "" {
		trial = "; " + trial
	}
	return failure(api.ReasonUnhealthy, "%s is unhealthy: %s%s%s", target, withExamples(finding.Message, examples), trial, onPurpose(finding, slowTypes))
}

// MarkedEarlier is the failure of a build that an earlier workflow had marked.
func MarkedEarlier(target, mark string) wire.Failure {
	return failure(api.ReasonAborted, "%s %s before the deployment's workflow was started again", target, mark)
}

// NoteUnwritten is the line for a note that Temporal did not take.
func NoteUnwritten(cause string) api.Event {
	return event(api.EventWarning, "", "cannot note the good builds in a version's metadata, so a new workflow after a cancellation would not know them; each probe tries again: %s", cause)
}

// Unbaked is the warning about a current build whose bake was cut short.
func Unbaked(current string) string {
	return current + " is current and did not complete its bake: apply it again to have it judged"
}

// Withdrawing shows, in the given phase, that the target is losing its traffic.
func Withdrawing(phase api.Phase, target string, f wire.Failure) Headline {
	return headline(phase, api.ReasonWithdrawing, "taking the traffic off %s: %s", target, f.Message)
}

// FallbackNotReady blocks a withdrawal until the fallback has workers.
func FallbackNotReady(target, fallback string, n wire.NotReady) Headline {
	return headline(api.PhaseBlocked, api.ReasonNoFallback,
		"the traffic stays on %s until %s can take it: %s", target, buildName(fallback), n.Message).causedBy(n.Cause)
}

// WithMarkedFallback adds to a failure that the traffic had no good build to return to.
func WithMarkedFallback(f wire.Failure, fallback, mark string) wire.Failure {
	f.Message += fmt.Sprintf("; the traffic stays on it, since %s %s too", fallback, mark)
	return f
}

// Failed shows a rollout that has ended badly.
func Failed(deployment string, f wire.Failure) Headline {
	return headline(api.PhaseFailed, f.Reason, "%s; apply another build, or %s", f.Message, cli(deployment, "retry"))
}
