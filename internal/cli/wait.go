package cli

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/starter"
)

// waitFlags say whether a command stays to see its outcome, and for how long.
type waitFlags struct {
	on      bool
	timeout time.Duration
}

func (f *waitFlags) add(cmd *cobra.Command, usage string) {
	cmd.Flags().BoolVar(&f.on, "wait", false, usage)
	f.addTimeout(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if f.timeout > 0 && !f.on {
			return badCall("--timeout bounds a wait: add --wait, or use --command-timeout to bound the answer")
		}
		return nil
	}
}

func (f *waitFlags) addTimeout(cmd *cobra.Command) {
	durationVar(cmd.Flags(), &f.timeout, "timeout", 0, "stop waiting after this long, and exit 4; 0 means no limit")
}

// goalDeleted is what `wait --for` takes besides the phases.
const goalDeleted = "Deleted"

var goals = []api.Phase{
	api.PhaseStarting, api.PhaseVerifying, api.PhaseRamping, api.PhaseAwaitingPromotion, api.PhaseBaking,
	api.PhasePaused, api.PhaseBlocked, api.PhaseReady, api.PhaseDegraded, api.PhaseFailed, api.PhaseDeleting, goalDeleted,
}

func goalWords() (words []string) {
	for _, goal := range goals {
		words = append(words, string(goal))
	}
	return words
}

func parseGoal(text string) (api.Phase, error) {
	for _, goal := range goals {
		if strings.EqualFold(text, string(goal)) {
			return goal, nil
		}
	}
	if text == "" {
		return "", nil
	}
	return "", badCall("--for %q is not a phase: use one of %s", text, strings.Join(goalWords(), ", "))
}

func (a *app) wait() *cobra.Command {
	var flags waitFlags
	var goal string
	cmd := &cobra.Command{
		Use:   "wait NAME",
		Short: "Wait for the rollout under way",
		Long: `Wait for the rollout under way, and print each event. If the rollout ends Ready
without reaching the phase in --for, the wait continues into the next rollout.`,
		Example: `  tenure wait orders --timeout 30m
  tenure wait orders --for Ramping`,
		Args: takes(1, "NAME"),
		RunE: a.online(func(ctx context.Context, c *starter.Client, args []string) error {
			phase, err := parseGoal(goal)
			if err != nil {
				return err
			}
			w := waiter{app: a, client: c, name: args[0], timeout: flags.timeout}
			if phase == goalDeleted {
				return w.deletion(ctx, "deleted")
			}
			return w.conclude(w.rollout(ctx, phase))
		}),
	}
	cmd.Flags().StringVar(&goal, "for", "", "wait for this `phase`, or for Deleted, which also holds for a name that never existed")
	flags.addTimeout(cmd)
	return cmd
}

// acknowledge prints a receipt as the result, unless a wait follows.
func (a *app) acknowledge(receipt api.Receipt, waitFollows bool) error {
	a.accepted[receipt.Name] = true
	if waitFollows {
		return nil
	}
	return a.result(receipt, func(out *stream) { printReceipt(out, receipt) })
}

// awaitAll waits for several rollouts at once, and prints their results in order.
func (a *app) awaitAll(ctx context.Context, c *starter.Client, receipts []api.Receipt, timeout time.Duration) error {
	waiters := make([]waiter, len(receipts))
	statuses := make([]api.Status, len(receipts))
	errs := make([]error, len(receipts))
	var wg sync.WaitGroup
	for i, receipt := range receipts {
		waiters[i] = waiter{app: a, client: c, name: receipt.Name, receipt: &receipt, timeout: timeout, named: len(receipts) > 1}
		wg.Go(func() { statuses[i], errs[i] = waiters[i].rollout(ctx, "") })
	}
	wg.Wait()
	for i, w := range waiters {
		errs[i] = w.conclude(statuses[i], errs[i])
	}
	return errors.Join(errs...)
}
