package api_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/input"
)

func TestDefaultsAsPrinted(t *testing.T) {
	printed, err := input.PrintYAML(loadOne(t, processSpec).WithDefaults())
	require.NoError(t, err)
	assert.Equal(t, `apiVersion: tenure/v1
name: orders
buildId: v1
compute:
  process:
    command:
      - ./worker
    replicas: 1
    stopTimeout: 30s
rollout:
  strategy: allAtOnce
  deadline: 10m
  bake: 2m
  probation: 24h
  replay:
    enabled: true
    maxWorkflows: 500
  health:
    enabled: true
    tolerance: 0.05
    slowdown: 10
probe:
  interval: 1h
retire:
  scaleDownAfter: 1h
  deleteAfter: 24h
scale:
  queueDelay: 5s
  draining: 1
  quietAfter: 10m
`, string(printed))
}

func TestDefaultsKeepWhatIsGiven(t *testing.T) {
	spec := ordersSpec(t)
	spec.Rollout.Health.Tolerance, spec.Rollout.Health.Slowdown, spec.Rollout.Probation = new(0.0), new(0.0), duration(time.Hour)
	spec.Rollout.Replay = api.Replay{Enabled: new(false), MaxWorkflows: new(1)}
	spec.Scale = api.Scale{Draining: new(0), QueueDelay: duration(time.Second), QuietAfter: duration(time.Hour)}
	spec.Request = api.Request{ID: "r1", Sequence: new(int64(4))}
	assert.Equal(t, spec, spec.WithDefaults())
}

func TestDefaultStrategy(t *testing.T) {
	for rollout, want := range map[string]api.Strategy{
		"{steps: []}":             api.StrategyAllAtOnce,
		"{steps: [{percent: 5}]}": api.StrategyProgressive,
		"{strategy: manual}":      api.StrategyManual,
	} {
		assert.Equal(t, want, loadOne(t, externalSpec+"rollout: "+rollout).WithDefaults().Rollout.Strategy)
	}
}

func TestRetireDefaultsGiveWay(t *testing.T) {
	for retire, want := range map[string][2]string{
		"{scaleDownAfter: 0}":  {"0s", "24h"},
		"{scaleDownAfter: 2d}": {"48h", "48h"},
		"{deleteAfter: 10m}":   {"10m", "10m"},
		"{deleteAfter: 0}":     {"0s", "0s"},
		"{deleteAfter: 7d}":    {"1h", "168h"},
	} {
		got := loadOne(t, externalSpec+"retire: "+retire).WithDefaults().Retire
		assert.Equal(t, want, [2]string{got.ScaleDownAfter.String(), got.DeleteAfter.String()}, retire)
	}
}

func TestWithDefaultsSharesNoMemory(t *testing.T) {
	spec := ordersSpec(t)
	spec.Request = api.Request{IfRevision: new(int64(1)), Sequence: new(int64(1))}
	before, err := json.Marshal(spec)
	require.NoError(t, err)

	c := spec.WithDefaults()
	c.TaskQueues[0], c.Rollout.DropTaskQueues[0] = "x", "x"
	c.Compute.Settings[2] = 'x'
	c.Rollout.Steps[0].Percent = 9
	*c.Rollout.Health.Enabled = true
	*c.Request.IfRevision, *c.Request.Sequence = 9, 9
	for _, d := range []*api.Duration{c.Rollout.Deadline, c.Rollout.Bake, c.Probe.Interval, c.Retire.ScaleDownAfter, c.Retire.DeleteAfter} {
		*d = 9
	}

	after, err := json.Marshal(spec)
	require.NoError(t, err)
	assert.Equal(t, string(before), string(after))
}

func TestPrintedTextStaysTextForOtherYAMLReaders(t *testing.T) {
	printed, err := input.PrintYAML(loadOne(t, externalSpec+"taskQueues: [no, On, 1.10, 10:30, orders]"))
	require.NoError(t, err)
	assert.Contains(t, string(printed), "  - \"no\"\n  - \"On\"\n  - \"1.10\"\n  - \"10:30\"\n  - orders\n")
}
