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

// Depth returns the depth of an outage. No doubt lets one take what is synced, or what
// a power cut could not.
func (r *Rules) Depth(kind histories.OutageKind, doubt Doubt) Depth {
	switch {
	case kind == histories.Power:
		return ToPowerFloor
	case !doubt.Recovered:
		return ToRecovered
	case r.floors[histories.Power] == histories.Acked, r.floors[kind] == histories.Acked && !doubt.Acked:
		return ToAcked
	}
	return ToSynced
}

// FloorMark returns the mark below which an outage takes nothing.
func (r *Rules) FloorMark(outage *Outage) histories.Mark {
	if mark := r.floors[outage.Kind]; mark != histories.Acked || outage.Depth != ToSynced {
		return mark
	}
	return histories.Synced
}

// Step makes an operation take effect, and reports whether it can. If it cannot,
// the current version stays the same.
func (r *Rules) Step(s *State, op *Op) bool {
	s.Now = max(s.Now, op.Call)
	switch op.Kind {
	case histories.Read:
		return s.Current().Answers(op)
	case histories.Stabilize:
		if i := s.Find(op.Seq); i >= 0 && !s.Chain[i].Idle {
			s.makeDurable(int32(i), op.End)
		}
		return true
	case histories.Rollback:
		r.Settle(s, s.Now)
		i := s.Find(op.Seq)
		if i >= 0 {
			s.cutAfter(int32(i))
		}
		return i >= 0
	case histories.Write, histories.Put, histories.Delete:
		return r.change(s, op)
	case histories.Sync: // it reaches an object as the CoveredBy of its changes
	}
	return false
}

func (r *Rules) change(s *State, op *Op) bool {
	base := s.Current()
	if base.Highest > op.Limit {
		return false
	}
	next := &Version{Change: op, Highest: max(base.Highest, op.Seq)}
	switch {
	case op.Kind == histories.Delete:
		next.Idle = base.Absent()
	case op.Kind == histories.Put && op.Length == 0:
	case op.Kind == histories.Put:
		next.value[0] = Extent{End: op.Length, Seq: op.Seq, Version: op.Version}
		next.Data = next.value[:]
	case base.Absent():
		next.Data, next.Creates = Content{{End: r.header.ObjectSize}}.overlay(op), true
	default:
		next.Data = base.Data.overlay(op)
	}
	chain := make([]*Version, len(s.Chain)+1)
	chain[copy(chain, s.Chain)] = next
	s.Chain = chain
	return true
}

// Settle moves the marks for every acknowledgement and sync that completed
// before t. It may run ahead of the other operations, but not past a rollback.
func (r *Rules) Settle(s *State, t Position) {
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
			s.makeDurable(i, syncedAt)
			return
		}
	}
}

// Promised returns the index of the mark below which an outage takes nothing.
func (r *Rules) Promised(s *State, outage *Outage) int32 { return s.marked(r.FloorMark(outage)) }

func (s *State) marked(mark histories.Mark) int32 {
	switch mark {
	case histories.Synced:
		return s.Synced
	case histories.Acked:
		return s.Acked
	case histories.Durable: // the chain begins there
	}
	return 0
}

// Floor settles a state up to an outage, and returns the index of the oldest version
// that may survive it.
func (r *Rules) Floor(s *State, outage *Op) int {
	r.Settle(s, outage.Call)
	recovered := s.Recovered
	switch outage.Outage.Depth {
	case ToRecovered:
	case ToAcked:
		recovered = min(recovered, max(s.Synced, s.Acked))
	case ToSynced:
		recovered = min(recovered, s.Synced)
	case ToPowerFloor:
		recovered = 0
	}
	return int(max(r.Promised(s, outage.Outage), recovered))
}

// Survive returns the state after an outage that left the version at index i, which
// is at or above its [Rules.Floor].
func (s *State) Survive(outage *Op, i int) State {
	after := *s
	after.cutAfter(int32(i))
	after.Recovered, after.nextSync = int32(i), outage.Outage.NextSync
	return after
}
