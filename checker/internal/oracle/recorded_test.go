package oracle

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories"
)

var (
	seeds     = flag.Int("seeds", 4, "how many histories to record of each store and workload")
	maxStates = flag.Int("states", 20000, "how many states plain porcupine may visit for one object")
)

const (
	objects = 2
	// maxUndecidedPercent bounds the objects on which plain porcupine may give up.
	maxUndecidedPercent = 10
)

// recordings are record's arguments. Few objects make each one's history long, and small
// values keep the oracle, which stores every granule, quick.
var recordings = []string{
	"--target blockstore --steps 3000",
	"--target blockstore --steps 3000 --swarm --long-life 0 --object-size 131072",
	"--target files --steps 1500 --value-size 256 --p-large 0 --life-time 0",
	"--target files --steps 1500 --value-size 256 --p-large 0 --life-time 0 --swarm --long-life 0",
	"--target log --steps 1500 --value-size 256 --p-large 0 --life-time 0",
	"--target log --steps 1500 --value-size 256 --p-large 0 --life-time 0 --swarm --long-life 0",
}

// history is a history in memory, and a [histories.Source] of itself.
type history struct {
	header histories.Header
	events []histories.Event
}

func (h *history) Header() histories.Header { return h.header }

func (h *history) Next(e *histories.Event) error {
	if len(h.events) == 0 {
		return io.EOF
	}
	*e, h.events = h.events[0], h.events[1:]
	return nil
}

// damages each change one event, given the invocation that it completes, if any, and
// report whether they apply to it. What comes of that is often legal all the same.
var damages = []struct {
	name  string
	apply func(h *history, i int, call *histories.Event) bool
}{
	{"a read returns an earlier answer", func(h *history, i int, call *histories.Event) bool { return h.copyAnswer(i, -1, call) }},
	{"a read returns a later answer", func(h *history, i int, call *histories.Event) bool { return h.copyAnswer(i, +1, call) }},
	{"a read finds nothing", func(h *history, i int, call *histories.Event) bool {
		return call.Op == histories.Read && h.setStatus(i, histories.NotFound)
	}},
	{"a change was refused", func(h *history, i int, call *histories.Event) bool {
		return call.Op.IsChange() && h.setStatus(i, histories.Refused)
	}},
	{"a sync is dropped", func(h *history, i int, call *histories.Event) bool {
		return call.Op == histories.Sync && h.setStatus(i, "EIO")
	}},
	{"a change promised to be synced", func(h *history, i int, _ *histories.Event) bool {
		e := &h.events[i]
		applies := e.Op.IsChange() && !e.Sync
		e.Sync = e.Sync || applies
		return applies
	}},
	{"a power cut was only a kill", func(h *history, i int, _ *histories.Event) bool {
		e := &h.events[i]
		if e.Kind != histories.Power {
			return false
		}
		e.Kind = histories.Kill
		return true
	}},
	{"a power cut was a kill after a failed sync", func(h *history, i int, _ *histories.Event) bool {
		if h.events[i].Kind != histories.Power {
			return false
		}
		h.events[i].Kind = histories.Kill
		failed := histories.Event{Type: histories.Fault, Failed: &histories.FailedCall{Call: histories.Call{Kind: histories.CallSync}}}
		h.events, h.header.Floors.Kill = slices.Insert(h.events, i-i%32, failed), histories.Acked
		return true
	}},
	{"power cuts keep what was acknowledged", func(h *history, _ int, _ *histories.Event) bool {
		h.header.Floors.Power = histories.Acked
		return true
	}},
}

// invocation returns the invocation that event i completes, or the zero Event.
func (h *history) invocation(i int) *histories.Event {
	for j := i - 1; j >= 0 && h.events[i].Type == histories.Complete; j-- {
		if e := &h.events[j]; e.Type == histories.Invoke && e.ID == h.events[i].ID {
			return e
		}
	}
	return &histories.Event{}
}

// setStatus replaces a success by another status.
func (h *history) setStatus(i int, status histories.Status) bool {
	if h.events[i].Status != histories.OK {
		return false
	}
	h.events[i] = histories.Event{Type: histories.Complete, ID: h.events[i].ID, Status: status}
	return true
}

// copyAnswer gives a read the nearest different answer to the same question, in one direction.
func (h *history) copyAnswer(i, direction int, read *histories.Event) bool {
	if read.Op != histories.Read {
		return false
	}
	for j := i + direction; j >= 0 && j < len(h.events); j += direction {
		answer, other := h.events[j], h.invocation(j)
		if other.Op == histories.Read && other.Obj == read.Obj && other.Offset == read.Offset && other.Length == read.Length &&
			answer.Status == histories.OK && fmt.Sprint(answer.Data) != fmt.Sprint(h.events[i].Data) {
			answer.ID = read.ID
			h.events[i] = answer
			return true
		}
	}
	return false
}

// forOracle returns the largest granule that fits a history, and its events with each
// answer in the oracle's form: a run a granule, then the odd bytes raw.
func (h *history) forOracle() (rules, []histories.Event) {
	granule := max(h.header.ObjectSize, histories.RecordSize)
	for _, e := range h.events {
		for granule > histories.RecordSize && (e.Op == histories.Put || (h.header.ObjectSize|e.Offset|e.Length)%granule != 0) {
			granule = max(granule/2&^(histories.RecordSize-1), histories.RecordSize)
		}
	}
	events := slices.Clone(h.events)
	for i := range events {
		var runs []histories.Run
		for _, run := range events[i].Data {
			for ; len(run.Raw) == 0 && run.Length >= granule; run.Length -= granule {
				if runs = append(runs, run); run.Seq != 0 {
					run.Offset += granule
				}
			}
			if len(run.Raw) == 0 && run.Length > 0 {
				run.Raw = make([]byte, run.Length)
				if run.Seq != 0 {
					histories.Fill(run.Raw, run.Seq, run.Version, run.Obj, run.Offset)
				}
			}
			if len(run.Raw) > 0 {
				runs = append(runs, histories.Run{Length: run.Length, Raw: run.Raw})
			}
		}
		events[i].Data = runs
	}
	return rules{h.header, granule}, events
}

func load(t *testing.T, path string) history {
	file, err := histories.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	h := history{header: file.Header()}
	for {
		var e histories.Event
		if err := file.Next(&e); errors.Is(err, io.EOF) {
			return h
		} else if err != nil {
			t.Fatal(err)
		}
		e.Entries, e.Data = slices.Clone(e.Entries), slices.Clone(e.Data)
		for i := range e.Data {
			e.Data[i].Raw = slices.Clone(e.Data[i].Raw)
		}
		h.events = append(h.events, e)
	}
}

func run(t *testing.T, program string, args ...string) {
	if output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
}

// outcomes counts plain porcupine's answers, one for each object of each history.
type outcomes struct{ legal, illegal, undecided, operations int }

// compare holds the checker's verdict on each object against plain porcupine's.
func (o *outcomes) compare(t *testing.T, name string, h history) {
	source := h
	result := checker.Check(&source, checker.Options{})
	if result.Verdict != checker.OK && result.Verdict != checker.Violated {
		t.Errorf("%s: %s: %s", name, result.Verdict, result.Reason)
	}
	r, events := h.forOracle()
	o.operations += len(slices.DeleteFunc(slices.Clone(events), func(e histories.Event) bool { return e.Type != histories.Invoke }))
	for obj := range uint64(objects) {
		legal, decided := linearizable(r, obj, events, *maxStates)
		blamed := slices.ContainsFunc(result.Violations, func(v checker.Violation) bool { return v.Obj != nil && *v.Obj == obj })
		switch {
		case !decided:
			o.undecided++
			t.Logf("%s: undecided on object %d", name, obj)
		case legal == blamed:
			t.Errorf("%s: object %d is legal for porcupine: %v; for the checker: %v", name, obj, legal, !blamed)
		case legal:
			o.legal++
		default:
			o.illegal++
		}
	}
}

func TestCheckerAgreesWithPlainPorcupineOnRecordedHistories(t *testing.T) {
	record := filepath.Join(t.TempDir(), "record.exe")
	run(t, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", record, "../../../cmd/record")
	var o outcomes
	for _, args := range recordings {
		dir := t.TempDir()
		args = fmt.Sprintf("%s --objects %d", args, objects)
		run(t, record, append(strings.Fields(args), "--seeds", fmt.Sprintf("1-%d", *seeds), "-o", dir)...)
		for seed := 1; seed <= *seeds; seed++ {
			name := fmt.Sprintf("record %s --seed %d", args, seed)
			h := load(t, filepath.Join(dir, fmt.Sprintf("seed-%d%s", seed, histories.MsgpackExt)))
			o.compare(t, name, h)
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			for _, damage := range damages {
				damaged := history{h.header, slices.Clone(h.events)}
				for _, i := range random.Perm(len(h.events)) {
					if damage.apply(&damaged, i, h.invocation(i)) {
						o.compare(t, fmt.Sprintf("%s, where %s at event %d", name, damage.name, i+1), damaged)
						break
					}
				}
			}
		}
	}
	total := o.legal + o.illegal + o.undecided
	t.Logf("%d objects legal, %d illegal, %d undecided; %d operations an object", o.legal, o.illegal, o.undecided, o.operations/total)
	if 100*o.undecided > maxUndecidedPercent*total {
		t.Errorf("plain porcupine gave up on %d of %d objects", o.undecided, total)
	}
	if min(o.legal, o.illegal) < total/10 || o.operations < 100*total {
		t.Errorf("too lopsided or too short to prove much: %+v", o)
	}
}
