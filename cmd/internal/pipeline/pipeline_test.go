// Package pipeline_test drives the built programs from a red build to its cause.
package pipeline_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/powercut/powercut/cmd/internal/mutants"
)

type shell struct {
	*testing.T
	dir string
}

// run wants an exit status and some text from a program, and returns its stdout.
func (s shell) run(program, args string, status int, want ...string) string {
	s.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, strings.Fields(args)...)
	cmd.Dir, cmd.Stderr, cmd.Env = s.dir, &stderr, append(os.Environ(), "GITHUB_ACTIONS=")
	stdout, _ := cmd.Output()
	for _, text := range want {
		if !strings.Contains(string(stdout), text) {
			s.Errorf("%s: want %q in\n%s", args, text, stdout)
		}
	}
	if cmd.ProcessState.ExitCode() != status {
		s.Fatalf("%s: %v, want exit status %d\n%s%s", args, cmd.ProcessState, status, stdout, &stderr)
	}
	return string(stdout)
}

// find returns the first file that matches a pattern.
func (s shell) find(pattern string) string {
	s.Helper()
	paths, _ := filepath.Glob(filepath.Join(s.dir, pattern))
	if len(paths) == 0 {
		s.Fatalf("there is no %s", pattern)
	}
	return strings.TrimPrefix(paths[0], s.dir+string(filepath.Separator))
}

func (s shell) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func TestABareCheckNeverPassesAnOlderSweep(t *testing.T) {
	s := shell{t, t.TempDir()}
	record, err := mutants.Bug{}.Build(t.Context(), t.TempDir())
	s.must(err)
	check, err := mutants.BuildCheck(t.Context(), t.TempDir())
	s.must(err)
	const good = "--seeds 3-4 --steps 2000"

	s.run(record, good, 0)
	s.run(check, "", 0, "Checked runs", ": blockstore, recorded 2")
	for _, aside := range []string{"--replay runs/latest/seed-3.msgpack", "--help"} {
		s.run(record, aside, 0)
	}
	s.run(record, "--shrink runs/latest/seed-3.msgpack --typo", 2)
	s.run(check, "", 0)

	s.run(record, good+" --lying-dsik", 2)
	s.run(check, "", 2)
	s.run(record, good+" --lying-disk -o other", 0)
	s.run(check, "", 1, "Checked other")
	s.run(record, good+" -o good", 0)
	s.run(check, "", 0, "Checked good")
	s.run(record, good+" --lying-disk -o good", 2) // the folder is taken
	s.run(check, "", 2)
	s.run(record, good, 0)
	s.run(check, "", 0, "Checked runs")
}

func TestFromARedBuildToItsCause(t *testing.T) {
	s := shell{t, t.TempDir()}
	bug, err := mutants.Find("sync-joins-fsync-in-flight")
	s.must(err)
	record, err := bug.Build(t.Context(), t.TempDir())
	s.must(err)
	check, err := mutants.BuildCheck(t.Context(), t.TempDir())
	s.must(err)

	// Two steps, of which only the second turns red.
	s.run(record, "--swarm --seeds 1-24 --steps 4000", 0, "recorded 24 histories")
	s.run(check, "--archive archive --html report --junit junit.xml", 1, "VIOLATION", "record --replay")
	s.find("report/index.html")
	s.find("junit.xml")

	// The archived failure replays, and shrinks to a history that replays too.
	failure := s.find("archive/*.msgpack")
	s.run(record, "--replay "+failure+" -o again", 0, "came out the same", "now violation")
	s.run(record, "--shrink "+failure+" -o small", 0, "outage power", "lost: ", "shrunk from")
	small := s.find("small/*.msgpack")
	s.run(record, "--replay "+small+" -o again-small", 0, "came out the same", "now violation")
	changes := 0
	for line := range strings.Lines(s.run(check, "--dump "+small, 0)) {
		if strings.Contains(line, `"invoke"`) && !strings.Contains(line, `"read"`) {
			changes++
		}
	}
	if changes == 0 || changes > 10 {
		t.Errorf("the shrunk history has %d operations other than reads", changes)
	}

	// The verdicts hold wherever the histories move, until the promise changes.
	baseline := s.run(check, "--json", 1)
	s.must(os.WriteFile(filepath.Join(s.dir, "baseline.json"), []byte(baseline), 0o666))
	s.must(os.Rename(filepath.Join(s.dir, s.find("runs/2*")), filepath.Join(s.dir, "moved")))
	s.run(check, "moved --baseline baseline.json", 0)
	s.run(check, "moved --baseline baseline.json --floor power=acked", 1, "ok -> violation (lost-write)")
}
