//go:build temporalcli

// These stories need the temporal CLI, which TENURE_TEST_TEMPORAL names.

package stories

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan"
	"github.com/tenure/tenure/internal/protocol"
)

// reader follows a page of the manual, with nothing but a shell and the temporal CLI.
type reader struct {
	*story
	lines, unread []string
	// updates has the reader send each signal as an update, as the page says one can.
	updates bool
}

var temporalLine = regexp.MustCompile(`(?m)^temporal (?:.*\\\n)*.*`)

// pageParts returns the page's part on commands, and its part on sweeps and Schedules.
func pageParts(t *testing.T) (commands, schedules string) {
	text, err := os.ReadFile("../../../docs/temporal-cli.md")
	require.NoError(t, err)
	commands, schedules, found := strings.Cut(string(text), "\n## Sweeps\n")
	require.True(t, found, "the page has no heading Sweeps")
	return commands, schedules
}

func follow(t *testing.T, text string) *reader {
	require.NotEmpty(t, os.Getenv("TENURE_TEST_TEMPORAL"), "TENURE_TEST_TEMPORAL must name the temporal CLI")
	lines := temporalLine.FindAllString(text, -1)
	return &reader{story: begin(t), lines: lines, unread: slices.Clone(lines)}
}

// line returns the page's one line that matches the pattern.
func (r *reader) line(pattern string) string {
	r.t.Helper()
	found := slices.DeleteFunc(slices.Clone(r.lines), func(line string) bool { return !regexp.MustCompile(pattern).MatchString(line) })
	require.Len(r.t, found, 1, "lines that match %s", pattern)
	r.unread = slices.DeleteFunc(r.unread, func(line string) bool { return line == found[0] })
	return found[0]
}

func (r *reader) shell(line string) *program {
	r.t.Helper()
	if r.updates {
		line = strings.Replace(line, "workflow signal ", "workflow update execute ", 1)
	}
	line = strings.NewReplacer("orders.json", "orders.json", "orders", r.name, "-t tenure", "-t "+r.planeQueue()).Replace(line)
	fmt.Fprintln(&r.diary, line)
	p, err := startProgram(r.dir, []string{
		"TEMPORAL_ADDRESS=" + r.address, "TEMPORAL_NAMESPACE=" + r.namespace, "CLI=" + os.Getenv("TENURE_TEST_TEMPORAL"),
	}, "sh", "-c", `cd && temporal() { exec "$CLI" "$@"; } && `+line)
	require.NoError(r.t, err)
	r.t.Cleanup(p.kill)
	return p
}

// run runs the line that matches, with any further flags, and returns its output.
func (r *reader) run(pattern string, flags ...string) string {
	r.t.Helper()
	return r.awaitExit(0, r.shell(r.line(pattern)+" "+strings.Join(flags, " "))).stdout.String()
}

func answer[T any](r *reader, query string) T {
	r.t.Helper()
	var out struct{ QueryResult []T }
	require.NoError(r.t, json.Unmarshal([]byte(r.run("--name "+query, "-o json")), &out))
	require.Len(r.t, out.QueryResult, 1)
	return out.QueryResult[0]
}

func (r *reader) writeSpec(build, rollout string) string {
	r.t.Helper()
	command, err := json.Marshal(append([]string{workerBinary}, r.workerFlags(r.queue)...))
	require.NoError(r.t, err)
	text := fmt.Sprintf(`{"name": %q, "buildId": %q, "taskQueues": [%q], "compute": {"process": {"command": %s, "dir": %q}}, "rollout": %s}`,
		r.name, build, r.queue, command, r.dir, rollout)
	r.write("orders.json", text, 0o600)
	return text
}

func (r *reader) reach(phase api.Phase, routing string) {
	r.t.Helper()
	r.awaitStatus(string(phase)+" at "+routing, func(status api.Status) bool {
		now := status.Current
		if status.Ramping != "" {
			now += fmt.Sprintf(", %v%% to %s", status.Percent, status.Ramping)
		}
		return status.Phase == phase && now == routing
	})
	r.requireRouting(routing)
}

func TestWholeLifeThroughTheTemporalCLIBySignal(t *testing.T) {
	commands, _ := pageParts(t)
	r := follow(t, commands)
	r.line("execute-update-with-start")
	r.wholeLife("signal-with-start")
}

func TestWholeLifeThroughTheTemporalCLIByUpdate(t *testing.T) {
	commands, _ := pageParts(t)
	r := follow(t, commands)
	r.updates = true
	r.line("signal-with-start")
	r.wholeLife("execute-update-with-start")
}

func (r *reader) wholeLife(create string) {
	t := r.t
	for _, command := range plan.Commands() {
		require.Contains(t, strings.Join(r.lines, "\n"), "--name "+string(command), "the page lacks a command")
	}
	r.writeSpec("v1", `{"bake": "0s"}`)
	r.run(create)
	r.reach(api.PhaseReady, "v1")
	r.steerV2()
	r.maintain()

	require.Equal(t, "v1", answer[api.Status](r, "status").Current)
	require.Equal(t, "v1", answer[api.Spec](r, "spec").BuildID)
	require.NotEmpty(t, answer[api.Progress](r, "progress").Events)
	require.Contains(t, r.run("workflow metadata"), "**Ready**")
	r.await("the list", func() error {
		list := r.run("workflow list", "-o json")
		return expect(strings.Contains(list, protocol.WorkflowID(r.name)), "it is %s", list)
	})
	refusals := slices.DeleteFunc(answer[[]api.Event](r, "history"), func(e api.Event) bool { return e.Kind != api.EventRefused })
	require.Len(t, refusals, 2, "only what was sent to be refused")

	r.run("orphan")
	r.awaitCompletion(protocol.WorkflowID(r.name))
	r.write("adopt.json", `{"spec": `+r.writeSpec("v1", "{}")+`}`, 0o600)
	r.run("workflow start")
	r.run("--name adopt")
	r.reach(api.PhaseReady, "v1")
	r.run("--name delete$")
	r.endLateCounts()
	require.Nil(t, r.deployment())
	r.awaitWorkers("*", 0)
	require.Empty(t, r.unread)
}

func (r *reader) steerV2() {
	r.writeSpec("v2", `{"bake": "0s", "steps": [{"percent": 10, "approve": true}, {"percent": 50, "approve": true}]}`)
	require.Contains(r.t, answer[api.Preview](r, "preview").Message, "rolling out v2")
	r.run("--name apply")
	r.reach(api.PhaseAwaitingPromotion, "v1, 10% to v2")

	// Each is accepted only after the one before.
	r.run("--name pause$")
	r.run("--name resume", "--input null")
	r.run("ifTarget", `--input '"an extra argument"'`)
	r.reach(api.PhasePaused, "v1, 10% to v2")
	r.run("--name resume", "--input {}")
	r.reach(api.PhaseAwaitingPromotion, "v1, 10% to v2")
	r.refuse(`promote --input '{"ful": true}'`, "ful")
	r.refuse("retire", "buildId: is required")

	r.run("--name promote$")
	r.reach(api.PhaseAwaitingPromotion, "v1, 50% to v2")
	r.run("--name abort")
	r.reach(api.PhaseFailed, "v1")
	r.run("--name retry")
	r.reach(api.PhaseAwaitingPromotion, "v1, 10% to v2")
	r.run(`"full"`)
	r.reach(api.PhaseReady, "v2")

	order := r.open("v2")
	r.run("--name rollback")
	r.reach(api.PhaseReady, "v1")
	r.run("--name rescue")
	r.awaitStatus("the rescue", func(status api.Status) bool { return status.Rescue != nil && status.Rescue.Rescued == 1 })
	require.Equal(r.t, "v1", r.finish(order))
}

func (r *reader) refuse(command, why string) {
	r.t.Helper()
	p := r.shell("temporal workflow signal -w tenure/orders --name " + command)
	if r.updates {
		require.Contains(r.t, r.awaitExit(1, p).stderr.String(), why)
		return
	}
	r.awaitExit(0, p)
	events := answer[[]api.Event](r, "history")
	require.True(r.t, slices.ContainsFunc(events, func(e api.Event) bool { return e.Kind == api.EventRefused && strings.Contains(e.Message, why) }), events)
}

func (r *reader) maintain() {
	r.awaitExit(0, r.shell("temporal worker deployment manager-identity set --deployment-name orders --manager-identity other --yes"))
	r.run("--name probe")
	r.awaitReason(api.ReasonOtherManager)
	r.run("--name takeover")
	r.reach(api.PhaseReady, "v1")

	r.run("--name wake")
	r.run("--name restart")
	r.await("a new worker", func() error { return expect(len(r.starts("v1")) == 2, "v1 has had %d", len(r.starts("v1"))) })
	r.run("--name set-compute-provider")
	r.awaitStatus("v3", func(status api.Status) bool { return versionIn(status, "v3").Provider == api.ProviderExternal })
	r.run("--name retire")
	r.awaitRetired("v3")
}

func TestSchedulesThroughTheTemporalCLI(t *testing.T) {
	_, schedules := pageParts(t)
	r := follow(t, schedules)
	r.writeSpec("v1", `{"bake": "0s"}`)
	r.run("create -s apply")
	r.run("trigger")
	r.reach(api.PhaseReady, "v1")
	r.await("a sweep to see the deployment", func() error {
		report := r.run("workflow execute")
		return expect(strings.Contains(report, "Tenure manages it"), "it reports %s", report)
	})
	r.run("create -s sweep")
	r.awaitExit(0, r.shell("temporal schedule trigger -s sweep-orders"))
	require.NoError(t, r.outcomeOf(r.scheduledRuns("sweep-"+r.name, 1)[0], nil))
	for _, id := range []string{"sweep-orders", "apply-orders"} {
		r.awaitExit(0, r.shell("temporal schedule delete -s "+id))
	}
	require.Empty(t, r.unread)
}
