package checker

import (
	"strings"
	"testing"

	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/checker/internal/oracle"
	"github.com/powercut/powercut/histories"
)

// tell writes a story about object 0, which ends in a read that finds nothing. The steps are:
//
//	put, other, sync   succeed; other is a put of object 1
//	put( sync(         begin
//	put) sync) put!    end the last that began, in success or in an error
//	seen               a read returns the last put
//	fails:KIND         the device fails a call
//	immediate, two-phase, KIND=MARK, and the kinds of outage
func tell(t *testing.T, story string) history {
	s, begun := newScript(), map[string]uint64{}
	ops := map[string]histories.Op{"put": histories.Put, "sync": histories.Sync}
	var last uint64
	for step := range strings.FieldsSeq(story) {
		var outage histories.OutageKind
		var call histories.CallKind
		switch name := strings.TrimRight(step, "()!"); {
		case ops[name] != 0:
			if step == name || step == name+"(" {
				begun[name] = s.begin(ops[name], 0)
				if name == "put" {
					last = s.lastSeq
				}
			}
			if step == name+"!" {
				s.finish(begun[name], "EIO")
			} else if step != name+"(" {
				s.finish(begun[name], histories.OK)
			}
		case step == "other":
			s.do(histories.Put, 1)
		case step == "seen":
			s.read(0, last)
		case step == "fails":
			s.add(histories.Event{Type: histories.Fault, Detail: "EIO on fsync"})
		case call.UnmarshalText([]byte(strings.TrimPrefix(step, "fails:"))) == nil:
			s.add(histories.Event{Type: histories.Fault, Failed: &histories.FailedCall{Call: histories.Call{Kind: call}, Error: "EIO"}})
		case outage.UnmarshalText([]byte(step)) == nil:
			s.outage(outage, "")
		case s.header.Commit.UnmarshalText([]byte(step)) == nil, s.header.Writes.UnmarshalText([]byte(step)) == nil:
		case s.header.Floors.Set(step) != nil:
			t.Fatalf("unknown step %q", step)
		}
	}
	s.read(0, 0)
	return s.end()
}

func TestWhatAFailedSyncLetsAKillTake(t *testing.T) {
	const may, mayNot = true, false
	for story, mayLose := range map[string]bool{
		// Which faults count.
		"kill=acked put fails:sync kill":            may,
		"kill=acked put fails:datasync kill":        may,
		"kill=acked put fails:sync-range kill":      may,
		"kill=acked put fails:sync-all kill":        may,
		"restart=acked put fails:disk-sync restart": may,
		"kill=acked put fails:syncdir kill":         mayNot,
		"kill=acked put fails:write kill":           mayNot,
		"kill=acked put fails kill":                 mayNot,

		// What was unsynced may go at any later kill.
		"put fails:sync kill seen restart seen kill":            may,
		"put fails:sync kill seen other kill":                   may,
		"put kill seen fails:sync kill":                         may,
		"put power seen fails:sync kill":                        may,
		"put kill kill fails:sync kill sync kill":               may,
		"immediate put( fails:sync put! kill seen sync kill":    may,
		"immediate put( kill seen sync kill fails:sync restart": may,

		// So may what came after it.
		"kill=acked other fails:sync put kill":       may,
		"kill=acked other fails:sync kill put kill":  may,
		"other fails:sync kill put kill seen kill":   may,
		"kill=acked sync( fails:sync sync) put kill": may,

		// Never what is synced, or safe from a power cut.
		"put sync fails:sync kill":                  mayNot,
		"two-phase put sync fails:sync kill":        mayNot,
		"put sync( fails:sync sync) kill":           mayNot,
		"put fails:sync sync kill":                  mayNot,
		"put fails:sync kill seen sync kill":        mayNot,
		"immediate put( fails:sync put) kill":       mayNot,
		"power=acked put fails:sync kill seen kill": mayNot,

		// A power cut ends the doubt, and so does a sync that covers all that was unsynced.
		"put fails:sync power seen kill":                          mayNot,
		"kill=acked fails:sync power put kill":                    mayNot,
		"kill=acked other fails:sync sync put kill":               mayNot,
		"other fails:sync kill sync put kill seen kill":           mayNot,
		"kill=acked put( fails:sync sync put) kill":               may,
		"kill=acked put( fails:sync sync( put) sync) kill":        may,
		"kill=acked fails:sync sync put fails:sync kill":          may,
		"put( fails:sync put! sync kill seen kill":                may,
		"put( fails:sync put! sync kill seen sync kill":           mayNot,
		"kill=acked put( fails:sync put! sync put kill":           mayNot,
		"kill=acked put( fails:sync put! sync put kill kill kill": mayNot,
	} {
		if got := tell(t, story).check(defaultLimits); mayLose && got.Verdict != OK || !mayLose && got.Verdict != Violated {
			t.Errorf("%s: %s", story, got.Verdict)
		}
	}
}

// The checker folds all the outages that an idle object has missed into three.
func TestEveryShortRunOfOutagesAgreesWithNaiveSearch(t *testing.T) {
	var extend func(story string, steps int)
	extend = func(story string, steps int) {
		h := tell(t, story)
		want, _ := oracle.FirstUnexplained(h.header, histories.RecordSize, h.events, *maxWorlds)
		if got := Check(h.source(), Options{}); (got.Verdict == OK) != (want == 0) {
			t.Fatalf("%s: %s", story, got.Verdict)
		}
		for _, step := range []string{"kill", "restart", "power", "sync", "fails:sync"} {
			if steps > 0 {
				extend(story+" "+step, steps-1)
			}
		}
	}
	for _, promise := range []string{"", "immediate", "two-phase kill=acked", "kill=acked", "power=acked", "restart=durable"} {
		for _, start := range []string{"put", "put kill seen", "put( kill seen", "put( fails:sync put! sync kill seen"} {
			extend(promise+" "+start, 4)
		}
	}
}

func TestALostWriteTellsOfTheFailedSyncBeforeIt(t *testing.T) {
	for story, told := range map[string]bool{
		"other fails:sync kill kill kill put sync kill": true,
		"put sync fails:sync power":                     false,
	} {
		e := mustBreak(t, tell(t, story).check(defaultLimits), explain.LostWrite).Explanation
		if strings.Contains(e.Summary, "failed a sync") != told || told && e.Story[0].Position != 3 {
			t.Errorf("%s: %+v", story, e)
		}
	}
}
