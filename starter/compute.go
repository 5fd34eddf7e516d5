package starter

import (
	"context"
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

// SetCompute creates or replaces one version's compute, and creates the deployment
// if there is none. [Client.WaitComputeSet] waits for the outcome.
func (c *Client) SetCompute(ctx context.Context, name string, arg api.SetCompute) (api.Receipt, error) {
	return c.send(ctx, command{name, api.CommandSetCompute, &arg, &arg.Request})
}

// WaitComputeSet waits until the compute that the receipt is for has passed
// validation, and fails with [ErrFailed] if it has not.
func (c *Client) WaitComputeSet(ctx context.Context, name, buildID string, opts WaitOptions) (api.Status, error) {
	return c.follow(ctx, name, opts, func(u news) (bool, error) {
		for _, event := range u.fresh {
			switch {
			case event.BuildID != buildID:
			case event.Kind == api.EventComputeSet:
				return true, nil
			case event.Kind == api.EventComputeFailed:
				return true, fmt.Errorf("set-compute-provider of %q %w: %s", name, ErrFailed, event.Message)
			}
		}
		return opts.Receipt != nil && !opts.Receipt.Changed, nil
	})
}

// Compute returns one version's compute.
func (c *Client) Compute(ctx context.Context, name, buildID string) (api.Compute, error) {
	compute, err := ask[*api.Compute](ctx, c, name, protocol.QueryCompute, buildID)
	if err != nil {
		return api.Compute{}, err
	}
	if compute == nil {
		return api.Compute{}, fmt.Errorf("compute of build %q in deployment %q %w: look for the build in `tenure status`; Tenure has settings only for the versions that it manages", buildID, name, ErrNotFound)
	}
	return *compute, nil
}

// Adopt hands Tenure a deployment whose workers run already.
func (c *Client) Adopt(ctx context.Context, arg api.Adopt) (api.Receipt, error) {
	return c.send(ctx, command{arg.Spec.Name, api.CommandAdopt, &arg, &arg.Request})
}
