package disk

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/fakedev/pending"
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
	Index int // among the writes that were at risk in this cut
	Request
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
	writes := d.atRisk()
	return d.cutPower(writes, cut.draw(d.rng, writes))
}

// cutPower lands the chosen sectors of the writes at risk, and drops the others.
func (d *Disk) cutPower(writes []write, choice pending.Choice) (losses []Loss) {
	d.cache.empty(choice)
	d.interrupt()
	for index, w := range writes {
		loss := Loss{Index: index, Request: w.Request, Cached: w.cached(), Kept: choice[:w.count:w.count]}
		choice = choice[w.count:]
		if !w.cached() {
			d.content.unclaim(w.span)
			for i, kept := range loss.Kept {
				if kept {
					d.content.write(w.first+int64(i), w.data[i*device.SectorSize:][:device.SectorSize])
				}
			}
		}
		if slices.Contains(loss.Kept, false) {
			losses = append(losses, loss)
		}
		if d.cfg.Trace != nil {
			d.cfg.Trace(fmt.Sprintf("power loss: disk #%d, %v", w.Number, loss))
		}
	}
	return losses
}

// draw makes a random legal choice among the sectors of writes.
func (cut Cut) draw(rng *rand.Rand, writes []write) (choice pending.Choice) {
	for index, w := range writes {
		kept := cut.drawWrite(rng, w.count, w.cached())
		if slices.Contains(cut.Spare, index) {
			kept = prefix(w.count, w.count)
		}
		choice = append(choice, kept...)
	}
	return choice
}

// drawWrite decides which of a write's sectors reach the media.
func (cut Cut) drawWrite(rng *rand.Rand, sectors int, cached bool) []bool {
	const dropped, whole, torn = 0, 1, 2
	var fate int
	switch {
	case !cached:
		fate = rng.IntN(3)
	case rng.IntN(100) >= cut.SurvivalPercent:
		fate = dropped
	case cut.Scatter && rng.IntN(100) >= cut.SurvivalPercent:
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
		return prefix(sectors, 1+rng.IntN(sectors-1))
	}
	kept := make([]bool, sectors)
	for i := range kept {
		kept[i] = rng.IntN(2) == 0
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
	for _, req := range d.inFlight.writes() {
		length := d.rng.IntN(2) * len(req.Buf)
		d.land(req, length)
		if d.cfg.Trace != nil {
			d.cfg.Trace(fmt.Sprintf("kill: disk #%d, %d bytes of the %s reach the disk", req.number, length, req.identity()))
		}
	}
	d.interrupt()
}

// interrupt ends the current boot. No request that is in flight will complete.
func (d *Disk) interrupt() {
	d.boot++
	d.inFlight = nil
}
