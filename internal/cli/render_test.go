package cli

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/starter"
)

var now = time.Date(2026, 1, 5, 10, 5, 0, 0, time.UTC)

var ramping = api.Status{
	Name: "orders", Revision: 7, Phase: api.PhaseRamping, Reason: api.ReasonHolding, Since: now.Add(-3 * time.Minute),
	Message:  "step 1 of 2: 12.5% on v2 until 10:07:00 UTC; `tenure promote orders` ends the step early",
	Warnings: []string{"v1 has traffic and fails validation"},
	Target:   "v2", Current: "v1", Ramping: "v2", Percent: 12.5,
	Versions: []api.VersionStatus{
		{BuildID: "by-hand", State: api.StateInactive},
		{
			BuildID: "v0", State: api.StateDraining, Managed: true, Provider: "process", Workers: &api.Workers{Desired: 2, Ready: 2},
			Pinned: new(int64(3)), WaitingFor: "3 pinned workflows to close", Since: now.Add(-25 * time.Hour), Marked: "was rolled back",
			Validation: api.Validation{LastCheckTime: now.Add(-5 * time.Minute)},
		},
		{
			BuildID: "v1", State: api.StateCurrent, Managed: true, Provider: "process", Workers: &api.Workers{Desired: 2, Ready: 1},
			Validation: api.Validation{ErrorMessage: "exit status 1; last output:\n\x1b[31mpanic\x1b[0m: no database", LastCheckTime: now},
		},
	},
}

func printed(width int, render func(*stream)) string {
	var out strings.Builder
	render(&stream{w: &out, width: width})
	return out.String()
}

func TestStatusAt80Columns(t *testing.T) {
	assert.Equal(t, `Name      orders
Phase     Ramping (Holding) since 2026-01-05 10:02:00 UTC, 3m ago
Message   step 1 of 2: 12.5% on v2 until 10:07:00 UTC; `+"`tenure promote orders`"+`
          ends the step early
Warning   v1 has traffic and fails validation
Revision  7
Target    v2
Current   v1
Ramping   v2 at 12.5%

BUILD    STATE     PROVIDER   WORKERS  PINNED  PROBE
by-hand  Inactive  unmanaged  -        -       -
v0       Draining  process    2/2      3       ok 5m ago
  waiting for 3 pinned workflows to close
  since 2026-01-04 09:05:00 UTC, 25h ago
  marked: was rolled back
v1       Current   process    1/2      -       failed 0s ago
  probe: exit status 1; last output:
         panic: no database
`, printed(80, func(out *stream) { printStatus(out, ramping, now) }))

	assert.Contains(t, printed(0, func(out *stream) { printStatus(out, ramping, now) }), ramping.Message, "off a terminal nothing is wrapped")
}

func TestFleet(t *testing.T) {
	fleet := []api.Summary{{Name: "billing", Current: "v9", Percent: 5}, ramping.Summary()}
	assert.Equal(t, `NAME     PHASE        FOR  TARGET  CURRENT  RAMPING            VERSIONS  WARNINGS
billing  (no answer)  -    -       v9       unversioned at 5%  -         -
orders   Ramping      3m   v2      v1       v2 at 12.5%        3         1
`, printed(0, func(out *stream) { printFleet(out, fleet, now) }))
}

func TestHistorySaysWhoAndWhy(t *testing.T) {
	events := []api.Event{
		{Time: now, Revision: 7, Kind: api.EventAccepted, Command: api.CommandPause, Message: "paused", By: "ada@host", Reason: "slow\npages"},
		{Time: now, Revision: 7, Kind: api.EventProgress, Phase: api.PhasePaused, Message: "one\ntwo"},
	}
	assert.Equal(t, `TIME (UTC)           REV  EVENT     MESSAGE
2026-01-05 10:05:00  7    Accepted  pause: paused (by ada@host: slow pages)
2026-01-05 10:05:00  7    Paused    one
                                    two
`, printed(0, func(out *stream) { printHistory(out, events) }))
}

// hostileText is rich in what terminals and shells act on.
var hostileText = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.SampledFrom([]string{"\x1b", "[2J", "[31m", "\r", "\n", "\t", "\a", "\x00", "\x7f", "\u009b", "\x9b", "\u202e", "\u2028", " ", "'", `"`, `\`, "$(x)", "`", "*", "~", "=", "é", "word"})
	return strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
})

func assertHarmless(t require.TestingT, output string) {
	assert.NotContains(t, output, "\x9b")
	for _, r := range output {
		require.True(t, r == '\n' || unicode.IsPrint(r), "%q in %q", r, output)
	}
}

func TestNoTextSteersTheTerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := hostileText.Draw(t, "text")
		status := api.Status{
			Name: s, Phase: api.Phase(s), Reason: api.Reason(s), Message: s, Warnings: []string{s}, Target: s, Current: s, Ramping: s,
			Versions: []api.VersionStatus{{BuildID: s, State: api.VersionState(s), Provider: s, Marked: s, WaitingFor: s, Validation: api.Validation{ErrorMessage: s, Note: s}}},
			Gate:     &api.GateStatus{WorkflowID: s, Verdict: api.Verdict(s), Message: s},
			Health: &api.HealthStatus{
				Message: s, Baseline: s, Examples: []string{s}, Findings: []api.Finding{{Measure: api.Measure(s), Message: s + s}},
				Types: []api.TypeStatus{{Type: s, Verdict: api.Verdict(s), Message: s, Examples: []string{s}}}, Unproven: []string{s}, UnprovenCount: 1,
			},
			Rescue: &api.RescueStatus{From: s, To: s, Message: s, Examples: []string{s}},
		}
		event := api.Event{Kind: api.EventKind(s), Command: api.Command(s), Message: s, By: s, Reason: s}
		assertHarmless(t, printed(rapid.IntRange(0, 100).Draw(t, "width"), func(out *stream) {
			printStatus(out, status, now)
			printLiveStatus(out, status, now)
			printFleet(out, []api.Summary{status.Summary()}, now)
			printSweep(out, api.SweepReport{Entries: []api.SweepEntry{{Deployment: s, BuildID: s, Outcome: api.SweepOutcome(s), Reason: s}}})
			printOutcome(out, status)
			printHistory(out, []api.Event{event})
			printEvent(out, s, event)
			printReceipt(out, api.Receipt{Name: s, Message: s})
			printPreview(out, api.Preview{Name: s, Message: s, Changes: []api.FieldChange{{Field: s, From: []byte(s), To: []byte(s)}}})
			a := &app{stderr: out}
			a.root()
			a.report(errors.Join(errors.New(s), &starter.UnavailableError{Name: s, Cause: starter.NoControlPlane, TaskQueue: s}))
		}))
	})
}

func TestJSONKeepsTextWholeAndHarmless(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := api.Event{Message: strings.ToValidUTF8(hostileText.Draw(t, "text"), "")}
		output := printed(0, func(out *stream) { require.NoError(t, out.json(want)) })
		assertHarmless(t, output)
		var got api.Event
		require.NoError(t, json.Unmarshal([]byte(output), &got))
		assert.Equal(t, want, got)
	})
}

func TestAShellReadsAQuotedWordBack(t *testing.T) {
	for _, word := range []string{"", "orders/eu", "two words", "it's", `"$HOME" $(id) * ~ \ ; #`, "`id`", "é"} {
		got, err := exec.Command("sh", "-c", "printf '<%s>' "+shellWord(word)).Output()
		require.NoError(t, err)
		assert.Equal(t, "<"+word+">", string(got))
	}
}

func TestSilenceIsExplained(t *testing.T) {
	for name, tc := range map[string]struct {
		err  starter.UnavailableError
		want []string
	}{
		"on another task queue": {
			starter.UnavailableError{Name: "orders", Cause: starter.NoControlPlane, TaskQueue: "east coast", LastPoll: now, MayLandUntil: now.Add(time.Minute)},
			[]string{
				`no control plane polls task queue "east coast"`, "the last poll was at 2026-01-05 10:05:00 UTC", `not on "tenure"`,
				"--task-queue 'east coast'", "may still land until 2026-01-05 10:06:00 UTC",
			},
		},
		"polled during the wait": {
			starter.UnavailableError{Name: "orders", Cause: starter.NoControlPlane, TaskQueue: "tenure", LastPoll: time.Now()},
			[]string{`the control plane on task queue "tenure" in namespace "default" did not answer in time`, "--command-timeout allows it longer"},
		},
		"failing": {
			starter.UnavailableError{Name: "orders", Cause: starter.WorkflowFailing, TaskQueue: "tenure", Err: errors.New("panic")},
			[]string{"keeps failing the deployment's workflow task: panic", "temporal workflow show --workflow-id tenure/orders"},
		},
	} {
		output := printed(0, func(out *stream) {
			a := &app{stderr: out}
			a.root()
			assert.Equal(t, exitNoAnswer, a.report(&tc.err))
		})
		for _, want := range tc.want {
			assert.Contains(t, output, want, name)
		}
	}
}
