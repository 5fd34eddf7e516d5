package survey_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/survey"
)

func TestChainOfRunsThatNeverEnds(t *testing.T) {
	endless := func(_ *world, run *survey.Workflow) { run.Status = survey.Continued }
	young := func(w *world, run *survey.Workflow) {
		if run.Began.Sub(w.state.Health.Since) < 40*time.Second {
			run.Status = survey.Continued
		}
	}
	for label, c := range map[string]struct {
		perSecond, continuing float64
		harm                  func(*world, *survey.Workflow)
		isWithdrawn           bool
	}{
		"it never continued before":          {1, 0, endless, true},
		"it continued once before":           {1, 0.5, endless, true},
		"on a busy build":                    {200, 0.5, endless, true},
		"it seldom ended before":             {10, 0.99, endless, false},
		"the first are not due to end yet":   {2, 0.9, young, false},
		"nor on a busy build":                {200, 0.9, young, false},
		"it is one workflow that takes long": {1, 0.5, func(_ *world, run *survey.Workflow) { run.Status, run.ID = survey.Continued, "batch" }, false},
	} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			w := newWorld(1, 1, c.perSecond, always(0))
			w.types[0].median, w.types[0].spread, w.types[0].continuing = time.Second, 0.1, c.continuing
			w.pass(2 * time.Minute)
			w.harm = func(run *survey.Workflow) {
				// The probation of a type that never completes lasts all day.
				if run.Began.Sub(w.state.Health.Since) < 10*time.Minute {
					c.harm(w, run)
				}
			}
			require.Equal(t, c.isWithdrawn, w.rollOut(), w.verdict().Message)
			if c.isWithdrawn {
				require.Contains(t, w.verdict().Message, "did not finish within")
			}
		})
	}
}
