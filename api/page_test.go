package api_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testing/manual"
)

func TestGeneratedPageIsCurrent(t *testing.T) {
	var spec pageField
	// A YAML parser keeps the order of the fields.
	require.NoError(t, yaml.Unmarshal([]byte(api.JSONSchema()), &spec))
	sections := []string{"compute"}
	manual.Generate(t, "../docs/spec.md", "testdata/spec.md.tmpl", template.FuncMap{
		"topLevel": func() string { return strings.Join(spec.list("", 0), "\n") },
		"section": func(name string) string {
			sections = append(sections, name)
			return strings.Join(spec.field(name).list("", anyDepth), "\n")
		},
		"providers": func() string {
			var parts []string
			for _, provider := range spec.field("compute").Properties {
				parts = append(parts, "### `"+provider.name+"`", manual.Markdown(provider.Description))
				if settings := provider.list("", anyDepth); len(settings) > 0 {
					parts = append(parts, strings.Join(settings, "\n"))
				}
			}
			return strings.Join(parts, "\n\n")
		},
	})
	for _, field := range spec.Properties {
		assert.Equal(t, len(field.Properties) > 0, slices.Contains(sections, field.name), "the template needs a section for %s", field.name)
	}
}

const anyDepth = 100

// pageField is the part of a field's schema that docs/spec.md shows.
type pageField struct {
	name          string
	Description   string     `yaml:"description"`
	Default       string     `yaml:"default"`
	Required      []string   `yaml:"required"`
	Minimum       float64    `yaml:"minimum"`
	Maximum       float64    `yaml:"maximum"`
	Below         float64    `yaml:"exclusiveMaximum"`
	MaxItems      int        `yaml:"maxItems"`
	MaxProperties int        `yaml:"maxProperties"`
	MaxLength     int        `yaml:"maxLength"`
	Properties    pageFields `yaml:"properties"`
	Items         *pageField `yaml:"items"`
	// Values is a schema, or false.
	Values yaml.Node `yaml:"additionalProperties"`
}

type pageFields []pageField

func (fields *pageFields) UnmarshalYAML(node *yaml.Node) error {
	for pair := range slices.Chunk(node.Content, 2) {
		field := pageField{name: pair[0].Value}
		if err := pair[1].Decode(&field); err != nil {
			return err
		}
		*fields = append(*fields, field)
	}
	return nil
}

func (f pageField) field(name string) pageField {
	for _, field := range f.Properties {
		if field.name == name {
			return field
		}
	}
	return pageField{}
}

// element returns the schema of a list's items or a map's values, and otherwise f itself.
func (f pageField) element() pageField {
	var value pageField
	switch {
	case len(f.Properties) > 0:
		return f
	case f.Items != nil:
		return *f.Items
	case f.Values.Kind == yaml.MappingNode && f.Values.Decode(&value) == nil:
		return value
	}
	return f
}

// list returns a line for each field of f, and for their own fields down to a depth.
func (f pageField) list(indent string, depth int) (lines []string) {
	for _, field := range f.Properties {
		lines = append(lines, indent+field.line(slices.Contains(f.Required, field.name)))
		switch inner := field.element(); {
		case depth == 0 || field.name == "template": // Kubernetes documents the inside of a pod template.
		case field.name == "pools": // A pool repeats the settings beside it, and the spec's scale.
			inner.Properties = slices.DeleteFunc(inner.Properties, func(own pageField) bool { return f.field(own.name).name != "" })
			lines = append(lines, inner.list(indent+"  ", 0)...)
		default:
			lines = append(lines, inner.list(indent+"  ", depth-1)...)
		}
	}
	return lines
}

func (f pageField) line(required bool) string {
	var notes []string
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	number := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	note(required, "required")
	note(f.Default != "", "default `"+f.Default+"`")
	note(f.Maximum != 0, number(f.Minimum)+"–"+number(f.Maximum))
	note(f.Below != 0, "below "+number(f.Below))
	note(f.MaxItems+f.MaxProperties > 1, fmt.Sprint("up to ", f.MaxItems+f.MaxProperties))
	note(f.MaxLength != 0, fmt.Sprint("up to ", f.MaxLength, " bytes"))

	line := "- `" + f.name + "`"
	if len(notes) > 0 {
		line += " (" + strings.Join(notes, ", ") + ")"
	}
	// Most descriptions are a sentence that begins with the field's name.
	if rest, ok := strings.CutPrefix(f.Description, f.name+" "); ok {
		return line + " " + manual.Markdown(rest)
	}
	return line + ": " + manual.Markdown(f.Description)
}
