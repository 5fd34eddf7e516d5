package workflows_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	workerpb "go.temporal.io/api/worker/v1"

	"github.com/tenure/tenure/api"
)

var policies = map[string]string{"all at once": `"rollout": {}`, "in steps": steps("{}")}

// mixed is a deployment on v1 that has run 200 workflows of each type of the mix, and has one a second now.
func mixed(t *testing.T, mix ...flow) *sim {
	t.Helper()
	s := live(t)
	for _, f := range append(mix, flow{name: "Order"}) {
		for range 200 {
			s.startFlow(f)
		}
	}
	s.run(10 * time.Minute)
	s.mix, s.traffic, s.writes = mix, 1, nil
	s.run(time.Minute)
	return s
}

func (s *sim) v2HasTraffic() bool { return s.current == "v2" || s.ramping == "v2" }

// exposure returns for how long v2 has traffic, from now or from its first.
func (s *sim) exposure() time.Duration {
	s.t.Helper()
	s.until(time.Minute, "v2 has traffic", s.v2HasTraffic)
	return s.until(time.Hour, "v2 has lost its traffic", func() bool { return !s.v2HasTraffic() })
}

func (s *sim) typeStatus(name string) api.TypeStatus {
	s.t.Helper()
	for _, each := range s.status().Health.Types {
		if each.Type == name {
			return each
		}
	}
	require.Fail(s.t, "the status lacks the type "+name)
	return api.TypeStatus{}
}

func TestBuildThatHarmsMostWorkflowsLosesItsTrafficWithinAMinute(t *testing.T) {
	t.Parallel()
	for label, c := range map[string]struct {
		v2      settings
		message string
	}{
		"hangs":              {settings{Bug: hangs}, `"Order" workflows did not finish within 30s on v2`},
		"takes 40 s more":    {settings{Slower: 40 * time.Second}, "add `types: {\"Order\": {slowdown: 0}}` under rollout.health"},
		"continues for ever": {settings{Bug: loops}, "did not finish within"},
		"cancels itself":     {settings{Bug: cancels}, "failed or timed out"},
		"fails after 20 s":   {settings{Bug: fails, Slower: 20 * time.Second}, "failed or timed out"},
		"fails every other":  {settings{Bug: fails, Every: 2}, "with the traffic back on v1, 0 of"},
	} {
		for manner, policy := range policies {
			t.Run(label+" "+manner, func(t *testing.T) {
				t.Parallel()
				s := mixed(t)
				s.apply("v2", runs(c.v2), policy)
				require.Less(t, s.exposure(), time.Minute)
				status := s.withdrawn(c.message)
				require.Equal(t, api.VerdictFail, s.typeStatus("Order").Verdict)
				require.NotEmpty(t, status.Health.Examples)
				require.False(t, s.v2HasTraffic())
				require.Len(t, matching(s.routingWrites(), "SetRamp v2 25", "SetCurrent v2"), 1, "it had traffic once")
			})
		}
	}
}

func TestRareTypeIsJudgedByItself(t *testing.T) {
	t.Parallel()
	for _, harm := range []bug{fails, panics, activityFails} {
		for manner, policy := range policies {
			t.Run(string(harm)+" "+manner, func(t *testing.T) {
				t.Parallel()
				s := mixed(t, flow{name: "Refund", every: 25})
				s.watch()
				s.apply("v2", runs(settings{Bug: harm, Only: "Refund"}), policy)
				s.exposure()
				require.LessOrEqual(t, s.compute["v2"].served, 5)
				s.withdrawn(`"Refund" workflows`)
				require.Equal(t, api.VerdictPass, s.typeStatus("Order").Verdict)
			})
		}
	}
}

func TestBuildThatFailsEachOfManyTypesOnceIsWithdrawn(t *testing.T) {
	t.Parallel()
	for _, harm := range []bug{fails, hangs, panics} {
		t.Run(string(harm), func(t *testing.T) {
			t.Parallel()
			s := live(t)
			startEach := func(n int) {
				for i := range n {
					s.startFlow(flow{name: fmt.Sprint("Type", i)})
				}
			}
			for range 4 {
				startEach(100)
			}
			s.run(time.Minute)
			s.apply("v2", runs(settings{Bug: harm}))
			s.reach(api.PhaseBaking)
			startEach(30)
			require.Less(t, s.exposure(), time.Minute)
			s.withdrawn(" workflows ")
		})
	}
}

func TestBuildThatGoesBadAfterALongCalmIsWithdrawnSoon(t *testing.T) {
	t.Parallel()
	s := mixed(t)
	s.apply("v2", `"rollout": {"bake": "1h"}`)
	s.run(15 * time.Minute)
	s.compute["v2"].Bug = fails
	require.Less(t, s.exposure(), 75*time.Second)
	s.withdrawn("failed or timed out")
}

func TestGoodBuildKeepsItsTrafficWhateverTheMix(t *testing.T) {
	t.Parallel()
	broken, long := flow{name: "Broken", every: 50, fails: true}, flow{name: "Subscription", every: 3, takes: 72 * time.Hour}
	for label, c := range map[string]struct{ before, after []flow }{
		"a type that always failed floods in": {[]flow{broken}, []flow{{name: "Broken", every: 1, fails: true}}},
		"a type waits for days":               {[]flow{long}, []flow{long}},
		"a type waits for days half the time": {[]flow{{name: "Order", every: 2, takes: long.takes}}, []flow{{name: "Order", every: 2, takes: long.takes}}},
		"a slow type floods in":               {[]flow{{name: "Report", every: 50, takes: time.Minute}}, []flow{{name: "Report", every: 1, takes: time.Minute}}},
		"a new type waits":                    {nil, []flow{long}},
		"a new type fails":                    {nil, []flow{{name: "Broken", every: 4, fails: true}}},
	} {
		for manner, policy := range policies {
			t.Run(label+" "+manner, func(t *testing.T) {
				t.Parallel()
				s := mixed(t, c.before...)
				s.watch()
				s.apply("v2", policy)
				s.mix = c.after
				s.reach(api.PhaseReady)
				s.run(3 * time.Minute)
				require.Equal(t, api.PhaseReady, s.status().Phase)
				require.Empty(t, matching(s.writes, "SetCurrent v1", "ClearRamp"))
			})
		}
	}
}

func TestPassIsNeverSaidOfABuildThatFailsMostOfItsWork(t *testing.T) {
	t.Parallel()
	s := busy(t, settings{Bug: fails})
	s.release("v2", runs(settings{Image: "v2", Bug: fails}))
	health := s.status().Health
	require.Equal(t, api.VerdictNotEnoughEvidence, health.Verdict)
	require.Contains(t, health.Message, "a build that fails most of its work does not pass")
	require.Equal(t, api.VerdictNotEnoughEvidence, s.typeStatus("Order").Verdict)
}

func TestAFewSecondsMoreAreShownAndPass(t *testing.T) {
	t.Parallel()
	s := mixed(t)
	s.release("v2", runs(settings{Slower: 5 * time.Second}))
	order := s.typeStatus("Order")
	require.Equal(t, api.VerdictPass, order.Verdict)
	require.Equal(t, `"Order" workflows usually take 5s on v2, against 1ms on v1`, order.Message)
}

func TestSlowdownOnPurposeIsAllowedForItsTypeAlone(t *testing.T) {
	t.Parallel()
	policy := `"rollout": {"health": {"types": {"Backfill": {"slowdown": 0}}}}`
	s := mixed(t, flow{name: "Backfill", every: 2})
	s.release("v2", runs(settings{Slower: time.Minute, Only: "Backfill"}), policy)
	s.apply("v3", runs(settings{Slower: time.Minute}), policy)
	require.Contains(t, s.reach(api.PhaseFailed).Message, `"Order" workflows did not finish`)
}

func TestShortBakeWaitsForWorkflowsThatMayBeHanging(t *testing.T) {
	t.Parallel()
	s := mixed(t)
	s.apply("v2", runs(settings{Bug: hangs}), `"rollout": {"bake": "15s", "probation": "0s"}`)
	s.withdrawn("did not finish")
	require.Len(t, s.events(api.EventReady), 1)
}

func TestQueueingUnderMoreWorkThanBeforeIsNotLateness(t *testing.T) {
	t.Parallel()
	for label, finishesEach := range map[string]bool{"it does as much as v1 did": true, "it has all but stopped": false} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			s := mixed(t)
			s.apply("v2", runs(settings{Bug: map[bool]bug{false: hangs}[finishesEach]}))
			s.reach(api.PhaseBaking)
			for i := range 200 {
				s.startFlow(flow{name: "Order", takes: time.Duration(i) * 400 * time.Millisecond})
			}
			s.backlog["v2"], s.isDispatching = 10*time.Second, true
			s.run(80 * time.Second)
			delete(s.backlog, "v2")
			if !finishesEach {
				s.withdrawn("did not finish")
				return
			}
			s.reach(api.PhaseReady)
			require.Equal(t, []string{"SetCurrent v2"}, s.routingWrites())
		})
	}
}

func TestQuietBuildWithOnlyActivitiesIsJudged(t *testing.T) {
	t.Parallel()
	for failed, isWithdrawn := range map[int32]bool{7: false, 12: true} {
		activitiesOnly := runs(settings{Queues: []string{"mail-activities"}})
		s := newSim(t)
		s.release("v1", activitiesOnly)
		s.activitySlots = map[string]*workerpb.WorkerSlotsInfo{"v1": {TotalProcessedTasks: 20}, "v2": {}}
		s.apply("v2", activitiesOnly)
		s.reach(api.PhaseBaking)
		s.run(time.Minute)
		s.activitySlots["v2"] = &workerpb.WorkerSlotsInfo{TotalProcessedTasks: failed, TotalFailedTasks: failed, LastIntervalProcessedTasks: failed, LastIntervalFailureTasks: failed}
		if isWithdrawn {
			s.withdrawn("12 of 12 activity tasks failed on v2, against 0 of 20 on v1")
		} else {
			// So many are the retries of one activity.
			s.reach(api.PhaseReady)
		}
	}
}

func TestWithdrawalForSeveralSlowTypesNamesThem(t *testing.T) {
	t.Parallel()
	s := mixed(t, flow{name: "Refund", every: 2}, flow{name: "Invoice", every: 3})
	s.traffic = 0
	s.apply("v2", runs(settings{Slower: time.Minute}))
	s.reach(api.PhaseBaking)
	for _, name := range []string{"Order", "Refund", "Invoice"} {
		s.startSome(2, flow{name: name})
	}
	message := s.reach(api.PhaseFailed).Message
	require.Regexp(t, `workflows of the types "\w+", "\w+".* did not finish in time`, message)
	require.Regexp(t, `types: {"\w+": {slowdown: 0}, "\w+": {slowdown: 0}`, message)
}
