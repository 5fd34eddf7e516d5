package report

import (
	"fmt"
	"strconv"

	"github.com/tenure/tenure/internal/plan/wait"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/words"
)

const (
	visibilityToCatchUp = "Temporal's visibility store to catch up, so that its counts are complete"
	noHeartbeats        = "Temporal has no heartbeats from its workers to show whether activities still run"
)

// plainWaits are the waits whose sentence needs nothing but their cause.
var plainWaits = map[wait.For]string{
	wait.Description:      "Temporal to describe the deployment",
	wait.PinnedCount:      "a count of its pinned workflows",
	wait.VersionWork:      "an answer on its open work",
	wait.DeploymentWork:   "a count of the deployment's open work",
	wait.DeletionLook:     "an answer on what is still open",
	wait.Inventory:        "its provider to show its workers",
	wait.RecordListed:     "a consistent answer from Temporal: the deployment does not list this version, but the version is not known to be gone",
	wait.RecordGone:       "Temporal to confirm that its record is gone",
	wait.KnownState:       "a status that this release of Tenure knows",
	wait.FreshLook:        "a look that is recent enough to act on",
	wait.Propagation:      "Temporal to pass the routing on to every task queue",
	wait.Visibility:       visibilityToCatchUp,
	wait.Heartbeat:        "the next heartbeat of each worker, which shows whether activities still run",
	wait.LastCount:        "a last count of pinned workflows",
	wait.LastCountVisible: "a last count of pinned workflows, once Temporal's visibility store has caught up with the delete",
	wait.Drainage:         "Temporal to report it drained",
	wait.Rescue:           "the rescue from it to end",
}

// WaitingFor returns the words that follow "waiting for". buildID is empty for a deletion's wait.
func WaitingFor(w wait.Wait, deployment, buildID string) string {
	retire := cli(deployment, "retire", buildID)
	switch w.For {
	case wait.PinnedWorkflows:
		return words.Count(w.Count, "pinned workflow") + " to close"
	case wait.PinningSchedules:
		return scheduleNames(w.Names) + " to be deleted, or to pin workflows to another build"
	case wait.RunningActivities:
		return runningActivities(w.Count) + " to end"
	case wait.OpenWorkflows:
		return openWorkflows(w.Count, w.Names)
	case wait.StartingSchedules:
		return scheduleNames(w.Names) + " to be deleted, or to start no more workflows here"
	case wait.QueuedTasks:
		return fmt.Sprintf("about %s on %s to be run", words.Count(w.Count, "queued task"), queueNames(w.Names))
	case wait.ArrivingActivities:
		return "half a minute with no new activity on " + queueNames(w.Names)
	case wait.ShownDraining:
		return fmt.Sprintf("Temporal to show it as draining: it had traffic, yet shows as %s", w.State)
	case wait.ShownUnrouted:
		return fmt.Sprintf("a consistent answer from Temporal: it shows as %s, yet routing does not name it", w.State)
	case wait.ScaleDownAfter:
		text := fmt.Sprintf("retire.scaleDownAfter to pass at %s, or %s", timeOfDay(w.Until, w.Since), retire)
		if w.NoHeartbeats {
			text += ". Only this delay protects activities: " + noHeartbeats
		}
		return text
	case wait.DeleteAfter:
		return fmt.Sprintf("retire.deleteAfter to pass at %s, or %s", timeOfDay(w.Until, w.Since), retire)
	case wait.Awake:
		return fmt.Sprintf("its wake-up to expire at %s, or %s", timeOfDay(w.Until, w.Since), retire)
	case wait.Keep:
		return fmt.Sprintf("newer builds to take its place (retire.keep is %d), or %s", w.Count, retire)
	case wait.DeletionDelay:
		return fmt.Sprintf("retire.scaleDownAfter to pass at %s, since %s", timeOfDay(w.Until, w.Since), noHeartbeats)
	case wait.OtherManager:
		return fmt.Sprintf("manager %s to let go, or %s", quoted(w.Names), cli(deployment, "takeover"))
	case wait.Write:
		return Because(writeToLand(w.Job), w.Cause)
	case wait.WorkersToStop:
		return words.Count(w.Count, "worker") + " to stop"
	default:
		return Because(plainWaits[w.For], w.Cause)
	}
}

func writeToLand(kind wire.Kind) string {
	switch kind {
	case wire.ScaleDown:
		return "its provider to stop its workers"
	case wire.DeleteVersion:
		return "Temporal to accept the delete"
	case wire.RemoveCompute, wire.DiscardBuild:
		return "its provider to remove its compute"
	default:
		return "its provider to set its compute"
	}
}

func openWorkflows(open int64, examples []string) string {
	what := words.Count(open, "open workflow") + " to close"
	switch n := int64(len(examples)); {
	case n == open:
		return fmt.Sprintf("%s (%s)", what, quoted(examples))
	case n > 0 && n < open:
		return fmt.Sprintf("%s (such as %s)", what, quoted(examples))
	default:
		return what
	}
}

func runningActivities(n int64) string {
	if n == 1 {
		return "1 running activity"
	}
	return strconv.FormatInt(n, 10) + " running activities"
}

func scheduleNames(ids []string) string {
	if len(ids) == 1 {
		return "Schedule " + quoted(ids)
	}
	return "Schedules " + quoted(ids)
}
