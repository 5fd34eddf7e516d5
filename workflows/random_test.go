package workflows_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/activities/provider/secrets"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan"
)

const usualRuns = 300

var (
	randomRuns = flag.Int("random.runs", usualRuns, "how many random runs to play")
	randomSeed = flag.Int("random.seed", 1, "the seed of the first random run, or 0 for a fresh one; each further run has the next")
	goesOn     = flag.Bool("random.keep-going", false, "go on after a random run that fails")
	shrinks    = flag.Bool("random.shrink", true, "shrink the script of a random run that fails")
)

// TestPromisesHoldInRandomRuns plays scripts that mix commands, work, people and
// faults, and checks the promises after each step. Then the faults stop, and the
// deployment must come to rest with nothing stranded or leaked, and fall silent.
func TestPromisesHoldInRandomRuns(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte(theSecret), 0o600))
	first := cmp.Or(*randomSeed, 1+rand.IntN(1<<40))
	// It must not be made inside a bubble.
	activityContext()
	// The heap is small and the garbage much.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))

	var (
		mu       sync.Mutex
		next     atomic.Int64
		shards   sync.WaitGroup
		seen     = map[string]int{}
		failures = map[int]string{}
	)
	for range runtime.GOMAXPROCS(0) {
		shards.Go(func() {
			for n := int(next.Add(1)); n <= *randomRuns; n = int(next.Add(1)) {
				seed := first + n - 1
				own, failure := playAlone(t, scripts.Example(seed), secrets.Dir(dir))
				mu.Lock()
				seen["runs"]++
				for what, count := range own {
					if what != "steps" && what != "activities" {
						count = 1
					}
					seen[what] += count
				}
				if failure != "" {
					failures[seed] = failure
					t.Logf("seed %d: %s", seed, cmp.Or(brokenLine.FindString(failure), "fails"))
					if !*goesOn {
						next.Store(int64(*randomRuns))
					}
				}
				if seen["runs"]%500 == 0 {
					t.Logf("%d runs so far", seen["runs"])
				}
				mu.Unlock()
			}
		})
	}
	shards.Wait()
	t.Logf("%d runs of %d steps and %d activities in all, from seed %d", seen["runs"], seen["steps"], seen["activities"], first)
	if len(failures) == 0 {
		checkCoverage(t, seen)
		return
	}
	seed := slices.Min(slices.Collect(maps.Keys(failures)))
	t.Logf("seed %d fails. To play it again: make soak RUNS=1 SEED=%[1]d", seed)
	if *shrinks {
		shrink(t, seed, secrets.Dir(dir))
	}
	t.Fatalf("%#v\n%s", scripts.Example(seed), failures[seed])
}

var promiseName = regexp.MustCompile(`nothing stranded|doubt retains|no traffic without workers|nothing leaks|` +
	`commands in order, once|only what is ours|no secret in the clear|always a reason|Ready is true`)

var brokenLine = regexp.MustCompile(`(` + promiseName.String() + `).*`)

// shrink has rapid draw the script again, and find the least of it that fails.
func shrink(t *testing.T, seed int, dir secrets.Dir) {
	t.Helper()
	for key, value := range map[string]string{"rapid.seed": strconv.Itoa(seed), "rapid.checks": "1", "rapid.nofailfile": "true"} {
		require.NoError(t, flag.Set(key, value))
	}
	rapid.Check(t, func(rt *rapid.T) {
		if _, failure := playAlone(t, scripts.Draw(rt, "script"), dir); failure != "" {
			rt.Log(failure)
			rt.Fatalf("broken: %s", promiseName.FindString(failure))
		}
	})
}

// playAlone plays a script in a bubble, where an activity that backs off does
// not wait for the wall clock. It returns what happened, and what went wrong.
func playAlone(t *testing.T, sc script, dir secrets.Dir) (seen map[string]int, failure string) {
	t.Helper()
	seen, run := map[string]int{}, &verdict{}
	synctest.Test(t, func(*testing.T) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			defer func() { run.cleanUp() }()
			play(run, sc, dir, seen)
		}()
		<-done
	})
	return seen, run.text.String()
}

// verdict keeps a run's failure, so that the test can go on to shrink it.
type verdict struct {
	text    strings.Builder
	cleanUp func()
}

func (v *verdict) Errorf(format string, args ...any) { fmt.Fprintf(&v.text, format+"\n", args...) }
func (v *verdict) Logf(format string, args ...any)   { v.Errorf(format, args...) }
func (v *verdict) Failed() bool                      { return v.text.Len() > 0 }
func (v *verdict) Cleanup(f func())                  { v.cleanUp = f }
func (*verdict) FailNow()                            { runtime.Goexit() }
func (*verdict) Helper()                             {}

// checkCoverage says in how many runs each thing happened, and requires that none is left out.
func checkCoverage(t *testing.T, seen map[string]int) {
	t.Helper()
	var table strings.Builder
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		fmt.Fprintf(&table, "\n%7d %s", seen[what], what)
	}
	t.Log("runs in which each thing happened:", table.String())
	if seen["runs"] < usualRuns {
		return
	}
	wanted := []string{
		`delete with "force": false`, `delete with "force": true`, `delete with "orphan": true`,
		"model: reactivation is true", "model: reactivation is false", "model: visibility hid a pinned workflow", "model: an eviction",
		"model: no delete, since it has active pollers", "model: a stale read", "model: views disagree", "model: an update",
		"model: routing stays in progress", "model: foreign compute", "model: a secret was repeated",
		"fault: an error", "fault: an error after a write", "fault: a lost reply", "fault: a late write", "fault: a race with a write",
		"fault: throttled with RpsLimit", "fault: throttled with BusyWorkflow", "fault: continue-as-new", "fault: a new workflow",
		"fault: a person routes", "fault: a repeated request id",
		"model: an activity runs", "model: a workflow with no task yet", "model: a deleted name is used again", "fault: a reset", "model: a watcher", "event: Recovered",
		"reason: TaskQueueOwned", "reason: WorkflowReset", "reason: Frozen", "reason: Comparing", "reason: Outage", "reason: Unhealthy", "verdict: Pass",
		"model: a version goes from 1 workers to 0", "model: a version goes from 0 workers to 1", "model: a version goes from 2 workers to 1",
		"model: a pool grows", "model: a pool shrinks", "model: a handover", "event: Revived", "event: Repaired", "reason: VersionLimit", "reason: OtherManager", "job: FenceRouting", "job: RescueWorkflows",
	}
	for _, command := range plan.Commands() {
		wanted = append(wanted, "accepted: "+string(command))
	}
	for _, phase := range []api.Phase{
		api.PhaseStarting, api.PhaseVerifying, api.PhaseRamping, api.PhaseAwaitingPromotion, api.PhaseBaking,
		api.PhasePaused, api.PhaseBlocked, api.PhaseReady, api.PhaseDegraded, api.PhaseFailed, api.PhaseDeleting,
	} {
		wanted = append(wanted, "phase: "+string(phase))
	}
	require.Empty(t, slices.DeleteFunc(wanted, func(what string) bool { return seen[what] > 0 }), "no run got there")
}
