package checker

import (
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// doubt follows what a failed sync of the device has put in doubt.
//
// Such a sync can leave bytes that are readable and will never be written, and any later
// kill or restart may evict them. That takes what was unsynced at the failure, and what was
// built on it since: a log ends at its hole. So the doubt is about the whole store. It lasts
// until the store has vouched for all that was unsynced, or a power cut has emptied the caches.
type doubt struct {
	model.Doubt
	// quietAt is the failure, or the last answer to a change that was in flight at it. A
	// sync that began earlier does not cover them all.
	quietAt Position
	// firstFailed is the invocation of the first change that failed since the last outage, or 0.
	firstFailed Position
}

func (d *doubt) syncFailed(at Position) {
	d.Doubt, d.quietAt = model.Doubt{FailedSync: at, Acked: true, Recovered: true}, at
}

func (d *doubt) changeEnded(c *call, outcome model.Outcome, at Position) {
	if c.at < d.FailedSync {
		d.quietAt = at
	}
	if outcome == model.Indeterminate && (d.firstFailed == 0 || c.at < d.firstFailed) {
		d.firstFailed = c.at
	}
}

// synced takes in a successful sync of a store with sync commit.
func (d *doubt) synced(sync *call, open []*call) {
	fromBefore := func(c *call) bool { return c.op.IsChange() && c.at < d.FailedSync }
	if d.Recovered && sync.at > d.quietAt && !slices.ContainsFunc(open, fromBefore) {
		// No sync covers a change that failed, until an outage has made it the recovered version.
		d.Acked, d.Recovered = false, d.firstFailed != 0 && d.firstFailed < d.FailedSync
	}
}

func (d *doubt) outage(kind histories.OutageKind) {
	if d.firstFailed = 0; kind == histories.Power {
		*d = doubt{}
	}
}
