package faultfs

import (
	"bytes"
	"math"
	"slices"
	"sort"

	"github.com/powercut/powercut/fakedev/faultfs/internal/cow"
)

// content is the bytes of a file, either as cached or as on the disk.
type content struct {
	size     int64
	blocks   cow.Array[block]
	space    int64    // in blocks: those that are stored or reserved
	reserved []extent // by Allocate; sorted, disjoint, and replaced rather than changed
}

// extent is the blocks from first up to, but not including, end.
type extent struct{ first, end int64 }

// onwards returns the extent of all blocks from first on.
func onwards(first int64) extent { return extent{first, math.MaxInt64} }

// covering returns the blocks that hold any of the bytes from off up to end.
func covering(off, end int64) extent { return extent{off / BlockSize, blocksFor(end)} }

func (e extent) has(index int64) bool { return e.first <= index && index < e.end }

// block is up to BlockSize bytes; the rest of it reads as zeros. Its array may
// be shared with the disk and with other copies of the filesystem, so only the
// owner writes to it, and only past the part that it has shared. That makes an
// append after a sync cost no copy.
type block struct {
	data    []byte // nil for a hole
	owner   cow.Tag
	shared  int32 // length of the prefix that the disk, or an older version, has too
	version int32 // 1 + the index in node.versions of this one, or 0 when it is clean
}

func blocksFor(size int64) int64 { return (size + BlockSize - 1) / BlockSize }

func (c *content) borrow() content {
	borrowed := *c
	borrowed.blocks = c.blocks.Borrow()
	return borrowed
}

func (c *content) dataOf(index int64) []byte {
	if b := c.blocks.Get(index); b != nil {
		return b.data
	}
	return nil
}

// read fills p from off, up to the end of the file, and returns the count.
func (c *content) read(p []byte, off int64) int {
	if off >= c.size {
		return 0
	}
	p = p[:min(int64(len(p)), c.size-off)]
	index, at := off/BlockSize, int(off&(BlockSize-1))
	for rest := p; len(rest) > 0; index, at = index+1, 0 {
		part := rest[:min(len(rest), BlockSize-at)]
		copied := 0
		if b := c.blocks.Get(index); b != nil && at < len(b.data) {
			copied = copy(part, b.data[at:])
		}
		if copied < len(part) {
			clear(part[copied:])
		}
		rest = rest[len(part):]
	}
	return len(p)
}

func (c *content) readAll() []byte {
	data := make([]byte, c.size)
	c.read(data, 0)
	return data
}

// set replaces a block with data that nobody will change.
func (c *content) set(index int64, data []byte) {
	b := c.blocks.Edit(index)
	if b.data == nil && !c.isReserved(index) {
		c.space++
	}
	*b = block{data: data}
}

// unset makes a hole of a block, but keeps its reservation.
func (c *content) unset(index int64) {
	if c.dataOf(index) == nil {
		return
	}
	if *c.blocks.Edit(index) = (block{}); !c.isReserved(index) {
		c.space--
	}
}

// stored lists the blocks of e that are not holes.
func (c *content) stored(e extent) (indexes []int64) {
	for index, b := range c.blocks.From(e.first) {
		if index >= e.end {
			break
		}
		if b.data != nil {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

func (c *content) isReserved(index int64) bool {
	i := sort.Search(len(c.reserved), func(i int) bool { return c.reserved[i].end > index })
	return i < len(c.reserved) && c.reserved[i].first <= index
}

func (c *content) isAllocated(index int64) bool { return c.dataOf(index) != nil || c.isReserved(index) }

// spaceOf counts the blocks of e that are stored or reserved.
func (c *content) spaceOf(e extent) (blocks int64) {
	for _, r := range c.reserved {
		blocks += max(0, min(r.end, e.end)-max(r.first, e.first))
	}
	return blocks + int64(len(slices.DeleteFunc(c.stored(e), c.isReserved)))
}

func (c *content) reserve(e extent) {
	c.space += e.end - e.first - c.spaceOf(e)
	first := sort.Search(len(c.reserved), func(i int) bool { return c.reserved[i].end >= e.first })
	end := sort.Search(len(c.reserved), func(i int) bool { return c.reserved[i].first > e.end })
	if first < end {
		e = extent{min(e.first, c.reserved[first].first), max(e.end, c.reserved[end-1].end)}
	}
	c.reserved = slices.Concat(c.reserved[:first], []extent{e}, c.reserved[end:])
}

// keepReserved gives the disk's content the reservations of the cache's. They take no part
// in a crash, since only a full disk can tell.
func (c *content) keepReserved(cached *content) {
	if !slices.Equal(c.reserved, cached.reserved) {
		for _, e := range cached.reserved {
			c.reserve(e)
		}
	}
}

// discard makes holes of whole blocks, and frees their space.
func (c *content) discard(e extent) {
	c.space -= c.spaceOf(e)
	if e == onwards(e.first) {
		c.blocks.Cut(e.first)
	}
	for _, index := range c.stored(e) {
		*c.blocks.Edit(index) = block{}
	}
	var kept []extent
	for _, r := range c.reserved {
		for _, part := range [...]extent{{r.first, min(r.end, e.first)}, {max(r.first, e.end), r.end}} {
			if part.first < part.end {
				kept = append(kept, part)
			}
		}
	}
	c.reserved = kept
}

// resize sets the length, and drops every byte past it. Only a file that does not grow
// loses what it has reserved there.
func (c *content) resize(size int64) {
	if size <= c.size {
		c.discard(onwards(blocksFor(size)))
	}
	c.size = size
	c.trim()
}

// trim drops the bytes past the end.
func (c *content) trim() {
	for _, index := range c.stored(onwards(blocksFor(c.size))) {
		c.unset(index)
	}
	index := c.size / BlockSize
	if data := c.dataOf(index); len(data) > int(c.size%BlockSize) {
		c.blocks.Edit(index).data = clip(data, index, c.size)
	}
}

// clip returns what a file of that size has of a block's data.
func clip(data []byte, index, size int64) []byte {
	if size <= index*BlockSize {
		return nil
	}
	return slices.Clip(data[:min(int64(len(data)), size-index*BlockSize)])
}

// store writes part at an offset within the block, on behalf of owner. With
// small set the file may well stay below one block, and gets less memory.
func (b *block) store(part []byte, at int, owner cow.Tag, small bool) {
	end := at + len(part)
	size := max(end, len(b.data))
	if b.owner != owner || at < int(b.shared) || end > cap(b.data) {
		b.owner, b.shared = owner, 0
		if len(part) == BlockSize {
			b.data = bytes.Clone(part)
			return
		}
		room := BlockSize
		if small && b.data == nil {
			room = size
		}
		b.data = append(make([]byte, 0, room), b.data...)
	}
	b.data = b.data[:size]
	copy(b.data[at:], part)
}
