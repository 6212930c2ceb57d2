package oracle

import (
	"encoding/binary"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/powercut/powercut/histories"
)

// This file gives plain porcupine an object's whole history: no windows, no lookahead
// and no pruning, and none of the checker's code.

// transition is an operation's input for porcupine: the objects that one may become.
type transition func(object) []object

// keyed is a state for porcupine. Objects with one key have the same future.
type keyed struct {
	object
	key string
}

func withKey(o object) keyed {
	var key []byte
	var highest uint64 // all that a forgotten version can still decide
	for _, v := range o.chain[:o.durable] {
		highest = max(highest, v.seq)
	}
	for _, n := range []int{int(highest), o.synced - o.durable, o.acked - o.durable, o.recovered - o.durable, len(o.chain) - o.durable} {
		key = binary.AppendUvarint(key, uint64(n))
	}
	for _, v := range o.chain[o.durable:] {
		key = binary.AppendUvarint(key, v.seq)
	}
	base := o.chain[o.durable]
	for _, author := range base.granules {
		key = binary.AppendUvarint(key, author.seq)
	}
	return keyed{o, string(key)}
}

// linearizable reports whether the model explains one object's answers. It gives up,
// with decided false, after maxStates states.
func linearizable(r rules, obj uint64, events []histories.Event, maxStates int) (legal, decided bool) {
	model := porcupine.NondeterministicModel{
		Init:  func() []any { return []any{withKey(newObject())} },
		Equal: func(a, b any) bool { return a.(keyed).key == b.(keyed).key },
		Step: func(state, input, _ any) (next []any) {
			if maxStates < 0 {
				return nil
			}
			for _, o := range input.(transition)(state.(keyed).object) {
				next = append(next, withKey(o))
			}
			maxStates -= len(next)
			return next
		},
	}
	legal = porcupine.CheckOperations(model.ToModel(), operations(&naive{rules: r, doubts: newDoubts(), obj: obj}, events))
	return legal, legal || maxStates >= 0
}

// operations turns events into porcupine's operations. A call acts between its invocation
// and its completion, and moves marks just after that. One that failed or was interrupted
// acts or not, before the next outage. Event i is at time 3i, which leaves room on each side.
func operations(n *naive, events []histories.Event) []porcupine.Operation {
	var ops []porcupine.Operation
	add := func(call, ret int, t transition) {
		ops = append(ops, porcupine.Operation{Input: t, Call: int64(call), Return: int64(ret)})
	}
	act := func(c *naiveCall, o object) []object {
		if !n.apply(&o, c) {
			return nil
		}
		return []object{o}
	}
	invoked := map[*naiveCall]int{}
	addIndeterminate := func(deadline int) {
		for _, c := range n.calls {
			if c.live {
				add(invoked[c], deadline, func(o object) []object { return append(act(c, o), o) })
			}
		}
	}
	for i := range events {
		n.doubts.observe(n.Commit, &events[i])
		switch e, now := &events[i], 3*i; e.Type {
		case histories.Invoke:
			n.invoke(e, events[i:])
			invoked[n.calls[len(n.calls)-1]] = now
		case histories.Complete:
			c := n.calls[slices.IndexFunc(n.calls, func(c *naiveCall) bool { return c.ID == e.ID })]
			wasLive := c.live
			if n.complete(e); wasLive && !c.live {
				add(invoked[c], now, func(o object) []object { return act(c, o) })
			}
			if e.Status == histories.OK && (c.acked || c.Op == histories.Sync || c.Op == histories.Stabilize) {
				add(now+1, now+1, func(o object) []object {
					n.moveMarks(&o, c)
					return []object{o}
				})
			}
		case histories.Outage:
			addIndeterminate(now - 1)
			n.outage(e.Kind)
			doubt := n.doubts.doubt
			add(now, now, func(o object) (survivors []object) {
				for i := n.floor(&o, e.Kind, doubt); i < len(o.chain); i++ {
					survivor := o
					survivor.survive(i)
					survivors = append(survivors, survivor)
				}
				return survivors
			})
		case histories.Fault, histories.Abort, histories.End, histories.Unmodelled,
			histories.Began, histories.Called, histories.Printed, histories.Exited, histories.Held, histories.State, histories.Coverage:
		}
	}
	addIndeterminate(3 * len(events))
	return ops
}
