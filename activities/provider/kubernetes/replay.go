package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/internal/output"
)

const (
	// labelReplayOf is the owner's hash on an extra worker's pod, and annotationCertificate has the stand-in's certificate.
	labelReplayOf         = markPrefix + "replay-of"
	annotationCertificate = markPrefix + "stand-in-certificate"

	standInVolume = "tenure-stand-in"
	standInDir    = "/var/run/tenure-stand-in"
	standInFile   = "stand-in.pem"
)

// keptLabels ask a webhook for something that a worker needs. A Service or a budget could select any other.
var keptLabels = []string{"azure.workload.identity/use", "sidecar.istio.io/inject"}

// StandInHost implements [provider.Replayer]. It is the address from which this host reaches the cluster, and in a pod the pod's.
func (p *Provider) StandInHost(ctx context.Context) (netip.Addr, error) {
	server, _, err := rest.DefaultServerUrlFor(p.config)
	if err != nil {
		return netip.Addr{}, err
	}
	// This only picks a route, and sends nothing.
	route, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")))
	if err != nil {
		return netip.Addr{}, err
	}
	own, err := netip.ParseAddrPort(route.LocalAddr().String())
	return own.Addr(), errors.Join(err, route.Close())
}

// StartExtra implements [provider.Replayer]. The worker is a bare pod, from the template of the version's Deployment.
func (p *Provider) StartExtra(ctx context.Context, v provider.Version, to provider.StandIn) (provider.ExtraWorker, error) {
	d, err := p.find(ctx, v)
	if err != nil {
		return nil, err
	} else if d == nil {
		return nil, p.missing(ctx, v)
	}
	pod, err := p.core.Pods(d.Namespace).Create(ctx, extraPod(d, v, to), forReal.create())
	if err != nil {
		return nil, explain("create a pod in namespace "+d.Namespace, err)
	}
	return &extraWorker{p, pod}, nil
}

func extraPod(d *appsv1.Deployment, v provider.Version, to provider.StandIn) *corev1.Pod {
	template := d.Spec.Template.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: d.Namespace, GenerateName: d.Name + "-replay-", Annotations: template.Annotations, Labels: template.Labels,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: kindDeployment, Name: d.Name, UID: d.UID}},
	}}
	maps.DeleteFunc(pod.Labels, func(name, _ string) bool { return !slices.Contains(keptLabels, name) })
	addLabels(pod, labels.Set{labelReplayOf: ownerHash(v.Owner)})
	setSerial(pod, v)
	// Its metrics would show every replay as a failed task.
	delete(pod.Annotations, "prometheus.io/scrape")
	addAnnotations(pod, labels.Set{annotationCertificate: string(to.Certificate)})

	pod.Spec.RestartPolicy, pod.Spec.ActiveDeadlineSeconds = corev1.RestartPolicyNever, new(int64(max(to.Lifetime, time.Minute).Seconds()))
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: standInVolume, VolumeSource: corev1.VolumeSource{
		DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{
			Path: standInFile, FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + annotationCertificate + "']"},
		}}},
	}})
	readImages(v.Artifact).applyTo(&pod.Spec)
	// Anybody who may read pods could read a token, so the pod is known by its address alone.
	to.Token = ""
	for _, c := range containers(&pod.Spec) {
		// The identity is on each container that Tenure has given the connection to.
		if hasVariable(c.Env, envBuildID) {
			redirect(c, to)
		}
	}
	return pod
}

func redirect(c *corev1.Container, to provider.StandIn) {
	own := map[string]string{}
	for _, variable := range c.Env {
		if own[variable.Name] = variable.Value; variable.ValueFrom != nil {
			own[variable.Name] = "not known"
		}
	}
	set, remove := to.Redirect(own, len(c.EnvFrom) > 0, standInDir+"/"+standInFile)
	c.Env = slices.DeleteFunc(c.Env, func(variable corev1.EnvVar) bool {
		_, isSet := set[variable.Name]
		return isSet || slices.Contains(remove, variable.Name)
	})
	// They come first, so that the template's can refer to them.
	for _, name := range slices.Sorted(maps.Keys(set)) {
		c.Env = slices.Insert(c.Env, 0, corev1.EnvVar{Name: name, Value: set[name]})
	}
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: standInVolume, MountPath: standInDir, ReadOnly: true})
	// A probe may ask Temporal something that the stand-in does not answer.
	c.LivenessProbe, c.StartupProbe = nil, nil
}

// RemoveExtras implements [provider.Replayer].
func (p *Provider) RemoveExtras(ctx context.Context, v provider.Version) error {
	for _, namespace := range p.namespacesOf(v) {
		list, err := p.core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labelReplayOf + "=" + ownerHash(v.Owner)})
		if err != nil {
			return explain("list pods", err)
		}
		for i := range list.Items {
			pod := &list.Items[i]
			if serial, _ := strconv.ParseInt(pod.Labels[labelSerial], 10, 64); serial < v.Serial && pod.DeletionTimestamp == nil {
				if err := p.deletePod(ctx, pod); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (p *Provider) deletePod(ctx context.Context, pod *corev1.Pod) error {
	err := p.core.Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return explain("delete pod "+pod.Namespace+"/"+pod.Name, err)
}

// extraWorker is a pod as it was created.
type extraWorker struct {
	p   *Provider
	pod *corev1.Pod
}

// read returns nil if the pod is gone.
func (w *extraWorker) read(ctx context.Context) (*corev1.Pod, error) {
	pod, err := w.p.core.Pods(w.pod.Namespace).Get(ctx, w.pod.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && pod.UID != w.pod.UID {
		return nil, nil
	}
	return pod, explain("read the pod", err)
}

func (w *extraWorker) IsAt(ctx context.Context, peer netip.AddrPort) bool {
	pod, err := w.read(ctx)
	// The address of a pod that has ended may be another's by now.
	return err == nil && pod != nil && pod.DeletionTimestamp == nil && !isLeftOver(pod) &&
		slices.Contains(pod.Status.PodIPs, corev1.PodIP{IP: peer.Addr().Unmap().String()})
}

func (w *extraWorker) Problem(ctx context.Context, withOutput bool) (string, bool) {
	pod, err := w.read(ctx)
	switch {
	case err != nil:
		return err.Error(), false
	case pod == nil:
		return "its pod was deleted", true
	}
	problem, said := podProblem(pod, time.Now())
	if withOutput && said != "" {
		quote, _ := w.p.quote(ctx, pod, said)
		problem += quote
	}
	if !isLeftOver(pod) {
		return problem, false
	}
	return cmp.Or(problem, output.Line(fmt.Sprintf("its pod is %s: %s", pod.Status.Phase, pod.Status.Message))), true
}

func (w *extraWorker) Stop(ctx context.Context) error { return w.p.deletePod(ctx, w.pod) }
