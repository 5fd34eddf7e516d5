package workflows_test

import (
	"context"
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/replay"
	"github.com/tenure/tenure/internal/testing/pasts"
	"github.com/tenure/tenure/internal/testing/releases"
	"github.com/tenure/tenure/workflows"
)

// workerHere is an extra worker in the test's own process.
type workerHere struct{ worker.Worker }

func (workerHere) IsAt(context.Context, netip.AddrPort) bool    { return true }
func (workerHere) Problem(context.Context, bool) (string, bool) { return "", false }

func (w workerHere) Stop(context.Context) error {
	w.Worker.Stop()
	return nil
}

// Tenure's own histories have updates, markers, cancelled activities and upserts of the memo, which the sentinel looks like.
func TestReleasedHistoriesPassAReplayBeforeTraffic(t *testing.T) {
	t.Parallel()
	source := &pasts.Source{}
	releases.Each(t, func(t *testing.T, set releases.Set) {
		for _, run := range releasedRuns(t, set) {
			if run.start().GetWorkflowType().GetName() == protocol.DeploymentWorkflow {
				run.start().GetTaskQueue().Name = protocol.DefaultTaskQueue
				source.Add(run.start().GetWorkflowId(), run.events)
			}
		}
	})
	var some []replay.Workflow
	for i := 0; i < len(source.Workflows); i += 7 {
		some = append(some, source.Workflows[i])
	}
	build := replay.Build{Host: netip.MustParseAddr("127.0.0.1"), Patience: time.Minute, AfterFirst: time.Minute}
	build.Start = func(_ context.Context, to provider.StandIn) ([]provider.ExtraWorker, error) {
		c, err := client.Dial(client.Options{HostPort: to.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
		require.NoError(t, err)
		t.Cleanup(c.Close)
		w := worker.New(c, protocol.DefaultTaskQueue, worker.Options{DeadlockDetectionTimeout: time.Hour, Interceptors: []interceptor.WorkerInterceptor{workflows.NewInterceptor()}})
		workflows.Register(w, workflows.Options{})
		return []provider.ExtraWorker{workerHere{w}}, w.Start()
	}
	status := replay.Summarize(replay.Trial{Source: source, Build: build, Limit: 10 * time.Minute}.Run(t.Context(), some), 0)
	require.Greater(t, len(some), 100)
	require.Equal(t, api.ReplayCounts{Passed: len(some)}, status.ReplayCounts, "%+v", status)
}
