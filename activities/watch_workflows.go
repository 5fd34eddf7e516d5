package activities

import (
	"context"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/visibility"
	"github.com/tenure/tenure/internal/watch"
)

const runningDeployments = "WorkflowType = '" + protocol.DeploymentWorkflow + "' AND " + isRunning

// controlWorkflows reads the memos of the deployments' workflows, and wakes them.
type controlWorkflows struct {
	*temporalAPI
	client    client.Client
	taskQueue string
	// decoded has the memos of the last list, so that only those that have changed are decoded.
	decoded map[string]decodedMemo
}

type decodedMemo struct {
	// digest is that of the encoded form.
	digest string
	watch.Memo
}

// List must not be called twice at once.
func (c *controlWorkflows) List(ctx context.Context) (map[string]watch.Memo, error) {
	runs, err := c.newestRuns(ctx)
	if err != nil {
		return nil, err
	}
	memos, decoded := make(map[string]watch.Memo, len(runs)), make(map[string]decodedMemo, len(runs))
	for name, run := range runs {
		now, fields := c.decoded[name], run.GetMemo().GetFields()
		if digest := wire.Digest(fields[protocol.SummaryMemo].GetData()) + wire.Digest(fields[wire.WatchMemo].GetData()); digest != now.digest {
			if now.Memo, err = c.decode(ctx, name, run.GetMemo()); err != nil {
				// One bad memo must not hide the others.
				continue
			}
			now.digest = digest
		}
		memos[name], decoded[name] = now.Memo, now
	}
	c.decoded = decoded
	return memos, nil
}

func (c *controlWorkflows) newestRuns(ctx context.Context) (map[string]*workflowpb.WorkflowExecutionInfo, error) {
	runs, query := map[string]*workflowpb.WorkflowExecutionInfo{}, runningDeployments
	if c.site.HasControl() && visibility.IsSearchable(c.taskQueue) {
		// The control namespace has every other namespace's deployments too.
		query += " AND " + visibility.OnQueues([]string{c.taskQueue})
	}
	own, ctx := c.own(ctx)
	for token := []byte(nil); ; {
		page, next, err := own.list(ctx, query, 0, token)
		for _, run := range page {
			name, ours := c.site.DeploymentName(run.GetExecution().GetWorkflowId())
			isNewest := !run.GetStartTime().AsTime().Before(runs[name].GetStartTime().AsTime())
			if ours && isNewest && run.GetTaskQueue() == c.taskQueue && run.GetMemo().GetFields()[protocol.SummaryMemo] != nil {
				runs[name] = run
			}
		}
		if token = next; err != nil || len(token) == 0 {
			return runs, err
		}
	}
}

func (c *controlWorkflows) decode(ctx context.Context, name string, encoded *commonpb.Memo) (watch.Memo, error) {
	memo, err := decodeMemo(encoded, func(key string, into any) error {
		return converter.GetDefaultDataConverter().FromPayload(encoded.GetFields()[key], into)
	})
	if err != nil {
		// A description is the only way to the client's own codec.
		return c.Read(ctx, name)
	}
	return memo, nil
}

func decodeMemo(encoded *commonpb.Memo, get func(key string, into any) error) (memo watch.Memo, err error) {
	if encoded.GetFields()[protocol.SummaryMemo] != nil {
		err = get(protocol.SummaryMemo, &memo.Summary)
	}
	if err == nil && encoded.GetFields()[wire.WatchMemo] != nil {
		err = get(wire.WatchMemo, &memo.Watch)
	}
	return memo, err
}

func (c *controlWorkflows) Read(ctx context.Context, name string) (watch.Memo, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := c.others.wait(ctx); err != nil {
		return watch.Memo{}, err
	}
	described, err := c.client.DescribeWorkflow(ctx, c.site.WorkflowID(name), "")
	if err != nil {
		return watch.Memo{}, err
	}
	return decodeMemo(described.Memo, described.GetMemoValue)
}

func (c *controlWorkflows) Wake(ctx context.Context, name, requestID string) error {
	own, ctx := c.own(ctx)
	_, err := call(ctx, own.others, own.SignalWorkflowExecution, &workflowservice.SignalWorkflowExecutionRequest{
		Namespace: namespace(ctx), WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: c.site.WorkflowID(name)},
		SignalName: wire.Wake, Identity: protocol.Identity, RequestId: requestID,
	})
	return ignoreMissing(err)
}

// ReportLoads goes through the client, which is the only way to its codec, and which takes no request id.
func (c *controlWorkflows) ReportLoads(ctx context.Context, name string, loads []wire.Load) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := c.others.wait(ctx); err != nil {
		return err
	}
	return ignoreMissing(c.client.SignalWorkflow(ctx, c.site.WorkflowID(name), "", wire.Wake, loads))
}

// presenceTime is how long one poll for presence lasts. Temporal warns of much shorter ones.
const presenceTime = 30 * time.Second

// roster lets the watchers of one control plane know of each other with nothing stored or billed.
// Each polls a task queue that never has a task, and Temporal lists who does.
type roster struct {
	*temporalAPI
	queue string
}

func (r roster) Announce(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, presenceTime)
	defer cancel()
	own, ctx := r.own(ctx)
	// If it fails, the others do this watcher's share too.
	_, _ = own.PollActivityTaskQueue(ctx, &workflowservice.PollActivityTaskQueueRequest{
		Namespace: namespace(ctx), TaskQueue: &taskqueuepb.TaskQueue{Name: r.queue, Kind: enumspb.TASK_QUEUE_KIND_NORMAL}, Identity: id,
	})
}

func (r roster) Present(ctx context.Context) (ids []string, _ error) {
	own, ctx := r.own(ctx)
	resp, err := own.describeQueue(ctx, wire.QueueID{Name: r.queue, Type: wire.ActivityTasks}, false)
	for _, poller := range resp.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) <= pollerLifetime {
			ids = append(ids, poller.GetIdentity())
		}
	}
	return ids, err
}
