//go:build cluster

package stories

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenure/tenure/api"
)

func (s *clusterStory) startMembership() {
	s.t.Helper()
	run, err := s.temporal.ExecuteWorkflow(s.t.Context(), client.StartWorkflowOptions{ID: s.name + "-member", TaskQueue: s.queue}, "Membership")
	require.NoError(s.t, err)
	s.awaitVisible(run, "v1", "Running")
}

func (s *clusterStory) awaitExtraPods(n int) (pods []corev1.Pod) {
	s.t.Helper()
	s.await("the extra pods", func() error {
		list, err := s.cluster.CoreV1().Pods(s.cluster.Namespace).List(s.t.Context(), metav1.ListOptions{LabelSelector: "tenure/replay-of"})
		require.NoError(s.t, err)
		pods = list.Items
		return expect(len(pods) == n, "there are %d, and not %d", len(pods), n)
	})
	return pods
}

func TestClusterExtraPodSpeaksTLSWithoutItsKeyAndGoesAfterACrash(t *testing.T) {
	s := beginOnCluster(t)
	s.cluster.Secret(t, "more", map[string]string{"GREETING": "hello"})
	s.deploy(podSpec{build: "v1"})
	s.startMembership()
	require.Regexp(t, `"line":".*Started Worker.*","worker":"`+s.name+"-v1-", s.command("logs", "--kubeconfig", s.cluster.Kubeconfig).stdout.String())

	// A Secret could hold an API key, so the worker is given another, and with that it speaks TLS.
	s.deploy(podSpec{build: "v2", container: "envFrom: [{secretRef: {name: more}}]"})
	require.Equal(t, api.VerdictPass, s.status().Replay.Verdict, s.status().Replay.Message)
	s.awaitExtraPods(0)

	// This one ignores the stand-in, so its replay lasts.
	s.tenure(exitDone, "apply", "-f", s.podSpecFile(podSpec{build: "v3", flags: []string{"-address", s.address}, settings: "attach: [" + attachedPDB + "]"}))
	pod := s.awaitExtraPods(1)[0]
	require.Equal(t, []string{"tenure/replay-of", "tenure/serial"}, slices.Sorted(maps.Keys(pod.Labels)))
	require.NotContains(t, fmt.Sprint(pod.Spec.Containers[0].Env), "TENURE_REPLAY")
	require.Equal(t, api.Workers{Desired: 1, Ready: 1}, *versionIn(s.status(), "v3").Workers)
	s.plane.kill()
	s.signal(api.CommandAbort, api.Plain{})
	s.serve()
	s.awaitReason(api.ReasonAborted)
	s.awaitExtraPods(0)
	s.requireRouting("v2")
}
