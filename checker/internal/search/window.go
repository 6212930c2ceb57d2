package search

import (
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/powercut/powercut/checker/internal/model"
)

// window is one search over overlapping operations. Those that completed before
// the cut are due: they must take effect in it. The others may.
type window struct {
	*view
	ops []*model.Op // in order of Call; the carried ones come first
	cut model.Position
	// last is set if an outage follows, so that nothing can be left for later.
	last bool
	// observer, if set, is a read that notes the current version instead of judging it.
	// That is how a failure learns what the read could have returned.
	observer *model.Op

	due      opSet
	lastEnd  model.Position // no read of the window ends later
	upcoming []*model.Op    // the first reads after the window, if the object gets partial writes
	pruning  pruning
	// nodes and spare are how many more states, and refuted states, may be visited.
	nodes, spare int
	reached      []node
}

// newWindow prepares a search over those of ops that began before cut.
func (o *Object) newWindow(ops []*model.Op, cut model.Position, observer *model.Op) *window {
	w := &window{
		view: o.newView(ops, ops[0].Call), cut: cut, observer: observer,
		nodes: o.env.Limits.Nodes, spare: o.env.Limits.Nodes,
	}
	for i, op := range ops {
		if op.Call < cut {
			w.ops = ops[:i+1]
		}
		if op.Deadline() < cut {
			w.due.add(i)
		}
		w.lastEnd = max(w.lastEnd, op.End)
	}
	if o.lookahead.writes {
		w.upcoming = o.upcoming()
	}
	w.pruning = newPruning(w)
	return w
}

// probe stands for the operation that porcupine can reach only after all that is due.
const probe = -1

// explore returns the states that the window can end in. Porcupine stops at the
// first order that works and returns no state, so a last operation notes the state
// and fails: that makes it try every order.
func (w *window) explore(starts []node) []node {
	spec := porcupine.Model{
		Step: func(state, input, _ any) (bool, any) {
			n, i := state.(*visited), input.(int)
			if i == probe {
				w.reached = append(w.reached, n.node)
				return false, nil
			}
			next := w.step(n, i)
			return next != nil, next
		},
		Hash: func(state any) uint64 { return state.(*visited).serial },
	}
	history := make([]porcupine.Operation, 0, len(w.ops)+1)
	for _, start := range starts {
		first := w.enter(start)
		if first == nil {
			continue
		}
		// Times are twice the positions, which leaves room for the probe before the cut.
		end := 2 * int64(min(w.cut, model.Never/8))
		history = history[:0]
		for i, op := range w.ops {
			if !start.done.has(i) {
				history = append(history, porcupine.Operation{
					Input: i, Call: 2 * int64(op.Call), Return: 2 * int64(min(op.Deadline(), uint64(end/2))),
				})
			}
		}
		history = append(history, porcupine.Operation{Input: probe, Call: end - 1, Return: end - 1})
		spec.Init = func() any { return first }
		porcupine.CheckOperations(spec, history)
	}
	return w.reached
}

// visited is a state inside a window.
type visited struct {
	node
	rollback model.Position // where its next one begins
	serial   uint64
	// only is the one operation worth trying next, or -1 if there is a choice.
	only int
}

// step makes operation i take effect. It returns nil if the model forbids that,
// if another order is at least as good, or if the state has been visited.
func (w *window) step(from *visited, i int) *visited {
	if w.nodes < 0 || from.done.has(i) || !w.last && from.done.covers(&w.due) || !w.worthTrying(from, i) {
		return nil
	}
	n, op := from.node, w.ops[i]
	if op == w.observer {
		n.observed = n.Current()
	} else if !w.rules.Step(&n.State, op) {
		return nil
	}
	n.done.add(i)
	n.refuted = n.refuted || w.refutes(from, &n, i)
	return w.enter(n)
}

// enter returns the state to go on from, or nil if it is not new or over budget.
func (w *window) enter(n node) *visited {
	budget := &w.nodes
	if n.refuted {
		budget = &w.spare
	}
	if *budget < 0 {
		return nil
	}
	rollback := w.reduce(&n)
	if !w.visit(&n, rollback) {
		return nil
	}
	*budget--
	v := &visited{node: n, rollback: rollback, serial: uint64(len(w.scratch.seen)) * 0x9e3779b97f4a7c15}
	v.only = w.eagerRead(v)
	return v
}

// searchWindow judges the carried operations and the next few ready ones.
func (o *Object) searchWindow() {
	ops, cut, last := o.gather()
	if len(ops) == 0 {
		return
	}
	span := Span{ops[0].Call, ops[0].Call}
	for _, op := range ops {
		span.To = max(span.To, min(op.End, cut))
	}
	if len(ops) > maxOps {
		o.overran(span)
		o.GaveUp = true
		return
	}
	o.Windows++
	search := func(nodes, spare int) (*window, []node) {
		w := o.newWindow(ops, cut, nil)
		w.last, w.nodes, w.spare = last, nodes, spare
		return w, w.explore(o.states)
	}
	// A small budget comes first. If it runs out the search speculates, and if only
	// refuted states were cut off it follows those too, to blame the right read.
	nodes, spare := o.env.Limits.Nodes, o.env.Limits.Refuted*o.env.Limits.WindowOps
	if o.canSpeculate() {
		nodes = min(nodes, o.env.Limits.Speculate)
	}
	w, reached := search(nodes, spare)
	if w.nodes < 0 && o.canSpeculate() {
		o.speculate(ops)
		w, reached = search(o.env.Limits.Nodes, spare)
	}
	if len(reached) == 0 && w.spare < 0 && w.nodes >= 0 {
		w, reached = search(o.env.Limits.Nodes, o.env.Limits.Nodes)
	}
	if w.nodes < 0 {
		o.overran(span)
	}
	switch {
	case len(reached) > 0:
		o.carryOver(w, reached, span)
	case o.Overrun != nil:
		o.GaveUp = true
	default:
		o.diagnose(ops, cut)
	}
}

// gather takes the next window's operations from the queue. It returns them, the
// position of the cut, and whether an outage comes there.
func (o *Object) gather() (ops []*model.Op, cut model.Position, last bool) {
	count, busyUntil, size := 0, model.Position(0), o.env.Limits.WindowOps
	if o.Trace != nil && o.queue[min(o.ready, size)-1].Call >= o.Trace.From {
		size = watchedWindowOps
	}
	for ; count < min(o.ready, size); count++ {
		op := o.queue[count]
		if op.Outage != nil || op.Call > busyUntil && count > size/2 {
			break
		}
		busyUntil = max(busyUntil, op.End)
	}
	cut = model.Never
	if count < len(o.queue) {
		cut, last = o.queue[count].Call, o.queue[count].Outage != nil
	}
	o.resolveUses(o.carried)
	ops = slices.Clone(o.carried)
	for _, op := range o.queue[:count] {
		if op.Kind.IsChange() {
			o.lookahead.resolve(op)
		}
		if op.Outcome != model.NoEffect && !dispensable(op) {
			o.checkStabilize(op)
			ops = append(ops, op)
		}
	}
	o.Trace.noteOps(o, ops[len(o.carried):])
	o.take(count)
	return ops, cut, last
}

// carryOver ends a window: it keeps the states that were reached and the
// operations that some of them have yet to apply.
func (o *Object) carryOver(w *window, reached []node, span Span) {
	var kept []int
	for i, op := range w.ops {
		unapplied := func(n node) bool { return !n.done.has(i) }
		if !w.due.has(i) && !w.last && (op.Outcome == model.Done || slices.ContainsFunc(reached, unapplied)) {
			kept = append(kept, i)
		}
	}
	kept, exact := w.dropSurplus(kept)
	if !exact && o.Overrun == nil {
		o.Overrun = &span
	}
	for r := range reached {
		n := &reached[r]
		var done opSet
		for j, i := range kept {
			if n.done.has(i) {
				done.add(j)
			}
		}
		n.done = done
	}
	o.carried = nil
	for i, op := range w.ops {
		if len(kept) > 0 && kept[0] == i {
			o.carried, kept = append(o.carried, op), kept[1:]
		} else {
			o.retire(op)
		}
	}
	o.states = reached
	o.resolveUses(o.carried)
	o.keep(o.newView(o.carried, 0).merge(reached), span)
}
