package start_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/recorder/internal/start"
)

// shell runs a command in a folder, and returns its output.
func shell(t *testing.T, dir, command string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", command)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

// folder returns a new folder, as a command leaves it.
func folder(t *testing.T, command string) string {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+w", dir).Run() }) // or removing it fails, and says so
	shell(t, dir, command)
	return dir
}

// ownTemp gives the test a temporary folder that anyone can enter, and wants it left empty.
func ownTemp(t *testing.T) {
	t.Helper()
	temp := t.TempDir()
	if err := errors.Join(os.Chmod(temp, 0o755), os.Chmod(filepath.Dir(temp), 0o755)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", temp)
	t.Cleanup(func() {
		if left, _ := os.ReadDir(temp); len(left) > 0 {
			t.Errorf("%v is left in the temporary folder", left)
		}
	})
}

func mustMake(t *testing.T, r start.Recipe) string {
	t.Helper()
	ownTemp(t)
	files, err := start.Make(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := files.Remove(); err != nil {
			t.Error(err)
		}
	})
	return files.Dir
}

func wantRefusal(t *testing.T, r start.Recipe, want string) {
	t.Helper()
	ownTemp(t)
	if _, err := start.Make(t.Context(), r); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%+v: got %v, want %q", r, err, want)
	}
}

const listing = `find . -printf '%p %M %U:%G %n %l\n' | sort; find . -type f -printf '%p %T@ ' -exec cksum {} ';' | sort`

func TestACopyKeepsEverything(t *testing.T) {
	from := folder(t, `mkdir -p d/e; echo one >d/f; ln d/f hard; ln -s d/f soft; ln -s d/none dangling; mkfifo fifo
		if [ $(id -u) = 0 ]; then chown -h 123:456 . d/f soft; fi
		chmod 4750 d/f; chmod 1777 d/e; chmod 555 d; chmod 750 .`)
	attributes := unix.Setxattr(filepath.Join(from, "hard"), "user.colour", []byte("red"), 0) == nil
	before := shell(t, from, listing)
	dir := mustMake(t, start.Recipe{From: from})
	if got := shell(t, dir, listing); got != before {
		t.Errorf("the copy is\n%s\nwant\n%s", got, before)
	}
	value := make([]byte, 3)
	if _, err := unix.Getxattr(filepath.Join(dir, "d/f"), "user.colour", value); attributes && string(value) != "red" {
		t.Errorf("the attribute is %q, %v", value, err)
	}
}

func TestSetupWorksOnTheCopyAlone(t *testing.T) {
	from := folder(t, `mkdir d; echo old >f; ln -s "$PWD/f" d/absolute; ln -s "$PWD" top; chmod 555 d`)
	before := shell(t, from, listing)
	dir := mustMake(t, start.Recipe{From: from, Setup: `echo new >d/absolute && ln -s "$POWERCUT_DIR/d" made && [ "$PWD" = "$POWERCUT_DIR" ] && [ -f "$OLDPWD/start.go" ]`})
	if got, want := shell(t, dir, "cat f; readlink d/absolute top made; stat -c %a d"), "new\n../f\n.\nd\n555\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if after := shell(t, from, listing); after != before {
		t.Errorf("the user's folder changed from\n%s\nto\n%s", before, after)
	}
}

func TestWhatCannotBeAStartIsRefused(t *testing.T) {
	for command, want := range map[string]string{
		"ln -s /nowhere l":                        "l -> /nowhere leads outside",
		`ln -s "$PWD-sibling" l`:                  "-sibling leads outside",
		`ln -s "$PWD/../x" l`:                     "l -> ../x leads outside",
		"mkdir d; ln -s ../.. d/l":                "d/l -> ../.. leads outside",
		"ln -s none/../../x l":                    "l -> none/../../x leads outside",
		"mkdir d; ln -s .. d/up; ln -s d/up/.. l": "l -> d/up/.. leads outside",
		"ln -s l l":                               "cannot tell where the link l -> l leads",
		"truncate -s 200M a b":                    "limit of 256 MiB",
	} {
		t.Run(command, func(t *testing.T) {
			wantRefusal(t, start.Recipe{From: folder(t, command), Setup: "exit 9"}, want)
			wantRefusal(t, start.Recipe{Setup: command}, want)
		})
	}
	for command, want := range map[string]string{
		"echo out; echo err >&2; exit 3":     "exit status 3\nits output:\nout\nerr",
		"truncate -s 1G a; sleep 60":         "limit of 256 MiB",
		`rmdir "$PWD"; ln -s nowhere "$PWD"`: "has removed $POWERCUT_DIR",
	} {
		t.Run(command, func(t *testing.T) { wantRefusal(t, start.Recipe{Setup: command}, want) })
	}
}

func TestSetupLeavesNothingRunning(t *testing.T) {
	dir := mustMake(t, start.Recipe{Setup: "setsid sleep 60 & echo $! >pid"})
	if pid, _ := strconv.Atoi(strings.TrimSpace(shell(t, dir, "cat pid"))); syscall.Kill(pid, 0) == nil {
		t.Errorf("process %d is left", pid)
	}
}

func TestSetupCanBeInterrupted(t *testing.T) {
	ownTemp(t)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := start.Make(ctx, start.Recipe{Setup: "sleep 60"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

func TestAnotherUserGetsInOnlyDuringSetup(t *testing.T) {
	if _, err := exec.LookPath("setpriv"); err != nil || os.Geteuid() != 0 {
		if os.Getenv("POWERCUT_NO_SKIP") == "1" {
			t.Fatal("it needs root and setpriv")
		}
		t.Skip("it needs root and setpriv")
	}
	const asOther = "setpriv --reuid 123 --regid 123 --clear-groups "
	dir := mustMake(t, start.Recipe{Setup: `chown 123 . && ` + asOther + `touch "$POWERCUT_DIR/f" && ! ` + asOther + `ls "$POWERCUT_DIR/.."`})
	if got := shell(t, dir, "stat -c %u f; "+asOther+`test -r "$PWD/f" || echo private`); got != "123\nprivate\n" {
		t.Errorf("got %q", got)
	}
}
