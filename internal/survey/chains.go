package survey

import "slices"

// A workflow that continues as new is a chain of runs, each of which looks finished. Visibility does not say when a chain began.
// So a chain is known to have no end only where none of its type completes on the target, and the baseline's are short.

// longestChain is the most runs that the baseline's chains may have on average. Longer ones are ended from outside, or not at all.
const longestChain = 20

// runsInChain returns that average for a type which only continues as new on the target, and 0 for any other.
func (s *survey) runsInChain(name string) float64 {
	before, now := s.memory.record.of(name).tally, s.target.of(name).tally
	if name == "" || now[Completed] > 0 || now[Continued] == 0 || before[Completed] < fewestRuns || before.Of(Finished) > longestChain*before[Completed] {
		return 0
	}
	return float64(before.Of(Finished)) / float64(before[Completed])
}

// findCompletions keeps a busy build's census true in that, since it takes no more of a type once it has enough.
func (s *survey) findCompletions() {
	names := slices.DeleteFunc(s.target.names(), func(name string) bool { return s.runsInChain(name) == 0 })
	if f := s.onTarget().with(Completed); len(names) > 0 {
		f.Types = names
		page, _ := s.list(f, PageSize)
		s.target.add(page)
	}
}

// overdueStatuses returns those in which a run on the target that is old enough has not done its work. One long chain is no evidence.
func (s *survey) overdueStatuses(name string, ripe Filter) Status {
	if s.runsInChain(name) == 0 {
		return Running
	}
	if runs, _ := s.list(ripe.with(Continued), wrongSample); len(examples(runs)) < maxExamples {
		return Running
	}
	return Running | Continued
}
