//go:build benchmark

package workflows_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	day = 24 * time.Hour
	// The first week fills the deployment with old versions, and is not counted.
	warmUpDays, monthDays = 8, 30
	startsADay            = 3
)

// workerHours are those of the current build and of the old ones. The ideal for those is a
// worker for each minute in which one of them has a task.
type workerHours struct{ current, old, ideal float64 }

// liveAMonth releases a build of 10 replicas each day. Workflows start evenly, last a week, and have a task about every hour.
func liveAMonth(t *testing.T, policy ...string) (hours workerHours) {
	s, random := newSim(t, withActivities), rand.New(rand.NewPCG(1, 2))
	s.watch()
	var open []*execution
	for today := range warmUpDays + monthDays {
		build := fmt.Sprint("day", today)
		s.apply(build, append(policy, hourly, runs(settings{Replicas: 10}))...)
		for minute := range 24 * 60 {
			if minute > 5 && minute*startsADay%(24*60) < startsADay {
				open = append(open, s.pin(s.current))
			}
			open = slices.DeleteFunc(open, func(e *execution) bool {
				e.closed, e.closedAt = s.now.Sub(e.started) >= 7*day, s.now
				return e.closed
			})
			hasTask := map[string]bool{}
			for _, e := range open {
				if random.IntN(60) == 0 && e.build != s.current {
					hasTask[s.callOn(e.build).build] = true
				}
			}
			s.run(time.Minute)
			s.forgetOldCalls()
			require.False(t, slices.ContainsFunc(s.calls, func(c *call) bool { return c.served.IsZero() && s.now.Sub(c.at) > time.Minute }), "a task waits")
			if today < warmUpDays {
				continue
			}
			hours.ideal += float64(len(hasTask)) / 60
			for each, c := range s.compute {
				if running := float64(c.running(s.now)) / 60; each == s.current {
					hours.current += running
				} else {
					hours.old += running
				}
			}
		}
		s.workflows = slices.DeleteFunc(s.workflows, func(e *execution) bool { return e.closed })
	}
	return hours
}

// forgetOldCalls keeps the model quick. It leaves the count of tasks that heartbeats give as it is.
func (w *world) forgetOldCalls() {
	w.calls = slices.DeleteFunc(w.calls, func(c *call) bool {
		isOld := !c.served.IsZero() && w.now.Sub(c.served) > 2*time.Minute
		if isOld {
			w.forgottenCalls[c.build]++
		}
		return isOld
	})
}

func TestBenchMonth(t *testing.T) {
	whole, usual, sleeping := liveAMonth(t, `"scale": {"draining": 10}`), liveAMonth(t), liveAMonth(t, sleeps)
	t.Logf("worker-hours in 30 days: current %.0f; old versions kept whole %.0f, by default %.0f (%.0f%% less), asleep %.0f (%.0f%% less), ideal %.0f",
		usual.current, whole.old, usual.old, 100-100*usual.old/whole.old, sleeping.old, 100-100*sleeping.old/whole.old, usual.ideal)
	require.Less(t, usual.old, 0.15*whole.old)
}
