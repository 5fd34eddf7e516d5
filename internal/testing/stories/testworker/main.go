// Command testworker is the worker of the stories. Its flags make it misbehave,
// and it leaves a trace by which a story counts its starts and sees it live.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

var (
	traces      = flag.String("traces", "", "the story's `folder` of traces")
	queues      = flag.String("queues", "", "the task queues to poll, with commas between them")
	code        = flag.String("code", "", "what workflows answer with, in place of the build id")
	signOn      = flag.String("sign-on", "", "the task `queue` of an order's activity, if not the order's own")
	address     = flag.String("address", "", "connect to this `address`, whatever the environment says")
	byEnvConfig = flag.Bool("envconfig", false, "take TLS and the API key from the environment too")
	crash       = flag.String("crash", "", "print this `text` and exit with status 3")
	neverPoll   = flag.Bool("never-poll", false, "stay up without polling")
	pollAs      = flag.String("poll-as", "", "poll under this build `id`, whatever the environment says")
	unversioned = flag.Bool("unversioned", false, "poll with no version")
	slowToStop  = flag.Bool("slow-to-stop", false, "after SIGTERM, stop polling but stay up until killed")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(3)
	}
}

func run() error {
	stop, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer release()
	build := os.Getenv("TEMPORAL_WORKER_BUILD_ID")
	trace, err := leaveTrace(build)
	if err != nil {
		return err
	}
	defer trace.Close() //nolint:errcheck // the process ends
	go endWithStory()
	if *crash != "" {
		return errors.New(*crash)
	}
	if *bug == "crashes" {
		crashWhileBroken()
	}

	var workers []worker.Worker
	if !*neverPoll {
		if workers, err = poll(build); err != nil {
			return err
		}
	}
	go goDeaf(workers)
	<-stop.Done()
	if err := os.WriteFile(filepath.Join(*traces, traceName(build)), []byte(time.Now().Format(time.RFC3339Nano)), 0o600); err != nil {
		return err
	}
	for _, w := range workers {
		w.Stop()
	}
	for *slowToStop {
		time.Sleep(time.Hour)
	}
	return nil
}

func traceName(build string) string { return fmt.Sprintf("%s@%d", build, os.Getpid()) }

// leaveTrace makes a file that is locked for as long as this process lives. Unlike
// a pid, that cannot be mistaken for a zombie or for another process.
func leaveTrace(build string) (*flock.Flock, error) {
	draft := filepath.Join(*traces, "."+traceName(build))
	lock := flock.New(draft)
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return lock, os.Rename(draft, filepath.Join(*traces, traceName(build)))
}

// endWithStory exits once the story lets go of its lock, which it also does by dying.
func endWithStory() {
	if file, err := os.Open(filepath.Join(*traces, ".story")); err == nil {
		for errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH), syscall.EINTR) {
			continue
		}
	}
	os.Exit(0)
}

func dial() (_ client.Client, err error) {
	opts := client.Options{HostPort: cmp.Or(*address, os.Getenv("TEMPORAL_ADDRESS")), Namespace: os.Getenv("TEMPORAL_NAMESPACE")}
	if *byEnvConfig {
		if opts, err = envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{DisableFile: true}); err != nil {
			return nil, err
		}
	}
	opts.WorkerHeartbeatInterval = *heartbeat
	return client.Dial(withConverters(opts))
}

func poll(build string) ([]worker.Worker, error) {
	c, err := dial()
	if err != nil {
		return nil, err
	}
	if *pollAs != "" {
		build = *pollAs
	}
	if *code == "" {
		*code = build
	}
	opts := worker.Options{DisableWorkflowWorker: *onlyActivities, MaxConcurrentActivityExecutionSize: *slots}
	if *failOnPanic {
		opts.WorkflowPanicPolicy = worker.FailWorkflow
	}
	if !*unversioned {
		opts.DeploymentOptions = worker.DeploymentOptions{
			UseVersioning:             true,
			Version:                   worker.WorkerDeploymentVersion{DeploymentName: os.Getenv("TEMPORAL_DEPLOYMENT_NAME"), BuildID: build},
			DefaultVersioningBehavior: workflow.VersioningBehaviorPinned,
		}
	}
	var workers []worker.Worker
	for queue := range strings.SplitSeq(*queues, ",") {
		w := worker.New(c, queue, opts)
		if !*onlyActivities {
			w.RegisterWorkflowWithOptions(order, workflow.RegisterOptions{Name: "Order"})
			w.RegisterWorkflowWithOptions(smoke, workflow.RegisterOptions{Name: "Smoke"})
			registerJourneys(w)
			registerMembership(w)
		}
		w.RegisterActivityWithOptions(checkLedger, activity.RegisterOptions{Name: "CheckLedger"})
		w.RegisterActivityWithOptions(sign, activity.RegisterOptions{Name: "Sign"})
		registerLongWork(w)
		registerShop(w)
		if err := w.Start(); err != nil {
			return nil, err
		}
		workers = append(workers, w)
	}
	return workers, nil
}

// order answers with the code that ran it, if need be after a signal.
func order(ctx workflow.Context, wait bool) (signed string, err error) {
	if err := misbehave(); err != nil {
		return "", err
	}
	if err := workflow.SetQueryHandler(ctx, "code", func() (string, error) { return *code, nil }); err != nil {
		return "", err
	}
	if wait {
		workflow.GetSignalChannel(ctx, "finish").Receive(ctx, nil)
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{TaskQueue: *signOn, StartToCloseTimeout: 10*time.Second + *work})
	err = workflow.ExecuteActivity(ctx, "Sign").Get(ctx, &signed)
	return signed, err
}
