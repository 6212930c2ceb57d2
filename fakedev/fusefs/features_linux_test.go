package fusefs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/fusefs"
)

type files map[string]string

func contents(fsys *faultfs.FS) files {
	all := files{}
	check(fs.WalkDir(fsys.FS(), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.Type() == fs.ModeSymlink {
			all[name] = "-> " + get(fsys.Readlink(name))
		} else if err == nil && e.Type().IsRegular() {
			all[name] = string(get(fsys.ReadFile(name)))
		}
		return err
	}))
	return all
}

// named creates the file f, with a durable name.
func named(flag int) *os.File {
	file := create("f", flag)
	syncRoot()
	return file
}

func mapped(file *os.File, size int) []byte {
	check(file.Truncate(int64(size)))
	return get(unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
}

// alignedPage is a buffer that O_DIRECT accepts.
func alignedPage(fill byte) []byte {
	page := get(unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON))
	copy(page, bytes.Repeat([]byte{fill}, len(page)))
	return page
}

var (
	pageOfX     = strings.Repeat("x", 4096)
	pageOfZeros = strings.Repeat("\x00", 4096)
	large       = strings.Repeat("0123456789", 100_000)
)

var features = []struct {
	program string
	rule    *faultfs.Rule
	// What the filesystem holds while the program lives, and after a crash. A nil
	// durable is the same as cached.
	cached, durable files
}{
	{program: program("fsync", func() {
		file := named(0)
		get(file.WriteString("kept"))
		check(file.Sync())
		get(file.WriteString(" lost"))
		check(file.Close())
	}), cached: files{"f": "kept lost"}, durable: files{"f": "kept"}},

	{program: program("fdatasync", func() {
		file := named(0)
		get(file.WriteString(large))
		check(unix.Fdatasync(int(file.Fd())))
		want(string(get(os.ReadFile("f"))), large)
	}), cached: files{"f": large}},

	{program: program("sync of directories", func() {
		check(os.Mkdir("d", 0o755))
		syncRoot()
		create("d/kept", 0)
		check(unix.Fdatasync(int(get(os.Open("d")).Fd())))
		check(create("d/lost", 0).Sync())
	}), cached: files{"d/kept": "", "d/lost": ""}, durable: files{"d/kept": ""}},

	{program: program("O_SYNC", func() { get(named(unix.O_SYNC).WriteString("x")) }), cached: files{"f": "x"}},
	{program: program("O_DSYNC", func() { get(named(unix.O_DSYNC).WriteString("x")) }), cached: files{"f": "x"}},

	{program: program("RWF_DSYNC", func() {
		get(unix.Pwritev2(int(named(0).Fd()), [][]byte{[]byte("x")}, 0, unix.RWF_DSYNC))
	}), cached: files{"f": "x"}},

	{program: program("O_DSYNC covers its range only", func() {
		get(named(0).WriteString(pageOfX + "y"))
		get(named(unix.O_DSYNC).WriteAt([]byte("z"), 4096))
	}), cached: files{"f": pageOfX + "z"}, durable: files{"f": pageOfZeros + "z"}},

	{program: program("O_DSYNC covers all of a long write", func() { get(named(unix.O_DSYNC).WriteString(large)) }), cached: files{"f": large}},

	{program: program("an fsync after O_DSYNC covers all", func() {
		get(named(0).WriteString(pageOfX + "y"))
		file := named(unix.O_DSYNC)
		get(file.WriteAt([]byte("z"), 4096))
		check(unix.Fdatasync(int(file.Fd())))
	}), cached: files{"f": pageOfX + "z"}},

	{program: program("msync covers its range only", func() {
		file := named(0)
		memory := mapped(file, 4097)
		get(file.WriteAt([]byte(pageOfX), 0))
		memory[4096] = 'z'
		check(unix.Msync(memory[4096:], unix.MS_SYNC))
	}), cached: files{"f": pageOfX + "z"}, durable: files{"f": pageOfZeros + "z"}},

	{program: program("write-back of a mapping", func() {
		copy(mapped(named(0), 4), "data")
		fusefs.WriteBack(get(os.Getwd()), []int{os.Getpid()})
	}), cached: files{"f": "data"}, durable: files{"f": ""}},

	{program: program("sync of everything", func() {
		copy(mapped(create("f", 0), 4), "data")
		check(fusefs.SyncAll(get(os.Getwd()), []int{os.Getpid()}))
	}), cached: files{"f": "data"}},

	{program: program("a failed fsync reaches every descriptor once", func() {
		first, second := named(0), named(0)
		get(first.WriteString("x"))
		wantErr(first.Sync(), unix.EIO)
		later := named(0)
		wantErr(second.Sync(), unix.EIO)
		check(errors.Join(first.Sync(), second.Sync(), later.Sync()))
	}), rule: &faultfs.Rule{Op: faultfs.OpSync, Err: unix.EIO, Times: 1}, cached: files{"f": "x"}, durable: files{"f": ""}},

	{program: program("symbolic links", func() {
		check(errors.Join(os.Mkdir("d", 0o755), os.Symlink("d/f", "link"), os.WriteFile("link", []byte("x"), 0o644)))
		want(get(os.Readlink("link")), "d/f")
		want(get(os.Lstat("link")).Size(), 3)
		syncRoot()
	}), cached: files{"link": "-> d/f", "d/f": "x"}, durable: files{"link": "-> d/f"}},

	{program: program("sockets and FIFOs", func() {
		get(net.Listen("unix", "socket"))
		get(net.Dial("unix", "socket"))
		check(unix.Mkfifo("fifo", 0o600))
		fifo, back := get(os.OpenFile("fifo", os.O_RDWR, 0)), make([]byte, 1)
		get(fifo.WriteString("x"))
		get(fifo.Read(back))
		want(string(back), "x")
		want(get(os.ReadDir("."))[1].Type(), fs.ModeSocket)
	}), cached: files{}},

	{program: program("extended attributes", func() {
		named(0)
		buffer := make([]byte, 64)
		check(unix.Setxattr("f", "user.a", []byte("one"), unix.XATTR_CREATE))
		wantErr(unix.Setxattr("f", "user.a", nil, unix.XATTR_CREATE), unix.EEXIST)
		wantErr(unix.Setxattr("f", "user.b", nil, unix.XATTR_REPLACE), unix.ENODATA)
		want(string(buffer[:get(unix.Getxattr("f", "user.a", buffer))]), "one")
		want(get(unix.Getxattr("f", "user.a", nil)), 3)
		want(string(buffer[:get(unix.Listxattr("f", buffer))]), "user.a\x00")
		check(unix.Removexattr("f", "user.a"))
		want(get(unix.Listxattr("f", buffer)), 0)
	}), cached: files{"f": ""}},

	{program: program("O_TMPFILE", func() {
		for _, name := range []string{"synced", "unsynced"} {
			file := get(os.OpenFile(".", unix.O_TMPFILE|os.O_RDWR, 0o644))
			if get(file.WriteString("x")); name == "synced" {
				check(file.Sync())
			}
			check(unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", file.Fd()), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW))
			want(get(file.Stat()).Sys().(*syscall.Stat_t).Nlink, 1)
		}
		syncRoot()
	}), cached: files{"synced": "x", "unsynced": "x"}, durable: files{"synced": "x", "unsynced": ""}},

	{program: program("holes", func() {
		file := named(unix.O_SYNC)
		get(file.WriteString(pageOfX + "yz"))
		check(unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE, 0, 4097))
		want(get(file.Stat()).Sys().(*syscall.Stat_t).Blocks, 8)
		check(unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_ZERO_RANGE, 4098, 1))
	}), cached: files{"f": pageOfZeros + "\x00z\x00"}, durable: files{"f": pageOfX + "yz"}},

	{program: program("RENAME_EXCHANGE", func() {
		get(create("a", unix.O_SYNC).WriteString("1"))
		check(os.Mkdir("b", 0o755))
		syncRoot()
		check(unix.Renameat2(unix.AT_FDCWD, "a", unix.AT_FDCWD, "b", unix.RENAME_EXCHANGE))
	}), cached: files{"b": "1"}, durable: files{"a": "1"}},

	{program: program("O_APPEND", func() {
		first, second := named(unix.O_APPEND), named(unix.O_APPEND)
		get(first.WriteString("a"))
		get(second.WriteString("b"))
		get(first.WriteString("c"))
	}), cached: files{"f": "abc"}, durable: files{"f": ""}},

	{program: program("O_DIRECT is not durable", func() {
		file, back := named(unix.O_DIRECT), alignedPage(0)
		get(file.Write(alignedPage('x')))
		get(file.ReadAt(back, 0))
		want(string(back), pageOfX)
	}), cached: files{"f": pageOfX}, durable: files{"f": ""}},

	{program: program("O_DIRECT with O_DSYNC", func() {
		get(named(unix.O_DIRECT | unix.O_DSYNC).Write(alignedPage('x')))
	}), cached: files{"f": pageOfX}},

	{program: program("msync", func() {
		memory := mapped(named(0), 4)
		copy(memory, "data")
		check(unix.Msync(memory, unix.MS_SYNC))
	}), cached: files{"f": "data"}},

	{program: program("fsync covers a mapping", func() {
		file := named(0)
		memory := mapped(file, 4)
		get(file.WriteAt([]byte("da"), 0))
		want(string(memory[:2]), "da")
		copy(memory[2:], "ta")
		check(file.Sync())
	}), cached: files{"f": "data"}},

	{program: program("munmap is not durable", func() {
		memory := mapped(named(0), 4)
		copy(memory, "data")
		check(unix.Munmap(memory))
	}), cached: files{"f": "data"}, durable: files{"f": ""}},

	{program: program("truncate", func() {
		get(named(unix.O_SYNC).WriteString("abcdef"))
		check(os.Truncate("f", 4))
		check(named(0).Sync())
		named(unix.O_TRUNC)
	}), cached: files{"f": ""}, durable: files{"f": "abcd"}},

	{program: program("fallocate", func() {
		file := named(0)
		check(unix.Fallocate(int(file.Fd()), 0, 1, 2))
		check(unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, 1<<20))
		want(get(file.Stat()).Size(), 3)
		check(file.Sync())
	}), cached: files{"f": "\x00\x00\x00"}},

	{program: program("rename", func() {
		get(named(unix.O_SYNC).WriteString("old"))
		get(create("tmp", unix.O_SYNC).WriteString("new"))
		wantErr(unix.Renameat2(unix.AT_FDCWD, "tmp", unix.AT_FDCWD, "f", unix.RENAME_NOREPLACE), unix.EEXIST)
		check(os.Rename("tmp", "f"))
	}), cached: files{"f": "new"}, durable: files{"f": "old"}},

	{program: program("rename of directories", func() {
		check(errors.Join(os.MkdirAll("a/b", 0o755), os.Mkdir("empty", 0o755)))
		create("a/b/f", 0)
		wantErr(unix.Rmdir("a"), unix.ENOTEMPTY)
		check(unix.Rename("a/b", "empty"))
		check(unix.Rmdir("a"))
	}), cached: files{"empty/f": ""}, durable: files{}},

	{program: program("link", func() {
		file := named(unix.O_SYNC)
		check(os.Link("f", "g"))
		want(os.SameFile(get(os.Stat("f")), get(os.Stat("g"))), true)
		get(file.WriteString("x"))
	}), cached: files{"f": "x", "g": "x"}, durable: files{"f": "x"}},

	{program: program("removed while open", func() {
		file := named(0)
		check(os.Remove("f"))
		get(file.WriteString("abc"))
		check(file.Truncate(2))
		want(string(get(os.ReadFile(fmt.Sprint("/proc/self/fd/", file.Fd())))), "ab")
		syncRoot()
	}), cached: files{}},

	{program: program("long listing", func() {
		for i := range 300 {
			check(create(fmt.Sprintf("%0100d", i), 0).Close())
		}
		entries := get(os.ReadDir("."))
		want(len(entries), 300)
		for _, e := range entries {
			check(os.Remove(e.Name()))
		}
	}), cached: files{}},

	{program: program("attributes", func() {
		when := time.Unix(1_000_000, 0)
		check(errors.Join(named(0).Chmod(0o600), os.Chtimes("f", when, when), unix.Access("f", unix.W_OK)))
		want(get(os.Stat("f")).Mode(), 0o600)
		want(get(os.Stat("f")).ModTime().Unix(), when.Unix())
		time.Sleep(20 * time.Millisecond)
		before := time.Now()
		check(os.Truncate("f", 0))
		want(get(os.Stat("f")).ModTime().Before(before), false)
	}), cached: files{"f": ""}},

	{program: program("short write", func() {
		file := named(0)
		n, err := file.WriteString("abcdef")
		want(n, 2)
		wantErr(err, unix.ENOSPC)
		get(file.WriteString("XY"))
		want(string(get(os.ReadFile("f"))), "abXY")
	}), rule: &faultfs.Rule{Op: faultfs.OpWrite, Err: unix.ENOSPC, Keep: 2, Times: 1},
		cached: files{"f": "abXY"}, durable: files{"f": ""}},

	{program: program("failed write-back", func() {
		memory := mapped(named(0), 4)
		copy(memory, "data")
		wantErr(unix.Msync(memory, unix.MS_SYNC), unix.EIO)
	}), rule: &faultfs.Rule{Op: faultfs.OpWrite, Err: unix.EIO, Keep: 2},
		cached: files{"f": "da\x00\x00"}, durable: files{"f": ""}},

	{program: program("fsync is sent again after an injected ENOSYS", func() {
		file := named(0)
		get(file.WriteString("x"))
		wantErr(file.Sync(), unix.EIO)
		get(file.WriteAt([]byte("x"), 0))
		check(file.Sync())
	}), rule: &faultfs.Rule{Op: faultfs.OpSync, Err: unix.ENOSYS, Times: 1}, cached: files{"f": "x"}},
}

func TestFeatures(t *testing.T) {
	for _, feature := range features {
		t.Run(feature.program, func(t *testing.T) {
			fsys := faultfs.New()
			if feature.rule != nil {
				fsys.Add(*feature.rule)
			}
			dir, _ := mount(t, fsys)
			run(t, feature.program, dir)
			if feature.durable == nil {
				feature.durable = feature.cached
			}
			if got := contents(fsys); !maps.Equal(got, feature.cached) {
				t.Errorf("cached: got %.40q, want %.40q", got, feature.cached)
			}
			if got := contents(fsys.Crash()); !maps.Equal(got, feature.durable) {
				t.Errorf("durable: got %.40q, want %.40q", got, feature.durable)
			}
		})
	}
}

var fillDisk = program("fill the disk", func() {
	free := func() uint64 {
		var stat unix.Statfs_t
		check(unix.Statfs(".", &stat))
		want(stat.Blocks*uint64(stat.Bsize), 3*4096)
		return stat.Bavail
	}
	want(free(), 3)
	file := named(0)
	wantErr(unix.Fallocate(int(file.Fd()), 0, 0, 4*4096), unix.ENOSPC)
	n, err := file.WriteString(large)
	want(n, 3*4096)
	wantErr(err, unix.ENOSPC)
	want(free(), 0)
})

func TestCapacity(t *testing.T) {
	dir, _ := mount(t, faultfs.New(faultfs.WithCapacity(3*4096)))
	run(t, fillDisk, dir)
}

func tryLocks() (flock, fcntl error) {
	fd := get(unix.Open("f", unix.O_RDWR|unix.O_CREAT, 0o644))
	return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB),
		unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: 10, Len: 1})
}

var (
	takeLocks  = program("take locks", func() { check(errors.Join(tryLocks())) })
	findLocked = program("find them taken", func() {
		flock, fcntl := tryLocks()
		wantErr(flock, unix.EWOULDBLOCK)
		wantErr(fcntl, unix.EAGAIN)
	})
)

func TestLocksLastAsLongAsTheirProcess(t *testing.T) {
	dir, _ := mount(t, faultfs.New())
	holder := run(t, takeLocks, dir)
	run(t, findLocked, dir)
	holder.kill()
	run(t, takeLocks, dir)
}

var useAfresh = program("find none of what the last one did", func() {
	want(len(get(os.ReadDir("."))), 1)
	wantErr(unix.Access("moved", unix.F_OK), unix.ENOENT)
	want(string(get(os.ReadFile("d/f"))), "old")
	check(errors.Join(os.WriteFile("d/f", []byte("changed"), 0), os.Rename("d", "moved")))
	wantErr(unix.Access("d", unix.F_OK), unix.ENOENT)
})

func TestASwapLeavesNothingInTheKernelsCache(t *testing.T) {
	start := faultfs.New()
	must(t, start.MkdirAll("d", 0o755))
	get(get(start.OpenFile("d/f", os.O_WRONLY|os.O_CREATE, 0o644)).Write([]byte("old")))
	dir, server := mount(t, start.Kill())
	for range 3 {
		run(t, useAfresh, dir).kill()
		must(t, server.Swap(start.Kill()))
	}
}
