package report

import (
	"fmt"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/plan/wire"
	"github.com/tenure/tenure/internal/words"
)

// Replaying shows the wait for a replay.
func Replaying(target string) Headline {
	return headline(api.PhaseVerifying, api.ReasonReplay, "replaying the histories of open workflows on %s, before it gets traffic", target)
}

// ReplayResult says what a replay on a build showed, and of how many workflows.
func ReplayResult(build string, s api.ReplayStatus) string {
	open := words.Count(s.Open, "open workflow")
	var parts []string
	switch {
	case s.Open == 0:
		return build + " inherits no open workflow"
	case s.Broken > 0:
		parts = append(parts, fmt.Sprintf("%s would break %d of the %d that were replayed, out of %s: %s", build, s.Broken, s.Replayed(), open, ReplayBreak(s.Breaks[0])))
	case s.Replayed() == 0 && len(s.Gaps) > 0:
		return Clip(fmt.Sprintf("%s was not checked against its %s: %s", build, open, s.Gaps[0].Why))
	default:
		parts = append(parts, fmt.Sprintf("%s replays %d of %s", build, s.Passed, open))
	}
	if left := s.Open - int64(s.Replayed()+s.NotChecked); left > 0 && s.Broken == 0 {
		parts = append(parts, fmt.Sprintf("the limit left %d out", left))
	}
	if len(s.EarlierBreaks) > 0 {
		parts = append(parts, fmt.Sprintf("%d did not replay before this build either, such as %q", s.BrokenBefore, s.EarlierBreaks[0].WorkflowID))
	}
	for _, gap := range s.Gaps {
		parts = append(parts, ReplayGap(gap))
	}
	return Clip(strings.Join(parts, "; "))
}

// ReplayGap says why some workflows were not checked.
func ReplayGap(gap api.ReplayGap) string {
	return fmt.Sprintf("%d could not be checked, such as %q: %s", gap.Workflows, gap.Example, gap.Why)
}

// ReplayBreak says where and how a workflow does not replay.
func ReplayBreak(b api.ReplayBreak) string {
	return fmt.Sprintf("workflow %q of type %s %s", b.WorkflowID, words.Legible(b.Type), howItBreaks(b))
}

func howItBreaks(b api.ReplayBreak) string {
	if b.Event == 0 {
		return "does not replay: " + words.Legible(b.Message)
	}
	return fmt.Sprintf("does not replay at event %d (%s): %s", b.Event, b.EventType, words.Legible(b.Message))
}

// LeftAlone is a rescue's message for a workflow that its destination cannot replay.
func LeftAlone(to string, b api.ReplayBreak) string {
	return fmt.Sprintf("it was not moved, since on %s it %s", to, howItBreaks(b))
}

// MovesUnreplayed is the line for a rescue that cannot replay first.
func MovesUnreplayed(r *wire.Rescue) api.Event {
	return event(api.EventWarning, r.From, "the rescue moves workflows to %s without replaying them first, and puts back any that break there: %s", r.To, r.NoReplay)
}

// ReplayNotRun says that every attempt at a replay has failed.
func ReplayNotRun(build, cause string) string {
	return Clip(fmt.Sprintf("%s was not checked against the open workflows: %s", build, cause))
}

// ReplayEnded is the line for a replay that lets the rollout go on.
func ReplayEnded(target string, s api.ReplayStatus) api.Event {
	if s.Verdict == api.VerdictPass {
		return event(api.EventHealth, target, "%s", s.Message)
	}
	return event(api.EventWarning, target, "%s", s.Message)
}

// ReplayFailed is the failure of a build that would break workflows.
func ReplayFailed(s api.ReplayStatus) wire.Failure {
	return failure(api.ReasonReplayFailed, "%s. Fix the code, guard the change with your SDK's patching, or let those workflows close first", s.Message)
}

// NoReplayer says why a build's workers cannot be replayed on.
func NoReplayer(provider string) string {
	if provider == "" {
		return "Tenure does not run its workers: run `tenure replay` where you build them"
	}
	return fmt.Sprintf("the provider %s cannot start an extra worker: run `tenure replay` where you build it", provider)
}
