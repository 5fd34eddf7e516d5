//go:build cluster

package kubernetes

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure/tenure/activities/provider"
)

func TestClusterEditsToWhatTheSettingsSayArePutBackAndAdditionsStay(t *testing.T) {
	r := newRig(t)
	settings := r.settings(`attach: [{apiVersion: v1, kind: ConfigMap, metadata: {name: flags}, data: {WORD: own}}]`, "",
		`envFrom: [{configMapRef: {name: flags}}], env: [{name: MODE, value: own}]`)
	r.up(settings, 1)
	validate := func() error {
		_, err := r.Validate(t.Context(), r.w.Version)
		return err
	}
	editContainer := func(edit func(*corev1.Container)) {
		require.NoError(t, onConflict(func() error {
			d, err := r.find(t.Context(), r.w.Version)
			require.NoError(t, err)
			edit(&d.Spec.Template.Spec.Containers[0])
			_, err = r.AppsV1().Deployments(r.Namespace).Update(t.Context(), d, metav1.UpdateOptions{})
			return err
		}))
	}
	requirePutBack := func(what string) {
		err := validate()
		require.True(t, provider.IsDrift(err), "%v", err)
		require.ErrorContains(t, err, what)
		r.up(settings, 1)
		require.NoError(t, validate())
	}

	editContainer(func(c *corev1.Container) { c.Env[len(c.Env)-1].Value = "edited" })
	requirePutBack("a variable of container")

	configMaps := r.CoreV1().ConfigMaps(r.Namespace)
	flags, err := configMaps.Get(t.Context(), recall(settings).attachments[0].objectName(r.w.Version), metav1.GetOptions{})
	require.NoError(t, err)
	flags.Data["WORD"] = "edited"
	_, err = configMaps.Update(t.Context(), flags, metav1.UpdateOptions{})
	require.NoError(t, err)
	requirePutBack("the data of the attached ConfigMap")

	editContainer(func(c *corev1.Container) { c.Env = append(c.Env, corev1.EnvVar{Name: "INJECTED", Value: "yes"}) })
	require.NoError(t, validate())
}
