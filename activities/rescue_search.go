package activities

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenure/tenure/internal/plan/wire"

	commonpb "go.temporal.io/api/common/v1"

	deploymentpb "go.temporal.io/api/deployment/v1"

	enumspb "go.temporal.io/api/enums/v1"

	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"

	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/survey"
	"github.com/tenure/tenure/internal/visibility"
)

type description = workflowservice.DescribeWorkflowExecutionResponse

// countStranded answers one of a rescue's counts, or reads one page of a search.
func (a *activities) countStranded(ctx context.Context, req wire.RescueRequest) (batch wire.Batch, err error) {
	r := &rescuer{temporalAPI: a.temporal, req: req}
	if req.Search == wire.CountFirst || req.Search == wire.CountLeft {
		var all survey.Tally
		batch.MarkerShown = req.Marker && r.showsMarker(ctx)
		all, err = r.tally(ctx, r.query(nil))
		batch.Count = all.Total()
	} else {
		batch, err = r.search(ctx)
	}
	if errchain.Has[*serviceerror.InvalidArgument](err) {
		return wire.Batch{Invalid: err.Error()}, nil
	}
	return batch, err
}

// query leaves out gates and checks, which would pass on another build's code.
func (r *rescuer) query(queues []string) string {
	deployment, from := r.req.Deployment, r.req.From
	spellings := []string{deployment + ":" + from, deployment + "." + from}
	elsewhere := visibility.NotIn("TemporalWorkerDeploymentVersion", spellings)
	ranThere := visibility.In(visibility.UsedVersionsAttribute, spellings) + " AND " + elsewhere
	which, when := visibility.OnVersions(deployment, from), isNotClosed
	switch r.req.Search {
	case wire.SearchReset:
		when = "ExecutionStatus = 'Terminated' AND CloseTime >= " + visibility.Moment(r.req.Since)
	case wire.SearchMoved:
		which = ranThere + " AND TemporalWorkflowVersioningBehavior = 'Pinned'"
	case wire.SearchUpgraded:
		which = ranThere + " AND TemporalWorkflowVersioningBehavior = 'AutoUpgrade'"
	case wire.SearchFirstTask:
		which = noVersion + " AND " + visibility.OnQueues(queues)
	case wire.SearchUpgrading:
		which = visibility.Is("TemporalWorkerDeployment", deployment) + " AND " + elsewhere + " AND TemporalReportedProblems IS NOT NULL"
	case wire.CountLeft:
		which = pinnedQuery(deployment, []string{from})
	}
	return visibility.Narrowed(which+" AND "+when+" AND "+notACheck, r.req.Query)
}

// search keeps a workflow that it could not ask, so that one error holds up no other.
func (r *rescuer) search(ctx context.Context) (wire.Batch, error) {
	var names []string
	if r.req.Search == wire.SearchFirstTask {
		// Such a workflow has no version yet, and only its task queue says whose it is.
		for _, buildID := range []string{r.req.From, r.req.To} {
			queues, _, err := r.queues(ctx, r.req.Deployment, buildID, false)
			if err != nil {
				return wire.Batch{}, err
			}
			for _, q := range queues {
				names = append(names, q.Name)
			}
		}
	}
	page, next, err := r.list(ctx, r.query(names), wire.RescuePage, r.req.Page)
	if err != nil {
		return wire.Batch{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, rescueTime)
	defer cancel()
	found := make([]wire.Stranded, len(page))
	var group errgroup.Group
	group.SetLimit(callsAtOnce)
	for i, info := range page {
		found[i] = wire.Stranded{ID: []byte(info.GetExecution().GetWorkflowId()), Search: r.req.Search}
		group.Go(func() error { return r.confirm(ctx, &found[i]) })
	}
	_ = group.Wait() // Such a workflow stays at StepListed, and is asked again.
	found = slices.DeleteFunc(found, func(w wire.Stranded) bool { return w.Step == wire.StepDone })
	return wire.Batch{Count: int64(len(page)), Workflows: found, NextPage: next}, nil
}

// confirm asks the workflow itself whether the rescue is about it: visibility lags,
// and a user's query must not be able to reach further than the bad build.
func (r *rescuer) confirm(ctx context.Context, w *wire.Stranded) error {
	resp, err := r.describeWorkflow(ctx, &commonpb.WorkflowExecution{WorkflowId: string(w.ID)})
	concerned := false
	if err == nil && isOpen(resp) {
		concerned, err = r.concerns(ctx, w.Search, resp)
	}
	if err != nil && !errchain.Has[*serviceerror.NotFound](err) {
		return err
	}
	if !concerned {
		w.Step, w.Outcome, w.Message = wire.StepDone, api.OutcomeGone, ""
		return nil
	}
	w.Step, w.RunID = wire.StepFound, executionOf(resp).GetRunId()
	if info := versioningOf(resp); r.isSource(pinnedTo(info)) {
		if w.Tie = wire.TiedByBehavior; info.GetVersioningOverride() != nil {
			w.Tie = wire.TiedByOverride
		}
	}
	return nil
}

func (r *rescuer) concerns(ctx context.Context, search wire.Search, resp *description) (bool, error) {
	info := versioningOf(resp)
	switch permanent := permanentlyOn(info); {
	case r.req.Mode == api.RescueUnpin:
		return r.isSource(permanent), nil
	case search == wire.SearchReset:
		return r.isDestination(permanent), nil
	case search == wire.SearchOnSource:
		return r.isSource(nextOn(info)) || pinnedTo(info) == nil && r.isSource(info.GetDeploymentVersion()), nil
	case r.isSource(info.GetVersionTransition().GetDeploymentVersion()):
		return true, nil
	case search != wire.SearchMoved && search != wire.SearchUpgraded:
		return false, nil
	}
	// It has left the bad build. It still counts if it fails, or if an earlier rescue left a
	// permanent override on it. One that a person has sent elsewhere is theirs.
	if overriddenTo(info) != nil {
		change, err := r.lastEvent(ctx, executionOf(resp), func(e *historypb.HistoryEvent) bool {
			return e.GetWorkflowExecutionOptionsUpdatedEventAttributes().GetVersioningOverride() != nil
		})
		if ours := change.GetWorkflowExecutionOptionsUpdatedEventAttributes().GetIdentity() == protocol.Identity; !ours || r.isDestination(permanentlyOn(info)) {
			return ours, err
		}
	}
	failure, err := r.taskFailure(ctx, resp)
	return failure != nil, err
}

// lastEvent returns the newest event of a run that matches, or nil.
func (t *temporalAPI) lastEvent(ctx context.Context, execution *commonpb.WorkflowExecution, match func(*historypb.HistoryEvent) bool) (*historypb.HistoryEvent, error) {
	req := &workflowservice.GetWorkflowExecutionHistoryReverseRequest{Namespace: namespace(ctx), Execution: execution}
	for {
		resp, err := call(ctx, t.others, t.GetWorkflowExecutionHistoryReverse, req)
		if i := slices.IndexFunc(resp.GetHistory().GetEvents(), match); i >= 0 {
			return resp.GetHistory().GetEvents()[i], nil
		}
		if req.NextPageToken = resp.GetNextPageToken(); err != nil || len(req.NextPageToken) == 0 {
			return nil, err
		}
	}
}

func executionOf(resp *description) *commonpb.WorkflowExecution {
	return resp.GetWorkflowExecutionInfo().GetExecution()
}

func versioningOf(resp *description) *workflowpb.WorkflowExecutionVersioningInfo {
	return resp.GetWorkflowExecutionInfo().GetVersioningInfo()
}

// permanentlyOn returns the version of an override that later runs inherit, or nil.
func permanentlyOn(info *workflowpb.WorkflowExecutionVersioningInfo) *deploymentpb.WorkerDeploymentVersion {
	if pinned := info.GetVersioningOverride().GetPinned(); pinned != nil {
		return cmp.Or(pinned.GetVersion(), info.GetDeploymentVersion())
	}
	return nil
}

// overriddenTo returns the version of a permanent or a one-time override, or nil.
func overriddenTo(info *workflowpb.WorkflowExecutionVersioningInfo) *deploymentpb.WorkerDeploymentVersion {
	return cmp.Or(permanentlyOn(info), info.GetVersioningOverride().GetOneTime().GetTargetDeploymentVersion())
}

// pinnedTo returns the version that a workflow is pinned to, or nil.
func pinnedTo(info *workflowpb.WorkflowExecutionVersioningInfo) *deploymentpb.WorkerDeploymentVersion {
	if info.GetVersioningOverride() == nil && info.GetBehavior() == enumspb.VERSIONING_BEHAVIOR_PINNED {
		return info.GetDeploymentVersion()
	}
	return overriddenTo(info)
}

// nextOn returns the version that a workflow is moving to, or else the one that it is on.
func nextOn(info *workflowpb.WorkflowExecutionVersioningInfo) *deploymentpb.WorkerDeploymentVersion {
	return cmp.Or(info.GetVersionTransition().GetDeploymentVersion(), pinnedTo(info), info.GetDeploymentVersion())
}
