// Package examples_test takes the adapters through real mounts, as a user does.
package examples_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/powercut/powercut/fakedev/fusefs"
)

const (
	pass      = 0
	violation = 1
	usage     = 2
)

// expect runs the script, and wants an exit code and some text in the output.
func expect(t *testing.T, code int, text string, args ...string) {
	t.Helper()
	run := exec.CommandContext(t.Context(), "sh", append([]string{"run"}, args...)...)
	run.Env = append(os.Environ(), "POWERCUT_RUNS="+t.TempDir())
	output, err := run.CombinedOutput()
	if run.ProcessState.ExitCode() != code || !strings.Contains(string(output), text) {
		t.Errorf("run %q: %v; want exit code %d and %q in\n%s", args, err, code, text, output)
	}
}

// need skips the test if something that it needs is missing.
func need(t *testing.T, missing error) {
	t.Helper()
	if missing != nil && os.Getenv("POWERCUT_NO_SKIP") == "1" {
		t.Fatal(missing)
	} else if missing != nil {
		t.Skip(missing)
	}
}

func TestThroughAMount(t *testing.T) {
	need(t, fusefs.Available())
	const (
		short    = "--seeds=1-2 --steps=500"
		restarts = short + " --p-crash=0 --p-kill=0 --p-restart=10"
	)
	for _, c := range []struct {
		store, flags string
		code         int
		text         string
	}{
		{"reference log", short, pass, "Verified"},
		{"sqlite", short, pass, "Verified"},
		{"sqlite --journal wal --synchronous full", short, pass, "Verified"},
		{"sqlite --synchronous off", short + " --survival=0 --p-crash=10", violation, "lost-write"},
		{"bbolt --safe-create", short + " --p-kill=0", pass, "Verified"},
		{"bbolt", short + " --survival=0 --p-crash=10", violation, "lost-write"},
		{"goleveldb", short + " --survival=0 --p-crash=30", violation, "manifest corrupted"},
		{"goleveldb", restarts, pass, "Verified"},
		{"badger --remove-empty", restarts, pass, "Verified"},
		{"buntdb --shrink-every 8", restarts, pass, "Verified"},
	} {
		t.Run(c.store, func(t *testing.T) {
			expect(t, c.code, c.text, append([]string{c.store}, strings.Fields(c.flags)...)...)
		})
	}
}

func TestWrongUsageIsNoVerdict(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	expect(t, usage, "usage:")
	expect(t, usage, "usage:", "nosuchstore")
	expect(t, usage, "usage:", "bbolt", "-o", "elsewhere")
	expect(t, usage, "no-such-flag", "bbolt", "--no-such-flag")
}
