package stories

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

// openShop has v1 current, with a record of sales.
func openShop(s *story, v1 spec) *shop {
	shop := newShop(s)
	v1.build = "v1"
	shop.apply(v1)
	shop.record(40, "Sale")
	shop.awaitIndexed()
	return shop
}

func (s *shop) requireWithdrawn(evidence string) api.Status {
	s.t.Helper()
	status := s.awaitPhase(api.PhaseFailed)
	require.Equal(s.t, api.ReasonUnhealthy, status.Reason, status.Message)
	require.Contains(s.t, status.Message, evidence)
	s.requireRouting("v1")
	return status
}

func TestVerdictOnABuildWhoseWorkflowsHang(t *testing.T) {
	s := openShop(begin(t), spec{})
	s.submit(spec{build: "v2", flags: []string{"-flaw", "hangs"}, rollout: "bake: 1h"})
	s.awaitReason(api.ReasonBaking)
	s.open(only("Sale"))
	status := s.requireWithdrawn(`"Sale" workflows did not finish within`)
	require.Equal(t, "Running", s.execution(status.Health.Types[0].Examples[0]).GetStatus().String())
}

func TestVerdictOnATypeThatFirstRunsAfterTheBake(t *testing.T) {
	s := openShop(begin(t), spec{})
	status := s.apply(spec{build: "v2", flags: []string{"-flaw", "fails"}, rollout: "bake: 1s", retire: stopAtOnce})
	require.Equal(t, []string{"Sale"}, status.Health.Unproven)
	s.awaitWorkers("v1", 0)
	s.record(5, "Sale")
	s.awaitRouted("current v1", "current v2", "current v1")
	s.open(only("Sale"))
	s.requireWithdrawn(`"Sale" workflows failed or timed out on v2`)
}

func (s *story) awaitRouted(writes ...string) {
	s.t.Helper()
	s.await("the routing writes", func() error {
		return expect(len(s.proxy.accepted("ramp", "current")) >= len(writes), "there are too few")
	})
	s.requireRouted(writes...)
}

func TestVerdictInADatabaseOutageMarksNobody(t *testing.T) {
	s := openShop(begin(t), spec{})
	s.submit(spec{build: "v2", rollout: "bake: 1h"})
	s.awaitReason(api.ReasonBaking)
	s.setDatabase("refuses")
	s.open(only("Sale"))
	require.Contains(t, s.awaitReason(api.ReasonOutage).Message, "on v1 too")
	s.setDatabase("")
	require.Empty(t, versionIn(s.awaitReason(api.ReasonBaking), "v2").Marked)
	s.requireRouted("current v1", "current v2", "current v1", "current v2")
}

func TestVerdictMovesNoTrafficToWorkersThatAreCutOffToo(t *testing.T) {
	// An idle worker's poll must outlast the story, as it does by default.
	story := begin(t, `matching.PollerHistoryTTL="5m"`, `matching.longPollExpirationInterval="1m"`)
	cable := story.layCable()
	s := openShop(story, spec{process: cable.env()})
	s.submit(spec{build: "v2", process: cable.env(), rollout: "bake: 1h"})
	s.awaitReason(api.ReasonBaking)
	mend := cable.cut()
	defer mend()
	s.open(only("Sale"))
	require.Contains(t, s.awaitReason(api.ReasonOutage).Message, "nothing shows that those of v1 take any")
	s.requireRouted("current v1", "current v2")
	mend()
	require.Empty(t, versionIn(s.awaitReason(api.ReasonBaking), "v2").Marked)
}

func TestVerdictAfterACancellationIsAgainstTheLastGoodBuild(t *testing.T) {
	s := openShop(begin(t), spec{})
	bad := spec{build: "v2", flags: []string{"-flaw", "fails"}, rollout: "bake: 1h"}
	s.submit(bad)
	s.awaitReason(api.ReasonBaking)
	require.NoError(t, s.temporal.CancelWorkflow(t.Context(), protocol.WorkflowID(s.name), ""))
	require.Error(t, s.temporal.GetWorkflow(t.Context(), protocol.WorkflowID(s.name), "").Get(t.Context(), nil))

	s.submit(bad)
	require.Equal(t, "v1", s.awaitReason(api.ReasonBaking).Health.Baseline)
	s.open(only("Sale"))
	s.requireWithdrawn("against 0 of 40 on v1")
	s.requireUndisturbed("v1", 1)
}

func TestStepOfZeroPercentTakesOnlyChosenWorkflows(t *testing.T) {
	s := begin(t)
	s.apply(spec{build: "v1"})
	s.submit(spec{build: "v2", rollout: "steps: [{percent: 0, approve: true}], bake: 0s"})
	require.Equal(t, "v2", s.awaitReason(api.ReasonApproval).Ramping)
	require.Equal(t, []string{"v1", "v2"}, []string{s.order(), s.finish(s.pin("v2"))})
	s.steer("promote")
	s.requireRouted("current v1", "ramp v2 0", "current v2")
}
