package main

import (
	"go/ast"
	"go/types"

	"github.com/tenure/tenure/api"
)

// This file has the rules that take more than one keyword of JSON Schema.

func nameRule(s *schema, e expression) {
	s.Pattern, s.Not = identifier(e.source, "nameMarks", 1), matching("^__")
}

func buildIDRule(s *schema, e expression) {
	s.Pattern, s.Not = identifier(e.source, "buildIDMarks", 0), matching(`^(__|\.+$)`)
}

func taskQueueRule(s *schema, e expression) {
	s.Not = matching("^" + e.source.in("api", "reservedQueuePrefix").text())
}

func taskQueuesRule(s *schema, e expression) {
	s.MaxItems, s.UniqueItems = new(int(e.source.in("api", "maxTaskQueues").number())), true
	s.Items.MaxLength, s.Items.Pattern = new(int(e.source.in("api", "maxTaskQueueBytes").number())), `^\S([^\x00-\x1f]*\S)?$`
	taskQueueRule(s.Items, e)
}

func percentRule(s *schema, _ expression) {
	s.AllOf, s.Types, s.Minimum, s.Maximum = nil, []string{"number", "string"}, new(0.0), new(100.0)
	s.Pattern = `^ *\+?(100(\.0*)?|\d{1,2}(\.\d*)?|\.\d+) *%? *$`
}

// slowdownRule allows 0, and numbers from 1 on.
func slowdownRule(s *schema, e expression) {
	s.Minimum, s.Maximum = new(0.0), new(e.source.in("api", "maxSlowdown").number())
	s.Not = &schema{Type: "number", ExclusiveMinimum: new(0.0), ExclusiveMaximum: new(1.0)}
}

// strategyRule says that a progressive rollout needs steps, and that no other takes any.
func strategyRule(s *schema, _ expression) {
	is := func(strategies ...string) *schema {
		return &schema{Required: []string{"strategy"}, Properties: properties{"strategy": matching(anyCase(strategies...))}}
	}
	s.AllOf = []*schema{{
		If:   is(string(api.StrategyProgressive)),
		Then: &schema{Required: []string{"steps"}, Properties: properties{"steps": {Type: "array", MinItems: new(1)}}},
	}, {
		If:   is(string(api.StrategyManual), string(api.StrategyAllAtOnce)),
		Then: &schema{Properties: properties{"steps": {MaxItems: new(0)}}},
	}}
}

// checkRule says that a check is either a workflow, or a query with a bound.
func checkRule(s *schema, _ expression) {
	without := func(names ...string) properties {
		absent := properties{}
		for _, name := range names {
			absent[name] = &schema{Type: "null"}
		}
		return absent
	}
	s.AnyOf = []*schema{{
		Required: []string{"workflow"}, Properties: without("prometheus", "min", "max"),
	}, {
		Required: []string{"prometheus"}, Properties: without("workflow", "input", "taskQueue", "timeout"),
		AnyOf: []*schema{{Required: []string{"min"}}, {Required: []string{"max"}}},
	}}
}

// podTemplateRule leaves the inside of a pod to the provider, which has Kubernetes' own types.
func podTemplateRule(s *schema, _ expression) {
	s.Type, s.Required, s.AdditionalProperties = "object", []string{"spec"}, nothing()
	s.Properties = properties{
		"metadata": {Description: "Labels and annotations for the pods.", Types: []string{"object", "null"}},
		"spec": {Description: "A Kubernetes PodSpec.", Type: "object", Required: []string{"containers"}, Properties: properties{
			"containers": {Description: "The worker comes first.", Type: "array", MinItems: new(1), Items: &schema{Type: "object"}},
		}},
	}
}

func manifestsRule(s *schema, _ expression) {
	s.Items = &schema{Type: "object", Required: []string{"apiVersion", "kind"}}
}

func imageOrS3Rule(s *schema, _ expression) {
	s.Not = &schema{Required: []string{"image", "s3"}, Properties: properties{"image": {Type: "string"}, "s3": {Type: "object"}}}
}

// groupRule gives a scaling group the types that the serverless provider knows, and the
// details of each. It reads them from the table that the provider checks them with.
func groupRule(s *schema, e expression) {
	table, provider := e.source.in("serverless", "knownTypes"), s.Properties["provider"]
	s.Properties["scaler"].Properties["type"].Examples = values(e.source.in("serverless", "scalers").texts())
	provider.Properties["type"].Examples = values(table.texts())
	for _, element := range table.elements() {
		entry := element.(*ast.KeyValueExpr)
		details := &schema{Type: "object", Properties: properties{}, AdditionalProperties: nothing()}
		for _, item := range fieldsOf(table, entry.Value)["details"].(*ast.CompositeLit).Elts {
			detail := fieldsOf(table, item)
			key := table.with(detail["key"]).text()
			details.Properties[key] = defined("textOrSecret")
			details.Properties[key].Description = table.with(detail["about"]).text()
			if detail["required"] != nil {
				details.Required = append(details.Required, key)
			}
		}
		provider.AllOf = append(provider.AllOf, &schema{
			If:   &schema{Required: []string{"type"}, Properties: properties{"type": {Pattern: anyCase(table.with(entry.Key).text())}}},
			Then: &schema{Required: []string{"details"}, Properties: properties{"details": details}},
		})
	}
}

// fieldsOf returns the fields of a struct literal, or of the variable that is set to one.
func fieldsOf(e expression, literal ast.Expr) map[string]ast.Expr {
	if _, named := literal.(*ast.Ident); named {
		literal = e.with(literal).initial()
	}
	fields := map[string]ast.Expr{}
	for _, element := range literal.(*ast.CompositeLit).Elts {
		field := element.(*ast.KeyValueExpr)
		fields[types.ExprString(field.Key)] = field.Value
	}
	return fields
}
