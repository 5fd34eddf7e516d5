package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/starter"
)

// routingTimeout bounds the look at Temporal's own routing, which comes after
// the user has already waited out the control plane.
const routingTimeout = 5 * time.Second

func (a *app) status() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show what one deployment is doing and why, or list them all",
		Long: `With a name, show the deployment's phase, routing and versions, and what each is
waiting for. Without one, list the deployments; like any Temporal list, this can
lag. Repeat --namespace or --profile to see several namespaces.`,
		Example: `  tenure status
  tenure status orders --watch
  tenure status orders -o json`,
		Args: takes(0, "NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if watch {
				ctx, _, release := stopSignals(cmd.Context())
				defer release()
				cmd.SetContext(ctx)
			}
			if a.conn.namesSeveral() {
				return a.showSeveral(cmd.Context(), args, watch)
			}
			return a.online(func(ctx context.Context, c *starter.Client, args []string) error {
				if len(args) == 0 {
					return view[[]api.Summary]{read: fleetReader(c), plain: a.printFleet, live: printFleet}.show(ctx, a, watch)
				}
				return view[api.Status]{read: statusReader(c, args[0], watch), plain: printStatus, live: printLiveStatus}.show(ctx, a, watch)
			})(cmd, args)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "show a live view, or print each change if the output is not a terminal")
	return cmd
}

func (a *app) printFleet(out *stream, fleet []api.Summary, now time.Time) {
	printFleet(out, fleet, now)
	if len(fleet) == 0 {
		a.stderr.line(fmt.Sprintf("No deployments in namespace %q. Create one with 'tenure apply -f FILE'.", a.conn.namespace()))
	}
}

func statusReader(c *starter.Client, name string, watch bool) reader[api.Status] {
	read := func(ctx context.Context) (api.Status, error) { return c.Status(ctx, name) }
	if watch {
		read = c.WatchStatus(name)
	}
	return func(ctx context.Context) (*api.Status, error) {
		status, err := read(ctx)
		if err == nil {
			return &status, nil
		}
		if silence, ok := errors.AsType[*starter.UnavailableError](err); ok && silence.Cause != starter.NoTemporal {
			return ownRouting(ctx, c, name), err
		}
		return nil, err
	}
}

func fleetReader(c *starter.Client) reader[[]api.Summary] {
	list := c.WatchList()
	return func(ctx context.Context) (*[]api.Summary, error) {
		fleet, err := list(ctx)
		if fleet == nil {
			return nil, err
		}
		return &fleet, err
	}
}

// ownRouting returns a status without a phase that holds what Temporal itself knows.
func ownRouting(ctx context.Context, c *starter.Client, name string) *api.Status {
	ctx, cancel := context.WithTimeout(ctx, routingTimeout)
	defer cancel()
	status, err := c.Routing(ctx, name)
	status.Message = "the control plane does not answer; this is Temporal's own routing"
	switch {
	case errors.Is(err, starter.ErrNotFound):
		status.Message = "the control plane does not answer, and Temporal has no routing for this deployment"
	case err != nil:
		status.Message = fmt.Sprintf("the control plane does not answer, and Temporal's routing could not be read: %v", err)
	}
	if err != nil {
		status.Name, status.Versions = name, []api.VersionStatus{}
	}
	return &status
}
