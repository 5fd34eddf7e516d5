package workflows_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	deploymentpb "go.temporal.io/api/deployment/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	ws "go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// fakeTemporal answers the calls that the real activities make, as the real server does.
type fakeTemporal struct {
	ws.WorkflowServiceClient
	*sim
}

func ref(build string) *deploymentpb.WorkerDeploymentVersion {
	if build == "" {
		return nil
	}
	return &deploymentpb.WorkerDeploymentVersion{DeploymentName: name, BuildId: build}
}

func (w *world) conflictToken() []byte { return []byte(strconv.Itoa(w.token)) }

func (f fakeTemporal) DescribeWorkerDeployment(context.Context, *ws.DescribeWorkerDeploymentRequest, ...grpc.CallOption) (*ws.DescribeWorkerDeploymentResponse, error) {
	leave, err := f.enter("Describe")
	defer leave()
	if err != nil {
		return nil, err
	}
	if !f.exists {
		f.tellsOf(nil)
		return nil, serviceerror.NewNotFound("no Worker Deployment found")
	}
	resp := f.describe()
	if f.before != nil && f.now.Before(f.movedAt.Add(f.staleFor)) {
		resp = f.before
		f.seen["model: a stale read"]++
	}
	f.tellsOf(resp.GetWorkerDeploymentInfo())
	return resp, nil
}

func (w *world) describe() *ws.DescribeWorkerDeploymentResponse {
	info := &deploymentpb.WorkerDeploymentInfo{
		ManagerIdentity: w.manager, LastModifierIdentity: w.modifier,
		RoutingConfig: &deploymentpb.RoutingConfig{
			CurrentDeploymentVersion: ref(w.current), RampingDeploymentVersion: ref(w.ramping),
			RampingVersionPercentage: w.percent, CurrentVersionChangedTime: timestamppb.New(w.changedAt),
		},
	}
	if w.neverPropagates {
		info.RoutingConfigUpdateState = enumspb.ROUTING_CONFIG_UPDATE_STATE_IN_PROGRESS
		w.seen["model: routing stays in progress"]++
	}
	for build, r := range w.records {
		summary := &deploymentpb.WorkerDeploymentInfo_WorkerDeploymentVersionSummary{
			DeploymentVersion: ref(build), Status: r.status, CreateTime: timestamppb.New(r.created),
		}
		omit := w.distort != nil && w.distort(build, &summary.Status)
		if omit || summary.Status != r.status {
			w.seen["model: views disagree"]++
		}
		if r.activated && summary.Status != inactive {
			summary.FirstActivationTime = summary.CreateTime
		}
		if !omit {
			info.VersionSummaries = append(info.VersionSummaries, summary)
		}
	}
	return &ws.DescribeWorkerDeploymentResponse{WorkerDeploymentInfo: info, ConflictToken: w.conflictToken()}
}

func (f fakeTemporal) DescribeWorkerDeploymentVersion(_ context.Context, req *ws.DescribeWorkerDeploymentVersionRequest, _ ...grpc.CallOption) (*ws.DescribeWorkerDeploymentVersionResponse, error) {
	build := req.GetDeploymentVersion().GetBuildId()
	leave, err := f.enter("DescribeVersion " + build)
	defer leave()
	if err != nil {
		return nil, err
	}
	if req.GetDeploymentVersion().GetDeploymentName() == rivalName {
		return f.describeRival(), nil
	}
	if f.records[build] == nil {
		return nil, serviceerror.NewNotFound("Worker Deployment Version not found")
	}
	resp := &ws.DescribeWorkerDeploymentVersionResponse{
		WorkerDeploymentVersionInfo: &deploymentpb.WorkerDeploymentVersionInfo{
			Status: f.records[build].status, CreateTime: timestamppb.New(f.records[build].created), Metadata: &deploymentpb.VersionMetadata{Entries: f.records[build].metadata},
		},
	}
	if build == f.current {
		resp.WorkerDeploymentVersionInfo.CurrentSinceTime = timestamppb.New(f.currentAt)
	}
	for _, queue := range f.records[build].queues {
		q := &ws.DescribeWorkerDeploymentVersionResponse_VersionTaskQueue{Name: queue, Type: enumspb.TASK_QUEUE_TYPE_WORKFLOW}
		if strings.HasSuffix(queue, "-activities") {
			q.Type, q.Stats = enumspb.TASK_QUEUE_TYPE_ACTIVITY, f.activityStats(build)
		}
		if queue == renderQueue {
			q.Stats = f.renderStats(build)
		}
		if req.GetReportTaskQueueStats() && q.Stats == nil {
			q.Stats = f.callStats(build)
		}
		if req.GetReportTaskQueueStats() && slices.Contains(f.busyQueues, queue) {
			q.Stats = &taskqueuepb.TaskQueueStats{TasksAddRate: 1}
		}
		if age := f.backlog[build]; age > 0 {
			q.Stats = &taskqueuepb.TaskQueueStats{ApproximateBacklogCount: 1000, ApproximateBacklogAge: durationpb.New(age)}
			if f.isDispatching {
				q.Stats.TasksDispatchRate = 1
			}
		}
		resp.VersionTaskQueues = append(resp.VersionTaskQueues, q)
	}
	return resp, nil
}

func (f fakeTemporal) UpdateWorkerDeploymentVersionMetadata(_ context.Context, req *ws.UpdateWorkerDeploymentVersionMetadataRequest, _ ...grpc.CallOption) (*ws.UpdateWorkerDeploymentVersionMetadataResponse, error) {
	build := req.GetDeploymentVersion().GetBuildId()
	leave, err := f.enter("Note " + build)
	defer leave()
	if err != nil {
		return nil, err
	}
	if f.records[build] == nil {
		return nil, serviceerror.NewNotFound("Worker Deployment Version not found")
	}
	f.records[build].metadata = req.GetUpsertEntries()
	f.notes++
	for _, payload := range req.GetUpsertEntries() {
		f.scan("a version's metadata", payload.GetData())
	}
	return &ws.UpdateWorkerDeploymentVersionMetadataResponse{}, f.landed("Note " + build)
}

func (f fakeTemporal) DescribeTaskQueue(_ context.Context, req *ws.DescribeTaskQueueRequest, _ ...grpc.CallOption) (*ws.DescribeTaskQueueResponse, error) {
	leave, err := f.enter("DescribeTaskQueue")
	defer leave()
	if req.GetVersions() != nil { //nolint:staticcheck // Tenure uses it.
		return f.describeMany(req), err
	}
	resp := &ws.DescribeTaskQueueResponse{}
	if queue := req.GetTaskQueue().GetName(); !f.queuesLag || f.rivalHas(queue) {
		resp.VersioningInfo = f.routingOf(queue)
	}
	if req.GetReportStats() && req.GetTaskQueue().GetName() == activityQueue {
		resp.Stats = &taskqueuepb.TaskQueueStats{ApproximateBacklogCount: f.queued}
	}
	for p, at := range f.polls {
		if p.queue != req.GetTaskQueue().GetName() || f.now.Sub(at) >= f.pollersLinger {
			continue
		}
		info := &taskqueuepb.PollerInfo{LastAccessTime: timestamppb.New(f.real(at))}
		if p.build != "" {
			info.DeploymentOptions = &deploymentpb.WorkerDeploymentOptions{
				DeploymentName: name, BuildId: p.build, WorkerVersioningMode: enumspb.WORKER_VERSIONING_MODE_VERSIONED,
			}
		}
		resp.Pollers = append(resp.Pollers, info)
	}
	return resp, err
}

func (f fakeTemporal) CreateWorkerDeployment(context.Context, *ws.CreateWorkerDeploymentRequest, ...grpc.CallOption) (*ws.CreateWorkerDeploymentResponse, error) {
	leave, err := f.enter("CreateDeployment")
	defer leave()
	switch {
	case err != nil:
		return nil, err
	case f.exists:
		return nil, serviceerror.NewAlreadyExists("it exists")
	case f.namespaceFull:
		return nil, &serviceerror.ResourceExhausted{
			Cause: enumspb.RESOURCE_EXHAUSTED_CAUSE_WORKER_DEPLOYMENT_LIMITS, Message: "reached maximum deployments in namespace (100)",
		}
	}
	f.create()
	return &ws.CreateWorkerDeploymentResponse{}, f.landed("CreateDeployment")
}

// routingWrite is what SetCurrent and SetRamp have in common.
type routingWrite interface {
	GetBuildId() string
	GetIdentity() string
	GetConflictToken() []byte
	GetIgnoreMissingTaskQueues() bool
}

// refuses makes the server's checks of a routing write, in the server's order.
func (w *world) refuses(req routingWrite, isRamp bool) error {
	build := req.GetBuildId()
	r := w.records[build]
	switch {
	case !w.exists:
		return serviceerror.NewNotFound("no Worker Deployment found")
	case w.isStale(req.GetConflictToken()):
		return serviceerror.NewFailedPrecondition("conflict token mismatch")
	case isRamp && build != "" && build == w.current:
		return serviceerror.NewFailedPrecondition("requested ramping version is already current")
	case build != "" && r == nil:
		return serviceerror.NewNotFound("build ID not found")
	case w.manager != "" && w.manager != req.GetIdentity():
		return serviceerror.NewFailedPreconditionf("ManagerIdentity '%s' is set and does not match", w.manager)
	}
	if old := w.records[w.current]; r != nil && old != nil && !req.GetIgnoreMissingTaskQueues() {
		for _, queue := range old.queues {
			if !slices.Contains(r.queues, queue) && slices.Contains(w.busyQueues, queue) {
				return serviceerror.NewFailedPrecondition("proposed version is missing active task queues")
			}
		}
	}
	return nil
}

func (w *world) isStale(token []byte) bool {
	return len(token) > 0 && string(token) != string(w.conflictToken())
}

// write makes a routing write. The last writer may repeat what holds, with any token.
func (f fakeTemporal) write(call string, req routingWrite, isRamp, holds bool, change func()) ([]byte, error) {
	leave, err := f.enter(call)
	defer leave()
	if err != nil || f.exists && holds && req.GetIdentity() == f.modifier {
		return f.conflictToken(), err
	}
	if err := f.refuses(req, isRamp); err != nil {
		return nil, err
	}
	if f.takesQueues(call, req.GetBuildId(), f.decidedAt); !isRamp && req.GetBuildId() == "" {
		f.unroutes(f.decidedAt)
	}
	change()
	f.routed(call, req)
	f.writes = append(f.writes, call)
	return f.conflictToken(), f.landed(call)
}

func (f fakeTemporal) SetWorkerDeploymentCurrentVersion(_ context.Context, req *ws.SetWorkerDeploymentCurrentVersionRequest, _ ...grpc.CallOption) (*ws.SetWorkerDeploymentCurrentVersionResponse, error) {
	build := req.GetBuildId()
	token, err := f.write(strings.TrimSpace("SetCurrent "+build), req, false, build == f.current, func() { f.setCurrent(req.GetIdentity(), build) })
	return &ws.SetWorkerDeploymentCurrentVersionResponse{ConflictToken: token}, err
}

func (f fakeTemporal) SetWorkerDeploymentRampingVersion(_ context.Context, req *ws.SetWorkerDeploymentRampingVersionRequest, _ ...grpc.CallOption) (*ws.SetWorkerDeploymentRampingVersionResponse, error) {
	build, percent := req.GetBuildId(), req.GetPercentage()
	call := fmt.Sprintf("SetRamp %s %v", build, percent)
	if build == "" {
		call = "ClearRamp"
	}
	token, err := f.write(call, req, true, build == f.ramping && percent == f.percent, func() { f.setRamp(req.GetIdentity(), build, percent) })
	return &ws.SetWorkerDeploymentRampingVersionResponse{ConflictToken: token}, err
}

func (f fakeTemporal) SetWorkerDeploymentManager(_ context.Context, req *ws.SetWorkerDeploymentManagerRequest, _ ...grpc.CallOption) (*ws.SetWorkerDeploymentManagerResponse, error) {
	call := strings.TrimSpace("SetManager " + req.GetManagerIdentity())
	if strings.Contains(req.GetIdentity(), "fence") {
		call = "Fence"
	}
	leave, err := f.enter(call)
	defer leave()
	switch {
	case err != nil:
		return nil, err
	case !f.exists:
		return nil, serviceerror.NewNotFound("no Worker Deployment found")
	case req.GetManagerIdentity() == f.manager && req.GetIdentity() == f.modifier:
		// No change, and so no new token.
	case f.isStale(req.GetConflictToken()):
		return nil, serviceerror.NewFailedPrecondition("conflict token mismatch")
	default:
		f.replacesManager(req.GetManagerIdentity())
		f.setManager(req.GetIdentity(), req.GetManagerIdentity())
		f.writes = append(f.writes, call)
	}
	return &ws.SetWorkerDeploymentManagerResponse{ConflictToken: f.conflictToken()}, f.landed(call)
}

func (f fakeTemporal) DeleteWorkerDeploymentVersion(_ context.Context, req *ws.DeleteWorkerDeploymentVersionRequest, _ ...grpc.CallOption) (*ws.DeleteWorkerDeploymentVersionResponse, error) {
	build := req.GetDeploymentVersion().GetBuildId()
	call := "DeleteVersion " + build
	leave, err := f.enter(call)
	defer leave()
	switch {
	case err != nil:
		return nil, err
	case !f.exists:
		return nil, serviceerror.NewNotFound("workflow not found")
	case f.records[build] == nil:
		return &ws.DeleteWorkerDeploymentVersionResponse{}, nil
	case f.manager != "" && f.manager != req.GetIdentity() && build != f.current && build != f.ramping:
		return nil, serviceerror.NewFailedPreconditionf("ManagerIdentity '%s' is set and does not match", f.manager)
	}
	if why := f.undeletable(build, req.GetSkipDrainage()); why != "" {
		f.seen["model: no delete, since "+why]++
		return nil, serviceerror.NewFailedPreconditionf("version '%s' cannot be deleted since %s", build, why)
	}
	if req.GetSkipDrainage() && !f.forced {
		f.breaks("nothing stranded: %s skips drainage", call)
	}
	f.takesAway(call, build, f.decidedAt)
	delete(f.records, build)
	f.modifier, f.writes = req.GetIdentity(), append(f.writes, call)
	return &ws.DeleteWorkerDeploymentVersionResponse{}, f.landed(call)
}

func (f fakeTemporal) DeleteWorkerDeployment(context.Context, *ws.DeleteWorkerDeploymentRequest, ...grpc.CallOption) (*ws.DeleteWorkerDeploymentResponse, error) {
	leave, err := f.enter("DeleteDeployment")
	defer leave()
	if err == nil && len(f.records) > 0 {
		err = serviceerror.NewFailedPrecondition("deployment has versions, can't be deleted")
	}
	if err != nil {
		return nil, err
	}
	f.exists, f.before, f.manager, f.writes = false, nil, "", append(f.writes, "DeleteDeployment")
	return &ws.DeleteWorkerDeploymentResponse{}, f.landed("DeleteDeployment")
}
