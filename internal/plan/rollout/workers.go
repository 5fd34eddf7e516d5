package rollout

import (
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/readiness"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// eagerTime is how long one obstacle is polled for before timers take over.
	eagerTime = time.Minute
	// registerTime is how long the workers of a build get to register all their
	// queues before the status names a missing one.
	registerTime = 5 * time.Second
)

// needsPerson reports whether no wait can make the build ready, so that no deadline runs.
func needsPerson(n wire.NotReady) bool {
	return n.Reason == api.ReasonMissingTaskQueues || n.Reason == api.ReasonTaskQueueOwned
}

// awaitTargetWorkers passes only in a turn that saw the target's workers poll.
// Until then it shows what is missing, and keeps the deadline. That does not run while only its share of workers is lacking.
func (m *move) awaitTargetWorkers(shares map[string]int) (readiness.Verdict, result) {
	r, f, policy := m.r, m.facts, m.facts.Spec.Rollout
	needs := wire.Needs{TaskQueues: api.TaskQueuesWith(f.Spec.TaskQueues, f.Target.Version.PoolSettings...), Drop: policy.DropTaskQueues, GoingBack: r.from != "", Shares: shares}
	needs.Inheritance = !r.passed[workersPoll] && !r.direct && r.mayNeedReplay(f.Spec, f.View)
	deadline := r.waited.Reaches(policy.Deadline.Value(), m.fx.Now)
	verdict, judged := m.awaitWorkers(f.Target, needs, deadline)
	if verdict.Ready {
		if !r.AwaitsGate(f.Spec, f.View) {
			r.waited = wire.Stopwatch{}
		}
		return verdict, result{outcome: pass}
	}
	r.waiting = false
	if v := f.Target.Version; v.Rejected && v.Trial == nil {
		return verdict, result{fail, report.CannotStart(r.target, v.Retry.Error)}
	}
	if !needsPerson(r.notReady) && r.notReady.Reason != api.ReasonWaitingForCapacity {
		if m.fx.WakeAt(deadline); m.fx.Reached(deadline) && judged {
			return verdict, result{fail, report.WorkersTooLate(r.target, policy.Deadline, r.notReady)}
		}
		r.waiting = true
	}
	m.announceNotReady()
	return verdict, result{outcome: pending}
}

func (m *move) announceNotReady() {
	n := m.r.notReady
	switch registered := n.Since.Add(registerTime); {
	case n.Reason == "":
	case n.Reason == api.ReasonStartingWorkers:
		m.fx.Log.Announce(report.NotReady(api.PhaseStarting, n))
	case n.Reason == api.ReasonWaitingForCapacity && m.fx.Reached(n.Since.Add(m.facts.Spec.Rollout.Deadline.Value())):
		m.fx.Log.Announce(report.NotReady(api.PhaseBlocked, n))
	case n.Reason == api.ReasonWaitingForCapacity:
		m.fx.Log.Announce(report.NotReady(m.routingPhase(), n))
	case !m.fx.Reached(registered):
		m.fx.WakeAt(registered)
		m.fx.Log.Announce(report.Registering(m.r.target))
	case needsPerson(n):
		m.fx.Log.Announce(report.NotReady(api.PhaseBlocked, n))
	default:
		m.fx.Log.Announce(report.NotReady(api.PhaseVerifying, n))
	}
}

// awaitWorkers comes before each routing write that gives a build traffic. It returns a verdict
// on the build if this turn allows one. Otherwise, and after a bad one, it asks for the next
// look, which ends by the given time.
func (m *move) awaitWorkers(b Build, needs wire.Needs, by time.Time) (verdict readiness.Verdict, judged bool) {
	needs.Routes, needs.Take = true, wire.Policy(m.facts.Spec).Rollout.TakeTaskQueues
	if v := b.Version; v != nil && (v.Stage != wire.StageUp || v.NeedsWrite || b.BeingWritten) {
		verdict = readiness.Starting(b.ID, v.Retry.Error)
		m.noteNotReady(verdict)
		return verdict, true
	}
	if judged = b.Look != nil; judged {
		if verdict = readiness.Assess(wire.RefTo(b.ID, b.Version), needs, b.Look.Found); verdict.Ready {
			m.r.notReady = wire.NotReady{}
			return verdict, true
		}
		if verdict.Reason == m.r.notReady.Reason {
			m.do(SlowDown{b.Look.Job})
		}
		m.noteNotReady(verdict)
	}
	m.lookAtWorkers(wire.Job{Kind: wire.AwaitWorkers, BuildID: b.ID, Needs: needs, Known: m.r.notReady.Message}, by)
	return verdict, judged
}

func (m *move) noteNotReady(verdict readiness.Verdict) {
	n := &m.r.notReady
	if n.Reason != verdict.Reason {
		n.Since = m.fx.Now
	}
	n.Reason, n.Message, n.Cause, n.SeenAt = verdict.Reason, verdict.Message, verdict.Cause, m.fx.Now
}

// lookAtWorkers polls inside one job for the first minute of a wait. After that it looks less and less often.
func (m *move) lookAtWorkers(look wire.Job, by time.Time) {
	n, now := m.r.notReady, m.fx.Now
	if n.Reason == "" || now.Sub(n.Since) < eagerTime {
		if look.PollFor = effects.PollTime; by.After(now) {
			look.PollFor = min(effects.PollTime, by.Sub(now))
		}
		m.do(Read{look})
		return
	}
	next := n.SeenAt.Add(min(effects.Pause(n.Since, n.SeenAt), effects.Unwatched(wire.Policy(m.facts.Spec).Probe.Interval.Value())))
	if by.After(n.SeenAt) && by.Before(next) {
		next = by
	}
	if m.facts.LookNow || m.fx.Reached(next) {
		m.do(Read{look})
	} else {
		m.fx.WakeAt(next)
	}
}
