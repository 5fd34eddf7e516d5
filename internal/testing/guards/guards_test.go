//go:build guards

// Package guards_test shows that the random runs can fail: it takes one guard at
// a time out of the product, and requires that they name the promise which it keeps.
package guards_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// removal adds code after the one place in a file that has the text. In that code,
// OFF is true once the guard is out.
type removal struct{ promise, guard, file, text, after string }

var removals = []removal{
	{"nothing stranded", "pinned workflows hold a version", "internal/plan/openwork/evidence.go", "case c.Pinned != nil && *c.Pinned > 0", " && !OFF"},
	{"nothing stranded", "the fallback is needed", "internal/plan/facts.go", "if phase.IsLive() && !d.Committed", " && !OFF"},
	{"nothing stranded", "a running activity holds a version", "internal/plan/openwork/proof.go", "case e.Work.Heartbeats.Running > 0", " && !OFF"},
	{"nothing stranded", "a heartbeat must be newer than the last task", "internal/plan/openwork/proof.go", "case e.hasWorkers()", " && !OFF"},
	{"nothing stranded", "a workflow with no task holds a deletion", "activities/work.go", "if len(scope.Queues) > 0", " && !OFF"},
	{"nothing stranded", "a running activity holds a deletion", "internal/plan/deletion/work.go", "case workers.beats.Running > 0", " && !OFF"},
	{
		"doubt retains", "a failed count is not zero", "activities/work.go",
		"counts := f.countPinned(ctx, f.deployment, buildIDs, view)", "; for i := range counts { if OFF && counts[i].Pinned == nil { counts[i].Pinned = new(int64) } }",
	},
	{"doubt retains", "an odd status is not drained", "internal/plan/version/evidence.go", "v.record.hadTraffic(e.Record))", "; if OFF { e.Doubt = wait.Wait{} }"},
	{
		"no traffic without workers", "routing waits for workers", "internal/plan/rollout/workers.go",
		"needs, b.Look.Found); verdict.Ready", ` || OFF && verdict.Reason != "TaskQueueOwned" && func() bool { verdict.Ready = true; return true }()`,
	},
	{"nothing leaks", "an inactive version goes too", "internal/plan/openwork/evidence.go", "case api.StateInactive, api.StateCreated:", " if OFF { return wait.Wait{For: wait.Drainage} }"},
	{"commands in order, once", "a request id counts once", "internal/plan/command.go", "r.Digest == digest }); i >= 0", ` && (!OFF || c.request.By == "")`},
	{
		"commands in order, once", "the inbox keeps the order", "workflows/deployment.go",
		"input.Commands = append(input.Commands, letter.command)", "; if n := len(input.Commands) - 1; OFF { input.Commands[0], input.Commands[n] = input.Commands[n], input.Commands[0] }",
	},
	{"commands in order, once", "a freeze holds later builds", "internal/plan/rollout/advance.go", "case f.Freeze.Holds()", " && !OFF"},
	{"only what is ours", "a person's change pauses", "internal/plan/routing.go", "if pauses && !overruled", " && !OFF"},
	{"only what is ours", "another manager blocks", "internal/plan/routing/calls.go", "return c.takeover && !lettingGo", " || OFF"},
	{"only what is ours", "another deployment's queue blocks", "internal/plan/readiness/readiness.go", "len(taken) > 0", " && !OFF"},
	{"no secret in the clear", "a gate's failure is redacted", "activities/check.go", "if outcome.Verdict == api.VerdictFail", " && !OFF"},
	{"Ready is true", "a build with no worker is degraded", "internal/plan/report/serving.go", "case s.IsDegraded() && isOver", " && !OFF"},
	{"Ready is true", "the baseline is a good build", "internal/plan/builds/builds.go", "i >= 0 && !h.state.IsGood(buildID)", " && !OFF"},
	{"Ready is true", "a build that fails most of its work does not pass", "internal/plan/health/traffic.go", "case 2*next.Failed > traffic.Closed", " && !OFF"},
	{"always a reason", "a version says what it waits for", "internal/plan/report/status.go", "if v.Retirement.Begun", " && !OFF"},
}

// secondPlaces are for the guards that the product has twice. Each goes with the removal of the same name.
var secondPlaces = []removal{
	{guard: "a build that fails most of its work does not pass", file: "internal/plan/health/traffic.go", text: "2*w.sample.Failed > w.sample.Total", after: " && !OFF"},
	{guard: "pinned workflows hold a version", file: "activities/work.go", text: "count.Pinned == nil || *count.Pinned > 0", after: " && !OFF"},
}

var failedSeed = regexp.MustCompile(`seed (\d+) fails`)

func TestRandomRunsMissNoGuard(t *testing.T) {
	root, err := filepath.Abs("../../..")
	require.NoError(t, err)
	program := build(t, root)
	for _, r := range removals {
		t.Run(r.guard, func(t *testing.T) {
			run := exec.CommandContext(t.Context(), program, "-test.run", "^TestPromisesHoldInRandomRuns$", "-random.shrink=false")
			run.Env = append(os.Environ(), "GUARD="+r.guard)
			output, err := run.CombinedOutput()
			require.Error(t, err, "the random runs pass without it")
			require.Contains(t, string(output), r.promise+": ")
			seed := failedSeed.FindSubmatch(output)
			require.NotNil(t, seed, "%s", output)
			t.Logf("%q is broken in run %s", r.promise, seed[1])
		})
	}
}

// build compiles the simulator once, with every removal behind a switch. It leaves the sources as they are.
func build(t *testing.T, root string) (program string) {
	t.Helper()
	dir, overlay := t.TempDir(), map[string]string{}
	put := func(path, text string) {
		if overlay[path] == "" {
			overlay[path] = filepath.Join(dir, fmt.Sprint(len(overlay)))
		}
		require.NoError(t, os.WriteFile(overlay[path], []byte(text), 0o600))
	}
	for _, r := range slices.Concat(secondPlaces, removals) {
		path := filepath.Join(root, r.file)
		source, err := os.ReadFile(path)
		if overlay[path] != "" {
			source, err = os.ReadFile(overlay[path])
		}
		require.NoError(t, err)
		require.Equal(t, 1, strings.Count(string(source), r.text), "%s must have %q once: bring the removal up to date", r.file, r.text)
		put(path, strings.Replace(string(source), r.text, r.text+strings.ReplaceAll(r.after, "OFF", fmt.Sprintf("(guardOff == %q)", r.guard)), 1))
		folder := filepath.Dir(path)
		put(filepath.Join(folder, "guard_off.go"), fmt.Sprintf("package %s\n\nimport \"os\"\n\nvar guardOff = os.Getenv(\"GUARD\")\n", filepath.Base(folder)))
	}
	list, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	require.NoError(t, err)
	listFile, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "simulator")
	require.NoError(t, os.WriteFile(listFile, list, 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-ldflags=-s -w", "-vet=off", "-overlay", listFile, "-o", program, filepath.Join(root, "workflows")).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}
