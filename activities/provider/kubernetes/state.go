package kubernetes

import (
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure/tenure/activities/provider"
)

// probation is how long a container that has crashed must stay up to count, and how
// long a new pod must before the one that it replaces is stopped.
// Without a readiness probe, Kubernetes calls it ready between any two crashes.
const probation = 10 * time.Second

// state is what the cluster has of one version.
type state struct {
	version provider.Version
	// deployment is nil if only pods are left.
	deployment *appsv1.Deployment
	pods       []corev1.Pod
	now        time.Time
}

// count reports all that needs no further call.
func (s state) count() provider.Compute {
	c := provider.Compute{BuildID: s.version.BuildID, Pool: s.version.Pool, Place: s.version.Place, Running: len(s.pods)}
	d := s.deployment
	if d == nil || d.DeletionTimestamp != nil {
		return c
	}
	c.Desired = replicas(d)
	for i := range s.pods {
		if pod := &s.pods[i]; s.isReady(pod) {
			c.Ready++
			if since := startTime(pod); c.ReadySince.IsZero() || since.Before(c.ReadySince) {
				c.ReadySince = since
			}
		}
	}

	switch {
	case c.Desired == 0 && (d.Status.ObservedGeneration < d.Generation || d.Status.Replicas > 0):
		// Until Kubernetes has acted on the zero, it may yet start a pod.
		c.Running = max(c.Running, 1)
	case c.Desired > 0 && c.Ready >= c.Desired && isReplacing(d):
		// Pods are being replaced, for which one more is wanted. Whoever waits for
		// all workers to be ready then waits for the new ones.
		c.Ready = c.Desired
		c.Desired++
	}
	return c
}

// isReplacing reports whether some pods may be from an earlier template.
func isReplacing(d *appsv1.Deployment) bool {
	return d.Status.ObservedGeneration < d.Generation || d.Status.Replicas > d.Status.UpdatedReplicas
}

func (s state) isReady(pod *corev1.Pod) bool {
	minReady := time.Duration(s.deployment.Spec.MinReadySeconds) * time.Second
	if pod.Labels[labelVersion] != "" {
		// The Deployment's may have been raised for a replacement, which must not slow a rollback.
		minReady = ownMinReady(pod)
	}
	at, ready := readyAt(pod, minReady)
	return ready && !at.After(s.now)
}

// ownMinReady returns the setting minReadySeconds of a pod that Tenure made.
func ownMinReady(pod *corev1.Pod) time.Duration {
	seconds, _ := strconv.Atoi(pod.Annotations[annotationMinReady])
	return time.Duration(seconds) * time.Second
}

// readyAt returns when a pod that Kubernetes calls ready will have stayed up for
// long enough. That is the zero time if it need not wait.
func readyAt(pod *corev1.Pod, minReady time.Duration) (at time.Time, ready bool) {
	condition := podCondition(pod, corev1.PodReady)
	if condition.Status != corev1.ConditionTrue || pod.DeletionTimestamp != nil {
		return at, false
	}
	if minReady > 0 {
		at = condition.LastTransitionTime.Add(minReady)
	}
	for _, status := range pod.Status.ContainerStatuses {
		if running := status.State.Running; running != nil && status.RestartCount > 0 && running.StartedAt.Add(probation).After(at) {
			at = running.StartedAt.Add(probation)
		}
	}
	return at, true
}

// startTime is that of a ready pod's first container, which is the worker.
func startTime(pod *corev1.Pod) time.Time {
	for _, status := range pod.Status.ContainerStatuses {
		if running := status.State.Running; running != nil && status.Name == pod.Spec.Containers[0].Name && !running.StartedAt.IsZero() {
			return running.StartedAt.Time
		}
	}
	return pod.CreationTimestamp.Time
}

// isLeftOver reports whether a pod has ended and nobody is deleting it. An evicted
// pod stays like that for as long as its Deployment does.
func isLeftOver(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && (pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed)
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}
