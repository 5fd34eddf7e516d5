package report

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wait"
	"github.com/tenure/tenure/internal/plan/wire"
)

func TestClipBoundsAnyTextAsJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")), rapid.IntRange(1, 2000).Draw(t, "times"))
		require.True(t, utf8.ValidString(Clip(text)))
		stored, err := json.Marshal(Clip(text))
		require.NoError(t, err)
		require.LessOrEqual(t, len(stored), maxTextBytes+len(`"…"`))
	})
	require.Equal(t, "exit status 1: «no»", Clip("exit status 1: «no»"))
}

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

func TestEachWaitSaysWhatWouldEndIt(t *testing.T) {
	for want, w := range map[string]wait.Wait{
		"1 pinned workflow to close":                                                          {For: wait.PinnedWorkflows, Count: 1},
		"2 running activities to end":                                                         {For: wait.RunningActivities, Count: 2},
		`3 open workflows to close (such as "a")`:                                             {For: wait.OpenWorkflows, Count: 3, Names: []string{"a"}},
		`about 7 queued tasks on task queue "q" to be run`:                                    {For: wait.QueuedTasks, Count: 7, Names: []string{"q"}},
		"a count of its pinned workflows: boom":                                               {For: wait.PinnedCount, Cause: "boom"},
		"its provider to stop its workers: denied":                                            {For: wait.Write, Job: wire.ScaleDown, Cause: "denied"},
		"manager \"them\" to let go, or `tenure takeover orders`":                             {For: wait.OtherManager, Names: []string{"them"}},
		`Schedule "nightly" to be deleted, or to pin workflows to another build`:              {For: wait.PinningSchedules, Names: []string{"nightly"}},
		"retire.deleteAfter to pass at 2030-01-08 12:00:00 UTC, or `tenure retire orders v1`": {For: wait.DeleteAfter, Since: noon, Until: noon.Add(24 * time.Hour)},
		"retire.scaleDownAfter to pass at 13:00:00 UTC, or `tenure retire orders v1`. Only this delay protects activities: " +
			"Temporal has no heartbeats from its workers to show whether activities still run": {For: wait.ScaleDownAfter, Since: noon, Until: noon.Add(time.Hour), NoHeartbeats: true},
	} {
		require.Equal(t, want, WaitingFor(w, "orders", "v1"))
	}
}

func TestBuildThatIsNotReadyIsToldWhatToDo(t *testing.T) {
	flows, activities := wire.Queue{QueueID: wire.QueueID{Name: "a", Type: wire.WorkflowTasks}}, wire.Queue{QueueID: wire.QueueID{Name: "a", Type: "activity"}}
	look := wire.Readiness{View: wire.View{Routing: wire.Routing{Current: "v1"}}, Queues: []wire.Queue{flows}}
	flows.Owner = "shop"
	for got, want := range map[string]string{
		TooFewWorkers("v2", wire.Compute{Desired: 2, Ready: 1, Problem: "exit status 1"}):                              "v2 has 1 of 2 workers ready: exit status 1",
		NoPoller("v2", []string{"a", "b"}, look):                                                                       `no worker of v2 polls task queues "a", "b"`,
		NoPoller("v2", nil, wire.Readiness{}):                                                                          "polls any task queue: a worker must use TEMPORAL_DEPLOYMENT_NAME",
		TakesQueues("v2", []wire.Queue{flows}):                                                                         `task queue "a", which Temporal routes to deployment "shop"`,
		LeavesQueues("v2", []wire.Queue{activities}, nil, look):                                                        `"a" for activity tasks, which v1 serves: add a worker, or if that is on purpose name it in rollout.dropTaskQueues`,
		LeavesQueues("v2", []wire.Queue{activities}, []string{"a"}, look):                                              "move it from taskQueues to rollout.dropTaskQueues",
		Compared(wire.Comparison{Type: "a\nb"}, api.Sample{Total: 40}, api.Sample{}, Builds{"v2", "v1"}, false, false): `0 of 40 "a\nb" workflows failed or timed out on v2`,
	} {
		require.Contains(t, got, want)
	}
}

func TestErrorWhoseTextVariesIsOneLineOfTheHistory(t *testing.T) {
	h := Headline{Phase: api.PhaseStarting, Reason: api.ReasonStartingWorkers, Text: "starting"}
	first := h.causedBy("request 1 failed").Replace(wire.Headline{}, noon)
	second := h.causedBy("request 2 failed").Replace(first, noon.Add(time.Minute))
	require.Equal(t, []any{"starting: request 2 failed", noon}, []any{second.Message, second.Since})
	_, isNews := Progress(first, second, "v1")
	require.False(t, isNews)
	_, isNews = Progress(second, h.Replace(second, noon), "v1")
	require.True(t, isNews)
}
