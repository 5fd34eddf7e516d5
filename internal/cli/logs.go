package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/kubernetes"
	"github.com/tenure/tenure/activities/provider/process"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/starter"
)

// devDir is where dev keeps its state by default, and devWorkersDir is the process provider's folder in that.
const devDir, devWorkersDir = ".tenure", "workers"

type logsFlags struct {
	follow                              bool
	tail                                int64
	stateDir, kubeconfig, kubeNamespace string
}

// logSource lists a version's logs as they are now. where says, for a message, where it looks.
type logSource struct {
	list  func(context.Context) ([]provider.Log, error)
	where string
}

func (a *app) logs() *cobra.Command {
	var f logsFlags
	cmd := &cobra.Command{
		Use:   "logs NAME [BUILD]",
		Short: "Print what a version's workers have written",
		Long: `Print the output of a version's workers, by default those of the latest rollout.
Secrets in it are not hidden. It is read with your own access: from this host
for the process provider, or from Kubernetes, where you must be allowed to list
Deployments and pods and to get pods/log.`,
		Example: `  tenure logs orders
  tenure logs orders v1 --follow --tail 20`,
		Args: takes(1, "NAME", "BUILD"),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&f.follow, "follow", "f", false, "keep printing, also from workers that start later")
	flags.Int64Var(&f.tail, "tail", 0, "start with each worker's last `N` lines (default: all)")
	flags.StringVar(&f.stateDir, "state-dir", "", "the process provider's `folder` (default: the one that dev or serve uses)")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: as for kubectl)")
	flags.StringVar(&f.kubeNamespace, "k8s-namespace", "", "the pods' `namespace`, if the spec has none (default: the kubeconfig's)")
	cmd.RunE = a.online(func(ctx context.Context, c *starter.Client, args []string) error {
		if !flags.Changed("tail") {
			f.tail = -1
		}
		v, compute, err := a.findVersion(ctx, c, args)
		if err != nil {
			return err
		}
		source, err := a.logSourceOf(f, v, compute)
		if err != nil {
			return err
		}
		ctx, _, release := stopSignals(ctx)
		defer release()
		return (&logPrinter{app: a, follow: f.follow}).print(ctx, source, f.tail, v.BuildID)
	})
	return cmd
}

func (a *app) findVersion(ctx context.Context, c *starter.Client, args []string) (provider.Version, api.Compute, error) {
	v := provider.Version{Owner: provider.Owner{Namespace: a.conn.namespace(), Deployment: args[0]}}
	if len(args) > 1 {
		v.BuildID = args[1]
	} else {
		status, err := c.Status(ctx, v.Deployment)
		if err != nil {
			return v, api.Compute{}, err
		}
		v.BuildID = cmp.Or(status.Target, status.Current)
	}
	compute, err := c.Compute(ctx, v.Deployment, v.BuildID)
	return v, compute, err
}

func (a *app) logSourceOf(f logsFlags, v provider.Version, compute api.Compute) (logSource, error) {
	switch compute.Provider {
	case api.ProviderProcess:
		dirs := []string{f.stateDir}
		if f.stateDir == "" {
			ofServe, err := defaultStateDir(v.Namespace, a.conn.taskQueue)
			if dirs = []string{filepath.Join(devDir, devWorkersDir)}; err == nil {
				dirs = append(dirs, ofServe)
			}
		}
		return logSource{processLogs(dirs, v), "in " + strings.Join(dirs, " or ") + ": run this on the control plane's host, with its --state-dir, or in the folder where `tenure dev` runs"}, nil
	case api.ProviderKubernetes:
		config, namespace, err := loadKubeconfig(f.kubeconfig)
		if err != nil {
			return logSource{}, err
		}
		cluster, err := kubernetes.New(kubernetes.Options{Config: config, Namespace: cmp.Or(f.kubeNamespace, namespace)})
		if err != nil {
			return logSource{}, badCall("%v", err)
		}
		v.Place = cluster.Place(compute.Settings)
		return logSource{podLogs(cluster, v), fmt.Sprintf("in namespace %s at %s: it may have no pod now, or --kubeconfig or --k8s-namespace is wrong", v.Place, config.Host)}, nil
	default:
		return logSource{}, badCall("%s runs under the provider %s, and only the logs of process and kubernetes can be read here: look where that keeps them", v.BuildID, compute.Provider)
	}
}

func processLogs(dirs []string, v provider.Version) func(context.Context) ([]provider.Log, error) {
	return func(context.Context) ([]provider.Log, error) {
		for _, dir := range dirs {
			if logs, err := process.Logs(dir, v); len(logs) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
				return logs, err
			}
		}
		return nil, nil
	}
}

func podLogs(cluster *kubernetes.Provider, v provider.Version) func(context.Context) ([]provider.Log, error) {
	return func(ctx context.Context) ([]provider.Log, error) {
		logs, err := cluster.Logs(ctx, v)
		if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsForbidden(refusal) {
			// The provider's own advice is about the control plane's rights.
			return nil, fmt.Errorf("%w; you need to list deployments and pods, and to get pods/log", refusal)
		}
		slices.SortStableFunc(logs, func(a, b provider.Log) int { return cmp.Compare(a.Worker, b.Worker) })
		return logs, err
	}
}
