package activities

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"

	"github.com/tenure/tenure/internal/plan/wire"
)

// busyQueues records which versions each call asks about. The length of a version's name is its backlog.
type busyQueues struct {
	workflowservice.WorkflowServiceClient
	calls [][]string
}

//nolint:staticcheck // It stands in for the deprecated form.
func (q *busyQueues) DescribeTaskQueue(_ context.Context, req *workflowservice.DescribeTaskQueueRequest, _ ...grpc.CallOption) (*workflowservice.DescribeTaskQueueResponse, error) {
	q.calls = append(q.calls, req.GetVersions().GetBuildIds())
	versions := map[string]*taskqueuepb.TaskQueueVersionInfo{}
	for _, version := range req.GetVersions().GetBuildIds() {
		stats := &taskqueuepb.TaskQueueStats{ApproximateBacklogCount: int64(len(version))}
		versions[version] = &taskqueuepb.TaskQueueVersionInfo{TypesInfo: map[int32]*taskqueuepb.TaskQueueTypeInfo{1: {Stats: stats}}}
	}
	return &workflowservice.DescribeTaskQueueResponse{VersionsInfo: versions}, nil
}

func TestNewPoolsAreReadApartFromThoseThatTheWatcherReads(t *testing.T) {
	service, queues := &busyQueues{}, []string{"main"}
	loads := newTemporalAPI(service, 1).versionLoads(InNamespace(t.Context(), "shop"), "d", []wire.LoadRequest{
		{BuildID: "a", Queues: queues}, {BuildID: "bb", Queues: queues, IsNew: true}, {BuildID: "ccc", Queues: queues},
	})
	require.Equal(t, [][]string{{"d:a", "d:ccc"}, {"d:bb"}}, service.calls)
	var backlogs []int64
	for _, load := range loads {
		backlogs = append(backlogs, load.Largest.Backlog)
	}
	require.Equal(t, []int64{3, 4, 5}, backlogs)
}
