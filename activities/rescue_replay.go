package activities

import (
	"context"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/replay"
)

// rescueReplayTime leaves a job half of its time for the moves.
const rescueReplayTime = rescueTime / 2

// awaitsReplay reports whether a workflow must be tried on the destination before it may be moved there.
func (r *rescuer) awaitsReplay(w *wire.Stranded) bool {
	return r.req.Replay != nil && w.Step == wire.StepFound && w.Tie != "" && !w.WasTried
}

// replayFirst finds those of a job's workflows that the destination would break. If it could check none at all, it says why.
func (a *activities) replayFirst(ctx context.Context, r *rescuer) (obstacle string) {
	var workflows []replay.Workflow
	for i := range r.req.Workflows {
		if w := &r.req.Workflows[i]; r.awaitsReplay(w) {
			workflows, w.WasTried = append(workflows, replay.Workflow{ID: string(w.ID), RunID: w.RunID}), true
		}
	}
	if len(workflows) == 0 {
		return ""
	}
	// Without them, each pool gets an extra worker.
	queues, _, _ := r.queues(ctx, r.req.Deployment, r.req.To, false)
	destination, names := *r.req.Replay, withWorkflowTasks(queues)
	if len(names) == 0 {
		destination.Queues, names = nil, []string{""}
	}
	destination.Patience = min(destination.Patience, rescueReplayTime*2/3-time.Second)
	extras := extraWorkers{a, r.req.Deployment, r.req.Serial, names}
	findings := replay.Trial{Source: Histories{a.temporal}, Build: extras.of(ctx, destination), Limit: rescueReplayTime}.Run(ctx, workflows)
	for _, f := range findings {
		if f.Outcome == replay.Broken {
			r.breaks[f.ID] = report.LeftAlone(r.req.To, f.Break())
		}
	}
	if slices.ContainsFunc(findings, func(f replay.Finding) bool { return f.Outcome != replay.NotChecked }) {
		return ""
	}
	return findings[0].Message
}
