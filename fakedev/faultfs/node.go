package faultfs

import (
	"io/fs"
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

// SetPerm sets the permission bits, durably. Rules and hooks do not see it.
func (n Node) SetPerm(perm fs.FileMode) {
	n.fs.mu.Lock()
	defer n.fs.mu.Unlock()
	n.node.mode = n.node.mode.Type() | perm.Perm()
	n.fs.disk.edit(n.node).mode = n.node.mode
}

// SetModTime sets the modification time. Rules and hooks do not see it.
func (n Node) SetModTime(t time.Time) {
	n.fs.mu.Lock()
	defer n.fs.mu.Unlock()
	n.node.modTime = t.UnixNano()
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
func (n Node) OpenAt(name string, flag int, perm fs.FileMode) (*File, error) {
	return n.fs.open(n.node, name, n.label(name), flag, perm)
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

// Mkdir is mkdirat(2).
func (n Node) Mkdir(name string, perm fs.FileMode) (dir Node, err error) {
	err = n.fs.call(&Call{Op: OpMkdir, Name: n.label(name)}, func() error {
		var e entry
		err := n.fs.resolve(&e, n.node, name)
		if err == nil {
			err = n.fs.create(&e, fs.ModeDir|perm.Perm())
		}
		dir = Node{n.fs, e.node}
		return err
	})
	return dir, err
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

// Link gives the node another name, in dir.
func (n Node) Link(dir Node, name string) error {
	return n.fs.call(&Call{Op: OpLink, Name: n.label(""), To: dir.label(name)}, func() error {
		return n.fs.link(n.node, dir.node, name)
	})
}
