package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/wire"
)

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

func watching(v wire.Version) (*Judge, *Facts) {
	s := wire.New("orders", noon)
	return Load(s, effects.Load(s, noon, false, false)), &Facts{Spec: new(wire.Policy(nil)), Target: &v}
}

func TestWorkersThatKeepDyingFailAndOnesThatComeBackDoNot(t *testing.T) {
	// Each character is a look, three seconds after the last: x a crashed worker, _ one
	// that is starting, + one that has just come up, U one that has stayed up, ? an error.
	for looks, want := range map[string]api.Verdict{
		"UUU": api.VerdictPass, "xxxxx": api.VerdictUnknown, "xxxxxx": api.VerdictFail, "x++x+x": api.VerdictFail,
		"xxx++": api.VerdictUnknown, "xxx++Uxxx": api.VerdictUnknown, "xxx++U": api.VerdictPass, "xxx???xxx": api.VerdictUnknown,
		"________________": api.VerdictUnknown, "_____________________": api.VerdictFail,
	} {
		judge, facts := watching(wire.Version{Setup: wire.Setup{Runs: true}})
		var got api.Verdict
		for _, look := range looks {
			judge.fx.Now = judge.fx.Now.Add(3 * time.Second)
			got = judge.judgeWorkers(map[rune]wire.Liveness{
				'x': {Compute: &wire.Compute{Desired: 1, Problem: "exit status 1"}}, '_': {Compute: &wire.Compute{Desired: 1}},
				'+': {Compute: &wire.Compute{Desired: 1, Ready: 1, ReadySince: judge.fx.Now}}, 'U': {Compute: &wire.Compute{Desired: 1, Ready: 1}},
				'?': {Error: "down"},
			}[look], judge.fx.Now, facts).Verdict
		}
		assert.Equal(t, want, got, looks)
	}
}

func TestWhichBacklogIsStalled(t *testing.T) {
	workflows, activities := wire.QueueID{Name: "q", Type: wire.WorkflowTasks}, wire.QueueID{Name: "q", Type: "activity"}
	standing, external, onDemand := wire.Version{Setup: wire.Setup{Runs: true}}, wire.Version{}, wire.Version{Setup: wire.Setup{Runs: true}, OnDemand: true}
	for name, c := range map[string]struct {
		v       wire.Version
		queues  []wire.QueueActivity
		stalled bool
	}{
		"young":                         {standing, []wire.QueueActivity{{QueueID: workflows, Waiting: 19 * time.Second}}, false},
		"old, and being taken from":     {standing, []wire.QueueActivity{{QueueID: workflows, Waiting: time.Hour, Polled: true, JustPolled: true}}, false},
		"old, and nobody polls":         {standing, []wire.QueueActivity{{QueueID: workflows, Waiting: time.Minute}}, true},
		"it may be the current build's": {standing, []wire.QueueActivity{{QueueID: workflows, Waiting: time.Minute, Polled: true}}, false},
		"all activity slots are taken":  {standing, []wire.QueueActivity{{QueueID: activities, Waiting: time.Hour}}, false},
		"external, polls for workflows": {external, []wire.QueueActivity{{QueueID: activities, Waiting: time.Hour}, {QueueID: workflows, Polled: true}}, false},
		"external, sends heartbeats":    {external, []wire.QueueActivity{{QueueID: activities, Waiting: time.Hour, Beating: true}}, false},
		"external, shows no life":       {external, []wire.QueueActivity{{QueueID: activities, Waiting: time.Hour}}, true},
		"on demand, a cold start":       {onDemand, []wire.QueueActivity{{QueueID: workflows, Waiting: time.Minute}}, false},
		"on demand, and never starts":   {onDemand, []wire.QueueActivity{{QueueID: workflows, Waiting: 3 * time.Minute}}, true},
	} {
		assert.Equal(t, c.stalled, isStalled(c.queues[0], c.queues, &Facts{Target: &c.v}), name)
	}
}

func TestSampledMeasureMustBeWorseTwiceInARow(t *testing.T) {
	judge, facts := watching(wire.Version{})
	bad := &wire.Evidence{Comparisons: []wire.Comparison{{Measure: api.MeasureActivities, New: wire.Side{All: of(10, 10)}, Record: of(0, 40)}}}
	var accused []bool
	for _, found := range []*wire.Evidence{bad, {}, bad, bad} {
		accused = append(accused, judge.assess(wire.Traffic{Evidence: found}, facts).accusation != nil)
	}
	assert.Equal(t, []bool{false, false, false, true}, accused)
}

func TestLookOfAnOlderReplicaIsNoEvidence(t *testing.T) {
	judge, facts := watching(wire.Version{})
	judge.TakeLook(&wire.Job{Started: noon}, wire.Result{Traffic: wire.Traffic{Closed: 40}}, facts)
	assert.Equal(t, api.VerdictUnknown, judge.state.Findings[0].Verdict)
}
