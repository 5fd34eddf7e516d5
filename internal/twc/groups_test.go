package twc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	pods   = "template: {spec: {containers: [{name: worker, image: 'ledger:1'}]}}"
	scaler = "{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, spec: {scaleTargetRef: {}, minReplicaCount: %d}}"
)

// ledger returns a deployment with these fields, and a resource template for each of the others.
func ledger(fields string, templates ...string) string {
	text := `{apiVersion: temporal.io/v1alpha1, kind: Connection, metadata: {name: main, namespace: shop}, spec: {hostPort: "temporal:7233"}}
---
apiVersion: temporal.io/v1alpha1
kind: WorkerDeployment
metadata: {name: ledger, namespace: shop}
spec: {workerOptions: {connectionRef: {name: main}, temporalNamespace: default}, rollout: {strategy: AllAtOnce}, sunset: {}, ` + fields + "}\n"
	for i, template := range templates {
		text += fmt.Sprintf("---\n{apiVersion: temporal.io/v1alpha1, kind: WorkerResourceTemplate, metadata: {name: t%d, namespace: shop}, spec: {workerDeploymentRef: {name: ledger}, %s}}\n", i, template)
	}
	return text
}

func TestWorkerGroupsBecomePools(t *testing.T) {
	spec, notes := one(t, ledger(
		"workerGroups: [{name: flows, deployment: {replicas: 3, "+pods+"}, drainingDeployment: {replicas: 2}}, {name: heavy, deployment: {progressDeadlineSeconds: 900, "+pods+"}, deploymentLabels: {a: b}}]",
		"workerGroups: [heavy, gone], template: "+fmt.Sprintf(scaler, 1),
		"template: {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {selector: {matchLabels: {}}}}",
	))
	pools := spec.Compute.Pools()
	require.Equal(t, []any{"flows", 2, "heavy"}, []any{pools[0].Name, *pools[0].Scale.Draining, pools[1].Name})
	flows, _ := spec.Compute.OfPool("flows")
	heavy, _ := spec.Compute.OfPool("heavy")
	for text, want := range map[string][2]bool{`"replicas":3`: {true, false}, "ScaledObject": {false, true}, "PodDisruptionBudget": {true, true}, "temporal:7233": {true, true}} {
		assert.Equal(t, want, [2]bool{strings.Contains(string(flows.Settings), text), strings.Contains(string(heavy.Settings), text)}, text)
	}
	assert.Equal(t, "15m", spec.Rollout.Deadline.String())
	for _, want := range []string{"spec.workerGroups: become pools", `has no group "gone"`, "spec.workerGroups[1].deploymentLabels: not carried over: Tenure puts"} {
		assert.Contains(t, strings.Join(notes, "\n"), want)
	}
}

func TestCountsAndStrategies(t *testing.T) {
	for name, c := range map[string]struct{ text, has, lacks, note string }{
		"a surge":           {text: ledger("deployment: {strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 5%, maxSurge: 0}}, " + pods + "}"), has: `"rollingUpdate":{"maxSurge":0,"maxUnavailable":"5%"}`},
		"half a strategy":   {text: ledger("deployment: {strategy: {rollingUpdate: {maxSurge: 0}}, " + pods + "}"), has: `"maxUnavailable":"25%"`},
		"recreate":          {text: ledger("deployment: {strategy: {type: Recreate}, " + pods + "}"), has: `"strategy":{"type":"Recreate"}`},
		"draining replicas": {text: ledger("drainingDeployment: {replicas: 0}, deployment: {replicas: 4, " + pods + "}"), has: `"scale":{"draining":0}`},
		"no replicas":       {text: ledger("deployment: {replicas: 0, " + pods + "}"), has: `"replicas":1`, note: "spec.deployment.replicas: is 0, and becomes 1"},
		"draining replicas under an autoscaler": {
			text: ledger("drainingDeployment: {replicas: 2}, deployment: {"+pods+"}", "template: "+fmt.Sprintf(scaler, 3)), note: "spec.drainingDeployment.replicas: has no effect",
		},
		"an autoscaler for each status": {
			text: ledger("deployment: {"+pods+"}", "versionStatuses: [Current, Ramping], template: "+fmt.Sprintf(scaler, 3), "versionStatuses: [Draining], template: "+fmt.Sprintf(scaler, 0)),
			has:  `"minReplicaCount":3`, lacks: `"minReplicaCount":0`, note: `spec.versionStatuses: WorkerResourceTemplate "t1" is left out`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			spec, notes := one(t, c.text)
			assert.Contains(t, jsonOf(t, spec), c.has)
			assert.True(t, c.lacks == "" || !strings.Contains(jsonOf(t, spec), c.lacks))
			assert.Contains(t, strings.Join(notes, "\n"), c.note)
			assert.Equal(t, c.note == "", len(notes) == 0, notes)
		})
	}
}

func TestFaultsInGroupsNameTheControllersFields(t *testing.T) {
	for want, fields := range map[string]string{
		"spec.workerGroups[1].name: must be given, and differ":         "workerGroups: [{name: a, deployment: {" + pods + "}}, {name: a, deployment: {" + pods + "}}]",
		"spec.workerGroups[0].deployment.template: is required":        "workerGroups: [{name: a}]",
		"spec.workerGroups[0].drainingDeployment.replicas: is -1":      "workerGroups: [{name: a, deployment: {" + pods + "}, drainingDeployment: {replicas: -1}}]",
		"spec.workerGroups: Big is not a name for a pool":              "workerGroups: [{name: Big, deployment: {" + pods + "}}]",
		"spec.deployment.strategy.rollingUpdate.maxSurge: must be a n": "deployment: {strategy: {rollingUpdate: {maxSurge: lots}}, " + pods + "}",
	} {
		_, err := run(ledger(fields), "")
		require.ErrorContains(t, err, want)
	}
}
