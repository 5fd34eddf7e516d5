package report

import (
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/words"
)

// NoSpec is the headline of a deployment that has had no apply.
func NoSpec() Headline {
	return headline(api.PhaseStarting, api.ReasonNoSpec, "waiting for a spec: send one with `tenure apply`")
}

// RolloutStarted is the first line of a rollout's history.
func RolloutStarted(target string) api.Event {
	return event(api.EventStarted, target, "the rollout of %s has started", target)
}

// Preparing is the first headline of a rollout.
func Preparing(target string) Headline {
	return headline(api.PhaseStarting, api.ReasonStartingWorkers, "preparing the rollout of %s", target)
}

// Superseded ends a rollout for that of another build.
func Superseded(target, next string) api.Event {
	return event(api.EventSuperseded, target, "the rollout of %s is superseded by %s", target, next)
}

// RolledBack ends a rollout for a return to an earlier build.
func RolledBack(target, to, who string) api.Event {
	return event(api.EventFailed, target, "%s", by(target+" was rolled back to "+to, who))
}

// DeploymentLimit blocks a first rollout in a namespace that is full.
func DeploymentLimit(cause string) Headline {
	return headline(api.PhaseBlocked, api.ReasonDeploymentLimit,
		"the namespace is at its limit of Worker Deployments (%s): delete one, or have matching.maxDeployments raised", cause)
}

// VersionLimit blocks a rollout in a deployment that is full.
func VersionLimit(deployment, target string, limit int) Headline {
	return headline(api.PhaseBlocked, api.ReasonVersionLimit,
		"no room for %s: the deployment is at its limit of %s (--max-versions). Drained ones go early; free another by closing its pinned workflows or with %s",
		target, words.Count(limit, "version"), cli(deployment, "retire", "BUILD"))
}

// ProviderLimit blocks a rollout whose provider has no room.
func ProviderLimit(target, cause string) Headline {
	return headline(api.PhaseBlocked, api.ReasonVersionLimit,
		"no room for %s: %s. This deployment's drained versions go early, and the rollout continues when there is room", target, cause)
}

// NotReady says, in the given phase, what keeps a build from taking traffic.
func NotReady(phase api.Phase, n wire.NotReady) Headline {
	return Headline{Phase: phase, Reason: n.Reason, Text: n.Message, Cause: n.Cause}
}

// Registering stands in for NotReady while workers may still be registering their queues.
func Registering(target string) Headline {
	return headline(api.PhaseVerifying, api.ReasonWaitingForPollers, "waiting for %s to poll its task queues", target)
}

// AwaitingGate shows the wait for a gate. cause is an error that keeps it from running.
func AwaitingGate(gate, target, cause string) Headline {
	return headline(api.PhaseVerifying, api.ReasonGate, "waiting for %s", gateToPass(gate, target, cause))
}

func gateToPass(gate, target, cause string) string {
	return Because(fmt.Sprintf("the gate %s to pass on %s", gate, target), cause)
}

// GatePassed is the line for a gate that passed.
func GatePassed(target string) api.Event {
	return event(api.EventHealth, target, "%s passed its gate", target)
}

// AwaitingManualPromotion shows the wait of the manual strategy.
func AwaitingManualPromotion(deployment, target string) Headline {
	return headline(api.PhaseAwaitingPromotion, api.ReasonManual, "the workers of %s are up: %s makes it current", target, cli(deployment, "promote"))
}

// RefusedForQueues blocks a rollout whose routing write Temporal refused for a missing task queue.
func RefusedForQueues(target, current, cause string) Headline {
	return headline(api.PhaseBlocked, api.ReasonMissingTaskQueues,
		"Temporal finds that %s lacks a task queue that %s serves: add a worker, or name the queue in rollout.dropTaskQueues (%s)", target, current, cause)
}

// Stage names a step of a rollout, or its bake.
type Stage struct {
	Target string
	// Number counts the steps from 1, and is 0 for the bake.
	Number, Of int
	Percent    float32
}

func (s Stage) String() string {
	if s.Number == 0 {
		return "the bake of " + s.Target
	}
	return fmt.Sprintf("step %d of %d: %s on %s", s.Number, s.Of, percent(s.Percent), s.Target)
}

func (s Stage) phase() api.Phase {
	if s.Number == 0 {
		return api.PhaseBaking
	}
	return api.PhaseRamping
}

// AboutToRamp shows that a step's routing write is next.
func AboutToRamp(phase api.Phase, step Stage) Headline {
	return headline(phase, api.ReasonRouting, "about to take %s", step)
}

// AboutToPromote shows that the write which makes the target current is next.
func AboutToPromote(phase api.Phase, target string) Headline {
	return headline(phase, api.ReasonRouting, "making %s current", target)
}

// Holding shows a step's hold.
func Holding(step Stage, end, now time.Time) Headline {
	return headline(api.PhaseRamping, api.ReasonHolding, "%s until %s", step, timeOfDay(end, now))
}

// AwaitingApproval shows a step that only a person ends.
func AwaitingApproval(deployment string, step Stage) Headline {
	return headline(api.PhaseAwaitingPromotion, api.ReasonApproval, "%s until %s", step, cli(deployment, "promote"))
}

// StepPropagating shows a step that has not reached every task queue.
func StepPropagating(step Stage) Headline {
	return headline(api.PhaseRamping, api.ReasonRouting, "%s, waiting for Temporal to update every task queue", step)
}

// Baking shows the bake.
func Baking(deployment, target, fallback string, end, now time.Time) Headline {
	return headline(api.PhaseBaking, api.ReasonBaking, "%s is current; until %s, %s or a failed check returns the traffic to %s",
		target, timeOfDay(end, now), cli(deployment, "abort"), buildName(fallback))
}

// PromotionPropagating shows a promotion that has not reached every task queue. The phase does not go back for it.
func PromotionPropagating(shown api.Phase, target string) Headline {
	if shown != api.PhaseRamping && shown != api.PhaseBaking {
		shown = api.PhaseVerifying
	}
	return headline(shown, api.ReasonRouting, "%s is current, waiting for Temporal to update every task queue", target)
}

// Ready shows a rollout that has ended well. from is set for a rollback.
func Ready(target, from string) Headline {
	if from != "" {
		return headline(api.PhaseReady, api.ReasonRolledBack, "%s is current, after a rollback from %s", target, from)
	}
	return headline(api.PhaseReady, api.ReasonCurrent, "%s is current", target)
}

// Paused says who or what has paused the rollout or the deletion, and how to go on.
func Paused(deployment, target string, p wire.Pause, view *wire.View, deleting bool) Headline {
	resume, abort := cli(deployment, "resume"), cli(deployment, "abort")
	switch {
	case p.ByRoutingChange && deleting:
		return headline(api.PhasePaused, api.ReasonRoutingChanged,
			"%s changed routing through Temporal (%s): %s goes on with the deletion, and %s calls it off", p.Changer, routing(view.Routing), resume, abort)
	case p.ByRoutingChange:
		return headline(api.PhasePaused, api.ReasonRoutingChanged,
			"%s changed routing through Temporal (%s): %s or a new spec hands it back to Tenure", p.Changer, routing(view.Routing), resume)
	case p.ByCommand:
		return headline(api.PhasePaused, api.ReasonPausedByCommand, "%s until %s", by("paused", p.Asker), resume)
	default:
		return headline(api.PhasePaused, api.ReasonNotEnoughEvidence,
			"fewer workflows have closed on %s than health.minSamples asks for: %s goes on without it, %s waits again, and %s gives up",
			target, cli(deployment, "promote"), resume, abort)
	}
}

// Promoting follows a promote command.
func Promoting(target string) Headline {
	return headline(api.PhaseVerifying, api.ReasonRouting, "promoting %s", target)
}

// Resuming follows a command that ends a pause or a deletion.
func Resuming(target string) Headline {
	return headline(api.PhaseVerifying, api.ReasonRouting, "resuming with %s", target)
}

// PausedByReset shows the hold after a reset. resumeWith is the target if a resume would end it.
func PausedByReset(deployment, resumeWith string) Headline {
	h := headline(api.PhasePaused, api.ReasonWorkflowReset, "the deployment's workflow was reset, so what it remembers may be out of date. "+
		"Routing and workers stay as they are until `tenure apply` says which spec should be live")
	if resumeWith != "" {
		h.Text += fmt.Sprintf(", or %s goes on with %s", cli(deployment, "resume"), resumeWith)
	}
	return h
}
