package fusefs

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/faultfs"
)

// Fsync serves fsync, fdatasync, msync and the end of a write with O_SYNC or O_DSYNC. The
// kernel sends dirty pages first. The request has no range, so that is found out here.
func (b *bridge) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	const fdatasync = 1
	h, dataOnly := b.handle(in.Fh), in.FsyncFlags&fdatasync != 0
	h.mu.Lock()
	r := h.unsynced[in.Pid]
	delete(h.unsynced, in.Pid)
	h.mu.Unlock()
	if r.Length == 0 && dataOnly {
		r = msyncRange(int(in.Pid), h.Node())
	}
	switch {
	case r.Length > 0:
		return status(h.SyncRange(r.Offset, r.Length, dataOnly))
	case dataOnly:
		return status(h.Datasync())
	}
	return status(h.Sync())
}

func (b *bridge) FsyncDir(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return status(b.handle(in.Fh).Sync())
}

// expectSync notes a part of a write that the thread's next FSYNC is to cover.
func (h *handle) expectSync(thread uint32, written faultfs.Range) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.unsynced == nil {
		h.unsynced = map[uint32]faultfs.Range{}
	}
	h.unsynced[thread] = union(h.unsynced[thread], written)
}

// union returns the least range that holds both. Only a may be empty.
func union(a, b faultfs.Range) faultfs.Range {
	if a.Length == 0 {
		return b
	}
	start := min(a.Offset, b.Offset)
	return faultfs.Range{Offset: start, Length: max(a.Offset+a.Length, b.Offset+b.Length) - start}
}

// msyncRange returns what a thread is syncing of a file with msync(2), if anything.
func msyncRange(thread int, file faultfs.Node) (r faultfs.Range) {
	start, end, ok := inMsync(thread)
	if !ok {
		return r
	}
	inode := uint64(inodeOf(file.Info()).Number)
	for _, m := range sharedMappings(thread) {
		if from, to := max(start, m.start), min(end, m.end); m.inode == inode && from < to {
			r = union(r, faultfs.Range{Offset: int64(m.offset + from - m.start), Length: int64(to - from)})
		}
	}
	return r
}

// The kernel sends no request for some calls. A process that intercepts them says so with
// these ioctls, whose numbers are put together as by _IO and _IOW.
const (
	noteBytes       = 128
	syncAllIoctl    = 0xbc<<8 | 1
	unmodelledIoctl = 1<<30 | noteBytes<<16 | 0xbc<<8 | 2
)

// FS_IOC_GETFLAGS, FS_IOC_FSGETXATTR and their setters, without their sizes
const (
	getFlags, getXFlags = 'f'<<8 | 1, 'X'<<8 | 31
	setFlags, setXFlags = 'f'<<8 | 2, 'X'<<8 | 32
)

func (b *bridge) Ioctl(_ <-chan struct{}, in *fuse.IoctlIn, arg []byte, _ *fuse.IoctlOut, answer []byte) fuse.Status {
	switch number := uint16(in.Cmd); {
	case in.Cmd == syncAllIoctl:
		return status(b.filesystem().SyncAll())
	case in.Cmd == unmodelledIoctl:
		b.filesystem().NoteUnmodelled(string(bytes.TrimRight(arg, "\x00")))
		return fuse.OK
	case number == getFlags || number == getXFlags:
		clear(answer) // no file has any
		return fuse.OK
	case number == setFlags || number == setXFlags:
		if len(bytes.Trim(arg, "\x00")) == 0 {
			return fuse.OK
		}
		return b.refuse(&in.InHeader, "an ioctl that sets inode flags, as chattr does", unix.ENOTTY)
	}
	return fuse.Status(unix.ENOTTY)
}

// WriteBack has the kernel send what some processes have stored to their mappings of the
// files in dir, as it may at any time. It makes nothing durable.
func WriteBack(dir string, pids []int) {
	dir, err := filepath.EvalSymlinks(dir)
	for i := 0; err == nil && i < len(pids); i++ {
		for _, m := range sharedMappings(pids[i]) {
			if !strings.HasPrefix(m.path, dir+"/") {
				continue
			}
			// A file that has been removed has nothing to keep, and an error waits for the program's own sync.
			if fd, err := unix.Open(m.path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0); err == nil {
				_ = unix.SyncFileRange(fd, int64(m.offset), int64(m.end-m.start), unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
				unix.Close(fd)
			}
		}
	}
}

// SyncAll does for the filesystem at dir what syncfs(2) should, which FUSE leaves out. It
// covers the mappings of the given processes. Any other filesystem gets a plain syncfs.
func SyncAll(dir string, pids []int) error {
	root, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var stat unix.Statfs_t
	if err := errors.Join(unix.Fstatfs(int(root.Fd()), &stat), unix.Syncfs(int(root.Fd()))); err != nil || stat.Type != unix.FUSE_SUPER_MAGIC {
		return err
	}
	WriteBack(dir, pids)
	return unix.IoctlSetInt(int(root.Fd()), syncAllIoctl, 0)
}

// NoteUnmodelled calls [faultfs.FS.NoteUnmodelled] of the filesystem at dir, if it is ours.
func NoteUnmodelled(dir, call string) {
	if root, err := os.Open(dir); err == nil {
		var note [noteBytes]byte
		copy(note[:], call)
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, root.Fd(), unmodelledIoctl, uintptr(unsafe.Pointer(&note))) // any other refuses
		root.Close()
	}
}
