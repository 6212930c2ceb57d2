package search

import "github.com/powercut/powercut/checker/internal/model"

// uses is what the operations that are yet to be judged do with a change. It hangs
// from the change's Aux, and is as of the last [lookahead.resolve].
type uses struct {
	// lastReadCall and lastReadEnd are the last invocation and the last completion of
	// a read that returns some of its bytes.
	lastReadCall, lastReadEnd model.Position
	neededUntil               model.Position // the last completion of a read whose answer it may take part in
	// existsUntil is the last completion of a read that it may take part in only by
	// making the object exist.
	existsUntil model.Position
	// duplicateUntil is the last completion of a read that returns its bytes, where other puts
	// wrote the same. duplicateRevivals counts such reads that may return what an outage left.
	duplicateUntil    model.Position
	duplicateRevivals int
	// likelyUntil is the last completion of a read that it is the likely version of.
	likelyUntil model.Position
	named       bool // a stabilize or a rollback is yet to name it
	// late is set in an operation that refers to a change whose uses were already resolved.
	late bool
}

// unused stands for the uses of a change that has not been looked up. It is never written.
var unused uses

func usesOf(op *model.Op) *uses {
	if u, ok := op.Aux.(*uses); ok {
		return u
	}
	return &unused
}

func editUses(op *model.Op) *uses {
	if op.Aux == nil {
		op.Aux = new(uses)
	}
	return op.Aux.(*uses)
}
