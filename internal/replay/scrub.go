package replay

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/proxy"
	"go.temporal.io/sdk/converter"

	"github.com/tenure/tenure/internal/words"
)

// A worker's message goes into the status, and so into Tenure's own history. The functions here take the workflow's data out of it.

const (
	maxMessageBytes = 400
	withheld        = "its message is left out, since it may hold the workflow's data or the worker's secrets"
)

var (
	// dump matches where the Go SDK begins to print an event or a command, and nameInDump the type that it is about, which comes before any payload.
	dump       = regexp.MustCompile(`(\w+): \(`)
	nameInDump = regexp.MustCompile(`(?:ActivityType|WorkflowType):\(Name:([^)]*)\)|workflow_type:\s*\{name:\s*"([^"]*)"|MarkerName:(\w+)|[Pp]ayloads`)
	// otherDump matches where any SDK begins to print a structure or a list.
	otherDump = regexp.MustCompile(`(?s),? markerData:.*|\s*(?:&|Supported types: )?[{\[].*`)
	// unknownType matches each SDK's message for a workflow type that the worker does not have.
	unknownType = regexp.MustCompile(`unable to find workflow type: .*?\. Supported types: |Failed to initialize workflow of type '.*?': no such function is exported by the workflow bundle`)
	word        = regexp.MustCompile(`[\pL\pN]+`)
)

// withoutDumps keeps of a message about non-determinism only the SDK's own words, and the names of types.
func withoutDumps(message string) string {
	const second = ", replay command is "
	_, message, _ = strings.Cut(message, nondeterminismCode)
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
		parts[i] = otherDump.ReplaceAllString(part, "") + name
	}
	return nondeterminismCode + strings.TrimRight(strings.Join(parts, second), ".")
}

// unknownTypeIn returns the SDK's words if a message says that the worker lacks the workflow's type, and else "".
func unknownTypeIn(message string) string {
	return strings.TrimSuffix(unknownType.FindString(message), ". Supported types: ")
}

// withoutData hides, in a text that the workflow's own code may have written, each word that the history's payloads have.
// If those are encrypted, any word could be from them.
func withoutData(ctx context.Context, message string, events []*historypb.HistoryEvent) string {
	// A word that the cut splits would not be recognised.
	if message, _, _ = strings.Cut(message, "\n"); len(message) > maxMessageBytes {
		message = strings.TrimRightFunc(words.Prefix(message, maxMessageBytes), func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) })
	}
	isData, isOpaque := map[string]bool{}, false
	for _, each := range word.FindAllString(strings.ToLower(message), -1) {
		isData[each] = false
	}
	take := func(data []byte) {
		for _, each := range word.FindAllString(strings.ToLower(unescaped(data)), -1) {
			if _, isInMessage := isData[each]; isInMessage {
				isData[each] = true
			}
		}
	}
	err := proxy.VisitPayloads(ctx, &historypb.History{Events: events}, proxy.VisitPayloadsOptions{
		Visitor: func(_ *proxy.VisitPayloadsContext, payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
			for _, payload := range payloads {
				isOpaque = isOpaque || len(payload.GetData()) > 0 && !slices.Contains(readableEncodings, string(payload.GetMetadata()[converter.MetadataEncoding]))
				take(payload.GetData())
			}
			return payloads, nil
		},
	})
	if err != nil || isOpaque {
		return withheld
	}
	return word.ReplaceAllStringFunc(message, func(each string) string {
		if isData[strings.ToLower(each)] {
			return "***"
		}
		return each
	})
}

var (
	readableEncodings = []string{converter.MetadataEncodingJSON, converter.MetadataEncodingProtoJSON}
	jsonEscape        = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|.)`)
)

// unescaped returns JSON with its escapes undone, so that its words are those that code would print.
func unescaped(data []byte) string {
	return jsonEscape.ReplaceAllStringFunc(string(data), func(escape string) string {
		letter, _, _, _ := strconv.UnquoteChar(escape, '"') // What Go has no escape for is no letter.
		return string(letter)
	})
}
