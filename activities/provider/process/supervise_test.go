package process

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tenure/tenure/activities/provider"
)

func TestWorkerLivesAndIsLoggedOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, "echo out; echo err >&2; read line || echo no input; : > said; "+idle)
	before := time.Now()
	pid := r.up()[0]
	assert.WithinRange(t, r.compute().ReadySince, before, time.Now())
	p, _, err := readProcess(pid)
	require.NoError(t, err)
	assert.Equal(t, []int{pid, pid}, []int{p.group, p.session}, "a worker leads its own session")

	r.awaitFile("said")
	r.ensure(provider.Full)
	r.down()
	require.NoError(t, r.Remove(t.Context(), r.workload.Version))
	log, err := os.ReadFile(r.stateFile(logsDir, "worker-0.log"))
	require.NoError(t, err)
	assert.Equal(t, "out\nerr\nno input\n", string(log))
	require.NoError(t, r.Discard(t.Context(), r.workload.Version))
	assert.NoDirExists(t, r.stateFile())

	assert.Equal(t, []int{pid}, r.started())
	assert.Equal(t, []string{
		`"worker started"`, `"worker ready"`, `"worker stopping"`, `"worker stopped"`, `"compute removed"`, `"program and logs discarded"`,
	}, regexp.MustCompile(`"[a-z ]+"`).FindAllString(r.events.String(), -1))
}

func TestWorkerIsNotReadyAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, idle, func(r *rig) { r.limits.readyAfter = time.Hour })
	r.ensure(provider.Full)
	assert.Equal(t, provider.Compute{BuildID: "v1", Full: 1, Desired: 1, Running: 1}, r.compute())
}

func TestCrashLoopKeepsOneProblemUntilReady(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[ -e mended ] && `+idle+`; echo "pid $$: no database" >&2; exit 3`, func(r *rig) { r.limits.readyAfter = 5 * time.Second })
	r.ensure(provider.Full)
	problem := r.awaitProblem("no database")
	assert.Regexp(t, `^exit status 3: pid \d+: no database$`, problem)
	r.await("more crashes", func(c provider.Compute) bool {
		assert.Equal(t, problem, c.Problem, "a pid in the output is no new cause")
		return len(r.started()) >= 4
	})
	require.ErrorContains(t, r.validate(t), "keeps failing: "+problem)

	r.write(r.file("mended"), "")
	r.await("a ready worker", func(c provider.Compute) bool {
		assert.Equal(t, c.Ready == 0, c.Problem != "")
		return c.Ready == 1
	})
	assert.NoError(t, r.validate(t))
}

func TestOneCrashIsNoCrashLoopAndIsBackedOff(t *testing.T) {
	t.Parallel()
	r := newRig(t, idle, func(r *rig) { r.limits.minBackoff, r.limits.maxBackoff = time.Hour, time.Hour })
	r.kill(r.up()[0])
	assert.Equal(t, "signal: killed", r.awaitProblem("signal"))
	r.ensure(provider.Full)
	assert.Equal(t, provider.Compute{BuildID: "v1", Full: 1, Desired: 1, Problem: "signal: killed"}, r.compute())
	require.NoError(t, r.validate(t))
	require.ErrorContains(t, r.Remove(t.Context(), r.workload.Version), "still has workers", "one is due to start")

	r.workload.Restarts++
	r.up()
}

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	t.Parallel()
	for crashes, want := range map[int]time.Duration{1: 250 * time.Millisecond, 2: 500 * time.Millisecond, 7: 16 * time.Second, 8: 30 * time.Second, 1 << 30: 30 * time.Second} {
		assert.Equal(t, want, defaultLimits.backoff(crashes), "after %d crashes", crashes)
	}
}

func TestStableRunForgetsCrashes(t *testing.T) {
	t.Parallel()
	r := newRig(t, idle)
	r.kill(r.up()[0])
	r.steady()
	assert.Equal(t, 1, r.record().Replicas[0].Crashes)
	r.limits.stableAfter = 0
	r.reopen()
	r.look()
	assert.Zero(t, r.record().Replicas[0].Crashes)
}

func TestProblemQuotesOnlyTheLastRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[ -e ran ] && exit 4; : > ran; echo first run; exit 0`)
	r.ensure(provider.Full)
	assert.Equal(t, "exit status 4", r.awaitProblem("status 4"))
}

func TestCrashTakesTheWorkersChildrenWithIt(t *testing.T) {
	t.Parallel()
	// The child has no mark: only its group says whose it is.
	r := newRig(t, `env -i /bin/sh -c 'trap "" TERM; echo $$ >> children; exec sleep 600' 3<&- & `+idle)
	pid := r.up()[0]
	child := r.pidsIn("children", 1)[0]
	r.kill(pid)
	r.pidsIn("pids", 2)
	assert.False(t, running(child), "the replacement starts only once the group is gone")
	r.pidsIn("children", 2)
	r.setStopTimeout(time.Millisecond)
	r.down()
}

func TestStopIsGracefulAndWaitsForTheWholeGroup(t *testing.T) {
	t.Parallel()
	r := newRig(t, `env -i /bin/sh child 3<&- & `+idle)
	r.write(r.file("child"), obeysLate)
	r.setStopTimeout(time.Hour)
	pid := r.up()[0]
	r.awaitFile("armed")
	r.ensure(provider.Zero)
	r.lines("terms", 1)
	r.until("the leader to end", func() bool { return !running(pid) })
	r.reopen()
	r.look()
	assert.Equal(t, provider.Compute{BuildID: "v1", Full: 1, Running: 1}, r.compute())

	r.write(r.file("go"), "")
	r.await("the group to end", func(c provider.Compute) bool { return c.Running == 0 })
	assert.Len(t, r.lines("terms", 1), 1)
	assert.NotContains(t, r.events.String(), "killed")
}

func TestStopTimeoutKills(t *testing.T) {
	t.Parallel()
	r := newRig(t, obeysLate)
	r.setStopTimeout(time.Hour)
	pid := r.up()[0]
	r.awaitFile("armed")
	r.ensure(provider.Zero)
	r.lines("terms", 1)
	assert.WithinDuration(t, time.Now().Add(time.Hour), r.record().Replicas[0].Worker.KillAt, 10*time.Minute)
	r.reopen(func() { r.editRecord(func(rec *record) { rec.Replicas[0].Worker.KillAt = time.Now() }) })
	r.until("the supervisor to kill it unasked", func() bool { return !running(pid) })
}

func TestSuspendedWorkerStopsGracefully(t *testing.T) {
	t.Parallel()
	r := newRig(t, obeysLate)
	r.setStopTimeout(time.Hour)
	pid := r.up()[0]
	r.awaitFile("armed")
	r.write(r.file("go"), "")
	require.NoError(t, unix.Kill(pid, unix.SIGSTOP))
	r.down()
	assert.FileExists(t, r.file("terms"))
}

func TestReplicasScaleInPlace(t *testing.T) {
	t.Parallel()
	r := newRig(t, idle)
	first := r.up()
	r.settings.Replicas = 3
	r.setStopTimeout(time.Minute)
	assert.Subset(t, r.up(), first)
	r.settings.Replicas = 1
	assert.Equal(t, first, r.up())
	assert.Len(t, r.started(), 3)
}

func TestRestartReplacesOneAtATime(t *testing.T) {
	t.Parallel()
	r := newRig(t, idle)
	r.settings.Replicas = 3
	old := r.up()
	r.workload.Restarts++
	r.ensure(provider.Full)
	r.until("new workers", func() bool {
		// Observe would not wait for the lock, and then counts too few as ready.
		var c provider.Compute
		require.NoError(t, r.callFor(t.Context(), r.workload.Version, func(v *version) error { c = v.compute(); return nil }))
		assert.Equal(t, 3, c.Ready)
		assert.LessOrEqual(t, c.Running, 4)
		return c.Running == 3 && len(r.started()) == 6
	})
	for _, pid := range old {
		assert.False(t, running(pid))
	}
}

func TestRestartThatFailsKeepsTheOldWorker(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[ -e broken ] && exit 1; `+idle)
	old := r.up()
	r.write(r.file("broken"), "")
	r.limits.readyAfter = time.Hour
	r.reopen()
	r.workload.Restarts++
	r.ensure(provider.Full)
	r.pidsIn("pids", 4)
	assert.Equal(t, "exit status 1", r.compute().Problem)
	assert.Equal(t, 1, r.compute().Ready)
	assert.True(t, running(old[0]))
}

func TestLogsAreBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, `head -c 5000 /dev/zero; echo end; until [ -e go ]; do sleep 0.05; done; echo after; `+idle, func(r *rig) { r.limits.logBytes = 1000 })
	r.up()
	path := r.stateFile(logsDir, "worker-0.log")
	read := func(path string) string { data, _ := os.ReadFile(path); return string(data) }
	r.until("the log to be trimmed", func() bool { return exists(path+".1") && len(read(path)) <= 1000 })
	assert.Len(t, read(path+".1"), 1000)
	r.write(r.file("go"), "")
	r.until("more output", func() bool { return strings.HasSuffix(read(path), "after\n") })
	assert.Less(t, len(read(path)), 1100, "the worker writes at the new end, leaving no hole")
}

func TestWatch(t *testing.T) {
	t.Parallel()
	// With no sweep and no Observe, only a child's exit and the agenda can wake the supervisor.
	r := newRig(t, idle, func(r *rig) { r.limits.sweep = time.Hour })
	heard := r.watch(r.Provider)
	r.ensure(provider.Full)
	assert.Equal(t, owner, r.hear(heard, "a ready worker"))
	assert.Equal(t, 1, r.compute().Ready)

	r.kill(r.pidsIn("pids", 1)[0])
	r.hear(heard, "the crash")
	r.until("the replacement", func() bool { return r.record().Replicas[0].ready() })

	heard = r.watch(r.Provider)
	r.until("the second watcher", func() bool {
		r.watchers.mu.Lock()
		defer r.watchers.mu.Unlock()
		return len(r.watchers.boxes) == 2
	})
	r.ensure(provider.Zero)
	r.until("the last worker's end", func() bool { r.hear(heard, "a stop"); return len(r.record().Replicas) == 0 })
}

func TestCorruptRecordIsReportedOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, idle)
	r.up()
	r.reopen()
	heard := r.watch(r.Provider)
	r.write(r.stateFile(recordFile), "{")
	r.hear(heard, "the corrupt record")

	// The supervisor sweeps several times while another worker gets ready.
	r.workload.Deployment = "other"
	r.ensure(provider.Full)
	assert.Equal(t, r.workload.Owner, r.hear(heard, "the other owner"))
	assert.Equal(t, 1, strings.Count(r.events.String(), "cannot supervise"))
}

func TestWatchIsSilentWhileNothingHappens(t *testing.T) {
	t.Parallel()
	r := newRig(t, idle)
	r.up()
	r.reopen()
	heard := r.watch(r.Provider)
	stored, err := os.Stat(r.stateFile(recordFile))
	require.NoError(t, err)
	r.look()

	// Another owner's event shows that all before it has been delivered.
	other := r.workload
	other.Deployment = "other"
	_, err = r.Ensure(t.Context(), other)
	require.NoError(t, err)
	assert.Equal(t, other.Owner, r.hear(heard, "the other owner"))
	now, err := os.Stat(r.stateFile(recordFile))
	require.NoError(t, err)
	assert.True(t, os.SameFile(stored, now), "an idle version's record is not written")
}

func TestClosedProviderDoesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, idle)
	pids := r.up()
	require.NoError(t, r.Close())
	require.ErrorIs(t, r.try(provider.Zero), errClosed)
	_, err := r.Observe(t.Context(), owner)
	require.ErrorIs(t, err, errClosed)
	require.ErrorIs(t, r.Watch(t.Context(), func(provider.Owner) {}), errClosed)
	assert.Equal(t, pids, r.living())
}

func TestShutdownStopsWorkersUntilTheNextOpen(t *testing.T) {
	t.Parallel()
	r := newRig(t, obeysLate)
	r.setStopTimeout(time.Hour)
	r.up()
	r.awaitFile("armed")
	r.write(r.file("go"), "")
	require.NoError(t, r.Shutdown(t.Context()))
	assert.Empty(t, r.living())
	assert.Len(t, r.lines("terms", 1), 1)

	r.reopen()
	assert.Empty(t, r.compute().Problem)
	r.steady()
	assert.Len(t, r.started(), 2)
}

func TestShutdownKillsWhenItsContextEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t, obeysLate)
	r.setStopTimeout(time.Hour)
	r.up()
	r.awaitFile("armed")
	require.NoError(t, os.RemoveAll(r.stateFile()), "even a worker with no record is stopped")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error)
	go func() { done <- r.Shutdown(ctx) }()
	r.lines("terms", 1)
	cancel()
	require.NoError(t, <-done)
	assert.Empty(t, r.living())
}

// BenchmarkIdleVersion is what the supervisor spends on one version each sweep.
func BenchmarkIdleVersion(b *testing.B) {
	r := newRig(b, idle, func(r *rig) { r.limits.sweep = time.Hour })
	r.up()
	folder := folderName(r.workload.Version)
	for b.Loop() {
		require.NoError(b, r.visit(folder))
	}
}
