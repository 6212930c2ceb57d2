package search

import (
	"encoding/binary"
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// view sees states as the rest of the history does: it hides the versions that
// can never matter again, and gives one key to states that nothing can tell apart.
type view struct {
	rules     *model.Rules
	lookahead *lookahead
	scratch   *scratch
	limits    *Limits

	start         model.Position // no read that completed before this is still to be judged
	pending       []*model.Op
	rollbacks     opSet // those among pending
	indeterminate opSet // the changes among pending that need not take effect
	// laterRollback is the first one after those and before the next outage.
	laterRollback model.Position
	// revival is the first position at which an outage can make an overwritten version
	// current again: the next outage, or the horizon if none has been read.
	revival model.Position
	horizon model.Position
	breaks  []*model.Op // the queued outages and rollbacks from there on
	// lowestLimit is the lowest Limit of a pending change.
	lowestLimit uint64
}

// scratch is memory that one search at a time uses, and the next one reuses.
type scratch struct {
	states   []node
	key      []byte
	seen     map[string]struct{}
	contents map[string]uint64         // numbers the distinct contents
	numbers  map[*model.Version]uint64 // the number of each version's content
}

// emptied returns an empty map, which is m unless m has grown costly to clear.
func emptied[K comparable, V any](m map[K]V) map[K]V {
	if m == nil || len(m) > 2048 {
		return map[K]V{}
	}
	clear(m)
	return m
}

// newView returns the view from start on, with the given operations pending. The
// uses of the changes must be up to date. It ends the use of any earlier view.
func (o *Object) newView(pending []*model.Op, start model.Position) *view {
	horizon := min(o.env.Horizon, model.Never-1)
	v := &view{
		rules: o.env.Rules, lookahead: &o.lookahead, scratch: &o.env.scratch, limits: &o.env.Limits,
		start: start, pending: pending, lowestLimit: model.Never,
		laterRollback: o.nextRollback(), revival: horizon, horizon: horizon,
	}
	if i := slices.IndexFunc(o.breaks, func(op *model.Op) bool { return op.Outage != nil }); i >= 0 {
		v.revival, v.breaks = o.breaks[i].Call, o.breaks[i:]
	}
	for i, op := range pending {
		if op.Kind.IsChange() {
			v.lowestLimit = min(v.lowestLimit, op.Limit)
			if op.Outcome == model.Indeterminate {
				v.indeterminate.add(i)
			}
		} else if op.Kind == histories.Rollback {
			v.rollbacks.add(i)
		}
	}
	s := v.scratch
	s.seen, s.contents, s.numbers = emptied(s.seen), emptied(s.contents), emptied(s.numbers)
	return v
}

// nextRollback returns where the next rollback begins for a state. Up to there marks
// can move early, what is overwritten stays so, and the instant of an operation does
// not matter. It counts as done each failed rollback that can no longer take effect.
func (v *view) nextRollback(n *node) model.Position {
	for i := range v.rollbacks.except(&n.done) {
		op := v.pending[i]
		if op.Outcome == model.Done || n.Find(op.Seq) >= 0 || v.mayAppear(n, op.Seq) {
			return op.Call
		}
		n.done.add(i)
	}
	return v.laterRollback
}

// mayAppear reports whether the change seq may yet take effect in a state.
func (v *view) mayAppear(n *node, seq uint64) bool {
	for i, op := range v.pending {
		if op.Seq == seq && op.Kind.IsChange() {
			return !n.done.has(i)
		}
	}
	return seq > v.lookahead.takenSeq
}

// reduce settles a state and hides what cannot matter. It returns where the state's
// next rollback begins.
func (v *view) reduce(n *node) model.Position {
	rollback := v.nextRollback(n)
	settled := max(rollback, n.Now)
	var coveredUntil model.Position // no outage before this may cut below the version at hand
	v.rules.Settle(&n.State, settled)
	if v.indeterminate != (opSet{}) {
		v.closeBlocked(n)
	}
	n.Hide(func(version *model.Version, higher []*model.Version) bool {
		change, above := version.Change, higher[0]
		coveredUntil = max(coveredUntil, usesOf(above.Change).lastReadCall)
		revival := v.revival
		if unordered(change) {
			revival = v.revivalAfter(coveredUntil)
		}
		switch {
		case revivable(version, revival) && !redundantDuplicate(version, higher, revival):
			return false // an outage may leave it for a later operation
		case movesMarkAfter(change, settled), awaitsSync(version) && !above.Acknowledged():
			return false // a mark may yet stop at it
		case version.Deleted() && !above.Deleted():
			return false // it becomes durable once the synced mark passes it
		}
		return true
	})
	return rollback
}

// unordered reports whether a change is a write that may take effect in any order.
// Such orders are too many to tell apart for the sake of a better explanation.
func unordered(change *model.Op) bool { return change.Kind == histories.Write && change.Version == 0 }

// revivalAfter returns where an outage can first come after t.
func (v *view) revivalAfter(t model.Position) model.Position {
	for _, op := range v.breaks {
		if op.Outage != nil && op.Call > t {
			return op.Call
		}
	}
	return v.horizon
}

// movesMarkAfter reports whether the change is known to move a mark at t or later.
func movesMarkAfter(change *model.Op, t model.Position) bool {
	if change.Outcome != model.Done {
		return false
	}
	synced := change.SyncedAt()
	return change.End >= t || synced != model.Never && synced >= t
}

// awaitsSync reports whether a sync beyond the horizon would cover the version.
func awaitsSync(v *model.Version) bool {
	return !v.Idle && v.Change.CoveredBy != nil && v.Change.CoveredBy.Awaited
}

// visit reports whether a reduced state is the first of its kind in this view.
func (v *view) visit(n *node, rollback model.Position) bool {
	v.limits.count(n)
	key := v.appendKey(v.scratch.key[:0], n, rollback)
	v.scratch.key = key
	if _, ok := v.scratch.seen[string(key)]; ok {
		return false
	}
	v.scratch.seen[string(key)] = struct{}{}
	return true
}

// merge reduces states in place, and keeps one of each kind.
func (v *view) merge(states []node) []node {
	distinct := states[:0]
	for _, n := range states {
		if v.visit(&n, v.reduce(&n)) {
			distinct = append(distinct, n)
		}
	}
	clear(states[len(distinct):])
	return distinct
}

// flags packs up to eight bits.
func flags(bits ...bool) (b byte) {
	for _, bit := range bits {
		b <<= 1
		if bit {
			b |= 1
		}
	}
	return b
}

// appendKey appends all that the rest of the history can learn about a state. A version
// whose change nothing refers to is in the key without its seq.
func (v *view) appendKey(key []byte, n *node, rollback model.Position) []byte {
	settled := max(rollback, n.Now)
	for _, word := range n.done {
		key = binary.AppendUvarint(key, word)
	}
	for _, number := range [...]uint64{uint64(n.Synced), uint64(n.Acked), uint64(n.Recovered), settled - rollback} {
		key = binary.AppendUvarint(key, number)
	}
	key = append(key, flags(n.observed != nil))
	if n.observed != nil {
		key = binary.AppendUvarint(key, n.observed.Change.Seq)
		key = binary.AppendUvarint(key, v.contentNumber(n.observed))
	}
	for i, version := range n.Chain {
		change, current := version.Change, i == len(n.Chain)-1
		known := neededAfter(change, v.revival) || current && neededAfter(change, v.start) ||
			movesMarkAfter(change, settled)
		unlabelled := unordered(change) && change.Bitmap == ""
		if unlabelled { // no read can tell it from another such write with the same content
			known = usesOf(change).named || movesMarkAfter(change, settled)
		}
		overlaid := change.Kind == histories.Write
		limiting := (current || usesOf(change).named) && version.Highest > v.lowestLimit
		key = append(key, flags(known, unlabelled, overlaid, limiting, version.Absent(), version.Idle, awaitsSync(version)))
		if known {
			key = binary.AppendUvarint(key, change.Seq)
		}
		if overlaid {
			key = binary.AppendUvarint(key, v.contentNumber(version))
		}
		if limiting {
			key = binary.AppendUvarint(key, version.Highest)
		}
	}
	return key
}

// contentNumber numbers a version's content. Bytes that no read is going to
// return count as the same, whoever wrote them.
func (v *view) contentNumber(version *model.Version) uint64 {
	s := v.scratch
	if number, ok := s.numbers[version]; ok {
		return number
	}
	var buffer [256]byte
	key := buffer[:0]
	var offset uint64
	for _, e := range version.Data {
		from, to := offset, e.End
		if offset = e.End; e.Seq != 0 {
			shownFrom, shownTo := v.lookahead.shownBytes(e.Seq)
			from, to = max(from, shownFrom), min(to, shownTo)
		}
		if from < to {
			key = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(key, from), to), e.Seq)
		}
	}
	key = binary.AppendUvarint(key, offset)
	number, ok := s.contents[string(key)]
	if !ok {
		number = uint64(len(s.contents))
		s.contents[string(key)] = number
	}
	s.numbers[version] = number
	return number
}
