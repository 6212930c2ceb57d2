// Package drive runs one seed: it takes the workload's steps to a store, and
// writes down what was asked and what was answered. It never judges an answer.
// What it remembers of each object serves only to keep its own requests valid.
package drive

import (
	"time"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// Machine is a store on its simulated device. All its methods are called from
// one goroutine, and it calls its [Observer] only from inside them.
type Machine interface {
	// Boot begins to open the store. It ends in Observer.Opened or an abort.
	Boot()
	// Submit begins an operation. It ends in Observer.Complete, an abort or an outage.
	Submit(*Request)
	// Shutdown begins a clean close. It ends in Observer.Closed or an abort.
	Shutdown()
	// Step lets one event happen. It reports false if none can.
	Step() bool
	// Sleep waits at most that much real time for the store to do something unasked, and
	// reports whether it did. Where time is virtual it reports false at once.
	Sleep(time.Duration) bool
	// Outage ends an incarnation of the store. Nothing more is heard from it.
	Outage(histories.OutageKind, workload.Cut) Losses

	// Inject makes the next device call of that kind fail; Heal calls that off.
	Inject(workload.Faults)
	Heal()

	// Background reports whether the store is doing work of its own.
	Background() bool
	// Diagnostics is what the store says of its state, if anything.
	Diagnostics() string
	// Now is the virtual time, or 0 where there is none.
	Now() time.Duration
	// DeviceCalls counts the disk requests or filesystem calls so far.
	DeviceCalls() uint64

	// Close frees what the machine holds. Its error, if any, means that the
	// machine itself broke, and the run is worthless.
	Close() error
}

// Observer hears what a [Machine] sees.
type Observer interface {
	Opened()
	Closed()
	Complete(*Request, Answer)
	Fault(histories.FailedCall)
	// Unmodelled reports a call that the device refuses only because it is simulated.
	Unmodelled(call string)
	Abort(reason histories.AbortReason, detail string)
	// Faltered reports that since an injected error the store has been so slow to fail
	// that it had better be started again.
	Faltered()
	// Stalled reports that the store owes an answer and has done nothing for too
	// long. How says so, as in "within 10s"; state is for the report.
	Stalled(how, state string)
	// Broke reports a failure of the machine, rather than of the store.
	Broke(error)
}

// Request is an operation in flight.
type Request struct {
	histories.Event // the invocation

	covers []histories.Entry // for a sync, the writes that it makes stabilizable
}

// Answer is a store's answer. Its Data need only last through Observer.Complete.
type Answer struct {
	Status  histories.Status
	Detail  string
	Data    []byte
	Version uint64
	Bitmap  histories.Bitmap
}

// Losses is what a power cut took.
type Losses struct {
	Facts   []histories.Loss
	Indexes []int // of each, for [workload.Cut.Spare]
	// Remounted says that a milder outage has cost the page cache, and so counts as a power cut.
	Remounted bool
}

// Add appends a loss.
func (l *Losses) Add(index int, fact histories.Loss) {
	l.Facts, l.Indexes = append(l.Facts, fact), append(l.Indexes, index)
}
