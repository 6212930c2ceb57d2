package faultfs

import (
	"bytes"

	"github.com/powercut/powercut/fakedev/faultfs/internal/cow"
)

// content is the bytes of a file, either as cached or as on the disk.
type content struct {
	size     int64
	blocks   cow.Array[block]
	stored   int64 // blocks that are not holes
	reserved int64 // blocks promised by Allocate
}

// block is up to BlockSize bytes; the rest of it reads as zeros. Its array may
// be shared with the disk and with other copies of the filesystem, so only the
// owner writes to it, and only past the part that it has shared. That makes an
// append after a sync cost no copy.
type block struct {
	data   []byte // nil for a hole
	owner  cow.Tag
	shared int32 // length of the prefix that the disk has too
	span   int32 // 1 + its index in node.spans, or 0 when it is clean
}

func blocksFor(size int64) int64 { return (size + BlockSize - 1) / BlockSize }

// space is the number of blocks that the file takes.
func (c *content) space() int64 { return max(c.stored, c.reserved) }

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
	if b.data == nil {
		c.stored++
	}
	*b = block{data: data}
}

func (c *content) resize(size int64) {
	if size <= c.size {
		keep := blocksFor(size)
		for _, b := range c.blocks.From(keep) {
			if b.data != nil {
				c.stored--
			}
		}
		c.blocks.Cut(keep)
		c.reserved = min(c.reserved, keep)
		if tail := int(size % BlockSize); len(c.dataOf(size/BlockSize)) > tail {
			b := c.blocks.Edit(size / BlockSize)
			b.data = b.data[:tail:tail]
		}
	}
	c.size = size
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
