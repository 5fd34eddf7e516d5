package activities

import (
	"cmp"
	"context"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/tenure/tenure/internal/plan"
)

// pollerLifetime is how old a poll may be and still stand for a live worker. An
// idle worker polls once a minute, and Temporal lists a dead one for five.
const pollerLifetime = 75 * time.Second

var queueTypes = map[string]enumspb.TaskQueueType{
	"workflow": enumspb.TASK_QUEUE_TYPE_WORKFLOW,
	"activity": enumspb.TASK_QUEUE_TYPE_ACTIVITY,
	"nexus":    enumspb.TASK_QUEUE_TYPE_NEXUS,
}

// queues returns the task queues that a version has registered, and its record,
// which is nil if it does not exist. Finding out which are busy costs the server more.
func (t *temporalAPI) queues(ctx context.Context, deployment, buildID string, findBusy bool) ([]plan.Queue, *plan.Record, error) {
	resp, err := call(ctx, t.describes, t.DescribeWorkerDeploymentVersion, &workflowservice.DescribeWorkerDeploymentVersionRequest{
		Namespace: namespace(ctx), DeploymentVersion: version(deployment, buildID), ReportTaskQueueStats: findBusy,
	})
	if is[*serviceerror.NotFound](err) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	var queues []plan.Queue
	for _, q := range resp.GetVersionTaskQueues() {
		for name, queueType := range queueTypes {
			if queueType == q.GetType() {
				queues = append(queues, plan.Queue{
					QueueID: plan.QueueID{Name: q.GetName(), Type: name},
					Busy:    q.GetStats().GetApproximateBacklogCount() > 0 || q.GetStats().GetTasksAddRate() > 0,
				})
			}
		}
	}
	slices.SortFunc(queues, func(a, b plan.Queue) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type)) })
	info := resp.GetWorkerDeploymentVersionInfo()
	return queues, &plan.Record{
		BuildID: buildID, State: versionState(info.GetStatus()), Created: info.GetCreateTime().AsTime(), Activated: info.GetFirstActivationTime() != nil,
	}, nil
}

func (t *temporalAPI) describeQueue(ctx context.Context, q plan.QueueID) (*workflowservice.DescribeTaskQueueResponse, error) {
	return call(ctx, t.others, t.DescribeTaskQueue, &workflowservice.DescribeTaskQueueRequest{
		Namespace: namespace(ctx), TaskQueueType: queueTypes[q.Type],
		TaskQueue: &taskqueuepb.TaskQueue{Name: q.Name, Kind: enumspb.TASK_QUEUE_KIND_NORMAL},
	})
}

// queuesKnow reports whether the task queues of the build that has the newest
// traffic route as the deployment does.
func (t *temporalAPI) queuesKnow(ctx context.Context, deployment string, routing plan.Routing) (bool, error) {
	buildID := cmp.Or(routing.Ramping, routing.Current)
	if buildID == "" {
		return false, nil
	}
	queues, _, err := t.queues(ctx, deployment, buildID, false)
	for _, q := range queues {
		resp, err := t.describeQueue(ctx, q.QueueID)
		info := resp.GetVersioningInfo()
		if err != nil || routing != (plan.Routing{
			Current: info.GetCurrentDeploymentVersion().GetBuildId(),
			Ramping: info.GetRampingDeploymentVersion().GetBuildId(),
			Percent: info.GetRampingVersionPercentage(),
		}) {
			return false, err
		}
	}
	return len(queues) > 0, err
}

// findPollers fills in who polls the queue. A poll by the build counts only if
// it came after since, when the workers that are running now started.
func (t *temporalAPI) findPollers(ctx context.Context, q *plan.Queue, deployment, buildID string, since time.Time) error {
	resp, err := t.describeQueue(ctx, q.QueueID)
	if err != nil {
		return err
	}
	for _, poller := range resp.GetPollers() {
		polled, options := poller.GetLastAccessTime().AsTime(), poller.GetDeploymentOptions()
		switch {
		case time.Since(polled) > pollerLifetime:
		case options.GetWorkerVersioningMode() != enumspb.WORKER_VERSIONING_MODE_VERSIONED:
			q.Unversioned = true
		case options.GetDeploymentName() == deployment && options.GetBuildId() == buildID && !polled.Before(since):
			q.Polled = true
		}
	}
	return nil
}
