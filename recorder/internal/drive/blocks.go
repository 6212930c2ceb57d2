package drive

import (
	"cmp"
	"slices"
	"strings"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// object is what is known of one of a block store's objects. An outage clears all of it but seq.
type object struct {
	seq     uint64 // of the last change invoked
	version uint64 // the next change takes one more
	// known is false from an outage until the object has been read whole.
	known bool
	// indeterminate follows an error, after which nothing says which versions exist.
	indeterminate bool

	inFlight, deleting int
	rollingBack        bool

	newest histories.Entry // the last acknowledged change
	exists bool            // newest is a write
	// stable is where a rollback may go: a version that this instance stabilized.
	stable histories.Entry
	// unstable is the last few writes that were acknowledged and are not stable,
	// and synced the last few that can be stabilized. Both are oldest first.
	unstable, synced []histories.Entry
	// spent is the seq up to which no version can or need be stabilized.
	spent  uint64
	queued bool // in blockTracker.waiting
}

// blockTracker is the tracker of a block store's objects.
type blockTracker struct {
	Promises
	w *workload.Workload
	// baseVersion is one less than the number of a new object's first version.
	baseVersion uint64
	all         []object
	unsynced    []histories.Entry // acknowledged writes that no sync has covered yet
	waiting     []int             // objects with something to stabilize, oldest first
	syncs       int               // in flight
	rollbacks   int               // in flight
}

func newBlockTracker(plan *Plan) *blockTracker {
	t := &blockTracker{Promises: plan.Promises, w: &plan.Workload, all: make([]object, plan.Workload.Objects)}
	if t.w.VersionBits > 2 {
		t.baseVersion = 1<<t.w.VersionBits - 4
	}
	return t
}

func (t *blockTracker) twoPhase() bool { return t.Writes == histories.TwoPhase }

func (t *blockTracker) forget() {
	for i := range t.all {
		t.all[i] = object{seq: t.all[i].seq}
	}
	t.unsynced, t.waiting, t.syncs, t.rollbacks = nil, nil, 0, 0
}

// A rollback and a sync never overlap: the sync would cover versions that are gone.
func (t *blockTracker) blocked(a workload.Action) bool {
	return a == workload.Sync && t.rollbacks > 0 || a == workload.Rollback && t.rollbacks+t.syncs > 0
}

func (t *blockTracker) busy(a workload.Action, obj int) bool {
	o := &t.all[obj]
	switch {
	case o.rollingBack || o.inFlight >= t.w.PerObject:
		return true
	case a == workload.Rollback:
		return o.inFlight > 0
	case a == workload.Stabilize || a == workload.Delete:
		return o.deleting > 0
	}
	return false
}

func (t *blockTracker) allows(a workload.Action, obj int) bool {
	o, ready := &t.all[obj], true
	switch a.Op(histories.Write) {
	case histories.Write, histories.Put:
		ready = o.known
	case histories.Delete:
		ready = o.exists
	case histories.Stabilize:
		ready = !o.indeterminate && len(o.synced) > 0
	case histories.Rollback:
		ready = !o.indeterminate && o.stable.Seq != 0 && o.newest.Seq > o.stable.Seq
	case histories.Read, histories.Sync:
	}
	return ready && !t.busy(a, obj)
}

func (t *blockTracker) awaitingStabilize(most int) []int {
	head := min(most, len(t.waiting))
	first := head
	for _, obj := range slices.Backward(t.waiting[:head]) {
		o := &t.all[obj]
		if o.queued = len(o.synced) > 0 && !o.indeterminate; o.queued {
			first--
			t.waiting[first] = obj
		}
	}
	t.waiting = t.waiting[first:]
	return t.waiting[:head-first]
}

func (t *blockTracker) invoke(s *workload.Step) *Request {
	r := &Request{Event: histories.Event{Op: s.Action.Op(histories.Write), Offset: uint64(s.Offset), Length: uint64(s.Length)}}
	for _, obj := range s.Objs {
		t.all[obj].inFlight++
	}
	switch r.Op {
	case histories.Sync:
		t.syncs++
		r.covers, t.unsynced = t.unsynced, nil
	case histories.Stabilize:
		for _, obj := range s.Objs {
			synced := t.all[obj].synced
			r.Entries = append(r.Entries, synced[max(0, len(synced)-1-s.Lag)])
		}
	case histories.Rollback:
		t.rollbacks++
		for _, obj := range s.Objs {
			o := &t.all[obj]
			target := o.stable
			if o.rollingBack = true; s.Lag > 0 && s.Lag < len(o.unstable) {
				target = o.unstable[len(o.unstable)-1-s.Lag]
			}
			r.Entries = append(r.Entries, target)
		}
	case histories.Read:
		if r.Obj = uint64(s.Objs[0]); !t.all[r.Obj].known {
			r.Offset, r.Length = 0, 0
		}
	case histories.Write, histories.Put, histories.Delete:
		r.Obj = uint64(s.Objs[0])
		t.number(r)
	}
	return r
}

// number gives a change its seq, and its version number and bitmap if the store keeps those.
func (t *blockTracker) number(r *Request) {
	o := &t.all[r.Obj]
	if o.seq++; r.Op == histories.Delete {
		o.deleting++
	}
	if r.Seq = o.seq; !t.Versioned {
		return
	}
	o.version = cmp.Or(o.version, t.baseVersion) + 1
	if r.Version = o.version; r.Op == histories.Write {
		r.Bitmap = bitmap(r.Obj, r.Seq, t.w.ObjectSize)
	}
}

// bitmap is a bit a granule, all of one byte that names the write. The byte is
// never 0, and differs among any 255 consecutive changes of an object.
func bitmap(obj, seq uint64, objectSize int) histories.Bitmap {
	mark := byte(1 + (seq+61*obj)%255)
	return histories.Bitmap(strings.Repeat(string([]byte{mark}), (objectSize/workload.Granule+7)/8))
}

func (t *blockTracker) completed(r *Request, answer *histories.Event) {
	ok := answer.Status == histories.OK
	switch r.Op {
	case histories.Sync:
		t.syncs--
		if !ok {
			t.unsynced = append(t.unsynced, r.covers...)
			return
		}
		for _, e := range r.covers {
			t.markSynced(e)
		}
	case histories.Stabilize, histories.Rollback:
		if r.Op == histories.Rollback {
			t.rollbacks--
		}
		for _, e := range r.Entries {
			t.settled(r.Op, e, ok)
		}
	case histories.Read:
		t.all[r.Obj].inFlight--
		if !t.all[r.Obj].known && r.Length == 0 && (ok || answer.Status == histories.NotFound) {
			t.recovered(r.Obj, answer)
		}
	case histories.Write, histories.Put, histories.Delete:
		t.changed(r, answer.Status)
	}
}

func (t *blockTracker) changed(r *Request, status histories.Status) {
	o := &t.all[r.Obj]
	o.inFlight--
	if r.Op == histories.Delete {
		o.deleting--
	}
	last := t.Versioned && r.Seq == o.seq
	if status != histories.OK {
		o.indeterminate = o.indeterminate || status != histories.Refused
		if last && status == histories.Refused {
			o.version--
		}
		return
	}
	e := histories.Entry{Obj: r.Obj, Seq: r.Seq, Version: r.Version}
	if e.Seq > o.newest.Seq {
		o.newest, o.exists = e, r.Op != histories.Delete
	}
	if r.Op != histories.Delete {
		if t.twoPhase() {
			o.unstable = o.keep(o.unstable, e)
		}
		t.written(e)
		return
	}
	o.spend(e.Seq)
	if o.stable.Seq < e.Seq {
		o.stable = histories.Entry{}
	}
	// Numbering restarts only if no later change was numbered from the old life.
	if last {
		o.version = 0
	}
}

// written puts a version on its way to being stabilized.
func (t *blockTracker) written(e histories.Entry) {
	switch {
	case !t.twoPhase():
	case t.Commit == histories.CommitImmediate:
		t.markSynced(e)
	default:
		t.unsynced = append(t.unsynced, e)
	}
}

func (t *blockTracker) markSynced(e histories.Entry) {
	o := &t.all[e.Obj]
	if o.synced = o.keep(o.synced, e); len(o.synced) > 0 && !o.queued {
		o.queued = true
		t.waiting = append(t.waiting, int(e.Obj))
	}
}

// recovered takes what a whole read found as the object's new baseline. It may
// be unstable, so it is stabilized in its turn, and no rollback goes to it before.
func (t *blockTracker) recovered(obj uint64, answer *histories.Event) {
	o := &t.all[obj]
	o.known, o.exists = true, answer.Status == histories.OK
	if !o.exists || !t.Versioned {
		return
	}
	o.version = answer.Version
	for _, run := range answer.Data {
		if run.Obj == obj && run.Version == answer.Version && run.Seq <= o.seq && run.Seq > o.newest.Seq {
			o.newest = histories.Entry{Obj: obj, Seq: run.Seq, Version: run.Version}
		}
	}
	if o.newest.Seq != 0 {
		t.written(o.newest)
	}
}

// settled notes the end of a stabilize or rollback.
func (t *blockTracker) settled(op histories.Op, e histories.Entry, ok bool) {
	o := &t.all[e.Obj]
	o.inFlight--
	o.rollingBack = false
	switch {
	case !ok:
		o.indeterminate = true
	case op == histories.Rollback:
		o.newest, o.version = e, e.Version
		above := func(v histories.Entry) bool { return v.Obj == e.Obj && v.Seq > e.Seq }
		o.discard(above)
		t.unsynced = slices.DeleteFunc(t.unsynced, above)
	case e.Seq > o.spent:
		o.stable = e
		o.spend(e.Seq)
	}
}

// keep adds a version to one of the object's short lists, if it is the newest there.
func (o *object) keep(list []histories.Entry, e histories.Entry) []histories.Entry {
	const most = 4
	if e.Seq <= o.spent || len(list) > 0 && e.Seq < list[len(list)-1].Seq {
		return list
	}
	if len(list) == most {
		list = slices.Delete(list, 0, 1)
	}
	return append(list, e)
}

func (o *object) spend(seq uint64) {
	o.spent = max(o.spent, seq)
	o.discard(func(e histories.Entry) bool { return e.Seq <= o.spent })
}

func (o *object) discard(gone func(histories.Entry) bool) {
	o.unstable, o.synced = slices.DeleteFunc(o.unstable, gone), slices.DeleteFunc(o.synced, gone)
}
