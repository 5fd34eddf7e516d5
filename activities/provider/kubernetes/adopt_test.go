package kubernetes

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
)

func adopteeOf(build string, count int32) *adoptee {
	return &adoptee{
		version:    provider.Version{Owner: provider.Owner{Namespace: "prod", Deployment: "shop/orders"}, BuildID: build, Place: "shop"},
		deployment: &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "orders-" + build}, Spec: appsv1.DeploymentSpec{Replicas: &count}},
	}
}

func controlledBy(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, Controller: new(true)}}
}

func TestAdoptionNeedsSettledRouting(t *testing.T) {
	require.NoError(t, checkRouting(api.Spec{}, api.Status{Current: "v1"}))
	require.NoError(t, checkRouting(api.Spec{BuildID: "v1"}, api.Status{Current: "v1"}))
	for want, routing := range map[string]api.Status{
		"0% of the traffic goes to v2":                  {Current: "v1", Ramping: "v2"},
		"5% of the traffic goes to unversioned workers": {Current: "v1", Percent: 5},
		"no version is current":                         {},
		"adopt with --build-id v0, and apply v1":        {Current: "v0"},
	} {
		require.ErrorContains(t, checkRouting(api.Spec{BuildID: "v1"}, routing), want)
	}
}

func TestAdoptionJudgesEachVersion(t *testing.T) {
	for name, c := range map[string]struct {
		state    api.VersionState
		replicas int32
		edit     func(*adoptee)
		stopped  bool
		fault    string
	}{
		"draining":                     {state: api.StateDraining, replicas: 2},
		"draining, at zero":            {state: api.StateDraining},
		"drained":                      {state: api.StateDrained, replicas: 1},
		"drained, at zero":             {state: api.StateDrained, stopped: true},
		"given up":                     {state: api.StateInactive, stopped: true},
		"to be promoted":               {state: api.StateInactive, replicas: 1, fault: "would retire it at once"},
		"starting":                     {replicas: 1, fault: "is NotRegistered, so Tenure would retire it at once"},
		"unknown":                      {state: api.StateUnknown, fault: "does not know"},
		"paused":                       {edit: func(a *adoptee) { a.deployment.Spec.Paused = true }, fault: "is paused"},
		"deleted":                      {edit: func(a *adoptee) { a.deployment.DeletionTimestamp = &metav1.Time{} }, fault: "is being deleted"},
		"a group of a build with none": {edit: func(a *adoptee) { a.version.BuildID, a.version.Pool = "v2", "a" }, fault: "runs build v2, as orders-v2 does"},
		"a twin":                       {edit: func(a *adoptee) { a.version.BuildID = "v2" }, fault: "runs build v2, as orders-v2 does"},
		"no build":                     {edit: func(a *adoptee) { a.version.BuildID = "" }, fault: "has no build id"},
		"another's":                    {edit: func(a *adoptee) { a.deployment.OwnerReferences = controlledBy("example.com/v1", "App", "x") }, fault: "belongs to App x"},
	} {
		t.Run(name, func(t *testing.T) {
			current, old := adopteeOf("v2", 0), adopteeOf("v1", c.replicas)
			if c.edit != nil {
				c.edit(old)
			}
			a := &Adoption{adoptees: []*adoptee{current, old}}
			routing := api.Status{Current: "v2"}
			if c.state != "" {
				routing.Versions = []api.VersionStatus{{BuildID: "v1", State: c.state}}
			}
			err := a.checkVersions(routing)
			if c.fault != "" {
				require.ErrorContains(t, err, c.fault)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.stopped, old.stopped)
			assert.False(t, current.stopped)
			assert.Equal(t, []*adoptee{old, current}, a.adoptees)
		})
	}
	a := &Adoption{adoptees: []*adoptee{adopteeOf("v1", 1)}}
	require.ErrorContains(t, a.checkVersions(api.Status{Current: "v2"}), "the current build v2 has no Deployment")
}

func TestAdoptionReadsSettingsFromLivePods(t *testing.T) {
	const (
		ids = `{name: TEMPORAL_ADDRESS, value: "t:7233"}, {name: TEMPORAL_NAMESPACE, value: prod}, {name: TEMPORAL_DEPLOYMENT_NAME, value: shop/orders}, {name: TEMPORAL_WORKER_BUILD_ID, value: v1}`
		key = `{name: TEMPORAL_API_KEY, valueFrom: {secretKeyRef: {name: s, key: k}}}`
		tls = `{name: TEMPORAL_TLS_SERVER_NAME, value: n.example.com}, {name: TEMPORAL_TLS, value: "true"},
  {name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/temporal/tls/tls.key}, {name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/temporal/tls/tls.crt}`
	)
	parse := func(text string) (template corev1.PodTemplateSpec) {
		text = strings.NewReplacer("IDS", ids, "KEY}", key+"}", "KEY]", key+"]", "MTLS", tls).Replace(text)
		require.NoError(t, yaml.UnmarshalStrict([]byte(text), &template), text)
		return template
	}
	for name, c := range map[string]struct {
		live, want string
		connection Connection
	}{
		"marks and a shadowed variable": {
			`{metadata: {labels: {team: a, temporal.io/build-id: v1}, annotations: {note: b, temporal.io/connection-spec-hash: c}},
  spec: {containers: [{name: w, image: i, env: [{name: TEMPORAL_ADDRESS, value: "old:1"}, {name: A, value: b}, IDS]}]}}`,
			`{metadata: {labels: {team: a}, annotations: {note: b}}, spec: {containers: [{name: w, image: i, env: [{name: A, value: b}]}]}}`,
			Connection{Address: "t:7233"},
		},
		"an API key": {
			`{spec: {containers: [{name: w, image: i, env: [IDS, KEY]}, {name: side, image: i, env: [IDS, KEY]}]}}`,
			`{spec: {containers: [{name: w, image: i}, {name: side, image: i}]}}`,
			Connection{Address: "t:7233", APIKeySecretRef: &SecretKeyRef{Name: "s", Key: "k"}},
		},
		"a key that a sidecar must not get": {
			`{spec: {containers: [{name: w, image: i, env: [IDS, KEY]}, {name: side, image: i, env: [IDS]}]}}`,
			`{spec: {containers: [{name: w, image: i, env: [KEY]}, {name: side, image: i}]}}`,
			Connection{Address: "t:7233"},
		},
		"mTLS": {
			`{spec: {volumes: [{name: own}, {name: temporal-tls, secret: {secretName: cert}}],
  containers: [{name: w, image: i, env: [IDS, MTLS], volumeMounts: [{name: temporal-tls, mountPath: /etc/temporal/tls}]}]}}`,
			`{spec: {volumes: [{name: own}], containers: [{name: w, image: i}]}}`,
			Connection{Address: "t:7233", ServerName: "n.example.com", TLSSecretRef: &SecretRef{Name: "cert"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			each := adopteeOf("v1", 4)
			each.deployment.Spec.Template = parse(c.live)
			settings := each.settings(&blueprint{Settings: Settings{Replicas: new(int32(2))}})
			want, err := json.Marshal(parse(c.want))
			require.NoError(t, err)
			assert.JSONEq(t, string(want), string(settings.Template))
			assert.Equal(t, c.connection, settings.Connection)
			assert.EqualValues(t, 4, *settings.Replicas)

			// What Tenure rebuilds from these settings reads back as the same.
			compute, err := api.NewCompute(api.ProviderKubernetes, settings)
			require.NoError(t, err)
			b, err := readBlueprint(compute.Settings)
			require.NoError(t, err)
			template, connection := unrender(b.podTemplate(each.version, nil, "elsewhere:1"))
			assert.JSONEq(t, string(want), string(template))
			assert.Equal(t, c.connection, connection)
		})
	}
}

func TestAdoptionMatchesAttachments(t *testing.T) {
	b := &blueprint{attachments: []attachment{
		{kind: kindPDB.WithVersion("v1"), name: "a"}, {kind: kindPDB.WithVersion("v1"), name: "b"}, {kind: kindScaledObject.WithVersion("v1alpha1")},
	}}
	a := &Adoption{adoptees: []*adoptee{adopteeOf("v1", 1)}}
	a.adoptees[0].spec = b
	assign := func(apiVersion, kind, build string, owners []metav1.OwnerReference) error {
		u := &unstructured.Unstructured{Object: object{"apiVersion": apiVersion, "kind": kind}}
		u.SetLabels(map[string]string{labelBuildID: build})
		u.SetOwnerReferences(owners)
		return a.assign(foundAttachment{Unstructured: u})
	}
	from := func(template string) []metav1.OwnerReference {
		return controlledBy(controllerAPI.String(), kindTemplate, template)
	}
	require.NoError(t, assign("policy/v1", kindPDB.Kind, "v1", from("b")))
	require.NoError(t, assign("keda.sh/v1alpha1", kindScaledObject.Kind, "v1", from("any")))
	require.NoError(t, assign("autoscaling/v2", kindHPA.Kind, "v1", controlledBy("keda.sh/v1alpha1", kindScaledObject.Kind, "x")))
	require.NoError(t, assign("policy/v1", kindPDB.Kind, "gone", from("a")))
	require.ErrorContains(t, assign("policy/v1", kindPDB.Kind, "v1", from("c")), "with metadata.name c")
	require.ErrorContains(t, assign("keda.sh/v1alpha1", kindScaledObject.Kind, "v1", from("second")), "not in the spec")
	require.ErrorContains(t, assign("autoscaling/v2", kindHPA.Kind, "v1", nil), "not in the spec")

	var items []int
	for _, found := range a.adoptees[0].attachments {
		items = append(items, found.item)
	}
	assert.Equal(t, []int{1, 2}, items)
}
