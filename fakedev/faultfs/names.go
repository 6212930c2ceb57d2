package faultfs

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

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

// create makes a node at a free entry.
func (f *FS) create(e *entry, a attributes) error {
	if e.node != nil {
		return syscall.EEXIST
	}
	if err := e.usable(); err != nil {
		return err
	}
	kind := Created
	if e.node = f.newNode(a); a.mode.IsDir() {
		kind, e.node.dir = MadeDir, newDirectory(true)
	}
	f.addLink(e, e.node, kind)
	e.node.touchedData = f.lastSeq
	return nil
}

func (f *FS) newNode(a attributes) *node {
	f.lastNumber++
	return &node{number: f.lastNumber, attributes: a, modTime: f.tick()}
}

// make creates a node at a path that must be free.
func (f *FS) make(dir *node, path string, a attributes) (*node, error) {
	var e entry
	err := f.resolve(&e, dir, path)
	if err == nil && e.wantDir && e.node == nil && !a.mode.IsDir() {
		err = syscall.ENOENT
	}
	if err == nil {
		err = f.create(&e, a)
	}
	return e.node, err
}

func (f *FS) addLink(e *entry, n *node, kind Kind) {
	if n.anonymous {
		f.charge(n, -n.space)
		f.usedBlocks += n.space
	}
	if n.links++; n.links == 1 {
		n.parent, n.name, n.anonymous = e.dir, e.name, false
	}
	f.lastSeq++
	f.enqueue(e.dir, &change{kind: kind, node: n, added: e.name})
}

// dropLink notes that an entry no longer leads to its node.
func (f *FS) dropLink(e *entry) {
	n := e.node
	f.charge(n, -n.space)
	n.links--
	f.charge(n, n.space)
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
func (f *FS) openNode(dir *node, path string, flag int, a attributes) (*node, error) {
	var e entry
	if flag&os.O_CREATE == 0 {
		err := f.follow(&e, dir, path)
		if err != nil {
			return nil, err
		}
		return e.node, f.prepare(e.node, flag)
	}
	err := f.resolve(&e, dir, path)
	if err == nil && e.node != nil && flag&os.O_EXCL == 0 {
		err = f.throughLink(&e)
	}
	switch {
	case err != nil:
	case e.wantDir:
		err = syscall.EISDIR
	case e.node == nil || flag&os.O_EXCL != 0:
		err = f.create(&e, a)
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
	if n.dir == nil && !n.mode.IsRegular() {
		return syscall.ENXIO // only the kernel can open a socket or a FIFO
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
			err = f.create(&e, attributes{fs.ModeDir | perm.Perm(), usual})
		} else if err == nil {
			err = e.exists(f.throughLink(&e))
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
	case e.wantDir || n.links == 0 && !n.anonymous:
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
