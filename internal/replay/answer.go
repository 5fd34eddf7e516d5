package replay

import (
	"fmt"
	"regexp"
	"strings"

	commandpb "go.temporal.io/api/command/v1"
	enumspb "go.temporal.io/api/enums/v1"
	failurepb "go.temporal.io/api/failure/v1"
)

// knownSDKs are those that are known to stop at a sentinel, by the name that they give. Another might run local activities.
var knownSDKs = []string{"temporal-go", "temporal-typescript"}

// These codes are the same in every SDK.
const (
	nondeterminismCode = "[TMPRL1100]"
	deadlockCode       = "[TMPRL1101]"
)

// sentinelMention matches how each SDK names a sentinel, with the event's id.
var sentinelMention = regexp.MustCompile(`WorkflowPropertiesModified: \(EventId:(\d+)\b|HistoryEvent\(id: (\d+), WorkflowPropertiesModified\)`)

// answer is how a worker ended a task: with a failure, or with commands.
type answer struct {
	failure  *failurepb.Failure
	commands []*commandpb.Command
}

// reading is what an answer says of a history.
type reading struct {
	outcome Outcome
	// message is why it was not checked or how it broke. said is the worker's own text, which may hold the workflow's data.
	message, said string
	// isSlow is true if the worker may only have been too busy. mayBeLate is true for a break that may have come in the added task.
	isSlow, mayBeLate bool
}

func unchecked(why string) reading { return reading{outcome: NotChecked, message: why} }

// read judges the answer to a task whose first sentinel has the given id.
func (a answer) read(sentinelID int64) reading {
	if a.failure != nil {
		return readFailure(a.failure, sentinelID)
	}
	// The Go SDK compares no commands once the code has returned, and can be told to fail a workflow in place of its task.
	for _, command := range a.commands {
		switch command.GetCommandType() {
		case enumspb.COMMAND_TYPE_FAIL_WORKFLOW_EXECUTION:
			return readFailure(command.GetFailWorkflowExecutionCommandAttributes().GetFailure(), sentinelID)
		case enumspb.COMMAND_TYPE_COMPLETE_WORKFLOW_EXECUTION, enumspb.COMMAND_TYPE_CANCEL_WORKFLOW_EXECUTION, enumspb.COMMAND_TYPE_CONTINUE_AS_NEW_WORKFLOW_EXECUTION:
			return reading{outcome: Broken, mayBeLate: true, message: fmt.Sprintf("the code ends the workflow with %s, where its history goes on", command.GetCommandType())}
		default:
		}
	}
	return unchecked("the worker's answer does not show whether it compared the history")
}

func readFailure(failure *failurepb.Failure, sentinelID int64) (r reading) {
	message, isEncoded := failure.GetMessage(), failure.GetEncodedAttributes() != nil
	for cause := failure.GetCause(); cause != nil; cause = cause.GetCause() {
		if isEncoded = isEncoded || cause.GetEncodedAttributes() != nil; !strings.Contains(message, cause.GetMessage()) {
			message += ": " + cause.GetMessage()
		}
	}
	switch {
	case isEncoded:
		r = unchecked("the worker encodes its failures, so its answers cannot be read")
	case strings.Contains(message, deadlockCode), strings.Contains(message, "Script execution timed out"):
		r = reading{message: "the workflow's code blocks for longer than its SDK allows, or the worker lacks CPU", isSlow: true}
	case strings.Contains(message, nondeterminismCode):
		r = readNondeterminism(message, sentinelID)
	default:
		r = reading{outcome: Broken, message: describeFault(failure, message), mayBeLate: true}
	}
	r.said = message
	return r
}

func readNondeterminism(message string, sentinelID int64) reading {
	if strings.Contains(message, fmt.Sprintf("missing replay command for WorkflowPropertiesModified: (EventId:%d,", sentinelID)) ||
		strings.Contains(message, fmt.Sprintf("No command scheduled for event HistoryEvent(id: %d, WorkflowPropertiesModified)", sentinelID)) {
		return reading{outcome: Passed}
	}
	if !strings.Contains(message, "WorkflowPropertiesModified") {
		return reading{outcome: Broken, message: withoutValues(message)}
	}
	var id int64
	if ids := sentinelMention.FindStringSubmatch(message); ids != nil {
		_, _ = fmt.Sscan(ids[1]+ids[2], &id) // They are digits.
	}
	switch isAddedStep := strings.Contains(message, "replay command is") || strings.Contains(message, "does not handle this event"); {
	case id > sentinelID:
		return reading{outcome: Broken, message: nondeterminismCode + " the code upserts the memo, which its history does not have"}
	case id == sentinelID && isAddedStep:
		return reading{outcome: Broken, message: sentinelName.ReplaceAllString(withoutValues(message), "the end of the task")}
	case id > 0 && id < sentinelID:
		return reading{outcome: Broken, message: withoutValues(message)}
	default:
		// A later SDK may say in other words that all is well.
		return unchecked("the worker's SDK answers in words that Tenure does not know")
	}
}

var sentinelName = regexp.MustCompile(`HistoryEvent\(id: \d+, WorkflowPropertiesModified\)|WorkflowPropertiesModified`)
