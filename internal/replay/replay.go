package replay

import (
	"context"
	"errors"
	"slices"
	"sort"
	"sync"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tenure/tenure/internal/words"
)

const (
	// atOnce is how many histories of one task queue are fetched or replayed at a time.
	atOnce = 8
	// examplesOfType is how many breaks of one workflow type are looked into. Any more are taken to be the same.
	examplesOfType = 3
	// triesOnCurrent is how often the current build must pass a history, since code that is not deterministic can by chance.
	triesOnCurrent = 5
	// maxRestarts is how often a worker that crashes during a replay is started again.
	maxRestarts = 3
)

var errOutOfTime = errors.New("the time for replay ran out")

// memory bounds the bytes of all the histories that this process holds.
var memory = semaphore.NewWeighted(atOnce * MaxHistoryBytes)

// Source is the namespace that has the workflows. It is only read.
type Source interface {
	// List returns one page of what a query selects, newest first.
	List(ctx context.Context, query string, size int32, page []byte) (_ []*workflowpb.WorkflowExecutionInfo, next []byte, _ error)
	Count(ctx context.Context, query string) (int64, error)
	HistoryPage(ctx context.Context, execution *commonpb.WorkflowExecution, page []byte) (*workflowservice.GetWorkflowExecutionHistoryResponse, error)
}

// Outcome is what the replay of one workflow showed.
type Outcome int

// The outcomes.
const (
	NotChecked Outcome = iota
	Passed
	Broken
	// BrokenBefore does not replay on the current build either.
	BrokenBefore
	// Gone has closed, or has no history to replay yet.
	Gone
)

// Finding is the outcome for one workflow.
type Finding struct {
	Workflow
	Outcome Outcome
	// Message is why it was not checked, or how it broke. Event and EventType say where, for the first few of each type.
	Message string
	// Said is the worker's own text for a break. It may hold the workflow's data, so it must not be stored.
	Said      string
	Event     int64
	EventType string

	isSlow bool
}

// Trial is one replay of workflows on a build.
type Trial struct {
	Source Source
	Build  Build
	// Limit is how long it may take.
	Limit time.Duration
	// BlamesOnlyNews excuses a break that the workflow has without the build. Current, if set, is asked about each.
	// Without its answer, a workflow is excused if its real task fails already.
	BlamesOnlyNews bool
	Current        *Build
	// Progress, if set, is called for each workflow that has had its turn. Its calls may overlap.
	Progress func()
}

// Run returns a finding for each workflow, in their order. It has told its workers to stop by then.
func (t Trial) Run(ctx context.Context, workflows []Workflow) []Finding {
	if len(workflows) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, t.Limit, errOutOfTime)
	defer cancel()
	findings := make([]Finding, len(workflows))
	byQueue := map[string][]*Finding{}
	for i, w := range workflows {
		findings[i].Workflow = w
		byQueue[w.Queue] = append(byQueue[w.Queue], &findings[i])
	}
	r := &run{Trial: t, target: open(ctx, t.Build)}
	defer func() { r.target.close() }()

	// A third of the time is kept for looking into what broke.
	first, cancelFirst := context.WithTimeoutCause(ctx, t.Limit*2/3, errOutOfTime)
	defer cancelFirst()
	var queues sync.WaitGroup
	for name, ofQueue := range byQueue {
		queues.Go(func() { r.replayQueue(first, name, ofQueue) })
	}
	queues.Wait()
	r.retryOneByOne(first, findings)
	r.examine(ctx, findings)
	return findings
}

// run is a trial under way. current is nil until a break needs it.
type run struct {
	Trial
	target, current *session
}

func (r *run) replayQueue(ctx context.Context, name string, findings []*Finding) {
	// Nothing is fetched that no worker could be given.
	unpolled := context.Cause(r.target.alive)
	if name != "" {
		unpolled = r.target.awaitPoll(ctx, name)
	}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, f := range findings {
		group.Go(func() error {
			if unpolled != nil {
				f.Message = unpolled.Error()
			} else {
				r.replayOne(ctx, f)
			}
			if r.Progress != nil {
				r.Progress()
			}
			return nil
		})
	}
	_ = group.Wait() // Each error is in its finding.
}

func (r *run) replayOne(ctx context.Context, f *Finding) {
	if err := context.Cause(r.target.alive); err != nil {
		f.Message = err.Error()
		return
	}
	err := r.withHistory(ctx, f.Workflow, func(ctx context.Context, h *history) {
		found := r.target.replay(ctx, h, h.lastTask())
		f.Type, f.Outcome, f.isSlow = h.Type, found.outcome, found.isSlow
		f.Message, f.Said = words.Prefix(found.message, maxMessageBytes), words.Prefix(found.said, 5*maxMessageBytes)
		if found.outcome == Broken && r.BlamesOnlyNews && h.failsAlready() {
			f.Outcome = BrokenBefore
		}
	})
	if errors.Is(err, errNothingToReplay) {
		f.Outcome = Gone
	} else if err != nil {
		f.Message = err.Error()
	}
}

// retryOneByOne gives another turn to the workflows that may have suffered from others: those that were slow, and those
// that a crash has cut off. A type gets no more turns once one of its own has crashed the worker, or been slow, alone.
func (r *run) retryOneByOne(ctx context.Context, findings []Finding) {
	hadCrashed, restarts, culprits := r.target.hasCrashed(), 0, map[string]string{}
	for i := range findings {
		f := &findings[i]
		if f.Outcome != NotChecked || !hadCrashed && !f.isSlow || ctx.Err() != nil {
			continue
		}
		if why, isKnown := culprits[f.Type]; isKnown {
			f.Message = why
			continue
		}
		if r.target.hasCrashed() && restarts < maxRestarts {
			r.target.close()
			r.target, restarts = open(ctx, r.Build), restarts+1
		}
		if r.replayOne(ctx, f); f.Outcome == NotChecked && (f.isSlow || r.target.hasCrashed()) {
			culprits[f.Type] = f.Message
		}
	}
}

// withHistory fetches a history, and holds its share of the memory while use runs.
func (r *run) withHistory(ctx context.Context, w Workflow, use func(context.Context, *history)) error {
	if ctx.Err() != nil || memory.Acquire(ctx, MaxHistoryBytes) != nil {
		return context.Cause(ctx)
	}
	h, err := fetch(ctx, r.Source, w)
	if err != nil {
		if memory.Release(MaxHistoryBytes); ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
	memory.Release(MaxHistoryBytes - h.size)
	defer memory.Release(h.size)
	use(ctx, h)
	return nil
}

// examine asks the current build about the breaks, and finds the event at which each happens.
func (r *run) examine(ctx context.Context, findings []Finding) {
	confirmed, erratic := map[string]int{}, map[string]bool{}
	for i := range findings {
		f := &findings[i]
		if f.Outcome != Broken || confirmed[f.Type] >= examplesOfType || erratic[f.Type] {
			continue
		}
		err := r.withHistory(ctx, f.Workflow, func(ctx context.Context, h *history) {
			passes, breaks := r.askCurrent(ctx, h)
			if erratic[f.Type] = passes > 0 && breaks > 0; breaks > 0 {
				f.Outcome = BrokenBefore
				return
			}
			confirmed[f.Type]++
			r.locate(ctx, f, h)
		})
		switch {
		case errors.Is(err, errNothingToReplay):
			f.Outcome = Gone
		case errors.Is(err, errOutOfTime) && r.Current != nil && confirmed[f.Type] == 0:
			f.Outcome, f.Message = NotChecked, "the time for replay ran out before the current build could be asked about a history that broke"
		}
	}
	if r.current != nil {
		r.current.close()
	}
	for i, f := range findings {
		if f.Outcome == Broken && erratic[f.Type] {
			findings[i].Outcome = BrokenBefore
		}
	}
}

// askCurrent counts the answers of the current build that can be read. It stops early if the first two are breaks.
func (r *run) askCurrent(ctx context.Context, h *history) (passes, breaks int) {
	if r.Current == nil {
		return 0, 0
	}
	if r.current == nil {
		r.current = open(ctx, *r.Current)
	}
	var outcomes []Outcome
	for len(outcomes) < triesOnCurrent && !slices.Contains(outcomes, NotChecked) && (passes > 0 || breaks < 2) {
		outcome := r.current.replay(ctx, h, h.lastTask()).outcome
		switch outcomes = append(outcomes, outcome); outcome {
		case Passed:
			passes++
		case Broken:
			breaks++
		default:
		}
	}
	return passes, breaks
}

// locate finds the first workflow task that does not replay, by trying shorter histories. Few of the SDKs' messages name an event.
func (r *run) locate(ctx context.Context, f *Finding, h *history) {
	isReadable := true
	task := sort.Search(h.lastTask(), func(task int) bool {
		outcome := r.target.replay(ctx, h, task).outcome
		isReadable = isReadable && outcome != NotChecked
		return outcome != Passed
	})
	if event := h.eventMeant(task, f.Message); isReadable {
		f.Event, f.EventType = event.GetEventId(), event.GetEventType().String()
	}
}
