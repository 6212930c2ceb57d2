package faultfs

import (
	"iter"

	"github.com/powercut/powercut/fakedev/pending"
)

// land writes the chosen items to the disk, and boots a filesystem from it. That
// uses up the crash.
func (c *crash) land(choice pending.Choice) (*FS, []Loss) {
	var losses []Loss
	traceless := c.traceless(choice)
	for i, d := range c.changes {
		if !choice[i] && !c.follows(d) && !traceless[i] {
			losses = append(losses, Loss{i, d.item()})
		}
	}
	landing := make(map[*node]*fileLanding, len(c.files))
	for i := range c.files {
		landing[c.files[i].node] = &fileLanding{dirtyFile: &c.files[i], fs: c.fs, choice: choice}
	}
	for i, d := range c.changes {
		// The rename has removed that file already, so to lose the removal is to put it back.
		if d.displacement && !choice[i] && choice[i-1] && choice[d.arrival] && c.changes[d.arrival].replaced != nil {
			c.fs.disk.addName(d.owner, d.dropped, c.changes[d.arrival].replaced)
		}
		if !choice[i] || d.displacement {
			continue
		}
		if file := landing[d.owner]; file != nil {
			file.landBefore(d.seq)
			if d.kind == Resized {
				file.truncation = i + 1
			}
		}
		c.landChange(i, choice)
	}
	for _, file := range c.files {
		if file.links > 0 || file.synced != nil && file.synced.links > 0 { // or it is deleted, and stays so
			losses = landing[file.node].finish(losses)
		}
	}
	c.dropUnnamed()
	next := boot(c.fs.settings, c.fs.counters, c.fs.disk)
	next.mount()
	return next, losses
}

// fileLanding lands a file's chosen pieces, each in its place among the file's own changes.
type fileLanding struct {
	*dirtyFile
	fs         *FS
	choice     pending.Choice
	next       int    // piece
	seq        uint64 // of the last change that has landed
	truncation int    // 1 + the item of the last one that has landed
}

func (l *fileLanding) landBefore(seq uint64) {
	for l.seq = seq; l.next < len(l.pieces) && l.pieces[l.next].seq < seq; l.next++ {
		if p := &l.pieces[l.next]; l.choice[l.firstPiece+l.next] {
			start := p.from / p.unit * p.unit
			end := start + p.unit
			for l.next+1 < len(l.pieces) && l.pieces[l.next+1].version == p.version && l.choice[l.firstPiece+l.next+1] {
				l.next, end = l.next+1, end+p.unit
			}
			l.fs.landBytes(l.node, p.version, start, end)
		}
	}
}

// finish lands the rest of the file and its length, and appends its lost bytes to losses.
func (l *fileLanding) finish(losses []Loss) []Loss {
	landed := l.seq
	l.landBefore(l.fs.lastSeq + 1)
	var size int64
	l.fs.disk.editContent(l.node, func(synced *content) {
		for i, length := range l.lengths {
			switch {
			case !l.choice[l.firstLength+i]:
			case length.truncation == l.truncation-1:
				synced.size = max(synced.size, length.size)
			case length.truncation >= l.truncation: // that truncation is lost
				synced.size = length.size
			}
		}
		synced.trim()
		synced.keepReserved(&l.content)
		size = synced.size
	})
	for first, end := range l.runs(func(i int, p *piece) bool {
		// The zeros of a truncation are missed only if the file has grown over them since.
		missed := !p.superseded && p.from < l.size && l.fs.tailMayLag(p.version)
		moot := p.tail && !missed || p.cutBy != 0 && p.cutBy <= landed
		hidden := p.length != none && l.lengths[p.length].truncation >= l.truncation-1 && p.to > size
		return !moot && (!l.choice[l.firstPiece+i] || hidden)
	}) {
		losses = append(losses, Loss{l.firstPiece + first, l.bytesItem(l.pieces[first:end])})
	}
	return losses
}

// runs yields each stretch of lost pieces in which one begins where the last ended.
func (file *dirtyFile) runs(lost func(int, *piece) bool) iter.Seq2[int, int] {
	return func(yield func(first, end int) bool) {
		for first, end := 0, 1; first < len(file.pieces); first, end = end, end+1 {
			if !lost(first, &file.pieces[first]) {
				continue
			}
			for end < len(file.pieces) && file.pieces[end].from == file.pieces[end-1].to && lost(end, &file.pieces[end]) {
				end++
			}
			if !yield(first, end) {
				return
			}
		}
	}
}

// dropUnnamed frees what was durable only inside directories whose own names
// were lost.
func (c *crash) dropUnnamed() {
	var lost []*node
	for _, n := range c.fs.loaded {
		if n.dir != nil && n.synced != nil && n.synced.links == 0 {
			lost = append(lost, n)
		}
	}
	for i := 0; i < len(lost); i++ {
		for name, number := range lost[i].synced.names {
			n := c.fs.load(number, lost[i], name)
			if c.fs.disk.unlink(n); n.dir != nil {
				lost = append(lost, n)
			}
		}
	}
}
