package crashtest_test

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"

	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder/crashtest"
	"github.com/powercut/powercut/recorder/kv"
	"github.com/powercut/powercut/recorder/reference"
)

func TestRun(t *testing.T) {
	crashtest.Run(t, reference.Log(), "--seeds=1-4")
	t.Run("a name (with) [odd] parts", func(t *testing.T) {
		crashtest.Run(t, reference.Files(), "--seeds=1-2")
		crashtest.Run(t, reference.Blockstore(), "--seeds=1-2", "--swarm")
	})
}

func TestEachRunHasAFolderOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	crashtest.Run(t, reference.Log(), "--seeds=1-2", "-o", dir)
	crashtest.Run(t, reference.Log(), "--seeds=1-2", "-o", dir, "--swarm")
	if runs, err := os.ReadDir(dir); err != nil || len(runs) != 2 {
		t.Errorf("%v, %v; want two folders", runs, err)
	}
}

// failingTest runs the test again as a user's, and wants it to fail.
func (u user) failingTest(args []string, env ...string) string {
	u.Helper()
	cmd := exec.Command(self(), append([]string{"-test.run", "^" + u.Name() + "$"}, args...)...)
	cmd.Env = append(append(os.Environ(), roleVariable+"=user", "TMPDIR="+u.dir), env...)
	output, err := cmd.CombinedOutput()
	if err == nil {
		u.Fatalf("the test passed:\n%s", output)
	}
	return string(output)
}

var userVice = flag.String("vice", "", "how the store of TestWorkersAreTheUsersTest goes wrong")

func TestWorkersAreTheUsersTest(t *testing.T) {
	if os.Getenv(roleVariable) == "user" {
		target := reference.Files()
		switch *userVice {
		case "forgetful":
			target = forgetful()
		case "complains":
			target.Open = func(fsys vfs.FS) (kv.Store, error) {
				t.Error("the adapter's own check")
				return reference.Files().Open(fsys)
			}
		case "leaks":
			// A goroutine that outlives an injected error has its worker retired.
			target.Open = func(fsys vfs.FS) (kv.Store, error) {
				if err := fsys.SyncDir("."); errors.Is(err, syscall.EIO) {
					t.Error("the adapter's own check")
					go func() { select {} }()
				}
				return reference.Files().Open(fsys)
			}
			crashtest.Run(t, target, "--seeds=1-1", "--faults=fsync", "--p-fault=10", "--p-recovery-cut=80", "--steps=1000", "--p-large=0")
			return
		}
		crashtest.Run(t, target, "--seeds=1-4", "--steps=500")
		return
	}
	u := newUser(t)
	u.wantText(u.failingTest([]string{"-vice", "forgetful"}), "lost-write", "-vice forgetful")
	u.wantText(u.failingTest([]string{"-vice=complains"}), "the adapter's own check")
	u.wantText(u.failingTest([]string{"-vice=leaks"}), "the adapter's own check")
}

func TestRunFails(t *testing.T) {
	if os.Getenv(roleVariable) == "user" {
		crashtest.Run(t, reference.Files(), "--seeds=1-2")
		crashtest.Run(t, forgetful(), "--seeds=1-4")
		return
	}
	u := newUser(t)
	goTest := func(env ...string) string { return u.failingTest(nil, env...) }
	output := goTest()
	u.wantText(output, "lost-write", "The histories are kept in", "go test -count=1 -v -run '^TestRunFails$' github.com/")
	replay := regexp.MustCompile(`env POWERCUT_REPLAY=(\S+) (POWERCUT_CALL=\S+)`).FindStringSubmatch(output)
	if replay == nil {
		t.Fatalf("no replay command in:\n%s", output)
	}
	u.wantText(goTest("POWERCUT_REPLAY="+replay[1], replay[2]), "was violation (lost-write), now violation")
	u.wantText(goTest("POWERCUT_SHRINK="+replay[1], replay[2]), "shrunk from")
	u.wantText(goTest("POWERCUT_REPLAY="+replay[1], "POWERCUT_CALL=TestRenamed:1"), "nothing ran")
	u.wantText(goTest("POWERCUT_CALL=TestLeftOver:1"), "lost-write")
}
