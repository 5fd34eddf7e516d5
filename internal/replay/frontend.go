package replay

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	namespacepb "go.temporal.io/api/namespace/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc/metadata"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/sleep"
	"github.com/tenure/tenure/internal/words"
)

const (
	// longPoll is under the minute after which SDKs give a poll up.
	longPoll = 50 * time.Second
	// recheck is how often the sender of a poll is asked after, until it is known. A pod's address shows late.
	recheck = 250 * time.Millisecond
)

// frontend answers the few calls of Temporal's API that a worker needs to take workflow tasks. It has no
// connection to Temporal. It hands out no activity, and turns every other call down.
type frontend struct {
	workflowservice.UnimplementedWorkflowServiceServer
	token string
	// isWorker reports whether a connection is from a worker that was started for this frontend.
	isWorker func(context.Context, netip.AddrPort) bool

	mu     sync.Mutex
	queues map[string]*queue
	// awaited has the way back for each task that is out, by its token.
	awaited map[string]chan answer
	// firstPoll is when a worker was first let in. stranger is the host of the last poll that was not.
	firstPoll time.Time
	stranger  netip.Addr
}

// queue is a task queue. polled is closed once a worker polls it, and sdk is then that worker's.
type queue struct {
	polled chan struct{}
	sdk    string
	tasks  chan *workflowservice.PollWorkflowTaskQueueResponse
}

func newFrontend(isWorker func(context.Context, netip.AddrPort) bool) *frontend {
	return &frontend{token: rand.Text(), isWorker: isWorker, queues: map[string]*queue{}, awaited: map[string]chan answer{}}
}

func (f *frontend) queue(name string) *queue {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.queues[name] == nil {
		f.queues[name] = &queue{polled: make(chan struct{}), tasks: make(chan *workflowservice.PollWorkflowTaskQueueResponse)}
	}
	return f.queues[name]
}

func (f *frontend) polls() (first time.Time, stranger netip.Addr) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.firstPoll, f.stranger
}

// ask gives a task to a worker of the queue, and returns its answer.
func (f *frontend) ask(ctx context.Context, queueName string, task *workflowservice.PollWorkflowTaskQueueResponse) (answer, error) {
	token, answers := rand.Text(), make(chan answer, 1)
	task.TaskToken = []byte(token)
	f.mu.Lock()
	f.awaited[token] = answers
	f.mu.Unlock()
	defer f.take(task.GetTaskToken(), answer{})
	select {
	case f.queue(queueName).tasks <- task:
	case <-ctx.Done():
	}
	select {
	case a := <-answers:
		return a, nil
	case <-ctx.Done():
		return answer{}, context.Cause(ctx)
	}
}

// take passes on the first answer to a task.
func (f *frontend) take(token []byte, a answer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if answers := f.awaited[string(token)]; answers != nil {
		delete(f.awaited, string(token))
		answers <- a
	}
}

// admit waits until a poll is known to be from one of the workers, and reports whether it is.
func (f *frontend) admit(ctx context.Context) bool {
	c := connectionOf(ctx)
	shown := slices.Concat(metadata.ValueFromIncomingContext(ctx, provider.TokenHeader), metadata.ValueFromIncomingContext(ctx, "authorization"))
	hasToken := slices.ContainsFunc(shown, func(value string) bool {
		return subtle.ConstantTimeCompare([]byte(value[max(0, len(value)-len(f.token)):]), []byte(f.token)) == 1
	})
	for !hasToken && !c.isWorkers.Load() && !f.isWorker(ctx, c.peer) {
		f.mu.Lock()
		f.stranger = c.peer.Addr()
		f.mu.Unlock()
		if sleep.For(ctx, recheck) != nil {
			return false
		}
	}
	c.isWorkers.Store(true)
	return true
}

func (f *frontend) PollWorkflowTaskQueue(ctx context.Context, req *workflowservice.PollWorkflowTaskQueueRequest) (*workflowservice.PollWorkflowTaskQueueResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, longPoll)
	defer cancel()
	var tasks chan *workflowservice.PollWorkflowTaskQueueResponse
	if req.GetTaskQueue().GetKind() != enumspb.TASK_QUEUE_KIND_STICKY && f.admit(ctx) {
		q, sdk := f.queue(req.GetTaskQueue().GetName()), strings.Join(metadata.ValueFromIncomingContext(ctx, "client-name"), "")
		f.notePoll(q, sdk)
		if slices.Contains(knownSDKs, sdk) {
			tasks = q.tasks
		}
	}
	select {
	case task := <-tasks:
		return task, nil
	case <-ctx.Done():
		return &workflowservice.PollWorkflowTaskQueueResponse{}, nil
	}
}

func (f *frontend) notePoll(q *queue, sdk string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.firstPoll.IsZero() {
		f.firstPoll = time.Now()
	}
	select {
	case <-q.polled:
	default:
		q.sdk = sdk
		close(q.polled)
	}
}

// checkSDK is for a queue that is polled.
func (q *queue) checkSDK() error {
	if slices.Contains(knownSDKs, q.sdk) {
		return nil
	}
	return fmt.Errorf("the worker's SDK is %q, and replay is known to be safe only with Go and TypeScript", words.Example(q.sdk))
}

func (f *frontend) RespondWorkflowTaskCompleted(_ context.Context, req *workflowservice.RespondWorkflowTaskCompletedRequest) (*workflowservice.RespondWorkflowTaskCompletedResponse, error) {
	f.take(req.GetTaskToken(), answer{commands: req.GetCommands()})
	return &workflowservice.RespondWorkflowTaskCompletedResponse{}, nil
}

func (f *frontend) RespondWorkflowTaskFailed(_ context.Context, req *workflowservice.RespondWorkflowTaskFailedRequest) (*workflowservice.RespondWorkflowTaskFailedResponse, error) {
	f.take(req.GetTaskToken(), answer{failure: req.GetFailure()})
	return &workflowservice.RespondWorkflowTaskFailedResponse{}, nil
}

// GetSystemInfo names what every server with Worker Deployments can do. Without SdkMetadata, an SDK would replay by older rules than it wrote by.
func (*frontend) GetSystemInfo(context.Context, *workflowservice.GetSystemInfoRequest) (*workflowservice.GetSystemInfoResponse, error) {
	return &workflowservice.GetSystemInfoResponse{Capabilities: &workflowservice.GetSystemInfoResponse_Capabilities{
		SignalAndQueryHeader: true, InternalErrorDifferentiation: true, ActivityFailureIncludeHeartbeat: true, SupportsSchedules: true,
		EncodedFailureAttributes: true, BuildIdBasedVersioning: true, UpsertMemo: true, SdkMetadata: true, CountGroupByExecutionStatus: true, Nexus: true,
	}}, nil
}

func (*frontend) DescribeNamespace(_ context.Context, req *workflowservice.DescribeNamespaceRequest) (*workflowservice.DescribeNamespaceResponse, error) {
	return &workflowservice.DescribeNamespaceResponse{NamespaceInfo: &namespacepb.NamespaceInfo{Name: req.GetNamespace(), State: enumspb.NAMESPACE_STATE_REGISTERED}}, nil
}

// Some workers end if these two polls fail, so they get what an idle server gives.

func (*frontend) PollActivityTaskQueue(ctx context.Context, _ *workflowservice.PollActivityTaskQueueRequest) (*workflowservice.PollActivityTaskQueueResponse, error) {
	return &workflowservice.PollActivityTaskQueueResponse{}, sleep.For(ctx, longPoll)
}

func (*frontend) PollNexusTaskQueue(ctx context.Context, _ *workflowservice.PollNexusTaskQueueRequest) (*workflowservice.PollNexusTaskQueueResponse, error) {
	return &workflowservice.PollNexusTaskQueueResponse{}, sleep.For(ctx, longPoll)
}
