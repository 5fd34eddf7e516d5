package cli

import (
	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/starter"
)

const waitForRollout = "wait until the rollout is Ready or AwaitingPromotion"

func (a *app) promote() *cobra.Command {
	var full bool
	send := sending((*starter.Client).Promote, func(_ []string, req api.Request) api.Promote {
		return api.Promote{Full: full, Request: req}
	})
	cmd := a.command(action{send, waiter.outcome, waitForRollout}, &cobra.Command{
		Use:   "promote NAME",
		Short: "End the present step, approval or bake",
		Long: `End the present step, approval or bake, so that the rollout continues. Under the
manual strategy, make the new build current.`,
		Example: `  tenure promote orders
  tenure promote orders --full --wait --reason "canary looks good"`,
	})
	cmd.Flags().BoolVar(&full, "full", false, "skip the remaining steps and make the new build current")
	return cmd
}

func (a *app) pause() *cobra.Command {
	return a.command(action{send: sendingPlain((*starter.Client).Pause)}, &cobra.Command{
		Use:   "pause NAME",
		Short: "Hold the rollout where it is, or freeze the deployment",
		Long: `Hold the rollout until you resume it. Traffic stays as it is, and the deadline's
clock stops.

If no rollout is under way, freeze the deployment: new builds get no traffic
until you resume. A rollback still works.`,
		Example: `  tenure pause orders --reason "looking into latency"`,
	})
}

func (a *app) resume() *cobra.Command {
	return a.command(action{sendingPlain((*starter.Client).Resume), waiter.outcome, waitForRollout}, &cobra.Command{
		Use:   "resume NAME",
		Short: "Let a paused rollout go on, and end a freeze",
		Long: `Continue a paused rollout, or end a freeze. If somebody changed routing through
Temporal, Tenure takes control of it again.`,
		Example: "  tenure resume orders --wait",
	})
}

func (a *app) abort() *cobra.Command {
	return a.command(action{sendingPlain((*starter.Client).Abort), waiter.withdrawal, "wait until the traffic is withdrawn, and exit 0"}, &cobra.Command{
		Use:   "abort NAME",
		Short: "Withdraw the new build's traffic and fail the rollout",
		Long: `Withdraw the new build's traffic and fail the rollout. The build is marked,
which means that only 'tenure retry' can roll it out again. Abort also cancels a
deletion that is still waiting for open workflows.`,
		Example: `  tenure abort orders --wait --reason "errors in checkout"`,
	})
}

func (a *app) retry() *cobra.Command {
	var buildID string
	send := sending((*starter.Client).Retry, func(_ []string, req api.Request) api.Retry {
		return api.Retry{BuildID: buildID, Request: req}
	})
	cmd := a.command(action{send, waiter.outcome, waitForRollout}, &cobra.Command{
		Use:   "retry NAME",
		Short: "Roll out again a build that failed, was aborted or was rolled back",
		Long: `Roll out again the build that last failed, was aborted or was rolled back from.
If --build-id names another build, that build only loses its mark.`,
		Example: `  tenure retry orders --wait
  tenure retry orders --build-id v2`,
	})
	cmd.Flags().StringVar(&buildID, "build-id", "", "`id` of the marked build (default: the last one)")
	return cmd
}

func (a *app) rollback() *cobra.Command {
	var to string
	send := sending((*starter.Client).Rollback, func(_ []string, req api.Request) api.Rollback {
		return api.Rollback{To: to, Request: req}
	})
	cmd := a.command(action{send, waiter.rollback, waitForRollout}, &cobra.Command{
		Use:   "rollback NAME",
		Short: "Return traffic to a build that was current before",
		Long: `Return traffic to one of the last 10 builds that were current, without steps or
bake. If its workers are gone, they are started first.`,
		Example: `  tenure rollback orders --wait
  tenure rollback orders --to v1 --reason "v2 corrupts totals"`,
	})
	cmd.Flags().StringVar(&to, "to", "", "`build` to return to (default: the previous one)")
	return cmd
}
