// Package blockstore is a crash-safe store of versioned, fixed-size objects on
// a block device, with two engines behind one asynchronous API.
//
// A version is acknowledged, then synced, then stable. A synced version survives
// any outage, and a stable one cannot be rolled back. Of the changes to an object
// that were not synced, an outage keeps some prefix. Recovery makes what it found,
// and what it dropped, durable before the store is ready.
//
// docs/engines.md describes the engines.
package blockstore

import (
	"errors"
	"fmt"

	"github.com/powercut/powercut/blockstore/internal/core"
	"github.com/powercut/powercut/blockstore/internal/heap"
	"github.com/powercut/powercut/blockstore/internal/journal"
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
// for concurrent use. There is no clean shutdown: what was synced is safe.
type Store struct {
	state    *core.State
	events   Events
	ready    bool
	refusals int

	lanes    map[uint64][]*task // each object's tasks, of which only the first may run
	runnable []*task            // first in all their lanes, and not started
	starved  []*task            // changes that wait for room, in order
	running  int                // tasks that are started and not starved
	pumping  bool
}

// Open starts to recover the store on dev, or to format dev if it is blank. It
// returns an error only for a wrong configuration. Without a volatile cache,
// every change is synced when it is acknowledged.
func Open(queue device.Queue, dev device.Info, config Config, events Events) (*Store, error) {
	if err := config.check(dev.Size); err != nil {
		return nil, err
	}
	if events.Ready == nil || events.Failed == nil {
		return nil, invalidf("both Ready and Failed must be set")
	}
	s := &Store{events: events, lanes: map[uint64][]*task{}}
	s.state = core.NewState(config.geometry(), core.NewDisk(queue, dev, s.stopped))
	if config.Engine == Heap {
		s.state.Engine = heap.New(s.state)
	} else {
		s.state.Engine = journal.New(s.state)
	}
	s.state.Recover(func() {
		s.ready = true
		events.Ready(nil)
	})
	return s, nil
}

func (s *Store) stopped(err error) {
	if s.ready {
		s.events.Failed(classify(err))
	} else {
		s.events.Ready(classify(err))
	}
}

// classify gives an engine's or the device's error its [Errno].
func classify(err error) error {
	class := EIO
	switch {
	case err == nil:
		return nil
	case errors.Is(err, core.ErrChecksum):
		class = EDOM
	case errors.Is(err, core.ErrDamaged):
		class = EUCLEAN
	case errors.Is(err, core.ErrMismatch):
		class = EINVAL
	}
	return fmt.Errorf("%w: %w", class, err)
}

// Submit starts an operation, once the store is ready. Changes, stabilizes and
// rollbacks of one object take effect in the order of submission.
func (s *Store) Submit(op *Op) {
	if s.state.Disk.Stopped() {
		return
	}
	if err := s.checkRequest(op); err != nil {
		op.Done(err)
		return
	}
	switch op.Kind {
	case Read:
		s.read(op)
	case List:
		s.list(op)
	case Sync:
		s.state.LSN.Sync(func() { op.Done(nil) })
	default:
		s.enqueue(op)
	}
}

// Close hands the store's memory on to the next store. It is optional, and right
// only once the device is idle or an outage has dropped its requests, and never
// inside one of the store's callbacks. It writes nothing and returns nil.
func (s *Store) Close() error {
	s.state.Disk.Close()
	return nil
}

// Compacting reports whether background work is in flight.
func (s *Store) Compacting() bool { return s.state.Compacting() }

// Stats returns the counters.
func (s *Store) Stats() Stats {
	counts := s.state.Stats
	return Stats{Wraps: counts.Wraps, Compactions: counts.Compactions, Refusals: s.refusals, Intents: counts.Intents}
}

// Diagnostics describes the engine's state in one line, at any time.
func (s *Store) Diagnostics() string { return s.state.Describe() }
