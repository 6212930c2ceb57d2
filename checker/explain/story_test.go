package explain_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
)

// lostAfterAFault has a synced put that a power cut takes, and the device's account of that.
const lostAfterAFault = `{"type":"header","format":2,"commit":"sync","writes":"instant"}
{"type":"invoke","id":1,"op":"read"}
{"type":"complete","id":1,"status":"ENOENT"}
{"type":"invoke","id":2,"op":"put","seq":1,"length":192}
{"type":"complete","id":2,"status":"ok"}
{"type":"invoke","id":3,"op":"sync"}
{"type":"fault","call":{"kind":"sync","name":"log"},"error":"EIO"}
{"type":"complete","id":3,"status":"ok"}
{"type":"outage","kind":"power","detail":"idle","lost":[{"kind":"create","name":"\u001b"},{"kind":"bytes","name":"log","length":207}]}
{"type":"invoke","id":4,"op":"read"}
{"type":"complete","id":4,"status":"ENOENT"}
{"type":"end"}
`

func TestExplanationsWordTheDevicesFacts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.jsonl")
	if err := os.WriteFile(path, []byte(lostAfterAFault), 0o666); err != nil {
		t.Fatal(err)
	}
	text := checker.CheckFile(path, checker.Options{}).Violations[0].Text()
	for _, want := range []string{
		"event 6  fault: sync log: EIO\n",
		`event 8  power cut: idle; lost: create \x1b; lost: log: bytes 0-206` + "\n",
		"Diagnostics:\n  idle\n  lost: create \\x1b\n  lost: log: bytes 0-206\n",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in\n%s", want, text)
		}
	}
}

func TestShortStory(t *testing.T) {
	src, err := histories.NewJSONReader(strings.NewReader(lostAfterAFault))
	if err != nil {
		t.Fatal(err)
	}
	got, err := explain.ShortStory(src, 10)
	const want = `   3  #2 put obj 0 seq 1 (192 bytes) -> ok
   5  #3 sync
   6  fault: sync log: EIO
   7  #3 -> ok
   8  outage power
        idle
        lost: create \x1b
        lost: log: bytes 0-206
  10  #4 read obj 0 -> ENOENT`
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}
