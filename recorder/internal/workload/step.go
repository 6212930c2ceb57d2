package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/powercut/powercut/histories"
)

// Action is what a step does once its waits are over.
type Action uint8

// The actions. Those from Restart to Kill are outages.
const (
	Wait  Action = iota // nothing
	Await               // wait for one completion
	Write
	Delete
	Read
	Sync
	Stabilize
	Rollback
	Restart
	Crash
	Kill
	Fault
	Pause // let real time pass
)

const actions = int(Pause) + 1

var actionNames = map[Action]string{
	Wait: "wait", Await: "await", Write: "write", Delete: "delete", Read: "read", Sync: "sync", Stabilize: "stabilize",
	Rollback: "rollback", Restart: "restart", Crash: "crash", Kill: "kill", Fault: "fault", Pause: "pause",
}

// IsOperation reports whether the action submits something to the store.
func (a Action) IsOperation() bool { return a.Op(histories.Write) != 0 }

// Op returns the operation that the action submits, or 0. A kind of data says which its write is.
func (a Action) Op(write histories.Op) (op histories.Op) {
	switch a {
	case Write:
		op = write
	case Delete:
		op = histories.Delete
	case Read:
		op = histories.Read
	case Sync:
		op = histories.Sync
	case Stabilize:
		op = histories.Stabilize
	case Rollback:
		op = histories.Rollback
	case Wait, Await, Restart, Crash, Kill, Fault, Pause:
	}
	return op
}

// IsOutage reports whether the action ends the store's life.
func (a Action) IsOutage() bool { return a >= Restart && a <= Kill }

// MarshalText returns the action's name.
func (a Action) MarshalText() ([]byte, error) { return []byte(actionNames[a]), nil }

// UnmarshalText reads an action's name.
func (a *Action) UnmarshalText(text []byte) error {
	for action, name := range actionNames {
		if name == string(text) {
			*a = action
			return nil
		}
	}
	return fmt.Errorf("unknown action %q", text)
}

// Step is some waits and then an action. Each step seeds the PRNG afresh, so a
// list of steps repeats a run exactly, and dropping one step leaves the dice of
// the others alone.
type Step struct {
	Dice uint32 `json:"dice"`
	// Early lets the step begin while the store is still closing or recovering.
	Early  bool   `json:"early,omitzero"`
	Waits  int    `json:"waits,omitzero"`
	Action Action `json:"action"`

	// Objs is chosen when the step first runs, among the objects that are free.
	Objs   []int `json:"objs,omitempty"`
	Offset int   `json:"offset,omitzero"`
	Length int   `json:"length,omitzero"` // 0 reads the whole object
	Sync   bool  `json:"sync,omitzero"`
	// Lag is how many of the newest versions a stabilize leaves unstable, or a
	// rollback drops. With 0 either takes all that it can.
	Lag int `json:"lag,omitzero"`

	Millis int  `json:"millis,omitzero"` // of a pause
	Wake   bool `json:"wake,omitzero"`   // the store's own work ends the pause early
	Stall  bool `json:"stall,omitzero"`  // what is in flight stays so meanwhile, as on a slow disk

	Cut   Cut    `json:"cut,omitzero"`
	Fault Faults `json:"fault,omitzero"`
}

// Cut is what a power cut takes.
type Cut struct {
	Survival int   `json:"survival,omitzero"` // percent
	Scatter  bool  `json:"scatter,omitzero"`
	Spare    []int `json:"spare,omitempty"` // losses, by index, that it leaves after all
}

// Validate checks a step that was read from a file.
func (s *Step) Validate(w *Workload, data Data) error {
	unit, size := data.Lengths(w)
	switch {
	case slices.ContainsFunc(s.Objs, func(obj int) bool { return obj < 0 || obj >= w.Objects }):
		return fmt.Errorf("it names an object beyond the workload's %d", w.Objects)
	case len(slices.Compact(slices.Sorted(slices.Values(s.Objs)))) != len(s.Objs):
		return fmt.Errorf("it names an object twice")
	case s.Offset < 0 || s.Length < 0 || s.Offset > size-s.Length || s.Offset%unit != 0 || s.Length%unit != 0,
		s.Length == 0 && (s.Action == Write && !w.EmptyValues || s.Offset != 0):
		return fmt.Errorf("its range is not whole units of %d bytes within %d", unit, size)
	case s.Waits < 0 || s.Waits > w.Steps || s.Lag < 0 || s.Millis < 0 || s.Millis > maxLifeTime:
		return fmt.Errorf("its waits, lag or pause are out of range")
	}
	return nil
}

// Dice is a run's one PRNG, which the workload and the device share.
type Dice struct {
	*rand.Rand
	source *rand.PCG
}

// NewDice returns the PRNG of a seed.
func NewDice(seed uint64) Dice {
	source := new(rand.PCG)
	d := Dice{rand.New(source), source}
	d.Reseed(seed)
	return d
}

// goldenRatio, as a fraction of 2^64, spreads neighbouring seeds apart.
const goldenRatio = 0x9e3779b97f4a7c15

// Reseed restarts the PRNG.
func (d Dice) Reseed(seed uint64) { d.source.Seed(seed*goldenRatio, seed) }

func chance(rng *rand.Rand, percent int) bool { return rng.IntN(100) < percent }
