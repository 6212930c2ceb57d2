// Package core is what the two engines share: each object's chain of versions,
// the paths that data takes (write, read, compaction), checksums, allocation and
// the superblock. An [Engine] decides how the records of a chain reach the disk
// and how they are found again.
//
// Everything here runs on the device's event loop. A function that takes a
// callback may run it at once, and never runs it after the [Disk] has stopped.
package core

import (
	"errors"
	"fmt"
	"strings"
)

// The errors that do not come from the device.
var (
	ErrChecksum = errors.New("data does not match its checksum")
	ErrDamaged  = errors.New("the disk is damaged")
	ErrMismatch = errors.New("the disk was formatted with another configuration")
)

// Damagedf returns an error that wraps [ErrDamaged].
func Damagedf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// Engine keeps records on the disk. Its writes call done once they have
// completed; the caller decides when to fsync.
type Engine interface {
	// Recover rebuilds the objects from a disk on which all is durable, and makes
	// its own repairs durable. A blank disk has the zero superblock.
	Recover(super Superblock, done func())
	// Reserve sets aside room for r, and for the commit or rollback that an
	// unstable r will need. It places a Small's data, or turns it into an Intent.
	Reserve(r *Record) bool
	// Append gives a reserved record its LSN and writes it, with its data unless
	// it is Big.
	Append(r *Record, data []byte, done func())
	// Mark writes commits or rollbacks, at most one an object.
	Mark(marks []*Record, done func())
	// WriteBases writes records that compaction has changed and made Base.
	WriteBases(bases []*Record, done func())
	// WriteMerges writes the outcome of a round of compaction.
	WriteMerges(batch []*Merge, done func())
	// Release frees a Small's data, which nothing needs any more.
	Release(r *Record)
	// Tidy ends a round: it reclaims metadata that the durable outcome replaced.
	Tidy(done func())
	// CanTidy reports whether Tidy would make room even after an empty round.
	CanTidy() bool
	// Describe names the engine and its own state.
	Describe() string
}

// Stats are the counters that the engines and compaction keep.
type Stats struct {
	Wraps, Compactions, Intents int
}

// State is an open store, but for its engine's own bookkeeping.
type State struct {
	Geometry
	Disk   *Disk
	Engine Engine
	LSN    Sequence
	Stats  Stats
	// Unstable counts the records that a commit or a rollback may yet name.
	Unstable int

	objects map[uint64]*Object
	blocks  *Allocator

	queue      []*Object // those with something to compact, oldest first
	backlog    int       // the sum of their backlogs
	compacting bool
	compacted  uint64 // the highest LSN that has been merged
}

// NewState returns an empty store. The caller sets its Engine.
func NewState(g Geometry, disk *Disk) *State {
	return &State{
		Geometry: g,
		Disk:     disk,
		LSN:      Sequence{disk: disk},
		objects:  map[uint64]*Object{},
		blocks:   NewAllocator(g.Blocks()),
	}
}

// Object returns the object, or nil if nothing is known of it.
func (s *State) Object(id uint64) *Object { return s.objects[id] }

// ensure returns the object, which it creates if need be.
func (s *State) ensure(id uint64) *Object {
	o := s.objects[id]
	if o == nil {
		o = &Object{ID: id}
		s.objects[id] = o
	}
	return o
}

// Full reports whether every block belongs to a different object, so that no
// stabilize or compaction can free one.
func (s *State) Full() bool {
	if !s.blocks.Full() {
		return false
	}
	var present int64
	for _, o := range s.objects {
		if o.Exists() {
			present++
		}
	}
	return present >= s.Blocks()
}

// Describe gives the engine's state, the LSNs and the head of the compaction queue.
func (s *State) Describe() string {
	const shown = 8
	var b strings.Builder
	fmt.Fprintf(&b, "%s; LSN issued %d, completed %d, fsynced %d, compacted %d; compaction queue [",
		s.Engine.Describe(), s.LSN.Issued, s.LSN.Completed, s.LSN.Fsynced, s.compacted)
	for i, o := range s.queue[:min(len(s.queue), shown)] {
		if i > 0 {
			b.WriteByte(' ')
		}
		fmt.Fprint(&b, o.ID)
	}
	if len(s.queue) > shown {
		fmt.Fprintf(&b, " and %d more", len(s.queue)-shown)
	}
	b.WriteByte(']')
	if s.compacting {
		b.WriteString(", a round in flight")
	}
	return b.String()
}
