package drive

import (
	"slices"
	"strings"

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
	case d.objects.blocked(s.Action):
	case s.Action == workload.Sync:
		return
	default:
		free := d.candidates(s.Action)
		if len(free) == 0 {
			break
		}
		n := d.dice.IntN(len(free))
		if s.Action == workload.Stabilize || s.Action == workload.Rollback {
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
	t, free, window := &d.objects, d.scratch[:0], window
	defer func() { d.scratch = free }()
	if a == workload.Rollback {
		window = d.Workload.MaxEntries
	}
	if a == workload.Stabilize {
		for _, obj := range t.ripest(d.Workload.MaxEntries) {
			if t.allows(a, obj) {
				free = append(free, obj)
			}
		}
		return free
	}
	start := d.dice.IntN(len(t.all))
	for i := range min(window, len(t.all)) {
		if obj := (start + i) % len(t.all); t.allows(a, obj) {
			free = append(free, obj)
		}
	}
	return free
}

// ripest returns the head of the queue of objects with something to stabilize.
func (t *objects) ripest(most int) []int {
	head := min(most, len(t.ripe))
	first := head
	for _, obj := range slices.Backward(t.ripe[:head]) {
		o := &t.all[obj]
		if o.queued = len(o.synced) > 0 && !o.unsure; o.queued {
			first--
			t.ripe[first] = obj
		}
	}
	t.ripe = t.ripe[first:]
	return t.ripe[:head-first]
}

// admit waits until a scripted step's objects are free, and drops those that do
// not allow its action. Either happens only in a script that was cut down.
func (d *driver) admit(s *workload.Step) {
	t, a := &d.objects, s.Action
	d.await(func() bool {
		return d.phase == serving && d.log.inFlight() < d.Workload.MaxInflight && !t.blocked(a) &&
			!slices.ContainsFunc(s.Objs, func(obj int) bool { return t.busy(a, obj) })
	})
	s.Objs = slices.DeleteFunc(slices.Clone(s.Objs), func(obj int) bool { return !t.allows(a, obj) })
	settles := a == workload.Stabilize || a == workload.Rollback
	if a != workload.Sync && len(s.Objs) == 0 || settles && !t.twoPhase() {
		*s = workload.Step{Dice: s.Dice, Waits: s.Waits}
	}
}

// request turns a step into an invocation, short of its id, seq and version.
func (d *driver) request(s *workload.Step) *Request {
	r := &Request{Event: histories.Event{Offset: uint64(s.Offset), Length: uint64(s.Length), Sync: s.Sync}}
	switch s.Action {
	case workload.Sync:
		r.Op = histories.Sync
		return r
	case workload.Stabilize:
		r.Op = histories.Stabilize
		for _, obj := range s.Objs {
			synced := d.objects.all[obj].synced
			r.Entries = append(r.Entries, synced[max(0, len(synced)-1-s.Lag)])
		}
		return r
	case workload.Rollback:
		r.Op = histories.Rollback
		for _, obj := range s.Objs {
			o := &d.objects.all[obj]
			target := o.stable
			if s.Lag > 0 && s.Lag < len(o.unstable) {
				target = o.unstable[len(o.unstable)-1-s.Lag]
			}
			r.Entries = append(r.Entries, target)
		}
		return r
	case workload.Delete:
		r.Op = histories.Delete
	case workload.Read:
		r.Op = histories.Read
		if !d.objects.all[s.Objs[0]].known {
			r.Offset, r.Length = 0, 0
		}
	default:
		r.Op = histories.Write
		if d.Semantics.Medium == workload.Filesystem {
			r.Op = histories.Put
		}
	}
	r.Obj = uint64(s.Objs[0])
	return r
}

func (d *driver) submit(r *Request) {
	d.objects.invoked(r)
	if r.Op == histories.Write && d.Semantics.Versioned {
		r.Bitmap = bitmap(r.Obj, r.Seq, d.Workload.ObjectSize)
	}
	d.lastID++
	r.Type, r.ID = histories.Invoke, d.lastID
	d.record(&r.Event)
	d.machine.Submit(r)
}

// bitmap is a bit a granule, all of one byte that names the write. The byte is
// never 0, and differs among any 255 consecutive changes of an object.
func bitmap(obj, seq uint64, objectSize int) histories.Bitmap {
	mark := byte(1 + (seq+61*obj)%255)
	return histories.Bitmap(strings.Repeat(string([]byte{mark}), (objectSize/workload.Granule+7)/8))
}
