package serverless

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
)

const (
	function = "arn:aws:lambda:us-east-1:123456789012:function:orders"
	aRole    = `"role": "arn:aws:iam::123456789012:role/invoke", "role_external_id": {"secret": "id"}`
)

func groupsOf(groups string) json.RawMessage {
	return json.RawMessage(`{"scalingGroups": {` + groups + `}}`)
}

func ofType(computeType, details string) json.RawMessage {
	return groupsOf(fmt.Sprintf(`"a": {"provider": {"type": %q, "details": {%s}}}`, computeType, details))
}

func TestSoundSettingsPass(t *testing.T) {
	for _, settings := range []json.RawMessage{
		ofType("aws-lambda", `"arn": "`+function+`:7", `+aRole),
		ofType("aws-lambda", `"arn": "`+function+`:build-7"`),
		ofType("aws-lambda", `"arn": {"secret": "arn"}`),
		ofType("aws-ecs", `"cluster": "main", "service": "orders-v1", "region": "us-gov-west-1", `+aRole),
		ofType("aws-ecs", `"cluster": "arn:aws:ecs:us-east-1:123456789012:cluster/main", "service": "orders-v1"`),
		ofType("gcp-cloud-run", `"project": "shop", "region": "us-central1", "worker_pool": "orders-v1", "service_account": "t@shop.iam.gserviceaccount.com"`),
		ofType("k8s", `"namespace": "shop", "deployment": "orders-v1", "kubeconfig": {"secret": "kubeconfig"}, "context": "east"`),
		ofType("subprocess", `"command": "./worker", "args": "a,b", "timeout": "30s"`),
		ofType("next-year", `"anything": [1, {"secret": "x"}], "secret": "is a key here"`),
		groupsOf(`"a": {"provider": {"type": "x"}, "scaler": {"type": "y"}}, "b.2": {"taskQueueTypes": ["activity", "nexus"], "provider": {"type": "x"}}`),
	} {
		assert.NoError(t, CheckSettings(settings), "%s", settings)
	}
}

func TestEachFaultNamesItsField(t *testing.T) {
	const details, x = ".a.provider.details", `"provider": {"type": "x"}`
	for _, test := range []struct {
		settings    json.RawMessage
		field, want string
	}{
		{json.RawMessage(`{}`), "", "is required"},
		{groupsOf(`"a": null`), ".a", "is empty"},
		{groupsOf(`"a b": {` + x + `}`), `["a b"]`, "not a valid id"},
		{groupsOf(`"a": {}`), ".a.provider.type", "is required"},
		{groupsOf(`"a": {"provider": {"type": "a\nb"}}`), ".a.provider.type", "not a valid name for a type"},
		{groupsOf(`"a": {` + x + `, "scalar": {}}`), ".a.scalar", "scaler"},
		{groupsOf(`"a": {` + x + `, "scaler": {}}`), ".a.scaler.type", "is required"},
		{groupsOf(`"a": {` + x + `}, "b": {` + x + `}`), ".b.taskQueueTypes", "already takes all"},
		{groupsOf(`"a": {"taskQueueTypes": ["query"], ` + x + `}`), ".a.taskQueueTypes[0]", "workflow, activity or nexus"},
		{groupsOf(`"a": {"taskQueueTypes": ["nexus"], ` + x + `}, "b": {"taskQueueTypes": ["nexus"], ` + x + `}`), ".b.taskQueueTypes[0]", "name each type once"},
		{groupsOf(`"a": {"provider": {"type": "x", "details": [1]}}`), details, "must be a mapping"},
		{ofType("x", `"secret": "all"`), details, "must be a mapping"},
		{ofType("x", `"key": {"secret": "../hunter2"}`), details, "directly in the secrets folder"},
		{groupsOf(`"a": {"provider": {"type": "subprocess", "details": {"command": "w"}}, "scaler": {"type": "rate-based"}}`), ".a.scaler.type", "use no-sync"},

		{ofType("aws-lambda", ``), details + ".arn", "is required"},
		{ofType("aws-lambda", `"arn": "`+function+`"`), details + ".arn", "is unqualified"},
		{ofType("aws-lambda", `"arn": "`+function+`:$LATEST"`), details + ".arn", "names $LATEST"},
		{ofType("aws-lambda", `"arn": "`+function+`:$LATEST.PUBLISHED"`), details + ".arn", "names $LATEST"},
		{ofType("aws-lambda", `"arn": "`+function+`:"`), details + ".arn", "must be the ARN"},
		{ofType("aws-lambda", `"arn": "orders:7"`), details + ".arn", "must be the ARN"},
		{ofType("aws-lambda", `"arn": {"secret": "a", "or": "b"}`), details + ".arn", "must be a string"},
		{ofType("aws-lambda", `"arn": "`+function+`:7", "role": "hunter2"`), details + ".role", "IAM role"},
		{ofType("aws-lambda", `"arn": "`+function+`:7", "role_external_id": "hunter2"`), details + ".role_external_id", "without role"},
		{ofType("aws-lambda", `"arn": "`+function+`:7", "externalId": "hunter2"`), details + ".externalId", "role_external_id"},
		{ofType("aws-ecs", `"cluster": "main", "service": "orders"`), details + ".region", "unless cluster is an ARN"},
		{ofType("aws-ecs", `"cluster": "main", "service": "orders", "region": "example.com/"`), details + ".region", "AWS region"},
		{ofType("gcp-cloud-run", `"project": "p", "region": "us-central1", "worker_pool": "orders-"`), details + ".worker_pool", "pool's id"},
		{ofType("gcp-cloud-run", `"project": 7, "region": "us-central1", "worker_pool": "orders"`), details + ".project", "must be a string"},
		{ofType("k8s", `"namespace": "shop"`), details + ".deployment", "is required"},
		{ofType("k8s", `"namespace": "shop", "deployment": "d", "kubeconfig": "/root/hunter2"`), details + ".kubeconfig", "not its path"},
		{ofType("subprocess", `"command": "w", "args": ["a"]`), details + ".args", "commas"},
		{ofType("subprocess", `"command": "w", "timeout": "0s"`), details + ".timeout", "above zero"},
	} {
		t.Run(test.field+" "+test.want, func(t *testing.T) {
			err := CheckSettings(test.settings)
			fault, ok := errors.AsType[*api.FieldError](err)
			require.True(t, ok, "%v", err)
			assert.Equal(t, groupsField+test.field, fault.Field)
			assert.Contains(t, fault.Message, test.want)
			assert.NotContains(t, err.Error(), "\n", "one slip gives one fault")
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestFaultsAreBounded(t *testing.T) {
	var groups []string
	for i := range 500 {
		groups = append(groups, fmt.Sprintf(`"g%d": {}`, i))
	}
	assert.Len(t, strings.Split(CheckSettings(groupsOf(strings.Join(groups, ","))).Error(), "\n"), maxFaults)
}
