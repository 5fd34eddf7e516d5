package activities

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/replay"
	"github.com/tenure/tenure/internal/visibility"
)

// inheritedQuery selects the open workflows on the queues that would go on with a deployment's next build:
// those that upgrade, and those that have run only on unversioned workers.
func inheritedQuery(deployment string, queues []string) string {
	upgrades := visibility.Is(visibility.DeploymentAttribute, deployment) + " AND " + visibility.Is(visibility.BehaviorAttribute, "AutoUpgrade")
	unversioned := noVersion + " AND " + visibility.Is("BuildIds", "unversioned")
	return "((" + upgrades + ") OR (" + unversioned + ")) AND " + visibility.OnQueues(queues) + " AND " + isNotClosed + " AND " + notTenures
}

func withWorkflowTasks(queues []wire.Queue) []string {
	return wire.QueueNames(slices.DeleteFunc(slices.Clone(queues), func(q wire.Queue) bool { return q.Type != wire.WorkflowTasks }))
}

// mayInherit is false only if a build that runs the workflows of these queues is known to inherit none.
func (t *temporalAPI) mayInherit(ctx context.Context, deployment string, queues []string) bool {
	if len(queues) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	open, err := Histories{t}.Count(ctx, inheritedQuery(deployment, queues))
	return err != nil || open > 0
}

// Histories reads a namespace's workflows for a replay, within Tenure's share of the rate limits.
// Outside an activity, its methods need a context from [InNamespace].
type Histories struct{ temporal *temporalAPI }

// NewHistories returns a reader with a share of its own.
func NewHistories(service workflowservice.WorkflowServiceClient) Histories {
	return Histories{newTemporalAPI(service, 1)}
}

// ChooseForCurrent is [replay.Choose] for what the successor of a deployment's current build would inherit.
func (h Histories) ChooseForCurrent(ctx context.Context, deployment string, limit int) (_ []replay.Workflow, open int64, hasCurrent bool, _ error) {
	view, err := h.temporal.view(ctx, deployment)
	if err != nil || view.Current == "" {
		return nil, 0, false, err
	}
	chosen, open, err := h.choose(ctx, deployment, view.Current, limit)
	return chosen, open, true, err
}

func (h Histories) choose(ctx context.Context, deployment, buildID string, limit int) (_ []replay.Workflow, open int64, _ error) {
	queues, _, err := h.temporal.queues(ctx, deployment, buildID, false)
	if err != nil {
		return nil, 0, err
	}
	return replay.Choose(ctx, h, inheritedQuery(deployment, withWorkflowTasks(queues)), limit)
}

// List implements [replay.Source].
func (h Histories) List(ctx context.Context, query string, size int32, page []byte) ([]*workflowpb.WorkflowExecutionInfo, []byte, error) {
	return h.temporal.list(ctx, query, size, page)
}

// Count implements [replay.Source].
func (h Histories) Count(ctx context.Context, query string) (int64, error) {
	all, err := h.temporal.tally(ctx, query)
	return all.Total(), err
}

// HistoryPage implements [replay.Source].
func (h Histories) HistoryPage(ctx context.Context, execution *commonpb.WorkflowExecution, page []byte) (*workflowservice.GetWorkflowExecutionHistoryResponse, error) {
	return call(protocol.AsStored(ctx), h.temporal.others, h.temporal.GetWorkflowExecutionHistory,
		&workflowservice.GetWorkflowExecutionHistoryRequest{Namespace: namespace(ctx), Execution: execution, NextPageToken: page, SkipArchival: true})
}

// replayHistories fails only if it cannot find out which workflows are open.
func (a *activities) replayHistories(ctx context.Context, req wire.ReplayRequest) (wire.Replayed, error) {
	began, source := time.Now(), Histories{a.temporal}
	choosing, cancel := context.WithTimeout(ctx, req.Limit/3)
	defer cancel()
	chosen, open, err := source.choose(choosing, req.Deployment, req.Target.Version.BuildID, req.MaxWorkflows)
	if err != nil {
		return wire.Replayed{}, err
	}
	var queues []string
	for _, w := range chosen {
		queues = append(queues, w.Queue)
	}
	extras := extraWorkers{a, req.Deployment, req.Serial, queues}
	trial := replay.Trial{Source: source, Build: extras.of(ctx, req.Target), Limit: req.Limit - time.Since(began), BlamesOnlyNews: true}
	if req.Current != nil {
		trial.Current = new(extras.of(ctx, *req.Current))
	}
	status := replay.Summarize(trial.Run(ctx, chosen), open)
	if ctx.Err() != nil {
		// The control plane is stopping, and another replica can do better than this.
		return wire.Replayed{}, ctx.Err()
	}
	// If that fails, the workflow asks for it again.
	tidied, _ := a.endReplay(ctx, req)
	return wire.Replayed{Status: status, IsTidy: tidied.IsTidy}, nil
}

// endReplay removes the extra workers of this job, and of those before it.
func (a *activities) endReplay(ctx context.Context, req wire.ReplayRequest) (wire.Replayed, error) {
	_, err := bounded(ctx, func(ctx context.Context) (_ struct{}, err error) {
		for _, place := range req.Left {
			if replayer, ok := a.runner(place.Provider).(provider.Replayer); ok {
				err = errors.Join(err, replayer.RemoveExtras(ctx, provider.Version{Owner: owner(ctx, req.Deployment), Place: place.Name, Serial: req.Serial + 1}))
			}
		}
		return struct{}{}, err
	})
	return wire.Replayed{IsTidy: err == nil}, err
}

// extraWorkers starts those of one job, for workflows on some task queues.
type extraWorkers struct {
	*activities
	deployment string
	serial     int64
	queues     []string
}

func (e extraWorkers) of(ctx context.Context, b wire.ReplayBuild) replay.Build {
	replayer, ok := e.runner(b.Version.Provider).(provider.Replayer)
	if !ok {
		return replay.Build{Obstacle: errors.New(report.NoReplayer(b.Version.Provider))}
	}
	build := replay.Build{Patience: b.Patience, AfterFirst: b.Patience}
	build.Host, build.Obstacle = bounded(ctx, func(ctx context.Context) (netip.Addr, error) {
		if _, _, err := e.reach(ctx, b.Version); err != nil {
			return netip.Addr{}, err
		}
		return replayer.StandInHost(ctx)
	})
	build.Start = func(ctx context.Context, to provider.StandIn) (workers []provider.ExtraWorker, _ error) {
		v := providerVersion(ctx, wire.VersionRequest{Deployment: e.deployment, Version: b.Version, Serial: e.serial})
		_, errs := forEachPool(v, poolsFor(b, e.queues), func(v provider.Version) (string, error) {
			worker, err := replayer.StartExtra(ctx, v, to)
			if err == nil {
				workers = append(workers, worker)
			}
			return "", err
		})
		return workers, worst(errs)
	}
	return build
}

// poolsFor returns the pools that may poll any of the queues: for each queue those that name it, or else those that name none, or else all.
func poolsFor(b wire.ReplayBuild, queues []string) []string {
	wanted := map[string]bool{}
	for _, queue := range queues {
		for _, mayPoll := range []func(named []string) bool{
			func(named []string) bool { return slices.Contains(named, queue) }, func(named []string) bool { return len(named) == 0 }, func([]string) bool { return true },
		} {
			pools := slices.DeleteFunc(slices.Clone(b.Version.Pools), func(pool string) bool { return !mayPoll(b.Queues[pool]) })
			for _, pool := range pools {
				wanted[pool] = true
			}
			if len(pools) > 0 {
				break
			}
		}
	}
	return slices.Sorted(maps.Keys(wanted))
}
