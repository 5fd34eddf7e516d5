package version

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/wire"
)

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

func newSet() *Set {
	s := wire.New("orders", noon)
	return Load(s, effects.Load(s, noon, false, false))
}

func TestPackedSettingsComeBackWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, want := newSet(), map[string]string{}
		template := strings.Repeat(rapid.StringN(200, 400, -1).Draw(t, "template"), 3)
		for range 12 {
			build := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "build")
			want[build] = rapid.SampledFrom([]string{"", template}).Draw(t, "shared") + rapid.String().Draw(t, "own")
			key, packed := pack(s.settings, json.RawMessage(want[build]))
			s.settings[key], s.Manage(build, nil).compute.Settings = packed, key
			DropUnusedSettings(s)

			require.LessOrEqual(t, len(s.settings), 2*s.Len())
			for build, settings := range want {
				require.Equal(t, settings, string(s.ComputeOf(build).Settings))
			}
		}
	})
}

func TestFirstArtifactThatWorkersShowIsKeptAndPinned(t *testing.T) {
	v := newSet().Manage("v1", nil)
	v.BringUp()
	c := &v.compute
	c.Settings = "known"
	v.TakeCompute(&wire.Compute{Desired: 1, Artifact: "after a reset", Unpinned: true}, &Facts{AfterReset: true})
	require.False(t, c.needsWrite)
	c.needsWrite = true
	v.TakeCompute(&wire.Compute{Desired: 1, Artifact: "of the settings before", Unpinned: true}, &Facts{})
	require.Empty(t, c.Artifact)

	c.needsWrite = false
	v.TakeCompute(&wire.Compute{Desired: 1, Artifact: "first", Unpinned: true}, &Facts{})
	require.True(t, c.needsWrite)
	c.needsWrite = false
	v.TakeCompute(&wire.Compute{Desired: 1, Artifact: "second", Unpinned: true}, &Facts{})
	require.Equal(t, "first", c.Artifact)
	require.False(t, c.needsWrite)
}

func TestResetForgetsThatADeletedDeploymentsCodeWasToBeDiscarded(t *testing.T) {
	s := newSet()
	v := s.Manage("v1", nil)
	v.compute.Provider, v.compute.leftover = "process", &wire.VersionRef{BuildID: "v1"}
	s.DropIntentions()
	require.Nil(t, v.Stored().Leftover)
}
