package health

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

func of(failed, total int64) api.Sample { return api.Sample{Failed: failed, Total: total} }

func TestWhenABuildIsWorse(t *testing.T) {
	none := api.Sample{}
	for name, c := range map[string]struct {
		next, old, record       api.Sample
		types                   int
		measure                 api.Measure
		isNew, isMinor, isWorse bool
	}{
		"three of three, against a short record":       {next: of(3, 3), old: of(0, 9), record: of(0, 15), isWorse: true},
		"one bad input, sent twice":                    {next: of(2, 2), record: of(0, 1e6)},
		"three among many that went well":              {next: of(3, 10), record: of(0, 1000)},
		"four among many that went well":               {next: of(4, 10), record: of(0, 1000), isWorse: true},
		"a rare type among 200":                        {next: of(4, 4), record: of(0, 200), types: 200, isWorse: true},
		"a rare type among 200, half of it":            {next: of(5, 10), record: of(0, 200), types: 200, isWorse: true},
		"what is enough for one type is not for 200":   {next: of(3, 3), record: of(0, 30), types: 200},
		"within the tolerance":                         {next: of(700, 10000), old: of(300, 10000), record: none},
		"a fifth against a hundredth":                  {next: of(20, 100), record: of(6, 600), isWorse: true},
		"very many, against a thin record":             {next: of(2013, 19500), record: of(1, 64)},
		"it always failed":                             {next: of(50, 50), record: of(200, 200)},
		"the baseline fails too, unlike before":        {next: of(10, 10), old: of(28, 30), record: of(0, 1000)},
		"one failure on the baseline excuses nothing":  {next: of(5, 5), old: of(1, 3), record: of(20, 1000), isWorse: true},
		"everything fails, and nothing is on record":   {next: of(13, 13), isWorse: true},
		"one type of many fails, and is not on record": {next: of(50, 50), isMinor: true},
		"half fails, and nothing is on record":         {next: of(50, 100)},
		"a type that the baseline never ran":           {next: of(50, 50), isNew: true},
		"late, where the baseline never was":           {next: of(30, 100), record: of(0, 1000), measure: api.MeasureDuration, isWorse: true},
		"late, where the baseline often is":            {next: of(700, 1000), record: of(400, 1000), measure: api.MeasureDuration},
	} {
		comparison := wire.Comparison{Type: "T", Measure: c.measure, New: wire.Side{All: c.next}, Old: wire.Side{All: c.old}, Record: c.record, IsNew: c.isNew, IsMinor: c.isMinor}
		assert.Equal(t, c.isWorse, scale{types: c.types}.weigh(comparison).isWorse, name)
	}
}

func TestToleranceOfATypeHoldsForItAlone(t *testing.T) {
	s := scale{policy: api.Health{Types: map[string]api.TypePolicy{"Flaky": {Tolerance: new(0.5)}}}}
	for name, isWorse := range map[string]bool{"Flaky": false, "Order": true} {
		assert.Equal(t, isWorse, s.weigh(wire.Comparison{Type: name, New: wire.Side{All: of(40, 100)}, Record: of(0, 100)}).isWorse)
	}
}

func TestLikelihoodRatioAveragesOneBetweenEqualBuilds(t *testing.T) {
	const next, old = 12, 30
	for _, failures := range []int64{1, 5, 20} {
		mean := 0.0
		for k := int64(0); k <= min(failures, next); k++ {
			chance := math.Exp(logChoose(next, k) + logChoose(old, failures-k) - logChoose(next+old, failures))
			mean += chance * likelihoodRatio(of(k, next), of(failures-k, old))
		}
		assert.InDelta(t, 1, mean, 1e-9)
	}
}

func TestLastMinuteAloneCanMakeABuildWorse(t *testing.T) {
	c := wire.Comparison{New: wire.Side{All: of(30, 3000)}, Record: of(0, 1000)}
	assert.False(t, scale{}.weigh(c).isWorse)
	c.New.Lately = of(30, 60)
	assert.True(t, scale{}.weigh(c).isWorse)
}

func TestTypeThatLooksWorseIsNotProven(t *testing.T) {
	found := &wire.Evidence{
		Proof:       wire.Proof{Proven: []string{"Order", "Refund"}},
		Comparisons: []wire.Comparison{{Type: "Refund", New: wire.Side{All: of(3, 20)}, Record: of(0, 100)}},
	}
	assert.Equal(t, []string{"Order"}, scale{}.proven(found))
}
