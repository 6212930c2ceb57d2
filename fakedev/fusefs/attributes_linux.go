package fusefs

import (
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/faultfs"
)

var (
	fileTypes = map[uint32]fs.FileMode{
		unix.S_IFREG: 0, unix.S_IFDIR: fs.ModeDir, unix.S_IFLNK: fs.ModeSymlink, unix.S_IFSOCK: fs.ModeSocket,
		unix.S_IFIFO: fs.ModeNamedPipe, unix.S_IFBLK: fs.ModeDevice, unix.S_IFCHR: fs.ModeDevice | fs.ModeCharDevice,
	}
	specialBits = map[uint32]fs.FileMode{unix.S_ISUID: fs.ModeSetuid, unix.S_ISGID: fs.ModeSetgid, unix.S_ISVTX: fs.ModeSticky}
)

// fileMode turns the kernel's mode into Go's, and modeBits back.
func fileMode(bits uint32) fs.FileMode {
	mode := fileTypes[bits&unix.S_IFMT] | fs.FileMode(bits).Perm()
	for bit, flag := range specialBits {
		if bits&bit != 0 {
			mode |= flag
		}
	}
	return mode
}

func modeBits(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for bit, flag := range specialBits {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	for bit, kind := range fileTypes {
		if mode.Type() == kind {
			bits |= bit
		}
	}
	return bits
}

func inodeOf(info fs.FileInfo) faultfs.Inode { return info.Sys().(faultfs.Inode) }

func attr(info fs.FileInfo) fuse.Attr {
	inode := inodeOf(info)
	attr := fuse.Attr{
		Ino: uint64(inode.Number), Size: uint64(info.Size()), Nlink: uint32(inode.Links), Mode: modeBits(info.Mode()),
		Blocks: uint64(inode.Blocks) * faultfs.BlockSize / 512, Blksize: faultfs.BlockSize, Owner: fuse.Owner{Uid: inode.UID, Gid: inode.GID},
	}
	modTime := info.ModTime()
	attr.SetTimes(&modTime, &modTime, &modTime)
	return attr
}

// inherit returns the mode and owner of what a caller creates in dir.
func inherit(dir faultfs.Node, caller fuse.Caller, mode fs.FileMode) (fs.FileMode, faultfs.Owner) {
	owner := faultfs.Owner{UID: caller.Uid, GID: caller.Gid}
	if info := dir.Info(); info.Mode()&fs.ModeSetgid != 0 {
		if owner.GID = inodeOf(info).GID; mode.IsDir() {
			mode |= fs.ModeSetgid
		}
	}
	return mode, owner
}

// unprivileged returns a file's mode once it has been written or given away.
func unprivileged(mode fs.FileMode) fs.FileMode {
	if mode&0o010 != 0 { // without it, the setgid bit asks for locking
		mode &^= fs.ModeSetgid
	}
	return mode &^ fs.ModeSetuid
}

func dropPrivileges(n faultfs.Node) error {
	if info := n.Info(); unprivileged(info.Mode()) != info.Mode() {
		return n.SetAccess(unprivileged(info.Mode()), inodeOf(info).Owner)
	}
	return nil
}

func (b *bridge) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	out.Attr = attr(b.node(in.NodeId).Info())
	out.SetTimeout(cacheFor)
	return fuse.OK
}

// SetAttr accepts a new access time, and does not keep it.
func (b *bridge) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	defer b.GetAttr(cancel, &fuse.GetAttrIn{InHeader: in.InHeader}, out)
	return b.on(&in.InHeader, func(n faultfs.Node) error {
		if size, ok := in.GetSize(); ok {
			if err := n.Truncate(int64(size)); err != nil {
				return err
			}
		}
		if modTime, ok := in.GetMTime(); ok {
			n.SetModTime(modTime)
		}
		info := n.Info()
		mode, owner := info.Mode(), inodeOf(info).Owner
		if in.Valid&fuse.FATTR_KILL_SUIDGID != 0 {
			mode = unprivileged(mode)
		}
		if bits, ok := in.GetMode(); ok {
			mode = mode.Type() | fileMode(bits)
		}
		if uid, ok := in.GetUID(); ok {
			owner.UID = uid
		}
		if gid, ok := in.GetGID(); ok {
			owner.GID = gid
		}
		if mode == info.Mode() && owner == inodeOf(info).Owner {
			return nil
		}
		return n.SetAccess(mode, owner)
	})
}

// fill copies an answer into the kernel's buffer, or says how long it is.
func fill(dest []byte, answer string) (uint32, error) {
	if copy(dest, answer) < len(answer) {
		return uint32(len(answer)), unix.ERANGE
	}
	return uint32(len(answer)), nil
}

func (b *bridge) GetXAttr(_ <-chan struct{}, in *fuse.InHeader, name string, dest []byte) (size uint32, code fuse.Status) {
	code = b.on(in, func(n faultfs.Node) (err error) {
		value, ok := n.Xattrs()[name]
		if !ok {
			return unix.ENODATA
		}
		size, err = fill(dest, value)
		return err
	})
	return size, code
}

func (b *bridge) ListXAttr(_ <-chan struct{}, in *fuse.InHeader, dest []byte) (size uint32, code fuse.Status) {
	code = b.on(in, func(n faultfs.Node) (err error) {
		size, err = fill(dest, strings.Join(append(slices.Sorted(maps.Keys(n.Xattrs())), ""), "\x00"))
		return err
	})
	return size, code
}

func (b *bridge) SetXAttr(_ <-chan struct{}, in *fuse.SetXAttrIn, name string, value []byte) fuse.Status {
	if strings.HasPrefix(name, "system.posix_acl_") {
		// cp and sed copy a plain mode as a list of three entries, and fall back on chmod.
		const plainModeBytes = 4 + 3*8
		if name == "system.posix_acl_access" && len(value) <= plainModeBytes {
			return fuse.ENOTSUP
		}
		return b.refuse(&in.InHeader, "setxattr of an access control list", unix.EOPNOTSUPP)
	}
	return b.editXattr(&in.InHeader, name, in.Flags, func(all map[string]string) { all[name] = string(value) })
}

func (b *bridge) RemoveXAttr(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return b.editXattr(in, name, unix.XATTR_REPLACE, func(all map[string]string) { delete(all, name) })
}

func (b *bridge) editXattr(in *fuse.InHeader, name string, flags uint32, edit func(map[string]string)) fuse.Status {
	return b.on(in, func(n faultfs.Node) error {
		return n.EditXattrs(func(all map[string]string) error {
			switch _, present := all[name]; {
			case present && flags&unix.XATTR_CREATE != 0:
				return unix.EEXIST
			case !present && flags&unix.XATTR_REPLACE != 0:
				return unix.ENODATA
			}
			edit(all)
			return nil
		})
	})
}
