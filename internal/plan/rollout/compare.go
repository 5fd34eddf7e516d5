package rollout

import (
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// troubleTime is how long the fallback's workers may fail to start, for a known cause, before a probation gives up on them.
const troubleTime = 30 * time.Second

// Retreat has the target's traffic go to the baseline, without giving the target up.
func (r *Rollout) Retreat(baseline string, view *wire.View) {
	r.enter(Comparing)
	r.notReady, r.waited = wire.NotReady{}, wire.Stopwatch{}
	r.pause.TooFewSamples = false
	if r.promoted = view.Current == r.target; view.Current != baseline {
		r.fallback = baseline
	}
}

// Resume has the target get its traffic again, from the start of the step or the bake that it had reached.
func (r *Rollout) Resume(view *wire.View) {
	if r.phase == Comparing {
		r.enter(Verifying)
		r.notReady, r.held, r.promoted = wire.NotReady{}, wire.Stopwatch{}, view.Current == r.target
	}
}

// compare takes the traffic off the target. Health then says how the rollout goes on.
func (m *move) compare() {
	r, f := m.r, m.facts
	comparing := report.Comparing(report.Builds{Target: r.target, Baseline: m.baseline()}, f.Doubt)
	switch {
	case f.OnProbation && f.View.Current == r.target && !m.mayLeave():
	case f.View.HasRamp():
		m.fx.Log.Announce(comparing)
		m.do(Write{wire.Job{Kind: wire.SetRamp}})
	case m.mustFallBack():
		wasKnown := r.notReady.Reason != ""
		if m.fallBack() {
			m.fx.Log.Announce(comparing)
		} else if f.OnProbation && !wasKnown && r.notReady.Reason != "" {
			m.mayLeave()
		}
	case m.awaitOutage():
	default:
		m.fx.Log.Announce(comparing)
		m.do(WatchRouting{})
	}
}

func (m *move) baseline() string {
	if m.r.fallback != "" || m.r.promoted {
		return m.r.fallback
	}
	return m.facts.View.Current
}

// mayLeave reports whether going back would do less harm than staying, for a target whose rollout had ended. If it never will, the traffic stays.
func (m *move) mayLeave() bool {
	r, f := m.r, m.facts
	patience := f.Spec.Rollout.Deadline.Value()
	if v := f.Fallback.Version; v == nil || !v.Runs {
		// Nobody is starting its workers.
		patience = 0
	} else if v.Rejected || v.Problem != "" {
		patience = min(patience, troubleTime)
	}
	why, giveUpAt := "", r.notReady.Since.Add(patience)
	switch {
	case f.Fallback.Mark != "":
		why = report.NoWayBack(r.fallback, "it "+f.Fallback.Mark)
	case f.Stayed != "" && f.Stayed != r.target:
		why = report.StayedBefore(f.Stayed, r.fallback)
	case !r.hasFallback():
		why = report.NothingCameBefore
	case f.OpenUpgraded == nil:
		m.fx.Log.Show(report.WeighingReturn(report.Builds{Target: r.target, Baseline: r.fallback}, f.Doubt))
		return false
	case *f.OpenUpgraded > 0:
		why = report.UpgradedStay(*f.OpenUpgraded, r.fallback)
	case r.notReady.Reason == "":
		return true
	case m.fx.Reached(giveUpAt):
		why = report.NoWayBack(r.fallback, report.Because(r.notReady.Message, r.notReady.Cause))
	default:
		m.fx.WakeAt(giveUpAt)
		return true
	}
	r.enter(Ready)
	r.notReady = wire.NotReady{}
	m.fx.Cancel(wire.LaneRollout)
	m.do(Stay{why}, Again{})
	return false
}

// awaitOutage holds the rollout and its clocks still while both builds are in trouble, and reports whether they are.
func (m *move) awaitOutage() bool {
	if m.facts.Outage == nil {
		return false
	}
	m.fx.Log.Announce(report.Outage(m.facts.Deployment, m.r.target, m.facts.Outage))
	m.do(WatchRouting{})
	return true
}

// hasFallback reports whether another build, or unversioned workers, had the traffic before the target.
func (r *Rollout) hasFallback() bool { return r.fallback != "" || r.unversioned }

// mustFallBack reports whether the traffic that the target loses would not reach the last good build by itself.
func (m *move) mustFallBack() bool {
	r, current := m.r, m.facts.View.Current
	if r.promoted && current == r.target {
		return r.hasFallback()
	}
	// The current build is an unproven one. What ends the rollout before it has traffic says nothing against that.
	return !r.promoted && r.fallback != "" && current != r.fallback && (r.phase == Comparing || r.failure.Reason == api.ReasonUnhealthy)
}
