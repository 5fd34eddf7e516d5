package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// onTheRamp returns a deployment that is moving v2 from 10% to 50%.
func onTheRamp(t *testing.T) *wire.State {
	s := wire.New("orders", noon)
	spec := `{"name": "orders", "buildId": "v2", "compute": {"external": {}}, "rollout": {"steps": [{"percent": 10, "hold": "1m"}, {"percent": 50, "hold": "1m"}]}}`
	decision := Decide(s, testEnv, wire.Input{Now: noon, Commands: []wire.Command{{Name: api.CommandApply, Argument: []byte(spec)}}})
	require.Nil(t, decision.Answers[0].Refusal)
	s.Apply(decision.Change)
	s.View = &wire.View{Exists: true, Token: []byte("1"), Routing: wire.Routing{Current: "v1", Ramping: "v2", Percent: 10}}
	s.Rollout.Verified, s.Rollout.Step, s.Versions["v2"].Stage = true, 1, wire.StageUp
	s.Jobs = map[wire.Lane]*wire.Job{wire.LaneRollout: {ID: s.NextJob - 1, Kind: wire.SetRamp, BuildID: "v2", Percent: 50, Started: noon, Revision: s.Revision}}
	return s
}

func TestAbortBehindAWriteThatFoundNoBudgetIsUrgentAndDoesNotBackOff(t *testing.T) {
	s := onTheRamp(t)
	require.False(t, RoutingRequest(s, s.Jobs[wire.LaneRollout]).Urgent)
	turn := func(in wire.Input) *wire.Job {
		in.Now = noon.Add(time.Second)
		s.Apply(Decide(s, testEnv, in).Change)
		require.NotNil(t, s.Jobs[wire.LaneRollout])
		return s.Jobs[wire.LaneRollout]
	}
	ramp := turn(wire.Input{Commands: []wire.Command{{Name: api.CommandAbort}}})
	read := turn(wire.Input{Results: []wire.Result{{Job: ramp.ID, Write: wire.Write{Refusal: wire.RefusedBusy}}}})
	require.Equal(t, wire.ReadRouting, read.Kind, "a write that was never sent needs no fence")
	require.True(t, DeploymentRequest(s, read).Urgent)
	off := turn(wire.Input{Results: []wire.Result{{Job: read.ID, View: *s.View}}})
	require.Equal(t, []any{wire.SetRamp, ""}, []any{off.Kind, off.BuildID})
	require.True(t, RoutingRequest(s, off).Urgent)
}

// awaitingWorkers returns a deployment that looks at v2's workers before its next step.
func awaitingWorkers(t *testing.T) (*wire.State, *wire.Job) {
	s := onTheRamp(t)
	job := s.Jobs[wire.LaneRollout]
	job.Kind, job.Percent = wire.AwaitWorkers, 0
	return s, job
}

func TestOnlyALookBeforeAGuardedWriteMayAssumeTheView(t *testing.T) {
	s, job := awaitingWorkers(t)
	require.Equal(t, s.View, AwaitRequest(s, job).View)
	require.Nil(t, AwaitRequest(s, &wire.Job{ID: job.ID + 1, Kind: wire.AwaitWorkers, BuildID: "v2"}).View, "a rescue's look")
	s.View.Current = ""
	require.Nil(t, AwaitRequest(s, job).View, "a first build's look")
}

func TestLookThatAssumedTheViewCountsOnlyWhileThatStands(t *testing.T) {
	record := wire.Record{BuildID: "v2", State: api.StateInactive, Created: noon}
	found := wire.Readiness{Assumed: true, Record: &record, Queues: []wire.Queue{{QueueID: wire.QueueID{Name: "main", Type: wire.WorkflowTasks}, Polled: true}}}
	take := func(s *wire.State, job *wire.Job) {
		s.Apply(Decide(s, testEnv, wire.Input{Now: noon, Results: []wire.Result{{Job: job.ID, Readiness: found}}}).Change)
	}

	s, job := awaitingWorkers(t)
	take(s, job)
	require.Equal(t, wire.SetRamp, s.Jobs[wire.LaneRollout].Kind)
	require.Equal(t, []byte("1"), RoutingRequest(s, s.Jobs[wire.LaneRollout]).Token)
	require.Equal(t, []wire.Record{record}, s.View.Records)

	s, job = awaitingWorkers(t)
	s.Router.Barrier = job.ID + 1
	take(s, job)
	require.Nil(t, s.Jobs[wire.LaneRollout], "another look has seen other routing since")
}
