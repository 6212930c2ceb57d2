package drive

import (
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// tracker is what a client would know of its objects, from its own requests and their
// answers. Each kind of data has one. It keeps requests valid, and judges nothing.
type tracker interface {
	// forget clears all that an outage makes unknown.
	forget()
	// blocked reports whether something in flight rules an action out on any object.
	blocked(workload.Action) bool
	// busy reports whether an action must wait for what is in flight on an object.
	busy(a workload.Action, obj int) bool
	// allows reports whether an action may start on an object now.
	allows(a workload.Action, obj int) bool
	// awaitingStabilize returns the objects that have waited longest for one.
	awaitingStabilize(most int) []int
	// invoke turns a step that is allowed into an invocation without an id, and notes it as in flight.
	invoke(*workload.Step) *Request
	completed(r *Request, answer *histories.Event)
}

func newTracker(plan *Plan) tracker {
	if plan.Traits.Data == workload.Keys {
		return &keyTracker{perObject: plan.Workload.PerObject, keys: make([]key, plan.Workload.Objects)}
	}
	return newBlockTracker(plan)
}

// keyTracker is the tracker of keys, which take any put, delete or read at any time.
type keyTracker struct {
	perObject int
	keys      []key
}

type key struct {
	seq      uint64 // of the last change invoked
	inFlight int
}

func (t *keyTracker) forget() {
	for i := range t.keys {
		t.keys[i].inFlight = 0
	}
}

func (*keyTracker) blocked(workload.Action) bool { return false }
func (*keyTracker) awaitingStabilize(int) []int  { return nil }

func (t *keyTracker) busy(_ workload.Action, obj int) bool {
	return t.keys[obj].inFlight >= t.perObject
}

func (t *keyTracker) allows(a workload.Action, obj int) bool {
	return a.Op(histories.Put).Shape() != histories.Settlement && !t.busy(a, obj)
}

func (t *keyTracker) invoke(s *workload.Step) *Request {
	r := &Request{Event: histories.Event{Op: s.Action.Op(histories.Put), Length: uint64(s.Length), Sync: s.Sync}}
	switch r.Op.Shape() {
	case histories.Change, histories.Query:
		k := &t.keys[s.Objs[0]]
		if r.Obj, k.inFlight = uint64(s.Objs[0]), k.inFlight+1; r.Op.IsChange() {
			k.seq++
			r.Seq = k.seq
		}
	case histories.Barrier, histories.Settlement:
	}
	return r
}

func (t *keyTracker) completed(r *Request, _ *histories.Event) {
	if r.Op != histories.Sync {
		t.keys[r.Obj].inFlight--
	}
}
