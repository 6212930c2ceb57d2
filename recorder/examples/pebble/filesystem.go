package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	pebblefs "github.com/cockroachdb/pebble/v2/vfs"

	"github.com/powercut/powercut/fakedev/vfs"
)

// filesystem is Pebble's filesystem interface over powercut's. Each method makes
// the calls that Pebble's own implementation makes on a real disk.
type filesystem struct{ vfs.FS }

func (f filesystem) open(name string, flag int) (pebblefs.File, error) {
	opened, err := f.OpenFile(name, flag, 0o666)
	if err != nil {
		return nil, err
	}
	return file{opened, opened.Sync}, nil
}

// Create replaces a file, and never truncates one: it may have other links.
func (f filesystem) Create(name string, _ pebblefs.DiskWriteCategory) (pebblefs.File, error) {
	for {
		created, err := f.open(name, os.O_RDWR|os.O_CREATE|os.O_EXCL)
		if !errors.Is(err, fs.ErrExist) {
			return created, err
		}
		if err := f.Remove(name); err != nil {
			return nil, err
		}
	}
}

func (f filesystem) Open(name string, _ ...pebblefs.OpenOption) (pebblefs.File, error) {
	return f.open(name, os.O_RDONLY)
}

func (f filesystem) OpenReadWrite(name string, _ pebblefs.DiskWriteCategory, _ ...pebblefs.OpenOption) (pebblefs.File, error) {
	return f.open(name, os.O_RDWR|os.O_CREATE)
}

func (f filesystem) OpenDir(name string) (pebblefs.File, error) {
	dir, err := f.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	return file{dir, func() error { return f.SyncDir(name) }}, nil
}

func (f filesystem) ReuseForWrite(oldname, newname string, category pebblefs.DiskWriteCategory) (pebblefs.File, error) {
	if err := f.Rename(oldname, newname); err != nil {
		return nil, err
	}
	return f.OpenReadWrite(newname, category)
}

// Lock only creates the file, as no two instances ever share a filesystem.
func (f filesystem) Lock(name string) (io.Closer, error) {
	return f.open(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}

func (f filesystem) List(dir string) ([]string, error) {
	entries, err := f.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (f filesystem) Stat(name string) (pebblefs.FileInfo, error) {
	info, err := f.FS.Stat(name)
	return fileInfo{info}, err
}

// RemoveAll serves checkpoints, which the workload never takes.
func (filesystem) RemoveAll(string) error { return pebblefs.ErrUnsupported }

func (filesystem) GetDiskUsage(string) (pebblefs.DiskUsage, error) {
	return pebblefs.DiskUsage{}, pebblefs.ErrUnsupported
}

func (filesystem) PathBase(name string) string    { return path.Base(name) }
func (filesystem) PathDir(name string) string     { return path.Dir(name) }
func (filesystem) PathJoin(elem ...string) string { return path.Join(elem...) }
func (filesystem) Unwrap() pebblefs.FS            { return nil }

// file is an open file or directory.
type file struct {
	vfs.File
	sync func() error
}

func (f file) Sync() error     { return f.sync() }
func (f file) SyncData() error { return f.sync() }

// SyncTo stands for sync_file_range, which promises nothing.
func (file) SyncTo(int64) (fullSync bool, err error) { return false, nil }

func (file) Preallocate(_, _ int64) error { return nil }
func (file) Prefetch(_, _ int64) error    { return nil }
func (file) Fd() uintptr                  { return pebblefs.InvalidFd }

func (f file) Stat() (pebblefs.FileInfo, error) {
	info, err := f.File.Stat()
	return fileInfo{info}, err
}

type fileInfo struct{ fs.FileInfo }

func (fileInfo) DeviceID() pebblefs.DeviceID { return pebblefs.DeviceID{} }
