package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/internal/digest"
)

// Labels, annotations and generated names are stored in clusters, so they are
// frozen. Objects are found by label and believed by annotation, never by name.
const (
	markPrefix = "tenure/"

	// labelOwner and labelVersion are hashes of the exact ids. They are on a
	// Deployment and on its pods, except pods from before an adoption.
	labelOwner   = markPrefix + "owner"
	labelVersion = markPrefix + "version"
	// labelPool is beside them if the pool has a name.
	labelPool = markPrefix + "pool"
	// labelAttachedTo is an attachment's labelVersion.
	labelAttachedTo = markPrefix + "attached-to"
	// labelSerial and labelSize are the last write's. As annotations they would
	// raise a Deployment's generation.
	labelSerial = markPrefix + "serial"
	labelSize   = markPrefix + "size"
	// labelDigests is on a Deployment whose pods may be replaced to pin their images. One
	// that the first release made, or that was adopted, lacks it, since it has traffic by then.
	labelDigests = markPrefix + "digests"
	// labelPinning is on a Deployment for as long as Tenure has it paused.
	labelPinning   = markPrefix + "pinning"
	labelManagedBy = "app.kubernetes.io/managed-by"

	// The Temporal Worker Controller's labels.
	labelDeploymentName = "temporal.io/deployment-name"
	labelBuildID        = "temporal.io/build-id"

	// The exact ids.
	annotationNamespace  = markPrefix + "namespace"
	annotationDeployment = markPrefix + "deployment"
	annotationBuildID    = markPrefix + "build-id"
	annotationPool       = markPrefix + "pool"
	// annotationSettings has the settings that a Deployment was last given, for all pools. Every
	// attachment that exists is of a kind that they name.
	annotationSettings = markPrefix + "settings"
	// annotationAttachment is an attachment's name in the settings, and
	// annotationManifest a hash of what it was last made from.
	annotationAttachment = markPrefix + "attachment"
	annotationManifest   = markPrefix + "manifest"
	// The rest are on pods. annotationConfig is a hash of the attached ConfigMaps that
	// they read, so that other data, which only 'compute set' can bring, replaces them.
	annotationConfig   = markPrefix + "config"
	annotationRestarts = markPrefix + "restarts"
	annotationMinReady = markPrefix + "min-ready-seconds"
	// annotationReplaces names a pod that ran other code, to have it replaced.
	annotationReplaces = markPrefix + "replaces"
)

// The values of labelSize.
const (
	sizeZero    = "zero"
	sizeFull    = "full"
	sizeWarm    = "warm"
	sizeResized = "resized"
)

const (
	// maxNameLength leaves a pod's name room for its two suffixes within 63 characters.
	maxNameLength  = 47
	nameHashLength = 10
)

func ownerHash(o provider.Owner) string { return digest.Of(o.Namespace, o.Deployment) }

// versionHash stands for one pool of a version.
func versionHash(v provider.Version) string {
	if v.Pool != "" {
		return digest.Of(v.Namespace, v.Deployment, v.BuildID, v.Pool)
	}
	return digest.Of(v.Namespace, v.Deployment, v.BuildID)
}

// Selector returns the label selector of a Worker Deployment's Kubernetes Deployments.
func Selector(o provider.Owner) labels.Selector {
	return labels.SelectorFromSet(labels.Set{labelOwner: ownerHash(o)})
}

var (
	outsideNames  = regexp.MustCompile(`[^a-z0-9]+`)
	outsideLabels = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
)

// objectName is readable as far as it fits, and unique by its hash. It starts
// with a letter, as a Service's must.
func objectName(hash string, words ...string) string {
	room := maxNameLength - nameHashLength - 1
	for i, word := range words {
		words[i] = strings.Trim(outsideNames.ReplaceAllString(strings.ToLower(word), "-"), "-")
	}
	if words[0] == "" || words[0][0] <= '9' {
		words[0] = "w" + words[0]
	}
	// The longest word gives way, so that a long name does not crowd out the build.
	for len(strings.Join(words, "-")) > room {
		longest := 0
		for i, word := range words {
			if len(word) > len(words[longest]) {
				longest = i
			}
		}
		words[longest] = words[longest][:len(words[longest])-1]
	}
	return outsideNames.ReplaceAllString(strings.Join(append(words, hash[:nameHashLength]), "-"), "-")
}

// shortName is the Temporal Worker Controller's name for a deployment, which it
// calls NAMESPACE/NAME in Temporal.
func shortName(v provider.Version) string { return strings.TrimPrefix(v.Deployment, v.Place+"/") }

func deploymentName(v provider.Version) string {
	return objectName(versionHash(v), nameWords(v)...)
}

func nameWords(v provider.Version) []string {
	if v.Pool != "" {
		return []string{shortName(v), v.BuildID, v.Pool}
	}
	return []string{shortName(v), v.BuildID}
}

func labelValue(text string) string {
	text = outsideLabels.ReplaceAllString(text, "_")
	return strings.Trim(text[:min(len(text), validation.LabelValueMaxLength)], "._-")
}

// controllerLabels can be the same for two versions, so nothing is decided by them.
func controllerLabels(v provider.Version) labels.Set {
	return labels.Set{labelDeploymentName: labelValue(shortName(v)), labelBuildID: labelValue(v.BuildID)}
}

func markLabels(v provider.Version) labels.Set {
	marks := labels.Set{labelOwner: ownerHash(v.Owner), labelVersion: versionHash(v)}
	if v.Pool != "" {
		marks[labelPool] = v.Pool
	}
	return marks
}

func markAnnotations(v provider.Version) labels.Set {
	marks := labels.Set{annotationNamespace: v.Namespace, annotationDeployment: v.Deployment, annotationBuildID: v.BuildID}
	if v.Pool != "" {
		marks[annotationPool] = v.Pool
	}
	return marks
}

func addLabels(object metav1.Object, more labels.Set) {
	object.SetLabels(labels.Merge(object.GetLabels(), more))
}

func addAnnotations(object metav1.Object, more labels.Set) {
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), more))
}

// markDeployment makes a Deployment the version's. It leaves the pods alone.
func markDeployment(d *appsv1.Deployment, v provider.Version) {
	addLabels(d, labels.Merge(markLabels(v), labels.Set{labelManagedBy: manager}))
	addAnnotations(d, markAnnotations(v))
}

// markAttachment makes an object the version's attachment of that name. Its one
// owner is the Deployment, so that it cannot leak if somebody deletes that.
func markAttachment(object metav1.Object, v provider.Version, d *appsv1.Deployment, name string) {
	addLabels(object, labels.Set{labelAttachedTo: versionHash(v), labelManagedBy: manager})
	addAnnotations(object, labels.Merge(markAnnotations(v), labels.Set{annotationAttachment: name}))
	object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: kindDeployment, Name: d.Name, UID: d.UID}})
}

// markedVersion returns the owner's build and pool that an object is marked with, in the object's namespace.
func markedVersion(object metav1.Object, owner provider.Owner) (_ provider.Version, isOwners bool) {
	marks := object.GetAnnotations()
	v := provider.Version{
		Owner:   provider.Owner{Namespace: marks[annotationNamespace], Deployment: marks[annotationDeployment]},
		BuildID: marks[annotationBuildID], Pool: marks[annotationPool], Place: object.GetNamespace(),
	}
	return v, v.Owner == owner && v.BuildID != "" && cmp.Or(object.GetLabels()[labelVersion], object.GetLabels()[labelAttachedTo]) == versionHash(v)
}

func isMarked(object metav1.Object, v provider.Version) bool {
	marked, ok := markedVersion(object, v.Owner)
	return ok && marked.BuildID == v.BuildID && marked.Pool == v.Pool
}

// remember records the settings that a Deployment's pods and attachments follow.
func remember(d *appsv1.Deployment, settings json.RawMessage) {
	addAnnotations(d, labels.Set{annotationSettings: string(settings)})
}

func remembered(d *appsv1.Deployment) *blueprint {
	return recallPool(json.RawMessage(d.Annotations[annotationSettings]), d.Annotations[annotationPool])
}

func setSerial(object metav1.Object, v provider.Version) {
	addLabels(object, labels.Set{labelSerial: strconv.FormatInt(v.Serial, 10)})
}

// checkSerial refuses a write that a later one has overtaken.
func checkSerial(object metav1.Object, v provider.Version) error {
	if applied, _ := strconv.ParseInt(object.GetLabels()[labelSerial], 10, 64); v.IsOvertakenBy(applied) {
		return fmt.Errorf("skipped the outdated update %d to %s/%s, since update %d has been applied", v.Serial, object.GetNamespace(), object.GetName(), applied)
	}
	return nil
}
