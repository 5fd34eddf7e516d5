// Package pasts offers a replay the histories of workflows as they stood at each moment of their lives.
package pasts

import (
	"context"
	"fmt"
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/tenure/tenure/internal/replay"
)

// Source has one open workflow for each of those moments. It cannot be searched.
type Source struct {
	replay.Source
	Workflows []replay.Workflow
	histories map[string][]*historypb.HistoryEvent
}

// Add takes in a history just before each task that follows a completed one.
func (s *Source) Add(workflowID string, events []*historypb.HistoryEvent) {
	if s.histories == nil {
		s.histories = map[string][]*historypb.HistoryEvent{}
	}
	hasCompleted := false
	for i, event := range events {
		if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED && hasCompleted {
			runID := fmt.Sprint("run-", len(s.Workflows))
			s.Workflows, s.histories[runID] = append(s.Workflows, replay.Workflow{ID: workflowID, RunID: runID}), slices.Clip(events[:i])
		}
		hasCompleted = hasCompleted || event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
	}
}

// HistoryPage implements [replay.Source].
func (s *Source) HistoryPage(_ context.Context, execution *commonpb.WorkflowExecution, _ []byte) (*workflowservice.GetWorkflowExecutionHistoryResponse, error) {
	return &workflowservice.GetWorkflowExecutionHistoryResponse{History: &historypb.History{Events: s.histories[execution.GetRunId()]}}, nil
}
