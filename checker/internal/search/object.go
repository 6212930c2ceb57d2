// Package search follows every state that one object may be in, through a stream
// of operations, and reports the first operation that none of them explains.
//
// An operation that overlaps no other is applied to each state directly.
// Overlapping ones are cut into short windows, in which porcupine tries every
// order; the states that it reaches, and the operations still in flight, carry
// over to the next window.
//
// The orders of unsynced changes grow factorially, but few of them can ever be told
// apart. So the search stays well behind the reader of the history, and looks ahead
// (lookahead.go) to merge states (view.go) and to skip orders (prune.go, refute.go).
// Every state that it keeps is a real execution, so looking ahead too little can never
// make a history pass. It can make one fail, which [Object.NeedsSecondPass] reports.
//
// docs/architecture.md works through one window.
package search

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// Limits bounds a search. All of it counts work, never time, so a history gets
// the same verdict on every machine.
type Limits struct {
	WindowOps int // operations that join one window
	Nodes     int // states that one window may visit
	States    int // states that are carried from one operation to the next
	Overruns  int // times that an object may pass those two before it is given up
	Speculate int // states in a window, or 16 times those carried, past which speculate.go steps in
	Extents   int // in a version: each write copies them all
	// Unmerged is the number of states, and of versions in a chain, up to which none is
	// merged or hidden outside a window. They make for fuller explanations.
	Unmerged int
	// Refuted is the number of states that are kept although a later read refutes
	// them. If that read is the wrong one, they put the blame on it.
	Refuted int
	// Work, if set, grows by the versions in each state that the search compares with others.
	Work *int
}

func (l *Limits) count(n *node) {
	if l.Work != nil {
		*l.Work += len(n.Chain)
	}
}

// DefaultLimits are the limits that docs/model.md states.
var DefaultLimits = Limits{WindowOps: 64, Nodes: 1 << 17, States: 1 << 12, Overruns: 8, Speculate: 1 << 12, Extents: 1 << 12, Unmerged: 24, Refuted: 16}

// Env is what the objects of one history share.
type Env struct {
	Rules  *model.Rules
	Limits Limits
	// Horizon is the last event that has been read, or Never after the last of all.
	Horizon model.Position
	Queued  int // operations that wait in the objects' queues

	scratch    scratch
	spareReads []*model.Op
}

// NewOp returns room for an operation. That of a read may have been used before.
func (e *Env) NewOp(kind histories.Op) *model.Op {
	last := len(e.spareReads) - 1
	if kind != histories.Read || last < 0 {
		return new(model.Op)
	}
	op := e.spareReads[last]
	e.spareReads = e.spareReads[:last]
	return op
}

func (e *Env) recycle(read *model.Op) {
	if len(e.spareReads) < maxOps {
		e.spareReads = append(e.spareReads, read)
	}
}

// Span is a stretch of a history, with both ends in it.
type Span struct{ From, To model.Position }

// Object is the search for one object.
type Object struct {
	// Failure is set once an operation has no explanation.
	Failure *Failure
	// Overrun is the first window in which states were dropped for lack of budget.
	// After it a Failure proves nothing, though success still does.
	Overrun *Span
	// GaveUp is set if the search stopped without an answer.
	GaveUp bool
	// Trace, if set, follows the search for a report.
	Trace *Trace
	Counts

	env    *Env
	states []node
	queue  []*model.Op // in order of Call
	ready  int         // how many operations of queue have enough of the history read after them
	breaks []*model.Op // the outages and rollbacks in queue
	// carried is the operations of past windows that may not have taken effect yet.
	// They are what the bits of each state's done set stand for.
	carried   []*model.Op
	overruns  int
	abandoned bool

	lookahead lookahead
	promises  promises
	// inline is room for the usual case, which saves cache misses among many objects.
	inline struct {
		queue  [2]*model.Op
		states [1]node
	}
}

// node is a state, and what the search knows about the way to it.
type node struct {
	model.State
	done opSet
	// refuted is set if a read that is yet to be judged cannot be explained from this state.
	refuted bool
	// observed is the version that was current when a window's observer read it.
	observed *model.Version
}

// Start begins the search for an object that does not exist yet. From then on the
// Object must not be copied.
func (o *Object) Start(env *Env) {
	o.env, o.queue, o.states = env, o.inline.queue[:0], append(o.inline.states[:0], node{State: model.Initial()})
}

func (o *Object) stopped() bool { return o.Failure != nil || o.GaveUp }

// WouldStop reports whether the search would fail or give up if the history ended here.
// It tries that on a copy. No operation may be in flight.
func (o *Object) WouldStop() bool {
	if o.stopped() || len(o.queue) == 0 {
		return o.stopped()
	}
	trial := *o
	trial.env = &Env{Rules: o.env.Rules, Limits: o.env.Limits, Horizon: model.Never, scratch: o.env.scratch}
	trial.states, trial.queue, trial.breaks = slices.Clone(o.states), slices.Clone(o.queue), slices.Clone(o.breaks)
	trial.lookahead.queued = nil
	trial.Advance(model.Never)
	o.env.scratch = trial.env.scratch
	return trial.stopped()
}

// Add queues an operation at its Call. Its outcome may be filled in later.
func (o *Object) Add(op *model.Op) {
	if o.abandoned {
		return
	}
	if o.queue = append(o.queue, op); len(o.queue) > len(o.inline.queue) {
		clear(o.inline.queue[:])
	}
	o.env.Queued++
	if op.Outage != nil || op.Kind == histories.Rollback {
		o.breaks = append(o.breaks, op)
	}
	if op.Kind != histories.Read {
		o.LookAhead(op)
	}
}

// SkipOutages reports whether outages from the given position on find nothing to take,
// as most do of most objects. Then they need not be added; blame stands for them.
func (o *Object) SkipOutages(from model.Position, blame *model.Outage) bool {
	if len(o.queue)+len(o.carried) > 0 || len(o.states) > 1 || o.Trace != nil {
		return o.abandoned
	}
	state := &o.states[0].State
	if len(state.Chain) > 1 {
		if o.env.Rules.Settle(state, from); len(state.Chain) > 1 {
			return o.abandoned
		}
	}
	o.promises.guarded = state.Chain[0].Highest
	o.promises.goDown(blame)
	return true
}

// Abandon ends the search without an answer, and frees its queue.
func (o *Object) Abandon() {
	o.Overrun = cmp.Or(o.Overrun, &Span{o.Waiting(), o.env.Horizon})
	o.take(len(o.queue))
	o.GaveUp, o.abandoned, o.lookahead = true, true, lookahead{}
}

// Waiting returns the Call of the first queued operation, or Never.
func (o *Object) Waiting() model.Position {
	if len(o.queue) == 0 {
		return model.Never
	}
	return o.queue[0].Call
}

// Advance judges the queued operations as far as it can. Those that ended before
// frontier are ready: enough of what follows them has been read. Of the rest it
// takes only what needs no lookahead.
func (o *Object) Advance(frontier model.Position) {
	for ; o.ready < len(o.queue); o.ready++ {
		op := o.queue[o.ready]
		if op.Outcome == model.Open || op.End >= frontier {
			break
		} else if op.Kind.IsChange() {
			o.lookahead.readySeq = op.Seq
		}
	}
	for len(o.queue) > 0 && !o.stopped() && (o.ready > 0 || o.needsNoLookahead(o.queue[0])) {
		switch op := o.queue[0]; {
		case len(o.carried) == 0 && op.Outcome == model.NoEffect:
			o.take(1)
		case len(o.carried) > 0 || op.Outage == nil && o.overlapsNext(op):
			o.searchWindow()
		case op.Outage != nil:
			o.survive(op)
		default:
			o.stepAlone(op)
		}
		if current := o.states[0].Current(); len(current.Data) > o.env.Limits.Extents {
			o.overran(Span{current.Change.Call, current.Change.End})
			o.GaveUp = true
		}
		o.lookahead.speculating = false
		o.Trace.noteFloor(o.states)
	}
	o.take(o.ready)
	if len(o.queue)+len(o.carried) == 0 {
		o.lookahead.queued, o.queue = nil, o.inline.queue[:0]
	}
}

// needsNoLookahead reports whether the first queued operation can be judged as it stands:
// it overlaps none, and leaves few states with short chains.
func (o *Object) needsNoLookahead(op *model.Op) bool {
	// A later pass has to judge at the same pace as the one that gathered its hints.
	if op.Outcome == model.Open || len(o.carried) > 0 || o.lookahead.late != nil || o.lookahead.hints != nil {
		return false
	}
	switch {
	case op.Outcome == model.NoEffect:
		return true
	case op.Outage != nil:
		return o.survivors(op) <= o.env.Limits.Unmerged && !o.crowded(0)
	case o.overlapsNext(op):
		return false
	case op.Outcome == model.Indeterminate && 2*len(o.states) > o.env.Limits.Unmerged:
		return false
	}
	return op.Kind == histories.Read || !o.crowded(1)
}

// crowded reports whether the states call for merging, once their chains have grown.
func (o *Object) crowded(growth int) bool {
	for i := range o.states {
		if len(o.states[i].Chain)+growth > o.env.Limits.Unmerged {
			return true
		}
	}
	return len(o.states) > o.env.Limits.Unmerged
}

// overlapsNext reports whether the order of the first queued operation is in doubt.
func (o *Object) overlapsNext(op *model.Op) bool {
	if len(o.queue) == 1 {
		return op.Outcome == model.Indeterminate
	}
	next := o.queue[1]
	return next.Outage == nil && next.Call < op.Deadline()
}

// take removes the first n operations from the queue.
func (o *Object) take(n int) {
	for _, op := range o.queue[:n] {
		if len(o.breaks) > 0 && o.breaks[0] == op {
			o.breaks = dropFirst(o.breaks, 1)
		} else if op.Kind.IsChange() {
			o.lookahead.takenSeq = op.Seq
		}
	}
	o.queue, o.ready = dropFirst(o.queue, n), max(o.ready-n, 0)
	o.env.Queued -= n
}

// dropFirst removes the first n operations, and lets go of them.
func dropFirst(ops []*model.Op, n int) []*model.Op {
	clear(ops[:n])
	if n == len(ops) && cap(ops) > 0 {
		return ops[:0]
	}
	return ops[n:]
}

// stepAlone applies an operation that overlaps no other.
func (o *Object) stepAlone(op *model.Op) {
	o.Trace.noteOps(o, o.queue[:1])
	o.checkStabilize(op)
	kept := 0
	if op.Outcome == model.Indeterminate {
		kept, o.states = len(o.states), append(o.states, o.states...)
	}
	for i := kept; i < len(o.states); i++ {
		if n := &o.states[i]; o.env.Rules.Step(&n.State, op) {
			if kept != i {
				o.states[kept] = *n
			}
			kept++
		}
	}
	if kept == 0 {
		o.fail(op, currentVersions(o.states))
		return
	}
	o.shrink(kept)
	o.take(1)
	o.retire(op)
	if op.Kind != histories.Read {
		o.tidy(op)
	} else if o.Trace == nil {
		o.env.recycle(op)
	}
}

// shrink keeps the first n states, and lets go of the rest.
func (o *Object) shrink(n int) {
	if n == 1 && cap(o.states) > 4 {
		o.states = append(o.inline.states[:0], o.states[0])
	} else if n < len(o.states) {
		o.states = slices.Delete(o.states, n, len(o.states))
	}
}

// tidy settles the states after op and merges those that have become the same.
func (o *Object) tidy(op *model.Op) {
	settled := o.nextRollback()
	for i := range o.states {
		o.env.Rules.Settle(&o.states[i].State, settled)
		o.env.Limits.count(&o.states[i])
	}
	if o.crowded(0) {
		o.resolveUses(nil)
		o.keep(o.newView(nil, op.Call).merge(o.states), Span{op.Call, op.End})
		return
	}
	distinct := 1
	for i := 1; i < len(o.states); i++ {
		n, same := &o.states[i], 0
		for same < distinct && !o.states[same].Equal(&n.State) {
			same++
		}
		if same == distinct {
			o.states[distinct] = *n
			distinct++
		}
	}
	o.shrink(distinct)
}

// keep makes states the object's, as far as the limits allow.
func (o *Object) keep(states []node, span Span) {
	if len(states)*16 > o.env.Limits.Speculate && o.canSpeculate() {
		o.states = states
		o.speculate(o.carried)
		states = o.newView(o.carried, 0).merge(states)
	}
	spare, room, overrun := o.env.Limits.Refuted, o.env.Limits.States, false
	if !slices.ContainsFunc(states, func(n node) bool { return !n.refuted }) {
		spare = room
	}
	o.states = slices.DeleteFunc(states, func(n node) bool {
		if n.refuted {
			spare--
			return spare < 0
		}
		room--
		overrun = room < 0
		return overrun
	})
	if overrun {
		o.overran(span)
	}
}

// overran records that states which might have explained the history were dropped.
func (o *Object) overran(span Span) {
	o.Overrun = cmp.Or(o.Overrun, &span)
	o.overruns++
	o.GaveUp = o.GaveUp || o.overruns > o.env.Limits.Overruns
}

// nextRollback returns the Call of the first queued rollback before the next outage.
func (o *Object) nextRollback() model.Position {
	if len(o.breaks) > 0 && o.breaks[0].Outage == nil {
		return o.breaks[0].Call
	}
	return model.Never
}

// retire is done with an operation that the states explain.
func (o *Object) retire(op *model.Op) {
	if o.lookahead.queued != nil {
		o.lookahead.queued.forget(op)
	}
	o.promises.count(op, &o.Counts)
}
