package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"runtime"
)

// OS returns the real folder dir, which must exist. No name can lead out of it.
func OS(dir string) (FS, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return osFS{root}, nil
}

type osFS struct{ *os.Root }

func (o osFS) OpenFile(name string, flag int, perm fs.FileMode) (File, error) {
	file, err := o.Root.OpenFile(name, flag, perm)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (o osFS) ReadDir(name string) ([]fs.DirEntry, error) {
	return fs.ReadDir(o.FS(), path.Clean(name))
}

func (o osFS) SyncDir(name string) error {
	dir, err := o.Open(name)
	if err != nil {
		return err
	}
	if runtime.GOOS == "windows" { // it cannot flush a directory that is open for reading
		return dir.Close()
	}
	return errors.Join(dir.Sync(), dir.Close())
}
