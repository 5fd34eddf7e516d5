//go:build benchmark

package stories

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/tenure/tenure/api"
)

// timesOf returns when a closed workflow last had each type of event.
func (s *story) timesOf(run client.WorkflowRun) map[enumspb.EventType]time.Time {
	times := map[enumspb.EventType]time.Time{}
	for events := s.temporal.GetWorkflowHistory(context.Background(), run.GetID(), "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(s.t, err)
		times[event.GetEventType()] = event.GetEventTime().AsTime()
	}
	return times
}

func TestBenchSleep(t *testing.T) {
	const versions, wakings = 50, 15
	s := timedStories(t, 1, append([]string{`matching.wv.VersionDrainageStatusRefreshInterval="3m"`}, defaultTimers...)...)[0]
	meter := startMeter(t, s.address)
	s.startPlane("serve", "--address", meter.address, "--providers", "process", "--state-dir", s.stateDir)
	var open []client.WorkflowRun
	for n := range versions + 1 {
		build := fmt.Sprint("v", n)
		s.apply(spec{build: build, scale: sleepsSoon, rollout: "bake: 0s, health: {enabled: false}"})
		open = append(open, s.open(build))
	}
	for n := range versions {
		s.awaitAsleep(fmt.Sprint("v", n))
	}
	time.Sleep(time.Minute)
	meter.reset()
	const window = 5
	time.Sleep(window * time.Minute)
	used := meter.read()
	t.Log(used.byMethod)
	// A replica lists the namespace whatever its deployments do.
	lists := used.byMethod["ListWorkerDeployments"] + used.byMethod["ListWorkers"] + used.byMethod["ListWorkflowExecutions"]
	measure{name: "50 sleeping versions: reads of their own", unit: "a minute", samples: []float64{float64(used.reads-lists) / window}, targets: []target{atMost(30)}}.report(t)
	measure{name: "50 sleeping versions: all reads of the replica", unit: "a minute", samples: []float64{float64(used.reads) / window}}.report(t)
	measure{name: "50 sleeping versions: actions in five minutes", samples: []float64{float64(used.actions)}, targets: []target{atMost(0)}}.report(t)

	var waits, starts []time.Duration
	for n := range wakings {
		time.Sleep(3*time.Second + rand.N(6*time.Second))
		build := fmt.Sprint("v", n)
		s.firsts.Delete("poll " + build)
		require.Equal(t, build, s.finish(open[n]))
		times := s.timesOf(open[n])
		// The activity is the first thing that the workflow does with the signal.
		waits = append(waits, times[enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED].Sub(times[enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED]))
		began := time.Now()
		own := s.startOwnWorkerOf("floor", fmt.Sprint("floor", n))
		starts = append(starts, s.first(fmt.Sprint("poll floor", n)).Sub(began))
		own.kill()
	}
	measure{name: "A signal to a sleeping version, until it is handled", unit: "s", samples: seconds(waits...), floor: seconds(starts...), targets: []target{atMost(7 + median(seconds(starts...)))}}.report(t)
}

func TestBenchLoadStep(t *testing.T) {
	// A worker ends 2 tasks a second. One carries the first load, and the second needs 6.
	const before, after, needed, trials = 1.2, 12.0, 6, 5
	var times []time.Duration
	var most []float64
	// With all of the default timers, the deletion after each trial would wait five minutes for its pollers to be forgotten.
	for _, s := range timedStories(t, trials, usualStatsCache) {
		s.serve()
		s.applyPools("v1", "scale: {max: 40}", "", "-slots", "4", "-work", "2s", "-heartbeat", "60s")
		s.load(before, 40*time.Second+rand.N(6*time.Second))
		step := time.Now()
		orders, lastLate := s.load(after, 100*time.Second), step
		for _, run := range orders {
			s.result(run)
			at := s.timesOf(run)
			if started := at[enumspb.EVENT_TYPE_ACTIVITY_TASK_STARTED]; started.Sub(at[enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED]) > 5*time.Second && started.After(lastLate) {
				lastLate = started
			}
		}
		times, most = append(times, lastLate.Sub(step)), append(most, float64(len(s.starts("v1"))-1)/needed)
		require.Equal(t, api.PhaseReady, s.status().Phase)
		s.command("delete", "--force", "--wait")
		s.plane.kill()
	}
	measure{name: "A tenfold load, until no task waits over 5 s", unit: "s", samples: seconds(times...), targets: []target{atMost(60)}}.report(t)
	measure{name: "The workers that it got, for each that it needs", samples: most, targets: []target{atMost(2)}}.report(t)
}

// load starts so many workflows a second, at random moments, for a time.
func (s *story) load(rate float64, length time.Duration) (orders []client.WorkflowRun) {
	var starts sync.WaitGroup
	var mu sync.Mutex
	for next, end := time.Now(), time.Now().Add(length); next.Before(end); next = next.Add(time.Duration(rand.ExpFloat64() / rate * float64(time.Second))) {
		time.Sleep(time.Until(next))
		starts.Go(func() {
			if run, err := s.startOrder(s.queue, "", false); err == nil {
				mu.Lock()
				defer mu.Unlock()
				orders = append(orders, run)
			}
		})
	}
	starts.Wait()
	return orders
}
