package releases

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Fields lists a type's JSON form for [Keep], as in "Status.versions[].managed bool".
// A field that is never left out has a second line, since readers count on that too.
func Fields(path string, t reflect.Type) []string { return fieldsWithin(nil, path, t) }

func fieldsWithin(outer []reflect.Type, path string, t reflect.Type) (lines []string) {
	switch kind := t.Kind(); {
	case slices.Contains(outer, t):
		return []string{path + " as above"}
	case kind == reflect.Pointer:
		return fieldsWithin(outer, path, t.Elem())
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return []string{path + " string"}
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		return []string{path + " json"}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return []string{path + " base64"}
	case kind == reflect.Slice:
		return fieldsWithin(outer, path+"[]", t.Elem())
	case kind == reflect.Map:
		return fieldsWithin(outer, path+"{}", t.Elem())
	case kind != reflect.Struct:
		return []string{path + " " + strings.TrimRight(kind.String(), "0123456789")}
	}
	outer = append(slices.Clip(outer), t)
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			lines = append(lines, fieldsWithin(outer, path, field.Type)...)
		case field.IsExported() && name != "-":
			name = path + "." + cmp.Or(name, field.Name)
			lines = append(lines, fieldsWithin(outer, name, field.Type)...)
			if options == "" {
				lines = append(lines, name+" always")
			}
		}
	}
	return lines
}

// Values lists what a value's JSON holds for [Keep], as in `pool.labels.app = "x"`.
func Values[T any](t *testing.T, path string, value T) []string {
	t.Helper()
	data, err := json.Marshal(value)
	require.NoError(t, err)
	var lines []string
	for at, leaf := range leaves(t, data) {
		lines = append(lines, path+at+" = "+leaf)
	}
	return lines
}

// AssertWhole checks that again, which is stored after it was read and written
// back, has lost and changed nothing. It may have gained fields.
func AssertWhole(t *testing.T, stored, again []byte, what string) {
	t.Helper()
	if string(stored) == string(again) {
		return
	}
	kept := leaves(t, again)
	for at, leaf := range leaves(t, stored) {
		if now, has := kept[at]; has || !slices.Contains([]string{"null", "false", "0", `""`}, leaf) {
			assert.Equal(t, leaf, now, "%s: %s did not survive being read", what, at)
		}
	}
}

// leaves has the JSON text of each scalar, by its path.
func leaves(t *testing.T, data []byte) map[string]string {
	found := map[string]string{}
	var walk func(string, json.RawMessage)
	walk = func(path string, text json.RawMessage) {
		switch text[0] {
		case '{':
			var object map[string]json.RawMessage
			require.NoError(t, json.Unmarshal(text, &object))
			for key, value := range object {
				walk(path+"."+key, value)
			}
		case '[':
			var list []json.RawMessage
			require.NoError(t, json.Unmarshal(text, &list))
			for i, value := range list {
				walk(fmt.Sprintf("%s[%d]", path, i), value)
			}
		case '"':
			// Which characters are escaped depends on the release of Go.
			var s string
			require.NoError(t, json.Unmarshal(text, &s))
			found[path] = strconv.Quote(s)
		default:
			found[path] = string(text)
		}
	}
	var whole json.RawMessage
	require.NoError(t, json.Unmarshal(data, &whole))
	walk("", whole)
	return found
}

// Constants returns the values of a package's string constants of the named type.
// It reads the source, so that no list has to be kept in step with them.
func Constants(t *testing.T, pkg, typeName string) (values []string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(root(t), pkg, "*.go"))
	require.NoError(t, err)
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 || fmt.Sprint(spec.Type) != typeName {
				continue
			}
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
				values = append(values, strings.Trim(literal.Value, `"`))
			}
		}
	}
	require.NotEmpty(t, values, "%s has no constant of type %s", pkg, typeName)
	return values
}
