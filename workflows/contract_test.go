//go:build contract

package workflows_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// TestModelKeepsTheServersContract makes the same calls on the model and on the
// real server, and requires the same answers of both.
func TestModelKeepsTheServersContract(t *testing.T) {
	usual := map[string]func(*contract){"routing": routingContract, "deletion": deletionContract, "visibility": visibilityContract}
	strict := map[string]func(*contract){"eviction": evictionContract, "no-reactivation": noReactivationContract}
	for i, clauses := range []map[string]func(*contract){usual, strict} {
		t.Run([]string{"usual", "strict"}[i], func(t *testing.T) {
			t.Parallel()
			terms := terms{reactivation: i == 0, maxVersions: []int{100, 2}[i]}
			address := terms.startServer(t, clauses)
			for namespace, script := range clauses {
				t.Run(namespace+"/model", func(t *testing.T) { script(&contract{t, terms.model(t), namespace}) })
				t.Run(namespace+"/server", func(t *testing.T) {
					t.Parallel()
					script(&contract{t, dialServer(t, address, namespace), namespace})
				})
			}
		})
	}
}

func routingContract(c *contract) {
	c.is("NotFound", c.routing)
	c.is("NotFound", c.status("a"))
	c.is("NotFound", c.setCurrent("me", "a", nil))
	c.is("NotFound", c.deleteVersion("a"))
	c.is("ok", c.createDeployment)
	c.is("AlreadyExists", c.createDeployment)
	c.is("NotFound", c.setCurrent("me", "a", nil))
	c.is("NotFound", c.setRamp("a", 5, nil))

	first := c.token()
	c.startWorker("a", "orders", "busy")
	c.startWorker("b", "orders")
	c.startWorker("c", "orders", "busy")
	c.becomes("Inactive", c.status("a"))
	require.Equal(c.t, first, c.token(), "a new version leaves the token")

	c.is("ok", c.setCurrent("me", "a", first))
	second := c.token()
	require.NotEqual(c.t, first, second)
	c.is("ok", c.setCurrent("me", "a", first))
	c.is("FailedPrecondition: conflict token mismatch", c.setCurrent("you", "a", first))
	c.is("FailedPrecondition: conflict token mismatch", c.setRamp("b", 5, first))
	c.is("FailedPrecondition: is already current", c.setRamp("a", 5, second))
	require.Equal(c.t, second, c.token(), "to repeat a write is no fence")
	c.is("ok", c.setManager("me/fence", "", second))
	c.is("FailedPrecondition: conflict token mismatch", c.setRamp("b", 5, second))
	third := c.token()
	c.is("ok", c.setManager("me/fence", "", second))
	require.Equal(c.t, third, c.token(), "a fence needs a new identity")

	c.is("ok", c.setRamp("b", float32(math.NaN()), nil))
	c.is("ok", c.setRamp("b", 5, nil))
	c.becomes("Ramping", c.status("b"))
	c.is("ok", c.setCurrent("me", "c", nil))
	c.is(`current "c", ramping "b" at 5`, c.routing)
	c.is("ok", c.setRamp("a", 7, nil))
	c.is("ok", c.setCurrent("me", "a", nil))
	c.is(`current "a", ramping "" at 0`, c.routing)
	c.is("ok", c.setRamp("c", 7, nil))
	c.is("ok", c.setRamp("", 0, nil))
	c.is(`current "a", ramping "" at 0`, c.routing)

	c.is("ok", c.setManager("you", "you", nil))
	c.is("FailedPrecondition: is set and does not match", c.setCurrent("me", "c", nil))
	c.is("FailedPrecondition: is set and does not match", c.setRamp("c", 5, nil))
	c.is("FailedPrecondition: is set and does not match", c.deleteVersion("b"))
	c.is("FailedPrecondition: current or ramping", c.deleteVersion("a"))
	managed := c.token()
	c.is("ok", c.writeNote("a", "by a stranger"))
	c.becomes("by a stranger", c.note("a"))
	c.is("NotFound", c.writeNote("unknown", "lost"))
	require.Equal(c.t, managed, c.token(), "a note leaves the token")
	c.is("ok", c.setManager("me", "", nil))

	c.stopWorker("a")
	c.backUp("busy")
	c.becomes("busy", c.busyQueues("a"))
	c.is("FailedPrecondition: missing active task queues", c.setCurrent("me", "b", nil))
}

func deletionContract(c *contract) {
	c.startWorker("a", "orders")
	c.startWorker("b", "orders")
	c.is("ok", c.setCurrent("me", "a", nil))
	c.is("FailedPrecondition: current or ramping", c.deleteVersion("a"))
	c.is("FailedPrecondition: deployment has versions", c.deleteDeployment)
	c.is("ok", c.deleteVersion("unknown"))
	c.is("ok", c.pinWorkflow("first", "a"))
	c.becomes("1", c.count(pinnedTo("a")))
	c.is("ok", c.setCurrent("me", "b", nil))
	c.becomes("Draining", c.status("a"))
	c.is("FailedPrecondition: it is draining", c.deleteVersion("a"))
	c.endWorkflow("first")
	c.becomes("Drained", c.status("a"))
	c.is("FailedPrecondition: it has active pollers", c.deleteVersion("a"))

	c.is("ok", c.pinWorkflow("second", "a"))
	c.becomes("Draining", c.status("a"))
	c.endWorkflow("second")
	c.becomes("Drained", c.status("a"))

	token := c.token()
	c.stopWorker("a")
	c.becomes("ok", c.deleteVersion("a"))
	c.is("ok", c.deleteVersion("a"))
	c.becomes("NotFound", c.status("a"))
	require.Equal(c.t, token, c.token(), "a delete leaves the token")
	c.becomes("FailedPrecondition", c.pinWorkflow("late", "a"))

	c.startWorker("a", "orders")
	c.becomes("Inactive", c.status("a"))
}

func visibilityContract(c *contract) {
	c.startWorker("a", "orders")
	c.startWorker("b", "orders")
	c.is("ok", c.setCurrent("me", "a", nil))
	began := c.now()
	c.stopWorker("b")
	// The server does not ask whether a listed poller lives.
	c.is("ok", c.setRamp("b", 1, nil))
	for id, build := range map[string]string{"running": "a", "paused": "b", "ended": "a"} {
		c.is("ok", c.pinWorkflow(id, build))
	}
	c.pauseWorkflow("paused")
	c.endWorkflow("ended")

	const all = "TemporalWorkerDeployment = 'orders'"
	c.becomes("3: Paused 1, Running 1, Terminated 1", c.count(all+" GROUP BY ExecutionStatus"))
	for query, want := range map[string]string{
		pinnedTo("a"): "1",
		pinnedTo("b"): "1",
		pinnedTo("c"): "0",
		"TemporalWorkerDeploymentVersion IN ('orders.a')":                                        "0",
		"TemporalWorkerDeploymentVersion IN ('orders:b') AND ExecutionStatus = 'Running'":        "0",
		"TemporalWorkerDeploymentVersion IS NULL":                                                "0",
		"TemporalReportedProblems IS NOT NULL":                                                   "0",
		"TaskQueue IN ('orders')":                                                                "3",
		all + " AND CloseTime IS NULL":                                                           "2",
		all + " AND CloseTime IS NOT NULL":                                                       "1",
		all + " AND WorkflowId NOT STARTS_WITH 'run'":                                            "2",
		all + " AND (WorkflowId = 'ended' OR WorkflowId = 'paused')":                             "2",
		all + " AND StartTime >= '" + began.Add(-time.Second).Format(time.RFC3339) + "'":         "3",
		all + " AND StartTime < '" + began.Add(-time.Second).Format(time.RFC3339) + "'":          "0",
		all + " AND ExecutionTime >= '" + began.Add(-time.Second).Format(time.RFC3339Nano) + "'": "3",
		all + " AND ExecutionTime < '" + began.Add(-time.Second).Format(time.RFC3339Nano) + "'":  "0",
		all + " AND ExecutionDuration <= 3600000000000":                                          "1",
		all + " AND ExecutionDuration > 3600000000000":                                           "0",
		"NoSuchAttribute = 1":                                                                    "InvalidArgument",
	} {
		require.Equal(c.t, want, c.answer(c.count(query)), query)
	}

	// The server's own drainage misses a paused workflow.
	c.is("ok", c.setRamp("", 0, nil))
	c.becomes("Drained", c.status("b"))
	c.is("1", c.count(pinnedTo("b")))
}

// evictionContract has a limit of two versions.
func evictionContract(c *contract) {
	c.startWorker("z", "orders")
	c.startWorker("a", "orders")
	c.is("ok", c.pinWorkflow("stranded", "z"))
	c.becomes("1", c.count(pinnedTo("z")))
	c.stopWorker("a")
	c.stopWorker("z")
	c.becomes("0", c.pollers)
	c.startWorker("b", "orders")
	c.becomes("NotFound", c.status("z"))
	c.is("Inactive", c.status("a"))
	c.is("1", c.count(pinnedTo("z")))
}

func noReactivationContract(c *contract) {
	c.startWorker("a", "orders")
	c.is("ok", c.pinWorkflow("stranded", "a"))
	c.becomes("1", c.count(pinnedTo("a")))
	c.stopWorker("a")
	stopped := c.now()
	c.becomes("ok", c.deleteVersion("a"))
	require.Greater(c.t, c.now().Sub(stopped), contractLinger/4, "pollers linger")
	c.is("1", c.count(pinnedTo("a")))
	c.becomes("ok", c.deleteDeployment)
	c.becomes("NotFound", c.routing)
}

func pinnedTo(build string) string {
	return strings.Join([]string{
		fmt.Sprintf("TemporalWorkerDeploymentVersion IN ('orders:%s', 'orders.%[1]s')", build),
		"TemporalWorkflowVersioningBehavior = 'Pinned'", "ExecutionStatus IN ('Running', 'Paused')",
	}, " AND ")
}
