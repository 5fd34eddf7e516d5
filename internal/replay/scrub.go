package replay

import (
	"regexp"
	"strings"

	failurepb "go.temporal.io/api/failure/v1"
)

// A worker's message goes into the status, and so into Tenure's own history. The functions here keep of it only what cannot be a workflow's data.

const maxMessageBytes = 400

// lookupFailure begins a message of the Go SDK that makes no sense once its ids are cut off.
const lookupFailure = "lookup failed for scheduledEventID to activityID"

var (
	// dump matches where the Go SDK begins to print an event or a command, and nameInDump the type that it is about, which comes before any payload.
	dump       = regexp.MustCompile(`(\w+): \(`)
	nameInDump = regexp.MustCompile(`(?:ActivityType|WorkflowType):\(Name:([^)]*)\)|workflow_type:\s*\{name:\s*"([^"]*)"|MarkerName:(\w+)|[Pp]ayloads`)
	// values matches from where any SDK begins to print a structure, or an id that the workflow's code has chosen.
	values = regexp.MustCompile(`(?s),? (?:markerData|ID|activityID):.*|\s*&?[{\[].*| position (?:\D|\d+[^\d.]).*`)
	// quotedValues matches the same in a message that quotes something other than the name of a type.
	quotedValues = regexp.MustCompile(`(?s) '.*`)

	// harmless matches what an SDK or Go itself says of a fault in the code.
	harmless = regexp.MustCompile(`unable to find workflow type: [^ ]*\b|Failed to initialize workflow of type '.*?': no such function is exported by the workflow bundle|` +
		`runtime error: (?:invalid memory address or nil pointer dereference|index out of range|slice bounds out of range|integer divide by zero)|unable to decode`)
	frame     = regexp.MustCompile(`(?m)^\s+(?:at )?.*?([\w.-]+\.(?:go|ts|js|cjs|mjs):\d+)`)
	errorType = regexp.MustCompile(`^\w{1,60}$`)
)

// withoutValues keeps of a message about non-determinism only the SDK's own words, and the names of types.
func withoutValues(message string) string {
	const second = ", replay command is "
	_, message, _ = strings.Cut(message, nondeterminismCode)
	if strings.HasPrefix(strings.TrimSpace(message), lookupFailure) {
		return nondeterminismCode + " " + lookupFailure + ": the history schedules an activity that the code does not schedule there"
	}
	parts := []string{message}
	if i := strings.Index(message, second); i >= 0 && strings.Contains(message[:i], "history event is ") {
		parts = []string{message[:i], message[i+len(second):]}
	}
	for i, part := range parts {
		name := ""
		if at := dump.FindStringSubmatchIndex(part); at != nil {
			if found := nameInDump.FindStringSubmatch(part[at[1]:]); found != nil {
				name = strings.TrimRight(" "+strings.Join(found[1:], ""), " ")
			}
			part = part[:at[3]]
		}
		if before, _, quotes := strings.Cut(part, " '"); quotes && !strings.Contains(before, " type of ") {
			part = quotedValues.ReplaceAllString(part, " differs")
		}
		parts[i] = values.ReplaceAllString(part, "") + name
	}
	return nondeterminismCode + strings.TrimRight(strings.Join(parts, second), ".")
}

// describeFault says what kind of panic or error the code has met, and where. Its text is the code's own, and could be anything.
func describeFault(failure *failurepb.Failure, text string) string {
	known := harmless.FindString(text)
	if strings.Contains(known, "workflow") {
		return known
	}
	for failure.GetCause() != nil && failure.GetStackTrace() == "" {
		failure = failure.GetCause()
	}
	description := "the code panics or throws an error"
	if kind := failure.GetApplicationFailureInfo().GetType(); errorType.MatchString(kind) {
		description += " (" + kind + ")"
	}
	for _, line := range frame.FindAllStringSubmatch(failure.GetStackTrace(), -1) {
		if !strings.Contains(line[0], "go.temporal.io/") && !strings.Contains(line[0], "@temporalio") && !strings.Contains(line[0], "runtime/") {
			description += " at " + line[1]
			break
		}
	}
	if known != "" {
		return description + ": " + known
	}
	return description + ", whose text may hold data and is shown only by `tenure replay --show-data`"
}
