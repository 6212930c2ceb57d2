package disk

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/powercut/powercut/fakedev/device"
)

// Cut describes a power cut.
type Cut struct {
	// SurvivalPercent is each cached write's chance of having reached the media.
	SurvivalPercent int
	// Scatter makes a torn write keep any subset of its sectors rather than a
	// prefix, and lets a surviving cached write be torn too.
	Scatter bool
	// Spare lists, by [Loss.Index], writes that land whole whatever their draw.
	// The other draws stay as they were.
	Spare []int
}

// Loss is a write that a power cut took, whole or in part.
type Loss struct {
	Index  int // among the writes that were at risk in this cut
	Offset int64
	Cached bool   // it had completed; otherwise it was in flight
	Kept   []bool // for each of its sectors
}

func (l Loss) String() string {
	state := "in-flight"
	if l.Cached {
		state = "cached"
	}
	return fmt.Sprintf("%s write of %d bytes at %d %s", state, len(l.Kept)*device.SectorSize, l.Offset, l.fate())
}

func (l Loss) fate() string {
	if !slices.Contains(l.Kept, false) {
		return "landed whole"
	}
	if !slices.Contains(l.Kept, true) {
		return "was dropped"
	}
	picture := make([]byte, len(l.Kept))
	for i, kept := range l.Kept {
		picture[i] = '.'
		if kept {
			picture[i] = '#'
		}
	}
	return fmt.Sprintf("was torn, keeping sectors [%s]", picture)
}

// PowerLoss cuts the power. Each cached write survives or not; each write in
// flight lands whole, torn or not at all; and what is left is on the media for
// good. No callback runs, now or later.
func (d *Disk) PowerLoss(cut Cut) []Loss {
	var losses []Loss
	index := 0
	decide := func(w cachedWrite, cached bool) []bool {
		loss := Loss{Index: index, Offset: w.first * device.SectorSize, Cached: cached, Kept: d.draw(cut, w.count, cached)}
		index++
		if slices.Contains(cut.Spare, loss.Index) {
			loss.Kept = prefix(w.count, w.count)
		}
		if slices.Contains(loss.Kept, false) {
			losses = append(losses, loss)
		}
		if d.cfg.Trace != nil {
			d.cfg.Trace(fmt.Sprintf("power loss: disk #%d, %v", w.number, loss))
		}
		return loss.Kept
	}
	d.cache.empty(func(w cachedWrite) []bool { return decide(w, true) })
	for _, req := range d.interrupt() {
		at := sectorsOf(req.Request)
		d.content.unclaim(at)
		for i, kept := range decide(cachedWrite{req.number, at}, false) {
			if kept {
				d.content.write(at.first+int64(i), req.Buf[i*device.SectorSize:][:device.SectorSize])
			}
		}
	}
	return losses
}

// draw decides which of a write's sectors reach the media.
func (d *Disk) draw(cut Cut, sectors int, cached bool) []bool {
	const dropped, whole, torn = 0, 1, 2
	var fate int
	switch {
	case !cached:
		fate = d.rng.IntN(3)
	case d.rng.IntN(100) >= cut.SurvivalPercent:
		fate = dropped
	case cut.Scatter && d.rng.IntN(100) >= cut.SurvivalPercent:
		fate = torn
	default:
		fate = whole
	}
	switch {
	case fate == dropped:
		return prefix(sectors, 0)
	case fate == whole:
		return prefix(sectors, sectors)
	case sectors > 1 && !cut.Scatter:
		return prefix(sectors, 1+d.rng.IntN(sectors-1))
	}
	kept := make([]bool, sectors)
	for i := range kept {
		kept[i] = d.rng.IntN(2) == 0
	}
	return kept
}

func prefix(sectors, kept int) []bool {
	p := make([]bool, sectors)
	for i := range kept {
		p[i] = true
	}
	return p
}

// Kill ends the store's process while the disk keeps its power. The cache lives
// on, for a later power cut to take. Each write in flight had reached the disk
// or had not, no fsync in flight takes effect, and no callback runs.
func (d *Disk) Kill() {
	for _, req := range d.interrupt() {
		length := d.rng.IntN(2) * len(req.Buf)
		d.land(req, length)
		if d.cfg.Trace != nil {
			d.cfg.Trace(fmt.Sprintf("kill: disk #%d, %d bytes of the %s reach the disk", req.number, length, describe(req.Request)))
		}
	}
}

// interrupt ends the current boot, and returns the writes that were in flight
// in order of submission.
func (d *Disk) interrupt() []*request {
	d.boot++
	writes := slices.DeleteFunc(d.inFlight, func(r *request) bool { return r.Op != device.Write })
	slices.SortFunc(writes, func(a, b *request) int { return cmp.Compare(a.number, b.number) })
	d.inFlight = nil
	return writes
}
