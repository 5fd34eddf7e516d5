package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/words"
)

// maxCauseBytes leaves room in a fault's message for the way out.
const maxCauseBytes = 800

func fault(part wire.Parts, reason api.Reason, what, wayOut string) wire.Fault {
	return wire.Fault{Part: part, Reason: reason, Message: Clip(ClipTo(what, maxCauseBytes) + ". " + wayOut)}
}

const mendTheCause = "Mend the cause, or roll out another build"

// ComputeGone is the fault of a current build of which its provider has nothing.
func ComputeGone(buildID, cause string) wire.Fault {
	return fault(wire.PartProviders, api.ReasonNoWorkers, Because(buildID+" is current, and its compute is gone and has not been rebuilt", cause), mendTheCause)
}

// NoWorkerReady is the fault of a current build whose workers are all down.
func NoWorkerReady(buildID, pool string, desired int, cause string) wire.Fault {
	if pool != "" {
		pool = "its pool " + pool + " "
	}
	return fault(wire.PartProviders, api.ReasonNoWorkers, Because(fmt.Sprintf("%s is current, and %shas 0 of %d workers ready", buildID, pool, desired), cause), mendTheCause)
}

// CannotStartWorkers is the fault of a current build whose workers Temporal could not start on demand.
func CannotStartWorkers(buildID, cause string) wire.Fault {
	return fault(wire.PartProviders, api.ReasonNoWorkers, Because(buildID+" is current, and no worker can be started for it", cause), mendTheCause)
}

// NoWorkerPolls is the fault of a current build that polls none of its task queues.
func NoWorkerPolls(deployment string, v *wire.Version, found wire.QueueFindings) wire.Fault {
	queues := make([]wire.Queue, len(found.Queues))
	for i, id := range found.Queues {
		queues[i].QueueID = id
	}
	what := fmt.Sprintf("%s is current, and no worker polls its %s", v.BuildID, queueNames(wire.QueueNames(queues)))
	return fault(wire.PartQueues, api.ReasonNoWorkers, what+waiting(found.Waiting), bringWorkersBack(deployment, v))
}

// QueuesStuck is the fault of a current build that leaves tasks in a queue which it does not poll.
func QueuesStuck(deployment string, v *wire.Version, found wire.QueueFindings) wire.Fault {
	var types []string
	var backlog int64
	for _, q := range found.Stuck {
		types, backlog = append(types, q.Type), backlog+q.Backlog
	}
	what := fmt.Sprintf("%s is current, and no worker polls its %s for %s tasks, though there is a backlog of about %d",
		v.BuildID, queueNames(wire.QueueNames(found.Stuck)), strings.Join(slices.Compact(slices.Sorted(slices.Values(types))), " or "), backlog)
	return fault(wire.PartQueues, api.ReasonQueueNotPolled, what+waiting(found.Waiting),
		bringWorkersBack(deployment, v)+". If the queue is no longer needed, take it out of taskQueues and name it in rollout.dropTaskQueues")
}

func waiting(workflowIDs []string) string {
	if len(workflowIDs) == 0 {
		return ""
	}
	return " (waiting: " + quoted(workflowIDs) + ")"
}

func bringWorkersBack(deployment string, v *wire.Version) string {
	switch {
	case !v.Runs:
		return "Start its workers"
	case v.OnDemand || v.Elastic:
		return "Find out why no worker was started for the tasks"
	default:
		return "Replace its workers with " + cli(deployment, "restart")
	}
}

// QueuesLost is the fault of a current build whose work Temporal sends elsewhere.
func QueuesLost(buildID string, lost []wire.Queue) wire.Fault {
	to, wayBack := ownerNames(lost), "take the other deployment's traffic off it, or roll out a new build with the queue in rollout.takeTaskQueues"
	if to == "" {
		to, wayBack = "no deployment", "roll out a new build"
	}
	return fault(wire.PartQueues, api.ReasonQueueRoutedElsewhere, fmt.Sprintf("%s is current, but Temporal routes its %s to %s", buildID, queueNames(wire.QueueNames(lost)), to),
		fmt.Sprintf("To get that work back, %s. To give it up, name the queue in rollout.dropTaskQueues", wayBack))
}

// TasksFailing is the fault of a current build on which workflow tasks began to fail.
func TasksFailing(deployment, buildID string, found wire.TaskFindings) wire.Fault {
	count := words.Count(found.Current.Count, "workflow")
	if found.Unread {
		count = "at least " + count
	}
	what := fmt.Sprintf("%s is current, and keeps failing the tasks of %s (%s)", buildID, count, quoted(found.Current.Examples))
	if found.Current.Nondeterministic {
		what += ": its code is non-deterministic for their histories"
	}
	return fault(wire.PartTasks, api.ReasonWorkflowTasksFailing, what, fmt.Sprintf(
		"Roll out a fixed build. Auto-upgrade workflows then go on by themselves, and pinned ones need %s", cli(deployment, "rescue", "--from", buildID, "--mode", "move")))
}

// StuckEarlier returns the warning about failing workflows that are not the current build's fault, or "" if there is none.
func StuckEarlier(buildID string, failing wire.FailingWorkflows) string {
	if failing.Count == 0 {
		return ""
	}
	return Clip(fmt.Sprintf("the tasks of %s keep failing (%s), which began before %s had traffic or on another build: see %s",
		words.Count(failing.Count, "workflow"), ClipTo(quoted(failing.Examples), maxCauseBytes), buildID, "`tenure rescue --help`"))
}

// explain returns a fault's message, and adds the rollback if that is a way out.
func explain(deployment string, s *wire.Serving, f wire.Fault) string {
	if s.Earlier == "" || f.Reason == api.ReasonQueueRoutedElsewhere {
		return f.Message
	}
	return fmt.Sprintf("%s. %s goes back to %s", f.Message, cli(deployment, "rollback"), s.Earlier)
}

// Degraded is the line for a fault that has lasted.
func Degraded(deployment string, s *wire.Serving, notify api.NotificationType) api.Event {
	return api.Event{Kind: api.EventDegraded, BuildID: s.BuildID, Message: explain(deployment, s, s.Faults[0]), Notify: notify}
}

// Recovered is the line for the end of all faults.
func Recovered(s *wire.Serving) api.Event {
	message := s.BuildID + " is current, and Tenure finds no fault in it"
	if s.StuckEarlier != "" {
		message += ". But " + s.StuckEarlier
	}
	return api.Event{Kind: api.EventRecovered, BuildID: s.BuildID, Message: message, Notify: api.NotifyRecovered}
}

// addServing shows the current build's faults. Once the rollout is over, the first of them is the headline.
// But a rollout that has failed since they began stays Failed, which is the later news.
func addServing(s *wire.Serving, status *api.Status) {
	faults := s.Faults
	if status.Phase == api.PhaseReady && s.RecoveredAt.After(status.Since) {
		status.Since = s.RecoveredAt
	}
	switch isOver := status.Phase == api.PhaseReady || status.Phase == api.PhaseFailed && s.Since.After(status.Since); {
	case s.State == wire.ServingSuspect:
		status.Suspected = faults[0].Message
	case s.IsDegraded() && isOver:
		if status.Phase == api.PhaseFailed {
			status.Failure = status.Message
			status.Warnings = append(status.Warnings, "the last rollout failed: "+status.Failure)
		}
		status.Phase, status.Reason, status.Since, status.Message = api.PhaseDegraded, faults[0].Reason, s.Since, explain(status.Name, s, faults[0])
		if faults = faults[1:]; s.State == wire.ServingRecovering {
			status.Message = fmt.Sprintf("%s looks well again, and has recovered if it stays so until %s. Until now: %s",
				s.BuildID, timeOfDay(s.WellSince.Add(s.Hold), s.WellSince), status.Message)
		}
	}
	for _, f := range faults {
		status.Warnings = append(status.Warnings, f.Message)
	}
	if s.StuckEarlier != "" {
		status.Warnings = append(status.Warnings, s.StuckEarlier)
	}
}
