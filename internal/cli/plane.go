package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/worker"
)

// Other users of a host can read its command lines, so a URL that holds a secret
// is better given in a variable.
const (
	prometheusVariable = "TENURE_PROMETHEUS_URL"
	webhookVariable    = "TENURE_WEBHOOK_URL"
)

// plane is a control plane as dev and serve run it.
type plane struct {
	providers     []string
	stateDir      string
	secretsDir    string
	maxVersions   int
	rateFactor    float64
	logLevel      string
	logFormat     string
	httpAddress   string
	prometheusURL string
	webhookURL    string

	logger  *slog.Logger
	openers map[string]opener
	sites   []*site
	ready   readiness
	// metrics is nil without --http-address.
	metrics *metricStore
	// opened are the providers that run has opened. The caller closes them.
	opened []provider.Provider
	// supervisors has the one process provider of each state folder.
	supervisors map[string]provider.Provider
}

// site is one namespace that the control plane serves.
type site struct {
	conn     *connection
	stateDir string
	logger   *slog.Logger
	metrics  client.MetricsHandler
	link
}

func (p *plane) addFlags(cmd *cobra.Command, defaultProviders ...string) {
	flags := cmd.Flags()
	flags.StringSliceVar(&p.providers, "providers", defaultProviders, "`names` of the providers to turn on: "+providerNames())
	p.openers, p.supervisors = map[string]opener{}, map[string]provider.Provider{}
	for name, kind := range providers {
		p.openers[name] = kind.configure(flags)
	}
	flags.StringVar(&p.secretsDir, "secrets-dir", "", "`folder` whose files {secret: NAME} reads")
	flags.IntVar(&p.maxVersions, "max-versions", protocol.DefaultMaxVersions, "the server's `limit` of versions a deployment")
	flags.Float64Var(&p.rateFactor, "rate-factor", 1, "`factor` on the rates at which Temporal is called, for a namespace with other limits")
	flags.StringVar(&p.httpAddress, "http-address", "", "`host:port` for /healthz, /readyz and /metrics")
	flags.StringVar(&p.prometheusURL, "prometheus-url", "", "`URL` of the Prometheus that health checks query (or $"+prometheusVariable+")")
	flags.StringVar(&p.webhookURL, "webhook-url", "", "`URL` to post notifications to (or $"+webhookVariable+")")
	flags.StringVar(&p.logLevel, "log-level", "info", "least `level` to log: debug, info, warn or error")
	flags.StringVar(&p.logFormat, "log-format", formatText, "`format` of the log: text or json")
}

// prepare checks the flags before anything is started.
func (p *plane) prepare(a *app) (err error) {
	if p.providers, err = chooseProviders(p.providers); err != nil {
		return err
	}
	if p.logger, err = newLogger(a.stderr, p.logLevel, p.logFormat); err != nil {
		return err
	}
	if p.maxVersions < 2 {
		return badCall("--max-versions must be at least 2: a rollout needs the old version and the new")
	}
	if !(p.rateFactor >= protocol.MinRateFactor && p.rateFactor <= protocol.MaxRateFactor) {
		return badCall("--rate-factor must be from %v to %v: 1 suits Temporal's default limits", protocol.MinRateFactor, protocol.MaxRateFactor)
	}
	if p.secretsDir != "" {
		if info, err := os.Stat(p.secretsDir); err != nil || !info.IsDir() {
			return badCall("--secrets-dir %s is no folder: create it, with one file for each secret", p.secretsDir)
		}
		if p.secretsDir, err = filepath.Abs(p.secretsDir); err != nil {
			return err
		}
	}
	if p.httpAddress != "" {
		if err := checkListenAddress(p.httpAddress); err != nil {
			return err
		}
		p.metrics = newMetricStore()
	}
	if p.prometheusURL, err = chooseURL(p.prometheusURL, "--prometheus-url", prometheusVariable); err != nil {
		return err
	}
	if p.webhookURL, err = chooseURL(p.webhookURL, "--webhook-url", webhookVariable); err != nil {
		return err
	}
	conns, err := a.conn.eachServed()
	for _, conn := range conns {
		s := &site{conn: conn, stateDir: p.stateDir, logger: p.logger}
		if len(conns) > 1 || p.logFormat == formatJSON {
			s.logger = p.logger.With("namespace", conn.namespace())
		}
		if p.metrics != nil {
			s.metrics = metricsHandler{store: p.metrics}
		}
		p.sites = append(p.sites, s)
	}
	return err
}

// run serves every site until ctx ends or one cannot go on. details go on the
// ready lines.
func (p *plane) run(ctx context.Context, a *app, details ...string) (err error) {
	for _, s := range p.sites {
		if s.link, err = s.conn.connect(s.logger, s.metrics); err != nil {
			return err
		}
	}
	for _, s := range p.sites {
		// An error is worded with the address and the namespace that it is about.
		a.conn = *s.conn
		if err := a.awaitLink(ctx, s.link); err != nil {
			return unlessStopped(ctx, err)
		}
	}

	interrupt, ended, running := make(chan any), make(chan error, len(p.sites)), 0
	defer func() {
		p.ready.use(func(context.Context) error { return errStopping })
		close(interrupt)
		for range running {
			err = errors.Join(err, <-ended)
		}
	}()
	for _, s := range p.sites {
		a.conn = *s.conn
		if err := p.start(ctx, a, s, interrupt, ended); err != nil {
			return unlessStopped(ctx, err)
		}
		running++
	}
	p.ready.use(p.check)
	p.announce(a.stdout, details)
	select {
	case <-ctx.Done():
		return nil
	case err := <-ended:
		running--
		return err
	}
}

// start runs a site's worker until interrupt is closed, and then writes to ended.
func (p *plane) start(ctx context.Context, a *app, s *site, interrupt <-chan any, ended chan<- error) error {
	opts := worker.Options{
		Namespace: s.conn.namespace(), TaskQueue: s.conn.taskQueue, MaxVersions: p.maxVersions, Logger: s.logger, Metrics: s.metrics,
		SecretsDir: p.secretsDir, PrometheusURL: p.prometheusURL, WebhookURL: p.webhookURL, RateFactor: p.rateFactor,
	}
	for _, name := range p.providers {
		opened, err := p.open(ctx, name, s)
		if err != nil {
			return fmt.Errorf("provider %s: %w", name, err)
		}
		opts.Providers = append(opts.Providers, opened)
	}
	w, err := worker.New(s.temporal, opts)
	if err != nil {
		return err
	}
	if err := w.Start(); unanswered(err) {
		return a.noTemporal(err)
	} else if err != nil {
		return fmt.Errorf("cannot poll task queue %q in namespace %q: %w", opts.TaskQueue, opts.Namespace, err)
	}
	go func() {
		err := w.Run(interrupt)
		if err != nil {
			err = &exitError{exitFailed, fmt.Sprintf("the control plane cannot go on in namespace %q: %v", opts.Namespace, err)}
		}
		ended <- err
	}()
	return nil
}

// open gives each site providers of its own, with its client and its address.
// Only the process provider is shared, by the sites that share its folder.
func (p *plane) open(ctx context.Context, name string, s *site) (provider.Provider, error) {
	host := providerHost{temporal: s.temporal, address: s.conn.address(), stateDir: s.stateDir, secrets: secrets.Dir(p.secretsDir), logger: s.logger}
	if name == api.ProviderProcess {
		if shared := p.supervisors[s.stateDir]; shared != nil {
			return shared, nil
		}
		host.logger = p.logger
	}
	opened, err := p.openers[name](ctx, host)
	if err != nil {
		return nil, err
	}
	p.opened = append(p.opened, opened)
	if name == api.ProviderProcess {
		p.supervisors[s.stateDir] = opened
	}
	return opened, nil
}

func (p *plane) announce(to *stream, details []string) {
	if p.httpAddress != "" {
		details = append(details, "http="+p.httpAddress)
	}
	for _, s := range p.sites {
		to.line(strings.Join(slices.Concat([]string{
			"ready",
			"address=" + shellWord(s.conn.address()),
			"namespace=" + shellWord(s.conn.namespace()),
			"task-queue=" + shellWord(s.conn.taskQueue),
			"providers=" + strings.Join(p.providers, ","),
		}, details), " "))
	}
}

// close lets go of the providers and of Temporal. The workers keep running.
func (p *plane) close() (err error) {
	for _, opened := range p.opened {
		if closer, ok := opened.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	for _, s := range p.sites {
		if s.temporal != nil {
			s.temporal.Close()
		}
	}
	return err
}
