package survey_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/survey"
)

var (
	rollouts  = flag.Int("equal.rollouts", 0, "how many rollouts each cell of the whole table has, apart from the dear ones; 0 plays a few cells")
	firstSeed = flag.Uint64("equal.seed", 1, "the seed of each cell's first rollout")
)

func always(share float64) func(*rand.Rand) float64 { return func(*rand.Rand) float64 { return share } }

// assorted has most types fail seldom, some often, and a few always.
func assorted(r *rand.Rand) float64 {
	return []float64{0, 0, 0, 0.001, 0.01, 0.01, 0.05, 0.1, 0.3, 0.6, 1}[r.IntN(11)]
}

type cell struct {
	types     int
	perSecond float64
	// failing is negative for assorted types.
	failing float64
	// cost divides the number of rollouts.
	cost int
}

// play gives every second rollout steps, and the baseline a record of 20, 200 or 2,000 workflows in turn, or of as many seconds if that is more.
func (c cell) play(seed uint64) (lost bool, message string) {
	failing := always(c.failing)
	if c.failing < 0 {
		failing = assorted
	}
	w := newWorld(seed, c.types, c.perSecond, failing)
	w.pass(time.Duration(min([]float64{20, 200, 2000}[seed%3]/min(1, c.perSecond), 60000/c.perSecond) * float64(time.Second)))
	lost = w.rollOut([][]float32{nil, {25, 50, 75}}[seed%2]...)
	return lost, w.verdict().Message
}

func TestEqualBuildsSeldomLoseTheirTraffic(t *testing.T) {
	n, cells := 400, []cell{{1, 1, 0.3, 1}, {1, 0.01, 0.1, 1}, {10, 0.1, -1, 10}, {200, 0.01, -1, 50}, {200, 10, -1, 100}}
	if *rollouts > 0 {
		n, cells = *rollouts, nil
		for perSecond, cost := range map[float64]int{0.01: 1, 0.1: 1, 1: 2, 10: 8} {
			for _, failing := range []float64{0.02, 0.1, 0.3, 0.6} {
				cells = append(cells, cell{1, perSecond, failing, cost})
			}
			cells = append(cells, cell{10, perSecond, -1, 4}, cell{200, perSecond, -1, 8})
		}
		cells = append(cells, cell{1, 1000, 0.1, 40}, cell{10, 1000, -1, 40}, cell{200, 1000, -1, 40})
	}
	for _, c := range cells {
		t.Run(fmt.Sprintf("%d types at %g a second failing %g", c.types, c.perSecond, c.failing), func(t *testing.T) {
			t.Parallel()
			played, withdrawn := n/c.cost, 0
			for i := range uint64(played) {
				if lost, message := c.play(*firstSeed + i); lost {
					withdrawn++
					t.Logf("seed %d: %s", *firstSeed+i, message)
				}
			}
			t.Logf("%d of %d were withdrawn", withdrawn, played)
			assert.Less(t, float64(withdrawn)/float64(played), 0.005)
		})
	}
}

// A uniform sample would need 100,000 workflows to show the rare type five times.
func TestRareTypeIsFoundInABusyDeploymentWithinTheBudget(t *testing.T) {
	for harm, change := range map[string]func(*survey.Workflow){
		"failed or timed out": func(run *survey.Workflow) { run.Status = survey.Failed },
		"did not finish":      func(run *survey.Workflow) { run.Ended = run.Began.Add(forEver) },
	} {
		t.Run(harm, func(t *testing.T) {
			t.Parallel()
			w := newWorld(1, 200, 1000, always(0.01))
			rare, sleepers := &workType{name: "Refund", upTo: w.types[199].upTo * 1.00005, median: 100 * time.Millisecond}, w.types[3]
			w.types, sleepers.median = append(w.types, rare), forEver
			for range 200 {
				w.start(rare, noon)
			}
			for range 1_000_000 {
				w.start(sleepers, noon)
			}
			w.pass(time.Minute)
			harmed := 0
			w.harm = func(run *survey.Workflow) {
				if run.Type == rare.name {
					change(run)
				}
			}
			began := w.now
			require.True(t, w.rollOut())
			for _, run := range rare.runs {
				if run.Version == "orders:v2" && (run.Status == survey.Failed || w.now.Sub(run.Began) > 30*time.Second) {
					harmed++
				}
			}
			require.Contains(t, w.verdict().Message, `"Refund" workflows `+harm)
			require.LessOrEqual(t, harmed, 5)
			t.Logf("%d harmed in %s, with %.1f calls a second", harmed, w.now.Sub(began), float64(w.calls)/w.now.Sub(began).Seconds())
		})
	}
}
