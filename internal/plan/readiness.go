package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
)

// Needs is what a build must show before it gets traffic.
type Needs struct {
	// TaskQueues, if empty, are those of the current version.
	TaskQueues []string `json:"taskQueues,omitempty"`
	Drop       []string `json:"drop,omitempty"`
	// GoingBack is true when traffic flees to a build that had it before. One
	// worker is then enough, and a queue that only the newer build serves must
	// not keep the traffic on it.
	GoingBack bool `json:"goingBack,omitempty"`
}

// WorkflowTasks is the [QueueID.Type] of a queue of workflow tasks.
const WorkflowTasks = "workflow"

// QueueID is one type of task on one task queue.
type QueueID struct {
	Name string `json:"name"`
	// Type is "workflow", "activity" or "nexus".
	Type string `json:"type"`
}

// Queue is a task queue of a version.
type Queue struct {
	QueueID
	// Polled is true if a live worker of the build polls it or would be started
	// for it, and Unversioned if an unversioned one does.
	Polled      bool `json:"polled,omitempty"`
	Unversioned bool `json:"unversioned,omitempty"`
	// Busy is true if it has a backlog or recent tasks.
	Busy bool `json:"busy,omitempty"`
}

// Readiness is what one look showed of a build's ability to run tasks.
type Readiness struct {
	// Assumed is true if the look took the request's view on trust, and has none of its own.
	View    View `json:"view,omitzero"`
	Assumed bool `json:"assumed,omitempty"`
	// Record is the build's, as its version described itself.
	Record *Record `json:"record,omitempty"`
	// Compute is nil if there is none, or if Doubt says why nobody can tell.
	Compute *Compute `json:"compute,omitempty"`
	Doubt   string   `json:"doubt,omitempty"`
	// Check is a fresh validation, made only of compute that starts on demand.
	Check *Check `json:"check,omitempty"`
	// Queues are the build's own, and Serving those of the current version.
	Queues  []Queue `json:"queues,omitempty"`
	Serving []Queue `json:"serving,omitempty"`
}

// Lacks reports whether the build has not registered the queue.
func (r *Readiness) Lacks(q Queue) bool {
	return !slices.ContainsFunc(r.Queues, func(own Queue) bool { return own.QueueID == q.QueueID })
}

// Verdict says whether a build can take traffic, and if not what it lacks.
type Verdict struct {
	Ready   bool
	Reason  api.Reason
	Message string
	// Queues are those that were found polled.
	Queues []QueueID
	// Dropped are the current version's queues that are left behind knowingly.
	Dropped []string
	// Unversioned is true if unversioned workers serve the build's queues.
	Unversioned bool
}

// Assess judges a look at a build.
func Assess(v VersionRef, needs Needs, r Readiness) Verdict {
	if lack := lacksWorkers(v, needs, r); lack != "" {
		return Verdict{Reason: api.ReasonStartingWorkers, Message: clip(lack)}
	}
	verdict, unpolled := pollers(needs, r)
	if len(unpolled) > 0 || len(verdict.Queues) == 0 {
		return Verdict{Reason: api.ReasonWaitingForPollers, Message: clip(noPoller(v.BuildID, unpolled, r))}
	}

	var lost []string
	for _, q := range r.Serving {
		switch {
		case !r.Lacks(q):
		case needs.GoingBack || slices.Contains(needs.Drop, q.Name):
			verdict.Dropped = append(verdict.Dropped, q.Name)
		case q.Busy || len(needs.TaskQueues) == 0 && !slices.Contains(names(r.Queues), q.Name):
			lost = append(lost, q.Name)
		}
	}
	if len(lost) > 0 {
		return Verdict{Reason: api.ReasonMissingTaskQueues, Message: clip(fmt.Sprintf(
			"%s does not poll %s, which %s serves: add a worker, or if that is on purpose name it in rollout.dropTaskQueues",
			v.BuildID, queueNames(distinct(lost)), r.View.Current))}
	}
	verdict.Ready, verdict.Dropped = true, distinct(verdict.Dropped)
	return verdict
}

// lacksWorkers says what the provider's side of a look lacks, if anything.
func lacksWorkers(v VersionRef, needs Needs, r Readiness) string {
	switch c := r.Compute; {
	case v.Provider == "":
		return ""
	case r.Doubt != "":
		return because("cannot see the workers of "+v.BuildID, r.Doubt)
	case c == nil || c.Desired == 0:
		return v.BuildID + " has no compute"
	case c.OnDemand && r.Check == nil:
		return v.BuildID + " has not been validated"
	case c.OnDemand && r.Check.Error != "":
		return because(v.BuildID+" does not pass validation", r.Check.Error)
	case c.OnDemand, c.Ready >= c.Desired || c.Ready > 0 && needs.GoingBack:
		return ""
	default:
		return because(fmt.Sprintf("%s has %d of %d workers ready", v.BuildID, c.Ready, c.Desired), c.Problem)
	}
}

// pollers returns what the build polls, and the queues that it must and does not.
func pollers(needs Needs, r Readiness) (verdict Verdict, unpolled []string) {
	own := names(r.Queues)
	required := needs.TaskQueues
	if len(required) == 0 {
		// A queue that the build has never polled is judged as a dropped one.
		inherited := without(names(r.Serving), needs.Drop...)
		required = without(inherited, without(inherited, own...)...)
		if len(own) == 0 {
			required = inherited
		} else if len(required) == 0 {
			required = own
		}
	}
	unpolled = without(required, own...)
	for _, q := range r.Queues {
		switch {
		case !slices.Contains(required, q.Name):
		case q.Polled:
			verdict.Queues = append(verdict.Queues, q.QueueID)
			verdict.Unversioned = verdict.Unversioned || q.Unversioned
		default:
			unpolled = append(unpolled, q.Name)
		}
	}
	return verdict, distinct(unpolled)
}

func noPoller(buildID string, queues []string, r Readiness) string {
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
		return because(registered+": Temporal starts a new version's worker once, and that must live long enough to poll, so read its logs", r.Compute.Problem)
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
		message += fmt.Sprintf(" (workers have polled as %s)", strings.Join(newest(idle, 3), ", "))
	}
	return message
}

func names(queues []Queue) []string {
	list := make([]string, len(queues))
	for i, q := range queues {
		list[i] = q.Name
	}
	return distinct(list)
}

func distinct(list []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(list)))
}
