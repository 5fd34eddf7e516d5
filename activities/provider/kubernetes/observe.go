package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure/tenure/activities/provider"
)

// Observe implements [provider.Runner]. It reads from the API server and not from
// a cache, which could show a version as empty when it is not.
func (p *Provider) Observe(ctx context.Context, owner provider.Owner, places ...string) ([]provider.Compute, error) {
	byPool := map[string][]state{}
	for _, namespace := range p.allowed.searched(places...) {
		states, err := p.statesIn(ctx, namespace, owner)
		if err != nil {
			return nil, err
		}
		for _, s := range states {
			pool := s.version.BuildID + " " + s.version.Pool
			byPool[pool] = append(byPool[pool], s)
		}
	}
	var all []provider.Compute
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		first := byPool[pool][0]
		c, err := p.report(ctx, first)
		if err != nil {
			return nil, err
		}
		// A copied Deployment must hide no worker, and hold up no other version.
		for _, twin := range byPool[pool][1:] {
			c.Running = max(c.Running, twin.count().Running)
			if first.deployment != nil && twin.deployment != nil {
				c.Problem = twins(first.deployment, twin.deployment).Error()
			}
		}
		all = append(all, c)
	}
	return all, nil
}

// statesIn reads pods after Deployments: only then does an empty list confirm
// a scale-down that the Deployment's status shows.
func (p *Provider) statesIn(ctx context.Context, namespace string, owner provider.Owner) (states []state, err error) {
	selector := Selector(owner).String()
	deployments, err := p.deployments(ctx, namespace, owner, selector)
	if err != nil {
		return nil, err
	}
	pods, err := p.pods(ctx, namespace, selector)
	if err != nil {
		return nil, err
	}
	byVersion := map[provider.Version][]corev1.Pod{}
	for _, pod := range pods {
		if v, ok := markedVersion(&pod, owner); ok {
			byVersion[v] = append(byVersion[v], pod)
		}
	}

	for _, d := range deployments {
		v, _ := markedVersion(d, owner)
		s := state{version: v, deployment: d, pods: byVersion[v], now: time.Now()}
		if isAdopted(d) {
			if s, err = p.stateOf(ctx, d, s.version); err != nil {
				return nil, err
			}
		}
		delete(byVersion, v)
		states = append(states, s)
	}
	// Pods outlive a Deployment that somebody deleted.
	for v, pods := range byVersion {
		states = append(states, state{version: v, pods: pods})
	}
	return states, nil
}

// isAdopted reports whether a Deployment can have pods without a mark.
func isAdopted(d *appsv1.Deployment) bool { return d.Spec.Selector.MatchLabels[labelVersion] == "" }

// wasWritten is false for an adopted Deployment, until Tenure has had a reason to write to it.
func wasWritten(d *appsv1.Deployment) bool { return d.Labels[labelSerial] != "" }

// stateOf reads the pods of one version, whose Deployment may be nil.
func (p *Provider) stateOf(ctx context.Context, d *appsv1.Deployment, v provider.Version) (state, error) {
	selector := labelVersion + "=" + versionHash(v)
	if d != nil {
		v.Place, selector = d.Namespace, metav1.FormatLabelSelector(d.Spec.Selector)
	}
	s := state{version: v, deployment: d}
	for _, namespace := range p.namespacesOf(v) {
		pods, err := p.pods(ctx, namespace, selector)
		if err != nil {
			return s, err
		}
		s.pods = append(s.pods, slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			return pod.Labels[labelVersion] != "" && pod.Labels[labelVersion] != versionHash(v)
		})...)
	}
	s.now = time.Now()
	return s, nil
}

func (p *Provider) pods(ctx context.Context, namespace, selector string) ([]corev1.Pod, error) {
	list, err := p.core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, explain("list pods", err)
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return isLeftOver(&pod) }), nil
}

func (p *Provider) report(ctx context.Context, s state) (c provider.Compute, err error) {
	c = s.count()
	if c.Ready < c.Desired {
		c.Problem, c.Incomplete = p.problem(ctx, s), p.lacksConfigMap(ctx, s)
	}
	if running := s.runningImages(); running != nil {
		c.Artifact = running.artifact()
		c.Unpinned = wasWritten(s.deployment) && !running.areIn(&s.deployment.Spec.Template.Spec)
	}
	if d := s.deployment; d != nil {
		b := remembered(d)
		c.Full, c.Most, c.Resized = fullCount(d, b), b.mostPods(), d.Labels[labelSize] == sizeResized
	}
	c.Elastic, err = p.isElastic(ctx, s)
	return c, err
}

// isElastic calls a count of zero an autoscaler's choice only if one is there
// to end it. Any other zero is drift, which Tenure repairs.
func (p *Provider) isElastic(ctx context.Context, s state) (bool, error) {
	d := s.deployment
	if d == nil || d.DeletionTimestamp != nil || d.Labels[labelSize] == sizeZero {
		return false, nil
	}
	b := remembered(d)
	if replicas(d) > 0 {
		return b.autoscaled(), nil
	}
	i := slices.IndexFunc(b.attachments, attachment.startsFromZero)
	if i < 0 || d.Labels[labelSize] == sizeWarm {
		return false, nil
	}
	return p.exists(ctx, b.attachments[i], s.version)
}

// Validate implements [provider.Runner]. It fails if the version has no
// Deployment, runs other code than its artifact, lacks an attachment, or has no ready
// worker for a known cause. Lesser faults are notes.
func (p *Provider) Validate(ctx context.Context, v provider.Version) (string, error) {
	d, err := p.find(ctx, v)
	if err != nil {
		return "", provider.Inconclusive(err)
	}
	if d == nil {
		return "", p.missing(ctx, v)
	}
	s, err := p.stateOf(ctx, d, v)
	if err != nil {
		return "", provider.Inconclusive(err)
	}
	if err := p.checkCode(ctx, s); err != nil {
		return "", err
	}
	if err := p.checkEdits(ctx, s); err != nil {
		return "", err
	}
	notes, err := p.checkAttachments(ctx, s)
	if err != nil {
		return "", err
	}
	if c := s.count(); c.Ready < c.Desired {
		switch problem := p.problem(ctx, s); {
		case problem == "":
		case c.Ready == 0:
			return "", errors.New("no worker is ready: " + problem)
		default:
			notes = append(notes, "not every worker is ready: "+problem)
		}
	}
	if !readImages(v.Artifact).areIn(&d.Spec.Template.Spec) {
		notes = append(notes, "its Deployment names an image by a tag that could move: 'tenure restart' pins it to its digest")
	}
	return strings.Join(notes, "; "), nil
}

func (p *Provider) missing(ctx context.Context, v provider.Version) error {
	v.Place = cmp.Or(v.Place, p.namespace)
	if d, err := p.apps.Deployments(v.Place).Get(ctx, deploymentName(v), metav1.GetOptions{}); err == nil && !isMarked(d, v) {
		return notOurs(kindDeployment, d.Namespace, d.Name)
	}
	return fmt.Errorf("build %s has no Deployment in namespace %s", v.BuildID, v.Place)
}
