package activities

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"google.golang.org/grpc"

	"github.com/tenure/tenure/internal/survey"
	"github.com/tenure/tenure/internal/visibility"
)

// byQueue has one workflow on each of the queues q0 to q99, and more than a page on the queue busy.
type byQueue struct {
	workflowservice.WorkflowServiceClient
	calls atomic.Int64
}

func (s *byQueue) ListWorkflowExecutions(_ context.Context, req *workflowservice.ListWorkflowExecutionsRequest, _ ...grpc.CallOption) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	s.calls.Add(1)
	resp := &workflowservice.ListWorkflowExecutionsResponse{}
	if strings.Contains(req.GetQuery(), "'busy'") {
		resp.NextPageToken = []byte("more")
		return resp, nil
	}
	for i := range 100 {
		if queue := fmt.Sprint("q", i); strings.Contains(req.GetQuery(), "'"+queue+"'") {
			resp.Executions = append(resp.Executions, &workflowpb.WorkflowExecutionInfo{TaskQueue: queue, Execution: &commonpb.WorkflowExecution{WorkflowId: queue}})
		}
	}
	return resp, nil
}

func TestSurveysAtOnceShareTheirListsAndEachGetsOnlyItsOwn(t *testing.T) {
	for busy, mostCalls := range map[bool]int64{false: 12, true: 12 + maxSharers} {
		synctest.Test(t, func(t *testing.T) {
			server := &byQueue{}
			temporal := newTemporalAPI(server, 0)
			list := func(queue string) ([]survey.Workflow, bool) {
				found, fits, err := (&workflowSource{temporal: temporal}).ListAll(InNamespace(t.Context(), "shop"), survey.Filter{Deployment: "of " + queue, Queues: []string{queue}, AnyBuild: true})
				assert.NoError(t, err)
				return found, fits
			}
			var surveys sync.WaitGroup
			for i := range 100 {
				surveys.Go(func() {
					if i == 50 && busy {
						_, fits := list("busy")
						assert.False(t, fits)
						return
					}
					queue := fmt.Sprint("q", i)
					if found, fits := list(queue); assert.True(t, fits) && assert.Len(t, found, 1) {
						assert.Equal(t, queue, found[0].ID)
					}
				})
			}
			surveys.Wait()
			require.LessOrEqual(t, server.calls.Load(), mostCalls)
		})
	}
}

func TestOnlyAPinnedWorkflowThatRanOnSeveralVersionsWasMoved(t *testing.T) {
	wasMoved := func(behavior string, used ...string) bool {
		payloads, err := converter.GetDefaultDataConverter().ToPayloads(behavior, used)
		require.NoError(t, err)
		fields := map[string]*commonpb.Payload{visibility.BehaviorAttribute: payloads.Payloads[0], visibility.UsedVersionsAttribute: payloads.Payloads[1]}
		return listed([]*workflowpb.WorkflowExecutionInfo{{SearchAttributes: &commonpb.SearchAttributes{IndexedFields: fields}}}, false)[0].WasMoved
	}
	assert.True(t, wasMoved("Pinned", "orders:v2", "orders:v1"))
	assert.False(t, wasMoved("Pinned", "orders:v1"))
	assert.False(t, wasMoved("AutoUpgrade", "orders:v1", "orders:v2"))
}
