package activities

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/health"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/survey"
)

const (
	healthTime = 45 * time.Second
	// backlogTime is how long a task must have waited for its queue to count as backed up.
	backlogTime = 5 * time.Second
)

// checkHealth gathers the evidence on a build that has traffic. It judges nothing.
func (a *activities) checkHealth(ctx context.Context, req wire.HealthRequest) (traffic wire.Traffic, _ error) {
	ctx, cancel := context.WithTimeout(ctx, healthTime)
	defer cancel()
	loads, _, err := a.temporal.loads(ctx, req.Deployment, req.Version.BuildID)
	if err != nil {
		return traffic, err
	}
	if len(loads) == 0 {
		return traffic, errors.New("the description of the version from Temporal has no task queue")
	}

	var workers wire.Liveness
	answers := make([]wire.QueryAnswer, len(req.Queries))
	var reads sync.WaitGroup
	if !req.OnProbation {
		reads.Go(func() { workers = a.findLife(ctx, req, loads) })
	}
	for i, query := range req.Queries {
		reads.Go(func() { answers[i] = a.askPrometheus(ctx, query) })
	}
	if traffic, err = a.findOutcomes(ctx, req, loads); err != nil {
		traffic = wire.Traffic{Error: err.Error()}
	} else if req.OnProbation {
		traffic.Digest = health.Digest(&req, traffic.Evidence)
	}
	reads.Wait()
	traffic.Workers, traffic.Answers = workers, answers
	return traffic, nil
}

func (a *activities) findOutcomes(ctx context.Context, req wire.HealthRequest, loads []queueLoad) (wire.Traffic, error) {
	queues := workflowQueues(loads)
	switch {
	case req.Doubt != nil && req.Doubt.Comparison.Measure == api.MeasureWorkers:
		return wire.Traffic{Evidence: &wire.Evidence{}}, nil
	case len(queues) == 0:
		return a.temporal.activityOutcomes(ctx, req)
	}
	isBacklogged := slices.ContainsFunc(loads, func(q queueLoad) bool { return q.waiting >= backlogTime && q.isDispatching })
	source := &workflowSource{temporal: a.temporal}
	defer source.close()
	return a.surveyor.Survey(ctx, source, survey.Request{HealthRequest: req, Queues: queues, IsBacklogged: isBacklogged})
}

// activityOutcomes is for a build that runs no workflows, and so shows in no search.
func (t *temporalAPI) activityOutcomes(ctx context.Context, req wire.HealthRequest) (wire.Traffic, error) {
	next, err := t.countTasks(ctx, req.Deployment, req.Version.BuildID)
	if err != nil {
		return wire.Traffic{}, err
	}
	old, err := t.countTasks(ctx, req.Deployment, req.Baseline)
	return survey.OfTasks(&req, next, old), err
}

// countTasks includes workers that have ended, for as long as Temporal lists them.
func (t *temporalAPI) countTasks(ctx context.Context, deployment, buildID string) (counts survey.TaskCounts, _ error) {
	beats, err := t.lastHeartbeats(ctx, deployment, buildID)
	add := func(to *api.Sample, failed, processed int32) {
		to.Failed, to.Total = to.Failed+int64(failed), to.Total+int64(max(failed, processed))
	}
	for _, beat := range beats {
		slots := beat.GetActivityTaskSlotsInfo()
		if add(&counts.Ever, slots.GetTotalFailedTasks(), slots.GetTotalProcessedTasks()); !isOverdue(beat) {
			add(&counts.Lately, slots.GetLastIntervalFailureTasks(), slots.GetLastIntervalProcessedTasks())
		}
	}
	return counts, err
}
