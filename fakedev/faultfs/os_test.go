//go:build linux

package faultfs_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"reflect"
	"syscall"
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/vfs"
)

// hostFS calls package os directly, with names as they are given.
type hostFS struct {
	vfs.FS
	dir string
}

func (h hostFS) OpenFile(name string, flag int, perm fs.FileMode) (vfs.File, error) {
	return os.OpenFile(h.dir+name, flag, perm)
}
func (h hostFS) ReadFile(name string) ([]byte, error)       { return os.ReadFile(h.dir + name) }
func (h hostFS) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(h.dir + name) }
func (h hostFS) Stat(name string) (fs.FileInfo, error)      { return os.Stat(h.dir + name) }
func (h hostFS) MkdirAll(name string, m fs.FileMode) error  { return os.MkdirAll(h.dir+name, m) }
func (h hostFS) Remove(name string) error                   { return os.Remove(h.dir + name) }
func (h hostFS) Rename(from, to string) error               { return os.Rename(h.dir+from, h.dir+to) }
func (h hostFS) Link(from, to string) error                 { return os.Link(h.dir+from, h.dir+to) }

// client makes random calls, and describes each answer.
type client struct {
	fsys  vfs.FS
	rng   *rand.Rand
	files []vfs.File
	// sync does the syncs, which on a real disk would only cost time.
	sync bool
}

func (c *client) name() string {
	names := []string{"a", "b", "c", "d", "e", "d/a", "d/b", "e/a", "d/e", "d/e/a", "./a", "d//b", "d/../c", "a/x"}
	return names[c.rng.IntN(len(names))]
}

func (c *client) step() string {
	name, other := c.name(), c.name()
	kind := c.rng.IntN(24)
	switch kind {
	case 0, 1, 2, 3:
		flag := []int{os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_RDWR}[c.rng.IntN(4)]
		for _, extra := range []int{os.O_CREATE, os.O_CREATE, os.O_CREATE, os.O_EXCL, os.O_TRUNC, os.O_APPEND} {
			if c.rng.IntN(4) == 0 {
				flag |= extra
			}
		}
		file, err := c.fsys.OpenFile(name, flag, 0o644)
		if err == nil {
			c.files = append(c.files, file)
		}
		return answer(err, "open", name, flag)
	case 4:
		return answer(c.fsys.MkdirAll([]string{"d", "e/", "d/e", "a/x"}[c.rng.IntN(4)], 0o755), "mkdir")
	case 5:
		return answer(c.fsys.Remove(name), "remove", name)
	case 6, 7:
		return answer(c.fsys.Rename(name, other), "rename", name, other)
	case 8:
		return answer(c.fsys.Link(name, other), "link", name, other)
	case 9:
		data, err := c.fsys.ReadFile(name)
		return answer(err, "readfile", name, len(data), crc32.ChecksumIEEE(data))
	case 10:
		entries, err := c.fsys.ReadDir(name)
		var names []string
		for _, e := range entries {
			names = append(names, fs.FormatDirEntry(e))
		}
		return answer(err, "readdir", name, names)
	case 11:
		return describeInfo(c.fsys.Stat(name))
	case 12:
		if dir := []string{".", "d", "e", "d/e"}[c.rng.IntN(4)]; c.sync {
			_ = c.fsys.SyncDir(dir) // it may not exist
		}
		return "syncdir"
	}
	if len(c.files) == 0 {
		return "no file"
	}
	return c.fileStep(c.files[len(c.files)-1-c.rng.IntN(min(len(c.files), 4))], kind)
}

func (c *client) fileStep(file vfs.File, kind int) string {
	off := c.rng.Int64N(3*faultfs.BlockSize) - 10
	p := make([]byte, 1+c.rng.IntN([]int{50, 9000}[c.rng.IntN(2)]))
	for i, first := 0, c.rng.Int(); i < len(p); i++ {
		p[i] = byte(first + i%251)
	}
	switch kind {
	case 13, 14, 15:
		n, err := file.Write(p)
		return answer(err, "write", n)
	case 16:
		n, err := file.WriteAt(p, off)
		return answer(err, "writeat", off, n)
	case 17:
		n, err := file.Read(p)
		return answer(err, "read", n, crc32.ChecksumIEEE(p[:n]))
	case 18:
		n, err := file.ReadAt(p, off)
		return answer(err, "readat", off, n, crc32.ChecksumIEEE(p[:n]))
	case 19:
		whence := c.rng.IntN(3)
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return "offsets in a directory differ between filesystems"
		}
		n, err := file.Seek(off-faultfs.BlockSize, whence)
		return answer(err, "seek", n)
	case 20:
		return answer(file.Truncate(off), "truncate", off)
	case 21:
		if c.sync {
			_ = file.Sync() // it may be closed
		}
		return "sync"
	case 22:
		return describeInfo(file.Stat())
	}
	return answer(file.Close(), "close")
}

func (c *client) closeAll() {
	for _, file := range c.files {
		file.Close()
	}
	c.files = nil
}

func describeInfo(info fs.FileInfo, err error) string {
	if err != nil {
		return answer(err, "stat")
	}
	if info.IsDir() {
		return "directory " + info.Name()
	}
	return fmt.Sprint("file ", info.Name(), info.Size())
}

// answer gives an error by its type and its cause, since paths differ.
func answer(err error, call ...any) string {
	cause := "other"
	var errno syscall.Errno
	switch {
	case err == nil:
		cause = "ok"
	case errors.As(err, &errno):
		cause = errno.Error()
	case errors.Is(err, io.EOF):
		cause = "EOF"
	case errors.Is(err, fs.ErrClosed):
		cause = "closed"
	}
	return fmt.Sprintf("%v: %s (%T)", call, cause, err)
}

// Syncs, kills and crashes that lose nothing must never show in an answer.
func TestAnswersAsOSDoes(t *testing.T) {
	for seed := range uint64(150) {
		dir := t.TempDir()
		root, err := vfs.OS(dir)
		must(t, err)
		f := faultfs.New(faultfs.WithProfile(profiles[seed%2]))
		host := client{fsys: hostFS{root, dir + "/"}, rng: rand.New(rand.NewPCG(seed, 0))}
		fake := client{fsys: f, rng: rand.New(rand.NewPCG(seed, 0)), sync: true}
		for round := range 4 {
			for step := range 120 {
				if got, want := fake.step(), host.step(); got != want {
					t.Fatalf("seed %d, round %d, step %d:\n got %s\nwant %s", seed, round, step, got, want)
				}
			}
			if f = f.Kill(); round == 1 {
				f = f.CrashWith(faultfs.CrashConfig{UnsyncedPercent: 100, Seed: seed, Sectors: seed%4 < 2})
			}
			host.closeAll()
			fake.fsys, fake.files = f, nil
			if got, want := tree(t, f.Kill()), tree(t, root); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, round %d: the files differ:\n got %v\nwant %v", seed, round, got, want)
			}
		}
		must(t, root.Close())
	}
}
