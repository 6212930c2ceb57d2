package faultfs

import (
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/powercut/powercut/fakedev/vfs"
)

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func linkError(op, oldname, newname string, err error) error {
	if err == nil {
		return nil
	}
	return &os.LinkError{Op: op, Old: oldname, New: newname, Err: err}
}

func openOp(flag int) Op {
	if flag&(os.O_CREATE|os.O_TRUNC) != 0 {
		return OpCreate
	}
	return OpOpen
}

// OpenFile is [os.OpenFile]. The result is a [*File].
func (f *FS) OpenFile(name string, flag int, perm fs.FileMode) (vfs.File, error) {
	file, err := f.open(f.root, name, name, flag, attributes{perm.Perm(), usual})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// open opens a path below dir, which calls and errors give as label.
func (f *FS) open(dir *node, name, label string, flag int, a attributes) (file *File, err error) {
	err = f.call(&Call{Op: openOp(flag), Name: label}, func() error {
		n, err := f.openNode(dir, name, flag, a)
		if err == nil {
			file = f.newFile(n, label, flag)
		}
		return pathError("open", label, err)
	})
	return file, err
}

// ReadFile is [os.ReadFile].
func (f *FS) ReadFile(name string) (data []byte, err error) {
	err = f.call(&Call{Op: OpRead, Name: name}, func() error {
		var e entry
		err := f.follow(&e, f.root, name)
		if err != nil {
			return pathError("open", name, err)
		}
		if e.node.dir != nil {
			return pathError("read", name, syscall.EISDIR)
		}
		data = e.node.readAll()
		return nil
	})
	return data, err
}

// withDir makes a call on the directory at a path.
func (f *FS) withDir(op Op, name string, effect func(*node)) error {
	return f.call(&Call{Op: op, Name: name}, func() error {
		var e entry
		err := f.follow(&e, f.root, name)
		if err == nil && e.node.dir == nil {
			err = syscall.ENOTDIR
		}
		if err == nil {
			effect(e.node)
		}
		return pathError("open", name, err)
	})
}

// ReadDir is [os.ReadDir].
func (f *FS) ReadDir(name string) (entries []fs.DirEntry, err error) {
	err = f.withDir(OpReadDir, name, func(dir *node) { entries = f.list(dir) })
	return entries, err
}

// SyncDir makes the directory's entries durable as they are now. A file that was
// never synced itself then survives a crash, but empty.
func (f *FS) SyncDir(name string) error {
	return f.withDir(OpSyncDir, name, func(dir *node) { f.sync(dir, onwards(0), false) })
}

// SyncAll is syncfs(2): it makes everything durable. If it fails, the sync of every file has.
func (f *FS) SyncAll() error {
	return f.callOr(&Call{Op: OpSyncAll, Name: "."}, func() error {
		f.syncAll()
		return nil
	}, func() {
		for _, n := range f.dirty.nodes {
			n.failSync(onwards(0))
		}
	})
}

// Stat is [os.Stat]. The result's Sys method returns an [Inode].
func (f *FS) Stat(name string) (info fs.FileInfo, err error) {
	err = f.call(&Call{Op: OpStat, Name: name}, func() error {
		var e entry
		err := f.follow(&e, f.root, name)
		if err == nil {
			info = e.node.info(e.name)
		}
		return pathError("stat", name, err)
	})
	return info, err
}

// MkdirAll is [os.MkdirAll]. Each new directory is a pending name in its parent.
func (f *FS) MkdirAll(name string, perm fs.FileMode) error {
	return f.call(&Call{Op: OpMkdir, Name: name}, func() error {
		return pathError("mkdir", name, f.mkdirAll(name, perm))
	})
}

// Remove is [os.Remove]. A file that is open stays usable.
func (f *FS) Remove(name string) error {
	return f.call(&Call{Op: OpRemove, Name: name}, func() error {
		return pathError("remove", name, f.remove(f.root, name))
	})
}

// Rename is [os.Rename]. Within one directory it survives a crash whole or not
// at all. Under [Posix], a file that moves between directories is two changes,
// each made durable by the sync of its own directory.
func (f *FS) Rename(oldname, newname string) error {
	return f.call(&Call{Op: OpRename, Name: oldname, To: newname}, func() error {
		return linkError("rename", oldname, newname, f.rename(f.root, oldname, f.root, newname, false))
	})
}

// Link is [os.Link].
func (f *FS) Link(oldname, newname string) error {
	return f.call(&Call{Op: OpLink, Name: oldname, To: newname}, func() error {
		var e entry
		err := f.find(&e, f.root, oldname)
		if err == nil {
			err = f.link(e.node, f.root, newname)
		}
		return linkError("link", oldname, newname, err)
	})
}

// Exchange swaps what two names lead to, as renameat2(2) does with RENAME_EXCHANGE. It
// survives a crash whole or not at all.
func (f *FS) Exchange(a, b string) error {
	return f.call(&Call{Op: OpExchange, Name: a, To: b}, func() error {
		return linkError("exchange", a, b, f.exchange(f.root, a, f.root, b))
	})
}

// Symlink is [os.Symlink]. The target is durable with the name. A path that goes through
// the link fails if the target is absolute, or lies outside the filesystem.
func (f *FS) Symlink(target, name string) error {
	_, err := f.Root().Symlink(target, name, usual.owner)
	return linkError("symlink", target, name, err)
}

// Readlink is [os.Readlink].
func (f *FS) Readlink(name string) (string, error) {
	n, err := f.Root().Lookup(name)
	if err != nil {
		return "", pathError("readlink", name, err)
	}
	target, err := n.Readlink()
	return target, pathError("readlink", name, err)
}

// Lstat is [os.Lstat].
func (f *FS) Lstat(name string) (fs.FileInfo, error) {
	n, err := f.Root().Lookup(name)
	if err != nil {
		return nil, pathError("lstat", name, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return n.node.info(path.Base(name)), nil
}

// Chmod is [os.Chmod]. The new mode is durable once the file or directory is synced.
func (f *FS) Chmod(name string, mode fs.FileMode) error {
	return f.call(&Call{Op: OpSetAttr, Name: name}, func() error {
		var e entry
		err := f.follow(&e, f.root, name)
		if err == nil {
			f.setAccess(e.node, mode, e.node.owner)
		}
		return pathError("chmod", name, err)
	})
}
