package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/tenure/tenure/activities"
	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/replay"
	"github.com/tenure/tenure/internal/replay/local"
	"github.com/tenure/tenure/internal/sleep"
	"github.com/tenure/tenure/internal/words"
)

const (
	// replayBuildID is the build id that the worker is given. Temporal never hears of it.
	replayBuildID = "replay"
	replayLimit   = 30 * time.Minute
	// laterQueues is how long the worker has for its other task queues, once it polls one.
	laterQueues = 15 * time.Second
	progressGap = 2 * time.Second
	// lastWords is how much is shown of the output of a worker that ends before it polls.
	lastWords = 600
)

type replayFlags struct {
	maxWorkflows int
	startTimeout time.Duration
	showData     bool
}

func (a *app) replay() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay NAME -- COMMAND...",
		Short: "Check that a worker can replay a deployment's open workflows",
		Long: `Run COMMAND here as a worker, and replay on it the open workflows that the next
build would inherit. The worker must connect to $TEMPORAL_ADDRESS, which is a
stand-in for Temporal. Its start-up code really runs, but no activity does. No
control plane is needed.

The exit code is 1 if a workflow would break, and 2 if none could be checked.`,
		Example: `  tenure replay orders -- go run ./cmd/worker
  tenure replay orders --max-workflows 2000 -o json -- node lib/worker.js`,
		Args: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			if dash < 0 || dash == len(args) {
				return errors.Join(takes(1, "NAME")(cmd, args[:min(1, len(args))]), errors.New("missing the worker's command: put it after --"))
			}
			return takes(1, "NAME")(cmd, args[:dash])
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.runReplay(cmd.Context(), f, args[0], args[1:]) },
	}
	cmd.Flags().IntVar(&f.maxWorkflows, "max-workflows", *api.Replay{}.WithDefaults().MaxWorkflows, "replay at most `N` workflows")
	durationVar(cmd.Flags(), &f.startTimeout, "start-timeout", 2*time.Minute, "how long the worker may take to poll")
	cmd.Flags().BoolVar(&f.showData, "show-data", false, "print the worker's own error messages, which may contain workflow data")
	return cmd
}

func (a *app) runReplay(ctx context.Context, f replayFlags, name string, command []string) error {
	path, err := exec.LookPath(command[0])
	switch {
	case f.maxWorkflows < 1 || f.maxWorkflows > api.MostReplayed:
		return badCall("--max-workflows is %d: use a number from 1 to %d", f.maxWorkflows, api.MostReplayed)
	case f.startTimeout == 0:
		return badCall("--start-timeout is 0: give the worker time to start, as in 2m")
	case err != nil:
		return badCall("the worker's command cannot be run: %v", err)
	}
	temporal, err := a.conn.dialQuietly(a.stderr)
	if err != nil {
		return err
	}
	defer temporal.Close()
	ctx, _, release := stopSignals(activities.InNamespace(ctx, a.conn.namespace()))
	defer release()

	source := activities.NewHistories(temporal.WorkflowService())
	chosen, open, hasCurrent, err := source.ChooseForCurrent(ctx, name, f.maxWorkflows)
	switch {
	case errchain.Has[*serviceerror.Unavailable](err) || errchain.Has[*serviceerror.DeadlineExceeded](err) || errors.Is(err, context.DeadlineExceeded):
		return &exitError{exitNoAnswer, fmt.Sprintf("Temporal at %s did not answer: %v", a.conn.address(), err)}
	case err != nil:
		return err
	case !hasCurrent:
		return badCall("namespace %q has no deployment %s with a current build, so its task queues are not known: check the name and --namespace. A first build is replayed only during its rollout", a.conn.namespace(), name)
	}

	var workers []*local.Worker
	var done atomic.Int64
	trial := replay.Trial{Source: source, Limit: replayLimit + f.startTimeout*2, BlamesOnlyNews: true, Progress: func() { done.Add(1) }}
	trial.Build = replay.Build{Host: local.Host, Patience: f.startTimeout, AfterFirst: laterQueues}
	trial.Build.Start = func(_ context.Context, to provider.StandIn) ([]provider.ExtraWorker, error) {
		worker, err := local.Start(a.workerCommand(name, path, command[1:]), to)
		if err != nil {
			return nil, err
		}
		workers = append(workers, worker)
		return []provider.ExtraWorker{worker}, nil
	}
	stopTelling := a.tellProgress(ctx, &done, len(chosen), open)
	findings := trial.Run(ctx, chosen)
	stopTelling()
	for _, worker := range workers {
		worker.Wait()
	}
	if ctx.Err() != nil {
		return &exitError{exitTimedOut, "stopped before the replay had ended"}
	}
	for i, each := range findings {
		if f.showData && each.Said != "" && each.Outcome != replay.NotChecked {
			findings[i].Message = each.Said
		}
	}
	return a.printReplay(name, replay.Summarize(findings, open))
}

// workerCommand gives the worker this process's environment, in which it may also find the temporal CLI's config file.
func (a *app) workerCommand(deployment, path string, args []string) local.Command {
	env := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	env["TEMPORAL_NAMESPACE"], env["TEMPORAL_DEPLOYMENT_NAME"], env["TEMPORAL_WORKER_BUILD_ID"] = a.conn.namespace(), deployment, replayBuildID
	_, noFile := os.Stat(envconfig.DefaultConfigFilePath())
	return local.Command{
		Path: path, Args: args, Env: env, MayHaveKey: noFile == nil, StopTimeout: 2 * time.Second,
		Excerpt: func(output string, _ bool) string { return strings.TrimSpace(output[max(0, len(output)-lastWords):]) },
	}
}

func (a *app) tellProgress(ctx context.Context, done *atomic.Int64, chosen int, open int64) (stop func()) {
	if chosen == 0 {
		return func() {}
	}
	a.stderr.line(fmt.Sprintf("Starting the worker, to replay %d of %s.", chosen, words.Count(open, "open workflow")))
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for told := int64(0); sleep.For(ctx, progressGap) == nil; {
			if now := done.Load(); now > told {
				told = now
				a.stderr.line(fmt.Sprintf("So far: %d of %d.", now, chosen))
			}
		}
	}()
	return func() { cancel(); <-ended }
}

func (a *app) printReplay(name string, status api.ReplayStatus) error {
	status.Message = report.ReplayResult("this worker", status)
	var verdict error
	switch {
	case status.Broken > 0:
		verdict = fmt.Errorf("%s: this worker would break %s", name, words.Count(status.Broken, "open workflow"))
	case status.Replayed() == 0 && status.NotChecked > 0:
		verdict = badCall("%s: %s", name, status.Message)
	}
	return errors.Join(verdict, a.result(status, func(out *stream) {
		if status.Replayed() > 0 {
			printReplayedTypes(out, status)
		}
		if verdict == nil {
			out.paragraph(name+": ", status.Message)
		}
	}))
}

func printReplayedTypes(out *stream, status api.ReplayStatus) {
	rows := [][]string{{"TYPE", "PASSED", "BROKEN", "BROKEN BEFORE", "NOT CHECKED"}}
	for _, t := range status.Types {
		rows = append(rows, []string{t.Type, strconv.Itoa(t.Passed), strconv.Itoa(t.Broken), strconv.Itoa(t.BrokenBefore), strconv.Itoa(t.NotChecked)})
	}
	out.table(rows)
	out.blank()
	for _, each := range status.Breaks {
		out.paragraph("- ", report.ReplayBreak(each))
	}
	for _, each := range status.EarlierBreaks {
		out.paragraph("- ", "failing already: "+report.ReplayBreak(each))
	}
	for _, gap := range status.Gaps {
		// Without a break, the last line has them.
		if status.Broken > 0 {
			out.paragraph("- ", report.ReplayGap(gap))
		}
	}
}
