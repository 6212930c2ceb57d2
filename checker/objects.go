package checker

import (
	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/checker/internal/search"
	"github.com/powercut/powercut/histories"
)

// objectModel is the [storeModel] of docs/model.md, in which each object is judged alone.
// It sorts the calls by object, and leaves each object's answers to its search.
type objectModel struct {
	front   *frontEnd
	env     search.Env
	objects map[uint64]*object
	waiting []waiter
	// prepare, if set, sees each object before its first operation.
	prepare func(*object)
}

// object is one object's search, and what the model must remember to feed it.
type object struct {
	search.Object
	id      uint64
	lastSeq uint64
	puts    model.OddPuts
	// firstAck is the first acknowledgement of a change since some outage. It is Never once
	// a rollback has been invoked, which can uncover what that change hid.
	firstAck Position
	uptime   *uptime // the last one that the search has been told of
	waiting  bool    // it is in objectModel.waiting
	reported bool    // its failure is among the violations
}

// waiter is an object with queued operations, none of them from before since.
type waiter struct {
	*object
	since Position
}

// part is what a call does to one object.
type part struct {
	object *object
	op     *model.Op
}

func (p part) end(outcome model.Outcome, at Position) {
	p.op.Outcome, p.op.End, p.op.LastSeq = outcome, at, p.object.lastSeq
}

// objectCall is the model's note on a call.
type objectCall struct {
	parts   []part
	entries []histories.Entry // of a stabilize, which has no parts until it succeeds
}

func (m *objectModel) invoke(c *call, e *histories.Event) {
	if c.note == nil {
		c.note = new(objectCall)
	}
	note := c.note.(*objectCall)
	note.parts = note.parts[:0]
	switch e.Op {
	case histories.Write, histories.Put, histories.Delete:
		p := m.place(e.Obj, m.newOp(e))
		p.object.lastSeq, p.op.Since = e.Seq, m.front.timeline.lastOutage
		p.object.puts.Note(e)
		note.parts = append(note.parts, p)
	case histories.Read:
		note.parts = append(note.parts, m.place(e.Obj, m.newOp(e)))
	case histories.Stabilize:
		note.entries = append(note.entries[:0], e.Entries...)
	case histories.Rollback:
		m.placeEntries(c, e.Entries)
		for _, p := range note.parts {
			p.object.firstAck = model.Never
		}
	case histories.Sync: // the timeline follows it
	}
}

// newOp returns the operation of a change or a read.
func (m *objectModel) newOp(e *histories.Event) *model.Op {
	op := m.env.NewOp(e.Op)
	*op = model.Op{
		Data: op.Data[:0],
		Kind: e.Op, ID: e.ID, Call: m.front.at, Seq: e.Seq, Limit: model.Never,
		Offset: e.Offset, Length: e.Length, Version: e.Version, Bitmap: e.Bitmap,
		Sync: e.Sync || m.front.header.Commit == histories.CommitImmediate,
	}
	if e.Version != 0 {
		op.Limit = e.Seq
	}
	return op
}

// placeEntries gives a stabilize or a rollback its parts, which begin at the current event.
func (m *objectModel) placeEntries(c *call, entries []histories.Entry) {
	note := c.note.(*objectCall)
	for _, entry := range entries {
		note.parts = append(note.parts, m.place(entry.Obj, &model.Op{Kind: c.op, ID: c.id, Call: m.front.at, Seq: entry.Seq}))
	}
}

// place queues an operation on its object, after the outages that the object has missed.
func (m *objectModel) place(obj uint64, op *model.Op) part {
	o := m.objects[obj]
	if o == nil {
		o = &object{id: obj, uptime: m.front.timeline.now}
		o.Start(&m.env)
		m.objects[obj] = o
		if m.prepare != nil {
			m.prepare(o)
		}
	}
	m.catchUp(o)
	o.Add(op)
	return part{o, op}
}

// catchUp tells an object of the outages since it was last used.
func (m *objectModel) catchUp(o *object) {
	timeline := &m.front.timeline
	if o.uptime == timeline.now {
		return
	}
	if !o.SkipOutages(o.uptime.end.At, timeline.worstSince(o.uptime)) {
		for _, op := range timeline.outagesSince(o.uptime) {
			o.Add(op)
		}
	}
	o.uptime = timeline.now
}

func (m *objectModel) complete(c *call, outcome model.Outcome, e *histories.Event) {
	note := c.note.(*objectCall)
	if outcome != model.Done {
		m.fail(c, outcome, m.front.at)
		m.resume(note)
		return
	}
	switch c.op {
	case histories.Write, histories.Put, histories.Delete:
		m.acknowledge(note.parts[0])
	case histories.Read:
		m.answer(note.parts[0], e)
	case histories.Stabilize:
		m.placeEntries(c, note.entries)
		fallthrough
	case histories.Rollback:
		for _, p := range note.parts {
			p.end(model.Done, m.front.at)
		}
	case histories.Sync:
	}
	m.resume(note)
}

// acknowledge takes in the success of a change.
func (m *objectModel) acknowledge(change part) {
	at, timeline := m.front.at, &m.front.timeline
	if change.object.firstAck <= timeline.lastOutage {
		change.object.firstAck = at
	}
	change.end(model.Done, at)
	if !change.op.Sync {
		change.op.CoveredBy = timeline.coveringSync(at)
	}
}

// answer takes in what a read returned.
func (m *objectModel) answer(read part, e *histories.Event) {
	read.end(model.Done, m.front.at)
	if op := read.op; e.Status == histories.OK {
		op.Found, op.Version, op.Bitmap = true, e.Version, e.Bitmap
		if ack, outage := read.object.firstAck, m.front.timeline.lastOutage; outage < ack && ack < op.Call {
			op.Since = outage
		}
		if !op.SetData(e.Data, read.object.id, read.object.puts) {
			op.Garbled = histories.CloneRuns(e.Data)
		}
	}
	read.object.LookAhead(read.op)
}

// fail ends a call that was refused, failed or was interrupted.
func (m *objectModel) fail(c *call, outcome model.Outcome, at Position) {
	for _, p := range c.note.(*objectCall).parts {
		switch c.op.Shape() {
		case histories.Query:
			outcome = model.NoEffect
		case histories.Change:
			// No later change is invoked before the outage that interrupts one, so this
			// binds only a failed change.
			if outcome == model.Indeterminate {
				p.op.Limit = min(p.op.Limit, p.object.lastSeq)
			}
		case histories.Settlement, histories.Barrier:
		}
		p.end(outcome, at)
	}
}

// interrupt tells only the objects in use of an outage. The others hear of it when next used.
func (m *objectModel) interrupt(calls []*call, at Position) {
	if at > m.front.at { // the history has stopped
		m.env.Horizon = model.Never
	}
	for _, c := range calls {
		m.fail(c, model.Indeterminate, at)
	}
	for _, c := range calls {
		m.resume(c.note.(*objectCall))
	}
}

// resume lets the searches go on that a call has held up until now.
func (m *objectModel) resume(note *objectCall) {
	for _, p := range note.parts {
		m.catchUp(p.object)
		m.advance(p.object, 0)
	}
}

// advance lets an object's search go as far as it can, and notes if it has to wait.
func (m *objectModel) advance(o *object, frontier Position) {
	o.Advance(frontier)
	m.reportFailure(o)
	if since := o.Waiting(); since != model.Never && !o.waiting {
		o.waiting, m.waiting = true, append(m.waiting, waiter{o, since})
	}
}

// reportFailure reports an object's failure, if it has one that is certain.
func (m *objectModel) reportFailure(o *object) {
	if o.Failure != nil && !o.reported && !o.NeedsSecondPass() {
		o.reported = true
		m.front.report(o.Failure.Op.End, func() Violation { return explain.Unexplained(m.env.Rules, o.id, o.Failure) })
	}
}

func (m *objectModel) judgeBefore(frontier Position) {
	m.env.Horizon = max(m.env.Horizon, m.front.at)
	waiting := m.waiting
	m.waiting = make([]waiter, 0, len(waiting))
	for _, w := range waiting {
		if w.since >= frontier {
			m.waiting = append(m.waiting, w)
			continue
		}
		w.waiting = false
		m.advance(w.object, frontier)
	}
	if limits := &m.front.limits; m.env.Queued > limits.backlog {
		// Give up on the objects that wait for an operation which stays in flight.
		for _, w := range m.waiting {
			if w.Waiting() < m.front.at-limits.lookahead {
				w.Abandon()
			}
		}
	}
}
