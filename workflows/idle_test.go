package workflows_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/tenure/tenure/api"
)

const (
	// probeInterval is that of the specs which give none.
	probeInterval = 5 * time.Minute
	// eventsPerProbe is a timer, an activity and two workflow tasks in a real history.
	eventsPerProbe = 11
)

// meter counts what Temporal Cloud bills beside timers and activities.
type meter struct {
	// markers counts the workflow tasks that recorded any side effect.
	markers, memos int
	markedAt       time.Time
	markedRun      int
}

func (o *simOutbound) mark(ctx workflow.Context) {
	if m, now := &o.sim.meter, workflow.Now(ctx); !m.markedAt.Equal(now) || m.markedRun != o.sim.runs {
		m.markers, m.markedAt, m.markedRun = m.markers+1, now, o.sim.runs
	}
}

func (o *simOutbound) SideEffectWithOptions(ctx workflow.Context, options workflow.SideEffectOptions, f func(workflow.Context) any) converter.EncodedValue {
	o.mark(ctx)
	return o.Next.SideEffectWithOptions(ctx, options, f)
}

func (o *simOutbound) MutableSideEffectWithOptions(ctx workflow.Context, id string, options workflow.MutableSideEffectOptions,
	f func(workflow.Context) any, equals func(a, b any) bool,
) converter.EncodedValue {
	same := false
	value := o.Next.MutableSideEffectWithOptions(ctx, id, options, f, func(a, b any) bool {
		same = equals(a, b)
		return same
	})
	if !same {
		o.mark(ctx)
	}
	return value
}

// bill is what a stretch of time cost.
type bill struct{ timers, activities, markers, memos, continuations, signals int }

// billOfADay calls each before every hour.
func (s *sim) billOfADay(each func()) bill {
	s.jobs, s.timers, s.meter, s.wakes = nil, 0, meter{}, nil
	firstRun, run, events := s.runs, s.runs, 0
	for range 24 {
		if s.runs != run {
			run, events = s.runs, 0
		}
		events += eventsPerProbe
		s.env.SetCurrentHistoryLength(events)
		each()
		s.run(time.Hour)
	}
	return bill{s.timers, len(s.jobs), s.meter.markers, s.meter.memos, s.runs - firstRun, len(s.wakes)}
}

func TestIdleDayCostsATimerAndAnActivityForEachProbe(t *testing.T) {
	t.Parallel()
	// A probation costs nothing until its end, which takes one timer.
	const longProbation = `"rollout": {"probation": "72h"}`
	for label, setUp := range map[string]func(*sim){
		"one version": func(s *sim) { s.release("v1", hourly) },
		"external": func(s *sim) {
			s.outsiders["v1"] = []string{"orders"}
			s.release("v1", hourly, outside)
		},
		"a version is kept": func(s *sim) { s.release("v1"); s.release("v2", hourly, longProbation, `"retire": {"keep": 1}`) },
		"a delete is ahead": func(s *sim) {
			s.release("v1")
			s.release("v2", hourly, longProbation, `"retire": {"deleteAfter": "72h"}`)
		},
		"20 drain": func(s *sim) { s.drain(20, 1) },
		"it is degraded": func(s *sim) {
			s.release("v1", hourly)
			s.compute["v1"].Crash = "exit status 1"
		},
	} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			s := newSim(t)
			setUp(s)
			s.watch()
			s.run(afterLunch)
			// Each new run records its first two turns, and each old one its last.
			require.Equal(t, bill{timers: 24, activities: 24, markers: 3, continuations: 1}, s.billOfADay(func() {}))
			for _, v := range s.status().Versions {
				if v.Workers != nil && v.Workers.Ready > 0 {
					require.WithinDuration(t, s.now, v.Validation.LastCheckTime, time.Hour)
				}
			}
		})
	}
}

// drain leaves so many superseded versions, each with so many pinned workflows.
func (s *sim) drain(versions, pinned int) {
	for i := range versions {
		build := fmt.Sprint("v", i)
		s.release(build, noBake)
		for range pinned {
			s.pin(build)
		}
	}
	s.release("last", noBake, hourly)
}

func TestPinnedWorkflowsThatCloseOneByOneAreLeftToTheProbe(t *testing.T) {
	t.Parallel()
	s := newSim(t)
	s.drain(1, 36)
	s.watch()
	s.run(afterLunch)
	since, open := s.version("v0").Since, s.workflows
	got := s.billOfADay(func() {
		open[0].end(s.now, enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED)
		open = open[1:]
	})
	require.Equal(t, bill{timers: 24, activities: 24, markers: 24 + 2, continuations: 1}, got)
	require.Equal(t, "12 pinned workflows to close", s.version("v0").WaitingFor)
	require.Equal(t, since, s.version("v0").Since)
}

func TestProbeThatAnOutageMadeLateWaitsForItsSlotOnlyOnce(t *testing.T) {
	t.Parallel()
	s := live(t)
	s.run(time.Hour)
	checked := func() time.Time { return s.version("v1").Validation.LastCheckTime }
	slot := checked()

	s.outage(slot.Add(12*probeInterval + time.Minute).Sub(s.now))
	s.run(3 * time.Minute)
	require.Equal(t, slot, checked())
	s.run(2 * time.Minute)
	require.Equal(t, slot.Add(13*probeInterval), checked())

	s.outage(time.Hour)
	s.run(time.Second)
	s.outage(time.Hour)
	s.run(time.Second)
	require.WithinDuration(t, s.now, checked(), time.Second)
	require.Equal(t, api.PhaseReady, s.status().Phase)
}
