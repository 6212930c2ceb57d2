package drive

import (
	"fmt"
	"strings"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// maxQuiet is how many events may pass without an answer before a store counts
// as stuck, however busy it keeps the device.
const maxQuiet = 1_000_000

// phase is where the store is between two outages.
type phase uint8

const (
	opening   phase = iota
	verifying       // what it holds is being read back
	serving
	closing
	closed  // cleanly; the restart is yet to be recorded
	stopped // it gave up after an injected error, and is yet to be started again
	over    // the run has ended
)

func (d *driver) boot() {
	d.tracker.forget()
	d.phase, d.health, d.quiet = opening, health{}, 0
	d.machine.Boot()
}

// tick lets one event happen, and reports whether there was one.
func (d *driver) tick() bool {
	d.advance()
	if d.phase == over {
		return false
	}
	d.log.beat()
	if !d.machine.Step() {
		return false
	}
	if d.phase != serving {
		d.recovery++
	}
	d.advance()
	return d.phase != over
}

// advance takes the store through the phases that need no event.
func (d *driver) advance() {
	for {
		switch {
		case d.log.stopped():
			d.phase = over
			return
		case d.phase == closed:
			d.outage(histories.Restart, workload.Cut{})
		case d.phase == stopped:
			d.outage(histories.Kill, workload.Cut{})
		case d.phase != verifying:
			return
		case d.log.inFlight() < d.Workload.MaxInflight && d.verifyNext():
		case d.log.inFlight() == 0:
			d.phase, d.longest, d.recovery = serving, max(d.longest, d.recovery), 0
		default:
			return
		}
	}
}

// verifyNext begins the next step of the verification, if there is one.
func (d *driver) verifyNext() bool {
	s, more := d.Verifier(d.verified)
	if more {
		d.verified++
		d.submit(&s)
	}
	return more
}

// await runs events until done holds, or records that the store is stuck.
func (d *driver) await(done func() bool) {
	d.advance()
	for d.quiet = 0; d.phase != over && !done(); d.quiet++ {
		switch {
		case d.quiet == maxQuiet:
			d.Stalled(fmt.Sprintf("in %d events", maxQuiet), "")
		case !d.tick() && d.phase != over && !done():
			d.Stalled("although the device is idle", "")
		}
		d.advance()
	}
}

// settle waits until the store has recovered and been verified.
func (d *driver) settle() {
	if d.phase != serving {
		d.await(func() bool { return d.phase == serving })
	}
}

func (d *driver) drain() {
	d.await(func() bool { return d.phase == serving && d.log.inFlight() == 0 })
}

// readBack lets everything finish, and verifies the store.
func (d *driver) readBack() {
	d.drain()
	d.insist()
	if d.phase == serving {
		d.phase, d.verified = verifying, 0
		d.settle()
	}
}

// outage ends one incarnation of the store, and begins the next. It returns the
// indexes of the losses.
func (d *driver) outage(kind histories.OutageKind, cut workload.Cut) (lost []int) {
	diagnostics := d.machine.Diagnostics()
	losses := d.machine.Outage(kind, cut)
	if d.phase == over { // the store had died just before
		return nil
	}
	if losses.Remounted {
		kind, diagnostics = histories.Power, lines(diagnostics, "the filesystem was mounted afresh after a disk error")
	}
	d.record(&histories.Event{Type: histories.Outage, Kind: kind, Detail: lines(diagnostics), Lost: losses.Facts})
	if kind != histories.Restart {
		d.recovery = 0
	}
	d.boot()
	return losses.Indexes
}

// lines joins the texts that are not empty.
func lines(texts ...string) string {
	var kept []string
	for _, text := range texts {
		if text = strings.TrimRight(text, "\n"); text != "" {
			kept = append(kept, text)
		}
	}
	return strings.Join(kept, "\n")
}
