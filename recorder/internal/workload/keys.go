package workload

import (
	"fmt"
	"math/bits"
	"math/rand/v2"

	"github.com/powercut/powercut/histories"
)

// Keys is the data of a key-value store: values that are replaced and read whole.
var Keys Data = keys{}

type keys struct{}

// recordSize is the length of the shortest value that names its put.
const recordSize = histories.RecordSize

// defaults is harsh, as users' first sweep should be.
func (keys) defaults() Workload {
	return Workload{
		Steps: 2000, MaxInflight: 8, PerObject: 3, Objects: 6, ValueSize: 12 << 10,
		Weights: Weights{Wait: 500, Write: 80, Delete: 10, Read: 30, Sync: 12, Restart: 1, Crash: 3, Kill: 2},
		Synced:  30, RecoveryCut: 30, Aftershock: 25, Ambush: 60, Survival: DrawnSurvival, Scatter: 25,
		ValueUnit: 1, Large: 56, LongLives: 35, Insist: true,
	}
}

func (keys) validate(w *Workload) error {
	if w.ValueSize < w.ValueUnit {
		return fmt.Errorf("--value-size must be at least %d", w.ValueUnit)
	}
	return nil
}

func (keys) Lengths(w *Workload) (unit, largest int) { return w.ValueUnit, w.ValueSize }

func (keys) meanWrite(w *Workload) int { return 1 + w.ValueSize/6 }

func (keys) drawSwarm(w *Workload, rng *rand.Rand) {
	pick := newPicker(rng)
	w.ValueSize = pick(64, 1<<10, 4<<10, 12<<10, 64<<10)
	w.Synced = pick(0, 10, 30, 100)
}

func (keys) drawArguments(s *Step, w *Workload, rng *rand.Rand) {
	switch s.Action {
	case Write:
		s.Length, s.Sync = valueLength(w, rng), chance(rng, w.Synced)
	case Delete:
		s.Sync = chance(rng, w.Synced)
	case Read, Sync, Stabilize, Rollback, Wait, Await, Restart, Crash, Kill, Fault, Pause:
	}
}

// valueLength draws the length of a value.
func valueLength(w *Workload, rng *rand.Rand) int {
	if w.EmptyValues && chance(rng, 3) {
		return 0
	}
	// Small values share a sector and large ones span several: both are common.
	units := max(1, w.ValueSize/w.ValueUnit>>(2*rng.IntN(4)))
	length := 1 + rng.IntN(units)
	if w.ValueUnit > 1 {
		return length * w.ValueUnit
	}
	// Where any length may occur, so must those at which encodings and buffers change.
	switch rng.IntN(16) {
	case 0:
		length = 1 + rng.IntN(2*recordSize)
	case 1, 2:
		length = 1<<rng.IntN(bits.Len(uint(w.ValueSize))) + rng.IntN(3) - 1
	}
	return max(1, min(length, w.ValueSize))
}

func (keys) sizes() []size {
	return []size{manyChanges, manyKeys, largeValues, manyChanges, realTime, manyKeys, largeValues, realTime}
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
	w.Objects, w.Ambush = min(w.Objects, liveBytes/keys{}.meanWrite(w)), pick(4, w.Ambush)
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
