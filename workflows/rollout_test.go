package workflows_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
)

// live returns a deployment whose v1 is current, with no write on record.
func live(t *testing.T, setUp ...func(*world)) *sim {
	s := newSim(t, setUp...)
	s.release("v1")
	s.run(time.Second)
	s.writes, s.jobs = nil, nil
	return s
}

func TestFirstBuildSkipsStepsAndBake(t *testing.T) {
	s := newSim(t)
	s.apply("v1", twoSteps)
	require.Less(t, s.until(time.Hour, "Ready", func() bool { return s.status().Phase == api.PhaseReady }), 10*time.Second)
	require.Equal(t, []string{"Ensure v1", "SetCurrent v1"}, s.writes)
}

func TestFirstBuildRampsFromUnversionedWorkers(t *testing.T) {
	s := newSim(t)
	s.outsiders[""] = []string{"orders"}
	s.apply("v1", twoSteps)
	require.Contains(t, s.reach(api.PhaseBaking).Message, "returns the traffic to unversioned workers")
	require.Equal(t, []string{"SetRamp v1 10", "SetRamp v1 50", "SetCurrent v1"}, s.routingWrites())

	s.do(api.CommandAbort, nil)
	s.reach(api.PhaseFailed)
	require.Empty(t, s.current)
}

func TestHoldsAreExactAndTheBakeHoldsThePreviousBuild(t *testing.T) {
	s := live(t)
	s.apply("v2", `"rollout": {"bake": "1h", "steps": [{"percent": 10, "hold": "5m"}, {"percent": 50, "hold": "10m"}]}`, noDelays)
	s.reachRamp("v2", 10)
	status := s.status()
	require.Equal(t, api.ReasonHolding, status.Reason)
	require.Equal(t, "step 1 of 2: 10% on v2 until "+status.Since.Add(5*time.Minute).Format(time.TimeOnly)+" UTC", status.Message)

	s.reach(api.PhaseBaking)
	s.run(55 * time.Minute)
	s.intact("v1")
	s.reach(api.PhaseReady)
	s.untilGone(time.Hour, "v1")

	routed := s.events(api.EventRouted)[1:]
	require.Equal(t, []string{"SetRamp v2 10", "SetRamp v2 50", "SetCurrent v2"}, s.routingWrites())
	require.WithinDuration(t, routed[0].Time.Add(5*time.Minute), routed[1].Time, 100*time.Millisecond)
	require.WithinDuration(t, routed[1].Time.Add(10*time.Minute), routed[2].Time, 100*time.Millisecond)
	require.WithinDuration(t, routed[2].Time.Add(time.Hour), s.events(api.EventReady)[1].Time, 100*time.Millisecond)
}

func TestPromoteEndsAStepAnApprovalAndABake(t *testing.T) {
	s := live(t)
	s.apply("v2", approval)
	s.refused(api.CommandPromote, nil, api.RefusedState, "no traffic yet")
	s.reachRamp("v2", 10)
	s.do(api.CommandPromote, nil)
	s.run(nextDay)
	require.Equal(t, api.ReasonApproval, s.status().Reason, "an approval has no deadline")
	require.Equal(t, float32(50), s.percent)

	s.do(api.CommandPromote, nil)
	require.NotEqual(t, api.PhaseAwaitingPromotion, s.status().Phase, "whoever waits must not read the old phase")
	s.run(time.Second)
	require.Equal(t, api.PhaseBaking, s.status().Phase)
	s.do(api.CommandPromote, nil)
	require.Equal(t, api.PhaseReady, s.status().Phase)
	require.False(t, s.do(api.CommandPromote, nil).Changed)
}

func TestFullPromotionSkipsStepsAndStillWaitsForWorkers(t *testing.T) {
	s := live(t)
	s.apply("v2", approval)
	s.do(api.CommandPromote, `{"full": true}`)
	s.reach(api.PhaseBaking)
	require.Equal(t, []string{"SetCurrent v2"}, s.routingWrites())
}

func TestPauseStopsTheHoldAndTheDeadline(t *testing.T) {
	s := live(t)
	s.apply("v2", twoSteps)
	s.do(api.CommandPause, `{"request": {"by": "ci"}}`)
	s.run(afterLunch)
	require.Equal(t, "paused by ci until `tenure resume orders`", s.status().Message)
	s.refused(api.CommandPromote, nil, api.RefusedState, "paused")

	s.do(api.CommandResume, nil)
	s.reachRamp("v2", 10)
	s.run(2 * time.Minute)
	s.do(api.CommandPause, nil)
	s.run(afterLunch)
	s.do(api.CommandResume, nil)
	require.InDelta(t, 180, s.untilWritten(time.Hour, "SetRamp v2 50").Seconds(), 5)
}

func TestSupersededRolloutLosesItsTrafficAtOnce(t *testing.T) {
	s := live(t)
	first := s.apply("v2", twoSteps)
	s.reachRamp("v2", 10)
	s.apply("v3", runs(settings{Silent: true}))
	s.run(100 * time.Millisecond)
	require.Empty(t, s.ramping)
	require.Equal(t, first.Rollout, s.events(api.EventSuperseded)[0].Rollout)
	require.Empty(t, s.version("v2").Marked)
}

func TestSupersessionAtAnyPointLeavesOnlyTheLastBuild(t *testing.T) {
	for _, after := range []time.Duration{
		0, 15 * time.Millisecond, 35 * time.Millisecond, time.Second, 3 * time.Second, time.Minute, 6 * time.Minute, 16 * time.Minute, time.Hour,
	} {
		t.Run(after.String(), func(t *testing.T) {
			s := live(t)
			s.apply("v2", twoSteps)
			s.run(after)
			s.release("v3", noDelays)
			s.run(afterLunch)
			require.Equal(t, []string{"v3"}, s.builds())
			require.Equal(t, []string{"v3"}, s.computeBuilds())
		})
	}
}

func TestBuildThatCannotRunFailsByTheDeadline(t *testing.T) {
	for label, tc := range map[string]struct {
		settings settings
		phase    api.Phase
		message  string
	}{
		"it crashes":                {settings{Crash: "exit status 3: no database"}, api.PhaseStarting, "v2 has 0 of 1 workers ready: exit status 3: no database"},
		"it never polls":            {settings{Silent: true}, api.PhaseVerifying, `no worker of v2 polls task queue "orders"`},
		"it polls as another build": {settings{PollsAs: "dev"}, api.PhaseVerifying, "(workers have polled as dev)"},
	} {
		t.Run(label, func(t *testing.T) {
			s := live(t)
			applied := s.now
			s.apply("v2", runs(tc.settings))
			s.run(time.Minute)
			require.Equal(t, tc.phase, s.status().Phase)
			require.Contains(t, s.status().Message, tc.message)

			status := s.reach(api.PhaseFailed)
			require.WithinDuration(t, applied.Add(10*time.Minute), status.Since, time.Second)
			require.Equal(t, api.ReasonDeadlineExceeded, status.Reason)
			require.Contains(t, status.Message, tc.message)
			require.Empty(t, s.routingWrites())
			s.untilGone(time.Minute, "v2")
		})
	}
}

func TestDeadlineThatEndsWhileWorkersArePolledFor(t *testing.T) {
	s := live(t)
	s.apply("v2", runs(settings{Silent: true}), `"rollout": {"deadline": "10s"}`)
	s.run(12 * time.Second)
	require.Equal(t, api.ReasonDeadlineExceeded, s.status().Reason)
}

func TestNamedQueueWithoutAPollerGetsNoTraffic(t *testing.T) {
	s := newSim(t)
	s.apply("v1", `"taskQueues": ["orders", "billing"]`)
	require.Contains(t, s.reach(api.PhaseFailed).Message, `no worker of v1 polls task queue "billing"`)
	require.Empty(t, s.routingWrites())
}

func TestRejectedComputeFailsAtOnce(t *testing.T) {
	s := live(t)
	s.failing("Ensure v2", provider.Permanent(errors.New("no such image")))
	s.apply("v2")
	s.run(time.Second)
	require.Equal(t, api.ReasonComputeRejected, s.status().Reason)
	require.Contains(t, s.status().Message, "no such image")
}

func TestProviderFaultIsTriedAgainUntilTheDeadline(t *testing.T) {
	s := live(t)
	s.failing("Ensure v2", errors.New("try later"))
	s.apply("v2")
	s.run(3 * time.Minute)
	require.Equal(t, "starting the workers of v2: try later", s.status().Message)
	s.fail = nil
	s.reach(api.PhaseReady)

	s.failing("Ensure v3", errors.New("try later"))
	s.apply("v3")
	require.Contains(t, s.reach(api.PhaseFailed).Message, "try later")
}

func TestWorkersLostMidRampGetNoMoreTraffic(t *testing.T) {
	s := live(t)
	s.apply("v2", twoSteps)
	s.reachRamp("v2", 10)
	s.run(290 * time.Second)
	s.compute["v2"].Crash = "killed"
	s.reach(api.PhaseFailed)
	require.Equal(t, []string{"SetRamp v2 10", "ClearRamp"}, s.routingWrites())
}

func TestPollOfAWorkerThatHasSinceDiedIsNoProof(t *testing.T) {
	s := live(t)
	s.apply("v2", manual)
	s.reach(api.PhaseAwaitingPromotion)
	s.compute["v2"].Silent, s.compute["v2"].since = true, s.now.Add(time.Second)
	s.run(5 * time.Second)
	s.do(api.CommandPromote, nil)
	s.reach(api.PhaseFailed)
	require.Empty(t, s.routingWrites())
}

func TestListedPollerOfAnExternalBuildIsNoProofOnceItIsOld(t *testing.T) {
	s := live(t)
	s.poll("v2", []string{"orders"})
	s.run(2 * time.Minute)
	s.apply("v2", outside)
	s.reach(api.PhaseFailed)
	require.Empty(t, s.routingWrites())
}

func TestDroppingAQueueNeedsConsent(t *testing.T) {
	for label, queues := range map[string]string{"inherited queues": `"taskQueues": []`, "named queues": `"taskQueues": ["orders"]`} {
		t.Run(label, func(t *testing.T) {
			s := newSim(t, func(w *world) { w.busyQueues = []string{"billing"} })
			s.release("v1", runs(settings{Queues: []string{"orders", "billing"}}))
			s.apply("v2", queues)
			s.reach(api.PhaseBlocked)
			s.run(afterLunch)
			status := s.status()
			require.Equal(t, api.ReasonMissingTaskQueues, status.Reason, "time spent blocked does not count")
			require.Contains(t, status.Message, `task queue "billing"`)
			require.Contains(t, status.Message, "rollout.dropTaskQueues")
			require.Equal(t, "v1", s.current)

			s.release("v2", queues, `"rollout": {"dropTaskQueues": ["billing"]}`)
		})
	}
}

func TestConsentToDropOneQueueCoversNoOther(t *testing.T) {
	s := newSim(t, func(w *world) { w.busyQueues = []string{"billing", "mail"} })
	s.release("v1", runs(settings{Queues: []string{"orders", "billing", "mail"}}))
	s.apply("v2", `"taskQueues": ["orders"]`, `"rollout": {"dropTaskQueues": ["billing"]}`)
	require.Contains(t, s.reach(api.PhaseBlocked).Message, `task queue "mail"`)
}

func TestServerThatFindsAQueueMissingBlocksTheRollout(t *testing.T) {
	s := live(t)
	s.failing("SetCurrent v2", serviceerror.NewFailedPrecondition("proposed current version is missing active task queues"))
	s.apply("v2")
	s.reach(api.PhaseBlocked)
	s.run(afterLunch)
	require.Equal(t, api.ReasonMissingTaskQueues, s.status().Reason)
	s.fail = nil
	s.reach(api.PhaseReady)
}

func TestWaitForPropagationIsBoundedAndReported(t *testing.T) {
	s := live(t)
	s.neverPropagates, s.queuesLag = true, true
	s.apply("v2", noBake)
	s.untilWritten(time.Minute, "SetCurrent v2")
	s.run(10 * time.Second)
	require.Contains(t, s.status().Message, "waiting for Temporal to update every task queue")

	s.run(6 * time.Second)
	status := s.status()
	require.Equal(t, api.PhaseReady, status.Phase)
	require.Contains(t, status.Warnings[0], "has not confirmed that every task queue has the change")
	require.Equal(t, []string{"SetCurrent v2"}, s.routingWrites())

	s.neverPropagates, s.queuesLag = false, false
	s.run(6 * time.Minute)
	require.Empty(t, s.status().Warnings)
}

func TestOnlyAStepThatHoldsWaitsForPropagation(t *testing.T) {
	s := live(t)
	s.neverPropagates, s.queuesLag = true, true
	s.apply("v2", `"rollout": {"steps": [{"percent": 10, "hold": "1s"}, {"percent": 50, "hold": "2s"}]}`)
	s.run(10 * time.Second)
	require.Equal(t, []string{"SetRamp v2 10", "SetRamp v2 50"}, s.routingWrites())
	require.Contains(t, s.status().Message, "waiting for Temporal to update every task queue")
	s.untilWritten(10*time.Second, "SetCurrent v2")
}

func TestPropagationThatTheQueuesConfirmIsOver(t *testing.T) {
	s := live(t)
	s.neverPropagates = true
	s.apply("v2", `"rollout": {"bake": "0s", "steps": [{"percent": 10}, {"percent": 50}]}`)
	s.run(5 * time.Second)
	require.Equal(t, api.PhaseReady, s.status().Phase)
	s.run(time.Hour)
	require.Empty(t, s.status().Warnings)
	require.Len(t, s.events(api.EventWarning), 1)
}

func TestApplyingABuildThatWasReadySkipsStepsAndBake(t *testing.T) {
	s := live(t)
	s.release("v2")
	s.writes = nil
	s.apply("v1", twoSteps)
	s.run(time.Second)
	require.Equal(t, api.PhaseReady, s.status().Phase)
	require.Equal(t, []string{"SetCurrent v1"}, s.writes)
}

func TestReplicasChangeInPlaceAndOtherComputeDoesNot(t *testing.T) {
	s := live(t)
	require.False(t, s.apply("v1").Changed)
	s.refused(api.CommandApply, spec("v1", runs(settings{Image: "other"})), api.RefusedState, "give this build a new buildId")
	s.refused(api.CommandApply, spec("v1", outside), api.RefusedState, "give this build a new buildId")

	require.Equal(t, "changed compute.fake.replicas", s.apply("v1", runs(settings{Image: "v1", Replicas: 3})).Message)
	s.reach(api.PhaseReady)
	require.Equal(t, &api.Workers{Desired: 3, Ready: 3}, s.version("v1").Workers)
	require.Equal(t, []string{"Ensure v1"}, s.writes)
}
