package faultfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file has the parts of Import and Export that need Linux. Each name that reaches it
// was walked or made one directory at a time, so its path goes through no link.

// maxXattrBytes is Linux's limit on a value, and on the list of a file's names.
const maxXattrBytes = 64 << 10

func examine(root *os.Root, name string, info fs.FileInfo) (facts hostFacts, err error) {
	stat := info.Sys().(*syscall.Stat_t)
	if stat.Nlink > 1 && !info.IsDir() {
		facts.id = hostFile{uint64(stat.Dev), stat.Ino} //nolint:unconvert // it is narrower on some machines
	}
	facts.sparse = stat.Blocks*512 < stat.Size
	facts.rare = &rare{owner: Owner{stat.Uid, stat.Gid}}
	host := filepath.Join(root.Name(), name)
	if size, err := unix.Llistxattr(host, nil); size <= 0 {
		return facts, unless(err, unix.ENOTSUP)
	}
	buffer := make([]byte, maxXattrBytes)
	size, err := unix.Llistxattr(host, buffer)
	if err != nil {
		return facts, err
	}
	facts.extended = map[string]string{}
	for key := range strings.FieldsFuncSeq(string(buffer[:size]), func(r rune) bool { return r == 0 }) {
		if size, err = unix.Lgetxattr(host, key, buffer); err != nil {
			return facts, err
		}
		facts.extended[key] = string(buffer[:size])
	}
	return facts, nil
}

func unless(err error, expected ...error) error {
	for _, e := range expected {
		if errors.Is(err, e) {
			return nil
		}
	}
	return err
}

func exportSpecial(root *os.Root, name string, mode fs.FileMode) error {
	kind := uint32(unix.S_IFIFO)
	if mode&fs.ModeSocket != 0 {
		kind = unix.S_IFSOCK
	}
	return pathError("mknod", name, unix.Mknod(filepath.Join(root.Name(), name), kind|uint32(mode.Perm()), 0))
}

// exportAttributes leaves out extended attributes other than the user's own, which could
// give a file privileges.
func exportAttributes(root *os.Root, name string, a attributes) error {
	for key, value := range a.extended {
		if !strings.HasPrefix(key, "user.") {
			continue
		}
		err := unix.Lsetxattr(filepath.Join(root.Name(), name), key, []byte(value), 0)
		if err := unless(err, unix.ENOTSUP, unix.ENOSPC, unix.EPERM); err != nil {
			return pathError("setxattr", name, err)
		}
	}
	if a.owner == usual.owner {
		return nil
	}
	return unless(root.Lchown(name, int(a.owner.UID), int(a.owner.GID)), unix.EPERM, unix.EINVAL)
}
