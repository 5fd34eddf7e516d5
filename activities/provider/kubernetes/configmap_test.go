package kubernetes

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tenure/tenure/api"
)

const readsFlags = `template: {spec: {containers: [{name: worker, image: "orders:v1", envFrom: [{configMapRef: {name: flags}}]}]}}`

func flagsWith(word string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: flags}, data: {WORD: %q}}`, word)
}

// configMapReferences returns, in YAML, a value of the type for each place in it that
// can name a ConfigMap. Each names "flags".
func configMapReferences(t reflect.Type) (values []string) {
	switch {
	case t.Kind() == reflect.Pointer:
		return configMapReferences(t.Elem())
	case t.Kind() == reflect.Slice:
		for _, item := range configMapReferences(t.Elem()) {
			values = append(values, "["+item+"]")
		}
	case strings.HasPrefix(t.Name(), "ConfigMap"):
		return []string{"{name: flags}"}
	default:
		for name, field := range fieldsOf(t) {
			for _, value := range configMapReferences(field) {
				values = append(values, "{"+name+": "+value+"}")
			}
		}
	}
	return values
}

// It goes by Kubernetes' own types, so it fails if a later version adds a place.
func TestEveryWayToReadAConfigMapMakesItPartOfTheBuild(t *testing.T) {
	templates := configMapReferences(reflect.TypeFor[corev1.PodTemplateSpec]())
	require.GreaterOrEqual(t, len(templates), 8, "two in each of three kinds of container, and two in volumes")
	for _, template := range templates {
		b := recall(settingsOf(t, "attach: ["+somePDB+", "+flagsWith("a")+"], template: "+template))
		require.Equal(t, b.attachments[1:], b.readByPods(), template)
		// The API server refuses ephemeral containers in a template.
		if !strings.Contains(template, "ephemeralContainers") {
			pod := b.podTemplate(someVersion, nil, "").Spec
			require.Equal(t, []*string{new(b.attachments[1].objectName(someVersion))}, configMapNames(&pod), template)
		}
	}
}

func TestOnlyOtherDataInAConfigMapReplacesPods(t *testing.T) {
	labelled := strings.Replace(flagsWith("a"), "name: flags", "name: flags, labels: {team: a}", 1)
	for attach, replaced := range map[string]bool{flagsWith("a"): false, labelled + ", " + somePDB: false, flagsWith("b"): true} {
		p, w, d := newOffline(t, Options{}), warm(someVersion), newDeployment(someVersion)
		p.shape(d, w, blueprintOf(t, readsFlags+", attach: ["+flagsWith("a")+"]"))
		// The first release wrote no hash.
		delete(d.Spec.Template.Annotations, annotationConfig)
		before := d.DeepCopy()
		p.shape(d, w, blueprintOf(t, readsFlags+", attach: ["+attach+"]"))
		assert.Equal(t, replaced, !equality.Semantic.DeepEqual(before.Spec.Template, d.Spec.Template), attach)
	}
}

func TestAdoptedVersionKeepsTheConfigMapThatItReads(t *testing.T) {
	const unread = `{apiVersion: v1, kind: ConfigMap, metadata: {name: unread}}`
	orphaned := adopteeOf("v1", 1)
	orphaned.deployment = newDeployment(orphaned.version)
	own := blueprintOf(t, readsFlags+", attach: ["+flagsWith("old")+"]")
	newOffline(t, Options{}).shape(orphaned.deployment, warm(orphaned.version), own)
	theControllers := adopteeOf("v1", 1)
	theControllers.deployment.Spec.Template = own.template

	for name, c := range map[string]struct {
		*adoptee
		spec, want string
	}{
		"the spec has other data":   {orphaned, flagsWith("new") + ", " + somePDB, flagsWith("old") + ", " + somePDB},
		"the spec no longer has it": {orphaned, unread, unread + ", " + flagsWith("old")},
		"it reads a shared one":     {theControllers, flagsWith("new") + ", " + unread, unread},
	} {
		compute, err := api.NewCompute(api.ProviderKubernetes, c.settings(blueprintOf(t, readsFlags+", attach: ["+c.spec+"]")))
		require.NoError(t, err)
		assert.Equal(t, blueprintOf(t, readsFlags+", attach: ["+c.want+"]").attachments, recall(compute.Settings).attachments, name)
	}

	a := &Adoption{adoptees: []*adoptee{orphaned}}
	found := foundAttachment{Unstructured: own.render(own.attachments[0], warm(orphaned.version), orphaned.deployment)}
	orphaned.spec = blueprintOf(t, attaching(unread))
	require.NoError(t, a.assign(found))
	require.Empty(t, orphaned.attachments, "its copy must not be marked as the spec's other ConfigMap")
}
