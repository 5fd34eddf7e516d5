package replay

import (
	"testing"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	failurepb "go.temporal.io/api/failure/v1"
	historypb "go.temporal.io/api/history/v1"
)

func TestAnswersAreReadAndLoseTheirData(t *testing.T) {
	const goLead, rustLead = "[TMPRL1100] nondeterministic workflow: ", "[TMPRL1100] Nondeterminism error: "
	for message, want := range map[string]reading{
		goLead + "missing replay command for WorkflowPropertiesModified: (EventId:12, EventTime:(Seconds:1))": {outcome: Passed},
		rustLead + "No command scheduled for event HistoryEvent(id: 12, WorkflowPropertiesModified)":          {outcome: Passed},
		goLead + "missing replay command for WorkflowPropertiesModified: (EventId:1, Attributes:&{secret})": {
			outcome: Broken, message: goLead + "missing replay command for WorkflowPropertiesModified",
		},
		goLead + "history event is WorkflowPropertiesModified: (EventId:12, ), replay command is StartTimer: (TimerId:12)": {
			outcome: Broken, message: goLead + "history event is the end of the task, replay command is StartTimer",
		},
		goLead + `extra replay command for StartChildWorkflowExecution: (Attributes:&{workflow_type:{name:"Receipt"} input:{payloads:{data:"secret"}}})`: {
			outcome: Broken, message: goLead + "extra replay command for StartChildWorkflowExecution Receipt",
		},
		"[TMPRL1100] lookup failed for scheduledEventID to activityID: scheduleEventID: 5, activityID: secret": {
			outcome: Broken, message: "[TMPRL1100] lookup failed for scheduledEventID to activityID: the history schedules an activity that the code does not schedule there",
		},
		"[TMPRL1100] code executed local activity A, but history event found B, markerData: secret": {
			outcome: Broken, message: "[TMPRL1100] code executed local activity A, but history event found B",
		},
		rustLead + "Timer machine does not handle this event: HistoryEvent { data: secret }": {
			outcome: Broken, message: rustLead + "Timer machine does not handle this event: HistoryEvent",
		},
		rustLead + "Nothing matches event 12 (WorkflowPropertiesModified)": unchecked("the worker's SDK answers in words that Tenure does not know"),
		rustLead + "Child workflow id of scheduled event 'c-secret' does not match child workflow id of command 'k-secret'": {
			outcome: Broken, message: rustLead + "Child workflow id of scheduled event differs",
		},
		"[TMPRL1100] a matching ChildWorkflow command was expected in history event position 41-secret. However": {
			outcome: Broken, message: "[TMPRL1100] a matching ChildWorkflow command was expected in history event",
		},
		"[TMPRL1100] adding duplicate command CommandType: ChildWorkflow, ID: secret, state=Created": {
			outcome: Broken, message: "[TMPRL1100] adding duplicate command CommandType: ChildWorkflow",
		},
		"[TMPRL1101] Potential deadlock detected": {message: "the workflow's code blocks for longer than its SDK allows, or the worker lacks CPU", isSlow: true},
		"secret": {outcome: Broken, mayBeLate: true, message: "the code panics or throws an error, whose text may hold data and is shown only by `tenure replay --show-data`"},
		"runtime error: index out of range [4417]":                  {outcome: Broken, mayBeLate: true, message: "the code panics or throws an error: runtime error: index out of range"},
		"unable to find workflow type: Order. Supported types: [A]": {outcome: Broken, mayBeLate: true, message: "unable to find workflow type: Order"},
	} {
		want.said = message
		require.Equal(t, want, answer{failure: &failurepb.Failure{Message: message}}.read(12), message)
	}
	require.Equal(t, NotChecked, answer{}.read(12).outcome)
}

func TestEncodedFailureIsNeitherABreakNorAPass(t *testing.T) {
	encoded := &failurepb.Failure{Message: "Encoded failure", EncodedAttributes: &commonpb.Payload{}}
	for _, failure := range []*failurepb.Failure{encoded, {Message: "workflow task failed", Cause: encoded}} {
		require.Equal(t, NotChecked, answer{failure: failure}.read(12).outcome)
	}
}

func startedWith(encoding, data string) []*historypb.HistoryEvent {
	return []*historypb.HistoryEvent{{Attributes: &historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes{
		WorkflowExecutionStartedEventAttributes: &historypb.WorkflowExecutionStartedEventAttributes{
			Input: &commonpb.Payloads{Payloads: []*commonpb.Payload{{Metadata: map[string][]byte{"encoding": []byte(encoding)}, Data: []byte(data)}}},
		},
	}}}
}
