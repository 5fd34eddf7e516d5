package report

import (
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// DeletionAccepted is the answer to a delete command.
func DeletionAccepted(arg api.Delete) string {
	switch {
	case arg.Orphan:
		return "letting go: routing, versions and workers stay as they are"
	case arg.Force:
		return "deleting, without waiting for open work"
	default:
		return "deleting, once the open work has ended"
	}
}

// Deleting shows the answer to a command until the deletion has looked for open work.
func Deleting(answer string) Headline {
	return headline(api.PhaseDeleting, api.ReasonOpenWorkflows, "%s", answer)
}

// AwaitingOpenWork shows what keeps a deletion from clearing routing.
func AwaitingOpenWork(deployment, waitingFor, cause string, mayAbort bool) Headline {
	wayOut := cli(deployment, "delete", "--force") + " does not wait"
	if mayAbort {
		wayOut += ", and " + cli(deployment, "abort") + " calls the deletion off"
	}
	return headline(api.PhaseDeleting, api.ReasonOpenWorkflows, "waiting for %s: %s", waitingFor, wayOut).causedBy(cause)
}

// SupersededByDeletion ends a rollout for a deletion.
func SupersededByDeletion(target string) api.Event {
	return event(api.EventSuperseded, target, "the rollout of %s is superseded by the deletion", target)
}

// RestoringRouting shows that a deletion gives a build its traffic back.
func RestoringRouting(buildID string, n wire.NotReady) Headline {
	text := fmt.Sprintf("open work turned up after routing was cleared, so %s gets its traffic back", buildID)
	return headline(api.PhaseDeleting, api.ReasonOpenWorkflows, "%s", Because(text, n.Message)).causedBy(n.Cause)
}

// RetiringVersions shows a deletion that has cleared routing.
func RetiringVersions() Headline {
	return headline(api.PhaseDeleting, api.ReasonRetiringVersions, "retiring every version: each one's status says what it waits for")
}

// Deleted shows a deployment that is gone. stillCounted is true if it has tombstones.
func Deleted(stillCounted bool) Headline {
	h := headline(api.PhaseDeleting, api.ReasonDeleted, "deleted")
	if stillCounted {
		h.Text += "; for an hour, its workers come back if a count finds work that was hidden"
	}
	return h
}

// DeletionGoesOn shows a deleted deployment of which work or compute has turned up.
func DeletionGoesOn() Headline {
	return headline(api.PhaseDeleting, api.ReasonRetiringVersions, "a version or workers have appeared since the deletion, so the deletion continues")
}

// LeftAsItStands ends a rollout because Tenure lets go.
func LeftAsItStands(target string) api.Event {
	return event(api.EventSuperseded, target, "the rollout of %s is left as it stands", target)
}

// RunElsewhere is the last headline of a workflow whose deployment another namespace runs.
func RunElsewhere(why string) Headline {
	return headline(api.PhaseDeleting, api.ReasonOrphaned, "this workflow ends without changing anything: %s", why)
}

// Orphaned is the last headline of a deployment that Tenure has let go.
func Orphaned() Headline {
	return headline(api.PhaseDeleting, api.ReasonOrphaned, "Tenure has let go: routing, versions and workers stay as they are")
}
