package kubernetes

import (
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/testing/releases"
)

// What a release wrote is read by the code that writes it, so it must be written the same.
func TestReleasedMarksAndSettingsAreKept(t *testing.T) {
	b := blueprintOf(t, someTemplate+", minReadySeconds: 5, attach: ["+someHPA+"]")
	w := provider.Workload{Version: someVersion, Size: provider.Full, Restarts: 2, Warm: true}
	d := newDeployment(w.Version)
	(&Provider{temporalAddress: "temporal:7233"}).shape(d, w, b)
	fill(d, w, b)
	setSerial(d, w.Version)
	attached := b.render(b.attachments[0], w, d)
	// Another hash of the manifest only has it written again.
	require.Contains(t, attached.GetAnnotations(), annotationManifest)
	addAnnotations(attached, labels.Set{annotationManifest: "any"})
	releases.Keep(t, "kubernetes", slices.Concat(
		releases.Fields("settings", reflect.TypeFor[Settings]()),
		// It is left out only beside pools, since any other settings need one.
		[]string{"settings.template always"},
		releases.Values(t, "deployment", d.ObjectMeta), releases.Values(t, "selector", d.Spec.Selector),
		releases.Values(t, "pod", d.Spec.Template.ObjectMeta), releases.Values(t, "env", d.Spec.Template.Spec.Containers[0].Env),
		releases.Values(t, "attachment", attached.Object["metadata"]),
	))
}
