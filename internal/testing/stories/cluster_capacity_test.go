//go:build cluster

package stories

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	deploymentpb "go.temporal.io/api/deployment/v1"
	"go.temporal.io/api/workflowservice/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure/tenure/api"
)

func TestClusterDrainingVersionSleepsAndWakes(t *testing.T) {
	s := beginOnCluster(t)
	s.deploy(podSpec{build: "v1", settings: "replicas: 2"})
	order := s.open("v1")
	s.deploy(podSpec{build: "v2", scale: sleepsSoon})
	s.awaitAsleep("v1")
	s.await("the pods to go", func() error { return expect(len(s.cluster.Pods(t, "v1")) == 0, "some are left") })
	require.Equal(t, "v1", s.finish(order))
	s.steer("rollback")
	require.EqualValues(t, 2, *s.kubeDeployment("v1").Spec.Replicas)
}

func TestClusterBuildHasThePodsOfTheLastBeforeItHasItsTraffic(t *testing.T) {
	s := beginOnCluster(t)
	s.deploy(podSpec{build: "v1", settings: "replicas: 3"})
	s.deploy(podSpec{build: "v2", settings: "attach: [" + attachedHPA + "]", rollout: halfAndWait})
	require.EqualValues(t, 2, *s.autoscalers("v2")[0].Spec.MinReplicas)
	require.Len(t, s.podUIDs("v2"), 2)
	s.steer("promote")
	require.Len(t, s.podUIDs("v2"), 3)
	s.command("delete", "--orphan", "--wait")
	require.EqualValues(t, 1, *s.autoscalers("v2")[0].Spec.MinReplicas)
}

func TestClusterTrafficWaitsAtTheShareThatItsPodsCanCarry(t *testing.T) {
	s := beginOnCluster(t)
	s.deploy(podSpec{build: "v1", settings: "replicas: 2"})
	quota := s.create(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: room}, spec: {hard: {pods: "3"}}}`)
	s.tenure(exitDone, "apply", "-f", s.podSpecFile(podSpec{build: "v2", scale: "max: 5"}))
	status := s.awaitStatus("half of the traffic to move", func(status api.Status) bool { return status.Percent == 50 })
	require.Equal(t, []any{api.ReasonWaitingForCapacity, ""}, []any{status.Reason, versionIn(status, "v2").Marked})
	require.Contains(t, status.Message, "quota")
	s.remove(quota)
	// Kubernetes would try again by itself, after a pause that has grown meanwhile.
	s.command("restart")
	s.awaitStatus("the rest to follow", func(status api.Status) bool { return status.Current == "v2" })
}

func TestClusterBacklogBringsUpAVersionThatItsAutoscalerLeavesAtZero(t *testing.T) {
	s := prepareOnCluster(t)
	s.cluster.ScaledObjects(t)
	s.serveFlags = append(s.serveFlags, "--allow-kind", "ScaledObject")
	s.serve()
	s.deploy(podSpec{build: "v1", settings: `attach: [{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, spec: {scaleTargetRef: {}, minReplicaCount: 0, triggers: []}}]`})
	order := s.open("v1")
	s.deploy(podSpec{build: "v2"})
	s.await("the autoscaler to have the count", func() error {
		return expect(s.kubeDeployment("v1").Labels["tenure/size"] == "full", "it is kept warm")
	})
	s.ask("the order's first task to leave the queue's rates", func(ctx context.Context, service workflowservice.WorkflowServiceClient) error {
		resp, err := service.DescribeWorkerDeploymentVersion(ctx, &workflowservice.DescribeWorkerDeploymentVersionRequest{
			Namespace: s.namespace, DeploymentVersion: &deploymentpb.WorkerDeploymentVersion{DeploymentName: s.name, BuildId: "v1"}, ReportTaskQueueStats: true,
		})
		return expect(err == nil && resp.GetVersionTaskQueues()[0].GetStats().GetTasksDispatchRate() == 0, "it has not, or %v", err)
	})
	// No KEDA runs. This is all that one does which cannot see a version's backlog.
	_, err := s.cluster.AppsV1().Deployments(s.cluster.Namespace).Patch(t.Context(), s.kubeDeployment("v1").Name, types.MergePatchType, []byte(`{"spec": {"replicas": 0}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	s.awaitStatus("Tenure to accept the zero", func(status api.Status) bool { return versionIn(status, "v1").Workers.Desired == 0 })
	s.await("the pod to go", func() error { return expect(len(s.cluster.Pods(t, "v1")) == 0, "it is left") })
	require.Equal(t, "v1", s.finish(order))
}
