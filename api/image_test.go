package api_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/buildid"
)

func podSpec(image, more string) string {
	return "name: orders\ncompute:\n  kubernetes: {" + more + "template: {spec: {containers: [{name: w, image: '" + image + "'}]}}}\n"
}

// These ids name versions in Temporal, so no release may derive others.
func TestDerivedBuildIDsAreFrozen(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("0123456789abcdef", 4)
	got := map[string]string{}
	want := map[string]string{
		"orders:1.2":                        "1.2-360ce9794a",
		"registry.example:5000/orders:v2":   "v2-b3f68068af",
		"orders" + digest:                   "sha256-0123456789ab-ea4e66ec7c",
		"orders:latest" + digest:            "sha256-0123456789ab-6af3e96963",
		"orders:" + strings.Repeat("a", 70): strings.Repeat("a", 52) + "-d2c51358f7",
	}
	for image := range want {
		got[image] = loadOne(t, podSpec(image, "")).WithDefaults().BuildID
		assert.Equal(t, got[image], loadOne(t, podSpec(image, "replicas: 3, connection: {address: a}, ")).WithDefaults().BuildID)
		assert.NotEqual(t, got[image], loadOne(t, podSpec(image, "namespace: other, ")).WithDefaults().BuildID)
	}
	assert.Equal(t, want, got)
}

func TestImageThatCanChangeNeedsABuildIDAndDrawsAWarning(t *testing.T) {
	for _, image := range []string{"orders:latest", "orders", "registry.example:5000/orders"} {
		_, err := load(podSpec(image, ""))
		requireFault(t, err, "1 buildId", "can point to other code later")
		warnings := buildid.Warnings(loadOne(t, podSpec(image, "")+"buildId: v1").Compute)
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], "a restart can change the code")
	}
	assert.Empty(t, buildid.Warnings(loadOne(t, podSpec("orders:1", "")).Compute))
}

func TestWithImage(t *testing.T) {
	compute, err := buildid.WithImage(loadOne(t, podSpec("orders:1", "")).Compute, "orders:2")
	require.NoError(t, err)
	assert.Equal(t, loadOne(t, podSpec("orders:2", "")).Compute, compute)
	_, err = buildid.WithImage(loadOne(t, processSpec).Compute, "orders:2")
	require.ErrorContains(t, err, "no place for an image")
}

func TestDecodeSettings(t *testing.T) {
	type group struct {
		Size    int32           `json:"size"`
		Details json.RawMessage `json:"details"`
	}
	type settings struct {
		Groups map[string]group `json:"groups"`
	}
	got, err := api.DecodeSettings[settings]("acme", []byte(`{"groups": {"a": {"size": 2, "details": {"z": 1, "b": null}}}}`))
	require.NoError(t, err)
	assert.Equal(t, settings{map[string]group{"a": {2, []byte(`{"b":null,"z":1}`)}}}, got)
	_, err = api.DecodeSettings[settings]("acme", []byte(`{"groups": {"a": {"sise": 2}}}`))
	requireFault(t, err, "0 compute.acme.groups.a.sise", `did you mean "size"`)
}

func TestVariablesAreTextForEveryProvider(t *testing.T) {
	for settings, want := range map[string]string{
		"lambda: {env: {A: True, B: 0644, C: 1.10, D: {secret: s}}}":                                   `{"env": {"A": "True", "B": "0644", "C": "1.10", "D": {"secret": "s"}}}`,
		"cloudRun: {replicas: &n 2, env: {A: *n}}":                                                     `{"replicas": 2, "env": {"A": "2"}}`,
		"kubernetes: {template: {spec: {priority: 1, containers: [{env: [{name: A, value: 8080}]}]}}}": `{"template": {"spec": {"priority": 1, "containers": [{"env": [{"name": "A", "value": "8080"}]}]}}}`,
	} {
		assert.JSONEq(t, want, string(loadOne(t, noProvider+"  "+settings).Compute.Settings))
	}
}
