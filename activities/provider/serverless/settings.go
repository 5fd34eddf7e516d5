package serverless

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	computepb "go.temporal.io/api/compute/v1"
	enumspb "go.temporal.io/api/enums/v1"

	"github.com/tenure/tenure/activities/provider/internal/ondemand"
	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/input"
)

const groupsField = "compute.serverless.scalingGroups"

// settings is Temporal's own compute config: the server starts workers when there are tasks.
type settings struct {
	// ScalingGroups holds the groups by their ids.
	//
	//schema:minProperties 1
	//schema:propertyNames plainName
	ScalingGroups map[string]*group `json:"scalingGroups"`
}

// group is one scaling group of a version.
//
//schema:group
type group struct {
	// TaskQueueTypes are the tasks that this group takes. The default is all that no other group
	// names.
	//
	//schema:set taskTypes
	TaskQueueTypes []string `json:"taskQueueTypes,omitempty"`
	// Provider is what Temporal starts.
	Provider part `json:"provider"`
	// Scaler is how Temporal scales it. It defaults to the scaler of the provider's type.
	Scaler *part `json:"scaler,omitempty"`
}

// part is a provider or a scaler, as the server knows them.
type part struct {
	// Type is any type that the server has.
	//
	//schema:type string
	Type string `json:"type"`
	// Details are the type's own settings. {secret: NAME} can stand for any string.
	//
	//schema:type object null
	Details json.RawMessage `json:"details,omitempty"`
}

var (
	taskTypes = map[string]enumspb.TaskQueueType{
		"workflow": enumspb.TASK_QUEUE_TYPE_WORKFLOW,
		"activity": enumspb.TASK_QUEUE_TYPE_ACTIVITY,
		"nexus":    enumspb.TASK_QUEUE_TYPE_NEXUS,
	}
	plainName = regexp.MustCompile(`^[\w.-]{1,64}$`)
)

// CheckSettings says what is wrong with the settings under compute.serverless,
// whatever the control plane. Its faults are [api.FieldError]s.
func CheckSettings(raw json.RawMessage) error {
	_, err := read(raw)
	return err
}

func read(raw json.RawMessage) (settings, error) {
	s, err := api.DecodeSettings[settings](api.ProviderServerless, raw)
	if err != nil {
		return s, err
	}
	return s, s.check()
}

// groups yields each group with its field's path, in order.
func (s settings) groups() iter.Seq2[string, *group] {
	return func(yield func(string, *group) bool) {
		for _, id := range slices.Sorted(maps.Keys(s.ScalingGroups)) {
			if !yield(groupsField+input.Segment(id), s.ScalingGroups[id]) {
				return
			}
		}
	}
}

func (s settings) check() error {
	var f faults
	if len(s.ScalingGroups) == 0 {
		f.addf(groupsField, "is required; give one group or more, as in {default: {provider: {type: aws-lambda, details: {...}}}}")
	}
	for _, id := range slices.Sorted(maps.Keys(s.ScalingGroups)) {
		if !plainName.MatchString(id) {
			f.addf(groupsField+input.Segment(id), "is not a valid id for a group; use up to 64 letters, digits, . _ and -")
		}
	}
	served := map[string]string{}
	for at, g := range s.groups() {
		if g == nil {
			f.addf(at, "is empty; give it a provider")
			continue
		}
		g.checkTaskTypes(&f, at, served)
		if g.Provider.check(&f, at+".provider", slices.Sorted(maps.Keys(knownTypes))) {
			checkDetails(&f, at+".provider.details", g.Provider)
		}
		if g.Scaler != nil && g.Scaler.check(&f, at+".scaler", scalers) {
			checkScaler(&f, at+".scaler.type", g.Provider.Type, g.Scaler.Type)
		}
	}
	return f.err()
}

// checkTaskTypes notes in served which group has each type, and under "" which has the rest.
func (g *group) checkTaskTypes(f *faults, at string, served map[string]string) {
	if len(g.TaskQueueTypes) == 0 {
		if other := served[""]; other != "" {
			f.addf(at+".taskQueueTypes", "is required, since %s already takes all types that no group names", other)
		}
		served[""] = at
	}
	for i, name := range g.TaskQueueTypes {
		field := fmt.Sprintf("%s.taskQueueTypes[%d]", at, i)
		if _, known := taskTypes[name]; !known {
			f.addf(field, "must be workflow, activity or nexus")
		} else if other := served[name]; other != "" {
			f.addf(field, "%s tasks already go to %s; name each type once", name, other)
		} else {
			served[name] = at
		}
	}
}

func (p part) check(f *faults, at string, known []string) (sound bool) {
	before := len(*f)
	switch meant := slipFor(p.Type, known); {
	case p.Type == "":
		f.addf(at+".type", "is required; name a type that the Temporal server has")
	case !plainName.MatchString(p.Type):
		f.addf(at+".type", "is not a valid name for a type; use up to 64 letters, digits, . _ and -")
	case meant != "":
		f.addf(at+".type", "unknown type; did you mean %q?", meant)
	}
	if _, isText := asText(p.details()); isText || !bytes.HasPrefix(p.details(), []byte("{")) {
		f.addf(at+".details", "must be a mapping; a secret can stand for one of its values")
	} else {
		// Any folder will do to check the names.
		f.check(at+".details", secrets.Dir(".").CheckJSON(p.Details))
	}
	return len(*f) == before
}

// slipFor lets a type of a later server pass, but not a slip of the finger, which
// would switch off every check of the details.
func slipFor(name string, known []string) string {
	// Short names are all near each other: aws-eks is no slip for aws-ecs.
	const short = len("aws-ecs")
	meant := input.Closest(name, known)
	if strings.HasPrefix(name, meant) && len(name) != len(meant)+1 || len(meant) <= short && strings.ReplaceAll(name, "_", "-") != meant {
		return ""
	}
	return meant
}

// asText reads a string or a secret's name. A mapping with further keys is neither.
func asText(raw json.RawMessage) (text api.Text, ok bool) {
	var object map[string]json.RawMessage
	if json.Unmarshal(raw, &object) == nil && len(object) > 1 {
		return text, false
	}
	err := json.Unmarshal(raw, &text)
	return text, err == nil
}

// details are an empty mapping if none were given.
func (p part) details() json.RawMessage {
	if len(p.Details) == 0 || string(p.Details) == "null" {
		return json.RawMessage("{}")
	}
	return p.Details
}

func (g *group) proto() *computepb.ComputeConfigScalingGroup {
	out := &computepb.ComputeConfigScalingGroup{
		Provider: &computepb.ComputeProvider{Type: g.Provider.Type, Details: ondemand.Payload(g.Provider.details())},
	}
	for _, name := range g.TaskQueueTypes {
		out.TaskQueueTypes = append(out.TaskQueueTypes, taskTypes[name])
	}
	if g.Scaler != nil {
		out.Scaler = &computepb.ComputeScaler{Type: g.Scaler.Type, Details: ondemand.Payload(g.Scaler.details())}
	}
	return out
}

// maxFaults keeps the answer to a hostile spec short.
const maxFaults = 20

type faults []error

func (f *faults) addf(field, format string, args ...any) {
	*f = append(*f, &api.FieldError{Field: field, Message: fmt.Sprintf(format, args...)})
}

func (f *faults) check(field string, err error) {
	if err != nil {
		f.addf(field, "%v", err)
	}
}

func (f faults) err() error { return errors.Join(f[:min(len(f), maxFaults)]...) }
