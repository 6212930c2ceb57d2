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

// recordSize is the unit of a value.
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

// Default is the plain workload of a medium. A disk's is gentle, with one
// operation an object and whole recoveries; a filesystem's is harsh.
func Default(m Medium) Workload {
	if m == Disk {
		return Workload{
			Steps: 10000, MaxInflight: 8, PerObject: 1, Objects: 4, ObjectSize: 128 << 10,
			Weights:  Weights{Wait: 500, Write: 60, Delete: 6, Read: 40, Sync: 30, Stabilize: 50, Rollback: 6, Restart: 1, Crash: 2},
			FullRead: 25, Survival: 50,
		}
	}
	return Workload{
		Steps: 2000, MaxInflight: 8, PerObject: 3, Objects: 6, ValueSize: 12 << 10,
		Weights: Weights{Wait: 500, Write: 80, Delete: 10, Read: 30, Sync: 12, Restart: 1, Crash: 3, Kill: 2},
		Synced:  30, RecoveryCut: 30, Aftershock: 25, Ambush: 60, Survival: DrawnSurvival, Scatter: 25,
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
	case m == Filesystem && w.ValueSize == 0:
		return fmt.Errorf("--value-size must be at least %d", recordSize)
	case m == Disk && w.ValueSize%Granule != 0:
		return fmt.Errorf("--value-size %d: on a disk it must be a multiple of %d", w.ValueSize, Granule)
	case w.Weights.Fault > 0 && len(w.Faults.on(m)) == 0:
		return fmt.Errorf("--faults %v: a disk has no such error", w.Faults)
	}
	return nil
}

// Semantics is what the workload must know of a store to ask it only for what
// a correct store grants.
type Semantics struct {
	Medium    Medium
	Commit    histories.Commit
	Writes    histories.WriteStyle
	Versioned bool
}
