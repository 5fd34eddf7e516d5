package survey_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/survey"
)

// The baseline has had four workflows a second. The target seems to finish only so many, one after another.
func TestQueueIsExcusedByASpikeAndNotByASlowerBuild(t *testing.T) {
	for label, c := range map[string]struct {
		spike       int
		gap         time.Duration
		isWithdrawn bool
	}{
		"a spike, at what visibility shows of the same pace": {400, time.Second / 3, false},
		"a spike, at a quarter of the pace":                  {400, time.Second, true},
		"no spike, at little over half the pace":             {0, 450 * time.Millisecond, true},
	} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			w := newWorld(1, 1, 4, always(0))
			w.types[0].median, w.types[0].spread = 250*time.Millisecond, 0.1
			w.pass(time.Minute)
			free := w.now
			w.harm = func(run *survey.Workflow) {
				if run.Began.After(free) {
					free = run.Began
				}
				free = free.Add(c.gap)
				run.Ended = free
			}
			if w.isBacklogged, w.percent = true, 100; c.spike > 0 {
				// Its traffic is lighter afterwards, so that the queue drains.
				w.perSecond = 2
			}
			for range c.spike {
				w.start(w.types[0], w.now)
			}
			require.Equal(t, c.isWithdrawn, w.rollOut(), w.verdict().Message)
		})
	}
}
