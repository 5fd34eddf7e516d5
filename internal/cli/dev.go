//go:build !slim

package cli

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/activities/provider/process"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/devserver"
	"github.com/tenure/tenure/internal/errchain"
)

func (a *app) dev() *cobra.Command {
	var opts devserver.Options
	var p plane
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a local Temporal server, its Web UI and a control plane",
		Long: `Run an embedded Temporal server with short timers, its Web UI, a control plane
and a dashboard, all on loopback.

Ctrl-C, SIGTERM or SIGHUP stops the workers gracefully, and a second signal
kills them. They return on the next start.`,
		Example: `  tenure dev
  tenure dev --dir /tmp/tenure --port 0 --ui-port 0`,
		Args: takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runDev(cmd.Context(), &p, opts) },
	}
	cmd.Flags().StringVar(&opts.Dir, "dir", devDir, "`folder` for the database and the workers' state")
	cmd.Flags().IntVar(&opts.Port, "port", 7233, "Temporal's `port`; 0 picks a free one")
	cmd.Flags().IntVar(&opts.UIPort, "ui-port", 8233, "the Web UI's `port`; 0 turns it off")
	cmd.Flags().StringArrayVar(&opts.DynamicConfig, "dynamic-config", nil, "Temporal server setting as `KEY=VALUE`; may repeat")
	p.addFlags(cmd, api.ProviderProcess, api.ProviderExternal, api.ProviderServerless)
	return cmd
}

func (a *app) runDev(ctx context.Context, p *plane, opts devserver.Options) (err error) {
	if err := p.prepare(a); err != nil {
		return err
	}
	if a.conn.given.Address != "" {
		p.logger.Warn("--address is ignored: dev runs its own server, on --port")
	}
	stopListening, err := p.listen()
	if err != nil {
		return err
	}
	defer stopListening()
	stop, hurry, release := stopSignals(ctx)
	defer release()

	opts.Logger = p.logger
	for _, s := range p.sites {
		opts.Namespaces = append(opts.Namespaces, s.conn.namespace(), s.conn.site().WorkflowNamespace())
		if p.grants.file == "" && len(s.grant.ComputeTypes) == 0 {
			// Whoever can reach this server can run commands here anyway.
			s.grant.ComputeTypes = []string{"*"}
		}
	}
	server, err := devserver.Start(stop, opts)
	if errchain.Has[*devserver.OptionError](err) {
		return badCall("%v", err)
	}
	if err != nil {
		return unlessStopped(stop, err)
	}
	defer func() { err = errors.Join(err, server.Stop()) }()

	for _, s := range p.sites {
		s.conn.useLocal(server.Address())
		s.stateDir = filepath.Join(opts.Dir, devWorkersDir)
	}
	var details []string
	if p.hasDashboard, p.uiURL = true, server.UIURL(); p.uiURL != "" {
		details = append(details, "ui="+p.uiURL)
	}
	err = p.run(stop, a, details...)
	for _, opened := range p.opened {
		if workers, ok := opened.(*process.Provider); ok {
			p.logger.Info("stopping the workers; a second Ctrl-C kills them")
			err = errors.Join(err, unlessStopped(hurry, workers.Shutdown(hurry)))
		}
	}
	return errors.Join(err, p.close())
}
