// Package workload decides what a run does: its sizes and weights, and from them
// its steps. It knows nothing of any store's state.
package workload

import (
	"fmt"

	"github.com/powercut/powercut/fakedev/device"
	"github.com/powercut/powercut/histories"
)

// Granule is the unit of a block store's reads and writes.
const Granule = device.SectorSize

// recordSize is the length of the shortest value that names its put.
const recordSize = histories.RecordSize

// DrawnSurvival is the [Workload.Survival] with which each power cut draws its own.
const DrawnSurvival = -1

// Medium is what a store runs on.
type Medium uint8

// The media.
const (
	Disk       Medium = iota // objects, written and read in ranges
	Filesystem               // keys, whose values are replaced whole
)

// Workload is every setting that shapes a run. [Knobs] explains each number.
type Workload struct {
	Steps        int `json:"steps"`
	MaxInflight  int `json:"max_inflight"`
	PerObject    int `json:"per_object"`
	Objects      int `json:"objects"`
	ObjectSize   int `json:"object_size,omitzero"`
	ValueSize    int `json:"value_size,omitzero"`
	LogSize      int `json:"log_size,omitzero"`
	SpareBlocks  int `json:"spare_blocks,omitzero"`
	CompactAfter int `json:"compact_after,omitzero"`
	ValueUnit    int `json:"value_unit,omitzero"`
	MaxEntries   int `json:"max_entries,omitzero"`
	VersionBits  int `json:"version_bits,omitzero"`

	Large     int `json:"large,omitzero"` // says what the sizes were drawn from
	LongLife  int `json:"long_life,omitzero"`
	LongLives int `json:"long_lives,omitzero"`
	LifeTime  int `json:"life_time,omitzero"`

	Weights Weights `json:"weights"`

	FullRead        int `json:"full_read,omitzero"`
	FullWrite       int `json:"full_write,omitzero"`
	PartialRollback int `json:"partial_rollback,omitzero"`
	Synced          int `json:"synced,omitzero"`
	RecoveryCut     int `json:"recovery_cut,omitzero"`
	Aftershock      int `json:"aftershock,omitzero"`
	Ambush          int `json:"ambush,omitzero"`
	Survival        int `json:"survival"`
	Scatter         int `json:"scatter,omitzero"`

	Faults Faults `json:"faults,omitzero"`
	// EmptyValues says that the store takes them.
	EmptyValues bool `json:"empty_values,omitzero"`
	// Insist has a store that refuses changes, or fails syncs, left idle and asked again.
	Insist bool `json:"insist,omitzero"`
}

// FromFormat1 fills in the settings that a header of format 1 lacks, as they were
// fixed then, so that its seed still gives its run.
func (w *Workload) FromFormat1() {
	if w.ObjectSize == 0 {
		w.ValueUnit = recordSize
	} else {
		w.MaxEntries = 32
	}
}

// Weights are the odds of each action at a step.
type Weights struct {
	Wait      int `json:"wait,omitzero"`
	Write     int `json:"write,omitzero"`
	Delete    int `json:"delete,omitzero"`
	Read      int `json:"read,omitzero"`
	Sync      int `json:"sync,omitzero"`
	Stabilize int `json:"stabilize,omitzero"`
	Rollback  int `json:"rollback,omitzero"`
	Restart   int `json:"restart,omitzero"`
	Crash     int `json:"crash,omitzero"`
	Kill      int `json:"kill,omitzero"`
	Fault     int `json:"fault,omitzero"`
}

func (p Weights) byAction() [Fault + 1]int {
	return [...]int{
		Wait: p.Wait, Write: p.Write, Delete: p.Delete, Read: p.Read, Sync: p.Sync, Stabilize: p.Stabilize,
		Rollback: p.Rollback, Restart: p.Restart, Crash: p.Crash, Kill: p.Kill, Fault: p.Fault,
	}
}

func (p Weights) total() (sum int) {
	for _, weight := range p.byAction() {
		sum += weight
	}
	return sum
}

// Default is the plain workload of a medium. A disk's is gentle, with one
// operation an object and whole recoveries; a filesystem's is harsh.
func Default(m Medium) Workload {
	if m == Disk {
		return Workload{
			Steps: 10000, MaxInflight: 8, PerObject: 1, Objects: 4, ObjectSize: 128 << 10,
			Weights:  Weights{Wait: 500, Write: 60, Delete: 6, Read: 40, Sync: 30, Stabilize: 50, Rollback: 6, Restart: 1, Crash: 2},
			FullRead: 25, Survival: 50, MaxEntries: 32, LongLives: 35, Insist: true,
		}
	}
	return Workload{
		Steps: 2000, MaxInflight: 8, PerObject: 3, Objects: 6, ValueSize: 12 << 10,
		Weights: Weights{Wait: 500, Write: 80, Delete: 10, Read: 30, Sync: 12, Restart: 1, Crash: 3, Kill: 2},
		Synced:  30, RecoveryCut: 30, Aftershock: 25, Ambush: 60, Survival: DrawnSurvival, Scatter: 25,
		ValueUnit: 1, Large: 56, LongLives: 35, Insist: true,
	}
}

// Validate says what is wrong with a workload, by the flag that sets it.
func (w *Workload) Validate(m Medium) error {
	for _, k := range Knobs {
		if k.appliesTo(m) {
			if err := k.Check(*k.field(w)); err != nil {
				return fmt.Errorf("--%s %d: %w", k.Flag, *k.field(w), err)
			}
		}
	}
	switch {
	case w.Weights == Weights{}:
		return fmt.Errorf("every --p-* weight is 0, so no step could do anything")
	case m == Filesystem && w.ValueSize < w.ValueUnit:
		return fmt.Errorf("--value-size must be at least %d", w.ValueUnit)
	case m == Disk && w.EmptyValues:
		return fmt.Errorf("--empty-values does not apply to a block store")
	case m == Disk && w.ValueSize%Granule != 0:
		return fmt.Errorf("--value-size %d: on a disk it must be a multiple of %d", w.ValueSize, Granule)
	case w.Weights.Fault > 0 && len(w.Faults.on(m)) == 0:
		return fmt.Errorf("--faults %v: a disk has no such error", w.Faults)
	}
	return nil
}

// SmallWrite returns the length of a small write that the workload could draw. If it can,
// that names its change.
func (w *Workload) SmallWrite(m Medium) int {
	if m == Disk {
		return Granule
	}
	return min(recordSize+w.ValueUnit-1, w.ValueSize) / w.ValueUnit * w.ValueUnit
}

// Semantics is what the workload must know of a store to ask it only for what
// a correct store grants.
type Semantics struct {
	Medium    Medium
	Commit    histories.Commit
	Writes    histories.WriteStyle
	Versioned bool
}
