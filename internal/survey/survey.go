package survey

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	// callsForComparisons is how many calls a survey may have spent on comparisons and still begin another.
	callsForComparisons = 8
	// maxShown bounds each list in a survey's answer, which goes into the workflow's history.
	maxShown = 20
	// reportTime is less than Temporal takes to report a failing workflow task.
	reportTime = 20 * time.Second
)

// Request is a look at a build's health, with what its version has said of its task queues.
type Request struct {
	wire.HealthRequest
	// Queues are its workflow task queues. IsBacklogged is true if tasks wait on any queue while others are taken.
	Queues       []string
	IsBacklogged bool
}

// survey is one run of [Surveyor.Survey].
type survey struct {
	reader
	req    *wire.HealthRequest
	queues []string
	now    time.Time
	memory *memory

	// target is the census of the build, and beside that of the baseline over the same time.
	target, beside census
	usualTimes     map[string]usualTime
	// diagnosed has the open workflows that were described, by their run ids.
	diagnosed map[string]Diagnosis
	// reported are some of the workflows that are older than the rollout, and of which Temporal reports a problem.
	reported []Workflow
}

// Survey fills in the part of a look that is about workflows.
func (v *Surveyor) Survey(ctx context.Context, source Source, req Request) (wire.Traffic, error) {
	req.From, req.RecordUntil = cmp.Or(req.From, req.Since), cmp.Or(req.RecordUntil, req.Since)
	s := &survey{
		reader: reader{ctx: ctx, source: source}, req: &req.HealthRequest, queues: req.Queues, now: req.Now(),
		memory: v.recall(&req.HealthRequest), usualTimes: map[string]usualTime{}, diagnosed: map[string]Diagnosis{},
	}
	s.memory.Lock()
	defer s.memory.Unlock()
	s.readRecord()
	s.readRecent()
	s.checkIndex()

	found, all := &wire.Evidence{}, s.count(s.onTarget())
	if req.Doubt != nil {
		s.followDoubt(found)
	} else {
		found.Queueing = req.IsBacklogged && s.keepsPace(all.Total())
		found.Comparisons = s.compareAll(s.findSuspects(all.Total(), found.Queueing))
	}
	for i, c := range found.Comparisons {
		// The count leaves out the proven types, which have gone well.
		found.Comparisons[i].IsMinor = len(req.Proven) > 0 || 2*c.New.All.Failed <= all.Total()
	}
	s.summarize(found)
	traffic := wire.Traffic{Evidence: found, Closed: all.Of(Closed)}
	traffic.New.Workflows = all.sample(Failed)
	traffic.Old.Workflows = sum(s.beside.of("").ofClosed(Failed), s.memory.record.of("").ofClosed(Failed))
	return traffic, s.err
}

// on selects a build's workflows since the evidence began. Both builds are measured over those, so neither has had longer to go wrong.
func (s *survey) on(buildID string) Filter {
	return Filter{Deployment: s.req.Deployment, Queues: s.queues, Build: buildID, NotTypes: s.req.Proven, From: s.req.From}
}

func (s *survey) onTarget() Filter { return s.on(s.req.Version.BuildID) }

// onBaseline begins anew when the baseline has got the target's traffic.
func (s *survey) onBaseline() Filter {
	if s.isTrying() {
		return s.on(s.req.Baseline).since(s.req.Doubt.LeftAt)
	}
	return s.on(s.req.Baseline)
}

// isTrying reports whether the baseline is doing the work that went wrong on the target.
func (s *survey) isTrying() bool { return s.req.Doubt != nil && !s.req.Doubt.LeftAt.IsZero() }

// wentWrong selects all that has closed badly on the target, whenever it began.
func (s *survey) wentWrong() Filter {
	f := s.onTarget().with(Failed | Stopped)
	f.From, f.EndedFrom = time.Time{}, s.req.From
	return f
}

// readRecent lists all recent workflows if it can, and takes the census of both builds.
func (s *survey) readRecent() {
	m := s.memory
	if !m.isBusy || m.busyWithout != len(s.req.Proven) {
		everything := s.onTarget()
		everything.AnyBuild = true
		workflows, fits := s.listAll(everything, s.wentWrong())
		if m.isBusy, m.busyWithout = !fits && s.err == nil, len(s.req.Proven); fits {
			s.keepRecent(workflows, s.req.From)
		}
	}
	if s.beside = (census{}); s.hasRecent {
		s.target = census{}
		s.target.add(s.among(s.onTarget()))
		s.beside.add(s.among(s.on(s.req.Baseline)))
		return
	}
	s.target = m.target
	f := s.onTarget().with(Closed)
	f.NotTypes = slices.Concat(f.NotTypes, s.target.filled())
	page, _ := s.list(f, PageSize)
	s.target.add(page)
	s.findCompletions()
}

// checkIndex makes sure that an empty record is no fault of the visibility store's.
func (s *survey) checkIndex() {
	m := s.memory
	if s.err == nil && !m.indexChecked && len(m.record.census) == 0 && (m.isBusy || len(s.target) > 0) {
		everything := s.onTarget()
		everything.AnyBuild = true
		s.err = s.source.CheckIndex(s.ctx, everything)
		m.indexChecked = s.err == nil
	}
}

// suspect is a comparison that is worth making.
type suspect struct {
	question
	// urgency is greater the more is wrong beyond what the baseline would lead one to expect.
	urgency float64
}

// compareAll makes the most urgent comparisons that it has calls for. Those that were just cleared wait for the others.
func (s *survey) compareAll(suspects []suspect) []wire.Comparison {
	for i, each := range suspects {
		if at, wasCleared := s.memory.clearedAt[each.question]; wasCleared {
			suspects[i].urgency *= min(1, s.now.Sub(at).Minutes()/5)
		}
	}
	slices.SortFunc(suspects, func(a, b suspect) int {
		return cmp.Or(cmp.Compare(b.urgency, a.urgency), cmp.Compare(a.name, b.name), cmp.Compare(a.measure, b.measure))
	})
	var all []wire.Comparison
	for limit := s.calls + callsForComparisons; len(suspects) > 0 && s.calls < limit && s.err == nil; suspects = suspects[1:] {
		c := s.compare(suspects[0].question)
		if delete(s.memory.clearedAt, suspects[0].question); excess(c) <= s.req.Policy.ToleranceOf(c.Type) {
			s.memory.clearedAt[suspects[0].question] = s.now
		}
		if c.New.All.Failed > 0 {
			all = append(all, c)
		}
	}
	pooled := s.pool(all)
	slices.SortStableFunc(all, func(a, b wire.Comparison) int {
		return cmp.Compare(excess(b)*float64(b.New.All.Failed), excess(a)*float64(a.New.All.Failed))
	})
	return append(all[:min(len(all), maxShown)], pooled...)
}

func (s *survey) compare(q question) wire.Comparison {
	c := wire.Comparison{Type: q.name, Measure: q.measure, Limit: q.limit, IsNew: s.memory.record.lacks(q.name) && s.beside[q.name] == nil}
	switch q.measure {
	case api.MeasureWorkflows:
		s.compareFailures(&c)
	case api.MeasureDuration:
		s.compareDurations(&c)
	case api.MeasureUpgraded:
		s.compareUpgraded(&c)
	case api.MeasureWorkflowTasks, api.MeasureActivities:
		s.compareStuck(&c)
	}
	return c
}

// followDoubt makes again the comparison that raised a doubt, and no other.
func (s *survey) followDoubt(found *wire.Evidence) {
	raised := s.req.Doubt.Comparison
	if raised.Measure == api.MeasureUpgraded {
		s.describeReported()
	}
	found.Comparisons = []wire.Comparison{s.compare(question{name: raised.Type, measure: raised.Measure, limit: raised.Limit})}
	if s.req.OnProbation && !s.isTrying() {
		upgraded := Filter{Deployment: s.req.Deployment, Build: s.req.Version.BuildID, AutoUpgrade: true}
		tally := s.count(upgraded)
		found.OpenUpgraded = tally.Total() - tally.Of(Closed)
	}
}

func share(s api.Sample) float64 { return float64(s.Failed) / float64(max(1, s.Total)) }

func sum(a, b api.Sample) api.Sample {
	return api.Sample{Failed: a.Failed + b.Failed, Total: a.Total + b.Total}
}

// excess is by how much more of its workflows go wrong on the target than on the baseline.
func excess(c wire.Comparison) float64 {
	return max(share(c.New.All), share(c.New.Lately)) - share(sum(c.Old.All, c.Record))
}
