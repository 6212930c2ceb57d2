package search

import (
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
)

// Watch records what a report shows of one object's search. A nil Watch records nothing.
type Watch struct {
	// From is where the stretch of interest begins.
	From model.Position
	// Floors follows the oldest version that may be the durable one. Only its first
	// entry is from before the stretch.
	Floors []Floor
	// Trail asks for the last few operations to be kept, for [Object.Picture].
	Trail bool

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
	watchedWindowOps = 4  // short windows let a Watch see each move of the floor
)

func (w *Watch) noteFloor(states []node) {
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

func (w *Watch) noteOps(o *Object, ops []*model.Op) {
	if w == nil || !w.Trail {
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
