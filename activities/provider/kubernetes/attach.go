package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/tenure/tenure/activities/provider"
)

// finalizerPatience is how long one call waits for a deleted attachment to go.
const finalizerPatience = 3 * time.Second

var errNoSuchKind = errors.New("the cluster has no such kind")

// attached is an attachment as it exists.
type attached struct{ *unstructured.Unstructured }

func (live attached) isCopyOf(a attachment) bool {
	return a.is(live.GroupVersionKind().GroupKind(), live.GetAnnotations()[annotationAttachment])
}

// resource returns the client for a namespaced kind.
func (p *Provider) resource(ctx context.Context, kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	root := "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	var served metav1.APIResourceList
	text, err := p.core.RESTClient().Get().AbsPath(root, kind.Group, kind.Version).Do(ctx).Raw()
	if err == nil {
		err = json.Unmarshal(text, &served)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, explain("look up kind "+kind.Kind, err)
	}
	for _, r := range served.APIResources {
		switch {
		case r.Kind != kind.Kind || strings.Contains(r.Name, "/"):
		case r.Namespaced:
			return p.dynamic.Resource(kind.GroupVersion().WithResource(r.Name)).Namespace(namespace), nil
		default:
			return nil, provider.Permanent(fmt.Errorf("cannot attach a %s: %w that is namespaced; remove it from attach", kind.Kind, errNoSuchKind))
		}
	}
	return nil, provider.Permanent(fmt.Errorf("cannot attach a %s: %w in %s; check apiVersion and kind, or install its definition", kind.Kind, errNoSuchKind, kind.GroupVersion()))
}

// listAttached returns the objects of one kind that carry the version's mark.
func listAttached(ctx context.Context, client dynamic.ResourceInterface, kind string, v provider.Version) (all []attached, err error) {
	list, err := client.List(ctx, metav1.ListOptions{LabelSelector: labelAttachedTo + "=" + versionHash(v)})
	if err != nil {
		return nil, explain("list the attached "+kind+" objects", err)
	}
	for i := range list.Items {
		// Controllers copy labels and annotations to what they make, as KEDA does
		// to its HorizontalPodAutoscaler.
		if item := &list.Items[i]; isMarked(item, v) && metav1.GetControllerOf(item) == nil {
			all = append(all, attached{item})
		}
	}
	return all, nil
}

// findAttached returns the version's copy of an attachment, or nil.
func findAttached(ctx context.Context, client dynamic.ResourceInterface, a attachment, v provider.Version) (*unstructured.Unstructured, error) {
	all, err := listAttached(ctx, client, a.kind.Kind, v)
	if i := slices.IndexFunc(all, func(live attached) bool { return live.isCopyOf(a) }); i >= 0 {
		return all[i].Unstructured, nil
	}
	return nil, err
}

// attach makes the version's copy of each of these attachments what the settings say.
func (p *Provider) attach(ctx context.Context, d *appsv1.Deployment, w provider.Workload, b *blueprint, which []attachment, m mode) error {
	for _, a := range which {
		client, err := p.resource(ctx, a.kind, d.Namespace)
		if err != nil {
			return err
		}
		if err := onConflict(func() error { return put(ctx, client, a, b.render(a, w, d), w.Version, m) }); err != nil {
			return err
		}
	}
	return nil
}

func put(ctx context.Context, client dynamic.ResourceInterface, a attachment, want *unstructured.Unstructured, v provider.Version, m mode) error {
	live, err := findAttached(ctx, client, a, v)
	if err != nil {
		return err
	}
	if live == nil {
		_, err := client.Create(ctx, want, m.create())
		if apierrors.IsAlreadyExists(err) {
			if other, err := client.Get(ctx, want.GetName(), metav1.GetOptions{}); err == nil && !isMarked(other, v) {
				return notOurs(a.kind.Kind, want.GetNamespace(), want.GetName())
			}
		}
		return explainWrite("attach "+a.String(), err)
	}
	if live.GetDeletionTimestamp() != nil {
		return stillDeleting(a.kind.Kind, live)
	}
	if err := checkSerial(live, v); err != nil {
		return err
	}
	if live.GetAnnotations()[annotationManifest] == want.GetAnnotations()[annotationManifest] && !hasOtherData(live, want) {
		// Only the serial is new. What other controllers have filled in stays.
		want = live
		setSerial(want, v)
	}
	want.SetName(live.GetName())
	want.SetUID(live.GetUID())
	want.SetResourceVersion(live.GetResourceVersion())
	want.SetFinalizers(live.GetFinalizers())
	_, err = client.Update(ctx, want, m.update())
	return explainWrite("update the attached "+a.String(), err)
}

// detach deletes those of the version's attachments that leave, and fails unless they are gone.
func (p *Provider) detach(ctx context.Context, v provider.Version, b *blueprint, leaves func(attached) bool) error {
	done := map[schema.GroupKind]bool{}
	for _, a := range b.attachments {
		if done[a.kind.GroupKind()] {
			continue
		}
		done[a.kind.GroupKind()] = true
		client, err := p.resource(ctx, a.kind, v.Place)
		if errors.Is(err, errNoSuchKind) {
			continue
		}
		if err != nil {
			return err
		}
		var left error
		err = wait.PollUntilContextTimeout(ctx, finalizerPatience/15, finalizerPatience, true, func(context.Context) (bool, error) {
			err := onConflict(func() (err error) {
				left, err = deleteAttached(ctx, client, a.kind.Kind, v, leaves)
				return err
			})
			return left == nil, err
		})
		if wait.Interrupted(err) && left != nil {
			return left
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteAttached also says, as left, what a finalizer holds back.
func deleteAttached(ctx context.Context, client dynamic.ResourceInterface, kind string, v provider.Version, leaves func(attached) bool) (left, err error) {
	all, err := listAttached(ctx, client, kind, v)
	for _, live := range all {
		if !leaves(live) {
			continue
		}
		if err := checkSerial(live, v); err != nil {
			return nil, err
		}
		if live.GetDeletionTimestamp() == nil {
			if err := client.Delete(ctx, live.GetName(), deleteOnly(live)); err != nil && !apierrors.IsNotFound(err) {
				return nil, explain("delete "+kind+" "+live.GetNamespace()+"/"+live.GetName(), err)
			}
		}
		if len(live.GetFinalizers()) > 0 {
			left = stillDeleting(kind, live)
		}
	}
	return left, err
}

// exists reports whether the version has its copy of an attachment.
func (p *Provider) exists(ctx context.Context, a attachment, v provider.Version) (bool, error) {
	client, err := p.resource(ctx, a.kind, v.Place)
	if errors.Is(err, errNoSuchKind) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	live, err := findAttached(ctx, client, a, v)
	return live != nil && live.GetDeletionTimestamp() == nil, err
}
