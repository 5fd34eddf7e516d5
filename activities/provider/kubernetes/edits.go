package kubernetes

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenure/tenure/activities/provider"
)

// What a version's settings say that its workers run and read is put back if somebody changes it.
// What others add stays, since injectors and reloaders add variables and volumes as a matter of course.

// checkEdits fails if the version's pods would start with another configuration than its settings give.
func (p *Provider) checkEdits(ctx context.Context, s state) error {
	b := remembered(s.deployment)
	edited := b.findEdit(s.deployment, s.version)
	for _, a := range b.readByPods() {
		client, err := p.resource(ctx, a.kind, s.deployment.Namespace)
		if err != nil {
			return provider.Inconclusive(err)
		}
		live, err := findAttached(ctx, client, a, s.version)
		if err != nil {
			return provider.Inconclusive(err)
		}
		if live != nil && hasOtherData(live, b.render(a, provider.Workload{Version: s.version}, s.deployment)) {
			edited = "the data of the attached " + a.String()
		}
	}
	if edited == "" {
		return nil
	}
	fault := fmt.Errorf("somebody has changed %s, which belongs to this build", edited)
	draft, err := p.rehearseRepair(ctx, s)
	switch {
	case err != nil:
		return fmt.Errorf("%w, and Tenure cannot put that right: %s", fault, err.Error())
	case b.findEdit(draft, s.version) == edited:
		// An admission webhook makes the change on every write, so the build has always had it.
		return nil
	default:
		return provider.Drift(fault)
	}
}

// findEdit names a part of the Deployment's pods that is not as the settings give it, or returns "".
func (b *blueprint) findEdit(d *appsv1.Deployment, v provider.Version) string {
	if len(b.raw) == 0 {
		return ""
	}
	// What Tenure adds is left out, since an adopted Deployment has that in its controller's form.
	want, have := b.givenTemplate(v).Spec, &d.Spec.Template.Spec
	for _, own := range containers(&want) {
		i := slices.IndexFunc(containers(have), func(c *corev1.Container) bool { return c.Name == own.Name })
		if i < 0 {
			return "container " + own.Name
		}
		switch live := containers(have)[i]; {
		case !slices.Equal(own.Command, live.Command) || !slices.Equal(own.Args, live.Args):
			return "the command of container " + own.Name
		case !hasAll(live.Env, own.Env) || !hasAll(live.EnvFrom, own.EnvFrom):
			return "a variable of container " + own.Name
		case !hasAll(live.VolumeMounts, own.VolumeMounts):
			return "a mount of container " + own.Name
		}
	}
	if !hasAll(have.Volumes, want.Volumes) {
		return "a volume of the pods"
	}
	return ""
}

// hasAll allows for the defaults that Kubernetes fills in.
func hasAll[T any](have, want []T) bool {
	return !slices.ContainsFunc(want, func(wanted T) bool {
		return !slices.ContainsFunc(have, func(live T) bool { return equality.Semantic.DeepDerivative(wanted, live) })
	})
}

// hasOtherData reports whether a ConfigMap has lost or changed a key that it should have.
func hasOtherData(live, want *unstructured.Unstructured) bool {
	return slices.ContainsFunc([]string{"data", "binaryData"}, func(field string) bool {
		return want.GroupVersionKind().GroupKind() == kindConfigMap && !equality.Semantic.DeepDerivative(want.Object[field], live.Object[field])
	})
}
