// Package model is the durability model of one object, as steps that take one
// state to the next. It searches for nothing. docs/model.md states it in prose.
//
// Marks move at completions, but they only matter at an outage or a rollback.
// So an operation carries the times at which it was acknowledged and synced, and
// [Rules.Settle] moves the marks when someone needs them.
package model

import (
	"math"

	"github.com/powercut/powercut/histories"
)

// Position counts a history's events from 1.
type Position = uint64

// Never is a position after every event, and a limit above every seq.
const Never = math.MaxUint64

// Outcome is what the history says about whether an operation took effect.
type Outcome uint8

// The outcomes.
const (
	Open          Outcome = iota // still in flight
	Done                         // it took effect between Call and End
	Indeterminate                // failed or interrupted: it took effect before the next outage, or never
	NoEffect                     // a refused change, or a read without an answer
)

// Op is what one operation, or one outage, means to one object.
type Op struct {
	Kind    histories.Op // 0 for an outage
	Outcome Outcome
	Sync    bool // the change is synced by its own acknowledgement
	Found   bool // the read found the object

	ID uint64
	// Call and End are the invocation, and the completion or the outage that took
	// its place. A stabilize acts at its completion, so both are that.
	Call, End Position

	// Seq is the change's own, or the one that a stabilize or a rollback names.
	Seq uint64
	// Limit is the highest seq that the change may take effect over.
	Limit uint64
	// LastSeq is the last seq that had been invoked on the object at End.
	LastSeq uint64

	// Version and Bitmap are the change's, or those that the read returned.
	Version        uint64
	Bitmap         histories.Bitmap
	Offset, Length uint64
	// Data is what the read returned, unless no version of this object could
	// hold it. Then Garbled has it.
	Data    Content
	Garbled []histories.Run
	// Short is set if the read returned less than one record. Data then names the
	// change only if no other could have written those bytes, and is otherwise empty.
	Short *Short
	// Since is the last outage before a change, if any. A read has it too, if a change
	// since then hides from it all that came before; otherwise it has 0.
	Since Position

	// CoveredBy is the first successful sync that began after the acknowledgement.
	CoveredBy *Moment
	Outage    *Outage

	// Aux is the caller's own note on the operation.
	Aux any
}

// Moment is the completion of a sync that may not have been read yet.
type Moment struct {
	At      Position // Never, until it is known
	Awaited bool     // it may still come
}

// NewMoment returns a moment that is yet to come.
func NewMoment() *Moment { return &Moment{At: Never, Awaited: true} }

// Position returns when the moment came, or Never. A nil Moment never comes.
func (m *Moment) Position() Position {
	if m == nil {
		return Never
	}
	return m.At
}

// Doubt says which marks a failed sync of the device has made worthless at a kill or a restart.
type Doubt struct {
	FailedSync       Position // the last since the last power cut, or 0
	Acked, Recovered bool     // Acked implies Recovered
}

// Depth says how far below the recovered version an outage can cut. Each is at least
// as deep as the one before.
type Depth uint8

// The depths. Those in the middle are of a kill or a restart in [Doubt].
const (
	ToRecovered Depth = iota
	ToAcked           // or to synced, if that is newer
	ToSynced
	ToPowerFloor
)

// Outage is an outage as one object sees it.
type Outage struct {
	Kind  histories.OutageKind
	Depth Depth
	// At, FailedSync and Event are for explanations. FailedSync is that of the [Doubt]
	// before the outage. Event is nil if it says nothing but its kind.
	At, FailedSync Position
	Event          *histories.Event
	// NextSync is the first successful sync before the outage after this one.
	NextSync *Moment
}

// SyncedAt returns when the change became synced, or Never.
func (op *Op) SyncedAt() Position {
	if op.Sync && op.Outcome == Done {
		return op.End
	}
	return op.CoveredBy.Position()
}

// Deadline returns the position by which the operation must have taken effect,
// or Never if it need not.
func (op *Op) Deadline() Position {
	if op.Outcome == Done {
		return op.End
	}
	return Never
}

// Range returns the bytes that a read asks for or a change replaces.
func (op *Op) Range() (from, to uint64) {
	if op.Kind == histories.Write || op.Kind == histories.Read && op.Length > 0 {
		return op.Offset, op.Offset + op.Length
	}
	return 0, Never
}
