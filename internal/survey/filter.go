package survey

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/visibility"
)

// Status is a set of the ways in which a workflow can stand.
type Status uint8

// The statuses. A paused workflow has none of them.
const (
	Running Status = 1 << iota
	Completed
	Continued
	// Failed includes timed out, and Stopped is cancelled or terminated.
	Failed
	Stopped

	Finished = Completed | Continued
	Closed   = Finished | Failed | Stopped
)

var statusNames = []struct {
	status Status
	name   string
}{
	{Running, "Running"}, {Completed, "Completed"}, {Continued, "ContinuedAsNew"},
	{Failed, "Failed"}, {Failed, "TimedOut"}, {Stopped, "Canceled"}, {Stopped, "Terminated"},
}

// StatusNamed returns the status that has the given name in a query.
func StatusNamed(name string) Status {
	for _, each := range statusNames {
		if each.name == name {
			return each.status
		}
	}
	return 0
}

// Workflow is one run, as the visibility store lists it.
type Workflow struct {
	ID, RunID, Type, Queue string
	// Deployment and Version are empty until it has got through a task on a versioned worker.
	Deployment, Version string
	AutoUpgrade         bool
	// WasMoved is true for a pinned workflow that has run on several versions, as after a rescue.
	WasMoved bool
	// HasProblem is true once Temporal reports that its task keeps failing.
	HasProblem bool
	Status     Status
	// Began is when it was due to run, which for a cron run or a delayed start is after it was started.
	Began, Ended time.Time
}

func (w *Workflow) duration() time.Duration { return w.Ended.Sub(w.Began) }

// Filter selects workflows, both in a query and among those that have been listed.
// It never selects a gate or a check. A field that is zero does not narrow it.
type Filter struct {
	Deployment string
	// Queues are the deployment's workflow task queues.
	Queues []string
	// Build is the one that they last ran on, or "" for those on the queues that have none. AnyBuild lifts that.
	Build    string
	AnyBuild bool
	// OrUpgradedTo adds the auto-upgrade workflows of another build.
	OrUpgradedTo string

	Types, NotTypes []string
	// From and To bound when they began.
	From, To time.Time
	// EndedFrom leaves out those that closed earlier. EndedBy leaves out those that closed later, or are open.
	EndedFrom, EndedBy time.Time
	Statuses           Status
	// OrSlowerThan adds to Statuses those that closed after running for longer.
	OrSlowerThan time.Duration
	// Within leaves out those that ran for longer, or are open.
	Within                  time.Duration
	AutoUpgrade, HasProblem bool
}

// Matches reports whether the filter selects the workflow.
func (f *Filter) Matches(w *Workflow) bool {
	isClosed := w.Status&Closed != 0
	switch {
	case len(f.Types) > 0 && !slices.Contains(f.Types, w.Type), slices.Contains(f.NotTypes, w.Type):
	case w.Began.Before(f.From), !f.To.IsZero() && !w.Began.Before(f.To):
	case isClosed && w.Ended.Before(f.EndedFrom), !f.EndedBy.IsZero() && (!isClosed || w.Ended.After(f.EndedBy)):
	case f.Statuses != 0 && w.Status&f.Statuses == 0 && (f.OrSlowerThan == 0 || !isClosed || w.duration() <= f.OrSlowerThan):
	case f.Within > 0 && (!isClosed || w.duration() > f.Within):
	case f.AutoUpgrade && !w.AutoUpgrade, f.HasProblem && !w.HasProblem, strings.HasPrefix(w.ID, wire.CheckPrefix):
	default:
		return f.matchesBuild(w)
	}
	return false
}

func (f *Filter) matchesBuild(w *Workflow) bool {
	isOn := func(buildID string) bool { return visibility.IsVersion(w.Version, f.Deployment, buildID) }
	switch {
	case f.AnyBuild:
		return w.Deployment == f.Deployment || slices.Contains(f.Queues, w.Queue)
	case f.OrUpgradedTo != "" && w.AutoUpgrade && isOn(f.OrUpgradedTo):
		return true
	case f.Build == "":
		return w.Version == "" && slices.Contains(f.Queues, w.Queue)
	default:
		return isOn(f.Build)
	}
}

const isAutoUpgrade = "TemporalWorkflowVersioningBehavior = 'AutoUpgrade'"

// Query returns the filter as a visibility query.
func (f *Filter) Query() string {
	conditions := []string{f.buildQuery(), "WorkflowId NOT STARTS_WITH '" + wire.CheckPrefix + "'"}
	add := func(applies bool, format string, args ...any) {
		if applies {
			conditions = append(conditions, fmt.Sprintf(format, args...))
		}
	}
	add(len(f.Types) > 0, "%s", visibility.In("WorkflowType", f.Types))
	add(len(f.NotTypes) > 0, "%s", visibility.NotIn("WorkflowType", f.NotTypes))
	add(!f.From.IsZero(), "ExecutionTime >= %s", visibility.Moment(f.From))
	add(!f.To.IsZero(), "ExecutionTime < %s", visibility.Moment(f.To))
	// Older SQL stores compare an open workflow as if it closed in the far future, and the others do not compare it at all.
	add(!f.EndedFrom.IsZero(), "(CloseTime >= %s OR CloseTime IS NULL)", visibility.Moment(f.EndedFrom))
	add(!f.EndedBy.IsZero(), "CloseTime <= %s", visibility.Moment(f.EndedBy))
	add(f.Statuses != 0 && f.OrSlowerThan == 0, "%s", f.statusQuery())
	add(f.OrSlowerThan > 0, "(%s OR ExecutionDuration > %d)", f.statusQuery(), f.OrSlowerThan)
	add(f.Within > 0, "ExecutionDuration <= %d", f.Within)
	add(f.AutoUpgrade, isAutoUpgrade)
	add(f.HasProblem, "TemporalReportedProblems IS NOT NULL")
	return strings.Join(conditions, " AND ")
}

func (f *Filter) buildQuery() string {
	query := visibility.OnVersions(f.Deployment, f.Build)
	switch {
	case f.AnyBuild:
		return visibility.OfDeployment(f.Deployment, f.Queues)
	case f.Build == "":
		query = "TemporalWorkerDeploymentVersion IS NULL AND " + visibility.OnQueues(f.Queues)
	}
	if f.OrUpgradedTo == "" {
		return query
	}
	return fmt.Sprintf("((%s) OR (%s AND %s))", query, visibility.OnVersions(f.Deployment, f.OrUpgradedTo), isAutoUpgrade)
}

func (f *Filter) statusQuery() string {
	var names []string
	for _, each := range statusNames {
		if f.Statuses&each.status != 0 {
			names = append(names, each.name)
		}
	}
	return visibility.In("ExecutionStatus", names)
}

func (f Filter) with(statuses Status) Filter {
	f.Statuses = statuses
	return f
}

// ofType narrows the filter to one type. The empty name stands for all.
func (f Filter) ofType(name string) Filter {
	if name != "" {
		f.Types, f.NotTypes = []string{name}, nil
	}
	return f
}

func (f Filter) since(from time.Time) Filter {
	if from.After(f.From) {
		f.From = from
	}
	return f
}

func (f Filter) before(to time.Time) Filter {
	if f.To.IsZero() || to.Before(f.To) {
		f.To = to
	}
	return f
}

// selectsNothing reports whether no workflow can have begun within the filter's bounds.
func (f *Filter) selectsNothing() bool { return !f.To.IsZero() && !f.From.Before(f.To) }
