package crashtest_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/powercut/powercut/checker"
)

// daemon leaves the program's session, its parent and its environment. It holds a
// lock for as long as it lives, so the program does not start if the last one is left.
const daemon = `exec 9>lock; flock -n 9 || exit 1; (setsid env -i sh -c 'echo $$ >>pids; exec sleep 600' </dev/null >/dev/null 2>&1 &); `

// alive returns the processes in the file pids that are still running.
func (u user) alive() (pids []string) {
	for pid := range strings.FieldsSeq(u.read("pids")) {
		if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestAnOutageEndsEveryProcess(t *testing.T) {
	for _, wrapper := range []string{"timeout 600 env ", "exec setsid env ", "exec 8<&0; setsid -f env <&8 "} {
		t.Run(wrapper, func(t *testing.T) {
			u := newMountingUser(t)
			u.record(0, "--exec", daemon+wrapper+program("log"), "--seeds", "1-2", "-j", "1", "--steps", "500", "-o", "out")
			u.check(checker.OK, "out")
			if left := u.alive(); len(left) > 0 {
				t.Errorf("processes %v are left", left)
			}
		})
	}
}

// A store that outlived the kill would see its input end, and close cleanly.
func TestAKillLeavesNoTimeToFlush(t *testing.T) {
	u := newMountingUser(t)
	u.record(0, "--exec", "cat | timeout 600 env "+program("buffered"), "--floor", "kill=acked", "--seeds", "1-2", "--steps", "500",
		"--p-crash", "0", "--p-kill", "20", "--p-synced", "0", "--p-fault", "0", "--ambush", "0", "--p-recovery-cut", "0", "-o", "out")
	u.wantText(u.check(checker.Violated, "out"), "2 histories: lost-write after a kill")
}

func TestKillingRecordLeavesNoMountAndNoProcess(t *testing.T) {
	for _, how := range []string{"--seed=1", "--seeds=1-1"} {
		t.Run(how, func(t *testing.T) {
			u := newMountingUser(t)
			cmd, temp := u.command("--exec", daemon+program("log"), how, "--steps", "1000000", "-o", "out"), t.TempDir()
			cmd.Env = append(cmd.Env, "TMPDIR="+temp) // SIGKILL leaves no time to clean it
			u.signal(cmd, syscall.SIGKILL, func() bool {
				pids, _ := os.ReadFile(u.path("pids"))
				return strings.Count(string(pids), "\n") > 8
			})
			mounted := func() bool {
				mounts, _ := os.ReadFile("/proc/self/mounts")
				return strings.Contains(string(mounts), temp)
			}
			for deadline := time.Now().Add(time.Minute); len(u.alive()) > 0 || mounted(); time.Sleep(10 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("processes %v are left; mounted: %v", u.alive(), mounted())
				}
			}
		})
	}
}

func TestTheMountsPathIsAbsolute(t *testing.T) {
	u := newMountingUser(t)
	relative, err := filepath.Rel(u.dir, u.temp)
	if err != nil {
		t.Fatal(err)
	}
	cmd := u.command("--exec", "cd /; "+program("log"), "--seeds", "1-1", "--steps", "100", "-o", "out")
	cmd.Env = append(cmd.Env, "TMPDIR="+relative)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestAProgramThatKeepsItsDataOutsideIsRefused(t *testing.T) {
	u := newMountingUser(t)
	u.wantText(u.record(2, "--exec", `echo 1 >"$POWERCUT_DIR/lock"; POWERCUT_DIR=. `+program("log"), "--seeds", "1-1", "-o", "out"), "outside the mount")
}

// Only one instance runs at a time, as if the machine had room for no more. So the last
// of the seeds waits for many times the limit.
func TestACrowdedMachineBlamesNoStore(t *testing.T) {
	u := newMountingUser(t)
	u.record(0, "--exec", "exec 9>lock; flock 9; sleep 0.3; "+program("log"), "--seeds", "1-12", "-j", "12", "--timeout", "1500ms",
		"--steps", "30", "--p-crash", "0", "--p-kill", "0", "--p-restart", "0", "--p-fault", "0", "-o", "out")
	u.wantText(u.check(checker.OK, "out"), "no outage")
}
