package survey

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
)

// findSuspects lists what has gone wrong on the target, which has had so many workflows, and returns the comparisons that this calls for.
func (s *survey) findSuspects(total int64, isQueueing bool) []suspect {
	e := estimator{survey: s, total: float64(total)}
	for _, name := range s.memory.record.names() {
		e.allPaces += s.memory.record.of(name).pace(s.req.RecordUntil)
	}
	suspects := slices.Concat(s.findFailures(e), s.findVeterans(), s.findStuck())
	if !isQueueing {
		suspects = append(suspects, s.findLate(e)...)
	}
	return suspects
}

// listed is how many of one type a list has. span is the time that the list covers, or zero if it has all.
type listed struct {
	count int
	span  time.Duration
}

// listByType lists again without the types of a full page, so that one with many workflows hides no rare one.
func (s *survey) listByType(f Filter) map[string]listed {
	const pages = 2
	found := map[string]listed{}
	for range pages {
		page, more := s.list(f, PageSize)
		var span time.Duration
		if more && len(page) > 0 {
			last := page[len(page)-1]
			if span = s.now.Sub(last.Began); last.Status&Closed != 0 {
				span = s.now.Sub(last.Ended)
			}
		}
		for _, w := range page {
			found[w.Type] = listed{found[w.Type].count + 1, span}
		}
		if !more {
			break
		}
		f.NotTypes = slices.Concat(f.NotTypes, slices.Sorted(maps.Keys(found)))
	}
	return found
}

// estimator says which types a busy build's calls are best spent on. What it gets wrong only changes their order.
type estimator struct {
	*survey
	// total counts the target's workflows, and allPaces is how many closed on the baseline in a second.
	total, allPaces float64
}

// urgency is above 1 if more were listed than the baseline, on which the given share goes wrong, would lead one to expect.
func (e estimator) urgency(name string, l listed, onBaseline float64) float64 {
	seen := e.target.of(name).tally
	began := float64(seen.Total())
	if !e.hasRecent && seen.Total() >= enoughRuns && e.allPaces > 0 {
		// The census has stopped counting the type, so the baseline's mix stands in.
		began = e.total * e.memory.record.of(name).pace(e.req.RecordUntil) / e.allPaces
		if l.span > 0 {
			began *= min(1, l.span.Seconds()/e.now.Sub(e.req.From).Seconds())
		}
	}
	expected := began * (onBaseline + e.req.Policy.ToleranceOf(name))
	return float64(l.count) / (1 + expected + 2*math.Sqrt(expected))
}

func (s *survey) findFailures(e estimator) (suspects []suspect) {
	const wrong = Failed | Stopped
	found := s.listByType(s.onTarget().with(wrong))
	for name, sample := range s.target {
		// The failures of a rare type can be spread over more time than a page covers.
		if n := int(sample.tally.Of(wrong)); n > found[name].count && sample.tally.Total() < enoughRuns && !slices.Contains(s.req.Proven, name) {
			found[name] = listed{count: n}
		}
	}
	for name, l := range found {
		suspects = append(suspects, suspect{question{name: name, measure: api.MeasureWorkflows}, e.urgency(name, l, share(s.memory.record.of(name).ofClosed(wrong)))})
	}
	return suspects
}

// findVeterans is for the auto-upgrade workflows that are older than the rollout.
func (s *survey) findVeterans() []suspect {
	veterans := s.wentWrong().with(Failed).before(s.req.From)
	veterans.AutoUpgrade = true
	failed := s.among(veterans)
	if !s.hasRecent {
		failed, _ = s.list(veterans, PageSize)
	}
	s.describeReported()
	return suspectsAmong(append(failed, s.stuckVeterans(s.req.Version.BuildID, "")...), api.MeasureUpgraded)
}

func suspectsAmong(workflows []Workflow, measure api.Measure) (suspects []suspect) {
	counts := map[string]float64{}
	for _, w := range workflows {
		counts[w.Type]++
	}
	for name, listed := range counts {
		suspects = append(suspects, suspect{question{name: name, measure: measure}, listed})
	}
	return suspects
}

// findLate asks for types with similar limits together, so that those which are slow by design do not fill the list.
func (s *survey) findLate(e estimator) (suspects []suspect) {
	bands := map[time.Duration][]string{}
	for _, name := range s.knownTypes() {
		limit, _ := s.limitsOf(name)
		if limit == 0 || limit >= s.now.Sub(s.req.From) || slices.Contains(s.req.Proven, name) {
			continue
		}
		band := leeway
		for 4*band <= limit {
			band *= 4
		}
		bands[band] = append(bands[band], name)
	}
	for _, band := range slices.Sorted(maps.Keys(bands)) {
		f := s.onTarget().since(s.req.QueuedUntil)
		f.Types = bands[band]
		found := s.listByType(late(f, band, s.now, Running))
		for _, name := range bands[band] {
			if s.runsInChain(name) > 0 {
				found[name] = listed{count: int(s.target.of(name).tally[Continued])}
			}
		}
		for name, l := range found {
			suspects = append(suspects, suspect{question{name: name, measure: api.MeasureDuration}, e.urgency(name, l, share(s.memory.record.of(name).slowerThan(band)))})
		}
	}
	return suspects
}

// knownTypes returns those that the baseline has run.
func (s *survey) knownTypes() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.memory.record.names(), s.beside.names()))))
}
