package fusefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/faultfs"
)

const (
	// cacheFor can be long, because every change passes through the kernel.
	cacheFor = time.Hour
	// roomWithoutLimit is the free space that a filesystem with no capacity reports.
	roomWithoutLimit = 1 << 40
)

// bridge turns the kernel's requests into calls. It holds no lock during a call,
// so one that a hook blocks holds up no other. It ignores interruptions, as a
// disk does. What it leaves out gets ENOSYS.
type bridge struct {
	fuse.RawFileSystem
	insiders
	server *fuse.Server

	mu   sync.Mutex
	fsys *faultfs.FS
	// A node's id is firstID plus its inode number. So the kernel takes no node of one
	// filesystem for that of the next.
	firstID, lastID uint64
	nodes           map[uint64]knownNode // by id
	topNames        map[string]bool      // in the root, that the kernel may have cached
	handles         map[uint64]*handle
	lastHandle      uint64
}

type knownNode struct {
	faultfs.Node
	lookups uint64
}

func newBridge(fsys *faultfs.FS) *bridge {
	return &bridge{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		fsys:          fsys,
		insiders:      insiders{uid: uint32(os.Geteuid())},
		nodes:         map[uint64]knownNode{fuse.FUSE_ROOT_ID: {fsys.Root(), 1}},
		handles:       map[uint64]*handle{},
		topNames:      map[string]bool{},
	}
}

func (b *bridge) Init(server *fuse.Server) { b.server = server }

func (b *bridge) swap(fsys *faultfs.FS) error {
	b.mu.Lock()
	names := b.topNames
	b.fsys, b.firstID, b.topNames = fsys, b.lastID, map[string]bool{}
	b.nodes[fuse.FUSE_ROOT_ID] = knownNode{fsys.Root(), 1}
	b.mu.Unlock()
	for name := range names {
		if code := b.server.EntryNotify(fuse.FUSE_ROOT_ID, name); !code.Ok() && code != fuse.ENOENT {
			return fmt.Errorf("having the kernel forget %q: %w", name, syscall.Errno(code))
		}
	}
	if code := b.server.InodeNotify(fuse.FUSE_ROOT_ID, -1, 0); !code.Ok() {
		return fmt.Errorf("having the kernel forget the root: %w", syscall.Errno(code))
	}
	return nil
}

func (b *bridge) filesystem() *faultfs.FS {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.fsys
}

// noteName notes that the kernel is about to cache a name in a directory.
func (b *bridge) noteName(dir uint64, name string) {
	if dir == fuse.FUSE_ROOT_ID && name != "" {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.topNames[name] = true
	}
}

// status never gives ENOSYS for an error: the kernel would take that as leave to
// stop sending such requests, and report every later fsync as done.
func status(err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno != 0 && errno != syscall.ENOSYS {
		return fuse.Status(errno)
	}
	return fuse.EIO
}

func (b *bridge) node(id uint64) faultfs.Node {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.nodes[id].Node
}

// on answers a request about a node, unless it comes from an outsider.
func (b *bridge) on(in *fuse.InHeader, answer func(faultfs.Node) error) fuse.Status {
	if !b.admits(in.Caller) {
		return fuse.EACCES
	}
	return status(answer(b.node(in.NodeId)))
}

// introduce answers a request that tells the kernel of a node.
func (b *bridge) introduce(in *fuse.InHeader, name string, out *fuse.EntryOut, find func(faultfs.Node) (faultfs.Node, error)) fuse.Status {
	return b.on(in, func(n faultfs.Node) error {
		n, err := find(n)
		if err != nil {
			return err
		}
		out.Attr = attr(n.Info())
		b.noteName(in.NodeId, name)
		out.SetEntryTimeout(cacheFor)
		out.SetAttrTimeout(cacheFor)
		b.mu.Lock()
		defer b.mu.Unlock()
		out.NodeId = b.firstID + out.Ino
		b.lastID = max(b.lastID, out.NodeId)
		b.nodes[out.NodeId] = knownNode{n, b.nodes[out.NodeId].lookups + 1}
		return nil
	})
}

func (b *bridge) Forget(id, lookups uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if known := b.nodes[id]; known.lookups > lookups {
		b.nodes[id] = knownNode{known.Node, known.lookups - lookups}
	} else if id != fuse.FUSE_ROOT_ID {
		delete(b.nodes, id)
	}
}

func (b *bridge) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	code := b.introduce(in, name, out, func(dir faultfs.Node) (faultfs.Node, error) { return dir.Lookup(name) })
	if code != fuse.ENOENT {
		return code
	}
	// An entry without a node lets the kernel remember that there is none.
	b.noteName(in.NodeId, name)
	*out = fuse.EntryOut{}
	out.SetEntryTimeout(cacheFor)
	return fuse.OK
}

func (b *bridge) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return b.make(&in.InHeader, name, unix.S_IFDIR|in.Mode, out)
}

func (b *bridge) Mknod(_ <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	if fileMode(in.Mode)&fs.ModeDevice != 0 {
		return b.refuse(&in.InHeader, "mknod of a device", unix.EPERM)
	}
	return b.make(&in.InHeader, name, in.Mode, out)
}

func (b *bridge) make(in *fuse.InHeader, name string, bits uint32, out *fuse.EntryOut) fuse.Status {
	return b.introduce(in, name, out, func(dir faultfs.Node) (faultfs.Node, error) {
		mode, owner := inherit(dir, in.Caller, fileMode(bits))
		return dir.Make(name, mode, owner)
	})
}

func (b *bridge) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return b.introduce(in, name, out, func(dir faultfs.Node) (faultfs.Node, error) {
		_, owner := inherit(dir, in.Caller, fs.ModeSymlink)
		return dir.Symlink(target, name, owner)
	})
}

func (b *bridge) Readlink(_ <-chan struct{}, in *fuse.InHeader) (target []byte, code fuse.Status) {
	code = b.on(in, func(n faultfs.Node) error {
		text, err := n.Readlink()
		target = []byte(text)
		return err
	})
	return target, code
}

// Unlink and Rmdir can be one, since the kernel has checked the type.
func (b *bridge) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return b.on(in, func(dir faultfs.Node) error { return dir.Remove(name) })
}

func (b *bridge) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return b.Unlink(cancel, in, name)
}

// Rename leaves RENAME_NOREPLACE to the kernel, which has looked the new name up
// and keeps its directory locked.
func (b *bridge) Rename(_ <-chan struct{}, in *fuse.RenameIn, name, newName string) fuse.Status {
	rename := faultfs.Node.Rename
	switch in.Flags &^ unix.RENAME_NOREPLACE {
	case 0:
	case unix.RENAME_EXCHANGE:
		rename = faultfs.Node.Exchange
	default:
		return b.refuse(&in.InHeader, "renameat2 with RENAME_WHITEOUT", unix.EINVAL)
	}
	b.noteName(in.Newdir, newName)
	return b.on(&in.InHeader, func(dir faultfs.Node) error { return rename(dir, name, b.node(in.Newdir), newName) })
}

func (b *bridge) Link(_ <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	n := b.node(in.Oldnodeid)
	return b.introduce(&in.InHeader, name, out, func(dir faultfs.Node) (faultfs.Node, error) { return n, n.Link(dir, name) })
}

// refuse fails a call that a disk filesystem would take, and lets the hook know.
func (b *bridge) refuse(in *fuse.InHeader, call string, err unix.Errno) fuse.Status {
	return b.on(in, func(faultfs.Node) error {
		b.filesystem().NoteUnmodelled(call)
		return err
	})
}

func (b *bridge) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	used, capacity := b.filesystem().Usage()
	if capacity <= 0 {
		capacity = used + roomWithoutLimit
	}
	free := uint64(max(capacity-used, 0) / faultfs.BlockSize)
	*out = fuse.StatfsOut{
		Bsize: faultfs.BlockSize, Frsize: faultfs.BlockSize, NameLen: unix.NAME_MAX,
		Blocks: uint64(capacity / faultfs.BlockSize), Bfree: free, Bavail: free,
		Files: 1 << 30, Ffree: 1 << 30,
	}
	return fuse.OK
}
