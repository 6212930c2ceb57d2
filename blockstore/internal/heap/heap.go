// Package heap is the heap engine (metadata format 3).
//
// The metadata area is a heap of pages, in which records lie in no order. An
// object's records are ordered by LSN, and each names the one before it, so that
// recovery can keep a prefix of those that were not synced. The log area is a
// buffer for the data of small writes.
package heap

import (
	"fmt"

	"github.com/powercut/powercut/blockstore/internal/core"
)

// Format is the engine's number in the superblock.
const Format = 3

// MinLog returns the fewest sectors in a buffer area that takes any write.
func MinLog(g *core.Geometry) int64 { return int64(g.Granules) }

// MinMeta returns the fewest sectors that hold the superblock, a Base for every
// block, and that many more records with room for their commits.
func MinMeta(g *core.Geometry, records int64) int64 {
	need := g.Blocks()*int64(g.BaseSize()) + records*int64(g.MaxSize()+core.MarkSize)
	return 1 + (need+int64(pageBudget(g))-1)/int64(pageBudget(g))
}

// pageBudget returns the bytes of a page that admission counts on. While the
// pages hold no more than that on average, one of them has room for any record.
func pageBudget(g *core.Geometry) int { return pageCapacity - g.MaxSize() }

// Engine implements [core.Engine].
type Engine struct {
	*core.State
	buffer  *core.Allocator
	pages   []*page             // those within the superblock's extent
	entries map[uint64][]*entry // each object's, by LSN

	// used is the bytes of the entries that are reserved, in a page, or erased but
	// not durably so.
	used    int
	cramped bool // a change has found the pages full

	// What the round in flight has replaced, and the Deletes that hide some of it.
	garbage, tombstones []*entry
}

// New returns an engine that has yet to recover.
func New(s *core.State) *Engine {
	return &Engine{State: s, buffer: core.NewAllocator(s.Log.Len), entries: map[uint64][]*entry{}}
}

// Reserve implements [core.Engine].
func (e *Engine) Reserve(r *core.Record) bool {
	sized := *r
	if e.canOverwrite(r) {
		sized.Kind = core.Intent
	}
	size, marks := e.Size(&sized), e.Unstable
	if !r.Stable {
		marks++
	}
	if e.used+size+marks*core.MarkSize > len(e.pages)*pageBudget(&e.Geometry) {
		e.cramped = true
		return false
	}
	if r.Kind = sized.Kind; r.Kind == core.Small {
		start, ok := e.buffer.Take(int64(r.Mask.Count()))
		if !ok {
			return false
		}
		r.Place(e.Log.Start + start)
	}
	e.used += size
	return true
}

// canOverwrite reports whether r can be an Intent: a single sector lands whole
// or not at all, no cache can reorder it with its record, it changes no checksum
// but its own, and nothing else wants the old bytes.
func (e *Engine) canOverwrite(r *core.Record) bool {
	if r.Kind != core.Small || !r.Stable || r.Mask.Count() > 1 || e.Disk.Volatile() || e.Checksummed && e.Span > 1 {
		return false
	}
	o := e.Object(r.Object)
	return o.Chain.Top().Kind.OwnsBlock() && o.Quiet()
}

// Append implements [core.Engine].
func (e *Engine) Append(r *core.Record, data []byte, done func()) {
	lsn, landed := e.LSN.Issue(done)
	p := e.add(r, lsn)
	if p == nil {
		return
	}
	switch r.Kind {
	case core.Intent:
		// The other way round, an outage could leave new bytes under the old record.
		e.writePage(p, func() { e.Disk.Write(r.Origin+int64(r.Probe), data, landed) })
	case core.Small:
		var written core.Join
		e.writePage(p, written.Add())
		e.Disk.Write(r.Extent().Start, data, written.Add())
		written.Then(landed)
	default:
		e.writePage(p, landed)
	}
}

// Mark implements [core.Engine].
func (e *Engine) Mark(marks []*core.Record, done func()) {
	if len(marks) == 0 {
		done()
		return
	}
	lsn, landed := e.LSN.Issue(done)
	var touched pageSet
	for _, mark := range marks {
		p := e.add(mark, lsn)
		if p == nil {
			return
		}
		e.used += core.MarkSize
		touched.add(p)
	}
	e.writePages(touched, landed)
}

// add links r to its object's records and puts it in the first page with room.
// It returns nil if it has stopped the disk.
func (e *Engine) add(r *core.Record, lsn uint64) *page {
	r.LSN = lsn
	earlier := e.entries[r.Object]
	if len(earlier) > 0 {
		r.Link = earlier[len(earlier)-1].LSN
	}
	n := &entry{Record: r, raw: r.Encode(make([]byte, 0, e.Size(r)))}
	for _, p := range e.pages {
		if p.size+len(n.raw) <= pageCapacity {
			p.add(n)
			e.entries[r.Object] = append(earlier, n)
			return p
		}
	}
	e.Disk.Stop(core.Damagedf("no metadata page has room for record %d", lsn))
	return nil
}

// Release implements [core.Engine].
func (e *Engine) Release(r *core.Record) {
	extent := r.Extent()
	e.buffer.Free(extent.Start-e.Log.Start, extent.Len)
}

// Describe implements [core.Engine].
func (e *Engine) Describe() string {
	return fmt.Sprintf("heap: %d bytes of records in %d pages, %d of %d buffer sectors in use",
		e.used, len(e.pages), e.buffer.Used(), e.Log.Len)
}
