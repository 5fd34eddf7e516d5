package process

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
)

func count(rec *record, match func(*replica) bool) (n int) {
	for _, r := range rec.Replicas {
		if match(r) {
			n++
		}
	}
	return n
}

func TestScaleDownDuringARestartLeavesOneSpareAtMost(t *testing.T) {
	t.Parallel()
	rec := &record{State: stateFull, Program: &program{}, Settings: &api.Process{Replicas: 2}}
	rec.Replicas = []*replica{
		{Number: 0, Worker: &worker{Ready: true}}, {Number: 1, Worker: &worker{Ready: true}},
		{Number: 2, Revision: rec.revision()}, {Number: 3, Revision: rec.revision()},
	}
	rec.scale()
	require.Len(t, rec.Replicas, 3)
	require.Equal(t, 2, count(rec, (*replica).ready))
}

func TestScaleKeepsCapacityAndConverges(t *testing.T) {
	t.Parallel()
	advance := func(r *replica) {
		switch {
		case r.Leaving:
			r.Worker = nil
		case r.Worker == nil:
			r.Worker = &worker{}
		default:
			r.Worker.Ready = true
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		rec := &record{State: stateFull, Program: &program{}, Settings: &api.Process{Replicas: 1}}
		toOne := func(do func(*replica)) func(*rapid.T) {
			return func(t *rapid.T) {
				if len(rec.Replicas) > 0 {
					do(rapid.SampledFrom(rec.Replicas).Draw(t, "replica"))
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"replicas": func(t *rapid.T) { rec.Settings.Replicas = rapid.IntRange(1, 4).Draw(t, "replicas") },
			"size":     func(t *rapid.T) { rec.State = rapid.SampledFrom([]state{stateFull, stateZero}).Draw(t, "state") },
			"restart":  func(*rapid.T) { rec.Restarts++ },
			"advance":  toOne(advance),
			"crash":    toOne(func(r *replica) { r.Worker = nil }),
			"": func(t *rapid.T) {
				ready, running := count(rec, (*replica).ready), count(rec, func(r *replica) bool { return r.Worker != nil })
				rec.scale()
				require.Equal(t, min(ready, rec.desired()), count(rec, (*replica).ready), "ready workers are kept")
				require.Equal(t, running, count(rec, func(r *replica) bool { return r.Worker != nil }), "no worker is forgotten")
				staying := count(rec, func(r *replica) bool { return !r.Leaving })
				require.Contains(t, []int{rec.desired(), rec.desired() + 1}, staying)
				for _, r := range rec.Replicas {
					require.Equal(t, 1, count(rec, func(other *replica) bool { return other.Number == r.Number }))
				}
			},
		})
		for range 20 {
			for _, r := range rec.Replicas {
				advance(r)
			}
			rec.scale()
		}
		require.Len(t, rec.Replicas, rec.desired())
		require.Equal(t, rec.desired(), count(rec, func(r *replica) bool { return r.ready() && r.Revision == rec.revision() }))
	})
}

func TestReductionStopsOnlySpareWorkersAndOutlastsTheControlPlane(t *testing.T) {
	t.Parallel()
	r := newRig(t, idle)
	r.settings.Replicas = 4
	pids := r.up()
	host, err := os.Hostname()
	require.NoError(t, err)
	r.workload.Resize = &provider.Resize{Processes: []provider.Process{
		{Host: host, PID: pids[0], IsBusy: true}, {Host: host, PID: pids[1]}, {Host: "elsewhere", PID: pids[2]},
	}}
	r.ensure(provider.Full)
	r.ensure(provider.Full)
	r.reopen()
	c := r.await("one worker to stop", func(c provider.Compute) bool { return c.Running == 3 })
	require.Equal(t, []any{3, 4, true}, []any{c.Desired, c.Full, c.Resized})
	require.ElementsMatch(t, []int{pids[0], pids[2], pids[3]}, r.living())
	r.workload.Resize = nil
	require.Subset(t, r.up(), []int{pids[0], pids[2], pids[3]})
}
