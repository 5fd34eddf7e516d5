// Package probe decides when to look at the whole deployment. On an idle deployment that look is
// the only timer and the only activity: every other machine decides from its result.
package probe

import (
	"cmp"
	"time"

	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/wire"
)

// idleRunEvents is the length of history at which an idle run continues as new.
// A replica that starts must replay every deployment, so runs are kept short.
const idleRunEvents = 140

// Counts names the builds whose pinned workflows a probe may count.
type Counts struct {
	All []string
	// Awake leaves out those that sleep and drain.
	Awake []string
}

// Prober schedules the probes.
type Prober struct {
	fx    *effects.Effects
	state wire.Probe
}

// Load returns the prober of a state.
func Load(s *wire.State, fx *effects.Effects) *Prober { return &Prober{fx: fx, state: s.Probe} }

// Store writes the prober into a state.
func (p *Prober) Store(s *wire.State) { s.Probe = p.state }

// LastAt returns when the last probe began.
func (p *Prober) LastAt() time.Time { return p.state.LastAt }

// IsPending reports whether a probe has been asked for or is under way.
func (p *Prober) IsPending() bool { return p.state.Wanted || p.fx.Busy(wire.LaneProbe) }

// Request has a probe run without waiting for the interval.
func (p *Prober) Request() { p.state.Wanted = true }

// RequestNow is Request that does not back off from a failure either, and leaves nothing out.
func (p *Prober) RequestNow() {
	p.state.Wanted, p.state.CountsAll, p.state.Retry = true, true, wire.Backoff{}
}

// StartOver forgets every earlier probe, and asks for one.
func (p *Prober) StartOver() { p.state = wire.Probe{Wanted: true} }

// Ended takes in the end of a probe.
func (p *Prober) Ended(look wire.Look) {
	if p.state.Seen = (wire.Seen{Providers: look.Seen.Providers, Queues: look.Seen.Queues}); look.ViewError != "" {
		effects.BackOff(&p.state.Retry, p.fx.Now, look.ViewError)
	} else {
		p.state.Retry = wire.Backoff{}
	}
}

// ComputeWasWritten makes whatever the providers show next count as news, even if the last probe saw the same.
func (p *Prober) ComputeWasWritten() { p.state.Seen.Providers = "" }

// Advance starts a probe if one is due, which counts the pinned workflows of the given builds.
// If the run's history is long and nothing else goes on, it asks for continue-as-new first.
func (p *Prober) Advance(schedule wire.ProbeSchedule, count Counts, historyEvents int) (renew bool) {
	s, fx := &p.state, p.fx
	if fx.Busy(wire.LaneProbe) {
		return false
	}
	if fx.WakeAt(s.Retry.Next); !fx.Reached(s.Retry.Next) {
		return false
	}
	if isRoutine := !s.Wanted && s.Retry.Error == "" && !s.LastAt.IsZero(); isRoutine {
		due := p.plan(schedule)
		if fx.WakeAt(due); !fx.Reached(due) {
			return false
		}
		if historyEvents >= idleRunEvents && len(fx.Lanes()) == 0 {
			fx.ReplaceWake(time.Time{})
			return true
		}
	}
	job, skippingSince := wire.Job{Kind: wire.ValidateProvider, Count: count.All}, time.Time{}
	if len(count.Awake) < len(count.All) && p.maySkipSleepers(schedule) {
		job.Count, skippingSince = count.Awake, cmp.Or(s.SkippingSince, fx.Now)
	}
	if fx.Start(wire.LaneProbe, job) {
		s.Wanted, s.CountsAll, s.LastAt, s.PutOffTo, s.SkippingSince = false, false, fx.Now, time.Time{}, skippingSince
		if fx.NextWake().After(fx.Now.Add(effects.LongestJob)) {
			// The probe's end brings a turn before then, and a timer is billed.
			fx.ReplaceWake(time.Time{})
		}
	}
	return false
}

// maySkipSleepers reports whether the next probe may leave out the versions that sleep and drain. Counts are slow,
// and one of those versions may be waiting for a worker. They are counted once in an interval all the same.
func (p *Prober) maySkipSleepers(schedule wire.ProbeSchedule) bool {
	s := &p.state
	return s.Wanted && !s.CountsAll && (s.SkippingSince.IsZero() || p.fx.Now.Sub(s.SkippingSince) < schedule.Interval)
}

// plan fixes the time of the next routine probe. It puts a late one off to its next slot, since after
// an outage a whole fleet is late at once. It does so only once, so a slow control plane still probes.
func (p *Prober) plan(schedule wire.ProbeSchedule) time.Time {
	s := &p.state
	if due := schedule.DueAfter(s.LastAt); s.PutOffTo.IsZero() && p.fx.Now.Sub(due) <= effects.Lateness {
		return due
	}
	// The interval may have been shortened since it was put off.
	if slot := schedule.SlotAfter(p.fx.Now); s.PutOffTo.IsZero() || s.PutOffTo.After(slot) {
		s.PutOffTo = slot
	}
	return s.PutOffTo
}
