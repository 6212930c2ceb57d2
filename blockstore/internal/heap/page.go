package heap

import (
	"encoding/binary"
	"slices"

	"github.com/powercut/powercut/blockstore/internal/core"
)

// A page is one sector, blank or always rewritten whole:
//
//	crc:4 length:4 fsynced:8 records
//
// fsynced is an LSN up to which all records were durable when it was written.
const (
	headerSize   = 16
	pageCapacity = core.Sector - headerSize
)

var le = binary.LittleEndian

// entry is a record in its page.
type entry struct {
	*core.Record
	raw  []byte // as the page stores it
	page *page
}

type page struct {
	sector  int64
	entries []*entry
	size    int // of their encodings

	writing bool
	waiting []func() // for a write that starts after the one in flight
}

func (p *page) add(n *entry) {
	n.page = p
	p.entries = append(p.entries, n)
	p.size += len(n.raw)
}

func (p *page) remove(n *entry) {
	i := slices.Index(p.entries, n)
	p.entries = slices.Delete(p.entries, i, i+1)
	p.size -= len(n.raw)
}

func (p *page) encode(b []byte, fsynced uint64) []byte {
	b = le.AppendUint32(le.AppendUint32(b, 0), uint32(headerSize+p.size))
	b = le.AppendUint64(b, fsynced)
	for _, n := range p.entries {
		b = append(b, n.raw...)
	}
	core.Seal(b)
	return b
}

// decode fills an empty page from its sector, which it keeps.
func (p *page) decode(g *core.Geometry, sector []byte) (fsynced uint64, err error) {
	if core.Blank(sector) {
		return 0, nil
	}
	length := le.Uint32(sector[4:])
	if length < headerSize || length > core.Sector || !core.Sealed(sector[:length]) {
		return 0, core.Damagedf("the metadata page at sector %d does not match its checksum", p.sector)
	}
	for body := sector[headerSize:length]; len(body) > 0; {
		record, rest, err := g.Decode(body)
		if err != nil {
			return 0, err
		}
		size := len(body) - len(rest)
		p.add(&entry{Record: record, raw: body[:size:size]})
		body = rest
	}
	return le.Uint64(sector[8:]), nil
}

// pageSet is a few pages, in a fixed order.
type pageSet []*page

func (s *pageSet) add(p *page) {
	if !slices.Contains(*s, p) {
		*s = append(*s, p)
	}
}

// extend adds empty pages until there are that many.
func (e *Engine) extend(pages int) {
	for len(e.pages) < pages {
		e.pages = append(e.pages, &page{sector: e.Meta.Start + 1 + int64(len(e.pages))})
	}
}

// writePage runs done once the page, as it is now, has been written. Two writes
// of one sector could land in either order, so a second waits for the first.
func (e *Engine) writePage(p *page, done func()) {
	p.waiting = append(p.waiting, done)
	if !p.writing {
		e.startWrite(p)
	}
}

func (e *Engine) startWrite(p *page) {
	covered := p.waiting
	p.writing, p.waiting = true, nil
	e.Disk.WriteSector(p.sector, func(b []byte) []byte { return p.encode(b, e.LSN.Fsynced) }, func() {
		p.writing = false
		if len(p.waiting) > 0 {
			e.startWrite(p)
		}
		for _, done := range covered {
			done()
		}
	})
}

func (e *Engine) writePages(pages pageSet, done func()) {
	var written core.Join
	for _, p := range pages {
		e.writePage(p, written.Add())
	}
	written.Then(done)
}

// rewrite puts r, which is no longer than the entry's record, in its place.
func (e *Engine) rewrite(n *entry, r *core.Record) *page {
	shrunk := len(n.raw) - e.Size(r)
	n.Record, n.raw = r, r.Encode(n.raw[:0])
	n.page.size -= shrunk
	e.used -= shrunk
	return n.page
}

// erase durably removes entries that have left their objects' lists.
func (e *Engine) erase(entries []*entry, done func()) {
	if len(entries) == 0 {
		done()
		return
	}
	var touched pageSet
	var size int
	for _, n := range entries {
		n.page.remove(n)
		touched.add(n.page)
		size += len(n.raw)
	}
	e.writePages(touched, func() {
		e.Disk.Fsync(func() {
			e.used -= size
			done()
		})
	})
}
