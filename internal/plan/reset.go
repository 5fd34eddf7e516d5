package plan

import (
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/deletion"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/rollout"
	"github.com/tenure/tenure/internal/plan/version"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Resetting a deployment's workflow, like retrying it, takes its state back to an
// earlier time, and Temporal then sends it some of the commands since. Neither says
// what people want now. So the deployment stands still until a person says that again.

// takeReset drops all that the state was about to do.
func takeReset(t *turn, in wire.Input) {
	if t.deletion.IsCommitted() {
		// The deletion may have dropped the versions that the spec, the rollout and a rollback name.
		t.startOver(t.versions, t.store().Builds.Marks)
		t.anew = true
	}
	t.reset, t.format = wire.Reset{Run: in.ResetRun, Holds: true}, wire.Format
	if t.view() != nil {
		t.reset.Routing = t.view().Routing
	}
	for _, result := range in.Results {
		t.fx.Finish(result.Job)
	}
	for _, lane := range t.fx.Lanes() {
		t.fx.Cancel(lane)
	}
	// Providers have seen the higher job ids of the run before.
	t.fx.SkipTo(t.fx.Now.UnixMicro())
	t.routing.Forget()
	t.probe.StartOver()
	t.deletion = deletion.Load(&wire.State{}, t.fx)
	t.rollout.DropIntentions()
	t.health.EndProbation()
	t.rescue.Stop(t.name, report.RescueEndedByReset)
	t.versions.DropIntentions()
}

// holdAfterReset takes the place of all that moves traffic or takes something away.
func holdAfterReset(t *turn, hadCommands bool) {
	hasLooked := !t.routing.Known.IsStale()
	if hasLooked && !hadCommands {
		t.reset.Settled = true
	} else if hasLooked && !t.reset.Settled {
		t.fx.WakeAt(t.fx.Now.Add(effects.MinPause))
	}
	resumeWith := ""
	if t.reset.Settled && mayResume(t) {
		resumeWith = t.rollout.Target()
	}
	t.fx.Log.Announce(report.PausedByReset(t.name, resumeWith))
	if hasLooked {
		version.KeepRoutedUp(t.versions, t.versionFacts())
	}
}

// mayResume reports whether the remembered spec fits the routing that Temporal has.
func mayResume(t *turn) bool {
	return t.spec != nil && (t.view().Routing == wire.Routing{Current: t.rollout.Target()} || t.view().Routing == t.reset.Routing)
}

// checkReset refuses a command that may be an old one, or that relies on the old state.
func checkReset(t *turn, name api.Command) *api.Refusal {
	switch {
	case !t.reset.Holds || name == api.CommandProbe:
		return nil
	case !t.reset.Settled:
		return report.MayBeResent()
	case name == api.CommandRetry, name == api.CommandSetCompute, endsReset(t, name):
		return nil
	default:
		return report.WasReset(t.view().Routing)
	}
}

// endsReset reports whether a command says what should be live.
func endsReset(t *turn, name api.Command) bool {
	switch name {
	case api.CommandApply, api.CommandAdopt, api.CommandDelete:
		return true
	case api.CommandSetCompute:
		return t.spec == nil
	default:
		return name == api.CommandResume && mayResume(t)
	}
}

// endReset lets the machines run again. A rollout that was under way starts over.
func endReset(c *command) {
	t, target := c.t, c.t.rollout.Target()
	t.reset.Holds = false
	t.rollout.Assert(t.sentAt())
	if !c.receipt.Changed {
		c.accept(target, report.GoingOnAfterReset(target))
	}
	if t.spec == nil || t.deletion.IsAsked() {
		return
	}
	if c.name == api.CommandApply {
		t.versions.Get(target).Rewrite()
	}
	if t.rollout.Stored().ID != t.fx.Log.Revision() && t.rollout.Phase() != rollout.Failed {
		t.beginRollout(t.usualStart())
	}
}
