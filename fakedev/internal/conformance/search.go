//go:build linux

package conformance

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/pending"
)

// Bounds on the search for one state.
const (
	climbs     = 12
	maxChoices = 1 << 20
)

var errUndecided = errors.New("the model has too many states to try them all")

// search looks for the choice of pending items that leaves a tree. It knows nothing of what
// the items mean: only a tree that Apply has really left counts.
type search struct {
	*faultfs.Pending
	want    tree
	ignored string // a path that counts for nothing, with all below it

	tried    int
	nearest  tree
	choice   pending.Choice // the one that leaves nearest
	distance int            // of nearest from want; 0 if the model has the state
}

func newSearch(p *faultfs.Pending, o outcome) *search {
	return &search{Pending: p, want: o.tree.without(o.ignored), ignored: o.ignored, distance: math.MaxInt}
}

// leave returns the tree that a legal choice leaves.
func leave(p *faultfs.Pending, choice pending.Choice) tree {
	crashed, _, err := p.Apply(choice)
	must(err)
	return treeOf(crashed)
}

// try returns how far a choice is from the wanted tree.
func (s *search) try(choice pending.Choice) int {
	s.tried++
	got := leave(s.Pending, choice).without(s.ignored)
	distance := got.distance(s.want)
	if distance < s.distance {
		s.nearest, s.choice, s.distance = got, slices.Clone(choice), distance
	}
	return distance
}

// flipped returns the nearest legal choice in which item i has the other fate.
func flipped(p *faultfs.Pending, choice pending.Choice, i int) pending.Choice {
	next := slices.Clone(choice)
	if next[i] = !next[i]; next[i] {
		p.Complete(next)
	} else {
		p.Prune(next)
	}
	return next
}

// guess climbs towards the wanted tree from nothing landed, from everything, and from
// random choices. That finds nearly every state within a few dozen tries.
func (s *search) guess() (found bool) {
	rng := rand.New(rand.NewPCG(0, 0))
	for n := 0; n < climbs && s.distance > 0; n++ {
		choice := make(pending.Choice, len(s.Items))
		for i := range choice {
			choice[i] = n == 1 || n > 1 && rng.IntN(3) == 0
		}
		s.Complete(choice)
		distance := s.try(choice)
		for i, stale := 0, 0; stale < len(choice) && distance > 0; i, stale = (i+1)%len(choice), stale+1 {
			next := flipped(s.Pending, choice, i)
			if d := s.try(next); d < distance {
				choice, distance, stale = next, d, 0
			}
		}
	}
	return s.distance == 0
}

// exhaust tries every legal choice, until one leaves the wanted tree.
func (s *search) exhaust() (found bool, err error) {
	for choice := range choices(s.Order, len(s.Items)) {
		if s.try(choice) == 0 {
			return true, nil
		}
		if s.tried > maxChoices {
			return false, errUndecided
		}
	}
	return false, nil
}

func within(some, all pending.Choice) bool {
	for i, lands := range some {
		if lands && !all[i] {
			return false
		}
	}
	return true
}

// choices yields each legal choice of that many items once.
func choices(order pending.Order, items int) func(yield func(pending.Choice) bool) {
	return func(yield func(pending.Choice) bool) {
		// The items in least must land, which is legal, and only those in most may.
		var between func(least, most pending.Choice) bool
		between = func(least, most pending.Choice) bool {
			for i := range items {
				if least[i] != most[i] {
					with, without := slices.Clone(least), slices.Clone(most)
					with[i], without[i] = true, false
					order.Complete(with)
					return between(least, without) && (!within(with, most) || between(with, most))
				}
			}
			return yield(least)
		}
		between(make(pending.Choice, items), slices.Repeat([]bool{true}, items))
	}
}
