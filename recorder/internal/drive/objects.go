package drive

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// object is what a client would know of one object from its own requests and
// their answers. An outage clears all of it but seq.
type object struct {
	seq     uint64 // of the last change invoked
	version uint64 // the next change takes one more
	// known is false from an outage until the object has been read whole.
	known bool
	// unsure follows an error, after which nothing says which versions exist.
	unsure bool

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
	queued bool // in objects.ripe
}

// objects tracks every object of a run.
type objects struct {
	workload.Semantics
	perObject int
	// baseVersion is one less than the number of a new object's first version.
	baseVersion uint64
	all         []object
	unsynced    []histories.Entry // acknowledged writes that no sync has covered yet
	ripe        []int             // objects with something to stabilize, oldest first
	syncs       int               // in flight
	rollbacks   int               // in flight
}

func (t *objects) twoPhase() bool { return t.Writes == histories.TwoPhase }

func (t *objects) forget() {
	for i := range t.all {
		t.all[i] = object{seq: t.all[i].seq}
	}
	t.unsynced, t.ripe, t.syncs, t.rollbacks = nil, nil, 0, 0
}

// blocked reports whether something in flight rules an action out on any object.
// A rollback and a sync never overlap: the sync would cover versions that are gone.
func (t *objects) blocked(a workload.Action) bool {
	return a == workload.Sync && t.rollbacks > 0 || a == workload.Rollback && t.rollbacks+t.syncs > 0
}

// busy reports whether an action must wait for what is in flight on an object.
func (t *objects) busy(a workload.Action, obj int) bool {
	o := &t.all[obj]
	switch {
	case o.rollingBack || o.inFlight >= t.perObject:
		return true
	case a == workload.Rollback:
		return o.inFlight > 0
	case a == workload.Stabilize || a == workload.Delete && t.Medium == workload.Disk:
		return o.deleting > 0
	}
	return false
}

// allows reports whether an action may start on an object now.
func (t *objects) allows(a workload.Action, obj int) bool {
	o := &t.all[obj]
	switch {
	case t.busy(a, obj):
		return false
	case a == workload.Read || t.Medium == workload.Filesystem:
		return true
	case a == workload.Delete:
		return o.exists
	case a == workload.Stabilize:
		return !o.unsure && len(o.synced) > 0
	case a == workload.Rollback:
		return !o.unsure && o.stable.Seq != 0 && o.newest.Seq > o.stable.Seq
	}
	return o.known
}

// invoked numbers a request, and notes that it is in flight.
func (t *objects) invoked(r *Request) {
	switch r.Op {
	case histories.Sync:
		t.syncs++
		r.covers, t.unsynced = t.unsynced, nil
	case histories.Stabilize, histories.Rollback:
		for _, e := range r.Entries {
			t.all[e.Obj].inFlight++
			t.all[e.Obj].rollingBack = r.Op == histories.Rollback
		}
		if r.Op == histories.Rollback {
			t.rollbacks++
		}
	default:
		o := &t.all[r.Obj]
		o.inFlight++
		if r.Op == histories.Delete {
			o.deleting++
		}
		if r.Op.IsChange() {
			o.seq++
			r.Seq = o.seq
			if t.Versioned {
				o.version = cmp.Or(o.version, t.baseVersion) + 1
				r.Version = o.version
			}
		}
	}
}

func (t *objects) completed(r *Request, answer *histories.Event) {
	ok := answer.Status == histories.OK
	switch r.Op {
	case histories.Sync:
		t.syncs--
		if !ok {
			t.unsynced = append(t.unsynced, r.covers...)
			return
		}
		for _, e := range r.covers {
			t.ripen(e)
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
	default:
		t.changed(r, answer.Status)
	}
}

func (t *objects) changed(r *Request, status histories.Status) {
	o := &t.all[r.Obj]
	o.inFlight--
	if r.Op == histories.Delete {
		o.deleting--
	}
	last := t.Versioned && r.Seq == o.seq
	if status != histories.OK {
		o.unsure = o.unsure || status != histories.Refused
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
func (t *objects) written(e histories.Entry) {
	switch {
	case !t.twoPhase():
	case t.Commit == histories.CommitImmediate:
		t.ripen(e)
	default:
		t.unsynced = append(t.unsynced, e)
	}
}

func (t *objects) ripen(e histories.Entry) {
	o := &t.all[e.Obj]
	if o.synced = o.keep(o.synced, e); len(o.synced) > 0 && !o.queued {
		o.queued = true
		t.ripe = append(t.ripe, int(e.Obj))
	}
}

// recovered takes what a whole read found as the object's new baseline. It may
// be unstable, so it is stabilized in its turn, and no rollback goes to it before.
func (t *objects) recovered(obj uint64, answer *histories.Event) {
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
func (t *objects) settled(op histories.Op, e histories.Entry, ok bool) {
	o := &t.all[e.Obj]
	o.inFlight--
	o.rollingBack = false
	switch {
	case !ok:
		o.unsure = true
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
