package activities

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	ws "go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/watch"
)

// listing is Temporal's list of workflows. It leaves out the task queues that a query names, and counts a version that one names as pinned.
type listing struct {
	ws.WorkflowServiceClient
	runs   []*workflowpb.WorkflowExecutionInfo
	pinned string
	counts int
}

func (l *listing) ListWorkflowExecutions(_ context.Context, req *ws.ListWorkflowExecutionsRequest, _ ...grpc.CallOption) (*ws.ListWorkflowExecutionsResponse, error) {
	runs := slices.DeleteFunc(slices.Clone(l.runs), func(run *workflowpb.WorkflowExecutionInfo) bool {
		_, excluded, _ := strings.Cut(req.GetQuery(), "TaskQueue NOT IN")
		return strings.Contains(excluded, "'"+run.GetTaskQueue()+"'")
	})
	from, _ := strconv.Atoi(string(req.GetNextPageToken()))
	to := min(len(runs), from+max(1, int(req.GetPageSize())))
	resp := &ws.ListWorkflowExecutionsResponse{Executions: runs[from:to]}
	if to < len(runs) {
		resp.NextPageToken = []byte(strconv.Itoa(to))
	}
	return resp, nil
}

func (l *listing) CountWorkflowExecutions(_ context.Context, req *ws.CountWorkflowExecutionsRequest, _ ...grpc.CallOption) (*ws.CountWorkflowExecutionsResponse, error) {
	if l.counts++; strings.Contains(req.GetQuery(), "'"+l.pinned+"'") {
		return &ws.CountWorkflowExecutionsResponse{Count: 1, Groups: []*ws.CountWorkflowExecutionsResponse_AggregationGroup{{Count: 1}}}, nil
	}
	return &ws.CountWorkflowExecutionsResponse{}, nil
}

type withOtherKey struct{ client.Client }

func (withOtherKey) DescribeWorkflow(context.Context, string, string) (*client.WorkflowExecutionDescription, error) {
	return nil, errors.New("under another key")
}

func TestListHasTheNewestRunOfEachOfThisControlPlanesDeployments(t *testing.T) {
	run := func(id, taskQueue string, age time.Duration, value any) *workflowpb.WorkflowExecutionInfo {
		memo, err := converter.GetDefaultDataConverter().ToPayload(value)
		require.NoError(t, err)
		return &workflowpb.WorkflowExecutionInfo{
			Execution: &commonpb.WorkflowExecution{WorkflowId: id}, TaskQueue: taskQueue, StartTime: timestamppb.New(time.Now().Add(-age)),
			Memo: &commonpb.Memo{Fields: map[string]*commonpb.Payload{protocol.SummaryMemo: memo}},
		}
	}
	ready, failed := wire.Memo{Summary: api.Summary{Phase: api.PhaseReady}}, wire.Memo{Summary: api.Summary{Phase: api.PhaseFailed}}
	server := &listing{runs: []*workflowpb.WorkflowExecutionInfo{
		run("tenure/elsewhere", "east", 0, failed), run("handing-over", "tenure", 0, failed), run("tenure/unreadable", "tenure", 0, "no summary"),
		run("tenure/orders", "tenure", 0, ready), run("tenure/orders", "tenure", time.Hour, failed),
	}}
	workflows := &controlWorkflows{temporalAPI: newTemporalAPI(server, 1e6), client: withOtherKey{}, taskQueue: "tenure"}
	memos, err := workflows.List(InNamespace(t.Context(), "shop"))
	require.NoError(t, err)
	require.Equal(t, map[string]watch.Memo{"orders": {Summary: ready}}, memos)
}

func TestQueueWithManyFailingWorkflowsHidesNoOther(t *testing.T) {
	server := &listing{runs: slices.Repeat([]*workflowpb.WorkflowExecutionInfo{{TaskQueue: "noisy"}}, 3*problemsInPage)}
	server.runs = append(server.runs, &workflowpb.WorkflowExecutionInfo{TaskQueue: "orders"})
	problems, err := namespaceReader{newTemporalAPI(server, 1e6)}.Problems(InNamespace(t.Context(), "shop"))
	require.NoError(t, err)
	require.Equal(t, []string{"noisy", "orders"}, slices.Sorted(maps.Keys(problems)))
	require.Equal(t, []bool{true, false}, []bool{problems["noisy"].Partial, problems["orders"].Partial})
}

func TestStoppedVersionsOfAFleetShareTheirCounts(t *testing.T) {
	var stopped []watch.Version
	for i := range 1000 {
		stopped = append(stopped, watch.Version{Deployment: fmt.Sprint("d", i), BuildID: "v1"})
	}
	for pinned, want := range map[string][]watch.Version{"none": nil, "d777:v1": {stopped[777]}} {
		server := &listing{pinned: pinned}
		found, err := namespaceReader{newTemporalAPI(server, 1e6)}.WithPinnedWork(InNamespace(t.Context(), "shop"), stopped)
		require.NoError(t, err)
		require.Equal(t, want, found)
		require.LessOrEqual(t, server.counts, 5+16*len(want))
	}
}

func TestCallNamesAWorkflowWhoseIDIsNotASCII(t *testing.T) {
	for id, want := range map[string][]string{"größe": {"workflow:gr%C3%B6%C3%9Fe"}, "plain id": nil} {
		var sent metadata.MD
		describe := func(ctx context.Context, _ *ws.DescribeWorkflowExecutionRequest, _ ...grpc.CallOption) (*description, error) {
			sent, _ = metadata.FromOutgoingContext(ctx)
			return &description{}, nil
		}
		_, err := call(t.Context(), newBudget(1, 1), describe, &ws.DescribeWorkflowExecutionRequest{Execution: &commonpb.WorkflowExecution{WorkflowId: id}})
		require.NoError(t, err)
		require.Equal(t, want, sent.Get("temporal-resource-id"))
	}
}
