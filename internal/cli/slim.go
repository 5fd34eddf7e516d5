//go:build slim

// The tag slim leaves out the Temporal server and its Web UI, which are most of the
// binary and which only dev and demo need. The container image is built with it.

package cli

import "github.com/spf13/cobra"

func (a *app) dev() *cobra.Command        { return leftOut("dev") }
func (a *app) demo() *cobra.Command       { return leftOut("demo") }
func (a *app) demoWorker() *cobra.Command { return leftOut("demo-worker") }

// leftOut stands in for a command that this build lacks, and says where to get it.
func leftOut(name string) *cobra.Command {
	return &cobra.Command{
		Use:                name,
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error {
			return badCall("this build has no Temporal server of its own, so it cannot run `tenure %s`: "+
				"use the binary from a release archive or from `make build`, or run `tenure serve` on a Temporal that you have", name)
		},
	}
}
