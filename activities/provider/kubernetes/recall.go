package kubernetes

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/tenure/tenure/activities/provider"
)

// Recall implements [provider.Recaller].
func (p *Provider) Recall(ctx context.Context, v provider.Version) (*provider.Recalled, error) {
	d, err := p.findAny(ctx, v)
	if err != nil {
		return nil, err
	}
	if d == nil {
		d = p.findElsewhere(ctx, v)
	}
	if d == nil || len(remembered(d).raw) == 0 {
		return nil, nil
	}
	return &provider.Recalled{Settings: remembered(d).whole, Place: d.Namespace, Restarts: restartsOf(d), Artifact: pinnedArtifact(d)}, nil
}

// findAny is find, but takes any of the version's pools if none is named.
func (p *Provider) findAny(ctx context.Context, v provider.Version) (*appsv1.Deployment, error) {
	d, err := p.find(ctx, v)
	if d != nil || err != nil || v.Pool != "" {
		return d, err
	}
	for _, namespace := range p.namespacesOf(v) {
		pools, err := p.deployments(ctx, namespace, v.Owner, Selector(v.Owner).String()+","+labelPool)
		if i := slices.IndexFunc(pools, func(d *appsv1.Deployment) bool { return d.Annotations[annotationBuildID] == v.BuildID }); i >= 0 {
			return pools[i], nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// pinnedArtifact is empty unless the Deployment names every image by its digest.
func pinnedArtifact(d *appsv1.Deployment) string {
	all := images{}
	for _, c := range containers(&d.Spec.Template.Spec) {
		if digestOf(c.Image) == "" {
			return ""
		}
		all[c.Name] = image{Name: c.Image}
	}
	return all.artifact()
}

// findElsewhere looks in the other allowed namespaces, since new settings may not name the
// version's own. It skips one that cannot be read, which must not hold up rollouts in the rest.
func (p *Provider) findElsewhere(ctx context.Context, v provider.Version) *appsv1.Deployment {
	for _, namespace := range slices.DeleteFunc(p.allowed.searched(), func(namespace string) bool { return namespace == v.Place }) {
		v.Place = namespace
		if d, err := p.findAny(ctx, v); err == nil && d != nil {
			return d
		}
	}
	return nil
}
