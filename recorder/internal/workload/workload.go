// Package workload decides what a run does: its sizes and weights, and from them
// its steps. It knows nothing of any store's state.
package workload

import (
	"errors"
	"fmt"
	"math/rand/v2"
)

// DrawnSurvival is the [Workload.Survival] with which each power cut draws its own.
const DrawnSurvival = -1

// Data is a kind of data: [Blocks] or [Keys]. It brings all of a workload that depends on that.
type Data interface {
	// Lengths returns the unit of a write's range, and the end of the furthest.
	Lengths(w *Workload) (unit, largest int)

	defaults() Workload
	validate(w *Workload) error
	drawSwarm(w *Workload, rng *rand.Rand)
	// sizes lists the ways in which a seed can be large. One that stands twice is twice as likely.
	sizes() []size
	// drawArguments completes a step that has an operation as its action.
	drawArguments(s *Step, w *Workload, rng *rand.Rand)
	// meanWrite estimates the bytes of a change, as those are drawn.
	meanWrite(w *Workload) int
}

// Traits is what a workload must know of a store and its device.
type Traits struct {
	Data   Data
	Faults Faults // the errors that the device can give
}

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

func (p *Weights) of(a Action) (weight int) {
	switch a {
	case Wait:
		weight = p.Wait
	case Write:
		weight = p.Write
	case Delete:
		weight = p.Delete
	case Read:
		weight = p.Read
	case Sync:
		weight = p.Sync
	case Stabilize:
		weight = p.Stabilize
	case Rollback:
		weight = p.Rollback
	case Restart:
		weight = p.Restart
	case Crash:
		weight = p.Crash
	case Kill:
		weight = p.Kill
	case Fault:
		weight = p.Fault
	case Await, Pause: // these are never drawn by weight
	}
	return weight
}

func (p *Weights) total() (sum int) {
	for action := range Action(actions) {
		sum += p.of(action)
	}
	return sum
}

// Validate says what is wrong with a workload, by the flag that sets it.
func (w *Workload) Validate(t Traits) error {
	for _, k := range Knobs {
		if k.appliesTo(t.Data) {
			if err := k.Check(*k.field(w)); err != nil {
				return fmt.Errorf("--%s %d: %w", k.Flag, *k.field(w), err)
			}
		}
	}
	switch {
	case w.Weights == Weights{}:
		return errors.New("every --p-* weight is 0, so no step could do anything")
	case w.Weights.Fault > 0 && len(w.Faults.among(t.Faults)) == 0:
		return fmt.Errorf("--faults %v: the device has no such error", w.Faults)
	}
	return t.Data.validate(w)
}

// SmallWrite returns the length of a small write that the workload could draw. If it can,
// that names its change.
func (w *Workload) SmallWrite(data Data) int {
	unit, largest := data.Lengths(w)
	return min(recordSize+unit-1, largest) / unit * unit
}
