package rollout

import (
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Rollout is one attempt to make a build current.
type Rollout struct {
	fx *effects.Effects
	// id is the revision that began it, and firstJob the id of its first job.
	id, firstJob int64
	target       string
	// from is the build that a rollback leaves. It is empty for other rollouts.
	from  string
	phase Phase
	// direct skips the steps, the bake and the judging of health. full skips the steps and any approval.
	direct, full bool
	// assertedAt is when a person last said what routing should be. An earlier change through Temporal does not pause it.
	assertedAt time.Time
	pause      wire.Pause
	// adopting is true until the first look at an adopted deployment, and created once Tenure has made the deployment in Temporal.
	adopting, created bool

	// passed has the verifiers that do not stand in the way. Replay does only once the target is found to inherit workflows.
	passed map[verifierName]bool
	// unversioned is true if unversioned workers had all the traffic when the target's first polled.
	unversioned bool
	// notReady is what keeps a build from taking the traffic that it is due.
	notReady wire.NotReady
	replay   *api.ReplayStatus
	gate     api.GateStatus
	// step is the index of the present step.
	step int
	// promoted is true once the target has become current. fallback is the build that gets the traffic if it
	// fails. Before a promotion that is set only if it is not the current build.
	promoted bool
	fallback string
	failure  wire.Failure

	// held measures the present hold or bake, and waited the time that counts against the deadline.
	held, waited wire.Stopwatch
	// These say which of the two run in this turn, and when the hold ends. They are not stored.
	holding, waiting bool
	holdEnd          time.Time
}

// Start is how a rollout begins.
type Start struct {
	Target string
	// From is the build that a rollback leaves.
	From string
	// Direct skips the replay, the gate, the steps and the bake. Full skips the steps and any approval.
	Direct, Full bool
	// Adopting pauses the rollout unless Temporal turns out to route all traffic to the target.
	Adopting bool
	// AssertedAt is when a person asked for it.
	AssertedAt time.Time
	Pause      wire.Pause
}

// Begin supersedes the present rollout with a new one.
func (r *Rollout) Begin(s Start) {
	r.End(report.Superseded(r.target, s.Target))
	*r = Rollout{
		fx: r.fx, id: r.fx.Log.Revision(), firstJob: r.fx.NextJob(), target: s.Target, from: s.From, phase: Verifying,
		direct: s.Direct, full: s.Full, adopting: s.Adopting, assertedAt: s.AssertedAt, pause: s.Pause,
		passed: map[verifierName]bool{historiesReplay: true, gatePasses: s.Direct},
	}
	r.fx.Log.BeginRollout(s.Target)
}

// End cuts a live rollout short, and tells whoever waits for it with the given line. One that was withdrawing tells of its failure.
func (r *Rollout) End(line api.Event) {
	if r.phase == Withdrawing {
		line.Kind, line.Message = api.EventFailed, r.failure.Message
	}
	if r.phase.IsLive() {
		r.fx.Log.Add(line)
		r.enter(Failed)
	}
}

// GiveUp has the target's traffic withdrawn. The phase becomes Failed only when that is certain. It returns
// the mark that the build has earned, which is empty if it was current before and only a change to it has failed.
func (r *Rollout) GiveUp(failure wire.Failure, view *wire.View) (mark string) {
	r.enter(Withdrawing)
	r.failure, r.notReady = failure, wire.NotReady{}
	// Routing that a person has taken into their hands stays there, so the withdrawal waits for them.
	r.pause = wire.Pause{ByRoutingChange: r.pause.ByRoutingChange, Changer: r.pause.Changer}
	r.showWithdrawing(view)
	switch {
	case view != nil && view.Current == r.target && !r.promoted:
		return ""
	case failure.Reason == api.ReasonAborted:
		return report.MarkAborted
	default:
		return report.MarkFailed
	}
}

func (r *Rollout) showWithdrawing(view *wire.View) {
	phase := api.PhaseRamping
	if r.promoted {
		phase = api.PhaseBaking
	} else if view == nil || !view.HasRamp() {
		phase = api.PhaseVerifying
	}
	r.fx.Log.Show(report.Withdrawing(phase, r.target, r.failure))
}

// Phase returns how far the rollout is.
func (r *Rollout) Phase() Phase { return r.phase }

// Target returns the build that it is about.
func (r *Rollout) Target() string { return r.target }

// mayNeedReplay is false for a rollback, which must never wait for one.
func (r *Rollout) mayNeedReplay(spec *api.Spec, view *wire.View) bool {
	return r.from == "" && *spec.Rollout.Replay.WithDefaults().Enabled && view.Current != r.target
}

// AwaitsReplay reports whether the target has yet to replay the workflows that it would inherit.
func (r *Rollout) AwaitsReplay(spec *api.Spec, view *wire.View) bool {
	return r.phase == Verifying && !r.passed[historiesReplay] && r.mayNeedReplay(spec, view)
}

// NoteReplay records how the replay has ended. Unless it has found a break, the rollout goes on.
func (r *Rollout) NoteReplay(replay api.ReplayStatus) {
	if r.replay = &replay; replay.Verdict != api.VerdictFail {
		r.passed[historiesReplay] = true
		r.fx.Log.Add(report.ReplayEnded(r.target, replay))
	}
}

// AwaitsGate reports whether the target has yet to pass a gate.
func (r *Rollout) AwaitsGate(spec *api.Spec, view *wire.View) bool {
	return r.phase.IsArriving() && !r.passed[gatePasses] && wire.WorkflowIn(spec, wire.GateSlot) != nil && view.Current != r.target
}

// HasStrayRamp reports a ramp that the rollout does not want: another build's, or the target's own after a failure.
func (r *Rollout) HasStrayRamp(view *wire.View) bool {
	return view.HasRamp() && (view.Ramping != r.target || r.phase.HasFailed())
}

// Assert records that a person has said, at the given time, what routing should be.
func (r *Rollout) Assert(at time.Time) { r.assertedAt = at }

// SkipSteps makes the target current as soon as it is verified.
func (r *Rollout) SkipSteps() { r.full, r.held = true, wire.Stopwatch{} }

// SkipBake ends the bake, and has nothing judged any more.
func (r *Rollout) SkipBake() { r.direct = true }

// NextStep ends the present step.
func (r *Rollout) NextStep() {
	r.step++
	r.held, r.holding, r.holdEnd = wire.Stopwatch{}, false, time.Time{}
}

// LookAfresh forgets why a build was not ready, since a command may have mended that.
func (r *Rollout) LookAfresh() { r.notReady = wire.NotReady{} }

// NoteCreated records that Tenure has made the deployment in Temporal.
func (r *Rollout) NoteCreated() { r.created = true }

// NoteCurrent takes in that another build is current than before. fallback is the previous one, or stands in for it if that is not good.
func (r *Rollout) NoteCurrent(current, previous, fallback string) {
	if current != r.target || !r.phase.IsLive() {
		return
	}
	if r.promoted, r.fallback = true, fallback; r.direct {
		// Nothing is judged, so an older build need not be brought up.
		r.fallback = previous
	}
}

// NoteGate records how the gate stands. One that has passed starts the deadline over.
func (r *Rollout) NoteGate(gate api.GateStatus) {
	if r.gate = gate; gate.Verdict == api.VerdictPass {
		r.passed[gatePasses], r.waited = true, wire.Stopwatch{}
		r.fx.Log.Add(report.GatePassed(r.target))
	}
}

// DropIntentions ends any pause and any withdrawal. It is for a workflow that was reset.
func (r *Rollout) DropIntentions() {
	switch r.pause = (wire.Pause{}); r.phase {
	case Withdrawing:
		r.enter(Failed)
	case Comparing:
		r.enter(Verifying)
	default:
	}
}
