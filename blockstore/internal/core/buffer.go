package core

import (
	"math/bits"
	"sync"
)

// Buffer is memory from a pool that all stores share, since a store under test
// lives for a few dozen operations.
type Buffer struct {
	Bytes []byte
	class int
	disk  *Disk
	index int // in disk.borrowed
}

var pools [8]sync.Pool // of 1, 2, 4 ... MaxGranules sectors

// Borrow returns up to [MaxGranules] sectors of arbitrary content.
func (d *Disk) Borrow(sectors int) *Buffer {
	class := bits.Len(uint(sectors - 1))
	b, ok := pools[class].Get().(*Buffer)
	if !ok {
		b = &Buffer{Bytes: make([]byte, Sector<<class), class: class}
	}
	b.Bytes, b.disk, b.index = b.Bytes[:sectors*Sector], d, len(d.borrowed)
	d.borrowed = append(d.borrowed, b)
	return b
}

// Free hands the buffer back.
func (b *Buffer) Free() {
	d, last := b.disk, len(b.disk.borrowed)-1
	d.borrowed[b.index] = d.borrowed[last]
	d.borrowed[b.index].index = b.index
	d.borrowed, b.disk = d.borrowed[:last], nil
	pools[b.class].Put(b)
}

// Close stops the disk without a word, and frees the buffers of the work that
// was in flight. The device must have dropped that work.
func (d *Disk) Close() {
	d.stopped = true
	for len(d.borrowed) > 0 {
		d.borrowed[0].Free()
	}
}
