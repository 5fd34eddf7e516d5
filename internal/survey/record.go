package survey

import (
	"time"

	"github.com/tenure/tenure/api"
)

const (
	// The census of a long record is spread over several surveys, and ends after maxCensusPages.
	censusPagesAtOnce = 3
	maxCensusPages    = 20
	// A type's record goes back ten times as far as its sample does, and at least shortestRecord.
	recordReach    = 10
	shortestRecord = 10 * time.Minute
	// soonestRecount keeps a record that is still changing from being counted in every survey.
	soonestRecount = 5 * time.Second
)

// record is the census of the baseline's workflows from before the rollout.
type record struct {
	census
	// endedBy is where the next page of closed workflows begins, and pages counts those that were read.
	endedBy time.Time
	pages   int
	isDone  bool
	// isWhole is true if the census has every workflow, and hasAllOpen if it has every open one.
	isWhole, hasAllOpen bool
	// goodUntil is set for a whole census that has open workflows, which will tell more once they have closed.
	goodUntil time.Time
}

// recordFilter selects the baseline's workflows from before the rollout.
func (s *survey) recordFilter() Filter {
	return Filter{Deployment: s.req.Deployment, Queues: s.queues, Build: s.req.Baseline, To: s.req.RecordUntil}
}

// readRecord takes the census of the record a step further.
func (s *survey) readRecord() {
	r := &s.memory.record
	if r.census == nil || !r.goodUntil.IsZero() && s.now.After(r.goodUntil) {
		s.beginRecord()
	}
	for n := 0; n < censusPagesAtOnce && !r.isDone && s.err == nil; n++ {
		f := s.recordFilter().with(Closed)
		f.NotTypes, f.EndedBy = r.filled(), r.endedBy
		page, more := s.list(f, PageSize)
		if s.err != nil {
			return
		}
		r.add(page)
		for _, w := range page {
			if w.Ended.Before(r.endedBy) {
				r.endedBy = w.Ended
			}
		}
		r.pages++
		r.isDone = !more || r.pages == maxCensusPages
	}
}

func (s *survey) beginRecord() {
	// A workflow that has upgraded to the target still shows how long the type stays open.
	open := s.recordFilter().with(Running)
	open.OrUpgradedTo = s.req.Version.BuildID
	workflows, fits := s.listAll(s.recordFilter(), open)
	next := record{census: census{}, endedBy: s.req.RecordUntil, isDone: fits, isWhole: fits, hasAllOpen: fits}
	if !fits {
		var more bool
		workflows, more = s.list(open, PageSize)
		next.hasAllOpen = !more
	}
	next.add(workflows)
	if fits && next.of("").tally[Running] > 0 {
		next.goodUntil = s.now.Add(max(soonestRecount, s.now.Sub(s.req.RecordUntil)))
	}
	if s.err == nil {
		s.memory.record = next
	}
}

// mayHaveOpen reports whether the record may have open workflows of a type.
func (r *record) mayHaveOpen(name string) bool { return !r.hasAllOpen || r.of(name).tally[Running] > 0 }

// lacks reports whether the baseline has run much, and nothing of the type.
func (r *record) lacks(name string) bool {
	const much = 100
	return name != "" && r.isDone && r.census[name] == nil && r.of("").tally.Total() >= much
}

// recordOf selects the part of the record by which a type is judged.
func (s *survey) recordOf(name string) Filter {
	f, r := s.recordFilter().ofType(name), &s.memory.record
	if first := r.of(name).firstBegan; !r.isWhole && !first.IsZero() {
		f.From = f.To.Add(-max(shortestRecord, recordReach*f.To.Sub(first)))
	}
	return f
}

// remembered returns the record in a comparison, and counts it only if it may have changed since the last time.
func (s *survey) remembered(q question, count func() (sample api.Sample, mayChange bool)) api.Sample {
	known, isKnown := s.memory.counted[q]
	if isKnown && (known.goodUntil.IsZero() || s.now.Before(known.goodUntil)) {
		return known.sample
	}
	sample, mayChange := count()
	if known = (countedRecord{sample: sample}); mayChange {
		known.goodUntil = s.now.Add(max(soonestRecount, s.now.Sub(s.req.RecordUntil)/4))
	}
	if s.err == nil {
		s.memory.counted[q] = known
	}
	return sample
}
