package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/tenure/tenure/activities/provider"
)

const kindDeployment = "Deployment"

// mode says whether a write is kept. Its values are those of the API's dryRun.
type mode []string

var (
	forReal mode
	dryRun  = mode{metav1.DryRunAll}
)

func (m mode) create() metav1.CreateOptions {
	return metav1.CreateOptions{DryRun: m, FieldManager: manager, FieldValidation: metav1.FieldValidationStrict}
}

func (m mode) update() metav1.UpdateOptions {
	return metav1.UpdateOptions{DryRun: m, FieldManager: manager, FieldValidation: metav1.FieldValidationStrict}
}

// deleteOnly deletes an object only if it is still exactly what was read.
func deleteOnly(read metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(read.GetUID()), ResourceVersion: new(read.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
}

// onConflict calls attempt again if it lost a race, as it often does with the
// controllers that write an object's status.
func onConflict(attempt func() error) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.6, Jitter: 0.5}, attempt)
}

// deployments lists those that carry the owner's mark, out of those that a label selects.
func (p *Provider) deployments(ctx context.Context, namespace string, owner provider.Owner, selector string) (marked []*appsv1.Deployment, err error) {
	list, err := p.apps.Deployments(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, explain("list Deployments", err)
	}
	for i := range list.Items {
		d := &list.Items[i]
		if _, ok := markedVersion(d, owner); ok && d.Spec.Selector != nil {
			marked = append(marked, d)
		}
	}
	return marked, nil
}

// namespacesOf returns where a version may be.
func (p *Provider) namespacesOf(v provider.Version) []string {
	if v.Place != "" {
		return []string{v.Place}
	}
	return p.allowed.searched()
}

// find returns the version's Deployment, or nil if it has none.
func (p *Provider) find(ctx context.Context, v provider.Version) (found *appsv1.Deployment, err error) {
	for _, namespace := range p.namespacesOf(v) {
		marked, err := p.deployments(ctx, namespace, v.Owner, labelVersion+"="+versionHash(v))
		if err != nil {
			return nil, err
		}
		for _, d := range marked {
			if found != nil {
				return nil, twins(found, d)
			}
			found = d
		}
	}
	return found, nil
}

func twins(a, b *appsv1.Deployment) error {
	return fmt.Errorf("both Deployment %s/%s and %s/%s carry this version's mark: take the label %s off the one that is a copy",
		a.Namespace, a.Name, b.Namespace, b.Name, labelVersion)
}

// write edits a Deployment, or creates it if it has never been stored. Each
// update is conditional on a state that had the version's mark and no later serial.
func (p *Provider) write(ctx context.Context, d *appsv1.Deployment, v provider.Version, m mode, edit func(*appsv1.Deployment)) (*appsv1.Deployment, error) {
	client, name := p.apps.Deployments(d.Namespace), d.Namespace+"/"+d.Name
	edited := func(d *appsv1.Deployment) *appsv1.Deployment {
		d = d.DeepCopy()
		setSerial(d, v)
		edit(d)
		return d
	}
	if d.UID == "" {
		created, err := client.Create(ctx, edited(d), m.create())
		if apierrors.IsAlreadyExists(err) {
			// It is ours if an earlier attempt has landed since the search.
			if other, err := client.Get(ctx, d.Name, metav1.GetOptions{}); err == nil && !isMarked(other, v) {
				return nil, notOurs(kindDeployment, d.Namespace, d.Name)
			}
		}
		return created, explainWrite("create Deployment "+name, err)
	}

	var written *appsv1.Deployment
	latest := d
	err := onConflict(func() (err error) {
		if latest == nil {
			if latest, err = client.Get(ctx, d.Name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		if latest.UID != d.UID || !isMarked(latest, v) {
			return errors.New("somebody replaced it, or removed Tenure's labels from it, while Tenure was updating it")
		}
		if err := checkSerial(latest, v); err != nil {
			return err
		}
		written, err = client.Update(ctx, edited(latest), m.update())
		latest = nil
		return err
	})
	return written, explainWrite("update Deployment "+name, err)
}

// claim applies a write's serial and nothing else, which stops earlier writes
// before anything beside the Deployment is touched.
func (p *Provider) claim(ctx context.Context, d *appsv1.Deployment, v provider.Version) (*appsv1.Deployment, error) {
	return p.write(ctx, d, v, forReal, func(*appsv1.Deployment) {})
}
