package kubernetes

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenure/tenure/activities/provider"
)

// checkCode fails if the version's Deployment or one of its pods has other code than its artifact.
func (p *Provider) checkCode(ctx context.Context, s state) error {
	mendable, fault := readImages(s.version.Artifact).compare(s)
	if !mendable {
		return fault
	}
	if _, err := p.rehearseRepair(ctx, s); err != nil {
		return fmt.Errorf("%w, and Tenure cannot put that right: %s", fault, err.Error())
	}
	return provider.Drift(fault)
}

// checkAttachments fails for a missing attachment that Ensure would put back, and notes any other.
func (p *Provider) checkAttachments(ctx context.Context, s state) (notes []string, err error) {
	for _, a := range remembered(s.deployment).attachments {
		if s.deployment.Labels[labelSize] == sizeZero && isAutoscaler(a.manifest) {
			continue
		}
		exists, err := p.exists(ctx, a, s.version)
		if err != nil {
			return nil, provider.Inconclusive(err)
		}
		if exists {
			continue
		}
		if _, err := p.rehearseRepair(ctx, s); err != nil {
			notes = append(notes, fmt.Sprintf("the attached %s is missing, and Tenure cannot put it back: %v", a, err))
			continue
		}
		return nil, provider.Drift(fmt.Errorf("the attached %s is missing", a))
	}
	return notes, nil
}

// rehearseRepair fails if a write to the version would. No traffic moves to a version while
// a write to it is due, so one that cannot succeed would keep a rollback from running workers.
func (p *Provider) rehearseRepair(ctx context.Context, s state) (draft *appsv1.Deployment, _ error) {
	w := provider.Workload{Version: s.version, Size: provider.Full, Restarts: restartsOf(s.deployment)}
	w.Serial = math.MaxInt64
	b, err := p.blueprintFor(s.deployment, w, remembered(s.deployment))
	if err != nil {
		return nil, err
	}
	return p.rehearse(ctx, s.deployment, w, b)
}

// compare returns how the version differs from these images, and whether Ensure would mend that.
func (all images) compare(s state) (mendable bool, fault error) {
	if all == nil {
		if other := s.oldestImages().findStray(s); other != nil {
			return false, fmt.Errorf("the tag %s has moved, so pod %s runs other code than older pods of this build: name the right digest with 'tenure compute set'", other.image, other.pod)
		}
		return false, nil
	}
	if c := all.findEdited(&s.deployment.Spec.Template.Spec); c != nil {
		return true, fmt.Errorf("container %s of Deployment %s has image %q, and this build's is %q", c.Name, s.deployment.Name, c.Image, all[c.Name].Name)
	}
	other := all.findStray(s)
	if other == nil {
		return false, nil
	}
	fault = fmt.Errorf("the tag %s has moved, so pod %s runs other code than this build was rolled out with", other.image, other.pod)
	if other.own.ID != "" {
		return false, fmt.Errorf("%w: the image has no digest in a registry, so load %s under that tag again and delete the pod", fault, other.own.ID)
	}
	return true, fault
}

// findEdited returns a container that names another image, or nil. One that only lacks the
// digest is not edited.
func (all images) findEdited(pod *corev1.PodSpec) *corev1.Container {
	for _, c := range containers(pod) {
		if own, ok := all[c.Name]; ok && c.Image != own.Name && c.Image != withoutDigest(own.Name) {
			return c
		}
	}
	return nil
}

// stray is a pod that named an image by its tag, and got other code than the version's own.
type stray struct {
	pod, image string
	own        image
}

// findStray returns nil if there is none, or if the pods are being replaced.
func (all images) findStray(s state) *stray {
	if all == nil || isReplacing(s.deployment) {
		return nil
	}
	for i := range s.pods {
		pod := &s.pods[i]
		for _, container := range slices.Sorted(maps.Keys(all)) {
			name, id := started(pod, container)
			if pod.DeletionTimestamp == nil && id != "" && digestOf(name) == "" && all[container].differsFrom(name, id) {
				return &stray{pod: pod.Name, image: name, own: all[container]}
			}
		}
	}
	return nil
}

// differsFrom compares only ids of one sort, since the same image has several.
func (own image) differsFrom(name, id string) bool {
	if own.ID == "" {
		return repository(id) == repository(name) && digestOf(id) != digestOf(own.Name)
	}
	if digestOf(id) == "" && digestOf(own.ID) == "" {
		return id != own.ID
	}
	return digestOf(id) != "" && digestOf(own.ID) != "" && digestOf(id) != digestOf(own.ID)
}
