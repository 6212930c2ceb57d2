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

// lookUp fills e with a name in dir. Entries are filled in, not returned, because
// copying them is a large share of the cost of a call.
func (f *FS) lookUp(e *entry, dir *node, name string) error {
	e.dir, e.name, e.node = nil, name, nil
	switch {
	case dir.dir == nil:
		return syscall.ENOTDIR
	case name == ".":
		e.node = dir
	case name == "..":
		if e.node = dir.parent; e.node == nil {
			return errEscapes
		}
	case len(name) > maxNameBytes:
		return syscall.ENAMETOOLONG
	default:
		e.dir, e.node = dir, f.child(dir, name)
	}
	return nil
}

// shortcut is the last walk through directories, which the next call is likely
// to repeat. Moving or removing a directory clears it.
type shortcut struct {
	from, to *node
	path     string // ends in a slash
}

// resolve walks a path from dir. Its last name need not exist.
func (f *FS) resolve(e *entry, dir *node, path string) error {
	if path == "" {
		return syscall.ENOENT
	}
	if path[0] == '/' {
		return errEscapes
	}
	for path[len(path)-1] == '/' {
		path, e.wantDir = path[:len(path)-1], true
	}
	if s := &f.shortcut; s.from == dir && strings.HasPrefix(path, s.path) {
		if name := path[len(s.path):]; strings.IndexByte(name, '/') < 0 {
			return f.lookUp(e, s.to, name)
		}
	}
	base := strings.LastIndexByte(path, '/') + 1
	if base > 0 {
		parent, err := f.walk(dir, path[:base])
		if err != nil {
			return err
		}
		dir = parent
	}
	return f.lookUp(e, dir, path[base:])
}

// walk follows a path that ends in a slash.
func (f *FS) walk(from *node, path string) (*node, error) {
	e := entry{node: from}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" {
			continue
		}
		if err := f.lookUp(&e, e.node, name); err != nil {
			return nil, err
		}
		if e.node == nil {
			return nil, syscall.ENOENT
		}
	}
	if e.node.dir != nil {
		f.shortcut = shortcut{from, e.node, path}
	}
	return e.node, nil
}

// find walks a path that must exist.
func (f *FS) find(e *entry, dir *node, path string) error {
	err := f.resolve(e, dir, path)
	switch {
	case err != nil:
		return err
	case e.node == nil:
		return syscall.ENOENT
	case e.wantDir && e.node.dir == nil:
		return syscall.ENOTDIR
	}
	return nil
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
	kind := Created
	if mode.IsDir() {
		kind, e.node.dir = MadeDir, newDirectory(true)
	}
	f.addLink(e, e.node, kind)
	return nil
}

func (f *FS) addLink(e *entry, n *node, kind Kind) {
	if n.links++; kind != Linked {
		n.parent, n.name = e.dir, e.name
	}
	f.lastSeq++
	f.enqueue(e.dir, &change{kind: kind, node: n, added: e.name})
}

// dropLink notes that an entry no longer leads to its node.
func (f *FS) dropLink(e *entry) {
	n := e.node
	f.charge(n, -n.space())
	n.links--
	f.charge(n, n.space())
	if n.links > 0 && n.parent == e.dir && n.name == e.name {
		n.relabel(e.dir)
	}
}

// relabel finds a file another path, in the usual case: it was just linked there.
func (n *node) relabel(dir *node) {
	const lookBack = 8
	for i := len(dir.pending) - 1; i >= max(len(dir.pending)-lookBack, 0); i-- {
		if name := dir.pending[i].added; dir.pending[i].node == n && name != n.name && dir.dir.children[name] == n {
			n.name = name
			return
		}
	}
}

// openNode finds or creates the node that a path names, as open(2) does.
func (f *FS) openNode(dir *node, path string, flag int, perm fs.FileMode) (*node, error) {
	if flag&os.O_CREATE == 0 {
		var e entry
		err := f.find(&e, dir, path)
		if err != nil {
			return nil, err
		}
		return e.node, f.prepare(e.node, flag)
	}
	var e entry
	err := f.resolve(&e, dir, path)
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
	if err := f.resolve(new(entry), f.root, path); path == "" || errors.Is(err, errEscapes) {
		return err
	}
	dir := f.root
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		var e entry
		err := f.lookUp(&e, dir, name)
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
	var e entry
	err := f.find(&e, dir, path)
	switch {
	case err != nil:
		return err
	case e.dir == nil:
		return syscall.EINVAL
	case e.node.dir != nil && len(f.children(e.node)) > 0:
		return syscall.ENOTEMPTY
	}
	f.dropLink(&e)
	f.lastSeq++
	f.enqueue(e.dir, &change{kind: Removed, node: e.node, dropped: e.name})
	return nil
}

func (f *FS) link(n, dir *node, path string) error {
	var e entry
	err := f.resolve(&e, dir, path)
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
	f.addLink(&e, n, Linked)
	return nil
}

// rename follows rename(2), and with ontoDir unset [os.Rename], which never
// replaces a directory.
func (f *FS) rename(oldDir *node, oldPath string, newDir *node, newPath string, ontoDir bool) error {
	var from, to entry
	err := f.resolve(&from, oldDir, oldPath)
	if err == nil {
		err = f.resolve(&to, newDir, newPath)
	}
	if err == nil {
		respelled := from.node == to.node && oldPath != newPath
		err = f.checkRename(&from, &to, ontoDir || respelled)
	}
	n := from.node
	if err != nil || n == to.node {
		return err
	}
	if to.node != nil {
		f.dropLink(&to)
	}
	n.parent, n.name = to.dir, to.name
	f.lastSeq++
	if from.dir == to.dir {
		f.enqueue(to.dir, &change{kind: Renamed, node: n, dropped: from.name, added: to.name, replaced: to.node})
		return nil
	}
	m := &move{from: from.dir.join(from.name), to: n.path(), into: to.dir}
	f.enqueue(to.dir, &change{kind: MovedIn, node: n, added: to.name, replaced: to.node, move: m})
	f.enqueue(from.dir, &change{kind: MovedOut, node: n, dropped: from.name, move: m})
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
