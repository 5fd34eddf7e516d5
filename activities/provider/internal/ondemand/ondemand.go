package ondemand

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	deploymentpb "go.temporal.io/api/deployment/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/sleep"
)

const (
	callsPerSecond = 10
	callBurst      = 20
	// busyRetries bounds the retries of a call that Temporal throttled, which for
	// a version that was just written to is routine.
	busyRetries = 6
)

// Client reads and writes compute configs on behalf of one provider.
type Client struct {
	// Limiter paces all calls to Temporal.
	Limiter *rate.Limiter
	// GroupIDs is set by a provider that gives every version the same groups.
	GroupIDs []string

	service  workflowservice.WorkflowServiceClient
	provider string
	seen     recordCache

	mu           sync.Mutex
	namespaceIDs map[string]string
}

// New returns a client whose marks carry the provider's name.
func New(service workflowservice.WorkflowServiceClient, provider string) *Client {
	return &Client{service: service, provider: provider, namespaceIDs: map[string]string{}, Limiter: rate.NewLimiter(callsPerSecond, callBurst)}
}

// Payload wraps JSON in the only encoding that the server reads. No codec may touch it.
func Payload(json []byte) *commonpb.Payload {
	return &commonpb.Payload{Metadata: map[string][]byte{"encoding": []byte("json/plain")}, Data: json}
}

// NamespaceID tells a namespace from one of the same name on another server.
func (c *Client) NamespaceID(ctx context.Context, namespace string) (string, error) {
	c.mu.Lock()
	id := c.namespaceIDs[namespace]
	c.mu.Unlock()
	if id != "" {
		return id, nil
	}
	resp, err := call(ctx, c, c.service.DescribeNamespace, &workflowservice.DescribeNamespaceRequest{Namespace: namespace})
	if err != nil {
		return "", fmt.Errorf("describe namespace %q: %w", namespace, err)
	}
	if id = resp.GetNamespaceInfo().GetId(); id == "" {
		return "", fmt.Errorf("the description of namespace %q from Temporal has no id", namespace)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.namespaceIDs[namespace] = id
	return id, nil
}

func version(v provider.Version) *deploymentpb.WorkerDeploymentVersion {
	return &deploymentpb.WorkerDeploymentVersion{DeploymentName: v.Deployment, BuildId: v.BuildID}
}

// call makes one call within the client's rate, and repeats it only if it was throttled.
func call[Req, Resp any](ctx context.Context, c *Client, method func(context.Context, *Req, ...grpc.CallOption) (*Resp, error), req *Req) (*Resp, error) {
	for attempt := 0; ; attempt++ {
		if err := c.Limiter.Wait(ctx); err != nil {
			return nil, fmt.Errorf("no time is left to call Temporal: %w", err)
		}
		resp, err := method(ctx, req)
		if !isThrottled(err) || attempt == busyRetries {
			return resp, err
		}
		if err := sleep.For(ctx, 50*time.Millisecond<<attempt); err != nil {
			return nil, err
		}
	}
}

// isThrottled tells throttling from a full namespace, which has the same code.
func isThrottled(err error) bool {
	exhausted, ok := errors.AsType[*serviceerror.ResourceExhausted](err)
	return ok && exhausted.Cause != enumspb.RESOURCE_EXHAUSTED_CAUSE_WORKER_DEPLOYMENT_LIMITS
}
