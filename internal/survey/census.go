package survey

import (
	"maps"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
)

const (
	// enoughRuns is how many closed workflows make a type's figures worth going by.
	enoughRuns = 20
	// fewestRuns is how many must have finished before a type has a usual time.
	fewestRuns = 3
	// keptRuns is how many of a type's workflows a census remembers one by one.
	keptRuns = 200
	// maxTypes keeps a query that names them all within the server's limit on its length.
	maxTypes = 500
)

// census is a sample of one build's workflows in which every type appears, however rare.
// Temporal cannot group a count by type, so it is made from lists that leave out the types of which it has enough.
type census map[string]*typeSample

// typeSample is what a census has of one type. The zero value is a type that was never seen.
type typeSample struct {
	tally Tally
	// durations are those of some that finished.
	durations []time.Duration
	// runs has the ids of the first that were added, since a later list may have them again.
	runs map[string]bool
	// firstBegan and firstEnded are the earliest times among the closed ones.
	firstBegan, firstEnded time.Time
}

func (c census) add(workflows []Workflow) {
	for _, w := range workflows {
		if c[w.Type] == nil && len(c) < maxTypes {
			c[w.Type] = &typeSample{tally: Tally{}, runs: map[string]bool{}}
		}
		if sample := c[w.Type]; sample != nil && !sample.runs[w.RunID] {
			sample.add(&w)
		}
	}
}

func (t *typeSample) add(w *Workflow) {
	t.tally[w.Status]++
	if w.Status&Closed == 0 {
		return
	}
	if len(t.runs) < enoughRuns {
		t.runs[w.RunID] = true
	}
	// One that was moved may have been stuck on another build, so its time says nothing of this one.
	if w.Status&Finished != 0 && !w.WasMoved && len(t.durations) < keptRuns {
		t.durations = append(t.durations, w.duration())
	}
	if t.firstEnded.IsZero() || w.Ended.Before(t.firstEnded) {
		t.firstEnded = w.Ended
	}
	if t.firstBegan.IsZero() || w.Began.Before(t.firstBegan) {
		t.firstBegan = w.Began
	}
}

// of returns the sample of a type, or of all together for the empty name.
func (c census) of(name string) *typeSample {
	if sample := c[name]; sample != nil {
		return sample
	}
	all := &typeSample{tally: Tally{}}
	if name == "" {
		for _, sample := range c {
			for status, n := range sample.tally {
				all.tally[status] += n
			}
			if sample.firstBegan.Before(all.firstBegan) || all.firstBegan.IsZero() {
				all.firstBegan = sample.firstBegan
			}
		}
	}
	return all
}

func (c census) names() []string { return slices.Sorted(maps.Keys(c)) }

// filled returns the types of which the census has enough.
func (c census) filled() []string {
	return slices.DeleteFunc(c.names(), func(name string) bool { return c[name].tally.Of(Closed) < enoughRuns })
}

// ofClosed returns how many of the closed ones have the statuses. As a share of all that began, that errs on the high side.
func (t *typeSample) ofClosed(wrong Status) api.Sample {
	return api.Sample{Failed: t.tally.Of(wrong), Total: t.tally.Of(Closed)}
}

// slowerThan returns how many of those whose durations were kept took longer than the limit.
func (t *typeSample) slowerThan(limit time.Duration) api.Sample {
	sample := api.Sample{Total: int64(len(t.durations))}
	for _, took := range t.durations {
		if took > limit {
			sample.Failed++
		}
	}
	return sample
}

// pace returns how many closed in a second, up to the given time.
func (t *typeSample) pace(until time.Time) float64 {
	return float64(t.tally.Of(Closed)) / max(1, until.Sub(t.firstEnded).Seconds())
}

// usualTime says how long a type's workflows take. It is zero if too few have finished.
type usualTime struct {
	// Half finish within typical, and nineteen in twenty within long.
	typical, long time.Duration
	isKnown       bool
}

func usualTimeOf(durations []time.Duration) usualTime {
	if len(durations) < fewestRuns {
		return usualTime{}
	}
	sorted := slices.Sorted(slices.Values(durations))
	return usualTime{typical: sorted[len(sorted)/2], long: sorted[len(sorted)*19/20], isKnown: true}
}
