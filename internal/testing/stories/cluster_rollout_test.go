//go:build cluster

package stories

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenure/tenure/api"
)

// failRollout applies a spec that must fail, and returns the status.
func (s *clusterStory) failRollout(sp podSpec) api.Status {
	s.t.Helper()
	status := decode[api.Status](s.story, s.tenure(exitFailed, "apply", "--wait", "-f", s.podSpecFile(sp)))
	require.Equal(s.t, api.PhaseFailed, status.Phase)
	return status
}

func TestClusterBuildThatCannotStartFailsWithTheCause(t *testing.T) {
	s := beginOnCluster(t)
	emptyRegistry := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(emptyRegistry.Close)
	missing := emptyRegistry.Listener.Addr().String() + "/orders:v1"
	for _, test := range []struct {
		podSpec
		cause string
	}{
		{podSpec{build: "crashing", flags: []string{"-crash", "no such table: orders"}}, "exit status 3: no such table: orders"},
		{podSpec{build: "missing", image: missing}, "cannot pull image " + missing + ": "},
	} {
		s.tenure(exitDone, "apply", "-f", s.podSpecFile(test.podSpec))
		s.awaitMessage(test.cause)
		test.rollout = "deadline: 1s"
		status := s.failRollout(test.podSpec)
		require.Equal(t, api.ReasonDeadlineExceeded, status.Reason)
		require.Contains(t, status.Message, test.cause)
	}

	status := s.failRollout(podSpec{build: "rejected", pod: "restartPolicy: Never"})
	require.Equal(t, api.ReasonComputeRejected, status.Reason)
	require.Contains(t, status.Message, `spec.template.spec.restartPolicy: Unsupported value: "Never"`)
	for _, build := range []string{"crashing", "missing", "rejected"} {
		s.awaitGone(build)
	}
	s.requireRouted()
}

func TestClusterSpecsThatAreRefusedAndBuildIDsThatAreDerived(t *testing.T) {
	s := beginOnCluster(t)
	for want, sp := range map[string]podSpec{
		"the count can have only one owner":                   {build: "v1", settings: "replicas: 2, attach: [" + attachedHPA + "]"},
		`image "orders:latest" can point to other code later`: {image: "orders:latest"},
		`containers[0].resorces: unknown field; did you me`:   {build: "v1", container: "resorces: {}"},
	} {
		require.Contains(t, s.tenure(exitBadCall, "apply", "-f", s.podSpecFile(sp)).stderr.String(), want)
	}
	for want, sp := range map[string]podSpec{
		"--allow-service-account": {build: "v1", pod: "serviceAccountName: tenure"},
		"--allow-kind ConfigMap":  {build: "v1", settings: "attach: [{apiVersion: v1, kind: ConfigMap}]"},
	} {
		require.Contains(t, s.tenure(exitBadCall, "apply", "-f", s.podSpecFile(sp)).stderr.String(), want)
	}
	require.Empty(t, s.resources("v1"))

	warning := s.tenure(exitDone, "apply", "--dry-run", "-f", s.podSpecFile(podSpec{build: "v1", image: "orders:latest"})).stderr.String()
	require.Contains(t, warning, "a restart can change the code")

	status := decode[api.Status](s.story, s.tenure(exitDone, "apply", "--wait", "-f", s.podSpecFile(podSpec{image: "orders"}), "--image", s.image))
	require.Regexp(t, "^"+regexp.MustCompile(`[^:]*$`).FindString(s.image)+"-[0-9a-f]{10}$", status.Current)
	require.Equal(t, status.Current, s.order())
}

func TestClusterDeploymentWithOurNameAndNoMarkIsNeverTouched(t *testing.T) {
	s := beginOnCluster(t)
	// The name holds a hash, so the way to learn it is to have Tenure use it once.
	s.tenure(exitDone, "apply", "-f", s.podSpecFile(podSpec{build: "v1", rollout: manual}))
	s.await("a Deployment", func() error { return expect(s.kubeDeployment("v1") != nil, "there is none") })
	theirs := s.kubeDeployment("v1")
	s.command("delete", "--wait")

	own := map[string]string{"temporal.io/deployment-name": s.name, "temporal.io/build-id": "v1"}
	theirs.ObjectMeta = metav1.ObjectMeta{Name: theirs.Name, Labels: own}
	theirs.Spec.Selector.MatchLabels, theirs.Spec.Template.ObjectMeta = own, metav1.ObjectMeta{Labels: own}
	theirs.Spec.Replicas, theirs.Spec.Template.Spec.Containers[0].Args = new(int32(1)), nil
	theirs, err := s.cluster.AppsV1().Deployments(s.cluster.Namespace).Create(t.Context(), theirs, metav1.CreateOptions{FieldManager: person})
	require.NoError(t, err)

	status := s.failRollout(podSpec{build: "v1"})
	require.Contains(t, status.Message, "Deployment "+s.cluster.Namespace+"/"+theirs.Name+" exists without Tenure's mark")
	s.command("delete", "--wait")

	after := s.kubeDeployment("v1")
	require.Equal(t, theirs.UID, after.UID)
	require.Equal(t, theirs.Spec, after.Spec)
	require.Equal(t, own, after.Labels)
	require.False(t, slices.ContainsFunc(after.ManagedFields, func(write metav1.ManagedFieldsEntry) bool { return write.Manager == "tenure" }))
}

func TestClusterNewBuildKeepsAWorkerUntilPromotedThoughItsAutoscalerAllowsNone(t *testing.T) {
	s := prepareOnCluster(t)
	scalers := s.cluster.ScaledObjects(t)
	s.serveFlags = append(s.serveFlags, "--allow-kind", "ScaledObject")
	s.serve()
	minimum := func() int64 {
		list, err := scalers.List(t.Context(), buildSelector("v1"))
		require.NoError(t, err)
		require.Len(t, list.Items, 1)
		least, found, err := unstructured.NestedInt64(list.Items[0].Object, "spec", "minReplicaCount")
		require.True(t, found, err)
		return least
	}
	s.deploy(podSpec{build: "v1", rollout: manual + ", bake: 0s",
		settings: "attach: [{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, spec: {scaleTargetRef: {}, minReplicaCount: 0}}]"})
	s.tempt()
	require.EqualValues(t, 1, minimum())

	s.steer("promote")
	s.await("the spec's own minimum", func() error { return expect(minimum() == 0, "it is still raised") })
	// This is what KEDA does to an idle Deployment.
	_, err := s.cluster.AppsV1().Deployments(s.cluster.Namespace).Patch(t.Context(), s.kubeDeployment("v1").Name,
		types.MergePatchType, []byte(`{"spec": {"replicas": 0}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	s.tempt()
	require.Zero(t, *s.kubeDeployment("v1").Spec.Replicas)
	require.Empty(t, s.events(api.EventRepaired))
	require.Equal(t, api.PhaseReady, s.status().Phase)
}
