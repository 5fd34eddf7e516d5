package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/starter"
)

func (a *app) history() *cobra.Command {
	return &cobra.Command{
		Use:   "history NAME",
		Short: "Show who did what to a deployment, and why",
		Long: `Show the last 200 events: who sent which command and why, and what Tenure did.
This also works for a deleted deployment, while Temporal retains its workflow.`,
		Example: "  tenure history orders",
		Args:    takes(1, "NAME"),
		RunE: a.online(func(ctx context.Context, c *starter.Client, args []string) error {
			events, err := c.History(ctx, args[0])
			if err != nil {
				return err
			}
			return a.result(append([]api.Event{}, events...), func(out *stream) { printHistory(out, events) })
		}),
	}
}

func (a *app) get() *cobra.Command {
	return &cobra.Command{
		Use:     "get NAME",
		Short:   "Print a deployment's live spec",
		Long:    "Print the live spec, with its defaults, in a form that apply reads back.",
		Example: "  tenure get orders > orders.yaml",
		Args:    takes(1, "NAME"),
		RunE: a.online(func(ctx context.Context, c *starter.Client, args []string) error {
			spec, err := c.Spec(ctx, args[0])
			if err != nil {
				return err
			}
			text, err := input.PrintYAML(spec)
			if err != nil {
				return err
			}
			return a.result(spec, func(out *stream) { out.document(text) })
		}),
	}
}
