package faultfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

var (
	errNegativeOffset = errors.New("negative offset")
	errAppendAt       = errors.New("invalid use of WriteAt on file opened with O_APPEND")
)

// File is an open file or directory. Its methods are those of [os.File].
type File struct {
	fs     *FS
	node   *node
	name   string
	offset int64
	flag   int32
	// failures is that of the node when the file last heard of it.
	failures uint32
	closed   bool
}

// here stands for the file's own offset, in place of one that is given.
const here = -1

func (f *FS) newFile(n *node, name string, flag int) *File {
	n.opens++
	if n.links == 0 && n.opens == 1 {
		f.charge(n, n.space)
	}
	return &File{fs: f, node: n, name: name, flag: int32(flag), failures: n.failures}
}

func (h *File) has(flags int) bool { return int(h.flag)&flags != 0 }

func (h *File) writable() bool { return h.has(os.O_WRONLY | os.O_RDWR) }

// call makes a call on a file that must still be open.
func (h *File) call(c *Call, effect func() error) error { return h.callOr(c, effect, func() {}) }

func (h *File) callOr(c *Call, effect func() error, failed func()) error {
	c.Name = h.name
	return h.fs.callOr(c, func() error {
		err := fs.ErrClosed
		if !h.closed {
			err = effect()
		}
		if err != nil {
			return pathError(c.Op.String(), h.name, err)
		}
		return nil
	}, failed)
}

// position is where a transfer at off begins. The lock is held.
func (h *File) position(op Op, off int64) int64 {
	switch {
	case off != here:
		return off
	case op == OpWrite && h.has(os.O_APPEND):
		return h.node.size
	}
	return h.offset
}

// transfer runs a read or write past the rules and the hook, and says where it began.
func (h *File) transfer(w *watchers, c Call, p []byte, off int64) (n int, start int64, err error) {
	h.fs.mu.Lock()
	if c.Name, c.Offset, c.Length = h.name, h.position(c.Op, off), int64(len(p)); c.Op == OpWrite {
		c.Unallocated = h.node.unallocated(c.Offset, c.Length)
	}
	h.fs.mu.Unlock()
	err = h.fs.watched(w, c, func(fault Fault) (err error) {
		switch start = h.position(c.Op, off); {
		case c.Op == OpWrite && fault.Err != nil:
			n, _ = h.write(p[:min(max(fault.Keep, 0), len(p))], off)
		case c.Op == OpWrite:
			n, err = h.write(p, off)
		case fault.Err == nil:
			n, err = h.read(p, off)
		}
		if fault.Err != nil {
			return fault.Err
		}
		return err
	})
	return n, start, err
}

// Read reads from the file's offset, and moves it on.
func (h *File) Read(p []byte) (int, error) { return h.readAt(p, here) }

// ReadAt reads from off. It returns [io.EOF] if the file ends before p is full.
func (h *File) ReadAt(p []byte, off int64) (int, error) {
	if off < 0 {
		return 0, pathError("readat", h.name, errNegativeOffset)
	}
	return h.readAt(p, off)
}

func (h *File) readAt(p []byte, off int64) (int, error) {
	if w := h.fs.watchers.Load(); w != nil {
		n, _, err := h.transfer(w, Call{Op: OpRead}, p, off)
		return n, err
	}
	h.fs.mu.Lock()
	h.fs.lastCall++
	// Most reads lie within one block, and need none of the general case.
	at := h.position(OpRead, off)
	if b := h.node.blocks.Get(at / BlockSize); b != nil && !h.closed && !h.has(os.O_WRONLY) {
		if start := int(at & (BlockSize - 1)); start+len(p) <= len(b.data) {
			if copy(p, b.data[start:]); off == here {
				h.offset += int64(len(p))
			}
			h.fs.mu.Unlock()
			return len(p), nil
		}
	}
	n, err := h.read(p, off)
	h.fs.mu.Unlock()
	return n, err
}

func (h *File) read(p []byte, off int64) (int, error) {
	switch {
	case h.closed:
		return 0, pathError("read", h.name, fs.ErrClosed)
	case len(p) == 0:
		return 0, nil
	case h.has(os.O_WRONLY):
		return 0, pathError("read", h.name, syscall.EBADF)
	case h.node.dir != nil:
		return 0, pathError("read", h.name, syscall.EISDIR)
	}
	n := h.node.read(p, h.position(OpRead, off))
	if off == here {
		h.offset += int64(n)
	}
	if n == 0 || n < len(p) && off != here {
		return n, io.EOF
	}
	return n, nil
}

// Write writes at the file's offset, or with O_APPEND at its end.
func (h *File) Write(p []byte) (int, error) { return h.writeAt(p, here, false) }

// WriteAt writes at off. A gap that this leaves reads as zeros, and takes no space.
func (h *File) WriteAt(p []byte, off int64) (int, error) {
	if h.has(os.O_APPEND) {
		return 0, errAppendAt
	}
	if off < 0 {
		return 0, pathError("writeat", h.name, errNegativeOffset)
	}
	return h.writeAt(p, off, false)
}

// WriteBack is WriteAt for the pages of a shared mapping, when the kernel sends them.
func (h *File) WriteBack(p []byte, off int64) (int, error) { return h.writeAt(p, max(off, 0), true) }

func (h *File) writeAt(p []byte, off int64, mapped bool) (n int, err error) {
	var start int64
	if w := h.fs.watchers.Load(); w != nil {
		n, start, err = h.transfer(w, Call{Op: OpWrite, Mapped: mapped}, p, off)
	} else {
		h.fs.mu.Lock()
		h.fs.lastCall++
		start = h.position(OpWrite, off)
		c := &h.fs.current // a version keeps only these fields
		c.Number, c.Op, c.Name, c.Offset, c.Length, c.Mapped = h.fs.lastCall, OpWrite, h.name, start, int64(len(p)), mapped
		n, err = h.write(p, off)
		h.fs.mu.Unlock()
	}
	// On Linux O_SYNC includes the bit of O_DSYNC.
	if err == nil && n > 0 && h.has(os.O_SYNC) && !mapped {
		err = h.SyncRange(start, int64(n), int(h.flag)&os.O_SYNC != os.O_SYNC)
	}
	return n, err
}

func (h *File) write(p []byte, off int64) (int, error) {
	switch {
	case h.closed:
		return 0, pathError("write", h.name, fs.ErrClosed)
	case !h.writable():
		return 0, pathError("write", h.name, syscall.EBADF)
	}
	start := h.position(OpWrite, off)
	n, err := h.fs.write(h.node, p, start)
	if off == here && n > 0 {
		h.offset = start + int64(n)
	}
	return n, pathError("write", h.name, err)
}

// Seek sets the file's offset. Rules and hooks do not see it.
func (h *File) Seek(offset int64, whence int) (int64, error) {
	h.fs.mu.Lock()
	defer h.fs.mu.Unlock()
	if h.closed {
		return 0, pathError("seek", h.name, fs.ErrClosed)
	}
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		offset += h.offset
	case io.SeekEnd:
		offset += h.node.size
	default:
		offset = -1
	}
	if offset < 0 {
		return 0, pathError("seek", h.name, syscall.EINVAL)
	}
	h.offset = offset
	return offset, nil
}

// Stat describes the file.
func (h *File) Stat() (info fs.FileInfo, err error) {
	err = h.call(&Call{Op: OpStat}, func() error {
		info = h.node.info(path.Base(h.name))
		return nil
	})
	return info, err
}

// Truncate sets the file's length. Like a write, that is durable after a Sync.
func (h *File) Truncate(size int64) error {
	return h.call(&Call{Op: OpTruncate, Length: size}, func() error {
		if !h.writable() {
			return syscall.EINVAL
		}
		return h.fs.truncate(h.node, size)
	})
}

// Allocate is fallocate(2). It reserves space for a range of the file, and unless
// keepSize is set makes the file long enough for it.
func (h *File) Allocate(offset, length int64, keepSize bool) error {
	c := Call{Op: OpAllocate, Offset: offset, Length: length}
	h.fs.mu.Lock()
	if offset >= 0 && length > 0 {
		c.Unallocated = h.node.unallocated(offset, min(length, BlockSize))
	}
	h.fs.mu.Unlock()
	return h.onRange(&c, func(end int64) error {
		if err := h.fs.allocate(h.node, offset, end); err != nil || keepSize || end <= h.node.size {
			return err
		}
		return h.fs.truncate(h.node, end)
	})
}

// Punch makes a range of the file read as zeros, and frees its whole blocks.
func (h *File) Punch(offset, length int64) error {
	return h.onRange(&Call{Op: OpPunch, Offset: offset, Length: length}, func(end int64) error {
		h.fs.punch(h.node, offset, end)
		return nil
	})
}

// onRange makes a call of fallocate(2).
func (h *File) onRange(c *Call, effect func(end int64) error) error {
	return h.call(c, func() error {
		switch {
		case !h.writable():
			return syscall.EBADF
		case c.Offset < 0 || c.Length <= 0:
			return syscall.EINVAL
		case c.Length > maxFileSize-c.Offset:
			return syscall.EFBIG
		}
		return effect(c.Offset + c.Length)
	})
}

// Sync makes the file's bytes and length durable, and under [Ext4] its name.
// On a directory it is [FS.SyncDir].
//
// When a file's sync fails, so does the next sync of each other File that has it open.
func (h *File) Sync() error { return h.sync(&Call{Op: OpSync}, onwards(0)) }

// Datasync is fdatasync(2): a Sync of only what it takes to read the bytes back. That
// leaves out attributes, and under [Ext4] a rename or a link.
func (h *File) Datasync() error { return h.sync(&Call{Op: OpSync, DataOnly: true}, onwards(0)) }

// SyncRange is a Sync, or with dataOnly a Datasync, that writes only the blocks of a range.
// O_SYNC, O_DSYNC and msync(2) do no more.
func (h *File) SyncRange(offset, length int64, dataOnly bool) error {
	if offset < 0 || length <= 0 || offset > maxFileSize {
		return pathError("sync", h.name, syscall.EINVAL)
	}
	c := Call{Op: OpSync, Offset: offset, Length: length, DataOnly: dataOnly}
	return h.sync(&c, covering(offset, offset+min(length, maxFileSize)))
}

func (h *File) sync(c *Call, blocks extent) error {
	n := h.node
	if n.dir != nil {
		*c = Call{Op: OpSyncDir}
	}
	return h.callOr(c, func() error {
		if h.fs.sync(n, blocks, c.DataOnly); h.failures != n.failures {
			h.failures = n.failures
			return syscall.EIO
		}
		return nil
	}, func() {
		if n.dir == nil {
			n.failSync(blocks)
			h.failures = n.failures
		}
	})
}

// Close syncs nothing. The last one frees the space of a file that was removed.
func (h *File) Close() error {
	if h.fs.watchers.Load() != nil {
		return h.fs.call(&Call{Op: OpClose, Name: h.name}, h.close)
	}
	h.fs.mu.Lock()
	h.fs.lastCall++
	err := h.close()
	h.fs.mu.Unlock()
	return err
}

func (h *File) close() error {
	if h.closed {
		return pathError("close", h.name, fs.ErrClosed)
	}
	n := h.node
	if n.links == 0 && n.opens == 1 {
		h.fs.charge(n, -n.space)
	}
	if n.opens--; n.anonymous && n.opens == 0 {
		n.anonymous = false
		h.fs.dropIfGone(n)
	}
	h.closed = true
	return nil
}
