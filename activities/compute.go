package activities

import (
	"context"
	"errors"
	"time"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
)

const providerReadTimeout = 10 * time.Second

func (a *activities) runner(name string) provider.Runner {
	for _, runner := range a.runners {
		if runner.Name() == name {
			return runner
		}
	}
	return nil
}

// reach returns the version's provider and its home, unless the version lives
// where this replica cannot see it.
func (a *activities) reach(ctx context.Context, v wire.VersionRef) (provider.Runner, string, error) {
	runner := a.runner(v.Provider)
	if runner == nil {
		return nil, "", errors.New(report.ProviderOff(v.Provider))
	}
	home, err := runner.Home(ctx)
	if err == nil && protocol.IsAnotherHome(v.Home, home) {
		err = errors.New(report.Elsewhere(v, home))
	}
	return runner, home, err
}

func owner(ctx context.Context, deployment string) provider.Owner {
	return provider.Owner{Namespace: namespace(ctx), Deployment: deployment}
}

func providerVersion(ctx context.Context, req wire.VersionRequest) provider.Version {
	return provider.Version{
		Owner: owner(ctx, req.Deployment), BuildID: req.Version.BuildID, Place: req.Version.Place,
		Artifact: req.Version.Artifact, Serial: req.Serial,
	}
}

// inventory observes one place, so that doubt about it stays with its versions.
func inventory(ctx context.Context, runner provider.Runner, deployment, place string) wire.Inventory {
	var places []string
	if place != "" {
		places = []string{place}
	}
	inv, err := bounded(ctx, func(ctx context.Context) (inv wire.Inventory, err error) {
		if inv.Home, err = runner.Home(ctx); err != nil {
			return inv, err
		}
		observed, err := runner.Observe(ctx, owner(ctx, deployment), places...)
		inv.Compute = byVersion(observed)
		return inv, err
	})
	if err != nil {
		inv = wire.Inventory{Error: err.Error()}
	}
	inv.Provider, inv.Place = runner.Name(), place
	return inv
}

func (a *activities) setComputeProvider(ctx context.Context, req wire.VersionRequest) (wire.Write, error) {
	if req.Unconfirmed {
		return a.ensureSameBuild(ctx, req)
	}
	return a.ensure(ctx, req, provider.Full)
}

func (a *activities) scaleDown(ctx context.Context, req wire.VersionRequest) (wire.Write, error) {
	return a.ensure(ctx, req, provider.Zero)
}

func (a *activities) ensure(ctx context.Context, req wire.VersionRequest, size provider.Size) (wire.Write, error) {
	return a.write(ctx, req, func(runner provider.Runner, v provider.Version) (string, error) {
		pools := req.Version.Pools
		if req.Settings != nil {
			if err := a.running.admit(ctx, runner, v, req.Settings); err != nil {
				return "", err
			}
			pools = poolNames(poolsIn(runner, req.Settings))
		}
		artifacts, errs := forEachPool(v, pools, func(v provider.Version) (string, error) {
			return runner.Ensure(ctx, provider.Workload{
				Version: v, Size: size, Settings: req.Settings, Previous: req.Previous, Restarts: req.Restarts, Warm: req.Warm, Fresh: req.Fresh,
				AtLeast: req.Sizes[v.Pool].AtLeast, Resize: resizeOf(req.Sizes[v.Pool]),
			})
		})
		return joinArtifacts(artifacts), worst(errs)
	})
}

func resizeOf(size wire.Resize) *provider.Resize {
	if !size.IsResized {
		return nil
	}
	resize := &provider.Resize{Workers: size.Workers}
	for _, p := range size.Processes {
		resize.Processes = append(resize.Processes, provider.Process{Host: p.Host, PID: p.PID, IsBusy: p.IsBusy})
	}
	return resize
}

func (a *activities) removeCompute(ctx context.Context, req wire.VersionRequest) (wire.Write, error) {
	return a.write(ctx, req, func(runner provider.Runner, v provider.Version) (string, error) {
		a.running.notice(ctx, runner, v)
		_, errs := forEachPool(v, req.Version.Pools, func(v provider.Version) (string, error) { return "", runner.Remove(ctx, v) })
		return "", worst(errs)
	})
}

func (a *activities) discardBuild(ctx context.Context, req wire.VersionRequest) (wire.Write, error) {
	return a.write(ctx, req, func(runner provider.Runner, v provider.Version) (string, error) {
		if archiver, ok := runner.(provider.Archiver); ok {
			return "", archiver.Discard(ctx, v)
		}
		return "", nil
	})
}

func (a *activities) write(ctx context.Context, req wire.VersionRequest, do func(provider.Runner, provider.Version) (artifact string, err error)) (wire.Write, error) {
	runner, home, err := a.reach(ctx, req.Version)
	if err != nil {
		return wire.Write{}, err
	}
	artifact, err := do(runner, providerVersion(ctx, req))
	switch {
	case provider.IsAtLimit(err):
		return wire.Write{Refusal: wire.RefusedLimit, Message: err.Error()}, nil
	case provider.IsPermanent(err):
		return wire.Write{Refusal: wire.RefusedOther, Message: err.Error()}, nil
	}
	return wire.Write{Home: home, Artifact: artifact}, err
}
