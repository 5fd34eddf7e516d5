package process

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABusyVersionIsObservedWithoutWaitingForIt(t *testing.T) {
	r := newRig(t, idle)
	pid := r.up()[0]
	before := r.compute()
	unlock, err := r.store.lock(t.Context(), lockName(folderName(r.workload.Version)))
	require.NoError(t, err)
	defer unlock()
	require.Equal(t, before, r.compute())

	r.kill(pid)
	after := r.compute()
	require.Zero(t, after.Ready, "a dead worker must not get traffic")
	require.Equal(t, 1, after.Desired, "it must not pass for scaled down")
}
