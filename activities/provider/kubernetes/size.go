package kubernetes

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/sleep"
)

const (
	// costEpoch keeps a deletion cost, which falls by one each second, within 32 bits.
	costEpoch = 1_700_000_000
	// cacheTime lets the ReplicaSet controller see the costs before it sees the lower count.
	cacheTime = time.Second
	// scaledObjectMaximum is KEDA's default.
	scaledObjectMaximum = 100
)

// fullCount returns how many pods the settings give, or 0 if the count belongs to an autoscaler or to a person.
func fullCount(d *appsv1.Deployment, b *blueprint) int {
	switch {
	case b.Replicas != nil:
		return int(*b.Replicas)
	case b.autoscaled() || replicas(d) > 1 && d.Labels[labelSize] != sizeResized:
		return 0
	default:
		return 1
	}
}

// mostPods returns how far Tenure can raise the minimum of the version's autoscaler, or 0.
func (b *blueprint) mostPods() (most int) {
	for _, a := range b.attachments {
		_, limit := a.bounds()
		most = max(most, limit)
	}
	return most
}

// bounds returns the name of an autoscaler's minimum, and its maximum. That is 0 for a kind whose fields Tenure does not know.
func (a attachment) bounds() (minimumField string, maximum int) {
	spec := child(a.manifest, "spec")
	minimumField, limit := "minReplicas", spec["maxReplicas"]
	if a.kind.GroupKind() == kindScaledObject {
		if minimumField, limit = "minReplicaCount", spec["maxReplicaCount"]; limit == nil {
			limit = int64(scaledObjectMaximum)
		}
	}
	if n, ok := limit.(int64); ok && isAutoscaler(a.manifest) {
		maximum = int(min(n, math.MaxInt32))
	}
	return minimumField, maximum
}

// raiseMinimum keeps an autoscaler from going below a count, within its own maximum.
func (a attachment) raiseMinimum(spec object, count int) {
	if field, maximum := a.bounds(); min(count, maximum) > int(a.minimum()) {
		delete(spec, "idleReplicaCount")
		spec[field] = int64(min(count, maximum))
	}
}

// reduce makes spare pods the first that Kubernetes deletes, and returns the count that leaves all the others.
func (p *Provider) reduce(ctx context.Context, d *appsv1.Deployment, w provider.Workload) (keep int, _ error) {
	have, want := replicas(d), w.Resize.Workers
	if have <= want {
		return want, nil
	}
	if err := checkSerial(d, w.Version); err != nil {
		return 0, err
	}
	s, err := p.stateOf(ctx, d, w.Version)
	live := slices.DeleteFunc(s.pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if err != nil || len(live) > have || isReplacing(d) {
		return have, err
	}
	// Kubernetes deletes a pod that is not ready before any other, whatever its cost and however busy it is. One that has
	// not started goes first of all, and one that a quota keeps from being made needs no deleting.
	started := slices.DeleteFunc(slices.Clone(live), func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending })
	if len(started) < have || len(w.Resize.Processes) == 0 || slices.ContainsFunc(live, func(pod corev1.Pod) bool { return !s.isReady(&pod) }) {
		return max(len(started), want), nil
	}
	if all := w.Resize.Processes; len(all) >= have && w.Resize.IsSpare(func(provider.Process) bool { return true }) {
		// It does not matter which go. That also serves pods whose host name is not their own.
		return want, nil
	}
	spare := slices.DeleteFunc(live, func(pod corev1.Pod) bool {
		return !w.Resize.IsSpare(func(process provider.Process) bool {
			host, _, _ := strings.Cut(process.Host, ".")
			return host == pod.Name
		})
	})
	if spare = spare[:min(len(spare), have-want)]; len(spare) == 0 {
		return have, nil
	}
	// A cost that an earlier attempt left on a pod is higher than this one.
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"%d"}}}`, corev1.PodDeletionCost, costEpoch-time.Now().Unix())
	for i := range spare {
		if _, err := p.core.Pods(d.Namespace).Patch(ctx, spare[i].Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manager}); err != nil {
			return 0, explain("mark pod "+spare[i].Name+" as spare", err)
		}
	}
	return have - len(spare), sleep.For(ctx, cacheTime)
}
