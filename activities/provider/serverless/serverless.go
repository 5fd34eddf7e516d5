package serverless

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/internal/ondemand"
	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/api"
)

// Options are the operator's choices.
type Options struct {
	// Service is the Temporal server that holds the Worker Deployments. No codec
	// may sit in it: the server reads the details.
	Service workflowservice.WorkflowServiceClient
	// SecretsDir is the folder that {secret: NAME} reads from.
	SecretsDir string
	// AllowedTypes are the types of compute that a spec may use, or "*" for all that the server allows.
	// If it is nil, that is all but subprocess and k8s, and if it is empty, none.
	AllowedTypes []string
}

// commandTypes run a command that the spec chooses on the Temporal server's host. For k8s that is the credential plugin of its kubeconfig.
var commandTypes = []string{"subprocess", "k8s"}

// Provider is a [provider.Runner] and a [provider.Recaller].
type Provider struct {
	configs *ondemand.Client
	secrets secrets.Dir
	allowed []string
}

var (
	_ provider.Runner   = (*Provider)(nil)
	_ provider.Recaller = (*Provider)(nil)
)

// New returns the provider. It calls nothing.
func New(opts Options) (*Provider, error) {
	if opts.Service == nil {
		return nil, errors.New("serverless: Options.Service is not set")
	}
	return &Provider{
		configs: ondemand.New(opts.Service, api.ProviderServerless),
		secrets: secrets.Dir(opts.SecretsDir),
		allowed: slices.Clone(opts.AllowedTypes),
	}, nil
}

// Name implements [provider.Provider].
func (*Provider) Name() string { return api.ProviderServerless }

// Check implements [provider.Provider].
func (p *Provider) Check(raw json.RawMessage) error {
	s, err := read(raw)
	if err != nil {
		return err
	}
	var f faults
	for at, g := range s.groups() {
		f.check(at+".provider.type", p.checkType(g.Provider.Type))
		f.check(at+".provider.details", p.secrets.CheckJSON(g.Provider.Details))
		if g.Scaler != nil {
			f.check(at+".scaler.details", p.secrets.CheckJSON(g.Scaler.Details))
		}
	}
	return f.err()
}

func (p *Provider) checkType(name string) error {
	const grant = "have the operator grant it with --allow-compute-type, or with that key in the --grants file"
	switch {
	case slices.Contains(p.allowed, name), slices.Contains(p.allowed, "*"):
		return nil
	case len(p.allowed) > 0:
		return fmt.Errorf("is %q, and this control plane allows only %s: use that, or %s", name, strings.Join(p.allowed, ", "), grant)
	case slices.Contains(commandTypes, name):
		return fmt.Errorf("is %q, which can run any command on the Temporal server's host: use another type, or %s", name, grant)
	case p.allowed != nil:
		return fmt.Errorf("is %q, and this control plane allows no type in this namespace: %s", name, grant)
	default:
		return nil
	}
}

// Home implements [provider.Runner]. The compute lives in Temporal itself, which
// every replica sees.
func (*Provider) Home(context.Context) (string, error) { return "temporal", nil }

// Ensure implements [provider.Runner]. There is no artifact: the details name
// code that only its own platform can pin.
func (p *Provider) Ensure(ctx context.Context, w provider.Workload) (string, error) {
	if w.Size == provider.Zero {
		return "", p.configs.Idle(ctx, w.Version, groupIDs(w.Previous)...)
	}
	if w.Settings == nil {
		return "", p.configs.Ensure(ctx, w, nil, nil)
	}
	var hidden secrets.Values
	groups, err := p.resolve(w.Settings, &hidden)
	if err != nil {
		return "", hidden.RedactError(err)
	}
	return "", p.configs.Ensure(ctx, w, groups, hidden, groupIDs(w.Previous)...)
}

// groupIDs is nil if there are no settings.
func groupIDs(raw json.RawMessage) []string {
	s, _ := read(raw) // They passed Check when they were applied.
	return slices.Sorted(maps.Keys(s.ScalingGroups))
}

// resolve reads the secrets, and returns the groups as Temporal takes them.
func (p *Provider) resolve(raw json.RawMessage, hidden *secrets.Values) (ondemand.Groups, error) {
	s, err := read(raw)
	if err != nil {
		return nil, provider.Permanent(err)
	}
	groups := ondemand.Groups{}
	for id, g := range s.ScalingGroups {
		if g.Provider.Details, err = p.secrets.JSON(g.Provider.details(), hidden); err != nil {
			return nil, err
		}
		if g.Scaler != nil {
			if g.Scaler.Details, err = p.secrets.JSON(g.Scaler.details(), hidden); err != nil {
				return nil, err
			}
		}
		groups[id] = g.proto()
	}
	// What a secret stands for is held to the same rules.
	if err := s.check(); err != nil {
		return nil, provider.Permanent(fmt.Errorf("with its secrets read: %w", err))
	}
	return groups, nil
}

// Observe implements [provider.Runner].
func (p *Provider) Observe(ctx context.Context, owner provider.Owner, _ ...string) ([]provider.Compute, error) {
	records, err := p.configs.List(ctx, owner)
	if err != nil {
		return nil, err
	}
	all := make([]provider.Compute, len(records))
	for i, r := range records {
		all[i] = provider.Compute{BuildID: r.BuildID, OnDemand: true}
		if r.IsFull() {
			all[i].Desired = 1
		}
	}
	return all, nil
}

// Recall implements [provider.Recaller].
func (p *Provider) Recall(ctx context.Context, v provider.Version) (*provider.Recalled, error) {
	recalled, _, err := p.configs.Recall(ctx, v)
	return recalled, err
}

// Validate implements [provider.Runner].
func (p *Provider) Validate(ctx context.Context, v provider.Version) (string, error) {
	_, note, err := p.configs.Validate(ctx, v)
	return note, err
}

// Remove implements [provider.Runner].
func (p *Provider) Remove(ctx context.Context, v provider.Version) error {
	_, err := p.configs.Remove(ctx, v)
	return err
}
