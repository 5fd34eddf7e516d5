package report

import (
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// AwaitingLastLook shows a stage whose hold is over, and whose last look at health has not ended.
func AwaitingLastLook(s Stage) Headline {
	return headline(s.phase(), api.ReasonCheckingHealth, "%s, waiting for a last look at its health", s)
}

// AwaitingVerdict shows a stage on which a check could not be made just now.
func AwaitingVerdict(s Stage, f api.Finding) Headline {
	return headline(s.phase(), api.ReasonCheckingHealth, "%s, waiting for a verdict on its health: %s", s, f.Message)
}

// NoVerdict blocks a stage on which a check has been impossible for a while.
func NoVerdict(deployment string, s Stage, f api.Finding) Headline {
	return headline(api.PhaseBlocked, api.ReasonHealthUnknown,
		"%s, with no verdict on its health (%s goes on without it)", s, cli(deployment, "promote")).causedBy(f.Message)
}

// HeldForSuspicion shows a stage that waits for more evidence on a build that may be worse.
func HeldForSuspicion(s Stage, limit time.Duration) Headline {
	return headline(s.phase(), api.ReasonCheckingHealth, "%s, held for up to %s since it may be unhealthy", s, api.Duration(limit))
}

// AwaitingSamples shows a stage that waits for health.minSamples.
func AwaitingSamples(deployment string, s Stage, f api.Finding) Headline {
	return headline(s.phase(), api.ReasonCheckingHealth,
		"%s, waiting for evidence (health.minSamples): %s; %s goes on without it", s, f.Message, cli(deployment, "promote"))
}

// LetThrough is the line for a stage that ends with little evidence.
func LetThrough(s Stage, f api.Finding) api.Event {
	return event(api.EventHealth, s.Target, "%s goes on, though there is not enough evidence on its health: %s", s, f.Message)
}

// The sentences below are the messages of findings.

// The findings with nothing to fill in.
const (
	FirstLookPending = "the first look has not ended"
	NoAnswer         = "no answer"
	NeverAnswered    = "its query has had no answer but an empty one or NaN; check its names, and end it with `or vector(0)` if no series means zero"
	OlderReplica     = "a replica of an older release took the look"
)

// OutcomesUnread is for a look that could not count workflows.
func OutcomesUnread(cause string) string {
	return Because("cannot read the outcomes of workflows", cause)
}

// Stalled is for a backlog that no worker of the build takes from.
func Stalled(buildID string, q wire.QueueActivity) string {
	return fmt.Sprintf("%s tasks have waited %s on task queue %q, and no worker of %s takes them", q.Type, api.Duration(q.Waiting.Round(time.Second)), q.Name, buildID)
}

// WorkersLost is for a build with no worker that stays up.
func WorkersLost(buildID string, since, now time.Time, cause string) string {
	return Because(fmt.Sprintf("%s has had no worker that stays up since %s", buildID, timeOfDay(since, now)), cause)
}

// WorkersTakeTasks is for a build whose workers are well.
func WorkersTakeTasks(buildID string) string {
	return "the workers of " + buildID + " take their tasks"
}

func checkName(slot int) string { return fmt.Sprint("check ", slot+1) }

// QueryFinding is for a Prometheus check that came to the given verdict.
func QueryFinding(slot int, check api.Check, answer wire.QueryAnswer, verdict api.Verdict) string {
	switch name := checkName(slot); {
	case verdict == api.VerdictUnknown:
		return Because(name+" cannot be made", answer.Error)
	case verdict == api.VerdictNotEnoughEvidence:
		return name + ": the answer from Prometheus is empty or NaN"
	case verdict == api.VerdictPass:
		return fmt.Sprintf("%s: Prometheus gives %.4g", name, answer.Highest)
	case check.Max != nil && answer.Highest > *check.Max:
		return fmt.Sprintf("%s: Prometheus gives %.4g, above the max of %g", name, answer.Highest, *check.Max)
	default:
		return fmt.Sprintf("%s: Prometheus gives %.4g, below the min of %g", name, answer.Lowest, *check.Min)
	}
}

// CheckPending is for a workflow check that has not ended.
func CheckPending(slot int, workflow string) string {
	return fmt.Sprintf("%s: workflow %s has not ended yet", checkName(slot), workflow)
}

// CheckEnded is for a workflow check with the given outcome.
func CheckEnded(slot int, outcome string) string { return Because(checkName(slot), outcome) }

// RunOutcome says how the workflow of a gate or a check has ended.
func RunOutcome(workflow, how string) string {
	return Clip(fmt.Sprintf("workflow %s %s", workflow, how))
}

// RunNotStarted is how a workflow ends whose start Temporal refused.
func RunNotStarted(cause string) string { return Because("could not be started", cause) }
