package survey

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRescuedWorkflowsDoNotLengthenTheUsualTime(t *testing.T) {
	var workflows []Workflow
	for i := range 20 {
		w := Workflow{RunID: fmt.Sprint(i), Type: "Order", Status: Completed, Ended: time.Time{}.Add(time.Second)}
		if w.WasMoved = i >= 5; w.WasMoved {
			w.Ended = w.Ended.Add(time.Minute)
		}
		workflows = append(workflows, w)
	}
	all := census{}
	all.add(workflows)
	require.Equal(t, usualTime{typical: time.Second, long: time.Second, isKnown: true}, usualTimeOf(all.of("Order").durations))
	require.EqualValues(t, 20, all.of("Order").tally.Total())
}
