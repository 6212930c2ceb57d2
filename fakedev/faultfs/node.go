package faultfs

import (
	"io/fs"
	"maps"
	"path"
	"syscall"
	"time"
)

// Node is a file or directory itself, whatever becomes of its names. It is for
// serving the filesystem to a kernel, which asks by inode; tests use paths.
// Errors wrap a [syscall.Errno], unless a rule or the hook gave another.
type Node struct {
	fs   *FS
	node *node
}

// Root returns the root directory.
func (f *FS) Root() Node { return Node{f, f.root} }

// Node returns what is open.
func (h *File) Node() Node { return Node{h.fs, h.node} }

// label is the path that calls give for a name in n, or with "" for n itself.
func (n Node) label(name string) string {
	n.fs.mu.Lock()
	defer n.fs.mu.Unlock()
	return n.node.join(name)
}

// Info describes the node. Rules and hooks do not see it.
func (n Node) Info() fs.FileInfo {
	n.fs.mu.Lock()
	defer n.fs.mu.Unlock()
	return n.node.info(n.node.name)
}

// SetAccess sets the mode, apart from the type, and the owner.
func (n Node) SetAccess(mode fs.FileMode, owner Owner) error {
	return n.fs.call(&Call{Op: OpSetAttr, Name: n.label("")}, func() error {
		n.fs.setAccess(n.node, mode, owner)
		return nil
	})
}

// Xattrs returns the extended attributes, by name. Rules and hooks do not see it.
func (n Node) Xattrs() map[string]string {
	n.fs.mu.Lock()
	defer n.fs.mu.Unlock()
	return maps.Clone(n.node.extended)
}

// EditXattrs lets edit change the extended attributes, which stay as they were if it fails.
// It must not call the filesystem.
func (n Node) EditXattrs(edit func(map[string]string) error) error {
	return n.fs.call(&Call{Op: OpSetAttr, Name: n.label("")}, func() error {
		a := n.node.attributes
		if a.edit().extended == nil {
			a.extended = map[string]string{}
		}
		err := edit(a.extended)
		if err == nil {
			n.fs.setAttributes(n.node, a)
		}
		return err
	})
}

// Readlink returns the target of a symbolic link. Rules and hooks do not see it.
func (n Node) Readlink() (string, error) {
	n.fs.mu.Lock()
	defer n.fs.mu.Unlock()
	if !n.node.isLink() {
		return "", syscall.EINVAL
	}
	return n.node.target, nil
}

// SetModTime sets the modification time, durably. Rules and hooks do not see it.
func (n Node) SetModTime(t time.Time) {
	n.fs.mu.Lock()
	defer n.fs.mu.Unlock()
	n.node.modTime = t.UnixNano()
	n.fs.disk.edit(n.node).modTime = n.node.modTime
}

// Lookup finds a name in a directory. It counts as an [OpStat].
func (n Node) Lookup(name string) (child Node, err error) {
	err = n.fs.call(&Call{Op: OpStat, Name: n.label(name)}, func() error {
		var e entry
		err := n.fs.find(&e, n.node, name)
		child = Node{n.fs, e.node}
		return err
	})
	return child, err
}

// Open opens the node itself.
func (n Node) Open(flag int) (file *File, err error) {
	label := n.label("")
	err = n.fs.call(&Call{Op: openOp(flag), Name: label}, func() error {
		err := n.fs.prepare(n.node, flag)
		if err == nil {
			file = n.fs.newFile(n.node, label, flag)
		}
		return err
	})
	return file, err
}

// OpenAt is openat(2).
func (n Node) OpenAt(name string, flag int, mode fs.FileMode, owner Owner) (*File, error) {
	return n.fs.open(n.node, name, n.label(name), flag, owned(mode&modeBits, owner))
}

// OpenAnonymous is open(2) of a directory with O_TMPFILE. [Node.Link] gives the file a name.
func (n Node) OpenAnonymous(flag int, mode fs.FileMode, owner Owner) (file *File, err error) {
	label := n.label("(unnamed)")
	err = n.fs.call(&Call{Op: OpCreate, Name: label}, func() error {
		made := n.fs.newNode(owned(mode&modeBits, owner))
		made.parent, made.name, made.anonymous = n.node, path.Base(label), true
		file = n.fs.newFile(made, label, flag)
		return nil
	})
	return file, err
}

// Truncate is truncate(2).
func (n Node) Truncate(size int64) error {
	return n.fs.call(&Call{Op: OpTruncate, Name: n.label(""), Length: size}, func() error {
		return n.fs.truncate(n.node, size)
	})
}

// ReadDir lists a directory, sorted by name.
func (n Node) ReadDir() (entries []fs.DirEntry, err error) {
	err = n.fs.call(&Call{Op: OpReadDir, Name: n.label("")}, func() error {
		if n.node.dir == nil {
			return syscall.ENOTDIR
		}
		entries = n.fs.list(n.node)
		return nil
	})
	return entries, err
}

// Make creates a directory, an empty file, a socket or a FIFO, by the type in mode.
func (n Node) Make(name string, mode fs.FileMode, owner Owner) (Node, error) {
	op, ok := map[fs.FileMode]Op{0: OpCreate, fs.ModeDir: OpMkdir, fs.ModeSocket: OpMknod, fs.ModeNamedPipe: OpMknod}[mode.Type()]
	if !ok {
		return Node{}, syscall.EPERM
	}
	return n.make(op, name, owned(mode, owner))
}

// Symlink is symlinkat(2).
func (n Node) Symlink(target, name string, owner Owner) (Node, error) {
	const maxTargetBytes = 4095
	switch {
	case target == "":
		return Node{}, syscall.ENOENT
	case len(target) > maxTargetBytes:
		return Node{}, syscall.ENAMETOOLONG
	}
	return n.make(OpSymlink, name, attributes{fs.ModeSymlink | fs.ModePerm, &rare{owner: owner, target: target}})
}

func (n Node) make(op Op, name string, a attributes) (made Node, err error) {
	made.fs = n.fs
	err = n.fs.call(&Call{Op: op, Name: n.label(name)}, func() (err error) {
		made.node, err = n.fs.make(n.node, name, a)
		return err
	})
	return made, err
}

// Remove removes a file or an empty directory from a directory.
func (n Node) Remove(name string) error {
	return n.fs.call(&Call{Op: OpRemove, Name: n.label(name)}, func() error {
		return n.fs.remove(n.node, name)
	})
}

// Rename is renameat(2), which unlike [FS.Rename] may replace an empty directory.
func (n Node) Rename(name string, newDir Node, newName string) error {
	return n.fs.call(&Call{Op: OpRename, Name: n.label(name), To: newDir.label(newName)}, func() error {
		return n.fs.rename(n.node, name, newDir.node, newName, true)
	})
}

// Exchange is renameat2(2) with RENAME_EXCHANGE.
func (n Node) Exchange(name string, otherDir Node, other string) error {
	return n.fs.call(&Call{Op: OpExchange, Name: n.label(name), To: otherDir.label(other)}, func() error {
		return n.fs.exchange(n.node, name, otherDir.node, other)
	})
}

// Link gives the node another name, in dir.
func (n Node) Link(dir Node, name string) error {
	return n.fs.call(&Call{Op: OpLink, Name: n.label(""), To: dir.label(name)}, func() error {
		return n.fs.link(n.node, dir.node, name)
	})
}
