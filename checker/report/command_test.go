package report_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/report"
	"github.com/powercut/powercut/checker/report/archive"
	"github.com/powercut/powercut/checker/report/ci"
	"github.com/powercut/powercut/checker/report/internal/sample"
	"github.com/powercut/powercut/checker/report/pages"
	"github.com/powercut/powercut/histories"
)

// writeCommand writes a history with two states, at events 7 and 8, that have the status. All its text is text.
func writeCommand(t *testing.T, path, text string, status histories.Status, left histories.LeftOut) string {
	t.Helper()
	write := histories.Call{Number: 1, Kind: histories.CallWrite, Name: text, Length: 1}
	rename := histories.Call{Number: 2, Kind: histories.CallRename, Name: text, To: text}
	file := histories.NamedFile{Name: text, Content: histories.Content{Kind: histories.Regular, Size: 99, Head: text}}
	state := func(l histories.Loss) histories.Event {
		seen := &histories.Observation{Origin: histories.Crashed, Point: 2, Files: []histories.NamedFile{file}, Strays: true}
		return histories.Event{Type: histories.State, Status: status, Detail: text, Lost: []histories.Loss{l}, Seen: seen}
	}
	return sample.WriteEvents(t, path, histories.Origin{Store: "sed"}, []histories.Event{
		{Type: histories.Began},
		{Type: histories.Called, Seen: &histories.Observation{Call: write}},
		{Type: histories.Called, Seen: &histories.Observation{Call: rename}},
		{Type: histories.Printed, Detail: text},
		{Type: histories.Exited, Status: histories.OK},
		{Type: histories.Held, Seen: &histories.Observation{Role: histories.After, File: file}},
		state(histories.Loss{Kind: histories.LostBytes, Call: write, Name: text, Length: 1}),
		state(histories.Loss{Kind: histories.LostRename, Call: rename, Name: text, To: text}),
		{Type: histories.Coverage, Seen: &histories.Observation{LeftOut: left}},
		{Type: histories.End},
	})
}

func TestTheSummaryOfCommands(t *testing.T) {
	t.Chdir(t.TempDir())
	whole := writeCommand(t, "whole.msgpack", "f", "", histories.LeftOut{})
	part := writeCommand(t, "part.msgpack", "f", "", histories.LeftOut{Points: 5})
	store := sample.Lost.Write(t, "store.msgpack", 1)
	text := wantRun(t, []string{whole}, checker.OK, "Recorded 1 run, 2 calls.\nVerified 2 crash states; none failed.", "behind 2 times", "2 states, none left out; no injected errors")
	if strings.Contains(text, "outage") || strings.Contains(text, "read") {
		t.Errorf("it speaks of a store:\n%s", text)
	}
	wantRun(t, []string{whole, part}, checker.OK, "Left out: up to 5 crash points.", "4 states, some left out")
	wantRun(t, []string{whole, store}, checker.Violated, "promised change back", "Verified 2 crash states")
	for path, want := range map[string]string{whole: `2 false`, part: `2 true`, store: ` `} {
		var out strings.Builder
		var line struct{ Stats map[string]json.RawMessage }
		if err := check(t, path).WriteJSON(&out); err != nil || json.Unmarshal([]byte(out.String()), &line) != nil ||
			string(line.Stats["states"])+" "+string(line.Stats["left_out"]) != want {
			t.Errorf("want %q in %s: %v", want, out.String(), err)
		}
	}
}

func TestEveryOutputHasEachFindingAsText(t *testing.T) {
	t.Chdir(t.TempDir())
	writeCommand(t, "runs/seed-1.msgpack", sample.Hostile, sample.Hostile, histories.LeftOut{})
	sample.File(t, "runs/seed-1.evidence/state-7/f", "crashed")
	r := check(t, "runs")
	var text strings.Builder
	junit, err := ci.JUnit(r)
	for _, err := range []error{err, r.WriteText(&text, report.TextStyle{}), archive.Keep("out", r), pages.Write("out", r)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	read := func(pattern string) string {
		paths, _ := filepath.Glob(pattern)
		data, err := os.ReadFile(strings.Join(paths, " and "))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	plain := map[string]string{"text": text.String(), "archive": read("out/*.txt"), "annotations": ourAnnotation.ReplaceAllString(ci.Annotations(r), "ours ")}
	for name, output := range map[string]string{"JUnit": string(junit), "summary": ci.Summary(r), "page": read("out/seed-1.html")} {
		if plain[name] = output; liveMarkup.MatchString(output) {
			t.Errorf("%s has live markup:\n%s", name, output)
		}
	}
	for name, output := range plain {
		if name == "text" || name == "archive" || name == "annotations" {
			wantText(t, name, output)
		}
		if strings.Count(output, "1 of 2 states") != 2 || strings.Count(output, "cp -a") != 1 || histories.Printable(output) != output {
			t.Errorf("%s lacks a finding or its files:\n%s", name, output)
		}
	}
	if !strings.Contains(plain["archive"], "cp -a out") || !strings.Contains(read("out/index.html"), "crash states") {
		t.Errorf("the archive or the index is wrong:\n%s", plain["archive"])
	}
	wantChanges(t, check(t, "out"), baselineOf(t, r))
}
