package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/terminal"
	"github.com/tenure/tenure/internal/words"
)

// stepsAround is how many steps are spelled out on each side of the present one.
const stepsAround = 3

// printProgress prints the parts of a status that only a rollout or a rescue has.
func printProgress(out *stream, status api.Status, now time.Time) {
	if len(status.Steps) > 0 {
		out.field("Steps", stepLine(status))
	}
	if !status.Until.IsZero() {
		out.field("Left", fmt.Sprintf("%s, until %s", span(status.Until.Sub(now)), stamp(status.Until)))
	}
	if replay := status.Replay; replay != nil {
		out.field("Replay", verdictLine(replay.Verdict, "Running", replay.Message))
	}
	if gate := status.Gate; gate != nil {
		out.field("Gate", fmt.Sprintf("%s (workflow %s)", verdictLine(gate.Verdict, "Running", gate.Message), gate.WorkflowID))
	}
	if status.Health != nil {
		printHealth(out, *status.Health, now)
	}
	if r := status.Rescue; r != nil {
		kind := string(r.Mode)
		if r.DryRun {
			kind = "dry run of a " + kind
		}
		out.field("Rescue", verdictLine(r.Verdict, "Running", r.Message))
		out.field("", fmt.Sprintf("%s from %s to %s: %d found, %d rescued, %d failed", kind, r.From, r.To, r.Found, r.Rescued, r.Failed))
		printExamples(out, r.Examples)
	}
}

// stepLine has the present step in brackets.
func stepLine(status api.Status) string {
	var words []string
	for _, step := range status.Steps {
		word := fmt.Sprintf("%g%%", step.Percent)
		if step.Hold > 0 {
			word += " for " + step.Hold.String()
		}
		if step.Approve {
			word += " then approval"
		}
		words = append(words, word)
	}
	words = append(words, "100%")
	present := min(status.Step, len(words)) - 1
	if present < 0 && status.Current == status.Target {
		present = len(words) - 1
	}
	if present >= 0 {
		words[present] = "[" + words[present] + "]"
	}
	if after := present + stepsAround + 1; len(words)-after > 2 {
		words = append(words[:after], fmt.Sprintf("%d more", len(words)-after-1), words[len(words)-1])
	}
	if before := present - stepsAround; before > 1 {
		words = append([]string{fmt.Sprintf("%d earlier", before)}, words[before:]...)
	}
	return strings.Join(words, " > ")
}

// verdictLine takes the word for a verdict that is not known.
func verdictLine(verdict api.Verdict, unknown, message string) string {
	word := string(verdict)
	if verdict == api.VerdictUnknown {
		word = unknown
	}
	if message == "" {
		return word
	}
	return word + ": " + message
}

func printHealth(out *stream, health api.HealthStatus, now time.Time) {
	text := verdictLine(health.Verdict, "Unknown", health.Message)
	if !health.LastCheckTime.IsZero() {
		text += fmt.Sprintf(" (%s ago)", age(now, health.LastCheckTime))
	}
	out.field("Health", text)
	hasFailed := health.Verdict == api.VerdictFail
	for _, finding := range health.Findings {
		// The first line has said the gravest, and the table has the counts of each type. Beside a failure, the rest would only confuse.
		if finding.Message != health.Message && (finding.Type == "" || finding.Verdict != api.VerdictPass) && (!hasFailed || finding.New == nil) {
			out.field("", fmt.Sprintf("%s: %s", finding.Measure, verdictLine(finding.Verdict, "Unknown", finding.Message)))
		}
	}
	printExamples(out, health.Examples)
	if unproven := report.Unproven(health.Unproven, health.UnprovenCount); !health.ProbationUntil.IsZero() {
		out.field("Unproven", fmt.Sprintf("%s, on probation until %s", unproven, stamp(health.ProbationUntil)))
	} else if health.UnprovenCount > 0 && !hasFailed {
		out.field("Unproven", unproven)
	}
}

// printTypes prints how each workflow type fares on the target and on its baseline.
func printTypes(out *stream, status api.Status) {
	health := status.Health
	if health == nil || len(health.Types) == 0 {
		return
	}
	out.blank()
	rows := [][]string{{"TYPE", "VERDICT", "ON " + status.Target, "ON " + cmp.Or(health.Baseline, "unversioned")}}
	for _, t := range health.Types {
		rows = append(rows, []string{typeCell(t.Type), string(t.Verdict), typeCounts(t.New), typeCounts(t.Baseline)})
	}
	lines := terminal.Align(rows)
	out.line(lines[0])
	for i, t := range health.Types {
		out.line(lines[i+1])
		if t.Message != "" && !slices.ContainsFunc(health.Findings, func(f api.Finding) bool { return f.Message == t.Message }) {
			out.paragraph("  ", t.Message)
		}
		if len(t.Examples) > 0 {
			out.paragraph("  such as ", strings.Join(t.Examples, ", "))
		}
	}
}

// typeCell quotes a name that a terminal would not show as it is, and cuts one that would leave no room for the counts.
func typeCell(name string) string {
	const widest = 60
	name = words.Legible(name)
	if lines := terminal.Fold(name, widest); len(lines) > 1 {
		return lines[0] + "…"
	}
	return name
}

func typeCounts(c api.TypeCounts) string {
	if c.Total == 0 {
		return none
	}
	text := fmt.Sprintf("%d/%d done", c.Finished, c.Total)
	if c.UsualTime > 0 {
		text += " in " + report.Roughly(time.Duration(c.UsualTime))
	}
	for i, n := range []int64{c.Failed, c.Late, c.Stuck} {
		if n > 0 {
			text += fmt.Sprintf(", %d %s", n, []string{"failed", "late", "stuck"}[i])
		}
	}
	return text
}

func printExamples(out *stream, workflowIDs []string) {
	if len(workflowIDs) > 0 {
		out.field("", "such as "+strings.Join(workflowIDs, ", "))
	}
}
