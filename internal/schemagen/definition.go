package main

import (
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tenure/tenure/api"
)

// structural is a schema as Kubernetes takes it, which has one type for each value.
type structural struct {
	Description          string                 `json:"description,omitempty"`
	Type                 string                 `json:"type,omitempty"`
	Default              map[string]int         `json:"default,omitempty"`
	Properties           map[string]*structural `json:"properties,omitempty"`
	AdditionalProperties *structural            `json:"additionalProperties,omitempty"`
	Items                *structural            `json:"items,omitempty"`
	KeepsUnknown         bool                   `json:"x-kubernetes-preserve-unknown-fields,omitempty"`
}

// definitionHead is all of the resource's definition but its schema, which follows at this depth.
const definitionHead = `# Generated from the Go types by "go generate ./api". Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workerrollouts.tenure.dev
  annotations:
    # To delete the definition is to delete every resource, and so every deployment.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: tenure.dev
  scope: Namespaced
  names: {kind: WorkerRollout, listKind: WorkerRolloutList, plural: workerrollouts, singular: workerrollout}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Current, type: string, jsonPath: .status.current}
        - {name: Target, type: string, jsonPath: .status.target}
        - {name: Percent, type: number, jsonPath: .status.percent}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Revision, type: integer, jsonPath: .status.revision, priority: 1}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
      schema:
        openAPIV3Schema:
`

const schemaIndent = "          "

// definition returns the text of the WorkerRollout's definition.
func (g generator) definition() ([]byte, error) {
	resource := g.lookup("operator", "WorkerRollout")
	root := g.structuralOf(resource.Type())
	root.Description, root.KeepsUnknown = g.comment(resource, resource.Name()), false

	spec := g.structuralOf(g.lookup("api", "Spec").Type())
	maps.Copy(spec.Properties, g.structuralOf(g.lookup("api", "Resource").Type()).Properties)
	delete(spec.Properties, "request")
	spec.Description = root.Properties["spec"].Description
	root.Properties["spec"] = spec
	// Without it, kstatus would take a resource that nobody has looked at for one that is ready.
	root.Properties["status"].Default = map[string]int{"observedGeneration": -1}
	root.Properties["metadata"] = &structural{Type: "object"}

	text, err := yaml.Marshal(root)
	definition := definitionHead
	for line := range strings.Lines(string(text)) {
		definition += schemaIndent + line
	}
	return []byte(definition), err
}

// structuralOf keeps unknown fields everywhere. Kubernetes would drop a misspelt one without a word, where Tenure names it.
func (g generator) structuralOf(t types.Type) *structural {
	switch types.TypeString(t, (*types.Package).Name) {
	case "api.Compute":
		return g.structuralCompute()
	case "api.Duration", "api.Text", "json.RawMessage", "v1.ObjectMeta", "float32", "float64":
		// Each has several spellings, as 10 and 10% are.
		return &structural{KeepsUnknown: true}
	case "time.Time", "v1.Time":
		return &structural{Type: "string"}
	}
	switch t := t.(type) {
	case *types.Named:
		return g.structuralOf(g.declared(t).Underlying())
	case *types.Pointer:
		return g.structuralOf(t.Elem())
	case *types.Slice:
		return &structural{Type: "array", Items: g.structuralOf(t.Elem())}
	case *types.Map:
		return &structural{Type: "object", AdditionalProperties: g.structuralOf(t.Elem())}
	case *types.Struct:
		return g.structuralStruct(t)
	}
	switch info := t.(*types.Basic).Info(); {
	case info&types.IsBoolean != 0:
		return &structural{Type: "boolean"}
	case info&types.IsInteger != 0:
		return &structural{Type: "integer"}
	}
	// kubectl would turn a build id such as 1.10 into 1.1, so the API server must refuse a number here.
	return &structural{Type: "string"}
}

func (g generator) structuralStruct(t *types.Struct) *structural {
	s := &structural{Type: "object", KeepsUnknown: true, Properties: map[string]*structural{}}
	for i := range t.NumFields() {
		field := t.Field(i)
		property := g.structuralOf(field.Type())
		name, _, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ",")
		if name == "" {
			maps.Copy(s.Properties, property.Properties)
			continue
		}
		if slices.ContainsFunc(g.directives(field), func(directive string) bool { return strings.HasPrefix(directive, "type integer") }) {
			property = &structural{KeepsUnknown: true}
		}
		property.Description = g.comment(field, name)
		s.Properties[name] = property
	}
	return s
}

// structuralCompute leaves out the process provider, which a resource cannot use.
func (g generator) structuralCompute() *structural {
	s := &structural{Type: "object", KeepsUnknown: true, Properties: map[string]*structural{}}
	for provider, settings := range g.providerSettings() {
		if provider != api.ProviderProcess {
			s.Properties[provider] = g.structuralOf(settings.Type())
			s.Properties[provider].Description = g.comment(settings, provider)
		}
	}
	return s
}

// comment is like description, for a declaration that need have none.
func (g generator) comment(of types.Object, name string) string {
	if !strings.HasPrefix(g.comments[of].Text(), of.Name()+" ") {
		return ""
	}
	return g.description(of, name)
}
