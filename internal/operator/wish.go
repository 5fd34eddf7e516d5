package operator

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/words"
)

// wish is what a sound resource asks for.
type wish struct {
	deployment Deployment
	spec       api.Spec
	// digest is that of the spec as it is written, so it is the same in every release of Tenure.
	digest string
}

// readWish reads the resource as 'tenure validate' does. Its error is an [obstacle].
func readWish(resource *WorkerRollout, all teams) (*wish, error) {
	manifest, _ := json.Marshal(WorkerRollout{ // The spec has come as JSON.
		TypeMeta:   metav1.TypeMeta{APIVersion: api.ResourceAPIVersion, Kind: api.ResourceKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: resource.Namespace, Name: resource.Name}, Spec: resource.Spec,
	})
	documents, err := api.ParseSpecs("", manifest)
	if err == nil {
		err = documents[0].Validate()
	}
	if err != nil {
		return nil, &obstacle{reasonInvalidSpec, listFaults(err)}
	}
	spec := documents[0].Spec
	if spec.Compute.Provider == api.ProviderProcess {
		return nil, obstaclef(reasonInvalidSpec, "compute.process: would run a command beside the control plane, and a resource cannot ask for that; use kubernetes")
	}
	temporalNamespace := documents[0].Resource.TemporalNamespace
	if temporalNamespace == "" && resource.Status.holdsDeployment() {
		// It stays where it is if its Kubernetes namespace is later granted to another team too.
		temporalNamespace = resource.Status.Deployment.TemporalNamespace
	}
	team, err := all.find(resource.Namespace, temporalNamespace)
	if err != nil {
		return nil, &obstacle{reasonNotGranted, err.Error()}
	}
	return &wish{Deployment{team.Site.Namespace, spec.Name}, spec, digestOf(resource.Spec)}, nil
}

// listFaults leaves out the lines, which are not those of any file.
func listFaults(err error) string {
	var faults []string
	for _, each := range errchain.Split(err) {
		if fault, ok := errors.AsType[*api.FieldError](each); ok {
			each = &api.FieldError{Field: fault.Field, Message: fault.Message}
		}
		faults = append(faults, each.Error())
	}
	return strings.Join(faults, ". ")
}

// digestOf leaves out what is no part of the Tenure spec, so that a change to that applies nothing.
func digestOf(spec json.RawMessage) string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(spec, &fields) // It has been read as a mapping. The API server sorts the keys inside it.
	delete(fields, "deletionPolicy")
	delete(fields, "temporalNamespace")
	sorted, _ := json.Marshal(fields)
	return fmt.Sprintf("%.16x", sha256.Sum256(sorted))
}

// deletionPolicy is read by itself, since a resource with a bad spec can be deleted too.
func deletionPolicy(resource *WorkerRollout) (api.DeletionPolicy, error) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(resource.Spec, &fields) // The API server takes only a mapping.
	if given, found := fields["deletionPolicy"]; found {
		var policy api.DeletionPolicy
		if json.Unmarshal(given, &policy) != nil || policy != api.DeletionDelete && policy != api.DeletionOrphan {
			return "", obstaclef(reasonInvalidSpec, "deletionPolicy: must be %s or %s, and the deletion waits until it is", api.DeletionDelete, api.DeletionOrphan)
		}
		return policy, nil
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !api.IsResourceField(name) {
			return "", obstaclef(reasonInvalidSpec, "%q is not a field, and may have been meant to keep the workers: the deletion waits until you remove it or set deletionPolicy", words.Example(name))
		}
	}
	return api.DeletionDelete, nil
}

// maxSenderBytes is within what a request allows.
const maxSenderBytes = 200

// sender is the name that goes into the deployment's history.
func sender(resource *WorkerRollout) string {
	return words.Prefix("WorkerRollout "+resource.Namespace+"/"+resource.Name, maxSenderBytes)
}
