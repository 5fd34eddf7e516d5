package cli

import "github.com/spf13/cobra"

// helpTopics explain what holds for many commands. docs/cli.md has their text too.
func helpTopics() []*cobra.Command {
	return []*cobra.Command{{
		Use:   "waiting",
		Short: "When a wait ends",
		Long: `A wait for a rollout succeeds at Ready or AwaitingPromotion. It continues
through Paused, Blocked, Degraded and Baking, and says why. Ending a wait never
ends the rollout. A command that has --wait takes --timeout only with it.`,
	}, {
		Use:   "exit-codes",
		Short: "What each exit code means",
		Long: `  0  The command succeeded.
  1  The operation failed or was refused, the deployment was not found, or the
     end of the awaited rollout is no longer in its history.
  2  The spec or the command line is wrong, or the namespace does not exist.
  3  A later apply, a higher sequence or a deletion superseded the rollout.
  4  The wait timed out. The rollout continues.
  5  Temporal or the control plane did not answer.

If the deployments of one apply end differently, the exit code is the first of
5, 2, 1, 4 and 3 that occurred.`,
	}, {
		Use:   "no-answer",
		Short: "What to do when Temporal or the control plane does not answer",
		Long: `A command keeps trying for 15s, or for --command-timeout. The loss of a control
plane replica can take longer. The command then says what did not answer, what
to start, and how to change routing through Temporal itself.

A command that was already sent may still take effect for another 45s, and is
refused after that. If your clock is a minute behind Temporal's, every command
is refused as expired.

While only the control plane is down, 'tenure status NAME' shows Temporal's own
routing and exits 5.`,
	}}
}
