package kubernetes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tenure/tenure/activities/provider"
)

func warm(v provider.Version) provider.Workload {
	return provider.Workload{Version: v, Size: provider.Full, Warm: true}
}

func TestWorkersGetTheirVersionsConnection(t *testing.T) {
	const identity = `{name: TEMPORAL_NAMESPACE, value: prod}, {name: TEMPORAL_DEPLOYMENT_NAME, value: shop/orders}, {name: TEMPORAL_WORKER_BUILD_ID, value: v1.2}, `
	for settings, want := range map[string]string{
		withContainer(`env: [{name: A, value: b}]`):                    `{name: TEMPORAL_ADDRESS, value: "plane:7233"}, {name: A, value: b}`,
		withContainer(`env: [{name: TEMPORAL_ADDRESS, value: "a:1"}]`): `{name: TEMPORAL_ADDRESS, value: "a:1"}`,
		someTemplate + `, connection: {address: "a:1", apiKeySecretRef: {name: s, key: k}}`: `{name: TEMPORAL_ADDRESS, value: "a:1"},
			{name: TEMPORAL_API_KEY, valueFrom: {secretKeyRef: {name: s, key: k}}}`,
		someTemplate + `, connection: {address: "a:1", serverName: b, tlsSecretRef: {name: s}}`: `{name: TEMPORAL_ADDRESS, value: "a:1"},
			{name: TEMPORAL_TLS_SERVER_NAME, value: b}, {name: TEMPORAL_TLS, value: "true"},
			{name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/temporal/tls/tls.crt}, {name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/temporal/tls/tls.key}`,
	} {
		pod := blueprintOf(t, settings).podTemplate(someVersion, nil, "plane:7233").Spec
		assert.Equal(t, fromYAML[[]corev1.EnvVar](t, "["+identity+want+"]"), pod.Containers[0].Env)
	}
}

func TestOnlyWhatShapesPodsReplacesThem(t *testing.T) {
	pods := withContainer(`envFrom: [{configMapRef: {name: flags}}]`)
	for _, test := range []struct {
		settings string
		restarts int
		replaced bool
	}{
		{settings: pods},
		{settings: pods + ", replicas: 5"},
		{settings: pods + ", attach: [" + someHPA + ", {apiVersion: v1, kind: ConfigMap, metadata: {name: other}}]"},
		{settings: pods + ", attach: [{apiVersion: v1, kind: ConfigMap, metadata: {name: flags}}]", replaced: true},
		{settings: pods + `, connection: {address: "a:1"}`, replaced: true},
		{settings: someTemplate, replaced: true},
		{settings: pods, restarts: 1, replaced: true},
	} {
		// Like an adopted Deployment, this has a template that Tenure would not write.
		d := newDeployment(someVersion)
		d.Spec.Selector.MatchLabels = map[string]string{"theirs": "yes"}
		d.Spec.Template.Labels = map[string]string{"theirs": "yes"}
		d.Spec.Template.Spec = blueprintOf(t, pods).template.Spec
		remember(d, settingsOf(t, pods))
		before := d.DeepCopy()

		p, w, b := newOffline(t, Options{TemporalAddress: "plane:7233"}), warm(someVersion), blueprintOf(t, test.settings)
		w.Restarts = test.restarts
		p.shape(d, w, b)
		require.Equal(t, test.replaced, !equality.Semantic.DeepEqual(before.Spec.Template, d.Spec.Template), test.settings)
		require.Equal(t, "yes", d.Spec.Template.Labels["theirs"], "the selector must still match")

		before = d.DeepCopy()
		p.temporalAddress = "moved:7233"
		p.shape(d, w, b)
		require.Equal(t, before, d, "the same write again")
	}
}

func TestEveryReferenceToAnAttachedConfigMapIsToTheVersionsCopy(t *testing.T) {
	b := blueprintOf(t, `attach: [{apiVersion: v1, kind: ConfigMap, metadata: {name: flags}}], template: {spec: {
		initContainers: [{envFrom: [{configMapRef: {name: flags}}, {configMapRef: {name: shared}}]}],
		containers: [{image: a, env: [{name: A, valueFrom: {configMapKeyRef: {name: flags, key: a}}}]}],
		volumes: [{configMap: {name: flags}}, {projected: {sources: [{configMap: {name: flags}}]}}]}}`)
	own, pod := b.attachments[0].objectName(someVersion), b.podTemplate(someVersion, nil, "").Spec
	assert.Equal(t, []string{own, "shared", own, own, own}, []string{
		pod.InitContainers[0].EnvFrom[0].ConfigMapRef.Name, pod.InitContainers[0].EnvFrom[1].ConfigMapRef.Name,
		pod.Containers[0].Env[3].ValueFrom.ConfigMapKeyRef.Name, pod.Volumes[0].ConfigMap.Name, pod.Volumes[1].Projected.Sources[0].ConfigMap.Name,
	})
}

func TestPlaceholders(t *testing.T) {
	const (
		target = `{apiVersion: apps/v1, kind: Deployment, name: theirs}`
		hpa    = "apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler"
		keda   = "apiVersion: keda.sh/v1alpha1, kind: ScaledObject"
		other  = "apiVersion: a.b/v1, kind: Widget"
		auth   = `{apiVersion: keda.sh/v1alpha1, kind: TriggerAuthentication, metadata: {name: key}}`
	)
	d := newDeployment(someVersion)
	d.Name, d.Spec.Selector.MatchLabels = "theirs", map[string]string{"pods": "these"}
	ownAuth := blueprintOf(t, attaching(auth)).attachments[0].objectName(someVersion)
	for _, test := range []struct {
		kind, spec, want string
		warm             bool
	}{
		{other, `selector: {matchLabels: {}}, podSelector: {matchLabels: {a: b}}`, `selector: {matchLabels: {pods: these}}, podSelector: {matchLabels: {a: b, pods: these}}`, false},
		{other, `targetRef: {}, all: [{scaleTargetRef: {}, targetRef: {}}]`, `targetRef: ` + target + `, all: [{scaleTargetRef: ` + target + `, targetRef: {}}]`, false},
		{other, `query: ["{{temporal_namespace}} {{temporal_worker_deployment_name}} {{temporal_worker_build_id}} {{other}}"]`, `query: ["prod shop_orders v1.2 {{other}}"]`, false},
		{other, `minReplicas: 0`, `minReplicas: 0`, true},
		{hpa, `scaleTargetRef: {}, metrics: [{external: {metric: {selector: {matchLabels: {a: b}}}}}, {external: {metric: {name: c}}}]`,
			`scaleTargetRef: ` + target + `, metrics: [{external: {metric: {selector: {matchLabels: {a: b, temporal_namespace: prod,
			temporal_worker_deployment_name: shop_orders, temporal_worker_build_id: v1.2}}}}}, {external: {metric: {name: c}}}]`, false},
		{hpa, `scaleTargetRef: {}, minReplicas: 0`, `scaleTargetRef: ` + target + `, minReplicas: 1`, true},
		{hpa, `scaleTargetRef: {}, minReplicas: 4`, `scaleTargetRef: ` + target + `, minReplicas: 4`, true},
		{keda, `scaleTargetRef: {}, idleReplicaCount: 0`, `scaleTargetRef: ` + target + `, minReplicaCount: 1`, true},
		{keda, `scaleTargetRef: {}, triggers: [{type: cron, metadata: {namespace: ""}, authenticationRef: {name: shared}},
			{type: temporal, metadata: {namespace: "", workerDeploymentName: "", workerDeploymentBuildId: ""}, authenticationRef: {name: key}}]`,
			`scaleTargetRef: ` + target + `, triggers: [{type: cron, metadata: {namespace: ""}, authenticationRef: {name: shared}},
			{type: temporal, metadata: {namespace: prod, workerDeploymentName: shop/orders, workerDeploymentBuildId: v1.2}, authenticationRef: {name: ` + ownAuth + `}}]`, false},
	} {
		b := blueprintOf(t, attaching("{"+test.kind+", spec: {"+test.spec+"}}", auth))
		got, err := b.render(b.attachments[0], provider.Workload{Version: someVersion, Warm: test.warm}, d).MarshalJSON()
		require.NoError(t, err)
		assert.Equal(t, fromYAML[object](t, "--- {"+test.want+"}"), fromYAML[object](t, string(got))["spec"])
	}
}
