package checker

import (
	"cmp"
	"io"
	"maps"
	"slices"

	"github.com/powercut/powercut/checker/internal/draw"
	"github.com/powercut/powercut/checker/internal/search"
	"github.com/powercut/powercut/histories"
)

// Scene is the stretch of a history around one violation, for drawing. Its size
// does not depend on the history's.
type Scene struct {
	// Events are a few hundred consecutive events that lead up to the violation
	// and go a little past it. Before them come the invocations that were still
	// open when the stretch began. Their text is raw, as in the file.
	Events []PlacedEvent
	// Floors follows the durable version of each object in Events, in order of
	// position. An object's first entry holds from the start of the stretch.
	Floors []Floor
	// Window is porcupine's picture of the operations around a wrong answer: a
	// self-contained HTML page, for an iframe. It is empty for an error or an abort.
	Window string
}

// PlacedEvent is an event and its place in the history.
type PlacedEvent struct {
	Position Position
	histories.Event
}

// Floor says that from Position on, a power cut may take Obj back to the change
// Seq and no further. Seq is 0 while nothing is guaranteed.
type Floor struct {
	Position Position
	Obj, Seq uint64
}

// Inspect reads a history again, from its start, and returns the scene of a
// violation that [Check] found in it with the same options.
func Inspect(src histories.Source, opts Options, v Violation) (Scene, error) {
	from := v.Position - min(v.Position, sceneBefore)
	j := newJudge(opts, defaultLimits)
	j.prepare = func(o *object) {
		o.Trace = &search.Trace{From: from, Floors: []search.Floor{{}}, KeepTrail: v.Obj != nil && *v.Obj == o.id}
	}
	excerpt := &excerpt{Source: src, from: from, to: v.Position + sceneAfter, open: map[uint64]PlacedEvent{}}
	if err := j.read(excerpt); err != nil {
		return Scene{}, err
	}
	scene := Scene{Events: excerpt.events()}
	for _, obj := range objectsIn(scene.Events) {
		if o := j.objects[obj]; o != nil {
			for _, floor := range o.Trace.Floors {
				scene.Floors = append(scene.Floors, Floor{max(floor.At, from), obj, floor.Seq})
			}
		}
	}
	slices.SortStableFunc(scene.Floors, func(a, b Floor) int { return cmp.Compare(a.Position, b.Position) })
	if v.Obj == nil || v.Rule == OperationError {
		return scene, nil
	}
	var err error
	if o := j.objects[*v.Obj]; o != nil && o.Failure != nil && o.Failure.Op.End == v.Position {
		scene.Window, err = draw.Window(j.env.Rules, o.Trail())
	}
	return scene, err
}

// The extent of a scene, in events.
const (
	sceneBefore = 300
	sceneAfter  = 20
	sceneOpen   = 100 // invocations from before the stretch
)

// excerpt is a history that stops after a stretch, and keeps a copy of it.
type excerpt struct {
	histories.Source
	from, to, at Position
	open         map[uint64]PlacedEvent // the invocations in flight before the stretch, by id
	stretch      []PlacedEvent
}

func (x *excerpt) Next(e *histories.Event) error {
	if x.at == x.to {
		return io.EOF
	}
	if err := x.Source.Next(e); err != nil {
		return err
	}
	switch x.at++; {
	case x.at >= x.from:
		x.stretch = append(x.stretch, PlacedEvent{x.at, cloneEvent(e)})
	case e.Type == histories.Invoke:
		x.open[e.ID] = PlacedEvent{x.at, cloneEvent(e)}
	case e.Type == histories.Complete:
		delete(x.open, e.ID)
	case e.Type == histories.Outage:
		clear(x.open)
	}
	return nil
}

func (x *excerpt) events() []PlacedEvent {
	open := slices.SortedFunc(maps.Values(x.open), func(a, b PlacedEvent) int { return cmp.Compare(a.Position, b.Position) })
	return append(open[max(len(open)-sceneOpen, 0):], x.stretch...)
}

// cloneEvent copies an event out of its source's buffers, with its lists cut to
// what a report can show.
func cloneEvent(e *histories.Event) histories.Event {
	clone := *e
	clone.Entries, clone.Data = slices.Clone(e.Entries[:min(len(e.Entries), maxRuns)]), shownRuns(e.Data)
	return clone
}

// objectsIn returns the objects that the events name, in ascending order.
func objectsIn(events []PlacedEvent) []uint64 {
	var objects []uint64
	for _, e := range events {
		if e.Op.IsChange() || e.Op == histories.Read {
			objects = append(objects, e.Obj)
		}
		for _, entry := range e.Entries {
			objects = append(objects, entry.Obj)
		}
	}
	slices.Sort(objects)
	return slices.Compact(objects)
}
