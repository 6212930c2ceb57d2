package checker

import (
	"fmt"
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/checker/internal/search"
	"github.com/powercut/powercut/histories"
)

// limits bounds the checker's memory and work.
type limits struct {
	search.Limits
	lookahead Position // events that are read past an operation before it is judged
	batch     Position // events between two rounds of judging
	backlog   int      // operations that may wait behind one that stays in flight
}

var defaultLimits = limits{Limits: search.DefaultLimits, lookahead: 1 << 16, batch: 1 << 12, backlog: 1 << 19}

// judge is one pass over a history. It sorts the events by object, judges errors
// and aborts itself, and leaves each object's answers to its search.
type judge struct {
	opts   Options
	limits limits
	// prepare, if set, sees each object before its first operation.
	prepare func(obj uint64, object *search.Object)

	header   histories.Header
	env      search.Env
	timeline timeline
	objects  map[uint64]*object
	open     map[uint64]call // by id
	waiting  []placed        // the operations that are yet to be judged, oldest first

	at        Position
	faulted   bool // the device has reported an error since the last outage
	changed   bool // a change has been acknowledged since the last outage
	ended     bool
	answered  bool
	stats     Stats
	findings  []*finding
	undecided *doubt
}

// object is the judge's account of one object.
type object struct {
	*search.Object
	id      uint64
	lastSeq uint64
	uptime  *uptime // the last one that the search has been told of
	closed  bool    // its failure or its doubt has been taken up
}

// placed is an operation on an object.
type placed struct {
	object *object
	op     *model.Op
}

// call is an invocation in flight.
type call struct {
	kind histories.Op
	at   Position
	placed
	rollbacks []placed
	entries   []histories.Entry // of a stabilize
}

func newJudge(opts Options, limits limits) *judge {
	return &judge{
		opts: opts, limits: limits, timeline: newTimeline(),
		objects: map[uint64]*object{}, open: map[uint64]call{},
	}
}

// read judges all of src. An error means that the history is unreadable.
func (j *judge) read(src histories.Source) error {
	j.header = src.Header()
	j.env = search.Env{Rules: model.NewRules(j.header, j.opts.Floors), Limits: j.limits.Limits}
	var malformed error
	err := eachEvent(src, func(at Position, e *histories.Event) bool {
		j.at = at
		malformed = j.observe(e)
		if at%j.limits.batch == 0 && at > j.limits.lookahead {
			j.env.Horizon = at
			j.judgeBefore(j.frontier())
		}
		return malformed == nil
	})
	if err != nil {
		return err
	}
	if malformed != nil {
		return malformed
	}
	j.interrupt(j.at + 1)
	j.timeline.stopSyncs()
	j.env.Horizon = model.Never
	j.judgeBefore(model.Never)
	return nil
}

func (j *judge) observe(e *histories.Event) error {
	switch e.Type {
	case histories.Invoke:
		j.invoke(e)
	case histories.Complete:
		c, ok := j.open[e.ID]
		if !ok {
			return fmt.Errorf("event %d: completion of id %d, which has no open invocation", j.at, e.ID)
		}
		delete(j.open, e.ID)
		j.complete(&c, e)
	case histories.Outage:
		j.outage(e)
	case histories.Fault:
		j.faulted = true
		j.stats.Faults++
	case histories.Abort:
		if excused := j.faulted && (e.Reason == histories.Died || e.Reason == histories.NoStart); !excused {
			j.report(j.at, func() *finding { return j.explainAbort(e) })
		}
	case histories.End:
		j.ended = true
	}
	return nil
}

func (j *judge) invoke(e *histories.Event) {
	c := call{kind: e.Op, at: j.at}
	switch e.Op {
	case histories.Sync:
		j.timeline.beginSync()
	case histories.Stabilize:
		c.entries = slices.Clone(e.Entries)
	case histories.Rollback:
		for _, entry := range e.Entries {
			c.rollbacks = append(c.rollbacks, j.place(entry.Obj, &model.Op{Kind: e.Op, ID: e.ID, Call: j.at, Seq: entry.Seq}))
		}
	default:
		op := &model.Op{
			Kind: e.Op, ID: e.ID, Call: j.at, Seq: e.Seq, Limit: model.Never,
			Offset: e.Offset, Length: e.Length, Version: e.Version, Bitmap: e.Bitmap,
			Sync: e.Sync || j.header.Commit == histories.CommitImmediate,
		}
		if e.Version != 0 {
			op.Limit = e.Seq
		}
		c.placed = j.place(e.Obj, op)
		if e.Op.IsChange() {
			c.object.lastSeq = e.Seq
		}
	}
	j.open[e.ID] = c
}

// place queues an operation on its object, after the outages that the object has missed.
func (j *judge) place(obj uint64, op *model.Op) placed {
	o := j.objects[obj]
	if o == nil {
		o = &object{Object: search.NewObject(&j.env), id: obj, uptime: j.timeline.now}
		j.objects[obj] = o
		if j.prepare != nil {
			j.prepare(obj, o.Object)
		}
	}
	j.catchUp(o)
	j.enqueue(o, op)
	return placed{o, op}
}

func (j *judge) enqueue(o *object, op *model.Op) {
	if j.undecided == nil || !j.undecided.final {
		o.Add(op)
		j.waiting = append(j.waiting, placed{o, op})
	}
}

func (j *judge) catchUp(o *object) {
	if o.uptime == j.timeline.now {
		return
	}
	for _, op := range j.timeline.outagesSince(o.uptime) {
		j.enqueue(o, op)
	}
	o.uptime = j.timeline.now
}

func (j *judge) complete(c *call, e *histories.Event) {
	ok := e.Status == histories.OK
	switch {
	case c.kind == histories.Sync:
		if ok {
			j.stats.Syncs++
			j.timeline.completeSync(c.at, j.at)
		}
	case c.kind == histories.Read && (ok || e.Status == histories.NotFound):
		j.answer(c.placed, e)
	case c.kind.IsChange() && e.Status == histories.Refused:
		j.stats.Refused++
		c.end(model.NoEffect, j.at)
	case ok:
		j.acknowledge(c, e.ID)
	default:
		c.leaveUnsure(j.at)
		if !j.faulted {
			j.report(j.at, func() *finding { return j.explainError(c, e) })
		}
	}
}

func (j *judge) answer(read placed, e *histories.Event) {
	j.answered = true
	read.end(model.Done, j.at)
	if op := read.op; e.Status == histories.OK {
		op.Found, op.Version, op.Bitmap = true, e.Version, e.Bitmap
		var ok bool
		if op.Data, ok = model.ContentOf(e.Data, read.object.id, op.Offset); !ok {
			op.Garbled = cloneRuns(e.Data)
		}
	}
	read.object.Learn(read.op)
}

// acknowledge takes in the success of a change, a stabilize or a rollback.
func (j *judge) acknowledge(c *call, id uint64) {
	switch c.kind {
	case histories.Stabilize:
		j.stats.Stabilizes++
		for _, entry := range c.entries {
			j.place(entry.Obj, &model.Op{Kind: c.kind, ID: id, Call: j.at, Seq: entry.Seq}).end(model.Done, j.at)
		}
		return
	case histories.Rollback:
		j.stats.Rollbacks++
		for _, rollback := range c.rollbacks {
			rollback.end(model.Done, j.at)
		}
		return
	case histories.Delete:
		j.stats.Deletes++
	default:
		j.stats.Writes++
	}
	j.changed = true
	c.end(model.Done, j.at)
	if !c.op.Sync {
		c.op.CoveredBy = j.timeline.coveringSync(j.at)
	}
}

func (p placed) end(outcome model.Outcome, at Position) {
	p.op.Outcome, p.op.End, p.op.LastSeq = outcome, at, p.object.lastSeq
}

// leaveUnsure ends a call that failed or was interrupted.
func (c *call) leaveUnsure(at Position) {
	for _, rollback := range c.rollbacks {
		rollback.end(model.Unsure, at)
	}
	if c.kind == histories.Read {
		c.end(model.NoEffect, at)
	} else if c.kind.IsChange() {
		c.end(model.Unsure, at)
		// No later change is invoked before the outage that interrupts one, so this
		// binds only a failed change.
		c.op.Limit = min(c.op.Limit, c.object.lastSeq)
	}
}

// interrupt ends the calls in flight, and returns them in order.
func (j *judge) interrupt(at Position) []call {
	calls := j.openCalls()
	for i := range calls {
		calls[i].leaveUnsure(at)
	}
	clear(j.open)
	return calls
}

func (j *judge) openCalls() []call {
	calls := make([]call, 0, len(j.open))
	for _, c := range j.open {
		calls = append(calls, c)
	}
	slices.SortFunc(calls, func(a, b call) int { return int(a.at) - int(b.at) })
	return calls
}

func (j *judge) outage(e *histories.Event) {
	switch e.Kind {
	case histories.Power:
		j.stats.PowerCuts++
	case histories.Kill:
		j.stats.Kills++
	case histories.Restart:
		j.stats.Restarts++
	}
	j.faulted, j.changed = false, false
	j.timeline.goDown(&outage{kind: e.Kind, at: j.at, detail: e.Detail})
	// Only the objects in use hear of the outage now. The others do when next used.
	for _, c := range j.interrupt(j.at) {
		if c.object != nil {
			j.catchUp(c.object)
		}
		for _, rollback := range c.rollbacks {
			j.catchUp(rollback.object)
		}
	}
}

// frontier returns the position before which an operation must have ended to be
// judged: far enough back, and before any sync that may yet turn out to cover it.
func (j *judge) frontier() Position {
	frontier := j.at - j.limits.lookahead
	for _, c := range j.open {
		if c.kind == histories.Sync {
			frontier = min(frontier, c.at)
		}
	}
	return frontier
}

// judgeBefore hands to the searches the oldest operations that ended before frontier.
func (j *judge) judgeBefore(frontier Position) {
	var busy []*object
	ripe := 0
	for _, p := range j.waiting {
		if p.op.Outcome == model.Open || p.op.End >= frontier {
			break
		}
		if p.object.Ripen() {
			busy = append(busy, p.object)
		}
		ripe++
	}
	clear(j.waiting[:ripe])
	j.waiting = j.waiting[ripe:]
	for _, o := range busy {
		o.Advance()
		j.takeUp(o)
	}
	if len(j.waiting) > j.limits.backlog {
		j.doubt(doubt{final: true, at: j.waiting[0].op.Call, reason: fmt.Sprintf(
			"an operation stayed in flight while more than %d others began, from event %d on: too many to hold",
			j.limits.backlog, j.waiting[0].op.Call)})
		j.waiting = nil
	}
}
