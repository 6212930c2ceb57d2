package model

import (
	"fmt"
	"slices"

	"github.com/powercut/powercut/histories"
)

// Version is one link of an object's chain. It never changes once it is made.
type Version struct {
	Change *Op
	Data   Content // nil if the object is absent, or its value empty
	// Highest is the highest seq in the chain up to here, forgotten versions included.
	Highest uint64
	// Idle is set in the first version and in a delete over absent. They move no mark.
	Idle bool
	// Creates is set in a write over absent.
	Creates bool

	value [1]Extent // room for the Data of a put
}

// String names the version: "seq 7 (version 3)", "absent".
func (v *Version) String() string {
	switch change := v.Change; {
	case change.Seq == 0:
		return "absent"
	case v.Absent():
		return fmt.Sprintf("absent (deleted by seq %d)", change.Seq)
	case change.Version != 0:
		return fmt.Sprintf("seq %d (version %d)", change.Seq, change.Version)
	}
	return fmt.Sprintf("seq %d", v.Change.Seq)
}

// Absent reports whether the object does not exist in this version.
func (v *Version) Absent() bool { return v.Change.Kind == histories.Delete }

// Deleted reports whether the version is a delete that removed something.
func (v *Version) Deleted() bool { return v.Absent() && !v.Idle }

// Acknowledged reports whether the version's own completion moves marks.
func (v *Version) Acknowledged() bool { return v.Change.Outcome == Done && !v.Idle }

// HasData reports whether the read returned this version's bytes.
func (v *Version) HasData(read *Op) bool {
	if v.Absent() || !read.Found {
		return v.Absent() == !read.Found
	}
	from, to := read.Range()
	if read.Short != nil {
		return read.Short.matches(v.Data.Clip(from, to), from)
	}
	return read.Garbled == nil && v.Data.holds(read.Data, from, to)
}

// HasNumber reports whether the read returned this version's number, if it has one.
func (v *Version) HasNumber(read *Op) bool {
	return v.Absent() || v.Change.Version == 0 || v.Change.Version == read.Version
}

// HasBitmap reports whether the read returned this version's bitmap, if it has one.
func (v *Version) HasBitmap(read *Op) bool {
	return v.Absent() || v.Change.Bitmap == "" || v.Change.Bitmap == read.Bitmap
}

// Answers reports whether the read returned this version.
func (v *Version) Answers(read *Op) bool {
	return v.HasNumber(read) && v.HasData(read) && v.HasBitmap(read)
}

// State is one way in which an object's history may have gone. A copy of a State is
// independent of it: they share a chain, but a chain is never changed in place.
type State struct {
	// Chain runs from the durable version to the current one, and is never empty.
	Chain []*Version
	// Synced, Acked and Recovered are indexes into Chain, as of the last [Rules.Settle].
	Synced, Acked, Recovered int32
	// Now is the earliest instant at which the last operation can have taken
	// effect. Marks only rise with time, so no later instant explains more.
	Now Position
	// DurableAt is the completion that made the first version of Chain durable.
	DurableAt Position

	nextSync *Moment // the sync that covers Recovered
}

// Initial returns the state of an object that was never written.
func Initial() State {
	return State{Chain: []*Version{{Change: &Op{Kind: histories.Delete}, Idle: true}}}
}

// Current returns the version that a read returns.
func (s *State) Current() *Version { return s.Chain[len(s.Chain)-1] }

// Find returns the index of the version that the change seq made, or -1.
func (s *State) Find(seq uint64) int {
	return slices.IndexFunc(s.Chain, func(v *Version) bool { return v.Change.Seq == seq })
}

// Equal reports whether two states of one object at one moment are the same.
func (s *State) Equal(t *State) bool {
	return s.Synced == t.Synced && s.Acked == t.Acked && s.Recovered == t.Recovered &&
		slices.EqualFunc(s.Chain, t.Chain, func(a, b *Version) bool {
			return a == b || a.Change == b.Change && a.Idle == b.Idle && slices.Equal(a.Data, b.Data)
		})
}

// Hide takes out of the chain the versions for which hide is true. It asks
// from the top down, and only about versions that are neither current nor marked;
// above is the higher versions that stay, the nearest first.
func (s *State) Hide(hide func(v *Version, above []*Version) bool) {
	shared := true
	for i := int32(len(s.Chain)) - 2; i > 0; i-- {
		if i == s.Synced || i == s.Acked || i == s.Recovered || !hide(s.Chain[i], s.Chain[i+1:]) {
			continue
		}
		if shared {
			s.Chain, shared = slices.Clone(s.Chain), false
		}
		s.Chain = slices.Delete(s.Chain, int(i), int(i)+1)
		for _, mark := range [...]*int32{&s.Synced, &s.Acked, &s.Recovered} {
			if *mark > i {
				*mark--
			}
		}
	}
}

// cutAfter drops the versions above index i. Marks above come down to it.
func (s *State) cutAfter(i int32) {
	s.Chain = s.Chain[:i+1]
	s.Synced, s.Acked, s.Recovered = min(s.Synced, i), min(s.Acked, i), min(s.Recovered, i)
}

// makeDurable forgets the versions below index i. Marks below come up to it.
func (s *State) makeDurable(i int32, at Position) {
	if i > 0 {
		s.Chain, s.DurableAt = s.Chain[i:], at
		s.Synced, s.Acked, s.Recovered = max(s.Synced-i, 0), max(s.Acked-i, 0), max(s.Recovered-i, 0)
	}
}
