package survey

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/words"
)

const (
	// latelyTime is short enough to show trouble that begins after a long calm.
	latelyTime = time.Minute
	// fewestWrong is how many must have gone wrong for a closer look to be worth its calls.
	fewestWrong = 2
	// wrongSample is how many of them it lists.
	wrongSample = 50
	maxExamples = 3
)

// compareFailures counts the workflows that closed badly, of all that began.
func (s *survey) compareFailures(c *wire.Comparison) {
	target, baseline := s.onTarget().ofType(c.Type), s.onBaseline().ofType(c.Type)
	tally, wrong := s.count(target), Failed
	if 2*tally.Of(Stopped) > tally.Total() {
		// To cancel or terminate a workflow is somebody's choice, unless it befalls most.
		wrong |= Stopped
	}
	c.New.All, c.Record = tally.sample(wrong), s.memory.record.of(c.Type).ofClosed(wrong)
	failed := s.lookCloser(&c.New, target.with(wrong))
	c.Examples, c.Ripe = examples(failed), s.ripeness(failed)
	if c.New.All.Failed < fewestWrong && s.req.Doubt == nil {
		c.Old.All = s.beside.of(c.Type).tally.sample(wrong)
		return
	}

	if s.isTrying() {
		baseline = baseline.before(s.now.Add(-c.Ripe))
	}
	c.Old.All = s.count(baseline).sample(wrong)
	s.lookCloser(&c.Old, baseline.with(wrong))
	countLately := func(side *wire.Side, f Filter) {
		if side.Lately = side.All; side.All.Total > 0 && f.From.Before(s.now.Add(-latelyTime)) {
			side.Lately = s.count(f.since(s.now.Add(-latelyTime))).sample(wrong)
		}
		s.countAfter(side, f.before(s.now.Add(-c.Ripe)), wrong)
	}
	countLately(&c.New, target)
	countLately(&c.Old, baseline)
	if s.memory.record.isWhole && !s.memory.record.mayHaveOpen(c.Type) && c.Record.Failed == 0 {
		return
	}
	if counted := s.failuresOnRecord(c.Type, wrong); counted.Total >= c.Record.Total {
		c.Record = counted
	}
}

// failuresOnRecord leaves out the failures that came at a greater age than any of the target's workflows has reached.
func (s *survey) failuresOnRecord(name string, wrong Status) api.Sample {
	return s.remembered(question{name: name, measure: api.MeasureWorkflows, wrong: wrong}, func() (api.Sample, bool) {
		f := s.recordOf(name)
		tally := s.count(f)
		sample := tally.sample(wrong)
		if sample.Failed > 0 {
			// The count is used until the target's oldest is a quarter older.
			f.Within = soonestRecount + s.now.Sub(s.req.RecordUntil)*5/4
			sample.Failed = s.count(f.with(wrong)).Total()
		}
		return sample, tally[Running] > 0 || sample.Failed < tally.Of(wrong)
	})
}

// ripeness returns the age by which a workflow would have failed like these.
func (s *survey) ripeness(failed []Workflow) time.Duration {
	if s.req.Doubt != nil {
		return s.req.Doubt.Comparison.Ripe
	}
	var durations []time.Duration
	for _, w := range failed {
		durations = append(durations, w.duration())
	}
	if slices.Sort(durations); len(durations) == 0 {
		return 0
	}
	return time.Second + durations[len(durations)/2]*3/2
}

// lookCloser lists some of the workflows that went wrong on one side, and notes when they began.
func (s *survey) lookCloser(side *wire.Side, wrong Filter) (listed []Workflow) {
	if side.All.Failed >= fewestWrong || side.All.Failed > 0 && (s.knows(wrong) || s.req.Doubt != nil) {
		listed, _ = s.list(wrong, wrongSample)
	}
	noteTimes(side, listed)
	return listed
}

// noteTimes also sorts the workflows, oldest first.
func noteTimes(side *wire.Side, wrong []Workflow) {
	if slices.SortFunc(wrong, oldestFirst); len(wrong) > 0 {
		side.First, side.Last = wrong[0].Began, wrong[len(wrong)-1].Began
	}
}

// countAfter counts the selected workflows that began after the last that went wrong, and those of them with the statuses.
func (s *survey) countAfter(side *wire.Side, f Filter, wrong Status) {
	if !side.Last.IsZero() {
		side.After = s.count(f.since(side.Last.Add(time.Millisecond))).sample(wrong)
	}
}

func examples(workflows []Workflow) (ids []string) {
	for _, w := range workflows {
		// Retries, cron runs and continued runs share an id.
		if id := words.Example(w.ID); len(ids) < maxExamples && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// compareUpgraded counts the auto-upgrade workflows that are older than the rollout. The baseline's sleepers
// are left out, since they could not have failed. The target's open ones count for it, since each has run a task there.
func (s *survey) compareUpgraded(c *wire.Comparison) {
	veterans := func(f Filter) Filter {
		f.AutoUpgrade, f.From, f.To, f.EndedFrom = true, time.Time{}, s.req.From, f.From
		return f.ofType(c.Type)
	}
	withStuck := func(sample api.Sample, stuck []Workflow) api.Sample {
		// One that cannot get through the task which would upgrade it is still counted on the build that it came from.
		sample.Failed += int64(len(stuck))
		return api.Sample{Failed: sample.Failed, Total: max(sample.Total, sample.Failed)}
	}
	c.New.All = s.count(veterans(s.onTarget())).sample(Failed)
	failed, stuck := s.lookCloser(&c.New, veterans(s.onTarget()).with(Failed)), s.stuckVeterans(s.req.Version.BuildID, c.Type)
	if c.Record = s.memory.record.of(c.Type).ofClosed(Failed); int64(len(stuck)) > c.New.All.Failed {
		// These got through every task on the baseline, as did the rest of its record.
		c.Record, c.IsNew = api.Sample{Total: s.memory.record.of("").tally.Total() + int64(len(stuck))}, false
	}
	c.New.All, c.Examples = withStuck(c.New.All, stuck), examples(append(stuck, failed...))
	c.Old.All = withStuck(s.count(veterans(s.onBaseline()).with(Closed)).sample(Failed), s.stuckVeterans(s.req.Baseline, c.Type))
	// When a veteran began says nothing of when it went wrong.
	c.New.First, c.New.Last = time.Time{}, time.Time{}
}
