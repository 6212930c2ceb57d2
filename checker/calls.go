package checker

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/histories"
)

// call is an invocation in flight.
type call struct {
	id uint64
	op histories.Op
	at Position
	// obj is the object, if the call names exactly one.
	obj    uint64
	hasObj bool
	// note is the model's own. A new call may find that of an ended one here, to reuse.
	note any
}

// calls is the invocations in flight. They are nearly always so few that a scan
// finds one faster than a map would.
type calls struct {
	list  []*call        // in no order
	index map[uint64]int // by id, while list is long
}

const fewCalls = 32

// add returns a new call, in the memory of one that has ended if there is one.
func (cs *calls) add(id uint64, op histories.Op, at Position) *call {
	n := len(cs.list)
	cs.list = slices.Grow(cs.list, 1)[:n+1]
	if cs.list[n] == nil {
		cs.list[n] = new(call)
	}
	c := cs.list[n]
	c.id, c.op, c.at = id, op, at
	if cs.index != nil {
		cs.index[id] = n
	} else if n == fewCalls {
		cs.index = map[uint64]int{}
		for i, c := range cs.list {
			cs.index[c.id] = i
		}
	}
	return c
}

// remove returns the call with an id, or nil. It is valid until the next add.
func (cs *calls) remove(id uint64) *call {
	i, ok := cs.index[id]
	if cs.index == nil {
		i = slices.IndexFunc(cs.list, func(c *call) bool { return c.id == id })
		ok = i >= 0
	}
	if !ok {
		return nil
	}
	c, last := cs.list[i], len(cs.list)-1
	cs.list[i], cs.list[last] = cs.list[last], c
	if last == 0 {
		cs.index = nil
	} else if cs.index != nil {
		cs.index[cs.list[i].id] = i
		delete(cs.index, id)
	}
	cs.list = cs.list[:last]
	return c
}

// removeAll returns all calls, in order. They are valid until the next add.
func (cs *calls) removeAll() []*call {
	ended := cs.list
	cs.list, cs.index = cs.list[:0], nil
	slices.SortFunc(ended, func(a, b *call) int { return cmp.Compare(a.at, b.at) })
	return ended
}
