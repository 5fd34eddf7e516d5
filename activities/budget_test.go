package activities

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/plan/wire"

	deploymentpb "go.temporal.io/api/deployment/v1"

	ws "go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"

	"github.com/tenure/tenure/activities/internal/described"
	"github.com/tenure/tenure/internal/sleep"
)

// crowd has a hundred callers use the budget without a pause, and counts their calls.
func crowd(ctx context.Context, b *budget, calls *atomic.Int64) {
	for range 100 {
		go func() {
			for ctx.Err() == nil {
				if b.wait(ctx) == nil {
					calls.Add(1)
				} else {
					_ = sleep.For(ctx, time.Second)
				}
			}
		}()
	}
}

func TestUrgentCallWaitsForNobodyAndStaysInTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newTemporalAPI(nil, 0).writes
		var calls atomic.Int64
		crowd(t.Context(), b, &calls)
		crowd(asUpkeep(t.Context()), b, &calls)
		for range 60 {
			time.Sleep(time.Second)
			start := time.Now()
			require.NoError(t, b.wait(asUrgent(t.Context())))
			require.Zero(t, time.Since(start))
		}
		require.InDelta(t, 4*60, calls.Load()+60, 8)
	})
}

func TestManyRetirementsDoNotStarveAHealthLook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newTemporalAPI(nil, 0).counts
		crowd(asUpkeep(t.Context()), b, new(atomic.Int64))
		time.Sleep(time.Second)
		start := time.Now()
		require.NoError(t, b.wait(t.Context()))
		require.LessOrEqual(t, time.Since(start), time.Second/2)
	})
}

func TestWriteThatGetsNoBudgetIsRefusedSoonAndNeverSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newTemporalAPI(nil, 0).writes
		crowd(t.Context(), b, new(atomic.Int64))
		synctest.Wait()
		start := time.Now()
		_, err := call(t.Context(), b, func(context.Context, *int, ...grpc.CallOption) (*int, error) {
			t.Error("it was sent")
			return new(int), nil
		}, new(int))
		require.LessOrEqual(t, time.Since(start), 2*time.Second)
		write, unknown := written(nil, err)
		require.NoError(t, unknown)
		require.Equal(t, wire.RefusedBusy, write.Refusal)
	})
}

func TestHealthLooksThatCannotAllBeServedDoNotAllFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callsALook = 5
		api := newTemporalAPI(nil, 0)
		var ended atomic.Int64
		var looks sync.WaitGroup
		for range 100 {
			looks.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), healthTime)
				defer cancel()
				source := &workflowSource{temporal: api}
				defer source.close()
				if source.admit(ctx) != nil {
					return
				}
				for range callsALook {
					if api.counts.wait(ctx) != nil {
						t.Error("a look that began ran out of time")
					}
				}
				ended.Add(1)
			})
		}
		looks.Wait()
		require.GreaterOrEqual(t, ended.Load(), int64(20))
	})
}

func TestProbeUsesAProvidersDescriptionOnlyWhileItIsFresh(t *testing.T) {
	description := func(deployment, token string) *ws.DescribeWorkerDeploymentResponse {
		return &ws.DescribeWorkerDeploymentResponse{ConflictToken: []byte(token), WorkerDeploymentInfo: &deploymentpb.WorkerDeploymentInfo{Name: deployment}}
	}
	token := func(deployment string, askedAt time.Time) string {
		view, err := inActivity(t, &stubService{describe: description("orders", "own")}, func(ctx context.Context, api *temporalAPI) (wire.View, error) {
			ctx = described.Sharing(ctx)
			described.Keep(ctx, description(deployment, "shared"), askedAt)
			return api.view(ctx, "orders")
		})
		require.NoError(t, err)
		return string(view.Token)
	}
	// A moment in the future stays fresh however slow the machine is.
	fresh := time.Now().Add(time.Hour)
	require.Equal(t, "shared", token("orders", fresh))
	require.Equal(t, "own", token("orders", time.Now().Add(-2*time.Second)))
	require.Equal(t, "own", token("billing", fresh))
}

func TestCancelledCallIsNotBlamedOnTheBudget(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, newBudget(4, 2).wait(ctx), context.Canceled)
}
