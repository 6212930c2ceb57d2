package crashtest_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/fakedev/fusefs"
)

func newMountingUser(t *testing.T) user {
	need(t, fusefs.Available())
	u := newUser(t)
	t.Cleanup(func() {
		if mounts, _ := os.ReadFile("/proc/self/mounts"); strings.Contains(string(mounts), u.temp) {
			t.Errorf("a mount is left:\n%s", mounts)
		}
	})
	return u
}

func program(role string) string {
	return fmt.Sprintf("%s=%s %s", roleVariable, role, shellescape.Quote(self()))
}

func TestProgramsPassThroughFUSE(t *testing.T) {
	for role, promise := range map[string]string{"log": "--floor kill=acked --swarm", "files": "--commit immediate"} {
		t.Run(role, func(t *testing.T) {
			u := newMountingUser(t)
			u.record(0, append(strings.Fields(promise), "--exec", program(role), "--seeds", "1-3", "--steps", "500", "-o", "out")...)
			u.check(checker.OK, "out")
		})
	}
}

func TestMappedPagesOutliveAKillAndMayOutliveAPowerCut(t *testing.T) {
	u := newMountingUser(t)
	common := []string{"--exec", program("mapped"), "--commit", "immediate", "--objects", "6", "--value-size", "4096", "--seeds", "1-2", "--steps", "500", "--p-restart", "0"}
	u.record(0, append(common, "--p-crash", "0", "--p-kill", "10", "-o", "kills")...)
	u.check(checker.OK, "kills")
	u.record(0, append(common, "--p-crash", "10", "--p-kill", "0", "--survival", "100", "-o", "landed")...)
	u.check(checker.OK, "landed")
	u.record(0, append(common, "--p-crash", "10", "--p-kill", "0", "--survival", "0", "-o", "lost")...)
	u.wantText(u.check(checker.Violated, "lost"), "lost-write", "--exec")
}

func TestSyncAndSyncfsWork(t *testing.T) {
	for _, role := range []string{"mapped-sync", "files-syncfs"} {
		t.Run(role, func(t *testing.T) {
			u := newMountingUser(t)
			u.record(0, "--exec", program(role), "--commit", "immediate", "--objects", "6", "--value-size", "4096", "--seeds", "1-2", "--steps", "400", "-o", "out")
			u.check(checker.OK, "out")
		})
	}
}

func TestAFailureAfterACallThatIsNotModelledIsInconclusive(t *testing.T) {
	u := newMountingUser(t)
	const collapse = `f=$POWERCUT_DIR/spare; truncate -s 8192 "$f"; fallocate --collapse-range -l 4096 "$f"; `
	u.record(0, "--exec", collapse+program("mapped"), "--commit", "immediate", "--objects", "6", "--value-size", "4096", "--seeds", "1", "--steps", "500", "-o", "out")
	u.wantText(u.check(checker.Inconclusive, "out"), "FALLOC_FL_COLLAPSE_RANGE")
}

// The kernel keeps the bytes of a failed write in its cache, and takes them for written.
func TestAFailedWriteDoesNotHauntTheNextProcess(t *testing.T) {
	u := newMountingUser(t)
	u.record(0, "--exec", program("slots"), "--objects", "6", "--value-size", "64", "--seeds", "1-6", "--steps", "700", "--p-fault", "8", "--faults", "write", "-o", "out")
	u.check(checker.OK, "out")
}

func TestARerunThatBreaksDoesNotPassOnTheOldHistories(t *testing.T) {
	u := newMountingUser(t)
	args := []string{"--exec", "test ! -e broken && " + program("log"), "--seeds", "1-2", "--steps", "500", "-o", "out"}
	u.record(0, args...)
	u.check(checker.OK, "out")
	u.write("broken", "")
	u.record(2, args...)
	u.check(checker.Inconclusive, "out")
}

func TestASuspendedSweepBlamesNoStore(t *testing.T) {
	u := newMountingUser(t)
	// The seed's first start stops record, which is the parent's parent, for longer than the timeout.
	const suspend = `if [ -e out/.powercut-*.tmp ] && mkdir once; then r=$(cut -d' ' -f4 /proc/$PPID/stat); kill -STOP $r; sleep 3; kill -CONT $r; sleep 0.1; fi; `
	u.record(0, "--exec", suspend+program("log"), "--seeds", "1-1", "--steps", "500", "--p-recovery-cut", "0", "--timeout", "2s", "-o", "out")
	u.check(checker.OK, "out")
	if _, err := os.Stat(u.path("once")); err != nil {
		t.Error("record was never stopped")
	}
}

func TestAProgramThatCannotBeTestedIsNamed(t *testing.T) {
	const ready = `echo '{"ready":true}'; `
	for command, want := range map[string][]string{
		"no-such-program":         {"did not start", "exit status 127", "not found"},
		"true":                    {`never printed {"ready":true}`, "exit status 0"},
		"echo Welcome; sleep 60":  {`printed "Welcome"`},
		"sleep 60":                {`did not print {"ready":true} within 1s`},
		ready + "sleep 60":        {"did not answer", "within 1s"},
		ready + "read x; echo ok": {`printed "ok"`},
		ready + `read x; echo '{"id":7,"status":"ok"}'; cat`: {"answered id 7"},
		ready + `read x; echo '{"id":1,"status":"ok"}'; cat`: {"never touched the mount", "$POWERCUT_DIR"},
	} {
		t.Run(want[0], func(t *testing.T) {
			u := newMountingUser(t)
			u.wantText(u.record(2, "--exec", command, "--timeout", "1s", "-o", "out"), want...)
			u.check(checker.Inconclusive, "out")
		})
	}
}

func TestAProgramsDeathIsAFinding(t *testing.T) {
	u := newMountingUser(t)
	u.record(0, "--exec", `echo '{"ready":true}'; read x; echo starting >&2; echo "no luck in $POWERCUT_DIR" >&2; exit 3`, "--seeds", "1-2", "-o", "out")
	u.wantText(u.check(checker.Violated, "out"), "VIOLATION in 2 histories: died: no luck in $POWERCUT_DIR", "exit status 3")
}

func TestAnInterruptLeavesNoMountAndNoProcess(t *testing.T) {
	for _, how := range []string{"--seed=1", "--seeds=1-9"} {
		t.Run(how, func(t *testing.T) {
			u := newMountingUser(t)
			cmd := u.command("--exec", "sleep 60 >/dev/null 2>&1 & echo $! $$ >>pids; "+program("log"), how, "--steps", "1000000", "-o", "out")
			u.wantText(u.interrupt(cmd, func() bool {
				pids, _ := os.ReadFile(u.path("pids"))
				return strings.Count(string(pids), "\n") > 5
			}), "interrupted")
			for field := range strings.FieldsSeq(u.read("pids")) {
				if pid, _ := strconv.Atoi(field); syscall.Kill(pid, 0) == nil {
					t.Errorf("process %d is left", pid)
				}
			}
			u.check(checker.Inconclusive, "out")
		})
	}
}
