package search

import (
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// pruning is what a window knows beforehand about the orders that are not worth
// trying. Each rule drops an order only if it must fail, or if one that stays
// explains at least as much.
type pruning struct {
	after []opSet // by operation: those that completed before it began
	reads opSet
	// unread is the acknowledged puts that nothing ever reads or names.
	unread opSet
	// limited is the acknowledged changes that cannot take effect over a higher seq.
	limited opSet
	// shown is the changes that need not have taken effect, had a read not returned them.
	shown opSet
	// optional is what need not take effect, and is never read or named: rollbacks,
	// deletes, and writes that could only serve to make the object exist.
	optional opSet
	// claims is what the due reads say that the object held, by read.
	claims [][]claim
}

// claim says that a read found in [from, to) the bytes of the operation author,
// which is -1 if that is not in the window.
type claim struct {
	author   int
	from, to uint64
}

func newPruning(w *window) pruning {
	p := pruning{after: make([]opSet, len(w.ops)), claims: make([][]claim, len(w.ops))}
	var claims []claim
	for i, op := range w.ops {
		for j, earlier := range w.ops[:i] {
			if earlier.Deadline() < op.Call {
				p.after[i].add(j)
			}
		}
		switch {
		case op == w.observer:
		case op.Kind == histories.Read:
			p.reads.add(i)
			if first := len(claims); w.due.has(i) {
				claims = w.appendClaims(claims, op)
				p.claims[i] = claims[first:]
			}
		case op.Outcome == model.Indeterminate && usesOf(op).lastReadEnd > 0:
			p.shown.add(i)
		case op.Outcome == model.Indeterminate:
			if op.Kind == histories.Rollback || !neededAfter(op, op.Call) {
				p.optional.add(i)
			}
		case op.Kind.IsChange() && op.Limit != model.Never:
			p.limited.add(i)
		case op.Kind == histories.Put && !neededAfter(op, op.Call) && op.Seq <= w.lowestLimit:
			p.unread.add(i)
		}
	}
	return p
}

func (w *window) appendClaims(claims []claim, read *model.Op) []claim {
	from := read.Offset
	for _, extent := range read.Data {
		if extent.Seq != 0 {
			author := slices.IndexFunc(w.ops, func(op *model.Op) bool { return op.Seq == extent.Seq && op.Kind.IsChange() })
			claims = append(claims, claim{author, from, extent.End})
		}
		from = extent.End
	}
	return claims
}

// eagerRead returns a read that can return the current version now, or -1. A read
// changes nothing, so it never pays to put one off.
func (w *window) eagerRead(n *visited) int {
	for i := range w.pruning.reads.except(&n.done) {
		if !n.done.covers(&w.pruning.after[i]) || w.ops[i].Call > n.rollback {
			break
		}
		if n.Current().Answers(w.ops[i]) {
			return i
		}
	}
	return -1
}

// worthTrying reports whether operation i should be tried next.
func (w *window) worthTrying(n *visited, i int) bool {
	p, op := &w.pruning, w.ops[i]
	switch {
	case n.only >= 0:
		return i == n.only
	case p.optional.has(i) && (dispensable(op) || changesNothing(&n.State, op) || w.hasEarlierEquivalent(n, i)):
		return false
	case !op.Kind.IsChange():
		return true
	}
	return !w.blocks(n, i, &p.limited) && !w.unreadGoesFirst(n, i) && !w.destroysClaim(n, i)
}

// changesNothing reports whether an optional operation would be of no use in a state.
func changesNothing(s *model.State, op *model.Op) bool {
	if op.Kind != histories.Rollback {
		return s.Current().Absent() == (op.Kind == histories.Delete)
	}
	return s.Current().Change.Seq == op.Seq
}

// equivalent reports whether two optional operations would have the same effect, but for
// the range of a write.
func equivalent(a, b *model.Op) bool {
	return a.Kind == b.Kind && (a.Kind != histories.Rollback || a.Seq == b.Seq)
}

// hasEarlierEquivalent reports whether an earlier optional operation can do now what
// operation i would, and leave i free to do later whatever that one could.
func (w *window) hasEarlierEquivalent(n *visited, i int) bool {
	op := w.ops[i]
	for j := range w.pruning.optional.except(&n.done) {
		earlier := w.ops[j]
		if j < i && equivalent(earlier, op) && op.Kind != histories.Write && (op.Kind == histories.Rollback ||
			n.rollback == model.Never && n.Current().Highest <= earlier.Limit && earlier.Limit <= op.Limit) {
			return true
		}
	}
	return false
}

// blocks reports whether change i would stop one of others from ever taking effect.
func (w *window) blocks(n *visited, i int, others *opSet) bool {
	for j := range others.except(&n.done) {
		if w.ops[j].Limit < w.ops[i].Seq && w.ops[j].Deadline() <= n.rollback {
			return true
		}
	}
	return false
}

// unreadGoesFirst reports whether an unread put should go before change i. Right
// under a change that promises as much as it does, an unread put is in nobody's way.
func (w *window) unreadGoesFirst(n *visited, i int) bool {
	p, op := &w.pruning, w.ops[i]
	if op.Outcome != model.Done || movesMarkAfter(op, n.rollback) ||
		op.Kind == histories.Delete && n.Current().Absent() {
		return false
	}
	synced := op.SyncedAt() != model.Never
	for j := range p.unread.except(&n.done) {
		if !n.done.covers(&p.after[j]) {
			break
		}
		unread := w.ops[j]
		unreadSynced := unread.SyncedAt() != model.Never
		// Of two unread puts that promise the same, the one that can wait longer goes under.
		if !movesMarkAfter(unread, n.rollback) && (synced && !unreadSynced ||
			synced == unreadSynced && (!p.unread.has(i) || unread.End > op.End)) {
			return true
		}
	}
	return false
}

// destroysClaim reports whether change i would overwrite bytes that a read which
// is due, and has not taken effect yet, returned.
func (w *window) destroysClaim(n *visited, i int) bool {
	from, to := w.ops[i].Range()
	for read := range w.pruning.reads.except(&n.done) {
		if w.ops[read].End > n.rollback {
			continue
		}
		for _, c := range w.pruning.claims[read] {
			if c.from < to && from < c.to && (c.author < 0 || n.done.has(c.author)) {
				return true
			}
		}
	}
	return false
}
