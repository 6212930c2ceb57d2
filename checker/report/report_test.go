package report_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/checker/report"
	"github.com/powercut/powercut/checker/report/internal/results"
	"github.com/powercut/powercut/checker/report/internal/sample"
	"github.com/powercut/powercut/histories"
)

func check(t *testing.T, paths ...string) *report.Report {
	t.Helper()
	r, err := report.Check(paths, report.Options{Digests: true})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func wantRun(t *testing.T, paths []string, verdict checker.Verdict, phrases ...string) string {
	t.Helper()
	var text strings.Builder
	if got, err := report.Run(&text, paths...); got != verdict || err != nil {
		t.Errorf("%v: got %v, %v; want %v\n%s", paths, got, err, verdict, &text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(text.String(), phrase) {
			t.Errorf("%v: no %q in\n%s", paths, phrase, &text)
		}
	}
	return text.String()
}

func TestSweepsCannotPassByAccident(t *testing.T) {
	t.Chdir(t.TempDir())
	shard := func(i int) histories.Manifest { return histories.Manifest{Sweep: "s", Shard: i, Shards: 3} }
	sample.Shard(t, "split/0", shard(0), sample.Kept)
	sample.Shard(t, "split/1", shard(1), sample.Refused)
	sample.Shard(t, "split/2", shard(2))
	sample.Shard(t, "other", histories.Manifest{Sweep: "t", Shard: 2, Shards: 3}, sample.Kept)
	sample.Shard(t, "whole", histories.Manifest{}, sample.Kept, sample.Kept)
	sample.Shard(t, "refuses", histories.Manifest{}, sample.Refused, sample.Refused)
	sample.Shard(t, "unfinished", histories.Manifest{Unfinished: true}, sample.Kept)
	sample.Kept.Write(t, sample.Shard(t, "swapped", histories.Manifest{}, sample.Kept)+"/seed-0.msgpack", 9)
	sample.File(t, sample.Shard(t, "second", histories.Manifest{}, sample.Kept)+"/manifest-b.json",
		`{"format":1,"shards":1,"histories":[{"seed":5,"file":"seed-5.msgpack"}]}`)
	sample.File(t, "only-plan/manifest.json", `{"format":1,"shards":1,"histories":[{"seed":5,"file":"seed-5.msgpack"}]}`)
	sample.File(t, sample.Shard(t, "damaged", histories.Manifest{}, sample.Kept)+"/manifest.json", `{"format":1,"sha`)
	sample.File(t, "escapes/manifest.json", `{"format":1,"shards":1,"histories":[{"file":"../whole/seed-0.msgpack"}]}`)
	sample.File(t, "empty/notes.txt", "")
	mixed := sample.Shard(t, "one-config", histories.Manifest{}, sample.Kept, sample.Kept)
	sample.WriteEvents(t, mixed+"/seed-1.msgpack", histories.Origin{Config: "other"}, sample.Refused.Events())
	sample.File(t, sample.Shard(t, "results", histories.Manifest{}, sample.Kept, sample.Kept)+"/seed-1.msgpack",
		`{"file":"a.msgpack","verdict":"ok","violations":[]}`+"\n")

	for _, c := range []struct {
		paths   string
		verdict checker.Verdict
		phrase  string
	}{
		{"split", checker.OK, "PASS: 2 histories, 2 ok"},
		{"split/2 split/0 split/1", checker.OK, "PASS"},
		{"split/0", checker.Inconclusive, "lack shard 1-2"},
		{"split/0 split/1 other", checker.Inconclusive, "lack shard 2"},
		{"split/0/seed-0.msgpack", checker.OK, "PASS"},
		{"whole/seed-0.msgpack whole whole/.", checker.OK, "2 histories"},
		{"refuses", checker.Inconclusive, "2 outages but never read a promised change back"},
		{"refuses whole", checker.Inconclusive, "never read"},
		{"refuses/seed-0.msgpack", checker.OK, "PASS"},
		{"one-config", checker.Inconclusive, `"other" refused every write`},
		{"results", checker.Inconclusive, "it is missing"},
		{"unfinished", checker.Inconclusive, "did not finish"},
		{"swapped", checker.Inconclusive, "holds seed 9"},
		{"second", checker.Inconclusive, "seed-5.msgpack"},
		{"only-plan", checker.Inconclusive, "missing"},
		{"damaged", checker.Unreadable, "not a readable manifest"},
		{"escapes", checker.Unreadable, "not a name in its folder"},
		{"whole empty", checker.Unreadable, "no history found"},
		{"whole nowhere", checker.Unreadable, "nowhere"},
	} {
		wantRun(t, strings.Fields(c.paths), c.verdict, c.phrase)
	}
	for _, path := range []string{"empty", "nowhere"} {
		if verdict, err := report.Run(&strings.Builder{}, path); err == nil || verdict == checker.OK {
			t.Errorf("%s: %v, %v", path, verdict, err)
		}
	}
}

func TestSearchFindsEachHistoryOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	sample.Shard(t, "runs/1", histories.Manifest{}, sample.Kept)
	sample.Kept.Write(t, "runs/baseline.jsonl", 1) // a history, whatever its name
	sample.File(t, "runs/before.jsonl", `{"file":"a","verdict":"ok"}`)
	for _, ignored := range []string{"runs/1/seed-0.evidence/wal.msgpack", "runs/1/._seed-0.msgpack", "runs/1/.powercut-x.tmp"} {
		sample.File(t, ignored, "junk")
	}
	for link, target := range map[string]string{"runs/latest": "1", "runs/1/loop": ".."} {
		if err := os.Symlink(target, link); err != nil {
			t.Skipf("no symbolic links here: %v", err)
		}
	}
	wantRun(t, []string{"runs", "runs/latest"}, checker.OK, "2 histories")
	wantRun(t, []string{"runs/before.jsonl"}, checker.Unreadable, "not a history")
}

func TestADanglingLinkIsAnError(t *testing.T) {
	t.Chdir(t.TempDir())
	sample.Shard(t, "all/0", histories.Manifest{}, sample.Kept)
	if err := os.Symlink("gone", "all/1"); err != nil {
		t.Skipf("no symbolic links here: %v", err)
	}
	wantRun(t, []string{"all"}, checker.Unreadable, "a dangling link to gone")
	wantRun(t, []string{"all/0", "all/1"}, checker.Unreadable, "a dangling link to gone")
}

func TestTheSummarySaysWhatWasJudgedAndWhatWasNotTried(t *testing.T) {
	t.Chdir(t.TempDir())
	sample.Shard(t, "cut", histories.Manifest{Recorded: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)}, sample.Kept)
	calm := slices.DeleteFunc(sample.Kept.Events(), func(e histories.Event) bool { return e.Type == histories.Outage })
	path := sample.Shard(t, "calm", histories.Manifest{}, sample.Kept) + "/seed-0.msgpack"
	sample.WriteEvents(t, path, histories.Origin{Store: "mine"}, append([]histories.Event{{Type: histories.Fault}}, calm...))

	wantRun(t, []string{"cut"}, checker.OK, "Checked cut: ", ", recorded 2026-03-04 05:06:07 UTC", "(model 2); no injected errors\n")
	wantRun(t, []string{"calm"}, checker.OK, "Checked calm: mine, last written 2", "(model 2); no outage\n")
	wantRun(t, []string{"cut", "calm"}, checker.OK, "; no outage in 1 sweep; no injected errors in 1 sweep\n")
}

func TestFailuresAreGroupedByCause(t *testing.T) {
	stories := make([]sample.Story, 150)
	for i := range stories {
		stories[i] = []sample.Story{sample.Lost, sample.Lost, sample.Stale}[i/50]
	}
	stories[7], stories[9] = sample.Kept, sample.CutShort
	dir := sample.Shard(t, t.TempDir(), histories.Manifest{}, stories...)
	text := wantRun(t, []string{dir}, checker.Violated,
		"VIOLATION in 98 histories: lost-write", "seeds 0-6, 8, 10-99", "VIOLATION in 50 histories: stale-read",
		"INCONCLUSIVE in 1 history", "record --replay", "FAIL: 150 histories, 1 ok, 1 inconclusive, 148 violation")
	if n := strings.Count(text, "=== "); n != 2 {
		t.Errorf("%d failures are explained, want 2", n)
	}
}

func TestTwoStoresDoNotShareAProblem(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, store := range []string{"a", "b"} {
		sample.WriteEvents(t, store+".msgpack", histories.Origin{Store: store}, sample.Lost.Events())
	}
	if problems := check(t, ".").Problems(); len(problems) != 2 {
		t.Errorf("%d problems, want 2", len(problems))
	}
}

func baselineOf(t *testing.T, r *report.Report) report.Baseline {
	t.Helper()
	var lines strings.Builder
	if err := r.WriteJSON(&lines); err != nil {
		t.Fatal(err)
	}
	baseline, err := report.ReadBaseline(sample.File(t, filepath.Join(t.TempDir(), "b.jsonl"), lines.String()))
	if err != nil {
		t.Fatal(err)
	}
	return baseline
}

func wantChanges(t *testing.T, r *report.Report, baseline report.Baseline, want ...string) {
	t.Helper()
	r.Compare(baseline)
	var got []string
	for _, change := range r.Comparison.Changes {
		got = append(got, filepath.ToSlash(strings.Join(strings.Fields(change.String()), " ")))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) || r.Passed() != (len(want) == 0) {
		t.Errorf("passed: %v\n got %q\nwant %q", r.Passed(), got, want)
	}
}

func TestBaseline(t *testing.T) {
	t.Chdir(t.TempDir())
	sample.Lost.Write(t, "old/a/h.jsonl", 1)
	sample.Unsynced.Write(t, "old/b/h.jsonl", 2)
	baseline := baselineOf(t, check(t, "old"))

	// Moved, renamed and converted, and joined by a history that passes.
	sample.Lost.Write(t, "new/b/h.msgpack", 1)
	sample.Unsynced.Write(t, "new/z.jsonl", 2)
	sample.Kept.Write(t, "new/fresh.jsonl", 3)
	wantChanges(t, check(t, "new"), baseline)

	strict, err := report.Check([]string{"old"}, report.Options{Digests: true, Options: checker.Options{Floors: histories.Floors{Power: histories.Acked}}})
	if err != nil {
		t.Fatal(err)
	}
	wantChanges(t, strict, baseline, "worse old/b/h.jsonl: ok -> violation (lost-write)")
	wantChanges(t, check(t, "old"), baselineOf(t, strict), "better old/b/h.jsonl: violation (lost-write) -> ok")
	wantChanges(t, check(t, "old/a", sample.CutShort.Write(t, "short.jsonl", 4)), baseline,
		"new short.jsonl: not in the baseline -> inconclusive", "gone old/b/h.jsonl: ok -> not found")

	// Another history that fails in the same way, under the same name.
	sample.Lost.Write(t, "old/a/h.jsonl", 5)
	wantChanges(t, check(t, "old"), baseline, "new old/a/h.jsonl: not in the baseline -> violation (lost-write)")

	// Without digests the ends of the paths decide.
	wantChanges(t, check(t, "old"), report.Baseline{
		{File: `C:\runs\b\h.jsonl`, Verdict: checker.OK},
		{File: `C:\runs\a\h.jsonl`, Verdict: checker.Violated, Violations: []results.Finding{{Rule: explain.StaleRead}}},
	}, "other rule old/a/h.jsonl: violation (stale-read) -> violation (lost-write)")
}

func TestReadBaseline(t *testing.T) {
	const line = `{"file":"a","verdict":"ok"}`
	path := filepath.Join(t.TempDir(), "b.jsonl")
	if got, err := report.ReadBaseline(sample.File(t, path, "\ufeff"+line+"\r\n\r\n"+strings.ReplaceAll(line, ",", `,`+"\n"+`"model": 1.0, "seed": 7.0,`))); err != nil || len(got) != 2 {
		t.Errorf("as an editor saves it: %v, %v", got, err)
	}
	for content, want := range map[string]string{
		"":                                "holds no results",
		line + line[:9]:                   "result 2: the file stops",
		"[" + line + "]":                  "one a line",
		`{"type":"header",` + line[1:]:    `"file" and "verdict"`,
		`{"file":"a","verdict":"fine"}`:   "fine",
		`{"file":7,"verdict":"ok"}`:       `"file" cannot be a JSON number`,
		"PASS: 200 histories, 200 ok ...": "result 1",
	} {
		if _, err := report.ReadBaseline(sample.File(t, path, content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
