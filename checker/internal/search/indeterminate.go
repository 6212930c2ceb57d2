package search

import (
	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// A store can fail hundreds of changes between a fault and the next outage, and any
// subset of them may have taken effect. Nearly all of them may as well not have.

// dispensable reports whether an operation is a write or a put that need not take
// effect, and that nothing depends on. Its uses must be up to date.
func dispensable(op *model.Op) bool {
	return op.Outcome == model.Indeterminate && (op.Kind == histories.Write || op.Kind == histories.Put) &&
		!neededAfter(op, op.Call) && usesOf(op).existsUntil < op.Call
}

// closeBlocked counts as done the failed changes that can no longer take effect, so
// that states do not differ in which of them did.
func (v *view) closeBlocked(n *node) {
	lowest := n.Current().Highest
	for _, version := range n.Chain {
		if usesOf(version.Change).named { // a rollback may uncover it
			lowest = min(lowest, version.Highest)
		}
	}
	for i := range v.indeterminate.except(&n.done) {
		if v.pending[i].Limit < lowest {
			n.done.add(i)
		}
	}
}

// maxEquivalents is how many optional operations with one effect are carried at most.
const maxEquivalents = 8

// dropSurplus thins out the operations that would be carried, where a store has
// failed the same delete or rollback over and over. The oldest and the newest stay.
// It reports whether those are sure to be enough.
func (w *window) dropSurplus(carried []int) (kept []int, exact bool) {
	others, dropped := 0, false
	for _, i := range carried {
		op, older, newer := w.ops[i], 0, 0
		for _, j := range carried {
			if w.pruning.optional.has(i) && w.pruning.optional.has(j) && equivalent(op, w.ops[j]) {
				if j < i {
					older++
				} else if j > i {
					newer++
				}
			}
		}
		if older >= maxEquivalents/2 && newer >= maxEquivalents/2 {
			dropped = true
			continue
		}
		if op.Kind != histories.Read && (op.Kind != histories.Delete || !w.pruning.optional.has(i)) {
			others++
		}
		kept = append(kept, i)
	}
	return kept, !dropped || others == 0
}
