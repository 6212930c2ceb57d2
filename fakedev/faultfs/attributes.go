package faultfs

import (
	"io/fs"
	"maps"
	"os"
)

// modeBits is what chmod(2) can set.
const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// Owner is a user and a group. The filesystem keeps owners and modes, and leaves it to the
// kernel to enforce them.
type Owner struct{ UID, GID uint32 }

// attributes is what a node has besides its names and bytes. Those that it is created with
// are durable with its name; a later change waits for an fsync of the node.
type attributes struct {
	mode fs.FileMode
	*rare
}

// rare holds the attributes that most nodes share. It is replaced, never changed.
type rare struct {
	owner    Owner
	target   string            // of a symbolic link
	extended map[string]string // by name
}

// usual belongs to the user that this process runs as.
var usual = &rare{owner: Owner{uint32(os.Geteuid()), uint32(os.Getegid())}}

func owned(mode fs.FileMode, owner Owner) attributes {
	if owner == usual.owner {
		return attributes{mode, usual}
	}
	return attributes{mode, &rare{owner: owner}}
}

func (a *attributes) isLink() bool { return a.mode&fs.ModeSymlink != 0 }

// edit returns a's rare attributes, ready to be changed.
func (a *attributes) edit() *rare {
	a.rare = &rare{a.owner, a.target, maps.Clone(a.extended)}
	return a.rare
}

// setAttributes leaves a change of n's attributes pending.
func (f *FS) setAttributes(n *node, a attributes) {
	f.disk.edit(n) // its record begins with the old ones
	if n.attributes = a; !n.gone() {
		f.lastSeq++
		f.enqueue(n, &change{kind: Attributed, inode: &inode{attributes: a}})
	}
}

// setAccess sets n's mode, apart from the type, and its owner.
func (f *FS) setAccess(n *node, mode fs.FileMode, owner Owner) {
	a := n.attributes
	if a.mode = a.mode.Type() | mode&modeBits; a.owner != owner {
		a.edit().owner = owner
	}
	if a != n.attributes {
		f.setAttributes(n, a)
	}
}
