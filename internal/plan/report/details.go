package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/words"
)

const (
	// maxDetailsBytes keeps the details under Temporal's limit of 20,000 bytes.
	maxDetailsBytes = 16 << 10
	trafficCells    = 20
)

// Details renders a status as Markdown for the Web UI. It gives moments and not
// ages, since it is rendered only when something happens.
func Details(s api.Status) string {
	var page detailsPage
	page.add("**%s** (%s) since %s: %s", s.Phase, s.Reason, moment(s.Since), prose(s.Message))
	page.add("")
	page.add("- **Traffic:** %s", trafficDetails(s))
	page.addProgress(s)
	for _, warning := range s.Warnings {
		page.add("- **Warning:** %s", prose(warning))
	}
	page.add("")
	page.add("**Versions** at revision %d, newest first", s.Revision)
	page.add("")
	for i := len(s.Versions) - 1; i >= 0 && !page.full; i-- {
		page.addVersion(s.Versions[i])
	}
	return page.String()
}

// detailsPage takes lines until it is full.
type detailsPage struct {
	strings.Builder
	full bool
}

func (p *detailsPage) add(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	switch {
	case p.full:
	case p.Len()+len(line) > maxDetailsBytes:
		p.full = true
		p.WriteString("\n`tenure status` shows the rest.\n")
	default:
		p.WriteString(line + "\n")
	}
}

func trafficDetails(s api.Status) string {
	name := func(buildID string) string { return buildName(literal(buildID)) }
	if s.Ramping == "" && s.Percent == 0 {
		return "all to " + name(s.Current)
	}
	filled := min(max(int(s.Percent*trafficCells/100), 0), trafficCells)
	bar := strings.Repeat("█", filled) + strings.Repeat("░", trafficCells-filled)
	return fmt.Sprintf("%s %s to %s, the rest to %s", bar, percent(s.Percent), name(s.Ramping), name(s.Current))
}

func (p *detailsPage) addProgress(s api.Status) {
	if len(s.Steps) > 0 {
		p.add("- **Steps:** %s", stepDetails(s))
	}
	if !s.Until.IsZero() {
		p.add("- **Until:** %s", moment(s.Until))
	}
	if r := s.Replay; r != nil {
		p.add("- **Replay:** %s", Because(string(r.Verdict), prose(r.Message)))
	}
	if g := s.Gate; g != nil {
		p.add("- **Gate:** %s (workflow %s)", Because(string(g.Verdict), prose(g.Message)), literal(g.WorkflowID))
	}
	if h := s.Health; h != nil {
		p.add("- **Health:** %s", Because(string(h.Verdict), prose(h.Message)))
		for _, f := range h.Findings {
			if f.Message != h.Message {
				p.add("  - %s: %s", f.Measure, Because(string(f.Verdict), prose(f.Message)))
			}
		}
		p.addExamples(h.Examples)
		if h.UnprovenCount > 0 {
			p.add("- **Unproven:** %s", prose(Unproven(h.Unproven, h.UnprovenCount)))
		}
	}
	if r := s.Rescue; r != nil {
		p.add("- **Rescue:** %s", Because(string(r.Verdict), prose(r.Message)))
		p.add("  - %s from %s to %s: %d found, %d rescued, %d failed", r.Mode, literal(r.From), literal(r.To), r.Found, r.Rescued, r.Failed)
		p.addExamples(r.Examples)
	}
}

func (p *detailsPage) addExamples(workflowIDs []string) {
	for _, id := range workflowIDs {
		p.add("  - such as %s", literal(id))
	}
}

// stepDetails has the present step in bold.
func stepDetails(s api.Status) string {
	var words []string
	for i, step := range s.Steps {
		text := percent(step.Percent)
		if step.Hold > 0 {
			text += " for " + step.Hold.String()
		}
		if step.Approve {
			text += " then approval"
		}
		if i+1 == s.Step {
			text = "**" + text + "**"
		}
		words = append(words, text)
	}
	return strings.Join(append(words, "100%"), " → ")
}

func (p *detailsPage) addVersion(v api.VersionStatus) {
	facts := []string{string(v.State)}
	if !v.Managed {
		facts = append(facts, "unmanaged")
	}
	if v.Workers != nil {
		facts = append(facts, fmt.Sprintf("%d of %s ready", v.Workers.Ready, words.Count(v.Workers.Desired, "worker")))
	}
	if v.OnDemand {
		facts = append(facts, "workers on demand")
	}
	if v.Pinned != nil {
		facts = append(facts, fmt.Sprintf("%d pinned", *v.Pinned))
	}
	p.add("- Build %s: %s", literal(v.BuildID), strings.Join(facts, ", "))
	if v.WaitingFor != "" {
		p.add("  - waiting since %s for %s", moment(v.Since), prose(v.WaitingFor))
	}
	if v.Marked != "" {
		p.add("  - marked: %s", prose(v.Marked))
	}
	if v.Validation.ErrorMessage != "" {
		p.add("  - last probe: %s", prose(v.Validation.ErrorMessage))
	}
	if v.Validation.Note != "" {
		p.add("  - note: %s", prose(v.Validation.Note))
	}
}

func moment(at time.Time) string { return at.UTC().Format(time.DateTime) + " UTC" }

// SweepDetails renders a sweep's counts as Markdown for the Web UI.
func SweepDetails(r api.SweepReport) string {
	deleted := "deleted"
	if r.DryRun {
		deleted = "would be deleted"
	}
	return fmt.Sprintf("%s matched, %s %s, %d skipped, %d in need of attention. The query `report` gives each with its reason.",
		words.Count(r.Deployments, "deployment"), words.Count(r.Deleted, "version"), deleted, r.Skipped, r.NeedAttention)
}
