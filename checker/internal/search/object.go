// Package search follows every state that one object may be in, through a stream
// of operations, and reports the first operation that none of them explains.
//
// An operation that overlaps no other is applied to each state directly.
// Overlapping ones are cut into short windows, in which porcupine tries every
// order; the states that it reaches, and the operations still in flight, carry
// over to the next window.
//
// The orders of unsynced changes grow factorially, but few of them can ever be
// told apart. So the search runs well behind the reader, and what it sees ahead
// (foresight.go) lets it merge states (view.go) and skip orders (prune.go). Every
// state that it keeps is a real execution, so looking ahead too little can never
// make a history pass. It can make one fail, which [Object.Blindsided] reports.
package search

import (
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
	// Plain is the number of states, and of versions in a chain, up to which none is
	// merged or hidden outside a window. They make for fuller explanations.
	Plain int
	// Spare is the number of states that are kept although a later read refutes
	// them. If that read is the wrong one, they put the blame on it.
	Spare int
}

// DefaultLimits are the limits that docs/model.md states.
var DefaultLimits = Limits{WindowOps: 64, Nodes: 1 << 17, States: 1 << 12, Overruns: 8, Plain: 24, Spare: 16}

// Env is what the objects of one history share.
type Env struct {
	Rules  *model.Rules
	Limits Limits
	// Horizon is the last event that has been read, or Never after the last of all.
	Horizon model.Position
	Tally   Tally

	scratch scratch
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
	// Watch, if set, follows the search for a report.
	Watch *Watch

	env    *Env
	states []node
	queue  []*model.Op // in order of Call
	ripe   int         // how many operations of queue may be judged
	breaks []*model.Op // the outages and rollbacks in queue
	// carried is the operations of past windows that may not have taken effect yet.
	// They are what the bits of each state's done set stand for.
	carried  []*model.Op
	overruns int

	sight    sight
	promises promises
}

// node is a state, and what the search knows about the way to it.
type node struct {
	model.State
	done opSet
	// doomed is set if the state has dropped a change that a later read returns.
	doomed bool
	// spied is the version that was current when a window's spy read it.
	spied *model.Version
}

// NewObject starts the search for an object that does not exist yet.
func NewObject(env *Env) *Object {
	return &Object{env: env, states: []node{{State: model.Initial()}}}
}

func (o *Object) stopped() bool { return o.Failure != nil || o.GaveUp }

// Add queues an operation at its Call. Its outcome may be filled in later.
func (o *Object) Add(op *model.Op) {
	o.queue = append(o.queue, op)
	if op.Outage != nil || op.Kind == histories.Rollback {
		o.breaks = append(o.breaks, op)
	}
	if op.Kind != histories.Read {
		o.Learn(op)
	}
}

// Ripen lets the search judge one more queued operation, which must have ended.
// It reports whether that is the only one waiting for [Object.Advance].
func (o *Object) Ripen() bool {
	if op := o.queue[o.ripe]; op.Kind.IsChange() {
		o.sight.ripeSeq = op.Seq
	}
	o.ripe++
	return o.ripe == 1
}

// Advance judges the ripe operations.
func (o *Object) Advance() {
	for o.ripe > 0 && !o.stopped() {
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
		o.Watch.noteFloor(o.states)
	}
	o.take(o.ripe)
}

// overlapsNext reports whether the order of the first queued operation is in doubt.
func (o *Object) overlapsNext(op *model.Op) bool {
	if len(o.queue) == 1 {
		return op.Outcome == model.Unsure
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
			o.sight.takenSeq = op.Seq
		}
	}
	o.queue, o.ripe = dropFirst(o.queue, n), o.ripe-n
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
	o.Watch.noteOps(o, o.queue[:1])
	o.checkStabilize(op)
	before, next := o.states, o.env.scratch.states[:0]
	if op.Outcome == model.Unsure {
		next = append(next, before...)
	}
	for i := range before {
		if state, ok := o.env.Rules.Step(before[i].State, op); ok {
			next = append(next, node{State: state, doomed: before[i].doomed})
		}
	}
	o.env.scratch.states = next
	if len(next) == 0 {
		o.fail(op, currentVersions(before))
		return
	}
	o.states = append(before[:0], next...)
	o.take(1)
	o.retire(op)
	if op.Kind != histories.Read {
		o.tidy(op)
	}
}

// survive replaces each state by those that an outage may leave.
func (o *Object) survive(outage *model.Op) {
	o.Watch.noteOps(o, o.queue[:1])
	count := 0
	for i := range o.states {
		state, floor := o.env.Rules.Floor(o.states[i].State, outage)
		count += len(state.Chain) - floor
	}
	selective := count > o.env.Limits.Plain
	if selective {
		o.foresee(nil)
	}
	next := make([]node, 0, min(count, o.env.Limits.Plain))
	for _, n := range o.states {
		state, floor := o.env.Rules.Floor(n.State, outage)
		for i := len(state.Chain) - 1; i >= floor; i-- {
			// A survivor that nothing later needs explains no more than the one below it.
			v := state.Chain[i]
			if !selective || i == floor || v.Deleted() || revivable(v, outage.Call) {
				next = append(next, node{State: state.Survive(outage, i), doomed: n.doomed})
			}
			n.doomed = n.doomed || v.Change.Fate.ShownUntil > outage.Call
		}
	}
	o.states = next
	o.take(1)
	o.retire(outage)
	o.tidy(outage)
}

// tidy settles the states after op and merges those that have become the same.
func (o *Object) tidy(op *model.Op) {
	settled, crowded := o.nextRollback(), len(o.states) > o.env.Limits.Plain
	for i := range o.states {
		n := &o.states[i]
		n.State = o.env.Rules.Settle(n.State, settled)
		crowded = crowded || len(n.Chain) > o.env.Limits.Plain
	}
	if crowded {
		o.foresee(nil)
		o.keep(o.newView(nil, op.Call).merge(o.states), Span{op.Call, op.End})
		return
	}
	distinct := o.states[:1]
	for _, n := range o.states[1:] {
		if i := slices.IndexFunc(distinct, func(d node) bool { return d.Equal(n.State) }); i >= 0 {
			distinct[i].doomed = distinct[i].doomed && n.doomed
		} else {
			distinct = append(distinct, n)
		}
	}
	clear(o.states[len(distinct):])
	o.states = distinct
}

// keep makes states the object's, as far as the limits allow.
func (o *Object) keep(states []node, span Span) {
	spare, room, overrun := o.env.Limits.Spare, o.env.Limits.States, false
	if !slices.ContainsFunc(states, func(n node) bool { return !n.doomed }) {
		spare = room
	}
	o.states = slices.DeleteFunc(states, func(n node) bool {
		if n.doomed {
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
	if o.Overrun == nil {
		o.Overrun = &span
	}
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
	if o.sight.ahead != nil {
		o.sight.ahead.forget(op)
	}
	o.promises.count(op, o.env)
}
