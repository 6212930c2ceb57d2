package mutants

import (
	"strings"
	"testing"
)

func TestEveryBugStillApplies(t *testing.T) {
	root, err := Root(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, bug := range All() {
		if edited, err := bug.Apply(root); err != nil || len(edited) == 0 {
			t.Errorf("%s edits %d files: %v", bug.Name, len(edited), err)
		}
		if seen[bug.Name] {
			t.Errorf("two bugs are named %s", bug.Name)
		}
		seen[bug.Name] = true
	}
}

func TestAStaleEditFailsLoudly(t *testing.T) {
	for _, old := range []string{"text that is not there", "func"} {
		bug := Bug{Name: "stale", Edits: []Edit{{coreDir + "disk.go", old, ""}}}
		if _, err := bug.Build(t.Context(), t.TempDir()); err == nil || !strings.Contains(err.Error(), "no longer applies") {
			t.Errorf("replacing %q: %v", old, err)
		}
	}
}

func TestFind(t *testing.T) {
	want := All()[3].Name
	if bug, err := Find(want); err != nil || bug.Name != want || bug.Family == nil {
		t.Errorf("got %+v, %v", bug, err)
	}
	if _, err := Find("no-such-bug"); err == nil {
		t.Error("an unknown name was found")
	}
}
