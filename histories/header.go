package histories

import "encoding/json"

// Format is the newest version of the history format. This package reads and
// writes every version up to it.
const Format = 2

// Commit says when an acknowledged change counts as synced.
type Commit uint8

// The commit modes. The zero Commit is invalid.
const (
	CommitImmediate Commit = iota + 1 // at its acknowledgement
	CommitSync                        // once a sync covers it
)

// WriteStyle says when a synced write counts as durable.
type WriteStyle uint8

// The write styles. The zero WriteStyle is invalid.
const (
	Instant  WriteStyle = iota + 1 // at once
	TwoPhase                       // once it is stabilized
)

// Mark names a point in an object's chain of versions.
type Mark uint8

// The marks that can be an outage's floor. The zero Mark means the model's own.
const (
	Durable Mark = iota + 1
	Synced
	Acked
)

// Floors replaces the oldest version that each kind of outage may leave.
type Floors struct {
	Power   Mark `json:"power,omitzero"`
	Kill    Mark `json:"kill,omitzero"`
	Restart Mark `json:"restart,omitzero"`
}

// Header opens a history with what the store promises.
type Header struct {
	// Format is the version that the history keeps to. For a writer, 0 is the newest.
	Format     int
	Commit     Commit
	Writes     WriteStyle
	ObjectSize uint64 // in bytes; needed where Write is used
	Floors     Floors
	// Run is free-form JSON that is never judged: all that a replay needs.
	// Reports show the part of it that [Origin] names.
	Run json.RawMessage
}

// Origin is the part of a header's run that reports show. Any of it may be missing.
type Origin struct {
	Store  string  `json:"store,omitempty"`
	Config string  `json:"config,omitempty"` // such as "17: journal, two-phase, sync, csum 16384"
	Seed   *uint64 `json:"seed,omitempty"`
	Build  string  `json:"build,omitempty"`
	// Naming gives the keys that the objects had in the store.
	Naming Naming `json:"naming,omitzero"`
	// Replay is the command, a word an element, that runs the history again once
	// the history's path is put in the place of [PathWord] within its words.
	Replay []string `json:"replay,omitempty"`
}

// PathWord stands for the history's own path in [Origin.Replay].
const PathWord = "{history}"
