package twc

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	kyaml "sigs.k8s.io/yaml"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/input"
)

const ordersSpec = `{
	"apiVersion": "tenure/v1",
	"name": "shop/orders",
	"compute": {"kubernetes": {
		"namespace": "shop",
		"minReadySeconds": 5,
		"connection": {"address": "shop.example.com:7233", "serverName": "temporal.example.com", "apiKeySecretRef": {"name": "temporal", "key": "api-key"}},
		"template": {
			"metadata": {"labels": {"team": "checkout"}},
			"spec": {"containers": [{"name": "worker", "image": "registry.example.com/orders:v7", "env": [{"name": "GREETING", "value": "Grüße"}]}]}
		},
		"attach": [{
			"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "scaler"},
			"spec": {"scaleTargetRef": {}, "minReplicas": 2, "maxReplicas": 10}
		}]
	}},
	"rollout": {
		"strategy": "progressive",
		"steps": [{"percent": 10, "hold": "5m"}, {"percent": 50, "hold": "1h30m"}],
		"gate": {"workflow": "Smoke", "input": {"orders": 3}}
	},
	"retire": {"scaleDownAfter": "30m", "deleteAfter": "2h30m"},
	"exclusive": true
}`

// sample returns the sample manifests with each old text replaced by the new one after it.
func sample(t testing.TB, edits ...string) string {
	data, err := os.ReadFile("testdata/orders.yaml")
	require.NoError(t, err)
	text := string(data)
	for i := 0; i < len(edits); i += 2 {
		require.Contains(t, text, edits[i])
		text = strings.ReplaceAll(text, edits[i], edits[i+1])
	}
	return text
}

func run(text, namespace string) (Result, error) {
	return Import([]File{{Name: "f", Data: []byte(text)}}, namespace)
}

// one imports one deployment, and returns the notes but for the one that each has.
func one(t *testing.T, text string) (spec api.Spec, notes []string) {
	result, err := run(text, "")
	require.NoError(t, err)
	require.Len(t, result.Deployments, 1)
	for _, note := range result.Notes {
		if note.Field != "spec.workerOptions.temporalNamespace" {
			notes = append(notes, note.Error())
		}
	}
	return result.Deployments[0].Spec, notes
}

func jsonOf(t *testing.T, value any) string {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

func asList(t testing.TB, text string) []byte {
	var items []string
	for document := range strings.SplitSeq(text, "---\n") {
		item, err := kyaml.YAMLToJSON([]byte(document))
		require.NoError(t, err)
		items = append(items, string(item))
	}
	return []byte(`{"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": [` + strings.Join(items, ",\n") + "]}")
}

func TestEveryFormGivesTheSameSpec(t *testing.T) {
	live := asList(t, sample(t,
		"  namespace: shop\n", "  namespace: shop\n  uid: a1\n  finalizers: [temporal.io/delete-protection]\n  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}'}\nstatus: {conditions: []}\n",
		"  minReadySeconds: 5\n", "  minReadySeconds: 5\n  progressDeadlineSeconds: 600\n", "30m", "30m0s"))
	liveYAML, err := kyaml.JSONToYAML(live)
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample(t, "\n", "\r\n"))
	require.NoError(t, err)
	documents := strings.Split(sample(t), "---\n")
	pods := regexp.MustCompile(`(?s)  template:.*`).FindString(documents[1])

	for name, text := range map[string]string{
		"as it is":       sample(t),
		"old kinds":      sample(t, "kind: Connection", "kind: TemporalConnection", "kind: WorkerDeployment", "kind: TemporalWorkerDeployment", "workerDeploymentRef", "temporalWorkerDeploymentRef"),
		"kubectl, JSON":  string(live),
		"kubectl, YAML":  string(liveYAML),
		"as people type": sample(t, "Progressive", "PROGRESSIVE", "rampPercentage: 10", "rampPercentage: 10%", "Seconds: 5", `Seconds: "5"`, "maxReplicas: 10", `maxReplicas: "10"`),
		"anchors":        sample(t, "team: checkout", "<<: &team {team: checkout}", "  minReadySeconds: 5", "  minReadySeconds: '5'", "  name: orders\n  namespace: shop", "  name: orders\n  namespace: shop\n  uid:"),
		"from helm":      "---\n# Source: a.yaml\n---\n" + sample(t, "---\n", "--- # next\n") + "---\n",
		"PowerShell":     utf16,
		"joined by cat":  "\ufeff" + sample(t, "---\n", "---\n\ufeff"),
		"reversed":       documents[2] + "---\n" + documents[1] + "---\n" + documents[0],
		"spec.deployment": sample(t, "  minReadySeconds: 5\n", "",
			pods, "  deployment:\n    minReadySeconds: 5\n  "+strings.ReplaceAll(pods, "\n ", "\n   ")),
		"cluster connection": sample(t, "kind: Connection\nmetadata:\n  name: production\n  namespace: shop", "kind: ClusterConnection\nmetadata:\n  name: production",
			"      name: production", "      objectRef: {apiGroup: temporal.io, kind: ClusterConnection, name: production}"),
	} {
		t.Run(name, func(t *testing.T) {
			spec, notes := one(t, text)
			assert.JSONEq(t, ordersSpec, jsonOf(t, spec))
			assert.Empty(t, notes)
		})
	}
}

func TestThePrintedSpecReadsBack(t *testing.T) {
	spec, _ := one(t, sample(t))
	text, err := input.PrintYAML(spec)
	require.NoError(t, err)
	docs, err := api.ParseSpecs("f", text)
	require.NoError(t, err)
	require.NoError(t, docs[0].Validate())
	assert.JSONEq(t, ordersSpec, jsonOf(t, docs[0].Spec))
}

func TestTheNamespacesAreNeverGuessed(t *testing.T) {
	text := sample(t, "  namespace: shop\n", "")
	_, err := run(text, "")
	require.ErrorContains(t, err, "f:15: metadata.namespace: is missing")

	result, err := run(text, "shop")
	require.NoError(t, err)
	assert.JSONEq(t, ordersSpec, jsonOf(t, result.Deployments[0].Spec))
	assert.Equal(t, "shop-prod", result.Deployments[0].TemporalNamespace)
	assert.Contains(t, result.Notes[0].Message, "--namespace shop-prod")

	result, err = run(sample(t)+"---\n"+sample(t, "namespace: shop", "namespace: test", "shop.example", "test.example"), "other")
	require.NoError(t, err)
	assert.JSONEq(t, ordersSpec, jsonOf(t, result.Deployments[0].Spec))
	assert.JSONEq(t, strings.ReplaceAll(ordersSpec, "shop", "test"), jsonOf(t, result.Deployments[1].Spec))
}

func TestTheDeleteDelayIsAddedToTheScaledownDelay(t *testing.T) {
	for sunset, want := range map[string][2]time.Duration{
		"{}":                                     {time.Hour, 25 * time.Hour},
		"{deleteDelay: 0s}":                      {time.Hour, time.Hour},
		"{scaledownDelay: 0s}":                   {0, 24 * time.Hour},
		"{scaledownDelay: 48h, deleteDelay: 1h}": {48 * time.Hour, 49 * time.Hour},
	} {
		spec, _ := one(t, sample(t, "\n    scaledownDelay: 30m\n    deleteDelay: 2h", " "+sunset))
		assert.Equal(t, want, [2]time.Duration{spec.Retire.ScaleDownAfter.Value(), spec.Retire.DeleteAfter.Value()}, sunset)
	}
}

func TestFields(t *testing.T) {
	const input, atSpec = "      input:\n        orders: 3\n", "  minReadySeconds: 5\n"
	const apiKey, fromConfigMap = "  apiKeySecretRef:\n    name: temporal\n    key: api-key\n", "      inputFrom: {configMapKeyRef: {name: gate, key: in}}\n"
	const first = "apiVersion: temporal.io/v1alpha1\nkind: Connection\n"
	before := func(object string) []string { return []string{first, object + "\n---\n" + first} }
	for name, c := range map[string]struct {
		edits      []string
		has, lacks string
		note       string
	}{
		"a resolver":             {edits: []string{"shop.example.com:7233", "dns:///127.0.0.1:7233"}, has: `"address":"dns:///127.0.0.1:7233"`},
		"mTLS":                   {edits: []string{apiKey, "  mutualTLSSecretRef: {name: cert}\n"}, has: `"tlsSecretRef":{"name":"cert"}`, lacks: "apiKey"},
		"values of YAML 1.1":     {edits: []string{"      containers:", "      hostPID: no\n      volumes: [{name: v, secret: {secretName: s, defaultMode: 0440}}]\n      containers:"}, has: `"hostPID":false,"volumes":[{"name":"v","secret":{"defaultMode":288`},
		"a number as a variable": {edits: []string{"Grüße", "1.10"}, has: `"value":"1.10"`},
		"a word as a variable":   {edits: []string{"Grüße", "No"}, has: `"value":"No"`},
		"a block beside one":     {edits: []string{"Grüße", "0123\n            - name: B\n              value: |\n                a: b\n\n                 #c"}, has: `"value":"0123"},{"name":"B","value":"a: b\n\n #c\n"`},
		"a number as a build id": {edits: []string{"shop-prod", "shop-prod\n    unsafeCustomBuildID: 1.10"}, has: `"buildId":"1.10"`, note: "becomes buildId"},
		"days":                   {edits: []string{"deleteDelay: 2h", "deleteDelay: 2d"}, has: `"deleteAfter":"48h30m"`},
		"a merge, as by kubectl": {edits: []string{"team: checkout", "team: own\n        <<: {team: merged}"}, has: `"team":"merged"`},
		"a tag, as by kubectl":   {edits: []string{"team: checkout", "team: !Ref ops"}, has: `"team":"ops"`},
		"a date":                 {edits: []string{"Grüße", "2026-01-05"}, has: `"value":"2026-01-05"`},
		"a long number":          {edits: []string{"orders: 3", "orders: 9007199254740993"}, has: "9007199254740993"},
		"fixed replicas":         {edits: []string{atSpec, "  replicas: 3\n", "autoscaling/v2", "policy/v1", "HorizontalPodAutoscaler", "PodDisruptionBudget", "scaleTargetRef: {}\n      minReplicas: 2\n      maxReplicas: 10", "selector: {matchLabels: {}}"}, has: `"replicas":3`},
		"two owners":             {edits: []string{atSpec, "  replicas: 3\n"}, lacks: `"replicas"`, note: "f:20: spec.replicas: not carried over"},
		"manual":                 {edits: []string{"Progressive", "Manual"}, has: `"manual"`, lacks: "exclusive", note: "f:27: spec.rollout.steps: not carried over"},
		"all at once":            {edits: []string{"Progressive", "AllAtOnce"}, has: `"allAtOnce"`, lacks: "steps", note: "spec.rollout.steps: not carried over"},
		"a deadline":             {edits: []string{atSpec, "  progressDeadlineSeconds: 90\n"}, has: `"deadline":"1m30s"`, note: "becomes rollout.deadline"},
		"a build id":             {edits: []string{"shop-prod", "shop-prod\n    unsafeCustomBuildID: b.7"}, has: `"buildId":"b.7"`, note: "becomes buildId"},
		"latest":                 {edits: []string{":v7", ":latest"}, lacks: "buildId", note: "need --build-id"},
		"a private CA":           {edits: []string{"  tls:\n", "  tls:\n    caCertSecretRef: {name: ca}\n"}, has: `"secretName":"ca"`, note: "f:9: spec.tls.caCertSecretRef: becomes a volume"},
		"a shadowed variable":    {edits: []string{"GREETING", "TEMPORAL_NAMESPACE"}, lacks: "Grüße", note: "f:48: spec.template.spec.containers[0].env[0]: not carried over"},
		"a variable that is not": {edits: []string{"GREETING", "TEMPORAL_TLS"}, has: "Grüße"},
		"a shadowed label":       {edits: []string{"team: checkout", "temporal.io/build-id: mine"}, lacks: "mine", note: "spec.template.metadata.labels: not carried over"},
		"an unknown field":       {edits: []string{"pauseDuration: 5m", "pauseDuration: 5m\n        bell: true"}, lacks: "bell", note: "f:30: spec.rollout.steps[0].bell: not carried over"},
		"an escape in a key":     {edits: []string{atSpec, atSpec + `  "\e[2J": 1` + "\n"}, note: `spec.\x1b[2J: not carried over`},
		"a newer field":          {edits: []string{"  workerDeploymentRef:", "  versionStatuses: [Current]\n  workerDeploymentRef:"}, note: "spec.versionStatuses: not carried over: a version has"},
		"labels":                 {edits: []string{"  name: scaler\n", "  name: scaler\n  labels: {team: a, helm.sh/chart: b}\n"}, note: "metadata.labels: not carried over (team)"},
		"a short token":          {edits: []string{"    spec:\n      scale", "    metadata: {annotations: {a: '{{worker_build_id}}'}}\n    spec:\n      scale"}, note: "{{worker_build_id}} is not filled in"},
		"a secret input":         {edits: []string{input, "      inputFrom: {secretKeyRef: {name: s, key: k}}\n"}, has: `"gate":{"workflow":"Smoke"}`, note: "secretKeyRef: not carried over"},
		"a binary input":         {edits: []string{input, input + "      encoding: json/protobuf\n"}, has: `"gate":{"workflow":"Smoke"}`, note: "encoding: not carried over"},
		"no ConfigMap":           {edits: []string{input, fromConfigMap}, has: `"gate":{"workflow":"Smoke"}`, note: `no ConfigMap "gate"`},
		"a ConfigMap":            {edits: append(before("{apiVersion: v1, kind: ConfigMap, metadata: {name: gate, namespace: shop}, data: {in: '[7]'}}"), input, fromConfigMap), has: `"input":[7]`, note: "no longer follows"},
		"a Secret":               {edits: before("{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: hunter2}}"), lacks: "hunter2", note: `f:1: Secret "s" is not imported`},
		"another Connection":     {edits: before("{apiVersion: sql.example.com/v1, kind: Connection, metadata: {name: production, namespace: shop}}"), has: "shop.example.com", note: "f:1: Connection \"production\" is not imported: it is none of"},
		"both names":             {edits: before("{apiVersion: temporal.io/v1alpha1, kind: TemporalConnection, metadata: {name: production, namespace: shop}, spec: {hostPort: 'old:1'}}"), lacks: "old:1", note: "the Connection of the same name replaces it"},
		"a stray template":       {edits: []string{"    name: orders", "    name: billing"}, lacks: "attach", note: "its deployment is in none of the files"},
	} {
		t.Run(name, func(t *testing.T) {
			spec, notes := one(t, sample(t, c.edits...))
			assert.Contains(t, jsonOf(t, spec), c.has)
			if c.lacks != "" {
				assert.NotContains(t, jsonOf(t, spec), c.lacks)
			}
			if c.note == "" {
				assert.Empty(t, notes)
			} else if assert.Len(t, notes, 1) {
				assert.Contains(t, notes[0], c.note)
			}
		})
	}
}

func TestGateInputIsHeldToTheReadersRules(t *testing.T) {
	withInput := func(input string) string {
		return sample(t, "      input:\n        orders: 3\n", "      inputFrom: {configMapKeyRef: {name: gate, key: in}}\n") +
			"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: gate, namespace: shop}, data: {in: '" + input + "'}}\n"
	}
	spec, _ := one(t, withInput(` {"b" : 1, "a": [2, 3]}`))
	assert.Equal(t, `{"a":[2,3],"b":1}`, string(spec.Rollout.Gate.Input)) //nolint:testifylint // JSONEq would ignore the order and spacing under test.

	result, err := run(withInput(`{"a": 1, "a": 2}`), "")
	require.ErrorContains(t, err, `f:14: WorkerDeployment "orders" gives a spec that Tenure refuses: rollout.gate.input.a: is given twice`)
	assert.Empty(t, result.Deployments)
}

func TestFaults(t *testing.T) {
	for want, text := range map[string]string{
		"f: no WorkerDeployment":                                       "# nothing\n",
		"f:1: this is not a Kubernetes object":                         "name: orders\ncompute: {external: {}}\n",
		"f:49: the line has a NUL or bytes that are not UTF-8":         sample(t, "Grüße", "Gr\xfc\xdfe"),
		"f:20: the line is indented with a tab":                        sample(t, "  minReadySeconds", "\tminReadySeconds"),
		"f:20: the line has a no-break space":                          sample(t, "Seconds: 5", "Seconds:\u00a05"),
		"f:1: the line is a Markdown code fence":                       "```yaml\n" + sample(t) + "```\n",
		"f:1: an alias (*name) has no anchor":                          "password: *hunter2\n",
		"f:3: a second document starts here":                           "{kind: A}\n---\t\n{kind: B}",
		`none of the files, which have "test/production"`:              sample(t, "production\n  namespace: shop", "production\n  namespace: test"),
		"f:20: spec.minReadySeconds: has a list or a mapping as a key": sample(t, "minReadySeconds: 5", "minReadySeconds: {{ .Values.wait }}"),
		"f:13: apiVersion: is given twice":                             sample(t, "---\n", ""),
		`f:14: apiVersion: is "temporal.io/v2"`:                        sample(t, "v1alpha1\nkind: WorkerD", "v2\nkind: WorkerD"),
		"f:20: spec.minReadySeconds: must be a whole number":           sample(t, "minReadySeconds: 5", "minReadySeconds: soon"),
		"f:20: spec.workerGroups: cannot be used with":                 sample(t, "minReadySeconds: 5", "workerGroups: [{name: a}]"),
		`f:22: spec.workerOptions.connectionRef: Connection "staging"`: sample(t, "      name: production", "      name: staging"),
		"spec.hostPort: must be host:port":                             sample(t, "shop.example.com:7233", "https://shop.example.com:7233"),
		"spec.apiKeySecretRef.key: ":                                   sample(t, "key: api-key", "key: api key"),
		"spec.mutualTLSSecretRef: cannot be used":                      sample(t, "  apiKeySecretRef:", "  mutualTLSSecretRef: {name: cert}\n  apiKeySecretRef:"),
		"spec.hostPort: is required":                                   sample(t, "  hostPort: shop.example.com:7233\n", ""),
		`f:26: spec.rollout.strategy: is "Canary"`:                     sample(t, "Progressive", "Canary"),
		"f:30: spec.rollout.steps[1].rampPercentage: falls":            sample(t, "rampPercentage: 50", "rampPercentage: 5"),
		`f:38: spec.sunset.deleteDelay: "2" has no unit`:               sample(t, "deleteDelay: 2h", "deleteDelay: 2"),
		`f:17: metadata.name: "shop/orders.eu" contains '.'`:           sample(t, "name: orders\n", "name: orders.eu\n"),
		"f:46: spec.template.spec.containers[0].imgae":                 sample(t, "image:", "imgae:"),
		"f:59: spec.template.kind":                                     sample(t, "    kind: HorizontalPodAutoscaler\n", ""),
		`WorkerDeployment "orders" is also at f:14`:                    sample(t) + "---\n" + sample(t),
	} {
		result, err := run(text, "")
		require.ErrorContains(t, err, want)
		assert.Empty(t, result.Deployments, want)
	}
}
