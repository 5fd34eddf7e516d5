//go:build cluster

package stories

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/tenure/tenure/internal/testing/argocd"
)

// kubectl runs as the team's own user, who may do nothing outside the team's namespace.
func (s *clusterStory) kubectl(args ...string) string {
	s.t.Helper()
	return s.awaitExit(0, s.startKubectl(args...)).stdout.String()
}

func (s *clusterStory) startKubectl(args ...string) *program {
	fmt.Fprintf(&s.diary, "kubectl %s\n", strings.Join(args, " "))
	args = append([]string{"--kubeconfig", s.cluster.Kubeconfig, "--namespace", s.cluster.Namespace, "--as", s.cluster.Namespace}, args...)
	p, err := startProgram(s.dir, nil, "kubectl", args...)
	require.NoError(s.t, err, "kubectl must be on the PATH")
	return p
}

// letUser gives a user those rights in a namespace.
func (s *clusterStory) letUser(user, namespace string, rules ...rbacv1.PolicyRule) {
	named := metav1.ObjectMeta{Name: user}
	_, err := s.cluster.RbacV1().Roles(namespace).Create(s.t.Context(), &rbacv1.Role{ObjectMeta: named, Rules: rules}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	_, err = s.cluster.RbacV1().RoleBindings(namespace).Create(s.t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: named, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: user},
	}, metav1.CreateOptions{})
	require.NoError(s.t, err)
}

// applyResource applies the WorkerRollout orders, as Argo CD would mark it. more is further members of its spec.
func (s *clusterStory) applyResource(sp podSpec, more string) {
	s.t.Helper()
	args, err := json.Marshal(append([]string{"-queue", s.queue}, sp.flags...))
	require.NoError(s.t, err)
	s.kubectl("apply", "-f", s.write("resource.yaml", fmt.Sprintf(`
apiVersion: tenure.dev/v1
kind: WorkerRollout
metadata:
  name: orders
  annotations: {argocd.argoproj.io/tracking-id: "app:tenure.dev/WorkerRollout:%s/orders"}
spec: {
  buildId: %s, taskQueues: [%s], rollout: {%s}, retire: {%s},
  compute: {kubernetes: {template: {spec: {hostNetwork: true, containers: [{name: worker, image: %q, args: %s}]}}, %s}},
  %s
}
`, s.cluster.Namespace, sp.build, s.queue, cmp.Or(sp.rollout, "bake: 0s"), noDelays, s.image, args, sp.settings, more), 0o600))
}

func (s *clusterStory) resource() *unstructured.Unstructured {
	s.t.Helper()
	var resource unstructured.Unstructured
	require.NoError(s.t, resource.UnmarshalJSON([]byte(s.kubectl("get", "workerrollout/orders", "-o", "json"))))
	return &resource
}

// awaitJudged waits until the present spec's condition Ready has the reason, and then requires what Flux and Argo CD make of the resource.
func (s *clusterStory) awaitJudged(reason string, byKstatus kstatus.Status, byArgo string) (message string) {
	s.t.Helper()
	var resource *unstructured.Unstructured
	s.await("the reason "+reason, func() error {
		resource = s.resource()
		conditions, _, _ := unstructured.NestedSlice(resource.Object, "status", "conditions")
		for _, each := range conditions {
			if c := each.(map[string]any); c["type"] == "Ready" && c["reason"] == reason && c["observedGeneration"] == resource.GetGeneration() {
				message = c["message"].(string)
				return nil
			}
		}
		return fmt.Errorf("its status is %v", resource.Object["status"])
	})
	s.requireJudged(resource, byKstatus, byArgo)
	return message
}

func (s *clusterStory) requireJudged(resource *unstructured.Unstructured, byKstatus kstatus.Status, byArgo string) {
	s.t.Helper()
	result, err := kstatus.Compute(resource)
	require.NoError(s.t, err)
	require.Equal(s.t, byKstatus, result.Status, "%v", resource.Object["status"])
	require.Equal(s.t, byArgo, argocd.Health(s.t, resource.Object), "%v", resource.Object["status"])
}

// runArgoAction sends the annotations that the action's script adds.
func (s *clusterStory) runArgoAction(name string) {
	s.t.Helper()
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": argocd.Act(s.t, s.resource().Object, name)}})
	require.NoError(s.t, err)
	s.kubectl("patch", "workerrollout/orders", "--type", "merge", "--patch", string(patch))
}
