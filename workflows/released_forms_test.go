package workflows_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/plan/wire"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tenure/tenure/activities"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/internal/testing/releases"
	"github.com/tenure/tenure/starter"
	"github.com/tenure/tenure/workflows"
)

// catalogue has the types of the functions that were registered, by name.
type catalogue struct {
	worker.Registry
	types map[string]reflect.Type
}

func (c catalogue) RegisterActivityWithOptions(f any, opts activity.RegisterOptions) {
	c.types[opts.Name] = reflect.TypeOf(f)
}

func (c catalogue) RegisterWorkflowWithOptions(f any, opts workflow.RegisterOptions) {
	c.types[opts.Name] = reflect.TypeOf(f)
}

func activityTypes() map[string]reflect.Type {
	c := catalogue{types: map[string]reflect.Type{}}
	activities.Register(c, activities.Options{})
	starter.RegisterPipeline(c, nil)
	return c.types
}

func workflowTypes() map[string]reflect.Type {
	c := catalogue{types: map[string]reflect.Type{}}
	workflows.Register(c, workflows.Options{})
	return c.types
}

func assertWhole(t *testing.T, stored *commonpb.Payload, value any) {
	again, err := json.Marshal(value)
	require.NoError(t, err)
	releases.AssertWhole(t, stored.GetData(), again, fmt.Sprintf("%T", value))
}

// carried returns the state that the run began with, or nil.
func (r releasedRun) carried() *commonpb.Payload {
	if start := r.start(); start.GetContinuedExecutionRunId() != "" && start.GetWorkflowType().GetName() == protocol.DeploymentWorkflow {
		return start.GetInput().GetPayloads()[1]
	}
	return nil
}

// carriesOver returns the state that the run ended with, or nil.
func (r releasedRun) carriesOver() *commonpb.Payload {
	if end := r.events[len(r.events)-1].GetWorkflowExecutionContinuedAsNewEventAttributes(); end.GetWorkflowType().GetName() == protocol.DeploymentWorkflow {
		return end.GetInput().GetPayloads()[1]
	}
	return nil
}

func readState(t *testing.T, stored *commonpb.Payload) *wire.State {
	var state wire.State
	require.NoError(t, json.Unmarshal(stored.GetData(), &state))
	require.NoError(t, state.CheckFormat())
	return &state
}

// An old replica may have scheduled the activity that a new one runs.
func TestReleasedStatesAndRequestsOpenWhole(t *testing.T) {
	types := activityTypes()
	eachReleasedRun(t, func(t *testing.T, run releasedRun) {
		if stored := run.carried(); stored != nil {
			assertWhole(t, stored, readState(t, stored))
		}
		for _, event := range run.events {
			if job := event.GetActivityTaskScheduledEventAttributes(); job != nil {
				require.Contains(t, types, job.GetActivityType().GetName())
				stored, request := job.GetInput().GetPayloads()[0], reflect.New(types[job.GetActivityType().GetName()].In(1)).Interface()
				require.NoError(t, json.Unmarshal(stored.GetData(), request))
				assertWhole(t, stored, request)
			}
		}
	})
}

// Temporal compares no payload on a replay, so a replay could pass with another state.
func TestReleasedHistoriesReplayToTheStateThatTheyCarriedOver(t *testing.T) {
	eachReleasedRun(t, func(t *testing.T, run releasedRun) {
		if run.carriesOver() == nil {
			return
		}
		var hook outboundHook
		require.NoError(t, run.replay(worker.WorkflowReplayerOptions{Interceptors: []interceptor.WorkerInterceptor{&hook}}))
		assertWhole(t, run.carriesOver(), readState(t, hook.continued.Input.GetPayloads()[1]))
	})
}

// A routine turn is not in the history: a replay works it out again. The next recorded
// decision would cover up most differences, so the set has each release's own answers.
func TestReleasedRoutineTurnsAreWorkedOutTheSame(t *testing.T) {
	t.Parallel()
	releases.Each(t, func(t *testing.T, set releases.Set) {
		turns := map[string][]*wire.Routine{}
		for _, run := range releasedRuns(t, set) {
			if stored := run.carried(); stored != nil && readState(t, stored).Spec != nil {
				turns[run.name] = routineProbe(t, readState(t, stored), run.events[0].GetEventTime().AsTime().Add(time.Hour))
			}
		}
		now, err := json.Marshal(turns)
		require.NoError(t, err)
		if set == releases.Recording() {
			releases.Add(t, "routine.json", now)
		}
		var then map[string][]*wire.Routine
		stored := set.Read(t, "routine.json")
		require.NoError(t, json.Unmarshal(stored, &then))
		again, err := json.Marshal(then)
		require.NoError(t, err)
		releases.AssertWhole(t, stored, again, "routine.json")
		assert.JSONEq(t, string(again), string(now))
	})
}

func routineProbe(t *testing.T, state *wire.State, now time.Time) []*wire.Routine {
	begins := state.Routine(wire.Input{Now: now})
	require.NotNil(t, begins)
	state.Apply(begins.Decision.Change)
	var look wire.Look
	for build := range state.Versions {
		look.Checks = append(look.Checks, wire.Check{BuildID: build})
	}
	return []*wire.Routine{begins, state.Routine(wire.Input{Now: now.Add(time.Second), Results: []wire.Result{{Look: look}}})}
}

func TestReleasedHistoriesOfTheNewestSetCoverEverything(t *testing.T) {
	t.Parallel()
	var want []string
	add := func(what string, names ...string) {
		for _, name := range names {
			want = append(want, what+" "+name)
		}
	}
	add("workflow", slices.Collect(maps.Keys(workflowTypes()))...)
	add("continued", slices.Collect(maps.Keys(workflowTypes()))...)
	add("activity", slices.Collect(maps.Keys(activityTypes()))...)
	add("phase", releases.Constants(t, "api", "Phase")...)
	add("refusal", releases.Constants(t, "api", "RefusalCode")...)
	for _, command := range plan.Commands() {
		for _, what := range []string{"signal", "update", "accepted"} {
			add(what, string(command))
		}
	}
	add("signal", wire.Wake)
	add("carried", "in mid-ramp", "after a routine turn", "beside a draining version", "of its own accord")
	add("routine", "probe begins as usual", "probe finds nothing new", "broken and taken up again")

	seen := map[string]bool{}
	for _, run := range releasedRuns(t, releases.Newest(t)) {
		run.cover(t, seen)
		run.coverDecisions(t, seen)
	}
	assert.Empty(t, slices.DeleteFunc(want, func(what string) bool { return seen[what] }),
		"add these to the stories in internal/testing/stories/record_test.go, and record the next release's set: see docs/upgrades.md")
}

func (r releasedRun) cover(t *testing.T, seen map[string]bool) {
	seen["workflow "+r.start().GetWorkflowType().GetName()] = true
	if r.start().GetContinuedExecutionRunId() != "" {
		seen["continued "+r.start().GetWorkflowType().GetName()] = true
	}
	if stored := r.carried(); stored != nil && plan.Status(readState(t, stored)).Ramping != "" {
		seen["carried in mid-ramp"] = true
	}
	// A routine turn has a marker when it first holds, and each time that that changes.
	markers := map[string]int{}
	for _, event := range r.events {
		if event.GetMarkerRecordedEventAttributes().GetMarkerName() == "MutableSideEffect" {
			var routine string
			require.NoError(t, json.Unmarshal(event.GetUserMetadata().GetSummary().GetData(), &routine))
			seen["routine "+routine] = true
			if markers[routine]++; markers[routine] == 3 {
				seen["routine broken and taken up again"] = true
			}
		}
		seen["signal "+event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName()] = true
		seen["update "+event.GetWorkflowExecutionUpdateAcceptedEventAttributes().GetAcceptedRequest().GetInput().GetName()] = true
		seen["activity "+event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()] = true
	}
}

func (r releasedRun) coverDecisions(t *testing.T, seen map[string]bool) {
	require.NoError(t, r.replay(worker.WorkflowReplayerOptions{DataConverter: onRead(func(_ *commonpb.Payload, value any) {
		// Such a turn is worked out again on a replay, and only the state after it shows how.
		if routine, ok := value.(*bool); ok && *routine && r.carriesOver() != nil {
			seen["carried after a routine turn"] = true
			if slices.ContainsFunc(plan.Status(readState(t, r.carriesOver())).Versions, func(v api.VersionStatus) bool { return v.State == api.StateDraining }) {
				seen["carried beside a draining version"] = true
			}
		}
		decision, ok := value.(*wire.Decision)
		if !ok {
			return
		}
		if decision.Renew {
			seen["carried of its own accord"] = true
		}
		if core := decision.Change.Core; core != nil {
			seen["phase "+string(core.Headline.Phase)] = true
		}
		if decision.Memo != nil {
			seen["phase "+string(decision.Memo.Phase)] = true
		}
		for _, event := range decision.Change.Events {
			if event.Kind == api.EventAccepted {
				seen["accepted "+string(event.Command)] = true
			}
		}
		for _, answer := range decision.Answers {
			if answer.Refusal != nil {
				seen["refusal "+string(answer.Refusal.Code)] = true
			}
		}
	})}), r.name)
}

// These lists also have the fields that no recorded history happens to use.
func TestReleasedJSONNamesAreKept(t *testing.T) {
	t.Parallel()
	var public []string
	for _, value := range []any{
		api.Spec{}, api.Process{}, api.Plain{}, api.Promote{}, api.Retry{}, api.Rollback{}, api.RetireVersion{}, api.Delete{}, api.SetCompute{},
		api.Adopt{}, api.Rescue{}, api.Sweep{},
		api.Status{}, api.Summary{}, api.Event{}, api.Progress{}, api.Receipt{}, api.Refusal{}, api.Preview{}, api.Notification{}, api.SweepReport{},
	} {
		public = append(public, releases.Fields(reflect.TypeOf(value).Name(), reflect.TypeOf(value))...)
	}
	// It is left out only beside pools, which a reader from before them never meets.
	releases.Keep(t, "json", append(public, "Process.command always"))

	stored := slices.Concat(releases.Fields("state", reflect.TypeFor[wire.State]()), releases.Fields("decision", reflect.TypeFor[wire.Decision]()),
		releases.Fields("memo "+protocol.SummaryMemo, reflect.TypeFor[wire.Memo]()), releases.Fields("sweep", workflowTypes()[protocol.SweepWorkflow].In(2)))
	for activityType, f := range activityTypes() {
		stored = slices.Concat(stored, releases.Fields(activityType+" in", f.In(1)), releases.Fields(activityType+" out", f.Out(0)))
	}
	for _, kind := range []string{"Lane", "Refusal", "RolloutStage"} {
		for _, value := range releases.Constants(t, "internal/plan/wire", kind) {
			stored = append(stored, kind+" "+value)
		}
	}
	releases.Keep(t, "history", stored)
}
