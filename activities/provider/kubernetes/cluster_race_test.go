//go:build cluster

package kubernetes

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure/tenure/activities/provider"
)

func TestClusterDeleteLosesToAScaleUp(t *testing.T) {
	r := newRig(t)
	r.up(r.settings("attach: ["+somePDB+"]", "", ""), 1)
	r.down()
	r.interrupt(http.MethodDelete, func() { r.edit(`{"spec": {"replicas": 1}}`) })
	require.ErrorContains(t, r.remove(), "still has workers")
	r.await(1, 1, 1)
	require.Equal(t, []string{"PDB"}, r.attachments())
}

func TestClusterSlowScaleDownLosesToALaterWrite(t *testing.T) {
	t.Parallel()
	for _, method := range []string{http.MethodPut, http.MethodDelete} {
		t.Run(method, func(t *testing.T) {
			r := newRig(t)
			r.up(r.settings("attach: ["+someHPA+"]", "", ""), 2)
			r.interrupt(method, func() { assert.NoError(t, r.send(provider.Full, nil)) })
			require.ErrorContains(t, r.send(provider.Zero, nil), "skipped the outdated update")
			require.Equal(t, 2, r.compute(t).Desired)
			require.Equal(t, []string{"HPA"}, r.attachments())
		})
	}
}

func TestClusterDeploymentThatLosesItsMarkMidWriteIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.up(r.settings("", "", ""), 1)
	r.interrupt(http.MethodPut, func() { r.edit(`{"metadata": {"labels": {"tenure/version": null}}}`) })
	require.ErrorContains(t, r.send(provider.Zero, nil), "removed Tenure's labels")
	require.Equal(t, 1, replicas(r.deployment()))
	_, err := r.Validate(t.Context(), r.w.Version)
	require.ErrorContains(t, err, "exists without Tenure's mark")
}

func TestClusterPodsCountAfterTheirDeploymentIsDeleted(t *testing.T) {
	r := newRig(t)
	r.up(r.settings("attach: ["+somePDB+"]", "", ""), 1)
	pod := r.Pods(t, "v1")[0].Name
	setFinalizers := func(list string) {
		_, err := r.CoreV1().Pods(r.Namespace).Patch(context.Background(), pod, types.MergePatchType, []byte(`{"metadata": {"finalizers": `+list+`}}`), metav1.PatchOptions{})
		require.NoError(t, err)
	}
	setFinalizers(`["example.com/hold"]`)
	defer setFinalizers(`[]`)
	require.NoError(t, r.AppsV1().Deployments(r.Namespace).Delete(t.Context(), r.deployment().Name, metav1.DeleteOptions{}))
	r.eventually(func(c *assert.CollectT) { require.NotNil(c, r.Pods(t, "v1")[0].DeletionTimestamp) })
	r.await(0, 1, 0)
	require.ErrorContains(t, r.remove(), "still has workers")
	r.eventually(func(c *assert.CollectT) { require.Empty(c, r.attachments(), "Kubernetes collects the attachments") })
}

func TestClusterCopyOfADeploymentStopsWritesAndNotReads(t *testing.T) {
	r := newRig(t)
	r.up(r.settings("", "", ""), 1)
	d := r.deployment()
	d.ObjectMeta = metav1.ObjectMeta{Name: "the-copy", Labels: d.Labels, Annotations: d.Annotations}
	d.Spec.Replicas = new(int32(0))
	_, err := r.AppsV1().Deployments(r.Namespace).Create(t.Context(), d, metav1.CreateOptions{})
	require.NoError(t, err)

	require.Contains(t, r.compute(t).Problem, "the-copy carry this version's mark")
	require.ErrorContains(t, r.send(provider.Zero, nil), "the-copy carry this version's mark")
	require.Equal(t, 1, r.compute(t).Ready)
}

func TestClusterBadCredentialsCostNoWorkerAndDoNotCountAsReady(t *testing.T) {
	r := newRig(t)
	r.up(r.settings("", "", ""), 1)
	first := r.podUIDs()[0]

	require.NoError(t, r.send(provider.Full, r.settings(`connection: {address: "127.0.0.1:7233", apiKeySecretRef: {name: late, key: key}}`, "", "")))
	r.awaitProblem(`secret "late" not found`)
	r.await(2, 2, 1)
	require.Contains(t, r.podUIDs(), first)
	note, err := r.Validate(t.Context(), r.w.Version)
	require.NoError(t, err)
	require.Contains(t, note, `secret "late" not found`)

	r.Secret(t, "late", map[string]string{"key": "k"})
	r.await(1, 1, 1)
	require.NotContains(t, r.podUIDs(), first)
}
