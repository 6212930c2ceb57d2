package examples_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/powercut/powercut/fakedev/fusefs"
)

// needServer skips the test unless a program is on the PATH or matches the pattern, and an adapter can run it.
func needServer(t *testing.T, program, pattern string) {
	t.Helper()
	need(t, fusefs.Available())
	if found, _ := filepath.Glob(pattern); found == nil {
		_, err := exec.LookPath(program)
		need(t, err)
	}
	if os.Geteuid() != 0 {
		if output, err := exec.CommandContext(t.Context(), "unshare", "--ipc", "--map-current-user", "true").CombinedOutput(); err != nil {
			need(t, fmt.Errorf("it needs root or user namespaces: %w: %s", err, output))
		}
	}
}

// Servers start slowly, so these runs have few outages.
var fewOutages = []string{"--fs=posix,ext4", "--seeds=1-2", "--steps=300", "--p-large=0", "--p-fault=0", "--p-crash=10", "--p-restart=5", "--survival=0"}

func TestPostgreSQL(t *testing.T) {
	needServer(t, "initdb", "/usr/lib/postgresql/*/bin/initdb")
	expect(t, pass, "Verified", append([]string{"postgres"}, fewOutages...)...)
	expect(t, violation, "VIOLATION", append([]string{"postgres --no-sync"}, fewOutages...)...)
}

// The shared memory that a killed server leaves is in its IPC namespace, which must not be ours.
func TestAServerHasItsOwnSharedMemory(t *testing.T) {
	needServer(t, "unshare", "")
	const script = `import os, server; os.execvp("unshare", server.isolated("nobody", ["readlink", "/proc/self/ns/ipc"]))`
	python := exec.CommandContext(t.Context(), "python3", "-c", script)
	python.Dir = "python"
	theirs, err := python.Output()
	if ours, _ := os.Readlink("/proc/self/ns/ipc"); err != nil || string(theirs) == ours+"\n" {
		t.Errorf("its namespace is %q (%v), and ours %q", theirs, err, ours)
	}
}

func TestRedis(t *testing.T) {
	needServer(t, "redis-server", "")
	expect(t, pass, "Verified", append([]string{"redis --repair"}, fewOutages...)...)
	expect(t, violation, "lost-write", append([]string{"redis --no-sync"}, fewOutages...)...)
}
