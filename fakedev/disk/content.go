package disk

import (
	"bytes"
	"slices"
	"sync"

	"github.com/powercut/powercut/fakedev/device"
)

const (
	sectorsPerPage = 1024
	framesPerSlab  = 64
)

// span is a range of sectors.
type span struct {
	first int64
	count int
}

func sectorsOf(r device.Request) span {
	return span{r.Offset / device.SectorSize, len(r.Buf) / device.SectorSize}
}

// frame names the memory of one sector. Frame 0 is all zeros and never written.
type frame uint32

type slab [framesPerSlab][device.SectorSize]byte

// slot is the state of one sector.
type slot struct {
	frame   frame
	writing bool // a write in flight covers it
}

// content is what a read of the disk returns: a sparse table of frames. Writes
// move between the cache and the media by changing the table, never by copying.
type content struct {
	pages []*[sectorsPerPage]slot
	slabs []*slab
	free  []frame
	next  frame // the first frame that was never handed out
	// shared counts the first slabs, which a fork may be reading. Their frames are
	// never freed, and they never go back to the pool.
	shared int
}

// slabPool carries memory from one disk to the next, which spares a sweep the
// page faults of fresh memory.
var slabPool = sync.Pool{New: func() any { return new(slab) }}

var zeroSector [device.SectorSize]byte

func newContent(size int64) *content {
	pages := (size/device.SectorSize + sectorsPerPage - 1) / sectorsPerPage
	return &content{pages: make([]*[sectorsPerPage]slot, pages), next: 1}
}

// fork copies the table, and shares the frames.
func (c *content) fork() *content {
	c.shared = len(c.slabs)
	pages := slices.Clone(c.pages)
	for i, page := range pages {
		if page != nil {
			pages[i] = new(*page)
		}
	}
	return &content{pages: pages, slabs: slices.Clone(c.slabs), next: max(1, frame(c.shared*framesPerSlab)), shared: c.shared}
}

func (c *content) release() {
	for _, s := range c.slabs[c.shared:] {
		slabPool.Put(s)
	}
	*c = content{}
}

func (c *content) slot(sector int64) *slot {
	page := &c.pages[sector/sectorsPerPage]
	if *page == nil {
		*page = new([sectorsPerPage]slot)
	}
	return &(*page)[sector%sectorsPerPage]
}

func (c *content) bytes(f frame) []byte {
	return c.slabs[f/framesPerSlab][f%framesPerSlab][:]
}

// store copies one sector into a new frame.
func (c *content) store(sector []byte) frame {
	if bytes.Equal(sector, zeroSector[:]) {
		return 0
	}
	var f frame
	if n := len(c.free); n > 0 {
		f, c.free = c.free[n-1], c.free[:n-1]
	} else {
		f = c.next
		c.next++
		if int(f/framesPerSlab) == len(c.slabs) {
			c.slabs = append(c.slabs, slabPool.Get().(*slab))
		}
	}
	copy(c.bytes(f), sector)
	return f
}

func (c *content) drop(f frame) {
	if f != 0 && int(f/framesPerSlab) >= c.shared {
		c.free = append(c.free, f)
	}
}

// swap puts a frame in a sector and returns the one that was there.
func (c *content) swap(sector int64, f frame) frame {
	s := c.slot(sector)
	f, s.frame = s.frame, f
	return f
}

func (c *content) read(sector int64, buf []byte) {
	for ; len(buf) > 0; sector, buf = sector+1, buf[device.SectorSize:] {
		if f := c.slot(sector).frame; f != 0 {
			copy(buf, c.bytes(f))
		} else {
			clear(buf[:device.SectorSize])
		}
	}
}

func (c *content) write(sector int64, data []byte) {
	for ; len(data) > 0; sector, data = sector+1, data[device.SectorSize:] {
		c.drop(c.swap(sector, c.store(data[:device.SectorSize])))
	}
}

// claim marks sectors as being written, or returns one that already is.
func (c *content) claim(at span) (clash int64, ok bool) {
	for sector := at.first; sector < at.first+int64(at.count); sector++ {
		s := c.slot(sector)
		if s.writing {
			return sector, false
		}
		s.writing = true
	}
	return 0, true
}

func (c *content) unclaim(at span) {
	for i := range int64(at.count) {
		c.slot(at.first + i).writing = false
	}
}
