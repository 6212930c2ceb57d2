package faultfs

import (
	"slices"

	"github.com/powercut/powercut/fakedev/faultfs/internal/cow"
)

// Kill returns the filesystem that the next process finds when this one dies
// and the machine stays up. Nothing is lost and nothing becomes durable, so a
// later crash of the copy can still take what was unsynced.
//
// Like every copy it has the options of f, but no rules, hook, calls or open
// files. Its cost grows with what is unsynced, not with what is stored. The
// receiver stays usable, and neither sees what the other does next.
func (f *FS) Kill() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := boot(f.settings, f.counters, f.disk)
	f.disk.records, f.disk.tag = f.disk.records.Borrow(), cow.NewTag()
	next.usedBlocks = f.usedBlocks
	for _, n := range f.dirty.nodes {
		if !n.anonymous {
			next.dirty.add(next.adopt(n))
		}
	}
	for _, n := range f.queued.nodes {
		if !n.anonymous {
			next.adoptPending(n)
		}
	}
	next.mount()
	return next
}

// adopt returns f's copy of a node of the filesystem that f was copied from.
func (f *FS) adopt(theirs *node) *node {
	if theirs == nil {
		return nil
	}
	if n := f.loaded[theirs.number]; n != nil {
		return n
	}
	theirs.content = theirs.borrow()
	n := *theirs
	n.opens, n.places, n.pending = 0, [2]int32{}, nil
	n.versions = slices.Clone(theirs.versions)
	if n.dir != nil {
		n.dir = newDirectory(false)
	}
	f.loaded[n.number] = &n
	n.parent = f.adopt(theirs.parent)
	return &n
}

func (f *FS) adoptPending(theirs *node) {
	n := f.adopt(theirs)
	n.pending = slices.Clone(theirs.pending)
	f.queued.add(n)
	for i := range n.pending {
		c := &n.pending[i]
		c.node, c.replaced = f.adopt(c.node), f.adopt(c.replaced)
		if m := c.move; m != nil {
			c.move = &move{from: m.from, to: m.to, into: f.adopt(m.into), across: m.across}
		}
		f.overlay(n, c)
	}
}
