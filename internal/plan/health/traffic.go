package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// enoughSamples is how many closed workflows make a pass more than a lack of failures.
	enoughSamples = 20
	// maxUnproven is how many unproven types the status names.
	maxUnproven = 20
)

// isConfirmed needs two looks in a row to agree on a measure that comes from some of the open workflows, since those differ from look to look.
func isConfirmed(measure api.Measure, found *wire.Evidence, worseBefore []api.Measure) bool {
	isSampled := measure != api.MeasureWorkflows && measure != api.MeasureDuration && !found.OnlyActivities
	return !isSampled || slices.Contains(worseBefore, measure)
}

// assessment is what a survey says of the target.
type assessment struct {
	findings []api.Finding
	// accusation is the gravest comparison in which the target is worse, or nil.
	accusation *wire.Doubt
	// outage is one in which both builds do badly, or nil.
	outage *wire.Comparison
}

// assess weighs every comparison of a survey, and keeps what the status shows of it.
func (j *Judge) assess(traffic wire.Traffic, f *Facts) (a assessment) {
	h, found := &j.state, traffic.Evidence
	s, names := scale{f.Spec.Rollout.Health, found.TypeCount}, report.Builds{Target: f.Target.BuildID, Baseline: h.Baseline}
	worseBefore, suspectSince := h.Worse, cmp.Or(h.SuspectSince, j.fx.Now)
	h.Worse, h.SuspectSince, h.Examples, h.Closed = nil, time.Time{}, nil, traffic.Closed

	var gravest float64
	for _, c := range found.Comparisons {
		w := s.weigh(c)
		finding := findingOf(c, w, names, found.OnlyActivities)
		if w.isSuspect {
			h.SuspectSince = suspectSince
		}
		if w.isWorse && !slices.Contains(h.Worse, c.Measure) {
			h.Worse = append(h.Worse, c.Measure)
		}
		// A type is named in preference to all together, since that says where to look.
		if w.isWorse && isConfirmed(c.Measure, found, worseBefore) && (a.accusation == nil || c.Type != "" && w.evidence > gravest) {
			c.New.All = w.sample
			a.accusation, gravest = &wire.Doubt{Comparison: c, Finding: finding}, w.evidence
		}
		if s.showsOutage(c) && (a.outage == nil || j.hasEnded(*a.outage, f)) {
			a.outage = &c
		}
		if h.Examples == nil || w.isWorse && a.accusation != nil && a.accusation.Finding == finding {
			h.Examples = c.Examples
		}
		if c.Type != "" || w.isSuspect || found.OnlyActivities {
			a.findings = append(a.findings, finding)
		}
	}
	for _, name := range found.Lagging {
		h.SuspectSince = suspectSince
		a.findings = append(a.findings, api.Finding{Measure: api.MeasureDuration, Type: name, Verdict: api.VerdictNotEnoughEvidence, Message: report.Lagging(name, names)})
	}
	j.noteProof(s, found)
	j.noteTypes(found, a.findings, names)
	a.findings = j.withOverall(a.findings, j.judgeOverall(traffic, names, f))
	return a
}

// findingOf never says Fail, since that takes watching the baseline first.
func findingOf(c wire.Comparison, w weight, names report.Builds, onlyActivities bool) api.Finding {
	finding := api.Finding{
		Measure: c.Measure, Type: c.Type, Verdict: api.VerdictPass, New: &w.sample, Baseline: &w.baseline,
		Message: report.Compared(c, w.sample, w.baseline, names, onlyActivities, w.isAssumed),
	}
	if w.isSuspect || 2*w.sample.Failed > w.sample.Total {
		finding.Verdict = api.VerdictNotEnoughEvidence
	}
	return finding
}

// withOverall puts the finding about all work after those about types if one of these is suspect. Of two
// findings with the same verdict, the first speaks for the build.
func (j *Judge) withOverall(findings []api.Finding, overall api.Finding) []api.Finding {
	if overall.Verdict == api.VerdictPass || j.state.SuspectSince.IsZero() {
		return slices.Insert(findings, 0, overall)
	}
	return append(findings, overall)
}

// judgeOverall says whether enough has been measured for a pass. That is never said of a build that fails most of its work.
func (j *Judge) judgeOverall(traffic wire.Traffic, names report.Builds, f *Facts) api.Finding {
	next, old := traffic.New.Workflows, traffic.Old.Workflows
	finding := api.Finding{Measure: api.MeasureWorkflows, Verdict: api.VerdictNotEnoughEvidence, New: &next, Baseline: &old}
	if traffic.Evidence.OnlyActivities {
		finding.Measure, next, old = api.MeasureActivities, traffic.New.Activities, traffic.Old.Activities
	}
	finding.Message = report.Compared(wire.Comparison{Measure: finding.Measure}, next, old, names, traffic.Evidence.OnlyActivities, false)
	switch needed := cmp.Or(f.Spec.Rollout.Health.MinSamples, enoughSamples); {
	case traffic.Closed < needed:
		finding.Message = report.TooFewClosed(finding.Message, needed, traffic.Closed)
	case 2*next.Failed > traffic.Closed:
		finding.Message = report.FailsMost(finding.Message, traffic.Closed)
	default:
		finding.Verdict = api.VerdictPass
	}
	return finding
}

// proven returns the types that have been run often enough, and against which nothing speaks.
func (s scale) proven(found *wire.Evidence) []string {
	return slices.DeleteFunc(slices.Clone(found.Proof.Proven), func(name string) bool {
		return slices.ContainsFunc(found.Comparisons, func(c wire.Comparison) bool { return (c.Type == name || c.Type == "") && s.weigh(c).isSuspect })
	})
}

// noteProof adds to what is proven during a probation, whose surveys leave that out.
func (j *Judge) noteProof(s scale, found *wire.Evidence) {
	proof := wire.Proof{Proven: s.proven(found), Unproven: slices.Clone(found.Proof.Unproven), UnprovenCount: found.Proof.UnprovenCount}
	for _, name := range found.Proof.Proven {
		if !slices.Contains(proof.Proven, name) {
			if proof.UnprovenCount++; len(proof.Unproven) < maxUnproven {
				proof.Unproven = append(proof.Unproven, name)
			}
		}
	}
	if j.IsOnProbation() {
		proof.Proven = slices.Compact(slices.Sorted(slices.Values(slices.Concat(j.state.Proof.Proven, proof.Proven))))
	}
	j.state.Proof = proof
}

// noteTypes gives each type its verdict. During a probation, the types that are no longer surveyed keep theirs.
func (j *Judge) noteTypes(found *wire.Evidence, findings []api.Finding, names report.Builds) {
	types := slices.Clone(found.Types)
	for i := range types {
		t := &types[i]
		own := slices.DeleteFunc(slices.Clone(findings), func(f api.Finding) bool { return f.Type != t.Type || f.Verdict == api.VerdictPass })
		switch t.Verdict, t.Message = api.VerdictNotEnoughEvidence, report.Slower(*t, names); {
		case len(own) > 0:
			t.Message = report.Clip(own[0].Message)
		case slices.Contains(j.state.Proof.Proven, t.Type):
			t.Verdict = api.VerdictPass
		}
	}
	for _, old := range j.state.Types {
		isSurveyed := slices.ContainsFunc(types, func(t api.TypeStatus) bool { return t.Type == old.Type })
		if j.IsOnProbation() && !isSurveyed && len(types) < maxUnproven && slices.Contains(j.state.Proof.Proven, old.Type) {
			types = append(types, old)
		}
	}
	j.state.Types = types
}
