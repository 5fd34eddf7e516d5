//go:build cluster

package stories

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/tenure/tenure/internal/testing/testcluster"
)

const chart = "../../../deploy/chart"

func TestClusterChartRollsOutAndRetires(t *testing.T) {
	s := prepareOnCluster(t)
	image := testcluster.TenureImage(t)
	home := testcluster.Join(t)
	home.Secret(t, "temporal", map[string]string{"key": "not-a-real-key"})

	// Pods here share the node's ports, so the two replicas are two releases.
	for _, release := range []string{"first", "second"} {
		s.helm("install", release, chart, "--namespace", home.Namespace, "--values", s.chartValues(image, "namespaces: ["+s.namespace+"]",
			"allow: {namespaces: ["+s.cluster.Namespace+"]}\npodSecurity: privileged\nwatchResources: false"))
		t.Cleanup(func() { s.helm("uninstall", release, "--namespace", home.Namespace, "--ignore-not-found") })
	}
	t.Cleanup(func() { s.explainPods(home) })
	s.await("both replicas to pass their probes", func() error {
		list, err := home.AppsV1().Deployments(home.Namespace).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		ready := list.Items[0].Status.ReadyReplicas + list.Items[1].Status.ReadyReplicas
		return expect(ready == 2, "%d are ready", ready)
	})
	s.requireLeastPrivilege(home.Namespace, "first-tenure")

	attach := "attach: [" + attachedHPA + ", " + attachedPDB + "]"
	s.deploy(podSpec{build: "v1", settings: attach, retire: noDelays})
	s.requireRouting("v1")
	require.Equal(t, "Deployment HPA PDB", s.resources("v1"))
	pinned := s.pin("v1")

	s.startMembership()
	s.tenure(exitFailed, "apply", "--wait", "-f", s.podSpecFile(podSpec{build: "naps", flags: []string{"-naps"}, retire: noDelays}))
	require.Contains(t, s.status().Message, "of type Membership does not replay at event 4")
	s.awaitExtraPods(0)

	s.deploy(podSpec{build: "v2", settings: attach, rollout: halfAndWait, retire: noDelays})
	s.requireRouting("v1, 50% to v2")
	require.Equal(t, "v2 replays 1 of 1 open workflow", s.status().Replay.Message)
	s.awaitExtraPods(0)
	s.helm("uninstall", "first", "--namespace", home.Namespace)
	s.steer("promote")
	s.requireRouting("v2")
	s.awaitWaitingFor("v1", "1 pinned workflow")
	require.Equal(t, "v1", s.finish(pinned))
	s.awaitGone("v1")
	require.Equal(t, "v2", s.order())
	require.NotContains(t, podLogs(t, home, "app.kubernetes.io/instance=second"), "forbidden")
}

func TestClusterChartDefaultsSuitARestrictedNamespace(t *testing.T) {
	s := prepareOnCluster(t)
	_, err := s.cluster.CoreV1().Namespaces().Patch(t.Context(), s.cluster.Namespace, types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	values := s.write("values.yaml", `
image: {repository: tenure, tag: v1}
temporal: {address: "temporal:7233", tlsSecretRef: {name: client}, caSecretRef: {name: ca, key: root.pem}}
specSecretRef: {name: specs}
`, 0o600)
	rendered := s.helm("template", "tenure", chart, "--values", values, "--show-only", "templates/deployment.yaml")
	var d appsv1.Deployment
	require.NoError(t, yaml.UnmarshalStrict([]byte(rendered), &d))
	require.EqualValues(t, 2, *d.Spec.Replicas)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "tenure"}, Spec: d.Spec.Template.Spec}
	require.Subset(t, pod.Spec.Containers[0].Args, []string{
		"--tls-cert-path=/etc/tenure/tls/tls.crt", "--tls-key-path=/etc/tenure/tls/tls.key", "--tls-ca-path=/etc/tenure/ca/root.pem", "--secrets-dir=/etc/tenure/secrets",
	})
	s.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: tenure}}")
	_, err = s.cluster.CoreV1().Pods(s.cluster.Namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(t, err)
}

func TestClusterChartSharesNothingBetweenNamespaces(t *testing.T) {
	s := prepareOnCluster(t)
	const required = "image.repository=tenure,image.tag=v1,temporal.address=temporal:7233,"
	for values, want := range map[string]string{
		"temporal.namespaces={shop,pay},allow.namespaces={shop}":  "move them under teams.NAMESPACE",
		"temporal.namespaces={shop,pay},specSecretRef.name=specs": "move them under teams.NAMESPACE",
		"teams.shop.namespaces={shop},allow.namespaces={pay}":     "teams takes the place of",
		"teams.shop.namespace=shop":                               "'namespace' not allowed",
	} {
		require.Contains(t, s.awaitExit(1, s.startHelm("template", "tenure", chart, "--set", required+values)).stderr.String(), want)
	}
}

func (s *clusterStory) helm(args ...string) string {
	s.t.Helper()
	return s.awaitExit(0, s.startHelm(args...)).stdout.String()
}

func (s *clusterStory) startHelm(args ...string) *program {
	p, err := startProgram(s.dir, []string{"KUBECONFIG=" + s.cluster.Kubeconfig}, "helm", args...)
	require.NoError(s.t, err, "helm must be on the PATH")
	return p
}

// chartValues make up for a cluster with no pod network or Services, and a Temporal with no TLS.
// temporal is the inside of that mapping, and more is any other values.
func (s *clusterStory) chartValues(image, temporal, more string) string {
	s.t.Helper()
	port, err := freePort()
	require.NoError(s.t, err)
	repository, tag, _ := strings.Cut(image, ":")
	host, apiPort, _ := strings.Cut(strings.TrimPrefix(s.cluster.Config.Host, "https://"), ":")
	return s.write("values.yaml", fmt.Sprintf(`
image: {repository: %s, tag: %q}
replicas: 1
temporal: {address: %q, %s, taskQueue: %s, apiKeySecretRef: {name: temporal, key: key}}
hostNetwork: true
httpPort: %s
extraArgs: [--tls=false, "--http-address=127.0.0.1:%[6]s"]
extraEnv: [{name: KUBERNETES_SERVICE_HOST, value: %q}, {name: KUBERNETES_SERVICE_PORT, value: %q}]
%s
`, repository, tag, s.address, temporal, s.planeQueue(), port, host, apiPort, more), 0o600)
}

func (s *clusterStory) requireLeastPrivilege(home, account string) {
	workers := s.cluster.Namespace
	for what, want := range map[authorizationv1.ResourceAttributes]bool{
		{Namespace: workers, Verb: "create", Group: "apps", Resource: "deployments"}:         true,
		{Namespace: home, Verb: "create", Group: "apps", Resource: "deployments"}:            false,
		{Verb: "list", Group: "apps", Resource: "deployments"}:                               false,
		{Namespace: workers, Verb: "get", Resource: "secrets"}:                               false,
		{Namespace: home, Verb: "create", Resource: "pods"}:                                  false,
		{Namespace: workers, Verb: "create", Resource: "pods", Subresource: "exec"}:          false,
		{Namespace: "kube-system", Verb: "get", Resource: "namespaces", Name: "kube-system"}: false,
		{Verb: "list", Resource: "namespaces"}:                                               false,
	} {
		review, err := s.cluster.AuthorizationV1().SubjectAccessReviews().Create(s.t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + home + ":" + account, ResourceAttributes: &what},
		}, metav1.CreateOptions{})
		require.NoError(s.t, err)
		require.Equal(s.t, want, review.Status.Allowed, "%+v", what)
	}
}

// explainPods stands in for the log of a control plane that the story started itself.
func (s *clusterStory) explainPods(home *testcluster.Cluster) {
	if s.t.Failed() {
		s.explain()
		s.t.Logf("logs of the control plane:\n%s", podLogs(s.t, home, ""))
	}
}

func podLogs(t *testing.T, c *testcluster.Cluster, selector string) string {
	ctx, pods := context.Background(), c.CoreV1().Pods(c.Namespace)
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: selector})
	require.NoError(t, err)
	var logs strings.Builder
	for _, pod := range list.Items {
		text, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
		require.NoError(t, err, "pod %s: %+v", pod.Name, pod.Status)
		logs.Write(text)
	}
	return logs.String()
}
