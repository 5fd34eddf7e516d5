package workflows_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/watch"
)

// Most tests have no watcher, and a probe every five minutes. Those that have one use the default interval.

const (
	hourly = `"probe": {}`
	// watcherStep is how often the watcher has a turn.
	watcherStep = 10 * time.Second
)

// watchers is the real watcher of each replica, on the real activities.
type watchers struct {
	sources  watch.Sources
	replicas []*watch.Watcher
	nextTurn time.Time
	memo     watch.Memo
	// wakes are the request ids of the wake-ups that Temporal has passed on.
	wakes []string
}

// watch adds a replica with a watcher.
func (s *sim) watch() {
	sources := s.sources
	sources.Workflows, sources.Roster = simWorkflows{s}, simWorkflows{s}
	s.replicas = append(s.replicas, watch.New(watch.Options{Sources: sources, Logger: slog.New(slog.DiscardHandler), Now: func() time.Time { return s.now }}))
}

// runWatched lets time pass in steps, between which the watchers have their turns.
func (s *sim) runWatched(d time.Duration) {
	for end := s.now.Add(d); ; {
		if !s.now.Before(s.nextTurn) {
			s.nextTurn = s.now.Add(watcherStep)
			s.watchersTurn(true)
		}
		stop := slices.MinFunc([]time.Time{end, s.nextTurn}, time.Time.Compare)
		if s.runUnwatched(stop.Sub(s.now)); s.now.Before(stop) || !s.now.Before(end) {
			return
		}
	}
}

func (s *sim) watchersTurn(surveys bool) {
	for _, w := range s.replicas {
		if s.wall = time.Now(); s.now.Before(s.downUntil) || s.done {
			return
		}
		if surveys {
			w.Survey(activityContext())
		}
		for due := w.Due(); len(due) > 0; due = w.Due() {
			for _, check := range due {
				check.Run(activityContext())
			}
		}
	}
}

// providerReports does what a provider that watches does when a worker changes.
func (s *sim) providerReports() {
	for _, w := range s.replicas {
		w.ProviderChanged(name)
	}
	s.watchersTurn(false)
}

type simWorkflows struct{ *sim }

func (s simWorkflows) List(context.Context) (map[string]watch.Memo, error) {
	return map[string]watch.Memo{name: s.memo}, nil
}

func (s simWorkflows) Read(context.Context, string) (watch.Memo, error) { return s.memo, nil }

func (s simWorkflows) Wake(_ context.Context, _, requestID string) error {
	if requestID == "" || !slices.Contains(s.wakes, requestID) {
		s.wakes = append(s.wakes, requestID)
		s.signal(wire.Wake, nil)
	}
	return nil
}

func (s simWorkflows) ReportLoads(_ context.Context, _ string, loads []wire.Load) error {
	s.wakes = append(s.wakes, "")
	s.signal(wire.Wake, loads)
	return nil
}

func (simWorkflows) Announce(context.Context, string) {}

// Present fails, so each replica watches everything, which is the worst case for wake-ups.
func (simWorkflows) Present(context.Context) ([]string, error) { return nil, errors.New("no roster") }
