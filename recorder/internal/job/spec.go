// Package job turns the description of one seed into a history file.
package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/start"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// Spec is all that decides a run. A history's header holds it, which is what
// lets the history be replayed.
type Spec struct {
	Commit histories.Commit
	Writes histories.WriteStyle
	Floors histories.Floors
	Setup
}

// Setup is the part of a [Spec] that goes in the header's run.
type Setup struct {
	histories.Origin
	ConfigNumber int    `json:"config_number,omitzero"`
	Exec         string `json:"exec,omitempty"`
	Command
	start.Recipe
	volume.Options
	Swarm    bool              `json:"swarm,omitzero"` // says where Workload came from
	Workload workload.Workload `json:"workload,omitzero"`
	// Script, if not nil, replaces the steps that the seed would draw.
	Script []workload.Step `json:"script,omitzero"`
}

// Command is the part of a [Setup] that only a command or a routine has. Their workload
// has nothing but Faults.
type Command struct {
	Run    string `json:"run,omitempty"`
	Verify string `json:"verify,omitempty"`
	// States is the budget, or 0 for the default.
	States int `json:"states,omitzero"`
	// Part is the run's share, of Parts, in a sweep with shards.
	Part  int `json:"part,omitzero"`
	Parts int `json:"parts,omitzero"`
}

// OwnProcess reports whether the store runs in a process of its own. On a kernel
// filesystem a Go store does too.
func (s Setup) OwnProcess() bool { return s.Exec != "" || s.FS.IsKernel() }

// Header returns the header of the run's history.
func (s Spec) Header() (histories.Header, error) {
	run, err := json.Marshal(s.Setup)
	return histories.Header{
		Commit: s.Commit, Writes: s.Writes, Floors: s.Floors, ObjectSize: uint64(s.Workload.ObjectSize), Run: run,
	}, err
}

// ReadSpec returns the spec that a history was recorded from.
func ReadSpec(path string) (Spec, error) {
	file, err := histories.Open(path)
	if err != nil {
		return Spec{}, err
	}
	defer file.Close()
	h := file.Header()
	spec := Spec{Commit: h.Commit, Writes: h.Writes, Floors: h.Floors}
	if h.Origin().Seed == nil {
		return Spec{}, errors.New("its header names no seed, so it did not come from record and cannot be run again")
	}
	run := json.NewDecoder(bytes.NewReader(h.Run))
	run.DisallowUnknownFields() // a setting that is ignored would give another run
	if err := run.Decode(&spec.Setup); err != nil {
		return Spec{}, fmt.Errorf("its header describes a run that this record cannot make: %w", err)
	}
	if h.Format == 1 {
		spec.Workload.FromFormat1()
	}
	return spec, nil
}
