package health

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// Evidence against a build can be an outage's. So it first costs the build only its traffic, which goes
// to the baseline. How that does with the same work then settles whether the build was at fault.

const (
	// The baseline is watched for at least shortestTrial, or for recoveryTime where what went wrong can still come right.
	shortestTrial = 5 * time.Second
	recoveryTime  = 15 * time.Second
	// leastPatience is the shortest wait for work that would settle a doubt.
	leastPatience = 30 * time.Second
	// A build whose trouble has passed by itself maxBlips times, each within blipTime of the last, is not excused again.
	maxBlips = 2
	blipTime = time.Hour
	// reconnectTime is how much longer than the baseline's the target's workers may take to come back after an outage.
	reconnectTime = 20 * time.Second
)

// Ruling is what a look at the target calls for.
type Ruling int

// The rulings.
const (
	// CarryOn changes nothing.
	CarryOn Ruling = iota
	// Withdraw means that the target has failed. [Judge.Failure] says why.
	Withdraw
	// Retreat gives the traffic to the baseline until a doubt is settled.
	Retreat
	// Resume means that a doubt has been settled in the target's favour.
	Resume
)

// accuse raises a doubt, unless the trouble is over already.
func (j *Judge) accuse(d *wire.Doubt, f *Facts) Ruling {
	if j.mayExcuseBlip() && isOver(d, d.Comparison) {
		j.excuseBlip(d, f)
		return CarryOn
	}
	j.state.Doubt, j.state.Outage, j.state.OpenUpgraded = d, nil, nil
	if !f.CanGoBack && !j.IsOnProbation() {
		return j.convict("")
	}
	return Retreat
}

// isOver reports whether the target's latest workflows show that the trouble which raised a doubt has passed.
func isOver(d *wire.Doubt, latest wire.Comparison) bool {
	// A workflow whose first task fails leaves the target, so what stays there always looks well.
	return d.Comparison.Measure != api.MeasureWorkflowTasks && hasPassed(d.Comparison.New.All, latest.New.After, settleRatio)
}

func (j *Judge) mayExcuseBlip() bool {
	return j.state.Blips < maxBlips || j.fx.Reached(j.state.BlipAt.Add(blipTime))
}

func (j *Judge) excuseBlip(d *wire.Doubt, f *Facts) {
	h := &j.state
	if j.fx.Reached(h.BlipAt.Add(blipTime)) {
		h.Blips = 0
	}
	h.Blips, h.BlipAt = h.Blips+1, j.fx.Now
	j.startOver(report.TroublePassed(f.Target.BuildID, d.Finding))
}

// startOver has nothing that has happened so far count for the target or against it.
func (j *Judge) startOver(line api.Event) {
	h := &j.state
	h.From, h.Base, h.Stage = j.fx.Now, h.Latest, wire.HealthStage{}
	h.Doubt, h.Outage, h.Worse, h.SuspectSince, h.LostSince = nil, nil, nil, time.Time{}, time.Time{}
	// The next look is due at once, and no stage can end before it.
	h.LookedAt, h.Findings, h.Examples, h.Closed = time.Time{}, nil, nil, 0
	h.Types = slices.DeleteFunc(slices.Clone(h.Types), func(t api.TypeStatus) bool { return t.Verdict != api.VerdictPass })
	j.fx.Log.Add(line)
}

// Reconsider drops a doubt, since the policy has changed under which it arose. The same evidence is weighed again.
func (j *Judge) Reconsider() {
	h := &j.state
	h.Doubt, h.Outage, h.Worse, h.Findings, h.LookedAt = nil, nil, nil, nil, time.Time{}
}

// convict makes the finding behind the doubt a failure. trial says what the baseline did with the same work.
func (j *Judge) convict(trial string) Ruling {
	h, d := &j.state, j.state.Doubt
	finding := d.Finding
	finding.Verdict, h.Trial = api.VerdictFail, trial
	h.Findings = append([]api.Finding{finding}, slices.DeleteFunc(slices.Clone(h.Findings), func(f api.Finding) bool {
		return f.Measure == finding.Measure && f.Type == finding.Type
	})...)
	j.failTypesOf(d)
	h.Examples, h.Doubt, h.Outage, h.ProbationUntil = d.Comparison.Examples, nil, nil, time.Time{}
	return Withdraw
}

func (j *Judge) failTypesOf(d *wire.Doubt) {
	types := slices.Clone(j.state.Types)
	for i, t := range types {
		if t.Type == d.Comparison.Type || slices.Contains(d.Comparison.Types, t.Type) {
			types[i].Verdict = api.VerdictFail
		}
	}
	j.state.Types = types
}

// settle takes in a look that was about the doubt.
func (j *Judge) settle(traffic wire.Traffic, lookedAt time.Time, f *Facts) Ruling {
	h, d := &j.state, j.state.Doubt
	if d.Comparison.Measure == api.MeasureWorkers {
		return j.settleWorkers(traffic.Workers, lookedAt, f)
	}
	if len(traffic.Evidence.Comparisons) == 0 {
		return CarryOn
	}
	c := traffic.Evidence.Comparisons[0]
	h.OpenUpgraded = new(traffic.Evidence.OpenUpgraded)
	switch hasLeft := !d.LeftAt.IsZero() && !lookedAt.Before(d.LeftAt); {
	case h.Outage != nil:
		if rate(c.Old.All) > rate(c.Record)+f.Spec.Rollout.Health.ToleranceOf(c.Type) && !j.hasEnded(c, f) {
			return CarryOn
		}
		j.startOver(report.OutageEnded(f.Target.BuildID))
		return Resume
	case hasLeft && 2*rate(c.Old.All) >= rate(d.Comparison.New.All) && (exceeds(c.Old.All, c.Record, settleRatio) || !exceeds(d.Comparison.New.All, c.Old.All, settleRatio)):
		return j.takeAlike(c, traffic.Evidence.OnlyActivities, lookedAt, f)
	case isOver(d, c) && (j.mayExcuseBlip() || d.Stays != ""):
		j.excuseBlip(d, f)
		return Resume
	case !hasLeft:
		return CarryOn
	}
	least := shortestTrial
	if c.Measure == api.MeasureActivities {
		least = recoveryTime
	}
	if tried := lookedAt.Sub(d.LeftAt); tried >= least && exceeds(d.Comparison.New.All, c.Old.All, settleRatio) || tried >= patienceFor(d, f) {
		return j.convict(report.Trial(h.Baseline, c.Old.All))
	}
	return CarryOn
}

// patienceFor waits the longer for work on the baseline, the longer the target took to get the work that went wrong.
func patienceFor(d *wire.Doubt, f *Facts) time.Duration {
	c := d.Comparison
	return c.Ripe + max(leastPatience, min(2*c.New.Last.Sub(c.New.First), f.Spec.Rollout.Deadline.Value()))
}

// takeAlike is for a baseline on which the same work goes wrong about as often as it did on the target.
func (j *Judge) takeAlike(c wire.Comparison, onlyActivities bool, lookedAt time.Time, f *Facts) Ruling {
	h, d := &j.state, j.state.Doubt
	names := report.Builds{Target: f.Target.BuildID, Baseline: h.Baseline}
	switch {
	case exceeds(c.Old.All, c.Record, settleRatio):
		// The target may be worse besides. Only a try after the outage can tell.
		h.Outage = &wire.Outage{Message: report.BothFail(c, d.Comparison.New.All, c.Old.All, names, onlyActivities), SeenAt: lookedAt}
	case c.Old.All.Failed >= fewestFailures || lookedAt.Sub(d.LeftAt) >= patienceFor(d, f):
		// The record was too thin to show that the baseline does this too. Now it is not.
		j.startOver(report.NoWorseAfterAll(names, c.Old.All))
		if h.RecordUntil = j.fx.Now; onlyActivities {
			h.Record = &wire.Measures{Activities: h.Latest.Old}
		}
		return Resume
	}
	return CarryOn
}

// hasEnded reports whether an outage is over: the latest work goes well, or none has gone wrong for as long as a rollout may wait.
func (j *Judge) hasEnded(c wire.Comparison, f *Facts) bool {
	last := slices.MaxFunc([]time.Time{c.New.Last, c.Old.Last}, time.Time.Compare)
	if last.IsZero() && j.state.Outage != nil {
		last = j.state.Outage.SeenAt
	}
	return hasPassed(worstOf(c.Old), c.Old.After, recoveredRatio) || j.state.Doubt == nil && hasPassed(worstOf(c.New), c.New.After, recoveredRatio) ||
		!last.IsZero() && j.fx.Reached(last.Add(c.Ripe+c.Limit+f.Spec.Rollout.Deadline.Value()))
}

// settleWorkers is settle for a target whose workers were lost. Whatever brought them down may do the same to the baseline's once they have work.
func (j *Judge) settleWorkers(l wire.Liveness, lookedAt time.Time, f *Facts) Ruling {
	h, d := &j.state, j.state.Doubt
	switch {
	case l.Error != "":
	case l.BaselineDown:
		j.noteWorkersOutage(lookedAt, f)
	case h.Outage != nil && lookedAt.Sub(h.Outage.SeenAt) >= reconnectTime:
		j.startOver(report.OutageEnded(f.Target.BuildID))
		return Resume
	case h.Outage == nil && !d.LeftAt.IsZero() && lookedAt.Sub(d.LeftAt) >= recoveryTime:
		return j.convict("")
	}
	return CarryOn
}

func (j *Judge) noteWorkersOutage(lookedAt time.Time, f *Facts) {
	names := report.Builds{Target: f.Target.BuildID, Baseline: j.state.Baseline}
	j.state.Outage = &wire.Outage{Message: report.NeitherHasWorkers(names), OfWorkers: true, SeenAt: lookedAt}
}

// rule draws the conclusion from a look at a target against which there is no doubt yet. workers is the finding on those.
func (j *Judge) rule(a assessment, workers api.Finding, l wire.Liveness, lookedAt time.Time, f *Facts) Ruling {
	h := &j.state
	lacksWorkers, wasCutOff := workers.Verdict == api.VerdictFail, h.Outage != nil && h.Outage.OfWorkers
	switch {
	case lacksWorkers && l.BaselineDown:
		j.noteWorkersOutage(lookedAt, f)
	case wasCutOff && workers.Verdict == api.VerdictPass:
		j.startOver(report.OutageEnded(f.Target.BuildID))
	case wasCutOff && (!lacksWorkers || lookedAt.Sub(h.Outage.SeenAt) < reconnectTime):
	case lacksWorkers:
		workers.Verdict = api.VerdictNotEnoughEvidence
		if ruling := j.accuse(&wire.Doubt{Comparison: wire.Comparison{Measure: api.MeasureWorkers}, Finding: workers}, f); !f.BaselineHasTraffic || ruling != Retreat {
			return ruling
		}
		// The baseline's workers have had the same work all along.
		return j.convict("")
	case a.accusation != nil:
		return j.accuse(a.accusation, f)
	case a.outage != nil && !j.hasEnded(*a.outage, f):
		names := report.Builds{Target: f.Target.BuildID, Baseline: h.Baseline}
		h.Outage = &wire.Outage{Message: report.BothFail(*a.outage, worstOf(a.outage.New), worstOf(a.outage.Old), names, h.Record != nil), SeenAt: lookedAt}
	case a.outage != nil || h.Outage != nil:
		j.startOver(report.OutageEnded(f.Target.BuildID))
	}
	return CarryOn
}
