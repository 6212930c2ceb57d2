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
// for O_APPEND, sends an fsync after each write for O_SYNC and O_DSYNC, and goes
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
}

func (b *bridge) handle(id uint64) *handle {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.handles[id]
}

func (b *bridge) register(file *faultfs.File) uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastHandle++
	b.handles[b.lastHandle] = &handle{File: file}
	return b.lastHandle
}

func (b *bridge) Create(_ <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	file, err := b.node(in.NodeId).OpenAt(name, int(in.Flags&passedFlags)|os.O_CREATE, fs.FileMode(in.Mode))
	if err != nil {
		return status(err)
	}
	out.OpenOut = fuse.OpenOut{Fh: b.register(file), OpenFlags: fuse.FOPEN_KEEP_CACHE}
	return b.introduce(file.Node(), nil, &out.EntryOut)
}

func (b *bridge) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	file, err := b.node(in.NodeId).Open(int(in.Flags & passedFlags))
	if err != nil {
		return status(err)
	}
	*out = fuse.OpenOut{Fh: b.register(file), OpenFlags: fuse.FOPEN_KEEP_CACHE}
	return fuse.OK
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
	if err := h.swapShort(nil, in.Offset); err != nil {
		return 0, status(err)
	}
	n, err := h.WriteAt(data, int64(in.Offset))
	// The write-back of a mapping would take a short count for success.
	if err != nil && n > 0 && n < len(data) && in.WriteFlags&fuse.WRITE_CACHE == 0 {
		_ = h.swapShort(err, in.Offset+uint64(n)) // only the latest is kept
		err = nil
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

// Fsync serves fdatasync and msync too. The kernel sends dirty pages first.
func (b *bridge) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return status(b.handle(in.Fh).Sync())
}

func (b *bridge) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return b.Fsync(cancel, in)
}

func (b *bridge) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	if in.Mode&^unix.FALLOC_FL_KEEP_SIZE != 0 {
		return fuse.ENOTSUP
	}
	return status(b.handle(in.Fh).Allocate(int64(in.Offset), int64(in.Length), in.Mode != 0))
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
		attr := b.attr(info)
		h.listing = append(h.listing, fuse.DirEntry{Name: entry.Name(), Mode: attr.Mode, Ino: attr.Ino})
	}
	return nil
}
