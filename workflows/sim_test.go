package workflows_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/tenure/tenure/activities"
	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/activities/provider/external"
	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
	"github.com/tenure/tenure/workflows"
)

const (
	name = "orders"
	// latency is how long an activity takes to reach its worker, and its answer to return.
	latency = 10 * time.Millisecond
)

var errNoAnswer = errors.New("an empty answer")

type tester interface {
	require.TestingT
	Helper()
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
}

// sim runs the real workflow and the real activities in the SDK's test
// environments, against the world. The test and the workflow take turns: time
// stands still except inside run.
type sim struct {
	*world
	watchers
	t          tester
	suite      testsuite.WorkflowTestSuite
	env        *testsuite.TestWorkflowEnvironment
	activities activitySet

	parked, resume, ended chan struct{}
	wakeAt                time.Time
	stopping, done        bool
	err                   error
	runs                  int
	// carried is the size of the state at the last continue-as-new.
	carried int
	// downUntil is when the control plane is back.
	downUntil time.Time
	// unsent are the signals that no run has received yet.
	unsent []signal
	// input is what the present run began with, and received are its signals. resetRun is the number of the last run that a reset began.
	input    []any
	received []signal
	resetRun int

	// mishap chooses what befalls an activity, named like "ScaleDown v1".
	mishap func(job string) mishap
	// jobs are the activities that were started, and timers counts the timers.
	jobs   []string
	timers int
	meter  meter
	// decidedAt is the time of the look on which the running write was decided.
	decidedAt time.Time
	// lookedAt is when the oldest of the answers that came at heardAt was made.
	heardAt, lookedAt time.Time
	// agenda has the activities that have yet to run, the next one first.
	agenda []appointment
	// beforeJob hears of each activity as the workflow starts it. beforeRun is
	// called before a run's first turn, and afterRun once it has continued as new.
	beforeJob           func(job string, input any)
	beforeRun, afterRun func()
	// progress and preview are the workflow's own query handlers, which spare the JSON.
	progress func(after int64) (api.Progress, error)
	preview  func(spec converter.RawValue) (api.Preview, error)
	// alarms counts the alarms. Only the latest gives the test its turn.
	alarms int
	// lastPolled has the times at which each build's workers were seen alive.
	lastPolled map[string]time.Time
}

type signal struct {
	name string
	arg  any
}

type mishap struct {
	// slow delays the activity, and slowAnswer its answer.
	slow, slowAnswer time.Duration
	// hang makes it time out without having run. landAfter then runs it all the same.
	hang      bool
	landAfter time.Duration
	// loseAnswer makes it time out after it ran.
	loseAnswer bool
}

type appointment struct {
	at  time.Time
	run func()
}

func newSim(t tester, setUp ...func(*world)) *sim {
	s := &sim{
		world: newWorld(time.Date(2030, 1, 7, 10, 0, 0, 0, time.UTC)), t: t,
		parked: make(chan struct{}), resume: make(chan struct{}), lastPolled: map[string]time.Time{},
	}
	for _, f := range setUp {
		f(s.world)
	}
	s.suite.SetLogger(log.NewStructuredLogger(slog.New(logScanner{Handler: slog.DiscardHandler, world: s.world})))
	s.activities = activitySet{}
	s.sources = activities.Register(s.activities, activities.Options{
		Client: fakeClient{sim: s}, Secrets: s.secrets, PrometheusURL: s.prometheusURL, WebhookURL: s.webhookURL,
		Service: fakeTemporal{sim: s}, Providers: []provider.Provider{fakeProvider{s}, external.Provider{}}, RateFactor: 1e6,
	})
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s", s.transcript())
		}
		s.terminate()
	})
	s.start()
	return s
}

func (s *sim) options() workflows.Options {
	admit := func(c api.Compute) (workflows.Admission, error) {
		if c.Provider == "off" {
			return workflows.Admission{}, errors.New("that provider is off")
		}
		return workflows.Admission{Runs: c.Provider == "fake", Pools: fakeProvider{}.Pools(c.Settings)}, nil
	}
	return workflows.Options{
		MaxVersions: s.maxVersions, Admit: admit, CheckSecrets: s.secrets.CheckJSON, Prometheus: s.prometheusURL != "", Notify: s.webhookURL != "",
	}
}

// start begins a workflow, and its runs after each continue-as-new.
func (s *sim) start(args ...any) {
	s.ended, s.stopping, s.done, s.err, s.wakeAt = make(chan struct{}), false, false, nil, s.now
	go func() {
		defer close(s.ended)
		for continued := len(args) == 2; ; continued = true {
			s.input, s.received = args, nil
			s.newRun(continued)
			s.env.ExecuteWorkflow(protocol.DeploymentWorkflow, args...)
			s.advance(s.env.Now())
			next, ok := errors.AsType[*workflow.ContinueAsNewError](s.env.GetWorkflowError())
			if !ok || s.stopping {
				s.done, s.err = true, s.env.GetWorkflowError()
				return
			}
			if args = nil; s.afterRun != nil {
				s.afterRun()
			}
			for _, payload := range next.Input.GetPayloads() {
				args, s.carried = append(args, converter.NewRawValue(payload)), len(payload.GetData())
				s.scan("the carried state", payload.GetData())
			}
		}
	}()
	s.awaitTurn()
}

func (s *sim) newRun(continued bool) {
	s.runs++
	env := s.suite.NewTestWorkflowEnvironment()
	s.env = env
	env.SetDataConverter(payloadScanner{converter.GetDefaultDataConverter(), s.world})
	env.SetStartTime(s.now)
	env.SetTestTimeout(time.Hour)
	env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: protocol.WorkflowID(name)})
	env.SetWorkerOptions(worker.Options{
		DeadlockDetectionTimeout: time.Hour,
		Interceptors:             append(slices.Clone(s.interceptors), &simInterceptor{sim: s}, workflows.NewInterceptor()),
	})
	if continued {
		env.SetContinuedExecutionRunID("the run before")
	}
	workflows.Register(env, s.options())
	env.RegisterDelayedCallback(s.post, 0)
}

func (s *sim) setAlarm() {
	s.alarms++
	alarm := s.alarms
	s.env.RegisterDelayedCallback(func() {
		if alarm != s.alarms {
			return
		}
		s.advance(s.env.Now())
		s.parked <- struct{}{}
		<-s.resume
		if s.stopping {
			s.env.CancelWorkflow()
			return
		}
		s.post()
		s.setAlarm()
	}, max(time.Millisecond, s.wakeAt.Sub(s.now)))
}

// post delivers the queued signals in one workflow task.
func (s *sim) post() {
	if s.now.Before(s.downUntil) {
		return
	}
	for i, sig := range s.unsent {
		if i < len(s.unsent)-1 {
			s.env.SignalWorkflowSkippingWorkflowTask(sig.name, sig.arg)
		} else {
			s.env.SignalWorkflow(sig.name, sig.arg)
		}
	}
}

func (s *sim) awaitTurn() {
	select {
	case <-s.parked:
	case <-s.ended:
	}
}

// terminate ends the workflow where it stands.
func (s *sim) terminate() {
	if !s.done {
		s.stopping = true
		s.resume <- struct{}{}
		<-s.ended
	}
}

// reset takes the workflow back to the first task of its present run. Like Temporal,
// it sends the new run the signals of the old.
func (s *sim) reset() {
	input, again := s.input, slices.Concat(s.received, s.unsent)
	s.terminate()
	s.unsent, s.resetRun = again, s.runs+1
	s.start(input...)
}

func (s *sim) schedule(at time.Time, run func()) {
	i := len(s.agenda)
	for i > 0 && s.agenda[i-1].at.After(at) {
		i--
	}
	s.agenda = slices.Insert(s.agenda, i, appointment{at, run})
}

// advance moves the world to the given time, running the activities that are due on the way.
func (s *sim) advance(now time.Time) {
	for len(s.agenda) > 0 && !s.agenda[0].at.After(now) {
		next := s.agenda[0]
		s.agenda = s.agenda[1:]
		s.tick(next.at)
		next.run()
	}
	s.tick(now)
}

func (s *sim) tick(now time.Time) {
	s.world.advance(now)
	for p, at := range s.polls {
		switch c, r := s.compute[p.build], s.records[p.build]; {
		case c == nil || !c.OnDemand:
			if at.After(s.lastPolled[p.build]) {
				s.lastPolled[p.build] = at
			}
		case c.up && c.Invalid+c.Crash == "" && r != nil && len(r.queues) > 0:
			// Temporal would start a worker for it.
			s.lastPolled[p.build] = now
		}
	}
}

// run lets time pass, and checks the promises.
func (s *sim) run(d time.Duration) {
	s.t.Helper()
	if len(s.replicas) > 0 {
		s.runWatched(d)
	} else {
		s.runUnwatched(d)
	}
}

func (s *sim) runUnwatched(d time.Duration) {
	s.t.Helper()
	s.wakeAt = s.now.Add(d)
	if s.done {
		s.advance(s.wakeAt)
		return
	}
	s.resume <- struct{}{}
	s.awaitTurn()
	require.NoError(s.t, s.err)
	s.checkReasons()
	require.Empty(s.t, s.broken)
}

// outage lets time pass with no control plane: no timer, answer or signal reaches
// the workflow, and no activity starts.
func (s *sim) outage(d time.Duration) {
	s.t.Helper()
	s.downUntil = s.now.Add(d)
	s.run(d)
}

func (s *sim) transcript() string {
	var text strings.Builder
	for _, e := range s.history() {
		fmt.Fprintf(&text, "%s r%d %s %s%s: %s\n", e.Time.Format("15:04:05.000"), e.Revision, e.Kind, e.Phase, e.Command, e.Message)
	}
	status, _ := json.MarshalIndent(s.status(), "", " ")
	return fmt.Sprintf("%s%s\nwrites: %q\nlast jobs: %q\nnow: %s", text.String(), status, s.writes, s.jobs[max(0, len(s.jobs)-20):], s.now)
}
