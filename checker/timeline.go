package checker

import (
	"cmp"

	"github.com/powercut/powercut/checker/internal/model"
)

// timeline follows the syncs and outages, which concern every object, without
// visiting any: changes and objects point at what they wait for.
type timeline struct {
	now        *uptime
	lastOutage Position
	tally      tally
	last       [model.ToPowerFloor + 1]*outage // of each depth
	// nextSync is the first sync that covers what the outages since the last one left.
	nextSync *syncPoint
	// unsynced is the groups of acknowledged changes that no sync has covered yet,
	// oldest first. A group ends where a sync begins.
	unsynced  []group
	groupOpen bool
}

// tally counts outages by their depth.
type tally [model.ToPowerFloor + 1]uint64

// uptime is the stretch between two outages. It does not point at the next one,
// so an idle object keeps no list of them alive.
type uptime struct {
	start, end *outage
	firstSync  *model.Moment
	// missed is what outagesSince returned for it during the uptime that began at missedUpTo.
	missed     []*model.Op
	missedUpTo Position
}

type outage struct {
	model.Outage

	tally    tally // up to and with this one
	nextSync *syncPoint
}

// syncPoint is a successful sync, and the outages before it.
type syncPoint struct {
	model.Moment
	tally tally
}

// group is the changes that were acknowledged between the starts of two syncs.
type group struct {
	firstAck  Position
	coveredBy *model.Moment
}

func newTimeline() timeline { return timeline{now: &uptime{firstSync: model.NewMoment()}} }

// coveringSync returns the sync that will cover a change acknowledged at the given position.
func (t *timeline) coveringSync(at Position) *model.Moment {
	if !t.groupOpen {
		t.unsynced, t.groupOpen = append(t.unsynced, group{at, model.NewMoment()}), true
	}
	return t.unsynced[len(t.unsynced)-1].coveredBy
}

func (t *timeline) beginSync() { t.groupOpen = false }

func (t *timeline) completeSync(began, at Position) {
	came := model.Moment{At: at}
	for len(t.unsynced) > 0 && t.unsynced[0].firstAck < began {
		*t.unsynced[0].coveredBy = came
		t.unsynced = t.unsynced[1:]
	}
}

// coverRecovered takes in a successful sync of a store with sync commit.
func (t *timeline) coverRecovered(at Position) {
	came := model.Moment{At: at}
	if t.now.firstSync.Awaited {
		*t.now.firstSync = came
	}
	if t.nextSync != nil {
		*t.nextSync, t.nextSync = syncPoint{came, t.tally}, nil
	}
}

// stopSyncs says that what is unsynced now stays so.
func (t *timeline) stopSyncs() {
	for _, g := range t.unsynced {
		g.coveredBy.Awaited = false
	}
	t.unsynced, t.groupOpen = nil, false
}

func (t *timeline) addOutage(event model.Outage) {
	o := &outage{Outage: event}
	t.lastOutage = o.At
	t.stopSyncs()
	t.tally[o.Depth]++
	t.last[o.Depth] = o
	if t.nextSync == nil {
		t.nextSync = &syncPoint{Moment: *model.NewMoment()}
	}
	o.tally, o.nextSync = t.tally, t.nextSync
	t.now.end = o
	t.now = &uptime{start: o, firstSync: model.NewMoment()}
}

// deepest returns the last of the deepest outages between two tallies, or one like it, if
// that is deeper than depth. Otherwise it returns nil.
func (t *timeline) deepest(from, to *tally, depth model.Depth) *outage {
	for d := model.ToPowerFloor; d > depth; d-- {
		if to[d] > from[d] {
			return t.last[d]
		}
	}
	return nil
}

// worstSince returns the first outage since an uptime, or a deeper one if there is one.
func (t *timeline) worstSince(then *uptime) *model.Outage {
	first := then.end
	return &cmp.Or(t.deepest(&first.tally, &t.tally, first.Depth), first).Outage
}

// outagesSince returns at most three outages that do to an idle object what all
// those since the end of an uptime did. After the first, the current version is the
// recovered one: an outage adds nothing to one that was as deep, only the first sync
// moves a mark, and after that only a power cut can take anything.
func (t *timeline) outagesSince(then *uptime) []*model.Op {
	first, last := then.end, t.now.start
	if then.missedUpTo == last.At {
		return then.missed
	}
	ops := then.missed[:0]
	ops = append(ops, first.actingAt(first.At))
	sync, beforeSync := t.now.firstSync, &t.tally
	if first.nextSync.At < last.At {
		sync, beforeSync = &first.nextSync.Moment, &first.nextSync.tally
	}
	if deeper := t.deepest(&first.tally, beforeSync, first.Depth); deeper != nil {
		ops = append(ops, deeper.actingAt(first.At))
	}
	ops[len(ops)-1].Outage.NextSync = sync
	if power := t.deepest(beforeSync, &t.tally, model.ToSynced); power != nil {
		ops = append(ops, power.actingAt(last.At))
	}
	then.missed, then.missedUpTo = ops, last.At
	return ops
}

// actingAt returns the outage as an operation at the given position.
func (o *outage) actingAt(at Position) *model.Op {
	// One allocation for both: every object in use needs one at every outage.
	both := &struct {
		op     model.Op
		outage model.Outage
	}{model.Op{Outcome: model.Done, Call: at, End: at}, o.Outage}
	both.op.Outage = &both.outage
	return &both.op
}
