package cli

import (
	"context"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/kubernetes"
)

const clusterGreetingTimeout = 5 * time.Second

func configureKubernetes(flags *pflag.FlagSet) opener {
	var kubeconfig string
	flags.StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: as for kubectl, or the cluster that Tenure runs in)")

	return func(ctx context.Context, host providerHost) (_ provider.Provider, err error) {
		opts := host.grant.kubernetes()
		opts.TemporalAddress, opts.Logger = host.address, host.logger
		if opts.Config, opts.Namespace, err = loadKubeconfig(kubeconfig); err != nil {
			return nil, err
		}
		p, err := kubernetes.New(opts)
		if err != nil {
			return nil, badCall("%v", err)
		}
		// An outage of the cluster must not keep a control plane from steering traffic.
		ctx, cancel := context.WithTimeout(ctx, clusterGreetingTimeout)
		defer cancel()
		if _, err := p.Home(ctx); err != nil {
			host.logger.Warn("cannot identify the Kubernetes cluster, so no workers can be managed there until this is fixed", "server", opts.Config.Host, "error", err)
		}
		return p, nil
	}
}

// loadKubeconfig finds the cluster and its default namespace as kubectl does.
func loadKubeconfig(path string) (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = path, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	if config, err = loader.ClientConfig(); err == nil {
		namespace, _, err = loader.Namespace()
	}
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, "", badCall("no Kubernetes cluster is named: pass --kubeconfig, set KUBECONFIG, or run in a pod that has a service account token")
	case err != nil:
		return nil, "", badCall("cannot use the kubeconfig: %v", err)
	}
	return config, namespace, nil
}
