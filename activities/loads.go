package activities

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workerpb "go.temporal.io/api/worker/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/tenure/tenure/internal/plan/wire"
)

// versionLoads returns the work on each of the pools, in their order. One call for each task queue covers
// all of them. That form is deprecated, so a version of which it says nothing is described by itself.
func (t *temporalAPI) versionLoads(ctx context.Context, deployment string, requests []wire.LoadRequest) []wire.Load {
	described := map[bool]versionsByQueue{}
	for _, areNew := range []bool{false, true} {
		described[areNew] = t.describeQueues(ctx, deployment, slices.DeleteFunc(slices.Clone(requests), func(req wire.LoadRequest) bool {
			return req.Measure || req.IsNew != areNew
		}))
	}
	var loads []wire.Load
	for _, req := range requests {
		load, isWhole := wire.Load{BuildID: req.BuildID, Pool: req.Pool}, len(req.Queues) > 0
		for _, queue := range req.Queues {
			types := described[req.IsNew][queue][deployment+":"+req.BuildID].GetTypesInfo()
			isWhole = isWhole && len(types) > 0
			for _, info := range types {
				isWhole = isWhole && info.GetStats() != nil
				addStats(&load, info.GetStats())
			}
		}
		if !isWhole || req.Measure {
			load = t.loadOf(ctx, deployment, req)
		}
		loads = append(loads, load)
	}
	return loads
}

// versionsByQueue has what Temporal says of each version on each task queue.
type versionsByQueue map[string]map[string]*taskqueuepb.TaskQueueVersionInfo

func (t *temporalAPI) describeQueues(ctx context.Context, deployment string, requests []wire.LoadRequest) versionsByQueue {
	onQueue := map[string][]string{}
	for _, req := range requests {
		for _, queue := range req.Queues {
			if version := deployment + ":" + req.BuildID; !slices.Contains(onQueue[queue], version) {
				onQueue[queue] = append(onQueue[queue], version)
			}
		}
	}
	described := versionsByQueue{}
	for _, queue := range slices.Sorted(maps.Keys(onQueue)) {
		described[queue] = t.describeVersionsOn(ctx, queue, onQueue[queue])
	}
	return described
}

// describeVersionsOn returns nil if the call fails.
//
//nolint:staticcheck // No other call covers many versions.
func (t *temporalAPI) describeVersionsOn(ctx context.Context, queue string, versions []string) map[string]*taskqueuepb.TaskQueueVersionInfo {
	resp, _ := call(ctx, t.others, t.DescribeTaskQueue, &workflowservice.DescribeTaskQueueRequest{
		Namespace: namespace(ctx), TaskQueue: &taskqueuepb.TaskQueue{Name: queue, Kind: enumspb.TASK_QUEUE_KIND_NORMAL},
		ApiMode: enumspb.DESCRIBE_TASK_QUEUE_MODE_ENHANCED, Versions: &taskqueuepb.TaskQueueVersionSelection{BuildIds: versions}, ReportStats: true,
		// Temporal caches the answer, and reads that cache before it deletes a version. Without pollers in it, it would delete one that has some.
		ReportPollers:  true,
		TaskQueueTypes: []enumspb.TaskQueueType{enumspb.TASK_QUEUE_TYPE_WORKFLOW, enumspb.TASK_QUEUE_TYPE_ACTIVITY, enumspb.TASK_QUEUE_TYPE_NEXUS},
	})
	return resp.GetVersionsInfo()
}

func (t *temporalAPI) loadOf(ctx context.Context, deployment string, req wire.LoadRequest) wire.Load {
	load := wire.Load{BuildID: req.BuildID, Pool: req.Pool, IsMeasured: req.Measure}
	resp, err := call(ctx, t.describes, t.DescribeWorkerDeploymentVersion, &workflowservice.DescribeWorkerDeploymentVersionRequest{
		Namespace: namespace(ctx), DeploymentVersion: versionOf(deployment, req.BuildID), ReportTaskQueueStats: true,
	})
	for _, q := range resp.GetVersionTaskQueues() {
		load.Queues = append(load.Queues, q.GetName())
		if len(req.Declared) == 0 || slices.Contains(req.Queues, q.GetName()) {
			addStats(&load, q.GetStats())
		}
		if len(req.Declared) == 0 || slices.Contains(req.Declared, q.GetName()) {
			load.HasWorkflows = load.HasWorkflows || q.GetType() == enumspb.TASK_QUEUE_TYPE_WORKFLOW
		}
	}
	load.Queues = slices.Compact(slices.Sorted(slices.Values(load.Queues)))
	if err == nil && req.Measure {
		var beats []*workerpb.WorkerHeartbeat
		beats, err = t.lastHeartbeats(ctx, deployment, req.BuildID)
		addProcesses(&load, beats, req.Declared)
	}
	load.Error = errorText(err)
	return load
}

func addStats(load *wire.Load, stats *taskqueuepb.TaskQueueStats) {
	queue := wire.QueueLoad{Backlog: stats.GetApproximateBacklogCount(), Rate: float64(stats.GetTasksDispatchRate())}
	if queue.Backlog > 0 {
		load.Waiting = max(load.Waiting, stats.GetApproximateBacklogAge().AsDuration())
	}
	if queue.Backlog > load.Largest.Backlog {
		load.Largest = queue
	}
	load.Rate += queue.Rate
	load.IsActive = load.IsActive || stats.GetTasksAddRate() > 0 || queue.Rate > 0
}

// addProcesses sums up the heartbeats by process, which has a worker for each task queue. If any queues are given, it
// leaves out the processes that poll none of them.
func addProcesses(load *wire.Load, beats []*workerpb.WorkerHeartbeat, queues []string) {
	byProcess := map[string][]*workerpb.WorkerHeartbeat{}
	for _, beat := range beats {
		if host := beat.GetHostInfo(); beatWithin(beat, lifetimeOf(beat)) {
			// Pods on the host's network share its name, and each calls its process 1.
			key := host.GetHostName() + " " + host.GetProcessId() + " " + host.GetWorkerGroupingKey()
			byProcess[key] = append(byProcess[key], beat)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(byProcess)) {
		own := byProcess[key]
		if len(queues) == 0 || slices.ContainsFunc(own, func(beat *workerpb.WorkerHeartbeat) bool { return slices.Contains(queues, beat.GetTaskQueue()) }) {
			p, processed := processOf(own)
			load.Processes, load.Processed = append(load.Processes, p), load.Processed+processed
		}
	}
}

// A worker is never idle if it runs at least manyTasks, and no kind of them takes longer than shortTask on average.
// One that runs fewer, and is never seen with none, probably has a long one among them.
const (
	shortTask = 5 * time.Second
	manyTasks = 5
)

func processOf(beats []*workerpb.WorkerHeartbeat) (p wire.Process, processed int64) {
	running, hasLongTasks := 0.0, false
	for _, beat := range beats {
		p.Host, p.Interval = beat.GetHostInfo().GetHostName(), beat.GetElapsedSinceLastHeartbeat().AsDuration()
		p.PID, _ = strconv.Atoi(beat.GetHostInfo().GetProcessId()) // No provider takes 0 for a process of its own.
		p.Age = max(p.Age, time.Since(beat.GetHeartbeatTime().AsTime()))
		p.IsStarting = beat.GetHeartbeatTime().AsTime().Sub(beat.GetStartTime().AsTime()) < shortTask
		for _, slots := range []*workerpb.WorkerSlotsInfo{
			beat.GetWorkflowTaskSlotsInfo(), beat.GetActivityTaskSlotsInfo(), beat.GetLocalActivitySlotsInfo(), beat.GetNexusTaskSlotsInfo(),
		} {
			processed += int64(slots.GetTotalProcessedTasks())
			// A supplier that goes by memory and CPU has no number of free slots.
			if used, free := float64(slots.GetCurrentUsedSlots()), float64(max(0, slots.GetCurrentAvailableSlots())); used > 0 {
				p.IsBusy, p.Use, running = true, max(p.Use, used/(used+free)), running+used
				// The mean time of a task is the tasks under way, divided by those that end each second.
				hasLongTasks = hasLongTasks || p.Interval == 0 || used*p.Interval.Seconds() > float64(slots.GetLastIntervalProcessedTasks())*shortTask.Seconds()
			}
		}
	}
	p.IsNeverIdle = running >= manyTasks && !hasLongTasks
	return p, processed
}
