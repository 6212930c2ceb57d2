package checker

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/checker/internal/draw"
	"github.com/powercut/powercut/checker/internal/search"
	"github.com/powercut/powercut/histories"
)

// Inspect reads a history again, from its start, and returns the scene of a
// violation that [Check] found in it with the same options.
func Inspect(src histories.Source, opts Options, v Violation) (explain.Scene, error) {
	excerpt := explain.NewExcerpt(src, v.Position)
	from := excerpt.From
	j := newJudge(opts, defaultLimits)
	j.perObject.prepare = func(o *object) {
		o.Trace = &search.Trace{From: from, Floors: []search.Floor{{}}, KeepTrail: v.Obj != nil && *v.Obj == o.id}
	}
	if err := j.read(excerpt); err != nil {
		return explain.Scene{}, err
	}
	scene := explain.Scene{Events: excerpt.Events()}
	for _, obj := range scene.Objects() {
		if o := j.perObject.objects[obj]; o != nil {
			for _, floor := range o.Trace.Floors {
				scene.Floors = append(scene.Floors, explain.Floor{Position: max(floor.At, from), Obj: obj, Seq: floor.Seq})
			}
		}
	}
	slices.SortStableFunc(scene.Floors, func(a, b explain.Floor) int { return cmp.Compare(a.Position, b.Position) })
	if v.Obj == nil || v.Rule == explain.OperationError {
		return scene, nil
	}
	var err error
	if o := j.perObject.objects[*v.Obj]; o != nil && o.Failure != nil && o.Failure.Op.End == v.Position {
		scene.Window, err = draw.Window(j.perObject.env.Rules, o.Trail())
	}
	return scene, err
}
