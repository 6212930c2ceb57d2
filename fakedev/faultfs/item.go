package faultfs

import (
	"cmp"
	"fmt"
)

// Kind is what an [Item] changes.
type Kind uint8

// The kinds of items.
const (
	Created Kind = iota // a new file's name
	MadeDir             // a new directory's name
	Linked              // one more name for a file
	Removed
	Renamed  // within one directory
	MovedIn  // the half of a rename between directories that adds the new name
	MovedOut // its other half, which removes the old name
	Resized  // a truncation, to a shorter or a longer length
	Written  // the unsynced bytes of a block or sector
	// Extended is the length of a written file, which under [Posix] can land ahead
	// of the bytes. It is never a [Loss]: bytes that land bring their length along.
	Extended
)

// Item is something unsynced, which a power cut lands whole or not at all.
type Item struct {
	Kind Kind
	// Name is the path that it concerns, and To the new path of a rename.
	Name, To string
	// Offset and Length are the range of Written bytes. Length is also the file's
	// new length, if Resized or Extended.
	Offset, Length int64
	// Call made the item. Of several writes to one block, it is the last.
	Call Call
}

// String gives the item on one line, such as "log: bytes 4096-8191".
func (it Item) String() string {
	switch it.Kind {
	case Created:
		return "create " + it.Name
	case MadeDir:
		return "mkdir " + it.Name
	case Linked:
		return "link " + it.Name
	case Removed:
		return "remove " + it.Name
	case Renamed, MovedIn:
		return "rename " + it.Name + " -> " + it.To
	case MovedOut:
		return "remove " + it.Name + ", renamed to " + it.To
	case Written:
		return fmt.Sprintf("%s: bytes %d-%d", it.Name, it.Offset, it.Offset+it.Length-1)
	case Resized, Extended:
	}
	return fmt.Sprintf("%s: length set to %d", it.Name, it.Length)
}

// Loss is an item that a crash took. Adjoining lost bytes make one loss, whose
// Call is the last of theirs, and so do the halves of a rename that lands whole.
type Loss struct {
	// Index is that of its first item in [Pending]. It identifies the loss among
	// crashes of one state with one configuration, whatever they spare.
	Index int
	Item
}

func (d queuedChange) item() Item {
	it := Item{Kind: d.kind, Call: d.call.cleaned()}
	switch {
	case d.kind == Resized:
		it.Name, it.Length = d.owner.path(), d.size
	case d.move != nil:
		it.Name, it.To = d.move.from, d.move.to
	case d.kind == Renamed:
		it.Name, it.To = d.owner.join(d.dropped), d.owner.join(d.added)
	default:
		it.Name = d.owner.join(cmp.Or(d.added, d.dropped))
	}
	return it
}

// bytesItem describes adjoining pieces of the file.
func (file *dirtyFile) bytesItem(run []piece) Item {
	from, to := run[0].from, run[len(run)-1].to
	return Item{Kind: Written, Name: file.path(), Offset: from, Length: to - from, Call: lastCall(run, Call{})}
}

func (file *dirtyFile) lengthItem() Item {
	var truncation Call
	if n := len(file.pending); n > 0 {
		truncation = file.pending[n-1].call
	}
	return Item{Kind: Extended, Name: file.path(), Length: file.size, Call: lastCall(file.pieces, truncation)}
}

// lastCall returns the latest among last and the calls that wrote pieces.
func lastCall(pieces []piece, last Call) Call {
	for _, p := range pieces {
		if p.block.number > last.Number {
			last = p.block.call()
		}
	}
	return last.cleaned()
}
