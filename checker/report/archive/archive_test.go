package archive_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/report/archive"
	"github.com/powercut/powercut/checker/report/internal/results"
	"github.com/powercut/powercut/checker/report/internal/sample"
	"github.com/powercut/powercut/histories"
)

func keep(t *testing.T, path string, floors histories.Floors) *results.Report {
	r, err := results.Check([]string{path}, results.Options{Digests: true, Options: checker.Options{Floors: floors}})
	if err == nil {
		err = archive.Keep("kept", r)
	}
	if err != nil {
		t.Error(err)
	}
	return r
}

// kept returns the content of the archive's files whose names match pattern.
func kept(t *testing.T, pattern string) map[string]string {
	t.Helper()
	files := map[string]string{}
	names, _ := fs.Glob(os.DirFS("kept"), pattern)
	for _, name := range names {
		data, _ := os.ReadFile(filepath.Join("kept", name)) // a folder counts as empty
		files[name] = string(data)
	}
	return files
}

func wantOne(t *testing.T, pattern, phrase string) {
	t.Helper()
	if files := slices.Collect(maps.Values(kept(t, pattern))); len(files) != 1 || !strings.Contains(files[0], phrase) {
		t.Errorf("%s: want one file with %q, got %q", pattern, phrase, files)
	}
}

func TestKeep(t *testing.T) {
	t.Chdir(t.TempDir())
	sample.Shard(t, "runs", histories.Manifest{Unfinished: true}, sample.Kept, sample.Lost, sample.CutShort)
	sample.File(t, "runs/seed-1.evidence/files/wal", "crashed")
	sample.Stale.Write(t, "runs/text.jsonl", 7)
	sample.File(t, "runs/broken.jsonl", "not JSON")

	var jobs sync.WaitGroup
	for range 3 {
		jobs.Go(func() { keep(t, "runs", histories.Floors{}) })
	}
	jobs.Wait()
	wantOne(t, "seed-1-*.msgpack", "powercut")
	wantOne(t, "seed-1-*.violation.model-*.json", `"rule":"lost-write"`)
	wantOne(t, "seed-1-*.violation.model-*.txt", filepath.Join("kept", "seed-1-"))
	wantOne(t, "seed-1-*.evidence/files/wal", "crashed")
	wantOne(t, "seed-2-*.inconclusive.*.txt", "end")
	wantOne(t, "text-*.msgpack", "\x92\xa8powercut")
	wantOne(t, "broken-*.jsonl", "not JSON")
	wantOne(t, "kept-manifest-*.txt", "did not finish")
	first := kept(t, "*")
	if len(first) != 4*3+1+2 {
		t.Errorf("the archive holds %q", slices.Sorted(maps.Keys(first)))
	}

	keep(t, "runs", histories.Floors{})
	if r := keep(t, "kept", histories.Floors{}); len(r.Failures()) != 4 || !maps.Equal(first, kept(t, "*")) {
		t.Errorf("archiving again, and archiving the archive, changed it to %q", slices.Sorted(maps.Keys(kept(t, "*"))))
	}

	sample.Stale.Write(t, "runs/seed-1.msgpack", 1)
	keep(t, "runs", histories.Floors{Power: histories.Acked})
	wantOne(t, "text-*.power-acked.json", `"floors":{"power":"acked"}`)
	now := kept(t, "*")
	for name, content := range first {
		if now[name] != content {
			t.Errorf("%s changed", name)
		}
	}
	if n := len(kept(t, "seed-1-*.msgpack")); n != 2 {
		t.Errorf("two histories of one name became %d", n)
	}
}
