// Package manual helps the tests that generate pages of the manual from the code.
package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"
)

// writeVariable is set by `make docs`.
const writeVariable = "TENURE_WRITE_DOCS"

// Generate fills in a template, and fails the test unless the page has that text.
// Under `make docs` it writes the page instead.
func Generate(t *testing.T, page, templateFile string, funcs template.FuncMap) {
	t.Helper()
	parsed, err := template.New(filepath.Base(templateFile)).Funcs(funcs).ParseFiles(templateFile)
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, parsed.Execute(&text, nil))
	if os.Getenv(writeVariable) != "" {
		require.NoError(t, os.WriteFile(page, []byte(text.String()), 0o644))
	}
	committed, err := os.ReadFile(page)
	require.NoError(t, err)
	require.Equal(t, text.String(), string(committed), "%s is stale: run `make docs` and commit the result", page)
}
