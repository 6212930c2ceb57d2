package model

import (
	"cmp"

	"github.com/powercut/powercut/histories"
)

// Rules is the model under one store's promises.
type Rules struct {
	header histories.Header
	floors [histories.Restart + 1]histories.Mark
	// needsAcked is set if some floor is the acked mark. Otherwise that mark stays
	// put, so that states which differ only in it are one.
	needsAcked bool
}

// NewRules returns the rules of a header, with the floors that override sets.
func NewRules(header histories.Header, override histories.Floors) *Rules {
	r := &Rules{header: header}
	r.floors[histories.Power] = cmp.Or(override.Power, header.Floors.Power, histories.Durable)
	r.floors[histories.Kill] = cmp.Or(override.Kill, header.Floors.Kill, histories.Synced)
	r.floors[histories.Restart] = cmp.Or(override.Restart, header.Floors.Restart, histories.Synced)
	for _, mark := range r.floors {
		r.needsAcked = r.needsAcked || mark == histories.Acked
	}
	return r
}

// Header returns the header that the rules were made from.
func (r *Rules) Header() *histories.Header { return &r.header }

// FloorMark returns the mark below which an outage of this kind takes nothing.
func (r *Rules) FloorMark(kind histories.OutageKind) histories.Mark { return r.floors[kind] }

// Step makes an operation take effect, and reports whether it can.
func (r *Rules) Step(s State, op *Op) (State, bool) {
	s.Now = max(s.Now, op.Call)
	switch op.Kind {
	case histories.Read:
		return s, s.Current().Answers(op)
	case histories.Stabilize:
		return stabilize(s, op), true
	case histories.Rollback:
		return rollback(r.Settle(s, s.Now), op)
	default:
		return r.change(s, op)
	}
}

func (r *Rules) change(s State, op *Op) (State, bool) {
	base := s.Current()
	if base.Highest > op.Limit {
		return s, false
	}
	next := &Version{Change: op, Highest: max(base.Highest, op.Seq)}
	switch {
	case op.Kind == histories.Delete:
		next.Idle = base.Absent()
	case op.Kind == histories.Put:
		next.Data = Content{{End: op.Length, Seq: op.Seq, Version: op.Version}}
	case base.Absent():
		next.Data, next.Creates = Content{{End: r.header.ObjectSize}}.overlay(op), true
	default:
		next.Data = base.Data.overlay(op)
	}
	chain := make([]*Version, len(s.Chain)+1)
	chain[copy(chain, s.Chain)] = next
	s.Chain = chain
	return s, true
}

func stabilize(s State, op *Op) State {
	if i := s.Find(op.Seq); i >= 0 && !s.Chain[i].Idle {
		return s.makeDurable(int32(i), op.End)
	}
	return s
}

func rollback(s State, op *Op) (State, bool) {
	i := s.Find(op.Seq)
	if i < 0 {
		return s, false
	}
	return s.cutAfter(int32(i)), true
}

// Settle moves the marks for every acknowledgement and sync that completed
// before t. It may run ahead of the other operations, but not past a rollback.
func (r *Rules) Settle(s State, t Position) State {
	var syncedAt Position
	if at := s.nextSync.Position(); at < t && s.Recovered > s.Synced && r.header.Commit == histories.CommitSync {
		s.Synced, syncedAt = s.Recovered, at
	}
	top := int32(len(s.Chain)) - 1
	for i := top; i > s.Synced; i-- {
		if v := s.Chain[i]; v.Acknowledged() && v.Change.SyncedAt() < t {
			s.Synced, syncedAt = i, v.Change.SyncedAt()
		}
	}
	for i := top; r.needsAcked && i > s.Acked; i-- {
		if v := s.Chain[i]; v.Acknowledged() && v.Change.End < t {
			s.Acked = i
		}
	}
	for i := s.Synced; syncedAt != 0 && i > 0; i-- {
		if v := s.Chain[i]; v.Deleted() || !v.Idle && r.header.Writes == histories.Instant {
			return s.makeDurable(i, syncedAt)
		}
	}
	return s
}

// Floor returns the state at an outage, and the index of the oldest version that
// may survive it.
func (r *Rules) Floor(s State, outage *Op) (State, int) {
	s = r.Settle(s, outage.Call)
	var floor int32
	switch r.floors[outage.Outage.Kind] {
	case histories.Synced:
		floor = s.Synced
	case histories.Acked:
		floor = s.Acked
	}
	if outage.Outage.Kind != histories.Power {
		floor = max(floor, s.Recovered)
	}
	return s, int(floor)
}

// Survive returns the state after an outage that left the version at index i of
// the state that [Rules.Floor] returned.
func (s State) Survive(outage *Op, i int) State {
	s = s.cutAfter(int32(i))
	s.Recovered, s.nextSync = int32(i), outage.Outage.NextSync
	return s
}
