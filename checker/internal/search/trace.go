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

	steps []step
}

// Floor says that the change Seq is durable from At on.
type Floor struct {
	At  model.Position
	Seq uint64
}

// step is one step of the search: where it started, and the operations that it added.
type step struct {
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
	w.steps = append(w.steps, step{slices.Clone(o.states), o.carried, slices.Clone(ops)})
	count := 0
	for i := len(w.steps) - 1; i > 0; i-- {
		if count += max(len(w.steps[i].ops), 1); count >= trailOps {
			w.steps = slices.Delete(w.steps, 0, i)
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
	steps := o.Trace.steps
	trail := Trail{Ops: slices.Clone(steps[0].carried), Failed: o.Failure.Op.End}
	for _, step := range steps {
		trail.Ops = append(trail.Ops, step.ops...)
	}
	for _, n := range steps[0].states {
		trail.Starts = append(trail.Starts, Start{n.State, slices.Collect(n.done.except(&opSet{}))})
	}
	return trail
}
