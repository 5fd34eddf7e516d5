package plan

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

const jobTime = 30 * time.Millisecond

// stepping returns a deployment whose rollout of v2 has not begun its one step,
// and the view that Temporal gives until then.
func stepping(t *testing.T, hold time.Duration) (*wire.State, wire.View) {
	s := wire.New("orders", noon)
	view := wire.View{Exists: true, Token: []byte("0"), Routing: wire.Routing{Current: "v1"}, Records: []wire.Record{
		{BuildID: "v1", State: api.StateCurrent}, {BuildID: "v2", State: api.StateInactive},
	}}
	spec := fmt.Sprintf(`{"name": "orders", "buildId": "v2", "compute": {"external": {}}, "rollout": {"steps": [{"percent": 25, "hold": %q}]}}`, hold)
	decision := Decide(s, testEnv, wire.Input{Now: noon, Commands: []wire.Command{{Name: api.CommandApply, Argument: []byte(spec), Update: true}}})
	require.Nil(t, decision.Answers[0].Refusal)
	s.Apply(decision.Change)
	return s, view
}

// goodAnswers ends every job as a sound world would.
func goodAnswers(s *wire.State, view *wire.View) (results []wire.Result) {
	polled := []wire.Queue{{QueueID: wire.QueueID{Name: "main", Type: wire.WorkflowTasks}, Polled: true}}
	if job := s.Jobs[wire.LaneRollout]; job != nil && job.Kind == wire.SetRamp {
		view.Routing, view.Token = view.After(job), []byte("1")
	}
	for _, job := range s.Jobs {
		results = append(results, wire.Result{
			Job: job.ID, View: *view, Look: wire.Look{View: new(*view), Note: wire.NoteResult{Found: &wire.Note{}}}, Write: wire.Write{Token: view.Token},
			Readiness: wire.Readiness{View: *view, Queues: polled, Serving: polled},
			Traffic:   wire.Traffic{Evidence: &wire.Evidence{}, Workers: wire.Liveness{Queues: []wire.QueueActivity{{QueueID: polled[0].QueueID, Polled: true}}}},
		})
	}
	return results
}

func TestAHoldEndsOnTimeThoughNoTimerIsShorterThanASecond(t *testing.T) {
	for hold := time.Second; hold < 20*time.Second; hold += 370 * time.Millisecond {
		s, view := stepping(t, hold)
		now := noon
		var asked, fires, ramped time.Time
		for s.Rollout.Step == 0 {
			require.Less(t, now.Sub(noon), time.Minute, s.Headline.Message)
			in := wire.Input{Now: fires}
			if len(s.Jobs) > 0 {
				in = wire.Input{Now: now.Add(jobTime), Results: goodAnswers(s, &view)}
			}
			now = in.Now
			decision := Decide(s, testEnv, in)
			s.Apply(decision.Change)
			if !decision.WakeAt.Equal(asked) {
				asked = decision.WakeAt
				fires = now.Add(max(time.Second, asked.Sub(now)))
			}
			if ramped.IsZero() && s.View.HasRamp() {
				ramped = now
			}
		}
		require.WithinRange(t, now, ramped.Add(hold), ramped.Add(hold+jobTime), "a hold of %s", hold)
	}
}

func TestAReadThatTimedOutIsRepeatedAtOnceButOnlyOnce(t *testing.T) {
	s, _ := stepping(t, time.Minute)
	fail := func(now time.Time) {
		s.Apply(Decide(s, testEnv, wire.Input{Now: now, Results: []wire.Result{{Job: s.Jobs[wire.LaneRollout].ID, Error: "no answer in time"}}}).Change)
	}
	fail(noon.Add(10 * time.Second))
	require.NotNil(t, s.Jobs[wire.LaneRollout])
	fail(noon.Add(20 * time.Second))
	require.Nil(t, s.Jobs[wire.LaneRollout], "a fault that lasts is backed off from")
}

func TestCommandThatWaitedOutAnOutageCountsAsSentWhenThatBegan(t *testing.T) {
	s := newScene().State
	clear(s.Jobs)
	spec := []byte(`{"name": "orders", "buildId": "v3", "compute": {"external": {}}}`)
	take(s, wire.Input{Now: noon.Add(time.Hour), Last: noon, Due: noon.Add(time.Minute), Commands: []wire.Command{{Name: api.CommandApply, Argument: spec}}})
	require.Equal(t, "v3", s.Rollout.Target)
	require.Equal(t, noon, s.Rollout.AssertedAt, "it must not overrule a routing change that a person made during the outage")
}
