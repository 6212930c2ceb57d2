package checker

import "github.com/powercut/powercut/histories"

// Explanation tells how a promise was broken. Every list in it is bounded.
// [Violation.Text] renders it.
type Explanation struct {
	// Summary says what happened, in a sentence or two.
	Summary string `json:"summary"`
	// Key is the object's key in the store, unless that is plain from its number.
	Key string `json:"key,omitempty"`
	// Story is the events that matter, in order: the change, what guaranteed it,
	// the outage and the read. It takes a second pass, so only [CheckFile] has it.
	Story []Step `json:"story,omitempty"`
	// Returned is the answer of the read that broke the rule, if a read did.
	Returned *Content `json:"returned,omitempty"`
	// Candidates are the answers that would have been legal, the closest first.
	// MoreCandidates counts those that were left out.
	Candidates     []Candidate `json:"candidates,omitempty"`
	MoreCandidates int         `json:"more_candidates,omitempty"`
	// Diagnostics is what the store or the device said at the outage, the error
	// or the abort. It may have many lines.
	Diagnostics string `json:"diagnostics,omitempty"`
	// Replay is the shell command that runs the history again, if one is known.
	Replay string `json:"replay,omitempty"`
}

// Step is one line of a story.
type Step struct {
	Position Position `json:"position"`
	Text     string   `json:"text"`
}

// Content is an object's state over the range of one read.
type Content struct {
	Absent  bool   `json:"absent,omitempty"`
	Version uint64 `json:"version,omitempty"`
	Bitmap  string `json:"bitmap,omitempty"` // in hex
	// Runs are the bytes from Offset on, with neighbouring runs merged.
	Offset uint64          `json:"offset,omitempty"`
	Runs   []histories.Run `json:"runs,omitempty"`
}

// Candidate is one version that a read was allowed to return.
type Candidate struct {
	// Label names it: "seq 7 (version 3)", "absent".
	Label string `json:"label"`
	// Seq is the change that made it, and 0 for the object's initial absence.
	Seq     uint64  `json:"seq"`
	Content Content `json:"content"`
	// Differences are the first stretches in which the returned bytes differ.
	// DifferingBytes covers all of them.
	Differences    []Difference `json:"differences,omitempty"`
	DifferingBytes uint64       `json:"differing_bytes,omitempty"`
}

// Difference is a stretch of an object in which one author's bytes stand in the
// place of another's. A run of Length 0 means that the data had ended,
// and a raw one keeps only its first record's worth of bytes.
type Difference struct {
	Offset uint64        `json:"offset"`
	Length uint64        `json:"length"`
	Want   histories.Run `json:"want"`
	Got    histories.Run `json:"got"`
}
