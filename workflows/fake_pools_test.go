package workflows_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workerpb "go.temporal.io/api/worker/v1"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
)

// This file models a build with two pools. Its compute is the pool flows. Each worker of the pool heavy does one render at a time.

const (
	renderQueue = "render-activities"
	// firstHeavy is the number of that pool's first worker.
	firstHeavy = 100
)

type poolSettings struct {
	TaskQueues []string  `json:"taskQueues,omitempty"`
	Replicas   int       `json:"replicas,omitempty"`
	Scale      api.Scale `json:"scale,omitzero"`
	Crash      string    `json:"crash,omitempty"`
	Silent     bool      `json:"silent,omitempty"`
	Room       int       `json:"room,omitempty"`
}

func fromZeroTo(most int) poolSettings {
	return poolSettings{Scale: api.Scale{Min: new(0), Max: &most}}
}

func (s settings) withHeavy(heavy poolSettings) settings {
	heavy.TaskQueues = []string{renderQueue}
	s.Pools = map[string]poolSettings{"flows": {TaskQueues: []string{"orders"}}, "heavy": heavy}
	return s
}

type heavyPool struct {
	poolSettings
	raw     json.RawMessage
	serial  int64
	resized bool
	// readyAt has the workers, by their numbers.
	readyAt map[int]time.Time
}

func (h *heavyPool) ready(now time.Time) []int {
	numbers := slices.DeleteFunc(slices.Sorted(maps.Keys(h.readyAt)), func(n int) bool { return h.Crash != "" || now.Before(h.readyAt[n]) })
	return numbers[:min(len(numbers), cmp.Or(h.Room, len(numbers)))]
}

type render struct {
	build       string
	length      time.Duration
	at, started time.Time
	worker      int
}

func (r *render) runsAt(at time.Time) bool {
	return !r.started.IsZero() && !r.started.After(at) && r.started.Add(r.length).After(at)
}

func (w *world) addRenders(build string, n int, length time.Duration) {
	for range n {
		w.renders = append(w.renders, &render{build: build, length: length, at: w.now})
	}
}

func (w *world) rendersWaiting(build string) (n int) {
	for _, r := range w.renders {
		if r.build == build && r.started.IsZero() {
			n++
		}
	}
	return n
}

func (w *world) renderOn(build string, worker int, at time.Time) *render {
	for _, r := range w.renders {
		if r.build == build && r.worker == worker && r.runsAt(at) {
			return r
		}
	}
	return nil
}

func (w *world) runRenders() {
	for _, build := range slices.Sorted(maps.Keys(w.heavy)) {
		for _, n := range w.heavy[build].ready(w.now) {
			if w.heavy[build].Silent {
				break
			}
			w.poll(build, []string{renderQueue})
			if i := slices.IndexFunc(w.renders, func(r *render) bool { return r.build == build && r.started.IsZero() }); i >= 0 && w.renderOn(build, n, w.now) == nil {
				w.renders[i].started, w.renders[i].worker = w.now, n
			}
		}
	}
}

func (w *world) renderStats(build string) *taskqueuepb.TaskQueueStats {
	stats := &taskqueuepb.TaskQueueStats{}
	for _, r := range w.renders {
		if r.build != build {
			continue
		}
		if w.now.Sub(r.at) < rateWindow {
			stats.TasksAddRate += 1 / float32(rateWindow.Seconds())
		}
		if r.started.IsZero() {
			stats.ApproximateBacklogCount++
			stats.ApproximateBacklogAge = cmp.Or(stats.ApproximateBacklogAge, durationpb.New(w.now.Sub(r.at)))
		} else if w.now.Sub(r.started) < rateWindow {
			stats.TasksDispatchRate += 1 / float32(rateWindow.Seconds())
		}
	}
	return stats
}

func (w *world) heavyBeats(asked []string) (all []*workerpb.WorkerInfo) {
	for build, h := range w.heavy {
		for _, n := range h.ready(w.now) {
			if w.heartbeatEvery == 0 || h.Silent || len(asked) >= 2 && asked[1] != build {
				break
			}
			at, slots := w.now.Add(-w.now.Sub(h.readyAt[n])%w.heartbeatEvery), &workerpb.WorkerSlotsInfo{CurrentAvailableSlots: 1}
			if w.renderOn(build, n, at) != nil {
				slots = &workerpb.WorkerSlotsInfo{CurrentUsedSlots: 1}
			}
			for _, r := range w.renders {
				if r.build == build && r.worker == n && !r.started.Before(h.readyAt[n]) && r.started.Add(r.length).Before(at) {
					slots.TotalProcessedTasks++
				}
			}
			if !at.Before(w.restartedAt) {
				all = append(all, &workerpb.WorkerInfo{WorkerHeartbeat: &workerpb.WorkerHeartbeat{
					DeploymentVersion: ref(build), Status: enumspb.WORKER_STATUS_RUNNING, HeartbeatTime: timestamppb.New(w.real(at)), ActivityTaskSlotsInfo: slots,
					ElapsedSinceLastHeartbeat: durationpb.New(w.heartbeatEvery), HostInfo: hostOf(n), TaskQueue: renderQueue,
					StartTime:          timestamppb.New(w.real(h.readyAt[n])),
					ActivityPollerInfo: &workerpb.WorkerPollerInfo{CurrentPollers: 1},
				}})
			}
		}
	}
	return all
}

// Pools is nil for settings that ask for neither pools nor a range, so most tests have a provider like those of v0.1.0.
func (fakeProvider) Pools(raw json.RawMessage) []api.Pool {
	var s settings
	if json.Unmarshal(raw, &s) != nil || s.Pools == nil && !s.Sized {
		return nil
	}
	return api.Compute{Provider: "fake", Settings: raw}.Pools()
}

func (f fakeProvider) ensureHeavy(call string, w provider.Workload) (string, error) {
	leave, err := f.enter(call)
	defer leave()
	h := f.heavy[w.BuildID]
	var wanted settings
	if w.Settings != nil && err == nil {
		wanted, _, err = f.read(w.Settings)
	}
	switch err = cmp.Or(err, f.reaches(call, w.Version)); {
	case err != nil:
		return "", err
	case h == nil && w.Size == provider.Zero:
		return "", nil
	case h == nil && w.Settings == nil:
		return "", provider.Permanent(errors.New("there are no settings"))
	case h == nil:
		h = &heavyPool{readyAt: map[int]time.Time{}}
		f.heavy[w.BuildID] = h
	case h.serial > w.Serial:
		return "", errors.New("a later write was applied")
	}
	if w.Settings != nil {
		h.poolSettings, h.raw = wanted.Pools["heavy"], w.Settings
	}
	f.sizeHeavy(h, w)
	return "heavy-" + w.BuildID, f.landed(call)
}

func (f fakeProvider) sizeHeavy(h *heavyPool, w provider.Workload) {
	want, before := cmp.Or(h.Replicas, 1), len(h.readyAt)
	if h.serial, h.resized = w.Serial, w.Resize != nil; h.resized {
		want = w.Resize.Workers
	} else if w.Size == provider.Zero {
		want = 0
	}
	for _, n := range slices.Backward(slices.Sorted(maps.Keys(h.readyAt))) {
		isReady := slices.Contains(h.ready(f.now), n)
		if len(h.readyAt) <= want || h.resized && isReady && !w.Resize.IsSpare(func(p provider.Process) bool { return p.PID == n }) {
			continue
		}
		if r := f.renderOn(w.BuildID, n, f.now); r != nil {
			if r.length = f.now.Sub(r.started); h.resized && isReady && r.started.Before(f.decidedAt.Add(-5*time.Second)) {
				f.breaks("nothing stranded: worker %d of %s is stopped while it renders", n, w.BuildID)
			}
		}
		delete(h.readyAt, n)
	}
	for n := firstHeavy; len(h.readyAt) < want; n++ {
		h.readyAt[n] = cmp.Or(h.readyAt[n], f.now.Add(startTime))
	}
	if h.resized && before != len(h.readyAt) {
		f.seen[map[bool]string{true: "model: a pool grows", false: "model: a pool shrinks"}[len(h.readyAt) > max(before, 1)]]++
	}
}

func (w *world) observeHeavy() (list []provider.Compute) {
	for _, build := range slices.Sorted(maps.Keys(w.heavy)) {
		h := w.heavy[build]
		c := provider.Compute{
			BuildID: build, Pool: "heavy", Artifact: "heavy-" + build, Full: cmp.Or(h.Replicas, 1), Resized: h.resized,
			Desired: len(h.readyAt), Running: len(h.readyAt), Ready: len(h.ready(w.now)),
		}
		if c.Ready > 0 {
			c.ReadySince = w.real(slices.MinFunc(slices.Collect(maps.Values(h.readyAt)), time.Time.Compare).Add(-startTime))
		} else if c.Desired > 0 {
			c.Problem = h.Crash
		}
		list = append(list, c)
	}
	return list
}

func (f fakeProvider) removeHeavy(call string, v provider.Version) error {
	leave, err := f.enter(call)
	defer leave()
	switch h := f.heavy[v.BuildID]; {
	case cmp.Or(err, f.reaches(call, v)) != nil || h == nil:
		return cmp.Or(err, f.reaches(call, v))
	case len(h.readyAt) > 0 || h.serial > v.Serial:
		return errors.New("it still has workers")
	}
	delete(f.heavy, v.BuildID)
	return f.landed(call)
}

// checkEveryPoolPolls checks a write that is about to give a build traffic.
func (w *world) checkEveryPoolPolls(call, build string, decidedAt time.Time) {
	c := w.compute[build]
	if c == nil {
		return
	}
	if _, hasHeavy := c.Pools["heavy"]; hasHeavy && w.polls[poller{build, renderQueue}].Before(decidedAt.Add(-freshFor-pollerTTL)) {
		w.breaks("no traffic without pollers: %s, though its pool heavy does not poll", call)
	}
}
