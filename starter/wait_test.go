package starter_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/converter"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/starter"
)

// moment is what one poll finds: the state, and the events since the last.
type moment struct {
	rollout int64
	phase   api.Phase
	events  []api.Event
}

func at(rollout int64, phase api.Phase, events ...api.Event) moment {
	return moment{rollout, phase, events}
}

func ended(rollout int64, kind api.EventKind) api.Event {
	return api.Event{Rollout: rollout, Kind: kind, Message: "it ended " + string(kind)}
}

func entered(rollout int64, phase api.Phase) api.Event {
	return api.Event{Rollout: rollout, Kind: api.EventProgress, Phase: phase}
}

// play answers each poll with the next moment, and then stays at the last.
func (f *frontend) play(moments ...moment) (polls *int) {
	polls = new(int)
	var history []api.Event
	f.onQuery = func(_, query string, args *commonpb.Payloads) (any, error) {
		assert.Equal(f.t, protocol.QueryProgress, query)
		var after int
		if err := converter.GetDefaultDataConverter().FromPayloads(args, &after); err != nil {
			return nil, err
		}
		now := moments[min(*polls, len(moments)-1)]
		if *polls++; *polls <= len(moments) {
			for _, event := range now.events {
				event.Seq = int64(len(history) + 1)
				history = append(history, event)
			}
		}
		status := api.Status{Name: "orders", Revision: now.rollout, Rollout: now.rollout, Phase: now.phase, Message: "it is " + string(now.phase)}
		return api.Progress{Status: status, Events: slices.Clone(history[after:])}, nil
	}
	return polls
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestWaitTellsHowTheRolloutEnded(t *testing.T) {
	const ready, ramping, failed = api.PhaseReady, api.PhaseRamping, api.PhaseFailed
	waitsOn := context.DeadlineExceeded
	for name, tc := range map[string]struct {
		phase   api.Phase
		moments []moment
		want    error
	}{
		"ready":                       {"", []moment{at(2, ramping), at(2, api.PhaseBaking), at(2, ready)}, nil},
		"awaiting promotion":          {"", []moment{at(2, api.PhaseAwaitingPromotion)}, nil},
		"paused":                      {"", []moment{at(2, api.PhasePaused)}, waitsOn},
		"blocked":                     {"", []moment{at(2, api.PhaseBlocked)}, waitsOn},
		"degraded":                    {"", []moment{at(2, api.PhaseDegraded, ended(2, api.EventReady))}, waitsOn},
		"recovered":                   {"", []moment{at(2, api.PhaseDegraded), at(2, ready)}, nil},
		"baking":                      {"", []moment{at(2, api.PhaseBaking)}, waitsOn},
		"paused after it was ready":   {"", []moment{at(2, api.PhasePaused, ended(2, api.EventReady))}, waitsOn},
		"failed":                      {"", []moment{at(2, ramping), at(2, failed)}, starter.ErrFailed},
		"superseded":                  {"", []moment{at(2, ramping), at(3, ramping, ended(2, api.EventSuperseded))}, starter.ErrSuperseded},
		"superseded by a ready one":   {"", []moment{at(3, ready, ended(2, api.EventSuperseded), ended(3, api.EventReady))}, starter.ErrSuperseded},
		"ended long ago":              {"", []moment{at(90, ready, ended(90, api.EventReady))}, starter.ErrOutcomeUnknown},
		"ready, and then another":     {"", []moment{at(2, ramping), at(3, failed, ended(2, api.EventReady))}, nil},
		"ready, and then rolled back": {"", []moment{at(3, ready, ended(2, api.EventReady), ended(2, api.EventFailed))}, starter.ErrFailed},
		"deleted before it was ready": {"", []moment{at(2, ramping), at(2, api.PhaseDeleting)}, starter.ErrSuperseded},
		"ready, and then deleted":     {"", []moment{at(2, api.PhaseDeleting, ended(2, api.EventReady))}, nil},
		"deleted and made again":      {"", []moment{at(2, ramping), at(1, ready)}, starter.ErrNotFound},

		"for Ready, past an approval":   {ready, []moment{at(2, api.PhaseAwaitingPromotion)}, waitsOn},
		"for Ready, superseded":         {ready, []moment{at(3, ready, ended(2, api.EventSuperseded))}, starter.ErrSuperseded},
		"for Ramping":                   {ramping, []moment{at(2, api.PhaseStarting), at(2, ramping)}, nil},
		"for Ramping, between polls":    {ramping, []moment{at(2, api.PhaseStarting), at(2, ready, entered(2, ramping))}, nil},
		"for Ramping, which never came": {ramping, []moment{at(2, ready, ended(2, api.EventReady))}, waitsOn},
		"for Ramping, of the next":      {ramping, []moment{at(2, ready, ended(2, api.EventReady)), at(3, ramping)}, nil},
		"for Ramping, failed":           {ramping, []moment{at(2, failed)}, starter.ErrFailed},
		"for Failed":                    {failed, []moment{at(2, ramping), at(2, failed)}, nil},
		"for Failed, and retried":       {failed, []moment{at(2, ramping), at(3, ramping, ended(2, api.EventFailed))}, nil},
		"for Deleting":                  {api.PhaseDeleting, []moment{at(2, ready), at(2, api.PhaseDeleting)}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			withFrontend(t, func(t *testing.T, f *frontend, c *starter.Client) {
				f.play(tc.moments...)
				opts := starter.WaitOptions{Receipt: &api.Receipt{Revision: 2, Rollout: 2}, Phase: tc.phase}
				status, err := c.Wait(within(t, time.Minute), "orders", opts)
				require.ErrorIs(t, err, tc.want)
				if last := tc.moments[len(tc.moments)-1]; last.rollout >= 2 {
					assert.Equal(t, last.phase, status.Phase)
				}
			})
		})
	}
}

func TestWaitWithoutAReceiptIsForWhatIsUnderWay(t *testing.T) {
	withFrontend(t, func(t *testing.T, f *frontend, c *starter.Client) {
		f.play(at(0, api.PhaseStarting), at(1, api.PhaseStarting), at(1, api.PhaseReady))
		_, err := c.Wait(within(t, time.Minute), "orders", starter.WaitOptions{})
		require.NoError(t, err, "a workflow that has no spec yet")

		f.play(at(4, api.PhaseBaking, entered(4, api.PhasePaused)))
		_, err = c.Wait(within(t, time.Minute), "orders", starter.WaitOptions{Phase: api.PhasePaused})
		assert.ErrorIs(t, err, context.DeadlineExceeded, "a phase that passed before the wait")
	})
}

func TestWaitReportsEachEventOnce(t *testing.T) {
	step := entered(2, api.PhaseRamping)
	for name, tc := range map[string]struct {
		receipt *api.Receipt
		want    []int64
	}{
		"from the command on":         {&api.Receipt{Rollout: 2, Event: 1}, []int64{2, 3, 4, 5}},
		"a command that did nothing":  {&api.Receipt{Rollout: 2, Event: 3}, []int64{0, 4, 5}},
		"from the present state, too": {nil, []int64{0, 4, 5}},
	} {
		t.Run(name, func(t *testing.T) {
			withFrontend(t, func(t *testing.T, f *frontend, c *starter.Client) {
				f.play(at(2, api.PhasePaused, step, step, step), at(2, api.PhasePaused), at(2, api.PhaseRamping, step), at(2, api.PhaseReady, step))
				var seqs []int64
				_, err := c.Wait(t.Context(), "orders", starter.WaitOptions{Receipt: tc.receipt, OnEvent: func(e api.Event) {
					seqs = append(seqs, e.Seq)
					if e.Seq == 0 {
						assert.Equal(t, "it is Paused", e.Message)
					}
				}})
				require.NoError(t, err)
				assert.Equal(t, tc.want, seqs)
			})
		})
	}
}

func TestALongWaitPollsEveryTwoSeconds(t *testing.T) {
	withFrontend(t, func(t *testing.T, f *frontend, c *starter.Client) {
		polls := f.play(at(2, api.PhasePaused))
		_, err := c.Wait(within(t, 10*time.Minute), "orders", starter.WaitOptions{})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		f.with(func() { assert.InDelta(t, 300, *polls, 10) })
	})
}

func TestWaitSurvivesAShortOutageOnly(t *testing.T) {
	for outage, survives := range map[time.Duration]bool{13 * time.Second: true, time.Minute: false} {
		withFrontend(t, func(t *testing.T, f *frontend, c *starter.Client) {
			f.play(at(2, api.PhaseRamping), at(2, api.PhaseReady))
			f.after(time.Millisecond, func() { f.fault = serviceerror.NewUnavailable("connection refused") })
			f.after(outage, func() { f.fault = nil })
			status, err := c.Wait(t.Context(), "orders", starter.WaitOptions{})
			if survives {
				assert.NoError(t, err)
				return
			}
			assert.Equal(t, starter.NoTemporal, silence(t, err).Cause)
			require.ErrorContains(t, err, "connection refused")
			assert.Equal(t, api.PhaseRamping, status.Phase)
		})
	}
}

func TestWaitDeleted(t *testing.T) {
	deleting := at(3, api.PhaseDeleting)
	for name, tc := range map[string]struct {
		receipt *api.Receipt
		moments []moment
		then    enumspb.WorkflowExecutionStatus
		want    error
	}{
		"the workflow completes":    {&api.Receipt{Revision: 3}, []moment{deleting}, completed, nil},
		"the workflow is forgotten": {nil, []moment{deleting}, absent, nil},
		"another takes the name":    {&api.Receipt{Revision: 3}, []moment{deleting, at(1, api.PhaseReady)}, running, nil},
		"called off":                {&api.Receipt{Revision: 3}, []moment{at(4, api.PhaseReady)}, running, starter.ErrFailed},
		"seen, and called off":      {nil, []moment{deleting, at(4, api.PhaseReady)}, running, starter.ErrFailed},
		"not asked for yet":         {nil, []moment{at(2, api.PhaseReady), deleting}, completed, nil},
		"terminated":                {&api.Receipt{Revision: 3}, []moment{deleting}, terminated, starter.ErrNotFound},
		"still waiting":             {&api.Receipt{Revision: 3}, []moment{deleting}, running, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			withFrontend(t, func(t *testing.T, f *frontend, c *starter.Client) {
				f.play(tc.moments...)
				f.after(10*time.Second, func() { f.status = tc.then })
				assert.ErrorIs(t, c.WaitDeleted(within(t, time.Minute), "orders", starter.WaitOptions{Receipt: tc.receipt}), tc.want)
			})
		})
	}
}

func TestWaitDeletedReportsTheLastEvents(t *testing.T) {
	withFrontend(t, func(t *testing.T, f *frontend, c *starter.Client) {
		f.status = completed
		f.play(at(3, api.PhaseDeleting, api.Event{Message: "deleted"}))
		var told []string
		opts := starter.WaitOptions{Receipt: &api.Receipt{}, OnEvent: func(e api.Event) { told = append(told, e.Message) }}
		require.NoError(t, c.WaitDeleted(t.Context(), "orders", opts))
		assert.Equal(t, []string{"deleted"}, told)
	})
}

func TestWaitProbedWaitsForTheResult(t *testing.T) {
	withFrontend(t, func(t *testing.T, f *frontend, c *starter.Client) {
		f.onQuery = answers(api.Progress{Status: api.Status{Probing: true}}, nil)
		f.after(time.Minute, func() { f.onQuery = answers(api.Progress{Status: api.Status{Message: "probed"}}, nil) })
		status, err := c.WaitProbed(t.Context(), "orders", starter.WaitOptions{})
		require.NoError(t, err)
		assert.Equal(t, "probed", status.Message)
	})
}

func TestWaitSaysWhyItGoesOnAfterTheRolloutsEnd(t *testing.T) {
	for _, tc := range []struct {
		status api.Status
		want   error
		says   string
	}{
		{api.Status{Phase: api.PhaseDegraded, Message: "no worker polls"}, context.DeadlineExceeded, "no worker polls"},
		{api.Status{Phase: api.PhaseReady, Suspected: "no worker polls"}, context.DeadlineExceeded, "whether this lasts: no worker polls"},
		{api.Status{Phase: api.PhaseDegraded, Failure: "v2 was aborted"}, starter.ErrFailed, "accepted"},
	} {
		withFrontend(t, func(t *testing.T, f *frontend, c *starter.Client) {
			f.onQuery = func(string, string, *commonpb.Payloads) (any, error) {
				return api.Progress{Status: tc.status, Events: []api.Event{{Seq: 1, Message: "accepted"}}}, nil
			}
			f.idle = true
			var said string
			_, err := c.Wait(within(t, time.Minute), "orders", starter.WaitOptions{Receipt: &api.Receipt{}, OnEvent: func(e api.Event) { said = e.Message }})
			require.ErrorIs(t, err, tc.want)
			require.Contains(t, said, tc.says)
		})
	}
}

func TestWaitQueriesOnlyWhenTheHistoryHasGrown(t *testing.T) {
	withFrontend(t, func(t *testing.T, f *frontend, c *starter.Client) {
		f.idle = true
		polls := f.play(at(2, api.PhasePaused), at(2, api.PhaseReady))
		time.AfterFunc(time.Hour, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.events++
		})
		began := time.Now()
		_, err := c.Wait(within(t, 2*time.Hour), "orders", starter.WaitOptions{})
		require.NoError(t, err)
		require.Equal(t, 2, *polls)
		require.GreaterOrEqual(t, time.Since(began), time.Hour)
	})
}

func TestWaitAwakeWaitsForEveryPool(t *testing.T) {
	up, starting := api.PoolStatus{Workers: api.Workers{Desired: 1, Ready: 1}}, api.PoolStatus{Workers: api.Workers{Desired: 1}}
	for name, tc := range map[string]struct {
		pools []api.PoolStatus
		want  error
	}{
		"both have a worker":       {[]api.PoolStatus{up, up}, nil},
		"one still starts":         {[]api.PoolStatus{up, starting}, context.DeadlineExceeded},
		"one still sleeps":         {[]api.PoolStatus{up, {Asleep: true}}, context.DeadlineExceeded},
		"one is set to no workers": {[]api.PoolStatus{up, {}}, nil},
		"both are scaled down":     {[]api.PoolStatus{{}, {}}, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			withFrontend(t, func(t *testing.T, f *frontend, c *starter.Client) {
				version := api.VersionStatus{BuildID: "v1", Pools: tc.pools, Workers: &api.Workers{}}
				for _, pool := range tc.pools {
					version.Workers.Desired += pool.Workers.Desired
					version.Workers.Ready += pool.Workers.Ready
				}
				f.onQuery = func(string, string, *commonpb.Payloads) (any, error) {
					return api.Progress{Status: api.Status{Name: "orders", Phase: api.PhaseReady, Versions: []api.VersionStatus{version}}}, nil
				}
				_, err := c.WaitAwake(within(t, time.Minute), "orders", "v1", starter.WaitOptions{})
				require.ErrorIs(t, err, tc.want)
			})
		})
	}
}
