package health

import (
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/openwork"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// Looks come every quickLook at first and while anything is amiss, and then slow down to slowLook.
	quickLook = 3 * time.Second
	slowLook  = time.Minute
	// LookAhead starts a step's last look so that it is back when the hold ends.
	LookAhead = 2 * time.Second
	// freshTime is the last part of a hold, any look from which will do to end it.
	freshTime = 3 * time.Second
	// routingLag covers the time between a routing write and hearing of it.
	routingLag = 2 * time.Second
)

// Judge is what is known of how the latest rollout's target fares.
type Judge struct {
	fx    *effects.Effects
	state wire.Health
}

// Facts is what health needs to know of the rest of the deployment.
type Facts struct {
	Deployment string
	Spec       *api.Spec
	// Rollout is the id of the rollout, and Target its version.
	Rollout int64
	Target  *wire.Version
	// Baseline is the build to compare with. CanGoBack is true if it may be given the traffic, and BaselineHasTraffic if it has some.
	Baseline                      string
	CanGoBack, BaselineHasTraffic bool
	// Promoted is true if the target is current, and HasLeft if all of its traffic has gone to the baseline.
	Promoted, HasLeft bool
	// Probation is how long one may last.
	Probation time.Duration
	// HoldEnd is when the present hold or bake ends, or zero.
	HoldEnd time.Time
	// LookNow is true if a person or a provider has asked for a look at once.
	LookNow bool
}

// Load returns the judge of a state.
func Load(s *wire.State, fx *effects.Effects) *Judge { return &Judge{fx: fx, state: s.Health} }

// Store writes the judge into a state.
func (j *Judge) Store(s *wire.State) { s.Health = j.state }

// NewRollout forgets all that is known.
func (j *Judge) NewRollout() { j.state = wire.Health{} }

// NewStage begins the next step or the bake, which needs a verdict of its own.
func (j *Judge) NewStage() { j.state.Stage = wire.HealthStage{} }

// WaitAnew starts the time over for which the present stage has waited for evidence.
func (j *Judge) WaitAnew() { j.state.Stage.Overdue = time.Time{} }

// Doubt returns the evidence against the target that has yet to be settled, or nil. The caller must not change it.
func (j *Judge) Doubt() *wire.Doubt { return j.state.Doubt }

// Outage returns the trouble that both builds have, or nil. The caller must not change it.
func (j *Judge) Outage() *wire.Outage { return j.state.Outage }

// Baseline returns the build that the target was last compared with.
func (j *Judge) Baseline() string { return j.state.Baseline }

// HasBegun reports whether the target has been judged at all.
func (j *Judge) HasBegun() bool { return !j.state.Since.IsZero() }

// OpenUpgraded returns how many open auto-upgrade workflows have run on a target that is in doubt, or nil if that is not known yet.
func (j *Judge) OpenUpgraded() *int64 { return j.state.OpenUpgraded }

// Stage returns what holds for the present step or the bake.
func (j *Judge) Stage() wire.HealthStage { return j.state.Stage }

// Watch keeps looking at the target. It is called in every turn in which the target has traffic that could be withdrawn.
func (j *Judge) Watch(f *Facts) {
	h, now := &j.state, j.fx.Now
	if job := j.fx.Job(wire.LaneHealth); job != nil && job.Revision != j.fx.Log.Revision() {
		j.fx.Cancel(wire.LaneHealth)
	}
	if h.Since.IsZero() {
		h.Since = now.Add(-routingLag)
	}
	if h.Stage.Since.IsZero() {
		h.Stage.Since = now
	}
	if f.Baseline != h.Baseline {
		h.Baseline, h.Record = f.Baseline, nil
	}
	if h.Doubt != nil && h.Doubt.LeftAt.IsZero() && f.HasLeft {
		left := *h.Doubt
		left.LeftAt = now
		h.Doubt, h.Base.Old = &left, h.Latest.Old
		j.fx.Cancel(wire.LaneHealth)
	}
	if wantsLook := !j.IsOnProbation() || j.watchProbation(f); !wantsLook || j.fx.Busy(wire.LaneHealth) {
		return
	}
	next := j.nextLook(f)
	if f.LookNow || h.Outdated {
		next = now
	}
	job := wire.Job{Kind: wire.CheckHealth, BuildID: f.Target.BuildID}
	if h.Doubt == nil && !j.IsOnProbation() {
		job.Queries = queries(f)
	}
	j.fx.StartAt(next, wire.LaneHealth, job)
}

func (j *Judge) nextLook(f *Facts) time.Time {
	h := &j.state
	calm := h.LookedAt.Sub(h.Stage.Since) / 20
	switch {
	case h.Doubt != nil && !h.Doubt.LeftAt.IsZero():
		calm = h.LookedAt.Sub(h.Doubt.LeftAt) / 20
	case h.Doubt != nil && j.IsOnProbation() && h.OpenUpgraded == nil:
		return h.LookedAt.Add(effects.MinPause)
	case h.Doubt != nil || h.Outage != nil:
		calm = min(calm, slowLook/4)
	case len(h.Worse) > 0 || j.fx.Now.Sub(h.SuspectSince) < doubtTime:
		// The next workflow that goes wrong may decide it.
		return h.LookedAt.Add(effects.MinPause)
	case !h.LostSince.IsZero():
		calm = 0
	}
	next := h.LookedAt.Add(min(max(quickLook, calm), slowLook))
	if last := f.HoldEnd.Add(-LookAhead); !h.Stage.Cleared && !f.HoldEnd.IsZero() && !j.lookIsFresh(f) && last.Before(next) {
		return last
	}
	return next
}

// lookIsFresh reports whether the last look is late enough in the hold, and recent enough, to end it.
func (j *Judge) lookIsFresh(f *Facts) bool {
	at := j.state.LookedAt
	return !at.Before(f.HoldEnd.Add(-freshTime)) && j.fx.Now.Sub(at) <= slowLook+openwork.MaxEvidenceAge
}

// TakeLook takes in the end of a look at the target.
func (j *Judge) TakeLook(job *wire.Job, result wire.Result, f *Facts) Ruling {
	h, traffic := &j.state, result.Traffic
	if result.Error != "" {
		traffic = wire.Traffic{Error: result.Error, Workers: wire.Liveness{Error: result.Error}}
	} else if traffic.Evidence == nil && traffic.Error == "" {
		traffic.Error = report.OlderReplica
	}
	h.LookedAt, h.Outdated = job.Started, false
	if traffic.Error == "" {
		j.takeTotals(traffic, job.Started)
	}
	if h.Doubt != nil && traffic.Error == "" {
		return j.settle(traffic, job.Started, f)
	} else if h.Doubt != nil {
		return CarryOn
	}

	var a assessment
	if traffic.Error == "" {
		if a = j.assess(traffic, f); j.IsOnProbation() && len(h.Worse) == 0 {
			// What has just been proven is left out of the next survey.
			h.Seen = noNews()
		}
	} else {
		h.Worse, h.SuspectSince = nil, time.Time{}
		a.findings = []api.Finding{{Measure: api.MeasureWorkflows, Verdict: api.VerdictUnknown, Message: report.OutcomesUnread(traffic.Error)}}
	}
	workers := api.Finding{Verdict: api.VerdictPass}
	if !j.IsOnProbation() {
		workers = j.judgeWorkers(traffic.Workers, job.Started, f)
		// Only a ruling makes that a failure.
		shown := workers
		if shown.Verdict == api.VerdictFail {
			shown.Verdict = api.VerdictUnknown
		}
		a.findings = slices.Concat(a.findings, []api.Finding{shown}, j.judgeQueries(traffic.Answers, f))
	}
	for i := range a.findings {
		a.findings[i].Message = report.Clip(a.findings[i].Message)
	}
	h.Findings = a.findings
	if _, hasFailed := j.Failure(f); hasFailed {
		return Withdraw
	}
	if traffic.Error != "" && workers.Verdict != api.VerdictFail {
		return CarryOn
	}
	ruling := j.rule(a, workers, traffic.Workers, job.Started, f)
	j.endProbationIfProven(f)
	return ruling
}

// takeTotals keeps what later looks go on from.
func (j *Judge) takeTotals(traffic wire.Traffic, at time.Time) {
	h := &j.state
	if h.Seen = traffic.Digest; traffic.Evidence.Queueing {
		h.QueuedUntil = at
	}
	if !traffic.Evidence.OnlyActivities {
		return
	}
	h.Latest = wire.TaskTotals{New: traffic.New.Activities, Old: traffic.Old.Activities}
	if h.Record == nil {
		h.Record, h.Base.Old = &traffic.Old, h.Latest.Old
	}
}

// TakeCheck takes in the end of a workflow check, in place of that slot's last one.
func (j *Judge) TakeCheck(slot int, outcome wire.CheckOutcome, f *Facts) {
	others := slices.DeleteFunc(slices.Clone(j.state.Outcomes), func(o wire.CheckOutcome) bool {
		return strings.HasPrefix(o.Purpose, wire.PurposePrefix(f.Rollout, slot))
	})
	j.state.Outcomes = append(others, outcome) //nolint:gocritic // The list is a copy.
}

// LastCheck returns the end of the last run with the given purpose that counts for this stage, or the zero value.
func (j *Judge) LastCheck(purpose string) wire.CheckOutcome { return lastCheck(&j.state, purpose) }

// Failure returns why the target is unhealthy, if any finding says that it is.
func (j *Judge) Failure(f *Facts) (_ wire.Failure, failed bool) {
	worst := gravest(findings(&j.state, f.Spec, f.Rollout))
	if worst.Verdict != api.VerdictFail {
		return wire.Failure{}, false
	}
	return report.Unhealthy(f.Target.BuildID, worst, &j.state), true
}
