package oracle

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/powercut/powercut/histories"
)

// FirstUnexplained returns the position of the first completion that no choice of
// instants and survivors explains, or 0. It tries them all, so the history must be
// tiny: at most 64 operations. It gives up, with decided false, past maxWorlds
// choices at one time. Errors and aborts are not its business.
func FirstUnexplained(header histories.Header, granule uint64, events []histories.Event, maxWorlds int) (first uint64, decided bool) {
	var objects []uint64
	for _, e := range events {
		objects = append(objects, e.Obj)
		for _, entry := range e.Entries {
			objects = append(objects, entry.Obj)
		}
	}
	slices.Sort(objects)
	for _, obj := range slices.Compact(objects) {
		n := naive{rules: rules{header, granule}, doubts: newDoubts(), obj: obj, events: events, worlds: []world{{object: newObject()}}}
		at, decided := n.run(maxWorlds)
		if !decided {
			return 0, false
		}
		if at != 0 && (first == 0 || at < first) {
			first = at
		}
	}
	return first, true
}

// world is one choice of instants and survivors so far.
type world struct {
	object
	applied uint64 // by index into naive.calls
}

// naive follows every world of one object.
type naive struct {
	rules
	doubts doubts
	obj    uint64
	events []histories.Event
	worlds []world
	calls  []*naiveCall // since the last outage
	last   uint64       // the last seq that was invoked
}

type naiveCall struct {
	*histories.Event
	completion *histories.Event // nil if it is interrupted
	live       bool             // it may take effect now
	limit      uint64           // the highest seq that it may take effect over
	covers     []uint64         // of a sync
	acked      bool
}

func (n *naive) run(maxWorlds int) (at uint64, decided bool) {
	for i := range n.events {
		e := &n.events[i]
		if e.Type != histories.Invoke && !n.spread(maxWorlds) {
			return 0, false
		}
		n.doubts.observe(n.Commit, e)
		switch e.Type {
		case histories.Invoke:
			n.invoke(e, n.events[i:])
		case histories.Complete:
			n.complete(e)
		case histories.Outage:
			n.outage(e.Kind)
		case histories.Fault, histories.Abort, histories.End, histories.Unmodelled,
			histories.Began, histories.Called, histories.Printed, histories.Exited, histories.Held, histories.State, histories.Coverage:
		}
		if len(n.worlds) == 0 {
			return uint64(i + 1), true
		}
	}
	return 0, true
}

func (n *naive) entry(e *histories.Event) (seq uint64, ok bool) {
	for _, entry := range e.Entries {
		if entry.Obj == n.obj {
			return entry.Seq, true
		}
	}
	return 0, false
}

func (n *naive) invoke(e *histories.Event, rest []histories.Event) {
	c := &naiveCall{Event: e, limit: math.MaxUint64}
	if i := slices.IndexFunc(rest, func(r histories.Event) bool { return r.Type == histories.Complete && r.ID == e.ID }); i >= 0 {
		c.completion = &rest[i]
	}
	switch _, named := n.entry(e); {
	case e.Op == histories.Sync:
		for _, earlier := range n.calls {
			if earlier.acked {
				c.covers = append(c.covers, earlier.Seq)
			}
		}
	case e.Op == histories.Rollback:
		c.live = named
	case e.Op == histories.Stabilize || e.Obj != n.obj:
	case e.Op == histories.Read:
		c.live = c.completion != nil && (c.completion.Status == histories.OK || c.completion.Status == histories.NotFound)
	default:
		n.last = e.Seq
		c.live = c.completion == nil || c.completion.Status != histories.Refused
		if e.Version != 0 {
			c.limit = e.Seq
		}
	}
	n.calls = append(n.calls, c)
}

// spread adds every world that more operations taking effect can lead to. It reports
// whether they are few enough.
func (n *naive) spread(maxWorlds int) bool {
	seen := map[string]bool{}
	todo := n.worlds
	n.worlds = nil
	for len(todo) > 0 && len(seen) < maxWorlds {
		w := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		key := w.key()
		if seen[key] {
			continue
		}
		seen[key], n.worlds = true, append(n.worlds, w)
		for i, c := range n.calls {
			if next := w; c.live && w.applied&(1<<i) == 0 && n.apply(&next.object, c) {
				next.applied |= 1 << i
				todo = append(todo, next)
			}
		}
	}
	return len(todo) == 0
}

func (w *world) key() string {
	key := binary.AppendUvarint(make([]byte, 0, 32), w.applied)
	key = append(key, byte(w.durable), byte(w.synced), byte(w.acked), byte(w.recovered))
	for _, v := range w.chain {
		key = binary.AppendUvarint(key, v.seq)
	}
	return string(key)
}

func (n *naive) apply(o *object, c *naiveCall) bool {
	switch c.Op {
	case histories.Read:
		want, got := n.answer(o.current(), c.Event), c.completion
		return want.Status == got.Status && (want.Version == 0 || want.Version == got.Version) &&
			(want.Bitmap == "" || want.Bitmap == got.Bitmap) &&
			slices.EqualFunc(want.Data, got.Data, func(a, b histories.Run) bool {
				return a.Seq == b.Seq && a.Version == b.Version && a.Obj == b.Obj && a.Offset == b.Offset && slices.Equal(a.Raw, b.Raw)
			})
	case histories.Rollback:
		seq, _ := n.entry(c.Event)
		i := o.find(seq)
		if i >= 0 {
			o.cutAfter(i)
		}
		return i >= 0
	case histories.Sync, histories.Stabilize: // they only move marks, at their completions
		return true
	case histories.Write, histories.Put, histories.Delete:
	}
	if o.holdsAbove(c.limit) {
		return false
	}
	o.chain = append(slices.Clip(o.chain), n.next(o.current(), c.Event))
	return true
}

func (n *naive) complete(e *histories.Event) {
	i := slices.IndexFunc(n.calls, func(c *naiveCall) bool { return c.ID == e.ID })
	c := n.calls[i]
	if e.Status != histories.OK && c.Op != histories.Read {
		c.limit = min(c.limit, n.last)
		return
	}
	if c.live {
		n.worlds = slices.DeleteFunc(n.worlds, func(w world) bool { return w.applied&(1<<i) == 0 })
		c.live, c.acked = false, c.Op.IsChange()
	}
	for w := range n.worlds {
		n.moveMarks(&n.worlds[w].object, c)
	}
}

// moveMarks takes in the successful completion of a call.
func (n *naive) moveMarks(o *object, c *naiveCall) {
	switch seq, named := n.entry(c.Event); {
	case c.acked:
		n.acknowledge(o, c.Event)
	case c.Op == histories.Stabilize && named:
		o.raiseDurable(o.mover(seq))
	case c.Op == histories.Sync:
		n.syncRecovered(o)
		for _, seq := range c.covers {
			n.raiseSynced(o, o.mover(seq))
		}
	}
}

func (n *naive) outage(kind histories.OutageKind) {
	var worlds []world
	for _, w := range n.worlds {
		for i := n.floor(&w.object, kind, n.doubts.doubt); i < len(w.chain); i++ {
			survivor := world{object: w.object}
			survivor.survive(i)
			worlds = append(worlds, survivor)
		}
	}
	n.worlds, n.calls = worlds, nil
}
