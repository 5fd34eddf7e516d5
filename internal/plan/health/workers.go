package health

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// crashTime is how long a build may be without workers for a known cause, and
	// absenceTime for none, as when a pod is moved. steadyTime ends either.
	crashTime   = 15 * time.Second
	absenceTime = time.Minute
	steadyTime  = 10 * time.Second
	// invokeTime is how long Temporal gets to start a worker for a backlog.
	invokeTime = 2 * time.Minute
)

// judgeWorkers fails a build whose workers are gone or take no tasks. Workers
// that are merely busy still poll for workflow tasks, or show some other life. It
// goes by the time at which the look began, since its answer may have lain unread.
func (j *Judge) judgeWorkers(l wire.Liveness, at time.Time, f *Facts) api.Finding {
	h, v := &j.state, f.Target
	finding := func(verdict api.Verdict, message string) api.Finding {
		return api.Finding{Measure: api.MeasureWorkers, Verdict: verdict, Message: message}
	}
	if l.Error != "" {
		// Nobody can say that they stayed away meanwhile.
		h.LostSince = time.Time{}
		return finding(api.VerdictUnknown, report.Because(report.WorkersUnseen(v.BuildID), l.Error))
	}
	if i := slices.IndexFunc(l.Queues, func(q wire.QueueActivity) bool { return isStalled(q, l.Queues, f) }); i >= 0 {
		return finding(api.VerdictFail, report.Stalled(v.BuildID, l.Queues[i]))
	}

	gone, steady, limit, cause := false, true, absenceTime, ""
	switch c := l.Compute.Weakest(); {
	case !v.Runs:
		gone, limit = !slices.ContainsFunc(l.Queues, isAlive), crashTime
	case c == nil:
		gone = true
	case !c.OnDemand:
		gone, cause = c.Ready == 0, report.ProblemOf(*c)
		for _, pool := range c.EachPool() {
			steady = steady && at.Sub(pool.ReadySince) >= steadyTime
		}
	}
	if cause != "" {
		limit = crashTime
	}
	if gone && h.LostSince.IsZero() {
		h.LostSince = at
	} else if !gone && steady {
		h.LostSince = time.Time{}
	}
	switch lost := report.WorkersLost(v.BuildID, h.LostSince, j.fx.Now, cause); {
	case h.LostSince.IsZero():
		return finding(api.VerdictPass, report.WorkersTakeTasks(v.BuildID))
	case gone && at.Sub(h.LostSince) >= limit:
		return finding(api.VerdictFail, lost)
	default:
		return finding(api.VerdictUnknown, lost)
	}
}

// isAlive allows for a worker with all its activity slots taken, which does not poll.
func isAlive(q wire.QueueActivity) bool { return q.Polled || q.Beating && q.Type != wire.WorkflowTasks }

// isStalled reports whether tasks wait on a queue because no worker of the target takes them.
func isStalled(q wire.QueueActivity, all []wire.QueueActivity, f *Facts) bool {
	switch {
	case q.Waiting < wire.StallTime || q.JustPolled:
		return false
	case f.Target.OnDemand:
		return q.Waiting >= invokeTime && !q.Polled
	case q.Type == wire.WorkflowTasks:
		// Temporal shows a ramping build its share of the current build's backlog,
		// with the age of the whole, while its own workers may sit idle in one long poll.
		return !q.Polled || f.Promoted
	default:
		return !f.Target.Runs && !slices.ContainsFunc(all, func(other wire.QueueActivity) bool { return other.Name == q.Name && isAlive(other) })
	}
}
