package operator

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/tenure/tenure/api"
)

// apply sends the spec unless the deployment has had it. So what a person has done since stays done.
func (p *pass) apply(ctx context.Context, w *wish) error {
	hasHadIt := p.status.Applied == w.digest
	switch {
	case hasHadIt && p.isOwner() && p.isLive():
		return p.addFinalizer(ctx)
	case hasHadIt && p.status.DeletedIn == p.team.Site.WorkflowNamespace():
		return obstaclef(reasonDeleted, "somebody has deleted deployment %q or let it go: delete this resource too, or to apply it again, annotate it with %s=apply",
			w.spec.Name, annotationCommand)
	case hasHadIt && p.status.Overruled && !p.isLive() && p.status.DeletedIn == "":
		return obstaclef(reasonDiffers, "Git and deployment %q differed when its workflow ended, and its traffic stays where it was. "+
			"Change this resource to match, or to apply it over that change, annotate it with %s=apply", w.spec.Name, annotationCommand)
	default:
		return p.send(ctx, w, p.request())
	}
}

func (p *pass) send(ctx context.Context, w *wish, request api.Request) error {
	spec := w.spec
	spec.Request = request
	spec.Request.Owner.Digest, spec.Request.Reason = w.digest, fmt.Sprint("generation ", p.resource.Generation)
	if err := p.checkTakeover(ctx); err != nil {
		return err
	}
	if p.isLive() {
		// A spec that is offered again and again must not fill the history with refusals.
		preview, err := p.team.Client.Preview(ctx, spec)
		if err == nil && preview.Refusal != nil {
			err = preview.Refusal
		}
		if err != nil {
			return p.asObstacle(err)
		}
	}
	if err := p.addFinalizer(ctx); err != nil {
		return err
	}
	if err := p.confirm(ctx); err != nil {
		return err
	}
	if _, err := p.team.Client.Apply(ctx, spec); err != nil {
		return p.asObstacle(err)
	}
	return p.observe(ctx)
}

func (p *pass) addFinalizer(ctx context.Context) error {
	if controllerutil.ContainsFinalizer(p.resource, finalizer) {
		return nil
	}
	return p.patch(ctx, func(resource *WorkerRollout) { controllerutil.AddFinalizer(resource, finalizer) })
}
