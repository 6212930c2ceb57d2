package checker

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/histories"
)

// commandScript builds the history of a command.
type commandScript struct {
	history
	calls []histories.Call // of the current run
}

func newCommand() *commandScript {
	s := &commandScript{history: history{header: histories.Header{Format: 2, Commit: histories.CommitSync, Writes: histories.Instant}}}
	return s.run()
}

func (s *commandScript) add(e histories.Event) *commandScript {
	s.events = append(s.events, e)
	return s
}

func (s *commandScript) run() *commandScript {
	s.calls = nil
	return s.add(histories.Event{Type: histories.Began})
}

func (s *commandScript) call(kind histories.CallKind, name, to string) *commandScript {
	c := histories.Call{Number: uint64(len(s.calls) + 1), Kind: kind, Name: name, To: to}
	if kind == histories.CallWrite {
		c.Length = 3
	}
	s.calls = append(s.calls, c)
	return s.add(histories.Event{Type: histories.Called, Seen: &histories.Observation{Call: c}})
}

// replace makes three calls, and syncs nothing.
func (s *commandScript) replace(temp, name string) *commandScript {
	return s.call(histories.CallCreate, temp, "").call(histories.CallWrite, temp, "").call(histories.CallRename, temp, name)
}

func (s *commandScript) fault() *commandScript {
	return s.add(histories.Event{Type: histories.Fault, Failed: &histories.FailedCall{Call: s.calls[len(s.calls)-1], Error: "EIO"}})
}

func (s *commandScript) exit(status histories.Status) *commandScript {
	return s.add(histories.Event{Type: histories.Exited, Status: status})
}

func holding(name, text string) histories.NamedFile {
	f := histories.NamedFile{Name: name, Content: histories.Content{Kind: histories.Regular, Size: uint64(len(text)), Head: text}}
	for _, b := range []byte(text) {
		f.Digest = f.Digest<<8 | uint64(b)
	}
	return f
}

func (s *commandScript) held(role histories.Role, f histories.NamedFile) *commandScript {
	return s.add(histories.Event{Type: histories.Held, Seen: &histories.Observation{Role: role, File: f}})
}

// state adds one that lacks the lost calls. It is finished at the last call.
func (s *commandScript) state(point int, status histories.Status, lost []int, files ...histories.NamedFile) *commandScript {
	e := histories.Event{Type: histories.State, Status: status, Seen: &histories.Observation{
		Origin: histories.Crashed, Point: uint64(point), Finished: point == len(s.calls), Files: files,
	}}
	kinds := [...]histories.LossKind{
		histories.CallCreate: histories.LostCreate, histories.CallWrite: histories.LostBytes,
		histories.CallRename: histories.LostRename, histories.CallDiskWrite: histories.LostCachedWrite,
	}
	for _, n := range lost {
		c := s.calls[n-1]
		e.Lost = append(e.Lost, histories.Loss{Kind: kinds[c.Kind], Call: c, Name: c.Name, To: c.To, Length: c.Length})
	}
	return s.add(e)
}

func (s *commandScript) edit(change func(*histories.Event)) *commandScript {
	change(&s.events[len(s.events)-1])
	return s
}

func (s *commandScript) controls(statuses ...histories.Status) *commandScript {
	for i, status := range statuses {
		s.add(histories.Event{Type: histories.State, Status: status, Seen: &histories.Observation{Origin: histories.Emptied + histories.StateOrigin(i)}})
	}
	return s
}

func (s *commandScript) end() *commandScript {
	return s.add(histories.Event{Type: histories.Coverage, Seen: &histories.Observation{}}).add(histories.Event{Type: histories.End})
}

func (s *commandScript) immediate() *commandScript {
	s.header.Commit = histories.CommitImmediate
	return s
}

// sedRun replaces the file config, which held "old", with "new".
func sedRun() *commandScript {
	return newCommand().replace("sedAb12Cd", "config").exit(histories.OK).
		held(histories.Before, holding("config", "old")).held(histories.Renamed, holding("config", "mid")).held(histories.After, holding("config", "new"))
}

// findingsOf returns the verdict with its reason, or each cause with its number of states.
func findingsOf(r Result) string {
	if r.Verdict != Violated {
		return strings.TrimSpace(r.Verdict.String() + " " + r.Reason)
	}
	var all []string
	for _, v := range r.Violations {
		all = append(all, fmt.Sprintf("%s x%d", v.Cause, v.Explanation.Crash.States))
	}
	return strings.Join(all, "; ")
}

func TestCommandVerdicts(t *testing.T) {
	const ok, no = histories.OK, histories.Status("exit status 1")
	old, empty, data, rename := holding("config", "old"), holding("config", ""), []int{2}, []int{3}
	unmodelled := histories.Event{Type: histories.Unmodelled, Detail: "mmap"}
	faulty := func(s *commandScript, exit histories.Status) *commandScript {
		return s.run().call(histories.CallCreate, "sedXy34Zw", "").call(histories.CallWrite, "sedXy34Zw", "").fault().
			call(histories.CallRename, "sedXy34Zw", "config").exit(exit)
	}
	passing := func() *commandScript { return sedRun().state(3, "", nil) }
	moreFiles := func(e *histories.Event) { e.Seen.MoreFiles = 1 }
	for _, tc := range []struct {
		name   string
		script *commandScript
		want   string // a reason may go on
	}{
		{"old", sedRun().state(3, "", rename, old).end(), "ok"},
		{"new", sedRun().state(3, "", nil, holding("config", "new")).immediate().end(), "ok"},
		{"as renamed", sedRun().state(2, "", nil, holding("config", "mid")).immediate().end(), "ok"},
		{"empty", sedRun().state(3, "", data, empty).end(), "old-or-new: lost data of * x1"},
		{"other bytes", sedRun().state(3, "", data, holding("config", "nex")).end(), "old-or-new: lost data of * x1"},
		{"missing", sedRun().state(3, "", rename, histories.NamedFile{Name: "config"}).end(), "old-or-new: lost rename to config x1"},
		{"another file's version", sedRun().state(2, "", nil, holding("other", "old")).end(), "old-or-new: no loss: a kill, with other wrong x1"},
		{"old after the exit", sedRun().state(3, "", rename, old).immediate().end(), "lost-write: lost rename to config x1"},
		{"files not listed", sedRun().state(3, "", rename, old).edit(moreFiles).end(), "inconclusive the state at event 9 has more"},
		{"a bad one listed", sedRun().state(3, "", data, empty).edit(moreFiles).end(), "old-or-new: lost data of * x1"},

		{"accepted", sedRun().state(3, ok, data, empty).edit(moreFiles).controls(ok, no).end(), "ok"},
		{"rejected", sedRun().state(3, no, data).end(), "rejected: lost data of * x1"},
		{"a verification hangs", sedRun().state(3, histories.TimedOut, data).end(), "hang: lost data of * x1"},
		{"a verification floods", sedRun().state(3, histories.Flooded, data).end(), "flood: lost data of * x1"},
		{"strays", sedRun().state(3, ok, nil).edit(func(e *histories.Event) { e.Seen.Strays = true }).controls(no, ok).end(), "ok"},
		{"it cannot fail", sedRun().state(3, ok, nil).controls(ok, ok).end(), "inconclusive the verification cannot fail"},
		{"one control", sedRun().state(3, ok, nil).controls(no).end(), "inconclusive the verification was not tried"},
		{"only controls", sedRun().controls(no, no).end(), "inconclusive no crash state"},
		{"no end", passing(), "inconclusive the history stops"},
		{"no end after a failure", sedRun().state(3, no, data), "rejected: lost data of * x1"},
		{"no coverage", passing().add(histories.Event{Type: histories.End}), "inconclusive the history has no coverage"},
		{"an abort", passing().add(histories.Event{Type: histories.Abort, Reason: histories.Died}).end(), "inconclusive the recording broke off"},
		{"the command fails", newCommand().exit(no).state(0, "", nil).end(), "inconclusive the command failed"},
		{"unmodelled", newCommand().add(unmodelled).exit(ok).state(0, "", nil).end(), "ok"},
		{"unmodelled, and a failure", newCommand().add(unmodelled).exit(ok).state(0, no, nil).end(), "inconclusive the simulated device cannot model mmap"},
		{"unmodelled in another run", faulty(passing().run().add(unmodelled).exit(ok), no).state(3, no, nil).end(), "rejected: a failed write * x1"},
		{"a store's event", passing().add(histories.Event{Type: histories.Outage, Kind: histories.Power}), "unreadable"},

		{"an error after a fault", faulty(passing(), no).state(2, "", nil).end(), "ok"},
		{"a hang after a fault", faulty(passing(), histories.TimedOut).end(), "hang: a failed write * x1"},
		{"a flood after a fault", faulty(passing(), histories.Flooded).end(), "flood: a failed write * x1"},
		{"an ignored fault", faulty(passing(), ok).state(3, "", nil, empty).state(3, "", data, empty).end(), "old-or-new: a failed write * x2"},
		{"a fault that adds nothing", faulty(sedRun().state(3, no, data), ok).state(3, ok, nil).state(3, no, data).end(), "rejected: lost data of * x2"},

		{"several losses", sedRun().state(3, no, []int{1, 2}).state(3, no, data).end(), "rejected: lost data of * x2"},
		{"the oldest loss", sedRun().state(3, no, []int{3, 1}).end(), "rejected: lost creation of * x1"},
		{"two causes", sedRun().state(2, no, data).state(3, no, rename).end(), "rejected: lost data of * x1; rejected: lost rename to config x1"},
		{
			"a kill fails too", sedRun().state(2, no, data).state(1, no, nil).state(3, ok, nil).state(3, no, rename).end(),
			"rejected: no loss: a kill, with exit status 1 x2; rejected: lost rename to config x1",
		},
		{"no kill on a disk", newCommand().call(histories.CallDiskSync, "", "").exit(ok).state(1, no, nil).end(), "rejected: no lost block write, with exit status 1 x1"},
		{
			"blocks", newCommand().call(histories.CallDiskWrite, "", "").call(histories.CallDiskWrite, "", "").exit(ok).
				state(1, "", []int{1}, holding("f-1", "")).state(2, "", data, holding("f-2", "")).state(2, "", []int{1}, empty).end(),
			"old-or-new: lost block writes, with f-* wrong x2; old-or-new: lost block writes, with config wrong x1",
		},
	} {
		r := tc.script.check(defaultLimits)
		if got := findingsOf(r); got != tc.want && (r.Reason == "" || !strings.HasPrefix(got, tc.want)) {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
		for _, v := range append(r.Violations, Check(tc.script.source(), Options{}).Violations...) {
			if text := v.Text(); !strings.Contains(text, v.Explanation.Summary) || v.Rule.Promise() == "" {
				t.Errorf("%s is told as:\n%s", tc.name, text)
			}
		}
	}
	strict := Options{Floors: histories.Floors{Power: histories.Acked}}
	if r := Check(sedRun().state(3, "", rename, old).end().source(), strict); r.Verdict != Violated {
		t.Errorf("under power=acked: %s", findingsOf(r))
	}
}

func TestAFindingsText(t *testing.T) {
	s := sedRun().state(2, "", nil).state(3, "", []int{2}, holding("config", "")).edit(func(e *histories.Event) { e.Lost[0].Name = "config" }).end()
	const want = `old-or-new: A power cut can leave config empty.
Seen in 1 of 2 states. The simplest:
  1  create sedAb12Cd
  2  write sedAb12Cd: 3 bytes at 0   <- lost
  3  rename sedAb12Cd -> config
     exits, and then the power fails
Lost: config: bytes 0-2
It had to be on disk before: rename sedAb12Cd -> config
config: empty
  before the run: 3 bytes "old"
  after the run:  3 bytes "new"
`
	if v := s.check(defaultLimits).Violations[0]; v.Text() != want || v.Cause != "old-or-new: lost data of config" {
		t.Errorf("%s:\n%s", v.Cause, v.Text())
	}
	s = newCommand().call(histories.CallWrite, "db", "").exit(histories.OK).state(1, "", []int{1}, holding("db", "x")).end()
	if text := s.check(defaultLimits).Violations[0].Text(); !strings.Contains(text, "db is changed in place") || strings.Contains(text, "on disk before") {
		t.Errorf("a write in place:\n%s", text)
	}
}

func TestAVerifiedFindingShowsTheFilesThatItNames(t *testing.T) {
	s := sedRun().state(3, "exit status 1", []int{3}, holding("bystander", ""), holding("config", "old"), holding("index", "")).
		edit(func(e *histories.Event) { e.Detail = "index is bad" }).end()
	text := s.check(defaultLimits).Violations[0].Text()
	for phrase, want := range map[string]bool{"takes the rename to config.": true, "as before": true, "index: empty": true, "1 more file": true, "bystander": false} {
		if strings.Contains(text, phrase) != want {
			t.Errorf("%q should be there: %v\n%s", phrase, want, text)
		}
	}
}

func TestALoopIsOneFindingInAnyOrder(t *testing.T) {
	const rounds = 300
	s := newCommand()
	for i := range rounds {
		s.replace(fmt.Sprintf(".f.tmp%d", i), fmt.Sprintf("file-%d", i))
		if i == 7 {
			s.add(histories.Event{Type: histories.Printed, Detail: "saved\n"})
		}
	}
	first := len(s.exit(histories.OK).events)
	for i := 5; i < rounds; i++ {
		write := 3*i + 2
		s.state(write+1, "exit status 1", []int{write}).state(write+1, "exit status 1", []int{1, write}).state(3*rounds, "exit status 1", []int{write})
	}
	states := s.events[first:]
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(states), func(i, j int) { states[i], states[j] = states[j], states[i] })
	r := s.end().check(defaultLimits)
	c := r.Violations[0].Explanation.Crash
	want := []string{"rename .f.tmp5 -> file-5", `rename .f.tmp7 -> file-7, or printing "saved"`}
	if findingsOf(r) != "rejected: lost data of .f.tmp* x885" || c.Point != 18 || !slices.Equal(c.Deadlines, want) || len(c.Calls) != 14 {
		t.Errorf("%s\n%s", findingsOf(r), r.Violations[0].Text())
	}
}

// longCommand is a run of many writes to files with unlike names, and the states that lose one each.
type longCommand struct {
	calls, states, next uint64
	status              histories.Status
	seen                histories.Observation
	lost                [1]histories.Loss
	peakHeap            uint64
}

func (*longCommand) Header() histories.Header { return newCommand().header }

func (l *longCommand) Next(e *histories.Event) error {
	write := func(n uint64) histories.Call {
		return histories.Call{Number: n, Kind: histories.CallWrite, Name: string([]byte{'a' + byte(n%26), 'a' + byte(n/26%26)}), Length: 1}
	}
	switch n := l.next; {
	case n == 0:
		*e = histories.Event{Type: histories.Began}
	case n <= l.calls:
		l.seen.Call, *e = write(n), histories.Event{Type: histories.Called, Seen: &l.seen}
	case n == l.calls+1:
		*e = histories.Event{Type: histories.Exited, Status: histories.OK}
	case n <= l.calls+1+l.states:
		l.seen.Origin, l.seen.Point = histories.Crashed, n-l.calls-1
		l.lost[0] = histories.Loss{Kind: histories.LostBytes, Call: write(l.seen.Point), Name: "f", Length: 1}
		*e = histories.Event{Type: histories.State, Status: l.status, Seen: &l.seen, Lost: l.lost[:]}
		if l.status != "" && n%50_000 == 0 {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			l.peakHeap = max(l.peakHeap, m.HeapAlloc)
		}
	default:
		return (&cursor{}).Next(e)
	}
	l.next++
	return nil
}

func TestALongCommandTakesBoundedMemoryAndFewFindings(t *testing.T) {
	src := &longCommand{calls: 1_000_000, states: 200_000, status: "exit status 1"}
	r := Check(src, Options{})
	var covered uint64
	for _, v := range r.Violations {
		covered += v.Explanation.Crash.States
	}
	if len(r.Violations) != 7 || covered != src.states || src.peakHeap > 48<<20 {
		t.Errorf("%d bytes of heap for %s", src.peakHeap, findingsOf(r))
	}
}

func BenchmarkCommandState(b *testing.B) {
	src := &longCommand{calls: 1, states: uint64(b.N)}
	src.seen.Files = []histories.NamedFile{holding("config", "old")}
	j := newJudge(Options{}, defaultLimits)
	j.begin(src.Header())
	for _, e := range sedRun().events {
		_ = j.next(&e)
	}
	src.next = 3
	if err := histories.Each(src, func(_ Position, e *histories.Event) bool { return j.next(e) == nil }); err != nil || j.command.Failed > 0 {
		b.Fatal(err)
	}
}
