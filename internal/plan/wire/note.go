package wire

import (
	"encoding/json"
)

// NoteKey is the key of the [Note] in the metadata of a version in Temporal.
const NoteKey = "tenure.builds"

// Note is what a workflow leaves in Temporal for one that follows it after a cancellation or a
// termination. It is what neither routing nor the providers could tell that one.
type Note struct {
	// Serial tells which of the notes on a deployment's versions is the latest.
	Serial int64 `json:"serial"`
	// Good are the builds that can be gone back to, newest first.
	Good   []GoodBuild `json:"good,omitempty"`
	Marks  []Mark      `json:"marks,omitempty"`
	Places []Place     `json:"places,omitempty"`
	Freeze Freeze      `json:"freeze,omitzero"`
}

// GoodBuild is a build that came through its bake.
type GoodBuild struct {
	BuildID  string `json:"buildId"`
	Provider string `json:"provider"`
	Place    string `json:"place,omitempty"`
	// Existing is not stored in Temporal. It is what the provider has of the build when the note is read.
	Existing *Existing `json:"existing,omitempty"`
}

// Digest sums up what the note says.
func (n Note) Digest() string {
	n.Serial = 0
	encoded, _ := json.Marshal(n) //workflowcheck:ignore It has no map, and nothing that JSON cannot hold.
	return Digest(encoded)
}

// NoteRequest asks a look to write a note on a version.
type NoteRequest struct {
	Note Note   `json:"note"`
	On   string `json:"on"`
}

// Noted is the last note that a probe was to write.
type Noted struct {
	Digest string `json:"digest"`
	On     string `json:"on"`
	// Failed is true if the write did not land. Each later probe tries it again.
	Failed bool `json:"failed,omitempty"`
}

// NoteResult is what a look did about the note.
type NoteResult struct {
	Error string `json:"error,omitempty"`
	// Found is set if the note was looked for. It is empty if there is none.
	Found   *Note  `json:"found,omitempty"`
	Written *Noted `json:"written,omitempty"`
}
