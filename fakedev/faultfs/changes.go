package faultfs

import (
	"slices"
)

// change is a name change that waits in its directory for a sync, or a change of a node's
// size, blocks or attributes that waits in that node.
type change struct {
	seq            uint64 // the halves of an exchange, or of a rename between directories, share one
	half           uint64 // 1 for the second of those
	call           Call
	kind           Kind
	node           *node  // whose name changes
	replaced       *node  // what the added name led to before
	added, dropped string // names; empty for none
	move           *move
	*inode         // unless it changes a name
}

// inode is what a change does to its own node.
type inode struct {
	size       int64  // Resized: the new length
	shrinks    bool   // and whether that is less than the old
	blocks     extent // Punched
	attributes attributes
}

func (c *change) ofName() bool { return c.inode == nil }

// move is what two halves share.
type move struct {
	from, to string
	into     *node
	across   bool // the names are in different directories
}

// barrier reports a directory moving to another parent. It lands whole and after
// every earlier change to a directory's name, since anything less could give it two
// parents or make it its own ancestor. So does an exchange between directories.
func (c *change) barrier() bool {
	return c.move != nil && c.move.across && (c.node.dir != nil || c.kind == Exchanged)
}

// deletedDir returns the directory that the change deletes, if any. What
// emptied that directory lands first.
func (c *change) deletedDir() *node {
	n := c.replaced
	if c.kind == Removed {
		n = c.node
	}
	if n == nil || n.dir == nil || c.kind == Exchanged {
		return nil
	}
	return n
}

// enqueue makes a change in the cache, and leaves it pending in owner.
func (f *FS) enqueue(owner *node, c *change) {
	c.seq, c.call, owner.touched = f.lastSeq, f.current, f.lastSeq
	f.queued.add(owner)
	if c.ofName() {
		owner.modTime = f.tick()
		c.node.touched = c.seq
		c.node.refs++
		if c.replaced != nil {
			c.replaced.refs++
		}
		if c.node.dir != nil || c.kind == Exchanged {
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
	switch {
	case c.ofName():
		f.landName(owner, c)
	case c.kind == Resized:
		f.disk.editContent(owner, func(synced *content) {
			last := synced.dataOf(c.size / BlockSize)
			if synced.resize(c.size); last != nil && f.leavesTail(owner, c) {
				synced.set(c.size/BlockSize, last)
			}
		})
	case c.kind == Punched:
		f.disk.editContent(owner, func(synced *content) { synced.discard(c.blocks) })
	default:
		f.disk.edit(owner).attributes = c.attributes
	}
}

func (f *FS) landName(owner *node, c *change) {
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
	n.refs--
	f.dropIfGone(n)
}

func (f *FS) dropIfGone(n *node) {
	if n.gone() {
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
		c := &n.pending[count]
		if f.land(n, c); !c.ofName() && (c.shrinks || c.kind == Punched) {
			f.forgetCut(n, c)
		}
	}
	clear(n.pending[:count])
	if count < len(n.pending) {
		n.pending = n.pending[count:]
		return
	}
	f.unqueue(n)
}

// unqueue notes that all of n's changes have landed.
func (f *FS) unqueue(n *node) {
	n.pending = n.pending[:0]
	f.queued.remove(n)
	if n.dir != nil {
		n.dir.removed = nil
	}
}

// landNamesThrough is landThrough for the changes of names alone.
func (f *FS) landNamesThrough(seq uint64) {
	for _, n := range slices.Clone(f.queued.nodes) {
		n.pending = slices.DeleteFunc(n.pending, func(c change) bool {
			due := c.ofName() && c.seq <= seq
			if due {
				f.landName(n, &c)
			}
			return due
		})
		if len(n.pending) == 0 {
			f.unqueue(n)
		}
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

// commit lands n's changes up to and including seq, and those that must land before them.
func (f *FS) commit(n *node, seq uint64) {
	if f.profile == Ext4 {
		f.landThrough(seq)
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
		f.landNamesThrough(barrier)
	}
	for _, owner := range slices.Backward(owners) {
		f.landPending(owner, seq)
	}
}
