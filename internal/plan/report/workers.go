package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// The sentences here say why a build cannot take traffic yet.

// StartingWorkers is for a build whose compute is being written.
func StartingWorkers(buildID string) string { return "starting the workers of " + buildID }

// WorkersUnseen is for a build whose provider gives no answer.
func WorkersUnseen(buildID string) string { return "cannot see the workers of " + buildID }

// NoCompute is for a build of which its provider has nothing.
func NoCompute(buildID string) string { return buildID + " has no compute" }

// NotValidated is for on-demand compute with no validation.
func NotValidated(buildID string) string { return buildID + " has not been validated" }

// FailsValidation is for on-demand compute whose validation failed.
func FailsValidation(buildID string) string { return buildID + " does not pass validation" }

// TooFewWorkers is for a build with fewer ready workers than it should have.
func TooFewWorkers(buildID string, c wire.Compute) string {
	return Because(fmt.Sprintf("%s has %d of %d workers ready", PoolName(buildID, c.Pool), c.Ready, c.Desired), c.Problem)
}

// NoPoller is for a build that does not poll the given queues, or any if there are none.
func NoPoller(buildID string, queues []string, r wire.Readiness) string {
	what := "any task queue"
	if len(queues) > 0 {
		what = queueNames(queues)
	}
	if buildID == "" {
		return "no unversioned worker polls " + what
	}
	if r.Compute != nil && r.Compute.OnDemand {
		registered := "no task queue has registered for " + buildID
		if len(r.Queues) > 0 {
			registered = fmt.Sprintf("%s has not registered %s", buildID, what)
		}
		return Because(registered+": Temporal starts a new version's worker once, and that must live long enough to poll, so read its logs", r.Compute.Problem)
	}
	message := fmt.Sprintf("no worker of %s polls %s", buildID, what)
	if len(r.Queues) > 0 {
		return message
	}
	message += ": a worker must use TEMPORAL_DEPLOYMENT_NAME and TEMPORAL_WORKER_BUILD_ID as its version"
	var idle []string
	for _, record := range r.View.Records {
		if record.State == api.StateInactive && record.BuildID != buildID {
			idle = append(idle, record.BuildID)
		}
	}
	if len(idle) > 0 {
		message += fmt.Sprintf(" (workers have polled as %s)", strings.Join(idle[max(0, len(idle)-3):], ", "))
	}
	return message
}

// TakesQueues is for a build that polls queues which Temporal routes to another deployment.
func TakesQueues(buildID string, taken []wire.Queue) string {
	return fmt.Sprintf("%s polls %s, which Temporal routes to %s, and traffic for %[1]s would take that work away: "+
		"give this build a queue of its own, or if that is on purpose name the queue in rollout.takeTaskQueues",
		buildID, queueNames(wire.QueueNames(taken)), ownerNames(taken))
}

// LeavesQueues is for a build that lacks queues which the current version serves. declared are the spec's taskQueues.
func LeavesQueues(buildID string, left []wire.Queue, declared []string, r wire.Readiness) string {
	what, advice := queueNames(wire.QueueNames(left)), "name it in rollout.dropTaskQueues"
	if len(left) == 1 && slices.Contains(wire.QueueNames(r.Queues), left[0].Name) {
		what += " for " + left[0].Type + " tasks"
	}
	if slices.ContainsFunc(left, func(q wire.Queue) bool { return slices.Contains(declared, q.Name) }) {
		advice = "move it from taskQueues to rollout.dropTaskQueues"
	}
	return fmt.Sprintf("%s does not poll %s, which %s serves: add a worker, or if that is on purpose %s", buildID, what, r.View.Current, advice)
}

func ownerNames(queues []wire.Queue) string {
	var owners []string
	for _, q := range queues {
		if q.Owner != "" {
			owners = append(owners, fmt.Sprintf("deployment %q", q.Owner))
		}
	}
	slices.Sort(owners)
	return strings.Join(slices.Compact(owners), " and ")
}
