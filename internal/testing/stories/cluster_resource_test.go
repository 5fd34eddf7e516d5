//go:build cluster

package stories

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/tenure/tenure/internal/testing/testcluster"
)

func TestClusterTwoTeamsDeployWithOnlyKubectl(t *testing.T) {
	first, second := twoTeams(t)
	home := testcluster.Join(t)
	home.Secret(t, "temporal", map[string]string{"key": "platform"})
	shop := &clusterStory{story: first, cluster: testcluster.Join(t), image: testcluster.WorkerImage(t)}
	pay := &clusterStory{story: second, cluster: testcluster.Join(t), image: shop.image}
	both := []*clusterStory{shop, pay}
	plane := installForTeams(t, home, shop, pay)

	// With no control plane, nothing may take the resource for ready.
	for _, s := range both {
		s.name = s.cluster.Namespace + "/orders"
		s.applyResource(podSpec{build: "v1"}, "")
		s.requireJudged(s.resource(), kstatus.InProgressStatus, "Progressing")
	}
	plane.install(1)
	for _, s := range both {
		s.kubectl("wait", "workerrollout/orders", "--for=condition=Ready", "--timeout="+patience.String())
		s.awaitJudged("Current", kstatus.CurrentStatus, "Healthy")
		require.Equal(t, "v1", s.order())
		s.applyResource(podSpec{build: "bad", flags: []string{"-crash", "no database"}, rollout: "deadline: 8s"}, "")
	}
	plane.kill()
	for _, s := range both {
		require.Contains(t, s.awaitJudged("DeadlineExceeded", kstatus.FailedStatus, "Degraded"), "bad")
		s.requireRouting("v1")
		s.applyResource(podSpec{build: "v2", rollout: halfAndWait}, "")
	}
	for _, s := range both {
		s.awaitJudged("Approval", kstatus.InProgressStatus, "Suspended")
		require.Regexp(t, `PHASE +CURRENT +TARGET +PERCENT .*\norders +AwaitingPromotion +v1 +v2 +50 `, s.kubectl("get", "workerrollouts"))
	}
	shop.kubectl("annotate", "workerrollout/orders", "tenure.dev/command=promote")
	pay.runArgoAction("promote")
	plane.kill()
	for _, s := range both {
		s.awaitJudged("Current", kstatus.CurrentStatus, "Healthy")
		s.requireRouting("v2")
		events := s.kubectl("get", "events", "--field-selector", "involvedObject.kind=WorkerRollout", "-o", "custom-columns=:reason,:message")
		for _, once := range []string{"the rollout of v1 has started", "the rollout of bad has started", "the rollout of v2 has started", "promote by WorkerRollout", "routed all traffic to v2"} {
			require.Equal(t, 1, strings.Count(events, once), "%q in:\n%s", once, events)
		}
		d := s.kubeDeployment("v2")
		require.Empty(t, d.OwnerReferences)
		require.Equal(t, s.resource().GetAnnotations()["argocd.argoproj.io/tracking-id"], d.Annotations["argocd.argoproj.io/tracking-id"])
		require.Equal(t, "Prune=false,Delete=false", d.Annotations["argocd.argoproj.io/sync-options"])
	}

	// Neither a resource nor a spec reaches the other team, or the control plane's own namespace.
	shop.applyResource(podSpec{build: "v3", settings: "namespace: " + pay.cluster.Namespace}, "")
	require.Contains(t, shop.awaitJudged("InvalidSpec", kstatus.FailedStatus, "Degraded"), "its own namespace")
	shop.applyResource(podSpec{build: "v3"}, "temporalNamespace: pay")
	shop.awaitJudged("NotGranted", kstatus.FailedStatus, "Degraded")
	for _, other := range []*testcluster.Cluster{pay.cluster, home} {
		trespasser := &clusterStory{story: shop.story, cluster: other, image: shop.image}
		require.Contains(t, shop.tenure(exitBadCall, "apply", "-f", trespasser.podSpecFile(podSpec{build: "v3"})).stderr.String(), "--allow-k8s-namespace")
	}
	require.Empty(t, shop.resources("v3"))

	// Uninstalling deletes nothing, and a deletion waits for the next install and then for open work.
	pods, pinned := shop.podUIDs("v2"), shop.open("v2")
	plane.uninstall()
	require.Nil(t, shop.resource().GetDeletionTimestamp())
	shop.kubectl("delete", "workerrollout/orders", "--cascade=foreground", "--wait=false")
	pay.kubectl("delete", "workerrollout/orders", "--wait=false")
	plane.install(1)
	shop.awaitJudged("OpenWorkflows", kstatus.TerminatingStatus, "Progressing")
	require.Equal(t, pods, shop.podUIDs("v2"))
	require.Equal(t, "v2", shop.finish(pinned))
	for _, s := range both {
		s.kubectl("wait", "workerrollout/orders", "--for=delete", "--timeout="+patience.String())
		require.Empty(t, s.resources("v2"))
	}
}

// release is the chart, as a user installs it who has rights in three namespaces only.
type release struct {
	s      *clusterStory
	home   *testcluster.Cluster
	values string
}

// installForTeams installs the chart with no replica.
func installForTeams(t *testing.T, home *testcluster.Cluster, shop, pay *clusterStory) release {
	image := testcluster.TenureImage(t)
	r := release{shop, home, shop.chartValues(image, "controlNamespace: "+controlNamespace, fmt.Sprintf(
		"podSecurity: privileged\nteams: {shop: {namespaces: [%s]}, pay: {namespaces: [%s]}}", shop.cluster.Namespace, pay.cluster.Namespace))}
	// An administrator's install brings the definition, which outlasts it.
	shop.helm("install", "definition", chart, "--namespace", home.Namespace, "--values", r.values, "--set", "replicas=0")
	shop.helm("uninstall", "definition", "--namespace", home.Namespace)

	everything := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}
	shop.letUser("installer", home.Namespace, everything)
	for _, s := range []*clusterStory{shop, pay} {
		s.letUser("installer", s.cluster.Namespace, everything)
		s.letUser(s.cluster.Namespace, s.cluster.Namespace,
			rbacv1.PolicyRule{APIGroups: []string{"tenure.dev"}, Resources: []string{"workerrollouts"}, Verbs: []string{"*"}},
			rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"list"}})
		s.await("the resource to be served", func() error {
			p := s.startKubectl("get", "workerrollouts")
			return expect(s.exitCode(p) == 0, "%s", &p.stderr)
		})
		t.Cleanup(func() {
			// A finalizer would keep the namespace of a story that failed.
			s.exitCode(s.startKubectl("patch", "workerrollout/orders", "--type", "merge", "--patch", `{"metadata": {"finalizers": null}}`))
		})
	}
	r.install(0)
	t.Cleanup(r.uninstall)
	t.Cleanup(func() { shop.explainPods(home) })
	return r
}

func (r release) install(replicas int) {
	r.s.helm("upgrade", "--install", "tenure", chart, "--namespace", r.home.Namespace, "--kube-as-user", "installer", "--values", r.values, "--set", fmt.Sprint("replicas=", replicas))
}

func (r release) uninstall() {
	r.s.helm("uninstall", "tenure", "--namespace", r.home.Namespace, "--kube-as-user", "installer", "--ignore-not-found")
	r.s.await("the control plane to be gone", func() error {
		pods, err := r.home.CoreV1().Pods(r.home.Namespace).List(context.Background(), metav1.ListOptions{})
		return expect(err == nil && len(pods.Items) == 0, "it has pods, or they cannot be listed: %v", err)
	})
}

// kill gives the control plane no time to finish anything. Its Deployment starts another.
func (r release) kill() {
	require.NoError(r.s.t, r.home.CoreV1().Pods(r.home.Namespace).DeleteCollection(r.s.t.Context(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{}))
}
