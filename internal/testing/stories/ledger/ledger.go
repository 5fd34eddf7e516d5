// Package ledger has a workflow that both the stories' worker and a benchmark's own replayer run.
package ledger

import (
	"time"

	"go.temporal.io/sdk/workflow"
)

const (
	// Name is the workflow's type.
	Name = "Ledger"
	// Events is how long its history is once it waits.
	Events = 4 + 6*entries

	entries = 16
)

// Workflow runs the activity Sign a number of times, and then waits for good.
func Workflow(ctx workflow.Context) error {
	for range entries {
		if err := workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, time.Minute), "Sign").Get(ctx, nil); err != nil {
			return err
		}
	}
	return workflow.Await(ctx, func() bool { return false })
}
