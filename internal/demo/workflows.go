package demo

import (
	"context"
	"fmt"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
)

// The statuses of a workflow that the story expects.
const (
	running   = enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
	completed = enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED
)

// awaitWorkflow waits until Temporal shows the workflow with this status, pinned
// to this build.
func (s *stage) awaitWorkflow(ctx context.Context, id string, status enumspb.WorkflowExecutionStatus, build string) error {
	return s.patience.until(ctx, func(ctx context.Context) error {
		described, err := s.temporal.DescribeWorkflowExecution(ctx, id, "")
		if err != nil {
			return fmt.Errorf("describe %s: %w", id, err)
		}
		return checkPinned(described.GetWorkflowExecutionInfo(), status, build)
	})
}

func checkPinned(info *workflowpb.WorkflowExecutionInfo, status enumspb.WorkflowExecutionStatus, build string) error {
	id, versioning := info.GetExecution().GetWorkflowId(), info.GetVersioningInfo()
	if info.GetStatus() != status {
		return fmt.Errorf("%s is %s, not %s", id, info.GetStatus(), status)
	}
	if versioning.GetBehavior() != enumspb.VERSIONING_BEHAVIOR_PINNED {
		return fmt.Errorf("%s is not pinned", id)
	}
	if pinned := versioning.GetDeploymentVersion().GetBuildId(); pinned != build {
		return fmt.Errorf("%s is pinned to %s, not to %s", id, pinned, build)
	}
	return nil
}

// awaitSubscription waits until a search finds the subscription asleep, as a replay's will.
func (s *stage) awaitSubscription(ctx context.Context) error {
	return s.patience.until(ctx, func(ctx context.Context) error {
		counted, err := s.temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{
			Namespace: namespace, Query: fmt.Sprintf("WorkflowId = '%s' AND TemporalWorkerDeploymentVersion = '%s:v3'", subscriptionID, deployment),
		})
		if err == nil && counted.GetCount() == 0 {
			return fmt.Errorf("%s has not run on v3", subscriptionID)
		}
		return err
	})
}

// awaitCounts waits until Temporal's own counts of completed orders agree with
// what the traffic saw, for every build.
func (s *stage) awaitCounts(ctx context.Context, shipped map[string]int) error {
	for _, build := range s.builds {
		err := s.patience.until(ctx, func(ctx context.Context) error { return s.compareCount(ctx, build, shipped[build]) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) compareCount(ctx context.Context, build string, shipped int) error {
	counted, err := s.temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{
		Namespace: namespace,
		Query: fmt.Sprintf("WorkflowType = '%s' AND ExecutionStatus = 'Completed' AND TemporalWorkerDeploymentVersion = '%s:%s'",
			orderWorkflow, deployment, build),
	})
	if err != nil {
		return fmt.Errorf("count the orders of %s: %w", build, err)
	}
	if counted.GetCount() != int64(shipped) {
		return fmt.Errorf("the traffic saw %d orders complete on %s, and Temporal counts %d", shipped, build, counted.GetCount())
	}
	return nil
}
