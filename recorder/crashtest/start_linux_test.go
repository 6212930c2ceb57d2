package crashtest_test

import (
	"os"
	"testing"

	"github.com/powercut/powercut/checker"
)

func TestSetupRunsOnceForAProgram(t *testing.T) {
	u := newMountingUser(t)
	const setup = `echo ran >>"$OLDPWD/count"; ln licence hard; ln -s "$PWD/hard" soft`
	command := `grep -q granted "$POWERCUT_DIR/soft" && [ "$POWERCUT_DIR/soft" -ef "$POWERCUT_DIR/licence" ] && ` + program("log")
	u.record(0, "--exec", command, "--from", licence(t), "--setup", setup, "--seeds", "1-3", "-j", "2", "--steps", "400", "--p-large", "0", "--p-fault", "0", "-o", "out")
	u.check(checker.OK, "out")
	u.wantText(u.record(2, "--replay", "out/seed-1.msgpack", "--exec", command, "--from", licence(t)), "add\n  --setup 'echo ran")
	if count := u.read("count"); count != "ran\n" {
		t.Errorf("the setup has left %q", count)
	}
}

func TestASetupThatFailsIsWrongUsage(t *testing.T) {
	u := newUser(t)
	u.wantText(u.record(2, "--target", "log", "--setup", "echo no luck; exit 3", "-o", "out"), "--setup", "exit status 3", "no luck")
	u.check(checker.Inconclusive, "out")
}

func TestAnotherUserCanReachTheMountPoint(t *testing.T) {
	u := newMountingUser(t)
	u.record(2, "--exec", `stat -c %a "$POWERCUT_DIR/.." >mode`, "-o", "out")
	if mode, _ := os.ReadFile(u.path("mode")); string(mode) != "711\n" {
		t.Errorf("the mount point's folder has the mode %q", mode)
	}
}
