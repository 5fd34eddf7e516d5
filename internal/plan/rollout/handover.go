package rollout

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/readiness"
	"github.com/tenure/tenure/internal/plan/wire"
)

// carryAfter is how long the extra workers of a build may take before the ready ones get what traffic they can carry.
// That lets the old build shrink, whose workers may be what fills the cluster.
const carryAfter = 30 * time.Second

// handover returns how many workers each pool of a build needs for a percentage of the traffic. It leaves out those whose count cannot be raised.
func (m *move) handover(b Build, percent float32) (takeOvers []TakeOver) {
	v := b.Version
	if v == nil || m.facts.View.Current == b.ID {
		return nil
	}
	for _, pool := range v.Pools {
		// The old build shrinks as it loses traffic, so its largest count stands for the whole.
		of := max(pool.Capacity.TakesOver, m.workersServing(v.SettingsOf(pool.Name)))
		if share := min(cmp.Or(v.RangeOf(pool.Name).Max, pool.Most), int(math.Ceil(float64(of)*float64(percent)/100))); share > 0 {
			takeOvers = append(takeOvers, TakeOver{BuildID: b.ID, Pool: pool.Name, Share: share, Of: of})
		}
	}
	return takeOvers
}

// workersServing returns how many ready workers of the current build do the work of another build's pool: those of the
// pool with the same name, or else those on the same queues.
func (m *move) workersServing(pool api.Pool) int {
	current, served := m.facts.Current, m.facts.CurrentQueues
	switch {
	case current == nil:
		return 0
	case slices.Contains(current.PoolNames(), pool.Name):
		return current.Pool(pool.Name).Workers.Ready
	case len(served) > 0 && len(pool.TaskQueues) > 0 && !slices.ContainsFunc(pool.TaskQueues, func(queue string) bool { return slices.Contains(served, queue) }):
		return 0
	default:
		return current.ReadyOn(pool.TaskQueues)
	}
}

// takeOver tells a version of the shares that are news to it, and reports whether there were any.
func (m *move) takeOver(v *wire.Version, takeOvers []TakeOver) (hadNews bool) {
	for _, t := range takeOvers {
		if c := v.Pool(t.Pool).Capacity; t.Of != c.TakesOver || t.Share > c.Share {
			m.do(t)
			hadNews = true
		}
	}
	return hadNews
}

func sharesIn(takeOvers []TakeOver) map[string]int {
	if len(takeOvers) == 0 {
		return nil
	}
	shares := map[string]int{}
	for _, t := range takeOvers {
		shares[t.Pool] = t.Share
	}
	return shares
}

// goBackTo gives a build its traffic back, and asks for the workers to carry it. It does not wait for those.
func (m *move) goBackTo(b Build, write wire.Job) {
	m.do(Write{write})
	m.takeOver(b.Version, m.handover(b, 100))
}

// carry ramps to the share of the traffic that the target's ready workers can take, once it has long lacked the rest.
func (m *move) carry(verdict readiness.Verdict, takeOvers []TakeOver) {
	if verdict.Reason != api.ReasonWaitingForCapacity {
		return
	}
	r, view := m.r, m.facts.View
	percent := float32(100)
	for _, pool := range m.facts.Target.Look.Found.Compute.EachPool() {
		for _, t := range takeOvers {
			if t.Pool == pool.Pool && pool.Ready < t.Share {
				percent = min(percent, float32(100*pool.Ready/t.Of))
			}
		}
	}
	if m.fx.Reached(r.notReady.Since.Add(carryAfter)) && percent > view.Percent {
		m.do(Write{wire.Job{Kind: wire.SetRamp, BuildID: r.target, Percent: percent, Dropped: verdict.Dropped}})
	}
}

func percentAfter(write wire.Job) float32 {
	if write.Kind == wire.SetCurrent {
		return 100
	}
	return write.Percent
}
