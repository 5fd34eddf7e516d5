package survey

import (
	"cmp"
	"hash/fnv"
	"math"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// No search attribute shows in time that a workflow task or an activity keeps failing. So some
// open workflows are described, and the counts are scaled down to that sample.
const (
	// firstSample is how many are described to find out whether any is stuck, and fullSample how many of a type that has one.
	firstSample = 10
	fullSample  = 30
	// openListed is how many are listed to choose those from.
	openListed = 200
	// stuckTime is how long a workflow takes to show that it is stuck.
	stuckTime = 5 * time.Second
	// retryTime is the longest that a workflow's usual time excuses an activity that it retries.
	retryTime = time.Minute
)

func oldestFirst(a, b Workflow) int {
	return cmp.Or(a.Began.Compare(b.Began), cmp.Compare(a.RunID, b.RunID))
}

// listOpen prefers workflows that are old enough to have failed more than once.
func (s *survey) listOpen(f Filter) []Workflow {
	open, more := s.list(f.with(Running), openListed)
	if more {
		ripe := s.now.Add(-min(s.now.Sub(s.req.From)/2, time.Minute))
		if older, _ := s.list(f.with(Running).before(ripe), openListed); len(older) >= firstSample {
			return older
		}
	}
	return open
}

// describe diagnoses up to so many of the workflows. It takes the types in turn, and others in each survey.
func (s *survey) describe(open []Workflow, limit int, since time.Time) (described []Workflow) {
	type choice struct {
		Workflow
		turn int
		lot  uint32
	}
	choices := make([]choice, len(open))
	for i, w := range open {
		lot := fnv.New32a()
		_, _ = lot.Write([]byte(s.req.Age.String() + w.RunID)) // It never fails.
		choices[i] = choice{Workflow: w, lot: lot.Sum32()}
	}
	slices.SortFunc(choices, func(a, b choice) int { return cmp.Or(cmp.Compare(a.lot, b.lot), oldestFirst(a.Workflow, b.Workflow)) })
	turns := map[string]int{}
	for i, each := range choices {
		choices[i].turn = turns[each.Type]
		turns[each.Type]++
	}
	slices.SortStableFunc(choices, func(a, b choice) int { return cmp.Compare(a.turn, b.turn) })

	var unknown []Workflow
	for _, each := range choices[:min(len(choices), limit)] {
		if _, isKnown := s.diagnosed[each.RunID]; !isKnown {
			unknown = append(unknown, each.Workflow)
		}
		described = append(described, each.Workflow)
	}
	if s.err == nil && len(unknown) > 0 {
		var diagnoses []Diagnosis
		diagnoses, s.err = s.source.Diagnose(s.ctx, s.req.Deployment, unknown, since)
		for i, diagnosis := range diagnoses {
			s.diagnosed[unknown[i].RunID] = diagnosis
		}
		s.calls += float64(len(unknown)) / 10
	}
	return described
}

// stuckAmong returns those that were found stuck on a build in the given way.
func (s *survey) stuckAmong(described []Workflow, buildID string, measure api.Measure) []Workflow {
	return slices.DeleteFunc(slices.Clone(described), func(w Workflow) bool {
		return s.diagnosed[w.RunID] != Diagnosis{buildID, measure} || measure == api.MeasureActivities && s.now.Sub(w.Began) < s.retriesFor(w.Type)
	})
}

// retriesFor returns up to which age a type may be retrying an activity as a matter of course, as one does that polls.
func (s *survey) retriesFor(name string) time.Duration {
	if usual := s.usualTimeOn(name); usual.isKnown {
		return min(usual.long, retryTime)
	}
	if s.memory.record.of(name).tally[Running] >= fewestRuns {
		return retryTime
	}
	return 0
}

// findStuck also looks at the workflows that have not got through their first task, since those name no build yet.
func (s *survey) findStuck() []suspect {
	target := s.req.Version.BuildID
	described := slices.Concat(s.describe(s.listOpen(s.onTarget()), firstSample, s.req.From), s.describe(s.listOpen(s.on("")), firstSample, s.req.From))
	return slices.Concat(
		suspectsAmong(s.stuckAmong(described, target, api.MeasureWorkflowTasks), api.MeasureWorkflowTasks),
		suspectsAmong(s.stuckAmong(described, target, api.MeasureActivities), api.MeasureActivities),
	)
}

// describeReported goes by the problems that Temporal reports, since a sample of all the older workflows would show nothing.
func (s *survey) describeReported() {
	if s.req.Age < reportTime {
		return
	}
	f := Filter{Deployment: s.req.Deployment, AnyBuild: true, NotTypes: s.req.Proven, To: s.req.From, Statuses: Running, HasProblem: true}
	reported, fits := s.listAll(f)
	if !fits {
		reported, _ = s.list(f, openListed)
	}
	s.reported = s.describe(reported, fullSample, s.req.From)
}

// stuckVeterans returns those of them whose task has begun to fail on a build. The empty name stands for every type.
func (s *survey) stuckVeterans(buildID, name string) []Workflow {
	return slices.DeleteFunc(s.stuckAmong(s.reported, buildID, api.MeasureWorkflowTasks), func(w Workflow) bool { return name != "" && w.Type != name })
}

// compareStuck counts the workflows with a workflow task or an activity that keeps failing, of all that began.
func (s *survey) compareStuck(c *wire.Comparison) {
	target, baseline := s.onTarget().ofType(c.Type), s.onBaseline().ofType(c.Type)
	if c.Ripe = stuckTime; c.Measure == api.MeasureActivities {
		c.Ripe += s.retriesFor(c.Type)
	}
	if s.isTrying() {
		baseline = baseline.before(s.now.Add(-c.Ripe))
	}
	c.Examples = examples(s.estimateStuck(&c.New, target, c.Measure))
	s.estimateStuck(&c.Old, baseline, c.Measure)
	c.Record = s.stuckOnRecord(c)
	if c.New.Last.IsZero() && s.req.Doubt != nil {
		// None is stuck any more. What counts is whether they have finished there.
		c.New.Last = s.req.Doubt.Comparison.New.First.Add(-2 * time.Millisecond)
	}
	s.countAfter(&c.New, target.before(s.now.Add(-stuckTime)), Running|Failed)
	s.countAfter(&c.Old, baseline.before(s.now.Add(-stuckTime)), Running|Failed)
}

// estimateStuck fills in one side, and returns the stuck workflows that it saw.
func (s *survey) estimateStuck(side *wire.Side, f Filter, measure api.Measure) (seen []Workflow) {
	groups := []Filter{f}
	if newcomers := f; f.Build != "" && measure == api.MeasureWorkflowTasks {
		newcomers.Build = ""
		groups = append(groups, newcomers)
	}
	stuck, total, scale := 0.0, 0.0, 1.0
	for i, group := range groups {
		tally := s.count(group)
		if i == 0 {
			total = float64(tally.Total())
		}
		if tally[Running] == 0 {
			continue
		}
		described := s.describe(s.listOpen(group), fullSample, s.req.From)
		found, part := s.stuckAmong(described, f.Build, measure), min(1, float64(max(1, len(described)))/float64(tally[Running]))
		seen, stuck, scale = append(seen, found...), stuck+float64(len(found))/part, min(scale, part)
		if i > 0 {
			total += float64(len(found)) / part
		}
	}
	side.All = api.Sample{Failed: int64(math.Round(stuck * scale)), Total: int64(math.Round(max(stuck, total) * scale))}
	noteTimes(side, seen)
	return seen
}

// stuckOnRecord takes the share among the baseline's open workflows, which errs in the target's favour.
func (s *survey) stuckOnRecord(c *wire.Comparison) api.Sample {
	clean := api.Sample{Total: s.memory.record.of(c.Type).tally.Total()}
	if c.New.All.Failed < fewestWrong && s.req.Doubt == nil {
		return clean
	}
	return s.remembered(question{name: c.Type, measure: c.Measure}, func() (api.Sample, bool) {
		f := s.recordOf(c.Type)
		var open []Workflow
		if s.memory.record.mayHaveOpen(c.Type) {
			open = s.listOpen(f)
		}
		if f.Build != "" && c.Measure == api.MeasureWorkflowTasks {
			f.Build = ""
			open = append(open, s.listOpen(f)...)
		}
		// A workflow that began before the rollout and is stuck on either build was most likely stuck before it.
		described := s.describe(open, fullSample, time.Time{})
		stuck := slices.DeleteFunc(slices.Clone(described), func(w Workflow) bool {
			return s.diagnosed[w.RunID].Measure != c.Measure || w.Began.After(s.req.RecordUntil.Add(-stuckTime))
		})
		if len(stuck) == 0 {
			return clean, false
		}
		return api.Sample{Failed: int64(len(stuck)), Total: max(int64(len(described)), min(clean.Total, fullSample))}, false
	})
}
