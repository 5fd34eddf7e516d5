package workflows_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workerpb "go.temporal.io/api/worker/v1"
	ws "go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tenure/tenure/activities/provider"
)

// This file models the single workers of a build, and the tasks that wait for them.

// call is a workflow task of an old build. A query leaves no backlog. needs is how many workers it takes to get to it.
type call struct {
	build      string
	isQuery    bool
	needs      int
	at, served time.Time
}

func (w *world) callOn(build string) *call {
	w.calls = append(w.calls, &call{build: build, at: w.now})
	return w.calls[len(w.calls)-1]
}

func (w *world) serveCalls() {
	for _, each := range w.calls {
		if c := w.compute[each.build]; each.served.IsZero() && c != nil && !c.Silent && c.ready(w.now) >= max(1, each.needs) && (!c.Elastic || c.warm) {
			each.served = w.now
		}
	}
}

func (w *world) callStats(build string) *taskqueuepb.TaskQueueStats {
	stats := &taskqueuepb.TaskQueueStats{}
	for _, each := range w.calls {
		if each.build != build {
			continue
		}
		if w.now.Sub(each.at) < rateWindow {
			stats.TasksAddRate = 1
		}
		if each.served.IsZero() && !each.isQuery {
			stats.ApproximateBacklogCount++
			stats.ApproximateBacklogAge = cmp.Or(stats.ApproximateBacklogAge, durationpb.New(w.now.Sub(each.at)))
		}
	}
	return stats
}

//nolint:staticcheck // Tenure uses this form.
func (f fakeTemporal) describeMany(req *ws.DescribeTaskQueueRequest) *ws.DescribeTaskQueueResponse {
	resp := &ws.DescribeTaskQueueResponse{VersionsInfo: map[string]*taskqueuepb.TaskQueueVersionInfo{}}
	for _, version := range req.GetVersions().GetBuildIds() {
		build := strings.TrimPrefix(version, name+":")
		stats := f.callStats(build)
		if req.GetTaskQueue().GetName() == activityQueue {
			stats = f.activityStats(build)
		}
		if req.GetTaskQueue().GetName() == renderQueue {
			stats = f.renderStats(build)
		}
		if !f.lacksEnhancedMode {
			resp.VersionsInfo[version] = &taskqueuepb.TaskQueueVersionInfo{TypesInfo: map[int32]*taskqueuepb.TaskQueueTypeInfo{int32(enumspb.TASK_QUEUE_TYPE_WORKFLOW): {Stats: stats}}}
		}
	}
	return resp
}

func (w *world) processedAt(build string, at time.Time) (n int32) {
	n = w.forgottenCalls[build]
	for _, each := range w.calls {
		if each.build == build && !each.served.IsZero() && !each.served.After(at) {
			n++
		}
	}
	return n
}

func (w *world) runningOn(build string, worker int, at time.Time) (n int32) {
	for _, t := range w.tasks {
		if t.build == build && t.worker == worker && t.started.Before(at) && (t.ended.IsZero() || t.ended.After(at)) {
			n++
		}
	}
	return n
}

func hostOf(worker int) *workerpb.WorkerHostInfo {
	return &workerpb.WorkerHostInfo{WorkerGroupingKey: strconv.Itoa(worker), HostName: "host", ProcessId: strconv.Itoa(worker)}
}

// workers returns the numbers of those that the compute has while it is up.
func (c *compute) workers() (numbers []int) {
	if c.kept != nil {
		return c.kept
	}
	for n := range max(1, c.Replicas, c.Autoscaled, c.atLeast) {
		numbers = append(numbers, n)
	}
	return numbers
}

// resize takes the size from a write, and checks that it stops no worker that is busy.
func (w fakeProvider) resize(c *compute, to provider.Workload) {
	have := []int{}
	if c.up {
		have = slices.Clone(c.workers())
	}
	if c.kept, c.atLeast = nil, to.AtLeast; to.Resize != nil {
		c.kept = slices.Clone(have)
		for _, n := range have {
			if len(c.kept) <= to.Resize.Workers || !to.Resize.IsSpare(func(p provider.Process) bool { return p.PID == n }) {
				continue
			}
			c.kept = slices.DeleteFunc(c.kept, func(other int) bool { return other == n })
			if slices.ContainsFunc(w.tasks, func(t *task) bool {
				return t.build == to.BuildID && t.worker == n && t.ended.IsZero() && t.started.Before(w.decidedAt.Add(-5*time.Second))
			}) {
				w.breaks("nothing stranded: worker %d of %s is stopped while it runs an activity", n, to.BuildID)
			}
			// A task that it has just taken ends with it.
			for _, t := range w.tasks {
				if t.build == to.BuildID && t.worker == n && t.ended.IsZero() {
					t.ended = w.now
				}
			}
		}
		for n := 0; len(c.kept) < to.Resize.Workers; n++ {
			if !slices.Contains(c.kept, n) {
				c.kept = append(c.kept, n)
			}
		}
	}
	if c.kept != nil && len(c.kept) != len(have) {
		w.seen[fmt.Sprintf("model: a version goes from %d workers to %d", min(len(have), 2), min(len(c.kept), 2))]++
	}
	if to.AtLeast > 0 {
		w.seen["model: a handover"]++
	}
	if len(have) == 0 && to.Size == provider.Full {
		c.since = w.now
	}
}
