package faultfs

import (
	"slices"
)

// change is a name change that waits in its directory for a sync, or a
// truncation that waits in its file.
type change struct {
	seq            uint64 // the halves of a rename between directories share one
	call           Call
	kind           Kind
	node           *node  // whose name changes
	replaced       *node  // what the added name led to before
	added, dropped string // names; empty for none
	move           *move
	size, low      int64 // of a resized file: the new length, and the lesser of old and new
}

// move is what the two halves of a rename between directories share.
type move struct {
	from, to string
	into     *node
}

// barrier reports a directory moving to another parent. It lands whole and after
// every earlier change, since anything less could give it two parents or make
// it its own ancestor.
func (c *change) barrier() bool { return c.move != nil && c.node.dir != nil }

// deletedDir returns the directory that the change deletes, if any. What
// emptied that directory lands first.
func (c *change) deletedDir() *node {
	n := c.replaced
	if c.kind == Removed {
		n = c.node
	}
	if n == nil || n.dir == nil {
		return nil
	}
	return n
}

// enqueue makes a change in the cache, and leaves it pending in owner.
func (f *FS) enqueue(owner *node, c *change) {
	c.seq, c.call, owner.touched = f.lastSeq, f.current, f.lastSeq
	f.queued.add(owner)
	if c.kind != Resized {
		owner.modTime = f.tick()
		c.node.touched = c.seq
		c.node.refs++
		if c.replaced != nil {
			c.replaced.refs++
		}
		if c.node.dir != nil {
			f.shortcut = shortcut{}
		}
		f.overlay(owner, c)
	}
	owner.pending = append(owner.pending, *c)
}

// overlay makes a name change visible in dir.
func (f *FS) overlay(dir *node, c *change) {
	if c.dropped != "" {
		f.setChild(dir, c.dropped, nil)
	}
	if c.added != "" {
		f.setChild(dir, c.added, c.node)
	}
}

// land writes one change to the disk. The earlier changes to the same names
// must have landed.
func (f *FS) land(owner *node, c *change) {
	if c.kind == Resized {
		f.disk.editContent(owner, func(synced *content) { synced.resize(c.size) })
		return
	}
	if c.added != "" {
		f.disk.addName(owner, c.added, c.node)
	}
	if c.dropped != "" {
		f.disk.removeName(owner, c.dropped, c.node)
	}
	if c.replaced != nil {
		f.disk.unlink(c.replaced)
		f.release(c.replaced)
	}
	f.release(c.node)
}

// release notes that a change to n's names has landed.
func (f *FS) release(n *node) {
	if n.refs--; n.gone() {
		delete(f.loaded, n.number)
		f.dirty.remove(n)
		if n.dir == nil {
			n.pending = nil
			f.queued.remove(n)
		}
	}
}

// landPending lands n's changes up to and including seq.
func (f *FS) landPending(n *node, seq uint64) {
	count := 0
	for ; count < len(n.pending) && n.pending[count].seq <= seq; count++ {
		f.land(n, &n.pending[count])
	}
	clear(n.pending[:count])
	if count < len(n.pending) {
		n.pending = n.pending[count:]
		return
	}
	n.pending = n.pending[:0]
	f.queued.remove(n)
	if n.dir != nil {
		n.dir.removed = nil
	}
}

// landThrough lands every change up to and including seq, wherever it waits.
func (f *FS) landThrough(seq uint64) {
	// Landing takes nodes out of the set, so those that are due are picked first.
	due := make([]*node, 0, 8)
	for _, n := range f.queued.nodes {
		if n.pending[0].seq <= seq {
			due = append(due, n)
		}
	}
	for _, n := range due {
		f.landPending(n, seq)
	}
}

// landAll lands all of n's changes, and those that must land before them.
func (f *FS) landAll(n *node) {
	if f.profile == Ext4 {
		f.landThrough(n.touched)
		return
	}
	if len(n.pending) == 0 {
		return
	}
	var barrier uint64
	owners := append(make([]*node, 0, 4), n)
	for i := 0; i < len(owners); i++ {
		for j := range owners[i].pending {
			c := &owners[i].pending[j]
			if dir := c.deletedDir(); dir != nil {
				owners = append(owners, dir)
			}
			if c.barrier() {
				barrier = max(barrier, c.seq)
			}
		}
	}
	if barrier > 0 {
		f.landThrough(barrier)
	}
	for _, owner := range slices.Backward(owners) {
		f.landPending(owner, f.lastSeq)
	}
}

// sync is fsync(2), of a file or a directory.
func (f *FS) sync(n *node) {
	if f.lyingSync {
		return
	}
	f.landAll(n)
	if n.dir != nil || n.gone() {
		return
	}
	f.disk.editContent(n, func(synced *content) {
		for i := range n.spans {
			s := &n.spans[i]
			b := n.blocks.Edit(s.index())
			b.span, b.shared = 0, int32(len(b.data))
			synced.set(s.index(), b.data)
		}
		synced.size, synced.reserved = n.size, n.reserved
	})
	n.spans = n.spans[:0]
	f.dirty.remove(n)
}

// landBytes writes the cached bytes of a range within one block to the disk.
func (f *FS) landBytes(n *node, from, to int64) {
	index := from / BlockSize
	start := index * BlockSize
	f.disk.editContent(n, func(synced *content) {
		old := synced.dataOf(index)
		data := make([]byte, max(len(old), int(to-start)))
		copy(data, old)
		n.read(data[from-start:to-start], from)
		synced.set(index, data)
		synced.size = max(synced.size, to)
	})
}

// landLength makes the file at least size bytes long on the disk.
func (f *FS) landLength(n *node, size int64) {
	f.disk.editContent(n, func(synced *content) { synced.size = max(synced.size, size) })
}

// tear lands the first keep bytes past the durable length of a file.
func (f *FS) tear(n *node, keep int64) {
	f.landAll(n)
	start := f.disk.edit(n).size
	end := start + min(keep, n.size-start)
	n.keepSpans(func(s *span) {
		if from, to := max(s.from, start), min(s.to, end); from < to {
			f.landBytes(n, from, to)
			if s.from == from {
				s.from = to
			}
		}
	})
	f.landLength(n, end)
}
