package job

import (
	"context"
	"errors"
	"slices"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/protocol"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// probe finds out whether a store keeps its data somewhere that no outage reaches. It
// writes, takes the device away, and asks for the data back:
//
//  1. On an empty device it makes change 1 of each object.
//  2. It goes on from there, and makes change 2.
//  3. On the device as step 1 left it, no read may return change 2. That catches a
//     store which keeps only a pointer or a marker on the device.
//  4. On an empty device, no read may return either.
//
// For a store with starting files, an empty device is one that has only those.
//
// The simulated disk cannot be copied, so a block store gets steps 1 and 4. A store
// that breaks down proves nothing here, and is left for the sweep to record.
func (r *run) probe(ctx context.Context) (result Result, err error) {
	w := &r.spec.Workload
	w.Objects, w.Insist = min(w.Objects, 2), false
	result, err = r.refuseHeldKeys(ctx)
	// attempt runs a script, and reports whether a read returned a change from seq on.
	attempt := func(script []workload.Step, seq uint64) (recalled bool) {
		if err != nil || result.Counts.Abort != "" || result.Tainted {
			return false
		}
		sink := &recall{seq: seq}
		r.spec.Script = script
		_, err = r.drive(ctx, sink)
		result = r.result(&sink.tally, 0)
		return sink.found
	}
	onlyRead := []workload.Step{}

	attempt(r.writes(1), 0)
	outside := false
	if first := r.machine; first != nil {
		r.resume = first.Volume()
		attempt(r.writes(2), 0)
		r.resume = first.Volume()
		outside = attempt(onlyRead, 2)
		r.resume, result.Counts = nil, Counts{} // it may well fail to open on files that are behind its own
	}
	if outside || attempt(onlyRead, 1) {
		where := "the device or filesystem that it is given"
		if r.store.Exec != "" {
			where = "the mount, $" + protocol.DirVariable
		}
		return Result{}, errors.New("the store gave back data that was not on its device, so no power cut could take any: " +
			"it keeps data outside " + where + ", and must keep everything there")
	}
	return result, err
}

// writes returns a script that changes each object that many times, and makes that durable.
// One object gets a small value and the other a large one, which a store may keep apart.
func (r *run) writes(times int) (script []workload.Step) {
	w := &r.spec.Workload
	unit, largest := r.store.Data.Lengths(w)
	lengths := []int{w.SmallWrite(r.store.Data), largest / unit * unit}
	await := workload.Step{Action: workload.Await}
	for obj, length := range lengths[:w.Objects] {
		write := workload.Step{Action: workload.Write, Objs: []int{obj}, Length: length}
		script = append(script, slices.Repeat([]workload.Step{write, await}, times)...)
		script = append(script, workload.Step{Action: workload.Sync}, await, workload.Step{Action: workload.Stabilize, Objs: []int{obj}}, await)
	}
	return script
}

// recall is a sink that looks for the bytes of change 1 or 2, from seq on.
type recall struct {
	tally
	seq   uint64
	found bool
}

func (r *recall) Write(e *histories.Event) error {
	r.add(e)
	for _, run := range e.Data {
		seq := run.Seq
		if len(run.Raw) > 0 && len(run.Raw) < histories.RecordSize {
			seq = uint64(run.Raw[0])
		}
		r.found = r.found || seq >= r.seq && seq <= 2
	}
	return nil
}
