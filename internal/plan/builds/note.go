package builds

import (
	"slices"

	"github.com/tenure/tenure/internal/plan/wire"
)

// ExpectNote is for a deployment that an earlier workflow may have managed.
func (h *History) ExpectNote() { h.state.Unread = true }

// AwaitsNote reports whether that workflow's note has yet to be looked for.
func (h *History) AwaitsNote() bool { return h.state.Unread }

// TakeNote takes in what an earlier workflow knew. good are those of its good builds that this one can go back to.
// The current build is unproven unless the note has it among the good ones.
func (h *History) TakeNote(note *wire.Note, good []string, current string) {
	h.state.Unread, h.state.Places = false, note.Places
	for _, buildID := range good {
		if !h.WasCurrent(buildID) {
			h.state.Past = append(slices.Clip(h.state.Past), buildID)
		}
	}
	for _, mark := range note.Marks {
		h.Mark(mark.BuildID, mark.Why)
	}
	if len(good) > 0 && current != "" && !slices.ContainsFunc(note.Good, func(b wire.GoodBuild) bool { return b.BuildID == current }) {
		h.NoteUnproven(current, current)
	}
}

// NoteSearched forgets a place of an earlier workflow's, since the versions now know of all that is in it.
func (h *History) NoteSearched(place wire.Place) {
	if slices.Contains(h.state.Places, place) {
		h.state.Places = slices.DeleteFunc(slices.Clone(h.state.Places), func(p wire.Place) bool { return p == place })
	}
}

// NoteWritten takes in a probe's attempt to write the note, and reports whether it is the first in a row to fail.
func (h *History) NoteWritten(noted wire.Noted) (beganToFail bool) {
	beganToFail = noted.Failed && !h.state.Noted.Failed
	h.state.Noted = noted
	return beganToFail
}
