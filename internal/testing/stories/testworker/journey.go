package main

import (
	"flag"
	"time"

	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tenure/tenure/internal/testing/stories/ledger"
)

var detour = flag.Bool("detour", false, "begin a journey with another activity, so that other builds cannot replay it")

func registerJourneys(w worker.Worker) {
	w.RegisterWorkflowWithOptions(ledger.Workflow, workflow.RegisterOptions{Name: ledger.Name, VersioningBehavior: workflow.VersioningBehaviorAutoUpgrade})
	w.RegisterWorkflowWithOptions(journey, workflow.RegisterOptions{Name: "Journey"})
	w.RegisterWorkflowWithOptions(upgradingJourney, workflow.RegisterOptions{Name: "UpgradingJourney", VersioningBehavior: workflow.VersioningBehaviorAutoUpgrade})
}

// upgradingJourney is a function of its own, since the SDK keeps one name for each function.
func upgradingJourney(ctx workflow.Context, kind string) (string, error) { return journey(ctx, kind) }

// journey runs an activity and waits. The signal "upgrade" has it continue as new on
// the current build, and after "finish" it answers with the code that ran it. One of
// the kind "parent" starts a child, and one of the kind "steady" takes no detour.
func journey(ctx workflow.Context, kind string) (string, error) {
	if err := misbehave(); err != nil {
		return "", err
	}
	if kind == "parent" {
		id := workflow.GetInfo(ctx).WorkflowExecution.ID + "-child-" + *code
		workflow.ExecuteChildWorkflow(workflow.WithWorkflowID(ctx, id), "Journey", "")
	}
	activity, args := "Sign", []any{}
	if *detour && kind != "steady" {
		activity, args = "CheckLedger", []any{"detour"}
	}
	if err := workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, 10*time.Second), activity, args...).Get(ctx, nil); err != nil {
		return "", err
	}
	var err error
	workflow.NewSelector(ctx).
		AddReceive(workflow.GetSignalChannel(ctx, "finish"), func(workflow.ReceiveChannel, bool) {}).
		AddReceive(workflow.GetSignalChannel(ctx, "upgrade"), func(workflow.ReceiveChannel, bool) {
			err = workflow.NewContinueAsNewErrorWithOptions(ctx,
				workflow.ContinueAsNewErrorOptions{InitialVersioningBehavior: workflow.ContinueAsNewVersioningBehaviorAutoUpgrade}, "Journey", "")
		}).
		Select(ctx)
	return *code, err
}
