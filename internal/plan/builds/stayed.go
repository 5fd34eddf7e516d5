package builds

import (
	"slices"

	"github.com/tenure/tenure/internal/plan/wire"
)

// A build that failed on probation is no baseline. But if it kept its traffic, the reason for that outlasts it:
// the builds after it are compared with the last good one, and fall back no further than to the one that stayed.

// NoteStayed records such a build.
func (h *History) NoteStayed(buildID string, fault wire.Fault) {
	h.state.Stayed = wire.Stayed{BuildID: buildID, Fault: fault}
}

// Stayed returns the last build that stayed, or "".
func (h *History) Stayed() string { return h.state.Stayed.BuildID }

// FaultOf returns the fault with which a build stayed, or nil if it did not.
func (h *History) FaultOf(buildID string) *wire.Fault {
	if buildID == "" || h.state.Stayed.BuildID != buildID {
		return nil
	}
	return new(h.state.Stayed.Fault)
}

// StayedSince returns the unmarked build that stayed after the given one was last current, or "".
func (h *History) StayedSince(buildID string) string {
	stayed := h.state.Stayed.BuildID
	if i := slices.Index(h.state.Past, stayed); i < 0 || i >= slices.Index(h.state.Past, buildID) || h.IsMarked(stayed) {
		return ""
	}
	return stayed
}

// Fallback returns the build that gets the traffic if the target fails, given the one that had it before.
func (h *History) Fallback(previous, target string) string {
	good := h.LastGood(previous, target)
	if stayed := h.StayedSince(good); stayed != "" && (stayed != target || stayed == previous) {
		return stayed
	}
	return good
}
