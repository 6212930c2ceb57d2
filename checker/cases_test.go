package checker

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
)

var update = flag.Bool("update", false, "rewrite testdata/explanations.txt")

func cases(t testing.TB, verdict string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("testdata", "cases", verdict, "*"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no %s cases: %v", verdict, err)
	}
	return paths
}

func TestCasesGetTheirFoldersVerdict(t *testing.T) {
	for verdict := OK; verdict <= Violated; verdict++ {
		for _, path := range cases(t, verdict.String()) {
			got := CheckFile(path, Options{})
			if got.Verdict != verdict || (got.Reason != "") != (verdict == Inconclusive || verdict == Unreadable) {
				t.Errorf("%s: %s, reason %q", path, got.Verdict, got.Reason)
			}
		}
	}
}

// The explanations are read by people, so they are kept whole, and reviewed as a diff.
func TestExplanations(t *testing.T) {
	const golden = "testdata/explanations.txt"
	var got strings.Builder
	for _, path := range cases(t, "violation") {
		for _, v := range CheckFile(path, Options{}).Violations {
			fmt.Fprintf(&got, "=== %s: %s\n%s\n", filepath.Base(path), v.Cause, v.Text())
		}
	}
	if *update {
		if err := os.WriteFile(golden, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r\n", "\n"), got.String()); diff != "" {
		t.Errorf("explanations changed; if that is right, run with -update:\n%s", diff)
	}
}

func TestOnePassNamesTheSameRule(t *testing.T) {
	for _, path := range cases(t, "violation") {
		want, got := CheckFile(path, Options{}).Violations[0], Check(load(t, path).source(), Options{}).Violations[0]
		want.Explanation.Story = nil
		if diff := cmp.Diff(want, got); diff != "" || got.Rule.Promise() == "" {
			t.Errorf("%s: promise %q\n%s", path, got.Rule.Promise(), diff)
		}
	}
}

func TestFloorsOverrideTheHeader(t *testing.T) {
	for _, c := range []struct {
		path   string
		floors histories.Floors
		want   Verdict
	}{
		{"ok/synced-unstable-write-lost.jsonl", histories.Floors{Power: histories.Synced}, Violated},
		{"ok/synced-unstable-write-lost.jsonl", histories.Floors{Kill: histories.Acked}, OK},
		{"ok/unsynced-write-lost.jsonl", histories.Floors{Power: histories.Acked}, Violated},
		{"violation/stricter-power-floor.jsonl", histories.Floors{Power: histories.Durable}, OK},
		{"violation/stricter-power-floor.jsonl", histories.Floors{Restart: histories.Durable}, Violated},
	} {
		if got := CheckFile("testdata/cases/"+c.path, Options{Floors: c.floors}); got.Verdict != c.want {
			t.Errorf("%s with %s: %s, want %s", c.path, c.floors, got.Verdict, c.want)
		}
	}
}

func TestSceneOfEveryCase(t *testing.T) {
	const maxSceneEvents = 100 + 300 + 1 + 20 // still open, before, the violation, after
	for _, path := range cases(t, "violation") {
		v := CheckFile(path, Options{}).Violations[0]
		scene, err := Inspect(load(t, path).source(), Options{}, v)
		if err != nil {
			t.Fatal(err)
		}
		if n := len(scene.Events); n > maxSceneEvents || scene.Events[n-1].Position < v.Position {
			t.Errorf("%s: %d events up to %d, for a violation at %d", path, n, scene.Events[n-1].Position, v.Position)
		}
		wrongAnswer := v.Obj != nil && v.Rule != explain.OperationError
		if wrongAnswer && !strings.Contains(scene.Window, fmt.Sprintf(`"#%d `, *v.ID)) || !wrongAnswer && scene.Window != "" {
			t.Errorf("%s: a picture of %d bytes for %s", path, len(scene.Window), v.Rule)
		}
	}
}

func TestSceneFollowsTheDurableFloor(t *testing.T) {
	floors := func(first, second Position) []explain.Floor {
		return []explain.Floor{{}, {Position: first, Seq: 1}, {Position: second, Seq: 2}}
	}
	for path, want := range map[string][]explain.Floor{
		"synced-write-lost.jsonl":           floors(4, 8),
		"stabilized-write-lost.jsonl":       floors(6, 12),
		"sync-after-recovery-forgets.jsonl": floors(4, 11),
	} {
		h := load(t, "testdata/cases/violation/"+path)
		scene, err := Inspect(h.source(), Options{}, Check(h.source(), Options{}).Violations[0])
		if diff := cmp.Diff(want, scene.Floors); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", path, err, diff)
		}
	}
}
