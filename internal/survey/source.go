package survey

import (
	"context"
	"time"

	"github.com/tenure/tenure/api"
)

// PageSize is the most workflows that one list gives.
const PageSize = 1000

// Source is Temporal, as far as a survey needs it.
type Source interface {
	// List returns up to limit workflows: open ones first, and then those that closed last.
	List(ctx context.Context, f Filter, limit int) (found []Workflow, more bool, _ error)
	// ListAll returns all that any of the filters selects, if that fits in one page. It may share its call with other surveys.
	ListAll(ctx context.Context, filters ...Filter) (found []Workflow, fits bool, _ error)
	Count(ctx context.Context, f Filter) (Tally, error)
	// Diagnose says of each workflow whether it is stuck. A workflow task that began to fail before since does not count.
	Diagnose(ctx context.Context, deployment string, workflows []Workflow, since time.Time) ([]Diagnosis, error)
	// CheckIndex fails if the visibility store cannot tell the builds of the selected workflows apart.
	CheckIndex(ctx context.Context, f Filter) error
}

// Tally counts workflows by their status.
type Tally map[Status]int64

// Of returns how many have one of the statuses.
func (t Tally) Of(statuses Status) (sum int64) {
	for status, n := range t {
		if status&statuses != 0 {
			sum += n
		}
	}
	return sum
}

// Total returns how many there are.
func (t Tally) Total() int64 { return t.Of(Running|Closed) + t[0] }

func (t Tally) sample(wrong Status) api.Sample {
	return api.Sample{Failed: t.Of(wrong), Total: t.Total()}
}

// Diagnosis says on which build a workflow is stuck, and in what way. It is zero for one that is not.
type Diagnosis struct {
	Build   string
	Measure api.Measure
}

// reader answers from a list of all recent workflows where it has one, and else asks the source.
// After an error it answers with nothing, so its user need check only once.
type reader struct {
	ctx    context.Context //nolint:containedctx // It lives for one survey.
	source Source
	err    error
	// calls counts those that were made, and a tenth of one for each workflow that was described.
	calls float64
	// recent has every workflow that began at recentFrom or later, if hasRecent is true.
	recent     map[string][]Workflow
	recentFrom time.Time
	hasRecent  bool
}

// listAll is [Source.ListAll].
func (r *reader) listAll(filters ...Filter) (found []Workflow, fits bool) {
	if r.err == nil {
		r.calls++
		found, fits, r.err = r.source.ListAll(r.ctx, filters...)
	}
	return found, fits
}

func (r *reader) keepRecent(workflows []Workflow, from time.Time) {
	r.recent, r.recentFrom, r.hasRecent = map[string][]Workflow{}, from, true
	for _, w := range workflows {
		r.recent[w.Type] = append(r.recent[w.Type], w)
	}
}

func (r *reader) knows(f Filter) bool { return r.hasRecent && !f.From.Before(r.recentFrom) }

// among returns the recent workflows that a filter selects, in no particular order.
func (r *reader) among(f Filter) (found []Workflow) {
	groups := r.recent
	if len(f.Types) == 1 {
		groups = map[string][]Workflow{"": r.recent[f.Types[0]]}
	}
	for _, group := range groups {
		for i := range group {
			if f.Matches(&group[i]) {
				found = append(found, group[i])
			}
		}
	}
	return found
}

// list gives all of the recent workflows, whatever the limit.
func (r *reader) list(f Filter, limit int) (found []Workflow, more bool) {
	switch {
	case r.err != nil || f.selectsNothing():
	case r.knows(f):
		found = r.among(f)
	default:
		r.calls++
		found, more, r.err = r.source.List(r.ctx, f, limit)
	}
	return found, more
}

func (r *reader) count(f Filter) (tally Tally) {
	switch {
	case r.err != nil || f.selectsNothing():
	case r.knows(f):
		tally = Tally{}
		for _, w := range r.among(f) {
			tally[w.Status]++
		}
	default:
		r.calls++
		tally, r.err = r.source.Count(r.ctx, f)
	}
	return tally
}
