package api_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/internal/testing/spectest"
)

func TestLimitsAreExact(t *testing.T) {
	long := func(format string) func(int) string {
		return func(n int) string { return fmt.Sprintf(format, strings.Repeat("a", n)) }
	}
	number := func(format string) func(int) string {
		return func(n int) string { return fmt.Sprintf(format, n) }
	}
	for place, c := range map[string]struct {
		limit int
		file  func(n int) string
	}{
		"1 name":                     {128, long("name: %s\nbuildId: v1\ncompute: {external: {}}")},
		"2 buildId":                  {128, long("name: a\nbuildId: %s\ncompute: {external: {}}")},
		"4 taskQueues[0]":            {1000, long(externalSpec + "taskQueues: [%s]")},
		"4 request.id":               {128, long(externalSpec + "request: {id: %s}")},
		"4 request.by":               {256, long(externalSpec + "request: {by: %s}")},
		"4 request.reason":           {1024, long(externalSpec + "request: {reason: %s}")},
		"6 compute.process.env.A":    {128, long(processSpec + "    env: {A: {secret: %s}}")},
		"6 compute.process.replicas": {100, number(processSpec + "    replicas: %d")},
		"4 retire.keep":              {50, number(externalSpec + "retire: {keep: %d}")},
		"4 retire.deleteAfter":       {3650, number(externalSpec + "retire: {deleteAfter: %dd}")},
		"4 taskQueues":               {100, func(n int) string { return externalSpec + "taskQueues: [" + numbered(n, "q%d", ",") + "]" }},
		"4 rollout.steps": {50, func(n int) string {
			return externalSpec + "rollout: {steps: [" + strings.Repeat("{percent: 1},", n) + "]}"
		}},
		"4": {62, func(n int) string {
			return noProvider + "  acme: {a: " + strings.Repeat("[", n) + strings.Repeat("]", n) + "}"
		}},
		"0": {input.MaxFileBytes - len(externalSpec), func(n int) string { return externalSpec + strings.Repeat("#", n) }},
	} {
		t.Run(place, func(t *testing.T) {
			loadOne(t, c.file(c.limit))
			_, err := load(c.file(c.limit + 1))
			assert.Equal(t, []string{place}, places(t, err))
		})
	}
}

func TestSpecSizeIsThatOfItsStoredForm(t *testing.T) {
	padded := func(n int) api.Spec {
		spec := minimalSpec()
		spec.Compute = api.Compute{Provider: "acme", Settings: json.RawMessage(`{"a":"` + strings.Repeat("x", n) + `"}`)}
		return spec
	}
	stored, err := json.Marshal(padded(0).WithDefaults())
	require.NoError(t, err)
	room := 256<<10 - len(stored)

	largest := padded(room).WithDefaults()
	largest.Request = api.Request{ID: strings.Repeat("<", 128), By: strings.Repeat("<", 256), Reason: strings.Repeat("<", 1024)}
	requireRoundTrips(t, largest)
	requireFault(t, padded(room+1).Validate(), "0", "256 KiB")
}

func TestSpecValuesAreCountedInItsStoredForm(t *testing.T) {
	// The defaults and this spec's own keys are 55 values.
	const room = 20_000 - 55
	padded := func(n int) api.Spec {
		spec := minimalSpec()
		spec.Compute = api.Compute{Provider: "acme", Settings: json.RawMessage(`{"a":[0` + strings.Repeat(",0", n-1) + `]}`)}
		spec.Request = api.Request{ID: "r1", By: "ana"}
		return spec
	}
	requireDecodes(t, padded(room).WithDefaults())
	requireFault(t, padded(room+1).Validate(), "0", "20000 keys and values")
}

func TestDeepSettingsStillPrintToAReadableFile(t *testing.T) {
	spec := minimalSpec()
	settings := strings.Repeat(`{"a":`, 60) + "[" + strings.Repeat("0,", 10_000) + "0]" + strings.Repeat("}", 60)
	spec.Compute = api.Compute{Provider: "acme", Settings: json.RawMessage(settings)}
	requireRoundTrips(t, spec)
}

// bomb returns settings in which each level holds the one before ten times.
func bomb(levels int, level string) string {
	text := "  acme:\n    l0: &l0 {a: b}\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("    l%d: &l%d "+level+"\n", i, i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 10))
	}
	return text
}

func TestHostileFilesCostLittle(t *testing.T) {
	for name, c := range map[string]struct{ text, message string }{
		"alias bomb":        {noProvider + bomb(12, "[%s]"), "20000 keys and values"},
		"merge bomb":        {noProvider + bomb(12, "{<<: [%s]}"), "20000 keys and values"},
		"long text bomb":    {noProvider + "  acme: {a: &a " + strings.Repeat("x", 100_000) + ", b: [" + strings.Repeat("*a,", 10_000) + "]}", "256 KiB"},
		"bomb in pieces":    {"[&a {name: a, buildId: b, compute: {acme: {a: " + strings.Repeat("x", 200_000) + "}}}," + numbered(4000, "{<<: *a, name: n%d}", ",") + "]", "larger than 4 MiB"},
		"alias in itself":   {noProvider + "  acme: &a {a: *a}", "contains itself"},
		"merge of itself":   {noProvider + "  acme: &a {<<: *a}", "contains itself"},
		"deep JSON":         {`{"a":` + strings.Repeat("[", 500_000), "levels deep"},
		"deep YAML":         {"a: " + strings.Repeat("[", 500_000), "max depth"},
		"many faults":       {numbered(9000, "k%d: 1", "\n"), "more faults follow"},
		"empty documents":   {strings.Repeat("---\n", input.MaxFileBytes/4), "no spec"},
		"many values":       {"a: [" + strings.Repeat("0,", 500_000) + "0]", "20000 keys and values"},
		"many JSON values":  {"[" + strings.Repeat("0,", 500_000) + "0]", "more than 5000"},
		"late syntax error": {strings.Repeat("- a\n", 250_000) + "\t- b\n", "f:250001: the line is indented with a tab"},
		"late open quote":   {strings.Repeat("- a\n", 150_000) + "- 'b" + strings.Repeat("\n", 400_000), "not valid YAML"},
		"many specs":        {numbered(15_000, "{name: n%d, buildId: v1, compute: {external: {}}}", "\n---\n"), "more than 5000"},
		"large":             {strings.Repeat("#", 64<<20), "larger than 1 MiB"},
		"many documents":    {strings.Repeat("a: 1\n---\n", 5000), "more faults follow"},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			data := []byte(c.text)
			assert.Less(t, spectest.AllocatedMiB(func() { _, err = api.ParseSpecs("f", data) }), uint64(200))
			require.ErrorContains(t, err, c.message)
			assert.LessOrEqual(t, len(faultsOf(t, err)), 51)
		})
	}
}

func TestHostileArgumentsCostLittle(t *testing.T) {
	long := `{"` + strings.Repeat("k", 1000) + `":`
	for name, c := range map[string]struct{ text, message string }{
		"too long":    {strings.Repeat(" ", input.MaxFileBytes+1), "256 KiB"},
		"many values": {"[" + strings.Repeat("0,", 500_000) + "0]", "20000 keys and values"},
		"many roots":  {strings.Repeat("0 ", 500_000), "20000 keys and values"},
		"deep":        {strings.Repeat("[", 500_000), "levels deep"},
		"long paths":  {strings.Repeat(long, 60) + "{" + strings.Repeat(`"a":0,`, 9000) + `"a":0}` + strings.Repeat("}", 60), "more faults follow"},
		"long value":  {`{"name":"` + strings.Repeat("é", 100_000) + `"}`, "contains 'é'"},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			assert.Less(t, spectest.AllocatedMiB(func() { _, err = api.Decode[api.Spec]([]byte(c.text)) }), uint64(25))
			require.ErrorContains(t, err, c.message)
			assert.Less(t, len(err.Error()), 32<<10, "a refusal is kept in the workflow's history")
		})
	}
}
