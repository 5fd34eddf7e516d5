package plan

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// TestDecideUnderAnyAnswers gives jobs answers that need not even be consistent
// with each other. What is checked must hold whatever the world says.
func TestDecideUnderAnyAnswers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := noon
		s := wire.New("orders", now)
		replayed := throughJSON(t, s)
		world := &moodyWorld{view: wire.View{Exists: true, Token: []byte("0")}}
		for range 80 {
			now = now.Add(rapid.SampledFrom([]time.Duration{0, time.Second, 4 * time.Second, 4 * time.Second, 10 * time.Minute}).Draw(t, "time"))
			in := wire.Input{Now: now, Closing: rarely(t, "closing")}
			if rapid.IntRange(0, 60).Draw(t, "reset") == 60 {
				in.ResetRun = now.String()
			}
			for _, lane := range slices.Sorted(maps.Keys(s.Jobs)) {
				if !rarely(t, "still running") {
					in.Results = append(in.Results, throughJSON(t, world.answer(t, s.Jobs[lane])))
				}
			}
			if s.Spec == nil || rarely(t, "command") {
				in.Commands = append(in.Commands, drawCommand(t))
			}

			before, jobs := toJSON(t, s), maps.Clone(s.Jobs)
			decision := Decide(s, testEnv, in)
			require.Equal(t, before, toJSON(t, s), "Decide leaves the state alone")
			carried := throughJSON(t, s)
			carried.Apply(Decide(carried, testEnv, in).Change)
			s.Apply(decision.Change)
			require.Equal(t, toJSON(t, s), toJSON(t, carried), "it decides the same after continue-as-new")
			replayed.Apply(throughJSON(t, decision).Change)
			require.Equal(t, toJSON(t, s), toJSON(t, replayed), "a replay reaches the same state")

			require.NotContains(t, toJSON(t, decision.Change.Events), "a fault in Tenure", "every change of state is in a table")
			checkLanes(t, s, jobs, in, decision)
			for _, lane := range decision.Start {
				checkStart(t, s, s.Jobs[lane], in)
			}
			require.NotEmpty(t, Status(s).Message)
			if decision.Done {
				require.Empty(t, s.Jobs)
				return
			}
			require.True(t, in.Closing || len(s.Jobs) > 0 || !decision.WakeAt.IsZero(), "it never sleeps for good")
		}
	})
}

// checkLanes requires that a write ends only with its result.
func checkLanes(t *rapid.T, s *wire.State, before map[wire.Lane]*wire.Job, in wire.Input, decision wire.Decision) {
	for lane, job := range before {
		ended := slices.ContainsFunc(in.Results, func(r wire.Result) bool { return r.Job == job.ID })
		cancelled := slices.Contains(decision.Cancel, job.ID)
		stays := s.Jobs[lane] != nil && s.Jobs[lane].ID == job.ID
		require.Equal(t, !ended && !cancelled, stays, "%+v", job)
		require.False(t, cancelled && (ended || !job.Kind.OnlyReads() && in.ResetRun == ""), "%+v", job)
	}
	for _, id := range decision.Cancel {
		require.True(t, slices.ContainsFunc(slices.Collect(maps.Values(before)), func(job *wire.Job) bool { return job.ID == id }))
	}
}

func checkStart(t *rapid.T, s *wire.State, job *wire.Job, in wire.Input) {
	switch job.Kind {
	case wire.ScaleDown, wire.DeleteVersion, wire.RemoveCompute:
		require.False(t, s.View.Names(job.BuildID), "nothing stranded: %+v", job)
		countedZero := slices.ContainsFunc(in.Results, func(r wire.Result) bool {
			return r.Error == "" && r.Look.View != nil && slices.ContainsFunc(r.Look.Counts, func(c wire.Count) bool {
				return c.BuildID == job.BuildID && c.Pinned != nil && *c.Pinned == 0
			})
		})
		require.True(t, countedZero || s.Deletion.Forced(), "doubt retains: %+v", job)
		require.NotEmpty(t, VersionRequest(s, job).Deployment)
	case wire.SetRamp, wire.SetCurrent:
		sawPoller := slices.ContainsFunc(in.Results, func(r wire.Result) bool {
			return r.Error == "" && slices.ContainsFunc(r.Readiness.Queues, func(q wire.Queue) bool { return q.Polled })
		})
		require.True(t, sawPoller || job.BuildID == "", "no traffic without workers: %+v", job)
		require.Nil(t, s.Router.Unfenced)
		require.False(t, s.Rollout.Pause.ByRoutingChange, "only what is ours")
		require.Empty(t, s.View.OtherManager())
	case wire.RescueWorkflows:
		require.False(t, s.View.Names(s.Rescue.From))
		require.True(t, slices.ContainsFunc(in.Results, func(r wire.Result) bool { return len(r.Readiness.Queues) > 0 }), "no traffic without workers: %+v", job)
	case wire.StartCheck, wire.AwaitCheck, wire.EndCheck:
		require.NotEmpty(t, RunRequest(s, job).WorkflowID)
	case wire.SetComputeProvider:
		require.NotEmpty(t, VersionRequest(s, job).Version.Provider)
	case wire.ValidateProvider, wire.CountPinnedWorkflows:
		require.Equal(t, job.Count, LookRequest(s, job).Count)
	}
}

func rarely(t *rapid.T, label string) bool { return rapid.IntRange(0, 7).Draw(t, label) == 7 }

func drawCommand(t *rapid.T) wire.Command {
	build := rapid.SampledFrom(someBuilds).Draw(t, "build")
	name := rapid.SampledFrom(append([]api.Command{api.CommandApply, api.CommandApply, api.CommandApply, wire.Wake}, Commands()...)).Draw(t, "name")
	arguments := map[api.Command][]string{
		api.CommandApply: {
			`{"name": "orders", "buildId": %q, "compute": {"p": {}}, "rollout": {"bake": "0s"}, "retire": {"deleteAfter": "0s"}}`,
			`{"name": "orders", "buildId": %q, "compute": {"p": {"replicas": 2}}, "rollout": {"steps": [{"percent": 5, "hold": "3s"}]}}`,
			`{"name": "orders", "buildId": %q, "compute": {"external": {}}, "exclusive": true, "rollout": {"strategy": "manual"}}`,
			`{"name": "orders", "buildId": %q, "compute": {"p": {}}, "rollout": {"gate": {"workflow": "W"}, "health": {"checks": [{"workflow": "W"}]}}}`,
		},
		api.CommandSetCompute: {`{"buildId": %q, "compute": {"p": {"image": "x"}}}`, `{"buildId": %q, "compute": {"p": {}}}`, `{"buildId": %q, "compute": {"external": {}}}`},
		api.CommandRescue:     {`{"from": %q, "mode": "move"}`, `{"from": "a", "to": %q, "mode": "reset"}`},
		api.CommandAdopt:      {`{"spec": {"name": "orders", "buildId": %q, "compute": {"p": {}}}, "versions": [{"buildId": "c", "compute": {"p": {}}}]}`},
		api.CommandRollback:   {`{"to": %q}`, `%.0s`},
		api.CommandRetry:      {`{"buildId": %q}`, `%.0s`},
		wire.Wake:             {`[{"buildId": %q, "active": true}]`, `[{"buildId": %q, "pool": "gone", "error": "no answer"}]`, `%q`, `%.0s`},
		api.CommandRetire:     {`{"buildId": %q}`},
		api.CommandDelete:     {`%.0s`, `{"force": true}%.0s`, `{"orphan": true}%.0s`},
	}[name]
	command := wire.Command{Name: name}
	if len(arguments) > 0 {
		command.Argument = fmt.Appendf(nil, rapid.SampledFrom(arguments).Draw(t, "argument"), build)
	}
	return command
}

// moodyWorld is mostly helpful, so that stories get far, and now and then says anything.
type moodyWorld struct {
	view    wire.View
	writes  int
	compute []wire.Compute
}

func (w *moodyWorld) answer(t *rapid.T, job *wire.Job) wire.Result {
	result := wire.Result{Job: job.ID}
	switch {
	case rarely(t, "error"):
		result.Error = "boom"
	case job.Kind == wire.AwaitWorkers:
		polled := !rarely(t, "not polled")
		result.Readiness = wire.Readiness{View: w.describe(t), Compute: &wire.Compute{Desired: 1, Ready: 1}, Queues: []wire.Queue{{Polled: polled, Unversioned: rarely(t, "unversioned")}}}
	case job.Kind == wire.ReadRouting, job.Kind == wire.FenceRouting:
		result.View = w.describe(t)
	case job.Kind == wire.CountOpenWorkflows:
		result.Open = int64(rapid.IntRange(0, 1).Draw(t, "open"))
	case job.Kind == wire.AwaitCheck:
		verdict := rapid.SampledFrom([]api.Verdict{api.VerdictPass, "", api.VerdictFail, api.VerdictUnknown}).Draw(t, "verdict")
		result.Outcome = wire.Outcome{Verdict: verdict, Open: verdict == "" || rarely(t, "open")}
	case job.Kind == wire.CheckHealth:
		result.Traffic.Workers = wire.Liveness{Compute: &wire.Compute{Desired: 1, Ready: 1}, Queues: []wire.QueueActivity{{Polled: true}}}
		if rarely(t, "unhealthy") {
			result.Traffic.New.Workflows = api.Sample{Failed: 20, Total: 20}
		}
	case job.Kind == wire.CountStranded, job.Kind == wire.RescueWorkflows:
		result.Batch = wire.Batch{Count: 1, MarkerShown: true, NextPage: rapid.SampledFrom([][]byte{nil, {1}}).Draw(t, "page")}
	case job.Kind.OnlyReads():
		result.Look = w.look(t, job)
	case rarely(t, "refused"):
		result.Write.Refusal = rapid.SampledFrom([]wire.Refusal{wire.RefusedConflict, wire.RefusedMissingQueues, wire.RefusedLimit, wire.RefusedPollers, wire.RefusedOther}).Draw(t, "refusal")
	default:
		w.write(job)
		result.Write.Token = w.view.Token
	}
	return result
}

func (w *moodyWorld) write(job *wire.Job) {
	withoutRecord := slices.DeleteFunc(slices.Clone(w.view.Records), func(r wire.Record) bool { return r.BuildID == job.BuildID })
	withoutCompute := slices.DeleteFunc(slices.Clone(w.compute), func(c wire.Compute) bool { return c.BuildID == job.BuildID })
	switch job.Kind {
	case wire.SetComputeProvider:
		w.compute = append(slices.Clip(withoutCompute), wire.Compute{BuildID: job.BuildID, Desired: 1, Running: 1})
		w.view.Records = append(slices.Clip(withoutRecord), wire.Record{BuildID: job.BuildID, State: api.StateDrained})
	case wire.ScaleDown:
		w.compute = append(slices.Clip(withoutCompute), wire.Compute{BuildID: job.BuildID})
	case wire.RemoveCompute:
		w.compute = withoutCompute
	case wire.DeleteVersion:
		w.view.Records = withoutRecord
	case wire.SetManager:
		w.view.Manager = job.Manager
		fallthrough
	case wire.SetRamp, wire.SetCurrent:
		w.writes++
		w.view.Routing, w.view.Token = w.view.After(job), fmt.Append(nil, w.writes)
	}
}

func (w *moodyWorld) describe(t *rapid.T) wire.View {
	if !rarely(t, "odd view") {
		return w.view
	}
	build := rapid.SampledFrom(append([]string{"", "theirs"}, someBuilds...)).Draw(t, "build")
	switch view := w.view; rapid.IntRange(0, 4).Draw(t, "oddity") {
	case 0:
		return wire.View{}
	case 1:
		view.Records = []wire.Record{{BuildID: "theirs", State: api.StateUnknown}}
		return view
	case 2:
		w.write(&wire.Job{Kind: wire.SetCurrent, BuildID: build})
	case 3:
		w.write(&wire.Job{Kind: wire.SetRamp, BuildID: build, Percent: 7})
	default:
		view.Manager, view.Propagating = build, true
		return view
	}
	w.view.ChangedAt = noon.Add(1000 * time.Hour)
	return w.view
}

func (w *moodyWorld) look(t *rapid.T, job *wire.Job) wire.Look {
	look := wire.Look{View: new(w.describe(t)), Inventories: []wire.Inventory{{Provider: "p", Compute: w.compute}}}
	look.MarkerShown, look.Deployment = !rarely(t, "behind"), &wire.DeploymentWork{}
	if rarely(t, "open") {
		look.Deployment.Workflows = 1
	}
	if rarely(t, "odd inventory") {
		look.Inventories[0].Compute = []wire.Compute{{BuildID: rapid.SampledFrom(someBuilds).Draw(t, "build"), Desired: 1}}
	}
	for _, build := range job.Count {
		count := wire.Count{BuildID: build, Pinned: new(int64), Work: &wire.Work{}, Absent: look.View.Record(build) == nil}
		if rarely(t, "pinned") {
			count.Pinned = rapid.SampledFrom([]*int64{nil, new(int64(2))}).Draw(t, "count")
		}
		look.Counts = append(look.Counts, count)
	}
	return look
}
