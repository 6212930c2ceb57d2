package fusefs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/faultfs"
)

// passedFlags leaves out what the kernel does itself. It works out the offsets
// for O_APPEND, sends an FSYNC after each write for O_SYNC and O_DSYNC, and goes
// round its cache for O_DIRECT, which makes nothing durable.
const passedFlags = unix.O_ACCMODE | unix.O_CREAT | unix.O_EXCL | unix.O_TRUNC

// handle is an open file or directory.
type handle struct {
	*faultfs.File

	mu      sync.Mutex
	listing []fuse.DirEntry // as it was when it was last read from the start
	// One answer cannot hold both a count and an error. So after a short write
	// the error waits, as on a real disk, for the attempt to write the rest.
	shortErr error
	shortAt  uint64
	// unsynced is what each thread has written with O_SYNC or O_DSYNC in its current call.
	unsynced map[uint32]faultfs.Range
}

func (b *bridge) handle(id uint64) *handle {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.handles[id]
}

func (b *bridge) register(file *faultfs.File) fuse.OpenOut {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastHandle++
	b.handles[b.lastHandle] = &handle{File: file}
	return fuse.OpenOut{Fh: b.lastHandle, OpenFlags: fuse.FOPEN_KEEP_CACHE}
}

func (b *bridge) Create(_ <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return b.create(in, name, out, func(dir faultfs.Node, flag int, mode fs.FileMode, owner faultfs.Owner) (*faultfs.File, error) {
		return dir.OpenAt(name, flag|os.O_CREATE, mode, owner)
	})
}

func (b *bridge) Tmpfile(_ <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	code := b.create(in, "", out, faultfs.Node.OpenAnonymous)
	out.Nlink = 1 // the kernel takes that one away
	return code
}

func (b *bridge) create(in *fuse.CreateIn, name string, out *fuse.CreateOut, open func(faultfs.Node, int, fs.FileMode, faultfs.Owner) (*faultfs.File, error)) fuse.Status {
	return b.introduce(&in.InHeader, name, &out.EntryOut, func(dir faultfs.Node) (faultfs.Node, error) {
		mode, owner := inherit(dir, in.Caller, fileMode(in.Mode))
		file, err := open(dir, int(in.Flags&passedFlags), mode, owner)
		if err != nil {
			return faultfs.Node{}, err
		}
		out.OpenOut = b.register(file)
		return file.Node(), nil
	})
}

func (b *bridge) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return b.on(&in.InHeader, func(n faultfs.Node) error {
		file, err := n.Open(int(in.Flags & passedFlags))
		if err == nil {
			*out = b.register(file)
		}
		return err
	})
}

func (b *bridge) OpenDir(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return b.Open(cancel, in, out)
}

// Flush asks the kernel not to send it again: a close makes nothing durable.
func (b *bridge) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

func (b *bridge) Release(_ <-chan struct{}, in *fuse.ReleaseIn) { b.ReleaseDir(in) }

func (b *bridge) ReleaseDir(in *fuse.ReleaseIn) {
	b.mu.Lock()
	h := b.handles[in.Fh]
	delete(b.handles, in.Fh)
	b.mu.Unlock()
	h.Close() // the program's close(2) has returned already
}

func (b *bridge) Read(_ <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	n, err := b.handle(in.Fh).ReadAt(buf[:in.Size], int64(in.Offset))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, status(err)
	}
	return fuse.ReadResultData(buf[:n]), fuse.OK
}

func (b *bridge) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	h := b.handle(in.Fh)
	if in.WriteFlags&fuse.WRITE_CACHE != 0 { // the write-back of a mapping, which would take a short count for success
		n, err := h.WriteBack(data, int64(in.Offset))
		return uint32(n), status(err)
	}
	err := h.swapShort(nil, in.Offset)
	if err == nil && in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0 {
		err = dropPrivileges(h.Node())
	}
	if err != nil {
		return 0, status(err)
	}
	n, err := h.WriteAt(data, int64(in.Offset))
	if err != nil && n > 0 && n < len(data) {
		_ = h.swapShort(err, in.Offset+uint64(n)) // only the latest is kept
		err = nil
	}
	if err == nil && in.Flags&unix.O_DSYNC != 0 {
		h.expectSync(in.Pid, faultfs.Range{Offset: int64(in.Offset), Length: int64(n)})
	}
	return uint32(n), status(err)
}

// swapShort leaves err for a write at offset, and returns what was waiting there.
func (h *handle) swapShort(err error, offset uint64) (waiting error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.shortAt == offset {
		waiting = h.shortErr
	}
	h.shortErr, h.shortAt = err, offset
	return waiting
}

func (b *bridge) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	h, offset, length := b.handle(in.Fh), int64(in.Offset), int64(in.Length)
	var err error
	if in.Mode&(unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_ZERO_RANGE) != 0 {
		err = h.Punch(offset, length)
	}
	if err == nil && in.Mode&unix.FALLOC_FL_PUNCH_HOLE == 0 { // the kernel sends no other modes
		err = h.Allocate(offset, length, in.Mode&unix.FALLOC_FL_KEEP_SIZE != 0)
	}
	return status(err)
}

// ReadDir needs no lock: the kernel reads one open directory at a time.
func (b *bridge) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	h := b.handle(in.Fh)
	if in.Offset == 0 || h.listing == nil {
		if err := b.list(h); err != nil {
			return status(err)
		}
	}
	for _, entry := range h.listing[min(in.Offset, uint64(len(h.listing))):] {
		if !out.AddDirEntry(entry) {
			break
		}
	}
	return fuse.OK
}

func (b *bridge) list(h *handle) error {
	entries, err := h.Node().ReadDir()
	if err != nil {
		return err
	}
	h.listing = []fuse.DirEntry{{Name: ".", Mode: unix.S_IFDIR}, {Name: "..", Mode: unix.S_IFDIR}}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		attr := attr(info)
		h.listing = append(h.listing, fuse.DirEntry{Name: entry.Name(), Mode: attr.Mode, Ino: attr.Ino})
	}
	return nil
}
