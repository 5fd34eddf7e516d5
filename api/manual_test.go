package api_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

// example is a spec in the docs, with the errors that follow it there, if any.
type example struct{ text, faults string }

func examplesInTheDocs(t *testing.T) map[string]example {
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	guide, err := filepath.Glob("../docs/guide/*.md")
	require.NoError(t, err)
	block := regexp.MustCompile("```yaml\n([^`]*)```(?:\n\n```text\n([^`]*)\n```)?")
	examples := map[string]example{}
	for _, page := range slices.Concat(pages, guide, []string{"../README.md"}) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for i, match := range block.FindAllStringSubmatch(string(text), -1) {
			if strings.Contains(match[1], "\ncompute:") {
				examples[fmt.Sprint(filepath.Base(page), " ", i+1)] = example{match[1], match[2]}
			}
		}
	}
	require.NotEmpty(t, examples)
	return examples
}

func TestExamplesInTheDocs(t *testing.T) {
	for name, example := range examplesInTheDocs(t) {
		t.Run(name, func(t *testing.T) {
			if example.faults == "" {
				loadOne(t, example.text)
			} else {
				_, err := api.ParseSpecs("orders.yaml", []byte(example.text))
				assert.EqualError(t, err, example.faults)
			}
		})
	}
}
