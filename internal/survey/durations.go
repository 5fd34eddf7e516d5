package survey

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// leeway is how much longer than usual any workflow may take.
	leeway = 30 * time.Second
	// longestLimit stands for no limit, and keeps a product of two large numbers in range.
	longestLimit = 10 * 365 * 24 * time.Hour
	// lagTime is how much longer than twice its long time a workflow must be open to be lagging.
	lagTime = 5 * time.Second
	// paceTime is over how long the target's pace is taken.
	paceTime = 20 * time.Second
	// spikeFactor is how many times the baseline's work is plainly more than before.
	spikeFactor = 1.25
)

// usualTimeOn returns how long a type takes on the baseline.
func (s *survey) usualTimeOn(name string) usualTime {
	usual, isKnown := s.usualTimes[name]
	if !isKnown {
		usual = usualTimeOf(slices.Concat(s.memory.record.of(name).durations, s.beside.of(name).durations))
		s.usualTimes[name] = usual
	}
	return usual
}

// limitsOf returns the age that most workflows of a type must finish by, and the one that all but a few must.
// Both are zero if the type has no usual time, or the spec sets no limit.
func (s *survey) limitsOf(name string) (forMost, forAll time.Duration) {
	usual, slowdown := s.usualTimeOn(name), s.req.Policy.SlowdownOf(name)
	if !usual.isKnown || slowdown == 0 {
		return 0, 0
	}
	limit := func(took time.Duration) time.Duration {
		took = time.Duration(min(float64(took)*max(1, s.runsInChain(name)), float64(longestLimit)))
		return max(time.Duration(min(slowdown*float64(took), float64(longestLimit))), took+leeway).Round(time.Second)
	}
	return limit(usual.typical), limit(usual.long)
}

// late selects those of a filter's workflows that have not finished within the limit.
func late(f Filter, limit time.Duration, now time.Time, overdue Status) Filter {
	f.Statuses, f.OrSlowerThan = overdue, limit
	return f.before(now.Add(-limit))
}

// countLate counts the late workflows among those that are old enough to be.
func (s *survey) countLate(f Filter, limit time.Duration, overdue Status) (sample api.Sample) {
	if sample.Total = s.count(f.before(s.now.Add(-limit))).Total(); sample.Total > 0 {
		sample.Failed = min(sample.Total, s.count(late(f, limit, s.now, overdue)).Total())
	}
	return sample
}

// compareDurations counts the workflows that had not finished at one age, whether they hang or are only slow.
func (s *survey) compareDurations(c *wire.Comparison) {
	target, baseline := s.onTarget().ofType(c.Type).since(s.req.QueuedUntil), s.onBaseline().ofType(c.Type).since(s.req.QueuedUntil)
	forMost, forAll := s.limitsOf(c.Type)
	if c.Limit > 0 {
		forMost, forAll = c.Limit, c.Limit
	}
	overdue, usual := s.overdueStatuses(c.Type, target.before(s.now.Add(-forMost))), s.usualTimeOn(c.Type)
	c.Limit, c.New.All = forMost, s.countLate(target, forMost, overdue)
	if 2*c.New.All.Failed <= c.New.All.Total && c.New.All.Failed > 0 && forAll > forMost {
		c.Limit, c.New.All = forAll, s.countLate(target, forAll, overdue)
	}
	if c.New.All.Failed == 0 && s.req.Doubt == nil {
		return
	}
	c.Usual, c.Ripe = usual.typical, c.Limit/2
	c.Examples = examples(s.lookCloser(&c.New, late(target, c.Limit, s.now, overdue)))

	// An outage that ends soon after the baseline has got the work would leave none of its workflows late by the full limit.
	oldLimit := c.Limit
	if s.isTrying() {
		oldLimit = c.Ripe
	}
	oldOverdue := overdue
	if overdue != Running && s.count(baseline)[Completed] > 0 {
		oldOverdue = Running
	}
	c.Old.All, c.Record = s.countLate(baseline, oldLimit, oldOverdue), s.lateOnRecord(c.Type, oldLimit)
	s.lookCloser(&c.Old, late(baseline, oldLimit, s.now, oldOverdue))
	settled := s.now.Add(-min(c.Ripe, time.Second+2*usual.long))
	s.countAfter(&c.New, target.before(settled), overdue)
	s.countAfter(&c.Old, baseline.before(settled), oldOverdue)
	if c.New.All.Failed == 0 {
		// The chains that raised the doubt have ended after all.
		c.New.After = c.New.All
	}
}

func (s *survey) lateOnRecord(name string, limit time.Duration) api.Sample {
	record := &s.memory.record
	if known := record.of(name); name != "" && !record.mayHaveOpen(name) && known.tally.Of(Closed) == int64(len(known.durations)) &&
		(record.isWhole || s.target.of(name).tally.Total() < fewestWrong) {
		// The census has all that a count would add, or all that so few workflows could be compared with.
		return known.slowerThan(limit)
	}
	return s.remembered(question{name: name, measure: api.MeasureDuration, limit: limit}, func() (api.Sample, bool) {
		f := s.recordOf(name)
		f.OrUpgradedTo = s.req.Version.BuildID
		return s.countLate(f, limit, Running), s.now.Sub(f.To) < limit
	})
}

// isLagging reports whether many open workflows of a type are older than the baseline's ever get, and not late yet.
func (s *survey) isLagging(name string) bool {
	usual := s.usualTimeOn(name)
	limit, _ := s.limitsOf(name)
	if !s.hasRecent || limit == 0 || s.memory.record.mayHaveOpen(name) {
		return false
	}
	ripe := s.onTarget().ofType(name).since(s.req.QueuedUntil).since(s.now.Add(-limit)).before(s.now.Add(-2*usual.long - lagTime))
	tally := s.count(ripe)
	return tally[Running] >= fewestWrong && 2*tally[Running] > tally.Total()
}

// keepsPace reports whether the target has lately finished as many workflows a second as the baseline did before the rollout.
// If work queues all the same, there is more of it than before, which is no fault of the build. begun counts the target's workflows.
func (s *survey) keepsPace(begun int64) bool {
	pace := 0.0
	for name, sample := range s.memory.record.census {
		if !slices.Contains(s.req.Proven, name) {
			pace += sample.pace(s.req.RecordUntil)
		}
	}
	if pace *= float64(s.req.Percent) / 100; float64(begun) > spikeFactor*pace*s.now.Sub(s.req.From).Seconds() {
		// There plainly is more work. The baseline may have been at its limit too, and visibility lacks the latest that finished.
		pace /= 2
	}
	lately := s.onTarget().with(Finished)
	lately.EndedFrom = s.now.Add(-paceTime)
	finished := s.count(lately).Total()
	return finished > 0 && float64(finished) >= pace*paceTime.Seconds()
}
