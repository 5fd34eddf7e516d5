package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const twoServers = `
[profile.east]
address = "east:1"
namespace = "shop"
api_key = "east-key"

[profile.west]
address = "west:1"
namespace = "depot"
tls = {server_name = "west"}
codec = {endpoint = "http://codec"}
`

func TestEachNamespaceOfEachProfileIsServedAndNoneGetsAnothersSettings(t *testing.T) {
	config := writeFile(t, filepath.Join(t.TempDir(), "temporal.toml"), twoServers)
	const both = "--profile east --profile west "
	for _, tc := range []struct {
		env         variables
		flags, want string
	}{
		{nil, "", "default@localhost:7233 "},
		{nil, "-n a -n b -n a --address x:1", "a@x:1 b@x:1 "},
		{nil, "--profile east -n a -n b", "a@east:1 east-key b@east:1 east-key "},
		{nil, both, "shop@east:1 east-key depot@west:1 "},
		{variables{"TEMPORAL_API_KEY": "stray"}, both + "--disable-config-env", "shop@east:1 east-key depot@west:1 "},
		{variables{"TEMPORAL_API_KEY": "stray"}, both, `would override profile "east"`},
		{variables{"TEMPORAL_ADDRESS": "east:1"}, both, `would override profile "west"`},
		{nil, both + "--tls-server-name x", "would override profile"},
		{nil, both + "--grpc-meta a=b", "would override profile"},
		{nil, both + "--codec-endpoint http://codec", `would override profile "east"`},
		{nil, both + "-n same", `both have a namespace "same"`},
		{nil, "--namespace= -n a", "--namespace is empty"},
	} {
		conns, err := parsed(t, tc.env, append([]string{"--config-file", config}, strings.Fields(tc.flags)...)...).eachServed()
		if !strings.Contains(tc.want, "@") {
			require.ErrorContains(t, err, tc.want, tc.flags)
			continue
		}
		require.NoError(t, err, tc.flags)
		var got strings.Builder
		for _, c := range conns {
			got.WriteString(strings.TrimSpace(c.namespace()+"@"+c.address()+" "+c.profile.APIKey) + " ")
		}
		assert.Equal(t, tc.want, got.String(), tc.flags)
	}
}

func TestOneStateFolderIsRefusedForTwoServers(t *testing.T) {
	config := writeFile(t, filepath.Join(t.TempDir(), "temporal.toml"), twoServers)
	conns, err := parsed(t, nil, "--config-file", config, "--profile", "east", "--profile", "west").each()
	require.NoError(t, err)
	p := plane{stateDir: "shared", sites: []*site{{conn: conns[0]}, {conn: conns[1]}}}
	require.ErrorContains(t, p.chooseStateDirs(), "leave --state-dir out")

	t.Setenv("XDG_STATE_HOME", "/state")
	p.stateDir = ""
	require.NoError(t, p.chooseStateDirs())
	assert.Equal(t, []string{"/state/tenure/shop@tenure", "/state/tenure/depot@tenure"}, []string{p.sites[0].stateDir, p.sites[1].stateDir})
}
