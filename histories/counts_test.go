package histories

import "testing"

func TestCounterMatchesAnswersWithOperations(t *testing.T) {
	var c Counter
	for i := range everyField {
		c.Observe(&everyField[i])
	}
	want := Counts{Events: 17, Faults: 1}
	want.Outages[Kill], want.Outages[Restart] = 1, 1
	for _, op := range []Op{Write, Delete, Sync, Stabilize, Rollback} {
		want.Ops[op].Invoked = 1
	}
	want.Ops[Put], want.Ops[Read] = OpCounts{Invoked: 1, Refused: 1}, OpCounts{Invoked: 2, OK: 1, NotFound: 1}
	if c.Counts != want || len(c.open) != 0 {
		t.Errorf("got %+v\nwant %+v", c, want)
	}
	if got := c.Of(Change, Barrier); got != (OpCounts{Invoked: 4, Refused: 1}) {
		t.Errorf("changes and syncs: %+v", got)
	}
}

func TestAFaultExcusesUntilTheNextOutage(t *testing.T) {
	var x Excuses
	for _, step := range []struct {
		Type
		want bool
	}{{Invoke, false}, {Fault, true}, {Complete, true}, {Abort, true}, {Outage, false}} {
		x.Observe(&Event{Type: step.Type})
		if x.CoverErrors() != step.want || x.CoverAbort(Died) != step.want || x.CoverAbort(NoStart) != step.want || x.CoverAbort(Hang) {
			t.Errorf("after %v: %+v", step.Type, x)
		}
	}
}

func TestEveryOpIsDescribed(t *testing.T) {
	for op := Op(1); op < opCount; op++ {
		spec := opSpecs[op]
		if spec.name == "" || spec.shape == 0 || opOfCode[spec.code] != op || spec.code >= completeCode && spec.code <= endCode {
			t.Errorf("op %d has no name, no shape, or another event's code: %+v", op, spec)
		}
	}
}
