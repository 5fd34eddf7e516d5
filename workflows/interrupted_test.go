package workflows_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/protocol"
)

// The calls and the jobs that only read. Any other counts as a write, so a new one is tested unasked.
var (
	readingCalls = []string{"Describe", "Count", "List", "History", "Home", "Observe", "Query", "Recall", "Validate"}
	readingJobs  = []string{"ReadRouting", "Await", "Count", "ValidateProvider", "CheckHealth"}
)

var thorough = flag.Bool("thorough", false, "also delay each write, put an outage around it, and land it late around every later write")

// settleTime outlasts a retirement and its tombstone.
const settleTime = 110 * time.Minute

// occasion is the nth call or job of a name.
type occasion struct {
	name string
	nth  int
}

func (o occasion) String() string { return fmt.Sprintf("%s #%d", o.name, o.nth) }

// timeline has the writes of a run, in order.
type timeline struct {
	order []occasion
	at    map[occasion]time.Time
}

// note returns the zero occasion for a read.
func (l *timeline) note(name string, reads []string, now time.Time) occasion {
	if slices.ContainsFunc(reads, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		return occasion{}
	}
	o := occasion{name, 1}
	for !l.at[o].IsZero() {
		o.nth++
	}
	l.order, l.at[o] = append(l.order, o), now
	return o
}

// turnedDown reports a delete that was tried again, as one is while pollers linger.
func (l *timeline) turnedDown(o occasion) bool {
	return strings.HasPrefix(o.name, "DeleteVersion") && !l.at[occasion{o.name, o.nth + 1}].IsZero()
}

// milestones lets the first delete that was turned down stand for the others.
func (l *timeline) milestones() []occasion {
	return slices.DeleteFunc(slices.Clone(l.order), func(o occasion) bool { return o.nth > 1 && l.turnedDown(o) })
}

// interruption is what befalls one call or one job.
type interruption struct {
	call occasion
	// landed has the call's error come after it took effect.
	landed bool

	job           occasion
	mishap        mishap
	continueAsNew bool
	// downAfter is when an outage of the control plane begins, from the job's start.
	downAfter time.Duration
}

// outcome is all that must not depend on an interruption.
type outcome struct {
	Exists    bool
	Routing   string
	Routed    []string
	Manager   string
	Records   map[string]string
	Compute   map[string]string
	Artifacts []string
	// Open has the build of each open workflow, and Gates how each gate ended.
	Open, Gates []string
	Status      api.Status
	// Refused says why each build could not be applied, such as for its mark.
	Refused map[string]string
}

type trace struct {
	calls, jobs timeline
	outcome     outcome
}

func (e errand) run(t *testing.T, in interruption) trace {
	s := newSim(t)
	s.checks["Smoke"] = "ok"
	s.fail = func(string) error { s.shortenTimers(); return nil }
	e.before(s)
	s.run(time.Second)
	s.writes = nil

	tr := trace{calls: timeline{at: map[occasion]time.Time{}}, jobs: timeline{at: map[occasion]time.Time{}}}
	struck, runs, landsAt := in == interruption{}, s.runs, s.now
	broken, armed := errors.New("connection reset"), ""
	s.fail = func(call string) error {
		s.shortenTimers()
		if o := tr.calls.note(call, readingCalls, s.now); o.nth == 0 || o != in.call {
			return nil
		}
		if struck = true; in.landed {
			armed = call
			return nil
		}
		return broken
	}
	s.failAfter = func(call string) error {
		if call != armed {
			return nil
		}
		armed = ""
		return broken
	}
	s.mishap = func(job string) mishap {
		if o := tr.jobs.note(job, readingJobs, s.now); o.nth == 0 || o != in.job {
			return mishap{}
		}
		if struck, landsAt = true, s.now.Add(in.mishap.landAfter); in.continueAsNew {
			s.continueAsNew()
		}
		if in.downAfter > 0 {
			s.schedule(s.now.Add(in.downAfter), func() { s.downUntil = s.now.Add(25 * time.Minute) })
		}
		return in.mishap
	}
	e.do(s)
	s.run(settleTime)
	if late := landsAt.Add(settleTime).Sub(s.now); late > 0 {
		s.run(late)
	}
	require.True(t, struck, "the run never came to that write")
	require.Empty(t, armed, "no error followed the write")
	require.True(t, !in.continueAsNew || s.runs > runs || s.done, "it did not continue as new")
	require.Empty(t, s.events(api.EventRoutingChanged), "its own write is nobody else's")
	tr.outcome = s.outcome()

	written := len(tr.calls.order)
	s.run(time.Hour)
	require.Empty(t, tr.calls.order[written:], "nothing leaks: Tenure falls silent")
	require.Empty(t, s.broken)
	return tr
}

func (s *sim) outcome() outcome {
	o := outcome{
		Exists: s.exists, Routing: fmt.Sprint(s.current, " ", s.ramping, " ", s.percent), Routed: s.routingWrites(), Manager: s.manager,
		Records: map[string]string{}, Compute: map[string]string{}, Refused: map[string]string{},
		Artifacts: slices.Sorted(maps.Keys(s.archived)), Status: timeless(s.status()),
	}
	for build, r := range s.records {
		o.Records[build] = r.status.String()
	}
	for build, c := range s.compute {
		o.Compute[build] = fmt.Sprintf("%+v, %d ready, %d restarts", c.settings, c.ready(s.now), c.restarts)
	}
	for _, e := range s.workflows {
		if !e.closed {
			o.Open = append(o.Open, e.kind+" on "+e.build)
		} else if e.kind != "" {
			o.Gates = append(o.Gates, fmt.Sprint(e.kind, " on ", e.build, " ", e.status()))
		}
	}
	for _, build := range []string{"v1", "v2", "v3", "v4"} {
		if refusal := query[api.Preview](s, protocol.QueryPreview, spec(build, manual)).Refusal; refusal != nil {
			o.Refused[build] = refusal.Message
		}
	}
	return o
}

// timeless takes out of a status what a delay changes.
func timeless(status api.Status) api.Status {
	status.Since, status.Probing = time.Time{}, false
	for i := range status.Versions {
		v := &status.Versions[i]
		v.WaitingFor, _, _ = strings.Cut(v.WaitingFor, " at ")
		v.Since, v.Validation.LastCheckTime = time.Time{}, time.Time{}
	}
	if h := status.Health; h != nil {
		h.LastCheckTime, h.ProbationUntil = time.Time{}, time.Time{}
	}
	if gate := status.Gate; gate != nil {
		gate.WorkflowID = ""
	}
	if r := status.Rescue; r != nil {
		r.Since = time.Time{}
	}
	return status
}

// String is what an errand names as left.
func (o outcome) String() string {
	var versions []string
	for _, v := range o.Status.Versions {
		text := fmt.Sprint(v.BuildID, " ", v.State, " up")
		if strings.Contains(o.Compute[v.BuildID], " 0 ready") {
			text = fmt.Sprint(v.BuildID, " ", v.State, " stopped")
		}
		if v.Marked != "" {
			text += " marked"
		}
		versions = append(versions, text)
	}
	head := string(o.Status.Phase)
	if o.Manager != "" {
		head += ", managed by " + o.Manager
	}
	return head + ": " + strings.Join(versions, ", ")
}

// landings returns the delays after which a job that timed out lands all the same:
// between the look and each later write, just after that write, and when all is over.
func landings(hung trace, job occasion) []time.Duration {
	started := hung.jobs.at[job]
	var delays []time.Duration
	for _, later := range hung.jobs.milestones() {
		if gap := hung.jobs.at[later].Sub(started); gap > 0 {
			delays = append(delays, gap+latency/2, gap+latency*3/2)
		}
	}
	slices.Sort(delays)
	if delays = slices.Compact(delays); len(delays) > 3 && !*thorough {
		// The next write and the last one stand for the others.
		delays = slices.Delete(delays, 2, len(delays)-1)
	}
	return append(delays, 3*time.Hour)
}

// TestEveryWriteInterrupted finds the writes of each errand by running it, and then
// runs it again for each thing that can befall each of them. The world checks the
// promises as writes land, and every run must end as the undisturbed one did.
func TestEveryWriteInterrupted(t *testing.T) {
	t.Parallel()
	var writes, cases atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d errands, %d writes, %d interrupted runs", len(errands()), writes.Load(), cases.Load())
	})
	for _, e := range errands() {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			calm := e.run(t, interruption{})
			require.Equal(t, e.left, calm.outcome.String())
			require.Equal(t, strings.Join(e.routed, ", "), strings.Join(calm.outcome.Routed, ", "))
			require.Len(t, calm.outcome.Records, len(calm.outcome.Status.Versions))
			require.Len(t, calm.outcome.Compute, len(calm.outcome.Status.Versions))
			require.NotEmpty(t, calm.calls.order)
			t.Logf("writes: %v", calm.calls.milestones())

			try := func(what string, in interruption) (tr trace) {
				t.Run(fmt.Sprint(cmp.Or(in.call, in.job), " ", what), func(t *testing.T) {
					cases.Add(1)
					tr = e.run(t, in)
					require.Equal(t, calm.outcome, tr.outcome)
				})
				return tr
			}
			for _, call := range calm.calls.milestones() {
				writes.Add(1)
				try("fails", interruption{call: call})
				if !calm.calls.turnedDown(call) {
					try("lands and fails", interruption{call: call, landed: true})
				}
			}
			for _, job := range calm.jobs.milestones() {
				try("loses its answer", interruption{job: job, mishap: mishap{loseAnswer: true}})
				try("ends the run", interruption{job: job, continueAsNew: true})
				try("loses its answer and ends the run", interruption{job: job, mishap: mishap{loseAnswer: true}, continueAsNew: true})
				if *thorough {
					try("is slow", interruption{job: job, mishap: mishap{slow: 15 * time.Second}})
					try("comes just after an outage begins", interruption{job: job, downAfter: latency / 2})
					try("comes just before an outage begins", interruption{job: job, downAfter: latency * 3 / 2})
				}
				hung := try("never runs", interruption{job: job, mishap: mishap{hang: true}})
				for _, delay := range landings(hung, job) {
					try("lands after "+delay.String(), interruption{job: job, mishap: mishap{hang: true, landAfter: delay}})
				}
			}
		})
	}
}
