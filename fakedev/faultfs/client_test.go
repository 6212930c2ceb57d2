package faultfs_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"syscall"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/vfs"
)

// client makes random calls, and describes each answer.
type client struct {
	fsys  vfs.FS
	rng   *rand.Rand
	files []vfs.File
	// synced hears of each sync. Without it there are none: on a real disk they
	// would only cost time.
	synced func(fs.FileInfo)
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
		if dir := []string{".", "d", "e", "d/e"}[c.rng.IntN(4)]; c.synced != nil && c.fsys.SyncDir(dir) == nil {
			info, _ := c.fsys.Stat(dir)
			c.synced(info)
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
		if c.synced != nil && file.Sync() == nil {
			info, _ := file.Stat()
			c.synced(info)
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
