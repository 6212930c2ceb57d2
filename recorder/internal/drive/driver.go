package drive

import (
	"time"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// firstRecovery guesses how many events the very first open takes.
const firstRecovery = 40

// driver is the state of one run.
type driver struct {
	Plan
	machine Machine
	log     *log
	dice    workload.Dice
	tracker tracker
	lastID  uint64

	generator *workload.Generator // nil when the steps come from a script

	phase    phase
	excuses  histories.Excuses
	health   health
	verified int // the steps of the verifying phase that have begun
	quiet    int // events since the store last answered
	recovery int // events since the store last served
	longest  int // the longest recovery so far

	unmodelled string // the last such call

	scratch []int
	runs    []histories.Run
}

func (d *driver) run() {
	d.boot()
	if d.Script == nil {
		d.generate()
	}
	for i, s := range d.Script {
		if d.phase != over {
			d.step(i, &s)
		}
	}
	d.finish()
}

func (d *driver) generate() {
	d.generator = workload.NewGenerator(&d.Workload, d.Traits, d.dice.Rand)
	var awaited uint64 // the operation whose answer a power cut is waiting for, if any
	for i := 0; d.phase != over; i++ {
		recovery := 0
		if d.phase != serving {
			recovery = max(d.longest, firstRecovery)
		}
		s, more := d.generator.Next(recovery)
		if !more {
			return
		}
		if awaited != 0 {
			answered := !d.log.isOpen(awaited)
			if d.generator.AwaitThenCut(&s, answered); answered {
				awaited = 0
			}
		}
		if d.step(i, &s); d.generator.CutsAtAnswer(&s) {
			awaited = d.lastID
		}
	}
}

// step runs one step, and leaves in it what a script needs to do the same.
//
// The dice are seeded again and again. The generator's own draws come only just before a
// seeding, so a script that makes none of them sees the same device.
func (d *driver) step(index int, s *workload.Step) {
	d.capture(index, s, nil)
	d.dice.Reseed(uint64(s.Dice))
	if !s.Early {
		d.settle()
	}
	d.wait(s)
	if d.Workload.Insist && d.health.worrying() {
		d.dice.Reseed(uint64(s.Dice) << 1)
		d.insist()
	}
	if !s.Early {
		d.settle() // an injected error may have brought the store down meanwhile
	}
	switch {
	case !s.Action.IsOperation():
	case d.generator != nil:
		d.choose(s)
	default:
		d.admit(s)
	}
	d.capture(index, s, nil)
	d.dice.Reseed(^uint64(s.Dice))
	if d.phase != over {
		d.act(index, s)
		d.advance()
	}
}

// wait lets a step's events happen. It may turn the step into an ambush.
func (d *driver) wait(s *workload.Step) {
	for i := 1; i <= s.Waits && d.tick(); i++ {
		watching := d.generator != nil && d.generator.WatchesBackground() && !s.Early && d.phase == serving
		if watching && d.machine.Background() && d.generator.Background(s, i) {
			return
		}
	}
	if d.generator != nil && d.generator.WaitsForRoom() && s.Action.IsOperation() {
		room := min(d.Workload.MaxInflight, d.Workload.Objects*d.Workload.PerObject)
		for d.log.inFlight() >= room && s.Waits < d.Workload.Steps && d.tick() {
			s.Waits++
		}
	}
}

func (d *driver) act(index int, s *workload.Step) {
	switch s.Action {
	case workload.Wait:
	case workload.Await:
		before := d.log.inFlight()
		d.await(func() bool { return before == 0 || d.log.inFlight() < before || d.phase != serving })
	case workload.Restart:
		d.readBack()
		if d.phase == serving {
			d.phase = closing
			d.machine.Shutdown()
		}
	case workload.Crash:
		d.capture(index, s, d.outage(histories.Power, s.Cut))
	case workload.Kill:
		d.outage(histories.Kill, workload.Cut{})
	case workload.Fault:
		d.machine.Inject(s.Fault)
	case workload.Pause:
		pause := d.pause
		if s.Stall {
			pause = d.stall
		}
		if pause(time.Duration(s.Millis)*time.Millisecond, s.Wake) && d.generator != nil {
			d.generator.Woken()
		}
	case workload.Write, workload.Delete, workload.Read, workload.Sync, workload.Stabilize, workload.Rollback:
		d.submit(s)
	}
}

func (d *driver) capture(index int, s *workload.Step, lost []int) {
	if d.Capture != nil {
		d.Capture(Captured{Index: index, Step: *s, Lost: lost})
	}
}

// finish reads everything a last time. An injected error would excuse a failure
// of those reads, so the store is first started afresh if it has met one.
func (d *driver) finish() {
	d.dice.Reseed(d.Seed)
	d.machine.Heal()
	d.drain()
	if d.excuses.CoverErrors() && d.phase != over {
		d.outage(histories.Kill, workload.Cut{})
	}
	d.readBack()
}
