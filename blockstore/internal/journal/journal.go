// Package journal is the journal engine (metadata format 2).
//
// Every change is an entry in a ring, the log area. The metadata area has one
// fixed slot for each data block, which the flusher fills with the block's Base
// record. The superblock says where in the ring replay starts.
package journal

import (
	"fmt"
	"slices"

	"github.com/powercut/powercut/blockstore/internal/core"
)

// Format is the engine's number in the superblock.
const Format = 2

// MinLog returns the fewest sectors in a ring that, once empty, takes any write
// wherever its head stands, and keeps room for that write's commit.
func MinLog(g *core.Geometry) int64 { return 2*int64(g.Granules) + 2 }

// MinMeta returns the sectors that the superblock and the slots take.
func MinMeta(g *core.Geometry) int64 { return 1 + slotSectors(g, g.Blocks()) }

// Engine implements [core.Engine].
type Engine struct {
	*core.State
	slots slotTable
	epoch uint64

	// The entries from start up to head are in the ring. Space before start is
	// free, because the superblock that says so is durable.
	start, head cursor
	entries     []entry
	promised    int64 // sectors reserved for entries that are not appended yet
}

// New returns an engine that has yet to recover.
func New(s *core.State) *Engine { return &Engine{State: s, slots: slotTable{State: s}} }

// free returns the sectors that no entry uses or is promised, and that no
// unstable version needs for its commit or rollback.
func (e *Engine) free() int64 {
	return e.Log.Len - (e.head.position - e.start.position) - e.promised - int64(e.Unstable)
}

// Reserve implements [core.Engine].
func (e *Engine) Reserve(r *core.Record) bool {
	data, end := e.layOut(e.head.position, r)
	need := end - e.head.position
	if !r.Stable {
		need++
	}
	if need > e.free() {
		return false
	}
	if r.Kind == core.Small {
		r.Place(e.sector(data)) // a Small is appended at once, so the head stays put
	}
	e.promised++
	return true
}

// Append implements [core.Engine].
func (e *Engine) Append(r *core.Record, data []byte, done func()) {
	e.promised--
	e.writeEntry([]*core.Record{r}, data, done)
}

// Mark implements [core.Engine].
func (e *Engine) Mark(marks []*core.Record, done func()) {
	var written core.Join
	for records := range slices.Chunk(marks, marksPerEntry) {
		e.writeEntry(records, nil, written.Add())
	}
	written.Then(done)
}

// writeEntry appends one entry. Replay stops at the first entry that is missing,
// so done waits for every earlier one too.
func (e *Engine) writeEntry(records []*core.Record, data []byte, done func()) {
	at := e.head
	_, end := e.layOut(at.position, records[0])
	if end-e.start.position > e.Log.Len {
		e.Disk.Stop(core.Damagedf("the journal has no room left for a commit or a rollback"))
		return
	}
	if end/e.Log.Len > at.position/e.Log.Len {
		e.Stats.Wraps++
	}
	lsn, landed := e.LSN.Issue(done)
	for _, r := range records {
		r.LSN = lsn
	}
	e.entries = append(e.entries, entry{at, records})

	var written core.Join
	e.Disk.WriteSector(e.sector(at.position), func(b []byte) []byte {
		b, crc := encodeEntry(b, header{at.crc, e.epoch, lsn, e.LSN.Fsynced}, records)
		e.head = cursor{end, lsn, crc}
		return b
	}, written.Add())
	if len(data) > 0 {
		e.Disk.Write(records[0].Extent().Start, data, written.Add())
	}
	written.Then(landed)
}

// Describe implements [core.Engine].
func (e *Engine) Describe() string {
	return fmt.Sprintf("journal: replay starts at sector %d, first never-written sector %d, %d of %d in use",
		e.start.position%e.Log.Len, e.head.position%e.Log.Len, e.head.position-e.start.position, e.Log.Len)
}
