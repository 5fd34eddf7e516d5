package capacity_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/capacity"
	"github.com/tenure/tenure/internal/plan/wire"
)

func TestPoolIsNewJustAfterItsSizeOrItsStageHasChanged(t *testing.T) {
	now := time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC)
	justNow, longAgo := now.Add(-time.Second), now.Add(-time.Hour)
	for name, tc := range map[string]struct {
		sizeAt, stageAt time.Time
		want            bool
	}{"size": {justNow, longAgo, true}, "stage": {longAgo, justNow, true}, "neither": {longAgo, longAgo, false}} {
		v := &wire.Version{
			BuildID: "v1", Stage: wire.StageUp, StageAt: tc.stageAt, Setup: wire.Setup{Runs: true}, KnownQueues: []string{"main"}, Retirement: wire.Retirement{Begun: true},
			Pools: []wire.Pool{{Capacity: wire.Capacity{Size: wire.Size{IsResized: true}, ChangedAt: tc.sizeAt}}},
		}
		requests := capacity.Requests(v, api.Scale{}.WithDefaults(), now)
		require.Len(t, requests, 1, name)
		require.Equal(t, tc.want, requests[0].IsNew, name)
	}
}
