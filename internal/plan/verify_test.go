package plan

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

// awaitingWorkers returns a deployment that looks at v2's workers before its next step.
func awaitingWorkers(t *testing.T) (*State, *Job) {
	s := onTheRamp(t)
	job := s.Jobs[laneRollout]
	job.Kind, job.Percent = AwaitWorkers, 0
	return s, job
}

func TestOnlyALookBeforeAGuardedWriteMayAssumeTheView(t *testing.T) {
	s, job := awaitingWorkers(t)
	require.Equal(t, s.View, s.AwaitRequest(job).View)
	require.Nil(t, s.AwaitRequest(&Job{ID: job.ID + 1, Kind: AwaitWorkers, BuildID: "v2"}).View, "a rescue's look")
	s.View.Current = ""
	require.Nil(t, s.AwaitRequest(job).View, "a first build's look")
}

func TestLookThatAssumedTheViewCountsOnlyWhileThatStands(t *testing.T) {
	record := Record{BuildID: "v2", State: api.StateInactive, Created: noon}
	found := Readiness{Assumed: true, Record: &record, Queues: []Queue{{QueueID: QueueID{Name: "main", Type: WorkflowTasks}, Polled: true}}}
	take := func(s *State, job *Job) {
		s.Apply(Decide(s, testEnv, Input{Now: noon, Results: []Result{{Job: job.ID, Readiness: found}}}).Change)
	}

	s, job := awaitingWorkers(t)
	take(s, job)
	require.Equal(t, SetRamp, s.Jobs[laneRollout].Kind)
	require.Equal(t, []byte("1"), s.RoutingRequest(s.Jobs[laneRollout]).Token)
	require.Equal(t, []Record{record}, s.View.Records)

	s, job = awaitingWorkers(t)
	s.Router.Barrier = job.ID + 1
	take(s, job)
	require.Nil(t, s.Jobs[laneRollout], "another look has seen other routing since")
}
