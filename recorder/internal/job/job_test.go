package job_test

import (
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/internal/drive"
	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/workload"
	"github.com/powercut/powercut/recorder/reference"
)

// run records a blockstore seed, and returns its events.
func run(t *testing.T, spec job.Spec, listener job.Listener) []histories.Event {
	t.Helper()
	stores, err := job.NewStores([]recorder.Target{reference.Blockstore()})
	if err != nil {
		t.Fatal(err)
	}
	stores[0].Configure(&spec, int(*spec.Seed%24))
	path := filepath.Join(t.TempDir(), "h.msgpack")
	if _, err := (job.Local{Stores: stores}).Run(t.Context(), job.Job{Spec: spec, Path: path}, listener); err != nil {
		t.Fatal(err)
	}
	file, err := histories.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var events []histories.Event
	for {
		var e histories.Event
		if err := file.Next(&e); errors.Is(err, io.EOF) {
			return events
		} else if err != nil {
			t.Fatal(err)
		}
		e.Data, e.Entries, e.Lost, e.Failed = slices.Clone(e.Data), slices.Clone(e.Entries), slices.Clone(e.Lost), nil
		events = append(events, e)
	}
}

func specOf(seed uint64, choices workload.Choices) job.Spec {
	var spec job.Spec
	spec.Seed, spec.Workload = &seed, choices.Workload(workload.Traits{Data: workload.Blocks, Faults: workload.FailAny}, seed)
	return spec
}

func TestCapturedStepsRepeatTheRun(t *testing.T) {
	for seed := range uint64(48) {
		choices := workload.Choices{Swarm: true, Knobs: map[string]int{"steps": 1000}}
		if seed%2 == 0 { // long lives, and a store that is often full or busy
			choices.Knobs = map[string]int{"steps": 2000, "long-life": 20, "ambush": 5, "objects": 4, "object-size": 16 << 10, "log-size": 16 << 10}
		}
		spec := specOf(seed, choices)
		var script []workload.Step
		generated := run(t, spec, job.Listener{Capture: func(c drive.Captured) { script = append(script[:c.Index], c.Step) }})
		spec.Script = script
		if !slices.EqualFunc(generated, run(t, spec, job.Listener{}), func(a, b histories.Event) bool {
			return a.String() == b.String() && a.Time == b.Time
		}) {
			t.Errorf("seed %d: the script gives another history", seed)
		}
	}
}

// objectsOf lists the objects that an invocation holds while it is in flight.
func objectsOf(e histories.Event) []uint64 {
	var objs []uint64
	for _, entry := range e.Entries {
		objs = append(objs, entry.Obj)
	}
	if e.Op.IsChange() || e.Op == histories.Read {
		objs = append(objs, e.Obj)
	}
	return objs
}

func TestTheWorkloadKeepsItsRules(t *testing.T) {
	for _, perObject := range []int{1, 4} {
		t.Run(strconv.Itoa(perObject), func(t *testing.T) {
			const maxInflight = 6
			events := run(t, specOf(16, workload.Choices{Knobs: map[string]int{"per-object": perObject, "max-inflight": maxInflight, "p-wait": 200}}), job.Listener{})
			var open []histories.Event
			mostOpen, mostOnOne, rollbacks := 0, 0, 0
			for i, e := range events {
				switch e.Type {
				case histories.Complete:
					open = slices.DeleteFunc(open, func(o histories.Event) bool { return o.ID == e.ID })
				case histories.Outage:
					if open = nil; e.Kind == histories.Restart {
						wantWholeReads(t, events[:i])
					}
					wantWholeReadsFirst(t, events[i+1:])
				case histories.Fault, histories.Abort, histories.End, histories.Unmodelled,
					histories.Began, histories.Called, histories.Printed, histories.Exited, histories.Held, histories.State, histories.Coverage:
				case histories.Invoke:
					sharing := map[uint64]int{}
					for _, other := range open {
						shared := slices.ContainsFunc(objectsOf(other), func(obj uint64) bool { return slices.Contains(objectsOf(e), obj) })
						rollback := e.Op == histories.Rollback || other.Op == histories.Rollback
						if rollback && (shared || e.Op == other.Op || e.Op == histories.Sync || other.Op == histories.Sync) {
							t.Fatalf("%v overlaps %v", e, other)
						}
						for _, obj := range objectsOf(other) {
							sharing[obj]++
						}
					}
					for _, obj := range objectsOf(e) {
						mostOnOne = max(mostOnOne, sharing[obj]+1)
					}
					if open = append(open, e); e.Op == histories.Rollback {
						rollbacks++
					}
					mostOpen = max(mostOpen, len(open))
				}
			}
			wantWholeReads(t, events[:len(events)-1])
			if mostOpen != maxInflight || mostOnOne != perObject || rollbacks == 0 {
				t.Errorf("up to %d in flight, %d on one object, and %d rollbacks", mostOpen, mostOnOne, rollbacks)
			}
		})
	}
}

// wantWholeReads wants the events to end in a whole read of each of the four objects.
func wantWholeReads(t *testing.T, events []histories.Event) {
	t.Helper()
	wantWholeReadsFirst(t, events[len(events)-8:])
}

func wantWholeReadsFirst(t *testing.T, events []histories.Event) {
	t.Helper()
	var read []uint64
	for _, e := range events[:8] {
		if e.Op == histories.Read && e.Length == 0 {
			read = append(read, e.Obj)
		}
	}
	if !slices.Equal(read, []uint64{0, 1, 2, 3}) {
		t.Fatalf("want every object read whole in %v", events[:8])
	}
}
