package starter

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"google.golang.org/grpc/codes"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/sleep"
)

const (
	firstRetry   = 50 * time.Millisecond
	slowestRetry = time.Second
)

// Options say where the control plane is.
type Options struct {
	// Namespace is that of the deployments, and must be that of the Temporal client unless there
	// is a ControlNamespace. It defaults to "default".
	Namespace string
	// ControlNamespace is where the control plane keeps its workflows, if it has one. It must then be that of the Temporal client.
	ControlNamespace string
	// TaskQueue is where new deployments start. It defaults to
	// "tenure". A deployment that exists stays on its own.
	TaskQueue string
	// Timeout is how long to wait for one answer. It defaults to 15 seconds.
	Timeout time.Duration
	// DataConverter should be that of the Temporal client, if it has a codec.
	// Without it [Client.List] has to query every deployment.
	DataConverter converter.DataConverter
}

// Client talks to the deployments of one namespace. It is safe for concurrent use.
type Client struct {
	temporal client.Client
	opts     Options
	site     protocol.Site
}

// New returns a client that works through c, which the caller closes.
func New(c client.Client, opts Options) *Client {
	opts.Namespace = cmp.Or(opts.Namespace, client.DefaultNamespace)
	site := protocol.Site{Namespace: opts.Namespace, Control: opts.ControlNamespace}
	opts.TaskQueue = site.TaskQueue(cmp.Or(opts.TaskQueue, protocol.DefaultTaskQueue))
	opts.Timeout = cmp.Or(opts.Timeout, protocol.DefaultTimeout)
	if opts.DataConverter == nil {
		opts.DataConverter = converter.GetDefaultDataConverter()
	}
	return &Client{temporal: c, opts: opts, site: site}
}

// errNotYet is an attempt's way to ask for another.
var errNotYet = errors.New("no answer yet")

// call repeats attempt until it gives an answer, good or bad, or the time for
// one is up. name is the deployment concerned, if there is one.
func (c *Client) call(ctx context.Context, name string, attempt func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()
	var last error
	for delay := firstRetry; ; delay = min(2*delay, slowestRetry) {
		err := attempt(limited)
		if err == nil || !transient(err) {
			return err
		}
		// An attempt that was cut short says less than the one before it.
		if last == nil || limited.Err() == nil {
			last = err
		}
		if sleep.For(limited, delay) != nil {
			break
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return c.diagnose(ctx, name, last)
}

// transient reports whether err is the lack of an answer, and not an answer.
func transient(err error) bool {
	if errors.Is(err, errNotYet) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return true
	}
	if errchain.Has[*serviceerror.QueryFailed](err) {
		return true
	}
	switch serviceerror.ToStatus(err).Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Aborted, codes.Internal, codes.ResourceExhausted:
		return true
	case codes.FailedPrecondition:
		// The server's word for a task queue without pollers, and for a
		// workflow whose task keeps failing.
		return !errchain.Has[*serviceerror.NamespaceInvalidState](err)
	default:
		return false
	}
}

// checkName keeps a name that no deployment can have away from the server.
func checkName(name string) error {
	if err := protocol.CheckName(name); err != nil {
		return &api.Refusal{Code: api.RefusedInvalid, Field: "name", Message: "deployment name: " + err.Error()}
	}
	return nil
}
