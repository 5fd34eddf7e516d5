package health

import (
	"fmt"
	"math"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// These are values of [likelihoodRatio]. Between equal builds that ratio is a fair bet, so however often it
// is looked at, it reaches n in at most about one rollout of n.
const (
	// worseRatio takes the traffic off a build that runs one workflow type. With more, each takes that many times as much.
	worseRatio = 250
	// latelyFactor is how many times as much the last minute alone takes, since a long rollout has many minutes.
	latelyFactor = 50
	// suspectRatio has a step wait a little for more evidence.
	suspectRatio = 3
	// settleRatio answers the one question that a doubt leaves.
	settleRatio = 10
	// recoveredRatio ends an outage.
	recoveredRatio = 100
)

const (
	// fewestFailures keeps one bad input, sent twice, from ending a rollout. Where most workflows go well it takes one more.
	fewestFailures = 3
	// The record counts for at most recordFactor times the new build's sample, or for longestRecord if that is more.
	recordFactor  = 4
	longestRecord = 1000
	// mostFail is the share above which a build is worse than a baseline of which next to nothing is known.
	// That must also be most of its work, since among many types some always fail.
	mostFail = 0.75
	// outageShare is how much more than usual must go wrong on both builds for that to be an outage.
	outageShare = 0.25
)

// scale is what the comparisons of one look are weighed with.
type scale struct {
	policy api.Health
	// types is how many workflow types the target has run.
	types int
}

// weight is what one comparison says of the target.
type weight struct {
	// sample is the target's that speaks most against it, and baseline what that was compared with.
	sample, baseline api.Sample
	// isAssumed is true if the baseline was too thin to go by.
	isAssumed bool
	// evidence is the likelihood ratio, as a part of the one that it takes to be worse.
	evidence           float64
	isSuspect, isWorse bool
}

// threshold shares the chance of a false alarm out among the types, and all of them together.
func (s scale) threshold(c wire.Comparison) float64 {
	if c.Type == "" {
		return worseRatio * float64(min(2, max(1, s.types)))
	}
	return worseRatio * float64(max(1, s.types))
}

func (s scale) weigh(c wire.Comparison) weight {
	w := s.weighSample(c, c.New.All, c.Old.All, 1)
	if c.New.Lately.Total > 0 && c.New.Lately != c.New.All {
		if lately := s.weighSample(c, c.New.Lately, c.Old.Lately, latelyFactor); !w.isWorse && lately.evidence > w.evidence {
			return lately
		}
	}
	return w
}

func (s scale) weighSample(c wire.Comparison, next, old api.Sample, factor float64) weight {
	tolerance := s.policy.ToleranceOf(c.Type)
	w := weight{sample: next, baseline: baselineOf(next, old, c.Record)}
	allowed := rate(w.baseline) + tolerance
	if c.Measure == api.MeasureDuration {
		// A type that is often late on the baseline has no time that it must finish in, and how often varies with the work.
		allowed += rate(w.baseline)
	}
	var ratio float64
	if rate(next) > allowed && !c.IsNew {
		ratio = likelihoodRatio(next, w.baseline)
		if w.baseline.Total < next.Total && rate(w.baseline) <= 0.5 && rate(next) > mostFail && !c.IsMinor {
			half := recordFactor * next.Total / 2
			if assumed := likelihoodRatio(next, api.Sample{Failed: half, Total: 2 * half}); assumed > ratio {
				ratio, w.isAssumed = assumed, true
			}
		}
	}
	enough := next.Failed > fewestFailures || next.Failed == fewestFailures && 2*next.Failed > next.Total
	w.evidence = ratio / factor / s.threshold(c)
	w.isSuspect, w.isWorse = w.evidence*worseRatio >= suspectRatio, w.evidence >= 1 && enough
	return w
}

// baselineOf adds the record to what the baseline does now. It does not if the baseline has got worse: the fault is
// then not the new build's alone, and the record would only make it look so.
func baselineOf(next, old, record api.Sample) api.Sample {
	if record.Total == 0 || exceeds(old, record, settleRatio) {
		return old
	}
	size := min(record.Total, max(longestRecord, recordFactor*next.Total))
	return api.Sample{Failed: old.Failed + int64(math.Ceil(rate(record)*float64(size))), Total: old.Total + size}
}

// exceeds reports whether more goes wrong in one sample than in another, and chance is so poor an explanation.
func exceeds(a, b api.Sample, ratio float64) bool {
	return b.Total > 0 && rate(a) > rate(b) && likelihoodRatio(a, b) >= ratio
}

// hasPassed reports whether the workflows after the last that went wrong have gone so well that the trouble must be over.
func hasPassed(troubled, after api.Sample, ratio float64) bool {
	return after.Total >= fewestFailures && 4*rate(after) <= rate(troubled) && exceeds(troubled, after, ratio)
}

// worstOf returns the sample of a side in which the greater share went wrong.
func worstOf(side wire.Side) api.Sample {
	if rate(side.Lately) > rate(side.All) {
		return side.Lately
	}
	return side.All
}

// showsOutage reports whether both builds do far worse than the baseline used to, and neither worse than the other.
func (s scale) showsOutage(c wire.Comparison) bool {
	next, old := worstOf(c.New), worstOf(c.Old)
	return min(rate(next), rate(old)) >= rate(c.Record)+outageShare && exceeds(old, c.Record, s.threshold(c)) && !exceeds(next, old, settleRatio)
}

// Digest sums up what a workflow would act on in a survey during a probation, so that a probe or the watcher can tell whether it is news.
func Digest(req *wire.HealthRequest, found *wire.Evidence) string {
	if d := req.Doubt; d != nil && len(found.Comparisons) > 0 {
		return wire.DigestOfLines([]string{fmt.Sprint("has passed: ", isOver(d, found.Comparisons[0]))})
	}
	s := scale{req.Policy, found.TypeCount}
	lines := []string{fmt.Sprintf("%q are proven", s.proven(found))}
	for _, c := range found.Comparisons {
		if s.weigh(c).isWorse {
			lines = append(lines, fmt.Sprintf("%q is worse in %s", c.Type, c.Measure))
		}
	}
	return wire.DigestOfLines(lines)
}
