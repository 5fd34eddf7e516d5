package watch

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/sleep"
)

const (
	// dispatchGap is how often checks are started. It gathers a burst of changes, such as many workers starting, into one.
	dispatchGap = 500 * time.Millisecond
	// checksAtOnce bounds the checks of each kind, so that a provider which hangs holds up no other.
	checksAtOnce = 4
	announceGap  = 20 * time.Second
)

// Options are what a watcher works with.
type Options struct {
	Sources
	Logger *slog.Logger
	// Now is the clock.
	Now func() time.Time
	// Listed, if set, hears of each list of the deployments. fleet is as it was before if the list failed.
	Listed func(fleet map[string]wire.Memo, failed bool)
}

// Watcher watches one namespace for one replica.
type Watcher struct {
	Options
	id string
	// nudged holds a token while a check that was asked for has not been started.
	nudged chan struct{}
	// surveyor is used only by [Watcher.Survey].
	surveyor surveyor

	mu    sync.Mutex
	fleet map[string]*deployment
	// peers are the other watchers. rivals has the queues of the deployments that this control plane does not manage.
	peers  []string
	rivals map[string]*rival
}

// New returns a watcher that does nothing until it is run.
func New(opts Options) *Watcher {
	return &Watcher{
		Options: opts, id: uuid.NewString(), nudged: make(chan struct{}, 1), surveyor: surveyor{failing: map[string]bool{}},
		fleet: map[string]*deployment{}, rivals: map[string]*rival{},
	}
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { repeat(ctx, func() time.Duration { return w.Survey(ctx) }) })
	tasks.Go(func() {
		repeat(ctx, func() time.Duration {
			w.Roster.Announce(ctx, w.id)
			return announceGap
		})
	})

	lanes := map[lane]chan struct{}{}
	for ctx.Err() == nil {
		for _, check := range w.Due() {
			if lanes[check.lane] == nil {
				lanes[check.lane] = make(chan struct{}, checksAtOnce)
			}
			places := lanes[check.lane]
			tasks.Go(func() {
				places <- struct{}{}
				defer func() { <-places }()
				if ctx.Err() == nil {
					check.Run(ctx)
				}
			})
		}
		_ = sleep.For(ctx, dispatchGap)
		select {
		case <-ctx.Done():
		case <-w.nudged:
		case <-time.After(w.untilUrgentRead(2 * dispatchGap)):
		}
	}
}

// repeat calls step until ctx ends. step returns the time from its start to its next.
func repeat(ctx context.Context, step func() time.Duration) {
	for ctx.Err() == nil {
		began := time.Now()
		gap := step()
		_ = sleep.For(ctx, max(gap-time.Since(began), gap/4))
	}
}

// ProviderChanged has a deployment's compute looked at soon. It does not block.
func (w *Watcher) ProviderChanged(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ask(w.deployment(name), checkProviders)
}

// deployment returns what is known of a deployment, and adds it if it is new. The caller holds the lock.
func (w *Watcher) deployment(name string) *deployment {
	if w.fleet[name] == nil {
		w.fleet[name] = newDeployment(name, w.Now())
	}
	return w.fleet[name]
}

// ask has a check made at once, whichever replica's share the deployment is. The caller holds the lock.
func (w *Watcher) ask(d *deployment, kind checkKind) {
	d.checks[kind].asked = true
	select {
	case w.nudged <- struct{}{}:
	default:
	}
}

// isOwn reports whether a deployment is this watcher's share. The watcher whose id has
// the highest hash with its name gets it, so few move when a replica comes or goes.
func (w *Watcher) isOwn(name string) bool {
	rank := func(id string) string { return wire.Digest([]byte(id + name)) }
	own := rank(w.id)
	return !slices.ContainsFunc(w.peers, func(peer string) bool { return rank(peer) > own })
}

// Check is one piece of work that is due.
type Check struct {
	lane lane
	Run  func(context.Context)
}

// lane keeps the checks that were asked for from waiting behind routine ones.
type lane struct {
	kind  checkKind
	asked bool
}

// Due returns the checks to start now. None is returned again until it has been run.
func (w *Watcher) Due() (due []Check) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, size := w.Now(), fleetSize{all: len(w.fleet)}
	for _, d := range w.fleet {
		if d.probation() != nil {
			size.onProbation++
		}
		if d.hasUrgentLoads() {
			size.withUrgentLoads++
		}
	}
	for _, d := range w.fleet {
		for kind := range checkKinds {
			timing := &d.checks[kind]
			if timing.asked && !timing.askedRuns {
				timing.asked = false
				due = append(due, w.newCheck(d, lane{kind, true}, &timing.askedRuns))
			}
			if d.isOwn && !timing.routineRuns && d.takeSlot(kind, size, now) {
				due = append(due, w.newCheck(d, lane{kind, false}, &timing.routineRuns))
			}
		}
	}
	return append(due, w.dueRivals()...)
}

// newCheck sets runs until the check has ended.
func (w *Watcher) newCheck(d *deployment, l lane, runs *bool) Check {
	*runs = true
	return Check{lane: l, Run: func(ctx context.Context) {
		if err := w.check(ctx, d, l.kind); err != nil && ctx.Err() == nil {
			w.Logger.Debug("cannot check a deployment, so a change waits for the next check", "deployment", d.name, "error", err)
		}
		w.locked(func() { *runs = false })
	}}
}

func (w *Watcher) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}
