//go:build unix

package report_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/powercut/powercut/checker/report/archive"
	"github.com/powercut/powercut/checker/report/internal/results"
	"github.com/powercut/powercut/checker/report/internal/sample"
	"github.com/powercut/powercut/checker/report/pages"
)

// A store's links point at a folder and a file outside, at nothing, and at their own folder.
func TestLinksInEvidenceAreNeverFollowed(t *testing.T) {
	t.Chdir(t.TempDir())
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const files, secret = "runs/seed-1.evidence/files/", "not the store's"
	sample.File(t, files+"wal", "crashed")
	sample.Lost.Write(t, "runs/seed-1.msgpack", 1)
	sample.File(t, "outside/private.jsonl", secret)
	outside, err := filepath.Abs("outside")
	must(err)
	links := map[string]string{"folder": outside, "file.jsonl": "../../../outside/private.jsonl", "dangling": "nowhere", "loop": "."}
	for name, target := range links {
		must(os.Symlink(target, files+name))
	}
	must(syscall.Mkfifo(files+"fifo", 0o600))
	must(os.Symlink(files, "alias"))

	for _, path := range []string{"runs/seed-1.evidence", files, "alias"} {
		if _, err := results.Check([]string{path}, results.Options{}); err == nil || !strings.Contains(err.Error(), "no history found") {
			t.Errorf("%s: want no history, got %v", path, err)
		}
	}

	r, err := results.Check([]string{"runs"}, results.Options{Digests: true})
	must(err)
	must(archive.Keep("out/kept", r))
	must(pages.Write("out/pages", r))
	if again := check(t, "out/kept"); len(r.Entries) != 1 || len(again.Entries) != 1 {
		t.Errorf("%d entries in the sweep and %d in the archive, want 1", len(r.Entries), len(again.Entries))
	}
	must(filepath.WalkDir("out", func(path string, entry fs.DirEntry, err error) error {
		if target, _ := os.Readlink(path); target != "" && target == links[entry.Name()] {
			delete(links, entry.Name())
		} else if data, _ := os.ReadFile(path); strings.Contains(string(data), secret) {
			t.Errorf("%s holds a file from outside", path)
		}
		return err
	}))
	if len(links) > 0 {
		t.Errorf("the archive lacks the links %v", links)
	}
}
