package cli

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/input"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/starter"
)

func (a *app) compute() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compute",
		Short: "Read, create or replace one version's compute",
		Example: `  tenure compute get orders --build-id v1 > compute.yaml
  tenure compute set orders --build-id v1 -f compute.yaml`,
		Args: takes(0),
		RunE: func(*cobra.Command, []string) error {
			return badCall("compute needs get or set: see 'tenure compute --help'")
		},
	}
	cmd.AddCommand(a.computeGet(), a.computeSet())
	return cmd
}

func requireBuildID(cmd *cobra.Command, buildID *string) {
	cmd.Flags().StringVar(buildID, "build-id", "", "the version's build `id`")
	cmd.Args = cobra.MatchAll(takes(1, "NAME"), func(*cobra.Command, []string) error {
		if *buildID == "" {
			return errors.New("name the version with --build-id")
		}
		return protocol.CheckBuildID(*buildID)
	})
}

func (a *app) computeGet() *cobra.Command {
	var buildID string
	cmd := &cobra.Command{
		Use:     "get NAME --build-id ID",
		Short:   "Print one version's compute",
		Example: "  tenure compute get orders --build-id v1 > compute.yaml",
		RunE: a.online(func(ctx context.Context, c *starter.Client, args []string) error {
			compute, err := c.Compute(ctx, args[0], buildID)
			if err != nil {
				return err
			}
			text, err := input.PrintYAML(compute)
			if err != nil {
				return err
			}
			return a.result(compute, func(out *stream) { out.document(text) })
		}),
	}
	requireBuildID(cmd, &buildID)
	return cmd
}

func (a *app) computeSet() *cobra.Command {
	var spec specFlags
	var request requestFlags
	var file string
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "set NAME --build-id ID -f FILE",
		Short: "Create or replace one version's compute, with no routing change",
		Long: `Create or replace one version's compute, without changing routing. The file
holds what a spec has under compute. The deployment is created if necessary. If
the new settings fail validation, the old ones stay and the exit code is 1.`,
		Example: "  tenure compute set orders --build-id v1 -f compute.yaml --if-revision 7",
		RunE: a.online(func(ctx context.Context, c *starter.Client, args []string) error {
			doc, err := spec.readCompute(file, args[0], a.stdin)
			if err != nil {
				return err
			}
			arg := api.SetCompute{BuildID: spec.buildID, Compute: doc.Spec.Compute, Request: request.over(api.Request{}, &a.conn)}
			if err := checkArgument(arg); err != nil {
				return err
			}
			a.sends = true
			receipt, err := c.SetCompute(ctx, args[0], arg)
			if refusal, ok := errors.AsType[*api.Refusal](err); ok {
				return locate(doc, api.CommandSetCompute, refusal)
			}
			if err != nil {
				return err
			}
			a.accepted[receipt.Name] = true
			w := waiter{app: a, client: c, name: args[0], receipt: &receipt, timeout: wait.timeout}
			if _, err := w.bounded(ctx, "the validation", func(ctx context.Context) (api.Status, error) {
				return c.WaitComputeSet(ctx, w.name, spec.buildID, w.events())
			}); err != nil {
				return err
			}
			if receipt.Changed {
				receipt.Message = "the compute of " + spec.buildID + " is set"
			}
			return a.acknowledge(receipt, false)
		}),
	}
	requireBuildID(cmd, &spec.buildID)
	cmd.Flags().StringVarP(&file, "file", "f", "-", "YAML or JSON `file`, or - for standard input")
	wait.addTimeout(cmd)
	request.add(cmd)
	return cmd
}

func (f *specFlags) readCompute(path, name string, stdin io.Reader) (api.Document, error) {
	file, err := openSpecFile(path, stdin)
	if err != nil {
		return api.Document{}, err
	}
	doc, err := api.ParseCompute(file.name, file.data, name, f.buildID)
	if err == nil {
		err = f.complete(&doc, file.dir)
	}
	return doc, err
}
