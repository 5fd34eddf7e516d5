package cli

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/starter"
)

func midRollout() api.Status {
	status := ramping
	status.Warnings, status.Versions = nil, []api.VersionStatus{ramping.Versions[1], {
		BuildID: "v2", State: api.StateRamping, Managed: true, Provider: "lambda", OnDemand: true,
		Validation: api.Validation{LastCheckTime: now, Note: "the server cannot validate"},
	}}
	status.Steps = []api.Step{{Percent: 12.5, Hold: api.Duration(5 * time.Minute)}, {Percent: 50, Approve: true}}
	status.Step, status.Until = 1, now.Add(108*time.Second)
	status.Gate = &api.GateStatus{WorkflowID: "smoke-7", Verdict: api.VerdictPass}
	status.Health = &api.HealthStatus{
		Verdict: api.VerdictPass, Message: "no worse than v1", Baseline: "v1", Examples: []string{"order-9"}, LastCheckTime: now.Add(-4 * time.Second),
		Findings: []api.Finding{
			{Measure: api.MeasureWorkflows, Type: "Sale", Verdict: api.VerdictPass, Message: "which the table says too"},
			{Measure: api.MeasureActivities, Message: "no worse than v1", New: &api.Sample{}},
			{Measure: api.MeasureCheck, Verdict: api.VerdictPass, Message: "latency is 0.2"},
		},
		Types: []api.TypeStatus{
			{
				Type: "Refund", Verdict: api.VerdictNotEnoughEvidence, Message: "usually takes 5s on v2, against 20ms on v1", Examples: []string{"refund-3"},
				New: api.TypeCounts{Total: 3, Finished: 1, Late: 1, Stuck: 1, UsualTime: api.Duration(5 * time.Second)},
			},
			{
				Type: "Sale", Verdict: api.VerdictPass, New: api.TypeCounts{Total: 41, Finished: 39, Failed: 1},
				Baseline: api.TypeCounts{Total: 310, Finished: 301, Failed: 9},
			},
		},
		Unproven: []string{"Refund"}, UnprovenCount: 1,
	}
	return status
}

func TestLiveViewFitsASmallScreen(t *testing.T) {
	t.Setenv("LC_ALL", "C.UTF-8")
	assert.Equal(t, `orders  Ramping (Holding) for 3m0s                                    revision 7
step 1 of 2: 12.5% on v2 until 10:07:00 UTC; `+"`tenure promote orders`"+` ends the
  step early

Traffic   ████░░░░░░░░░░░░░░░░░░░░░░░░░░  v2 12.5%, v1 87.5%
Steps     [12.5% for 5m] > 50% then approval > 100%
Left      1m48s, until 2026-01-05 10:06:48 UTC
Gate      Pass (workflow smoke-7)
Health    Pass: no worse than v1 (4s ago)
          check: Pass: latency is 0.2
          such as order-9
Unproven  "Refund"

BUILD  STATE     PROVIDER  WORKERS    PINNED  PROBE
v2     Ramping   lambda    on demand  -       ok 0s ago
  note: the server cannot validate
v0     Draining  process   2/2        3       ok 5m ago
  waiting for 3 pinned workflows to close
  since 2026-01-04 09:05:00 UTC, 25h ago
  marked: was rolled back

TYPE    VERDICT            ON v2                            ON v1
Refund  NotEnoughEvidence  1/3 done in 5s, 1 late, 1 stuck  -
  usually takes 5s on v2, against 20ms on v1
  such as refund-3
Sale    Pass               39/41 done, 1 failed             301/310 done, 9 failed
`, printed(80, func(out *stream) { printLiveStatus(out, midRollout(), now) }))
}

func TestPlainStatusHasTheProgressToo(t *testing.T) {
	status := midRollout()
	status.Rescue = &api.RescueStatus{From: "v0", To: "v1", Mode: api.RescueMove, Found: 3, Rescued: 1, Verdict: api.VerdictUnknown, Message: "moving"}
	text := printed(0, func(out *stream) { printStatus(out, status, now) })
	for _, want := range []string{"Steps ", "Left ", "Gate ", "Health ", "Unproven ", "\nTYPE ", "note: ", "Rescue    Running: moving\n          move from v0 to v1: 3 found, 1 rescued, 0 failed\n"} {
		assert.Contains(t, text, want)
	}
}

func TestTrafficBar(t *testing.T) {
	for want, status := range map[string]api.Status{
		"..............................  v1 0%, unversioned 100%": {Target: "v1"},
		"##############################  v1 100%":                 {Target: "v1", Current: "v1"},
		"#.............................  v2 0.1%, v1 99.9%":       {Target: "v2", Current: "v1", Ramping: "v2", Percent: 0.1},
		"#############################.  v2 99.9%, v1 0.1%":       {Target: "v2", Current: "v1", Ramping: "v2", Percent: 99.9},
		"###############...............  unversioned 50%, v1 50%": {Target: "v1", Current: "v1", Percent: 50},
	} {
		assert.Equal(t, want, trafficBar(status, false))
	}
}

func TestManyStepsAreShownAroundThePresentOne(t *testing.T) {
	status := api.Status{Target: "v2", Current: "v1"}
	for i := range 50 {
		status.Steps = append(status.Steps, api.Step{Percent: float32(i + 1)})
	}
	for step, want := range map[int]string{
		0:  "1% > 2% > 3% > 47 more > 100%",
		20: "16 earlier > 17% > 18% > 19% > [20%] > 21% > 22% > 23% > 27 more > 100%",
		50: "46 earlier > 47% > 48% > 49% > [50%] > 100%",
	} {
		status.Step = step
		assert.Equal(t, want, stepLine(status))
	}
	status.Step, status.Current = 0, "v2"
	assert.Equal(t, "47 earlier > 48% > 49% > 50% > [100%]", stepLine(status))
}

func TestAFrameNeverScrollsTheTerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		page := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"\n", "word ", "注文", "e\u0301", strings.Repeat("x", 90)})).Draw(t, "page"), "")
		width, height := rapid.IntRange(2, 100).Draw(t, "width"), rapid.IntRange(2, 30).Draw(t, "height")
		drawn := strings.NewReplacer(cursorHome, "", eraseLine, "", eraseBelow, "").Replace(frame(page, width, height))
		rows := strings.Split(drawn, "\n")
		require.LessOrEqual(t, len(rows), height)
		for _, row := range rows {
			require.LessOrEqual(t, len([]rune(row))+strings.Count(row, "注")+strings.Count(row, "文")-strings.Count(row, "\u0301"), width)
		}
		if len(rows) < height {
			require.Equal(t, strings.ReplaceAll(page, "\n", ""), strings.Join(rows, ""), "what fits is all there")
		}
	})
}

func TestWatchPrintsChangesAndRedrawsOnlyATerminal(t *testing.T) {
	for width, want := range map[int]string{
		0:  "a\n---\nb\n",
		80: frame("live a", 80, 0) + frame("live a", 80, 0) + frame("live b", 80, 0),
	} {
		synctest.Test(t, func(t *testing.T) {
			answers := []string{"a", "a", "b"}
			v := view[string]{
				read: func(context.Context) (*string, error) {
					if len(answers) == 0 {
						return nil, starter.ErrNotFound
					}
					defer func() { answers = answers[1:] }()
					return &answers[0], nil
				},
				plain: func(out *stream, s string, _ time.Time) { out.line(s) },
				live:  func(out *stream, s string, _ time.Time) { out.line("live " + s) },
			}
			assert.Equal(t, want, printed(width, func(out *stream) {
				assert.NoError(t, v.show(t.Context(), &app{stdout: out, stderr: newStream(io.Discard), format: formatText}, true))
			}))
		})
	}
}
