package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/internal/errchain"
)

const (
	maxHistoryMiB = 8
	// MaxHistoryBytes is the size of the largest history that is replayed.
	MaxHistoryBytes = maxHistoryMiB << 20
	// sentinels is how many follow a history. Code that adds an upsert of the memo matches one.
	sentinels = 4
	// tripwire is the id of a timer that no code has started.
	tripwire = "tenure-tripwire"
)

var (
	errTooLarge = fmt.Errorf("the history is larger than %d MiB", maxHistoryMiB)
	// errNothingToReplay is for a workflow that has closed since it was listed, or has yet to complete a task.
	errNothingToReplay = errors.New("it has nothing to replay")
)

// history is that of an open workflow. It exists only in memory.
type history struct {
	Workflow
	events []*historypb.HistoryEvent
	size   int64
	// tasks has the index of each event that completes a workflow task.
	tasks []int
}

func fetch(ctx context.Context, source Source, w Workflow) (*history, error) {
	h := &history{Workflow: w}
	for page := []byte(nil); h.size == 0 || len(page) > 0; {
		resp, err := source.HistoryPage(ctx, &commonpb.WorkflowExecution{WorkflowId: w.ID, RunId: w.RunID}, page)
		if errchain.Has[*serviceerror.NotFound](err) {
			return nil, errNothingToReplay
		} else if err != nil {
			return nil, fmt.Errorf("the history could not be read: %w", err)
		}
		if h.size += 1 + int64(proto.Size(resp)); h.size > MaxHistoryBytes {
			return nil, errTooLarge
		}
		h.events, page = append(h.events, resp.GetHistory().GetEvents()...), resp.GetNextPageToken()
		// A server can be set to send events as it has stored them.
		for _, blob := range resp.GetRawHistory() {
			var batch historypb.History
			if proto.Unmarshal(blob.GetData(), &batch) != nil {
				return nil, errors.New("the history came in an encoding that Tenure does not know")
			}
			h.events = append(h.events, batch.GetEvents()...)
		}
	}
	for i, event := range h.events {
		if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			h.tasks = append(h.tasks, i)
		}
	}
	if len(h.tasks) == 0 || slices.Contains(closingEvents, h.events[len(h.events)-1].GetEventType()) {
		return nil, errNothingToReplay
	}
	start := h.events[0].GetWorkflowExecutionStartedEventAttributes()
	h.Type, h.Queue = start.GetWorkflowType().GetName(), start.GetTaskQueue().GetName()
	return h, nil
}

var closingEvents = []enumspb.EventType{
	enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT,
	enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW,
}

// lastTask is the number of the last completed workflow task, counting from 0.
func (h *history) lastTask() int { return len(h.tasks) - 1 }

// failsAlready reports whether a real worker has failed, on non-determinism, the task after the last completed one.
func (h *history) failsAlready() bool {
	return slices.ContainsFunc(h.events[h.tasks[h.lastTask()]:], func(event *historypb.HistoryEvent) bool {
		return event.GetWorkflowTaskFailedEventAttributes().GetCause() == enumspb.WORKFLOW_TASK_FAILED_CAUSE_NON_DETERMINISTIC_ERROR
	})
}

// writtenBy returns the indexes of the first and the last event that a task's commands wrote. Without commands, both are that of its end.
func (h *history) writtenBy(task int) (first, last int) {
	end := h.tasks[task]
	first, last = end, end
	for i := end + 1; i < len(h.events) && h.events[i].GetEventType() != enumspb.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED; i++ {
		if isCommandOf(h.events[i], h.events[end].GetEventId()) {
			if last = i; first == end {
				first = i
			}
		}
	}
	return first, last
}

// eventMeant returns the first of a task's events that a message names by its kind or by the type that it starts, or else the first of all.
func (h *history) eventMeant(task int, message string) *historypb.HistoryEvent {
	first, last := h.writtenBy(task)
	return h.events[first+max(0, slices.IndexFunc(h.events[first:last+1], func(event *historypb.HistoryEvent) bool {
		started := cmp.Or(event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName(),
			event.GetStartChildWorkflowExecutionInitiatedEventAttributes().GetWorkflowType().GetName())
		return strings.Contains(message, event.GetEventType().String()+" "+started) || strings.HasSuffix(message, event.GetEventType().String()) ||
			started != "" && strings.Contains(message, "'"+started+"'")
	}))]
}

func isCommandOf(event *historypb.HistoryEvent, completedID int64) bool {
	if event.GetWorkflowExecutionUpdateAcceptedEventAttributes() != nil || event.GetWorkflowExecutionUpdateCompletedEventAttributes() != nil {
		return true
	}
	message := event.ProtoReflect()
	field := message.WhichOneof(message.Descriptor().Oneofs().ByName("attributes"))
	if field == nil {
		return false
	}
	attributes, ok := message.Get(field).Message().Interface().(interface{ GetWorkflowTaskCompletedEventId() int64 })
	return ok && attributes.GetWorkflowTaskCompletedEventId() == completedID
}

// taskAfter returns a workflow task that makes a worker replay the history up to and with a completed task, and then stop.
//
// The history is cut after that task's commands, so the code gets nothing new to act on. Then come events that no code
// has produced. Code that matches the history fails at the first of those sentinels, before it can run a local activity.
// A query would not do: SDKs answer one without comparing all commands, and some run local activities for it.
//
// The Go SDK runs the code once more before it compares, with a history that is a few events longer. With a tripwire it
// fails before that, if the code has got so far, and compares nothing.
func (h *history) taskAfter(task int, hasTripwire bool) (_ *workflowservice.PollWorkflowTaskQueueResponse, sentinelID int64) {
	_, last := h.writtenBy(task)
	events, completed := slices.Clone(h.events[:last+1]), h.events[h.tasks[task]]
	// For the code, no time passes.
	startedID, at := completed.GetWorkflowTaskCompletedEventAttributes().GetStartedEventId(), completed.GetEventTime()
	if i := slices.IndexFunc(events, func(event *historypb.HistoryEvent) bool { return event.GetEventId() == startedID }); i >= 0 {
		at = events[i].GetEventTime()
	}
	add := func(event *historypb.HistoryEvent) int64 {
		event.EventId, event.EventTime = events[len(events)-1].GetEventId()+1, at
		events = append(events, event)
		return event.GetEventId()
	}
	sentinelID = events[last].GetEventId() + 1
	if hasTripwire {
		add(&historypb.HistoryEvent{
			EventType: enumspb.EVENT_TYPE_TIMER_STARTED,
			Attributes: &historypb.HistoryEvent_TimerStartedEventAttributes{
				TimerStartedEventAttributes: &historypb.TimerStartedEventAttributes{TimerId: tripwire, WorkflowTaskCompletedEventId: completed.GetEventId()},
			},
		})
	}
	for range sentinels {
		add(&historypb.HistoryEvent{
			EventType: enumspb.EVENT_TYPE_WORKFLOW_PROPERTIES_MODIFIED,
			Attributes: &historypb.HistoryEvent_WorkflowPropertiesModifiedEventAttributes{
				WorkflowPropertiesModifiedEventAttributes: &historypb.WorkflowPropertiesModifiedEventAttributes{
					WorkflowTaskCompletedEventId: completed.GetEventId(), UpsertedMemo: &commonpb.Memo{},
				},
			},
		})
	}
	start := h.events[0].GetWorkflowExecutionStartedEventAttributes()
	scheduledID := add(&historypb.HistoryEvent{
		EventType: enumspb.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED,
		Attributes: &historypb.HistoryEvent_WorkflowTaskScheduledEventAttributes{WorkflowTaskScheduledEventAttributes: &historypb.WorkflowTaskScheduledEventAttributes{
			TaskQueue: start.GetTaskQueue(), StartToCloseTimeout: start.GetWorkflowTaskTimeout(), Attempt: 1,
		}},
	})
	newStartedID := add(&historypb.HistoryEvent{
		EventType: enumspb.EVENT_TYPE_WORKFLOW_TASK_STARTED,
		Attributes: &historypb.HistoryEvent_WorkflowTaskStartedEventAttributes{
			WorkflowTaskStartedEventAttributes: &historypb.WorkflowTaskStartedEventAttributes{ScheduledEventId: scheduledID},
		},
	})
	return &workflowservice.PollWorkflowTaskQueueResponse{
		WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: h.ID, RunId: h.RunID}, WorkflowType: start.GetWorkflowType(),
		WorkflowExecutionTaskQueue: start.GetTaskQueue(), PreviousStartedEventId: startedID, StartedEventId: newStartedID,
		// SDKs report only the failure of a first attempt.
		Attempt: 1, History: &historypb.History{Events: events}, ScheduledTime: at, StartedTime: at,
	}, sentinelID
}
