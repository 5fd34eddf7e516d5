//go:build browser

package stories

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/tenure/tenure/api"
)

func (b *browser) confirm(command, reason string) {
	b.t.Helper()
	b.choose(command)
	b.awaitText("Reason, for the history")
	b.await("the focus on the reason", func() error { return expect(b.evaluate("document.activeElement.id") == "reason", "it is elsewhere") })
	b.press(reason + enterKey)
}

func TestBrowserSteersARolloutByKeyboardAndShowsABadBuildsEvidence(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	s.open("v1")
	dashboard, url, through := s.startDashboard()
	b := s.openBrowser()
	b.visit(url)
	b.awaitText("1 deployment", "Ready")
	b.choose("open-" + s.name)
	b.awaitText("v1 is current")
	stopOrders := s.startTraffic(300 * time.Millisecond)

	s.submit(spec{build: "v2", rollout: "steps: [{percent: 10, hold: 2s}, {percent: 50, approve: true}], bake: 0s"})
	b.awaitText("AwaitingPromotion", "needs approval", "v2 50%, v1 50%", "finished")
	b.photograph("approval")
	b.useScreen(390, 1400, "dark")
	b.photograph("approval-on-a-phone")
	b.useScreen(1200, 900, "light")
	b.confirm("promote", "<b>looks good</b>")
	b.awaitText("v2 is current", "by "+person+" “<b>looks good</b>”")
	s.requireRouting("v2")

	// Somebody else acts while the question is on the screen.
	b.choose("rollback")
	b.awaitText("Roll back " + s.name + "?")
	b.photograph("confirm")
	s.command("pause")
	b.choose("confirm")
	b.awaitText("Refused: the page was out of date")
	s.requireRouting("v2")
	b.choose("back")
	b.awaitText("Frozen")
	b.confirm("resume", "")
	s.awaitStatus("the end of the freeze", func(status api.Status) bool { return !status.Frozen })
	b.awaitText("resume:")
	b.confirm("rollback", "on second thought")
	b.awaitText("RolledBack")
	s.requireRouting("v1")

	s.submit(spec{build: "v3", flags: []string{"-bug", "fails"}, rollout: "steps: [{percent: 50, hold: 1h}]"})
	b.awaitText("v3 is unhealthy", "Withdrawn", "Retry")
	stopOrders()
	require.Equal(t, "true", b.evaluate("document.querySelector('.type rect.failed').getBoundingClientRect().width > 0"))
	require.Contains(t, b.evaluate("document.querySelector('[aria-labelledby=health] a').href"), "http://127.0.0.1:8233/namespaces/"+s.namespace+"/workflows/"+s.name)
	b.useScreen(1200, 1100, "dark")
	b.photograph("bad-build")
	for _, complaint := range b.complaints() {
		require.Contains(t, complaint.Message, "409", "only the refusal is an error")
	}

	// A query is billed, and a description is not. So a query must follow a change of the history's length.
	var queries, changes, descriptions, length atomic.Int64
	count[workflowservice.QueryWorkflowRequest, workflowservice.QueryWorkflowResponse](through, &queries)
	inject(through, func(_ context.Context, _ *workflowservice.DescribeWorkflowExecutionRequest, forward func() (*workflowservice.DescribeWorkflowExecutionResponse, error)) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
		resp, err := forward()
		if now := resp.GetWorkflowExecutionInfo().GetHistoryLength(); length.Swap(now) != now {
			changes.Add(1)
		}
		descriptions.Add(1)
		return resp, err
	})
	s.await("the page to be kept up to date", func() error {
		return expect(descriptions.Load() >= changes.Load()+4, "there were %d looks", descriptions.Load())
	})
	require.LessOrEqual(t, queries.Load(), changes.Load()+1)

	b.visit(url)
	b.awaitText("Needs a person", "Unhealthy")
	b.photograph("fleet")
	dashboard.kill()
	b.awaitText("This page is stale")
}
