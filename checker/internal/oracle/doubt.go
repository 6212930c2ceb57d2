package oracle

import (
	"maps"
	"slices"

	"github.com/powercut/powercut/histories"
)

// doubt says which marks count at a kill or a restart, after the device has failed a sync.
type doubt struct{ acked, recovered bool }

// doubts follows the doubt through a history. Its sets hold the ids of this life's calls.
type doubts struct {
	doubt
	changes map[uint64]bool // in flight (false) or failed (true)
	exposed map[uint64]bool // those of them at the last failed sync, as they are now
	vouches map[uint64]bool // the syncs that began with none of those in flight
}

func newDoubts() doubts {
	return doubts{changes: map[uint64]bool{}, exposed: map[uint64]bool{}, vouches: map[uint64]bool{}}
}

var dataSyncs = []histories.CallKind{
	histories.CallSync, histories.CallDatasync, histories.CallSyncRange, histories.CallSyncAll, histories.CallDiskSync,
}

func (d *doubts) observe(commit histories.Commit, e *histories.Event) {
	switch e.Type {
	case histories.Fault:
		if e.Failed != nil && slices.Contains(dataSyncs, e.Failed.Kind) {
			d.doubt, d.exposed, d.vouches = doubt{true, true}, maps.Clone(d.changes), map[uint64]bool{}
		}
	case histories.Invoke:
		if e.Op.IsChange() {
			d.changes[e.ID] = false
		} else if e.Op == histories.Sync && commit == histories.CommitSync && !slices.Contains(slices.Collect(maps.Values(d.exposed)), false) {
			d.vouches[e.ID] = true
		}
	case histories.Complete:
		for _, set := range []map[uint64]bool{d.changes, d.exposed} {
			if _, ok := set[e.ID]; ok && e.Status != histories.OK && e.Status != histories.Refused {
				set[e.ID] = true
			} else {
				delete(set, e.ID)
			}
		}
		if d.vouches[e.ID] && e.Status == histories.OK {
			d.doubt = doubt{recovered: len(d.exposed) > 0}
		}
		delete(d.vouches, e.ID)
	case histories.Outage:
		before := d.doubt
		if *d = newDoubts(); e.Kind != histories.Power {
			d.doubt = before
		}
	case histories.Abort, histories.End, histories.Unmodelled,
		histories.Began, histories.Called, histories.Printed, histories.Exited, histories.Held, histories.State, histories.Coverage:
	}
}
