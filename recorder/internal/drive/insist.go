package drive

import (
	"fmt"
	"time"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// A refused change and a failed sync are legal under pressure, so a store that gave
// nothing else could never lose anything. When they are all that comes, the driver takes
// the pressure off and insists. If that does not help, it records the store as unavailable.

// maxSetbacks is how many in a row make the driver insist, once the store has worked.
const maxSetbacks = 32

// setbacks follows one kind of request from one outage to the next.
type setbacks struct {
	inARow int
	worked bool
}

func (s *setbacks) note(succeeded bool) {
	if s.inARow++; succeeded {
		*s = setbacks{worked: true}
	}
}

func (s *setbacks) worrying() bool { return s.inARow >= maxSetbacks || s.inARow > 0 && !s.worked }

// health is whether the store has lately taken changes and syncs.
type health struct{ changes, syncs setbacks }

func (h *health) note(op histories.Op, status histories.Status) {
	switch {
	case op == histories.Sync:
		h.syncs.note(status == histories.OK)
	case op.IsChange() && status == histories.Refused:
		h.changes.note(false)
	case op.IsChange() && op != histories.Delete && status == histories.OK: // a delete may have had nothing to do
		h.changes.note(true)
	}
}

func (h *health) worrying() bool { return h.changes.worrying() || h.syncs.worrying() }

// How the driver insists.
const (
	virtualAttempts = 256 // where time is virtual, attempts are counted in its place
	eagerTries      = 32  // before the first pause
	longestPause    = 50 * time.Millisecond
)

// insist asks an idle store for what it has been refusing, until it gets it.
func (d *driver) insist() {
	if !d.Workload.Insist || d.excuses.CoverErrors() || d.phase != serving {
		return
	}
	d.drain()
	wait, h := d.Patience, &d.health
	defer wait.Reset()
	// After an injected error all is excused, and an outage clears the setbacks.
	unhealthy := func() bool {
		return d.phase == serving && !d.excuses.CoverErrors() && h.changes.inARow+h.syncs.inARow > 0
	}
	for attempt, start := 0, time.Now(); unhealthy(); attempt++ {
		switch {
		case d.VirtualTime && attempt == virtualAttempts:
			d.giveUp(fmt.Sprintf("in %d attempts", attempt))
		case !d.VirtualTime && wait.Charge(time.Since(start)):
			d.giveUp(fmt.Sprintf("for %v (--timeout)", wait.Limit))
		default:
			start = time.Now()
			d.pause(min(time.Duration(attempt-eagerTries)*time.Millisecond, longestPause), false)
			d.relieve(attempt, unhealthy)
		}
	}
}

// relieve makes one attempt, of requests that come one at a time: all that could make
// room, and the smallest change.
func (d *driver) relieve(attempt int, unhealthy func() bool) {
	do := func(s workload.Step) {
		if !unhealthy() {
			return
		}
		if d.admit(&s); s.Action != workload.Wait && d.phase == serving {
			d.submit(&s)
			d.drain()
		}
	}
	obj := []int{attempt % d.Workload.Objects}
	do(workload.Step{Action: workload.Sync})
	if d.health.changes.inARow == 0 {
		return
	}
	for obj := range d.Workload.Objects {
		if d.tracker.allows(workload.Stabilize, obj) {
			do(workload.Step{Action: workload.Stabilize, Objs: []int{obj}})
		}
	}
	if attempt >= eagerTries {
		do(workload.Step{Action: workload.Delete, Objs: obj})
	}
	do(workload.Step{Action: workload.Write, Objs: obj, Length: d.Workload.SmallWrite(d.Traits.Data)})
}

func (d *driver) giveUp(how string) {
	what := "refused every change"
	if d.health.changes.inARow == 0 {
		what = "failed every sync"
	}
	d.Abort(histories.Unavailable, lines(fmt.Sprintf("left idle, it %s %s", what, how), d.machine.Diagnostics()))
}
