package starter

import (
	"context"
	"fmt"
	"slices"

	deploymentpb "go.temporal.io/api/deployment/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/protocol"
)

// QueueWarnings names the task queues that would block a rollout of the spec because
// Temporal routes them to another deployment. It can know only of the queues that
// the spec declares, and of those that its build has polled already. It needs no
// control plane.
func (c *Client) QueueWarnings(ctx context.Context, spec api.Spec) (warnings []string, err error) {
	err = c.call(ctx, "", func(ctx context.Context) (err error) {
		warnings, err = c.queueWarnings(ctx, spec.WithDefaults())
		return err
	})
	if errchain.Has[*serviceerror.PermissionDenied](err) {
		return []string{"these credentials may not describe task queues, so their owners were not checked"}, nil
	}
	return warnings, err
}

func (c *Client) queueWarnings(ctx context.Context, spec api.Spec) ([]string, error) {
	version, err := c.temporal.WorkflowService().DescribeWorkerDeploymentVersion(ctx, &workflowservice.DescribeWorkerDeploymentVersionRequest{
		Namespace: c.opts.Namespace, DeploymentVersion: &deploymentpb.WorkerDeploymentVersion{DeploymentName: spec.Name, BuildId: spec.BuildID},
	})
	if err != nil && !errchain.Has[*serviceerror.NotFound](err) {
		return nil, err
	}
	kinds := map[string][]enumspb.TaskQueueType{}
	queues := spec.AllTaskQueues()
	for _, q := range version.GetVersionTaskQueues() {
		kinds[q.GetName()], queues = append(kinds[q.GetName()], q.GetType()), append(queues, q.GetName())
	}
	var warnings []string
	for _, queue := range slices.Compact(slices.Sorted(slices.Values(queues))) {
		if protocol.Matches(spec.Rollout.TakeTaskQueues, queue) {
			continue
		}
		if kinds[queue] == nil {
			kinds[queue] = []enumspb.TaskQueueType{enumspb.TASK_QUEUE_TYPE_WORKFLOW, enumspb.TASK_QUEUE_TYPE_ACTIVITY}
		}
		owner, err := c.otherOwner(ctx, spec.Name, queue, kinds[queue])
		if err != nil {
			return nil, err
		}
		if owner != "" {
			warnings = append(warnings, fmt.Sprintf("Temporal routes task queue %q to deployment %q, so a rollout would be Blocked: "+
				"use a queue of your own, or to take this one on purpose name it in rollout.takeTaskQueues", queue, owner))
		}
	}
	return warnings, nil
}

// otherOwner returns another deployment to which some of the queue's tasks are routed, or "".
func (c *Client) otherOwner(ctx context.Context, deployment, queue string, kinds []enumspb.TaskQueueType) (string, error) {
	for _, kind := range kinds {
		resp, err := c.temporal.WorkflowService().DescribeTaskQueue(ctx, &workflowservice.DescribeTaskQueueRequest{
			Namespace: c.opts.Namespace, TaskQueue: &taskqueuepb.TaskQueue{Name: queue, Kind: enumspb.TASK_QUEUE_KIND_NORMAL}, TaskQueueType: kind,
		})
		if err != nil {
			return "", err
		}
		info := resp.GetVersioningInfo()
		for _, owner := range []string{info.GetCurrentDeploymentVersion().GetDeploymentName(), info.GetRampingDeploymentVersion().GetDeploymentName()} {
			if owner != "" && owner != deployment {
				return owner, nil
			}
		}
	}
	return "", nil
}
