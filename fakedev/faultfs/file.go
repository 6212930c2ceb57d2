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
	closed bool
}

// here stands for the file's own offset, in place of one that is given.
const here = -1

func (f *FS) newFile(n *node, name string, flag int) *File {
	n.opens++
	if n.links == 0 && n.opens == 1 {
		f.charge(n, n.space())
	}
	return &File{fs: f, node: n, name: name, flag: int32(flag)}
}

func (h *File) has(flags int) bool { return int(h.flag)&flags != 0 }

func (h *File) writable() bool { return h.has(os.O_WRONLY | os.O_RDWR) }

// call makes a call on a file that must still be open.
func (h *File) call(c *Call, effect func() error) error {
	c.Name = h.name
	return h.fs.call(c, func() error {
		err := fs.ErrClosed
		if !h.closed {
			err = effect()
		}
		if err != nil {
			return pathError(c.Op.String(), h.name, err)
		}
		return nil
	})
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

// transfer runs a read or write past the rules and the hook.
func (h *File) transfer(w *watchers, op Op, p []byte, off int64) (n int, err error) {
	h.fs.mu.Lock()
	c := Call{Op: op, Name: h.name, Offset: h.position(op, off), Length: int64(len(p))}
	h.fs.mu.Unlock()
	err = h.fs.watched(w, c, func(fault Fault) (err error) {
		switch {
		case op == OpWrite && fault.Err != nil:
			n, _ = h.write(p[:min(max(fault.Keep, 0), len(p))], off)
		case op == OpWrite:
			n, err = h.write(p, off)
		case fault.Err == nil:
			n, err = h.read(p, off)
		}
		if fault.Err != nil {
			return fault.Err
		}
		return err
	})
	return n, err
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
		return h.transfer(w, OpRead, p, off)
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
func (h *File) Write(p []byte) (int, error) { return h.writeAt(p, here) }

// WriteAt writes at off. A gap that this leaves reads as zeros, and takes no space.
func (h *File) WriteAt(p []byte, off int64) (int, error) {
	if h.has(os.O_APPEND) {
		return 0, errAppendAt
	}
	if off < 0 {
		return 0, pathError("writeat", h.name, errNegativeOffset)
	}
	return h.writeAt(p, off)
}

func (h *File) writeAt(p []byte, off int64) (n int, err error) {
	if w := h.fs.watchers.Load(); w != nil {
		n, err = h.transfer(w, OpWrite, p, off)
	} else {
		h.fs.mu.Lock()
		h.fs.lastCall++
		c := &h.fs.current // a span keeps only these fields
		c.Number, c.Name, c.Offset, c.Length = h.fs.lastCall, h.name, h.position(OpWrite, off), int64(len(p))
		n, err = h.write(p, off)
		h.fs.mu.Unlock()
	}
	// On Linux O_SYNC includes the bit of O_DSYNC.
	if err == nil && n > 0 && h.has(os.O_SYNC) {
		err = h.Sync()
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

// Allocate is fallocate(2). It reserves space for the file up to offset+length,
// and unless keepSize is set makes the file at least that long.
func (h *File) Allocate(offset, length int64, keepSize bool) error {
	return h.call(&Call{Op: OpAllocate, Offset: offset, Length: length}, func() error {
		end := offset + length
		switch {
		case !h.writable():
			return syscall.EBADF
		case offset < 0 || length <= 0 || end < 0:
			return syscall.EINVAL
		}
		if err := h.fs.allocate(h.node, end); err != nil || keepSize || end <= h.node.size {
			return err
		}
		return h.fs.truncate(h.node, end)
	})
}

// Sync makes the file's bytes and length durable, and under [Ext4] its name.
// On a directory it is [FS.SyncDir].
func (h *File) Sync() error {
	op := OpSync
	if h.node.dir != nil {
		op = OpSyncDir
	}
	return h.call(&Call{Op: op}, func() error {
		h.fs.sync(h.node)
		return nil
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
		h.fs.charge(n, -n.space())
	}
	n.opens--
	h.closed = true
	return nil
}
