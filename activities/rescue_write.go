package activities

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tenure/tenure/internal/plan/wire"

	commonpb "go.temporal.io/api/common/v1"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	updatepb "go.temporal.io/api/update/v1"

	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/words"
)

const (
	// rescueMessage names an update and a signal for which no workflow has a handler.
	rescueMessage = "tenure.rescue"
	// replayTime is how long a job waits for a worker to replay a history.
	replayTime = 5 * time.Second
)

func (r *rescuer) permanentOverride(buildID string) *workflowpb.VersioningOverride {
	return &workflowpb.VersioningOverride{Override: &workflowpb.VersioningOverride_Pinned{Pinned: &workflowpb.VersioningOverride_PinnedOverride{
		Behavior: workflowpb.VersioningOverride_PINNED_OVERRIDE_BEHAVIOR_PINNED, Version: versionOf(r.req.Deployment, buildID),
	}}}
}

// withOverride makes a write with an override to the destination. A one-time override
// ends with the first task there. Servers before 1.32 refuse it, and get a permanent
// one, which unpin removes. Visibility counts either as pinned to the destination.
func (r *rescuer) withOverride(write func(*workflowpb.VersioningOverride) error) error {
	if !r.permanentOnly.Load() {
		err := write(&workflowpb.VersioningOverride{Override: &workflowpb.VersioningOverride_OneTime{
			OneTime: &workflowpb.VersioningOverride_OneTimeOverride{TargetDeploymentVersion: versionOf(r.req.Deployment, r.req.To)},
		}})
		if !errchain.Has[*serviceerror.InvalidArgument](err) {
			return err
		}
	}
	err := write(r.permanentOverride(r.req.To))
	if err == nil {
		r.permanentOnly.Store(true)
	}
	return err
}

func overrideMask() *fieldmaskpb.FieldMask {
	return &fieldmaskpb.FieldMask{Paths: []string{"versioning_override"}}
}

// setOverride removes the override if it is given none.
func (r *rescuer) setOverride(ctx context.Context, resp *description, override *workflowpb.VersioningOverride) error {
	_, err := call(ctx, r.describes, r.UpdateWorkflowExecutionOptions, &workflowservice.UpdateWorkflowExecutionOptionsRequest{
		Namespace: namespace(ctx), WorkflowExecution: executionOf(resp), Identity: protocol.Identity,
		WorkflowExecutionOptions: &workflowpb.WorkflowExecutionOptions{VersioningOverride: override}, UpdateMask: overrideMask(),
	})
	return err
}

func (r *rescuer) move(ctx context.Context, resp *description) error {
	return r.withOverride(func(override *workflowpb.VersioningOverride) error { return r.setOverride(ctx, resp, override) })
}

// putBack ties a workflow to the bad build as it was before the move.
func (r *rescuer) putBack(ctx context.Context, w *wire.Stranded, resp *description) error {
	if w.Tie == wire.TiedByOverride {
		return r.setOverride(ctx, resp, r.permanentOverride(r.req.From))
	}
	return r.setOverride(ctx, resp, nil)
}

// reset reports false if the bad build has left nothing in the run's history, as in
// a run that a reset has made.
func (r *rescuer) reset(ctx context.Context, w *wire.Stranded, resp *description) (bool, error) {
	execution := executionOf(resp)
	firstTask, err := r.firstTaskOnSource(ctx, execution)
	if firstTask == 0 {
		return false, err
	}
	for _, child := range resp.GetPendingChildren() {
		// Temporal leaves such a child running. The new run would start a second one, or fail because the id is in use.
		if child.GetInitiatedId() > firstTask {
			conclude(w, api.OutcomeRefused, fmt.Sprintf("a reset would start its running child %q again: let the child close or terminate it and rescue again, or use --mode move",
				words.Example(child.GetWorkflowId())))
			return true, nil
		}
	}
	write := func(override *workflowpb.VersioningOverride) error {
		next, err := call(ctx, r.describes, r.ResetWorkflowExecution, &workflowservice.ResetWorkflowExecutionRequest{
			Namespace: namespace(ctx), WorkflowExecution: execution, WorkflowTaskFinishEventId: firstTask, Identity: protocol.Identity,
			Reason:    strings.TrimSuffix(fmt.Sprintf("rescue from %s to %s: %s", r.req.From, r.req.To, r.req.Reason), ": "),
			RequestId: r.requestID("", execution),
			PostResetOperations: []*workflowpb.PostResetOperation{{Variant: &workflowpb.PostResetOperation_UpdateWorkflowOptions_{
				UpdateWorkflowOptions: &workflowpb.PostResetOperation_UpdateWorkflowOptions{
					WorkflowExecutionOptions: &workflowpb.WorkflowExecutionOptions{VersioningOverride: override}, UpdateMask: overrideMask(),
				},
			}}},
		})
		if err == nil {
			w.Step, w.Attempt, w.RunID = wire.StepSent, 0, next.GetRunId()
		}
		return err
	}
	if theirs := versioningOf(resp).GetVersioningOverride(); theirs.GetAutoUpgrade() {
		return true, write(theirs)
	}
	return true, r.withOverride(write)
}

func (r *rescuer) requestID(purpose string, execution *commonpb.WorkflowExecution) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, fmt.Append(nil, r.req.ID, "/", execution.GetRunId(), purpose)).String()
}

// firstTaskOnSource returns the id of the event that ended the run's first workflow task there, or 0.
func (r *rescuer) firstTaskOnSource(ctx context.Context, execution *commonpb.WorkflowExecution) (int64, error) {
	req := &workflowservice.GetWorkflowExecutionHistoryRequest{Namespace: namespace(ctx), Execution: execution}
	for {
		resp, err := call(ctx, r.describes, r.GetWorkflowExecutionHistory, req)
		for _, event := range resp.GetHistory().GetEvents() {
			if r.isSource(event.GetWorkflowTaskCompletedEventAttributes().GetDeploymentVersion()) {
				return event.GetEventId(), nil
			}
		}
		if req.NextPageToken = resp.GetNextPageToken(); err != nil || len(req.NextPageToken) == 0 {
			return 0, err
		}
	}
}

// replay gives a waiting workflow a task, by an update that the worker will reject.
// Temporal then leaves both out of the history. A query would not do: the Go SDK
// answers one without comparing the code's commands with the history.
func (r *rescuer) replay(ctx context.Context, w *wire.Stranded, resp *description) (again bool, _ error) {
	if time.Until(resp.GetWorkflowExecutionInfo().GetExecutionTime().AsTime()) > 0 {
		// The update would start the run early.
		return false, nil
	}
	answer, err := call(ctx, r.others, within(replayTime, r.UpdateWorkflowExecution), &workflowservice.UpdateWorkflowExecutionRequest{
		Namespace: namespace(ctx), WorkflowExecution: executionOf(resp),
		WaitPolicy: &updatepb.WaitPolicy{LifecycleStage: enumspb.UPDATE_WORKFLOW_EXECUTION_LIFECYCLE_STAGE_ACCEPTED},
		Request: &updatepb.Request{
			Meta: &updatepb.Meta{UpdateId: r.requestID("/update", executionOf(resp)), Identity: protocol.Identity}, Input: &updatepb.Input{Name: rescueMessage},
		},
	})
	switch {
	case isRefusal(err):
		conclude(w, api.OutcomeUnproven, "Temporal refused the update that tries it there: "+err.Error())
	case answer.GetStage() >= enumspb.UPDATE_WORKFLOW_EXECUTION_LIFECYCLE_STAGE_ACCEPTED:
		w.Step = wire.StepReplayed
		return true, nil
	}
	// If the task failed or is slow, the next description shows it.
	return false, nil
}

// unpin removes a permanent override from a workflow whose own version is the destination.
func (r *rescuer) unpin(ctx context.Context, resp *description) error {
	if err := r.setOverride(ctx, resp, nil); err != nil {
		return err
	}
	// A child that started since the description has inherited the override too.
	return r.unpinFamily(ctx, executionOf(resp))
}

// prepareUnpin is for a workflow that only a permanent override keeps on the destination.
// Until it has completed a task there, to remove that would send it back.
func (r *rescuer) prepareUnpin(ctx context.Context, w *wire.Stranded, resp *description) (again bool, _ error) {
	if !r.permanentOnly.Load() {
		return true, r.move(ctx, resp)
	}
	w.Outcome = api.OutcomeOverridden
	switch why := whyIdle(resp); {
	case why != "" && versioningOf(resp).GetDeploymentVersion() == nil && r.req.To == r.req.Current:
		// It has never run, so routing sends it there.
		return true, r.setOverride(ctx, resp, nil)
	case why != "":
		conclude(w, api.OutcomeOverridden, why)
	case resp.GetPendingWorkflowTask() == nil:
		// Only a task that stays in the history changes the workflow's own version.
		_, err := call(ctx, r.others, r.SignalWorkflowExecution, &workflowservice.SignalWorkflowExecutionRequest{
			Namespace: namespace(ctx), WorkflowExecution: executionOf(resp), SignalName: rescueMessage,
			Identity: protocol.Identity, RequestId: r.requestID("/signal", executionOf(resp)),
		})
		return false, err
	}
	return false, nil
}

// followRun unpins the children that have inherited a permanent override, from this run
// or from the one that the rescue saw before it.
func (r *rescuer) followRun(ctx context.Context, w *wire.Stranded, resp *description) error {
	if !r.isDestination(permanentlyOn(versioningOf(resp))) {
		return nil
	}
	if run := executionOf(resp).GetRunId(); run != w.RunID {
		if err := r.unpinFamily(ctx, &commonpb.WorkflowExecution{WorkflowId: string(w.ID), RunId: w.RunID}); err != nil {
			return err
		}
		w.RunID = run
	}
	return r.unpinChildren(ctx, resp)
}

func (r *rescuer) unpinFamily(ctx context.Context, parent *commonpb.WorkflowExecution) error {
	resp, err := r.describeWorkflow(ctx, parent)
	if err != nil {
		return ignoreMissing(err)
	}
	return r.unpinChildren(ctx, resp)
}

// unpinChildren needs no task: a child inherits the version along with the override.
func (r *rescuer) unpinChildren(ctx context.Context, parent *description) error {
	for _, pending := range parent.GetPendingChildren() {
		child, err := r.describeWorkflow(ctx, &commonpb.WorkflowExecution{WorkflowId: pending.GetWorkflowId()})
		info, started := versioningOf(child), child.GetWorkflowExecutionInfo().GetStartTime().AsTime()
		if r.isDestination(permanentlyOn(info)) && r.isDestination(info.GetDeploymentVersion()) && started.After(r.req.Since) {
			if err = ignoreMissing(r.setOverride(ctx, child, nil)); err == nil {
				err = r.unpinFamily(ctx, executionOf(child))
			}
		}
		if err = ignoreMissing(err); err != nil {
			return err
		}
	}
	return nil
}

func ignoreMissing(err error) error {
	if errchain.Has[*serviceerror.NotFound](err) {
		return nil
	}
	return err
}

// within gives a call less time than others get, not counting the wait for its turn.
func within[Req, Resp any](limit time.Duration, method func(context.Context, *Req, ...grpc.CallOption) (*Resp, error)) func(context.Context, *Req, ...grpc.CallOption) (*Resp, error) {
	return func(ctx context.Context, req *Req, opts ...grpc.CallOption) (*Resp, error) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return method(ctx, req, opts...)
	}
}
