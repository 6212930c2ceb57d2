package faultfs

import (
	"cmp"
	"fmt"
	"slices"
)

// Kind is what an [Item] changes.
type Kind uint8

// The kinds of items.
const (
	Created Kind = iota // the name of a new file, symbolic link, socket or FIFO
	MadeDir             // a new directory's name
	Linked              // one more name for a file
	Removed
	Renamed  // within one directory
	MovedIn  // the half of a rename between directories that adds the new name
	MovedOut // its other half, which removes the old name
	Resized  // a truncation, to a shorter or a longer length
	Written  // a block or sector as one call left it
	// Extended is a length that writes gave a file. Without their bytes it shows zeros. It
	// is never a [Loss]: the bytes that it would have shown are.
	Extended
	Exchanged  // one of the two halves of an exchange of names, which land together
	Punched    // whole blocks became a hole
	Attributed // a change of mode, owner or extended attributes
)

// Item is something unsynced, which a power cut lands whole or not at all.
type Item struct {
	Kind Kind
	// Name is the path that it concerns, and To the new path of a rename.
	Name, To string
	// Offset and Length are the range of Written or Punched bytes. Length is also the file's
	// new length, if Resized or Extended.
	Offset, Length int64
	// Call made the item. Where a file has been rewritten hundreds of times without a sync,
	// one item can stand for several writes to a block, and this is the last.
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
	case Exchanged:
		return "exchange " + it.Name + " and " + it.To
	case Punched:
		return fmt.Sprintf("%s: hole at bytes %d-%d", it.Name, it.Offset, it.Offset+it.Length-1)
	case Attributed:
		return it.Name + ": attributes"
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
	case d.kind == Punched:
		it.Name, it.Offset, it.Length = d.owner.path(), d.blocks.first*BlockSize, (d.blocks.end-d.blocks.first)*BlockSize
	case !d.ofName():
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
	last := slices.MaxFunc(run, func(a, b piece) int { return cmp.Compare(a.number, b.number) })
	return Item{Kind: Written, Name: file.path(), Offset: from, Length: to - from, Call: last.call().cleaned()}
}
