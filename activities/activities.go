package activities

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/sleep"
	"github.com/tenure/tenure/internal/survey"
	"github.com/tenure/tenure/internal/watch"
)

// heartbeatGap returns how often an activity heartbeats. That is seldom enough
// for most to end without one, since Temporal Cloud bills each.
func heartbeatGap(ctx context.Context) time.Duration {
	return max(3*time.Second, activity.GetInfo(ctx).HeartbeatTimeout*3/10)
}

func keepBeating(ctx context.Context) {
	for sleep.For(ctx, heartbeatGap(ctx)) == nil {
		activity.RecordHeartbeat(ctx)
	}
}

// Options are what the activities act on.
type Options struct {
	// Service is the Temporal server that holds the Worker Deployments.
	Service   workflowservice.WorkflowServiceClient
	Providers []provider.Provider
	// Site says where Tenure's workflows are, and TaskQueue is the one that they run on.
	Site      protocol.Site
	TaskQueue string
	// Client starts gates and checks, whose input goes through its codec.
	Client client.Client
	// ControlClient is a client of the control namespace, if the site has one.
	ControlClient client.Client
	// Secrets is where their input finds its secrets.
	Secrets secrets.Dir
	// PrometheusURL answers health checks, and WebhookURL is sent notifications.
	// Either may be empty.
	PrometheusURL string
	WebhookURL    string
	// RateFactor multiplies the rates at which Temporal is called, for a server
	// whose limits are not the default ones. Zero means 1.
	RateFactor float64
}

type activities struct {
	temporal                  *temporalAPI
	runners                   []provider.Runner
	running                   runningSettings
	surveyor                  survey.Surveyor
	client                    client.Client
	secrets                   secrets.Dir
	prometheusURL, webhookURL string
}

// Register adds the control plane's activities to a worker. It returns the watcher's sources, which
// share their rate limits, and need a context from [InNamespace].
func Register(to worker.ActivityRegistry, opts Options) watch.Sources {
	a := &activities{
		temporal: newTemporalAPI(opts.Service, opts.RateFactor), client: opts.Client, running: newRunningSettings(),
		secrets: opts.Secrets, prometheusURL: opts.PrometheusURL, webhookURL: opts.WebhookURL,
	}
	own := opts.Client
	if opts.Site.HasControl() {
		own = opts.ControlClient
		a.temporal.site, a.temporal.control = opts.Site, newTemporalAPI(own.WorkflowService(), opts.RateFactor)
	}
	for _, p := range opts.Providers {
		if runner, ok := p.(provider.Runner); ok {
			a.runners = append(a.runners, runner)
		}
	}
	r := registry{to, newCallers(a.temporal)}
	register(r, wire.ReadRouting, a.readRouting)
	register(r, wire.AwaitWorkers, a.awaitWorkers)
	register(r, wire.CountOpenWorkflows, a.countOpenWorkflows)
	register(r, wire.CreateDeployment, a.createDeployment)
	register(r, wire.SetRamp, a.setRamp)
	register(r, wire.SetCurrent, a.setCurrent)
	register(r, wire.SetManager, a.setManager)
	register(r, wire.FenceRouting, a.fenceRouting)
	register(r, wire.DeleteDeployment, a.deleteDeployment)
	register(r, wire.ValidateProvider, a.look)
	register(r, wire.CountPinnedWorkflows, a.look)
	register(r, wire.SetComputeProvider, a.setComputeProvider)
	register(r, wire.ScaleDown, a.scaleDown)
	register(r, wire.DeleteVersion, a.deleteVersion)
	register(r, wire.RemoveCompute, a.removeCompute)
	register(r, wire.DiscardBuild, a.discardBuild)
	register(r, wire.Replay, a.replayHistories)
	register(r, wire.EndReplay, a.endReplay)
	register(r, wire.CheckHealth, a.checkHealth)
	register(r, wire.StartCheck, a.startCheck)
	register(r, wire.AwaitCheck, a.awaitCheck)
	register(r, wire.EndCheck, a.endCheck)
	register(r, wire.CountStranded, a.countStranded)
	register(r, wire.RescueWorkflows, a.rescueWorkflows)
	register(r, wire.Notify, a.notify)
	register(r, wire.HandOver, a.handOver)
	register(r, wire.ReleaseClaim, a.releaseClaim)
	a.registerSweep(r)
	return watch.Sources{
		Workflows: &controlWorkflows{temporalAPI: a.temporal, client: own, taskQueue: opts.TaskQueue},
		Namespace: namespaceReader{a.temporal}, Deployments: deploymentReader{a}, Roster: roster{a.temporal, opts.TaskQueue + "-watchers"},
	}
}

// registry is where activities go, with the check that each makes of its caller.
type registry struct {
	worker.ActivityRegistry
	callers *callers
}

// register adds an activity that checks its caller, and that heartbeats, so that
// the workflow learns within seconds of a replica that died under it.
func register[In, Out any](r registry, kind wire.Kind, run func(context.Context, In) (Out, error)) {
	r.RegisterActivityWithOptions(func(ctx context.Context, in In) (none Out, _ error) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		go keepBeating(ctx)
		if input, ok := any(in).(interface{ IsUrgent() bool }); ok && input.IsUrgent() {
			ctx = asUrgent(ctx)
		}
		t := r.callers.temporal
		if t.site.HasControl() {
			ctx = InNamespace(ctx, t.site.Namespace)
		}
		if err := r.callers.admit(ctx, kind, in); err != nil {
			return none, err
		}
		if t.needsClaim(ctx, kind) {
			if err := t.claim(ctx, deploymentOf(in)); err != nil {
				return none, err
			}
		}
		return run(ctx, in)
	}, activity.RegisterOptions{Name: kind.Activity()})
}

type namespaceKey struct{}

// InNamespace returns a context for calls to that namespace. Without one, they go to that of the activity.
func InNamespace(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, namespaceKey{}, name)
}

func namespace(ctx context.Context) string {
	if name, ok := ctx.Value(namespaceKey{}).(string); ok {
		return name
	}
	return activity.GetInfo(ctx).Namespace
}

// poll calls look until it is done or patience has passed, at first often. It
// tells look when the call is the last.
func poll(ctx context.Context, patience time.Duration, look func(last bool) (done bool, err error)) error {
	end := time.Now().Add(patience)
	for pause := 100 * time.Millisecond; ; pause = min(pause*5/4, 500*time.Millisecond) {
		last := !time.Now().Before(end)
		if done, err := look(last); done || last || err != nil {
			return err
		}
		if err := sleep.For(ctx, min(pause, time.Until(end))); err != nil {
			return err
		}
	}
}

// bounded gives up on a provider's read after providerReadTimeout, even if the
// provider does not, so that one hung provider holds up nothing else.
func bounded[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, providerReadTimeout)
	defer cancel()
	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer, 1)
	go func() {
		var a answer
		defer func() {
			if p := recover(); p != nil {
				a.err = provider.Inconclusive(fmt.Errorf("the provider panicked: %v", p))
			}
			answers <- a
		}()
		a.value, a.err = read(ctx)
	}()
	select {
	case a := <-answers:
		return a.value, a.err
	case <-ctx.Done():
		var zero T
		return zero, provider.Inconclusive(fmt.Errorf("the provider did not answer within %s", providerReadTimeout))
	}
}
