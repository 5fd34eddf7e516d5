package worker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/tenure/tenure/internal/watch"

	sdkworker "go.temporal.io/sdk/worker"

	"github.com/tenure/tenure/activities"
	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/httpurl"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/workflows"
)

// stopTimeout is how long activities get to end when the control plane stops.
// One that is cut off is safe, and only costs its deployment a few seconds.
const stopTimeout = 2 * time.Second

// stickyTimeout is how long a workflow task waits for the replica that has the
// workflow cached. If that one has died, this comes on top of the timeout of its activity.
const stickyTimeout = 2 * time.Second

// workflowSlots bounds how many histories a replica holds while it replays a fleet.
const workflowSlots = 16

// Options are the operator's choices.
type Options struct {
	// Namespace is that of the deployments, and of the client too unless there is a ControlNamespace. The default is "default".
	Namespace string
	// ControlNamespace keeps Tenure's workflows and task queue where applications cannot reach them. The client must
	// then be one of this namespace, and NamespaceClient one of Namespace. Several namespaces may share it, with a worker each.
	ControlNamespace string
	NamespaceClient  client.Client
	// TaskQueue is what [New] polls. The default is "tenure". A [Plugin] has its worker's.
	// In a control namespace, Temporal's name for it ends with @ and Namespace.
	TaskQueue string
	// Providers are the only ones that a spec may name.
	Providers []provider.Provider
	// MaxVersions must not exceed the server's matching.maxVersionsInDeployment.
	MaxVersions int
	// RateFactor multiplies the rates at which this replica calls Temporal. The
	// default, 1, stays under half of each of a namespace's default limits.
	RateFactor float64
	// SecretsDir is the one folder that a gate's or a check's {secret: NAME} is
	// read from. A provider is given its own.
	SecretsDir string
	// PrometheusURL is the server that health checks query. Without it, a spec
	// with such a check is refused.
	PrometheusURL string
	// WebhookURL is where notifications are posted. It is kept as a secret.
	WebhookURL string
	// Logger gets what happens outside workflows. Deployments log their events
	// through the client's logger. The default is [slog.Default].
	Logger *slog.Logger
	// Metrics gets the gauges of each deployment, and is usually the client's own
	// handler, which gets the counters in any case. If it is nil, there are none.
	// A gauge that no longer applies is set to 0, and then its method Delete() is
	// called if it has one.
	Metrics client.MetricsHandler
}

func (o Options) site() protocol.Site {
	return protocol.Site{Namespace: cmp.Or(o.Namespace, client.DefaultNamespace), Control: o.ControlNamespace}
}

// New returns a worker that runs only the control plane. It is started and
// stopped like any other. Deployments go on when any replica polls again.
func New(c client.Client, opts Options) (sdkworker.Worker, error) {
	opts.TaskQueue = cmp.Or(opts.TaskQueue, protocol.DefaultTaskQueue)
	tenure, err := Plugin(c, opts)
	if err != nil {
		return nil, err
	}
	return sdkworker.New(c, opts.site().TaskQueue(opts.TaskQueue), sdkworker.Options{
		Plugins: []sdkworker.Plugin{tenure}, WorkerStopTimeout: stopTimeout, StickyScheduleToStartTimeout: stickyTimeout,
		MaxConcurrentWorkflowTaskExecutionSize: workflowSlots,
	}), nil
}

// Plugin returns the control plane as a plugin for the options of one worker,
// which must be made from the same client. It starts and stops with that worker.
//
// On a versioned worker Tenure's workflows are AutoUpgrade, so they run only once
// that worker's deployment has a current version.
func Plugin(c client.Client, opts Options) (sdkworker.Plugin, error) {
	opts.Namespace = cmp.Or(opts.Namespace, client.DefaultNamespace)
	opts.MaxVersions = cmp.Or(opts.MaxVersions, protocol.DefaultMaxVersions)
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	opts.Providers = slices.Clone(opts.Providers)
	p := &plugin{client: c, opts: opts}

	if err := opts.site().Check(); err != nil {
		return nil, err
	}
	if opts.site().HasControl() != (opts.NamespaceClient != nil) {
		return nil, errors.New("only one of ControlNamespace and NamespaceClient is set: give both or neither")
	}
	if opts.MaxVersions < 2 {
		return nil, fmt.Errorf("the version limit is %d: a rollout needs at least 2", opts.MaxVersions)
	}
	if factor := cmp.Or(opts.RateFactor, 1); !(factor >= protocol.MinRateFactor && factor <= protocol.MaxRateFactor) {
		return nil, fmt.Errorf("the rate factor is %v: give one from %v to %v", factor, protocol.MinRateFactor, protocol.MaxRateFactor)
	}
	if err := httpurl.Check("PrometheusURL", opts.PrometheusURL); opts.PrometheusURL != "" && err != nil {
		return nil, err
	}
	if err := httpurl.Check("WebhookURL", opts.WebhookURL); opts.WebhookURL != "" && err != nil {
		return nil, err
	}
	names := p.providerNames()
	if len(names) == 0 {
		return nil, errors.New("no provider is on, so no spec could be applied: name at least one")
	}
	if len(slices.Compact(names)) < len(opts.Providers) {
		return nil, errors.New("two providers have the same name: give each once")
	}
	return p, nil
}

func (p *plugin) providerNames() []string {
	var names []string
	for _, each := range p.opts.Providers {
		names = append(names, each.Name())
	}
	slices.Sort(names)
	return names
}

func (p *plugin) register(r unaliased) watch.Sources {
	folder, site := secrets.Dir(p.opts.SecretsDir), p.opts.site()
	workflows.Register(r, workflows.Options{
		MaxVersions: p.opts.MaxVersions, Admit: p.admit, CheckSecrets: folder.CheckJSON,
		Prometheus: p.opts.PrometheusURL != "", Notify: p.opts.WebhookURL != "", Site: site,
	})
	managed := p.client
	if site.HasControl() {
		managed = p.opts.NamespaceClient
	}
	return activities.Register(r, activities.Options{
		Service: managed.WorkflowService(), Client: managed, ControlClient: p.client,
		Site: site, TaskQueue: site.TaskQueue(p.opts.TaskQueue), Providers: p.opts.Providers,
		Secrets: folder, PrometheusURL: p.opts.PrometheusURL, WebhookURL: p.opts.WebhookURL, RateFactor: p.opts.RateFactor,
	})
}

func (p *plugin) admit(compute api.Compute) (admitted workflows.Admission, err error) {
	for _, each := range p.opts.Providers {
		if each.Name() != compute.Provider {
			continue
		}
		if err := each.Check(compute.Settings); err != nil {
			return admitted, err
		}
		_, admitted.Runs = each.(provider.Runner)
		if placer, ok := each.(provider.Placer); ok {
			admitted.Place = placer.Place(compute.Settings)
		}
		if pooler, ok := each.(provider.Pooler); ok {
			admitted.Pools = pooler.Pools(compute.Settings)
		}
		return admitted, nil
	}
	return admitted, fmt.Errorf("provider %q is not turned on in this control plane, which has %s: use one of those, or have the operator add it to --providers, and to this namespace's providers in any --grants file",
		compute.Provider, strings.Join(p.providerNames(), ", "))
}
