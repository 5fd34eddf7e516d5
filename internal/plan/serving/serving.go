// Package serving judges whether the current build can do its work. It only tells people, and moves no traffic.
//
// It must not flap. So a fault counts only once it has lasted, and a recovery only once the build has
// been well for a while. That while doubles each time that the fault comes back within the hour.
package serving

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// shortestHold is longer than the process provider takes to trust a worker that has crashed.
	shortestHold = 35 * time.Second
	longestHold  = 10 * time.Minute
	// gapTime is how long a build must be well for its next fault to be a new one, with a grace of its own.
	gapTime = 20 * time.Second
	// relapseTime is how long after a recovery a fault counts as having come back.
	relapseTime = time.Hour
)

// graceTimes say how long a fault must last, by the part of a look that shows it. A worker can take some seconds
// to restart. Temporal lists a dead poller, and retries a failing task, for so long that those need less or none.
var graceTimes = map[wire.Parts]time.Duration{wire.PartProviders: 20 * time.Second, wire.PartQueues: 10 * time.Second}

// Transitions says which state may follow which. Each build that becomes current begins as Unchecked.
var Transitions = effects.Transitions[wire.ServingState]{
	wire.ServingUnchecked:  {wire.ServingWell},
	wire.ServingWell:       {wire.ServingSuspect},
	wire.ServingSuspect:    {wire.ServingWell, wire.ServingDegraded},
	wire.ServingDegraded:   {wire.ServingRecovering},
	wire.ServingRecovering: {wire.ServingWell, wire.ServingDegraded},
}

// Facts is what the monitor needs to know of the rest of the deployment.
type Facts struct {
	Deployment string
	// Current is nil if no build that Tenure manages is current, or the deployment is being deleted.
	Current *wire.Version
	// Earlier is the build that a rollback would make current, if any.
	Earlier string
	// FailedOnProbation is the fault that health has found in the current build, or nil.
	FailedOnProbation *wire.Fault
	// IsOnTrial is true while the rollout that made the build current may still withdraw it.
	IsOnTrial bool
	// Propagated is true once the wait for routing to reach every task queue is over.
	Propagated bool
}

// Monitor follows the current build.
type Monitor struct {
	fx    *effects.Effects
	state wire.Serving
}

// Load returns the monitor of a state.
func Load(s *wire.State, fx *effects.Effects) *Monitor { return &Monitor{fx: fx, state: s.Serving} }

// Store writes the monitor into a state.
func (m *Monitor) Store(s *wire.State) { s.Serving = m.state }

// QueueNames returns those of a build's task queues, if it is the one that was last looked at.
func (m *Monitor) QueueNames(buildID string) (names []string) {
	for _, q := range m.state.Queues {
		if m.state.BuildID == buildID {
			names = append(names, q.Name)
		}
	}
	return names
}

func (m *Monitor) enter(next wire.ServingState) {
	Transitions.Move(m.fx.Log, "current build", m.state.BuildID, &m.state.State, next)
}

// Advance follows a change of the current build, and tells people of a fault. It reports whether a probe should run now.
func (m *Monitor) Advance(f *Facts) (wantsProbe bool) {
	s := &m.state
	switch {
	case f.Current == nil:
		*s = wire.Serving{}
	case f.Current.BuildID != s.BuildID:
		*s = wire.Serving{BuildID: f.Current.BuildID, State: wire.ServingUnchecked, Notified: s.Notified}
	}
	if s.Earlier = f.Earlier; s.State == wire.ServingUnchecked && f.Propagated {
		m.enter(wire.ServingWell)
		return true
	}
	if s.State == wire.ServingDegraded && !s.Notified && !isRollingOut(m.fx.Log.Headline().Phase) {
		s.Notified = true
		m.fx.Log.Add(report.Degraded(f.Deployment, s, api.NotifyDegraded))
	}
	if s.State == wire.ServingWell && s.Notified && !s.RecoveredAt.IsZero() && !f.IsOnTrial {
		s.Notified = false
		m.fx.Log.Add(report.Recovered(s))
	}
	if m.fx.WakeAt(s.LookAt); s.LookAt.IsZero() || !m.fx.Reached(s.LookAt) {
		return false
	}
	s.LookAt = time.Time{}
	return true
}

// isRollingOut reports whether a rollout is moving by itself. It has its own checks, and may be about to replace the build.
func isRollingOut(phase api.Phase) bool {
	return slices.Contains([]api.Phase{api.PhaseStarting, api.PhaseVerifying, api.PhaseRamping, api.PhaseBaking}, phase)
}

// TakeLook takes in a probe that began at the given time.
func (m *Monitor) TakeLook(began time.Time, look wire.Look, f *Facts) {
	s := &m.state
	if f.Current == nil || f.Current.BuildID != s.BuildID || look.Served != s.BuildID || s.State == wire.ServingUnchecked {
		return
	}
	if look.Queues != nil {
		s.Queues = look.Queues.Queues
	}
	if look.Tasks != nil {
		s.StuckEarlier = report.StuckEarlier(s.BuildID, look.Tasks.Earlier)
	}
	found := examine(look, f, s, m.fx.Now)
	switch {
	case len(found.faults) > 0:
		m.takeFaults(f.Deployment, found.faults, began)
	case s.IsDegraded():
		m.recover(found.wellSince, began)
	case s.State == wire.ServingSuspect:
		m.enter(wire.ServingWell)
		s.Faults, s.WellSince, s.LookAt = nil, m.fx.Now, time.Time{}
	}
	if s.State == wire.ServingWell && s.Notified && s.RecoveredAt.IsZero() {
		// Another build was degraded, and this one has now been seen to be well.
		s.RecoveredAt = m.fx.Now
	}
}

func (m *Monitor) takeFaults(deployment string, faults []wire.Fault, began time.Time) {
	s := &m.state
	isNews := !s.IsDegraded() || faults[0].Reason != s.Faults[0].Reason
	s.Faults, s.LookAt = faults, time.Time{}
	if s.State == wire.ServingWell {
		// A worker that keeps crashing is up for moments in between. Those do not start the grace over.
		if m.fx.Reached(s.WellSince.Add(gapTime)) {
			s.Since = m.fx.Now
		}
		m.enter(wire.ServingSuspect)
	}
	if s.State == wire.ServingSuspect {
		if grace := shortestGrace(faults); grace > 0 && began.Before(s.Since.Add(grace)) {
			s.LookAt = s.Since.Add(grace)
			return
		}
		if m.fx.Reached(s.RecoveredAt.Add(relapseTime)) {
			s.Hold = 0
		}
	}
	if s.State != wire.ServingDegraded {
		m.enter(wire.ServingDegraded)
		s.Hold = min(max(shortestHold, 2*s.Hold), longestHold)
	}
	if isNews && s.Notified {
		m.fx.Log.Add(report.Degraded(deployment, s, ""))
	}
}

func shortestGrace(faults []wire.Fault) time.Duration {
	shortest := graceTimes[faults[0].Part]
	for _, fault := range faults {
		shortest = min(shortest, graceTimes[fault.Part])
	}
	return shortest
}

// recover takes in a look that found no fault in a degraded build.
func (m *Monitor) recover(wellSince, began time.Time) {
	s := &m.state
	if s.State == wire.ServingDegraded {
		m.enter(wire.ServingRecovering)
		s.WellSince = wellSince
	}
	if s.LookAt = s.WellSince.Add(s.Hold); !began.Before(s.LookAt) {
		m.enter(wire.ServingWell)
		s.Faults, s.LookAt, s.RecoveredAt = nil, time.Time{}, m.fx.Now
	}
}
