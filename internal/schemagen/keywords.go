package main

import (
	"encoding/json"
	"go/constant"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
)

// keywords are what may follow //schema: in a comment. Each changes the schema of the
// field or type. Most have the name of a keyword of JSON Schema.
var keywords = map[string]func(s *schema, argument expression){
	"default":          setDefault,
	"minimum":          func(s *schema, e expression) { s.Minimum = new(e.number()) },
	"maximum":          func(s *schema, e expression) { s.Maximum = new(e.number()) },
	"exclusiveMaximum": func(s *schema, e expression) { s.ExclusiveMaximum = new(e.number()) },
	"minLength":        func(s *schema, e expression) { s.MinLength = new(int(e.number())) },
	"maxLength":        func(s *schema, e expression) { s.MaxLength = new(int(e.number())) },
	"minItems":         func(s *schema, e expression) { s.MinItems = new(int(e.number())) },
	"maxItems":         func(s *schema, e expression) { s.MaxItems = new(int(e.number())) },
	"minProperties":    func(s *schema, e expression) { s.MinProperties = new(int(e.number())) },
	"maxProperties":    func(s *schema, e expression) { s.MaxProperties = new(int(e.number())) },
	"pattern":          func(s *schema, e expression) { s.Pattern = e.text() },
	"propertyNames":    func(s *schema, e expression) { s.PropertyNames = &schema{Pattern: e.text()} },
	// The argument of type is a list of JSON types, and not Go.
	"type": func(s *schema, e expression) { s.Types = strings.Fields(e.code) },
	// optional is for a field that may be left out although its JSON form always has it.
	"optional": func(*schema, expression) {},
	// only takes a constant, choices a variable that lists them, and set is a list of choices.
	"only":    func(s *schema, e expression) { setChoices(s, []string{e.text()}) },
	"choices": func(s *schema, e expression) { setChoices(s, e.texts()) },
	"set": func(s *schema, e expression) {
		s.UniqueItems = true
		setChoices(s.Items, e.texts())
	},
	// positive is a duration that is not 0.
	"positive": func(s *schema, _ expression) { s.Not = &schema{AnyOf: []*schema{zero(), matching("^[^1-9]*$")}} },

	"name":        nameRule,
	"buildId":     buildIDRule,
	"taskQueue":   taskQueueRule,
	"taskQueues":  taskQueuesRule,
	"percent":     percentRule,
	"slowdown":    slowdownRule,
	"strategy":    strategyRule,
	"check":       checkRule,
	"podTemplate": podTemplateRule,
	"manifests":   manifestsRule,
	"imageOrS3":   imageOrS3Rule,
	"group":       groupRule,
}

func setDefault(s *schema, e expression) {
	value, t := e.constant()
	var written any
	switch {
	case t != nil && t.String() == module+"api.Duration":
		written = api.Duration(e.number())
	case value.Kind() == constant.Float:
		written = e.number()
	default:
		written = constant.Val(value)
	}
	s.Default, _ = json.Marshal(written) // A constant has a JSON form.
}

// setChoices lists the choices for an editor to offer, and takes them in any letter case.
func setChoices(s *schema, choices []string) {
	spelled := &schema{Types: []string{"string"}, Pattern: anyCase(choices...)}
	if slices.Contains(s.Types, "null") {
		spelled.Types = append(spelled.Types, "null")
	}
	s.Types, s.AnyOf = nil, []*schema{{Enum: values(choices)}, spelled}
}
