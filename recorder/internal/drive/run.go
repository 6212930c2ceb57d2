package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/stack"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// Plan is one run.
type Plan struct {
	Seed      uint64
	Workload  workload.Workload
	Semantics workload.Semantics
	// Script, if not nil, is run in the place of generated steps.
	Script []workload.Step
	// Capture, if set, gets each step as it becomes known. The last word on each
	// index makes a script that repeats the run.
	Capture func(Captured)
	// NewMachine sets the store's device up.
	NewMachine func(Observer, workload.Dice) Machine
	// SpinLimit is how long the store may keep control; 0 is for ever.
	SpinLimit time.Duration
}

// Captured is a step as it ran.
type Captured struct {
	Index int
	Step  workload.Step
	Lost  []int // the indexes of what its power cut took
}

// watchdogTicks is how many looks at an unchanged run make up the spin limit.
// Looks are counted, rather than time, so that a debugger's pause is one look.
const watchdogTicks = 20

// cleanupGrace is how long an interrupted run gets to free its machine.
const cleanupGrace = 5 * time.Second

// Run records a run, from its first event to its end, and counts its device
// calls. An error means that it could not record; whatever the store does is an
// event, and not an error.
//
// After an abort, the store's goroutines may still be running.
func Run(ctx context.Context, plan Plan, sink Sink) (deviceCalls uint64, err error) {
	d := &driver{Plan: plan, log: &log{sink: sink}, dice: workload.NewDice(plan.Seed)}
	d.objects = objects{Semantics: plan.Semantics, perObject: plan.Workload.PerObject, all: make([]object, plan.Workload.Objects)}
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

	var ticks <-chan time.Time
	if plan.SpinLimit > 0 {
		ticker := time.NewTicker(max(plan.SpinLimit/watchdogTicks, time.Millisecond))
		defer ticker.Stop()
		ticks = ticker.C
	}
	for seen, still := uint64(0), 0; still < watchdogTicks; {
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
			if still++; d.log.beats.Load() != seen {
				seen, still = d.log.beats.Load(), 0
			}
		}
	}
	detail := lines(fmt.Sprintf("the store kept control for %v without returning", plan.SpinLimit), d.log.stuck(), stack.All())
	return 0, d.log.end(histories.Event{Type: histories.Abort, Reason: histories.Hang, Detail: detail})
}
