package faultfs

import (
	"errors"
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
	e, direct := entry{node: from}, true
	for name := range strings.SplitSeq(path, "/") {
		if name == "" {
			continue
		}
		err := f.lookUp(&e, e.node, name)
		if err == nil && e.node != nil && e.node.isLink() {
			direct, err = false, f.throughLink(&e)
		}
		if err != nil {
			return nil, err
		}
		if e.node == nil {
			return nil, syscall.ENOENT
		}
	}
	if e.node.dir != nil && direct {
		f.shortcut = shortcut{from, e.node, path}
	}
	return e.node, nil
}

// linkCount follows the symbolic links of one walk.
type linkCount struct{ open, followed int }

// throughLink moves e from a symbolic link to where that leads, which need not exist.
// Like a path, a link cannot leave the filesystem.
func (f *FS) throughLink(e *entry) (err error) {
	const maxLinks = 40
	for f.links.open++; err == nil && e.node != nil && e.node.isLink(); {
		if f.links.followed++; f.links.followed > maxLinks {
			err = syscall.ELOOP
		} else {
			err = f.resolve(e, e.dir, e.node.target)
		}
	}
	if f.links.open--; f.links.open == 0 {
		f.links.followed = 0
	}
	return err
}

// reach is resolve, and goes on through a symbolic link at the end of the path.
func (f *FS) reach(e *entry, dir *node, path string) error {
	err := f.resolve(e, dir, path)
	if err == nil && e.node != nil && e.node.isLink() {
		return f.throughLink(e)
	}
	return err
}

// find walks a path that must exist, and stops at a symbolic link at its end.
func (f *FS) find(e *entry, dir *node, path string) error { return e.exists(f.resolve(e, dir, path)) }

// follow is find, and goes on through that link.
func (f *FS) follow(e *entry, dir *node, path string) error { return e.exists(f.reach(e, dir, path)) }

func (e *entry) exists(err error) error {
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
