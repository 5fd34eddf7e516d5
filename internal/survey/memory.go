package survey

import (
	"maps"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

// memoryTime is how long a memory is kept after its last use.
const memoryTime = 30 * time.Minute

// Surveyor takes surveys. It remembers what need not be read for each anew, so losing it costs only calls.
// The zero value is ready for use.
type Surveyor struct {
	mu       sync.Mutex
	memories map[string]*memory
}

// subject is what a memory is about.
type subject struct {
	target, baseline  string
	from, recordUntil int64
}

// memory is what one deployment's surveys leave for the next. One survey at a time holds its lock.
type memory struct {
	sync.Mutex
	subject subject
	usedAt  time.Time

	record record
	// isBusy is true if the recent workflows did not fit in one list while so many types were left out as proven.
	isBusy       bool
	busyWithout  int
	target       census
	indexChecked bool
	// counted has the baseline's record in the comparisons that were made, and clearedAt says when each last showed no harm.
	counted   map[question]countedRecord
	clearedAt map[question]time.Time
}

// question names a comparison.
type question struct {
	name    string
	measure api.Measure
	limit   time.Duration
	wrong   Status
}

type countedRecord struct {
	sample api.Sample
	// goodUntil is zero if the record can no longer change.
	goodUntil time.Time
}

func (s *Surveyor) recall(req *wire.HealthRequest) *memory {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.memories, func(_ string, m *memory) bool { return time.Since(m.usedAt) > memoryTime })
	if s.memories == nil {
		s.memories = map[string]*memory{}
	}
	about := subject{req.Version.BuildID, req.Baseline, req.From.UnixNano(), req.RecordUntil.UnixNano()}
	m := s.memories[req.Deployment]
	if m == nil || m.subject != about {
		m = &memory{subject: about, target: census{}, counted: map[question]countedRecord{}, clearedAt: map[question]time.Time{}}
		s.memories[req.Deployment] = m
	}
	m.usedAt = time.Now()
	return m
}
