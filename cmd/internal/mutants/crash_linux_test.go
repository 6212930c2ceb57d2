//go:build mutants

package mutants

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// TestMutantsOfTheCrashModel switches on each kindness in turn, and expects the conformance
// test to find a state of ext4 that the model then lacks.
func TestMutantsOfTheCrashModel(t *testing.T) {
	const mostSequences = 5000
	root, err := Root(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	overlay, err := kindnessSwitches().writeOverlay(root, dir)
	if err != nil {
		t.Fatal(err)
	}
	program := filepath.Join(dir, "conformance.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", program, "./fakedev/internal/conformance")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	run := func(t *testing.T, kindness string, seed, sequences int) (output string, passed bool) {
		test := exec.CommandContext(t.Context(), program, "-test.v", "-test.timeout=5m", "-workers=1", "-test.run", "TestConformance/^ext4$",
			fmt.Sprint("-seed=", seed), fmt.Sprint("-sequences=", sequences))
		test.Env = append(os.Environ(), kindnessVariable+"="+kindness)
		out, err := test.CombinedOutput()
		return string(out), err == nil
	}
	if output, _ := run(t, "", 1, 1); strings.Contains(output, "--- SKIP") {
		t.Skip(output)
	}

	mismatch := regexp.MustCompile(`(?s)The nearest that .*? -seed (\d+)`)
	for _, k := range kindnesses {
		t.Run(k.name, func(t *testing.T) {
			output, _ := run(t, k.name, 1, mostSequences)
			found := mismatch.FindStringSubmatch(output)
			if found == nil {
				t.Fatalf("no mismatch:\n%s", output)
			}
			seed, _ := strconv.Atoi(found[1])
			if output, passed := run(t, "", seed, 1); !passed {
				t.Fatalf("sequence %d fails even without the kindness:\n%s", seed, output)
			}
			t.Logf("caught by sequence %d", seed)
		})
	}
}
