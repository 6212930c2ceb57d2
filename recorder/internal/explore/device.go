package explore

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/kernelfs"
	"github.com/powercut/powercut/fakedev/pending"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/volume"
)

// Moment is a snapshot of a device.
type Moment interface {
	// Cost is about how much memory it takes, in units of 200 bytes.
	Cost() int
	Unsynced() *Unsynced
}

// Unsynced is what a power cut could take at a moment, in terms that suit any device.
type Unsynced struct {
	// IDs has a number for each item, which it keeps from one moment to the next. Base is the
	// same for two moments with no sync between them only if the same was durable at both.
	IDs  []uint64
	Base uint64
	pending.Order
	Changes []Change // oldest first
	// Work is what Apply costs beyond its items, counted as those are.
	Work int
	// Apply returns the state after a legal choice of the items has landed, and what that
	// lost. It is safe for concurrent use.
	Apply func(pending.Choice) (State, []histories.Loss, error)
}

// Change is the items that one call made, or that it made in one directory.
type Change struct {
	Call histories.Call
	Half int // tells apart those of one call
	// Parts are in the order of their offsets. A write has one for each unit that can tear.
	Parts []Part
	// Lengths are those that a write gave its file, shortest first.
	Lengths []Part
}

// Part is an item, and where its bytes or its length end.
type Part struct {
	Item int
	End  int64
}

// State is what an outage left.
type State struct {
	Files *faultfs.FS     // all durable
	Image *kernelfs.Image // that they were read from, on a kernel filesystem
}

// Snapshot returns the present moment of a fault filesystem.
func Snapshot(fsys *faultfs.FS) Moment { return simulated{fsys.Kill()} }

type simulated struct{ fsys *faultfs.FS }

func (m simulated) Cost() int {
	const copiedBranches = 25
	return copiedBranches + m.fsys.Unsynced()
}

func (m simulated) Unsynced() *Unsynced {
	p := m.fsys.Pending(true)
	u := &Unsynced{IDs: make([]uint64, len(p.Items)), Order: p.Order}
	type key struct {
		call uint64
		kind faultfs.Kind
		name string
	}
	places := map[key]int{}
	for i, item := range p.Items {
		u.IDs[i] = uint64(signature(item.Call.Number).with(uint64(item.Kind)).with(uint64(item.Offset)).with(uint64(item.Length)))
		if item.Kind != faultfs.Written { // one call can make several directories
			u.IDs[i] += xxh3.HashString(item.Name)
		}
		k := key{call: item.Call.Number, kind: item.Kind}
		if item.Kind == faultfs.Extended {
			k.kind = faultfs.Written
		}
		if item.Kind == faultfs.MadeDir {
			k.name = item.Name
		}
		place, ok := places[k]
		if !ok {
			place, places[k] = len(u.Changes), len(u.Changes)
			u.Changes = append(u.Changes, Change{Call: volume.Fact(item.Call), Half: int(k.kind)})
		}
		if c := &u.Changes[place]; item.Kind == faultfs.Extended {
			c.Lengths = append(c.Lengths, Part{i, item.Length})
		} else {
			c.Parts = append(c.Parts, Part{i, item.Offset + item.Length})
		}
	}
	slices.SortStableFunc(u.Changes, func(a, b Change) int { return int(a.Call.Number) - int(b.Call.Number) })
	u.Apply = func(choice pending.Choice) (State, []histories.Loss, error) {
		files, lost, err := p.Apply(choice)
		facts := make([]histories.Loss, len(lost))
		for i, loss := range lost {
			facts[i] = volume.LossFact(loss)
		}
		return State{Files: files}, facts, err
	}
	return u
}
