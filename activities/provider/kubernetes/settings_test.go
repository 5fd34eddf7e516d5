package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
)

func withContainer(fields string) string {
	return `template: {spec: {containers: [{name: worker, image: "orders:v1", ` + fields + `}]}}`
}

func withPod(fields string) string {
	return `template: {spec: {containers: [{name: worker, image: "orders:v1"}], ` + fields + `}}`
}

func withMetadata(fields string) string {
	return `template: {metadata: {` + fields + `}, spec: {containers: [{name: worker, image: "orders:v1"}]}}`
}

func attaching(manifests ...string) string {
	return someTemplate + ", attach: [" + strings.Join(manifests, ", ") + "]"
}

// requireOneFault takes "field: message", or the start of that.
func requireOneFault(t *testing.T, want string, err error) {
	t.Helper()
	_, isFieldError := errors.AsType[*api.FieldError](err)
	require.True(t, isFieldError, "want %s, got %v", want, err)
	assert.True(t, strings.HasPrefix(err.Error(), "compute.kubernetes."+want), "want %s, got %v", want, err)
	assert.NotContains(t, err.Error(), "\n")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestFaultsNameTheirField(t *testing.T) {
	const container = "template.spec.containers[0]"
	const address = someTemplate + `, connection: {address: "temporal:7233", `
	for _, test := range [][2]string{
		{``, "template: is required"},
		{`template: []`, "template: must be a mapping"},
		{`template: {containers: []}`, "template.containers: unknown field; the fields here are: metadata, spec"},
		{`template: {spec: {}}`, "template.spec.containers: is required"},
		{`template: {spec: {containers: {name: worker}}}`, "template.spec.containers: must be a list"},
		{`template: {spec: {containers: [{name: worker}]}}`, container + ".image: is required"},
		{withContainer(`resorces: {}`), container + `.resorces: unknown field; did you mean "resources"?`},
		{withContainer(`Args: []`), container + `.Args: unknown field; did you mean "args"?`},
		{withContainer(`nodeSelector: {}`), container + ".nodeSelector: unknown field; a Kubernetes Container has none"},
		{withContainer(`env: [{name: A}, {name: PORT, value: [80]}]`), container + ".env[1].value: must be text"},
		{withContainer(`env: [{PASSWORD=hunter2: ""}]`), container + `.env[0]["PASSWORD=..."]: unknown field`},
		{withContainer(`env: [{name: TEMPORAL_WORKER_BUILD_ID, value: v0}]`), container + ".env[0]: Tenure sets TEMPORAL_WORKER_BUILD_ID"},
		{withContainer(`env: [{name: TEMPORAL_ADDRESS, value: a}]`) + `, connection: {address: "b:1"}`, container + ".env[0]: Tenure sets TEMPORAL_ADDRESS"},
		{withContainer(`resources: {limits: {memory: 1GB}}`), container + ".resources.limits.memory: must be a quantity"},
		{withContainer(`resources: {limits: {cpu: "1e-999999999"}}`), container + ".resources.limits.cpu: must be a quantity"},
		{withContainer(`ports: [{containerPort: "80"}]`), container + ".ports[0].containerPort: must be a whole number"},
		{withContainer(`livenessProbe: {httpGet: {port: [80]}}`), container + ".livenessProbe.httpGet.port: must be a whole number or text"},
		{withPod(`hostNetwork: "true"`), "template.spec.hostNetwork: must be true or false"},
		{withPod(`volumes: [{name: temporal-tls}]`) + `, connection: {address: "b:1", tlsSecretRef: {name: c}}`, "template.spec.volumes[0].name: is the name of"},
		{withMetadata(`labels: {tenure/version: x}`), `template.metadata.labels["tenure/version"]: Tenure sets`},
		{withMetadata(`labels: {temporal.io/build-id: x}`), `template.metadata.labels["temporal.io/build-id"]: Tenure sets`},
		{withMetadata(`annotations: {tenure/build-id: x}`), `template.metadata.annotations["tenure/build-id"]: annotations under`},
		{withMetadata(`namespace: kube-system`), "template.metadata.namespace: cannot be set here"},
		{withMetadata(`finalizers: [a]`), "template.metadata: may have only"},

		{someTemplate + `, replica: 2`, `replica: unknown field; did you mean "replicas"?`},
		{someTemplate + `, replicas: 0`, "replicas: must be at least 1"},
		{someTemplate + `, minReadySeconds: -1`, "minReadySeconds: must not be negative"},
		{someTemplate + `, namespace: ../kube-system`, "namespace: is not a name"},
		{someTemplate + `, namespace: "*"`, "namespace: is not a name"},
		{someTemplate + `, connection: {address: "https://me:hunter2@temporal:7233"}`, "connection.address: must be host:port"},
		{someTemplate + `, connection: {address: "dns:///"}`, "connection.address: must be host:port"},
		{someTemplate + `, connection: {address: "temporal:99999"}`, "connection.address: must be host:port"},
		{someTemplate + `, connection: {tlsSecretRef: {name: a}}`, "connection.address: is required"},
		{address + `apiKeySecretRef: {name: a}}`, "connection.apiKeySecretRef.key: is required"},
		{address + `apiKeySecretRef: hunter2}`, "connection.apiKeySecretRef: must be a mapping"},
		{address + `apiKeySecretRef: {name: a, key: b}, tlsSecretRef: {name: c}}`, "connection.tlsSecretRef: cannot be used with"},

		{attaching(someHPA) + `, replicas: 2`, "replicas: cannot be fixed while attach[0] is an autoscaler"},
		{attaching(somePDB, someKEDA) + `, replicas: 2`, "replicas: cannot be fixed while attach[1] is an autoscaler"},
		{attaching(someHPA, someKEDA), "attach[1]: is a second autoscaler"},
		{attaching(somePDB, somePDB), "attach[1]: has the kind and name of attach[0]"},
		{attaching(`hpa.yaml`), "attach[0]: must be a manifest"},
		{attaching(strings.Repeat("{}, ", 33)), "attach: has 33 items"},
		{attaching(`{kind: ConfigMap}`), "attach[0].apiVersion: must be"},
		{attaching(`{apiVersion: ../v1, kind: ConfigMap}`), "attach[0].apiVersion: must be"},
		{attaching(`{apiVersion: v1}`), "attach[0].kind: must be a kind"},
		{attaching(`{apiVersion: v1, kind: Secret, stringData: {key: hunter2}}`), "attach[0].kind: cannot be Secret"},
		{attaching(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system}}`), "attach[0].metadata.namespace: cannot be set"},
		{attaching(`{apiVersion: v1, kind: ConfigMap, metadata: {ownerReferences: [{name: a}]}}`), "attach[0].metadata: may have only"},
		{attaching(`{apiVersion: v1, kind: ConfigMap, metadata: {labels: {a: 1}}}`), "attach[0].metadata.labels.a: must be text"},
		{attaching(strings.Replace(someHPA, "{}", "{name: payments}", 1)), "attach[0].spec.scaleTargetRef: must be {}"},
		{attaching(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler}`), "attach[0].spec.scaleTargetRef: must be {}"},
		{attaching(`{apiVersion: a.b/v1, kind: Tuner, spec: {targetRef: {name: payments}}}`), "attach[0].spec.targetRef: must be {}"},
		{attaching(`{apiVersion: a.b/v1, kind: Tuner, spec: {all: [{scaleTargetRef: {name: b}}]}}`), "attach[0].spec.all[0].scaleTargetRef: must be {}"},
		{attaching(`{apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {selector: {}}}`), "attach[0].spec.selector.matchLabels: is required"},
	} {
		requireOneFault(t, test[1], CheckSettings(settingsOf(t, test[0])))
	}
}

func TestSoundSettingsPass(t *testing.T) {
	for _, text := range []string{
		attaching(someHPA, somePDB),
		attaching(somePDB) + ", replicas: 3, minReadySeconds: 5, namespace: shop",
		withMetadata(`creationTimestamp: null, name: a, labels: {team: shop}`),
		withContainer(`env: [{name: TEMPORAL_ADDRESS, value: "a:1"}], envFrom: [{secretRef: {name: a}}], livenessProbe: {httpGet: {port: http}}`),
		withContainer(`resources: {limits: {cpu: 0.5, memory: 1e9}}`) + `, connection: {address: "[::1]:7233"}`,
		withPod(`volumes: [{name: a, emptyDir: {}}], securityContext: null`),
		withContainer(`args: [a, null]`),
	} {
		assert.NoError(t, CheckSettings(settingsOf(t, text)), text)
	}
}

func newOffline(t testing.TB, opts Options) *Provider {
	opts.Config = &rest.Config{Host: "http://unused.invalid"}
	p, err := New(opts)
	require.NoError(t, err)
	return p
}

func TestAllowLists(t *testing.T) {
	const job = `{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {serviceAccountName: admin}}}}`
	for _, test := range []struct {
		opts           Options
		settings, want string
	}{
		{Options{}, attaching(someHPA, somePDB), ""},
		{Options{Namespace: "own"}, someTemplate + ", namespace: own", ""},
		{Options{Namespace: "own"}, someTemplate + ", namespace: default", `namespace: this control plane does not allow namespace "default"; name one of own`},
		{Options{Namespace: "own", AllowNamespaces: []string{"shop"}}, someTemplate, `namespace: this control plane does not allow namespace "own"`},
		{Options{AllowNamespaces: []string{"*"}}, someTemplate + ", namespace: shop", ""},
		{Options{AllowNamespaces: []string{}}, someTemplate, `namespace: this control plane does not allow namespace "default"; have the operator grant one with --allow-k8s-namespace`},

		{Options{Namespace: "own", ControlPlaneNamespace: "own"}, someTemplate, `namespace: this control plane does not allow namespace "own", where a pod could read its credentials; have`},
		{Options{ControlPlaneNamespace: "own", AllowNamespaces: []string{"*"}}, someTemplate + ", namespace: own", `namespace: this control plane does not allow namespace "own", where`},
		{Options{ControlPlaneNamespace: "own", AllowNamespaces: []string{"*", "own"}}, someTemplate + ", namespace: own", ""},
		{Options{Namespace: "shop", ControlPlaneNamespace: "own"}, someTemplate, ""},

		{Options{}, withPod("serviceAccountName: default"), ""},
		{Options{}, withPod("serviceAccountName: admin"), "template.spec.serviceAccountName: this control plane does not allow"},
		{Options{}, withPod("serviceAccount: admin"), "template.spec.serviceAccount: this control plane does not allow"},
		{Options{AllowServiceAccounts: []string{"admin"}}, withPod("serviceAccountName: admin"), ""},
		{Options{AllowServiceAccounts: []string{"default/*"}}, withPod("serviceAccountName: admin"), ""},
		{Options{AllowServiceAccounts: []string{"shop/admin"}}, withPod("serviceAccountName: admin"), "template.spec.serviceAccountName: this control"},
		{Options{AllowServiceAccounts: []string{"shop/admin"}}, withPod("serviceAccountName: shop/admin"), "template.spec.serviceAccountName: is not a name"},
		{Options{AllowKinds: []string{"PodTemplate"}}, attaching(`{apiVersion: v1, kind: PodTemplate, template: {spec: {serviceAccountName: admin}}}`), "attach[0].template.spec.serviceAccountName: this control"},
		{Options{AllowKinds: []string{"Job.batch"}}, attaching(job), "attach[0].spec.template.spec.serviceAccountName: this control"},

		{Options{}, attaching(someKEDA), "attach[0].kind: this control plane does not allow attaching a ScaledObject; remove it, or have the operator grant it with --allow-kind ScaledObject.keda.sh"},
		{Options{AllowKinds: []string{"ScaledObject"}}, attaching(someKEDA, somePDB), ""},
		{Options{AllowKinds: []string{"Service"}}, attaching(`{apiVersion: v1, kind: Service}`), ""},
		{Options{AllowKinds: []string{"Service"}}, attaching(`{apiVersion: serving.knative.dev/v1, kind: Service}`), "attach[0].kind: this control"},
		{Options{}, attaching(`{apiVersion: example.com/v1, kind: PodDisruptionBudget}`), "attach[0].kind: this control"},
	} {
		if err := newOffline(t, test.opts).Check(settingsOf(t, test.settings)); test.want == "" {
			assert.NoError(t, err, test.settings)
		} else {
			requireOneFault(t, test.want, err)
		}
	}
}

func TestMistypedAllowListIsRefused(t *testing.T) {
	for want, opts := range map[string]Options{
		`namespace "Shop"`:        {AllowNamespaces: []string{"Shop"}},
		`namespace ""`:            {AllowNamespaces: []string{""}},
		`service account "a/b/c"`: {AllowServiceAccounts: []string{"a/b/c"}},
		`kind "configmaps"`:       {AllowKinds: []string{"configmaps"}},
		`kind "batch/v1/Job"`:     {AllowKinds: []string{"batch/v1/Job"}},
	} {
		opts.Config = &rest.Config{}
		_, err := New(opts)
		assert.ErrorContains(t, err, "cannot allow "+want)
	}
}

// Check runs in a workflow task, where a panic would stop the deployment.
func TestAnyManifestIsRefusedOrRenders(t *testing.T) {
	keys := []string{"metadata", "name", "labels", "selector", "matchLabels", "metrics", "external", "metric", "triggers", "type", "authenticationRef", "scaleTargetRef", "targetRef", "minReplicas"}
	var value func(depth int) *rapid.Generator[any]
	value = func(depth int) *rapid.Generator[any] {
		leaf := rapid.SampledFrom([]any{nil, true, 0, -1, 1.5, 1 << 40, "", "temporal", object{}})
		if depth == 0 {
			return leaf
		}
		inner := value(depth - 1)
		return rapid.OneOf(leaf, rapid.SliceOfN(inner, 0, 2).AsAny(), rapid.MapOfN(rapid.SampledFrom(keys), inner, 0, 4).AsAny())
	}
	rapid.Check(t, func(t *rapid.T) {
		settings, err := json.Marshal(object{
			"template": json.RawMessage(`{"spec": {"containers": [{"image": "a"}]}}`),
			"attach":   []any{object{"apiVersion": "a.b/v1", "kind": "Widget", "metadata": value(1).Draw(t, "metadata"), "spec": value(4).Draw(t, "spec")}},
		})
		require.NoError(t, err)
		if b, err := readBlueprint(settings); err == nil {
			u := b.render(b.attachments[0], warm(someVersion), newDeployment(someVersion))
			require.True(t, isMarked(u, someVersion))
			require.Equal(t, someVersion.Place, u.GetNamespace())
		}
	})
}

func TestExamplesPass(t *testing.T) {
	p := newOffline(t, Options{AllowNamespaces: []string{"default", "workers"}, AllowKinds: []string{"ConfigMap", "ScaledObject"}})
	files, err := filepath.Glob("../../../examples/kubernetes/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		documents, err := api.ParseSpecs(file, data)
		require.NoError(t, err)
		assert.NoError(t, p.Check(documents[0].Spec.Compute.Settings), file)
	}
}

func TestAddressIsWhateverAnSDKCanDial(t *testing.T) {
	check := func(address string) error {
		return CheckSettings(fmt.Appendf(nil, `{"template": {"spec": {"containers": [{"name": "w", "image": "w:1"}]}}, "connection": {"address": %q}}`, address))
	}
	for _, address := range []string{"a:7233", "a", "[::1]:7233", "[::1]", "dns:///a:7233", "dns://10.0.0.10/a:7233", "passthrough:///a:1", "xds:///a", "unix:///run/t.sock", "unix:/run/t.sock"} {
		require.NoError(t, check(address), address)
	}
	for _, address := range []string{"http://a:7233", "grpc://a", "dns://a:7233", "a:", ":7233", "a:port", "a/b:1", "dns:///me:pw@a:1", "$(HOST):1", "a:1\n"} {
		assert.ErrorContains(t, check(address), "connection.address", address)
	}
}
