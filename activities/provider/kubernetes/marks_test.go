package kubernetes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/activities/provider"
)

// Clusters hold these. If they change, a release loses sight of its Deployments.
func TestMarksAreFrozen(t *testing.T) {
	d := newDeployment(someVersion)
	assert.Equal(t, "orders-v1-2-6d5ec32695", d.Name)
	assert.Equal(t, map[string]string{
		"tenure/owner": "fbfef605bc33c119de75e59b601d4a56", "tenure/version": "6d5ec32695f3df6f8cbec299c1599427", "tenure/size": "zero",
		"temporal.io/deployment-name": "orders", "temporal.io/build-id": "v1.2", "app.kubernetes.io/managed-by": "tenure",
	}, d.Labels)
	assert.Equal(t, map[string]string{"tenure/namespace": "prod", "tenure/deployment": "shop/orders", "tenure/build-id": "v1.2"}, d.Annotations)
	assert.Equal(t, "orders-v1-2-flags-af8873e79d", attachment{kind: kindConfigMap.WithVersion("v1"), name: "flags"}.objectName(someVersion))
}

func TestAnyIDsGiveValidAndDistinctNames(t *testing.T) {
	id := rapid.OneOf(rapid.StringN(1, 128, -1), rapid.StringMatching(`[aA1._/-]{1,4}`), rapid.StringMatching(`[a-]{30,128}`))
	version := rapid.Custom(func(t *rapid.T) provider.Version {
		return provider.Version{Owner: provider.Owner{Namespace: id.Draw(t, "namespace"), Deployment: id.Draw(t, "deployment")}, BuildID: id.Draw(t, "build"), Place: "a"}
	})
	rapid.Check(t, func(t *rapid.T) {
		v, other := version.Draw(t, "v"), version.Draw(t, "other")
		d := newDeployment(v)
		for _, name := range []string{d.Name, attachment{name: id.Draw(t, "attachment")}.objectName(v)} {
			require.Empty(t, validation.IsDNS1035Label(name), name)
			require.LessOrEqual(t, len(name), maxNameLength)
		}
		for _, value := range d.Labels {
			require.Empty(t, validation.IsValidLabelValue(value), value)
		}
		require.True(t, isMarked(d, v))
		require.Equal(t, v == other, isMarked(d, other))
		require.Equal(t, v == other, d.Name == deploymentName(other))
	})
}

func TestHalfAMarkIsNone(t *testing.T) {
	for _, key := range []string{labelVersion, annotationNamespace, annotationDeployment, annotationBuildID} {
		d := newDeployment(someVersion)
		delete(d.Labels, key)
		delete(d.Annotations, key)
		_, isOwners := markedVersion(d, someVersion.Owner)
		assert.False(t, isOwners, "without %s", key)
	}
}
