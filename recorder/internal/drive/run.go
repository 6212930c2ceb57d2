package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/patience"
	"github.com/powercut/powercut/recorder/internal/stack"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// Plan is one run.
type Plan struct {
	Seed     uint64
	Workload workload.Workload
	Traits   workload.Traits
	Promises
	// VirtualTime says that the store runs on the driver's goroutine, and has no timers.
	VirtualTime bool
	Verifier    Verifier
	// Script, if not nil, is run in the place of generated steps.
	Script []workload.Step
	// Capture, if set, gets each step as it becomes known. The last word on each
	// index makes a script that repeats the run.
	Capture func(Captured)
	// NewMachine sets the store's device up.
	NewMachine func(Observer, workload.Dice) Machine
	// Patience is how long the store may refuse to work or, in virtual time, keep control.
	Patience patience.Wait
}

// Promises is what the driver must know of a store to ask it only for what a correct one grants.
type Promises struct {
	Commit    histories.Commit
	Writes    histories.WriteStyle
	Versioned bool
}

// Verifier is the phase that follows each open, and comes before a clean close and the
// end. It returns its i-th operation, if it has that many.
type Verifier func(i int) (s workload.Step, more bool)

// ReadAll returns the verifier that reads each of that many objects whole.
func ReadAll(objects int) Verifier {
	obj := make([]int, 1)
	return func(i int) (workload.Step, bool) {
		obj[0] = i
		return workload.Step{Action: workload.Read, Objs: obj}, i < objects
	}
}

// Captured is a step as it ran.
type Captured struct {
	Index int
	Step  workload.Step
	Lost  []int // the indexes of what its power cut took
}

// cleanupGrace is how long an interrupted run gets to free its machine.
const cleanupGrace = 5 * time.Second

// Run records a run, from its first event to its end, and counts its device
// calls. An error means that it could not record; whatever the store does is an
// event, and not an error.
//
// After an abort, the store's goroutines may still be running.
func Run(ctx context.Context, plan Plan, sink Sink) (deviceCalls uint64, err error) {
	d := &driver{Plan: plan, log: &log{sink: sink}, dice: workload.NewDice(plan.Seed)}
	d.tracker = newTracker(&d.Plan)
	d.machine = plan.NewMachine(d, d.dice)

	var calls uint64
	finished := make(chan error, 1)
	go func() {
		defer func() { // also when the store ends this goroutine
			calls = d.machine.DeviceCalls()
			finished <- d.machine.Close()
		}()
		d.run()
	}()

	// Only a watchdog can tell that a store spins on the driver's goroutine.
	var ticks <-chan time.Time
	spin := plan.Patience
	if plan.VirtualTime {
		ticker := time.NewTicker(spin.Slice())
		defer ticker.Stop()
		ticks = ticker.C
	}
	for seen, stuck := uint64(0), false; !stuck; {
		select {
		case err := <-finished:
			if err != nil {
				d.log.stop(err)
			}
			return calls, cmp.Or(context.Cause(ctx), d.log.end())
		case <-ctx.Done():
			d.log.stop(context.Cause(ctx))
			select {
			case err = <-finished:
			case <-time.After(cleanupGrace):
			}
			return 0, errors.Join(context.Cause(ctx), err)
		case <-ticks:
			if beats := d.log.beats.Load(); beats != seen {
				seen = beats
				spin.Reset()
			} else {
				stuck = spin.Charge(spin.Slice())
			}
		}
	}
	detail := lines(fmt.Sprintf("the store kept control for %v without returning", spin.Limit), d.log.stuck(), stack.All())
	return 0, d.log.end(histories.Event{Type: histories.Abort, Reason: histories.Hang, Detail: detail})
}
