package replay

import (
	"strings"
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
		"[TMPRL1100] code executed local activity A, but history event found B, markerData: secret": {
			outcome: Broken, message: "[TMPRL1100] code executed local activity A, but history event found B",
		},
		rustLead + "Timer machine does not handle this event: HistoryEvent { data: secret }": {
			outcome: Broken, message: rustLead + "Timer machine does not handle this event: HistoryEvent",
		},
		rustLead + "Nothing matches event 12 (WorkflowPropertiesModified)": unchecked("the worker's SDK answers in words that Tenure does not know"),
		"[TMPRL1101] Potential deadlock detected":                          unchecked("the worker was too slow for its SDK's deadlock detector"),
		"no basket": {outcome: Broken, message: "no basket", isFreeText: true},
	} {
		require.Equal(t, want, answer{failure: &failurepb.Failure{Message: message}}.read(12), message)
	}
	require.Equal(t, NotChecked, answer{}.read(12).outcome)
}

func startedWith(encoding, data string) []*historypb.HistoryEvent {
	return []*historypb.HistoryEvent{{Attributes: &historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes{
		WorkflowExecutionStartedEventAttributes: &historypb.WorkflowExecutionStartedEventAttributes{
			Input: &commonpb.Payloads{Payloads: []*commonpb.Payload{{Metadata: map[string][]byte{"encoding": []byte(encoding)}, Data: []byte(data)}}},
		},
	}}}
}

func TestFreeTextLosesEveryWordOfThePayloads(t *testing.T) {
	events := startedWith("json/plain", `{"name":"Zo\u00eb\nMiller","card":4417}`)
	require.Equal(t, "no plan for *** ***, who pays with ***", withoutData(t.Context(), "no plan for ZOË Miller, who pays with 4417\ngoroutine 1", events))
	require.NotContains(t, withoutData(t.Context(), strings.Repeat(".", maxMessageBytes-4)+"Miller", events), "Mil")
	require.Equal(t, withheld, withoutData(t.Context(), "no plan for Ada", startedWith("binary/encrypted", "???")))
}
