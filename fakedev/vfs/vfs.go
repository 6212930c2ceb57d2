// Package vfs is the filesystem that a store under test writes to. The same
// store runs on the fault filesystem and on a real folder.
package vfs

import (
	"io"
	"io/fs"
)

// FS is one folder and all below it. Names are slash-separated and relative to
// that folder, which is ".". Flags and errors are those of package os.
type FS interface {
	OpenFile(name string, flag int, perm fs.FileMode) (File, error)
	ReadFile(name string) ([]byte, error)
	ReadDir(name string) ([]fs.DirEntry, error)
	Stat(name string) (fs.FileInfo, error)
	MkdirAll(name string, perm fs.FileMode) error
	Remove(name string) error
	Rename(oldname, newname string) error
	Link(oldname, newname string) error
	// SyncDir makes durable the names that were created, renamed or removed in
	// a directory. It does nothing for the bytes behind them.
	SyncDir(name string) error
	Close() error
}

// File is an open file, as [os.File] is.
type File interface {
	io.ReadWriteCloser
	io.ReaderAt
	io.WriterAt
	io.Seeker
	Stat() (fs.FileInfo, error)
	Truncate(size int64) error
	// Sync makes the file's bytes and length durable, but not its name.
	Sync() error
}
