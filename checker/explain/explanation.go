// Package explain says how a history broke a promise: which rule, what the store should
// have answered, and the story that led there. It judges nothing. Package checker calls
// it for each violation that it finds.
package explain

import "github.com/powercut/powercut/histories"

// Position counts a history's events from 1. The header is not an event, so
// event N is line N+1 of `check --dump`. The zero Position means none.
type Position = uint64

// Violation is one broken promise. Its text is safe to print on a terminal,
// and still has to be escaped for HTML or XML.
type Violation struct {
	Rule Rule `json:"rule"`
	// Obj and ID are the object and the first operation that cannot be
	// explained. They are nil where there is none, as in an abort.
	Obj *uint64 `json:"obj,omitempty"`
	ID  *uint64 `json:"id,omitempty"`
	// Position is the event that broke the rule: a completion or an abort, or else
	// a command's state or exit.
	Position Position `json:"position"`
	// Outage is the outage that gets the blame, if one does.
	Outage Position `json:"outage,omitempty"`
	// Cause is one short line, the same for failures that are probably one
	// problem: "lost-write after a power cut", "error: read answered EIO".
	Cause       string      `json:"cause"`
	Explanation Explanation `json:"explanation"`
}

// Explanation tells how a promise was broken. Every list in it is bounded.
// [Violation.Text] renders it.
type Explanation struct {
	// Summary says what happened, in a sentence or two.
	Summary string `json:"summary"`
	// Key is the object's key in the store, unless that is plain from its number.
	Key string `json:"key,omitempty"`
	// Story is the events that matter, in order: the change, what guaranteed it,
	// the outage and the read. It takes a second pass, so only checker.CheckFile has it.
	Story []Step `json:"story,omitempty"`
	// Changes are those whose fate the story follows.
	Changes []Change `json:"-"`
	// FailedSync is a failed sync of the device that the story should tell, or 0.
	FailedSync Position `json:"-"`
	// Returned is the answer of the read that broke the rule, if a read did.
	Returned *Content `json:"returned,omitempty"`
	// Candidates are the answers that would have been legal, the closest first.
	// MoreCandidates counts those that were left out.
	Candidates     []Candidate `json:"candidates,omitempty"`
	MoreCandidates int         `json:"more_candidates,omitempty"`
	// Diagnostics is what the store or the device said at the outage, the error
	// or the abort. It may have many lines.
	Diagnostics string `json:"diagnostics,omitempty"`
	// Crash is set in a command's history. Only Summary and Replay go with it.
	Crash *Crash `json:"-"`
	// Replay is the shell command that runs the history again, if one is known.
	Replay string `json:"replay,omitempty"`
}

// Change names a write, a put or a delete.
type Change struct{ Obj, Seq uint64 }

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
