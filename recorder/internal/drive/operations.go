package drive

import (
	"slices"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// window bounds how many objects a step looks at, so that its cost does not grow
// with their number. A stabilize or a rollback looks at as many as it may name.
const window = 32

// choose draws the objects of a generated step among those that allow its
// action. A step that can do nothing becomes a wait.
func (d *driver) choose(s *workload.Step) {
	wait := workload.Step{Dice: s.Dice, Waits: s.Waits}
	switch {
	case d.log.inFlight() >= d.Workload.MaxInflight:
		wait.Action = workload.Await
	case d.tracker.blocked(s.Action):
	case s.Action == workload.Sync:
		return
	default:
		free := d.candidates(s.Action)
		if len(free) == 0 {
			break
		}
		n := d.dice.IntN(len(free))
		if s.Action.Op(histories.Write).Shape() == histories.Settlement {
			s.Objs = slices.Clone(free[:n+1])
		} else {
			s.Objs = []int{free[n]}
		}
		return
	}
	*s = wait
}

// candidates lists objects that allow an action: for a stabilize those that have
// waited longest, and otherwise those in a random window.
func (d *driver) candidates(a workload.Action) []int {
	t, free, window := d.tracker, d.scratch[:0], window
	defer func() { d.scratch = free }()
	if a == workload.Rollback {
		window = d.Workload.MaxEntries
	}
	if a == workload.Stabilize {
		for _, obj := range t.awaitingStabilize(d.Workload.MaxEntries) {
			if t.allows(a, obj) {
				free = append(free, obj)
			}
		}
		return free
	}
	start := d.dice.IntN(d.Workload.Objects)
	for i := range min(window, d.Workload.Objects) {
		if obj := (start + i) % d.Workload.Objects; t.allows(a, obj) {
			free = append(free, obj)
		}
	}
	return free
}

// admit waits until a scripted step's objects are free, and drops those that do
// not allow its action. Either happens only in a script that was cut down.
func (d *driver) admit(s *workload.Step) {
	t, a := d.tracker, s.Action
	d.await(func() bool {
		return d.phase == serving && d.log.inFlight() < d.Workload.MaxInflight && !t.blocked(a) &&
			!slices.ContainsFunc(s.Objs, func(obj int) bool { return t.busy(a, obj) })
	})
	s.Objs = slices.DeleteFunc(slices.Clone(s.Objs), func(obj int) bool { return !t.allows(a, obj) })
	if a != workload.Sync && len(s.Objs) == 0 {
		*s = workload.Step{Dice: s.Dice, Waits: s.Waits}
	}
}

// submit starts the operation of a step that the tracker allows.
func (d *driver) submit(s *workload.Step) {
	r := d.tracker.invoke(s)
	d.lastID++
	r.Type, r.ID = histories.Invoke, d.lastID
	d.record(&r.Event)
	d.machine.Submit(r)
}
