package api

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tenure/tenure/internal/input"
)

// newReader returns a reader for one spec, argument or provider's settings. It checks
// shape and types; the rules for values are in Validate.
func newReader() *input.Reader {
	return &input.Reader{Format: input.Format{Limits: input.SpecLimits(), Decode: readOwnType, Unknown: misplaced, ListExamples: listExamples}}
}

// readOwnType fills target if it is of a type that has a spelling of its own.
func readOwnType(r *input.Reader, n *yaml.Node, at *input.Path, target any) bool {
	switch target := target.(type) {
	case *Compute:
		readCompute(r, n, at, target)
	case *Text:
		readText(r, n, at, target)
	case *map[string]Text:
		readEnv(r, n, at, target)
	case *Step:
		// A step of 0% is one that says so.
		if n.Kind == yaml.MappingNode && input.Lookup(n, "percent") == nil && !namesNearly(n, "percent") {
			r.Fail(n, at.Key("percent"), "is missing; write a number from 0 to 100")
		}
		return false
	case *Strategy:
		readChoice(r, n, at, target, strategies...)
	case *RescueMode:
		readChoice(r, n, at, target, string(RescueMove), string(RescueReset), string(RescueUnpin))
	case *Duration:
		r.Scalar(n, at, func(text string) error { return target.UnmarshalText([]byte(text)) })
	case *float32:
		r.Scalar(n, at, func(text string) (err error) {
			*target, err = input.ParsePercent(text)
			return err
		})
	case *time.Time:
		r.Scalar(n, at, func(text string) error {
			if target.UnmarshalText([]byte(text)) != nil {
				return fmt.Errorf("%s is not a time with a zone; write it as in 2026-01-05T10:00:00Z", input.Quote(text))
			}
			return nil
		})
	default:
		return false
	}
	return true
}

// namesNearly reports whether a mapping has a misspelling of the field, which is a fault of its own.
func namesNearly(n *yaml.Node, field string) bool {
	for key := range input.Entries(n) {
		if key.Value != field && input.Closest(key.Value, []string{field}) != "" {
			return true
		}
	}
	return false
}

// readChoice takes a choice in any letter case. Validate refuses any other text.
func readChoice[T ~string](r *input.Reader, n *yaml.Node, at *input.Path, target *T, choices ...string) {
	r.Scalar(n, at, func(text string) error {
		*target = T(input.SpelledAs(text, choices...))
		return nil
	})
}

var listExamples = map[string]string{
	"command":        "[./worker, --port, 8080]; no shell splits it, so give each argument as an item",
	"args":           "[--port, 8080]; no shell splits it, so give each argument as an item",
	"attach":         "[{apiVersion: policy/v1, kind: PodDisruptionBudget, ...}]",
	"taskQueueTypes": "[workflow, activity]",
	"checks":         "[{workflow: Name}, {prometheus: QUERY, max: 0.01}]",
	"taskQueues":     "[orders, billing]",
	"dropTaskQueues": "[orders, billing]",
	"takeTaskQueues": "[orders, billing]",
	"exclude":        `[data, "**/*.log"]`,
	"steps":          "[{percent: 10, hold: 5m}, {percent: 50, approve: true}]",
}

// sections are the parts of a spec between which a slip of indentation moves a field.
var sections = []struct {
	fields reflect.Type
	place  string
}{
	{reflect.TypeFor[Spec](), "at the top level"},
	{reflect.TypeFor[Process](), "under compute.process"},
	{reflect.TypeFor[Rollout](), "under rollout"},
	{reflect.TypeFor[Step](), "in an item of rollout.steps"},
	{reflect.TypeFor[Health](), "under rollout.health"},
	{reflect.TypeFor[Replay](), "under rollout.replay"},
	{reflect.TypeFor[Probe](), "under probe"},
	{reflect.TypeFor[Retire](), "under retire"},
	{reflect.TypeFor[Scale](), "under scale"},
}

// misplaced says where a field of another section belongs, if parent is a section too.
func misplaced(name string, parent reflect.Type) string {
	message, inSpec := "", false
	for _, section := range sections {
		inSpec = inSpec || section.fields == parent
		if names, _ := input.Fields(section.fields); slices.Contains(names, name) {
			message = "unknown field here; it belongs " + section.place
		}
	}
	if !inSpec {
		return ""
	}
	return message
}
