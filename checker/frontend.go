package checker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// storeModel judges a store's answers. A [frontEnd] feeds it in the order of the history,
// and it reads the position, the syncs and the outages from that.
type storeModel interface {
	// invoke begins a call. The event is valid until it returns.
	invoke(c *call, e *histories.Event)
	// complete ends a call with its answer.
	complete(c *call, outcome model.Outcome, e *histories.Event)
	// interrupt ends the calls that an outage cut off, or that the history left open.
	interrupt(calls []*call, at Position)
	// judgeBefore judges the calls that ended before frontier: enough of what follows
	// them has been read. The last frontier is [model.Never].
	judgeBefore(frontier Position)
}

// frontEnd reads a history for any model. It pairs invocations with completions, follows
// the syncs and outages, and itself judges the errors and aborts.
type frontEnd struct {
	model  storeModel
	limits limits
	header histories.Header
	rules  *model.Rules

	at       Position // of the last event
	open     calls
	timeline timeline
	excuses  histories.Excuses
	doubt    doubt
	// changed is set if a change has been acknowledged since the last outage.
	changed   bool
	excusedAt Position // the last abort that a fault excused
	ended     bool
	// unmodelled is the first call that the device could not model, if its Position is not 0.
	unmodelled explain.Step

	counts      histories.Counts
	failedSyncs uint64 // that no fault excused
	violations  []Violation
}

// next takes in an event, and now and then has the model judge what is far enough behind.
func (f *frontEnd) next(e *histories.Event) error {
	f.at++
	f.excuses.Observe(e)
	var answered histories.Op
	switch e.Type {
	case histories.Invoke:
		if e.Op.Shape() == 0 {
			return fmt.Errorf("event %d: unknown %s", f.at, e.Op)
		}
		f.invoke(e)
	case histories.Complete:
		c := f.open.remove(e.ID)
		if c == nil {
			return fmt.Errorf("event %d: completion of id %d, which has no open invocation", f.at, e.ID)
		}
		answered = c.op
		f.complete(c, e)
	case histories.Outage:
		f.changed = false
		f.timeline.addOutage(model.Outage{
			Kind: e.Kind, Depth: f.rules.Depth(e.Kind, f.doubt.Doubt),
			At: f.at, FailedSync: f.doubt.FailedSync, Event: explain.KeepAccount(e),
		})
		f.doubt.outage(e.Kind)
		f.model.interrupt(f.open.removeAll(), f.at)
	case histories.Abort:
		if f.excuses.CoverAbort(e.Reason) {
			f.excusedAt = f.at
		} else {
			f.report(f.at, func() Violation { return f.incident(e).Abort() })
		}
	case histories.Began, histories.Called, histories.Printed, histories.Exited, histories.Held, histories.State, histories.Coverage: // see judge.next
	case histories.End:
		f.ended = true
	case histories.Unmodelled:
		if f.unmodelled.Position == 0 {
			f.unmodelled = explain.Unmodelled(e, f.at)
		}
	case histories.Fault:
		if e.Failed != nil && e.Failed.Kind.SyncsData() {
			f.doubt.syncFailed(f.at)
		}
	}
	f.counts.Add(e, answered)
	if f.at%f.limits.batch == 0 && f.at > f.limits.lookahead {
		f.model.judgeBefore(f.frontier())
	}
	return nil
}

// finish has the model judge all that is left when the history stops.
func (f *frontEnd) finish() {
	f.timeline.stopSyncs()
	f.model.interrupt(f.open.removeAll(), f.at+1)
	f.model.judgeBefore(model.Never)
}

func (f *frontEnd) invoke(e *histories.Event) {
	c := f.open.add(e.ID, e.Op, f.at)
	switch e.Op.Shape() {
	case histories.Change, histories.Query:
		c.obj, c.hasObj = e.Obj, true
	case histories.Settlement:
		if c.hasObj = len(e.Entries) == 1; c.hasObj {
			c.obj = e.Entries[0].Obj
		}
	case histories.Barrier:
		c.hasObj = false
		f.timeline.beginSync()
	}
	f.model.invoke(c, e)
}

// complete decides what an answer says of its call. Any status that the call's shape
// gives no meaning is an error, after which the call may or may not have taken effect.
func (f *frontEnd) complete(c *call, e *histories.Event) {
	outcome, shape := model.Indeterminate, c.op.Shape()
	if e.Status == histories.OK {
		outcome = model.Done
	}
	switch shape {
	case histories.Change:
		if outcome == model.Done {
			f.changed = true
		} else if e.Status == histories.Refused {
			outcome = model.NoEffect
		}
		f.doubt.changeEnded(c, outcome, f.at)
	case histories.Query:
		if e.Status == histories.NotFound {
			outcome = model.Done
		}
	case histories.Barrier:
		if outcome == model.Done {
			f.completeSync(c)
		}
	case histories.Settlement:
	}
	if outcome == model.Indeterminate && !f.excuses.CoverErrors() {
		if shape == histories.Barrier {
			f.failedSyncs++ // it promises nothing, and so breaks no rule
		} else {
			f.report(f.at, func() Violation { return f.incident(e).FailedCall(c.op, c.obj, c.hasObj) })
		}
	}
	f.model.complete(c, outcome, e)
}

// completeSync takes in a successful sync. Under immediate commit a store may do nothing for one.
func (f *frontEnd) completeSync(c *call) {
	f.timeline.completeSync(c.at, f.at)
	if f.header.Commit == histories.CommitSync {
		f.timeline.coverRecovered(f.at)
		f.doubt.synced(c, f.open.list)
	}
}

// frontier returns the position before which a call must have ended to be judged: far
// enough back, and before any sync that may yet turn out to cover it.
func (f *frontEnd) frontier() Position {
	frontier := f.at - f.limits.lookahead
	for _, c := range f.open.list {
		if c.op.Shape() == histories.Barrier {
			frontier = min(frontier, c.at)
		}
	}
	return frontier
}

// incident describes the current event, which is an error or an abort. The last outage
// gets the blame if the store has acknowledged no change since.
func (f *frontEnd) incident(e *histories.Event) explain.Incident {
	incident := explain.Incident{Event: e, At: f.at}
	if last := f.timeline.now.start; last != nil && !f.changed {
		incident.After = &last.Outage
	}
	return incident
}

// proven returns the violations that came before any call which the device could not model.
// A later one may be the device's fault.
func (f *frontEnd) proven() []Violation {
	if at := f.unmodelled.Position; at != 0 {
		return f.violations[:f.violationsUpTo(at)]
	}
	return f.violations
}

// violationsUpTo counts the violations at or before a position.
func (f *frontEnd) violationsUpTo(at Position) int {
	n, _ := slices.BinarySearchFunc(f.violations, at+1, func(v Violation, at Position) int { return cmp.Compare(v.Position, at) })
	return n
}

// report keeps a violation if it is among the first. Only then is it explained.
func (f *frontEnd) report(at Position, explained func() Violation) {
	if i := f.violationsUpTo(at); i < MaxViolations {
		f.violations = slices.Insert(f.violations, i, explained())
		f.violations = f.violations[:min(len(f.violations), MaxViolations)]
	}
}
