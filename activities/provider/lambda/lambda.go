package lambda

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/internal/digest"
	"github.com/tenure/tenure/activities/provider/internal/ondemand"
	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

// defaultTimeout is Lambda's, in seconds. A worker seldom gets to poll within it.
const defaultTimeout = 3

// Options are the operator's choices.
type Options struct {
	// AWS holds the control plane's credentials, which decide what functions a
	// spec can publish to. Its region is used only to ask STS for the account.
	AWS aws.Config
	// Service is the Temporal server that holds the Worker Deployments. No codec
	// may sit in it: the server reads the function's ARN.
	Service workflowservice.WorkflowServiceClient
	// SecretsDir is the folder that {secret: NAME} reads from.
	SecretsDir string
	// TemporalAddress is given to workers whose spec and function name none.
	TemporalAddress string
	// Functions are those that a spec may name, each as NAME or REGION/NAME, where * stands for
	// any text. If it is nil, the credentials are the only limit. If it is empty, there are none.
	Functions []string
}

// Provider is a [provider.Runner], a [provider.Placer] and a [provider.Recaller].
type Provider struct {
	aws     aws.Config
	configs *ondemand.Client
	secrets secrets.Dir
	address string
	allowed []string

	mu        sync.Mutex
	account   string
	regions   map[string]*region
	functions map[string]*function
}

var (
	_ provider.Runner   = (*Provider)(nil)
	_ provider.Placer   = (*Provider)(nil)
	_ provider.Recaller = (*Provider)(nil)
)

// New returns the provider. It calls nothing.
func New(opts Options) (*Provider, error) {
	if opts.Service == nil {
		return nil, errors.New("lambda: Options.Service is not set")
	}
	configs := ondemand.New(opts.Service, api.ProviderLambda)
	configs.GroupIDs = []string{groupID}
	return &Provider{
		aws: opts.AWS, configs: configs,
		secrets: secrets.Dir(opts.SecretsDir), address: opts.TemporalAddress, allowed: slices.Clone(opts.Functions),
		regions: map[string]*region{}, functions: map[string]*function{},
	}, nil
}

// Name implements [provider.Provider].
func (*Provider) Name() string { return api.ProviderLambda }

// Check implements [provider.Provider].
func (p *Provider) Check(raw json.RawMessage) error {
	s, err := read(raw)
	if err != nil {
		return err
	}
	if p.allowed != nil && !p.allows(s) {
		return faultf("function", "this control plane does not allow function %s; name another, or have the operator grant it with --allow-lambda-function, or with that key in the --grants file", s.place())
	}
	return s.checkSecrets(p.secrets)
}

func (p *Provider) allows(s settings) bool {
	return slices.ContainsFunc(p.allowed, func(pattern string) bool {
		if !strings.Contains(pattern, "/") {
			pattern = "*/" + pattern
		}
		return protocol.Matches([]string{pattern}, s.place())
	})
}

// Place implements [provider.Placer]. It is like us-east-1/orders.
func (*Provider) Place(raw json.RawMessage) string {
	s, _ := read(raw) // They have passed Check.
	return s.place()
}

// Home implements [provider.Runner]. It is the AWS account.
func (p *Provider) Home(ctx context.Context) (string, error) {
	p.mu.Lock()
	account := p.account
	p.mu.Unlock()
	if account != "" {
		return account, nil
	}
	client := sts.NewFromConfig(p.aws, func(o *sts.Options) { o.Region = cmp.Or(o.Region, "us-east-1") })
	identity, err := client.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", fmt.Errorf("the control plane cannot sign in to AWS; check its credentials: %w", brief(err))
	}
	if account = aws.ToString(identity.Account); account == "" {
		return "", errors.New("the answer from STS names no account")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.account = account
	return account, nil
}

// Ensure implements [provider.Runner].
func (p *Provider) Ensure(ctx context.Context, w provider.Workload) (string, error) {
	if w.Size == provider.Zero {
		return w.Artifact, p.configs.Idle(ctx, w.Version)
	}
	if w.Settings == nil {
		return w.Artifact, p.configs.Ensure(ctx, w, nil, nil)
	}
	var hidden secrets.Values
	artifact, err := p.ensure(ctx, w, &hidden)
	return artifact, hidden.RedactError(err)
}

func (p *Provider) ensure(ctx context.Context, w provider.Workload, hidden *secrets.Values) (string, error) {
	s, err := read(w.Settings)
	if err != nil {
		return "", provider.Permanent(err)
	}
	if w.Settings, err = withoutValues(w.Settings); err != nil {
		return "", provider.Permanent(err)
	}
	if w.Place != s.place() {
		return "", provider.Permanent(fmt.Errorf("build %s lives in %s and cannot move to %s: use another build id", w.BuildID, w.Place, s.place()))
	}
	env, externalID, err := s.resolve(p.secrets, hidden)
	if err != nil {
		return "", err
	}
	f, owner, err := p.reach(ctx, w.Version)
	if err != nil {
		return "", err
	}
	existing, err := f.versionsOf(ctx, owner, w.BuildID)
	if err != nil {
		return "", err
	}
	// A stale write, or somebody else's version, must publish nothing.
	if _, err := p.configs.Claim(ctx, w.Version, p.configs.GroupIDs, nil); err != nil {
		return "", err
	}
	r := newRelease(w, s, owner, env, p.address, existing)
	reusable, err := f.reusable(ctx, r, existing)
	if err != nil {
		return "", err
	}
	v, err := f.publish(ctx, r, reusable)
	if err != nil {
		return "", err
	}
	if err = f.awaitActive(ctx, v); err == nil {
		err = p.configs.Ensure(ctx, w, s.groups(v.arn, externalID), *hidden)
	}
	if provider.IsPermanent(err) && !slices.ContainsFunc(existing, func(old version) bool { return old.number == v.number }) {
		// Nothing can have come to depend on it. If this fails, Remove does it.
		_ = f.delete(ctx, v)
	}
	if err != nil {
		return "", err
	}
	return v.artifact(), nil
}

// Observe implements [provider.Runner].
func (p *Provider) Observe(ctx context.Context, owner provider.Owner, places ...string) ([]provider.Compute, error) {
	records, err := p.configs.List(ctx, owner)
	if err != nil {
		return nil, err
	}
	// The marks in Temporal also know the places that a terminated workflow forgot.
	places = slices.Clone(places)
	byBuild := map[string]ondemand.Record{}
	for _, r := range records {
		places, byBuild[r.BuildID] = append(places, r.Place()), r
	}
	found := map[string]provider.Compute{}
	for _, place := range slices.Compact(slices.Sorted(slices.Values(places))) {
		f, ownerID, err := p.reach(ctx, provider.Version{Owner: owner, Place: place})
		if err != nil {
			return nil, err
		}
		versions, err := f.versions(ctx, ownerID)
		if err != nil && !isMissing(err) {
			return nil, err
		}
		for _, v := range versions {
			if found[v.buildID].Desired == 0 {
				found[v.buildID] = report(place, v, byBuild[v.buildID])
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b provider.Compute) int { return cmp.Compare(a.BuildID, b.BuildID) }), nil
}

// report says Desired only of a function version that Temporal would invoke.
func report(place string, v version, r ondemand.Record) provider.Compute {
	c := provider.Compute{BuildID: v.buildID, Place: place, OnDemand: true}
	if !r.IsFull() || invoked(r.Groups[groupID]) != v.arn {
		return c
	}
	c.Desired = 1
	if !r.Registered && v.timeout > 0 && v.timeout <= defaultTimeout {
		c.Problem = fmt.Sprintf("the function's timeout is %d s, which may end a worker before it polls: raise it, then run `tenure retry` or `tenure restart`", v.timeout)
	}
	return c
}

// Validate implements [provider.Runner]. Temporal checks that it can reach the
// function version, but not that it is the build's or in a state to run.
func (p *Provider) Validate(ctx context.Context, v provider.Version) (string, error) {
	r, note, err := p.configs.Validate(ctx, v)
	if err != nil {
		return note, err
	}
	f, owner, err := p.reach(ctx, v)
	if err != nil {
		return note, provider.Inconclusive(err)
	}
	const edited = "the compute config of %s in Temporal does not name a function version of that build: `tenure restart` sets it again"
	number, ok := f.numberIn(invoked(r.Groups[groupID]))
	if !ok {
		return note, fmt.Errorf(edited, v.BuildID)
	}
	config, err := f.describe(ctx, number)
	if err != nil {
		// Temporal has just reached it, so the fault is in the control plane's own access.
		return note, provider.Inconclusive(errors.New(err.Error()))
	}
	if found, ok := readVersion(*config); !ok || found.owner != owner || found.buildID != v.BuildID {
		return note, fmt.Errorf(edited, v.BuildID)
	}
	return note, f.checkState(config)
}

// Remove implements [provider.Runner]. Temporal lets go of the function first.
func (p *Provider) Remove(ctx context.Context, v provider.Version) error {
	left, err := p.configs.Remove(ctx, v)
	if err != nil {
		return err
	}
	f, owner, err := p.reach(ctx, v)
	if err != nil {
		return err
	}
	versions, err := f.versionsOf(ctx, owner, v.BuildID)
	if isMissing(err) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, group := range left.Foreign {
		if slices.ContainsFunc(versions, func(own version) bool { return own.arn == invoked(group) }) {
			return fmt.Errorf("a scaling group that Tenure did not make still names %s: remove it from version %s in Temporal", invoked(group), v.BuildID)
		}
	}
	// An attempt that was cut short may still hold $LATEST.
	if err := f.letGo(ctx, buildKey(owner, v.BuildID)); err != nil {
		return err
	}
	for _, own := range versions {
		err = errors.Join(err, f.delete(ctx, own))
	}
	return err
}

// reach returns the version's function, and the id that marks its owner there.
// That includes the namespace's own id, since two Temporal servers with the same
// names may well share a function.
func (p *Provider) reach(ctx context.Context, v provider.Version) (f *function, owner string, err error) {
	if f, err = p.function(v.Place); err != nil {
		return nil, "", err
	}
	id, err := p.configs.NamespaceID(ctx, v.Namespace)
	if err != nil {
		return nil, "", err
	}
	return f, digest.Of(id, v.Deployment), nil
}
