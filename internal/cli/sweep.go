package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/plan/sweep"
	"github.com/tenure/tenure/internal/words"
	"github.com/tenure/tenure/starter"
)

type sweepFlags struct {
	sweep            api.Sweep
	olderThan, every api.Duration
	cron             string
	unschedule       bool
}

func (a *app) sweep() *cobra.Command {
	f := sweepFlags{olderThan: sweep.DefaultAge}
	cmd := &cobra.Command{
		Use:   "sweep --match GLOB",
		Short: "Delete leaked version records of deployments that nobody manages",
		Long: `Delete old Inactive, Created and Drained version records that have no poller,
compute config or pinned workflow. Deployments that Tenure or another manager
holds are skipped. The exit code is 1 if a pinned workflow turns up after a
deletion.

With --every or --cron, create or replace the pattern's Temporal Schedule
instead of sweeping now.`,
		Example: `  tenure sweep --match 'ci-*' --dry-run
  tenure sweep --match 'ci-*' --older-than 7d --every 6h
  tenure sweep --match 'ci-*' --unschedule`,
		Args: takes(0),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.sweep.Match, "match", "", "`pattern` of deployment names, with *, ? and [a-z]")
	flags.Var((*durationFlag)(&f.olderThan), "older-than", "delete only versions that have not changed for this long")
	flags.BoolVar(&f.sweep.DryRun, "dry-run", false, "only report what would be deleted")
	flags.Var((*durationFlag)(&f.every), "every", "schedule the sweep at this interval")
	flags.Lookup("every").DefValue = "0"
	flags.StringVar(&f.cron, "cron", "", "schedule the sweep by this cron `line`, in UTC")
	flags.BoolVar(&f.unschedule, "unschedule", false, "delete the pattern's Schedule")
	flags.StringVar(&f.sweep.Reason, "reason", "", "`text` that explains the sweep in the control plane's log")
	cobra.CheckErr(cmd.MarkFlagRequired("match"))
	cmd.MarkFlagsMutuallyExclusive("every", "cron", "unschedule")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "unschedule")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		f.sweep.OlderThan, f.sweep.By = &f.olderThan, a.conn.sender()
		return f.check(flags.Changed("every"))
	}
	cmd.RunE = a.online(func(ctx context.Context, c *starter.Client, _ []string) error {
		if f.unschedule || f.cron != "" || f.every > 0 {
			return a.sweepSilence(a.scheduleSweep(ctx, c, f))
		}
		return a.sweepSilence(a.sweepOnce(ctx, c, f.sweep))
	})
	return cmd
}

func (f *sweepFlags) check(hasEvery bool) error {
	if every := f.every.Value(); hasEvery && (every < time.Second || every%time.Second != 0) {
		return badCall("--every is %s: a Schedule takes whole seconds, and at least 1s", f.every)
	}
	err := f.sweep.Validate()
	for _, err := range errchain.Split(err) {
		if fault, ok := errors.AsType[*api.FieldError](err); ok {
			fault.Field = "--" + strings.NewReplacer("by", "identity", "olderThan", "older-than").Replace(fault.Field)
		}
	}
	return err
}

func (a *app) sweepOnce(ctx context.Context, c *starter.Client, sweep api.Sweep) error {
	ctx, _, release := stopSignals(ctx)
	defer release()
	defer context.AfterFunc(ctx, func() { a.stderr.line("Stopping, once the deletes that were sent are confirmed.") })()
	report, err := c.Sweep(ctx, sweep, func(report api.SweepReport) { a.stderr.line("So far: " + sweepTotals(report)) })
	if err != nil && len(report.Entries) == 0 {
		return err
	}
	return errors.Join(err, a.result(report, func(out *stream) { printSweep(out, report) }))
}

// sweepSchedule is the result of a command that keeps or deletes a Schedule.
type sweepSchedule struct {
	ID        string `json:"scheduleId"`
	Scheduled bool   `json:"scheduled"`
}

func (a *app) scheduleSweep(ctx context.Context, c *starter.Client, f sweepFlags) (err error) {
	result, does := sweepSchedule{Scheduled: !f.unschedule}, "sweeps"
	if f.sweep.DryRun {
		does = "makes a dry run"
	}
	switch {
	case f.unschedule:
		does = "is deleted"
		if result.ID, err = c.UnscheduleSweep(ctx, f.sweep.Match); errors.Is(err, starter.ErrNotFound) {
			return fmt.Errorf("%w: give the pattern exactly as 'temporal schedule list' shows it", err)
		}
	case f.cron != "":
		does += " at " + f.cron
		result.ID, err = c.ScheduleSweep(ctx, f.sweep, client.ScheduleSpec{CronExpressions: []string{f.cron}})
	default:
		does += " every " + f.every.String()
		result.ID, err = c.ScheduleSweep(ctx, f.sweep, client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: f.every.Value()}}})
	}
	if err != nil {
		return err
	}
	return a.result(result, func(out *stream) { out.paragraph("", fmt.Sprintf("Schedule %s %s", shellWord(result.ID), does)) })
}

// sweepSilence words an exit 5 without the advice on routing, which a sweep never changes.
func (a *app) sweepSilence(err error) error {
	silence, ok := errors.AsType[*starter.UnavailableError](err)
	if !ok {
		return err
	}
	return &exitError{exitNoAnswer, fmt.Sprintf("%v\n%s", err, a.whatToStart(silence))}
}

func printSweep(out *stream, report api.SweepReport) {
	rows := [][]string{{"DEPLOYMENT", "BUILD", "OUTCOME", "REASON"}}
	for _, e := range report.Entries {
		outcome := string(e.Outcome)
		if e.Outcome.NeedsAttention() {
			outcome = strings.ToUpper(outcome)
		}
		rows = append(rows, []string{e.Deployment, cmp.Or(e.BuildID, none), outcome, e.Reason})
	}
	if len(report.Entries) > 0 {
		out.table(rows)
		out.blank()
	}
	out.line(sweepTotals(report))
}

func sweepTotals(report api.SweepReport) string {
	deleted := "deleted"
	if report.DryRun {
		deleted = "would be deleted"
	}
	text := fmt.Sprintf("%s matched, %s %s, %d skipped", words.Count(report.Deployments, "deployment"), words.Count(report.Deleted, "version"), deleted, report.Skipped)
	if report.NeedAttention > 0 {
		text += fmt.Sprintf(", %d IN NEED OF ATTENTION", report.NeedAttention)
	}
	return text
}
