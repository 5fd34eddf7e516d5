package kubernetes

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/internal/digest"
	"github.com/tenure/tenure/activities/provider/internal/output"
	"github.com/tenure/tenure/internal/input"
)

// object is part of a manifest whose kind only the cluster knows.
type object = map[string]any

// attachment is one item of attach.
type attachment struct {
	kind schema.GroupVersionKind
	// name tells it from others of its kind. It is metadata.name, which may be empty.
	name     string
	manifest object
	// text is the manifest as the settings have it.
	text json.RawMessage
}

const (
	scaleTargetRef = "scaleTargetRef"
	// maxAttachments keeps a write, which makes a few calls for each, within its time.
	maxAttachments = 32
)

// minimumFields are where autoscalers keep their least count.
var minimumFields = []string{"minReplicas", "minReplicaCount"}

// decodeAttachments gives the zero value for an item that is no object.
func decodeAttachments(manifests []json.RawMessage) []attachment {
	all := make([]attachment, len(manifests))
	for i, manifest := range manifests {
		var u unstructured.Unstructured
		if kubejson.Unmarshal(manifest, &u.Object) == nil {
			all[i] = attachment{kind: u.GroupVersionKind(), name: u.GetName(), manifest: u.Object, text: manifest}
		}
	}
	return all
}

func (a attachment) is(kind schema.GroupKind, name string) bool {
	return a.kind.GroupKind() == kind && a.name == name
}

func (a attachment) objectName(v provider.Version) string {
	hash := digest.Of(versionHash(v), a.kind.Group, a.kind.Kind, a.name)
	return objectName(hash, append(nameWords(v), a.name)...)
}

// ownName returns the name of the version's copy of an attachment. Any other
// name stays as it is.
func (b *blueprint) ownName(v provider.Version, kind schema.GroupKind, name string) string {
	for _, a := range b.attachments {
		if name != "" && a.is(kind, name) {
			return a.objectName(v)
		}
	}
	return name
}

// isAutoscaler reports whether a manifest sets the count of a Deployment.
func isAutoscaler(manifest object) (found bool) {
	walk(manifest["spec"], "", func(o object, _ string) { found = found || o[scaleTargetRef] != nil })
	return found
}

// minimum is the least count that an autoscaler allows. It is 0 for anything else.
func (a attachment) minimum() int32 {
	if !isAutoscaler(a.manifest) {
		return 0
	}
	for _, field := range minimumFields {
		if least, ok := child(a.manifest, "spec")[field].(int64); ok {
			return int32(min(max(least, 0), math.MaxInt32))
		}
	}
	if a.kind.GroupKind() == kindScaledObject {
		return 0
	}
	return 1
}

// startsFromZero reports whether the autoscaler can leave a count of zero by itself.
func (a attachment) startsFromZero() bool {
	return a.kind.GroupKind() == kindScaledObject || isAutoscaler(a.manifest) && a.minimum() == 0
}

func (b *blueprint) checkAttachments(f *faults) {
	if len(b.attachments) > maxAttachments {
		f.addf("attach", "has %d items, and may have %d; keep only what each version needs a copy of", len(b.attachments), maxAttachments)
		return
	}
	scaler := -1
	for i, a := range b.attachments {
		at := fmt.Sprintf("attach[%d]", i)
		if !a.check(f, at) {
			continue
		}
		if first := slices.IndexFunc(b.attachments, func(other attachment) bool { return other.is(a.kind.GroupKind(), a.name) }); first < i {
			f.addf(at, "has the kind and name of attach[%d]; give each its own metadata.name", first)
		}
		switch {
		case !isAutoscaler(a.manifest):
		case scaler >= 0:
			f.addf(at, "is a second autoscaler beside attach[%d], and the count can have only one owner; keep one", scaler)
		default:
			scaler = i
		}
	}
	if scaler >= 0 && b.Replicas != nil {
		f.addf("replicas", "cannot be fixed while attach[%d] is an autoscaler, since the count can have only one owner; remove one of them", scaler)
	}
}

func (a attachment) check(f *faults, at string) bool {
	before := len(*f)
	switch kind := a.kind; {
	case a.manifest == nil:
		f.addf(at, "must be a manifest, with apiVersion and kind")
		return false
	// Both become part of a URL.
	case len(validation.IsDNS1035Label(kind.Version)) > 0 || kind.Group != "" && len(validation.IsDNS1123Subdomain(kind.Group)) > 0:
		f.addf(at+".apiVersion", "must be a group and version, as in autoscaling/v2 or v1")
	case !kindName.MatchString(kind.Kind):
		f.addf(at+".kind", "must be a kind, as in HorizontalPodAutoscaler")
	case kind.GroupKind() == kindSecret:
		f.addf(at+".kind", "cannot be Secret, since a spec is kept in the clear; create the Secret separately, and refer to it by name")
	}
	// What was decoded from JSON has a JSON form.
	text, _ := json.Marshal(a.manifest["metadata"])
	var meta metav1.ObjectMeta
	if checkShape(f, at+".metadata", text, reflect.TypeOf(meta)) && json.Unmarshal(text, &meta) == nil {
		checkMetadata(f, at+".metadata", meta)
	}
	a.checkTargets(f, at+".spec")
	return len(*f) == before
}

// checkTargets keeps an attachment from acting on anything but its own version.
func (a attachment) checkTargets(f *faults, at string) {
	const placeholder = "must be {}, which becomes the version's Deployment"
	spec, kind := child(a.manifest, "spec"), a.kind.GroupKind()
	walk(spec, at, func(o object, at string) {
		if target, has := o[scaleTargetRef]; has && !isPlaceholder(target) {
			f.addf(at+"."+scaleTargetRef, placeholder)
		}
	})
	if _, has := spec[scaleTargetRef]; !has && (kind == kindHPA || kind == kindScaledObject) {
		f.addf(at+"."+scaleTargetRef, placeholder)
	}
	if target, has := spec["targetRef"]; has && !isPlaceholder(target) {
		f.addf(at+".targetRef", placeholder)
	}
	if kind == kindPDB && child(spec, "selector", "matchLabels") == nil {
		f.addf(at+".selector.matchLabels", "is required, or the budget would cover other pods; write {}, which becomes the labels of the version's pods")
	}
}

func isPlaceholder(value any) bool {
	o, ok := value.(object)
	return ok && len(o) == 0
}

// child returns the object at a path, or nil.
func child(o object, path ...string) object {
	for _, key := range path {
		o, _ = o[key].(object)
	}
	return o
}

// items returns the objects of a list.
func items(value any) (objects []object) {
	list, _ := value.([]any)
	for _, item := range list {
		if o, ok := item.(object); ok {
			objects = append(objects, o)
		}
	}
	return objects
}

// walk visits every object in a value, parents first.
func walk(value any, at string, visit func(o object, at string)) {
	switch value := value.(type) {
	case object:
		visit(value, at)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			walk(value[key], at+input.Segment(key), visit)
		}
	case []any:
		for i, item := range value {
			walk(item, fmt.Sprintf("%s[%d]", at, i), visit)
		}
	}
}

func (a attachment) String() string {
	return strings.TrimSpace(a.kind.Kind + " " + output.Line(a.name))
}
