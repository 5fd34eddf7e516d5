// Package builds remembers what outlives a version: which builds were current, so that a
// rollback can name them, and which are marked as bad, so that nothing brings them back by accident.
package builds

import (
	"slices"

	"github.com/tenure/tenure/internal/plan/wire"
)

const (
	maxMarks     = 100
	maxRollbacks = 10
)

// History is what is remembered of the builds.
type History struct{ state wire.Builds }

// Load returns the history of a state.
func Load(s *wire.State) *History { return &History{state: s.Builds} }

// Store writes the history into a state.
func (h *History) Store(s *wire.State) { s.Builds = h.state }

// Past returns the builds that were current, newest first, the present one too. The caller must not change it.
func (h *History) Past() []string { return h.state.Past }

// WasCurrent reports whether the build is among those.
func (h *History) WasCurrent(buildID string) bool { return slices.Contains(h.state.Past, buildID) }

// NoteCurrent puts a build at the head of those that were current. keep is the spec's retire.keep.
func (h *History) NoteCurrent(buildID string, keep int) {
	if slices.Index(h.state.Past, buildID) != 0 {
		past := append([]string{buildID}, without(h.state.Past, buildID)...)
		h.state.Past = past[:min(len(past), 1+max(maxRollbacks, keep))]
	}
}

// Forget takes a build out of those that were current.
func (h *History) Forget(buildID string) { h.state.Past = without(h.state.Past, buildID) }

// Candidates returns the builds that a rollback from the target can go to, newest first.
func (h *History) Candidates(target string) []string {
	return slices.DeleteFunc(without(h.state.Past, target), h.IsMarked)
}

// WayBack returns the build that a rollback goes to if it names none, or "". It passes over
// one whose bake was cut short, unless that has the traffic now or there is no other.
func (h *History) WayBack(target, current string) string {
	candidates := h.Candidates(target)
	if len(candidates) == 0 {
		return ""
	}
	return candidates[max(0, slices.IndexFunc(candidates, func(id string) bool { return id == current || h.state.IsGood(id) }))]
}

// NoteUnproven keeps a build from being a baseline or a fallback until it has come through its bake. It forgets
// those that could be neither. The current build could, even if it is an earlier workflow's and so not among the past ones.
func (h *History) NoteUnproven(buildID, current string) {
	if !slices.Contains(h.state.Unproven, buildID) {
		isOut := func(id string) bool { return id != current && !h.WasCurrent(id) }
		h.state.Unproven = append(slices.DeleteFunc(slices.Clone(h.state.Unproven), isOut), buildID)
	}
}

// NoteProven ends that.
func (h *History) NoteProven(buildID string) {
	if slices.Contains(h.state.Unproven, buildID) {
		h.state.Unproven = slices.Clip(without(h.state.Unproven, buildID))
	}
	if h.state.Stayed.BuildID == buildID {
		h.state.Stayed = wire.Stayed{}
	}
}

// LastGood returns the given build if it is good, and else the newest good one that was current and is not the target.
// If there is none, the given one has to do.
func (h *History) LastGood(buildID, target string) string {
	if i := slices.IndexFunc(h.state.Past, func(id string) bool { return id != target && h.state.IsGood(id) }); i >= 0 && !h.state.IsGood(buildID) {
		return h.state.Past[i]
	}
	return buildID
}

// MarkOf returns why the build is marked, or "" if it is not.
func (h *History) MarkOf(buildID string) string { return h.state.MarkOf(buildID) }

// IsMarked reports whether the build may not be rolled out until a person retries it.
func (h *History) IsMarked(buildID string) bool { return h.MarkOf(buildID) != "" }

// Mark marks a build as bad. A build keeps the first reason that it was given.
func (h *History) Mark(buildID, why string) {
	if buildID != "" && !h.IsMarked(buildID) {
		marks := append(slices.Clip(h.state.Marks), wire.Mark{BuildID: buildID, Why: why})
		h.state.Marks = marks[max(0, len(marks)-maxMarks):]
	}
}

// Unmark lets a build be rolled out again.
func (h *History) Unmark(buildID string) {
	h.state.Marks = slices.DeleteFunc(slices.Clone(h.state.Marks), func(m wire.Mark) bool { return m.BuildID == buildID })
}

func without(buildIDs []string, buildID string) []string {
	return slices.DeleteFunc(slices.Clone(buildIDs), func(id string) bool { return id == buildID })
}
