// Package cli is the tenure command: flags, rendering and exit codes over
// packages starter and worker.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/starter"
)

// app is what all commands share.
type app struct {
	stdin  io.Reader
	stdout *stream
	stderr *stream
	format string
	conn   connection
	// running is set once the command line has been accepted. Any error before
	// that is a bad call.
	running bool
	// sends is set by a command that changes something, and accepted holds the
	// deployments that have answered it with a receipt.
	sends    bool
	accepted map[string]bool
}

// Main runs one command line and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: newStream(stdout), stderr: newStream(stderr), accepted: map[string]bool{}}
	root := a.root()
	root.SetArgs(append([]string{}, args...)) // cobra reads os.Args in place of nil
	root.SetOut(stdout)
	root.SetErr(stderr)
	requireShell(root)

	cmd, err := root.ExecuteC()
	if err != nil && !a.running {
		err = badCall("%s\nSee '%s --help'.", strings.TrimSpace(err.Error()), cmd.CommandPath())
	}
	if lost := a.stdout.failure(); err == nil && lost != nil && !errors.Is(lost, syscall.EPIPE) {
		err = fmt.Errorf("the result could not be written: %w", lost)
	}
	return a.report(err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "tenure",
		Short: "Roll out, probe and retire versioned Temporal workers",
		Long: `Tenure starts the workers of a new build, moves traffic to it, keeps checking
it, and removes old builds once nothing needs them.`,
		Example: `  tenure demo                           # the whole story, with nothing to set up
  tenure dev                            # a Temporal server and a control plane
  tenure apply -f orders.yaml --wait    # in another terminal`,
		Version:           thisVersion().String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.accept,
	}
	root.PersistentFlags().StringVarP(&a.format, "output", "o", formatText, "`format` of results: text or json")
	a.conn.addFlags(root.PersistentFlags())

	groups := []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run", []*cobra.Command{a.demo(), a.dev(), a.serve()}},
		{"Deploy", []*cobra.Command{a.apply(), a.validate(), a.replay(), a.schema(), a.wait()}},
		{"Inspect", []*cobra.Command{a.status(), a.history(), a.get(), a.probe(), a.logs(), a.dashboard()}},
		{"Steer", []*cobra.Command{a.promote(), a.pause(), a.resume(), a.abort(), a.retry(), a.rollback(), a.rescue()}},
		{"Maintain", []*cobra.Command{a.compute(), a.restart(), a.wake(), a.takeover(), a.retire(), a.delete(), a.sweep()}},
		{"Migrate", []*cobra.Command{a.importManifests(), a.adopt()}},
	}
	cobra.EnableCommandSorting = false
	for _, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.version(), a.demoWorker(), connectionHelp())
	a.addCompletion(root)
	root.AddCommand(append(helpTopics(), specHelp())...)
	root.SetVersionTemplate("{{.Version}}\n")
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		// cobra's own would exit 0 for a topic that does not exist.
		help.Args = func(_ *cobra.Command, topic []string) error {
			_, _, err := root.Find(topic)
			return err
		}
	}
	root.SetUsageTemplate(root.UsageTemplate() + "\nFor TLS, API keys and profiles, see 'tenure help connection'.\n")
	return root
}

// accept makes the checks of the command line that hold for every command.
func (a *app) accept(cmd *cobra.Command, _ []string) error {
	if a.format != formatText && a.format != formatJSON {
		return fmt.Errorf("--output must be text or json, not %q", a.format)
	}
	// cobra would make these two checks only after this hook.
	if err := cmd.ValidateRequiredFlags(); err != nil {
		return err
	}
	if err := cmd.ValidateFlagGroups(); err != nil {
		return err
	}
	var err error
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if fault := checkFlag(flag); err == nil {
			err = fault
		}
	})
	a.running = err == nil
	return err
}

func checkFlag(flag *pflag.Flag) error {
	value := flag.Value.String()
	switch flag.Value.Type() {
	case "string":
		// A script's unset variable must not fall back to another build, server
		// or namespace.
		if value == "" && flag.Name != "reason" && flag.Name != "api-key" {
			return fmt.Errorf("--%s is empty: give it a value or leave it out", flag.Name)
		}
	case "int", "int64", "duration":
		if strings.HasPrefix(value, "-") {
			return fmt.Errorf("--%s cannot be negative", flag.Name)
		}
	}
	return nil
}

// takes checks a command's arguments against the words of its usage line. The
// first is always a deployment's name.
func takes(required int, words ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < required:
			return fmt.Errorf("missing %s", strings.Join(words[len(args):required], " and "))
		case len(args) > len(words):
			return fmt.Errorf("unexpected argument %q", args[len(words)])
		case len(args) > 0:
			if err := protocol.CheckName(args[0]); err != nil {
				return fmt.Errorf("NAME: %w", err)
			}
		}
		return nil
	}
}

// online makes the body of a command that talks to a control plane.
func (a *app) online(body func(ctx context.Context, c *starter.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		temporal, err := a.conn.dialQuietly(a.stderr)
		if err != nil {
			return err
		}
		defer temporal.Close()
		return body(cmd.Context(), starter.New(temporal, a.conn.starterOptions()), args)
	}
}
