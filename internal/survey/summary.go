package survey

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// summarize adds the counts of each type, and says which have been run often enough to be judged by.
func (s *survey) summarize(found *wire.Evidence) {
	names := slices.Concat(s.knownTypes(), s.target.names())
	for _, c := range found.Comparisons {
		names = append(names, c.Type)
	}
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" || slices.Contains(s.req.Proven, name) })

	proof := &found.Proof
	for _, name := range names {
		status := s.statusOf(name, found.Comparisons)
		if status.New.Total > 0 {
			found.TypeCount++
		}
		isLagging := !found.Queueing && s.isLagging(name)
		if isLagging && len(found.Lagging) < maxShown {
			found.Lagging = append(found.Lagging, name)
		}
		if s.target.of(name).tally.Of(Closed) >= enoughRuns && !isLagging && s.runsInChain(name) == 0 {
			proof.Proven = append(proof.Proven, name)
		} else if proof.UnprovenCount++; len(proof.Unproven) < maxShown {
			proof.Unproven = append(proof.Unproven, name)
		}
		found.Types = append(found.Types, status)
	}
	slices.SortStableFunc(found.Types, func(a, b api.TypeStatus) int {
		return cmp.Or(cmp.Compare(harmIn(b.New), harmIn(a.New)), cmp.Compare(slowing(b), slowing(a)), cmp.Compare(b.New.Total, a.New.Total))
	})
	found.Types = found.Types[:min(len(found.Types), maxShown)]
}

func harmIn(c api.TypeCounts) int64 { return c.Failed + c.Late + c.Stuck }

// slowing returns by how many whole seconds a type has become slower.
func slowing(t api.TypeStatus) time.Duration {
	if t.Baseline.UsualTime == 0 {
		return 0
	}
	return max(0, time.Duration(t.New.UsualTime-t.Baseline.UsualTime)).Truncate(time.Second)
}

// statusOf goes by the censuses, and by the exact counts of a comparison where one was made.
func (s *survey) statusOf(name string, comparisons []wire.Comparison) api.TypeStatus {
	status := api.TypeStatus{Type: name, New: countsOf(s.target.of(name)), Baseline: countsOf(s.memory.record.of(name), s.beside.of(name))}
	for _, c := range comparisons {
		if c.Type != name {
			continue
		}
		old := sum(c.Old.All, c.Record)
		switch c.Measure {
		case api.MeasureWorkflows:
			if !s.hasRecent {
				status.New.Total, status.New.Failed, status.New.Finished = c.New.All.Total, c.New.All.Failed, s.count(s.onTarget().ofType(name)).Of(Finished)
			}
		case api.MeasureDuration:
			status.New.Late, status.Baseline.Late = c.New.All.Failed, old.Failed
		case api.MeasureUpgraded:
			status.New.Total, status.New.Failed = status.New.Total+c.New.All.Total, status.New.Failed+c.New.All.Failed
		default:
			status.New.Stuck, status.Baseline.Stuck = status.New.Stuck+c.New.All.Failed, status.Baseline.Stuck+old.Failed
		}
		status.Examples = append(status.Examples, c.Examples...)
	}
	status.Examples = slices.Compact(status.Examples[:min(len(status.Examples), maxExamples)])
	for _, counts := range []*api.TypeCounts{&status.New, &status.Baseline} {
		counts.Total = max(counts.Total, counts.Late, counts.Stuck)
	}
	return status
}

func countsOf(samples ...*typeSample) (counts api.TypeCounts) {
	var durations []time.Duration
	for _, sample := range samples {
		counts.Total, counts.Finished = counts.Total+sample.tally.Total(), counts.Finished+sample.tally.Of(Finished)
		counts.Failed, durations = counts.Failed+sample.tally[Failed], append(durations, sample.durations...)
	}
	if usual := usualTimeOf(durations); usual.isKnown {
		counts.UsualTime = api.Duration(max(time.Millisecond, usual.typical.Round(time.Millisecond)))
	}
	return counts
}
