package api_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

func TestGateAndHealthWithTheirDefaults(t *testing.T) {
	spec := loadOne(t, externalSpec+`rollout:
  gate: {workflow: Smoke, input: {token: {secret: key}, n: 1}}
  health:
    tolerance: 10%
    checks: [{workflow: Canary}, {prometheus: up, min: 1}]
`).WithDefaults()
	assert.Equal(t, &api.Gate{Workflow: "Smoke", Input: []byte(`{"n":1,"token":{"secret":"key"}}`), Timeout: duration(5 * time.Minute)}, spec.Rollout.Gate)
	assert.Equal(t, api.Health{Enabled: new(true), Tolerance: new(0.1), Slowdown: new(10.0), Checks: []api.Check{
		{Workflow: "Canary", Timeout: duration(time.Minute)}, {Prometheus: "up", Min: new(1.0)},
	}}, spec.Rollout.Health)
	requireRoundTrips(t, spec)
}

func TestRescueArgument(t *testing.T) {
	rescue, err := api.Decode[api.Rescue]([]byte(`{"from": "v2", "mode": "Move", "query": "WorkflowId IN ('a)', 'b\\'(')"}`))
	require.NoError(t, err)
	assert.Equal(t, api.RescueMove, rescue.Mode)
	for argument, want := range map[string][2]string{
		`{"mode": "move"}`: {"0 from", "is required"},
		`{"from": "v2"}`:   {"0 mode", "move or reset"},
		`{"from": "v2", "to": "v2", "mode": "move"}`:              {"0 to", "name another"},
		`{"from": "v2", "mode": "move", "query": "a=1) OR (b=2"}`: {"0 query", "did not open"},
		`{"from": "v2", "mode": "move", "query": "a='1"}`:         {"0 query", "open"},
	} {
		_, err := api.Decode[api.Rescue]([]byte(argument))
		requireFault(t, err, want[0], want[1])
	}
}

func TestPolicyOfOneTypeTakesThePlaceOfTheRest(t *testing.T) {
	spec := loadOne(t, processSpec+"rollout: {health: {slowdown: 3, types: {Backfill: {slowdown: 0}, billing.Charge: {tolerance: 20%}}}}").WithDefaults()
	health := spec.Rollout.Health
	assert.Equal(t, []float64{3, 0, 3}, []float64{health.SlowdownOf("Order"), health.SlowdownOf("Backfill"), health.SlowdownOf("billing.Charge")})
	assert.Equal(t, []float64{0.05, 0.05, 0.2}, []float64{health.ToleranceOf("Order"), health.ToleranceOf("Backfill"), health.ToleranceOf("billing.Charge")})
	requireRoundTrips(t, spec)
}

func TestNoBakeMeansNoProbationUnlessOneIsGiven(t *testing.T) {
	for rollout, want := range map[string]time.Duration{"{}": 24 * time.Hour, "{bake: 0s}": 0, "{bake: 0s, probation: 1h}": time.Hour} {
		assert.Equal(t, want, loadOne(t, processSpec+"rollout: "+rollout).WithDefaults().Rollout.Probation.Value(), rollout)
	}
}

func TestStepMayBeZeroPercent(t *testing.T) {
	spec := loadOne(t, processSpec+"rollout: {steps: [{percent: 0, approve: true}, {percent: 10}]}").WithDefaults()
	assert.Equal(t, []api.Step{{Approve: true}, {Percent: 10}}, spec.Rollout.Steps)
	requireRoundTrips(t, spec)
}

func TestFaultInTheSettingsOfATypeNamesItOnOneLine(t *testing.T) {
	for types, want := range map[string]string{
		`{"Back*": {"slowdown": 0}}`:  `rollout.health.types: has the name "Back*", and takes no patterns`,
		`{"a\nb": {"slowdown": 0.5}}`: `"rollout.health.types.a\nb.slowdown": `,
	} {
		_, err := api.Decode[api.Spec]([]byte(`{"name": "orders", "buildId": "v1", "compute": {"external": {}}, "rollout": {"health": {"types": ` + types + `}}}`))
		require.ErrorContains(t, err, want)
	}
}
