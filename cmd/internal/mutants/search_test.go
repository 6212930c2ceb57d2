//go:build mutants

package mutants

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestMutantsOfTheSearch disables each rule of the search in turn, and expects its test to fail.
func TestMutantsOfTheSearch(t *testing.T) {
	root, err := Root(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	overlay, err := searchSwitches().writeOverlay(root, dir)
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(dir, "checker.test.exe")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", program, "./checker")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	run := func(t *testing.T, disabled, pattern string) (output string, passed bool) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		test := exec.CommandContext(ctx, program, "-test.v", "-test.run", pattern)
		test.Dir, test.Env = filepath.Join(root, "checker"), append(os.Environ(), disableVariable+"="+disabled)
		out, err := test.CombinedOutput()
		if ctx.Err() != nil {
			t.Fatalf("%s did not end", pattern)
		}
		return string(out), err == nil
	}

	// The control: with nothing disabled, each of the tests exists and passes.
	rules := slices.Concat(searchGuards, searchPruning)
	var tests []string
	for _, r := range rules {
		top, _, _ := strings.Cut(r.testName(), "/")
		tests = append(tests, top)
	}
	control, _ := run(t, "", "^("+strings.Join(tests, "|")+")$")

	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			if !strings.Contains(control, "--- PASS: "+r.testName()+" (") {
				t.Fatalf("%s does not pass even with the rule", r.testName())
			}
			if _, passed := run(t, r.name, "^"+strings.ReplaceAll(r.testName(), "/", "$/^")+"$"); passed {
				t.Errorf("%s passes without the rule", r.testName())
			}
		})
	}
}
