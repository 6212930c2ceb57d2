package faultfs

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

var errEscapes = errors.New("path escapes from the filesystem")

// entry is a name in a directory, and what it leads to.
type entry struct {
	dir     *node // nil when the path ended in "." or ".."
	name    string
	node    *node // nil when the name is free
	wantDir bool  // the path ended in a slash
}

func (f *FS) entryIn(dir *node, name string) (entry, error) {
	switch {
	case dir.dir == nil:
		return entry{}, syscall.ENOTDIR
	case name == ".":
		return entry{name: name, node: dir}, nil
	case name == "..":
		if dir.parent == nil {
			return entry{}, errEscapes
		}
		return entry{name: name, node: dir.parent}, nil
	case len(name) > maxNameBytes:
		return entry{}, syscall.ENAMETOOLONG
	}
	return entry{dir: dir, name: name, node: f.child(dir, name)}, nil
}

// resolve walks a path from dir. Its last name need not exist.
func (f *FS) resolve(dir *node, path string) (entry, error) {
	if path == "" {
		return entry{}, syscall.ENOENT
	}
	if path[0] == '/' {
		return entry{}, errEscapes
	}
	for {
		slash := strings.IndexByte(path, '/')
		if slash < 0 {
			return f.entryIn(dir, path)
		}
		e, err := f.entryIn(dir, path[:slash])
		if path = strings.TrimLeft(path[slash:], "/"); err != nil {
			return e, err
		}
		if path == "" {
			e.wantDir = true
			return e, nil
		}
		if dir = e.node; dir == nil {
			return entry{}, syscall.ENOENT
		}
	}
}

// find walks a path that must exist.
func (f *FS) find(dir *node, path string) (entry, error) {
	e, err := f.resolve(dir, path)
	switch {
	case err != nil:
		return e, err
	case e.node == nil:
		return e, syscall.ENOENT
	case e.wantDir && e.node.dir == nil:
		return e, syscall.ENOTDIR
	}
	return e, nil
}

// usable checks that an entry may be given to a node.
func (e *entry) usable() error {
	switch {
	case e.dir.links == 0:
		return syscall.ENOENT
	case strings.IndexByte(e.name, 0) >= 0:
		return syscall.EINVAL
	}
	return nil
}

// create makes a file or directory at a free entry.
func (f *FS) create(e *entry, mode fs.FileMode) error {
	if e.node != nil {
		return syscall.EEXIST
	}
	if err := e.usable(); err != nil {
		return err
	}
	f.lastNumber++
	e.node = &node{number: f.lastNumber, mode: mode, modTime: f.tick()}
	if mode.IsDir() {
		e.node.dir = newDirectory(true)
	}
	f.addLink(e, e.node, created)
	return nil
}

func (f *FS) addLink(e *entry, n *node, kind changeKind) {
	n.links++
	n.parent, n.name = e.dir, e.name
	f.lastSeq++
	f.enqueue(e.dir, change{kind: kind, node: n, added: e.name})
}

// dropLink notes that n has lost a name.
func (f *FS) dropLink(n *node) {
	f.charge(n, -n.space())
	n.links--
	f.charge(n, n.space())
}

// openNode finds or creates the node that a path names, as open(2) does.
func (f *FS) openNode(dir *node, path string, flag int, perm fs.FileMode) (*node, error) {
	if flag&os.O_CREATE == 0 {
		e, err := f.find(dir, path)
		if err != nil {
			return nil, err
		}
		return e.node, f.prepare(e.node, flag)
	}
	e, err := f.resolve(dir, path)
	switch {
	case err != nil:
	case e.wantDir:
		err = syscall.EISDIR
	case e.node == nil || flag&os.O_EXCL != 0:
		err = f.create(&e, perm.Perm())
	default:
		err = f.prepare(e.node, flag)
	}
	return e.node, err
}

// prepare applies the flags of an open to a node that exists.
func (f *FS) prepare(n *node, flag int) error {
	if n.dir != nil && flag&(os.O_WRONLY|os.O_RDWR|os.O_CREATE) != 0 {
		return syscall.EISDIR
	}
	if flag&os.O_TRUNC != 0 {
		return f.truncate(n, 0)
	}
	return nil
}

func (f *FS) mkdirAll(path string, perm fs.FileMode) error {
	if _, err := f.resolve(f.root, path); path == "" || errors.Is(err, errEscapes) {
		return err
	}
	dir := f.root
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		e, err := f.entryIn(dir, name)
		if err == nil && e.node == nil {
			err = f.create(&e, fs.ModeDir|perm.Perm())
		}
		if err != nil {
			return err
		}
		dir = e.node
	}
	switch {
	case dir.dir != nil:
		return nil
	case strings.HasSuffix(path, "/"):
		return syscall.EEXIST
	}
	return syscall.ENOTDIR
}

func (f *FS) remove(dir *node, path string) error {
	e, err := f.find(dir, path)
	switch {
	case err != nil:
		return err
	case e.dir == nil:
		return syscall.EINVAL
	case e.node.dir != nil && len(f.children(e.node)) > 0:
		return syscall.ENOTEMPTY
	}
	f.dropLink(e.node)
	f.lastSeq++
	f.enqueue(e.dir, change{kind: removed, node: e.node, dropped: e.name})
	return nil
}

func (f *FS) link(n, dir *node, path string) error {
	e, err := f.resolve(dir, path)
	switch {
	case err != nil:
		return err
	case e.node != nil:
		return syscall.EEXIST
	case e.wantDir || n.links == 0:
		return syscall.ENOENT
	case n.dir != nil:
		return syscall.EPERM
	}
	if err := e.usable(); err != nil {
		return err
	}
	f.addLink(&e, n, linked)
	return nil
}

// rename follows rename(2), and with ontoDir unset [os.Rename], which never
// replaces a directory.
func (f *FS) rename(oldDir *node, oldPath string, newDir *node, newPath string, ontoDir bool) error {
	from, err := f.resolve(oldDir, oldPath)
	if err != nil {
		return err
	}
	to, err := f.resolve(newDir, newPath)
	if err == nil {
		respelled := from.node == to.node && oldPath != newPath
		err = f.checkRename(&from, &to, ontoDir || respelled)
	}
	n := from.node
	if err != nil || n == to.node {
		return err
	}
	if to.node != nil {
		f.dropLink(to.node)
	}
	n.parent, n.name = to.dir, to.name
	f.lastSeq++
	if from.dir == to.dir {
		f.enqueue(to.dir, change{kind: renamed, node: n, dropped: from.name, added: to.name, replaced: to.node})
		return nil
	}
	m := &move{from: from.dir.join(from.name), to: n.path(), into: to.dir}
	f.enqueue(to.dir, change{kind: movedIn, node: n, added: to.name, replaced: to.node, move: m})
	f.enqueue(from.dir, change{kind: movedOut, node: n, dropped: from.name, move: m})
	return nil
}

func (f *FS) checkRename(from, to *entry, ontoDir bool) error {
	n, old := from.node, to.node
	switch {
	case n == nil:
		return syscall.ENOENT
	case n.dir == nil && (from.wantDir || to.wantDir):
		return syscall.ENOTDIR
	case old != nil && old.dir != nil && !ontoDir:
		return syscall.EEXIST
	case from.dir == nil || to.dir == nil:
		return syscall.EBUSY
	case n == old:
		return nil
	case n.dir != nil && n.holds(to.dir):
		return syscall.EINVAL
	case old == nil:
		return to.usable()
	case n.dir != nil && old.dir == nil:
		return syscall.ENOTDIR
	case n.dir == nil && old.dir != nil:
		return syscall.EISDIR
	case old.dir != nil && len(f.children(old)) > 0:
		return syscall.ENOTEMPTY
	}
	return nil
}

// holds reports whether dir is n, or lies below it.
func (n *node) holds(dir *node) bool {
	for dir != nil && dir != n {
		dir = dir.parent
	}
	return dir == n
}
