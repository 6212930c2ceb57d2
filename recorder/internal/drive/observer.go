package drive

import (
	"fmt"

	"github.com/powercut/powercut/histories"
)

func (d *driver) record(e *histories.Event) {
	e.Time = uint64(d.machine.Now())
	d.excuses.Observe(e)
	d.log.record(e)
}

// down reports whether the store has aborted. Nothing it says afterwards counts.
func (d *driver) down() bool { return d.phase >= stopped }

func (d *driver) Opened() {
	if d.phase == opening {
		d.phase, d.verified, d.quiet = verifying, 0, 0
	}
}

func (d *driver) Closed() {
	if d.phase == closing {
		d.phase = closed
	}
}

func (d *driver) Complete(r *Request, a Answer) {
	if d.down() {
		return
	}
	e := histories.Event{Type: histories.Complete, ID: r.ID, Status: a.Status, Detail: a.Detail}
	if r.Op == histories.Read && a.Status == histories.OK {
		d.runs = histories.AppendRuns(d.runs[:0], a.Data)
		e.Data, e.Version, e.Bitmap = d.runs, a.Version, a.Bitmap
	}
	d.record(&e)
	d.tracker.completed(r, &e)
	d.health.note(r.Op, a.Status)
	d.quiet = 0
}

func (d *driver) Fault(call histories.FailedCall) {
	if !d.down() {
		d.record(&histories.Event{Type: histories.Fault, Failed: &call})
	}
}

func (d *driver) Unmodelled(call string) {
	if !d.down() && call != d.unmodelled {
		d.unmodelled = call
		d.record(&histories.Event{Type: histories.Unmodelled, Detail: call})
	}
}

// Abort ends the run, unless the store gave up after an injected error. Then it
// is started again, as a supervisor would do.
func (d *driver) Abort(reason histories.AbortReason, detail string) {
	if d.down() {
		return
	}
	d.record(&histories.Event{Type: histories.Abort, Reason: reason, Detail: detail})
	d.phase = over
	if d.excuses.CoverAbort(reason) {
		d.phase = stopped
	}
}

func (d *driver) Faltered() {
	if !d.down() {
		d.phase = stopped
	}
}

func (d *driver) Stalled(how, state string) {
	reason, what := histories.Hang, "operations did not complete"
	switch {
	case d.phase == opening:
		reason, what = histories.NoStart, "the store did not start"
	case d.phase == verifying:
		what = "the reads of whole objects did not complete"
	case d.phase == closing && d.VirtualTime:
		reason, what = histories.NotIdle, "the disk did not go idle before a clean restart"
	case d.phase == closing:
		what = "the store did not close"
	}
	d.Abort(reason, lines(fmt.Sprintf("%s %s", what, how), d.log.stuck(), d.machine.Diagnostics(), state))
}

func (d *driver) Broke(err error) {
	d.phase = over
	d.log.stop(err)
}
