package activities

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
)

func TestOnlyTasksThatBeganToFailUnderTheCurrentBuildCountAgainstIt(t *testing.T) {
	promoted := time.Now()
	runs := map[string]*failingRun{
		"new":               {deployment: "orders", buildID: "v2", since: promoted.Add(time.Minute)},
		"moved while stuck": {deployment: "orders", buildID: "v2", since: promoted.Add(-time.Minute)},
		"pinned to v1":      {deployment: "orders", buildID: "v1", since: promoted.Add(time.Minute)},
		"the preview's":     {deployment: "preview", buildID: "v2", since: promoted.Add(time.Minute)},
	}
	server := &listing{}
	for id := range runs {
		server.runs = append(server.runs, &workflowpb.WorkflowExecutionInfo{TaskQueue: "shared", Status: enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, Execution: &commonpb.WorkflowExecution{WorkflowId: id, RunId: id}})
	}
	temporal := newTemporalAPI(server, 1e6)
	temporal.failing.keep("orders", runs)

	found := temporal.failingTasks(InNamespace(t.Context(), "shop"), "orders", []string{"shared"}, "v2", promoted)
	require.Equal(t, []string{"new"}, found.Current.Examples)
	require.ElementsMatch(t, []string{"moved while stuck", "pinned to v1"}, found.Earlier.Examples)
}
