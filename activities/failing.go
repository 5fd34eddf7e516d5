package activities

import (
	"context"
	"sync"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/survey"
	"github.com/tenure/tenure/internal/words"
)

// Temporal's list of failing workflows says neither on which build each fails nor since when, so
// every one takes two calls. A look reads only so many, and relies on what this replica remembers of the others.
const (
	failingPerLook = 50
	// maxFailureEvents is how far back a history is searched for the first of its failures.
	maxFailureEvents = 250
)

// keepsFailing selects the applications' workflows whose task has failed several times over.
var keepsFailing = "TemporalReportedProblems IS NOT NULL AND " + isRunning + " AND " + notTenures

// failingRun is where and since when a workflow's task fails.
type failingRun struct {
	deployment, buildID string
	since               time.Time
	nondeterministic    bool
}

// failingMemory has, for each deployment, the failing runs of its last look by their ids. The inner maps are never changed.
type failingMemory struct {
	byDeployment sync.Map
}

func (m *failingMemory) recall(deployment string) map[string]*failingRun {
	stored, _ := m.byDeployment.Load(deployment)
	runs, _ := stored.(map[string]*failingRun)
	return runs
}

func (m *failingMemory) keep(deployment string, runs map[string]*failingRun) {
	if len(runs) == 0 {
		m.byDeployment.Delete(deployment)
	} else {
		m.byDeployment.Store(deployment, runs)
	}
}

// failingTasks sorts the workflows of a deployment and its queues whose tasks keep failing into those that began
// to on the current build, which has had traffic since the given time, and the others. It returns nil if it cannot tell.
func (t *temporalAPI) failingTasks(ctx context.Context, deployment string, queues []string, current string, since time.Time) *wire.TaskFindings {
	found := &wire.TaskFindings{}
	if len(queues) == 0 {
		return found
	}
	listed, _, err := (&workflowSource{temporal: t}).ListAll(ctx, survey.Filter{
		Deployment: deployment, Queues: queues, AnyBuild: true, NotTypes: tenuresWorkflows, Statuses: survey.Running, HasProblem: true,
	})
	if err != nil {
		return nil
	}

	known, runs, reads := t.failing.recall(deployment), make([]*failingRun, len(listed)), 0
	var group errgroup.Group
	group.SetLimit(callsAtOnce)
	for i, w := range listed {
		if runs[i] = known[w.RunID]; runs[i] != nil {
			continue
		}
		if reads++; reads > failingPerLook {
			found.Unread = true
			continue
		}
		group.Go(func() (err error) {
			runs[i], err = t.readFailingRun(ctx, &commonpb.WorkflowExecution{WorkflowId: w.ID, RunId: w.RunID})
			return ignoreMissing(err)
		})
	}
	found.Unread = group.Wait() != nil || found.Unread

	kept := map[string]*failingRun{}
	for i, run := range runs {
		if run == nil {
			continue
		}
		w, group := listed[i], &found.Earlier
		if kept[w.RunID] = run; run.deployment != deployment {
			continue
		}
		if run.buildID == current && !run.since.Before(since) {
			group = &found.Current
		}
		group.Count, group.Nondeterministic = group.Count+1, group.Nondeterministic || run.nondeterministic
		if len(group.Examples) < maxExamples {
			group.Examples = append(group.Examples, words.Example(w.ID))
		}
	}
	t.failing.keep(deployment, kept)
	return found
}

// readFailingRun returns nil for a workflow that has got through its task since it was listed.
func (t *temporalAPI) readFailingRun(ctx context.Context, execution *commonpb.WorkflowExecution) (*failingRun, error) {
	described, err := t.describeWorkflow(ctx, execution)
	if err != nil || !isOpen(described) {
		return nil, err
	}
	history, err := call(ctx, t.others, t.GetWorkflowExecutionHistoryReverse, &workflowservice.GetWorkflowExecutionHistoryReverseRequest{
		Namespace: namespace(ctx), Execution: execution, MaximumPageSize: maxFailureEvents,
	})
	on := nextOn(versioningOf(described))
	var run *failingRun
	// Each signal to a stuck workflow adds another failure to its history. The first one says when it got stuck.
	for _, event := range history.GetHistory().GetEvents() {
		if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			break
		}
		if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED || event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_TIMED_OUT {
			isNondeterministic := event.GetWorkflowTaskFailedEventAttributes().GetCause() == enumspb.WORKFLOW_TASK_FAILED_CAUSE_NON_DETERMINISTIC_ERROR
			run = &failingRun{
				deployment: on.GetDeploymentName(), buildID: on.GetBuildId(), since: event.GetEventTime().AsTime(),
				nondeterministic: isNondeterministic || run != nil && run.nondeterministic,
			}
		}
	}
	return run, err
}
