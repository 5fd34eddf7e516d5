package rollout

import (
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// readBackTime is how long a healthy server takes to confirm that routing has reached
// every task queue. A step with a shorter hold does not wait for that.
const readBackTime = 2 * time.Second

// move is one call of Advance: the rollout, the facts, and the actions so far.
type move struct {
	r       *Rollout
	fx      *effects.Effects
	facts   *Facts
	actions []Action
}

func (m *move) do(actions ...Action) { m.actions = append(m.actions, actions...) }

// Advance takes the rollout one step further, or says what it waits for.
func (r *Rollout) Advance(f *Facts) []Action {
	m := &move{r: r, fx: r.fx, facts: f}
	if (r.phase == Baking || r.phase == Ready) && f.View.Current != r.target {
		// A person has moved the traffic away, and then handed routing back.
		r.direct, r.full, r.held = r.direct || r.phase == Ready, true, wire.Stopwatch{}
		r.enter(Verifying)
	}
	if r.phase.IsArriving() && !r.promoted && !r.direct {
		r.fallback = f.LastGood
	}
	switch r.phase {
	case Comparing:
		m.compare()
	case Verifying, Ramping:
		m.arrive()
	case Baking:
		m.bake()
	case Ready:
		r.fx.Log.Show(report.Ready(r.target, r.from))
	case Withdrawing:
		m.withdraw()
	case Failed:
		r.fx.Log.Show(report.Failed(f.Deployment, r.failure))
	}
	return m.actions
}

// arrive takes the target from no workers to being current.
func (m *move) arrive() {
	r, f := m.r, m.facts
	switch v := f.Target.Version; {
	case v.Stage != wire.StageUp:
		m.startWorkers()
		return
	case v.LacksRoom() && !f.Target.Serves:
		// Being blocked stops the deadline. For a build with traffic it runs on, so that the traffic returns to workers.
		m.fx.Log.Announce(report.ProviderLimit(r.target, v.Retry.Error))
		m.do(WatchRouting{})
		return
	}
	if r.phase == Verifying {
		m.verify()
	}
	if r.phase == Ramping {
		m.ramp()
	}
}

// startWorkers lets the target's workers start once Temporal has room for them.
func (m *move) startWorkers() {
	switch f := m.facts; {
	case !f.SeenSinceStart:
		m.do(Read{wire.Job{Kind: wire.ReadRouting}})
	case !f.View.Exists && !m.r.created:
		// A worker's poll would create it too, but only the worker would hear of the namespace's limit.
		if f.Refusal == wire.RefusedLimit {
			m.fx.Log.Announce(report.DeploymentLimit(f.Retry.Error))
		}
		m.do(Write{wire.Job{Kind: wire.CreateDeployment}})
	case !f.HasSlot:
		m.fx.Log.Announce(report.VersionLimit(f.Deployment, m.r.target, f.MaxVersions))
		m.do(WatchRouting{})
	case !f.Target.BeingWritten:
		m.do(StartWorkers{}, Again{})
	}
}

// ramp moves the traffic to a target that is verified.
func (m *move) ramp() {
	r, f := m.r, m.facts
	switch policy := f.Spec.Rollout; {
	case f.View.Current == r.target:
		m.beginBake()
	case f.Freeze.Holds():
		m.fx.Log.Announce(report.HeldByFreeze(f.Deployment, r.target, f.Freeze))
		m.do(WatchRouting{})
	case policy.Strategy == api.StrategyManual && !r.full:
		m.fx.Log.Announce(report.AwaitingManualPromotion(f.Deployment, r.target))
		m.do(WatchRouting{})
	case !r.direct && !r.full && r.step < len(policy.Steps):
		m.takeStep(policy.Steps[r.step])
	default:
		m.route(wire.Job{Kind: wire.SetCurrent, BuildID: r.target}, report.AboutToPromote(m.routingPhase(), r.target))
	}
}

func (m *move) takeStep(step api.Step) {
	r, f := m.r, m.facts
	stage := report.Stage{Target: r.target, Number: r.step + 1, Of: len(f.Spec.Rollout.Steps), Percent: step.Percent}
	if f.View.Ramping != r.target || f.View.Percent != step.Percent {
		m.route(wire.Job{Kind: wire.SetRamp, BuildID: r.target, Percent: step.Percent}, report.AboutToRamp(m.routingPhase(), stage))
		return
	}
	if m.awaitOutage() {
		return
	}
	switch end := r.Clocks().hold(time.Duration(step.Hold)); {
	case !m.fx.Reached(end):
		m.fx.Log.Announce(report.Holding(stage, end, m.fx.Now))
		m.do(WatchRouting{})
	case !f.HealthCleared:
		m.do(JudgeHealth{stage})
	case step.Approve:
		m.fx.Log.Announce(report.AwaitingApproval(f.Deployment, stage))
		m.do(WatchRouting{})
	case time.Duration(step.Hold) >= readBackTime && !f.Propagated:
		m.do(AwaitPropagation{report.StepPropagating(stage)})
	default:
		r.NextStep()
		m.do(NewStage{}, Again{})
	}
}

// routingPhase is the phase that the status shows while a routing write is next.
func (m *move) routingPhase() api.Phase {
	if m.facts.View.HasRamp() {
		return api.PhaseRamping
	}
	return api.PhaseVerifying
}

// route gives the target more traffic, in a turn that saw its workers poll. Workers can
// die during a rollout, so they are looked at again before every such write.
func (m *move) route(write wire.Job, meanwhile report.Headline) {
	r, f := m.r, m.facts
	refusedForQueues := f.Refusal == wire.RefusedMissingQueues
	if refusedForQueues {
		m.fx.Log.Announce(report.RefusedForQueues(r.target, f.View.Current, f.Retry.Error))
	}
	if m.fx.WakeAt(f.Retry.Next); !m.fx.Reached(f.Retry.Next) {
		return
	}
	var takeOvers []TakeOver
	if r.from == "" {
		takeOvers = m.handover(f.Target, percentAfter(write))
	}
	if m.takeOver(f.Target.Version, takeOvers) {
		m.do(Again{})
		return
	}
	verdict, result := m.awaitTargetWorkers(sharesIn(takeOvers))
	if result.outcome == fail {
		m.giveUp(result.failure)
		return
	}
	m.carry(verdict, takeOvers)
	if r.notReady.Reason == "" && !refusedForQueues {
		m.fx.Log.Show(meanwhile)
	}
	switch write.Dropped = verdict.Dropped; {
	case !verdict.Ready:
	case r.from != "":
		m.goBackTo(f.Target, write)
	default:
		m.do(Write{write})
	}
}

func (m *move) beginBake() {
	r, f := m.r, m.facts
	r.enter(Baking)
	r.held, r.notReady = wire.Stopwatch{}, wire.NotReady{}
	if !r.promoted && !r.direct && f.LastGood != "" {
		// The target was current already, since an apply or a cancellation cut its bake short.
		r.promoted, r.fallback = true, f.LastGood
	}
	m.do(NewStage{}, Again{})
}

// bake keeps the fallback warm for a while after the promotion, and then ends the rollout.
func (m *move) bake() {
	r, f := m.r, m.facts
	if !r.direct && r.promoted {
		if m.awaitOutage() {
			return
		}
		if end := r.Clocks().hold(f.Spec.Rollout.Bake.Value()); !m.fx.Reached(end) {
			m.fx.Log.Announce(report.Baking(f.Deployment, r.target, r.fallback, end, m.fx.Now))
			m.do(WatchRouting{})
			return
		}
		if !f.HealthCleared {
			m.do(JudgeHealth{report.Stage{Target: r.target}})
			return
		}
	}
	if !f.Propagated {
		m.do(AwaitPropagation{report.PromotionPropagating(m.fx.Log.Headline().Phase, r.target)})
		return
	}
	r.enter(Ready)
	r.holding = false
	m.do(MarkReady{})
	m.fx.Log.Show(report.Ready(r.target, r.from))
	m.fx.Log.Add(api.Event{Kind: api.EventReady, Phase: api.PhaseReady, BuildID: r.target, Message: m.fx.Log.Headline().Message})
}
