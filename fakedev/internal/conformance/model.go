//go:build linux

package conformance

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/powercut/powercut/fakedev/faultfs"
)

var errInvalid = errors.New("the sequence cannot make this call")

// must is for what only a bug in faultfs or in this package can bring about.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// model makes calls on a fault filesystem, through its Go interface.
type model struct {
	*faultfs.FS
	holdOpen bool
}

// newModel returns the sequence's starting tree.
func newModel(profile faultfs.Profile, s sequence) *model {
	m := &model{FS: faultfs.New(faultfs.WithProfile(profile))}
	must(m.doAll(s.setup()))
	m.holdOpen = s.HoldOpen
	return m
}

func failNextSync(fsys *faultfs.FS) {
	fsys.Add(faultfs.Rule{Op: faultfs.OpSync, Err: syscall.EIO, Times: 1})
}

func evictRange(fsys *faultfs.FS, c call) error {
	file, err := fsys.Root().Lookup(c.Path)
	if err == nil {
		file.Evict(c.Offset, c.Length)
	}
	return err
}

func treeOf(fsys *faultfs.FS) (t tree) {
	must(t.read(fsys, "."))
	return t
}

func (m *model) doAll(calls []call) error {
	for _, c := range calls {
		if err := m.do(c); err != nil {
			return fmt.Errorf("%v: %w", c, err)
		}
	}
	return nil
}

// do makes a call. It returns nil for a failingFsync that fails.
func (m *model) do(c call) error {
	switch c.Op {
	case mkdir:
		_, err := m.Root().Make(c.Path, fs.ModeDir|dirMode, faultfs.Owner{})
		return err
	case symlink:
		return m.Symlink(c.To, c.Path)
	case link:
		return m.Link(c.Path, c.To)
	case rename:
		return m.Root().Rename(c.Path, m.Root(), c.To)
	case exchange:
		return m.Exchange(c.Path, c.To)
	case remove:
		return m.Remove(c.Path)
	case chmod:
		return m.Chmod(c.Path, c.Mode)
	case fsyncDir:
		return m.SyncDir(c.Path)
	case syncfs:
		return m.SyncAll()
	case evict:
		return evictRange(m.FS, c)
	case commit, voidSync:
		return nil
	case create, write, writeSync, writeDsync, store, truncate, allocate, reserve, punch, fsync, fdatasync, msync, failingFsync, writeBack, slowWriteBack:
	}
	file, err := m.Root().OpenAt(c.Path, c.openFlags(), fileMode, faultfs.Owner{})
	if err != nil {
		return err
	}
	if !m.holdOpen {
		defer file.Close()
	}
	return m.doOnFile(c, file)
}

func (m *model) doOnFile(c call, file *faultfs.File) (err error) {
	info := file.Node().Info()
	if !info.Mode().IsRegular() || (c.Op == store || c.Op == msync) && c.Offset+c.Length > info.Size() {
		return errInvalid
	}
	switch c.Op {
	case write, writeSync, writeDsync, store:
		_, err = file.WriteAt(c.bytes(), c.Offset)
	case truncate:
		err = file.Truncate(c.Length)
	case allocate, reserve:
		err = file.Allocate(c.Offset, c.Length, c.Op == reserve)
	case punch:
		err = file.Punch(c.Offset, c.Length)
	case fsync:
		err = file.Sync()
	case fdatasync:
		err = file.Datasync()
	case msync:
		err = file.SyncRange(c.Offset, c.Length, true)
	case failingFsync:
		failNextSync(m.FS)
		_ = file.Sync()
	case create, writeBack, slowWriteBack, mkdir, symlink, link, rename, exchange, remove, chmod, fsyncDir, syncfs, commit, voidSync, evict:
	}
	return err
}
