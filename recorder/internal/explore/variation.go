package explore

import (
	"math/rand/v2"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/pending"
)

// variation names one choice of what lands at a point.
type variation struct {
	kind   variationKind
	change int
	at     uint64 // a part of the change; or for a subset, its bits or its seed
}

type variationKind uint8

// "Alone" is with whatever cannot be lost, or cannot land, apart from it.
const (
	killed    variationKind = iota // everything lands
	nothing                        // or nothing does
	lostAlone                      // a change, with the length that it gave the file
	bytesLost                      // without that: old bytes or zeros show
	landedAlone
	lengthAlone // only that length lands

	// A write tears before its part at.
	cutOff    // what follows is lost, and the file ends there
	endLost   // what follows is lost
	startLost // what comes before is lost
	partLost  // that part is
	blockLost // the block that begins there is

	subset // the changes whose bits are set land
	drawn  // a seed decides
)

// loses reports whether the variation loses its change, whole or in part, and little else.
func (k variationKind) loses() bool { return k == lostAlone || k == bytesLost || k.tears() }

func (k variationKind) tears() bool { return k >= cutOff && k <= blockLost }

const (
	// fewChanges is the most of which every subset is listed.
	fewChanges = 8
	// drawnSubsets is how many are drawn otherwise, or where writes can tear.
	drawnSubsets = 16
)

// variations appends those of a point to all, always in the same order.
func variations(all []variation, u *Unsynced, seed uint64) []variation {
	all = append(all, variation{kind: killed})
	if len(u.IDs) == 0 {
		return all
	}
	all = append(all, variation{kind: nothing})
	for i, c := range u.Changes {
		all = append(all, variation{kind: lostAlone, change: i}, variation{kind: landedAlone, change: i})
		if len(c.Lengths) > 0 {
			all = append(all, variation{kind: bytesLost, change: i}, variation{kind: lengthAlone, change: i})
		}
		for at := 1; at < len(c.Parts); at++ {
			add := func(kind variationKind) { all = append(all, variation{kind, i, uint64(at)}) }
			add(endLost)
			add(startLost)
			if len(c.Lengths) > 0 {
				add(cutOff)
			}
			if at+1 < len(c.Parts) {
				add(partLost)
			}
			if c.beginsBlock(at) && at+1 < len(c.Parts) && !c.beginsBlock(at+1) {
				add(blockLost)
			}
		}
	}
	if len(u.Changes) <= fewChanges {
		for bits := uint64(1); bits+1 < 1<<len(u.Changes); bits++ {
			if bits&(bits-1) != 0 {
				all = append(all, variation{kind: subset, at: bits})
			}
		}
	}
	if len(u.Changes) > fewChanges || len(u.IDs) > 2*len(u.Changes) {
		for i := range uint64(drawnSubsets) {
			all = append(all, variation{kind: drawn, at: seed*drawnSubsets + i})
		}
	}
	return all
}

func (c *Change) beginsBlock(part int) bool { return c.Parts[part-1].End%faultfs.BlockSize == 0 }

// place tells apart the tears of a write that are unlike: at its first, its last or another
// boundary, and between blocks or within one.
func (v variation) place(c *Change) (place uint64) {
	if !v.kind.tears() {
		return 0
	}
	for _, is := range [...]bool{v.at == 1, int(v.at)+1 == len(c.Parts), c.beginsBlock(int(v.at))} {
		if place *= 2; is {
			place++
		}
	}
	return place
}

// choose returns the variation's legal choice.
func (v variation) choose(u *Unsynced) pending.Choice {
	choice := make(pending.Choice, len(u.IDs))
	mostLand := v.kind == killed || v.kind.loses()
	if mostLand {
		for i := range choice {
			choice[i] = true
		}
	}
	flip := func(parts []Part) {
		for _, p := range parts {
			choice[p.Item] = !mostLand
		}
	}
	var c Change
	if v.change < len(u.Changes) {
		c = u.Changes[v.change]
	}
	switch v.kind {
	case killed, nothing:
	case lostAlone, landedAlone:
		flip(c.Parts)
		flip(c.Lengths)
	case bytesLost:
		flip(c.Parts)
	case lengthAlone:
		flip(c.Lengths)
	case cutOff:
		for _, length := range c.Lengths {
			choice[length.Item] = length.End <= c.Parts[v.at-1].End
		}
		flip(c.Parts[v.at:])
	case endLost:
		flip(c.Parts[v.at:])
	case startLost:
		flip(c.Parts[:v.at])
	case partLost:
		flip(c.Parts[v.at:][:1])
	case blockLost:
		end := int(v.at) + 1
		for end < len(c.Parts) && !c.beginsBlock(end) {
			end++
		}
		flip(c.Parts[v.at:end])
	case subset:
		for i, c := range u.Changes {
			if v.at>>i&1 == 1 {
				flip(c.Parts)
				flip(c.Lengths)
			}
		}
	case drawn:
		return draw(u, v.at)
	}
	if mostLand {
		u.Prune(choice)
	} else {
		u.Complete(choice)
	}
	return choice
}

// draw lands or loses each change, and now and then only some of its items.
func draw(u *Unsynced, seed uint64) pending.Choice {
	rng, choice := rand.New(rand.NewPCG(seed, 0)), make(pending.Choice, len(u.IDs))
	share := 0.1 + 0.85*rng.Float64()
	for _, c := range u.Changes {
		lands, torn := rng.Float64() < share, rng.IntN(4) == 0
		for _, parts := range [...][]Part{c.Parts, c.Lengths} {
			for _, p := range parts {
				choice[p.Item] = lands && !torn || torn && rng.Float64() < share
			}
		}
	}
	if rng.IntN(2) == 0 {
		u.Prune(choice)
	} else {
		u.Complete(choice)
	}
	return choice
}
