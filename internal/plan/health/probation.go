package health

import (
	"time"

	"github.com/tenure/tenure/internal/plan/report"
	"github.com/tenure/tenure/internal/plan/wire"
)

// A probation goes on judging the workflow types that the target had not proven when its rollout
// ended. It sets no timer but the one for its end: a probe or the watcher says when there is news.

// IsOnProbation reports whether the target's rollout has ended well once, and some of its types are still judged.
func (j *Judge) IsOnProbation() bool { return !j.state.ProbationUntil.IsZero() }

// BeginProbation is for a rollout that has just ended well. baseline is the build that it took the traffic from.
func (j *Judge) BeginProbation(length time.Duration, target, baseline string) {
	h := &j.state
	if h.ProbationUntil = (time.Time{}); length == 0 || h.Proof.IsWhole() {
		return
	}
	h.Baseline, h.ProbationUntil, h.Outdated = baseline, j.fx.Now.Add(length), h.LookedAt.IsZero()
	h.ProbationSince, h.Seen = j.fx.Now, noNews()
	j.fx.Log.Add(report.ProbationBegins(target, h.Proof, h.ProbationUntil, j.fx.Now))
}

// noNews is the digest of a survey that proves nothing more, and finds nothing wrong.
func noNews() string { return Digest(&wire.HealthRequest{}, &wire.Evidence{}) }

// EndProbation stops judging a target that has no traffic, or whose spec no longer asks for it.
func (j *Judge) EndProbation() {
	h := &j.state
	h.ProbationUntil, h.ProbationSince, h.Seen, h.Outdated, h.Doubt, h.Outage = time.Time{}, time.Time{}, "", false, nil, nil
}

// TakeDigest takes in what a probe has found of the types on probation.
func (j *Judge) TakeDigest(digest string) {
	if j.IsOnProbation() && digest != "" && digest != j.state.Seen {
		j.state.Outdated = true
	}
}

// Refresh has the types on probation looked at, since their counts in the status are otherwise only as new as the last news.
func (j *Judge) Refresh() { j.state.Outdated = j.IsOnProbation() }

// Stay notes that the traffic stays on a target which has failed on probation, and why.
func (j *Judge) Stay(why string) {
	d := *j.state.Doubt
	d.Stays = why
	j.state.Doubt, j.state.Outdated = &d, true
	j.failTypesOf(&d)
}

// watchProbation ends the probation when its time is up. A fault that was found during it lasts until it has passed.
func (j *Judge) watchProbation(f *Facts) (wantsLook bool) {
	h := &j.state
	if h.Doubt == nil {
		h.ProbationUntil = h.ProbationSince.Add(f.Probation)
		if j.fx.WakeAt(h.ProbationUntil); j.fx.Reached(h.ProbationUntil) {
			j.EndProbation()
			j.fx.Cancel(wire.LaneHealth)
			j.fx.Log.Add(report.ProbationEnds(f.Target.BuildID, h.Proof))
			return false
		}
	}
	return h.Outdated || h.LookedAt.IsZero() || h.Doubt == nil && len(h.Worse) > 0 || h.Doubt != nil && h.Doubt.Stays == ""
}

// endProbationIfProven is called after a look that left no doubt.
func (j *Judge) endProbationIfProven(f *Facts) {
	if h := &j.state; j.IsOnProbation() && h.Proof.IsWhole() && h.Doubt == nil {
		j.EndProbation()
		j.fx.Log.Add(report.ProbationEnds(f.Target.BuildID, h.Proof))
	}
}
