package activities

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"

	deploymentpb "go.temporal.io/api/deployment/v1"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/tenure/tenure/internal/errchain"
)

// pollerLifetime is how old a poll may be and still stand for a live worker. An
// idle worker polls once a minute, and Temporal lists a dead one for five.
const pollerLifetime = 75 * time.Second

var queueTypes = map[string]enumspb.TaskQueueType{
	wire.WorkflowTasks: enumspb.TASK_QUEUE_TYPE_WORKFLOW,
	wire.ActivityTasks: enumspb.TASK_QUEUE_TYPE_ACTIVITY,
	wire.NexusTasks:    enumspb.TASK_QUEUE_TYPE_NEXUS,
}

// queues returns the task queues that a version has registered, and its record,
// which is nil if it does not exist. Their statistics cost the server more.
func (t *temporalAPI) queues(ctx context.Context, deployment, buildID string, withStats bool) ([]wire.Queue, *wire.Record, error) {
	resp, err := call(ctx, t.describes, t.DescribeWorkerDeploymentVersion, &workflowservice.DescribeWorkerDeploymentVersionRequest{
		Namespace: namespace(ctx), DeploymentVersion: versionOf(deployment, buildID), ReportTaskQueueStats: withStats,
	})
	if errchain.Has[*serviceerror.NotFound](err) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	var queues []wire.Queue
	for _, q := range resp.GetVersionTaskQueues() {
		for name, queueType := range queueTypes {
			if queueType == q.GetType() {
				queues = append(queues, wire.Queue{
					QueueID: wire.QueueID{Name: q.GetName(), Type: name},
					Busy:    q.GetStats().GetTasksAddRate() > 0 || q.GetStats().GetTasksDispatchRate() > 0,
					Backlog: q.GetStats().GetApproximateBacklogCount(),
				})
			}
		}
	}
	slices.SortFunc(queues, func(a, b wire.Queue) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type)) })
	info := resp.GetWorkerDeploymentVersionInfo()
	return queues, &wire.Record{BuildID: buildID, State: versionState(info.GetStatus()), Created: info.GetCreateTime().AsTime()}, nil
}

// queueLoad is the work on one task queue of a version.
type queueLoad struct {
	wire.QueueID
	// backlog is about how many tasks wait, the oldest of them for waiting.
	backlog int64
	waiting time.Duration
	// isDispatching is true if a worker has taken a task in the last half minute.
	isDispatching bool
}

// loads returns the work on each task queue of a version, in order, and when it became current.
func (t *temporalAPI) loads(ctx context.Context, deployment, buildID string) (loads []queueLoad, currentSince time.Time, _ error) {
	resp, err := call(ctx, t.describes, t.DescribeWorkerDeploymentVersion, &workflowservice.DescribeWorkerDeploymentVersionRequest{
		Namespace: namespace(ctx), DeploymentVersion: versionOf(deployment, buildID), ReportTaskQueueStats: true,
	})
	for _, q := range resp.GetVersionTaskQueues() {
		for name, queueType := range queueTypes {
			if queueType != q.GetType() {
				continue
			}
			stats := q.GetStats()
			load := queueLoad{QueueID: wire.QueueID{Name: q.GetName(), Type: name}, isDispatching: stats.GetTasksDispatchRate() > 0}
			if load.backlog = stats.GetApproximateBacklogCount(); load.backlog > 0 {
				load.waiting = stats.GetApproximateBacklogAge().AsDuration()
			}
			loads = append(loads, load)
		}
	}
	slices.SortFunc(loads, func(a, b queueLoad) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type)) })
	return loads, resp.GetWorkerDeploymentVersionInfo().GetCurrentSinceTime().AsTime(), err
}

// workflowQueues returns the names of those that have workflow tasks.
func workflowQueues(loads []queueLoad) (names []string) {
	for _, q := range loads {
		if q.Type == wire.WorkflowTasks {
			names = append(names, q.Name)
		}
	}
	return names
}

type queueMemoryKey struct{}

// rememberingQueues returns a context under which each task queue is described only once, unless its statistics are wanted.
func rememberingQueues(ctx context.Context) context.Context {
	return context.WithValue(ctx, queueMemoryKey{}, new(sync.Map))
}

// sharedDescription is the one call for a task queue. Its other fields are set once done is closed.
type sharedDescription struct {
	done chan struct{}
	resp *workflowservice.DescribeTaskQueueResponse
	err  error
}

func (t *temporalAPI) describeQueue(ctx context.Context, q wire.QueueID, withStats bool) (*workflowservice.DescribeTaskQueueResponse, error) {
	own := &sharedDescription{done: make(chan struct{})}
	if memory, ok := ctx.Value(queueMemoryKey{}).(*sync.Map); ok && !withStats {
		if stored, asked := memory.LoadOrStore(q, own); asked {
			first := stored.(*sharedDescription)
			select {
			case <-first.done:
				return first.resp, first.err
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}
	defer close(own.done)
	own.resp, own.err = call(ctx, t.others, t.DescribeTaskQueue, &workflowservice.DescribeTaskQueueRequest{
		Namespace: namespace(ctx), TaskQueueType: queueTypes[q.Type], ReportStats: withStats,
		TaskQueue: &taskqueuepb.TaskQueue{Name: q.Name, Kind: enumspb.TASK_QUEUE_KIND_NORMAL},
	})
	return own.resp, own.err
}

// otherOwner returns another deployment to which some or all of a queue's tasks are routed, or "".
func otherOwner(info *taskqueuepb.TaskQueueVersioningInfo, deployment string) string {
	for _, v := range []*deploymentpb.WorkerDeploymentVersion{info.GetCurrentDeploymentVersion(), info.GetRampingDeploymentVersion()} {
		if name := v.GetDeploymentName(); name != "" && name != deployment {
			return name
		}
	}
	return ""
}

// companyTime is how long a namespace is taken to have other deployments once it has shown some.
const companyTime = 10 * time.Minute

// isOnlyDeployment reports whether the namespace is known to have no other deployment.
func (t *temporalAPI) isOnlyDeployment(ctx context.Context, deployment string) bool {
	if seen := t.companySeen.Load(); seen != nil && time.Since(*seen) < companyTime {
		return false
	}
	resp, err := call(ctx, t.counts, t.ListWorkerDeployments, &workflowservice.ListWorkerDeploymentsRequest{Namespace: namespace(ctx), PageSize: 2})
	for _, summary := range resp.GetWorkerDeployments() {
		if summary.GetName() != deployment {
			t.companySeen.Store(new(time.Now()))
			return false
		}
	}
	return err == nil && len(resp.GetNextPageToken()) == 0
}

// queuesKnow reports whether the task queues of the build that has the newest
// traffic route as the deployment does.
func (t *temporalAPI) queuesKnow(ctx context.Context, deployment string, routing wire.Routing) (bool, error) {
	buildID := cmp.Or(routing.Ramping, routing.Current)
	if buildID == "" {
		return false, nil
	}
	queues, _, err := t.queues(ctx, deployment, buildID, false)
	for _, q := range queues {
		resp, err := t.describeQueue(ctx, q.QueueID, false)
		info := resp.GetVersioningInfo()
		if err != nil || routing != (wire.Routing{
			Current: info.GetCurrentDeploymentVersion().GetBuildId(),
			Ramping: info.GetRampingDeploymentVersion().GetBuildId(),
			Percent: info.GetRampingVersionPercentage(),
		}) {
			return false, err
		}
	}
	return len(queues) > 0, err
}

// findPollers fills in who polls the queue and who owns it. A poll by the build counts
// only if it came after since, when the workers that are running now started.
func (t *temporalAPI) findPollers(ctx context.Context, q *wire.Queue, deployment, buildID string, since time.Time) error {
	resp, err := t.describeQueue(ctx, q.QueueID, false)
	notePollers(q, resp, deployment, buildID, since)
	return err
}

func notePollers(q *wire.Queue, resp *workflowservice.DescribeTaskQueueResponse, deployment, buildID string, since time.Time) {
	q.Owner = otherOwner(resp.GetVersioningInfo(), deployment)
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
}
