package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	querypb "go.temporal.io/api/query/v1"
	"go.temporal.io/api/serviceerror"
	workerpb "go.temporal.io/api/worker/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/codes"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// heartbeatLifetime is how old a worker's heartbeat, sent once a minute, may be.
	heartbeatLifetime = 90 * time.Second
	// answerTime is how long a worker gets to answer a query. A heartbeat of that age is as good as an answer.
	answerTime = 6 * time.Second
	// pingQuery has no handler anywhere. That a worker says so is all that is wanted.
	pingQuery = "tenure.ping"
)

// findLife says whether a build's workers take their tasks, and if they may not, whether the baseline's could.
func (a *activities) findLife(ctx context.Context, req wire.HealthRequest, loads []queueLoad) wire.Liveness {
	l, err := a.findOwnLife(ctx, req, loads)
	// troubleAge is how long the workers may have been out of reach.
	var troubleAge time.Duration
	if req.Version.Provider != "" && (l.Compute == nil || l.Compute.Weakest().Ready == 0 && !l.Compute.OnDemand) || req.Doubt != nil && req.Doubt.Comparison.Measure == api.MeasureWorkers {
		troubleAge = pollerLifetime
	}
	for _, q := range l.Queues {
		if !q.Polled && !q.Beating && troubleAge == 0 {
			troubleAge = pollerLifetime
		}
		if q.Waiting >= wire.StallTime && !q.JustPolled && q.Type == wire.WorkflowTasks {
			troubleAge = min(q.Waiting, pollerLifetime)
		}
	}
	if err == nil && troubleAge > 0 && req.Baseline != "" {
		l.BaselineDown, err = a.isDown(ctx, req.Deployment, req.BaselineVersion, loads, troubleAge)
	}
	if err != nil {
		return wire.Liveness{Error: err.Error()}
	}
	return l
}

// findOwnLife asks who polls only where the provider cannot tell, or tasks wait.
func (a *activities) findOwnLife(ctx context.Context, req wire.HealthRequest, loads []queueLoad) (l wire.Liveness, _ error) {
	t, v := a.temporal, req.Version
	r, _ := a.findWorkers(ctx, wire.AwaitRequest{Deployment: req.Deployment, Version: v})
	if r.Doubt != "" {
		return l, errors.New(r.Doubt)
	}
	l.Compute = r.Compute
	for _, load := range loads {
		if v.Provider != "" && load.waiting < wire.StallTime {
			continue
		}
		age, err := t.lastPoll(ctx, req.Deployment, v.BuildID, load.QueueID)
		if err != nil {
			return l, err
		}
		l.Queues = append(l.Queues, wire.QueueActivity{QueueID: load.QueueID, Waiting: load.waiting, Polled: age <= pollerLifetime, JustPolled: age <= wire.StallTime})
	}
	if v.Provider != "" || !slices.ContainsFunc(l.Queues, func(q wire.QueueActivity) bool { return !q.Polled }) {
		return l, nil
	}
	beats, err := t.lastHeartbeats(ctx, req.Deployment, v.BuildID)
	for i, q := range l.Queues {
		// The workflow pollers of a live worker never rest, so their absence outweighs a heartbeat.
		hasWorkflows := slices.ContainsFunc(l.Queues, func(other wire.QueueActivity) bool { return other.Name == q.Name && other.Type == wire.WorkflowTasks })
		l.Queues[i].Beating = !hasWorkflows && slices.ContainsFunc(beats, func(b *workerpb.WorkerHeartbeat) bool {
			return b.GetTaskQueue() == q.Name && beatWithin(b, heartbeatLifetime)
		})
	}
	return l, err
}

func beatWithin(beat *workerpb.WorkerHeartbeat, age time.Duration) bool {
	return beat.GetStatus() == enumspb.WORKER_STATUS_RUNNING && time.Since(beat.GetHeartbeatTime().AsTime()) <= age
}

// lastPoll returns how long ago a build polled a queue, which is very long if Temporal knows of no poll.
func (t *temporalAPI) lastPoll(ctx context.Context, deployment, buildID string, q wire.QueueID) (time.Duration, error) {
	resp, err := t.describeQueue(ctx, q, false)
	var last time.Time
	for _, poller := range resp.GetPollers() {
		options, at := poller.GetDeploymentOptions(), poller.GetLastAccessTime().AsTime()
		if options.GetDeploymentName() == deployment && options.GetBuildId() == buildID && at.After(last) {
			last = at
		}
	}
	return time.Since(last), err
}

// isDown reports whether a build has no worker that has been in touch with Temporal within the given time.
func (a *activities) isDown(ctx context.Context, deployment string, v wire.VersionRef, loads []queueLoad, within time.Duration) (bool, error) {
	r, _ := a.findWorkers(ctx, wire.AwaitRequest{Deployment: deployment, Version: v})
	switch c := r.Compute; {
	case r.Doubt != "":
		return false, errors.New(r.Doubt)
	case c != nil && c.OnDemand:
		return false, nil
	case v.Provider != "" && (c == nil || c.Weakest().Ready == 0):
		return true, nil
	}
	if wasAsked, answers := a.temporal.ping(ctx, deployment, v.BuildID); wasAsked {
		return !answers, nil
	}
	for _, load := range loads {
		if age, err := a.temporal.lastPoll(ctx, deployment, v.BuildID, load.QueueID); err != nil || age <= within {
			return false, err
		}
	}
	return true, nil
}

// ping finds out whether a build's workers take a task now. An idle worker's poll lasts a minute, and Temporal lists it
// for that long whether or not the worker is still there. So this sends a query, which changes nothing, to a workflow
// that is pinned to the build. wasAsked is false if there is none, or if the call failed for a reason of its own.
func (t *temporalAPI) ping(ctx context.Context, deployment, buildID string) (wasAsked, answers bool) {
	pinned, _, err := t.list(ctx, pinnedQuery(deployment, []string{buildID})+" AND ExecutionStatus = 'Completed' AND "+notACheck, 1, nil)
	if err == nil && len(pinned) == 0 {
		pinned, _, err = t.list(ctx, pinnedQuery(deployment, []string{buildID})+" AND "+isRunning, 1, nil)
	}
	if err != nil || len(pinned) == 0 {
		return false, false
	}
	switch serviceerror.ToStatus(t.query(ctx, pinned[0].GetExecution())).Code() {
	case codes.OK, codes.InvalidArgument:
		return true, true
	case codes.DeadlineExceeded, codes.FailedPrecondition:
		// The workflow may only be slow to replay, or on a queue that the build has stopped polling.
		beats, _ := t.lastHeartbeats(ctx, deployment, buildID)
		return true, slices.ContainsFunc(beats, func(b *workerpb.WorkerHeartbeat) bool { return beatWithin(b, answerTime) })
	default:
		return false, false
	}
}

func (t *temporalAPI) query(ctx context.Context, execution *commonpb.WorkflowExecution) error {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	_, err := call(ctx, t.others, t.QueryWorkflow, &workflowservice.QueryWorkflowRequest{
		Namespace: namespace(ctx), Execution: execution, Query: &querypb.WorkflowQuery{QueryType: pingQuery},
	})
	return err
}
