package process

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
)

func TestEachPoolHasItsOwnWorkersAndTheVersionIsRecalledAndDiscardedWhole(t *testing.T) {
	r := newRig(t, idle)
	r.settings.Pools = map[string]api.ProcessPool{"a": {}, "b": {Replicas: 2}}
	whole := r.workload.Version
	forEachPool := func(do func()) {
		for _, r.workload.Pool = range []string{"a", "b"} {
			do()
		}
	}
	forEachPool(func() { require.NoError(t, r.try(provider.Full)) })
	r.reopen()
	observed, err := r.Observe(t.Context(), owner)
	require.NoError(t, err)
	require.Equal(t, []any{"a", 1, "b", 2}, []any{observed[0].Pool, observed[0].Running, observed[1].Pool, observed[1].Running})

	recalled, err := r.Recall(t.Context(), whole)
	require.NoError(t, err)
	require.JSONEq(t, string(computeOf(r.raw()).Settings), string(recalled.Settings))
	require.ErrorContains(t, r.Discard(t.Context(), whole), "still has compute")

	forEachPool(func() {
		require.NoError(t, r.try(provider.Zero))
		require.Eventually(t, func() bool { return r.Remove(t.Context(), r.workload.Version) == nil }, patience, tick)
	})
	require.NoError(t, r.Discard(t.Context(), whole))
	folders, err := r.store.folders()
	require.NoError(t, err)
	require.Empty(t, folders)
}
