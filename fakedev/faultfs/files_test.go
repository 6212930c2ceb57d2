package faultfs_test

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/powercut/powercut/fakedev/faultfs"
)

func TestFullDisk(t *testing.T) {
	const block = faultfs.BlockSize
	f := faultfs.New(faultfs.WithCapacity(2 * block)).Crash()
	first, second := open(t, f, "first"), open(t, f, "second")
	n, err := first.WriteAt(make([]byte, 3*block), 100)
	if wantErr(t, err, syscall.ENOSPC); n != 2*block-100 {
		t.Errorf("the short write stored %d bytes", n)
	}
	_, err = first.WriteAt([]byte("an overwrite needs no space"), 0)
	must(t, err)

	must(t, f.Remove("first"))
	_, err = second.Write([]byte("x"))
	wantErr(t, err, syscall.ENOSPC)
	play(t, f, "kill; write second x") // which closes every file
	must(t, first.Close())

	must(t, second.Allocate(0, 2*block, true))
	_, err = open(t, f, "third").Write([]byte("x"))
	wantErr(t, err, syscall.ENOSPC)
	_, err = second.Write(make([]byte, 2*block))
	must(t, err)
	f.SetCapacity(0)
	play(t, f, "write third x")
}

func TestHooksAreToldWhereAWriteNeedsSpace(t *testing.T) {
	const block = faultfs.BlockSize
	f := play(t, faultfs.New(), "write f x")
	file := open(t, f, "f")
	must(t, file.Allocate(2*block, 2*block, true))
	var got []faultfs.Range
	f.Add(faultfs.Rule{Op: faultfs.OpWrite, Err: syscall.EIO, Before: func(c faultfs.Call) { got = append(got, c.Unallocated) }})
	for _, off := range []int64{0, 100, block + 100, 3 * block} {
		_, err := file.WriteAt(make([]byte, block), off)
		wantErr(t, err, syscall.EIO)
	}
	if want := []faultfs.Range{{block, 0}, {block, 100}, {block + 100, block - 100}, {4 * block, 0}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestReservationsOutliveACrashButNotAPunch(t *testing.T) {
	const block = faultfs.BlockSize
	f := faultfs.New()
	must(t, open(t, f, "f").Allocate(block, 4*block, false))
	f = play(t, f, "sync f; syncdir .; crash; write f x 8192")
	before, _ := f.Usage()
	if after, _ := play(t, f, "punch f 8192 8192").Usage(); before != 4*block || after != 2*block {
		t.Errorf("takes %d bytes, and %d after the punch", before, after)
	}
}

func TestRewritesTakeLittleMemory(t *testing.T) {
	f := faultfs.New(faultfs.WithoutCallLog())
	file := open(t, f, "f")
	for i := range 200_000 {
		_, err := file.WriteAt([]byte{byte(i)}, 0)
		must(t, err)
	}
	if items := len(f.Pending(false).Items); items < 256 || items > 3000 {
		t.Errorf("%d items are pending", items)
	}
}

func TestAModeWaitsForAnFsync(t *testing.T) {
	f := play(t, faultfs.New(), "put f x; syncdir .")
	must(t, f.Chmod("f", 0o600))
	for _, c := range []struct {
		script string
		mode   fs.FileMode
	}{{"kill", 0o644}, {"datasync f", 0o644}, {"sync f", 0o600}} {
		info, err := play(t, f, c.script).Crash().Stat("f")
		if must(t, err); info.Mode() != c.mode {
			t.Errorf("after %s: mode %v", c.script, info.Mode())
		}
	}
}

func TestATimeThatWasSetOutlivesAKill(t *testing.T) {
	f, when := play(t, faultfs.New(), "put f x; syncdir ."), time.Unix(1_000_000, 0)
	open(t, f, "f").Node().SetModTime(when)
	if info, err := f.Kill().Stat("f"); err != nil || !info.ModTime().Equal(when) {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestSymbolicLinksStayInside(t *testing.T) {
	f := play(t, faultfs.New(), "mkdir d/e; symlink d/e e; symlink ../f d/e/up; write e/up x; symlink /etc abs; symlink .. out; symlink loop/loop loop")
	if data, err := f.ReadFile("d/f"); string(data) != "x" {
		t.Errorf("read %q, %v", data, err)
	}
	for _, name := range []string{"abs", "abs/passwd", "out/f", "loop"} {
		if _, err := f.Stat(name); err == nil || os.IsNotExist(err) {
			t.Errorf("%s: %v", name, err)
		}
	}
	// The last walk is remembered, but not one through a link.
	play(t, f, "write e/g x; remove e; symlink d e; write e/g y")
	if data, _ := f.ReadFile("d/g"); string(data) != "y" {
		t.Errorf("read %q through the new link", data)
	}
}

func TestSparseFile(t *testing.T) {
	f := play(t, faultfs.New(), "truncate f 2000000000; write f x 1999999999; sync f; syncdir .; crash")
	tail := make([]byte, 3)
	_, err := open(t, f, "f").ReadAt(tail, 2e9-3)
	must(t, err)
	if used, _ := f.Usage(); used != faultfs.BlockSize || string(tail) != "\x00\x00x" {
		t.Errorf("takes %d bytes, and ends in %q", used, tail)
	}
	_, err = open(t, f, "f").WriteAt(tail, 1<<63-2)
	wantErr(t, err, syscall.EFBIG)
	wantErr(t, open(t, f, "f").Truncate(1<<62), syscall.EFBIG)
}

func TestRemovedFileCanComeBackWithWhatWasSyncedSince(t *testing.T) {
	f := play(t, faultfs.New(), "put f old; syncdir .")
	file := open(t, f, "f")
	must(t, f.Remove("f"))
	_, err := file.Write([]byte("new"))
	must(t, err)
	must(t, file.Sync())
	wantFiles(t, f.Crash(), "f=new")
	wantFiles(t, play(t, f, "syncdir .; crash"), "")
}

func TestBadNames(t *testing.T) {
	f := faultfs.New()
	for _, name := range []string{"", "/f", "../f", "a\x00b", strings.Repeat("x", 256)} {
		if _, err := f.OpenFile(name, os.O_CREATE, 0o644); err == nil || f.MkdirAll(name, 0o755) == nil {
			t.Errorf("%q is accepted", name)
		}
	}
	wantFiles(t, f, "")
}

func TestView(t *testing.T) {
	f := play(t, faultfs.New(), "mkdir d/e; put d/a hello; syncdir .; syncdir d; crash; write b world; link b d/c")
	must(t, fstest.TestFS(f.FS(), "b", "d/a", "d/c", "d/e"))
	_, err := f.FS().Open("missing")
	wantErr(t, err, fs.ErrNotExist)
}

func TestProfileText(t *testing.T) {
	for _, want := range profiles {
		text, err := want.MarshalText()
		must(t, err)
		got := faultfs.Profile(9)
		if must(t, got.UnmarshalText(text)); got != want {
			t.Errorf("%s is read as %v", text, got)
		}
	}
	if err := new(faultfs.Profile).UnmarshalText([]byte("xfs")); err == nil || !strings.Contains(err.Error(), "posix or ext4") {
		t.Errorf("xfs: %v", err)
	}
}
