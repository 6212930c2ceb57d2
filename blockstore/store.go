// Package blockstore is a crash-safe store of versioned, fixed-size objects on
// a block device, with two engines behind one asynchronous API.
package blockstore

import (
	"errors"

	"github.com/powercut/powercut/fakedev/device"
)

// Events are a store's callbacks. Both are required, and neither runs inside [Open].
type Events struct {
	// Ready runs once, when recovery has ended or failed.
	Ready func(error)
	// Failed runs at most once, after Ready(nil), when a write, an fsync or
	// background work fails. The store then submits and answers nothing more.
	Failed func(error)
}

// Stats counts what one opening of a store has done.
type Stats struct {
	Wraps       int // times that the journal came round to its first sector
	Compactions int // rounds of the flusher or of compaction
	Refusals    int // changes answered with EAGAIN
	Intents     int // writes that the heap engine made in place
}

// Store is an open store. It runs on the device's event loop, and is not safe
// for concurrent use. It needs no closing: drop it at an outage, or once the
// device is idle.
type Store struct{}

// Open starts to recover the store on dev, or to format dev if it is blank. It
// returns an error only for a wrong configuration. Without a volatile cache,
// every change is synced when it is acknowledged.
func Open(queue device.Queue, dev device.Info, config Config, events Events) (*Store, error) {
	return nil, errors.ErrUnsupported
}

// Submit starts an operation, once the store is ready. Changes, stabilizes and
// rollbacks of one object take effect in the order of submission.
func (s *Store) Submit(op *Op) {}

// Compacting reports whether background work is in flight.
func (s *Store) Compacting() bool { return false }

// Stats returns the counters.
func (s *Store) Stats() Stats { return Stats{} }

// Diagnostics describes the engine's state in one line, at any time.
func (s *Store) Diagnostics() string { return "" }
