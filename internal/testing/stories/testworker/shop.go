package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// The shop has several workflow types that use one database, and many ways to get them wrong.

var (
	flaw   = flag.String("flaw", "", "what goes wrong with the shop's workflows: see sell and charge")
	flawIn = flag.String("flaw-in", "Sale", "the workflow `type` that has the flaw")
	novel  = flag.Bool("novel", false, "also run the workflow type Novel")
	sales  atomic.Int64
)

const childrenInBatch = 20

func registerShop(w worker.Worker) {
	w.RegisterActivityWithOptions(charge, activity.RegisterOptions{Name: "Charge"})
	if *onlyActivities {
		return
	}
	types := []string{"Sale", "Refund", "Batch", "Item", "Subscription", "Obsolete"}
	if *novel {
		types = append(types, "Novel")
	}
	for _, name := range types {
		w.RegisterWorkflowWithOptions(sell, workflow.RegisterOptions{Name: name})
	}
}

func flawOf(workflowType string) string {
	if workflowType == *flawIn {
		return *flaw
	}
	return ""
}

// noteHarm adds a workflow to the story's file named .harmed.
func noteHarm(workflowID string) {
	if file, err := os.OpenFile(filepath.Join(*traces, ".harmed"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(file, workflowID)
		_ = file.Close() // The story notices if this fails.
	}
}

// sell charges on the given task queue, or else on its own.
func sell(ctx workflow.Context, queue string) error {
	info := workflow.GetInfo(ctx)
	name, id := info.WorkflowType.Name, info.WorkflowExecution.ID
	var flaw string
	if err := workflow.SideEffect(ctx, func(workflow.Context) any {
		n, flaw := sales.Add(1), flawOf(name)
		if flaw == "fails every other" && n%2 == 0 || flaw == "fails after 30" && n <= 30 || flaw == "" || strings.HasPrefix(flaw, "activity") {
			return ""
		}
		noteHarm(id)
		return flaw
	}).Get(&flaw); err != nil {
		return err
	}
	// What stops a task must follow the build, and not the history.
	switch flawOf(name) {
	case "panics":
		panic("the basket is nil")
	case "deadlocks":
		time.Sleep(2 * time.Second)
	}

	switch name {
	case "Item":
		return nil
	case "Obsolete":
		return errors.New("that is no longer sold")
	case "Subscription", "Novel":
		return workflow.Sleep(ctx, 72*time.Hour)
	case "Batch":
		if err := sellItems(ctx); err != nil {
			return err
		}
	}
	options := workflow.ActivityOptions{TaskQueue: queue, StartToCloseTimeout: time.Hour}
	if err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), "Charge").Get(ctx, nil); err != nil {
		return err
	}
	return endWith(ctx, flaw, queue)
}

func sellItems(ctx workflow.Context) error {
	var children []workflow.ChildWorkflowFuture
	for range childrenInBatch {
		children = append(children, workflow.ExecuteChildWorkflow(ctx, "Item", ""))
	}
	for _, child := range children {
		if err := child.Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

func endWith(ctx workflow.Context, flaw, queue string) error {
	negative := errors.New("the total is negative")
	switch flaw {
	case "":
		return nil
	case "hangs":
		return workflow.Await(ctx, func() bool { return false })
	case "takes 5 s":
		return workflow.Sleep(ctx, 5*time.Second)
	case "takes 40 s":
		return workflow.Sleep(ctx, 40*time.Second)
	case "fails after 10 s":
		return errors.Join(workflow.Sleep(ctx, 10*time.Second), negative)
	case "panics later":
		panic("the receipt is nil")
	case "cancels":
		return temporal.NewCanceledError()
	case "loops":
		if err := workflow.Sleep(ctx, 10*time.Second); err != nil {
			return err
		}
		return workflow.NewContinueAsNewError(ctx, workflow.GetInfo(ctx).WorkflowType.Name, queue)
	default:
		return negative
	}
}

// database returns what the story's file named .database says is wrong with it, or "".
func database() string {
	state, _ := os.ReadFile(filepath.Join(*traces, ".database"))
	return string(state)
}

func charge(ctx context.Context) error {
	info := activity.GetInfo(ctx)
	flaw := flawOf(info.WorkflowType.Name)
	if strings.HasPrefix(flaw, "activity") {
		noteHarm(info.WorkflowExecution.ID)
	}
	for flaw == "activity hangs" || database() == "hangs" {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
	switch {
	case flaw == "activity fails" || database() == "refuses":
		return temporal.NewNonRetryableApplicationError("the card is refused", "", nil)
	case flaw == "activity retries" || database() == "is unreachable":
		return errors.New("cannot reach the database")
	}
	time.Sleep(*work)
	return nil
}
