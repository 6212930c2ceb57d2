//go:build !linux

package start

import (
	"errors"
	"io/fs"
)

// Only a store in this process runs here, and it sees no inode, owner or attribute.

func sharedInode(fs.FileInfo) (id inode, shared bool) { return inode{}, false }
func copyOwner(string, fs.FileInfo) error             { return nil }
func copyAttributes(_, _ string) error                { return nil }

func makeSpecial(path string, _ fs.FileInfo) error {
	return &fs.PathError{Op: "mknod", Path: path, Err: errors.ErrUnsupported}
}
