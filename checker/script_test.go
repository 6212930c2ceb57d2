package checker

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
)

// script writes a key-value history, a step at a time. Every value is one record long.
type script struct {
	history
	lastID, lastSeq uint64
}

func newScript() *script {
	return &script{history: history{header: histories.Header{Commit: histories.CommitSync, Writes: histories.Instant}}}
}

func (s *script) add(events ...histories.Event) { s.events = append(s.events, events...) }

// begin invokes an operation, and returns its id.
func (s *script) begin(op histories.Op, obj uint64) uint64 {
	s.lastID++
	e := histories.Event{Type: histories.Invoke, ID: s.lastID, Op: op, Obj: obj}
	if op.IsChange() {
		s.lastSeq++
		e.Seq = s.lastSeq
	}
	if op == histories.Put {
		e.Length = histories.RecordSize
	}
	s.add(e)
	return s.lastID
}

func (s *script) finish(id uint64, status histories.Status, data ...histories.Run) {
	s.add(histories.Event{Type: histories.Complete, ID: id, Status: status, Data: data})
}

// do runs an operation to its acknowledgement, and returns the last seq.
func (s *script) do(op histories.Op, obj uint64) uint64 {
	s.finish(s.begin(op, obj), histories.OK)
	return s.lastSeq
}

// read answers a read with the change seq, or with ENOENT for 0.
func (s *script) read(obj, seq uint64) {
	if id := s.begin(histories.Read, obj); seq == 0 {
		s.finish(id, histories.NotFound)
	} else {
		s.finish(id, histories.OK, histories.Run{Length: histories.RecordSize, Seq: seq, Obj: obj})
	}
}

func (s *script) outage(kind histories.OutageKind, detail string) {
	s.add(histories.Event{Type: histories.Outage, Kind: kind, Detail: detail})
}

func (s *script) end() history {
	s.add(histories.Event{Type: histories.End})
	return s.history
}

func mustBreak(t *testing.T, r Result, rule explain.Rule) Violation {
	t.Helper()
	if r.Verdict != Violated || r.Violations[0].Rule != rule {
		t.Fatalf("want %s, got %s %s %+v", rule, r.Verdict, r.Reason, r.Violations)
	}
	return r.Violations[0]
}

type failingSource struct{ histories.Source }

func (f failingSource) Next(e *histories.Event) error {
	if err := f.Source.Next(e); err != nil {
		return errors.New("bad \x1b[31mchecksum")
	}
	return nil
}

func TestUnreadableOutranksAnEarlierViolation(t *testing.T) {
	got := Check(failingSource{load(t, "testdata/cases/violation/hang.jsonl").source()}, Options{})
	if got.Verdict != Unreadable || got.Violations != nil || got.Reason != `bad \x1b[31mchecksum` {
		t.Errorf("got %+v", got)
	}
}

func TestSurvivalsCountOnlyPromisedChanges(t *testing.T) {
	s := newScript()
	synced := s.do(histories.Put, 0)
	s.do(histories.Sync, 0)
	s.read(0, synced) // no outage yet
	unsynced := s.do(histories.Put, 1)
	s.outage(histories.Power, "")
	s.read(0, synced)
	s.read(1, unsynced) // luck
	s.read(2, 0)        // never written
	got := Check(s.end().source(), Options{})
	mustBeOK(t, got)
	want := Stats{Events: 16, Writes: 2, Syncs: 1, PowerCuts: 1, Reads: 4, ReadBytes: 3 * histories.RecordSize, Survivals: 1, PowerSurvivals: 1}
	if got.Stats != want {
		t.Errorf("got %+v, want %+v", got.Stats, want)
	}
}

func TestFaultsExcuseErrorsUntilTheNextOutage(t *testing.T) {
	fault, outage := histories.Event{Type: histories.Fault}, histories.Event{Type: histories.Outage, Kind: histories.Kill}
	abort := func(reason histories.AbortReason) histories.Event {
		return histories.Event{Type: histories.Abort, Reason: reason}
	}
	for _, c := range []struct {
		events []histories.Event
		want   explain.Rule
	}{
		{[]histories.Event{fault, abort(histories.Died)}, ""},
		{[]histories.Event{outage, fault, abort(histories.NoStart)}, ""},
		{[]histories.Event{fault, outage, abort(histories.NoStart)}, explain.NoStart},
		{[]histories.Event{abort(histories.Died), fault}, explain.Died},
		{[]histories.Event{fault, abort(histories.Hang)}, explain.Hang},
		{[]histories.Event{fault, abort(histories.NotIdle)}, explain.NotIdle},
		{[]histories.Event{fault, abort(histories.DeviceMisuse)}, explain.DeviceMisuse},
	} {
		s := newScript()
		s.read(0, 0)
		s.add(c.events...)
		if got := s.end().check(defaultLimits); c.want == "" {
			mustBeOK(t, got)
		} else {
			mustBreak(t, got, c.want)
		}
	}
}

func TestAFailureAfterAnUnmodelledCallIsInconclusive(t *testing.T) {
	check := func(story string) Result {
		s := newScript()
		s.read(0, 0)
		for i, step := range strings.Fields(story) {
			switch step {
			case "call":
				s.add(histories.Event{Type: histories.Unmodelled, Detail: fmt.Sprint("ioctl \x1b", i)})
			case "error":
				s.finish(s.begin(histories.Put, 0), "EINVAL")
			case "stale":
				s.do(histories.Put, 1)
				s.read(1, 0)
			default:
				s.outage(histories.Power, "")
			}
		}
		return s.end().check(defaultLimits)
	}
	mustBeOK(t, check("call power"))
	if got := check("stale call error"); mustBreak(t, got, explain.StaleRead).Position != 6 || len(got.Violations) != 1 {
		t.Errorf("got %+v", got.Violations)
	}
	for story, cause := range map[string]string{"call error": "error: put answered EINVAL", "call power call stale": "stale-read"} {
		got := check(story)
		if got.Verdict != Inconclusive || got.Violations != nil || !strings.Contains(got.Reason, `ioctl \x1b0 (event 3)`) || !strings.Contains(got.Reason, cause) {
			t.Errorf("%s: %s: %s", story, got.Verdict, got.Reason)
		}
	}
}

func TestLikeAbortsShareACause(t *testing.T) {
	cause := func(detail string) string {
		s := newScript()
		s.add(histories.Event{Type: histories.Abort, Reason: histories.NoStart, Detail: detail})
		return mustBreak(t, s.end().check(defaultLimits), explain.NoStart).Cause
	}
	a, b := cause("open MANIFEST-000012 at 0xc000123: bad crc 9f3ab2c1\nstack"), cause("open MANIFEST-000007 at 0xc0ffee: bad crc 00ddeeff")
	if other := cause("open CURRENT: no such file"); a != b || a == other {
		t.Errorf("causes %q, %q and %q", a, b, other)
	}
}

func TestExplanationIsAPrintableScreenful(t *testing.T) {
	const hostile = "\x1b[2J\r\u202e"
	s := newScript()
	s.do(histories.Put, 0)
	s.do(histories.Sync, 0)
	for range 5000 {
		s.do(histories.Put, 0)
	}
	s.outage(histories.Power, strings.Repeat("journal ends at sector 7 "+hostile+"\n", 10000))
	s.finish(s.begin(histories.Read, 0), histories.OK, histories.Run{Length: 1 << 20, Raw: make([]byte, 1<<20)})
	for range 100 {
		s.finish(s.begin(histories.Put, 1), histories.Status(hostile+strings.Repeat("E", 1000)))
	}
	got := s.end().check(defaultLimits)
	if text := mustBreak(t, got, explain.NeverExisted).Text(); !strings.Contains(text, "journal ends at sector 7") {
		t.Errorf("no diagnostics in\n%s", text)
	}
	if len(got.Violations) != MaxViolations {
		t.Errorf("%d violations", len(got.Violations))
	}
	for _, v := range got.Violations {
		text := v.Text() + v.Cause
		if strings.Count(text, "\n") > 60 || len(text) > 6000 || strings.ContainsAny(text, "\x1b\r\u202e") {
			t.Errorf("%d bytes:\n%s", len(text), text)
		}
	}
}

// An object hears of outages only when it is next used.
func TestIdleObjectSeesEveryOutageAndSync(t *testing.T) {
	for story, mayGoBack := range map[string]bool{
		"kill kill restart": false, "kill kill power kill": true, "kill sync power": false,
		"kill kill sync kill power": false, "kill power sync power": true,
	} {
		s := newScript()
		s.header.Floors.Kill = histories.Acked
		s.do(histories.Put, 0)
		for step := range strings.FieldsSeq(story) {
			var kind histories.OutageKind
			if kind.UnmarshalText([]byte(step)) == nil {
				s.outage(kind, "")
			} else {
				s.do(histories.Sync, 0)
			}
		}
		s.read(0, 0)
		if got := s.end().check(defaultLimits); (got.Verdict == OK) != mayGoBack {
			t.Errorf("%s: %s", story, got.Verdict)
		}
	}
}

func TestRollbackTellsUnsyncedDeletesApart(t *testing.T) {
	s := newScript()
	s.do(histories.Put, 0)
	first := s.do(histories.Delete, 0)
	s.do(histories.Put, 0)
	s.do(histories.Delete, 0)
	s.outage(histories.Power, "")
	s.do(histories.Sync, 0)
	rollback := s.begin(histories.Rollback, 0)
	s.events[len(s.events)-1].Entries = []histories.Entry{{Seq: first}}
	s.finish(rollback, histories.OK)
	s.read(0, 0)
	eager := defaultLimits
	eager.Unmerged = 0
	mustBeOK(t, s.end().check(eager))
}

func TestReadReachesBackPastTheLookahead(t *testing.T) {
	short := defaultLimits
	short.lookahead, short.batch = 64, 16
	build := func(sync bool) history {
		s := newScript()
		for range 1000 {
			s.do(histories.Put, 0)
		}
		if sync {
			s.do(histories.Sync, 0)
		}
		s.outage(histories.Power, "")
		s.read(0, 100)
		return s.end()
	}
	mustBeOK(t, build(false).check(short))
	mustBreak(t, build(true).check(short), explain.LostWrite)

	j := newJudge(Options{}, short)
	if got := j.result(j.read(build(false).source())); got.Verdict != Inconclusive {
		t.Errorf("a single pass cannot tell, but says %s", got.Verdict)
	}
}

func TestSearchOverBudgetNamesItsWindow(t *testing.T) {
	s := newScript()
	s.read(3, 0)
	for range 300 {
		s.begin(histories.Put, 3)
	}
	for id := range uint64(300) {
		s.finish(id+2, histories.OK)
	}
	s.read(3, 1)
	got := s.end().check(defaultLimits)
	if want := "object 3, in the window of events 3 to "; got.Verdict != Inconclusive || !strings.Contains(got.Reason, want) {
		t.Errorf("got %s: %s", got.Verdict, got.Reason)
	}
}

func TestAnObjectInTooManyPiecesIsInconclusive(t *testing.T) {
	s := newScript()
	s.header.ObjectSize = histories.MaxObjectSize
	s.read(0, 0)
	for i := range uint64(defaultLimits.Extents) {
		id := s.begin(histories.Write, 0)
		write := &s.events[len(s.events)-1]
		write.Offset, write.Length, write.Sync = 2*i*histories.RecordSize, histories.RecordSize, true
		s.finish(id, histories.OK)
	}
	if got := s.end().check(defaultLimits); got.Verdict != Inconclusive || !strings.Contains(got.Reason, "budget on object 0") {
		t.Errorf("got %s: %s", got.Verdict, got.Reason)
	}
}

// With states dropped, a legal history may be inconclusive but never a violation.
func TestSmallBudgetNeverChangesAVerdict(t *testing.T) {
	small := defaultLimits
	small.Nodes, small.States = 12, 2
	inconclusive := 0
	for _, verdict := range []Verdict{OK, Violated} {
		for _, path := range cases(t, verdict.String()) {
			got := checkFully(fileReader(path), Options{}, small)
			if again := checkFully(fileReader(path), Options{}, small); again.Reason != got.Reason {
				t.Errorf("%s: %q, then %q", path, got.Reason, again.Reason)
			}
			if got.Verdict == Inconclusive {
				inconclusive++
			} else if got.Verdict != verdict {
				t.Errorf("%s: %s", path, got.Verdict)
			}
		}
	}
	if inconclusive == 0 {
		t.Error("the budget never ran out")
	}
}

func TestOperationInFlightForEverIsBounded(t *testing.T) {
	short := defaultLimits
	short.lookahead, short.batch, short.backlog = 64, 16, 500
	s := newScript()
	s.begin(histories.Put, 0)
	for range 1000 {
		s.read(0, 0)
	}
	if got := s.end().check(short); got.Verdict != Inconclusive || !strings.Contains(got.Reason, "object 0, in the window of events 1 to") {
		t.Errorf("got %s: %s", got.Verdict, got.Reason)
	}
}

func ExampleCheckFile() {
	result := CheckFile("testdata/cases/violation/synced-write-lost.jsonl", Options{})
	fmt.Println(result.Verdict, result.Violations[0].Cause)
	// Output: violation lost-write after a power cut
}
