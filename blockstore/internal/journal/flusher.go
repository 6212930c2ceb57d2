package journal

import (
	"slices"

	"github.com/powercut/powercut/blockstore/internal/core"
)

// The flusher is a round of compaction: core copies the data, and these methods
// write the slots and trim the ring.

// WriteBases implements [core.Engine].
func (e *Engine) WriteBases(bases []*core.Record, done func()) {
	for _, base := range bases {
		e.slots.set(base)
	}
	e.slots.write(done)
}

// WriteMerges implements [core.Engine]. An object's new slot and the clearing of
// its old one may land in either order: the ring still holds what replaced it.
func (e *Engine) WriteMerges(batch []*core.Merge, done func()) {
	for _, m := range batch {
		for _, dead := range m.Dead {
			if dead.Kind == core.Base {
				e.slots.unset(dead)
			}
		}
		if m.Base != nil {
			e.slots.set(m.Base)
		}
	}
	e.slots.write(done)
}

// Release implements [core.Engine]. The ring frees space only by trimming.
func (e *Engine) Release(*core.Record) {}

// CanTidy implements [core.Engine].
func (e *Engine) CanTidy() bool { return e.trimmable(e.LSN.Completed) > 0 }

// trimmable returns how many of the oldest entries, up to an LSN, are not needed.
func (e *Engine) trimmable(lsn uint64) int {
	settled := e.entries[:lsn-e.start.lsn]
	if n := slices.IndexFunc(settled, entry.needed); n >= 0 {
		return n
	}
	return len(settled)
}

// Tidy implements [core.Engine]: it moves the start of the ring.
func (e *Engine) Tidy(done func()) {
	n := e.trimmable(e.LSN.Fsynced)
	if n == 0 {
		done()
		return
	}
	start := e.head
	if n < len(e.entries) {
		start = e.entries[n].at
	}
	// If the space were reused before the new start is durable, replay would
	// begin at an overwritten entry and find none of those after it.
	e.saveStart(start, func() {
		e.start, e.entries = start, slices.Delete(e.entries, 0, n)
		done()
	})
}

// saveStart makes a superblock durable. Its extent covers every slot written so
// far; a slot beyond it belongs to a Big that is still in the ring.
func (e *Engine) saveStart(start cursor, done func()) {
	e.SaveSuperblock(core.Superblock{
		Fsynced:     e.LSN.Fsynced,
		Extent:      uint64(e.slots.extent()),
		Epoch:       e.epoch,
		StartSector: uint64(start.position % e.Log.Len),
		StartLSN:    start.lsn,
		StartCRC:    uint64(start.crc),
	}, done)
}
