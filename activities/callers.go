package activities

import (
	"context"
	"fmt"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
)

// Temporal lets any workflow of a namespace start an activity on any task queue, and an application
// can give its workflows any type and id. But a run on Tenure's own task queue runs Tenure's code.

const (
	// rememberedRuns is several times the deployments of a large namespace. Each takes one call to learn again.
	rememberedRuns = 10_000
	// serialLead is how far a serial may be ahead of Temporal's clock. Serials begin at the time
	// in microseconds and rise far more slowly, so only a clock that was set back needs any.
	serialLead = time.Minute
)

// sweepKinds are the sweep's activities. A deployment's workflow shares only DeleteVersion with it.
var sweepKinds = []wire.Kind{wire.ListDeployments, wire.SurveyDeployment, wire.InspectVersion, wire.RecountPinned, wire.DeleteVersion}

// callers keeps an activity from working for anybody but the Tenure workflow that needs it.
type callers struct {
	temporal *temporalAPI
	// queues has the task queue of each run that has called, which never changes.
	queues *lru.Cache[string, string]
}

func newCallers(t *temporalAPI) *callers {
	queues, _ := lru.New[string, string](rememberedRuns) // It fails only for a size under 1.
	return &callers{t, queues}
}

// admit must come before anything else that an activity does.
func (c *callers) admit(ctx context.Context, kind wire.Kind, input any) error {
	info := activity.GetInfo(ctx)
	if !mayCall(c.temporal.site, info, kind, input) {
		return refuseCaller("%s works only for the Tenure workflow that needs it: send Tenure a command instead", kind.Activity())
	}
	if req, ok := input.(wire.VersionRequest); ok && req.Serial > info.ScheduledTime.Add(serialLead).UnixMicro() {
		return refuseCaller("write %d is numbered ahead of Temporal's clock, and would keep later ones out: if the clock is right, terminate workflow %s and apply the spec again",
			req.Serial, info.WorkflowExecution.ID)
	}
	queue, err := c.queueOf(ctx, info)
	if err != nil {
		return fmt.Errorf("cannot check that workflow %s is Tenure's: %w", info.WorkflowExecution.ID, err)
	}
	if queue != info.TaskQueue {
		return refuseCaller("%s works only for Tenure's workflows on task queue %q, and this one runs on %q", kind.Activity(), info.TaskQueue, queue)
	}
	return nil
}

func refuseCaller(format string, args ...any) error {
	return temporal.NewNonRetryableApplicationError(fmt.Sprintf(format, args...), protocol.RefusalErrorType, nil)
}

// mayCall goes by the caller's type and id alone.
func mayCall(site protocol.Site, info activity.Info, kind wire.Kind, input any) bool {
	if info.WorkflowType == nil {
		return false
	}
	isForSweep := slices.Contains(sweepKinds, kind)
	switch info.WorkflowType.Name {
	case protocol.SweepWorkflow:
		return isForSweep
	case protocol.DeploymentWorkflow:
		// A run that hands a spec over has any id, and does no more than its starter could.
		name, ok := site.DeploymentName(info.WorkflowExecution.ID)
		return kind == wire.HandOver || ok && name == deploymentOf(input) && (!isForSweep || kind == wire.DeleteVersion)
	default:
		return false
	}
}

// deploymentOf returns the deployment that an input is about.
func deploymentOf(input any) string {
	switch req := input.(type) {
	case wire.DeploymentRequest:
		return req.Deployment
	case wire.RoutingRequest:
		return req.Deployment
	case wire.AwaitRequest:
		return req.Deployment
	case wire.LookRequest:
		return req.Deployment
	case wire.VersionRequest:
		return req.Deployment
	case wire.HealthRequest:
		return req.Deployment
	case wire.ReplayRequest:
		return req.Deployment
	case wire.RunRequest:
		return req.Deployment
	case wire.RescueRequest:
		return req.Deployment
	case wire.NotifyRequest:
		return req.Deployment
	default:
		return ""
	}
}

func (c *callers) queueOf(ctx context.Context, info activity.Info) (string, error) {
	run := info.WorkflowExecution
	if queue, ok := c.queues.Get(run.RunID); ok {
		return queue, nil
	}
	own, ctx := c.temporal.own(ctx)
	resp, err := own.describeWorkflow(ctx, &commonpb.WorkflowExecution{WorkflowId: run.ID, RunId: run.RunID})
	if err != nil {
		return "", err
	}
	queue := resp.GetExecutionConfig().GetTaskQueue().GetName()
	c.queues.Add(run.RunID, queue)
	return queue, nil
}
