package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/api"
)

// Options are the operator's choices.
type Options struct {
	// StateDir holds the records, programs and logs. It is created if need be.
	// Control planes on one host may share it.
	StateDir string
	// SecretsDir is the one folder that secrets are read from. If it is empty,
	// settings that name a secret are refused.
	SecretsDir string
	// TemporalAddress is what workers get as TEMPORAL_ADDRESS. Workers that
	// have lost their state folder are taken on only if they got the same one.
	TemporalAddress string
	// Logger gets a line for each event. Nil means [slog.Default].
	Logger *slog.Logger
}

// Provider is the process provider. It is safe for concurrent use.
type Provider struct {
	store    *store
	secrets  secretFolders
	log      *slog.Logger
	limits   limits
	children children
	agenda   *agenda
	watchers watchers

	// open ends at Close. Each call holds calls for reading, so that Close can
	// wait until none is left that might start a worker.
	open       context.Context
	close      context.CancelFunc
	calls      sync.RWMutex
	supervisor sync.WaitGroup
}

var (
	_ provider.Runner   = (*Provider)(nil)
	_ provider.Watcher  = (*Provider)(nil)
	_ provider.Archiver = (*Provider)(nil)
	_ provider.Pooler   = (*Provider)(nil)
	_ provider.Replayer = (*Provider)(nil)
)

var errClosed = errors.New("the process provider is closed")

// limits are the supervisor's timers and bounds.
type limits struct {
	// sweep is how often every version is looked at.
	sweep time.Duration
	// poll is how often a worker that is expected to end is looked at.
	poll time.Duration
	// A worker is ready after readyAfter. Its earlier crashes are forgotten
	// after stableAfter.
	readyAfter, stableAfter time.Duration
	minBackoff, maxBackoff  time.Duration
	logBytes                int64
	// A folder is copied only if it is within folderBytes and folderFiles.
	folderBytes int64
	folderFiles int
}

var defaultLimits = limits{
	sweep:       time.Second,
	poll:        100 * time.Millisecond,
	readyAfter:  time.Second,
	stableAfter: 30 * time.Second,
	minBackoff:  250 * time.Millisecond,
	maxBackoff:  30 * time.Second,
	logBytes:    10 << 20,
	folderBytes: 2 << 30,
	folderFiles: 200_000,
}

// Open finds the workers that are still running, starts those that should be,
// and supervises them all until [Provider.Close].
func Open(opts Options) (*Provider, error) { return OpenShared(opts, nil) }

// OpenShared is [Open] for a provider that serves several Temporal namespaces. secretsDirs has the
// folder of secrets of each one that has any. Give each namespace its own view, with [Provider.For].
func OpenShared(opts Options, secretsDirs map[string]string) (*Provider, error) {
	return open(opts, secretsDirs, defaultLimits)
}

func open(opts Options, secretsDirs map[string]string, limits limits) (*Provider, error) {
	if opts.StateDir == "" {
		return nil, errors.New("the process provider needs a state folder")
	}
	p := &Provider{log: opts.Logger, limits: limits, agenda: newAgenda()}
	if p.log == nil {
		p.log = slog.Default()
	}
	var err error
	if p.secrets, err = findSecretFolders(opts.SecretsDir, secretsDirs); err != nil {
		return nil, err
	}
	if p.store, err = openStore(opts.StateDir, opts.TemporalAddress); err != nil {
		return nil, fmt.Errorf("state folder %s: %w", opts.StateDir, err)
	}
	for folder, rec := range p.store.records() {
		p.watchers.begin(folder, p.store.viewOf(folder, rec))
	}
	p.open, p.close = context.WithCancel(context.Background())
	p.supervisor.Go(p.supervise)
	return p, nil
}

// Close stops supervising. The workers keep running.
func (p *Provider) Close() error {
	p.close()
	p.supervisor.Wait()
	p.calls.Lock()
	defer p.calls.Unlock()
	return p.store.close()
}

// Name returns "process".
func (*Provider) Name() string { return api.ProviderProcess }

// Check implements [provider.Provider].
func (p *Provider) Check(settings json.RawMessage) error { return p.For("").Check(settings) }

// For returns the provider as one Temporal namespace may use it.
func (p *Provider) For(namespace string) provider.Runner {
	return namespaceView{p, p.secrets.of(namespace)}
}

// namespaceView differs from its provider only in knowing whose settings it checks.
type namespaceView struct {
	*Provider
	folder secrets.Dir
}

func (v namespaceView) Check(settings json.RawMessage) error { return check(settings, v.folder) }

// Home returns the state folder's id.
func (p *Provider) Home(ctx context.Context) (string, error) {
	err := p.call(ctx, func(context.Context) error { return nil })
	if err != nil {
		return "", err
	}
	return p.store.id, nil
}

// call runs one exported method's work, with a context that also ends at Close.
func (p *Provider) call(ctx context.Context, work func(context.Context) error) error {
	p.calls.RLock()
	defer p.calls.RUnlock()
	if p.open.Err() != nil {
		return errClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.open, cancel)()
	if err := p.store.confirm(ctx); err != nil {
		return fmt.Errorf("state folder %s: %w", p.store.dir, err)
	}
	return work(ctx)
}
