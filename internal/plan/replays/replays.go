// Package replays runs the job that replays open workflows on a rollout's target, and has its
// extra workers removed if that job could not. Nothing but the rollout's own verifier waits for it.
package replays

import (
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/effects"
	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	maxTries = 3
	// A job has baseTime, and timeForEach for every history that it may fetch.
	baseTime    = 5 * time.Minute
	timeForEach = 30 * time.Millisecond
	// An extra worker has twice the time that the build's own took to start, within these bounds.
	leastPatience, mostPatience = 30 * time.Second, 2 * time.Minute
	// maxTypes is how many workflow types the status lists.
	maxTypes = 20
)

// Runner is the replays of one deployment.
type Runner struct {
	fx    *effects.Effects
	state wire.Replays
}

// Facts is what a replay needs to know of the rest of the deployment.
type Facts struct {
	Rollout int64
	// IsWanted is true while that rollout waits for a replay. The rest is set only then.
	IsWanted bool
	// Current is nil if Tenure does not manage that build.
	Target, Current *wire.Version
	MaxWorkflows    int
}

// Load returns the replays of a state.
func Load(s *wire.State, fx *effects.Effects) *Runner { return &Runner{fx: fx, state: s.Replays} }

// Store writes the replays into a state.
func (r *Runner) Store(s *wire.State) { s.Replays = r.state }

// IsTidying reports whether an extra worker may be left, and no attempt to remove it has failed yet.
func (r *Runner) IsTidying() bool { return len(r.state.Left) > 0 && r.state.Retry.Error == "" }

// Advance starts the job that is due, and drops one that nobody waits for.
func (r *Runner) Advance(f *Facts) {
	s, fx := &r.state, r.fx
	if job := fx.Job(wire.LaneReplay); job != nil && job.Kind == wire.Replay && !r.serves(f) {
		fx.Cancel(wire.LaneReplay)
	}
	switch {
	case fx.Busy(wire.LaneReplay):
	case f.IsWanted:
		r.start(f)
	case len(s.Left) > 0:
		fx.StartAt(s.Retry.Next, wire.LaneReplay, wire.Job{Kind: wire.EndReplay})
	default:
		*s = wire.Replays{}
	}
}

func (r *Runner) serves(f *Facts) bool { return f.IsWanted && f.Rollout == r.state.Rollout }

func (r *Runner) start(f *Facts) {
	s, limit := &r.state, baseTime+time.Duration(f.MaxWorkflows)*timeForEach
	if s.Rollout != f.Rollout {
		s.Rollout, s.Tries, s.Retry = f.Rollout, 0, wire.Backoff{}
	}
	if !r.fx.StartAt(s.Retry.Next, wire.LaneReplay, wire.Job{Kind: wire.Replay, BuildID: f.Target.BuildID, PollFor: limit}) {
		return
	}
	s.Tries, s.Retry.Error, s.Expires = s.Tries+1, "", r.fx.Now.Add(limit+effects.LongestJob)
	r.NoteLeft(f.Target)
	r.NoteLeft(f.Current)
}

// NoteLeft records that an extra worker of a version, which may be nil, could be running.
func (r *Runner) NoteLeft(v *wire.Version) {
	if s := &r.state; v != nil && v.Runs && !slices.Contains(s.Left, wire.Place{Provider: v.Provider, Name: v.Place}) {
		s.Left = append(slices.Clip(s.Left), wire.Place{Provider: v.Provider, Name: v.Place})
	}
}

// Take takes in the end of a job. It returns nil unless that ends a replay which is still wanted.
func (r *Runner) Take(job *wire.Job, result wire.Result, f *Facts) *api.ReplayStatus {
	s, status := &r.state, result.Replayed.Status
	if result.Replayed.IsTidy || job.Kind == wire.EndReplay && r.fx.Reached(s.Expires) {
		s.Left = nil
	}
	if result.Error != "" && (job.Kind == wire.EndReplay || r.serves(f) && s.Tries < maxTries) {
		effects.BackOff(&s.Retry, r.fx.Now, result.Error)
		return nil
	}
	if s.Retry = (wire.Backoff{}); job.Kind == wire.EndReplay || !r.serves(f) {
		return nil
	}
	if result.Error != "" {
		return &api.ReplayStatus{Verdict: api.VerdictNotEnoughEvidence, Message: report.ReplayNotRun(job.BuildID, result.Error)}
	}
	status.Message, status.Types = report.ReplayResult(job.BuildID, status), status.Types[:min(len(status.Types), maxTypes)]
	return &status
}

// BuildOf returns what it takes to start an extra worker of a version, at the given time.
func BuildOf(v *wire.Version, now time.Time) wire.ReplayBuild {
	build := wire.ReplayBuild{Version: wire.RefTo(v.BuildID, v), Patience: min(max(2*now.Sub(v.StageAt), leastPatience), mostPatience), Queues: map[string][]string{}}
	for _, pool := range v.PoolSettings {
		build.Queues[pool.Name] = pool.TaskQueues
	}
	return build
}
