package rollout

import (
	"slices"

	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/wire"
)

var storedStages = map[Phase]wire.RolloutStage{
	Verifying: wire.RolloutRolling, Ramping: wire.RolloutRolling, Baking: wire.RolloutBaking,
	Comparing: wire.RolloutComparing, Ready: wire.RolloutReady, Withdrawing: wire.RolloutWithdrawing, Failed: wire.RolloutFailed,
}

// Load returns the rollout of a state.
func Load(s *wire.State, fx *effects.Effects) *Rollout {
	w := s.Rollout
	r := &Rollout{
		fx: fx, id: w.ID, firstJob: w.FirstJob, target: w.Target, from: w.From, direct: w.Direct, full: w.Full,
		assertedAt: w.AssertedAt, adopting: w.Adopting, created: w.Created, replay: w.Replay,
		passed:      map[verifierName]bool{workersPoll: w.Verified, historiesReplay: !w.NeedsReplay, gatePasses: w.Gated},
		unversioned: w.Unversioned, notReady: w.NotReady, gate: w.Gate, step: w.Step, promoted: w.Promoted, fallback: w.Fallback,
		held: w.Held, waited: w.Waited, pause: w.Pause, failure: w.Failure,
	}
	for _, phase := range []Phase{Verifying, Baking, Comparing, Ready, Withdrawing, Failed} {
		if storedStages[phase] == w.Stage {
			r.phase = phase
		}
	}
	if r.phase == Verifying && !slices.ContainsFunc(verifiers, func(v verifier) bool { return !r.passed[v.name] }) {
		r.phase = Ramping
	}
	return r
}

// Stored returns a copy of the rollout in its stored form. It is also how other packages read it.
func (r *Rollout) Stored() wire.Rollout {
	return wire.Rollout{
		ID: r.id, FirstJob: r.firstJob, Target: r.target, Stage: storedStages[r.phase], From: r.from, Direct: r.direct, Full: r.full,
		AssertedAt: r.assertedAt, Adopting: r.adopting, Created: r.created, Verified: r.passed[workersPoll], Gated: r.passed[gatePasses],
		NeedsReplay: !r.passed[historiesReplay], Replay: r.replay,
		Unversioned: r.unversioned, NotReady: r.notReady, Gate: r.gate, Step: r.step, Promoted: r.promoted, Fallback: r.fallback,
		Held: r.held, Waited: r.waited, Pause: r.pause, Failure: r.failure,
	}
}
