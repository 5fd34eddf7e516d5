package cloudrun

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/api/option"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/internal/ondemand"
	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

// Options are the operator's choices.
type Options struct {
	// Service is the Temporal server that holds the Worker Deployments. Without it,
	// pools do not name their cluster, and two clusters with the same namespace and
	// deployment names must not share a project and region.
	Service workflowservice.WorkflowServiceClient
	// TemporalAddress is given to workers whose env names no other.
	TemporalAddress string
	// Secrets is the folder that {secret: NAME} reads.
	Secrets secrets.Dir
	// Projects are those that a spec may name, as it names them, where * stands for any text.
	// If it is nil, the credentials are the only limit. If it is empty, there are none.
	Projects []string
	// ServiceAccounts are the email addresses that a spec may name.
	ServiceAccounts []string
	// Endpoint replaces Google's own. HOST:PORT is reached over TLS, with
	// credentials. http://HOST:PORT must be on loopback, and gets neither.
	Endpoint string
	// ClientOptions go to Google's client, except on loopback. Without any, it
	// uses Application Default Credentials.
	ClientOptions []option.ClientOption
}

// Provider is the cloudRun provider.
type Provider struct {
	opts     Options
	endpoint endpoint
	cloud    *cloud
	temporal *ondemand.Client
}

var (
	_ provider.Runner = (*Provider)(nil)
	_ provider.Placer = (*Provider)(nil)
)

// Open finds credentials, and does not call Cloud Run yet.
func Open(ctx context.Context, opts Options) (*Provider, error) {
	for _, account := range opts.ServiceAccounts {
		if !accountPattern.MatchString(account) {
			return nil, fmt.Errorf("cannot allow service account %q: give its email address, as in %s", account, accountExample)
		}
	}
	at, err := parseEndpoint(opts.Endpoint)
	if err != nil {
		return nil, err
	}
	cloud, err := dial(ctx, at, opts.ClientOptions)
	if err != nil {
		return nil, err
	}
	return &Provider{opts: opts, endpoint: at, cloud: cloud, temporal: ondemand.New(opts.Service, api.ProviderCloudRun)}, nil
}

// Close ends the connections. The workers keep running.
func (p *Provider) Close() error { return p.cloud.close() }

// Name implements [provider.Provider].
func (*Provider) Name() string { return api.ProviderCloudRun }

// Check is [CheckSettings], and what the operator allows.
func (p *Provider) Check(raw json.RawMessage) error {
	s, err := p.admit(raw)
	if err != nil || p.opts.Projects == nil {
		return err
	}
	var found faults
	checkProject := func(field, project string) {
		if !protocol.Matches(p.opts.Projects, project) {
			found.add(field, "this control plane does not allow project "+project+"; name another, or have the operator grant it with --allow-gcp-project, or with that key in the --grants file")
		}
	}
	checkProject("project", s.Project)
	if path := strings.Split(s.Subnet, "/"); len(path) > 1 {
		checkProject("subnet", path[1])
	}
	return errors.Join(found...)
}

// admit makes the checks that a running version must go on passing.
func (p *Provider) admit(raw json.RawMessage) (settings, error) {
	s, err := parseSettings(raw)
	if err != nil {
		return settings{}, err
	}
	var found faults
	if s.ServiceAccount != "" && !slices.Contains(p.opts.ServiceAccounts, s.ServiceAccount) {
		found.add("serviceAccount", "is not allowed: have the operator grant it with --allow-gcp-service-account "+s.ServiceAccount+", or with that key in the --grants file")
	}
	for _, name := range s.secretVariables() {
		if err := p.opts.Secrets.Check(s.Env[name].Secret); err != nil {
			found.add("env."+name, err.Error())
		}
	}
	if _, own := s.Env[addressVariable]; !own && !p.endpoint.plain && isLoopback(p.opts.TemporalAddress) {
		found.add("env."+addressVariable, fmt.Sprintf("is required, since the control plane reaches Temporal at %s and a worker on Cloud Run cannot", p.opts.TemporalAddress))
	}
	return s, errors.Join(found...)
}

// Place implements [provider.Placer]. It is projects/PROJECT/locations/REGION.
func (*Provider) Place(raw json.RawMessage) string {
	// Settings that have passed Check have no faults.
	s, _ := parseSettings(raw)
	return s.place()
}

// Home implements [provider.Runner]. Every endpoint but one on loopback leads to
// the same Cloud Run.
func (p *Provider) Home(context.Context) (string, error) {
	if p.endpoint.plain {
		return p.opts.Endpoint, nil
	}
	return "run.googleapis.com", nil
}

func (p *Provider) identify(ctx context.Context, owner provider.Owner) (identity, error) {
	if p.opts.Service == nil {
		return identity{Owner: owner}, nil
	}
	id, err := p.temporal.NamespaceID(ctx, owner.Namespace)
	return identity{Owner: owner, namespaceID: id}, err
}

// Observe implements [provider.Runner].
func (p *Provider) Observe(ctx context.Context, of provider.Owner, places ...string) ([]provider.Compute, error) {
	var all []provider.Compute
	for _, place := range places {
		owner, err := p.identify(ctx, of)
		if err != nil {
			return nil, err
		}
		listed, err := p.cloud.list(ctx, place)
		if err != nil {
			return nil, err
		}
		for _, found := range listed {
			if found.belongsTo(owner, found.buildID()) && !found.gone() {
				compute := found.report()
				compute.Place = place
				all = append(all, compute)
			}
		}
	}
	return all, nil
}

// Validate implements [provider.Runner].
func (p *Provider) Validate(ctx context.Context, v provider.Version) (note string, err error) {
	owner, err := p.identify(ctx, v.Owner)
	if err != nil {
		return "", provider.Inconclusive(err)
	}
	found, err := p.cloud.get(ctx, v)
	switch {
	case err != nil:
		// That the control plane cannot see a pool says nothing of its workers.
		return "", provider.Inconclusive(errors.New(err.Error()))
	case found == nil || found.DeleteTime != nil:
		return "", fmt.Errorf("worker pool %s does not exist", poolName(v))
	case !found.belongsTo(owner, v.BuildID):
		return "", notOurs(v)
	case found.failed():
		return "", found.failure("is not ready")
	case v.Artifact != "" && found.image() != v.Artifact && !found.held():
		return "", fmt.Errorf("worker pool %s has image %q and not this build's %q: tenure restart puts it back", poolID(v.Owner, v.BuildID), found.image(), v.Artifact)
	case !found.ready() && !found.baseline().Kept:
		// Workers that are on their way out prove nothing of those that replace them.
		return "", provider.Inconclusive(fmt.Errorf("worker pool %s is still starting its workers", poolID(v.Owner, v.BuildID)))
	case !found.ready():
		return "Cloud Run is still applying a change to the worker pool", nil
	}
	return "", nil
}

// Remove implements [provider.Runner].
func (p *Provider) Remove(ctx context.Context, v provider.Version) error {
	owner, err := p.identify(ctx, v.Owner)
	if err != nil {
		return err
	}
	var read secrets.Values
	err = p.change(ctx, owner, v, func(found *pool) error {
		read = append(read, found.secrets()...)
		switch {
		case found == nil || !found.belongsTo(owner, v.BuildID):
			return nil
		case found.DeleteTime != nil:
			_, err := p.cloud.await(ctx, v, func(now *pool) bool { return now.Uid != found.Uid })
			return err
		case found.report().Running > 0:
			return fmt.Errorf("worker pool %s still has workers: it must be scaled down first", poolID(v.Owner, v.BuildID))
		}
		return p.cloud.delete(ctx, v, found.Etag)
	})
	return read.RedactError(err)
}

// maxConflicts is how often a write starts over after somebody else's.
const maxConflicts = 5

// change gives write the pool under the version's name, or nil, unless a later
// write has been applied to it. It starts over if the pool changed meanwhile.
func (p *Provider) change(ctx context.Context, owner identity, v provider.Version, write func(*pool) error) error {
	for attempt := 1; ; attempt++ {
		found, err := p.cloud.get(ctx, v)
		if err != nil {
			return err
		}
		if found != nil && found.belongsTo(owner, v.BuildID) && v.IsOvertakenBy(found.serial()) {
			return fmt.Errorf("skipped the outdated update %d to worker pool %s, since update %d has been applied", v.Serial, poolID(v.Owner, v.BuildID), found.serial())
		}
		if err = write(found); !errors.Is(err, errConflict) || attempt == maxConflicts {
			return err
		}
	}
}

func notOurs(v provider.Version) error {
	return fmt.Errorf("worker pool %s does not carry this version's marks, so Tenure leaves it alone: use another build id, or delete it unless another Temporal cluster uses it", poolName(v))
}
