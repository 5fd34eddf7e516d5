package process

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/api"
)

const (
	patience = time.Minute
	tick     = 10 * time.Millisecond

	// Workers are shell scripts. Each begins by adding its pid to a file, which
	// is how the tests count workers without asking the provider. It then leaves
	// its copy, named by $COPY, for the spec's folder, where the tests watch it.
	preamble = "#!/bin/sh\necho $$ >> \"$PIDS\"; COPY=$PWD; cd \"${PIDS%/*}\"\n"
	idle     = "exec sleep 600"
	// obeysLate ignores SIGTERM until the file "go" exists.
	obeysLate = `trap 'echo term >> terms; stop=1' TERM; : > armed; until [ -n "$stop" ] && [ -e go ]; do sleep 0.05; done`
)

var (
	owner = provider.Owner{Namespace: "default", Deployment: "orders"}

	testLimits = limits{
		sweep: 100 * time.Millisecond, poll: 20 * time.Millisecond,
		readyAfter: 300 * time.Millisecond, stableAfter: time.Hour,
		minBackoff: 20 * time.Millisecond, maxBackoff: 200 * time.Millisecond,
		logBytes: defaultLimits.logBytes, folderBytes: defaultLimits.folderBytes, folderFiles: defaultLimits.folderFiles,
	}
)

// rig is a provider on folders of its own, and one version to run on it.
type rig struct {
	*Provider
	t      testing.TB
	opts   Options
	limits limits
	events *journal
	// dir is the spec's folder. It holds the program, ./worker.
	dir      string
	settings api.Process
	workload provider.Workload
}

func newRig(t testing.TB, script string, tune ...func(*rig)) *rig {
	t.Helper()
	r := &rig{t: t, limits: testLimits, events: &journal{}, dir: t.TempDir()}
	r.opts = Options{
		StateDir: filepath.Join(t.TempDir(), "state"), SecretsDir: t.TempDir(),
		TemporalAddress: rand.Text() + ".test:1", Logger: slog.New(slog.NewTextHandler(r.events, nil)),
	}
	r.settings = api.Process{
		Command: []string{"./worker"}, Dir: r.dir, Exclude: []string{"pids", "said"},
		Env: map[string]api.Text{"PIDS": {Literal: r.file("pids")}},
	}
	r.workload = provider.Workload{Version: provider.Version{Owner: owner, BuildID: "v1"}}
	r.build(script)
	for _, change := range tune {
		change(r)
	}
	t.Cleanup(r.killLeftovers)
	r.Provider = r.another()
	return r
}

// another opens a provider on the rig's folders.
func (r *rig) another() *Provider {
	r.t.Helper()
	p, err := open(r.opts, nil, r.limits)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { assert.NoError(r.t, p.Close()) })
	return p
}

// reopen restarts the control plane, with meanwhile happening while it is down.
func (r *rig) reopen(meanwhile ...func()) {
	r.t.Helper()
	require.NoError(r.t, r.Close())
	for _, happen := range meanwhile {
		happen()
	}
	r.Provider = r.another()
}

// killLeftovers goes by the marks, which hold even when a test has ruined the records.
func (r *rig) killLeftovers() {
	if r.Provider == nil {
		return
	}
	assert.Eventually(r.t, func() bool {
		all, err := listProcesses()
		left := false
		for _, p := range all {
			if m, ok := readMark(p.pid); ok && (m.Home == r.store.id || m.Server == r.opts.TemporalAddress) {
				_ = unix.Kill(p.pid, unix.SIGKILL)
				left = true
			}
		}
		return err == nil && !left
	}, patience, tick)
}

func (r *rig) file(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) stateFile(elements ...string) string {
	return r.store.path(folderName(r.workload.Version), elements...)
}

// build replaces the program, as a compiler does.
func (r *rig) build(script string) {
	require.NoError(r.t, os.WriteFile(r.file("new"), []byte(preamble+script+"\n"), 0o755))
	require.NoError(r.t, os.Rename(r.file("new"), r.file("worker")))
}

func (r *rig) write(path, content string) {
	require.NoError(r.t, os.WriteFile(path, []byte(content), 0o600))
}

func (r *rig) setSecret(name, value string) {
	r.settings.Env["TOKEN"] = api.Text{Secret: name}
	r.write(filepath.Join(r.opts.SecretsDir, name), value)
}

func (r *rig) setStopTimeout(d time.Duration) { r.settings.StopTimeout = new(api.Duration(d)) }

func (r *rig) raw() json.RawMessage {
	raw, err := json.Marshal(r.settings)
	require.NoError(r.t, err)
	return raw
}

// try sends the next write, and keeps its artifact as Tenure would.
func (r *rig) try(size provider.Size) error {
	r.workload.Serial++
	r.workload.Size, r.workload.Settings = size, r.raw()
	artifact, err := r.Ensure(r.t.Context(), r.workload)
	if err == nil {
		r.workload.Artifact = artifact
	}
	return err
}

func (r *rig) ensure(size provider.Size) {
	r.t.Helper()
	require.NoError(r.t, r.try(size))
}

// up brings the version to full size, and returns its workers' pids.
func (r *rig) up() []int {
	r.t.Helper()
	r.ensure(provider.Full)
	return r.steady()
}

// steady waits until the desired workers are ready and no other is left.
func (r *rig) steady() []int {
	r.t.Helper()
	want := max(1, r.settings.Replicas)
	var pids []int
	r.await("ready workers", func(c provider.Compute) bool {
		pids = r.living()
		return c.Desired == want && c.Ready == want && c.Running == want && len(pids) == want
	})
	return pids
}

func (r *rig) down() {
	r.t.Helper()
	r.ensure(provider.Zero)
	r.await("no workers", func(c provider.Compute) bool { return c.Running == 0 })
}

func (r *rig) observe() []provider.Compute {
	r.t.Helper()
	all, err := r.Observe(r.t.Context(), r.workload.Owner)
	require.NoError(r.t, err)
	return all
}

func (r *rig) compute() provider.Compute {
	r.t.Helper()
	all := r.observe()
	require.Len(r.t, all, 1)
	return all[0]
}

func (r *rig) await(what string, done func(provider.Compute) bool) provider.Compute {
	r.t.Helper()
	var c provider.Compute
	r.until(what, func() bool { c = r.compute(); return done(c) })
	return c
}

func (r *rig) awaitProblem(part string) string {
	r.t.Helper()
	return r.await("a problem with "+part, func(c provider.Compute) bool { return strings.Contains(c.Problem, part) }).Problem
}

func (r *rig) until(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(tick) {
		if time.Now().After(deadline) {
			record, _ := os.ReadFile(r.stateFile(recordFile))
			require.FailNow(r.t, "gave up waiting for "+what, "%s\n%s", record, r.events)
		}
	}
}

// lines waits until a file that workers write has n lines, and returns them all.
func (r *rig) lines(name string, n int) []string {
	r.t.Helper()
	var lines []string
	r.until(name, func() bool {
		data, _ := os.ReadFile(r.file(name))
		lines = strings.Split(string(data), "\n")
		lines = lines[:len(lines)-1]
		return len(lines) >= n
	})
	return lines
}

func (r *rig) awaitFile(name string) { r.until(name, func() bool { return exists(r.file(name)) }) }

func (r *rig) pidsIn(name string, n int) []int {
	r.t.Helper()
	var pids []int
	require.NoError(r.t, json.Unmarshal([]byte("["+strings.Join(r.lines(name, n), ",")+"]"), &pids))
	return pids
}

// started lists every worker that has ever run, and living those that still do.
func (r *rig) started() []int { return r.pidsIn("pids", 0) }

func (r *rig) living() []int {
	return slices.DeleteFunc(r.started(), func(pid int) bool { return !running(pid) })
}

func (r *rig) kill(pid int) {
	r.t.Helper()
	require.NoError(r.t, unix.Kill(pid, unix.SIGKILL))
	r.until("the process to end", func() bool { return !running(pid) })
}

func (r *rig) record() *record {
	r.t.Helper()
	rec, _, err := r.store.readRecord(filepath.Base(r.stateFile()))
	require.NoError(r.t, err)
	return rec
}

func (r *rig) editRecord(change func(*record)) {
	rec := r.record()
	change(rec)
	data, err := encode(*rec)
	require.NoError(r.t, err)
	r.write(r.stateFile(recordFile), string(data))
}

// look gives the version the look that the supervisor would, now. It stands
// in for waiting to see that nothing happens.
func (r *rig) look() {
	r.t.Helper()
	require.NoError(r.t, r.callFor(r.t.Context(), r.workload.Version, (*version).converge))
}

// watch returns the owners that Watch reports.
func (r *rig) watch(p *Provider) <-chan provider.Owner {
	heard := make(chan provider.Owner, 1000)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- p.Watch(ctx, func(o provider.Owner) { heard <- o }) }()
	r.t.Cleanup(func() { cancel(); <-done })
	return heard
}

func (r *rig) hear(heard <-chan provider.Owner, what string) provider.Owner {
	r.t.Helper()
	r.until("Watch to report "+what, func() bool { return len(heard) > 0 })
	return <-heard
}

func running(pid int) bool {
	p, found, _ := readProcess(pid)
	return found && !p.zombie
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// journal collects the provider's log.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(line)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (r *rig) validate(t *testing.T) error {
	_, err := r.Validate(t.Context(), r.workload.Version)
	return err
}
