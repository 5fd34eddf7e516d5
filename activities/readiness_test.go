package activities

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/plan/readiness"
	"github.com/tenure/tenure/internal/plan/wire"

	deploymentpb "go.temporal.io/api/deployment/v1"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	taskqueuepb "go.temporal.io/api/taskqueue/v1"

	ws "go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// lateWorker is a server that knows build v2 only once it has been asked for it a number of times.
type lateWorker struct {
	ws.WorkflowServiceClient
	absences int
	// age is that of v2's record, and halves how often v2 shows only one of the two queues.
	age    time.Duration
	halves int
	dead   bool
	// activitiesFirst makes that one the queue of activities, and open is how many workflows are open.
	activitiesFirst bool
	open            int64
	// other is another deployment in the namespace.
	other string
	token string
	calls []string
}

func (s *lateWorker) DescribeWorkerDeployment(context.Context, *ws.DescribeWorkerDeploymentRequest, ...grpc.CallOption) (*ws.DescribeWorkerDeploymentResponse, error) {
	s.calls = append(s.calls, "deployment")
	return &ws.DescribeWorkerDeploymentResponse{ConflictToken: []byte(cmp.Or(s.token, "t")), WorkerDeploymentInfo: &deploymentpb.WorkerDeploymentInfo{}}, nil
}

func (s *lateWorker) DescribeWorkerDeploymentVersion(_ context.Context, req *ws.DescribeWorkerDeploymentVersionRequest, _ ...grpc.CallOption) (*ws.DescribeWorkerDeploymentVersionResponse, error) {
	build := req.GetDeploymentVersion().GetBuildId()
	s.calls = append(s.calls, build)
	queues := []*ws.DescribeWorkerDeploymentVersionResponse_VersionTaskQueue{
		{Name: "main", Type: enumspb.TASK_QUEUE_TYPE_WORKFLOW}, {Name: "main", Type: enumspb.TASK_QUEUE_TYPE_ACTIVITY},
	}
	switch {
	case build == "gone":
		return nil, serviceerror.NewNotFound("no such version")
	case build != "v2":
	case s.absences > 0:
		s.absences--
		return nil, serviceerror.NewNotFound("no such version")
	case s.halves > 0:
		s.halves--
		if s.activitiesFirst {
			slices.Reverse(queues)
		}
		queues = queues[:1]
	}
	return &ws.DescribeWorkerDeploymentVersionResponse{
		VersionTaskQueues: queues, WorkerDeploymentVersionInfo: &deploymentpb.WorkerDeploymentVersionInfo{CreateTime: timestamppb.New(time.Now().Add(-s.age))},
	}, nil
}

func (s *lateWorker) ListWorkerDeployments(context.Context, *ws.ListWorkerDeploymentsRequest, ...grpc.CallOption) (*ws.ListWorkerDeploymentsResponse, error) {
	s.calls = append(s.calls, "list")
	return &ws.ListWorkerDeploymentsResponse{WorkerDeployments: []*ws.ListWorkerDeploymentsResponse_WorkerDeploymentSummary{{Name: cmp.Or(s.other, "orders")}}}, nil
}

func (s *lateWorker) CountWorkflowExecutions(context.Context, *ws.CountWorkflowExecutionsRequest, ...grpc.CallOption) (*ws.CountWorkflowExecutionsResponse, error) {
	s.calls = append(s.calls, "count")
	return &ws.CountWorkflowExecutionsResponse{Count: s.open, Groups: []*ws.CountWorkflowExecutionsResponse_AggregationGroup{{Count: s.open}}}, nil
}

func (s *lateWorker) DescribeTaskQueue(context.Context, *ws.DescribeTaskQueueRequest, ...grpc.CallOption) (*ws.DescribeTaskQueueResponse, error) {
	s.calls = append(s.calls, "queue")
	if s.dead {
		return &ws.DescribeTaskQueueResponse{}, nil
	}
	return &ws.DescribeTaskQueueResponse{Pollers: []*taskqueuepb.PollerInfo{{
		LastAccessTime: timestamppb.Now(),
		DeploymentOptions: &deploymentpb.WorkerDeploymentOptions{
			DeploymentName: "orders", BuildId: "v2", WorkerVersioningMode: enumspb.WORKER_VERSIONING_MODE_VERSIONED,
		},
	}}}, nil
}

func TestAwaitWorkersMakesOnlyTheCallsThatItNeeds(t *testing.T) {
	lack := func(found wire.Readiness) string {
		return readiness.Assess(wire.VersionRef{BuildID: "v2"}, wire.Needs{}, found).Message
	}
	main := []wire.Queue{{QueueID: wire.QueueID{Name: "main", Type: wire.WorkflowTasks}}}
	unregistered, unpolled := lack(wire.Readiness{Serving: main}), lack(wire.Readiness{Serving: main, Queues: main})
	for name, tc := range map[string]struct {
		server         lateWorker
		current, known string
		ready, assumed bool
		calls          string
	}{
		"a late first build":                        {lateWorker{absences: 3}, "", lack(wire.Readiness{}), true, false, "deployment v2 v2 v2 v2 deployment v2 queue queue"},
		"a build that polls":                        {lateWorker{}, "v1", "", true, true, "v1 v2 queue queue"},
		"a registration is a poll":                  {lateWorker{absences: 2, dead: true}, "v1", unregistered, true, true, "v1 v2 v2 v2 v1 v2 queue queue"},
		"the second queue is waited for":            {lateWorker{absences: 1, halves: 2, dead: true}, "v1", unregistered, true, true, "v1 v2 v2 v1 v2 queue v1 v2 queue queue"},
		"an old record that was missing is no poll": {lateWorker{absences: 1, age: time.Hour, dead: true}, "v1", unregistered, false, true, "v1 v2 v2 v1 v2 queue queue"},
		"nor is a new one that was never missing":   {lateWorker{dead: true}, "v1", "", false, true, "v1 v2 queue queue"},
		"with no news, routing is looked at":        {lateWorker{age: time.Hour, dead: true, token: "moved"}, "v1", unpolled, false, false, "v1 v2 queue queue deployment v2 queue queue"},
		"a view that names a deleted build":         {lateWorker{}, "gone", "", true, false, "gone deployment v2 queue queue"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			req := wire.AwaitRequest{Deployment: "orders", Version: wire.VersionRef{BuildID: "v2"}, Known: tc.known, PollFor: time.Hour}
			if tc.current != "" {
				req.View = &wire.View{Exists: true, Token: []byte("t"), Routing: wire.Routing{Current: tc.current}}
			}
			found, err := inActivity(t, nil, func(ctx context.Context, api *temporalAPI) (wire.Readiness, error) {
				api.WorkflowServiceClient = &tc.server
				return (&activities{temporal: api}).awaitWorkers(ctx, req)
			})
			require.NoError(t, err)
			require.Equal(t, tc.calls, strings.Join(tc.server.calls, " "))
			require.Equal(t, tc.ready, readiness.Assess(req.Version, req.Needs, found).Ready)
			require.Equal(t, tc.assumed, found.Assumed)
		})
	}
}

func TestNewVersionRegistersAllItsQueuesBeforeItCanTakeAnotherDeployments(t *testing.T) {
	for name, tc := range map[string]struct {
		server lateWorker
		queues int
		calls  string
	}{
		"beside another deployment": {lateWorker{halves: 1, other: "billing"}, 2, "deployment v2 list v2 v2 queue queue"},
		"alone in the namespace":    {lateWorker{halves: 1}, 1, "deployment v2 list queue"},
		"an old version":            {lateWorker{halves: 1, other: "billing", age: time.Hour}, 1, "deployment v2 queue"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			found, err := inActivity(t, nil, func(ctx context.Context, api *temporalAPI) (wire.Readiness, error) {
				api.WorkflowServiceClient = &tc.server
				return (&activities{temporal: api}).awaitWorkers(ctx, wire.AwaitRequest{Deployment: "orders", Version: wire.VersionRef{BuildID: "v2"}, Needs: wire.Needs{Routes: true}})
			})
			require.NoError(t, err)
			require.Len(t, found.Queues, tc.queues)
			require.Equal(t, tc.calls, strings.Join(tc.server.calls, " "))
		})
	}
}

func TestFirstBuildIsNotReadyWhileItMayYetRegisterForOpenWorkflows(t *testing.T) {
	for name, tc := range map[string]struct {
		server            lateWorker
		ready, mayInherit bool
	}{
		"only its activities have registered": {lateWorker{halves: 1, open: 1}, false, false},
		"both have registered":                {lateWorker{open: 1}, true, true},
		"no workflow is open":                 {lateWorker{halves: 1}, true, false},
		"it has no workflows":                 {lateWorker{halves: 1, open: 1, age: slowRegistrationTime}, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tc.server.activitiesFirst = true
			req := wire.AwaitRequest{Deployment: "orders", Version: wire.VersionRef{BuildID: "v2"}, Needs: wire.Needs{Inheritance: true}}
			found, err := inActivity(t, nil, func(ctx context.Context, api *temporalAPI) (wire.Readiness, error) {
				api.WorkflowServiceClient = &tc.server
				return (&activities{temporal: api}).awaitWorkers(ctx, req)
			})
			require.NoError(t, err)
			require.Equal(t, tc.ready, readiness.Assess(req.Version, req.Needs, found).Ready)
			require.Equal(t, tc.mayInherit, found.MayInherit)
		})
	}
}

func TestRegistrationByWorkersThatWereReplacedIsNoPoll(t *testing.T) {
	found, err := inActivity(t, nil, func(ctx context.Context, api *temporalAPI) (wire.Readiness, error) {
		api.WorkflowServiceClient = &lateWorker{age: time.Second, dead: true}
		w := workerWait{
			activities: &activities{temporal: api}, req: wire.AwaitRequest{Deployment: "orders", Version: wire.VersionRef{BuildID: "v2"}},
			end: time.Now().Add(time.Hour), since: time.Now().Add(time.Minute), wasAbsent: true,
		}
		w.found.View.Current = "v1"
		err := w.findQueues(ctx)
		return w.found, err
	})
	require.NoError(t, err)
	require.Len(t, found.Queues, 2)
	require.False(t, found.Queues[0].Polled)
}
