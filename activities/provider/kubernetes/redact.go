package kubernetes

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure/tenure/activities/provider/internal/output"
	"github.com/tenure/tenure/activities/provider/secrets"
)

// cutOutput is the length from which a kubelet may have cut a log's beginning off.
const cutOutput = 2000

var (
	// webToken matches a service account's token, which is in no Secret.
	webToken = regexp.MustCompile(`eyJ[\w-]{8,}(\.[\w-]*){0,2}`)
	// clock matches what makes two crashes for one cause read differently.
	clock = regexp.MustCompile(`(time=)?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?(Z|[-+]\d\d:?\d\d)? ?`)
)

// quoteOutput returns what to add to a crash's description. The output goes into
// Temporal's history, so it is quoted only if every secret in it can be hidden.
func (p *Provider) quoteOutput(ctx context.Context, d *appsv1.Deployment, pod *corev1.Pod, said string) string {
	if quote, isSafe := p.quote(ctx, pod, said); isSafe {
		return quote
	}
	return fmt.Sprintf(" (its output may hold secrets that Tenure cannot read to hide them: see 'kubectl -n %s logs deployment/%s --previous')", d.Namespace, d.Name)
}

func (p *Provider) quote(ctx context.Context, pod *corev1.Pod, said string) (_ string, isSafe bool) {
	values, known := p.secretsOf(ctx, pod)
	if !known {
		return "", false
	}
	values = append(values, webToken.FindAllString(said, -1)...)
	if text := clock.ReplaceAllString(output.Excerpt(said, len(said) >= cutOutput, values), ""); text != "" {
		return ": " + text, true
	}
	return "", true
}

// secretsOf returns the values that a pod was given, if they can all be known.
func (p *Provider) secretsOf(ctx context.Context, pod *corev1.Pod) (values secrets.Values, known bool) {
	names, known := secretNames(&pod.Spec)
	if !known {
		return nil, false
	}
	for _, name := range names {
		secret, err := p.core.Secrets(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			if !apierrors.IsForbidden(err) {
				p.logger.DebugContext(ctx, "cannot read a Secret to hide it in a worker's output", "error", err)
			}
			return nil, false
		}
		if changedSince(secret, pod.CreationTimestamp) {
			return nil, false
		}
		for _, value := range secret.Data {
			values = append(values, string(value))
		}
	}
	return values, true
}

// changedSince reports whether a pod may have an older value than the Secret has now.
func changedSince(secret *corev1.Secret, start metav1.Time) bool {
	return start.Before(&secret.CreationTimestamp) ||
		slices.ContainsFunc(secret.ManagedFields, func(write metav1.ManagedFieldsEntry) bool { return start.Before(write.Time) })
}

// secretNames lists the Secrets that a pod can read. A CSI volume may bring others.
func secretNames(pod *corev1.PodSpec) (names []string, whole bool) {
	for _, c := range containers(pod) {
		for _, source := range c.EnvFrom {
			if source.SecretRef != nil {
				names = append(names, source.SecretRef.Name)
			}
		}
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				names = append(names, from.SecretKeyRef.Name)
			}
		}
	}
	for _, volume := range pod.Volumes {
		switch {
		case volume.CSI != nil:
			return nil, false
		case volume.Secret != nil:
			names = append(names, volume.Secret.SecretName)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				if source.Secret != nil {
					names = append(names, source.Secret.Name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), true
}
