package start

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxAttributeBytes is Linux's limit on an extended attribute, and on the list of their names.
const maxAttributeBytes = 64 << 10

// sharedInode returns a file's inode, and whether that has several names.
func sharedInode(info fs.FileInfo) (id inode, shared bool) {
	stat := info.Sys().(*syscall.Stat_t)
	return inode{stat.Dev, stat.Ino}, !info.IsDir() && stat.Nlink > 1
}

// makeSpecial makes a FIFO or a socket.
func makeSpecial(path string, info fs.FileInfo) error {
	return os.NewSyscallError("mknod", unix.Mknod(path, info.Sys().(*syscall.Stat_t).Mode, 0))
}

func copyOwner(to string, info fs.FileInfo) error {
	if os.Geteuid() != 0 {
		return nil
	}
	stat := info.Sys().(*syscall.Stat_t)
	return os.Lchown(to, int(stat.Uid), int(stat.Gid))
}

func copyAttributes(from, to string) error {
	if size, err := unix.Llistxattr(from, nil); size == 0 || errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	buffer := make([]byte, maxAttributeBytes)
	size, err := unix.Llistxattr(from, buffer)
	if err != nil {
		return &fs.PathError{Op: "listxattr", Path: from, Err: err}
	}
	for name := range strings.FieldsFuncSeq(string(buffer[:size]), func(r rune) bool { return r == 0 }) {
		size, err := unix.Lgetxattr(from, name, buffer)
		if err == nil {
			err = unix.Lsetxattr(to, name, buffer[:size], 0)
		}
		// Security labels belong to the host, which may let nobody set them.
		if err != nil && !strings.HasPrefix(name, "security.") {
			return fmt.Errorf("copying the attribute %s of %s to the temporary folder: %w", name, from, err)
		}
	}
	return nil
}
