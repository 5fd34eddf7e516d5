package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// foundAttachment is an object that the controller made from a resource template.
type foundAttachment struct {
	*unstructured.Unstructured
	client dynamic.ResourceInterface
	// item is its index in the spec's attach, and name is that item's.
	item int
	name string
}

func (f foundAttachment) String() string { return f.GetKind() + "/" + f.GetName() }

// findAttachments gives each version its objects. One that the spec does not
// have is a fault: it would go with the controller's resources, or stay for good.
func (a *Adoption) findAttachments(ctx context.Context) error {
	b := recall(a.Command.Spec.Compute.Settings)
	for _, pool := range b.Pools {
		b.attachments = append(b.attachments, decodeAttachments(pool.Attach)...)
	}
	_, name, _ := strings.Cut(a.Command.Spec.Name, "/")
	kinds, err := a.provider.attachedKinds(ctx, b, name)
	if err != nil {
		return err
	}
	var faults []error
	for _, kind := range kinds {
		client, err := a.provider.resource(ctx, kind, b.Namespace)
		if errors.Is(err, errNoSuchKind) && !slices.ContainsFunc(b.attachments, func(item attachment) bool { return item.kind == kind }) {
			continue
		}
		if err != nil {
			return err
		}
		list, err := client.List(ctx, metav1.ListOptions{LabelSelector: labelDeploymentName + "=" + labelValue(name)})
		if err != nil {
			return fmt.Errorf("cannot list the attached %s objects: %w", kind.Kind, err)
		}
		for i := range list.Items {
			faults = append(faults, a.assign(foundAttachment{Unstructured: &list.Items[i], client: client}))
		}
	}
	for _, each := range a.adoptees {
		for i, item := range each.spec.attachments {
			if !each.stopped && each.copyOf(i) == nil && !each.reads(item.kind.GroupKind(), item.name) {
				a.notef("build %s has no %s; it gets one when its compute is next written, as by 'tenure restart'", each.version.BuildID, item)
			}
		}
	}
	return errors.Join(faults...)
}

// attachedKinds returns the spec's kinds, those of the deployment's resource
// templates, and the two that the controller allows by default.
func (p *Provider) attachedKinds(ctx context.Context, b *blueprint, deployment string) (kinds []schema.GroupVersionKind, err error) {
	add := func(kind schema.GroupVersionKind) {
		if kind.Kind != "" && !slices.ContainsFunc(kinds, func(other schema.GroupVersionKind) bool { return other.GroupKind() == kind.GroupKind() }) {
			kinds = append(kinds, kind)
		}
	}
	for _, item := range b.attachments {
		add(item.kind)
	}
	add(kindHPA.WithVersion("v2"))
	add(kindPDB.WithVersion("v1"))

	client, err := p.resource(ctx, controllerAPI.WithKind(kindTemplate), b.Namespace)
	if errors.Is(err, errNoSuchKind) {
		return kinds, nil
	}
	if err != nil {
		return nil, err
	}
	templates, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot list the controller's resource templates: %w", err)
	}
	for _, template := range templates.Items {
		spec := child(template.Object, "spec")
		if child(spec, "workerDeploymentRef")["name"] == deployment || child(spec, "temporalWorkerDeploymentRef")["name"] == deployment {
			add((&unstructured.Unstructured{Object: child(spec, "template")}).GroupVersionKind())
		}
	}
	return kinds, nil
}

// assign gives an object to its version, if it is an attachment.
func (a *Adoption) assign(found foundAttachment) error {
	each, owner := a.holderOf(found), metav1.GetControllerOf(found)
	switch {
	case each == nil || found.GetDeletionTimestamp() != nil:
		return nil
	case owner != nil && !isTheControllers(*owner):
		// Labels are copied to what an attachment makes, as by KEDA to its autoscaler.
		return nil
	case found.GetLabels()[labelAttachedTo] != "" && !isMarked(found, each.version):
		return nil
	}
	name := found.GetAnnotations()[annotationAttachment]
	if owner != nil {
		name = owner.Name
	}
	kind, b := found.GroupVersionKind().GroupKind(), each.spec
	if isMarked(found, each.version) && each.reads(kind, name) {
		// It belongs to the build, whatever the spec attaches now.
		return nil
	}
	if found.item = b.itemFor(kind, name); found.item < 0 || each.copyOf(found.item) != nil {
		return fmt.Errorf("build %s has %s, which is not in the spec: add its resource template to 'tenure import', or write a %s with metadata.name %s under %s.attach",
			each.version.BuildID, found, kind.Kind, cmp.Or(name, found.GetName()), settingsField)
	}
	found.name = b.attachments[found.item].name
	each.attachments = append(each.attachments, found)
	return nil
}

// holderOf returns the pool that an object was made for, or nil. The controller's objects show that by a
// label, by their selector, or by the Deployment that they scale.
func (a *Adoption) holderOf(found foundAttachment) *adoptee {
	pools, spec := a.poolsOf(found.GetLabels()[labelBuildID]), child(found.Object, "spec")
	for _, each := range pools {
		name := each.version.Pool
		if len(pools) == 1 || isMarked(found, each.version) || found.GetLabels()[labelWorkerGroup] == name ||
			child(spec, "selector", "matchLabels")[labelWorkerGroup] == name || child(spec, scaleTargetRef)["name"] == each.deployment.Name {
			return each
		}
	}
	return nil
}

// itemFor returns the index in attach of the item with that kind and name, or else
// of the only one of the kind, or -1.
func (b *blueprint) itemFor(kind schema.GroupKind, name string) int {
	var ofKind []int
	for i, item := range b.attachments {
		if item.is(kind, name) {
			return i
		}
		if item.kind.GroupKind() == kind {
			ofKind = append(ofKind, i)
		}
	}
	if len(ofKind) == 1 {
		return ofKind[0]
	}
	return -1
}

func (each *adoptee) copyOf(item int) *foundAttachment {
	if i := slices.IndexFunc(each.attachments, func(found foundAttachment) bool { return found.item == item }); i >= 0 {
		return &each.attachments[i]
	}
	return nil
}
