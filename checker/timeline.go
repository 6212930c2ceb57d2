package checker

import (
	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// timeline follows the syncs and outages, which concern every object, without
// visiting any: changes and objects point at what they wait for.
type timeline struct {
	now        *uptime
	lastOutage Position
	powerCuts  uint64
	lastPower  *outage
	// nextSync is the first successful sync after the outages since the last one.
	nextSync *syncPoint
	// unsynced is the groups of acknowledged changes that no sync has covered yet,
	// oldest first. A group ends where a sync begins.
	unsynced  []group
	groupOpen bool
}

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

	powerCuts uint64 // up to and with this one
	nextSync  *syncPoint
}

// syncPoint is a successful sync, and the number of power cuts before it.
type syncPoint struct {
	model.Moment
	powerCuts uint64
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
	if t.now.firstSync.Awaited {
		*t.now.firstSync = came
	}
	if t.nextSync != nil {
		*t.nextSync, t.nextSync = syncPoint{came, t.powerCuts}, nil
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
	if o.Kind == histories.Power {
		t.powerCuts++
		t.lastPower = o
	}
	if t.nextSync == nil {
		t.nextSync = &syncPoint{Moment: *model.NewMoment()}
	}
	o.powerCuts, o.nextSync = t.powerCuts, t.nextSync
	t.now.end = o
	t.now = &uptime{start: o, firstSync: model.NewMoment()}
}

// worstSince returns the first outage since an uptime, or a power cut if there is one.
func (t *timeline) worstSince(then *uptime) *model.Outage {
	if first := then.end; first.Kind == histories.Power || first.powerCuts == t.powerCuts {
		return &first.Outage
	}
	return &t.lastPower.Outage
}

// outagesSince returns at most three outages that do to an idle object what all
// those since the end of an uptime did. After the first, the current version is the
// recovered one: a kill or a restart leaves it, a second power cut in a row adds
// nothing, and only the first sync moves a mark.
func (t *timeline) outagesSince(then *uptime) []*model.Op {
	first, last := then.end, t.now.start
	if then.missedUpTo == last.At {
		return then.missed
	}
	ops := then.missed[:0]
	ops = append(ops, first.actingAt(first.At))
	sync, powerCuts := t.now.firstSync, t.powerCuts
	if first.nextSync.At < last.At {
		sync, powerCuts = &first.nextSync.Moment, first.nextSync.powerCuts
	}
	if powerCuts > first.powerCuts && first.Kind != histories.Power {
		ops = append(ops, t.lastPower.actingAt(first.At))
	}
	ops[len(ops)-1].Outage.NextSync = sync
	if t.powerCuts > powerCuts {
		ops = append(ops, t.lastPower.actingAt(last.At))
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
