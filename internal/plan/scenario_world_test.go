package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
)

const (
	// drainTime is how long after its last work Temporal reports a version as drained.
	drainTime = 3 * time.Minute
	queueName = "orders"
)

// world is Temporal and a provider, reduced to what the scenarios need.
type world struct {
	now     time.Time
	view    wire.View
	writes  int
	builds  map[string]*build
	failing map[wire.Kind]string
	// lag is how far visibility is behind, and owner another deployment that has the task queue.
	lag   time.Duration
	owner string
	// open counts the deployment's workflows that are pinned to no build.
	open int64
	gate api.Verdict
}

type build struct {
	// workers is nil if the provider has nothing, and record if Temporal has nothing.
	workers *int
	record  *wire.Record
	// usedAt is when it last had traffic or a pinned workflow.
	usedAt          time.Time
	pinned, running int64
	// trouble is "crashing", "failing" or "silent", or empty.
	trouble string
}

func newWorld() *world {
	return &world{now: noon, builds: map[string]*build{}, failing: map[wire.Kind]string{}, view: wire.View{Token: []byte("0")}}
}

func (w *world) build(id string) *build {
	w.builds[id] = cmp.Or(w.builds[id], &build{})
	return w.builds[id]
}

func (b *build) isPolling() bool {
	return b.workers != nil && *b.workers > 0 && b.trouble != "crashing"
}

// change carries out a line that is about the world, and reports whether it knows the verb.
func (w *world) change(verb string, args []string) bool {
	args = append(args, "", "")
	n, _ := strconv.ParseInt(args[1], 10, 64)
	switch verb {
	case "pinned":
		w.build(args[0]).pinned, w.build(args[0]).usedAt = n, w.now
	case "running":
		w.build(args[0]).running = n
	case "open":
		w.open, _ = strconv.ParseInt(args[0], 10, 64)
	case "workers":
		w.build(args[0]).trouble = strings.TrimPrefix(args[1], "well")
	case "gate":
		w.gate = api.Verdict(args[0])
	case "lag":
		w.lag, _ = time.ParseDuration(args[0])
	case "owner":
		w.owner = args[0]
	case "person-sets-current":
		w.route(&wire.Job{Kind: wire.SetCurrent, BuildID: args[0]}, "alice")
	case "person-sets-ramp":
		w.route(&wire.Job{Kind: wire.SetRamp, BuildID: args[0], Percent: float32(n)}, "alice")
	case "fail", "lose-answer":
		w.failing[wire.Kind(args[0])] = verb
	case "heal":
		clear(w.failing)
	default:
		return false
	}
	return true
}

func (w *world) route(write *wire.Job, who string) {
	w.describe()
	w.writes++
	w.view.Routing, w.view.Token, w.view.Modifier = w.view.After(write), fmt.Append(nil, w.writes), who
	if write.Kind != wire.FenceRouting {
		w.view.ChangedAt = w.now
	}
}

func (w *world) describe() wire.View {
	view := w.view
	for _, id := range slices.Sorted(maps.Keys(w.builds)) {
		b := w.builds[id]
		if b.record == nil && b.isPolling() {
			b.record = &wire.Record{BuildID: id, State: api.StateInactive, Created: w.now}
		}
		if b.record == nil {
			continue
		}
		if view.Names(id) || b.pinned > 0 {
			b.usedAt = w.now
		}
		switch b.record.Activated = b.record.Activated || view.Names(id); {
		case id == view.Current:
			b.record.State = api.StateCurrent
		case id == view.Ramping:
			b.record.State = api.StateRamping
		case b.record.Activated && w.now.Sub(b.usedAt) >= drainTime:
			b.record.State = api.StateDrained
		case b.record.Activated && b.record.State != api.StateDrained:
			b.record.State = api.StateDraining
		}
		view.Records = append(view.Records, *b.record)
	}
	return view
}

func (w *world) compute(id string) *wire.Compute {
	b := w.build(id)
	if b.workers == nil {
		return nil
	}
	c := &wire.Compute{BuildID: id, Desired: *b.workers, Running: *b.workers}
	if b.isPolling() {
		c.Ready = *b.workers
	}
	return c
}

func (w *world) heartbeats(id string) wire.Heartbeats {
	if b := w.build(id); b.isPolling() && b.trouble != "silent" {
		return wire.Heartbeats{Processes: 1, Running: b.running, Age: new(time.Duration)}
	}
	return wire.Heartbeats{}
}

func (w *world) answer(s *wire.State, job *wire.Job) wire.Result {
	failed := wire.Result{Job: job.ID, Error: "no answer"}
	if w.failing[job.Kind] == "fail" {
		return failed
	}
	result := wire.Result{Job: job.ID}
	if job.Kind.OnlyReads() {
		w.read(s, job, &result)
	} else {
		result.Write = w.write(s, job)
	}
	if result.View = w.describe(); w.failing[job.Kind] == "lose-answer" {
		delete(w.failing, job.Kind)
		return failed
	}
	return result
}

func (w *world) write(s *wire.State, job *wire.Job) wire.Write {
	switch job.Kind {
	case wire.CreateDeployment, wire.DeleteDeployment:
		w.view.Exists = job.Kind == wire.CreateDeployment
	case wire.SetRamp, wire.SetCurrent, wire.FenceRouting:
		if bytes.Equal(s.View.Token, w.view.Token) {
			w.route(job, protocol.Identity)
		} else if job.Kind != wire.FenceRouting {
			return wire.Write{Refusal: wire.RefusedConflict}
		}
	case wire.SetComputeProvider:
		w.build(job.BuildID).workers = new(1)
	case wire.ScaleDown:
		w.build(job.BuildID).workers = new(0)
	case wire.DeleteVersion:
		w.build(job.BuildID).record = nil
	case wire.RemoveCompute:
		w.build(job.BuildID).workers = nil
	}
	return wire.Write{Token: w.view.Token}
}

func (w *world) read(s *wire.State, job *wire.Job, result *wire.Result) {
	queue := wire.Queue{QueueID: wire.QueueID{Name: queueName, Type: wire.WorkflowTasks}, Owner: w.owner}
	switch job.Kind {
	case wire.AwaitWorkers:
		queue.Polled = w.build(job.BuildID).isPolling()
		result.Readiness = wire.Readiness{View: w.describe(), Compute: w.compute(job.BuildID), Queues: []wire.Queue{queue}}
	case wire.AwaitCheck:
		result.Outcome = wire.Outcome{Verdict: w.gate, Open: w.gate == ""}
	case wire.CountOpenWorkflows:
		result.Open = w.open
	case wire.CheckHealth:
		result.Traffic = wire.Traffic{Closed: 50, Workers: wire.Liveness{Compute: w.compute(job.BuildID)}}
		result.Traffic.New.Workflows.Total, result.Traffic.Old.Workflows.Total = 50, 200
		result.Traffic.Evidence = &wire.Evidence{TypeCount: 1, Proof: wire.Proof{Proven: []string{"Order"}}}
		if w.build(job.BuildID).trouble == "failing" {
			result.Traffic.New.Workflows.Failed = 50
			result.Traffic.Evidence.Comparisons = []wire.Comparison{{
				Type: "Order", Measure: api.MeasureWorkflows, New: wire.Side{All: result.Traffic.New.Workflows}, Old: wire.Side{All: result.Traffic.Old.Workflows},
			}}
		}
	case wire.ValidateProvider, wire.CountPinnedWorkflows:
		result.Look = w.look(s, LookRequest(s, job))
	}
}

func (w *world) look(s *wire.State, req wire.LookRequest) wire.Look {
	look := wire.Look{View: new(w.describe()), Inventories: []wire.Inventory{{Provider: "fake"}}, MarkerShown: req.Marker && w.now.Sub(s.Marker.Written) >= w.lag}
	if req.ReadNote {
		look.Note.Found = &wire.Note{}
	} else if req.WriteNote != nil {
		look.Note.Written = &wire.Noted{Digest: req.WriteNote.Note.Digest(), On: req.WriteNote.On}
	}
	whole := &wire.DeploymentWork{Workflows: w.open, Heartbeats: map[string]wire.Heartbeats{}}
	for _, id := range slices.Sorted(maps.Keys(w.builds)) {
		if c := w.compute(id); c != nil {
			look.Inventories[0].Compute = append(look.Inventories[0].Compute, *c)
		}
		whole.Workflows, whole.Heartbeats[id] = whole.Workflows+w.builds[id].pinned, w.heartbeats(id)
	}
	if req.Deletion != nil {
		look.Deployment = whole
	}
	var held []string
	for _, id := range req.Count {
		count := wire.Count{BuildID: id, Pinned: new(w.build(id).pinned), Absent: w.build(id).record == nil}
		if w.failing["Count"] != "" {
			count.Pinned, count.Error = nil, "no answer"
		} else if slices.Contains(req.Inspect, id) {
			count.Work = &wire.Work{TakesActivities: true, Heartbeats: w.heartbeats(id)}
		}
		if look.Counts = append(look.Counts, count); w.build(id).pinned > 0 {
			held = append(held, id)
		}
	}
	if look.Seen.Providers = fmt.Sprint(look.Inventories); w.failing["Count"] == "" {
		look.Seen.Versions = wire.VersionsDigest(look.View, held)
	}
	if req.Serving != nil {
		look.Served = req.Serving.BuildID
	}
	return look
}

// promisesAbout returns the promises that bear on a write, and whether it keeps each.
func (w *world) promisesAbout(s *wire.State, job *wire.Job) map[string]bool {
	switch job.Kind {
	case wire.ScaleDown, wire.DeleteVersion, wire.RemoveCompute:
		b := w.build(job.BuildID)
		return map[string]bool{
			"nothing stranded": !w.view.Names(job.BuildID) && b.pinned+b.running == 0,
			"doubt retains":    w.failing["Count"] == "",
		}
	case wire.SetRamp, wire.SetCurrent:
		if job.BuildID != "" {
			return map[string]bool{
				"no traffic without workers": w.build(job.BuildID).isPolling(),
				"only what is ours":          w.owner == "" || slices.Contains(s.Spec.Rollout.TakeTaskQueues, queueName),
			}
		}
		if job.Kind == wire.SetCurrent {
			return map[string]bool{"nothing stranded": w.open+w.build(w.view.Current).pinned == 0}
		}
	}
	return nil
}
