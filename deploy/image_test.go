package deploy_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestImageLeavesOutTheTemporalServerAndItsUI(t *testing.T) {
	text, err := os.ReadFile("../.ko.yaml")
	require.NoError(t, err)
	var config struct {
		Builds []struct {
			Main  string
			Flags []string
		}
	}
	require.NoError(t, yaml.Unmarshal(text, &config))
	require.Len(t, config.Builds, 1)

	list := exec.Command("go", append(append([]string{"list", "-deps"}, config.Builds[0].Flags...), config.Builds[0].Main)...)
	list.Dir = ".."
	packages, err := list.CombinedOutput()
	require.NoError(t, err, "%s", packages)
	require.Contains(t, string(packages), "tenure/worker\n")
	require.NotContains(t, string(packages), "go.temporal.io/server")
	require.NotContains(t, string(packages), "temporalio/ui-server")
}
