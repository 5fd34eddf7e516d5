package survey

import (
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// attemptsPerActivity allows for the retries of one activity, which fail together.
	attemptsPerActivity = 10
	// fewestFailedAttempts is more than one activity makes in a minute under Temporal's default retry policy.
	fewestFailedAttempts = 8
	// heartbeatTime is how long a worker takes to report a task.
	heartbeatTime = 65 * time.Second
	// allActivities stands in for the workflow types of a build that has none.
	allActivities = "activities"
)

// TaskCounts are the activity tasks that a build's workers report in their heartbeats: since they started, and since the heartbeat before.
type TaskCounts struct{ Ever, Lately api.Sample }

// OfTasks is the survey of a build that runs no workflows. It is judged in total, since heartbeats name no type.
// The baseline's workers are older than the rollout, so what they have counted at the first look is its record.
func OfTasks(req *wire.HealthRequest, next, old TaskCounts) wire.Traffic {
	record, base := req.Record, req.Base
	if req.WantRecord {
		record, base.Old = old.Ever, old.Ever
	}
	c := wire.Comparison{Measure: api.MeasureActivities, Record: record, Ripe: heartbeatTime}
	c.New, c.Old = sideOfTasks(req, next, base.New), sideOfTasks(req, old, base.Old)
	if c.Old.All.Total == 0 && req.Doubt == nil {
		// The baseline has sent no heartbeat since the rollout began, so its last one has to say how it fares.
		c.Old = sideOfTasks(req, TaskCounts{old.Lately, old.Lately}, api.Sample{})
	}
	tasks := c.New.All.Total

	// Where a build fails most of its tasks, each counts. Otherwise the failures may all be those of a few activities.
	raised := c
	if req.Doubt != nil {
		raised = req.Doubt.Comparison
	}
	if failed := raised.New.All.Failed; 2*failed <= raised.New.All.Total || failed < fewestFailedAttempts && req.Doubt == nil {
		for _, sample := range []*api.Sample{&c.New.All, &c.New.Lately, &c.New.After, &c.Old.All, &c.Old.Lately, &c.Old.After, &c.Record} {
			*sample = api.Sample{Failed: sample.Failed / attemptsPerActivity, Total: sample.Total / attemptsPerActivity}
		}
	}

	found := &wire.Evidence{OnlyActivities: true, TypeCount: 1}
	if c.New.All.Failed > 0 || req.Doubt != nil {
		found.Comparisons = []wire.Comparison{c}
	}
	if tasks >= enoughRuns && 2*next.Ever.Failed <= next.Ever.Total {
		found.Proof.Proven = []string{allActivities}
	}
	return wire.Traffic{Evidence: found, Closed: tasks, New: wire.Measures{Activities: next.Ever}, Old: wire.Measures{Activities: old.Ever}}
}

func sideOfTasks(req *wire.HealthRequest, counts TaskCounts, base api.Sample) (side wire.Side) {
	// Totals fall when Temporal forgets a worker that has ended.
	side.All.Total = max(0, counts.Ever.Total-base.Total)
	side.All.Failed = min(side.All.Total, max(0, counts.Ever.Failed-base.Failed))
	switch {
	case side.All.Failed == 0:
	case counts.Lately.Failed > 0:
		side.First, side.Last = req.Now(), req.Now()
	default:
		side.After = counts.Lately
	}
	return side
}
