package workflows_test

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

var (
	replayPasses = api.ReplayStatus{Verdict: api.VerdictPass, Open: 9, ReplayCounts: api.ReplayCounts{Passed: 5}}
	replayBreaks = api.ReplayStatus{
		Verdict: api.VerdictFail, Open: 9, ReplayCounts: api.ReplayCounts{Passed: 4, Broken: 1},
		Breaks: []api.ReplayBreak{{WorkflowID: "order-7", Type: "Order", Event: 5, EventType: "TimerStarted", Message: "no such timer"}},
	}
)

// inheriting has v1 current, with one open auto-upgrade workflow.
func inheriting(t *testing.T) *sim {
	t.Parallel()
	s := live(t)
	s.pin("v1").pinned = false
	s.run(time.Second)
	return s
}

// replaysAs takes the place of the activity, since the model's workers have no code.
func (s *sim) replaysAs(status api.ReplayStatus) {
	s.activities[wire.Replay.Activity()] = reflect.ValueOf(func(context.Context, wire.ReplayRequest) (wire.Replayed, error) {
		return wire.Replayed{Status: status, IsTidy: true}, nil
	})
}

// slowReplay has the rollout of v2 wait for a replay that will find a break in four minutes.
func (s *sim) slowReplay(extra ...string) {
	s.replaysAs(replayBreaks)
	s.once("Replay", mishap{slow: 4 * time.Minute})
	s.apply("v2", extra...)
	s.untilStarted("Replay")
	require.Equal(s.t, api.ReasonReplay, s.status().Reason)
}

func TestBreakFailsTheRolloutBeforeTheGateAndAnyTraffic(t *testing.T) {
	s := inheriting(t)
	s.slowReplay(`"rollout": {"gate": {"workflow": "Smoke"}, "deadline": "1m"}`)
	s.do(api.CommandPromote, `{"full": true}`)
	status := s.reach(api.PhaseFailed)
	require.Equal(t, api.ReasonReplayFailed, status.Reason)
	require.Contains(t, status.Message, `v2 would break 1 of the 5 that were replayed, out of 9 open workflows: workflow "order-7" of type Order does not replay at event 5 (TimerStarted): no such timer`)
	require.Empty(t, s.routingWrites())
	require.Empty(t, s.runsOf("Smoke"))
	require.NotEmpty(t, s.version("v2").Marked)

	s.replaysAs(replayPasses)
	s.checks["Smoke"] = "ok"
	s.do(api.CommandRetry, nil)
	require.Equal(t, "v2 replays 5 of 9 open workflows; the limit left 4 out", s.reach(api.PhaseReady).Replay.Message)
	require.Empty(t, matching(s.jobs, "EndReplay"))
}

func TestFirstBuildReplaysTheWorkflowsOfUnversionedWorkers(t *testing.T) {
	for name, polled := range map[string][]string{"that still poll": {"orders"}, "that have stopped": nil} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t)
			s.outsiders[""] = polled
			s.workflows = append(s.workflows, &execution{started: s.now.Add(-time.Hour), unattributed: true, unversioned: true})
			s.replaysAs(replayBreaks)
			s.apply("v1")
			require.Equal(t, api.ReasonReplayFailed, s.reach(api.PhaseFailed).Reason)
			require.Empty(t, s.routingWrites())
		})
	}
}

func TestPromoteEndsNoStepDuringAReplay(t *testing.T) {
	s := inheriting(t)
	s.slowReplay(twoSteps)
	s.refused(api.CommandPromote, nil, api.RefusedState, "v2")
}

func TestNothingIsReplayed(t *testing.T) {
	t.Run("with only pinned workflows", func(t *testing.T) {
		s := inheriting(t)
		s.workflows[0].pinned = true
		s.release("v2")
		require.Empty(t, matching(s.jobs, "Replay"))
	})
	t.Run("if the spec says so, also once a replay has begun", func(t *testing.T) {
		s := inheriting(t)
		s.slowReplay()
		s.apply("v2", `"rollout": {"bake": "0s", "replay": {"enabled": false}}`)
		s.until(time.Minute, "the promotion", func() bool { return s.current == "v2" })
		require.Nil(t, s.reach(api.PhaseReady).Replay)
	})
	for name, goBack := range map[string]func(*sim){
		"for a rollback":       func(s *sim) { s.do(api.CommandRollback, nil) },
		"for an earlier build": func(s *sim) { s.apply("v1") },
	} {
		t.Run(name, func(t *testing.T) {
			s := inheriting(t)
			s.release("v2")
			s.jobs = nil
			goBack(s)
			require.Equal(t, "v1", s.reach(api.PhaseReady).Current)
			require.Empty(t, matching(s.jobs, "Replay"))
		})
	}
}

func TestReplayThatCannotBeDoneLetsTheRolloutGoOn(t *testing.T) {
	for want, setUp := range map[string]func(*sim){
		"the provider fake cannot start an extra worker": func(*sim) {},
		"visibility is down": func(s *sim) {
			s.fail = func(call string) error {
				if s.current != "v2" && (call == "Count" || call == "List") {
					return errors.New("visibility is down")
				}
				return nil
			}
		},
		"no answer in time": func(s *sim) { s.mishap = func(job string) mishap { return mishap{hang: job == "Replay"} } },
	} {
		t.Run(want, func(t *testing.T) {
			s := inheriting(t)
			setUp(s)
			s.apply("v2", noBake)
			s.until(25*time.Minute, "the promotion", func() bool { return s.current == "v2" })
			replay := s.reach(api.PhaseReady).Replay
			require.Equal(t, api.VerdictNotEnoughEvidence, replay.Verdict)
			require.Regexp(t, "^v2 was not checked against .*: "+want, replay.Message)
		})
	}
}

func TestReplayThatNobodyWaitsForIsDroppedAndTidiedUp(t *testing.T) {
	for name, act := range map[string]func(*sim){
		"an abort":       func(s *sim) { s.do(api.CommandAbort, nil) },
		"the old spec":   func(s *sim) { s.apply("v1") },
		"a deletion":     func(s *sim) { s.do(api.CommandDelete, nil) },
		"Tenure lets go": func(s *sim) { s.do(api.CommandDelete, `{"orphan": true}`) },
	} {
		t.Run(name, func(t *testing.T) {
			s := inheriting(t)
			s.slowReplay()
			act(s)
			s.run(10 * time.Second)
			require.Len(t, matching(s.jobs, "EndReplay"), 1)
			s.run(10 * time.Minute)
			require.Equal(t, []string{"Replay", "EndReplay"}, matching(s.jobs, "Replay", "EndReplay"))
		})
	}
}

func TestVerdictOnOneBuildIsNeverTakenForAnother(t *testing.T) {
	s := inheriting(t)
	s.slowReplay()
	s.replaysAs(replayPasses)
	s.apply("v3", noBake)
	s.until(time.Minute, "the promotion", func() bool { return s.current == "v3" })
	require.Equal(t, "v3 replays 5 of 9 open workflows; the limit left 4 out", s.reach(api.PhaseReady).Replay.Message)
}

func TestReplayBeginsAgainAfterContinueAsNew(t *testing.T) {
	s := inheriting(t)
	s.slowReplay()
	runs := s.runs
	s.continueAsNew()
	s.do(api.CommandProbe, nil)
	require.Equal(t, api.ReasonReplayFailed, s.reach(api.PhaseFailed).Reason)
	require.Greater(t, s.runs, runs)
	require.Empty(t, s.routingWrites())
}
