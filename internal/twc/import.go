package twc

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
)

// Deployment is one of the controller's deployments as Tenure has it.
type Deployment struct {
	Spec api.Spec
	// TemporalNamespace is where to send the spec, which does not name it.
	TemporalNamespace string
}

// Result is all that some files come to.
type Result struct {
	Deployments []Deployment
	// Notes name each field that was not carried over, or has another effect now.
	Notes []*api.FieldError
}

// NamespaceField is where the controller's resource names its Temporal namespace.
const NamespaceField = "spec.workerOptions.temporalNamespace"

// Import converts every deployment in the files, or none. The namespace is the
// Kubernetes one of manifests that name none. Its faults are [api.FieldError]s, joined.
func Import(files []File, namespace string) (Result, error) {
	c := converter{
		namespace: namespace, objects: map[objectKey]*manifest{}, used: map[*manifest]bool{}, connections: map[*manifest]*manifest{}, said: map[string]bool{},
	}
	for _, file := range files {
		manifests, faults := readFile(file)
		for _, fault := range faults {
			c.fail(fault)
		}
		for _, m := range manifests {
			c.add(m)
		}
	}
	if len(c.faults) > 0 {
		return Result{}, errors.Join(c.faults...)
	}
	var result Result
	for _, m := range c.all(kindDeployment) {
		result.Deployments = append(result.Deployments, c.convert(m))
	}
	if len(result.Deployments) == 0 && len(files) > 0 {
		c.fail(&api.FieldError{File: files[0].Name, Message: "no WorkerDeployment or TemporalWorkerDeployment was found; give the controller's manifests, as 'kubectl get workerdeployments,connections,workerresourcetemplates -o yaml' prints them"})
	}
	if len(c.faults) > 0 {
		return Result{}, errors.Join(c.faults...)
	}
	c.noteUnused()
	result.Notes = c.notes
	slices.SortStableFunc(result.Notes, func(a, b *api.FieldError) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return result, nil
}

type objectKey struct{ kind, namespace, name string }

type converter struct {
	namespace string
	// manifests are in the files' order. objects has those that count.
	manifests []*manifest
	objects   map[objectKey]*manifest
	used      map[*manifest]bool
	// connections has the Connection of each deployment.
	connections map[*manifest]*manifest

	notes  []*api.FieldError
	faults []error
	said   map[string]bool
	// failures counts repeated faults too.
	failures int
}

// note and fail say each thing once: deployments may share a connection.
func (c *converter) note(note *api.FieldError) {
	if c.isNews(note) {
		c.notes = append(c.notes, note)
	}
}

func (c *converter) fail(err error) {
	if err == nil {
		return
	}
	c.failures++
	switch {
	case len(c.faults) > maxFaults || !c.isNews(err):
	case len(c.faults) == maxFaults:
		c.faults = append(c.faults, &api.FieldError{Message: "more faults follow; mend these first"})
	default:
		c.faults = append(c.faults, err)
	}
}

func (c *converter) isNews(remark error) bool {
	text := remark.Error()
	said := c.said[text]
	c.said[text] = true
	return !said
}

func (c *converter) key(m *manifest) objectKey {
	key := objectKey{cmp.Or(presentKind[m.Kind], m.Kind), cmp.Or(m.Metadata.Namespace, c.namespace), m.Metadata.Name}
	if key.kind == kindClusterConnection {
		key.namespace = ""
	}
	return key
}

const notOurs = "%s is not imported: it is none of the controller's kinds, so go on applying it as before"

func (c *converter) add(m *manifest) {
	key := c.key(m)
	ours := slices.Contains([]string{kindDeployment, kindConnection, kindClusterConnection, kindTemplate}, key.kind)
	group, _, _ := strings.Cut(m.APIVersion, "/")
	switch {
	case key.kind == kindConfigMap:
	case !ours || group != apiGroup && group != "":
		c.note(m.at("", notOurs, m))
		return
	case m.APIVersion != apiVersion:
		c.fail(m.at("apiVersion", "is %q; only %s can be imported", m.APIVersion, apiVersion))
	case key.name == "":
		c.fail(m.at("metadata.name", "is required; give the name that the %s has in the cluster", m.Kind))
	case key.namespace == "" && key.kind != kindClusterConnection:
		c.fail(m.at("metadata.namespace", "is missing, and it is part of a deployment's name in Temporal; give it with --k8s-namespace"))
	}
	c.manifests = append(c.manifests, m)
	switch other := c.objects[key]; {
	case other == nil || other.Kind != m.Kind && m.Kind == key.kind:
		// While both names of a kind exist, the controller goes by the new one.
		c.objects[key] = m
	case other.Kind == m.Kind:
		c.fail(m.at("metadata.name", "%s is also at %s:%d; keep one", m, other.file, other.line))
	}
}

// all returns the objects of a kind, in the files' order.
func (c *converter) all(kind string) []*manifest {
	return slices.DeleteFunc(slices.Clone(c.manifests), func(m *manifest) bool {
		return c.key(m).kind != kind || c.objects[c.key(m)] != m
	})
}

func (c *converter) noteUnused() {
	for _, m := range c.manifests {
		switch key, other := c.key(m), c.objects[c.key(m)]; {
		case c.used[m]:
		case key.kind == kindConfigMap:
			c.note(m.at("", notOurs, m))
		case other != m:
			c.note(m.at("", "%s is not imported: the %s of the same name replaces it", m, other.Kind))
		case key.kind == kindTemplate:
			c.note(m.at("", "%s is not imported: its deployment is in none of the files", m))
		default:
			c.note(m.at("", "%s is not imported: no deployment in the files uses it", m))
		}
	}
}

// use reads the spec of a manifest that goes into a deployment, and notes each
// field that has no place in T.
func use[T any](c *converter, m *manifest) (spec T, ok bool) {
	c.used[m] = true
	spec, unknown, err := decodeSpec[T](m)
	c.fail(err)
	for _, field := range unknown {
		c.note(m.at(field, "not carried over: %s", cmp.Or(whyNot[inGroup.ReplaceAllString(field, "spec.")], "Tenure has no such setting")))
	}
	c.noteMetadata(m)
	return spec, err == nil
}

// inGroup begins a field that means the same in a worker group as outside one.
var inGroup = regexp.MustCompile(`^spec\.workerGroups\[\d+\]\.`)

var whyNot = map[string]string{
	"spec.deployment.selector":      "the controller ignores it too",
	"spec.deploymentLabels":         "Tenure puts only its own labels on a Deployment; labels for the pods go into the template",
	"spec.rollout.gate.messageType": "Tenure sends a gate's input as plain JSON",
}

// toolKeys begin the labels and annotations that mean nothing off the resource.
var toolKeys = []string{"kubectl.kubernetes.io/", "meta.helm.sh/", "helm.sh/", "argocd.argoproj.io/", "app.kubernetes.io/managed-by", apiGroup + "/"}

func (c *converter) noteMetadata(m *manifest) {
	var body struct {
		Metadata struct {
			Labels      map[string]json.RawMessage `json:"labels"`
			Annotations map[string]json.RawMessage `json:"annotations"`
		} `json:"metadata"`
	}
	c.fail(m.decode(&body))
	report := func(field string, pairs map[string]json.RawMessage) {
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(pairs)), func(key string) bool {
			return slices.ContainsFunc(toolKeys, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		})
		if len(keys) > 0 {
			c.note(m.at(field, "not carried over (%s): only the spec is", strings.Join(keys, ", ")))
		}
	}
	report("metadata.labels", body.Metadata.Labels)
	report("metadata.annotations", body.Metadata.Annotations)
}
