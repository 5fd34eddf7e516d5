package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/activities/provider"
	"github.com/tenure/tenure/internal/sleep"
	"github.com/tenure/tenure/internal/words"
)

const (
	// answerTime is how long one history may take, with the wait for the worker to be free.
	answerTime = time.Minute
	// lookGap is how often the workers are looked at, and stopTime how long it may take to tell them to stop.
	lookGap  = 500 * time.Millisecond
	stopTime = 5 * time.Second
)

var errNoAnswer = errors.New("the worker did not answer within a minute")

// Build is code that histories can be replayed on.
type Build struct {
	// Obstacle, if set, is why no worker of it can be started.
	Obstacle error
	// Host is the address at which the frontend listens.
	Host netip.Addr
	// Start starts its workers. Those that it returns are stopped, also if it fails.
	Start func(context.Context, provider.StandIn) ([]provider.ExtraWorker, error)
	// Patience is how long they have to poll a queue. Once one queue is polled, the others have at most AfterFirst more.
	Patience, AfterFirst time.Duration
}

// session is a frontend with the workers of one build.
type session struct {
	build    Build
	frontend *frontend
	began    time.Time
	// workers may be read once started is closed.
	workers []provider.ExtraWorker
	started chan struct{}
	// alive ends when the workers have, and says why.
	alive context.Context
	// hasSentData is true once the workers' output may hold a workflow's data.
	hasSentData atomic.Bool
	close       func()
}

// open starts a build's workers. If that fails, the session says why to each history. It must be closed.
func open(ctx context.Context, build Build) *session {
	s := &session{build: build, began: time.Now(), started: make(chan struct{})}
	defer close(s.started)
	s.frontend = newFrontend(s.isWorker)
	alive, end := context.WithCancelCause(context.WithoutCancel(ctx))
	s.alive, s.close = alive, func() { end(nil) }
	if build.Obstacle != nil {
		end(build.Obstacle)
		return s
	}
	standIn, stopListening, err := listen(ctx, s.frontend, build.Host)
	if err != nil {
		end(fmt.Errorf("no stand-in for Temporal could be opened: %w", err))
		return s
	}
	s.close = func() {
		end(nil)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTime)
		defer cancel()
		for _, worker := range s.workers {
			_ = worker.Stop(ctx) // It ends with its lifetime, unless RemoveExtras comes first.
		}
		stopListening()
	}
	if deadline, ok := ctx.Deadline(); ok {
		standIn.Lifetime = time.Until(deadline)
	}
	if s.workers, err = build.Start(ctx, standIn); err != nil {
		end(fmt.Errorf("no worker could be started for it: %w", err))
		return s
	}
	go s.watch(end)
	return s
}

func (s *session) isWorker(ctx context.Context, peer netip.AddrPort) bool {
	<-s.started
	return slices.ContainsFunc(s.workers, func(worker provider.ExtraWorker) bool { return worker.IsAt(ctx, peer) })
}

func (s *session) watch(end context.CancelCauseFunc) {
	for sleep.For(s.alive, lookGap) == nil {
		if problem, haveEnded := s.problem(s.alive); haveEnded {
			end(fmt.Errorf("the worker ended: %s", problem))
		}
	}
}

// problem returns the first that a worker has, and whether all have ended.
func (s *session) problem(ctx context.Context) (first string, haveEnded bool) {
	haveEnded = true
	for _, worker := range s.workers {
		problem, hasEnded := worker.Problem(ctx, !s.hasSentData.Load())
		first, haveEnded = cmp.Or(first, problem), haveEnded && hasEnded
	}
	return first, haveEnded
}

// whileAlive returns a context that also ends when the workers do.
func (s *session) whileAlive(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.alive, func() { cancel(context.Cause(s.alive)) })
	return ctx, func() { stop(); cancel(nil) }
}

// awaitPoll waits until a worker that can be given histories polls the queue.
func (s *session) awaitPoll(ctx context.Context, name string) error {
	ctx, cancel := s.whileAlive(ctx)
	defer cancel()
	q := s.frontend.queue(name)
	for ticks := time.Tick(lookGap); ; {
		select {
		case <-q.polled:
			return q.checkSDK()
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticks:
		}
		if first, _ := s.frontend.polls(); time.Since(s.began) > s.build.Patience || !first.IsZero() && time.Since(first) > s.build.AfterFirst {
			return s.whyUnpolled(ctx, name)
		}
	}
}

func (s *session) whyUnpolled(ctx context.Context, queue string) error {
	problem, _ := s.problem(ctx)
	switch first, stranger := s.frontend.polls(); {
	case problem != "":
		return fmt.Errorf("the worker does not run: %s", problem)
	case !first.IsZero():
		return fmt.Errorf("the worker did not poll task queue %q", words.Example(queue))
	case stranger.IsValid():
		return fmt.Errorf("polls came from %s, which could not be shown to be the worker, so they got nothing", stranger)
	default:
		return fmt.Errorf("the worker did not reach the stand-in for Temporal within %s: it must start in that time, take its address from TEMPORAL_ADDRESS, "+
			"and with TLS its CA from TEMPORAL_TLS_SERVER_CA_CERT_PATH, and no network policy may stand in the way", s.build.Patience.Round(time.Second))
	}
}

// replay has a worker replay a history up to and with one of its tasks.
func (s *session) replay(ctx context.Context, h *history, task int) reading {
	if err := s.awaitPoll(ctx, h.Queue); err != nil {
		return unchecked(err.Error())
	}
	found := s.ask(ctx, h, task, false)
	if !found.mayBeLate {
		return found
	}
	switch again := s.ask(ctx, h, task, true); {
	case strings.Contains(again.said, tripwire):
		return unchecked("the code makes progress by itself in the task that a replay adds, as when it waits for its history to reach a length")
	case again.outcome == NotChecked:
		return again
	default:
		return found
	}
}

func (s *session) ask(ctx context.Context, h *history, task int, hasTripwire bool) reading {
	ctx, cancel := s.whileAlive(ctx)
	defer cancel()
	ctx, cancelTimeout := context.WithTimeoutCause(ctx, answerTime, errNoAnswer)
	defer cancelTimeout()
	request, sentinelID := h.taskAfter(task, hasTripwire)
	s.hasSentData.Store(true)
	a, err := s.frontend.ask(ctx, h.Queue, request)
	if err != nil {
		return unchecked(err.Error())
	}
	return a.read(sentinelID)
}

// hasCrashed reports whether the workers have ended after they were given a history.
func (s *session) hasCrashed() bool { return s.alive.Err() != nil && s.hasSentData.Load() }
