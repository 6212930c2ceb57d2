package workload

import (
	"math"
	"math/rand/v2"
)

// Most runs are small, because small runs are fast and most bugs need little. But a
// store flushes, rotates and compacts only at some size, and its counters wrap only
// after some count. So a share of the seeds is large, each in one or two ways: to be
// large in all would cost too much.

// size makes a workload large in one way.
type size func(w *Workload, pick picker)

// picker draws one of its arguments.
type picker func(values ...int) int

func newPicker(rng *rand.Rand) picker {
	return func(values ...int) int { return values[rng.IntN(len(values))] }
}

// sizes lists each medium's ways to be large. One that stands twice is twice as likely.
var sizes = [...][]size{
	Filesystem: {manyChanges, manyKeys, largeValues, manyChanges, realTime, manyKeys, largeValues, realTime},
	Disk:       {manyObjects, largestObjects, longLists, longChains, largestObjects, largeDisk, longLists, largestObjects, marathon, largestObjects},
}

// sizeOf returns the way in which a seed is large, or nil. Multiples of the golden
// ratio spread evenly, so a short range of seeds has each way in its due share.
func sizeOf(m Medium, seed uint64, percent int) size {
	place := float64(seed*goldenRatio) / math.MaxUint64 * 100
	if place >= float64(percent) {
		return nil
	}
	return sizes[m][int(place/float64(percent)*float64(len(sizes[m])))]
}

// manyChanges fills memtables and logs, and wraps what counts changes.
func manyChanges(w *Workload, pick picker) {
	w.Objects, w.ValueSize, w.LongLife = pick(1, 4, 16, 64), pick(64, 256, 1<<10, 4<<10), pick(500, 1500, 3000, 6000)
	varySyncs(w, pick)
}

// manyKeys grows trees, indexes and directories.
func manyKeys(w *Workload, pick picker) {
	w.Objects, w.ValueSize = pick(150, 400, 800, 1600, 3200), pick(64, 256, 1<<10, 4<<10)
	w.LongLife, w.Weights.Delete = 3*w.Objects/2, pick(2, 10, 10, 40)
	varySyncs(w, pick)
}

// largeValues takes values past buffers and pages, and files to many MiB.
func largeValues(w *Workload, pick picker) {
	w.Objects, w.ValueSize, w.LongLife = pick(4, 16, 32, 64), pick(128<<10, 300<<10, 600<<10, 1<<20), pick(50, 100, 200)
	w.Objects, w.Ambush = min(w.Objects, liveBytes/w.meanWrite(Filesystem)), pick(4, w.Ambush)
	varySyncs(w, pick)
}

// realTime lets timers fire.
func realTime(w *Workload, pick picker) {
	w.LongLife, w.LongLives, w.LifeTime, w.Steps = pick(30, 30, 100, 200), 60, pick(1300, 1300, 2500), 3*w.Steps
}

// varySyncs lets some runs pile up hundreds of unsynced changes.
func varySyncs(w *Workload, pick picker) {
	if rare := pick(0, 0, 1, 2); rare > 0 {
		w.Synced, w.Weights.Sync, w.Weights.Write = 0, rare, max(w.Weights.Write, 160)
	}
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

// What a large seed may cost, whichever sizes the user has fixed. Each is rough.
const (
	longLives     = 1.5      // in a run
	longLifeBytes = 18 << 20 // that one of them writes
	liveBytes     = 4 << 20  // of the large values that it holds at one time
	runBytes      = 1 << 30  // that a run of a fixed length writes
	fewestOutages = 5        // outside them
	// Every object is read back after every outage, so the other outages are as many as
	// fit in that many reads, and in that many bytes.
	readBacks     = 2000
	readBackBytes = 20 << 20
)

// fit makes the sizes that were drawn suit those that the user has fixed, and gives
// the run the steps for its long lives.
func (w *Workload) fit(m Medium, fixed func(flag string) bool) {
	changes := w.Weights.Write + w.Weights.Delete
	if w.LongLife == 0 || changes == 0 {
		return
	}
	stepsPerChange := float64(w.Weights.total()) / float64(changes)
	if !fixed("long-life") {
		w.LongLife = max(1, min(w.LongLife, longLifeBytes/w.meanWrite(m)))
	}
	if !fixed("steps") {
		bytes := w.Objects * max(w.ObjectSize, w.meanWrite(m))
		outages := max(fewestOutages, min(readBacks/w.Objects, readBackBytes/bytes))
		w.Steps = min(w.Steps, outages*w.stepsPerOutage())
		w.Steps = min(maxSteps, w.Steps+int(longLives*float64(w.LongLife)*stepsPerChange))
		return
	}
	// A run of a fixed length keeps most of it for outages, and has no more objects to
	// read back after each than it can write.
	room := max(1, int(float64(w.Steps)/stepsPerChange/4))
	if !fixed("long-life") {
		w.LongLife = min(w.LongLife, room)
	}
	if mean := w.meanWrite(m); m == Filesystem && !fixed("value-size") && mean > runBytes/4/room {
		w.ValueSize = max(w.ValueSize/mean*(runBytes/4/room), min(w.ValueSize, Default(m).ValueSize), w.ValueUnit)
	}
	if !fixed("objects") {
		w.Objects = min(w.Objects, max(2*room, Default(m).Objects))
	}
}

// stepsPerOutage estimates the length of a life that is not long.
func (w *Workload) stepsPerOutage() int {
	p := w.Weights
	return 1 + p.total()/max(1, p.Restart+p.Crash+p.Kill)
}

// meanWrite estimates the bytes of a change, as the generator draws them.
func (w *Workload) meanWrite(m Medium) int {
	switch {
	case m == Filesystem:
		return 1 + w.ValueSize/6
	case w.ValueSize == 0:
		return w.ObjectSize / 4
	}
	return min(w.ValueSize, w.ObjectSize)
}
