package rollout

import (
	"github.com/tenure/tenure/internal/plan/effects"
)

// Phase is how far a rollout is.
type Phase string

// The phases of a rollout. It is None before the first spec.
const (
	None Phase = ""
	// Verifying starts the target's workers, and waits for each verifier in turn.
	Verifying Phase = "Verifying"
	// Ramping takes the steps, waits for any approval, and makes the target current.
	Ramping Phase = "Ramping"
	// Baking keeps the fallback warm for a while.
	Baking Phase = "Baking"
	Ready  Phase = "Ready"
	// Comparing gives the traffic to the fallback, until it is known whether the target or an outage is at fault.
	Comparing Phase = "Comparing"
	// Withdrawing takes the traffic off a target that has failed.
	Withdrawing Phase = "Withdrawing"
	Failed      Phase = "Failed"
)

// Transitions says which phase may follow which. A rollout that another supersedes goes
// straight to Failed, since the new one moves the traffic. One goes back to Verifying if a
// person moves the traffic away from its target, and then hands routing back. One that is Ready
// goes to Comparing during its probation, and back again if the traffic has to stay.
var Transitions = effects.Transitions[Phase]{
	Verifying:   {Ramping, Comparing, Withdrawing, Failed},
	Ramping:     {Baking, Comparing, Withdrawing, Failed},
	Baking:      {Ready, Comparing, Withdrawing, Failed, Verifying},
	Ready:       {Verifying, Comparing},
	Comparing:   {Verifying, Ready, Withdrawing, Failed},
	Withdrawing: {Failed},
}

// IsArriving reports whether the target is on its way to being current.
func (p Phase) IsArriving() bool { return p == Verifying || p == Ramping }

// IsUnderWay reports whether the rollout has neither ended nor begun to withdraw.
func (p Phase) IsUnderWay() bool { return p.IsArriving() || p == Baking || p == Comparing }

// IsLive reports whether the rollout may still move traffic.
func (p Phase) IsLive() bool { return p.IsUnderWay() || p == Withdrawing }

// HasFailed reports whether the target has been given up.
func (p Phase) HasFailed() bool { return p == Withdrawing || p == Failed }

// enter is the one place where a rollout changes its phase.
func (r *Rollout) enter(next Phase) { Transitions.Move(r.fx.Log, "rollout", r.target, &r.phase, next) }
