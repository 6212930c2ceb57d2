package search

import "github.com/powercut/powercut/checker/internal/model"

// uses is what the rest of the history does with a change.
type uses struct {
	// ShownFrom and ShownUntil are the last invocation and the last completion of
	// a read that returns some of its bytes.
	ShownFrom, ShownUntil model.Position
	UsedUntil             model.Position // the last completion of a read whose answer it may take part in
	// ExistsUntil is the last completion of a read that it may take part in only by
	// making the object exist.
	ExistsUntil model.Position
	// TwinUntil is the last completion of a read that returns its bytes, where other puts
	// wrote the same. TwinRevivals counts such reads that may return what an outage left.
	TwinUntil    model.Position
	TwinRevivals int
	// PresumedUntil is the last completion of a read that it is the likely version of.
	PresumedUntil model.Position
	Named         bool // a stabilize or a rollback is yet to name it
	// Late is set in an operation that refers to a change whose fate was already taken.
	Late bool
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
