// Package oracle is the durability model written down word for word, with no
// regard for speed and no code in common with the checker. Tests use it in two
// ways: as a store that makes histories, and as a naive search that judges them.
package oracle

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/histories"
)

// record is the author of one granule. The zero record is zeros.
type record struct{ seq, version uint64 }

type version struct {
	seq, number uint64
	bitmap      histories.Bitmap
	granules    []record // nil if absent
	overAbsent  bool     // a delete that took effect over absent
	tail        []byte   // what follows the last whole granule of a put
}

// object is a chain, forgotten versions included, and its marks.
type object struct {
	chain                             []version
	durable, synced, acked, recovered int
}

// rules is what a store promises, and the size of the pieces that it works in.
type rules struct {
	histories.Header
	granule uint64
}

func newObject() object { return object{chain: []version{{overAbsent: true}}} }

func (o *object) current() version { return o.chain[len(o.chain)-1] }

// find returns the index of a version that is in the chain and not forgotten, or -1.
func (o *object) find(seq uint64) int {
	for i := len(o.chain) - 1; i >= o.durable; i-- {
		if o.chain[i].seq == seq {
			return i
		}
	}
	return -1
}

// holdsAbove reports whether the chain has a version whose seq is above the given one.
func (o *object) holdsAbove(seq uint64) bool {
	return slices.ContainsFunc(o.chain, func(v version) bool { return v.seq > seq })
}

// next returns the version that a change makes of the current one.
func (r rules) next(current version, e *histories.Event) version {
	v := version{seq: e.Seq, number: e.Version, bitmap: e.Bitmap}
	from, to := e.Offset/r.granule, (e.Offset+e.Length)/r.granule
	switch {
	case e.Op == histories.Delete:
		return version{seq: e.Seq, overAbsent: current.granules == nil}
	case e.Op == histories.Put:
		v.granules, v.tail = make([]record, to), make([]byte, e.Length%r.granule)
		histories.Fill(v.tail, e.Seq, e.Version, e.Obj, to*r.granule)
	case current.granules == nil:
		v.granules = make([]record, r.ObjectSize/r.granule)
	default:
		v.granules = make([]record, max(to, uint64(len(current.granules))))
		copy(v.granules, current.granules)
	}
	for i := from; i < to; i++ {
		v.granules[i] = record{e.Seq, e.Version}
	}
	return v
}

// answer returns the completion of a read of a version, with a run a granule.
func (r rules) answer(v version, read *histories.Event) histories.Event {
	e := histories.Event{Type: histories.Complete, ID: read.ID, Status: histories.NotFound}
	if v.granules == nil {
		return e
	}
	e.Status, e.Version, e.Bitmap = histories.OK, v.number, v.bitmap
	for i, author := range v.granules {
		offset := uint64(i) * r.granule
		if !asksFor(read, offset) {
			continue
		}
		run := histories.Run{Length: r.granule}
		if author.seq != 0 {
			run.Seq, run.Version, run.Obj, run.Offset = author.seq, author.version, read.Obj, offset
		}
		e.Data = append(e.Data, run)
	}
	if len(v.tail) > 0 && asksFor(read, uint64(len(v.granules))*r.granule) {
		e.Data = append(e.Data, histories.Run{Length: uint64(len(v.tail)), Raw: v.tail})
	}
	return e
}

func asksFor(read *histories.Event, offset uint64) bool {
	return read.Length == 0 || offset >= read.Offset && offset < read.Offset+read.Length
}

func (o *object) cutAfter(i int) {
	o.chain = o.chain[:i+1]
	for _, mark := range []*int{&o.durable, &o.synced, &o.acked, &o.recovered} {
		*mark = min(*mark, i)
	}
}

func (o *object) raiseDurable(i int) {
	for _, mark := range []*int{&o.durable, &o.synced, &o.acked, &o.recovered} {
		*mark = max(*mark, i)
	}
}

func (r rules) raiseSynced(o *object, i int) {
	for o.synced < i {
		o.synced++
		if v := o.chain[o.synced]; !v.overAbsent && (v.granules == nil || r.Writes == histories.Instant) {
			o.raiseDurable(o.synced)
		}
	}
}

// mover returns the index of the version seq if it can move a mark, or -1.
func (o *object) mover(seq uint64) int {
	if i := o.find(seq); i >= 0 && !o.chain[i].overAbsent {
		return i
	}
	return -1
}

func (r rules) acknowledge(o *object, change *histories.Event) {
	i := o.mover(change.Seq)
	o.acked = max(o.acked, i)
	if r.Commit == histories.CommitImmediate || change.Sync {
		r.raiseSynced(o, i)
	}
}

func (r rules) syncRecovered(o *object) {
	if r.Commit == histories.CommitSync {
		r.raiseSynced(o, o.recovered)
	}
}

func (r rules) floor(o *object, kind histories.OutageKind, d doubt) int {
	marks := [...]int{histories.Durable: o.durable, histories.Synced: o.synced, histories.Acked: o.acked}
	power := marks[cmp.Or(r.Floors.Power, histories.Durable)]
	if kind == histories.Power {
		return power
	}
	own := r.Floors.Kill
	if kind == histories.Restart {
		own = r.Floors.Restart
	}
	promised, recovered, safe := marks[cmp.Or(own, histories.Synced)], o.recovered, max(o.synced, power)
	if d.acked {
		promised = min(promised, safe)
	}
	if d.recovered {
		recovered = min(recovered, safe)
	}
	return max(promised, recovered)
}

func (o *object) survive(i int) {
	o.cutAfter(i)
	o.recovered = i
}
