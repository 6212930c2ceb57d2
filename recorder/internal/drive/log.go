package drive

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/powercut/powercut/histories"
)

// Sink takes a run's events.
type Sink interface {
	Write(*histories.Event) error
}

// log is the way to the sink. The watchdog shares it with the driver, so that it
// can end a history whose store never gives control back.
type log struct {
	beats atomic.Uint64 // grows while the driver makes progress
	done  atomic.Bool   // nothing more is written

	mu   sync.Mutex
	sink Sink
	open []*histories.Event // invocations in flight; only the driver changes it
	err  error
}

func (l *log) beat()         { l.beats.Add(1) }
func (l *log) stopped() bool { return l.done.Load() }
func (l *log) inFlight() int { return len(l.open) }

func (l *log) isOpen(id uint64) bool {
	return slices.ContainsFunc(l.open, func(open *histories.Event) bool { return open.ID == id })
}

func (l *log) record(e *histories.Event) {
	l.beat()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch e.Type {
	case histories.Invoke:
		l.open = append(l.open, e)
	case histories.Complete:
		l.open = slices.DeleteFunc(l.open, func(open *histories.Event) bool { return open.ID == e.ID })
	case histories.Outage:
		l.open = nil
	case histories.Fault, histories.Abort, histories.End, histories.Unmodelled,
		histories.Began, histories.Called, histories.Printed, histories.Exited, histories.Held, histories.State, histories.Coverage:
	}
	l.write(e)
}

func (l *log) write(e *histories.Event) {
	if l.stopped() {
		return
	}
	if l.err = l.sink.Write(e); l.err != nil {
		l.done.Store(true)
	}
}

// stop gives the run up, leaving its history without an end.
func (l *log) stop(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.done.Swap(true) {
		l.err = err
	}
}

// end closes the history with the given events and an end, and returns the first
// error that it met.
func (l *log) end(last ...histories.Event) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range append(last, histories.Event{Type: histories.End}) {
		l.write(&e)
	}
	l.done.Store(true)
	return l.err
}

// stuck lists the operations in flight.
func (l *log) stuck() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var list []string
	for _, e := range l.open {
		list = append(list, "stuck: "+e.String())
	}
	return lines(list...)
}
