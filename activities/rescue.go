package activities

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"

	commonpb "go.temporal.io/api/common/v1"

	deploymentpb "go.temporal.io/api/deployment/v1"

	enumspb "go.temporal.io/api/enums/v1"

	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
)

const (
	// rescueTime leaves a job the time to answer with what it has done.
	rescueTime = 90 * time.Second
	// maxRescueSteps bounds the steps that one job takes with one workflow.
	maxRescueSteps = 6
)

// rescuer does one job of a rescue.
type rescuer struct {
	*temporalAPI
	req wire.RescueRequest
	// permanentOnly is set once the server has shown that it has no one-time override.
	permanentOnly atomic.Bool
	// breaks says, by workflow id, how the destination would break a workflow.
	breaks map[string]string
}

func (r *rescuer) isSource(v *deploymentpb.WorkerDeploymentVersion) bool {
	return v.GetDeploymentName() == r.req.Deployment && v.GetBuildId() == r.req.From
}

func (r *rescuer) isDestination(v *deploymentpb.WorkerDeploymentVersion) bool {
	return v.GetDeploymentName() == r.req.Deployment && v.GetBuildId() == r.req.To
}

// isBad is isSource for a rescue that takes workflows off the source.
func (r *rescuer) isBad(v *deploymentpb.WorkerDeploymentVersion) bool {
	return r.isSource(v) && !r.isDestination(v)
}

// rescueWorkflows takes each workflow as far as it can go without waiting. Every
// step is chosen from the workflow's own description, so to run it again is safe.
func (a *activities) rescueWorkflows(ctx context.Context, req wire.RescueRequest) (wire.Batch, error) {
	ctx, cancel := context.WithTimeout(ctx, rescueTime)
	defer cancel()
	r := &rescuer{temporalAPI: a.temporal, req: req, breaks: map[string]string{}}
	noReplay := a.replayFirst(ctx, r)
	var group sync.WaitGroup
	for i := range req.Workflows {
		group.Go(func() { r.advance(ctx, &req.Workflows[i]) })
	}
	group.Wait()
	return wire.Batch{Workflows: req.Workflows, NoReplay: noReplay}, nil
}

func (r *rescuer) advance(ctx context.Context, w *wire.Stranded) {
	for range maxRescueSteps {
		again, err := r.step(ctx, w)
		switch {
		case errchain.Has[*serviceerror.NotFound](err):
			// A write met a run that had just closed. The next description says how.
		case isRefusal(err):
			conclude(w, api.OutcomeRefused, err.Error())
			return
		case err != nil:
			w.Outcome, w.Message = api.OutcomeRefused, err.Error()
			return
		case !again || w.Step == wire.StepDone:
			return
		}
	}
}

func isRefusal(err error) bool {
	return errchain.Has[*serviceerror.FailedPrecondition](err) || errchain.Has[*serviceerror.InvalidArgument](err) || errchain.Has[*serviceerror.PermissionDenied](err)
}

func conclude(w *wire.Stranded, outcome api.RescueOutcome, message string) {
	w.Step, w.Outcome, w.Message = wire.StepDone, outcome, message
}

// step makes at most one change to a workflow, and reports whether another may follow at once.
func (r *rescuer) step(ctx context.Context, w *wire.Stranded) (again bool, _ error) {
	if w.Step == wire.StepListed {
		return true, r.confirm(ctx, w)
	}
	resp, err := r.describeWorkflow(ctx, &commonpb.WorkflowExecution{WorkflowId: string(w.ID)})
	if errchain.Has[*serviceerror.NotFound](err) {
		conclude(w, api.OutcomeGone, "it has been deleted")
		return false, nil
	} else if err != nil {
		return false, err
	}
	w.Outcome, w.Message = api.OutcomeUnproven, "it has not completed a workflow task there yet"
	if err := r.followRun(ctx, w, resp); err != nil {
		return false, err
	}
	info := versioningOf(resp)
	switch {
	case !isOpen(resp):
		r.concludeClosed(w, resp)
		return false, nil
	case r.isBad(pinnedTo(info)) && r.breaks[string(w.ID)] != "":
		conclude(w, api.OutcomeBroken, r.breaks[string(w.ID)])
		return false, nil
	case r.isBad(pinnedTo(info)) && r.awaitsReplay(w):
		// This job has only just confirmed it, and the next will replay it.
		return false, nil
	case r.isBad(pinnedTo(info)):
		return true, r.send(ctx, w, resp)
	case r.isDestination(permanentlyOn(info)) && r.isDestination(info.GetDeploymentVersion()):
		return true, r.unpin(ctx, resp)
	}
	r.noteAttempt(w, resp)
	if failure, err := r.failureThere(ctx, w, resp); err != nil {
		return false, err
	} else if failure != nil {
		return true, r.mend(ctx, w, resp, failure)
	}
	if r.isDestination(permanentlyOn(info)) {
		return r.prepareUnpin(ctx, w, resp)
	}
	return r.judge(ctx, w, resp)
}

// send has a pinned workflow's next task go to the destination. Routing does that for the others.
func (r *rescuer) send(ctx context.Context, w *wire.Stranded, resp *description) error {
	if r.req.Mode == api.RescueReset {
		if done, err := r.reset(ctx, w, resp); done || err != nil {
			return err
		}
	}
	w.Step = wire.StepFound
	return r.move(ctx, resp)
}

// noteAttempt keeps track of which attempts at the workflow task are the bad build's.
// One that had started when the workflow was sent runs its course there.
func (r *rescuer) noteAttempt(w *wire.Stranded, resp *description) {
	task, info := resp.GetPendingWorkflowTask(), versioningOf(resp)
	switch {
	case w.Step == wire.StepFound:
		w.Step, w.Attempt = wire.StepSent, max(0, task.GetAttempt()-1)
		if task.GetStartedTime() != nil && (overriddenTo(info) != nil || r.isBad(nextOn(info))) {
			w.Attempt++
		}
	case task.GetAttempt() < w.Attempt:
		w.Attempt = 0
	}
}

// failureThere returns how the workflow task began to fail, if it keeps failing on a build
// other than the bad one. Workers report only a first attempt's failure, and let later ones time out.
func (r *rescuer) failureThere(ctx context.Context, w *wire.Stranded, resp *description) (*historypb.HistoryEvent, error) {
	task := resp.GetPendingWorkflowTask()
	tried := task.GetAttempt() - w.Attempt - 1
	if timeout := resp.GetExecutionConfig().GetDefaultWorkflowTaskTimeout().AsDuration(); task.GetStartedTime() != nil && time.Since(task.GetStartedTime().AsTime()) > timeout {
		tried++
	}
	if tried < 1 || r.isBad(nextOn(versioningOf(resp))) {
		return nil, nil
	}
	return r.taskFailure(ctx, resp)
}

// mend does what the mode allows for a workflow whose task fails on the destination.
func (r *rescuer) mend(ctx context.Context, w *wire.Stranded, resp *description, failure *historypb.HistoryEvent) error {
	info, message := versioningOf(resp), "its workflow task keeps failing on "+buildOf(resp)
	// Workers that are only slow are no reason to do a workflow's work again.
	timesOut := failure.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_TIMED_OUT
	if timesOut {
		message = "its workflow task keeps timing out on " + buildOf(resp)
	}
	switch {
	case r.req.Mode == api.RescueReset && !timesOut:
		if done, err := r.reset(ctx, w, resp); done || err != nil {
			return err
		}
	case r.req.Mode == api.RescueMove && w.Tie != "" && r.isDestination(overriddenTo(info)),
		r.req.Mode == api.RescueUnpin && pinnedTo(info) == nil:
		if err := r.putBack(ctx, w, resp); err != nil {
			return err
		}
		message += ", so it is back on " + r.req.From
	}
	conclude(w, api.OutcomeBroken, message)
	return nil
}

// judge looks for proof that a workflow works where it now is.
func (r *rescuer) judge(ctx context.Context, w *wire.Stranded, resp *description) (again bool, _ error) {
	info := versioningOf(resp)
	arrived := overriddenTo(info) == nil && !r.isBad(info.GetDeploymentVersion()) && info.GetDeploymentVersion() != nil
	// An auto-upgrade workflow goes on to the current build, whatever the destination.
	settled := arrived && (pinnedTo(info) != nil || info.GetDeploymentVersion().GetBuildId() == r.req.Current)
	switch why := whyIdle(resp); {
	case why != "":
		conclude(w, api.OutcomeUnproven, why)
		return false, nil
	case resp.GetPendingWorkflowTask() != nil:
		if !settled {
			return false, nil
		}
		end, err := r.lastEvent(ctx, executionOf(resp), endsTask)
		if end.GetEventType() != enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			return false, err
		}
	case !settled && w.Step != wire.StepReplayed:
		return r.replay(ctx, w, resp)
	}
	if r.awaitsActivity(w, resp) {
		return false, nil
	}
	message := ""
	if w.Tie == wire.TiedByOverride && r.req.Mode != api.RescueUnpin {
		message = "it no longer has the override that pinned it to " + r.req.From
	}
	if arrived {
		conclude(w, api.OutcomeRunning, message)
	} else {
		conclude(w, api.OutcomeReplayed, message)
	}
	return false, nil
}

func endsTask(e *historypb.HistoryEvent) bool {
	return e.GetWorkflowTaskCompletedEventAttributes() != nil || e.GetWorkflowTaskFailedEventAttributes() != nil || e.GetWorkflowTaskTimedOutEventAttributes() != nil
}

// whyIdle says why a workflow cannot be given a task now, or returns "".
func whyIdle(resp *description) string {
	switch info := resp.GetWorkflowExecutionInfo(); {
	case info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_PAUSED:
		return "it is paused"
	case resp.GetPendingWorkflowTask() == nil && time.Until(info.GetExecutionTime().AsTime()) > briefBackoff:
		return "its first task is not due yet"
	default:
		return ""
	}
}

// briefBackoff is longer than Temporal holds back a run that continued as new at once.
const briefBackoff = 2 * time.Second

// awaitsActivity reports whether an activity that has failed has yet to succeed on the
// destination, and concludes if it fails there too.
func (r *rescuer) awaitsActivity(w *wire.Stranded, resp *description) (waits bool) {
	for _, activity := range resp.GetPendingActivities() {
		last := activity.GetLastDeploymentVersion()
		if activity.GetAttempt() < 2 || last.GetDeploymentName() != r.req.Deployment {
			continue
		}
		name := activity.GetActivityType().GetName()
		// Most of its attempts were the bad build's, and one timeout may be a lost task.
		failed := activity.GetState() == enumspb.PENDING_ACTIVITY_STATE_SCHEDULED && activity.GetLastFailure().GetTimeoutFailureInfo() == nil
		if failed && !r.isBad(last) && activity.GetAttempt() >= stuckAttempt {
			conclude(w, api.OutcomeBroken, fmt.Sprintf("its activity %q still fails on %s", name, last.GetBuildId()))
			return true
		}
		w.Message, waits = fmt.Sprintf("its activity %q has failed, and has not succeeded there yet", name), true
	}
	return waits
}

func (r *rescuer) concludeClosed(w *wire.Stranded, resp *description) {
	status := resp.GetWorkflowExecutionInfo().GetStatus()
	message := fmt.Sprintf("it closed as %s on %s", status, buildOf(resp))
	switch {
	case r.isBad(versioningOf(resp).GetDeploymentVersion()):
		conclude(w, api.OutcomeGone, fmt.Sprintf("it closed as %s, with its last task on %s", status, r.req.From))
	case status == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED:
		conclude(w, api.OutcomeCompleted, "")
	case status == enumspb.WORKFLOW_EXECUTION_STATUS_FAILED, status == enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT:
		conclude(w, api.OutcomeFailed, message)
	default:
		conclude(w, api.OutcomeGone, message)
	}
}

func buildOf(resp *description) string {
	if v := nextOn(versioningOf(resp)); v != nil {
		return v.GetBuildId()
	}
	return "unversioned workers"
}
