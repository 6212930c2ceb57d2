package crashtest_test

import (
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/checker/report"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/crashtest"
	"github.com/powercut/powercut/recorder/kv"
	"github.com/powercut/powercut/recorder/reference"
)

// roleVariable makes the test binary a record program, or a program under test.
const roleVariable = "TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "record":
		crashtest.Main(append(targets(), kernelTargets()...)...)
	case "log":
		kv.Serve(reference.Log().Open)
	case "files":
		kv.Serve(reference.Files().Open)
	case "mapped", "mapped-sync", "files-syncfs":
		serveOnLinux(os.Getenv(roleVariable))
	case "buffered":
		kv.Serve(openBuffered)
	case "slots":
		kv.Serve(openSlots)
	}
	// Many tests wait for a time-out, which takes no core. The command line can still say otherwise.
	if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	m.Run()
}

// user is someone at a shell, in a folder of their own.
type user struct {
	*testing.T
	dir, temp string
}

func newUser(t *testing.T) user {
	t.Parallel()
	u := user{t, t.TempDir(), t.TempDir()}
	t.Cleanup(func() {
		if left, _ := os.ReadDir(u.temp); len(left) > 0 {
			t.Errorf("record left %v in the temporary folder", left)
		}
	})
	return u
}

func self() string {
	path, _ := os.Executable()
	return path
}

func (u user) path(names ...string) string {
	return filepath.Join(append([]string{u.dir}, names...)...)
}

func (u user) command(args ...string) *exec.Cmd {
	cmd := exec.Command(self(), args...)
	cmd.Dir, cmd.Env = u.dir, append(os.Environ(), roleVariable+"=record", "TMPDIR="+u.temp, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// record runs record, wants that exit status, and returns all that it printed.
func (u user) record(status int, args ...string) string {
	u.Helper()
	cmd := u.command(args...)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		u.Fatalf("record %q: %v, want exit status %d\n%s", args, cmd.ProcessState, status, output)
	}
	return string(output)
}

// check wants a verdict on some of the user's folders, and returns the report.
func (u user) check(want checker.Verdict, dirs ...string) string {
	u.Helper()
	for i, dir := range dirs {
		dirs[i] = u.path(dir)
	}
	var text strings.Builder
	if got, err := report.Run(&text, dirs...); err != nil || got != want {
		u.Fatalf("verdict %v (%v), want %v\n%s", got, err, want, &text)
	}
	return text.String()
}

func (u user) wantText(text string, parts ...string) {
	u.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			u.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func (u user) read(names ...string) string {
	u.Helper()
	text, err := os.ReadFile(u.path(names...))
	if err != nil {
		u.Fatal(err)
	}
	return string(text)
}

func (u user) histories(dir string) []string {
	paths, _ := filepath.Glob(u.path(dir, "*.msgpack"))
	return paths
}

// firstFailure returns a history in the folder that breaks a rule.
func (u user) firstFailure(dir string) string {
	u.Helper()
	for _, path := range u.histories(dir) {
		if checker.CheckFile(path, checker.Options{}).Verdict == checker.Violated {
			return path
		}
	}
	u.Fatalf("no history in %s fails", dir)
	return ""
}

// events reads a history, leaving out its lists.
func (u user) events(path string) []histories.Event {
	u.Helper()
	file, err := histories.Open(path)
	if err != nil {
		u.Fatal(err)
	}
	defer file.Close()
	var events []histories.Event
	for {
		var e histories.Event
		if err := file.Next(&e); errors.Is(err, io.EOF) {
			return events
		} else if err != nil {
			u.Fatal(err)
		}
		e.Data, e.Entries = nil, nil
		events = append(events, e)
	}
}

func (u user) write(name, text string) {
	u.Helper()
	if err := os.WriteFile(u.path(name), []byte(text), 0o666); err != nil {
		u.Fatal(err)
	}
}
