// Command worker is what the pods of the cluster tests run. It connects as
// workers written for the Temporal Worker Controller do, by its environment alone.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

var (
	queue          = flag.String("queue", "", "the task `queue` to poll; with none, only stay up")
	code           = flag.String("code", "", "what workflows answer with, in place of the build id")
	signOn         = flag.String("sign-on", "", "have an activity on this task `queue` give the answer")
	onlyActivities = flag.Bool("only-activities", false, "take activities, in place of workflow tasks")
	naps           = flag.Bool("naps", false, "have a membership sleep before it waits, so that other builds cannot replay it")
	address        = flag.String("address", "", "connect to this `address`, whatever the environment says")
	crash          = flag.String("crash", "", "print this `text` and exit with status 3")
	lingerOn       = flag.String("linger-on", "", "after SIGTERM, stop polling but stay up for as long as this `address` takes connections")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, time.Now().Format(time.RFC3339Nano), err)
		os.Exit(3)
	}
}

func run() error {
	stop, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer release()
	if *crash != "" {
		return errors.New(*crash)
	}
	if *queue == "" {
		<-stop.Done()
	} else if err := poll(stop); err != nil {
		return err
	}
	for ; *lingerOn != ""; time.Sleep(time.Second) {
		conn, err := net.Dial("tcp", *lingerOn)
		if err != nil {
			break
		}
		_ = conn.Close() // Nothing was written.
	}
	return nil
}

func poll(stop context.Context) error {
	opts, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{DisableFile: true})
	if err != nil {
		return err
	}
	opts.HostPort, opts.WorkerHeartbeatInterval = cmp.Or(*address, opts.HostPort), 2*time.Second
	c, err := client.NewLazyClient(opts)
	if err != nil {
		return err
	}
	build := os.Getenv("TEMPORAL_WORKER_BUILD_ID")
	w := worker.New(c, *queue, worker.Options{DeploymentOptions: worker.DeploymentOptions{
		UseVersioning:             true,
		Version:                   worker.WorkerDeploymentVersion{DeploymentName: os.Getenv("TEMPORAL_DEPLOYMENT_NAME"), BuildID: build},
		DefaultVersioningBehavior: workflow.VersioningBehaviorPinned,
	}, LocalActivityWorkerOnly: !*onlyActivities, DisableWorkflowWorker: *onlyActivities})
	if *code = cmp.Or(*code, build); *onlyActivities {
		w.RegisterActivityWithOptions(func() (string, error) { return *code, nil }, activity.RegisterOptions{Name: "Sign"})
	} else {
		w.RegisterWorkflowWithOptions(order, workflow.RegisterOptions{Name: "Order"})
		w.RegisterWorkflowWithOptions(membership, workflow.RegisterOptions{Name: "Membership", VersioningBehavior: workflow.VersioningBehaviorAutoUpgrade})
	}
	if err := w.Start(); err != nil {
		return err
	}
	<-stop.Done()
	w.Stop()
	return nil
}

// order answers with the code that ran it, if need be after a signal.
func order(ctx workflow.Context, wait bool) (signed string, err error) {
	if wait {
		workflow.GetSignalChannel(ctx, "finish").Receive(ctx, nil)
	}
	if *signOn == "" {
		return *code, nil
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{TaskQueue: *signOn, StartToCloseTimeout: 10 * time.Second})
	err = workflow.ExecuteActivity(ctx, "Sign").Get(ctx, &signed)
	return signed, err
}

func membership(ctx workflow.Context) (err error) {
	if *naps {
		err = workflow.Sleep(ctx, time.Hour)
	}
	workflow.GetSignalChannel(ctx, "finish").Receive(ctx, nil)
	return err
}
