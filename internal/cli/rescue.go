package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/starter"
)

func (a *app) rescue() *cobra.Command {
	var arg api.Rescue
	var mode string
	send := sending((*starter.Client).Rescue, func(_ []string, req api.Request) api.Rescue {
		arg.Mode, arg.Request = api.RescueMode(mode), req
		return arg
	})
	cmd := a.command(action{send: send, then: waiter.rescue}, &cobra.Command{
		Use:   "rescue NAME --from BUILD --mode move|reset|unpin",
		Short: "Take workflows off a bad build",
		Long: `Take every open workflow off a bad build, and report what became of each. The
exit code is 1 if any is broken or left behind.

The mode move sends each pinned workflow to the destination, if the destination
can replay it. The mode reset rewinds each to before its first task on the bad
build, so everything since then happens again. Auto-upgrade workflows are reset
only if they break on the current build. Try one workflow first, with --query.
The mode unpin only removes the overrides that pin workflows to the build.`,
		Example: `  tenure rescue orders --from v2 --mode move --dry-run
  tenure rescue orders --from v2 --mode reset --query "WorkflowId = 'order-17'"`,
	})
	cmd.Flags().StringVar(&arg.From, "from", "", "the bad `build`")
	cmd.Flags().StringVar(&mode, "mode", "", "the rescue's `mode`: move, reset or unpin")
	cmd.Flags().StringVar(&arg.To, "to", "", "the destination `build` (default: the current one)")
	cmd.Flags().StringVar(&arg.Query, "query", "", "rescue only the workflows that match this visibility `query`")
	cmd.Flags().BoolVar(&arg.DryRun, "dry-run", false, "only count the workflows")
	return cmd
}

func (w waiter) rescue(ctx context.Context) error {
	opts := w.begin()
	report := opts.OnEvent
	opts.OnEvent = func(e api.Event) {
		if e.Kind == api.EventRescue || e.Command == api.CommandRescue || e.Kind == api.EventRevived {
			report(e)
		}
	}
	status, err := w.bounded(ctx, "the rescue", func(ctx context.Context) (api.Status, error) {
		return w.client.WaitRescued(ctx, w.name, opts)
	})
	rescue := status.Rescue
	if rescue == nil || rescue.Verdict == api.VerdictUnknown {
		return err
	}
	return errors.Join(err, w.app.result(rescue, func(out *stream) {
		if err == nil {
			out.line(w.name + ": " + rescue.Message)
		}
		if rescue.DryRun && len(rescue.Examples) > 0 {
			out.line("Such as: " + strings.Join(rescue.Examples, ", "))
		}
		printRescued(out, *rescue)
	}))
}

func printRescued(out *stream, rescue api.RescueStatus) {
	if len(rescue.Workflows) == 0 {
		return
	}
	rows := [][]string{{"WORKFLOW", "OUTCOME", "DETAIL"}}
	for _, w := range rescue.Workflows {
		rows = append(rows, []string{w.WorkflowID, string(w.Outcome), cmp.Or(w.Message, "-")})
	}
	out.blank()
	out.table(rows)
	if more := rescue.Found - int64(len(rescue.Workflows)); more > 0 {
		out.line(fmt.Sprintf("%d more are counted above and not named.", more))
	}
}
