package kubernetes

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/tenure/tenure/api"
)

func TestEveryPoolIsHeldToWhatTheOperatorAllows(t *testing.T) {
	p, err := New(Options{Config: &rest.Config{Host: "127.0.0.1:1"}})
	require.NoError(t, err)
	pods := func(fields string) string {
		return "template: {spec: {containers: [{name: w, image: w}], " + fields + "}}"
	}
	for want, settings := range map[string]string{
		"kubernetes.pools.b.template.spec.serviceAccountName: this control":  pods("") + ", pools: {a: {}, b: {" + pods("serviceAccountName: admin") + "}}",
		"kubernetes.pools.b.template.spec: does not meet the baseline":       pods("") + ", pools: {a: {}, b: {" + pods("hostPID: true") + "}}",
		"kubernetes.pools.b.attach[0].kind: this control plane does not":     pods("") + ", pools: {a: {}, b: {attach: [{apiVersion: batch/v1, kind: Job}]}}",
		"kubernetes.template.spec: does not meet the baseline":               pods("hostPID: true") + ", pools: {a: {}, b: {}}",
		`kubernetes.namespace: this control plane does not allow namespace`:  pods("") + ", namespace: other, pools: {a: {}, b: {}}",
		"kubernetes.pools.a.namespace: unknown field":                        pods("") + ", pools: {a: {namespace: other}}",
		"kubernetes.pools.a.pools: unknown field":                            pods("") + ", pools: {a: {pools: {b: {}}}}",
		"kubernetes.pools.b.template: is required":                           "pools: {a: {" + pods("") + "}, b: {}}",
		"kubernetes.strategy.rollingUpdate.maxUnavailable: must be more tha": pods("") + ", strategy: {rollingUpdate: {maxSurge: 0%}}",
		"kubernetes.strategy.type: must be":                                  pods("") + ", strategy: {type: BlueGreen}",
	} {
		docs, err := api.ParseSpecs("f", []byte("{name: orders, buildId: v1, compute: {kubernetes: {"+settings+"}}}"))
		require.NoError(t, err)
		err = p.Check(docs[0].Spec.Compute.Settings)
		require.ErrorContains(t, err, want)
		require.Equal(t, 1, strings.Count(err.Error(), want), err)
	}
}
