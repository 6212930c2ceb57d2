package workload

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/powercut/powercut/fakedev/device"
)

// Blocks is the data of a block store: objects of one size, written and read in ranges.
var Blocks Data = blocks{}

type blocks struct{}

// Granule is the unit of a block store's reads and writes.
const Granule = device.SectorSize

// defaults is gentle, with one operation an object and whole recoveries.
func (blocks) defaults() Workload {
	return Workload{
		Steps: 10000, MaxInflight: 8, PerObject: 1, Objects: 4, ObjectSize: 128 << 10,
		Weights:  Weights{Wait: 500, Write: 60, Delete: 6, Read: 40, Sync: 30, Stabilize: 50, Rollback: 6, Restart: 1, Crash: 2},
		FullRead: 25, Survival: 50, MaxEntries: 32, LongLives: 35, Insist: true,
	}
}

func (blocks) validate(w *Workload) error {
	switch {
	case w.EmptyValues:
		return errors.New("--empty-values does not apply to a block store")
	case w.ValueSize%Granule != 0:
		return fmt.Errorf("--value-size %d: on a disk it must be a multiple of %d", w.ValueSize, Granule)
	}
	return nil
}

func (blocks) Lengths(w *Workload) (unit, largest int) { return Granule, w.ObjectSize }

func (blocks) meanWrite(w *Workload) int {
	return min(cmp.Or(w.ValueSize, w.ObjectSize/4), w.ObjectSize)
}

func (blocks) drawSwarm(w *Workload, rng *rand.Rand) {
	pick, p := newPicker(rng), &w.Weights
	p.Stabilize = scale(rng, p.Stabilize, 5)
	p.Rollback = scale(rng, 2*p.Rollback, 20)
	w.ObjectSize = pick(16<<10, 32<<10, 64<<10, 128<<10, 128<<10, 256<<10)
	w.ValueSize = pick(0, 0, Granule, 2*Granule, 4*Granule)
	w.FullRead = pick(0, 25, 100)
	w.FullWrite = pick(0, 5, 20, 50)
	w.LogSize = w.ObjectSize * pick(0, 2, 2, 4, 8)
	w.SpareBlocks = pick(0, 1, 2, 2, 4)
	w.CompactAfter = pick(1, 1, 2, 4, 8, 32)
	w.PartialRollback = pick(0, 30, 60)
	if chance(rng, 16) {
		// The opposite of cramped: long stretches of small writes in which nothing
		// makes the store fsync. An object's unsynced metadata then spreads over
		// several sectors, which a power cut can part.
		w.LogSize, w.SpareBlocks, w.CompactAfter, w.Ambush = 0, 0, pick(64, 128, 256), 0
		w.FullWrite, w.ValueSize, w.Survival = 0, pick(1, 2, 4)*Granule, 50
		p.Write, p.Sync, p.Stabilize, p.Delete, p.Restart = 240, pick(1, 2, 4), pick(2, 4, 8), min(p.Delete, 2), min(p.Restart, 1)
	}
	w.VersionBits, w.Large = pick(0, 0, 0, 8, 16, 31, 32), 40
}

func (blocks) drawArguments(s *Step, w *Workload, rng *rand.Rand) {
	switch s.Action {
	case Write:
		switch {
		case chance(rng, w.FullWrite):
			s.Length = w.ObjectSize
		case w.Large > 0 && w.ObjectSize == maxObjectSize && chance(rng, 60):
			// Of so many granules, an even draw would hardly ever be one or two.
			s.Offset, s.Length = granules(w, rng, min(cmp.Or(w.ValueSize, w.ObjectSize), Granule<<rng.IntN(2)))
		default:
			s.Offset, s.Length = granules(w, rng, w.ValueSize)
		}
	case Read:
		if !chance(rng, w.FullRead) {
			s.Offset, s.Length = granules(w, rng, 0)
		}
	case Stabilize:
		s.Lag = drawLag(rng, 25)
	case Rollback:
		s.Lag = drawLag(rng, w.PartialRollback)
	case Delete, Sync, Wait, Await, Restart, Crash, Kill, Fault, Pause:
	}
}

func drawLag(rng *rand.Rand, percent int) int {
	if !chance(rng, percent) {
		return 0
	}
	return 1 + rng.IntN(2)
}

// granules draws a range of an object, of at most limit bytes unless that is 0.
func granules(w *Workload, rng *rand.Rand, limit int) (offset, length int) {
	count := w.ObjectSize / Granule
	first := rng.IntN(count)
	room := count - first
	if limit > 0 {
		room = min(room, limit/Granule)
	}
	return first * Granule, (1 + rng.IntN(room)) * Granule
}

func (blocks) sizes() []size {
	return []size{manyObjects, largestObjects, longLists, longChains, largestObjects, largeDisk, longLists, largestObjects, marathon, largestObjects}
}

// manyObjects spreads metadata over many sectors, and data over many blocks.
func manyObjects(w *Workload, pick picker) {
	w.Objects, w.ObjectSize = pick(100, 300, 600, 1200), pick(16<<10, 16<<10, 64<<10)
	w.LogSize, w.LongLife, w.MaxInflight = w.ObjectSize*pick(0, 0, 8, 64), w.Objects, pick(8, 32, 128, 512)
}

// largestObjects has the most granules and checksums that an object can have.
func largestObjects(w *Workload, _ picker) {
	scale := maxObjectSize / w.ObjectSize
	w.ObjectSize, w.LogSize, w.Objects = maxObjectSize, w.LogSize*scale, min(w.Objects, 4)
	w.ValueSize, w.FullWrite, w.Steps = 0, min(w.FullWrite, 20), w.Steps/2
}

// largeDisk has data at offsets of hundreds of MiB, and past 1 GiB.
func largeDisk(w *Workload, pick picker) {
	w.Objects, w.ObjectSize, w.LogSize = 640, maxObjectSize, 0
	if pick(0, 1) == 1 {
		w.Objects, w.ObjectSize, w.LogSize = 64, 64<<10, maxLogSize
	}
	w.ValueSize, w.FullWrite, w.FullRead, w.Ambush, w.LongLife = 2*Granule, 0, 0, 0, 3*w.Objects
}

// longLists lets hundreds of objects wait, and then stabilizes or rolls them back at once.
func longLists(w *Workload, pick picker) {
	w.Objects, w.ObjectSize, w.MaxEntries = pick(200, 300, 600), 16<<10, 1024
	w.LogSize, w.SpareBlocks, w.LongLife, w.ValueSize, w.FullWrite = 0, 1024, 8*w.Objects, Granule, 0
	p := &w.Weights
	p.Write, p.Delete, p.Stabilize, p.Rollback, p.Sync = 400, min(p.Delete, 4), pick(1, 2), pick(1, 2), pick(2, 8)
}

// longChains piles up versions on a few objects.
func longChains(w *Workload, pick picker) {
	w.Objects, w.ObjectSize, w.ValueSize, w.FullWrite = pick(1, 2, 4), pick(w.ObjectSize, maxObjectSize), Granule, 0
	w.LogSize, w.CompactAfter, w.LongLife = 0, pick(128, 512), pick(300, 600)
	w.Weights.Delete, w.Weights.Stabilize = min(w.Weights.Delete, 1), pick(1, 2, 8)
}

// marathon takes the counts of changes, sectors and openings past what 16 or 12 bits hold.
func marathon(w *Workload, pick picker) {
	w.Steps, w.Objects, w.ObjectSize, w.ValueSize, w.FullWrite = 400_000, 8, 16<<10, Granule, 0
	w.LogSize, w.Ambush, w.MaxInflight, w.PerObject = w.ObjectSize*pick(0, 8), 0, 16, 2
	p := &w.Weights
	p.Wait, p.Write, p.Read, p.Delete, p.Stabilize = 500, 200, 10, min(p.Delete, 6), 25
	p.Crash, p.Restart = pick(2, 8), min(p.Restart, 1)
}
