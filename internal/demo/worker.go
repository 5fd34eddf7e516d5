package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tenure/tenure/internal/sleep"
)

const (
	// orderWorkflow is the traffic: it closes at once.
	orderWorkflow = "Order"
	// backorderWorkflow stays open until it gets shipSignal.
	backorderWorkflow = "Backorder"
	// subscriptionWorkflow sleeps, and is the only one that is not pinned.
	subscriptionWorkflow = "Subscription"
	shipSignal           = "ship"
	shipActivity         = "Ship"

	// badBuild is the one with a bug, and breakingBuild cannot replay a subscription.
	badBuild, breakingBuild = "v4", "v5"

	demoCheckInterval = 500 * time.Millisecond
)

// Worker is one worker process of the demo. Its one argument is the folder of
// the presence files, and the rest comes from the variables that Tenure sets. It
// runs until ctx ends or the demo is gone.
func Worker(ctx context.Context, args []string) error {
	address := os.Getenv("TEMPORAL_ADDRESS")
	version := worker.WorkerDeploymentVersion{
		DeploymentName: os.Getenv("TEMPORAL_DEPLOYMENT_NAME"),
		BuildID:        os.Getenv("TEMPORAL_WORKER_BUILD_ID"),
	}
	if len(args) != 1 || address == "" || version.DeploymentName == "" || version.BuildID == "" {
		return errors.New("the demo starts this worker itself: run `tenure demo`")
	}
	leave, err := buildPresence(args[0], version.BuildID).enter()
	if err != nil {
		return fmt.Errorf("join the demo: %w", err)
	}
	return errors.Join(serve(ctx, address, version, demoPresence(args[0])), leave())
}

func serve(ctx context.Context, address string, version worker.WorkerDeploymentVersion, demo presence) error {
	opts, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{DisableFile: true})
	if err != nil {
		return err
	}
	// A retirement waits for each worker's next heartbeat, which by default takes up to a minute.
	opts.WorkerHeartbeatInterval = time.Second
	c, err := client.DialContext(ctx, opts)
	if err != nil {
		return fmt.Errorf("connect to Temporal at %s: %w", address, err)
	}
	defer c.Close()

	w := worker.New(c, taskQueue, worker.Options{
		DeploymentOptions: worker.DeploymentOptions{
			UseVersioning:             true,
			Version:                   version,
			DefaultVersioningBehavior: workflow.VersioningBehaviorPinned,
		},
	})
	// An order only names its build: an activity in each would double the server's work.
	order := func(workflow.Context) (string, error) {
		if version.BuildID == badBuild {
			panic("the basket is nil")
		}
		return version.BuildID, nil
	}
	w.RegisterWorkflowWithOptions(order, workflow.RegisterOptions{Name: orderWorkflow})
	w.RegisterWorkflowWithOptions(backorder, workflow.RegisterOptions{Name: backorderWorkflow})
	subscription := func(ctx workflow.Context) error {
		if version.BuildID == breakingBuild {
			if err := ship(ctx); err != nil {
				return err
			}
		}
		return workflow.Sleep(ctx, 30*24*time.Hour)
	}
	w.RegisterWorkflowWithOptions(subscription, workflow.RegisterOptions{Name: subscriptionWorkflow, VersioningBehavior: workflow.VersioningBehaviorAutoUpgrade})
	w.RegisterActivityWithOptions(func(context.Context) error { return nil }, activity.RegisterOptions{Name: shipActivity})
	if err := w.Start(); err != nil {
		return fmt.Errorf("start polling: %w", err)
	}
	defer w.Stop()
	return stayWhilePresent(ctx, demo)
}

// stayWhilePresent returns when ctx ends or the demo is gone. Workers outlive a
// killed control plane by design, and nothing would ever come back for these.
func stayWhilePresent(ctx context.Context, demo presence) error {
	for {
		if present, err := demo.occupied(); !present {
			return err
		}
		if sleep.For(ctx, demoCheckInterval) != nil {
			return nil //nolint:nilerr // The end of ctx is how a worker is stopped.
		}
	}
}

// backorder ends with an activity, so that it needs its build's worker for both
// kinds of task.
func backorder(ctx workflow.Context) error {
	workflow.GetSignalChannel(ctx, shipSignal).Receive(ctx, nil)
	return ship(ctx)
}

func ship(ctx workflow.Context) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, 10*time.Second)
	return workflow.ExecuteActivity(ctx, shipActivity).Get(ctx, nil)
}
