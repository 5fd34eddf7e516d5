package stories

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/replay"
	"github.com/tenure/tenure/internal/replay/local"
	"github.com/tenure/tenure/internal/testing/pasts"
)

// requireEveryTaskReplays replays on a worker each workflow that the queue has had, as it stood after each of its tasks.
func (s *story) requireEveryTaskReplays(queue string, atLeast int, path string, args ...string) {
	s.t.Helper()
	source := &pasts.Source{}
	s.ask("the queue's workflows", func(ctx context.Context, service workflowservice.WorkflowServiceClient) error {
		resp, err := service.ListWorkflowExecutions(ctx, &workflowservice.ListWorkflowExecutionsRequest{Namespace: s.namespace, Query: fmt.Sprintf("TaskQueue = '%s'", queue)})
		source = &pasts.Source{}
		for _, info := range resp.GetExecutions() {
			source.Add(info.GetExecution().GetWorkflowId(), s.historyOf(info.GetExecution().GetWorkflowId()))
		}
		return expect(len(source.Workflows) >= atLeast, "they have had %d tasks, with error %v", len(source.Workflows), err)
	})
	trial := replay.Trial{Source: source, Limit: 2 * patience, Build: replay.Build{Host: local.Host, Patience: patience, AfterFirst: patience}}
	trial.Build.Start = func(_ context.Context, to provider.StandIn) ([]provider.ExtraWorker, error) {
		worker, err := local.Start(local.Command{
			Path: path, Args: args, StopTimeout: time.Second, Excerpt: func(output string, _ bool) string { return output },
			Env: map[string]string{"PATH": os.Getenv("PATH"), "TEMPORAL_NAMESPACE": s.namespace, "TEMPORAL_DEPLOYMENT_NAME": s.name, "TEMPORAL_WORKER_BUILD_ID": "replay"},
		}, to)
		require.NoError(s.t, err)
		return []provider.ExtraWorker{worker}, nil
	}
	status := replay.Summarize(trial.Run(s.t.Context(), source.Workflows), 0)
	require.Equal(s.t, api.ReplayCounts{Passed: len(source.Workflows)}, status.ReplayCounts, "%+v", status)
}
