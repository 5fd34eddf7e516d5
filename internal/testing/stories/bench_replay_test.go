//go:build benchmark

package stories

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/internal/testing/stories/ledger"
)

func TestBenchReplay(t *testing.T) {
	const histories, trials = 500, 5
	s := timedStories(t, 1)[0]
	s.serve()
	s.apply(spec{build: "v0"})
	var starts errgroup.Group
	starts.SetLimit(8)
	for i := range histories {
		starts.Go(func() error {
			run, err := s.temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: fmt.Sprint("ledger-", i), TaskQueue: s.queue}, ledger.Name)
			for err == nil && s.execution(run.GetID()).GetHistoryLength() < ledger.Events {
				time.Sleep(time.Second)
			}
			return err
		})
	}
	require.NoError(t, starts.Wait())

	rollOut := func(build string, replays bool) time.Duration {
		began := time.Now()
		status := s.apply(spec{build: build, retire: noDelays, rollout: fmt.Sprintf("bake: 0s, replay: {enabled: %t}", replays)})
		if replays {
			require.Equal(t, histories, status.Replay.Passed, status.Replay.Message)
		}
		return s.until("current "+build, began)
	}
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(ledger.Workflow, workflow.RegisterOptions{Name: ledger.Name})
	var added, floor []time.Duration
	for trial := range trials {
		added = append(added, rollOut(fmt.Sprint("with", trial), true)-rollOut(fmt.Sprint("without", trial), false))
		began := time.Now()
		for i := range histories {
			history := &historypb.History{Events: s.historyOf(fmt.Sprint("ledger-", i))}
			require.NoError(t, replayer.ReplayWorkflowHistory(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history))
		}
		floor = append(floor, time.Since(began))
	}
	measure{name: "500 histories of 100 events, added to a rollout", unit: "s", samples: seconds(added...), floor: seconds(floor...), targets: []target{atMost(15)}}.report(t)
}
