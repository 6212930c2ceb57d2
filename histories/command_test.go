package histories

import (
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	commandHeader = Header{Format: 2, Commit: CommitSync, Writes: Instant}
	oddFile       = NamedFile{"a\xff", Content{Regular, 3, math.MaxUint64, "\x00\xfe\n"}}
	oddWrite      = Call{Number: 7, Kind: CallWrite, Name: "a\xfe", Offset: 5, Length: 3}
	smallState    = Event{
		Type: State, Lost: []Loss{{Kind: LostBytes, Call: oddWrite, Name: "config", Length: 3}},
		Seen: &Observation{Origin: Crashed, Point: 7, Files: []NamedFile{{"config", Content{Kind: Regular}}}},
	}
	everyCommandField = []Event{
		{Type: Began, Detail: "sed", Time: 1000},
		{Type: Called, Seen: &Observation{Call: oddWrite}},
		{Type: Printed, Detail: "saved\n"},
		{Type: Unmodelled, Detail: "mmap"},
		{Type: Exited, Status: OK},
		{Type: Held, Seen: &Observation{Role: Before, File: NamedFile{Name: "é"}}},
		{Type: Held, Seen: &Observation{Role: After, File: oddFile}},
		smallState,
		{Type: State, Status: TimedOut, Detail: "x", MoreLost: 4, Seen: &Observation{
			Origin: Crashed, Finished: true, Files: []NamedFile{oddFile, {Name: "a\xfe"}}, MoreFiles: 2, Strays: true,
		}},
		{Type: Began},
		{Type: Called, Seen: &Observation{Call: oddWrite}},
		{Type: Fault, Failed: &FailedCall{Call: oddWrite, Error: "EIO"}},
		{Type: Exited, Status: "exit status 1", Detail: "why"},
		{Type: State, Status: OK, Seen: &Observation{Origin: Garbled}},
		{Type: Coverage, Seen: &Observation{LeftOut: LeftOut{1, 2, 3, 4, true}}},
		{Type: End},
	}
)

func TestCommandRoundTrip(t *testing.T) {
	for _, enc := range encodings {
		if _, got, err := enc.decode(enc.encode(t, commandHeader, everyCommandField)); err != nil || !reflect.DeepEqual(got, everyCommandField) {
			t.Errorf("%s: %v\n%s", enc.name, err, cmp.Diff(everyCommandField, got))
		}
	}
	var counter Counter
	var lines []string
	for _, e := range everyCommandField {
		counter.Observe(&e)
		lines = append(lines, e.String())
	}
	if counter.Runs != 2 || counter.Calls != 2 || counter.States != 2 {
		t.Errorf("counted %+v", counter.Counts)
	}
	for _, want := range []string{"state after call 7: lost: config: bytes 0-2", "exit -> exit status 1: why", "version before é: missing"} {
		if !slices.Contains(lines, want) {
			t.Errorf("no %q among %q", want, lines)
		}
	}
}

func TestCommandEventsKeepTheirOrder(t *testing.T) {
	run, call, exit, version := everyCommandField[0], everyCommandField[1], everyCommandField[4], everyCommandField[5]
	invoke, coverage := Event{Type: Invoke, Op: Sync}, Event{Type: Coverage, Seen: &Observation{}}
	for want, events := range map[string][]Event{
		"cannot mix":            {run, invoke},
		"cannot mix a":          {invoke, run},
		"cannot mix a store":    {run, exit, {Type: Outage, Kind: Power}},
		"outside any run":       {run, exit, call},
		"before the run's exit": {run, smallState},
		"before any run":        {smallState},
		"versions belong":       {run, exit, smallState, version},
		"out of order":          {run, call, call},
		"follows the coverage":  {run, exit, coverage, smallState},
	} {
		for _, enc := range encodings {
			if _, _, err := enc.decode(enc.encode(t, commandHeader, events)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", enc.name, err, want)
			}
		}
	}
	if _, _, err := asJSON.decode(asJSON.encode(t, everyFieldHeader, []Event{run})); err == nil {
		t.Error("format 1 took a run")
	}
}

func TestDamagedCommandEvents(t *testing.T) {
	start := string(asJSON.encode(t, commandHeader, []Event{{Type: Began}, {Type: Exited, Status: OK}}))
	for line, want := range map[string]string{
		`{"type":"state"}`:                                                     `"origin" is missing`,
		`{"type":"state","origin":"emptied"}`:                                  "a control needs",
		`{"type":"state","origin":"crashed","files":[{}]}`:                     `needs a "name"`,
		`{"type":"version","role":"after","file":{"name":"f","digest":"xyz"}}`: "hex digits",
		`{"type":"version","role":"after","file":{"name":{"hex":"f"}}}`:        "hex digits",
		`{"type":"version","role":"after","file":{"name":"` + "\xff" + `"}}`:   "UTF-8",
		`{"type":"call","call":{"kind":"write"}}`:                              `"number"`,
		`{"type":"exit"}`: `"status" is missing`,
	} {
		if _, _, err := asJSON.decode([]byte(start + line + "\n")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	// Behind a right checksum, a body that stops anywhere gives only the events before that.
	w, _ := NewWriter(io.Discard, commandHeader)
	for i := range everyCommandField {
		_ = w.Write(&everyCommandField[i])
	}
	for body := w.Tail().Body; len(body) > 1; {
		body = body[:len(body)-1]
		file := asMsgpack.encode(t, commandHeader, nil)
		var rest strings.Builder
		_, _ = Resume(&rest, Tail{Offset: int64(len(file)), Body: body})
		if _, got, _ := asMsgpack.decode(append(file, rest.String()...)); len(got) > 0 && !reflect.DeepEqual(got, everyCommandField[:len(got)]) {
			t.Fatalf("cut to %d bytes: %v", len(body), got)
		}
	}
}

func TestWritersCutAStateDown(t *testing.T) {
	long := strings.Repeat("d/", 400)
	files := slices.Repeat([]NamedFile{{Name: "f"}}, MaxFiles+3)
	files[0], files[1] = NamedFile{long + "a" + long, Content{Head: long}}, NamedFile{Name: long + "b" + long}
	lost := slices.Repeat(smallState.Lost, maxStateLosses+5)
	lost[0].Name = "first"
	for _, enc := range encodings {
		_, got, err := enc.decode(enc.encode(t, commandHeader, []Event{
			{Type: Began}, {Type: Exited, Status: OK}, {Type: Held, Seen: &Observation{Role: Before, File: files[0]}},
			{Type: State, Lost: lost, Seen: &Observation{Origin: Crashed, Files: files}},
		}))
		if err != nil {
			t.Fatal(err)
		}
		state, cut := got[3], got[3].Seen.Files
		if state.Seen.MoreFiles != 3 || state.MoreLost != 5 || state.Lost[0].Name != "first" || cut[0].Name == cut[1].Name || cut[0] != got[2].Seen.File {
			t.Errorf("%s: %v with %v", enc.name, state, cut[:2])
		}
	}
}

func TestPattern(t *testing.T) {
	for want, names := range map[string][]string{
		"objects/*/*":    {"objects/ab/cdefabcdef", "objects/1f/0123456789abcdef", "objects/a1/abcdef0123"},
		"objects/*/tmp*": {"objects/ab/tmp_obj_Xy12ab", "objects/07/tmp_obj_abcdef"},
		"objects/*":      {"objects/ab", "objects/a7"},
		"*":              {"sedAb12Cd", "sedabcDef", "sedab1cde", "000012"},
		".f.tmp*":        {".f.tmp123", ".f.tmpab_x9cde"},
		"file-*":         {"file-17", "file-5"},
		"file*.txt":      {"file17.txt"},
	} {
		for _, name := range names {
			if got := Pattern(name); got != want {
				t.Errorf("Pattern(%q) = %q, want %q", name, got, want)
			}
		}
	}
	for _, name := range []string{"", "db/config.tmp", ".git/COMMIT_EDITMSG", "Makefile", "é\xff/index.lock"} {
		if got := Pattern(name); got != name {
			t.Errorf("Pattern(%q) = %q", name, got)
		}
	}
}

func BenchmarkWriteState(b *testing.B) {
	w, _ := NewWriter(io.Discard, commandHeader)
	for b.Loop() {
		if err := w.Write(&smallState); err != nil {
			b.Fatal(err)
		}
	}
}
