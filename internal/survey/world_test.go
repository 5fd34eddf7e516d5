package survey_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/health"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/survey"
)

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

const forEver = 1e6 * time.Hour

// workType is a workflow type of the traffic.
type workType struct {
	name string
	// upTo is its share of the traffic, added to those of the types before it.
	upTo, failing float64
	// Its durations are log-normal, with this median and this spread.
	median time.Duration
	spread float64
	// continuing is the share of its runs that continue as new.
	continuing float64
	// runs are in the order in which they began, with the ends that they will have.
	runs []survey.Workflow
}

// world is a visibility store with generated traffic, and the real survey and the real judge that look at it.
type world struct {
	*rand.Rand
	types     []*workType
	perSecond float64
	// harm may change a workflow that begins on v2.
	harm func(*survey.Workflow)
	// isBacklogged says that tasks wait on v2.
	isBacklogged bool

	now, next time.Time
	percent   float32
	started   int
	calls     int

	state    *wire.State
	surveyor survey.Surveyor
}

// newWorld has types whose shares fall with their rank. failing returns how much of a type fails, on either build.
func newWorld(seed uint64, types int, perSecond float64, failing func(*rand.Rand) float64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1)), perSecond: perSecond, now: noon, next: noon, state: wire.New("orders", noon)}
	total := 0.0
	for rank := range types {
		total += 1 / float64(rank+1)
		w.types = append(w.types, &workType{
			name: fmt.Sprint("Type", rank), upTo: total, failing: failing(w.Rand),
			median: time.Duration(float64(20*time.Millisecond) * math.Pow(3000, w.Float64())), spread: 0.5 + 2*w.Float64(),
		})
	}
	w.state.Spec, w.state.Rollout.Target = new(wire.Policy(nil)), "v2"
	return w
}

func (w *world) pass(d time.Duration) {
	for w.now = w.now.Add(d); w.next.Before(w.now); w.next = w.next.Add(time.Duration(w.ExpFloat64() / w.perSecond * float64(time.Second))) {
		lot := w.Float64() * w.types[len(w.types)-1].upTo
		w.start(w.types[sort.Search(len(w.types), func(i int) bool { return w.types[i].upTo >= lot })], w.next)
	}
}

func (w *world) start(t *workType, at time.Time) {
	w.started++
	took := time.Duration(min(float64(t.median)*math.Exp(t.spread*w.NormFloat64()), float64(forEver)))
	run := survey.Workflow{RunID: fmt.Sprint(w.started), Type: t.name, Queue: "q", Deployment: "orders", Version: "orders:v1", Status: survey.Completed, Began: at, Ended: at.Add(took)}
	if run.ID = run.RunID; w.Float64() < t.failing {
		run.Status = survey.Failed
	}
	if t.continuing > 0 && w.Float64() < t.continuing {
		run.Status = survey.Continued
	}
	if w.Float32()*100 < w.percent {
		if run.Version = "orders:v2"; w.harm != nil {
			w.harm(&run)
		}
	}
	t.runs = append(t.runs, run)
}

// each visits the workflows that a filter selects, as they stand now.
func (w *world) each(f survey.Filter, visit func(*survey.Workflow)) {
	types, notTypes := f.Types, f.NotTypes
	f.Types, f.NotTypes = nil, nil
	if f.HasProblem || f.AutoUpgrade || f.Build == "" && !f.AnyBuild {
		return
	}
	if f.Build == "v2" && f.From.Before(w.state.Health.Since) {
		f.From = w.state.Health.Since
	}
	for _, t := range w.types {
		if len(types) > 0 && !slices.Contains(types, t.name) || slices.Contains(notTypes, t.name) {
			continue
		}
		for i := sort.Search(len(t.runs), func(i int) bool { return !t.runs[i].Began.Before(f.From) }); i < len(t.runs); i++ {
			run := &t.runs[i]
			if !f.To.IsZero() && run.Began.After(f.To) {
				break
			}
			if run.Ended.After(w.now) {
				open := *run
				open.Status, open.Ended = survey.Running, time.Time{}
				run = &open
			}
			if (f.Statuses == 0 || f.OrSlowerThan > 0 || run.Status&f.Statuses != 0) && f.Matches(run) {
				visit(run)
			}
		}
	}
}

func (w *world) List(_ context.Context, f survey.Filter, limit int) (found []survey.Workflow, more bool, _ error) {
	w.calls++
	type place struct {
		order int64
		run   *survey.Workflow
	}
	var all []place
	w.each(f, func(run *survey.Workflow) {
		if run.Status == survey.Running {
			all = append(all, place{run.Began.Add(forEver).UnixNano(), run})
		} else {
			all = append(all, place{run.Ended.UnixNano(), run})
		}
	})
	slices.SortFunc(all, func(a, b place) int { return int(b.order - a.order) })
	for _, each := range all[:min(len(all), limit)] {
		found = append(found, *each.run)
	}
	return found, len(all) > limit, nil
}

func (w *world) ListAll(_ context.Context, filters ...survey.Filter) (found []survey.Workflow, fits bool, _ error) {
	w.calls++
	for i, f := range filters {
		w.each(f, func(run *survey.Workflow) {
			if len(found) <= survey.PageSize && (i == 0 || !filters[0].Matches(run)) {
				found = append(found, *run)
			}
		})
	}
	return found, len(found) <= survey.PageSize, nil
}

func (w *world) Count(_ context.Context, f survey.Filter) (survey.Tally, error) {
	w.calls++
	var counts [survey.Stopped + 1]int64
	w.each(f, func(run *survey.Workflow) { counts[run.Status]++ })
	return survey.Tally{survey.Running: counts[survey.Running], survey.Completed: counts[survey.Completed], survey.Failed: counts[survey.Failed], survey.Continued: counts[survey.Continued]}, nil
}

func (w *world) Diagnose(_ context.Context, _ string, workflows []survey.Workflow, _ time.Time) ([]survey.Diagnosis, error) {
	return make([]survey.Diagnosis, len(workflows)), nil
}

func (w *world) CheckIndex(context.Context, survey.Filter) error { return nil }

func (w *world) withJudge(use func(*health.Judge, *health.Facts)) {
	judge := health.Load(w.state, effects.Load(w.state, w.now, false, false))
	use(judge, &health.Facts{
		Spec: w.state.Spec, Target: &wire.Version{BuildID: "v2", Setup: wire.Setup{Runs: true}}, Baseline: "v1", CanGoBack: true, Probation: 24 * time.Hour,
	})
	judge.Store(w.state)
}

// look takes one look, and lets the time pass that its calls take at Tenure's share of the rate limit. It reports whether v2 loses its traffic.
func (w *world) look() (loses bool) {
	w.withJudge(func(judge *health.Judge, facts *health.Facts) { judge.Watch(facts) })
	before := w.calls
	traffic, _ := w.surveyor.Survey(context.Background(), w, survey.Request{HealthRequest: health.Request(w.state, w.now), Queues: []string{"q"}, IsBacklogged: w.isBacklogged})
	traffic.Workers.Compute = &wire.Compute{Desired: 1, Ready: 1}
	w.withJudge(func(judge *health.Judge, facts *health.Facts) {
		loses = judge.TakeLook(&wire.Job{Started: w.now}, wire.Result{Traffic: traffic}, facts) != health.CarryOn
	})
	w.pass(time.Duration(max(0, w.calls-before-4)) * time.Second / 4)
	return loses
}

// rollOut takes the steps, which hold for 30 s each, the bake and the probation. It reports whether v2 lost its traffic.
func (w *world) rollOut(steps ...float32) (lost bool) {
	w.state.Health.Since = w.now
	for _, w.percent = range append(steps, 100) {
		hold := 30 * time.Second
		if w.percent == 100 {
			hold = 2 * time.Minute
		}
		for end := w.now.Add(hold); w.now.Before(end) || !w.state.Health.SuspectSince.IsZero() && w.now.Before(end.Add(time.Minute)); {
			if w.pass(time.Second); w.state.Health.SuspectSince.IsZero() {
				w.pass(2 * time.Second)
			}
			if w.look() {
				return true
			}
		}
	}
	w.withJudge(func(judge *health.Judge, _ *health.Facts) { judge.BeginProbation(24*time.Hour, "v2", "v1") })
	// The watcher looks more often than this. A look that finds nothing new changes nothing, and the gaps widen to keep the run short.
	for ready := w.now; !w.state.Health.ProbationUntil.IsZero(); {
		if w.pass(max(15*time.Second, w.now.Sub(ready)/20)); w.now.Sub(ready) >= 24*time.Hour {
			break
		}
		if w.look() {
			return true
		}
	}
	return false
}

func (w *world) verdict() *api.HealthStatus { return health.Status(w.state) }
