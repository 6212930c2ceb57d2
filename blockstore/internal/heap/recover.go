package heap

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/blockstore/internal/core"
)

// recovery is one opening. Its stages follow in order.
type recovery struct {
	*Engine
	// trusted is an LSN up to which every record was durable, with its data. Gaps
	// below it are the work of compaction, and gaps above it of an outage.
	trusted uint64
	newest  uint64   // the highest LSN on the disk
	order   []uint64 // of the objects
	dropped []*entry
	done    func()
}

// Recover implements [core.Engine].
func (e *Engine) Recover(super core.Superblock, done func()) {
	e.extend(max(int(super.Extent), 1))
	r := &recovery{Engine: e, trusted: super.Fsynced, done: done}
	image := make([]byte, len(e.pages)*core.Sector)
	e.Disk.Load(e.Meta.Start+1, image, func() { e.Disk.OrStop(r.verifyAll)(r.sort(image)) })
}

// sort decodes the pages, and orders each object's entries.
func (r *recovery) sort(image []byte) error {
	for i, p := range r.pages {
		fsynced, err := p.decode(&r.Geometry, image[i*core.Sector:][:core.Sector])
		if err != nil {
			return err
		}
		r.trusted = max(r.trusted, fsynced)
		r.used += p.size
		for _, n := range p.entries {
			earlier := r.entries[n.Object]
			if earlier == nil {
				r.order = append(r.order, n.Object)
			}
			r.entries[n.Object] = append(earlier, n)
			r.newest = max(r.newest, n.LSN)
		}
	}
	for _, id := range r.order {
		// A Base shares its LSN with the last entry that it replaced, and goes first.
		slices.SortFunc(r.entries[id], func(a, b *entry) int {
			return cmp.Or(cmp.Compare(a.LSN, b.LSN), cmp.Compare(a.Kind, b.Kind))
		})
	}
	return nil
}

// verifyAll keeps, of each object, the entries before the first one that lacks
// its predecessor or its data.
func (r *recovery) verifyAll() {
	var verified core.Join
	for _, id := range r.order {
		if entries := r.entries[id]; entries[len(entries)-1].LSN > r.trusted {
			r.cutAtGap(id)
			r.verify(id, r.untrusted(id), verified.Add())
		}
	}
	verified.Then(func() { r.Disk.OrStop(r.repair)(r.restoreAll()) })
}

func (r *recovery) cutAtGap(id uint64) {
	var previous uint64
	for _, n := range r.entries[id] {
		if n.LSN > r.trusted && n.Link > r.trusted && n.Link != previous {
			r.cut(id, n.LSN)
			return
		}
		previous = n.LSN
	}
}

// untrusted returns the versions whose data may not have landed. It leaves out
// those that were rolled back, whose buffer space may have been reused.
func (r *recovery) untrusted(id uint64) core.Chain {
	var versions core.Chain
	for _, n := range r.entries[id] {
		if n.LSN > r.trusted && n.Kind != core.Commit {
			versions = versions.Apply(n.Record)
		}
	}
	return versions
}

func (r *recovery) verify(id uint64, versions core.Chain, done func()) {
	if len(versions) == 0 {
		done()
		return
	}
	r.Landed(versions[0], func(ok bool) {
		if !ok {
			r.cut(id, versions[0].LSN)
			done()
			return
		}
		r.verify(id, versions[1:], done)
	})
}

// cut drops an object's entries from an LSN on.
func (r *recovery) cut(id, lsn uint64) {
	entries := r.entries[id]
	i := slices.IndexFunc(entries, func(n *entry) bool { return n.LSN >= lsn })
	r.dropped = append(r.dropped, entries[i:]...)
	r.entries[id] = entries[:i]
}

func (r *recovery) restoreAll() error {
	for _, id := range r.order {
		if len(r.entries[id]) == 0 {
			delete(r.entries, id)
		} else if err := r.restore(id); err != nil {
			return err
		}
	}
	return nil
}

// restore replays an object's entries, and claims the space of those that live.
func (r *recovery) restore(id uint64) error {
	var chain core.Chain
	for _, n := range r.entries[id] {
		chain = chain.Replay(n.Record)
	}
	backlog := len(r.entries[id]) - len(chain[chain.StableLen():])
	if len(chain) > 0 && chain[0].Kind == core.Base {
		backlog--
	}
	kept, err := r.Restore(id, chain, backlog)
	for _, version := range kept {
		if version.Kind != core.Small {
			continue
		}
		if extent := version.Extent(); !r.buffer.Claim(extent.Start-r.Log.Start, extent.Len) {
			return core.Damagedf("record %d of object %d claims buffer space that is taken", version.LSN, id)
		}
	}
	return err
}

// repair durably erases the dropped entries, and only then trusts all that is
// left. The other way round, an outage would leave them trusted.
func (r *recovery) repair() {
	r.LSN.Resume(r.trusted)
	r.erase(r.dropped, func() {
		r.LSN.Resume(max(r.trusted, r.newest))
		r.saveExtent(len(r.pages), r.done)
	})
}
