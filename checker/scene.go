package checker

import (
	"errors"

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
func Inspect(src source, opts Options, v Violation) (Scene, error) {
	return Scene{}, errors.ErrUnsupported
}
