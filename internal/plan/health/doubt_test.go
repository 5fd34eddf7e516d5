package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

func TestTroubleThatIsOverAlreadyCostsNoTraffic(t *testing.T) {
	for measure, want := range map[api.Measure]Ruling{api.MeasureWorkflows: CarryOn, api.MeasureWorkflowTasks: Retreat} {
		judge, facts := watching(wire.Version{})
		facts.CanGoBack = true
		doubt := &wire.Doubt{Comparison: wire.Comparison{Measure: measure, New: wire.Side{All: of(10, 20), After: of(0, 10)}}}
		assert.Equal(t, want, judge.accuse(doubt, facts), measure)
	}
}

func TestFailingActivitiesGetLongerToComeRight(t *testing.T) {
	for measure, want := range map[api.Measure][]Ruling{api.MeasureWorkflows: {Withdraw}, api.MeasureActivities: {CarryOn, Withdraw}} {
		judge, facts := watching(wire.Version{})
		judge.state.Doubt = &wire.Doubt{Comparison: wire.Comparison{Measure: measure, New: wire.Side{All: of(10, 10)}}, LeftAt: noon}
		found := &wire.Evidence{Comparisons: []wire.Comparison{{Measure: measure, Old: wire.Side{All: of(0, 10)}}}}
		for i, ruling := range want {
			assert.Equal(t, ruling, judge.settle(wire.Traffic{Evidence: found}, noon.Add(time.Duration(6+10*i)*time.Second), facts), measure)
		}
	}
}
