package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/terminal"
	"github.com/tenure/tenure/internal/words"
)

const (
	none = "-"
	// noAnswer stands for the phase of a deployment whose control plane is silent.
	noAnswer = "(no answer)"
)

func printStatus(out *stream, status api.Status, now time.Time) {
	out.field("Name", status.Name)
	if status.Phase == "" {
		out.field("Phase", noAnswer)
	} else {
		out.field("Phase", fmt.Sprintf("%s (%s) %s", status.Phase, status.Reason, since(now, status.Since)))
	}
	out.field("Message", status.Message)
	for _, warning := range status.Warnings {
		out.field("Warning", warning)
	}
	if status.Phase != "" {
		out.field("Revision", strconv.FormatInt(status.Revision, 10))
		out.field("Target", cmp.Or(status.Target, none))
	}
	out.field("Current", cmp.Or(status.Current, "none (unversioned workers)"))
	out.field("Ramping", ramp(status.Summary()))
	printProgress(out, status, now)
	printTypes(out, status)
	if len(status.Versions) > 0 {
		out.blank()
		printVersions(out, status, now)
	}
}

func printVersions(out *stream, status api.Status, now time.Time) {
	rows := [][]string{{"BUILD", "STATE", "PROVIDER", "WORKERS", "PINNED", "PROBE"}}
	for _, v := range status.Versions {
		provider, workers, pinned := cmp.Or(v.Provider, none), none, none
		if !v.Managed && status.Phase != "" {
			provider = "unmanaged"
		}
		switch {
		case v.Workers != nil:
			workers = workerCount(*v.Workers, v.Asleep)
		case v.OnDemand:
			workers = "on demand"
		}
		if v.Pinned != nil {
			pinned = strconv.FormatInt(*v.Pinned, 10)
		}
		rows = append(rows, []string{v.BuildID, string(v.State), provider, workers, pinned, probeResult(v.Validation, now)})
	}
	lines := terminal.Align(rows)
	out.line(lines[0])
	for i, v := range status.Versions {
		out.line(lines[i+1])
		if v.WaitingFor != "" {
			out.paragraph("  ", "waiting for "+v.WaitingFor+"\n"+since(now, v.Since))
		}
		if v.Sizing != "" {
			out.paragraph("  size: ", whySize(v.Saved, v.Sizing))
		}
		for _, pool := range v.Pools {
			out.paragraph("  pool "+pool.Name+": ", strings.TrimSuffix(workerCount(pool.Workers, pool.Asleep)+", "+whySize(pool.Saved, pool.Sizing), ", "))
		}
		if v.Marked != "" {
			out.paragraph("  marked: ", v.Marked)
		}
		if v.Validation.ErrorMessage != "" {
			out.paragraph("  probe: ", v.Validation.ErrorMessage)
		}
		if v.Validation.Note != "" {
			out.paragraph("  note: ", v.Validation.Note)
		}
	}
}

func workerCount(workers api.Workers, isAsleep bool) string {
	if isAsleep {
		return "asleep"
	}
	return fmt.Sprintf("%d/%d", workers.Ready, workers.Desired)
}

func whySize(saved int, sizing string) string {
	if saved > 0 {
		return words.Count(saved, "worker") + " saved: " + sizing
	}
	return sizing
}

func probeResult(v api.Validation, now time.Time) string {
	switch {
	case v.ErrorMessage != "" && v.Inconclusive:
		return "unknown " + age(now, v.LastCheckTime) + " ago"
	case v.ErrorMessage != "":
		return "failed " + age(now, v.LastCheckTime) + " ago"
	case v.LastCheckTime.IsZero():
		return none
	default:
		return "ok " + age(now, v.LastCheckTime) + " ago"
	}
}

var fleetColumns = []string{"NAME", "PHASE", "FOR", "TARGET", "CURRENT", "RAMPING", "VERSIONS", "WARNINGS"}

func printFleet(out *stream, fleet []api.Summary, now time.Time) {
	rows := [][]string{fleetColumns}
	for _, s := range fleet {
		rows = append(rows, fleetRow(s, now))
	}
	out.lines(strings.Join(terminal.Align(rows), "\n"))
}

func fleetRow(s api.Summary, now time.Time) []string {
	phase, lasted, versions, warnings := noAnswer, none, none, none
	if s.Phase != "" {
		phase, lasted, versions, warnings = string(s.Phase), age(now, s.Since), strconv.Itoa(s.VersionCount), strconv.Itoa(s.WarningCount)
	}
	return []string{s.Name, phase, lasted, cmp.Or(s.Target, none), cmp.Or(s.Current, none), ramp(s), versions, warnings}
}

func ramp(s api.Summary) string {
	if s.Ramping == "" && s.Percent == 0 {
		return none
	}
	return fmt.Sprintf("%s at %g%%", cmp.Or(s.Ramping, "unversioned"), s.Percent)
}

func since(now, t time.Time) string {
	return fmt.Sprintf("since %s, %s ago", stamp(t), age(now, t))
}

func printHistory(out *stream, events []api.Event) {
	rows := [][]string{{"TIME (UTC)", "REV", "EVENT", "MESSAGE"}}
	for _, e := range events {
		rows = append(rows, []string{e.Time.UTC().Format(time.DateTime), strconv.FormatInt(e.Revision, 10), eventWord(e), eventText(e)})
	}
	out.table(rows)
}

// printEvent prints one step of a wait. name is empty if only one deployment
// is awaited.
func printEvent(out *stream, name string, e api.Event) {
	label := e.Time.UTC().Format(time.TimeOnly) + "  "
	if name != "" {
		label += name + "  "
	}
	out.paragraph(fmt.Sprintf("%s%-10s  ", label, eventWord(e)), eventText(e))
}

func eventWord(e api.Event) string {
	if e.Kind == api.EventProgress && e.Phase != "" {
		return string(e.Phase)
	}
	return string(e.Kind)
}

func eventText(e api.Event) string {
	text := e.Message
	if e.Command != "" {
		text = string(e.Command) + ": " + text
	}
	switch by, reason := terminal.OneLine(e.By), terminal.OneLine(e.Reason); {
	case by != "" && reason != "":
		return fmt.Sprintf("%s (by %s: %s)", text, by, reason)
	case by != "":
		return fmt.Sprintf("%s (by %s)", text, by)
	case reason != "":
		return fmt.Sprintf("%s (%s)", text, reason)
	default:
		return text
	}
}

func printReceipt(out *stream, r api.Receipt) {
	state := "revision"
	if !r.Changed {
		state = "still revision"
	}
	out.paragraph("", fmt.Sprintf("%s: %s (%s %d)", r.Name, r.Message, state, r.Revision))
}

func printOutcome(out *stream, status api.Status) {
	out.paragraph("", fmt.Sprintf("%s: %s: %s", status.Name, status.Phase, status.Message))
}

func printPreview(out *stream, preview api.Preview) {
	if preview.Refusal != nil {
		out.paragraph("", preview.Name+" (dry run): would be refused")
	} else {
		out.paragraph("", preview.Name+" (dry run): "+preview.Message)
	}
	for _, warning := range preview.Warnings {
		out.paragraph("  ", "warning: "+warning)
	}
	for _, change := range preview.Changes {
		switch {
		case len(change.From) == 0:
			out.line(fmt.Sprintf("  + %s: %s", change.Field, change.To))
		case len(change.To) == 0:
			out.line(fmt.Sprintf("  - %s: %s", change.Field, change.From))
		default:
			out.line(fmt.Sprintf("  ~ %s: %s -> %s", change.Field, change.From, change.To))
		}
	}
}
