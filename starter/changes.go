package starter

import (
	"context"
	"fmt"
	"maps"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"
	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

// Temporal Cloud bills a query, and no description or list. So whatever asks
// again and again reads those first, and queries only if they have changed.

// historyMark is how far a workflow's history had got. Its state cannot change while that stays.
type historyMark struct{ seen string }

// hasMoved reports whether the history may have grown since the last call. If it cannot tell, a query will say why.
func (m *historyMark) hasMoved(ctx context.Context, c *Client, name string) bool {
	last := m.seen
	m.seen = c.Stamp(ctx, name)
	return m.seen == "" || m.seen != last
}

// Stamp returns a text that stays the same for as long as nothing about the deployment
// changes, or "" if that cannot be told. It costs no billable action.
func (c *Client) Stamp(ctx context.Context, name string) string {
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout/4)
	defer cancel()
	resp, err := c.temporal.DescribeWorkflowExecution(ctx, c.site.WorkflowID(name), "")
	if err != nil {
		return ""
	}
	info := resp.GetWorkflowExecutionInfo()
	return fmt.Sprint(info.GetExecution().GetRunId(), " ", info.GetHistoryLength())
}

// Summaries returns the summary of each deployment as Temporal's list of workflows has it, which lags a
// little. Unlike [Client.List] it asks no control plane, and so costs no billable action.
func (c *Client) Summaries(ctx context.Context) (map[string]api.Summary, error) {
	runs, err := c.running(ctx)
	summaries := make(map[string]api.Summary, len(runs))
	for name, run := range runs {
		summaries[name] = c.readRow(name, run).summary
	}
	return summaries, err
}

// WatchStatus returns a function that does what [Client.Status] does. To call it again costs no
// billable action unless the deployment's workflow has done something meanwhile. It is for one goroutine.
func (c *Client) WatchStatus(name string) func(context.Context) (api.Status, error) {
	return onChange(c, name, c.Status)
}

// WatchProgress is [Client.WatchStatus] for [Client.Progress].
func (c *Client) WatchProgress(name string) func(context.Context) (api.Progress, error) {
	return onChange(c, name, c.Progress)
}

func onChange[T any](c *Client, name string, query func(context.Context, string) (T, error)) func(context.Context) (T, error) {
	var mark historyMark
	var answer T
	var err error
	return func(ctx context.Context) (T, error) {
		if checkName(name) != nil || mark.hasMoved(ctx, c, name) || err != nil {
			answer, err = query(ctx, name)
		}
		return answer, err
	}
}

// silentPoll is how old the last poll of a control plane can be. An idle one polls once a minute.
const silentPoll = 90 * time.Second

// CheckControlPlane returns an [*UnavailableError] if Temporal shows that no control plane has polled the
// task queue for a minute and a half. It costs no billable action, and returns nil if it cannot tell.
func (c *Client) CheckControlPlane(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()
	if last, err := c.lastPoll(ctx, c.opts.TaskQueue); err == nil && time.Since(last) > silentPoll {
		return &UnavailableError{Cause: NoControlPlane, TaskQueue: c.opts.TaskQueue, LastPoll: last}
	}
	return nil
}

// WatchList returns a function that does what [Client.List] does. To call it again costs
// no billable action unless some deployment's summary has changed. It is for one goroutine.
func (c *Client) WatchList() func(context.Context) ([]api.Summary, error) {
	var listed map[string]*workflowpb.WorkflowExecutionInfo
	var fleet []api.Summary
	return func(ctx context.Context) ([]api.Summary, error) {
		runs, err := c.running(ctx)
		if err != nil {
			return nil, err
		}
		if listed != nil && maps.EqualFunc(runs, listed, showsTheSame) {
			return fleet, nil
		}
		if fleet, err = c.summarize(ctx, runs); err != nil {
			runs = nil
		}
		listed = runs
		return fleet, err
	}
}

func showsTheSame(a, b *workflowpb.WorkflowExecutionInfo) bool {
	return proto.Equal(a.GetMemo().GetFields()[protocol.SummaryMemo], b.GetMemo().GetFields()[protocol.SummaryMemo]) &&
		proto.Equal(a.GetSearchAttributes().GetIndexedFields()[problemsAttribute], b.GetSearchAttributes().GetIndexedFields()[problemsAttribute])
}
