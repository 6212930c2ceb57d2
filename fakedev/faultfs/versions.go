package faultfs

import (
	"math/bits"
	"slices"
)

// version is an unsynced block as one call left it. The kernel may write a dirty page at
// any time, so a power cut can leave any version of a block, and not only its latest.
type version struct {
	from, to int64 // the bytes that the call changed, as offsets in the file
	// data is the whole block. It is nil while the cache has the same bytes and a sync
	// would write them; block.version then points here.
	data  []byte
	reach int64  // the file's length then, but no more than the block's end
	seq   uint64 // of the last change before it
	after uint64 // the same, or of the last change before a later write to it grew the file
	cutBy uint64 // of the truncation or punch that has discarded it since, if one has

	fresh  bool // the block was a hole
	grew   bool // it took space, or made the file longer
	tail   bool // it is only the zeros that a truncation left in the last block
	failed bool // a sync failed to write it

	// The call. A whole Call would slow small appends.
	mapped         bool
	op             uint8
	number         uint64
	name           string
	offset, length int64
}

func (v *version) index() int64 { return v.from / BlockSize }

func (v *version) call() Call {
	return Call{Number: v.number, Op: Op(v.op), Name: v.name, Offset: v.offset, Length: v.length, Mapped: v.mapped}
}

// keptRewrites is how many older versions of its blocks a file keeps between two syncs,
// before it keeps only a sample. After n rewrites it has about 256 × (1 + ln(n/256)).
const keptRewrites = 256

// keepsOlder counts a rewrite, and decides whether the version that it replaces is kept.
func (n *node) keepsOlder() bool {
	n.rewrites++
	hash := uint64(n.rewrites) * 0x9e3779b97f4a7c15
	draw, _ := bits.Mul64((hash^hash>>32)*0x9e3779b97f4a7c15, uint64(n.rewrites))
	return draw < keptRewrites
}

// revise notes that the current call is about to change bytes of b, and returns its version.
func (f *FS) revise(n *node, b *block, from, to int64) *version {
	var v *version
	if b.version != 0 {
		v = &n.versions[b.version-1]
		if n.keepsOlder() {
			v.freeze(b)
			v = nil
		} else if last := len(n.pending) - 1; last >= 0 && n.pending[last].seq > v.seq {
			// The new bytes must come after that change, so the version moves to the end.
			n.versions = append(n.versions, *v)
			n.versions[b.version-1] = version{}
			b.version = int32(len(n.versions))
			v = &n.versions[b.version-1]
			v.seq, v.after = f.lastSeq, f.lastSeq
		}
	}
	if v == nil {
		n.versions = append(n.versions, version{}) // filled in place, which is quicker than copying it in
		b.version = int32(len(n.versions))
		v = &n.versions[b.version-1]
		v.from, v.seq, v.after, v.fresh = from, f.lastSeq, f.lastSeq, b.data == nil
	}
	c := &f.current
	v.from, v.to, v.tail = min(v.from, from), max(v.to, to), false
	v.op, v.mapped, v.number, v.name, v.offset, v.length = uint8(c.Op), c.Mapped, c.Number, c.Name, c.Offset, c.Length
	return v
}

// freeze gives the latest version of b its own bytes, so that b can change.
func (v *version) freeze(b *block) {
	v.data, b.shared, b.version = b.data, int32(len(b.data)), 0
}

// keepVersions drops the versions that keep refuses, and those that revise has moved.
func (n *node) keepVersions(keep func(*version) bool) {
	kept := n.versions[:0]
	for i := range n.versions {
		v, place := &n.versions[i], 0
		if v.from == v.to {
			continue
		}
		index := v.index()
		if keep(v) {
			kept = append(kept, *v)
			place = len(kept)
		}
		if v.data == nil && place != i+1 {
			n.blocks.Edit(index).version = int32(place)
		}
	}
	clear(n.versions[len(kept):])
	n.versions = kept
}

// retire notes that the change with that seq is about to discard the bytes from off up
// to end. Their versions stay pending: they can land if the change does not.
func (n *node) retire(seq uint64, off, end int64) {
	n.keepVersions(func(v *version) bool {
		if v.cutBy != 0 || v.from < off || v.from >= end {
			return true
		}
		if v.data == nil && v.index()*BlockSize < off {
			return true // the block stays, and will be revised
		}
		if v.cutBy = seq; v.data == nil {
			v.freeze(n.blocks.Edit(v.index()))
		}
		return n.keepsOlder()
	})
}

// leavesTail reports whether a new length can land without the zeros that follow it in its
// block, which are a write like any other. The old bytes then show if the file grows again.
func (f *FS) leavesTail(n *node, c *change) bool {
	return c.kind == Resized && c.size%BlockSize != 0 && slices.ContainsFunc(n.versions, func(v version) bool {
		return v.from < v.to && v.index() == c.size/BlockSize && f.tailMayLag(&v)
	})
}

// tailMayLag is false for ext4, which writes those zeros first, unless it has failed to.
func (f *FS) tailMayLag(v *version) bool { return f.profile == Posix || v.failed }

// forgetCut drops from the older versions what a change that has landed took from the file.
func (f *FS) forgetCut(n *node, c *change) {
	leavesTail := f.leavesTail(n, c)
	if c.kind == Resized {
		n.stops = slices.DeleteFunc(slices.Clone(n.stops), func(stop length) bool { return stop.by != nil })
	}
	n.keepVersions(func(v *version) bool {
		if v.seq >= c.seq {
			return true
		}
		if leavesTail && v.index() == c.size/BlockSize {
			v.reach, v.tail = min(v.reach, c.size), v.tail || v.from >= c.size
			return true
		}
		if c.kind == Punched && v.cutBy == c.seq {
			n.noteStop(v.reach, new(*v))
		}
		if c.kind == Resized {
			v.to, v.reach = min(v.to, c.size), min(v.reach, c.size)
			if v.data != nil {
				v.data = clip(v.data, v.index(), max(c.size, v.index()*BlockSize+1))
			}
		}
		return v.from < v.to && v.cutBy != c.seq
	})
}

// failSync does what Linux does with pages that it could not write: it marks them clean.
// They stay readable, and may have reached the disk, but no later sync writes them.
func (n *node) failSync(e extent) {
	n.failures++
	n.markFailed(e)
}

func (n *node) markFailed(e extent) {
	n.keepVersions(func(v *version) bool {
		if e.has(v.index()) {
			if v.failed = true; v.data == nil {
				v.freeze(n.blocks.Edit(v.index()))
			}
		}
		return true
	})
}

func (n *node) hasFailedWrites(e extent) bool {
	return n.failures > 0 && slices.ContainsFunc(n.versions, func(v version) bool { return v.failed && e.has(v.index()) })
}

// Evict drops from the cache the pages that a failed sync left clean but unwritten, so that
// they read as the disk has them. It reports whether there were any. Linux does that when
// it needs the memory, which may be long after the process that wrote them has gone.
func (f *FS) Evict() (evicted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, n := range f.dirty.nodes {
		evicted = f.evict(n, onwards(0)) || evicted
	}
	return evicted
}

// Evict is [FS.Evict] for the pages of a range of one file.
func (n Node) Evict(offset, length int64) (evicted bool) {
	n.fs.mu.Lock()
	defer n.fs.mu.Unlock()
	return n.fs.evict(n.node, covering(offset, offset+length))
}

func (f *FS) evict(n *node, e extent) (evicted bool) {
	if !n.hasFailedWrites(e) {
		return false
	}
	f.disk.editContent(n, (*content).trim) // of what leavesTail has left
	unwritten := map[int64]bool{}
	for i := range n.versions {
		if v := &n.versions[i]; v.from < v.to && e.has(v.index()) {
			unwritten[v.index()] = v.failed
		}
	}
	n.keepVersions(func(v *version) bool { return !unwritten[v.index()] })
	for index, drop := range unwritten {
		if drop && n.dataOf(index) != nil {
			f.reread(n, index)
			evicted = true
		}
	}
	return evicted
}

// reread replaces a cached block by what the file's pending changes leave of the disk's.
func (f *FS) reread(n *node, index int64) {
	data := f.disk.edit(n).dataOf(index)
	for _, c := range n.pending {
		if c.kind == Resized {
			data = clip(data, index, c.size)
		} else if c.kind == Punched && c.blocks.has(index) {
			data = nil
		}
	}
	if data != nil {
		n.set(index, data)
		return
	}
	// The write-back had found the block a place, which reads as zeros.
	n.reserve(extent{index, index + 1})
	n.unset(index)
}
