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

// sizeOf returns the way in which a seed is large, or nil. Multiples of the golden
// ratio spread evenly, so a short range of seeds has each way in its due share.
func sizeOf(data Data, seed uint64, percent int) size {
	place := float64(seed*goldenRatio) / math.MaxUint64 * 100
	if place >= float64(percent) {
		return nil
	}
	sizes := data.sizes()
	return sizes[int(place/float64(percent)*float64(len(sizes)))]
}

// What a large seed may cost, whichever sizes the user has fixed. Each is rough.
const (
	longLives     = 1.5      // in a run
	longLifeBytes = 18 << 20 // that one of them writes
	liveBytes     = 4 << 20  // of the large values that it holds at one time
	runBytes      = 1 << 30  // that a run of a fixed length writes
	fewestOutages = 5        // outside its long lives
	// Every object is read back after every outage, so the other outages are as many as
	// fit in that many reads, and in that many bytes.
	readBacks     = 2000
	readBackBytes = 20 << 20
)

// fit makes the sizes that were drawn suit those that the user has fixed, and gives
// the run the steps for its long lives.
func (w *Workload) fit(data Data, fixed func(flag string) bool) {
	changes := w.Weights.Write + w.Weights.Delete
	if w.LongLife == 0 || changes == 0 {
		return
	}
	stepsPerChange := float64(w.Weights.total()) / float64(changes)
	if !fixed("long-life") {
		w.LongLife = max(1, min(w.LongLife, longLifeBytes/data.meanWrite(w)))
	}
	if !fixed("steps") {
		bytes := w.Objects * max(w.ObjectSize, data.meanWrite(w))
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
	if mean := data.meanWrite(w); data == Keys && !fixed("value-size") && mean > runBytes/4/room {
		w.ValueSize = max(w.ValueSize/mean*(runBytes/4/room), min(w.ValueSize, data.defaults().ValueSize), w.ValueUnit)
	}
	if !fixed("objects") {
		w.Objects = min(w.Objects, max(2*room, data.defaults().Objects))
	}
}

// stepsPerOutage estimates the length of a life that is not long.
func (w *Workload) stepsPerOutage() int {
	p := w.Weights
	return 1 + p.total()/max(1, p.Restart+p.Crash+p.Kill)
}
