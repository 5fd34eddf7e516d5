package stories

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/tenure/tenure/api"
)

func (s *story) heavyQueue() string { return s.name + "-heavy" }

// applyPools rolls out a build whose workflows run in the pool flows, and their activities in the pool heavy.
func (s *story) applyPools(build, heavy, rest string, heavyFlags ...string) {
	s.t.Helper()
	command := func(queue string, flags ...string) []byte {
		text, err := json.Marshal(append(append([]string{workerBinary}, s.workerFlags(queue)...), flags...))
		require.NoError(s.t, err)
		return text
	}
	s.tenure(exitDone, "apply", "--wait", "-f", s.write(build+".yaml", fmt.Sprintf(`
name: %s
buildId: %s
rollout: {bake: 0s}
compute:
  process:
    command: %s
    pools:
      flows: {taskQueues: [%s]}
      heavy: {taskQueues: [%s], command: %s, %s}
%s
`, s.name, build, command(s.queue, "-sign-on", s.heavyQueue()), s.queue, s.heavyQueue(), command(s.heavyQueue(), append(heavyFlags, "-only-activities")...), heavy, rest), 0o600))
}

func poolIn(status api.Status, build, name string) api.PoolStatus {
	for _, pool := range versionIn(status, build).Pools {
		if pool.Name == name {
			return pool
		}
	}
	return api.PoolStatus{}
}

func TestPinnedWorkflowsActivityRunsInAnotherPoolOfItsOwnBuild(t *testing.T) {
	s := begin(t)
	s.applyPools("v1", "replicas: 1", "")
	s.applyPools("v1", "replicas: 2", "")
	s.requireUndisturbed("v1", 3)
	order := s.open("v1")
	s.applyPools("v2", "", "scale: {"+sleepsSoon+"}\nretire: {"+noDelays+"}")
	s.awaitAsleep("v1")
	s.awaitWorkers("v1", 0)
	text := s.tenure(exitDone, "status", s.name, "-o", "text").stdout.String()
	require.Contains(t, text, "pool heavy: asleep, 2 workers saved")
	require.Contains(t, text, "pool flows: 1/1\n")

	require.Equal(t, "v1", s.finish(order))
	s.awaitRetired("v1")
	require.False(t, s.hasCompute("v1"))
	s.steer("rollback")
	require.Equal(t, "v1", s.order())
	require.Len(t, s.workers("v1"), 3)
}

func TestPoolGrowsFromZeroWithItsBacklogAndGoesBack(t *testing.T) {
	s := begin(t)
	s.applyPools("v1", "scale: {min: 0, max: 3, quietAfter: 2s, queueDelay: 2s}", "", "-slots", "1")
	s.awaitStatus("the pool to sleep", func(status api.Status) bool { return poolIn(status, "v1", "heavy").Asleep })
	s.awaitWorkers("v1", 1)
	var orders []client.WorkflowRun
	for range 3 {
		orders = append(orders, s.startExportOn(s.queue, s.heavyQueue()))
	}
	s.awaitWorkers("v1", 4)
	s.endExports()
	require.Equal(t, api.PhaseReady, s.status().Phase)
	for _, run := range orders {
		require.Equal(t, "v1", s.result(run))
	}
	s.awaitWorkers("v1", 1)
	require.Len(t, s.starts("v1"), 5)
}
