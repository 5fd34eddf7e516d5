package activities

import (
	"context"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/survey"
)

const (
	callsAtOnce = 5
	// stuckAttempt is the attempt from which a task counts as failing again and again.
	stuckAttempt = 3
	// recentEvents is how far back a history is searched for a task's failure.
	recentEvents = 20
)

// Diagnose implements [survey.Source].
func (s *workflowSource) Diagnose(ctx context.Context, deployment string, workflows []survey.Workflow, since time.Time) ([]survey.Diagnosis, error) {
	diagnoses := make([]survey.Diagnosis, len(workflows))
	var group errgroup.Group
	group.SetLimit(callsAtOnce)
	for i, w := range workflows {
		group.Go(func() (err error) {
			diagnoses[i], err = s.diagnose(ctx, deployment, &commonpb.WorkflowExecution{WorkflowId: w.ID, RunId: w.RunID}, since)
			return ignoreMissing(err)
		})
	}
	return diagnoses, group.Wait()
}

// diagnose passes on no failure's text, which may hold anything.
func (s *workflowSource) diagnose(ctx context.Context, deployment string, execution *commonpb.WorkflowExecution, since time.Time) (none survey.Diagnosis, _ error) {
	resp, err := s.temporal.describeWorkflow(ctx, execution)
	if err != nil || !isOpen(resp) {
		return none, err
	}
	on := nextOn(versioningOf(resp))
	if on != nil && on.GetDeploymentName() != deployment {
		return none, nil
	}
	if failure, err := s.temporal.taskFailure(ctx, resp); err != nil {
		return none, err
	} else if failure != nil && !failure.GetEventTime().AsTime().Before(since) {
		return survey.Diagnosis{Build: on.GetBuildId(), Measure: api.MeasureWorkflowTasks}, nil
	}
	for _, activity := range resp.GetPendingActivities() {
		// One that another deployment's workers fail is not this build's doing.
		last := activity.GetLastDeploymentVersion()
		ours := last.GetBuildId() == on.GetBuildId() && last.GetDeploymentName() == on.GetDeploymentName()
		queued := activity.GetLastFailure().GetTimeoutFailureInfo().GetTimeoutType() == enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START
		if activity.GetAttempt() >= stuckAttempt && ours && !queued && !activity.GetPaused() {
			return survey.Diagnosis{Build: on.GetBuildId(), Measure: api.MeasureActivities}, nil
		}
	}
	return none, nil
}

func (t *temporalAPI) describeWorkflow(ctx context.Context, execution *commonpb.WorkflowExecution) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	return call(ctx, t.others, t.DescribeWorkflowExecution, &workflowservice.DescribeWorkflowExecutionRequest{Namespace: namespace(ctx), Execution: execution})
}

func isOpen(resp *workflowservice.DescribeWorkflowExecutionResponse) bool {
	status := resp.GetWorkflowExecutionInfo().GetStatus()
	return status == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING || status == enumspb.WORKFLOW_EXECUTION_STATUS_PAUSED
}

// taskFailure returns the event with which a workflow's task began to fail, if it
// keeps failing. A panic or a non-determinism error comes again for certain, and
// one timeout may be no more than a restarted worker.
func (t *temporalAPI) taskFailure(ctx context.Context, workflow *workflowservice.DescribeWorkflowExecutionResponse) (*historypb.HistoryEvent, error) {
	attempt := workflow.GetPendingWorkflowTask().GetAttempt()
	if attempt < 2 {
		return nil, nil
	}
	resp, err := call(ctx, t.others, t.GetWorkflowExecutionHistoryReverse, &workflowservice.GetWorkflowExecutionHistoryReverseRequest{
		Namespace: namespace(ctx), Execution: workflow.GetWorkflowExecutionInfo().GetExecution(), MaximumPageSize: recentEvents,
	})
	for _, event := range resp.GetHistory().GetEvents() {
		switch event.GetEventType() {
		case enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED:
			return nil, nil
		case enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED, enumspb.EVENT_TYPE_WORKFLOW_TASK_TIMED_OUT:
			cause := event.GetWorkflowTaskFailedEventAttributes().GetCause()
			if attempt >= stuckAttempt || cause == enumspb.WORKFLOW_TASK_FAILED_CAUSE_WORKFLOW_WORKER_UNHANDLED_FAILURE ||
				cause == enumspb.WORKFLOW_TASK_FAILED_CAUSE_NON_DETERMINISTIC_ERROR {
				return event, nil
			}
			return nil, nil
		}
	}
	return nil, err
}
