package rollout

import (
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// A verifier is something that the target must pass before it gets any traffic.
type verifier struct {
	name verifierName
	// run takes the verifier one step further. While it is pending, it says what it waits for.
	run func(*move) result
}

type verifierName string

const (
	workersPoll     verifierName = "workers poll"
	historiesReplay verifierName = "histories replay"
	gatePasses      verifierName = "the gate passes"
)

// verifiers are run in this order, and each only once the one before has passed or been skipped.
var verifiers = []verifier{
	{workersPoll, (*move).verifyWorkers},
	{historiesReplay, (*move).verifyReplay},
	{gatePasses, (*move).verifyGate},
}

type outcome int

const (
	pending outcome = iota
	pass
	fail
	skipped
)

// result is a verifier's answer. failure is set if the outcome is fail.
type result struct {
	outcome outcome
	failure wire.Failure
}

// verify runs the verifiers that have not passed yet, and begins the ramp once all have.
func (m *move) verify() {
	for _, v := range verifiers {
		if m.r.passed[v.name] {
			continue
		}
		switch answer := v.run(m); answer.outcome {
		case pending:
			return
		case fail:
			m.giveUp(answer.failure)
			return
		case pass, skipped:
			m.r.passed[v.name] = true
		}
	}
	m.r.enter(Ramping)
}

func (m *move) verifyWorkers() result {
	verdict, answer := m.awaitTargetWorkers(nil)
	if answer.outcome != pass {
		return answer
	}
	m.do(WorkersPoll{verdict.Polled})
	// A first build that becomes direct below skips the steps, but not the replay.
	m.r.passed[historiesReplay] = m.r.direct || !m.facts.Target.Look.Found.MayInherit
	if m.facts.View.Current == "" {
		// With nobody to share the traffic with, a ramp would strand the rest.
		m.r.unversioned = verdict.Unversioned
		m.r.direct = m.r.direct || !verdict.Unversioned
	}
	return answer
}

// verifyReplay lets no deadline run, since the job has a limit of its own and is no fault of the build's.
// Its verdict comes through [Rollout.NoteReplay].
func (m *move) verifyReplay() result {
	if !m.r.AwaitsReplay(m.facts.Spec, m.facts.View) {
		return result{outcome: skipped}
	}
	m.fx.Log.Announce(report.Replaying(m.r.target))
	m.do(WatchRouting{})
	return result{outcome: pending}
}

// verifyGate keeps the deadline while the gate runs. Its verdict comes through [Rollout.NoteGate] or [Rollout.GiveUp].
func (m *move) verifyGate() result {
	r, f, policy := m.r, m.facts, m.facts.Spec.Rollout
	if !r.AwaitsGate(f.Spec, f.View) {
		return result{outcome: skipped}
	}
	deadline := r.waited.Reaches(policy.Deadline.Value(), m.fx.Now)
	m.fx.WakeAt(deadline)
	// A look that is under way may yet find that it has passed.
	if r.waiting = !m.fx.Reached(deadline) || f.GateRunning; !r.waiting {
		return result{fail, report.GateTooLate(policy.Gate.Workflow, r.target, f.GateFault, policy.Deadline)}
	}
	m.fx.Log.Announce(report.AwaitingGate(policy.Gate.Workflow, r.target, f.GateFault))
	m.do(WatchRouting{})
	return result{outcome: pending}
}
