//go:build !slim

package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/internal/demo"
)

const demoWorkerCommand = "demo-worker"

func (a *app) demo() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch real workers rolled out and retired, with nothing to set up",
		Long: `Demonstrate rollouts and retirement on an embedded Temporal server with real
workers, then clean up. The exit code is 0 if every outcome was as expected.`,
		Example: "  tenure demo",
		Args:    takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return fmt.Errorf("find this program, which is the demo's worker too: %w", err)
			}
			stop, _, release := stopSignals(cmd.Context())
			defer release()
			err = demo.Run(stop, demo.Options{Out: a.stdout, WorkerCommand: []string{self, demoWorkerCommand}})
			if err != nil && unlessStopped(stop, err) == nil {
				return errors.New("the demo was stopped before its end")
			}
			return err
		},
	}
}

func (a *app) demoWorker() *cobra.Command {
	return &cobra.Command{
		Use:                demoWorkerCommand,
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			stop, _, release := stopSignals(cmd.Context())
			defer release()
			return demo.Worker(stop, args)
		},
	}
}
