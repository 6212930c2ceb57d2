package fusefs

import (
	"errors"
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
	fsys  *faultfs.FS
	owner fuse.Owner

	mu         sync.Mutex
	nodes      map[uint64]knownNode // by inode number, which is also the kernel's id
	handles    map[uint64]*handle
	lastHandle uint64
}

type knownNode struct {
	faultfs.Node
	lookups uint64
}

func newBridge(fsys *faultfs.FS) *bridge {
	return &bridge{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		fsys:          fsys,
		owner:         fuse.Owner{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())},
		nodes:         map[uint64]knownNode{fuse.FUSE_ROOT_ID: {fsys.Root(), 1}},
		handles:       map[uint64]*handle{},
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

func (b *bridge) attr(info fs.FileInfo) fuse.Attr {
	inode := info.Sys().(faultfs.Inode)
	attr := fuse.Attr{
		Ino: uint64(inode.Number), Size: uint64(info.Size()), Nlink: uint32(inode.Links), Owner: b.owner,
		Blocks: uint64(inode.Blocks) * faultfs.BlockSize / 512, Blksize: faultfs.BlockSize,
		Mode: unix.S_IFREG | uint32(info.Mode().Perm()),
	}
	if info.IsDir() {
		attr.Mode = unix.S_IFDIR | uint32(info.Mode().Perm())
	}
	modTime := info.ModTime()
	attr.SetTimes(&modTime, &modTime, &modTime)
	return attr
}

// introduce answers a request that tells the kernel of a node.
func (b *bridge) introduce(n faultfs.Node, err error, out *fuse.EntryOut) fuse.Status {
	if err != nil {
		return status(err)
	}
	out.Attr = b.attr(n.Info())
	out.NodeId = out.Ino
	out.SetEntryTimeout(cacheFor)
	out.SetAttrTimeout(cacheFor)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.nodes[out.NodeId] = knownNode{n, b.nodes[out.NodeId].lookups + 1}
	return fuse.OK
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
	n, err := b.node(in.NodeId).Lookup(name)
	return b.introduce(n, err, out)
}

func (b *bridge) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	out.Attr = b.attr(b.node(in.NodeId).Info())
	out.SetTimeout(cacheFor)
	return fuse.OK
}

// SetAttr accepts a new owner or access time, and keeps neither.
func (b *bridge) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	n := b.node(in.NodeId)
	if size, ok := in.GetSize(); ok {
		if err := n.Truncate(int64(size)); err != nil {
			return status(err)
		}
	}
	if mode, ok := in.GetMode(); ok {
		n.SetPerm(fs.FileMode(mode))
	}
	if modTime, ok := in.GetMTime(); ok {
		n.SetModTime(modTime)
	}
	return b.GetAttr(cancel, &fuse.GetAttrIn{InHeader: in.InHeader}, out)
}

func (b *bridge) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	n, err := b.node(in.NodeId).Mkdir(name, fs.FileMode(in.Mode))
	return b.introduce(n, err, out)
}

// Unlink and Rmdir can be one, since the kernel has checked the type.
func (b *bridge) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return status(b.node(in.NodeId).Remove(name))
}

func (b *bridge) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return b.Unlink(cancel, in, name)
}

// Rename leaves RENAME_NOREPLACE to the kernel, which has looked the new name up
// and keeps its directory locked.
func (b *bridge) Rename(_ <-chan struct{}, in *fuse.RenameIn, name, newName string) fuse.Status {
	if in.Flags&^unix.RENAME_NOREPLACE != 0 {
		return fuse.EINVAL
	}
	return status(b.node(in.NodeId).Rename(name, b.node(in.Newdir), newName))
}

func (b *bridge) Link(_ <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	n := b.node(in.Oldnodeid)
	return b.introduce(n, n.Link(b.node(in.NodeId), name), out)
}

// Symlink and Mknod answer as any filesystem without such files does.
func (b *bridge) Symlink(<-chan struct{}, *fuse.InHeader, string, string, *fuse.EntryOut) fuse.Status {
	return fuse.EPERM
}

func (b *bridge) Mknod(<-chan struct{}, *fuse.MknodIn, string, *fuse.EntryOut) fuse.Status {
	return fuse.EPERM
}

func (b *bridge) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	used, capacity := b.fsys.Usage()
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
