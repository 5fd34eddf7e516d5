package main

import (
	"go/types"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tenure/tenure/api"
)

type (
	schema     = jsonschema.Schema
	properties = map[string]*schema
)

// generator turns Go types into schemas.
type generator struct{ *source }

// spec returns the schema of a file: a spec, a list of them, or an empty document.
func (g generator) spec() *schema {
	s := g.ofType(g.lookup("api", "Spec").Type())
	s.Schema, s.Title = "http://json-schema.org/draft-07/schema#", "Tenure spec"
	s.Comment = "Generated from the Go types by `go generate ./api`. Do not edit."
	s.Description = "Which build a Temporal Worker Deployment should run, where it runs, and how traffic gets to it."
	s.Types, s.Items, s.Definitions = []string{"object", "array", "null"}, &schema{Ref: "#"}, definitions(g.source)
	s.Properties["$schema"] = &schema{Description: "$schema says where an editor finds this schema. Tenure ignores it.", Types: []string{"string", "null"}}
	return s
}

// compute has a key for each built-in provider, and allows others.
func (g generator) compute() *schema {
	s := &schema{
		Types: []string{"object"}, MinProperties: new(1), MaxProperties: new(1),
		PropertyNames:        &schema{Pattern: identifier(g.source, "providerMarks", 1)},
		AdditionalProperties: &schema{Description: "The settings of a provider that a program embedding Tenure has registered.", Types: []string{"object", "null"}},
		Properties: properties{api.ProviderExternal: {
			Description: "Someone else starts the workers. There are no settings.", Types: []string{"object", "null"}, AdditionalProperties: nothing(),
		}},
	}
	for provider, settings := range g.providerSettings() {
		s.Properties[provider] = g.ofType(settings.Type())
		s.Properties[provider].Description = g.description(settings, provider)
	}
	return s
}

// providerSettings returns the type of each built-in provider that has settings.
func (g generator) providerSettings() map[string]types.Object {
	return map[string]types.Object{
		api.ProviderProcess:    g.lookup("api", "Process"),
		api.ProviderKubernetes: g.lookup("kubernetes", "Settings"),
		api.ProviderServerless: g.lookup("serverless", "settings"),
		api.ProviderLambda:     g.lookup("lambda", "settings"),
		api.ProviderCloudRun:   g.lookup("cloudrun", "settings"),
	}
}

// ofType returns the spellings that the reader takes for a type.
func (g generator) ofType(t types.Type) *schema {
	switch types.TypeString(t, (*types.Package).Name) {
	case "api.Compute":
		return g.compute()
	case "api.Duration":
		return defined("duration")
	case "api.Text":
		return defined("textOrSecret")
	case "map[string]api.Text":
		return defined("env")
	case "json.RawMessage":
		return &schema{}
	case "time.Time":
		return &schema{Types: []string{"string"}, Pattern: timePattern}
	}
	switch t := t.(type) {
	case *types.Named:
		t = g.declared(t)
		s := g.ofType(t.Underlying())
		g.addRules(s, t.Obj())
		return s
	case *types.Pointer:
		return g.ofType(t.Elem())
	case *types.Slice:
		return &schema{Types: []string{"array"}, Items: g.ofType(t.Elem())}
	case *types.Map:
		return &schema{Types: []string{"object"}, AdditionalProperties: g.ofType(t.Elem())}
	case *types.Struct:
		return g.ofStruct(t)
	}
	switch info := t.(*types.Basic).Info(); {
	case info&types.IsBoolean != 0:
		return defined("boolean")
	case info&types.IsInteger != 0:
		return defined("integer")
	case info&types.IsFloat != 0:
		return defined("number")
	}
	return text()
}

func (g generator) ofStruct(t *types.Struct) *schema {
	s := &schema{Types: []string{"object"}, Properties: properties{}, AdditionalProperties: nothing()}
	for i := range t.NumFields() {
		field := t.Field(i)
		name, omitted, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ",")
		property := g.ofType(field.Type())
		property.Description = g.description(field, name)
		if omitted == "" && !slices.Contains(g.directives(field), "optional") {
			s.Required = append(s.Required, name)
		} else if property.Types != nil {
			// Null is the same as leaving the field out.
			property.Types = append(property.Types, "null")
		}
		g.addRules(property, field)
		s.Properties[name], s.PropertyOrder = property, append(s.PropertyOrder, name)
	}
	return s
}

// description is a declaration's comment on one line, with the name that a spec uses.
func (g generator) description(of types.Object, name string) string {
	words := strings.Fields(g.comments[of].Text())
	if len(words) == 0 || words[0] != of.Name() {
		g.failf(of, "%s needs a comment that begins with its name, which an editor shows", of.Name())
		return ""
	}
	return name + " " + strings.Join(words[1:], " ")
}

// directives returns what follows each //schema: in a declaration's comment.
func (g generator) directives(of types.Object) (lines []string) {
	if comment := g.comments[of]; comment != nil {
		for _, line := range comment.List {
			if directive, ok := strings.CutPrefix(line.Text, "//schema:"); ok {
				lines = append(lines, directive)
			}
		}
	}
	return lines
}

func (g generator) addRules(s *schema, of types.Object) {
	for _, directive := range g.directives(of) {
		keyword, argument, _ := strings.Cut(directive, " ")
		if add := keywords[keyword]; add != nil {
			add(s, expression{g.source, of, argument})
		} else {
			g.failf(of, "//schema:%s is not one of the keywords in internal/schemagen", keyword)
		}
	}
}
