//go:build cluster

// Package testcluster is for tests that need a real Kubernetes cluster. They are
// built only with the tag "cluster", and use only the cluster that KUBECONFIG names.
//
// TENURE_TEST_LOAD_IMAGE may name a program that is run in the checkout's root with a Go
// package and an image's name, builds that image with ko, and makes it available to the
// cluster's nodes. The default is `.ci/cluster.sh load-image`.
package testcluster

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Cluster is an administrator's view of the cluster, with one test's namespace.
type Cluster struct {
	*kubernetes.Clientset
	Dynamic    dynamic.Interface
	Config     *rest.Config
	Kubeconfig string
	Namespace  string
}

// Join makes a namespace, which is deleted when the test ends.
func Join(t *testing.T) *Cluster {
	t.Helper()
	c := &Cluster{Kubeconfig: os.Getenv("KUBECONFIG")}
	require.NotEmpty(t, c.Kubeconfig, "set KUBECONFIG to the file of a cluster that tests may use; `.ci/cluster.sh up` starts one")
	var err error
	c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	require.NoError(t, err)
	c.Config.QPS, c.Config.Burst = 200, 400
	c.Clientset, c.Dynamic = kubernetes.NewForConfigOrDie(c.Config), dynamic.NewForConfigOrDie(c.Config)

	namespace, err := c.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "tenure-test-"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	c.Namespace = namespace.Name
	t.Cleanup(func() {
		ctx := context.Background()
		require.NoError(t, c.CoreV1().Namespaces().Delete(ctx, c.Namespace, metav1.DeleteOptions{}))
		// Kubernetes would get to the pods only after a while.
		require.NoError(t, c.CoreV1().Pods(c.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	return c
}

// Pods lists the namespace's pods of one build, terminating ones too.
func (c *Cluster) Pods(t *testing.T, build string) []corev1.Pod {
	t.Helper()
	list, err := c.CoreV1().Pods(c.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "temporal.io/build-id=" + build})
	require.NoError(t, err)
	return list.Items
}

// Secret makes a Secret in the namespace.
func (c *Cluster) Secret(t *testing.T, name string, data map[string]string) {
	t.Helper()
	_, err := c.CoreV1().Secrets(c.Namespace).Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: data}, metav1.CreateOptions{})
	require.NoError(t, err)
}
