package lambda

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/activities/provider"
)

func TestBuildIsNeverPublishedAgainWithOtherLayers(t *testing.T) {
	for name, prepare := range map[string]func(*rig, *provider.Workload){
		"a restart":  func(_ *rig, w *provider.Workload) { w.Restarts++ },
		"a rollback": func(r *rig, w *provider.Workload) { require.NoError(r.t, r.retire(*w)) },
		"a restart with an artifact of release v0.1.0": func(_ *rig, w *provider.Workload) {
			_, w.Artifact, _ = strings.Cut(w.Artifact, runtimeSeparator)
			w.Restarts++
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			w := r.up(r.build("v1", ""))
			r.function.SetLayer("arn:aws:lambda:us-east-1:1:layer:libraries:2")
			r.up(w)
			r.up(r.build("v2", ""))

			prepare(r, &w)
			err := r.try(w)
			require.True(t, provider.IsPermanent(err))
			require.ErrorContains(t, err, "another handler, runtime, entry point or layer")
			r.requireLatestAsItWas()

			r.function.SetLayer("")
			require.Equal(t, "v1", r.inForce(r.up(w)).Code)
		})
	}
}
