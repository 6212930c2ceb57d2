package checker

import (
	"fmt"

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
	prepare func(*object)

	header   histories.Header
	env      search.Env
	timeline timeline
	objects  map[uint64]*object
	open     calls
	behind   []laggard

	at         Position
	faulted    bool // the device has reported an error since the last outage
	changed    bool // a change has been acknowledged since the last outage
	lastOutage Position
	excusedAt  Position // the last abort that a fault excused
	ended      bool
	answered   bool
	stats      Stats
	findings   []*finding
}

// object is the judge's account of one object.
type object struct {
	search.Object
	id      uint64
	lastSeq uint64
	puts    model.OddPuts
	// firstAck is the first acknowledgement of a change since some outage. It is Never once
	// a rollback has been invoked, which can uncover what that change hid.
	firstAck Position
	uptime   *uptime // the last one that the search has been told of
	behind   bool    // it is among the laggards
	reported bool    // its failure is among the findings
}

// laggard is an object with queued operations, none of them from before since.
type laggard struct {
	*object
	since Position
}

func newJudge(opts Options, limits limits) *judge {
	return &judge{
		opts: opts, limits: limits, timeline: newTimeline(),
		objects: map[uint64]*object{},
	}
}

// read judges all of src. An error means that the history is unreadable.
func (j *judge) read(src histories.Source) error {
	j.begin(src.Header())
	var malformed error
	err := eachEvent(src, func(_ Position, e *histories.Event) bool {
		malformed = j.next(e)
		return malformed == nil
	})
	if err != nil {
		return err
	}
	if malformed != nil {
		return malformed
	}
	j.timeline.stopSyncs()
	j.env.Horizon = model.Never
	for _, c := range j.open.interrupt(j.at + 1) {
		j.wake(c)
	}
	j.judgeBefore(model.Never)
	return nil
}

func (j *judge) begin(header histories.Header) {
	j.header, j.env = header, search.Env{Rules: model.NewRules(header, j.opts.Floors), Limits: j.limits.Limits}
}

// next takes in an event, and now and then judges what has fallen far enough behind.
func (j *judge) next(e *histories.Event) error {
	j.at++
	malformed := j.observe(e)
	if j.at%j.limits.batch == 0 && j.at > j.limits.lookahead {
		j.env.Horizon = j.at
		j.judgeBefore(j.frontier())
		if j.env.Queued > j.limits.backlog {
			j.abandonStuck()
		}
	}
	return malformed
}

func (j *judge) observe(e *histories.Event) error {
	switch e.Type {
	case histories.Invoke:
		j.invoke(e)
	case histories.Complete:
		c := j.open.remove(e.ID)
		if c == nil {
			return fmt.Errorf("event %d: completion of id %d, which has no open invocation", j.at, e.ID)
		}
		j.complete(c, e)
		j.wake(c)
	case histories.Outage:
		j.outage(e)
	case histories.Fault:
		j.faulted = true
		j.stats.Faults++
	case histories.Abort:
		if excused := j.faulted && (e.Reason == histories.Died || e.Reason == histories.NoStart); !excused {
			j.report(j.at, func() *finding { return j.explainAbort(e) })
		} else {
			j.excusedAt = j.at
		}
	case histories.End:
		j.ended = true
	}
	return nil
}

func (j *judge) invoke(e *histories.Event) {
	c := j.open.add(e.ID, e.Op, j.at)
	switch e.Op {
	case histories.Sync:
		j.timeline.beginSync()
	case histories.Stabilize:
		c.entries = append(c.entries, e.Entries...)
	case histories.Rollback:
		for _, entry := range e.Entries {
			p := j.place(entry.Obj, &model.Op{Kind: e.Op, ID: e.ID, Call: j.at, Seq: entry.Seq})
			c.named, p.object.firstAck = append(c.named, p), model.Never
		}
	default:
		op := j.env.NewOp(e.Op)
		*op = model.Op{
			Data: op.Data[:0],
			Kind: e.Op, ID: e.ID, Call: j.at, Seq: e.Seq, Limit: model.Never,
			Offset: e.Offset, Length: e.Length, Version: e.Version, Bitmap: e.Bitmap,
			Sync: e.Sync || j.header.Commit == histories.CommitImmediate,
		}
		if e.Version != 0 {
			op.Limit = e.Seq
		}
		c.placed = j.place(e.Obj, op)
		if e.Op.IsChange() {
			c.object.lastSeq, op.Since = e.Seq, j.lastOutage
			c.object.puts.Note(e)
		}
	}
}

// place queues an operation on its object, after the outages that the object has missed.
func (j *judge) place(obj uint64, op *model.Op) placed {
	o := j.objects[obj]
	if o == nil {
		o = &object{id: obj, uptime: j.timeline.now}
		o.Start(&j.env)
		j.objects[obj] = o
		if j.prepare != nil {
			j.prepare(o)
		}
	}
	j.catchUp(o)
	o.Add(op)
	return placed{o, op}
}

func (j *judge) catchUp(o *object) {
	if o.uptime == j.timeline.now {
		return
	}
	if !o.SkipOutages(o.uptime.end.At, j.timeline.gravestSince(o.uptime)) {
		for _, op := range j.timeline.outagesSince(o.uptime) {
			o.Add(op)
		}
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
		} else if !j.faulted {
			j.stats.FailedSyncs++
		}
	case c.kind == histories.Read && (ok || e.Status == histories.NotFound):
		j.answer(c.placed, e)
	case c.kind.IsChange() && e.Status == histories.Refused:
		j.stats.Refused++
		c.end(model.NoEffect, j.at)
	case ok:
		j.acknowledge(c)
	default:
		c.leaveIndeterminate(j.at)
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
		if ack := read.object.firstAck; j.lastOutage < ack && ack < op.Call {
			op.Since = j.lastOutage
		}
		if !op.SetData(e.Data, read.object.id, read.object.puts) {
			op.Garbled = cloneRuns(e.Data)
		}
	}
	read.object.LookAhead(read.op)
}

// acknowledge takes in the success of a change, a stabilize or a rollback.
func (j *judge) acknowledge(c *call) {
	switch c.kind {
	case histories.Stabilize:
		j.stats.Stabilizes++
		for _, entry := range c.entries {
			p := j.place(entry.Obj, &model.Op{Kind: c.kind, ID: c.id, Call: j.at, Seq: entry.Seq})
			p.end(model.Done, j.at)
			c.named = append(c.named, p)
		}
		return
	case histories.Rollback:
		j.stats.Rollbacks++
		for _, rollback := range c.named {
			rollback.end(model.Done, j.at)
		}
		return
	case histories.Delete:
		j.stats.Deletes++
	default:
		j.stats.Writes++
	}
	if j.changed = true; c.object.firstAck <= j.lastOutage {
		c.object.firstAck = j.at
	}
	c.end(model.Done, j.at)
	if !c.op.Sync {
		c.op.CoveredBy = j.timeline.coveringSync(j.at)
	}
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
	j.faulted, j.changed, j.lastOutage = false, false, j.at
	j.timeline.goDown(&outage{Outage: model.Outage{Kind: e.Kind, At: j.at, Detail: e.Detail}})
	// Only the objects in use hear of the outage now. The others do when next used.
	for _, c := range j.open.interrupt(j.at) {
		j.wake(c)
	}
}

// wake lets the searches go on that a call has held up until now.
func (j *judge) wake(c *call) {
	wake := func(o *object) {
		j.catchUp(o)
		j.advance(o, 0)
	}
	if c.object != nil {
		wake(c.object)
	}
	for _, p := range c.named {
		wake(p.object)
	}
}

// frontier returns the position before which an operation must have ended to be
// judged: far enough back, and before any sync that may yet turn out to cover it.
func (j *judge) frontier() Position {
	frontier := j.at - j.limits.lookahead
	for _, c := range j.open.list {
		if c.kind == histories.Sync {
			frontier = min(frontier, c.at)
		}
	}
	return frontier
}

// advance lets an object's search go as far as it can, and notes if it stays behind.
func (j *judge) advance(o *object, frontier Position) {
	o.Advance(frontier)
	j.takeUp(o)
	if since := o.Waiting(); since != model.Never && !o.behind {
		o.behind, j.behind = true, append(j.behind, laggard{o, since})
	}
}

// judgeBefore judges the operations that ended before frontier.
func (j *judge) judgeBefore(frontier Position) {
	behind := j.behind
	j.behind = make([]laggard, 0, len(behind))
	for _, l := range behind {
		if l.since >= frontier {
			j.behind = append(j.behind, l)
			continue
		}
		l.behind = false
		j.advance(l.object, frontier)
	}
}

// abandonStuck gives up on the objects that wait for an operation which stays in flight.
func (j *judge) abandonStuck() {
	for _, l := range j.behind {
		if l.Waiting() < j.at-j.limits.lookahead {
			l.Abandon()
		}
	}
}
