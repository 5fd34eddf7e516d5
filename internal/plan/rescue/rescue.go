package rescue

import (
	"cmp"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/readiness"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// revisitTime is how long a long search may keep the open workflows waiting.
const revisitTime = 5 * time.Second

// Rescue is the latest rescue of a deployment.
type Rescue struct {
	fx    *effects.Effects
	state wire.Rescue
	// destinationReady is true if a look that ended in this turn saw the destination's workers
	// poll. It is never stored, so workflows are sent there in that same turn or not at all.
	destinationReady bool
}

// Facts is what a rescue needs to know of the rest of the deployment.
type Facts struct {
	Deployment string
	View       *wire.View
	Deadline   *api.Duration
	// Deleting is true once a deletion retires every version.
	Deleting bool
	// Destination is nil if Tenure does not manage that build.
	Destination             *wire.Version
	DestinationIsMarked     bool
	DestinationBeingWritten bool
}

// End is a rescue that has just ended.
type End struct {
	// Source is the bad build, if workflows may have been put back on it, which a count that is under way may have missed.
	Source string
	// DryRun is true if it has changed nothing.
	DryRun bool
}

// Load returns the rescue of a state.
func Load(s *wire.State, fx *effects.Effects) *Rescue { return &Rescue{fx: fx, state: s.Rescue} }

// Stored returns a copy of the rescue in its stored form. It is also how other packages read it.
func (r *Rescue) Stored() *wire.Rescue { return new(r.state) }

// Destination returns the build that workflows are about to be sent to, or "".
func (r *Rescue) Destination() string { return r.state.Destination() }

// MayPutBackOn returns the build to which a workflow that has left it may yet return, or "".
func (r *Rescue) MayPutBackOn() string {
	if s := &r.state; s.Running() && s.Counted && s.Mode == api.RescueMove {
		return s.From
	}
	return ""
}

// Begin starts a rescue to the given build, in place of the last one.
func (r *Rescue) Begin(arg api.Rescue, to string) {
	r.state = wire.Rescue{ID: r.fx.NextJob(), Reason: arg.Request.Reason, MovedAt: r.fx.Now, RescueStatus: api.RescueStatus{
		From: arg.From, To: to, Mode: arg.Mode, Query: arg.Query, DryRun: arg.DryRun, Verdict: api.VerdictUnknown, Since: r.fx.Now,
	}}
	r.state.Message = report.RescueCounting(&r.state)
}

// ExcuseOutage takes time in which the control plane was down off the deadline.
func (r *Rescue) ExcuseOutage(outage time.Duration) {
	if s := &r.state; s.Running() && s.Ending == "" {
		s.MovedAt = s.MovedAt.Add(outage)
	}
}

// Stop ends a running rescue at once, for the given reason, and does not wait for its job.
func (r *Rescue) Stop(deployment, why string) {
	if r.state.Running() {
		r.fx.Cancel(wire.LaneRescue)
		r.state.Ending = why
		r.end(deployment, 0)
	}
}

// Advance starts the rescue's next job. It returns nil unless the rescue has ended.
func (r *Rescue) Advance(f *Facts) *End {
	s, fx := &r.state, r.fx
	if !s.Running() {
		return nil
	}
	deadline := s.MovedAt.Add(f.Deadline.Value())
	if s.Ending == "" {
		// The timer is set during a job too, since an outage shows by its coming late.
		fx.WakeAt(deadline)
	}
	if fx.Busy(wire.LaneRescue) {
		return nil
	}
	if s.Ending = cmp.Or(s.Ending, r.reasonToStop(fx.Reached(deadline), f)); s.Ending == "" {
		r.startJob(f)
		return nil
	}
	// Both builds stay up until their own counts show what they were given.
	settled := s.WroteAt.Add(effects.SettleTime)
	if fx.WakeAt(settled); !fx.Reached(settled) {
		return nil
	}
	return r.end(f.Deployment, 0)
}

func (r *Rescue) reasonToStop(overdue bool, f *Facts) string {
	switch s, moves := &r.state, r.state.Mode != api.RescueUnpin; {
	case f.Deleting || moves && f.DestinationIsMarked:
		return report.UnsafeDestination(s.To)
	case moves && f.View.Names(s.From):
		return report.SourceHasTraffic(s.From)
	case overdue && !r.destinationReady:
		return report.RescueStalled(s, f.Deadline)
	default:
		return ""
	}
}

func (r *Rescue) startJob(f *Facts) {
	s, fx := &r.state, r.fx
	search := wire.Job{Kind: wire.CountStranded, BuildID: s.From}
	switch v := f.Destination; {
	case r.destinationReady:
		fx.Start(wire.LaneRescue, wire.Job{Kind: wire.RescueWorkflows, BuildID: s.From})
	case !fx.Reached(s.Retry.Next):
		fx.WakeAt(s.Retry.Next)
	case s.Search == wire.CountFirst, s.Search == wire.CountLeft && len(s.Open) == 0:
		fx.Marker.Cover(changedAt(s), fx.Now)
		fx.StartAt(changedAt(s).Add(effects.SettleTime), wire.LaneRescue, search)
	case hasMoreToRead(s) && (len(s.Open) == 0 || fx.Now.Sub(s.WroteAt) < revisitTime):
		fx.Start(wire.LaneRescue, search)
	case v != nil && (v.Stage != wire.StageUp || v.NeedsWrite || f.DestinationBeingWritten):
		r.awaitDestination(readiness.Starting(s.To, v.Retry.Error))
	default:
		fx.Start(wire.LaneRescue, wire.Job{Kind: wire.AwaitWorkers, BuildID: s.To, Needs: readiness.NeedsToReturn(v), Known: s.Obstacle, PollFor: effects.PollTime})
	}
}

func (r *Rescue) awaitDestination(verdict readiness.Verdict) {
	s := &r.state
	var line *api.Event
	if s.Message, line = report.AwaitingDestination(s, verdict.Message, verdict.Cause); line != nil {
		r.fx.Log.Add(*line)
	}
	s.Obstacle, s.Cause = verdict.Message, report.Clip(verdict.Cause)
}

// TakeDestination takes in a look at the destination's workers, from which nothing has changed since.
func (r *Rescue) TakeDestination(look *wire.Job, verdict readiness.Verdict) {
	if r.destinationReady = verdict.Ready; !verdict.Ready {
		r.awaitDestination(verdict)
		r.state.Retry.Next = look.Started.Add(effects.MinPause)
	}
}

// Take takes in the end of a job. It returns nil unless the rescue has ended.
func (r *Rescue) Take(job *wire.Job, result wire.Result, f *Facts) *End {
	s, batch, now := &r.state, result.Batch, r.fx.Now
	if job.Kind == wire.RescueWorkflows {
		s.WroteAt = now
	}
	if result.Error != "" {
		effects.BackOff(&s.Retry, now, result.Error)
		s.Message = report.RescueRetrying(s.Retry.Error)
		return nil
	}
	s.Retry = wire.Backoff{}
	switch {
	case job.Kind == wire.AwaitWorkers:
	case job.Kind == wire.RescueWorkflows:
		if batch.NoReplay != "" {
			s.NoReplay = report.Clip(batch.NoReplay)
			r.fx.Log.Add(report.MovesUnreplayed(s))
		}
		takeOutcomes(s, batch.Workflows, now, min(proofTime, f.Deadline.Value()/2))
	case batch.Invalid != "":
		s.Ending = report.QueryRefused(batch.Invalid)
	case s.Search == wire.CountFirst || s.Search == wire.CountLeft:
		return r.takeCount(job, batch, f)
	default:
		takePage(s, batch, now)
	}
	return nil
}

// takeCount takes in the count before the first search, or the one after the last.
func (r *Rescue) takeCount(job *wire.Job, batch wire.Batch, f *Facts) *End {
	s, now := &r.state, r.fx.Now
	switch visible := r.fx.Marker.Take(job, batch.MarkerShown, r.fx.NextJob()); {
	case visible.Before(changedAt(s)):
		s.Obstacle, s.Cause, s.Message = report.AwaitingVisibility, "", report.AwaitingVisibility
		s.Retry.Next = now.Add(min(effects.Pause(changedAt(s), now), effects.MaxBackoff))
	case s.Search == wire.CountFirst:
		takePage(s, batch, now)
	case batch.Count <= s.Stale || s.DryRun || s.Mode == api.RescueUnpin:
		// Nothing is left on the bad build, or nothing was meant to leave it.
		return r.end(f.Deployment, 0)
	case s.Failed == 0 && s.Round < maxRounds:
		s.Search, s.Round, s.Stale, s.MovedAt = wire.SearchOnSource, s.Round+1, 0, now
	default:
		return r.end(f.Deployment, batch.Count)
	}
	return nil
}

// end takes the number of workflows that are still pinned to the source.
func (r *Rescue) end(deployment string, pinned int64) *End {
	s, end := &r.state, &End{Source: r.MayPutBackOn(), DryRun: r.state.DryRun}
	onlyCounted := conclude(s, pinned)
	if s.Message = report.RescueResult(deployment, s, onlyCounted); !s.DryRun {
		r.fx.Log.Add(api.Event{Kind: api.EventRescue, BuildID: s.From, Message: s.Message})
	}
	return end
}
