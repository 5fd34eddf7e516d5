package watch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/plan/wire"
)

// namespace is a fleet of idle deployments with three queues each, whose workflows never answer a wake-up.
type namespace struct {
	mu    sync.Mutex
	memos map[string]Memo
	// listed, if set, is what a list shows in place of the memos.
	listed map[string]Memo
	// heard is true if the workers send heartbeats. news are the deployments whose providers show something else than their workflows know.
	heard bool
	news  map[string]bool
	// hangs is true if no look at the providers ends, and moved has the deployments whose routing a person has cleared.
	hangs bool
	moved map[string]bool
	// failures has the last workflow that failed in each deployment.
	failures map[string]string

	loadsReadAt []time.Time

	reads   int
	looks   map[string]int
	wakes   map[string][]string
	present map[string]time.Time
}

var known = wire.Seen{Providers: "as known", Versions: "as known", Queues: "as known", Tasks: "as known"}

func newNamespace(size int) *namespace {
	n := &namespace{
		memos: map[string]Memo{}, news: map[string]bool{}, moved: map[string]bool{},
		looks: map[string]int{}, wakes: map[string][]string{}, present: map[string]time.Time{},
	}
	for i := range size {
		name := fmt.Sprint("d", i)
		plan := &wire.Watch{
			At: time.Now(), Routing: wire.Routing{Current: "v1"}, Seen: known,
			Look: wire.LookRequest{Deployment: name, Serving: &wire.ServingRequest{BuildID: "v1"}},
		}
		for q := range 6 {
			plan.Queues = append(plan.Queues, wire.QueueID{Name: fmt.Sprint(name, "-", q/2), Type: []string{wire.WorkflowTasks, wire.ActivityTasks}[q%2]})
		}
		n.memos[name] = Memo{Watch: plan}
	}
	return n
}

// start runs a replica's watcher until stop is called, or the test ends.
func (n *namespace) start(t *testing.T) (_ *Watcher, stop func()) {
	w := New(Options{Sources: Sources{n, n, n, n}, Logger: slog.New(slog.DiscardHandler), Now: time.Now})
	ctx, stop := context.WithCancel(t.Context())
	go w.Run(ctx)
	return w, stop
}

func (n *namespace) with(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
}

func read[T any](n *namespace, answer func() T) (T, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.reads++
	return answer(), nil
}

func (n *namespace) List(context.Context) (map[string]Memo, error) {
	return read(n, func() map[string]Memo {
		memos := maps.Clone(n.memos)
		maps.Copy(memos, n.listed)
		return memos
	})
}

func (n *namespace) Read(_ context.Context, name string) (Memo, error) {
	return read(n, func() Memo { return n.memos[name] })
}

func (n *namespace) Wake(_ context.Context, name, requestID string) error {
	n.with(func() {
		if !slices.Contains(n.wakes[name], requestID) {
			n.wakes[name] = append(n.wakes[name], requestID)
		}
	})
	return nil
}

func (n *namespace) ReportLoads(_ context.Context, name string, loads []wire.Load) error {
	n.with(func() { n.wakes[name] = append(n.wakes[name], fmt.Sprint(loads)) })
	return nil
}

func (n *namespace) routing(name string) wire.Routing {
	if n.moved[name] {
		return wire.Routing{}
	}
	return wire.Routing{Current: "v1"}
}

func (n *namespace) Routings(context.Context) (map[string]wire.Routing, error) {
	return read(n, func() map[string]wire.Routing {
		routings := map[string]wire.Routing{}
		for name := range n.memos {
			routings[name] = n.routing(name)
		}
		return routings
	})
}

func (n *namespace) Failures(_ context.Context, probations []*wire.HealthRequest, _ time.Time) (map[string]string, error) {
	if len(probations) == 0 {
		return nil, nil
	}
	return read(n, func() map[string]string { return maps.Clone(n.failures) })
}

func (n *namespace) Workers(context.Context) (map[Version][]wire.QueueID, error) {
	return read(n, func() map[Version][]wire.QueueID {
		served := map[Version][]wire.QueueID{}
		for name, memo := range n.memos {
			if n.heard {
				served[Version{name, "v1"}] = memo.Watch.Queues
			}
		}
		return served
	})
}

func (n *namespace) Problems(context.Context) (map[string]Problems, error) {
	return read(n, func() map[string]Problems { return nil })
}

func (*namespace) WithPinnedWork(context.Context, []Version) ([]Version, error) { return nil, nil }

func (n *namespace) Look(ctx context.Context, req wire.LookRequest) (wire.Look, error) {
	hangs := false
	if n.with(func() { hangs = n.hangs && req.Only.Has(wire.PartProviders) }); hangs {
		<-ctx.Done()
		return wire.Look{}, errors.New("no answer")
	}
	return read(n, func() wire.Look {
		n.looks[req.Deployment]++
		look := wire.Look{Seen: known, View: &wire.View{Routing: n.routing(req.Deployment)}}
		if n.moved[req.Deployment] {
			look.Seen.Versions = "moved"
		}
		if req.Only == wire.PartOutcomes && n.failures[req.Deployment] != "" {
			look.Seen.Outcomes = "worse"
		}
		if n.news[req.Deployment] {
			look.Seen.Providers = "news"
		}
		return look
	})
}

func (n *namespace) IsPolled(context.Context, Version, wire.QueueID) (bool, error) {
	return read(n, func() bool { return true })
}

func (n *namespace) Queues(context.Context, Version) ([]wire.Queue, error) {
	return read(n, func() []wire.Queue { return nil })
}

func (n *namespace) Announce(_ context.Context, id string) {
	n.with(func() { n.present[id] = time.Now() })
}

func (n *namespace) Present(context.Context) ([]string, error) {
	return read(n, func() (ids []string) {
		for id, at := range n.present {
			if time.Since(at) < time.Minute {
				ids = append(ids, id)
			}
		}
		return ids
	})
}

// pass lets time pass, and returns the reads that it took.
func (n *namespace) pass(d time.Duration) (reads int) {
	n.with(func() { n.reads = 0; clear(n.looks) })
	time.Sleep(d)
	synctest.Wait()
	n.with(func() { reads = n.reads })
	return reads
}

func TestTwoReplicasShareTheReadsOfAnIdleFleet(t *testing.T) {
	// The probes add 0.15 to each.
	for heard, most := range map[bool]float64{true: 0.45, false: 1.35} {
		synctest.Test(t, func(t *testing.T) {
			n := newNamespace(100)
			n.heard = heard
			n.start(t)
			n.start(t)
			n.pass(2 * time.Minute)
			require.LessOrEqual(t, float64(n.pass(time.Hour))/60/100, most)
			for name := range n.memos {
				require.Equal(t, 12, n.looks[name], name)
			}
			require.Empty(t, n.wakes)
		})
	}
}

func TestReplicaTakesOverTheShareOfOneThatDies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNamespace(100)
		n.start(t)
		_, stop := n.start(t)
		n.pass(10 * time.Minute)
		stop()
		n.pass(5 * time.Minute)
		require.Len(t, n.looks, 100)
	})
}

func TestReplicasThatHearOfOneChangeWakeOnceAndThenEverLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNamespace(1)
		first, _ := n.start(t)
		second, _ := n.start(t)
		n.pass(10 * time.Minute)
		first.ProviderChanged("d0")
		n.pass(time.Second)
		require.Empty(t, n.wakes, "the workflow knows")

		n.with(func() { n.news["d0"] = true })
		first.ProviderChanged("d0")
		second.ProviderChanged("d0")
		n.pass(4 * time.Minute)
		require.Len(t, n.wakes["d0"], 1)
		n.pass(24 * time.Hour)
		require.InDelta(t, 9, len(n.wakes["d0"]), 1)
	})
}

func TestWorkflowThatKnowsIsNotWokenThoughTheListLags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNamespace(1)
		n.listed = maps.Clone(n.memos)
		n.start(t)
		n.pass(time.Minute)
		n.with(func() {
			later := *n.memos["d0"].Watch
			later.At, later.Seen.Providers = time.Now(), "news"
			n.memos["d0"], n.news["d0"] = Memo{Watch: &later}, true
		})
		n.pass(10 * time.Minute)
		require.Empty(t, n.wakes)
		n.pass(time.Hour)
		require.Equal(t, 12, n.looks["d0"], "each list brought the older memo back")
	})
}

func TestChangeThatComesBackWithinTheMinuteWakesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNamespace(1)
		w, _ := n.start(t)
		for _, news := range []bool{true, false, true} {
			n.with(func() { n.news["d0"] = news })
			w.ProviderChanged("d0")
			n.pass(2 * time.Second)
		}
		require.Len(t, n.wakes["d0"], 2)
	})
}

func TestProviderThatHangsHoldsUpNoRoutingChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNamespace(100)
		n.hangs = true
		n.start(t)
		n.pass(10 * time.Minute)
		n.with(func() { n.moved["d7"] = true })
		n.pass(22 * time.Second)
		require.Len(t, n.wakes["d7"], 1)
	})
}

func TestRoutingThatIsChangedTheSameWayTwiceWakesTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNamespace(1)
		n.start(t)
		for _, moved := range []bool{true, false, true} {
			before := len(n.wakes["d0"])
			n.with(func() { n.moved["d0"] = moved })
			n.pass(30 * time.Second)
			require.Equal(t, moved, len(n.wakes["d0"]) > before)
		}
	})
}

func TestDeploymentIsGoneOnlyWhenTwoListsLeaveItOut(t *testing.T) {
	n, size := newNamespace(1), 0
	w := New(Options{Sources: Sources{n, n, n, n}, Now: time.Now, Listed: func(fleet map[string]wire.Memo, _ bool) { size = len(fleet) }})
	w.Survey(t.Context())
	clear(n.memos)
	w.Survey(t.Context())
	require.Equal(t, 1, size, "a list can fall between two runs")
	w.Survey(t.Context())
	require.Zero(t, size)
}

func TestFleetOnProbationIsLookedAtSeldomAndAFailureSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNamespace(100)
		n.heard = true
		for name, memo := range n.memos {
			memo.Watch.Look.Probation = &wire.HealthRequest{Deployment: name}
		}
		n.start(t)
		n.pass(time.Hour)
		const upkeep = 12
		require.InDelta(t, 4, n.looks["d7"]-upkeep, 1)
		require.Empty(t, n.wakes)

		n.with(func() { n.failures = map[string]string{"d7": "a run"} })
		n.pass(25 * time.Second)
		require.Equal(t, []string{"d7"}, slices.Collect(maps.Keys(n.wakes)))
	})
}

func (n *namespace) Loads(context.Context, string, []wire.LoadRequest) []wire.Load {
	n.with(func() { n.loadsReadAt = append(n.loadsReadAt, time.Now()) })
	return nil
}

func TestQueuesOfASleepingVersionAreReadAtEvenGaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNamespace(1)
		n.memos["d0"].Watch.Loads = []wire.LoadRequest{{BuildID: "v0", For: wire.CallWork, IsUrgent: true}}
		n.start(t)
		time.Sleep(5 * time.Minute)
		n.with(func() {
			require.Greater(t, len(n.loadsReadAt), 90)
			for i := 3; i < len(n.loadsReadAt); i++ {
				// Any less, and the second would come from Temporal's cache too.
				gap := n.loadsReadAt[i].Sub(n.loadsReadAt[i-2])
				require.True(t, gap > 5*time.Second && gap <= 6100*time.Millisecond, "two reads took %s", gap)
			}
		})
	})
}
