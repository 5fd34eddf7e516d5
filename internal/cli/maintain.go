package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/starter"
)

func (a *app) probe() *cobra.Command {
	return a.command(action{send: sendingPlain((*starter.Client).Probe), then: waiter.probe}, &cobra.Command{
		Use:   "probe NAME",
		Short: "Check every live version's compute now",
		Long: `Check every live version's compute now, repair drift, and print the result. The
exit code is 1 if a check failed.`,
		Example: "  tenure probe orders",
	})
}

func (a *app) restart() *cobra.Command {
	return a.command(action{send: sendingPlain((*starter.Client).Restart)}, &cobra.Command{
		Use:     "restart NAME",
		Short:   "Replace the workers of every live version",
		Long:    "Replace the workers of every live version, so that they read their secrets again.",
		Example: `  tenure restart orders --reason "rotated the database password"`,
	})
}

func (a *app) wake() *cobra.Command {
	var length time.Duration
	var buildID string
	send := sending((*starter.Client).Wake, func(args []string, req api.Request) api.Wake {
		buildID = args[1]
		return api.Wake{BuildID: buildID, For: new(api.Duration(length)), Request: req}
	})
	isUp := func(w waiter, ctx context.Context) error { return w.awake(ctx, buildID) }
	cmd := a.command(action{send, isUp, "wait until each pool of the build has a worker ready"}, &cobra.Command{
		Use:   "wake NAME BUILD",
		Short: "Give a sleeping, scaled-down or retired version a worker",
		Long: `Give a sleeping, scaled-down or retired version a worker for a while, so that
you can query or reset its closed workflows. It gets no traffic.`,
		Example: "  tenure wake orders v1 --for 2h --wait",
		Args:    takes(2, "NAME", "BUILD"),
	})
	durationVar(cmd.Flags(), &length, "for", api.Wake{}.Length(), "keep the version awake at least this long")
	return cmd
}

func (a *app) takeover() *cobra.Command {
	return a.command(action{sendingPlain((*starter.Client).Takeover), waiter.outcome, waitForRollout}, &cobra.Command{
		Use:   "takeover NAME",
		Short: "Take a deployment over from another manager",
		Long: `Take over a deployment that is Blocked by another manager identity. Stop the
other manager first, or it may take the deployment back.`,
		Example: `  tenure takeover orders --reason "the old controller is uninstalled"`,
	})
}

func (a *app) retire() *cobra.Command {
	send := sending((*starter.Client).Retire, func(args []string, req api.Request) api.RetireVersion {
		return api.RetireVersion{BuildID: args[1], Request: req}
	})
	return a.command(action{send: send}, &cobra.Command{
		Use:   "retire NAME BUILD",
		Short: "Retire one version without the usual delays",
		Long: `Retire a version without the spec's delays, even one that Tenure does not
manage. It still stays while it takes traffic or has a pinned workflow.`,
		Example: "  tenure retire orders v1",
		Args:    takes(2, "NAME", "BUILD"),
	})
}

func (a *app) delete() *cobra.Command {
	var orphan, force bool
	send := sending((*starter.Client).Delete, func(_ []string, req api.Request) api.Delete {
		return api.Delete{Orphan: orphan, Force: force, Request: req}
	})
	gone := func(w waiter, ctx context.Context) error {
		if orphan {
			return w.deletion(ctx, "let go; its routing, versions and workers stay")
		}
		return w.deletion(ctx, "deleted")
	}
	cmd := a.command(action{send, gone, "wait until the deployment is gone"}, &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a deployment with its versions and workers",
		Long: `Wait for the deployment's open workflows to close, remove its routing, retire
every version and delete the Worker Deployment.`,
		Example: `  tenure delete orders --wait
  tenure delete orders --orphan`,
	})
	cmd.Flags().BoolVar(&orphan, "orphan", false, "only stop managing the deployment, and leave its routing, versions and workers")
	cmd.Flags().BoolVar(&force, "force", false, "do not wait for open workflows, which are left without workers")
	return cmd
}
