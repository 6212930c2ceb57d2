package fusefs_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/fusefs"
)

const (
	programVar = "FUSEFS_TEST_PROGRAM"
	dirVar     = "FUSEFS_TEST_DIR"
)

// programs run in a child process, in the mount. Each stays alive when it is
// done, so that nothing is flushed by its exit.
var programs = map[string]func(){}

func TestMain(m *testing.M) {
	name := os.Getenv(programVar)
	if name == "" {
		os.Exit(m.Run())
	}
	check(os.Chdir(os.Getenv(dirVar)))
	programs[name]()
	fmt.Println("done")
	_, _ = io.Copy(io.Discard, os.Stdin) // until the test is over
}

// program registers body, and returns its name.
func program(name string, body func()) string {
	programs[name] = body
	return name
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	check(err)
	return value
}

func want[T comparable](got, wanted T) {
	if got != wanted {
		panic(fmt.Sprintf("got %v, want %v", got, wanted))
	}
}

func wantErr(err, wanted error) {
	if !errors.Is(err, wanted) {
		panic(fmt.Sprintf("got %v, want %v", err, wanted))
	}
}

func create(name string, flag int) *os.File {
	return get(os.OpenFile(name, os.O_RDWR|os.O_CREATE|flag, 0o644))
}

func syncRoot() { check(get(os.Open(".")).Sync()) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needFUSE(t testing.TB) {
	t.Helper()
	err := fusefs.Available()
	if err != nil && os.Getenv("POWERCUT_NO_SKIP") != "1" {
		t.Skip(err)
	}
	must(t, err)
}

func mount(t testing.TB, fsys *faultfs.FS) (string, *fusefs.Server) {
	t.Helper()
	needFUSE(t)
	dir := t.TempDir()
	server, err := fusefs.Mount(fsys, dir)
	must(t, err)
	t.Cleanup(func() { must(t, server.Unmount()) })
	return dir, server
}

type child struct {
	cmd    *exec.Cmd
	output *bufio.Reader
}

func start(t *testing.T, name, dir string) *child {
	t.Helper()
	cmd := exec.Command(get(os.Executable()))
	cmd.Env = append(os.Environ(), programVar+"="+name, dirVar+"="+dir)
	get(cmd.StdinPipe())
	c := &child{cmd, bufio.NewReader(get(cmd.StdoutPipe()))}
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	t.Cleanup(c.kill)
	return c
}

func (c *child) awaitDone(t *testing.T) {
	t.Helper()
	if line, _ := c.output.ReadString('\n'); line != "done\n" {
		rest, _ := io.ReadAll(c.output)
		t.Fatalf("the program failed: %s%s", line, rest)
	}
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill() // it may be dead already
	_ = c.cmd.Wait()
}

func run(t *testing.T, name, dir string) *child {
	t.Helper()
	c := start(t, name, dir)
	c.awaitDone(t)
	return c
}
