package operator

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/tenure/tenure/internal/sleep"
)

const (
	// fieldManager is Tenure's name in managed fields and Events.
	fieldManager = "tenure"
	// resourcesAtOnce is how many resources of one namespace are worked on at a time.
	resourcesAtOnce = 4
	callsPerSecond  = 50
	// rewatchGap is the time between two attempts to watch a namespace, and the longest between two for a resource.
	rewatchGap = 10 * time.Second
)

// Options say which cluster is watched, and for whom.
type Options struct {
	Config *rest.Config
	Teams  []Team
	Logger *slog.Logger
}

// Run applies resources until ctx ends. Each Kubernetes namespace is watched by itself, so that
// one which cannot be read holds up no other. That is logged, and tried again.
func Run(ctx context.Context, opts Options) error {
	runtimelog.SetLogger(logr.FromSlogHandler(opts.Logger.Handler()))
	config := rest.CopyConfig(opts.Config)
	config.UserAgent, config.QPS, config.Burst = fieldManager, callsPerSecond, 2*callsPerSecond
	scheme, mapper := knownKinds()
	cluster, err := client.New(config, client.Options{Scheme: scheme, Mapper: mapper, FieldOwner: fieldManager})
	if err != nil {
		return err
	}
	o := &operator{config: config, cluster: cluster, teams: opts.Teams, logger: opts.Logger}
	var tasks sync.WaitGroup
	for _, namespace := range o.teams.namespaces() {
		tasks.Go(func() { o.keepWatching(ctx, namespace) })
	}
	for _, team := range o.teams {
		tasks.Go(func() { o.memory.followFleet(ctx, team) })
	}
	tasks.Wait()
	return nil
}

type operator struct {
	config *rest.Config
	// cluster reads from the API server itself.
	cluster client.Client
	teams   teams
	logger  *slog.Logger
	memory  memory
	// caches has the cache of each namespace that is being watched.
	caches sync.Map
}

func (o *operator) keepWatching(ctx context.Context, namespace string) {
	for told := ""; ctx.Err() == nil; _ = sleep.For(ctx, rewatchGap) {
		if err := o.watch(ctx, namespace); err != nil && ctx.Err() == nil && err.Error() != told {
			told = err.Error()
			o.logger.Warn("cannot watch WorkerRollout resources, and will keep trying", "kubernetesNamespace", namespace, "error", err)
		}
	}
}

func (o *operator) watch(ctx context.Context, namespace string) error {
	err := o.cluster.List(ctx, &WorkerRolloutList{}, client.InNamespace(namespace), client.Limit(1))
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster lacks their definition: apply deploy/chart/workerrollouts.yaml (%w)", err)
	} else if err != nil {
		return err
	}
	opts := cache.Options{Scheme: o.cluster.Scheme(), Mapper: o.cluster.RESTMapper(), DefaultTransform: cache.TransformStripManagedFields()}
	if namespace != metav1.NamespaceAll {
		opts.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	resources, err := cache.New(o.config, opts)
	if err != nil {
		return err
	}
	c, err := o.newController(resources)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var caching sync.WaitGroup
	defer caching.Wait()
	defer cancel()
	caching.Go(func() { _ = resources.Start(ctx) }) // It fails only if it was started before.
	o.caches.Store(namespace, resources)
	defer o.caches.Delete(namespace)
	return c.Start(ctx)
}

func (o *operator) newController(resources cache.Cache) (controller.Controller, error) {
	r := &reconciler{operator: o, cached: resources}
	c, err := controller.NewUnmanaged("workerrollout", controller.Options{
		Reconciler: r, MaxConcurrentReconciles: resourcesAtOnce, SkipNameValidation: new(true),
		// All but its errors are for debugging.
		Logger:      logr.FromSlogHandler(o.logger.Handler()).V(int(slog.LevelInfo - slog.LevelDebug)),
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, rewatchGap),
	})
	if err != nil {
		return nil, err
	}
	for _, from := range []source.Source{
		source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			r.enqueue = queue.Add
			return nil
		}),
		source.Kind(resources, &WorkerRollout{}, &handler.TypedEnqueueRequestForObject[*WorkerRollout]{}),
	} {
		if err := c.Watch(from); err != nil {
			return nil, err
		}
	}
	return c, nil
}
