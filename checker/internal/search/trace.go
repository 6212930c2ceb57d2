package search

import (
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
)

// Trace records what a report shows of one object's search. A nil Trace records nothing.
type Trace struct {
	// From is where the stretch of interest begins.
	From model.Position
	// Floors follows the oldest version that may be the durable one. Only its first
	// entry is from before the stretch.
	Floors []Floor
	// KeepTrail asks for the last few operations to be kept, for [Object.Trail].
	KeepTrail bool

	legs []leg
}

// Floor says that the change Seq is durable from At on.
type Floor struct {
	At  model.Position
	Seq uint64
}

// leg is one step of the search: where it started, and the operations that it added.
type leg struct {
	states       []node
	carried, ops []*model.Op
}

const (
	trailOps         = 16 // about how many operations a picture shows
	watchedWindowOps = 4  // short windows let a Trace see each move of the floor
)

func (w *Trace) noteFloor(states []node) {
	if w == nil {
		return
	}
	oldest := &states[0]
	for i := range states {
		if states[i].Chain[0].Change.Seq < oldest.Chain[0].Change.Seq {
			oldest = &states[i]
		}
	}
	floor := Floor{oldest.DurableAt, oldest.Chain[0].Change.Seq}
	if len(w.Floors) > 0 {
		last := w.Floors[len(w.Floors)-1]
		if last.Seq == floor.Seq {
			return
		}
		floor.At = max(floor.At, last.At)
	}
	if floor.At <= w.From {
		w.Floors = w.Floors[:0]
	}
	w.Floors = append(w.Floors, floor)
}

func (w *Trace) noteOps(o *Object, ops []*model.Op) {
	if w == nil || !w.KeepTrail {
		return
	}
	w.legs = append(w.legs, leg{slices.Clone(o.states), o.carried, slices.Clone(ops)})
	count := 0
	for i := len(w.legs) - 1; i > 0; i-- {
		if count += max(len(w.legs[i].ops), 1); count >= trailOps {
			w.legs = slices.Delete(w.legs, 0, i)
			return
		}
	}
}

// Trail is the last few operations before a failure, and the states before them.
type Trail struct {
	Starts []Start
	Ops    []*model.Op
	Failed model.Position // the completion that nothing explains
}

// Start is a state at the beginning of a [Trail].
type Start struct {
	model.State
	Applied []int // the indexes of the Ops that have already taken effect in it
}

// Trail returns the way to the object's Failure. Its Trace must have had KeepTrail set.
func (o *Object) Trail() Trail {
	legs := o.Trace.legs
	trail := Trail{Ops: slices.Clone(legs[0].carried), Failed: o.Failure.Op.End}
	for _, leg := range legs {
		trail.Ops = append(trail.Ops, leg.ops...)
	}
	for _, n := range legs[0].states {
		trail.Starts = append(trail.Starts, Start{n.State, slices.Collect(n.done.except(&opSet{}))})
	}
	return trail
}
