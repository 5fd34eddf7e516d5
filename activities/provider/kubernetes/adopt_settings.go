package kubernetes

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// strayKeys are labels and annotations on a live pod template that its author did not write.
var strayKeys = []string{
	labelDeploymentName, labelBuildID, labelWorkerGroup,
	"temporal.io/connection-spec-hash", "temporal.io/pod-template-spec-hash", "kubectl.kubernetes.io/restartedAt",
}

// settings returns what would rebuild the version as it runs.
func (each *adoptee) settings(spec *blueprint) Settings {
	d := each.deployment
	s := Settings{Namespace: d.Namespace, Replicas: spec.Replicas, Strategy: spec.Strategy, MinReadySeconds: d.Spec.MinReadySeconds, Attach: each.attach(spec)}
	if s.Replicas != nil && replicas(d) > 0 {
		s.Replicas = d.Spec.Replicas
	}
	s.Template, s.Connection = unrender(d.Spec.Template)
	if own := each.own(); own.Template != nil {
		s.Template, s.Connection, s.MinReadySeconds = own.Template, own.Connection, own.MinReadySeconds
	}
	return s
}

// asPool returns a pool's own settings, with the queues and the policy that the spec gives it.
func asPool(s Settings, spec Pool) Pool {
	pool := Pool{TaskQueues: spec.TaskQueues, Scale: spec.Scale, Replicas: s.Replicas, Strategy: s.Strategy, Template: s.Template, Attach: s.Attach, Connection: s.Connection}
	if s.MinReadySeconds != 0 {
		pool.MinReadySeconds = &s.MinReadySeconds
	}
	if spec.Scale.HasRange() {
		pool.Replicas = nil
	}
	return pool
}

// own returns the version's settings if Tenure made its pods and then was told to
// let go. Otherwise they are empty.
func (each *adoptee) own() *blueprint {
	if each.deployment.Spec.Template.Labels[labelVersion] == "" {
		return &blueprint{}
	}
	return remembered(each.deployment)
}

// attach returns the spec's attachments, since the controller too gives all versions
// the same. The exception is a ConfigMap that the pods read: a version that has its own
// copy keeps that, and one that reads a shared ConfigMap goes on reading it.
func (each *adoptee) attach(spec *blueprint) (manifests []json.RawMessage) {
	own := each.own().readByPods()
	for _, item := range spec.attachments {
		if i := slices.IndexFunc(own, func(a attachment) bool { return a.is(item.kind.GroupKind(), item.name) }); i >= 0 {
			manifests = append(manifests, own[i].text)
			own = slices.Delete(own, i, i+1)
		} else if !each.reads(item.kind.GroupKind(), item.name) {
			manifests = append(manifests, item.text)
		}
	}
	for _, item := range own {
		manifests = append(manifests, item.text)
	}
	return manifests
}

// reads reports whether the version's pods read a ConfigMap of that name, be it their own or a shared one.
func (each *adoptee) reads(kind schema.GroupKind, name string) bool {
	pod := &each.deployment.Spec.Template.Spec
	if own := each.own(); own.Template != nil {
		pod = &own.template.Spec
	}
	return kind == kindConfigMap && slices.ContainsFunc(configMapNames(pod), func(read *string) bool { return *read == name })
}

// preferSpec gives the current version the spec's own words wherever they mean
// what is running, so that applying the spec under this build id is no change. It returns the fields that differ.
func (a *Adoption) preferSpec(ctx context.Context, each *adoptee, live *Settings) (differ []string, _ error) {
	spec := each.spec
	if spec.Template == nil {
		// The spec has no such pool.
		return nil, nil
	}
	// Only the API server knows the defaults that the live template has been given.
	draft := each.deployment.DeepCopy()
	draft.ResourceVersion = ""
	draft.Spec.Template = spec.podTemplate(each.version, draft.Spec.Selector.MatchLabels, "")
	draft, err := a.provider.apps.Deployments(draft.Namespace).Update(ctx, draft, dryRun.update())
	if err != nil {
		return nil, fmt.Errorf("cannot try the spec's template on Deployment %s: %w", each.deployment.Name, err)
	}
	template, connection := unrender(draft.Spec.Template)
	liveTemplate, liveConnection := unrender(each.deployment.Spec.Template)

	for _, field := range []struct {
		name   string
		same   bool
		prefer func()
	}{
		{"template", bytes.Equal(template, liveTemplate), func() { live.Template = spec.Template }},
		{"connection", reflect.DeepEqual(connection, liveConnection), func() { live.Connection = spec.Connection }},
		{"attach", maps.Equal(spec.configMaps(), each.own().configMaps()), func() {}},
		{"replicas", reflect.DeepEqual(spec.Replicas, live.Replicas), func() {}},
		{"minReadySeconds", spec.MinReadySeconds == live.MinReadySeconds, func() {}},
	} {
		if field.same {
			field.prefer()
		} else {
			differ = append(differ, strings.TrimPrefix(each.version.Pool+"."+field.name, "."))
		}
	}
	return differ, nil
}

// unrender takes out of a live pod template all that the controller or Tenure put in.
func unrender(live corev1.PodTemplateSpec) (json.RawMessage, Connection) {
	t := live.DeepCopy()
	pod := &t.Spec
	c := connectionOf(pod)
	isStray := func(key, _ string) bool { return slices.Contains(strayKeys, key) || strings.HasPrefix(key, markPrefix) }
	maps.DeleteFunc(t.Labels, isStray)
	maps.DeleteFunc(t.Annotations, isStray)
	isTLS := func(volume string) bool { return c.TLSSecretRef != nil && volume == tlsVolume }
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return isTLS(v.Name) })
	for i := range pod.Containers {
		container := &pod.Containers[i]
		container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return isTLS(m.Name) })
		container.Env = slices.DeleteFunc(container.Env, func(variable corev1.EnvVar) bool {
			return slices.Contains(identityVariables, variable.Name) || hasVariable(c.variables(), variable.Name)
		})
	}
	for _, container := range containers(pod) {
		container.TerminationMessagePolicy = ""
	}
	// What the API server sent as JSON has a JSON form.
	text, _ := json.Marshal(t)
	return text, c
}

// connectionOf takes only what every container has, so that a rebuild gives none
// of them a credential that it lacked.
func connectionOf(pod *corev1.PodSpec) (c Connection) {
	if c.Address = common(pod, envAddress).Value; c.Address == "" {
		return c
	}
	c.ServerName = common(pod, envServerName).Value
	i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == tlsVolume && v.Secret != nil })
	if i >= 0 && common(pod, envTLSCert).Value == tlsDir+"/"+corev1.TLSCertKey {
		c.TLSSecretRef = &SecretRef{Name: pod.Volumes[i].Secret.SecretName}
	} else if from := common(pod, envAPIKey).ValueFrom; from != nil && from.SecretKeyRef != nil {
		c.APIKeySecretRef = &SecretKeyRef{Name: from.SecretKeyRef.Name, Key: from.SecretKeyRef.Key}
	}
	return c
}

// common returns a variable if it is the same in every container. Of two with one
// name in a container, the later counts.
func common(pod *corev1.PodSpec, name string) (found corev1.EnvVar) {
	for i, container := range pod.Containers {
		var last corev1.EnvVar
		for _, variable := range container.Env {
			if variable.Name == name {
				last = variable
			}
		}
		if i > 0 && !reflect.DeepEqual(last, found) {
			return corev1.EnvVar{}
		}
		found = last
	}
	return found
}
