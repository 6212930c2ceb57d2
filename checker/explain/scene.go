package explain

import (
	"cmp"
	"io"
	"maps"
	"slices"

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

// The extent of a scene, in events.
const (
	sceneBefore = 300
	sceneAfter  = 20
	sceneOpen   = 100 // invocations from before the stretch
)

// Excerpt is a history that stops after the stretch of a scene, and keeps a copy of it.
type Excerpt struct {
	histories.Source
	From    Position // the first event of the stretch
	to, at  Position
	open    map[uint64]PlacedEvent // the invocations in flight before the stretch, by id
	stretch []PlacedEvent
}

// NewExcerpt cuts src down to the scene of a violation at the given position.
func NewExcerpt(src histories.Source, violation Position) *Excerpt {
	return &Excerpt{Source: src, From: violation - min(violation, sceneBefore), to: violation + sceneAfter, open: map[uint64]PlacedEvent{}}
}

// Next implements [histories.Source].
func (x *Excerpt) Next(e *histories.Event) error {
	if x.at == x.to {
		return io.EOF
	}
	if err := x.Source.Next(e); err != nil {
		return err
	}
	switch x.at++; {
	case x.at >= x.From:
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

// Events returns the [Scene.Events], once the excerpt has been read.
func (x *Excerpt) Events() []PlacedEvent {
	open := slices.SortedFunc(maps.Values(x.open), func(a, b PlacedEvent) int { return cmp.Compare(a.Position, b.Position) })
	return append(open[max(len(open)-sceneOpen, 0):], x.stretch...)
}

// cloneEvent copies an event out of its source's buffers, with its lists cut to
// what a report can show.
func cloneEvent(e *histories.Event) histories.Event {
	clone := *e
	clone.Entries, clone.Data = slices.Clone(e.Entries[:min(len(e.Entries), maxRuns)]), shownRuns(e.Data)
	skipped := max(len(e.Lost)-shownLosses, 0)
	clone.Lost, clone.MoreLost = slices.Clone(e.Lost[skipped:]), e.MoreLost+uint64(skipped)
	for i := range clone.Lost {
		clone.Lost[i].Kept = slices.Clone(clone.Lost[i].Kept)
	}
	return clone
}

// Objects returns the objects that the events name, in ascending order.
func (s *Scene) Objects() []uint64 {
	var objects []uint64
	for _, e := range s.Events {
		for entry := range e.Named {
			objects = append(objects, entry.Obj)
		}
	}
	slices.Sort(objects)
	return slices.Compact(objects)
}
