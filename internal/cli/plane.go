package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/kubernetes"
	"github.com/tenure/tenure/activities/provider/process"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/starter"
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
	// hasDashboard serves one for each namespace, with links to the Web UI at uiURL.
	hasDashboard bool
	uiURL        string

	grants         grantFlags
	stateDir       string
	maxVersions    int
	rateFactor     float64
	logLevel       string
	logFormat      string
	httpAddress    string
	prometheusURL  string
	webhookURL     string
	watchResources bool

	logger  *slog.Logger
	openers map[string]opener
	sites   []*site
	ready   readiness
	// metrics is nil without --http-address.
	metrics *metricStore
	// opened are the providers that run has opened. The caller closes them.
	opened []provider.Provider
	// supervisors has the one process provider of each state folder.
	supervisors map[string]*process.Provider
}

func (p *plane) addFlags(cmd *cobra.Command, defaultProviders ...string) {
	flags := cmd.Flags()
	p.grants.add(flags, defaultProviders)
	p.openers, p.supervisors = map[string]opener{}, map[string]*process.Provider{}
	for name, kind := range providers {
		p.openers[name] = kind.configure(flags)
	}
	flags.BoolVar(&p.watchResources, "watch-resources", false, "apply the WorkerRollout resources in the allowed Kubernetes namespaces")
	flags.IntVar(&p.maxVersions, "max-versions", protocol.DefaultMaxVersions, "the Temporal server's `limit` on versions per deployment")
	flags.Float64Var(&p.rateFactor, "rate-factor", 1, "multiply the rates at which Tenure calls Temporal by this `factor`, from 0.25 to 1000")
	flags.StringVar(&p.httpAddress, "http-address", "", "`host:port` for /healthz, /readyz and /metrics")
	flags.StringVar(&p.prometheusURL, "prometheus-url", "", "`URL` of the Prometheus that health checks query (or $"+prometheusVariable+")")
	flags.StringVar(&p.webhookURL, "webhook-url", "", "`URL` to post notifications to (or $"+webhookVariable+")")
	flags.StringVar(&p.logLevel, "log-level", "info", "lowest `level` to log: debug, info, warn or error")
	flags.StringVar(&p.logFormat, "log-format", formatText, "`format` of the log: text or json")
}

// prepare checks the flags before anything is started.
func (p *plane) prepare(a *app) (err error) {
	if err := p.grants.load(); err != nil {
		return err
	}
	if p.watchResources && !p.isOn(api.ProviderKubernetes) {
		return badCall("--watch-resources needs a cluster: add kubernetes to --providers")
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
	return p.findSites(&a.conn)
}

func (p *plane) isOn(provider string) bool {
	return slices.Contains(p.grants.given.Providers, provider)
}

// findSites takes the namespaces from the grants if nothing else names any.
func (p *plane) findSites(conn *connection) error {
	conns, err := conn.eachServed()
	if err == nil && p.grants.file != "" && len(conns) == 1 && conns[0].profile.Namespace == "" {
		conn.namespaces.all = slices.Sorted(maps.Keys(p.grants.inFile))
		conns, err = conn.eachServed()
	}
	if err != nil {
		return err
	}
	for _, conn := range conns {
		s := &site{conn: conn, stateDir: p.stateDir, logger: p.logger}
		if s.grant, err = p.grants.of(conn.namespace(), len(conns) == 1); err != nil {
			return err
		}
		if len(conns) > 1 || p.logFormat == formatJSON {
			s.logger = p.logger.With("namespace", conn.namespace())
		}
		if p.metrics != nil {
			s.metrics = metricsHandler{store: p.metrics}
		}
		p.sites = append(p.sites, s)
	}
	return nil
}

// run serves every site until ctx ends or one cannot go on. details go on the
// ready lines.
func (p *plane) run(ctx context.Context, a *app, details ...string) (err error) {
	for _, s := range p.sites {
		if err := s.connect(); err != nil {
			return err
		}
	}
	for _, s := range p.sites {
		// An error is worded with the address and the namespace that it is about.
		a.conn = *s.conn
		for _, l := range s.links {
			if err := a.awaitLink(ctx, l); err != nil {
				return unlessStopped(ctx, err)
			}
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
		if p.hasDashboard {
			url, stop, err := serveDashboard("127.0.0.1:0", starter.New(s.workflows(), s.conn.starterOptions()), s.conn, p.uiURL)
			if err != nil {
				return fmt.Errorf("the dashboard: %w", err)
			}
			s.dashboardURL = url
			defer stop()
		}
	}
	defer p.startBackground(ctx)()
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

// startBackground starts what goes on beside the workers. The function that it returns waits for that to stop.
func (p *plane) startBackground(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	for _, s := range p.sites {
		tasks.Go(func() { s.warnOfUnmoved(ctx) })
	}
	if p.watchResources {
		tasks.Go(func() { p.runOperator(ctx) })
	}
	return func() {
		cancel()
		tasks.Wait()
	}
}

// start runs a site's worker until interrupt is closed, and then writes to ended.
func (p *plane) start(ctx context.Context, a *app, s *site, interrupt <-chan any, ended chan<- error) error {
	opts := worker.Options{
		Namespace: s.conn.namespace(), TaskQueue: s.conn.taskQueue, MaxVersions: p.maxVersions, Logger: s.logger, Metrics: s.metrics,
		SecretsDir: s.grant.SecretsDir, PrometheusURL: p.prometheusURL, WebhookURL: p.webhookURL, RateFactor: p.rateFactor,
	}
	if s.conn.site().HasControl() {
		opts.ControlNamespace, opts.NamespaceClient = s.conn.controlNamespace, s.managed()
	}
	for _, name := range s.grant.Providers {
		opened, err := p.open(ctx, name, s)
		if err != nil {
			return fmt.Errorf("provider %s: %w", name, err)
		}
		opts.Providers = append(opts.Providers, opened)
	}
	w, err := worker.New(s.workflows(), opts)
	if err != nil {
		return err
	}
	if err := w.Start(); unanswered(err) {
		return a.noTemporal(err)
	} else if err != nil {
		return fmt.Errorf("cannot poll task queue %q in namespace %q: %w", s.conn.site().TaskQueue(opts.TaskQueue), s.conn.site().WorkflowNamespace(), err)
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

// open gives each site providers of its own, with its client, its address and its grant.
func (p *plane) open(ctx context.Context, name string, s *site) (provider.Provider, error) {
	opened, err := p.openers[name](ctx, providerHost{
		temporal: s.managed(), address: s.conn.address(), grant: s.grant, logger: s.logger,
		process: func() (provider.Provider, error) { return p.supervisorOf(s) },
	})
	if err != nil {
		return nil, err
	}
	if cluster, ok := opened.(*kubernetes.Provider); ok {
		s.cluster = cluster
	}
	if name != api.ProviderProcess {
		p.opened = append(p.opened, opened)
	}
	return opened, nil
}

// supervisorOf returns a site's view of the one process provider of its state folder.
func (p *plane) supervisorOf(s *site) (provider.Provider, error) {
	if p.supervisors[s.stateDir] == nil {
		dir, err := filepath.Abs(s.stateDir)
		if err != nil {
			return nil, err
		}
		opts := process.Options{StateDir: dir, TemporalAddress: s.conn.address(), Logger: p.logger}
		secretsDirs := map[string]string{}
		for _, each := range p.sites {
			secretsDirs[each.conn.namespace()] = each.grant.SecretsDir
		}
		supervisor, err := process.OpenShared(opts, secretsDirs)
		if err != nil {
			return nil, err
		}
		p.supervisors[s.stateDir], p.opened = supervisor, append(p.opened, supervisor)
	}
	return p.supervisors[s.stateDir].For(s.conn.namespace()), nil
}

func (p *plane) announce(to *stream, details []string) {
	if p.httpAddress != "" {
		details = append(details, "http="+p.httpAddress)
	}
	for _, s := range p.sites {
		words := []string{
			"ready",
			"address=" + shellWord(s.conn.address()),
			"namespace=" + shellWord(s.conn.namespace()),
			"task-queue=" + shellWord(s.conn.taskQueue),
			"providers=" + strings.Join(s.grant.Providers, ","),
		}
		if s.conn.site().HasControl() {
			words = append(words, "control-namespace="+shellWord(s.conn.controlNamespace))
		}
		if words = append(words, details...); s.dashboardURL != "" {
			words = append(words, "dashboard="+s.dashboardURL)
		}
		to.line(strings.Join(words, " "))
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
		for _, l := range s.links {
			l.temporal.Close()
		}
	}
	return err
}
