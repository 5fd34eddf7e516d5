package process

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/internal/output"
	"github.com/tenure/tenure/internal/replay/local"
)

// StandInHost implements [provider.Replayer].
func (*Provider) StandInHost(context.Context) (netip.Addr, error) { return local.Host, nil }

// StartExtra implements [provider.Replayer]. The worker has no mark, no record and no log.
func (p *Provider) StartExtra(ctx context.Context, id provider.Version, to provider.StandIn) (provider.ExtraWorker, error) {
	var extra *local.Worker
	err := p.callFor(ctx, id, func(v *version) error {
		if !v.rec.exists() || v.rec.Settings == nil || v.rec.Program == nil {
			return fmt.Errorf("build %q has no workers set up in %s", id.BuildID, v.path())
		}
		how, err := v.resolve(v.rec.Namespace, v.rec.Settings, v.rec.Program)
		if err == nil {
			err = os.MkdirAll(v.path(workDir), privateDir)
		}
		if err != nil {
			return err
		}
		extra, err = local.Start(local.Command{
			Path: how.path, Args: how.args, Dir: cmp.Or(how.dir, v.path(workDir)), Env: how.env.of("", v.rec.identity), StopTimeout: v.rec.stopTimeout(),
			Excerpt: func(text string, isCut bool) string { return output.Excerpt(text, isCut, how.env.secrets) },
		}, to)
		return err
	})
	if err != nil {
		return nil, err
	}
	return extra, nil
}

// RemoveExtras implements [provider.Replayer]. An extra worker cannot outlive the process that started it.
func (*Provider) RemoveExtras(context.Context, provider.Version) error { return nil }
