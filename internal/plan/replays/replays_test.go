package replays

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/wire"
)

func TestResultCountsOnlyForTheRolloutThatAskedForIt(t *testing.T) {
	job, passed := &wire.Job{Kind: wire.Replay, BuildID: "v2"}, wire.Result{Replayed: wire.Replayed{Status: api.ReplayStatus{Verdict: api.VerdictPass}}}
	runner := &Runner{fx: &effects.Effects{}, state: wire.Replays{Rollout: 2}}
	require.Nil(t, runner.Take(job, passed, &Facts{Rollout: 3, IsWanted: true}))
	require.Equal(t, api.VerdictPass, runner.Take(job, passed, &Facts{Rollout: 2, IsWanted: true}).Verdict)
}
