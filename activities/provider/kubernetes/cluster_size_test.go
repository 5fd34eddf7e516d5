//go:build cluster

package kubernetes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/activities/provider"
)

func TestClusterReductionDeletesOnlySparePods(t *testing.T) {
	r := newRig(t)
	settings := r.settings("replicas: 3", "", "")
	r.up(settings, 3)
	pods := r.Pods(t, "v1")
	reduce := func(to provider.Resize, left int) {
		r.w.Resize = &to
		r.up(settings, left)
	}
	reduce(provider.Resize{Workers: 1}, 3)
	// Kubernetes would by itself delete the youngest pod, and these are all as young.
	processes := []provider.Process{{Host: pods[0].Name, IsBusy: true}, {Host: pods[1].Name}, {Host: pods[2].Name}, {Host: pods[2].Name, IsBusy: true}}
	reduce(provider.Resize{Processes: processes}, 2)
	reduce(provider.Resize{Processes: processes}, 2)
	left := r.Pods(t, "v1")
	require.ElementsMatch(t, []string{pods[0].Name, pods[2].Name}, []string{left[0].Name, left[1].Name})
	c := r.compute(t)
	require.Equal(t, []any{true, 3}, []any{c.Resized, c.Full})
	r.w.Resize = nil
	r.up(settings, 3)
}
