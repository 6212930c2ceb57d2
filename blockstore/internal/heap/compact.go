package heap

import (
	"slices"

	"github.com/powercut/powercut/blockstore/internal/core"
)

// Compaction needs no room of its own: an object's outcome, a Base or a Delete,
// takes the place of one of the entries that it replaces.

// WriteBases implements [core.Engine].
func (e *Engine) WriteBases(bases []*core.Record, done func()) {
	var touched pageSet
	for _, base := range bases {
		touched.add(e.rewrite(e.entryOf(base), base))
	}
	e.writePages(touched, done)
}

func (e *Engine) entryOf(r *core.Record) *entry {
	entries := e.entries[r.Object]
	return entries[slices.IndexFunc(entries, func(n *entry) bool { return n.Record == r })]
}

// WriteMerges implements [core.Engine]. The outcome takes the LSN of the last
// entry that it replaces, commits and rolled-back versions included.
func (e *Engine) WriteMerges(batch []*core.Merge, done func()) {
	var touched pageSet
	for _, m := range batch {
		replaced := e.replacedBy(m)
		if len(replaced) == 0 {
			continue
		}
		last := replaced[len(replaced)-1]
		holder, outcome := last, &core.Record{Kind: core.Delete, Stable: true, Object: m.Object.ID}
		if m.Base != nil {
			holder, outcome = e.entryOf(m.Base), m.Base
		}
		outcome.LSN = last.LSN
		touched.add(e.rewrite(holder, outcome))
		e.retire(m.Object.ID, len(replaced), holder)
	}
	e.writePages(touched, done)
}

// replacedBy returns the object's durable entries below its oldest unmerged version.
func (e *Engine) replacedBy(m *core.Merge) []*entry {
	limit, unmerged := e.LSN.Fsynced, m.Object.Chain
	if m.Base != nil {
		unmerged = unmerged[1:]
	}
	if len(unmerged) > 0 {
		limit = min(limit, unmerged[0].LSN-1)
	}
	entries := e.entries[m.Object.ID]
	if n := slices.IndexFunc(entries, func(n *entry) bool { return n.LSN > limit }); n >= 0 {
		return entries[:n]
	}
	return entries
}

// retire takes the first n entries off an object's list, for Tidy to erase. Their
// outcome's entry stays, if it is a Base.
func (e *Engine) retire(id uint64, n int, holder *entry) {
	entries := e.entries[id]
	for _, old := range entries[:n] {
		if old != holder {
			e.garbage = append(e.garbage, old)
		}
	}
	switch {
	case holder.Kind == core.Base:
		e.entries[id] = slices.Replace(entries, 0, n, holder)
		return
	case n < len(entries):
		e.entries[id] = slices.Delete(entries, 0, n)
	default:
		delete(e.entries, id)
	}
	e.tombstones = append(e.tombstones, holder)
}

// Tidy implements [core.Engine]. A Delete is erased only once the entries under
// it are durably gone, or an outage could bring the object back.
func (e *Engine) Tidy(done func()) {
	garbage, tombstones := e.garbage, e.tombstones
	e.garbage, e.tombstones = nil, nil
	e.erase(garbage, func() {
		e.erase(tombstones, func() { e.grow(done) })
	})
}

// CanTidy implements [core.Engine].
func (e *Engine) CanTidy() bool { return e.cramped && len(e.pages) < e.maxPages() }

func (e *Engine) maxPages() int { return int(e.Meta.Len - 1) }

// grow doubles the pages if they have run out. Recovery reads only those within
// the superblock's extent, so that is durable before a new page is used.
func (e *Engine) grow(done func()) {
	if !e.CanTidy() {
		done()
		return
	}
	e.cramped = false
	e.saveExtent(min(2*len(e.pages), e.maxPages()), done)
}

func (e *Engine) saveExtent(pages int, done func()) {
	e.SaveSuperblock(core.Superblock{Fsynced: e.LSN.Fsynced, Extent: uint64(pages)}, func() {
		e.extend(pages)
		done()
	})
}
