package checker

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// placed is an operation on an object.
type placed struct {
	object *object
	op     *model.Op
}

func (p placed) end(outcome model.Outcome, at Position) {
	p.op.Outcome, p.op.End, p.op.LastSeq = outcome, at, p.object.lastSeq
}

// call is an invocation in flight.
type call struct {
	id   uint64
	kind histories.Op
	at   Position
	placed
	named   []placed          // of a rollback, or of a stabilize once it has succeeded
	entries []histories.Entry // of a stabilize
}

// leaveIndeterminate ends a call that failed or was interrupted.
func (c *call) leaveIndeterminate(at Position) {
	for _, rollback := range c.named {
		rollback.end(model.Indeterminate, at)
	}
	if c.kind == histories.Read {
		c.end(model.NoEffect, at)
	} else if c.kind.IsChange() {
		c.end(model.Indeterminate, at)
		// No later change is invoked before the outage that interrupts one, so this
		// binds only a failed change.
		c.op.Limit = min(c.op.Limit, c.object.lastSeq)
	}
}

// calls is the invocations in flight. They are nearly always so few that a scan
// finds one faster than a map would.
type calls struct {
	list  []*call        // in no order
	index map[uint64]int // by id, while list is long
}

const fewCalls = 32

// add returns a new call, in the memory of one that has ended if there is one.
func (cs *calls) add(id uint64, kind histories.Op, at Position) *call {
	n := len(cs.list)
	cs.list = slices.Grow(cs.list, 1)[:n+1]
	if cs.list[n] == nil {
		cs.list[n] = new(call)
	}
	c := cs.list[n]
	c.id, c.kind, c.at, c.placed, c.named, c.entries = id, kind, at, placed{}, c.named[:0], c.entries[:0]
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

// interrupt ends all calls, and returns them in order. They are valid until the next add.
func (cs *calls) interrupt(at Position) []*call {
	ended := cs.list
	cs.list, cs.index = cs.list[:0], nil
	slices.SortFunc(ended, func(a, b *call) int { return cmp.Compare(a.at, b.at) })
	for _, c := range ended {
		c.leaveIndeterminate(at)
	}
	return ended
}
