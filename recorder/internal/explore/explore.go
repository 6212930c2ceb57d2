// Package explore runs something once, and then tries the states that an outage could have
// left of that run. It enumerates them, and spends its budget on the unlike before the alike.
//
//	trace.go      notes the calls of a run, and keeps a snapshot at chosen points
//	variation.go  lists the states of one point
//	search.go     decides which to try next
//	trial.go      makes them, leaves out equal ones, and has the rest verified
//
// Like the rest of the recorder it only observes. What looks like a failure steers it, but
// the verdict is the checker's.
package explore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// Subject is what is tested, on its filesystem: a command, or a Go function.
type Subject interface {
	// Start returns the files that each run begins with, all durable.
	Start() *faultfs.FS
	// Run runs it once, and tells t of each call, of the exit and of the end. An error means
	// that it could not.
	Run(ctx context.Context, t *Trace) error
	// Verify judges a state, which it may change. Calls with different workers may overlap.
	Verify(ctx context.Context, worker int, s State, o Outage) (Exit, error)
}

// Outage is what a verification is told.
type Outage struct {
	Output   []byte // what the run had printed
	Finished bool   // it had ended, and with success
}

// Exit is how a run or a verification ended.
type Exit struct {
	Status histories.Status
	Output string // the end of what a verification printed
	Strays bool   // it left processes behind
}

// The default budgets, in states.
const (
	DefaultVerified   = 2000
	DefaultUnverified = 200_000
)

// Plan says how to explore.
type Plan struct {
	// Verifies says that the subject has a verification. Without one, the states' files are recorded.
	Verifies bool
	// Slow says that a state takes milliseconds, and Immediate that the subject promises to
	// have synced everything by its end.
	Slow, Immediate bool
	// States is how many different states to try at most.
	States int
	Faults workload.Faults // 0 for none
	Seed   uint64
	// Part and Parts choose a share of the points, and of the calls to fail.
	Part, Parts int
	Workers     int
	// Names are those of the run and the verification, for errors.
	RunName, VerifyName string
	// Progress, if set, hears how many states have been tried.
	Progress func(states int)
}

// Sink takes a history's events. It may keep none of them.
type Sink interface{ Write(*histories.Event) error }

// Explorer is one exploration.
type Explorer struct {
	Plan
	subject Subject
	sink    Sink
	err     error // the first; nothing more is done after it

	start, after *faultfs.FS
	tracked      map[string]*versions // the files that the run without faults touched

	seen     map[stateKey]bool // whether it failed
	failures map[uint64]trial  // by position
	events   uint64
	states   int
	work     int // done so far, in items and names
	hangs    int
	quiet    int // states since the last new kind of failure
	guilty   map[signature]int
	tried    map[signature]bool
	leftOut  histories.LeftOut
	// stoppedEarly says that some search left states out for the failures that it had found.
	stoppedEarly bool
	outcomes     []outcome // of a batch
}

// Run explores a subject. An error means wrong usage, or that it could not record.
func Run(ctx context.Context, subject Subject, plan Plan, sink Sink) (*Explorer, error) {
	x := &Explorer{
		Plan: plan, subject: subject, sink: sink, start: subject.Start(),
		seen: map[stateKey]bool{}, failures: map[uint64]trial{}, guilty: map[signature]int{}, tried: map[signature]bool{},
	}
	base, err := x.firstRun(ctx)
	if err != nil {
		return nil, err
	}
	budget := x.States
	if len(base.targets) > 0 {
		budget /= 2
	}
	x.search(ctx, base, budget)
	x.failEachCall(ctx, base.targets)
	if x.Verifies && len(x.failures) == 0 {
		x.control(ctx, base)
	}
	x.leftOut.AfterFailure = x.leftOut.AfterFailure || x.stoppedEarly
	x.write(&histories.Event{Type: histories.Coverage, Seen: &histories.Observation{LeftOut: x.leftOut}})
	x.write(&histories.Event{Type: histories.End})
	return x, x.err
}

// Tried returns how many states were tried, and what was left out.
func (x *Explorer) Tried() (int, histories.LeftOut) { return x.states, x.leftOut }

// Suspect reports whether some state seemed to fail.
func (x *Explorer) Suspect() bool { return len(x.failures) > 0 }

// Export writes to a real folder the state that seemed to fail at that event, if one did.
// It returns how many bytes its files take.
func (x *Explorer) Export(position uint64, dir string) (int64, error) {
	t, ok := x.failures[position]
	if !ok {
		return 0, nil
	}
	u := t.point.moment.Unsynced()
	state, _, err := u.Apply(t.choose(u))
	if err != nil {
		return 0, err
	}
	used, _ := state.Files.Usage()
	return used, state.Files.Export(dir)
}

func (x *Explorer) write(e *histories.Event) {
	if x.events++; x.err == nil {
		x.err = x.sink.Write(e)
	}
}

func (x *Explorer) fail(err error) {
	if x.err == nil {
		x.err = err
	}
}

// run runs the subject once, with that call failing if it is not nil.
func (x *Explorer) run(ctx context.Context, fail *target) (*Trace, error) {
	t := newTrace(x.Faults, fail)
	return t, x.subject.Run(ctx, t)
}

// firstRun makes the run without faults, and refuses one that would test nothing.
func (x *Explorer) firstRun(ctx context.Context) (*Trace, error) {
	t, err := x.run(ctx, nil)
	if err != nil {
		return nil, err
	}
	if t.exit.Status != histories.OK {
		return nil, Refusal(x.RunName, Exit{Status: t.exit.Status, Output: string(t.output) + t.exit.Output})
	}
	finished, err := t.finalState()
	if err != nil {
		return nil, err
	}
	x.after = finished.Files.Kill()
	if err := x.track(t); err != nil {
		return nil, withOutput(err, string(t.output))
	}
	if x.Verifies {
		exit, err := x.subject.Verify(ctx, 0, finished, Outage{t.output, true})
		if err != nil {
			return nil, err
		}
		if exit.Status != histories.OK {
			return nil, withOutput(fmt.Errorf("%s must accept what %s leaves with no outage, but it %s", x.VerifyName, x.RunName, ending(exit.Status)), exit.Output)
		}
	} else if len(t.targets) > 0 {
		if err := x.refuseUnrepeatable(ctx); err != nil {
			return nil, err
		}
	}
	t.tell(x.write)
	x.tellVersions()
	return t, nil
}

// refuseUnrepeatable runs once more. A run with a fault is held to the files of the first,
// which would blame one that never writes the same bytes twice.
func (x *Explorer) refuseUnrepeatable(ctx context.Context) error {
	t, err := x.run(ctx, &target{})
	if err != nil {
		return err
	}
	again, err := t.finalState()
	if err != nil {
		return err
	}
	if files, _ := x.filesUnlikeAfter(again.Files); len(files) > 0 {
		return fmt.Errorf("%s leaves other bytes in %s each time, so only %s can judge a run with a fault", x.RunName, files[0].Name, x.VerifyName)
	}
	return nil
}

// Refusal is the error of something that has failed by itself.
func Refusal(name string, exit Exit) error {
	return withOutput(fmt.Errorf("%s %s, with no fault injected", name, ending(exit.Status)), exit.Output)
}

func ending(status histories.Status) string {
	switch status {
	case histories.TimedOut:
		return "was stopped after --timeout"
	case histories.Flooded:
		return "was stopped for printing too much"
	}
	return "ended with " + string(status)
}

func withOutput(err error, output string) error {
	const most = 4 << 10
	if output == "" {
		return err
	}
	return fmt.Errorf("%w\nits output:\n%s", err, strings.TrimSpace(output[max(0, len(output)-most):]))
}

// failEachCall makes a run for each call that can fail, the unlike ones first.
func (x *Explorer) failEachCall(ctx context.Context, targets []target) {
	const fewestStates, callsPerState = 24, 50
	var ours []target
	for i, t := range targets {
		if i%x.Parts == x.Part {
			ours = append(ours, t)
		}
	}
	slices.SortStableFunc(ours, func(a, b target) int { return cmp.Compare(a.rank, b.rank) })
	for i, left := 0, x.States-x.states; i < len(ours); i++ {
		if left <= 0 || x.exhausted() {
			x.leftOut.Faults += uint64(len(ours) - i)
			return
		}
		t, err := x.run(ctx, &ours[i])
		if err != nil {
			x.fail(err)
			return
		}
		t.tell(x.write)
		if t.exit.Status == histories.TimedOut {
			x.hangs++
		}
		before := x.states
		x.search(ctx, t, before+min(left, max(fewestStates, left/(len(ours)-i))))
		left -= 1 + int(t.count)/callsPerState + x.states - before
		x.work += int(t.count) * callWork
	}
}

// control has states verified that nothing which can fail accepts.
func (x *Explorer) control(ctx context.Context, t *Trace) {
	garbled, err := garble(x.after)
	x.fail(err)
	for i, files := range []*faultfs.FS{faultfs.New(), garbled} {
		if x.err != nil {
			return
		}
		exit, err := x.subject.Verify(ctx, 0, State{Files: files}, Outage{t.output, true})
		x.fail(err)
		x.write(&histories.Event{Type: histories.State, Status: exit.Status, Seen: &histories.Observation{
			Origin: []histories.StateOrigin{histories.Emptied, histories.Garbled}[i], Finished: true,
		}})
	}
}
