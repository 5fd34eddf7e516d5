package activities

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/version"
	"github.com/tenure/tenure/internal/plan/wire"
)

// ensureSameBuild is a workflow's first write to a version. An earlier workflow may have
// left compute under that build id, which must be neither replaced nor restarted.
func (a *activities) ensureSameBuild(ctx context.Context, req wire.VersionRequest) (wire.Write, error) {
	var existing *wire.Existing
	// As a write, its errors are sorted into refusals and those to try again.
	write, err := a.write(ctx, req, func(runner provider.Runner, v provider.Version) (_ string, err error) {
		if existing, err = recall(ctx, runner, v); existing == nil && err == nil {
			existing, err = a.recallFromOthers(ctx, runner, v)
		}
		return "", err
	})
	if err != nil || write.Refusal != "" {
		return write, err
	}
	if existing == nil {
		return a.ensure(ctx, req, provider.Full)
	}

	own, next := api.Compute{Provider: existing.Provider, Settings: existing.Settings}, api.Compute{Provider: req.Version.Provider, Settings: req.Settings}
	refusal := version.CheckSameBuild(req.Version.BuildID, own, next)
	if req.OnTrial && !bytes.Equal(own.Settings, next.Settings) {
		// The workflow must have the old settings on record before they are replaced, so that it can go back.
		refusal = report.OtherSettings(req.Version.BuildID)
	}
	if refusal != nil {
		return wire.Write{Refusal: wire.RefusedOther, Message: refusal.Message, Existing: existing}, nil //nolint:nilerr // A refusal is an answer, and no failure.
	}
	req.Restarts = max(req.Restarts, existing.Restarts)
	write, err = a.ensure(ctx, req, provider.Full)
	write.Existing = &wire.Existing{Restarts: existing.Restarts}
	return write, err
}

// recall returns nil if the provider has no settings for the version.
func recall(ctx context.Context, runner provider.Runner, v provider.Version) (*wire.Existing, error) {
	recaller, ok := runner.(provider.Recaller)
	if !ok {
		return nil, nil
	}
	recalled, err := recaller.Recall(ctx, v)
	if recalled == nil || err != nil {
		return nil, err
	}
	compute := api.Spec{Compute: api.Compute{Provider: runner.Name(), Settings: recalled.Settings}}.WithDefaults().Compute
	existing := &wire.Existing{
		Provider: compute.Provider, Settings: compute.Settings, Place: recalled.Place, Artifact: recalled.Artifact, Restarts: recalled.Restarts,
		Pools: poolsIn(runner, compute.Settings),
	}
	if names := poolNames(existing.Pools); names != nil {
		v.Place = recalled.Place
		artifacts, errs := forEachPool(v, names, func(v provider.Version) (string, error) {
			own, err := recaller.Recall(ctx, v)
			return cmp.Or(own, &provider.Recalled{}).Artifact, err
		})
		if existing.Artifact = joinArtifacts(artifacts); len(errs) > 0 {
			return nil, worst(errs)
		}
	}
	return existing, nil
}

// recallFromOthers looks for the version with every provider but the one that was named. It does
// so only if Temporal knows the version, so that a provider which is down holds up no new build.
func (a *activities) recallFromOthers(ctx context.Context, named provider.Runner, v provider.Version) (*wire.Existing, error) {
	others := slices.DeleteFunc(slices.Clone(a.runners), func(runner provider.Runner) bool { return runner.Name() == named.Name() })
	if len(others) == 0 {
		return nil, nil
	}
	if _, record, err := a.temporal.queues(ctx, v.Deployment, v.BuildID, false); record == nil {
		return nil, err
	}
	var doubt error
	for _, runner := range others {
		found := inventory(ctx, runner, v.Deployment, "")
		if found.Error != "" {
			doubt = cmp.Or(doubt, fmt.Errorf("cannot tell whether provider %s already runs %s: %s", runner.Name(), v.BuildID, found.Error))
		}
		if i := slices.IndexFunc(found.Compute, func(c wire.Compute) bool { return c.BuildID == v.BuildID }); i >= 0 {
			v.Place = found.Compute[i].Place
			return recall(ctx, runner, v)
		}
	}
	return nil, doubt
}
