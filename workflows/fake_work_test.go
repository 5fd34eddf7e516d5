package workflows_test

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"

	activitypb "go.temporal.io/api/activity/v1"
	commonpb "go.temporal.io/api/common/v1"

	deploymentpb "go.temporal.io/api/deployment/v1"

	enumspb "go.temporal.io/api/enums/v1"

	schedulepb "go.temporal.io/api/schedule/v1"
	"go.temporal.io/api/serviceerror"

	taskqueuepb "go.temporal.io/api/taskqueue/v1"

	workerpb "go.temporal.io/api/worker/v1"

	workflowpb "go.temporal.io/api/workflow/v1"

	ws "go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// This file models the open work that is no pinned workflow, and what shows it.

const (
	// activityQueue is of activities because of how its name ends.
	activityQueue = "orders-activities"
	// rateWindow is how long a task shows in a queue's rates, and heartbeatTTL how long Temporal lists a heartbeat.
	rateWindow   = 30 * time.Second
	heartbeatTTL = 5 * time.Minute
	rivalName    = "preview"
)

type openWork struct {
	// usualQueues are those of a build whose settings name none.
	usualQueues []string
	tasks       []*task
	// calls are the workflow tasks and queries for old builds.
	calls             []*call
	forgottenCalls    map[string]int32
	lacksEnhancedMode bool
	// heavy has the second pool of each build that has one.
	heavy   map[string]*heavyPool
	renders []*render
	// heartbeatEvery is zero if the workers send none. Each build's workers count as one process for each replica.
	heartbeatEvery time.Duration
	beats          map[string]beat
	// claimsToPoll has heartbeats show pollers on every queue.
	claimsToPoll bool
	// queued is the backlog of activities, of which none is handed out.
	queued int64
	// rivals has when another deployment last made a build current that polls each queue.
	rivals    map[string]time.Time
	currentAt time.Time
	schedules map[string]*schedule
	// markers are the values that the workflow has written under the marker's key.
	markers []marker
	// blindIndex has the visibility store match no attribute of a version.
	// With lostShard, a plain count leaves every workflow out and other searches fail.
	blindIndex, lostShard bool
}

var errLostShard = serviceerror.NewUnavailable("Error 503 (Service Unavailable)")

// task is an activity that a worker of the build runs.
type task struct {
	build   string
	worker  int
	started time.Time
	ended   time.Time
}

type beat struct {
	at time.Time
	// processed counts the tasks that the build has ended.
	processed int32
}

// schedule pins its workflows to a build. ranUnpinned is true once a server that ignores that has started one.
type schedule struct {
	build       string
	ranUnpinned bool
	queue       string
	paused      bool
}

type marker struct {
	at    time.Time
	value *commonpb.Payload
}

func withActivities(w *world) {
	w.usualQueues, w.heartbeatEvery = []string{"orders", activityQueue}, time.Minute
}

// startActivity has the current build begin one, if it has a worker for it.
func (w *world) startActivity() *task {
	c := w.compute[w.current]
	if c == nil || c.ready(w.now) == 0 || c.Silent || c.OnDemand || c.Elastic || !slices.Contains(c.queues(), activityQueue) || w.rivalHas(activityQueue) {
		return nil
	}
	w.tasks = append(w.tasks, &task{build: w.current, worker: c.workers()[len(w.tasks)%len(c.workers())], started: w.now})
	return w.tasks[len(w.tasks)-1]
}

func (w *world) endActivities() {
	for _, t := range w.tasks {
		t.ended = cmp.Or(t.ended, w.now)
	}
}

// runningAt counts the activities of a build, or of all if it is "".
func (w *world) runningAt(build string, at time.Time) (n int32) {
	for _, t := range w.tasks {
		if (build == "" || t.build == build) && t.started.Before(at) && (t.ended.IsZero() || t.ended.After(at)) {
			n++
		}
	}
	return n
}

// startLater starts a workflow that has had no task yet, such as a cron workflow between two runs.
func (w *world) startLater() *execution {
	e := w.pin("")
	e.pinned, e.unattributed = false, true
	return e
}

// sendHeartbeats has live workers report, and ends the activities of those that are gone.
func (w *world) sendHeartbeats() {
	for _, t := range w.tasks {
		if c := w.compute[t.build]; c == nil || c.ready(w.now) == 0 || c.since.After(t.started) || c.Silent || c.OnDemand || c.Elastic {
			t.ended = cmp.Or(t.ended, w.now)
		}
	}
	for build, c := range w.compute {
		switch {
		case !c.up || len(c.workers()) == 0:
			delete(w.beats, build)
		case w.heartbeatEvery > 0 && c.ready(w.now) > 0 && !c.Silent && !c.OnDemand:
			at := w.now.Add(-w.now.Sub(c.since.Add(startTime)) % w.heartbeatEvery)
			if !at.Before(w.restartedAt) {
				w.beats[build] = beat{at: at, processed: w.processedAt(build, at)}
			}
		}
	}
}

// forgetHeartbeats is what a restart of the server does.
func (w *world) forgetHeartbeats() {
	w.restartedAt = w.now.Add(time.Nanosecond)
	clear(w.beats)
}

func (f fakeTemporal) ListWorkers(_ context.Context, req *ws.ListWorkersRequest, _ ...grpc.CallOption) (*ws.ListWorkersResponse, error) {
	leave, err := f.enter("ListWorkers")
	defer leave()
	resp, asked := &ws.ListWorkersResponse{}, quotedIn(req.GetQuery())
	add := func(build string, at time.Time, slots *workerpb.WorkerSlotsInfo, replica int) {
		polls := func(queue string) *workerpb.WorkerPollerInfo {
			if c := f.compute[build]; c != nil && slices.Contains(c.queues(), queue) || f.claimsToPoll {
				return &workerpb.WorkerPollerInfo{CurrentPollers: 2}
			}
			return nil
		}
		if len(asked) < 2 || asked[1] == build {
			resp.WorkersInfo = append(resp.WorkersInfo, &workerpb.WorkerInfo{WorkerHeartbeat: &workerpb.WorkerHeartbeat{ //nolint:staticcheck // Its successor has no heartbeats.
				DeploymentVersion: ref(build), Status: enumspb.WORKER_STATUS_RUNNING, HeartbeatTime: timestamppb.New(f.real(at)), ActivityTaskSlotsInfo: slots,
				ElapsedSinceLastHeartbeat: durationpb.New(f.heartbeatEvery), HostInfo: hostOf(replica),
				TaskQueue: activityQueue, ActivityPollerInfo: polls(activityQueue),
			}})
		}
		if (len(asked) < 2 || asked[1] == build) && polls("orders") != nil {
			resp.WorkersInfo = append(resp.WorkersInfo, &workerpb.WorkerInfo{WorkerHeartbeat: &workerpb.WorkerHeartbeat{ //nolint:staticcheck // Its successor has no heartbeats.
				DeploymentVersion: ref(build), Status: enumspb.WORKER_STATUS_RUNNING, HeartbeatTime: timestamppb.New(f.real(at)),
				ElapsedSinceLastHeartbeat: durationpb.New(f.heartbeatEvery), HostInfo: hostOf(replica),
				TaskQueue: "orders", WorkflowPollerInfo: polls("orders"),
			}})
		}
	}
	if f.activitySlots == nil && f.heartbeatEvery == 0 {
		return nil, serviceerror.NewUnimplemented("this server has no heartbeats")
	}
	for build, slots := range f.activitySlots {
		add(build, f.now, slots, 0)
	}
	for build, b := range f.beats {
		for _, replica := range cmp.Or(f.compute[build], &compute{}).workers() {
			if f.now.Sub(b.at) < heartbeatTTL {
				add(build, b.at, &workerpb.WorkerSlotsInfo{CurrentUsedSlots: f.runningOn(build, replica, b.at), TotalProcessedTasks: b.processed}, replica)
			}
			b.processed = 0
		}
	}
	resp.WorkersInfo = append(resp.WorkersInfo, f.heavyBeats(asked)...) //nolint:staticcheck // Its successor has no heartbeats.
	return resp, err
}

func (w *world) activityStats(build string) *taskqueuepb.TaskQueueStats {
	stats := &taskqueuepb.TaskQueueStats{}
	if slices.ContainsFunc(w.tasks, func(t *task) bool { return t.build == build && w.now.Sub(t.started) < rateWindow }) {
		stats.TasksAddRate, stats.TasksDispatchRate = 1, 1
	}
	if build == w.current {
		stats.ApproximateBacklogCount = w.queued
	}
	return stats
}

// has reports whether the build has ever polled the queue.
func (w *world) has(build, queue string) bool {
	return w.records[build] != nil && slices.Contains(w.records[build].queues, queue)
}

// rivalHas reports whether the queue goes to the other deployment. Of those whose
// current build has polled a queue, it goes to the one that changed last.
func (w *world) rivalHas(queue string) bool {
	at, polls := w.rivals[queue]
	return polls && (!w.has(w.current, queue) || !at.Before(w.currentAt))
}

func (w *world) routingOf(queue string) *taskqueuepb.TaskQueueVersioningInfo {
	info := &taskqueuepb.TaskQueueVersioningInfo{}
	if w.rivalHas(queue) {
		info.CurrentDeploymentVersion = &deploymentpb.WorkerDeploymentVersion{DeploymentName: rivalName, BuildId: "pr-7"}
	} else if w.has(w.current, queue) {
		info.CurrentDeploymentVersion = ref(w.current)
	}
	if w.ramping == "" || w.has(w.ramping, queue) {
		info.RampingDeploymentVersion, info.RampingVersionPercentage = ref(w.ramping), w.percent
	}
	return info
}

// ListWorkerDeployments shows the rival only to the watcher, which asks for whole pages. The model registers
// all of a build's queues at once, so there is no need for an activity to wait for more of them on the real clock.
func (f fakeTemporal) ListWorkerDeployments(_ context.Context, req *ws.ListWorkerDeploymentsRequest, _ ...grpc.CallOption) (*ws.ListWorkerDeploymentsResponse, error) {
	resp := &ws.ListWorkerDeploymentsResponse{}
	if req.GetPageSize() > 0 {
		return resp, nil
	}
	leave, err := f.enter("ListDeployments")
	defer leave()
	add := func(name string, routing *deploymentpb.RoutingConfig) {
		resp.WorkerDeployments = append(resp.WorkerDeployments, &ws.ListWorkerDeploymentsResponse_WorkerDeploymentSummary{Name: name, RoutingConfig: routing})
	}
	if f.exists {
		add(name, &deploymentpb.RoutingConfig{CurrentDeploymentVersion: ref(f.current), RampingDeploymentVersion: ref(f.ramping), RampingVersionPercentage: f.percent})
	}
	if len(f.rivals) > 0 {
		changedAt := slices.MaxFunc(slices.Collect(maps.Values(f.rivals)), time.Time.Compare)
		add(rivalName, &deploymentpb.RoutingConfig{CurrentDeploymentVersion: ref(changedAt.String())})
	}
	return resp, err
}

func (w *world) describeRival() *ws.DescribeWorkerDeploymentVersionResponse {
	resp := &ws.DescribeWorkerDeploymentVersionResponse{}
	for queue := range w.rivals {
		q := &ws.DescribeWorkerDeploymentVersionResponse_VersionTaskQueue{Name: queue, Type: enumspb.TASK_QUEUE_TYPE_WORKFLOW}
		if queue == activityQueue {
			q.Type = enumspb.TASK_QUEUE_TYPE_ACTIVITY
		}
		resp.VersionTaskQueues = append(resp.VersionTaskQueues, q)
	}
	return resp
}

func startedActivity(build string) *workflowpb.PendingActivityInfo {
	return &workflowpb.PendingActivityInfo{
		State: enumspb.PENDING_ACTIVITY_STATE_STARTED, LastDeploymentVersion: ref(build),
		ActivityOptions: &activitypb.ActivityOptions{TaskQueue: &taskqueuepb.TaskQueue{Name: activityQueue}},
	}
}

func (f fakeTemporal) ListSchedules(context.Context, *ws.ListSchedulesRequest, ...grpc.CallOption) (*ws.ListSchedulesResponse, error) {
	leave, err := f.enter("ListSchedules")
	defer leave()
	resp := &ws.ListSchedulesResponse{}
	for _, id := range slices.Sorted(maps.Keys(f.schedules)) {
		resp.Schedules = append(resp.Schedules, &schedulepb.ScheduleListEntry{ScheduleId: id})
	}
	return resp, err
}

func (f fakeTemporal) DescribeSchedule(_ context.Context, req *ws.DescribeScheduleRequest, _ ...grpc.CallOption) (*ws.DescribeScheduleResponse, error) {
	leave, err := f.enter("DescribeSchedule")
	defer leave()
	s, start := f.schedules[req.GetScheduleId()], &workflowpb.NewWorkflowExecutionInfo{}
	if s.build != "" {
		start.VersioningOverride = &workflowpb.VersioningOverride{Override: &workflowpb.VersioningOverride_Pinned{
			Pinned: &workflowpb.VersioningOverride_PinnedOverride{Version: ref(s.build)},
		}}
	}
	resp := &ws.DescribeScheduleResponse{
		Schedule: &schedulepb.Schedule{Action: &schedulepb.ScheduleAction{Action: &schedulepb.ScheduleAction_StartWorkflow{StartWorkflow: start}}},
		Info:     &schedulepb.ScheduleInfo{},
	}
	start.TaskQueue = &taskqueuepb.TaskQueue{Name: s.queue}
	resp.Schedule.State, resp.Info.FutureActionTimes = &schedulepb.ScheduleState{Paused: s.paused}, []*timestamppb.Timestamp{timestamppb.New(f.now)}
	if s.ranUnpinned {
		resp.Info.RecentActions = []*schedulepb.ScheduleActionResult{{ActualTime: timestamppb.New(f.now), StartWorkflowResult: &commonpb.WorkflowExecution{WorkflowId: scheduledID}}}
	}
	return resp, err
}

// scheduledID is that of the workflow that a Schedule started with no override.
const scheduledID = "scheduled"

// ownID is the id by which the activities know the workflow that runs them.
func ownID() string { return activity.GetInfo(activityContext()).WorkflowExecution.ID }

// ownRun is Tenure's workflow as it was so long ago.
func (w *world) ownRun(ago time.Duration) *workflowpb.WorkflowExecutionInfo {
	info := &workflowpb.WorkflowExecutionInfo{}
	for _, m := range w.markers {
		if !m.at.Add(ago).After(w.now) {
			info.Memo = &commonpb.Memo{Fields: map[string]*commonpb.Payload{wire.MarkerMemo: m.value}}
		}
	}
	return info
}

// stopsWorkers checks a write that stops a build's workers.
func (w *world) stopsWorkers(call, build string, decidedAt time.Time) {
	if w.forced || w.runningAt(build, w.now) == 0 {
		return
	}
	switch {
	case w.heartbeatEvery == 0:
		w.seen["model: no heartbeat showed an activity"]++
	case !w.changedAt.Add(w.staleFor).Before(decidedAt) && w.modifier != "tenure", w.routedUnseen[build]:
		// A person gave the build traffic, and Tenure could not see that.
	default:
		w.breaks("nothing stranded: %s while it runs an activity", call)
	}
}

// unroutes checks the write that leaves a deployment's queues with no current build.
func (w *world) unroutes(decidedAt time.Time) {
	if w.forced || !w.deleting {
		return
	}
	if w.any(func(e *execution) bool {
		ours := e.pinned || !w.rivalHas("orders") && (!e.unattributed || w.has(w.current, "orders"))
		return e.kind == "" && ours && e.started.Add(w.visibilityLag+e.lag).Before(decidedAt)
	}) {
		w.breaks("nothing stranded: routing is cleared with a workflow open")
	}
	if w.heartbeatEvery > 0 && !w.rivalHas(activityQueue) && min(w.runningAt(w.current, w.now), w.runningAt(w.current, decidedAt)) > 0 {
		w.breaks("nothing stranded: routing is cleared while an activity runs")
	}
}

// takesQueues checks a write that is about to give a build traffic.
func (w *world) takesQueues(call, build string, decidedAt time.Time) {
	w.checkEveryPoolPolls(call, build, decidedAt)
	for queue, at := range w.rivals {
		if w.has(build, queue) && w.rivalHas(queue) && at.Before(decidedAt) && !w.mayTake {
			w.breaks("only what is ours: %s takes task queue %s from another deployment", call, queue)
		}
	}
}
