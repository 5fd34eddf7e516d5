package api_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/internal/testing/spectest"
)

// compileSchema checks the schema itself against draft 7 too.
func compileSchema(t *testing.T) *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("spec.schema.json", jsonValue(t, []byte(api.JSONSchema()))))
	schema, err := compiler.Compile("spec.schema.json")
	require.NoError(t, err)
	return schema
}

func jsonValue(t *testing.T, text []byte) any {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	require.NoError(t, err)
	return value
}

// asAnEditorReads types each value by its look, as the reader does not.
func asAnEditorReads(t *testing.T, text string) any {
	var value any
	require.NoError(t, yaml.Unmarshal([]byte(text), &value))
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return jsonValue(t, data)
}

func TestSchemaHasEachBuiltInProvider(t *testing.T) {
	assert.ElementsMatch(t,
		[]string{api.ProviderProcess, api.ProviderExternal, api.ProviderKubernetes, api.ProviderServerless, api.ProviderLambda, api.ProviderCloudRun},
		slices.Collect(maps.Keys(spectest.SchemaAt("compute").Properties)))
}

func TestSchemaHasTheReadersChoices(t *testing.T) {
	for field, text := range map[string]string{"apiVersion": "apiVersion: other", "rollout.strategy": "rollout: {strategy: other}"} {
		_, err := load(externalSpec + text)
		require.Error(t, err)
		offered := regexp.MustCompile(`write (?:one of: )?(.*?)(?: or remove the field)?$`).FindStringSubmatch(err.Error())
		assert.Equal(t, strings.Split(offered[1], ", "), spectest.SchemaAt(field).AnyOf[0].Enum)
	}
}

// fillDefaults does to a value what the schema says.
func fillDefaults(t *testing.T, value any, schema *spectest.Schema) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			fillDefaults(t, item, schema.Items)
		}
	case map[string]any:
		for name, property := range schema.Properties {
			if value[name] != nil {
				fillDefaults(t, value[name], property)
			} else if property.Default != nil {
				value[name] = jsonValue(t, property.Default)
			}
		}
	}
}

func TestSchemaHasTheReadersDefaults(t *testing.T) {
	// Every section is there. The strategy's default depends on the steps, which a schema cannot say.
	const sections = processSpec + `
rollout: {strategy: progressive, steps: [{percent: 1}], replay: {}, gate: {workflow: A}, health: {checks: [{workflow: B}]}}
probe: {}
retire: {}
scale: {}
request: {}`
	value := asAnEditorReads(t, sections)
	fillDefaults(t, value, spectest.SchemaAt(""))
	filled, err := json.Marshal(value)
	require.NoError(t, err)
	assert.Equal(t, loadOne(t, sections).WithDefaults(), loadOne(t, string(filled)))
}

func TestSchemaPassesEverySoundSpec(t *testing.T) {
	texts := map[string]string{"orders.yaml": ordersYAML, "a list": "[" + ordersJSON + "]", "an empty document": ""}
	for name, spelling := range spectest.Spellings() {
		texts[name], texts[name+", clean"] = spelling.Typed, spelling.Clean
	}
	for name, example := range examplesInTheDocs(t) {
		if example.faults == "" {
			texts[name] = example.text
		}
	}
	files, err := filepath.Glob("../examples/*/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		texts[file] = string(data)
	}

	schema := compileSchema(t)
	for name, text := range texts {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, schema.Validate(asAnEditorReads(t, text)))
			documents, _ := api.ParseSpecs(name, []byte(text))
			for _, document := range documents {
				printed, err := input.PrintYAML(document.Spec.WithDefaults())
				require.NoError(t, err)
				require.NoError(t, schema.Validate(asAnEditorReads(t, string(printed))), "as tenure get prints it")
			}
		})
	}
}

// leftToTheReader are the refusals that the schema lets pass, by the reason.
var leftToTheReader = map[string][]string{
	"a schema sees only one of two equal keys": {"duplicate key", "JSON duplicate", "lambda: twice", "pod: twice"},
	"a schema cannot compare two values":       {"falling steps", "delete first", "served and drop", "bounds that cross", "checks while off"},
	"a schema cannot measure a duration":       {"fast probe"},
	"the command line may give the build id":   {"no build id"},
	"any other name may be a provider or type": {"near miss", "capital", "serverless: type", "serverless: full stop", "serverless: scaler"},
	"the text has a language of its own": {
		"bare placeholder", "unknown placeholder", "no program", "NUL in command", "NUL in dir", "NUL in env", "lambda: reserved", "serverless: no unit",
	},
	"a container's fields are Kubernetes' own": {
		"pod: snake case", "pod: env as a mapping", "pod: list in env", "pod: quantity", "pod: not a boolean", "pod: unit",
	},
}

func TestSchemaRefusesWhatTheReaderDoes(t *testing.T) {
	schema := compileSchema(t)
	var passed []string
	for name, refusal := range spectest.AllRefusals() {
		// Any other file has a fault in its YAML, which comes before any schema.
		if text, ok := spectest.AsJSON(refusal.Text); ok && schema.Validate(jsonValue(t, text)) == nil {
			passed = append(passed, name)
		}
	}
	assert.ElementsMatch(t, slices.Concat(slices.Collect(maps.Values(leftToTheReader))...), passed)
}
