//go:build unix

package crashtest_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/powercut/powercut/checker"
)

// signal starts record and, once it is under way, signals its process group as a
// terminal would. It returns what record printed.
func (u user) signal(cmd *exec.Cmd, sig syscall.Signal, underWay func() bool) string {
	u.Helper()
	var output strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &output, &output, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		u.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); !underWay() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	if err := syscall.Kill(-cmd.Process.Pid, sig); err != nil {
		u.Fatal(err)
	}
	_ = cmd.Wait()
	return output.String()
}

func (u user) interrupt(cmd *exec.Cmd, underWay func() bool) string {
	u.Helper()
	output := u.signal(cmd, syscall.SIGINT, underWay)
	if cmd.ProcessState.ExitCode() != 2 {
		u.Fatalf("after Ctrl-C: %v\n%s", cmd.ProcessState, output)
	}
	return output
}

// wantWholeFiles wants a sweep that does not pass, though each history in it does.
func (u user) wantWholeFiles(dir string) {
	u.Helper()
	u.check(checker.Inconclusive, dir)
	for _, path := range u.histories(dir) {
		if result := checker.CheckFile(path, checker.Options{}); result.Verdict != checker.OK {
			u.Errorf("%s is %v: %s", path, result.Verdict, result.Reason)
		}
	}
}

func TestAnInterruptedSweepDoesNotPass(t *testing.T) {
	u := newUser(t)
	u.wantText(u.interrupt(u.command("--seeds", "1-9999", "-o", "out"), func() bool { return len(u.histories("out")) > 2 }), "interrupted")
	u.wantWholeFiles("out")
	if entries, _ := os.ReadDir(u.path("out")); len(entries) != len(u.histories("out"))+1 {
		t.Errorf("more than histories and a manifest is left: %v", entries)
	}
}

func TestAKilledSweepDoesNotPassUntilItIsRunAgain(t *testing.T) {
	u := newUser(t)
	args := []string{"--seeds", "1-40", "--steps", "3000", "-o", "out"}
	cmd := u.command(args...)
	cmd.Env = append(cmd.Env, "TMPDIR="+t.TempDir()) // SIGKILL leaves no time to clean it
	u.signal(cmd, syscall.SIGKILL, func() bool { return len(u.histories("out")) > 0 })
	if len(u.histories("out")) < 40 {
		u.wantWholeFiles("out")
	}
	u.record(0, args...)
	u.check(checker.OK, "out")
}

func TestAWorkerKilledFromOutsideIsNotTheStoresFault(t *testing.T) {
	u := newUser(t)
	u.wantText(u.record(2, "--target", "killed", "--seeds", "1-2", "-o", "out"), "killed from outside")
	u.check(checker.Inconclusive, "out")
}

func TestAFullDiskStopsTheSweep(t *testing.T) {
	u := newUser(t)
	cmd := u.command("--seeds", "1-4", "-o", "out")
	// A limit on file sizes fails a write as a full disk does. The manifest fits.
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 40; exec "$@"`, "sh"}, cmd.Args...)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 2 {
		t.Errorf("%v, want exit status 2", cmd.ProcessState)
	}
	u.wantText(string(output), "file too large")
	u.wantWholeFiles("out")
}
