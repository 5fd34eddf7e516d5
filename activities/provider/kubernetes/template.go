package kubernetes

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenure/tenure/activities/provider"
)

// The variables and paths are the Temporal Worker Controller's.
const (
	envAddress    = "TEMPORAL_ADDRESS"
	envNamespace  = "TEMPORAL_NAMESPACE"
	envDeployment = "TEMPORAL_DEPLOYMENT_NAME"
	envBuildID    = "TEMPORAL_WORKER_BUILD_ID"
	envAPIKey     = "TEMPORAL_API_KEY"
	envTLS        = "TEMPORAL_TLS"
	envTLSCert    = "TEMPORAL_TLS_CLIENT_CERT_PATH"
	envTLSKey     = "TEMPORAL_TLS_CLIENT_KEY_PATH"
	envServerName = "TEMPORAL_TLS_SERVER_NAME"

	tlsVolume = "temporal-tls"
	tlsDir    = "/etc/temporal/tls"
)

var identityVariables = []string{envNamespace, envDeployment, envBuildID}

// newDeployment returns a version's Deployment with no pod template and no replicas.
func newDeployment(v provider.Version) *appsv1.Deployment {
	d := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: v.Place, Name: deploymentName(v), Labels: labels.Merge(controllerLabels(v), labels.Set{labelSize: sizeZero})},
		Spec: appsv1.DeploymentSpec{
			Replicas:             new(int32(0)),
			Selector:             &metav1.LabelSelector{MatchLabels: labels.Merge(controllerLabels(v), labels.Set{labelVersion: versionHash(v)})},
			RevisionHistoryLimit: new(int32(1)),
			Strategy:             (*Strategy)(nil).ofDeployment(),
		},
	}
	markDeployment(d, v)
	return d
}

// shape gives a Deployment the settings. It replaces the pod template, and so
// the pods, only for a restart, to undo an edit, or if the settings that make the template
// differ from the remembered ones. So neither an adoption nor a new release restarts a pod.
func (p *Provider) shape(d *appsv1.Deployment, w provider.Workload, b *blueprint) {
	before := d.Spec.Template.DeepCopy()
	restarts := restartsOf(d)
	if len(b.raw) > 0 {
		if restarts != w.Restarts || !samePods(remembered(d), b, w.Version) || b.findEdit(d, w.Version) != "" {
			d.Spec.Template = b.podTemplate(w.Version, d.Spec.Selector.MatchLabels, p.temporalAddress)
			d.Spec.MinReadySeconds, restarts = b.MinReadySeconds, 0
			if !w.Fresh {
				keepDigests(&before.Spec, &d.Spec.Template.Spec)
			}
		}
		if b.Strategy != nil || remembered(d).Strategy != nil {
			// One that was adopted keeps its own otherwise.
			d.Spec.Strategy = b.Strategy.ofDeployment()
		}
		remember(d, b.whole)
	}
	if restarts != w.Restarts {
		addAnnotations(&d.Spec.Template, labels.Set{annotationRestarts: strconv.Itoa(w.Restarts)})
	}
	if own := readImages(w.Artifact); own.goInNow(d, before) {
		own.applyTo(&d.Spec.Template.Spec)
	}
	paceReplacement(d, before)
}

func restartsOf(d *appsv1.Deployment) int {
	restarts, _ := strconv.Atoi(d.Spec.Template.Annotations[annotationRestarts])
	return restarts
}

// paceReplacement follows an edit that may have changed the pod template.
func paceReplacement(d *appsv1.Deployment, before *corev1.PodTemplateSpec) {
	if d.UID != "" && !equality.Semantic.DeepEqual(*before, d.Spec.Template) {
		// Kubernetes would otherwise stop an old pod as soon as the new one has started,
		// even if that one crashes a moment later.
		d.Spec.MinReadySeconds = max(d.Spec.MinReadySeconds, int32(probation.Seconds()))
	}
	// Kubernetes demands a deadline above minReadySeconds. Tenure has its own.
	if least, deadline := d.Spec.MinReadySeconds, d.Spec.ProgressDeadlineSeconds; least > 0 && (deadline == nil || *deadline <= least) {
		d.Spec.ProgressDeadlineSeconds = new(least + 600)
	}
}

func samePods(old, next *blueprint, v provider.Version) bool {
	return len(old.raw) > 0 && equality.Semantic.DeepEqual(old.podTemplate(v, nil, ""), next.podTemplate(v, nil, ""))
}

// fill gives a Deployment its size. A count that an autoscaler chose stays,
// unless it is zero: a HorizontalPodAutoscaler never starts from there.
func fill(d *appsv1.Deployment, w provider.Workload, b *blueprint) {
	switch {
	case w.Resize != nil:
		d.Spec.Replicas, d.Labels[labelSize] = new(int32(w.Resize.Workers)), sizeResized //nolint:gosec // It is at most scale.max, or the count that the Deployment has had.
		return
	case b.Replicas != nil:
		d.Spec.Replicas = b.Replicas
	case replicas(d) == 0:
		least := int32(1)
		for _, a := range b.attachments {
			least = max(least, a.minimum())
		}
		d.Spec.Replicas = &least
	}
	if least := min(w.AtLeast, b.mostPods()); least > replicas(d) {
		d.Spec.Replicas = new(int32(least)) //nolint:gosec // mostPods fits.
	}
	d.Labels[labelSize] = sizeFull
	if w.Warm {
		d.Labels[labelSize] = sizeWarm
	}
}

func replicas(d *appsv1.Deployment) int {
	if d.Spec.Replicas == nil {
		return 1
	}
	return int(*d.Spec.Replicas)
}

// givenTemplate returns the template of the settings, with the names of the version's own ConfigMaps.
func (b *blueprint) givenTemplate(v provider.Version) corev1.PodTemplateSpec {
	t := *b.template.DeepCopy()
	for _, name := range configMapNames(&t.Spec) {
		*name = b.ownName(v, kindConfigMap, *name)
	}
	return t
}

func (b *blueprint) podTemplate(v provider.Version, selector labels.Set, defaultAddress string) corev1.PodTemplateSpec {
	t := b.givenTemplate(v)
	addLabels(&t, labels.Merge(controllerLabels(v), markLabels(v)))
	addLabels(&t, selector)
	addAnnotations(&t, markAnnotations(v))
	if b.MinReadySeconds > 0 {
		t.Annotations[annotationMinReady] = strconv.Itoa(int(b.MinReadySeconds))
	}
	if hash := b.configHash(); hash != "" {
		t.Annotations[annotationConfig] = hash
	}

	for i := range t.Spec.Containers {
		c := &t.Spec.Containers[i]
		own := append([]corev1.EnvVar{
			{Name: envNamespace, Value: v.Namespace}, {Name: envDeployment, Value: v.Deployment}, {Name: envBuildID, Value: v.BuildID},
		}, b.Connection.variables()...)
		if b.Connection.Address == "" && defaultAddress != "" && !hasVariable(c.Env, envAddress) {
			own = append(own, corev1.EnvVar{Name: envAddress, Value: defaultAddress})
		}
		// Tenure's come first, so that the template's can refer to them.
		c.Env = append(own, c.Env...)
		if b.Connection.TLSSecretRef != nil {
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: tlsVolume, MountPath: tlsDir, ReadOnly: true})
		}
	}
	for _, c := range containers(&t.Spec) {
		// This puts a crashed container's last output into the pod's status.
		if c.TerminationMessagePolicy == "" {
			c.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
		}
	}
	if ref := b.Connection.TLSSecretRef; ref != nil {
		t.Spec.Volumes = append(t.Spec.Volumes, corev1.Volume{
			Name: tlsVolume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: ref.Name}},
		})
	}
	return t
}

func (c Connection) variables() (env []corev1.EnvVar) {
	if c.Address != "" {
		env = append(env, corev1.EnvVar{Name: envAddress, Value: c.Address})
	}
	if c.ServerName != "" {
		env = append(env, corev1.EnvVar{Name: envServerName, Value: c.ServerName})
	}
	if ref := c.APIKeySecretRef; ref != nil {
		env = append(env, corev1.EnvVar{Name: envAPIKey, ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: ref.Name}, Key: ref.Key},
		}})
	}
	if c.TLSSecretRef != nil {
		env = append(env,
			corev1.EnvVar{Name: envTLS, Value: "true"},
			corev1.EnvVar{Name: envTLSCert, Value: tlsDir + "/" + corev1.TLSCertKey},
			corev1.EnvVar{Name: envTLSKey, Value: tlsDir + "/" + corev1.TLSPrivateKeyKey})
	}
	return env
}

func hasVariable(env []corev1.EnvVar, name string) bool {
	return slices.ContainsFunc(env, func(variable corev1.EnvVar) bool { return variable.Name == name })
}

func containers(pod *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// configMapNames returns each place where a pod names a ConfigMap.
func configMapNames(pod *corev1.PodSpec) (names []*string) {
	for _, c := range containers(pod) {
		for _, source := range c.EnvFrom {
			if source.ConfigMapRef != nil {
				names = append(names, &source.ConfigMapRef.Name)
			}
		}
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
				names = append(names, &from.ConfigMapKeyRef.Name)
			}
		}
	}
	for _, volume := range pod.Volumes {
		if volume.ConfigMap != nil {
			names = append(names, &volume.ConfigMap.Name)
		}
		if volume.Projected != nil {
			for _, source := range volume.Projected.Sources {
				if source.ConfigMap != nil {
					names = append(names, &source.ConfigMap.Name)
				}
			}
		}
	}
	return names
}
