// Package histories defines what a crash test observed: a header, then events
// in real-time order. A history holds what was asked and what was answered,
// never what was expected, so a changed model can judge an old file.
//
// docs/format.md describes the events and both encodings.
package histories

import "slices"

// Type says what an [Event] reports.
type Type uint8

// The types of event. The zero Type is invalid.
const (
	Invoke Type = iota + 1
	Complete
	Outage
	Fault
	Abort
	End
	// Unmodelled says that the store made a call, named in Detail, which the simulated
	// device could not model. It excuses nothing, but a later failure proves nothing either.
	Unmodelled

	// The events of a command's history: see [Observation].
	Began    // a run of the command
	Called   // a call that changed or synced something, or that failed by injection
	Printed  // output of the run, in Detail
	Exited   // how the run ended, in Status
	Held     // what a file held in the run without faults
	State    // what an outage left, in Lost, and what verification returned, in Status and Detail
	Coverage // what was left untried
)

// OutageKind says how much of the machine went down.
type OutageKind uint8

// The kinds of outage. The zero OutageKind is invalid.
const (
	Power   OutageKind = iota + 1 // the machine lost power
	Kill                          // the process died and the machine stayed up
	Restart                       // the store was closed and opened again
)

// AbortReason says why a store could not go on.
type AbortReason uint8

// The reasons for an abort. The zero AbortReason is invalid.
const (
	Died         AbortReason = iota + 1 // a panic, a fatal error or an exit
	NoStart                             // opening or recovery failed
	Hang                                // operations did not complete
	NotIdle                             // the disk stayed busy before a clean restart
	DeviceMisuse                        // a request broke the device's rules
	Unavailable                         // left idle, the store still took no change, or no sync
)

// Status is a completion's outcome: [OK] or the name of an error.
type Status string

// The statuses to which the model gives a meaning. Any other is an error.
const (
	OK       Status = "ok"
	NotFound Status = "ENOENT" // a read found no object
	Refused  Status = "EAGAIN" // a change had no effect
)

// Bitmap is the opaque bytes (not their hex form) that travel with a version.
// It is empty where the store has none.
type Bitmap string

// Entry names one version in a stabilize or a rollback.
type Entry struct {
	Obj, Seq, Version uint64
}

// Run is a stretch of the bytes that a read returned. With Raw set it is those
// bytes, and Length is their count. Otherwise it is Length bytes of zeros when
// Seq is 0, or else of that change's records, the first of them naming Offset.
// From format 2 on, the last run of a read may end inside a record.
type Run struct {
	Length                    uint64
	Seq, Version, Obj, Offset uint64
	Raw                       []byte
}

// Event is one observation. Fields that its Type does not use are zero.
type Event struct {
	Type   Type
	Op     Op          // Invoke
	Kind   OutageKind  // Outage
	Reason AbortReason // Abort
	Sync   bool        // a change that asks to be synced before its answer

	Time uint64 // nanoseconds from the start, for display only
	ID   uint64 // Invoke and Complete

	Obj, Seq uint64
	Version  uint64 // of a change, or of what a read returned; 0 if the store has none
	// Offset and Length are both 0 in a read of the whole object.
	Offset, Length uint64
	Bitmap         Bitmap // of a change, or of what a read returned
	Entries        []Entry

	Status Status // Complete
	Data   []Run  // the completion of a read
	Detail string // free text from the store or the device

	// From format 2 on, a device's account is typed. [Event.Account] words it.
	Failed   *FailedCall // Fault
	Lost     []Loss      // Outage
	MoreLost uint64      // losses before those in Lost, left out to keep to [MaxLosses]

	Seen *Observation // Called, Held, State and Coverage
}

// IsOddPut reports whether the event puts a value that is empty or ends inside a
// record. Format 1 has none.
func (e *Event) IsOddPut() bool { return e.Op == Put && (e.Length == 0 || e.Length%RecordSize != 0) }

// Named yields each object that an invocation names, with the seq and the version that it
// gives there. It yields nothing for any other event.
func (e *Event) Named(yield func(Entry) bool) {
	switch e.Op.Shape() {
	case Change, Query:
		yield(Entry{e.Obj, e.Seq, e.Version})
	case Settlement:
		slices.Values(e.Entries)(yield)
	case Barrier:
	}
}
