package faultfs

import (
	"math"
	"syscall"
)

// write stores p in the cache, or as much of it as there is room for.
func (f *FS) write(n *node, p []byte, off int64) (written int, err error) {
	if off > maxFileSize-int64(len(p)) {
		return 0, syscall.EFBIG
	}
	for written < len(p) && err == nil {
		part := p[written:min(len(p), written+BlockSize-int(off%BlockSize))]
		if err = f.writeBlock(n, part, off); err == nil {
			written += len(part)
			off += int64(len(part))
		}
	}
	if written > 0 {
		n.modTime = f.tick()
		f.soil(n)
	}
	return written, err
}

// soil notes that a sync of n has something to do.
func (f *FS) soil(n *node) {
	if !n.gone() {
		f.dirty.add(n)
	}
}

func (f *FS) writeBlock(n *node, part []byte, off int64) error {
	index, end := off/BlockSize, off+int64(len(part))
	b := n.blocks.Edit(index)
	hole := b.data == nil
	if hole && !n.isReserved(index) {
		if !f.fits(1) {
			return syscall.ENOSPC
		}
		f.charge(n, 1)
		n.space++
	}
	v := f.revise(n, b, off, end)
	b.store(part, int(off%BlockSize), n.blocks.Tag(), off < BlockSize)
	if hole || end > n.size {
		v.after, v.grew = f.lastSeq, true
		n.size = max(n.size, end)
	}
	v.reach = min(n.size, (index+1)*BlockSize)
	return nil
}

// unallocated returns the first stretch of a write that needs new blocks.
func (n *node) unallocated(off, length int64) Range {
	e := covering(off, off+length)
	for e.first < e.end && n.isAllocated(e.first) {
		e.first++
	}
	end := e.first
	for end < e.end && !n.isAllocated(end) {
		end++
	}
	start := max(off, e.first*BlockSize)
	return Range{start, max(0, min(off+length, end*BlockSize)-start)}
}

func (f *FS) truncate(n *node, size int64) error {
	switch {
	case n.dir != nil:
		return syscall.EISDIR
	case size < 0 || !n.mode.IsRegular():
		return syscall.EINVAL
	case size > maxFileSize:
		return syscall.EFBIG
	}
	before, space := n.size, n.space
	if size != before {
		f.changeFile(n, &change{kind: Resized, inode: &inode{size: size, shrinks: size < before}})
	}
	if size < before {
		n.retire(f.lastSeq, size, math.MaxInt64)
		f.zeroTail(n, size)
	}
	n.resize(size)
	n.modTime = f.tick()
	f.charge(n, n.space-space)
	return nil
}

// zeroTail clears the rest of the block in which a file is to end.
func (f *FS) zeroTail(n *node, size int64) {
	index := size / BlockSize
	end := index*BlockSize + int64(len(n.dataOf(index)))
	if end <= size || size%BlockSize == 0 {
		return
	}
	f.zeroPart(n, index, func() {
		b := n.blocks.Edit(index)
		v := f.revise(n, b, size, end)
		v.tail, v.reach, b.data = v.from == size, size, clip(b.data, index, size)
		f.soil(n)
	})
}

// zeroPart lets zero clear part of a block. That dirties its page like any write, except that
// XFS and btrfs may leave alone a page that they have failed to write.
func (f *FS) zeroPart(n *node, index int64, zero func()) {
	block := extent{index, index + 1}
	unwritten := f.profile == Posix && n.blocks.Get(index).version == 0 && n.hasFailedWrites(block)
	if zero(); unwritten {
		n.markFailed(block)
	}
}

// changeFile leaves a change to a file's length or blocks pending.
func (f *FS) changeFile(n *node, c *change) {
	f.lastSeq++
	if n.touchedData = f.lastSeq; !n.gone() {
		f.enqueue(n, c)
	}
}

// allocate reserves space for a range of the file.
func (f *FS) allocate(n *node, off, end int64) error {
	e := covering(off, end)
	more := e.end - e.first - n.spaceOf(e)
	if !f.fits(more) {
		return syscall.ENOSPC
	}
	f.charge(n, more)
	n.reserve(e)
	n.noteStop(end, nil)
	f.soil(n)
	return nil
}

// punch frees the whole blocks of a range, and overwrites the rest of it with zeros.
func (f *FS) punch(n *node, off, end int64) {
	n.noteStop(end, nil)
	whole := extent{blocksFor(off), end / BlockSize}
	if whole.first < whole.end && n.spaceOf(whole) > 0 {
		f.changeFile(n, &change{kind: Punched, inode: &inode{blocks: whole}})
		n.retire(f.lastSeq, whole.first*BlockSize, whole.end*BlockSize)
		f.charge(n, -n.spaceOf(whole))
		n.discard(whole)
	}
	for _, index := range n.stored(covering(off, end)) {
		start := index * BlockSize
		if from, to := max(off, start), min(end, start+int64(len(n.dataOf(index)))); from < to {
			f.zeroPart(n, index, func() { _, _ = f.write(n, make([]byte, to-from), from) }) // it needs no space
		}
	}
	n.modTime = f.tick()
}
