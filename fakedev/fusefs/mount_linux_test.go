package fusefs_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/fusefs"
)

func mounted(dir string) bool {
	return len(get(mountinfo.GetMounts(mountinfo.SingleEntryFilter(dir)))) > 0
}

var (
	storeUnsynced = program("store into a mapping", func() {
		file := named(0)
		memory := mapped(file, 3)
		copy(memory, "old")
		check(file.Sync())
		copy(memory, "new")
	})
	readNew = program("read new", func() { want(string(get(os.ReadFile("f"))), "new") })
	readOld = program("read old", func() { want(string(get(os.ReadFile("f"))), "old") })
)

func TestMappedStoresSurviveAKillButNotAPowerCut(t *testing.T) {
	fsys := faultfs.New()
	dir, server := mount(t, fsys)
	run(t, storeUnsynced, dir).kill()
	if got := contents(fsys)["f"]; got != "new" {
		t.Errorf("after the kill the filesystem has %q", got)
	}
	run(t, readNew, dir) // stays alive, and keeps the old mount busy
	must(t, server.Unmount())

	server, err := fusefs.Mount(fsys.Crash(), dir)
	must(t, err)
	defer func() { must(t, server.Unmount()) }()
	run(t, readOld, dir)
}

var (
	syncHeld  = program("sync a held file", func() { check(create("held", 0).Sync()) })
	syncOther = program("sync another file", func() { get(named(unix.O_SYNC).WriteString("x")) })
)

func holdSyncs(t *testing.T, fsys *faultfs.FS, dir string, count int) (*faultfs.Gate, []*child) {
	t.Helper()
	gate := faultfs.NewGate()
	var held []*child
	for i := range count {
		sub := strconv.Itoa(i)
		must(t, fsys.MkdirAll(sub, 0o755))
		fsys.Add(gate.Rule(faultfs.OpSync, func(c faultfs.Call) bool { return c.Name == sub+"/held" }))
		held = append(held, start(t, syncHeld, filepath.Join(dir, sub)))
		gate.Await()
	}
	t.Cleanup(gate.Release)
	return gate, held
}

func TestHeldCallsBlockNoOther(t *testing.T) {
	fsys := faultfs.New()
	dir, _ := mount(t, fsys)
	gate, held := holdSyncs(t, fsys, dir, 6)
	run(t, syncOther, dir)
	gate.Release()
	for _, c := range held {
		c.awaitDone(t)
	}
}

func TestUnmountWaitsForNoHeldCall(t *testing.T) {
	fsys := faultfs.New()
	dir, server := mount(t, fsys)
	holdSyncs(t, fsys, dir, 1)
	must(t, server.Unmount())
	if mounted(dir) {
		t.Error("still mounted")
	}
}

// Users without privileges mount this way.
func TestMountThroughTheHelper(t *testing.T) {
	fusefs.ForgoPrivileges(t)
	fsys := faultfs.New()
	dir, server := mount(t, fsys)
	run(t, syncOther, dir) // stays alive, and keeps the mount busy
	must(t, server.Unmount())
	if data, _ := fsys.Durable("f"); string(data) != "x" || mounted(dir) {
		t.Errorf("durable: %q, mounted: %v", data, mounted(dir))
	}
}

func TestAvailableSaysWhatToInstall(t *testing.T) {
	fusefs.ForgoPrivileges(t)
	t.Setenv("PATH", "")
	if err := fusefs.Available(); err == nil || !strings.Contains(err.Error(), "fuse3") {
		t.Errorf("got %v", err)
	}
}

var serveHere = program("serve", func() { get(fusefs.Mount(faultfs.New(), "a dir")) })

func TestMountEndsWithItsServer(t *testing.T) {
	needFUSE(t)
	dir := filepath.Join(t.TempDir(), "a dir")
	must(t, os.Mkdir(dir, 0o755))
	server := run(t, serveHere, filepath.Dir(dir))
	t.Cleanup(func() { must(t, fusefs.Detach(dir)) })
	run(t, syncOther, dir)
	server.kill()
	for deadline := time.Now().Add(30 * time.Second); mounted(dir); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the mount outlived its server")
		}
	}
}

func TestDetach(t *testing.T) {
	needFUSE(t)
	dir := filepath.Join(t.TempDir(), "a dir")
	must(t, fusefs.Detach(filepath.Join(dir, "missing", "too")))
	must(t, os.Mkdir(dir, 0o755))
	must(t, fusefs.Detach(dir))

	t.Run("a dead server's mount", func(t *testing.T) {
		path := os.Getenv("PATH")
		t.Setenv("PATH", "") // the janitor will find no program to unmount with
		if fusefs.Available() != nil {
			t.Setenv("PATH", path) // so it is a race, which Detach must not mind
		}
		run(t, serveHere, filepath.Dir(dir)).kill()
	})
	must(t, fusefs.Detach(dir))
	if mounted(dir) {
		t.Error("still mounted")
	}
}

func TestMountNeedsADirectory(t *testing.T) {
	needFUSE(t)
	file := filepath.Join(t.TempDir(), "file")
	if _, err := fusefs.Mount(faultfs.New(), file); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("on nothing: %v", err)
	}
	must(t, os.WriteFile(file, nil, 0o644))
	if _, err := fusefs.Mount(faultfs.New(), file); !errors.Is(err, unix.ENOTDIR) {
		t.Errorf("on a file: %v", err)
	}
}

func BenchmarkMountAndUnmount(b *testing.B) {
	needFUSE(b)
	dir := b.TempDir()
	for b.Loop() {
		server, err := fusefs.Mount(faultfs.New(), dir)
		must(b, err)
		must(b, server.Unmount())
	}
}
