package report

import (
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wait"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/words"
)

// Why the workers of a version come back.
const (
	HasTraffic        = "traffic is routed to it"
	IsFallback        = "it is the build to fall back to"
	RescueDestination = "a rescue sends workflows to it"
)

// WorkTurnedUp is the reason to bring workers back for pinned workflows or Schedules.
func WorkTurnedUp(w wait.Wait) string {
	if w.For == wait.PinningSchedules {
		return "it is named by " + scheduleNames(w.Names)
	}
	return words.Count(w.Count, "workflow") + " pinned to it turned up"
}

// Revived is the line for a version whose workers come back.
func Revived(buildID, why string) api.Event {
	return event(api.EventRevived, buildID, "bringing the workers of %s back: %s", buildID, why)
}

// Rebuilding is the line for compute that has gone missing.
func Rebuilding(buildID string) api.Event {
	return event(api.EventRepaired, buildID, "the compute of %s is missing, incomplete or at zero: rebuilding it from that version's settings", buildID)
}

// UndoingDrift is the line for compute that somebody has changed.
func UndoingDrift(buildID, cause string) api.Event {
	return event(api.EventRepaired, buildID, "putting the compute of %s back as it was: %s", buildID, cause)
}

// FoundCompute is the line for compute that carries the deployment's mark and was not known.
func FoundCompute(buildID, provider string) api.Event {
	return event(api.EventWarning, buildID, "found %s compute for %s that this workflow did not start: it stays for as long as it is needed", provider, buildID)
}

// KeptSettings is the line for a version whose compute turned out to be another build's.
func KeptSettings(buildID, refusal string) api.Event {
	return event(api.EventWarning, buildID, "%s keeps the settings that it runs with: %s", buildID, refusal)
}

// LeftoverStays is the line for a deleted deployment's code that could not be discarded.
func LeftoverStays(buildID, cause string) api.Event {
	return event(api.EventWarning, buildID, "what the deleted deployment kept of %s could not be removed: %s", buildID, cause)
}

// WriteFailed is the line for the first failure of a write to a version.
func WriteFailed(job *wire.Job, fault string) api.Event {
	return event(api.EventWarning, job.BuildID, "%s failed for %s: %s", job.Kind, job.BuildID, fault)
}

// StillPolled explains why Temporal refuses a delete. runsWorkers is true if Tenure has stopped the workers itself.
func StillPolled(runsWorkers bool) string {
	if runsWorkers {
		return "it still lists pollers, as it does for up to 5 minutes after the last poll"
	}
	return "it still lists pollers: stop the workers, and it forgets them within 5 minutes"
}

// ScaledDown is the line for workers that were told to stop.
func ScaledDown(buildID string, withoutHeartbeats bool) api.Event {
	line := event(api.EventScaledDown, buildID, "stopping the workers of %s: nothing is pinned to it", buildID)
	if withoutHeartbeats {
		line.Message += ", though " + noHeartbeats
	}
	return line
}

// RecordDeleted is the line for a version that Temporal no longer has.
func RecordDeleted(buildID string) api.Event {
	return event(api.EventVersionDeleted, buildID, "deleted version %s from Temporal", buildID)
}

// Retired is the line for a version whose record and compute are both gone.
func Retired(buildID string) api.Event {
	return event(api.EventRetired, buildID, "%s is retired", buildID)
}

// ValidationFailed is the line for a version that has begun to fail validation.
func ValidationFailed(buildID, cause string) api.Event {
	line := event(api.EventValidation, buildID, "%s fails validation: %s", buildID, cause)
	line.Notify = api.NotifyValidationFailed
	return line
}

// ValidationInconclusive is the line for a validation that could not be made.
func ValidationInconclusive(buildID, cause string) api.Event {
	return event(api.EventValidation, buildID, "%s cannot be validated just now: %s", buildID, cause)
}

// ValidationPassesAgain is the line for a version that has recovered.
func ValidationPassesAgain(buildID string) api.Event {
	return event(api.EventValidation, buildID, "%s passes validation again", buildID)
}

// ComputeSet is the line for new settings that are in force. validated is false if there was nothing to validate.
func ComputeSet(buildID string, validated bool) api.Event {
	if validated {
		return event(api.EventComputeSet, buildID, "the compute of %s is set, and passes validation", buildID)
	}
	return event(api.EventComputeSet, buildID, "the compute of %s is set", buildID)
}

// What becomes of a version whose new settings have failed.
const (
	OldSettingsStay = "the old settings stay in force"
	NothingChanged  = "nothing has changed"
	NoOldSettings   = "there are no old settings to go back to, so the version is retired once nothing needs it"
)

// RetiredDuringTrial is why new settings fail when nothing needs their version any more.
const RetiredDuringTrial = "the version is being retired"

// TrialTooLate is why new settings fail at the deadline.
func TrialTooLate(deadline *api.Duration, cause string) string {
	return Because("it was not ready within "+deadline.String(), cause)
}

// ComputeFailed is the line for new settings that have failed.
func ComputeFailed(buildID, outcome, why string) api.Event {
	return event(api.EventComputeFailed, buildID, "the new compute of %s failed, and %s: %s", buildID, outcome, why)
}

// CountMissing is the cause of a count that a look was asked for and does not have.
const CountMissing = "the count is missing from the answer"

// ProviderOff explains that a version's provider is not among this replica's.
func ProviderOff(provider string) string {
	return fmt.Sprintf("provider %q is not turned on in this control plane: add it to --providers, and to this namespace's providers in any --grants file", provider)
}

// Elsewhere explains that a version's compute is out of this replica's reach.
func Elsewhere(v wire.VersionRef, here string) string {
	return fmt.Sprintf("the workers of %s live in %s home %s and this control plane has %s: run it there, or if that home is gone for good use `tenure takeover`",
		v.BuildID, v.Provider, v.Home, here)
}

// WebhookRejected is the line for a notification that was given up.
func WebhookRejected(cause string) api.Event {
	return event(api.EventWarning, "", "the webhook rejected a notification: %s", cause)
}
