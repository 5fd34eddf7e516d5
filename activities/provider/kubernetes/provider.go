package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

const (
	// manager is Tenure's name in managed fields, audit logs and labels.
	manager = "tenure"
	// client-go's default of 5 calls a second is less than two rollouts need.
	callsPerSecond = 50
)

// Options say which cluster the provider uses, and what a spec may do there.
type Options struct {
	Config *rest.Config
	// Namespace is for specs that name none. Default: "default".
	Namespace string
	// AllowNamespaces are where workers may run, or "*" for anywhere. If it is nil, that is only Namespace,
	// and if it is empty, nowhere. ControlPlaneNamespace is allowed only if it is named here.
	AllowNamespaces []string
	// ControlPlaneNamespace is where the control plane has its credentials. Default: that of the pod that it runs in.
	ControlPlaneNamespace string
	// PodSecurity is the Pod Security Standard that templates must meet: "restricted", "baseline"
	// or "privileged". Default: "baseline".
	PodSecurity string
	// AllowServiceAccounts are those that pods may use beside "default", each as
	// NAME or NAMESPACE/NAME. The name may be "*".
	AllowServiceAccounts []string
	// AllowKinds may be attached beside HorizontalPodAutoscaler and
	// PodDisruptionBudget. Each is Kind.group, or Kind for a core or well-known one.
	AllowKinds []string
	// TemporalAddress is for workers whose settings name no address.
	TemporalAddress string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// Provider is the kubernetes provider.
type Provider struct {
	config  *rest.Config
	apps    appsclient.AppsV1Interface
	core    coreclient.CoreV1Interface
	dynamic dynamic.Interface

	allowed         allowList
	namespace       string
	temporalAddress string
	logger          *slog.Logger
}

var (
	_ provider.Runner   = (*Provider)(nil)
	_ provider.Watcher  = (*Provider)(nil)
	_ provider.Recaller = (*Provider)(nil)
	_ provider.Placer   = (*Provider)(nil)
	_ provider.Pooler   = (*Provider)(nil)
	_ provider.Replayer = (*Provider)(nil)
)

// New returns a provider. It does not call the cluster.
func New(opts Options) (*Provider, error) {
	if opts.Config == nil {
		return nil, errors.New("kubernetes.Options.Config is not set")
	}
	p := &Provider{
		config:          opts.Config,
		namespace:       cmp.Or(opts.Namespace, metav1.NamespaceDefault),
		temporalAddress: opts.TemporalAddress,
		logger:          cmp.Or(opts.Logger, slog.Default()),
	}
	var err error
	if p.allowed, err = newAllowList(opts, p.namespace); err != nil {
		return nil, err
	}

	config := rest.CopyConfig(opts.Config)
	config.UserAgent = cmp.Or(config.UserAgent, manager)
	// In protobuf, a server that is older than a field drops it without a word.
	config.ContentType = runtime.ContentTypeJSON
	config.WarningHandlerWithContext = warningLog{p.logger}
	if config.QPS == 0 {
		config.QPS, config.Burst = callsPerSecond, 2*callsPerSecond
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	var errs [3]error
	p.apps, errs[0] = appsclient.NewForConfigAndClient(config, client)
	p.core, errs[1] = coreclient.NewForConfigAndClient(config, client)
	p.dynamic, errs[2] = dynamic.NewForConfigAndClient(config, client)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return p, nil
}

// Name implements [provider.Provider].
func (*Provider) Name() string { return api.ProviderKubernetes }

// Check implements [provider.Provider]: it is [CheckSettings], and what the operator allows.
func (p *Provider) Check(settings json.RawMessage) error {
	return checkPools(settings, func(b *blueprint) error { return p.allowed.check(b, cmp.Or(b.Namespace, p.namespace)) })
}

// RESTConfig returns the way to the cluster.
func (p *Provider) RESTConfig() *rest.Config { return p.config }

// AllowsNamespace reports whether new versions may run in a Kubernetes namespace.
func (p *Provider) AllowsNamespace(name string) bool { return p.allowed.hasNamespace(name) }

// Namespaces returns the allowed Kubernetes namespaces, or only [metav1.NamespaceAll].
func (p *Provider) Namespaces() []string { return p.allowed.searched() }

// Place implements [provider.Placer]. It is the Kubernetes namespace.
func (p *Provider) Place(settings json.RawMessage) string {
	return cmp.Or(recall(settings).Namespace, p.namespace)
}

// Home implements [provider.Runner]. A cluster has no id of its own, so by custom the UID of
// kube-system stands for it. With no right to read that, the UID of another namespace does.
// It is read each time, since another cluster can come to answer at the same address.
func (p *Provider) Home(ctx context.Context) (string, error) {
	landmark := cmp.Or(p.allowed.controlPlane, cmp.Or(p.Namespaces()...), p.namespace)
	for _, name := range []string{metav1.NamespaceSystem, landmark} {
		namespace, err := p.core.Namespaces().Get(ctx, name, metav1.GetOptions{})
		switch isSystem := name == metav1.NamespaceSystem; {
		case apierrors.IsForbidden(err), apierrors.IsNotFound(err) && !isSystem:
		case err != nil:
			return "", explain("identify the cluster", err)
		case namespace.UID == "":
			return "", fmt.Errorf("cannot identify the cluster: namespace %s has no UID", name)
		case isSystem:
			return string(namespace.UID), nil
		default:
			return protocol.HomeByLandmark(name, string(namespace.UID)), nil
		}
	}
	return protocol.HomeByLandmark("", ""), nil
}

type warningLog struct{ logger *slog.Logger }

func (l warningLog) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	l.logger.WarnContext(ctx, "the Kubernetes API server warns", "warning", text)
}
