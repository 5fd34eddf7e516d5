package replay

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	failurepb "go.temporal.io/api/failure/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
)

// archive has one history of a single task for every workflow, unless its id names a mishap.
type archive struct {
	Source
	fetched atomic.Int64
}

func (a *archive) HistoryPage(_ context.Context, execution *commonpb.WorkflowExecution, _ []byte) (*workflowservice.GetWorkflowExecutionHistoryResponse, error) {
	a.fetched.Add(1)
	events := startedWith("json/plain", `"Ada"`)
	start := events[0].GetWorkflowExecutionStartedEventAttributes()
	start.WorkflowType, start.TaskQueue = &commonpb.WorkflowType{Name: "Order"}, &taskqueuepb.TaskQueue{Name: "orders"}
	events = append(events, &historypb.HistoryEvent{EventId: 4, EventType: enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED})
	resp := &workflowservice.GetWorkflowExecutionHistoryResponse{}
	switch execution.GetWorkflowId() {
	case "deleted":
		return nil, serviceerror.NewNotFound("no such workflow")
	case "forbidden":
		return nil, serviceerror.NewPermissionDenied("not for you", "")
	case "poison":
		start.WorkflowType.Name = "poison"
	case "closed":
		events = append(events, &historypb.HistoryEvent{EventType: enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED})
	case "endless":
		start.Identity, resp.NextPageToken = string(make([]byte, 1<<20)), []byte("more")
	case "failing":
		events = append(events, &historypb.HistoryEvent{Attributes: &historypb.HistoryEvent_WorkflowTaskFailedEventAttributes{
			WorkflowTaskFailedEventAttributes: &historypb.WorkflowTaskFailedEventAttributes{Cause: enumspb.WORKFLOW_TASK_FAILED_CAUSE_NON_DETERMINISTIC_ERROR},
		}})
	}
	resp.History = &historypb.History{Events: events}
	return resp, nil
}

// actor plays a worker, with the bare API.
type actor struct {
	sdk string
	// showsToken and isKnown are the two ways to be let in.
	showsToken, isKnown bool
	// breaks says whether it fails a workflow's task. Nil is never.
	breaks func(workflowID string) bool

	hasCrashed atomic.Bool
	tasks      atomic.Int64
	stop       context.CancelFunc
	polling    sync.WaitGroup
	service    workflowservice.WorkflowServiceClient
}

func (a *actor) build(t *testing.T) Build {
	return Build{Host: netip.MustParseAddr("127.0.0.1"), Patience: time.Minute, AfterFirst: time.Minute, Start: func(ctx context.Context, to provider.StandIn) ([]provider.ExtraWorker, error) {
		conn, err := grpc.NewClient(to.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, conn.Close()) })
		ctx, a.stop = context.WithCancel(metadata.AppendToOutgoingContext(ctx, "client-name", a.sdk, "authorization", "Bearer a-guess-that-is-as-long-as-any-token"))
		if a.showsToken {
			ctx = metadata.AppendToOutgoingContext(ctx, provider.TokenHeader, to.Token)
		}
		a.hasCrashed.Store(false)
		a.service = workflowservice.NewWorkflowServiceClient(conn)
		_, err = a.service.SignalWorkflowExecution(ctx, &workflowservice.SignalWorkflowExecutionRequest{})
		require.Equal(t, codes.Unimplemented, status.Code(err))
		a.polling.Go(func() { a.poll(ctx) })
		return []provider.ExtraWorker{a}, nil
	}}
}

func (a *actor) poll(ctx context.Context) {
	for ctx.Err() == nil {
		task, _ := a.service.PollWorkflowTaskQueue(ctx, &workflowservice.PollWorkflowTaskQueueRequest{TaskQueue: &taskqueuepb.TaskQueue{Name: "orders"}})
		if len(task.GetTaskToken()) == 0 {
			continue
		}
		if a.tasks.Add(1); task.GetWorkflowType().GetName() == "poison" {
			a.hasCrashed.Store(true)
			return
		}
		message := "[TMPRL1100] No command scheduled for event HistoryEvent(id: 5, WorkflowPropertiesModified)"
		if a.breaks != nil && a.breaks(task.GetWorkflowExecution().GetWorkflowId()) {
			message = nondeterminismCode + " another timer"
		}
		_, _ = a.service.RespondWorkflowTaskFailed(ctx, &workflowservice.RespondWorkflowTaskFailedRequest{TaskToken: task.GetTaskToken(), Failure: &failurepb.Failure{Message: message}})
	}
}

func (a *actor) IsAt(context.Context, netip.AddrPort) bool { return a.isKnown }
func (a *actor) Problem(context.Context, bool) (string, bool) {
	if a.hasCrashed.Load() {
		return "exit status 1", true
	}
	return "", false
}
func (a *actor) Stop(context.Context) error { a.stop(); a.polling.Wait(); return nil }
func goWorker(breaks func(workflowID string) bool) *actor {
	return &actor{sdk: "temporal-go", showsToken: true, breaks: breaks}
}
func always(string) bool { return true }

func try(t *testing.T, trial Trial, ids ...string) api.ReplayStatus {
	var workflows []Workflow
	for _, id := range ids {
		workflows = append(workflows, Workflow{ID: id, Type: "Order", Queue: "orders"})
	}
	if trial.Limit = 5 * time.Minute; trial.Source == nil {
		trial.Source = &archive{}
	}
	return Summarize(trial.Run(t.Context(), workflows), int64(len(ids)))
}

func TestHistoriesGoOnlyToTheWorkerAndOnlyToAKnownSDK(t *testing.T) {
	for name, c := range map[string]struct {
		*actor
		want string
	}{
		"by its token":   {actor: &actor{sdk: "temporal-go", showsToken: true}},
		"by its address": {actor: &actor{sdk: "temporal-typescript", isKnown: true}},
		"a stranger":     {&actor{sdk: "temporal-go"}, "could not be shown to be the worker|did not reach the stand-in"},
		"another SDK":    {&actor{sdk: "temporal-python", isKnown: true}, `SDK is "temporal-python"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			build, source := c.build(t), &archive{}
			if name == "a stranger" {
				build.Patience = time.Second
			}
			found := try(t, Trial{Build: build, Source: source}, "a")
			if c.want == "" {
				require.Equal(t, api.VerdictPass, found.Verdict, found)
				return
			}
			require.Equal(t, api.VerdictNotEnoughEvidence, found.Verdict)
			require.Regexp(t, c.want, found.Gaps[0].Why)
			require.Zero(t, c.tasks.Load()+source.fetched.Load())
		})
	}
}

func TestHistoriesThatCannotBeHadNeitherPassNorFail(t *testing.T) {
	found := try(t, Trial{Build: goWorker(nil).build(t)}, "a", "deleted", "closed", "endless", "forbidden")
	require.Equal(t, []any{api.VerdictNotEnoughEvidence, int64(3), api.ReplayCounts{Passed: 1, NotChecked: 2}}, []any{found.Verdict, found.Open, found.ReplayCounts})
	require.Equal(t, []api.ReplayGap{{Workflows: 1, Why: "the history could not be read: not for you", Example: "forbidden"}, {Workflows: 1, Why: "the history is larger than 8 MiB", Example: "endless"}}, found.Gaps)

	found = try(t, Trial{Build: Build{Obstacle: errors.New("it is serverless")}}, "a")
	require.Equal(t, []api.ReplayGap{{Workflows: 1, Why: "it is serverless", Example: "a"}}, found.Gaps)
}

func TestHistoryIsReadNoFurtherThanTheLimit(t *testing.T) {
	source := &archive{}
	_, err := fetch(t.Context(), source, Workflow{ID: "endless"})
	require.ErrorIs(t, err, errTooLarge)
	require.EqualValues(t, 8, source.fetched.Load(), "each page has just over 1 MiB")
}

func TestOnlyNewBreaksAreTheBuilds(t *testing.T) {
	var many []string
	for i := range 12 {
		many = append(many, fmt.Sprint("old-", i))
	}
	var turn atomic.Int64
	for name, c := range map[string]struct {
		current *Build
		want    api.ReplayCounts
	}{
		"the current build passes":       {new(goWorker(nil).build(t)), api.ReplayCounts{Broken: 13, BrokenBefore: 1}},
		"it breaks all but the last":     {new(goWorker(func(id string) bool { return id != "new" }).build(t)), api.ReplayCounts{Broken: 1, BrokenBefore: 13}},
		"its code is not deterministic":  {new(goWorker(func(string) bool { return turn.Add(1) == 9 }).build(t)), api.ReplayCounts{BrokenBefore: 14}},
		"it cannot be asked":             {&Build{Obstacle: errors.New("no")}, api.ReplayCounts{Broken: 13, BrokenBefore: 1}},
		"there is no such build to name": {nil, api.ReplayCounts{Broken: 13, BrokenBefore: 1}},
	} {
		found := try(t, Trial{Build: goWorker(always).build(t), BlamesOnlyNews: true, Current: c.current}, append(many, "failing", "new")...)
		require.Equal(t, c.want, found.ReplayCounts, name)
		require.Equal(t, c.want.Broken > 0, found.Verdict == api.VerdictFail)
		require.NotEqual(t, api.VerdictPass, found.Verdict)
	}
	found := try(t, Trial{Build: goWorker(always).build(t)}, "failing")
	require.Equal(t, []api.ReplayBreak{{WorkflowID: "failing", Type: "Order", Event: 4, EventType: "WorkflowTaskCompleted", Message: nondeterminismCode + " another timer"}}, found.Breaks)
}

func TestCrashOnOneHistoryHidesNoOther(t *testing.T) {
	found := try(t, Trial{Build: goWorker(always).build(t)}, "poison", "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k")
	require.Equal(t, api.ReplayCounts{Broken: 11, NotChecked: 1}, found.ReplayCounts)
	require.Equal(t, []api.ReplayGap{{Workflows: 1, Why: "the worker ended: exit status 1", Example: "poison"}}, found.Gaps)
}
