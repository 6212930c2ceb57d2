package disk

import (
	"slices"

	"github.com/powercut/powercut/fakedev/device"
)

// cacheSectors is the cache's capacity, 64 MiB. Past it the oldest write goes
// to the media, as on a real disk.
const cacheSectors = 64 << 20 / device.SectorSize

// cache is the volatile write cache, kept as an undo log: content already shows
// each cached write, and the log holds the frames that the write replaced.
type cache struct {
	content   *content
	writes    []write // in order of completion
	replaced  []frame // the writes' frames, one after another
	completed uint64  // writes that ever entered
}

// write is a write that is not durable yet.
type write struct {
	Request
	span        // less than the request's range, if that failed part of the way
	data []byte // while it is in flight; nil once the cache has it
	turn uint64 // how many writes entered the cache before it
}

func (w write) cached() bool { return w.data == nil }

func (c *cache) add(r Request, data []byte) {
	first, count := r.Offset/device.SectorSize, len(data)/device.SectorSize
	for i := range count {
		f := c.content.store(data[i*device.SectorSize:][:device.SectorSize])
		c.replaced = append(c.replaced, c.content.swap(first+int64(i), f))
	}
	c.writes = append(c.writes, write{Request: r, span: span{first, count}, turn: c.completed})
	c.completed++
	for len(c.replaced) > cacheSectors {
		c.destageOldest()
	}
}

// destage makes durable the first n writes that ever entered.
func (c *cache) destage(n uint64) {
	for len(c.writes) > 0 && c.writes[0].turn < n {
		c.destageOldest()
	}
}

func (c *cache) destageOldest() {
	count := c.writes[0].count
	for _, f := range c.replaced[:count] {
		c.content.drop(f)
	}
	c.writes, c.replaced = c.writes[1:], c.replaced[count:]
}

// undo makes the content show the media. It returns the writes' own frames, one after
// another, in the memory of the log.
func (c *cache) undo() []frame {
	frames, end := c.replaced, len(c.replaced)
	for _, w := range slices.Backward(c.writes) {
		end -= w.count
		for i := range w.count {
			frames[end+i] = c.content.swap(w.first+int64(i), frames[end+i])
		}
	}
	return frames
}

// discard asks about each cached write, oldest first, and forgets those for which drop
// is true, as if they had never been made. The others stay cached.
func (c *cache) discard(drop func() bool) (dropped []Request) {
	writes, frames := c.writes, c.undo()
	c.writes, c.replaced = nil, nil
	for _, w := range writes {
		gone := drop()
		for i, f := range frames[:w.count] {
			if gone {
				c.content.drop(f)
			} else {
				c.replaced = append(c.replaced, c.content.swap(w.first+int64(i), f))
			}
		}
		if frames = frames[w.count:]; gone {
			dropped = append(dropped, w.Request)
		} else {
			c.writes = append(c.writes, w)
		}
	}
	return dropped
}

// empty undoes every cached write, then lands on the media the sectors that
// are kept, oldest write first. kept has an element for each replaced frame.
func (c *cache) empty(kept []bool) {
	frames := c.undo()
	for _, w := range c.writes {
		for i, f := range frames[:w.count] {
			if kept[i] {
				f = c.content.swap(w.first+int64(i), f)
			}
			c.content.drop(f)
		}
		frames, kept = frames[w.count:], kept[w.count:]
	}
	c.writes, c.replaced = c.writes[:0], c.replaced[:0]
}
