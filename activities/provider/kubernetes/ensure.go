package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure/tenure/activities/provider"
)

// Ensure implements [provider.Runner]. It learns no artifact: only a running pod
// shows what a tag stands for, so Observe reports that.
func (p *Provider) Ensure(ctx context.Context, w provider.Workload) (string, error) {
	d, err := p.find(ctx, w.Version)
	if err != nil {
		return "", err
	}
	if d != nil {
		w.Place = d.Namespace
	}
	if w.Fresh {
		w.Artifact = ""
	}
	switch {
	case w.Size == provider.Full:
		err = p.bringUp(ctx, d, w)
		if err == nil && d != nil && (w.Artifact != "" || d.Labels[labelPinning] != "") {
			err = halfDone(p.pin(ctx, w.Version))
		}
	case d != nil:
		err = halfDone(p.scaleDown(ctx, d, w.Version))
	}
	return w.Artifact, err
}

// bringUp takes a nil Deployment for a version that has none.
func (p *Provider) bringUp(ctx context.Context, d *appsv1.Deployment, w provider.Workload) error {
	if d == nil {
		w.Place = cmp.Or(w.Place, p.Place(w.Settings))
		d = newDeployment(w.Version)
		d.Labels[labelDigests] = "true"
	}
	if d.DeletionTimestamp != nil {
		return stillDeleting(kindDeployment, d)
	}
	old := remembered(d)
	b, err := p.blueprintFor(d, w, old)
	if err != nil {
		return provider.Permanent(err)
	}
	if w.Resize != nil {
		keep, err := p.reduce(ctx, d, w)
		if err != nil {
			return err
		}
		if w.Resize = (&provider.Resize{Workers: keep}); b.autoscaled() {
			w.Resize = nil
		}
	}
	if changed := !bytes.Equal(old.raw, b.raw); changed && len(old.attachments)+len(b.attachments) > 0 {
		if _, err := p.rehearse(ctx, d, w, b); err != nil {
			return err
		}
		return halfDone(p.changeAttached(ctx, d, w, old, b))
	}
	// Workers come first: work may be waiting for them, and an autoscaler can wait.
	d, err = p.write(ctx, d, w.Version, forReal, func(d *appsv1.Deployment) {
		p.shape(d, w, b)
		fill(d, w, b)
	})
	if err != nil {
		return err
	}
	return halfDone(p.attach(ctx, d, w, b, b.attachments, forReal))
}

// blueprintFor returns the settings to apply. Their service accounts and kinds are checked again, since
// whoever can edit a Deployment can edit the remembered ones. Its namespace and its pods' privileges stay as they were allowed.
func (p *Provider) blueprintFor(d *appsv1.Deployment, w provider.Workload, old *blueprint) (*blueprint, error) {
	settings := w.Settings
	if settings == nil {
		settings = old.whole
	}
	switch {
	case len(settings) == 0 && d.UID == "":
		return nil, fmt.Errorf("build %s has no Deployment in namespace %s, and its settings are unknown: give them with 'tenure compute set'", w.BuildID, d.Namespace)
	case len(settings) == 0:
		return old, nil
	}
	b, err := readPool(settings, w.Pool)
	if err != nil {
		return nil, err
	}
	if b.Namespace != "" && b.Namespace != d.Namespace {
		return nil, fmt.Errorf("build %s is in namespace %s and cannot move to %s: use a new buildId", w.BuildID, d.Namespace, b.Namespace)
	}
	var f faults
	p.allowed.checkRights(&f, b, d.Namespace)
	return b, f.err()
}

// rehearse has the API server judge every object before any is changed. It returns the Deployment as it would be.
func (p *Provider) rehearse(ctx context.Context, d *appsv1.Deployment, w provider.Workload, b *blueprint) (*appsv1.Deployment, error) {
	draft, err := p.write(ctx, d, w.Version, dryRun, func(d *appsv1.Deployment) {
		p.shape(d, w, b)
		fill(d, w, b)
	})
	if err != nil {
		return nil, err
	}
	// A minimum that the cluster refuses must not come to light only after promotion.
	w.Warm, w.AtLeast = false, 0
	return draft, p.attach(ctx, draft, w, b, b.attachments, dryRun)
}

// changeAttached applies new settings that involve attachments. It can stop at
// any step and be run again, since the Deployment names a kind from before the
// first object of it is made until the last is gone. Only the ConfigMaps that the
// pods read go ahead of that, or a new pod could start on the old data. A new
// Deployment gets its pods last, when what they need is there.
func (p *Provider) changeAttached(ctx context.Context, d *appsv1.Deployment, w provider.Workload, old, b *blueprint) (err error) {
	if d.UID != "" {
		if d, err = p.claim(ctx, d, w.Version); err != nil {
			return err
		}
		err = p.detach(ctx, w.Version, old, func(live attached) bool {
			return !slices.ContainsFunc(b.attachments, live.isCopyOf)
		})
		if err != nil {
			return err
		}
		if err := p.attach(ctx, d, w, b, b.readByPods(), forReal); err != nil {
			return err
		}
	}
	if d, err = p.write(ctx, d, w.Version, forReal, func(d *appsv1.Deployment) { p.shape(d, w, b) }); err != nil {
		return err
	}
	if err := p.attach(ctx, d, w, b, b.attachments, forReal); err != nil {
		return err
	}
	_, err = p.write(ctx, d, w.Version, forReal, func(d *appsv1.Deployment) { fill(d, w, b) })
	return err
}

// scaleDown takes the autoscalers away first, or one would raise the count again.
func (p *Provider) scaleDown(ctx context.Context, d *appsv1.Deployment, v provider.Version) (err error) {
	if b := remembered(d); b.autoscaled() {
		if d, err = p.claim(ctx, d, v); err != nil {
			return err
		}
		if err := p.detach(ctx, v, b, func(live attached) bool { return isAutoscaler(live.Object) }); err != nil {
			return err
		}
	}
	_, err = p.write(ctx, d, v, forReal, func(d *appsv1.Deployment) {
		d.Spec.Replicas, d.Labels[labelSize] = new(int32(0)), sizeZero
	})
	return err
}

func (b *blueprint) autoscaled() bool {
	return slices.ContainsFunc(b.attachments, func(a attachment) bool { return isAutoscaler(a.manifest) })
}

// Remove implements [provider.Runner]. The Deployment goes first, and only if it
// is still as it was when it had no pod, so a refusal leaves the attachments too.
func (p *Provider) Remove(ctx context.Context, v provider.Version) error {
	var d *appsv1.Deployment
	err := onConflict(func() (err error) {
		if d, err = p.find(ctx, v); err != nil {
			return err
		}
		if err := p.checkStopped(ctx, d, v); err != nil || d == nil {
			return err
		}
		if err := p.apps.Deployments(d.Namespace).Delete(ctx, d.Name, deleteOnly(d)); !apierrors.IsNotFound(err) {
			return explain("delete Deployment "+d.Namespace+"/"+d.Name, err)
		}
		return nil
	})
	if err != nil || d == nil {
		return err
	}
	left, err := p.apps.Deployments(d.Namespace).Get(ctx, d.Name, metav1.GetOptions{})
	if err == nil {
		if left.UID == d.UID {
			return stillDeleting(kindDeployment, left)
		}
		return fmt.Errorf("a later write has made Deployment %s/%s again", d.Namespace, d.Name)
	}
	if !apierrors.IsNotFound(err) {
		return explain("confirm that Deployment "+d.Namespace+"/"+d.Name+" is gone", err)
	}
	// Should this fail, Kubernetes collects them, since their owner is gone.
	v.Place = d.Namespace
	return p.detach(ctx, v, remembered(d), func(attached) bool { return true })
}

// checkStopped fails unless the version has no worker and is to get none.
func (p *Provider) checkStopped(ctx context.Context, d *appsv1.Deployment, v provider.Version) error {
	if d != nil {
		if err := checkSerial(d, v); err != nil {
			return err
		}
	}
	s, err := p.stateOf(ctx, d, v)
	if err != nil {
		return err
	}
	if c := s.count(); c.Running > 0 || c.Desired > 0 {
		return fmt.Errorf("build %s still has workers (%d running, %d wanted): scale it down first", v.BuildID, c.Running, c.Desired)
	}
	return nil
}
