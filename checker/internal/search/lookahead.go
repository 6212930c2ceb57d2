package search

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// References indexes the ways in which operations refer to an object's changes.
type References struct {
	shown map[uint64]showing // by seq
	named map[uint64]int     // by seq: the stabilizes and rollbacks that name it
	// labels has the last read of a part of the object that returned each version
	// number and bitmap. The version that it read may have written none of that part.
	labels map[label]model.Position
	short  shortIndex
	traits
	// speculation stands in for labels while the search speculates. It is nil until the search first speculates.
	speculation *speculation
}

// traits is what an object's changes have been so far.
type traits struct {
	writes, puts bool
	labelled     bool // one had a version number or a bitmap
}

// mixed reports whether a change's length can show even where its bytes do not.
func (t traits) mixed() bool { return t.writes && t.puts }

// showing sums up the reads that return one change's bytes.
type showing struct {
	call, end model.Position // the last of each
	from, to  uint64         // a range around those bytes
}

func (a showing) join(b showing) showing {
	if a.end == 0 || b.end == 0 {
		return cmp.Or(a, b)
	}
	return showing{max(a.call, b.call), max(a.end, b.end), min(a.from, b.from), max(a.to, b.to)}
}

// label is what a read says of its version besides the bytes.
type label struct {
	version uint64
	bitmap  histories.Bitmap
}

// NewReferences returns an empty index.
func NewReferences() *References {
	return &References{
		shown:  map[uint64]showing{},
		named:  map[uint64]int{},
		labels: map[label]model.Position{},
		short:  shortIndex{},
	}
}

// labelsOf returns the labels of the changes whose version a read may have returned.
func labelsOf(read *model.Op) [4]label {
	return [...]label{{read.Version, read.Bitmap}, {read.Version, ""}, {0, read.Bitmap}, {}}
}

// names reports whether an operation refers to a change by its seq.
func names(op *model.Op) bool { return op.Kind == histories.Stabilize || op.Kind == histories.Rollback }

// note adds an operation. partial says that it is a read that may not show its version.
func (f *References) note(op *model.Op, partial bool) {
	if names(op) {
		f.named[op.Seq]++
	}
	offset := op.Offset
	for _, extent := range op.Data {
		if extent.Seq != 0 {
			f.shown[extent.Seq] = f.shown[extent.Seq].join(showing{op.Call, op.End, offset, extent.End})
		}
		offset = extent.End
	}
	if op.Ambiguous() {
		f.short.note(op)
	}
	if f.speculation != nil {
		f.speculation.note(op, partial)
	}
	if partial {
		for _, l := range labelsOf(op) {
			f.labels[l] = max(f.labels[l], op.End)
		}
	}
}

// forget removes an operation that the search has passed.
func (f *References) forget(op *model.Op) {
	if names(op) {
		if f.named[op.Seq]--; f.named[op.Seq] == 0 {
			delete(f.named, op.Seq)
		}
	}
	for _, extent := range op.Data {
		if f.shown[extent.Seq].end == op.End {
			delete(f.shown, extent.Seq)
		}
	}
	if op.Ambiguous() {
		f.short.forget(op)
	}
	if op.Found && len(f.labels) > 0 {
		for _, l := range labelsOf(op) {
			if f.labels[l] == op.End {
				delete(f.labels, l)
			}
		}
	}
}

// extend adds to a change's uses what the index knows.
func (f *References) extend(change *model.Op, speculating bool) {
	u := editUses(change)
	u.named = u.named || f.named[change.Seq] > 0
	if change.Kind == histories.Delete {
		return
	}
	shown := f.shown[change.Seq]
	u.lastReadCall, u.lastReadEnd = max(u.lastReadCall, shown.call), max(u.lastReadEnd, shown.end)
	u.neededUntil = max(u.neededUntil, shown.end)
	f.short.extend(change)
	switch unshown := f.labels[label{change.Version, change.Bitmap}]; {
	case speculating:
		u.neededUntil = max(u.neededUntil, usesOf(change).likelyUntil)
	case f.mixed():
		u.neededUntil = model.Never
	case f.writes && !f.labelled:
		u.existsUntil = max(u.existsUntil, unshown)
	default:
		u.neededUntil = max(u.neededUntil, unshown)
	}
}

// neededAfter reports whether an operation after t may depend on the change.
func neededAfter(change *model.Op, t model.Position) bool {
	return usesOf(change).named || max(usesOf(change).neededUntil, usesOf(change).duplicateUntil) > t
}

// revivable reports whether an outage at t that left the version might explain
// something that the version below it cannot.
func revivable(v *model.Version, t model.Position) bool {
	return neededAfter(v.Change, t) || v.Creates && usesOf(v.Change).existsUntil > t
}

// lookahead is what an object's search knows of the operations that it has yet to judge.
type lookahead struct {
	// queued indexes the queue. It is nil until the search first needs it, which it
	// never does for most histories without overlap.
	queued *References
	// hints has the references that an earlier pass met too late, and late gathers
	// them for the next pass. Either may be nil.
	hints, late *References

	traits
	speculating bool
	takenSeq    uint64 // the last change that has left the queue
	readySeq    uint64 // the last change that the search may have judged
	resolvedSeq uint64 // the last change whose uses were resolved before the history had ended
	// provisional is set once a failure would prove nothing: an operation has referred
	// to such a change afterwards, or the search has speculated.
	provisional bool
}

// CollectLate makes the object note in late every reference to a change that it may
// already have judged.
func (o *Object) CollectLate(late *References) { o.lookahead.late = late }

// UseLate gives the object what [Object.CollectLate] found in an earlier pass over the
// same history. Then its answer is final.
func (o *Object) UseLate(hints *References) { o.lookahead.hints = hints }

// NeedsSecondPass reports whether the search may have stopped for want of lookahead. Then
// its Failure proves nothing, and another pass must decide. That holds even of a failure
// before the late operation, which may have refuted the state that would have got past it.
func (o *Object) NeedsSecondPass() bool { return o.lookahead.provisional && o.stopped() }

// LookAhead looks ahead at a queued operation. [Object.Add] does so itself, except
// for a read, which has nothing to show until it is answered.
func (o *Object) LookAhead(op *model.Op) {
	s := &o.lookahead
	wasMixed := s.mixed()
	s.writes = s.writes || op.Kind == histories.Write
	s.puts = s.puts || op.Kind == histories.Put
	s.labelled = s.labelled || op.Kind.IsChange() && (op.Version != 0 || op.Bitmap != "")
	if s.queued == nil && s.late == nil && s.resolvedSeq == 0 {
		return
	}
	partial := o.isPartial(op)
	refersUpTo := func(seq uint64) bool {
		return seq > 0 && (partial || op.Ambiguous() || s.mixed() != wasMixed || names(op) && op.Seq <= seq ||
			slices.ContainsFunc(op.Data, func(e model.Extent) bool { return e.Seq != 0 && e.Seq <= seq }))
	}
	if s.late != nil && refersUpTo(s.readySeq) {
		s.late.note(op, partial)
		s.late.traits = s.traits
	}
	if o.stopped() {
		return
	}
	if s.queued != nil {
		s.queued.note(op, partial)
		s.queued.traits = s.traits
	}
	if s.hints == nil && refersUpTo(s.resolvedSeq) {
		editUses(op).late, s.provisional = true, true
	}
}

// isPartial reports whether op is a read that may depend on a change of which it
// holds no byte.
func (o *Object) isPartial(op *model.Op) bool {
	if !op.Found || op.Length == 0 {
		return false
	}
	// Without numbers and bitmaps, a write that a read does not show can matter to it
	// only by making the object exist.
	return len(op.Data) == 0 || o.lookahead.writes && op.Length < o.env.Rules.Header().ObjectSize &&
		(o.lookahead.labelled || op.Data.Newest() == 0)
}

// buildIndex builds the index of the queue, if there is none yet.
func (o *Object) buildIndex() {
	s := &o.lookahead
	if s.queued != nil {
		return
	}
	s.queued = NewReferences()
	s.queued.traits = s.traits
	for _, op := range slices.Concat(o.carried, o.queue) {
		s.queued.note(op, o.isPartial(op))
	}
}

// resolveUses brings up to date the uses of the changes in ops and in every chain.
func (o *Object) resolveUses(ops []*model.Op) {
	o.buildIndex()
	for _, op := range ops {
		if op.Kind.IsChange() {
			o.lookahead.resolve(op)
		}
	}
	for i := range o.states {
		for _, v := range o.states[i].Chain {
			o.lookahead.resolve(v.Change)
		}
	}
	if o.env.Horizon != model.Never {
		o.lookahead.resolvedSeq = max(o.lookahead.readySeq, o.lookahead.takenSeq)
	}
}

// resolve works out a change's uses afresh.
func (s *lookahead) resolve(change *model.Op) {
	u := editUses(change)
	*u = uses{likelyUntil: u.likelyUntil}
	s.queued.extend(change, s.speculating)
	if s.hints != nil {
		s.hints.extend(change, false)
	}
}

// checkStabilize gives up if op is a stabilize of a version that may have been
// hidden: to pass over it would drop a promise.
func (o *Object) checkStabilize(op *model.Op) {
	if op.Kind == histories.Stabilize && usesOf(op).late &&
		slices.ContainsFunc(o.states, func(n node) bool { return n.Find(op.Seq) < 0 }) {
		o.GaveUp = true
	}
}

// shownBytes returns a range that holds all the bytes of the change seq which a read
// that is still to be judged returns. It is empty if there are none.
func (s *lookahead) shownBytes(seq uint64) (from, to uint64) {
	shown := s.queued.shown[seq]
	if s.hints != nil {
		shown = shown.join(s.hints.shown[seq])
	}
	return shown.from, shown.to
}
