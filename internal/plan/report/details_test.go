package report

import (
	"bytes"
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// markdownText is rich in what Markdown acts on.
var markdownText = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.SampledFrom([]string{
		"`", "``", " ", "\n", "\n\n", "*", "**", "_", "~~", "#", "- ", "1. ", "|", `\`, "<b>", "<!--", "&amp;", "![a](b)", "[a]", "(b)",
		"http://a.example", "www.a.example", "a@b.example", "word", ".", ":", "\x00", "\xff",
	})
	return "x" + strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
})

var htmlTag = regexp.MustCompile(`<[^>]*>`)

// rendered returns the tags other than those of code spans, and the text without
// the backticks and spaces that the spans rearrange.
func rendered(t require.TestingT, markdown string) (tags []string, text string) {
	var page bytes.Buffer
	require.NoError(t, goldmark.New(goldmark.WithExtensions(extension.GFM)).Convert([]byte(markdown), &page))
	bare := strings.NewReplacer("<code>", "", "</code>", "").Replace(page.String())
	return htmlTag.FindAllString(bare, -1), squeezed(html.UnescapeString(htmlTag.ReplaceAllString(bare, "")))
}

func squeezed(text string) string {
	return strings.NewReplacer("`", "", " ", "", "\n", "").Replace(text)
}

func statusSaying(s string) api.Status {
	return api.Status{
		Phase: api.PhaseRamping, Reason: api.ReasonHolding, Message: s, Warnings: []string{s}, Current: s, Ramping: s, Percent: 10,
		Gate:     &api.GateStatus{WorkflowID: s, Message: s},
		Health:   &api.HealthStatus{Message: s, Baseline: s, Examples: []string{s}, Findings: []api.Finding{{Message: "the " + s}}, Unproven: []string{"<b>*Refund*"}, UnprovenCount: 1},
		Rescue:   &api.RescueStatus{From: s, To: s, Message: s, Examples: []string{s}},
		Versions: []api.VersionStatus{{BuildID: s, WaitingFor: s, Marked: s, Validation: api.Validation{ErrorMessage: s, Note: s}}},
	}
}

func TestTextStaysTextInMarkdown(t *testing.T) {
	const marker = "MARKER"
	wantTags, wantText := rendered(t, Details(statusSaying(marker)))
	rapid.Check(t, func(t *rapid.T) {
		s := markdownText.Draw(t, "text")
		tags, text := rendered(t, Details(statusSaying(s)))
		if len(s) < 200 {
			require.Equal(t, wantTags, tags)
			require.Equal(t, strings.ReplaceAll(wantText, marker, squeezed(singleLine(s))), text)
		}
		tags, _ = rendered(t, Label(s))
		require.Equal(t, []string{"<p>", "</p>"}, tags)
	})
}

func TestDetailsOfARollout(t *testing.T) {
	at := time.Date(2030, 1, 7, 10, 0, 0, 0, time.UTC)
	require.Equal(t, strings.ReplaceAll(`**Ramping** (Holding) since 2030-01-07 10:00:00 UTC: 10% on v2, or 'tenure promote orders'.

- **Traffic:** ██░░░░░░░░░░░░░░░░░░ 10% to 'v2', the rest to unversioned workers
- **Steps:** **10% for 5m** → 50% then approval → 100%
- **Until:** 2030-01-07 10:05:00 UTC

**Versions** at revision 7, newest first

- Build 'v2': Ramping, 1 of 2 workers ready
- Build 'v0': Draining, 3 pinned
  - waiting since 2030-01-07 10:00:00 UTC for 3 pinned workflows to close
`, "'", "`"), Details(api.Status{
		Revision: 7, Phase: api.PhaseRamping, Reason: api.ReasonHolding, Since: at, Message: "10% on v2, or `tenure promote orders`.",
		Ramping: "v2", Percent: 10, Step: 1, Until: at.Add(5 * time.Minute),
		Steps: []api.Step{{Percent: 10, Hold: api.Duration(5 * time.Minute)}, {Percent: 50, Approve: true}},
		Versions: []api.VersionStatus{
			{BuildID: "v0", State: api.StateDraining, Managed: true, Pinned: new(int64(3)), WaitingFor: "3 pinned workflows to close", Since: at},
			{BuildID: "v2", State: api.StateRamping, Managed: true, Workers: &api.Workers{Desired: 2, Ready: 1}},
		},
	}))
}

func TestDetailsAndSummariesKeepToTemporalsLimits(t *testing.T) {
	var status api.Status
	for i := range 100 {
		status.Versions = append(status.Versions, api.VersionStatus{BuildID: fmt.Sprint("v", i), WaitingFor: strings.Repeat("* ", maxTextBytes/2)})
	}
	details := Details(status)
	require.Less(t, len(details), 20_000)
	require.Contains(t, details, "`v99`")
	require.Contains(t, details, "shows the rest")
	require.Less(t, len(JobSummary(&wire.Job{Kind: wire.SetRamp, Percent: 12.5, BuildID: strings.Repeat("`", 255)})), 400)
}

func TestJobSummaries(t *testing.T) {
	for want, job := range map[string]wire.Job{
		"12.5% to `v2`":                      {Kind: wire.SetRamp, BuildID: "v2", Percent: 12.5},
		"take the ramp away":                 {Kind: wire.SetRamp},
		"all traffic to unversioned workers": {Kind: wire.SetCurrent},
		"`v0` and 2 others":                  {Kind: wire.CountPinnedWorkflows, Count: []string{"v0", "v1", "v2"}},
		"`v1`":                               {Kind: wire.ScaleDown, BuildID: "v1"},
	} {
		require.Equal(t, want, JobSummary(&job))
	}
}
