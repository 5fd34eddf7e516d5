//go:build cluster

package stories

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure/tenure/api"
)

// poolDeployments returns a build's Deployments by pool.
func (s *clusterStory) poolDeployments(build string) map[string]appsv1.Deployment {
	s.t.Helper()
	list, err := s.cluster.AppsV1().Deployments(s.cluster.Namespace).List(s.t.Context(), buildSelector(build))
	require.NoError(s.t, err)
	byPool := map[string]appsv1.Deployment{}
	for _, d := range list.Items {
		byPool[d.Labels["tenure/pool"]] = d
	}
	return byPool
}

func (s *clusterStory) heavyTemplate() string {
	return fmt.Sprintf(`{spec: {hostNetwork: true, containers: [{name: worker, image: %q, args: [-queue, %s, -only-activities]}]}}`, s.image, s.heavyQueue())
}

func TestClusterPoolsRollOutSleepAndRetireAsOneVersion(t *testing.T) {
	s := beginOnCluster(t)
	pooled := func(build, heavy string) podSpec {
		return podSpec{build: build, scale: sleepsSoon, retire: noDelays, flags: []string{"-sign-on", s.heavyQueue()}, settings: fmt.Sprintf(
			`attach: [%s], pools: {flows: {taskQueues: [%s]}, heavy: {taskQueues: [%s], template: %s, attach: [], %s}}`, attachedPDB, s.queue, s.heavyQueue(), s.heavyTemplate(), heavy)}
	}
	s.deploy(pooled("v1", "replicas: 1"))
	before := s.podUIDs("v1")
	s.deploy(pooled("v1", "scale: {min: 2, max: 4}, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}}"))
	require.Len(t, s.podUIDs("v1"), 3)
	require.Subset(t, s.podUIDs("v1"), before)
	heavy := s.poolDeployments("v1")["heavy"]
	require.Equal(t, "50%", heavy.Spec.Strategy.RollingUpdate.MaxUnavailable.String())
	budgets, err := s.cluster.PolicyV1().PodDisruptionBudgets(s.cluster.Namespace).List(t.Context(), buildSelector("v1"))
	require.NoError(t, err)
	require.Len(t, budgets.Items, 1)
	require.Equal(t, s.poolDeployments("v1")["flows"].Spec.Selector, budgets.Items[0].Spec.Selector)

	order := s.open("v1")
	s.deploy(pooled("v2", "scale: {max: 4}"))
	require.EqualValues(t, 2, *s.poolDeployments("v2")["heavy"].Spec.Replicas, "it takes over as many pods as served its queue")
	s.awaitAsleep("v1")
	require.NoError(t, s.cluster.AppsV1().Deployments(s.cluster.Namespace).Delete(t.Context(), heavy.Name, metav1.DeleteOptions{}))
	require.Equal(t, "v1", s.finish(order))
	s.awaitGone("v1")
}

func TestClusterAdoptsWorkerGroupsAsPools(t *testing.T) {
	s := prepareOnCluster(t)
	s.name = s.cluster.Namespace + "/orders"
	s.serve()
	flows := fmt.Sprintf(`{spec: {hostNetwork: true, containers: [{name: worker, image: %q, args: [-queue, %s, -sign-on, %s]}]}}`, s.image, s.queue, s.heavyQueue())
	variables := fmt.Sprintf(`name: worker, env: [{name: TEMPORAL_ADDRESS, value: %q}, {name: TEMPORAL_NAMESPACE, value: %s}, {name: TEMPORAL_DEPLOYMENT_NAME, value: %s}, {name: TEMPORAL_WORKER_BUILD_ID, value: v1}]`,
		s.address, s.namespace, s.name)
	for group, template := range map[string]string{"flows": flows, "heavy": s.heavyTemplate()} {
		labels := "{temporal.io/deployment-name: orders, temporal.io/build-id: v1, temporal.io/worker-group: " + group + "}"
		s.create(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: orders-%s-v1, labels: %s}, spec: {replicas: 1, selector: {matchLabels: %[2]s}, template: {metadata: {labels: %[2]s}, %s}}`,
			group, labels, strings.Replace(template[1:], "name: worker", variables, 1)))
	}
	s.create(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: scaler-v1, labels: {temporal.io/deployment-name: orders, temporal.io/build-id: v1}},
		spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: orders-heavy-v1}, minReplicas: 1, maxReplicas: 3}}`)
	s.awaitVersion("v1", inactive)
	s.await("both groups to run", func() error { return expect(len(s.podUIDs("v1")) == 2, "they do not") })
	s.setCurrent("v1")
	pods, order := s.podUIDs("v1"), s.open("v1")

	imported := s.tenure(exitDone, "import", "--k8s-namespace", s.cluster.Namespace, "-o", "text", "-f", s.write("manifests.yaml", fmt.Sprintf(`
{apiVersion: temporal.io/v1alpha1, kind: Connection, metadata: {name: temporal}, spec: {hostPort: %q}}
---
apiVersion: temporal.io/v1alpha1
kind: WorkerDeployment
metadata: {name: orders}
spec:
  workerOptions: {connectionRef: {name: temporal}, temporalNamespace: %s}
  rollout: {strategy: AllAtOnce}
  sunset: {scaledownDelay: 0s, deleteDelay: 0s}
  workerGroups: [{name: flows, deployment: {replicas: 1, template: %s}}, {name: heavy, deployment: {template: %s}}]
---
{apiVersion: temporal.io/v1alpha1, kind: WorkerResourceTemplate, metadata: {name: scaler}, spec: {workerDeploymentRef: {name: orders}, workerGroups: [heavy], template: %s}}
`, s.address, s.namespace, flows, s.heavyTemplate(), attachedHPA), 0o600)).stdout.String()
	file := s.write("orders.yaml", strings.Replace(imported, "rollout:\n", "rollout:\n  bake: 0s\n", 1), 0o600)
	adopted := s.tenure(exitDone, "adopt", "-f", file, "--kubeconfig", s.cluster.Kubeconfig, "--wait")
	require.NotContains(t, adopted.stderr.String(), "differ")
	require.False(t, decode[api.Receipt](s.story, s.tenure(exitDone, "apply", "-f", file, "--build-id", "v1")).Changed)
	require.Equal(t, "orders-heavy-v1", s.autoscalers("v1")[0].OwnerReferences[0].Name)

	s.tenure(exitDone, "apply", "-f", file, "--build-id", "v2", "--wait")
	require.Equal(t, pods, s.podUIDs("v1"))
	require.Len(t, versionIn(s.status(), "v1").Pools, 2)
	require.Equal(t, "v1", s.finish(order))
	s.awaitGone("v1")
}
