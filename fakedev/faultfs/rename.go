package faultfs

import "syscall"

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
	m := &move{from: from.dir.join(from.name), to: n.path(), into: to.dir, across: true}
	f.enqueue(to.dir, &change{kind: MovedIn, node: n, added: to.name, replaced: to.node, move: m})
	f.enqueue(from.dir, &change{kind: MovedOut, half: 1, node: n, dropped: from.name, move: m})
	return nil
}

// exchange is renameat2(2) with RENAME_EXCHANGE.
func (f *FS) exchange(dirA *node, pathA string, dirB *node, pathB string) error {
	var a, b entry
	err := f.find(&a, dirA, pathA)
	if err == nil {
		err = f.find(&b, dirB, pathB)
	}
	switch {
	case err != nil || a.node == b.node:
		return err
	case a.dir == nil || b.dir == nil:
		return syscall.EBUSY
	case a.node.holds(b.dir) || b.node.holds(a.dir):
		return syscall.EINVAL
	}
	m := &move{from: a.dir.join(a.name), to: b.dir.join(b.name), into: b.dir, across: a.dir != b.dir}
	a.node.parent, a.node.name, b.node.parent, b.node.name = b.dir, b.name, a.dir, a.name
	f.lastSeq++
	f.enqueue(b.dir, &change{kind: Exchanged, node: a.node, added: b.name, replaced: b.node, move: m})
	f.enqueue(a.dir, &change{kind: Exchanged, half: 1, node: b.node, added: a.name, replaced: a.node, move: m})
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
