package search

import (
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// A state is refuted when a read that is yet to be judged cannot be explained from it.
// Unlike the orders that prune.go skips, a few refuted states are followed all the same:
// that read may be the one at fault, and only they can get far enough to blame it.

// How far past a window its writes are held against the reads to come.
const (
	upcomingReads = 16
	upcomingOps   = 1024
)

// upcoming returns the next few reads in the queue that returned data.
func (o *Object) upcoming() []*model.Op {
	var reads []*model.Op
	for _, op := range o.queue[:min(len(o.queue), upcomingOps)] {
		if len(op.Data) > 0 {
			if reads = append(reads, op); len(reads) == upcomingReads {
				break
			}
		}
	}
	return reads
}

// shows reports whether a read returned some of the bytes of the change seq.
func shows(read *model.Op, seq uint64) bool {
	return slices.ContainsFunc(read.Data, func(e model.Extent) bool { return e.Seq == seq })
}

// refutes reports whether operation i, which led from one state to the other, has
// made some later read impossible.
func (w *window) refutes(from *visited, to *node, i int) bool {
	op := w.ops[i]
	if op.Kind == histories.Rollback {
		cut := from.Chain[from.Find(op.Seq)+1:]
		return slices.ContainsFunc(cut, func(v *model.Version) bool { return w.yetShown(to, v.Change) })
	}
	// A second pass may know of a rollback beyond the horizon, which would lift the block.
	final := w.lookahead.hints == nil || len(w.lookahead.hints.named) == 0
	return op.Kind.IsChange() &&
		(final && w.blocks(from, i, &w.pruning.shown) || w.overtakes(from, op) || w.contradicted(from, to, op))
}

// yetShown reports whether a read that has not taken effect in a state shows a change.
func (w *window) yetShown(n *node, change *model.Op) bool {
	if usesOf(change).lastReadEnd > w.lastEnd {
		return true
	}
	for i := range w.pruning.reads.except(&n.done) {
		if shows(w.ops[i], change.Seq) {
			return true
		}
	}
	return false
}

// overtakes reports whether a change would go before an earlier one that it must
// not overtake, so that a rollback has to take it away, and is read after that.
func (w *window) overtakes(n *visited, change *model.Op) bool {
	for i := range w.pruning.limited.except(&n.done) {
		if earlier := w.ops[i]; earlier.Limit < change.Seq && usesOf(change).lastReadCall > earlier.End {
			return true
		}
	}
	return false
}

// contradicted reports whether a read that is to return a descendant of the state's
// new version has bytes that the version lacks, and that nothing will write again.
func (w *window) contradicted(from *visited, to *node, change *model.Op) bool {
	for _, read := range w.upcoming {
		descends := read.End < min(from.rollback, w.revival) || usesOf(change).lastReadEnd >= read.End && shows(read, change.Seq)
		if descends && w.lacks(to, read) {
			return true
		}
	}
	return false
}

// lacks reports whether the current version differs from a read in a place where
// the read shows a change that can no longer take effect.
func (w *window) lacks(n *node, read *model.Op) bool {
	have, offset := n.Current().Data, read.Offset
	for _, want := range read.Data {
		for len(have) > 0 && have[0].End <= offset {
			have = have[1:]
		}
		holds := len(have) > 0 && have[0].Seq == want.Seq && have[0].End >= want.End
		if !holds && want.Seq != 0 && !w.mayAppear(n, want.Seq) {
			return true
		}
		offset = want.End
	}
	return false
}
