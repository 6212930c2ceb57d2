package crashtest_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/powercut/powercut/fakedev/vfs"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/kv"
	"github.com/powercut/powercut/recorder/reference"
)

// Each of these stores is the log store with a habit besides. The first two would get
// away with theirs if a power cut took all that is unsynced.
func kernelTargets() []recorder.Target {
	return []recorder.Target{
		withHabit("expects-order", expectOrder),
		withHabit("expects-no-zeros", expectNoZeros),
		withHabit("retries-fsync", retryFsync),
		withHabit("finds-no-space", func(vfs.FS) (func() error, error) { return func() error { return syscall.ENOSPC }, nil }),
	}
}

// habit examines what it left before, and returns what it does ahead of each put.
type habit func(vfs.FS) (beforePut func() error, err error)

type habitual struct {
	kv.Store
	mu        sync.Mutex
	beforePut func() error
}

func (h *habitual) Put(key string, value []byte, sync bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.beforePut(); err != nil {
		return err
	}
	return h.Store.Put(key, value, sync)
}

func withHabit(name string, h habit) recorder.Files {
	return recorder.Files{Name: name, Open: func(fsys vfs.FS) (kv.Store, error) {
		beforePut, err := h(fsys)
		if err != nil {
			return nil, err
		}
		store, err := reference.Log().Open(fsys)
		return &habitual{Store: store, beforePut: beforePut}, err
	}}
}

// openSynced returns a file and its bytes, which are durable.
func openSynced(fsys vfs.FS, name string, flag int) (vfs.File, []byte, error) {
	file, err := fsys.OpenFile(name, os.O_RDWR|os.O_CREATE|flag, 0o666)
	if err != nil {
		return nil, nil, err
	}
	data, err := fsys.ReadFile(name)
	return file, data, errors.Join(err, file.Sync(), fsys.SyncDir("."))
}

// expectOrder counts in one file and then in another, and never syncs them.
func expectOrder(fsys vfs.FS) (func() error, error) {
	first, ahead, errFirst := openSynced(fsys, "first", 0)
	second, behind, errSecond := openSynced(fsys, "second", 0)
	if bytes.Compare(behind, ahead) > 0 {
		return nil, errors.New("the second file is ahead of the first")
	}
	count := binary.BigEndian.Uint64(append(ahead, make([]byte, 8)...))
	return func() error {
		count++
		_, errFirst := first.WriteAt(binary.BigEndian.AppendUint64(nil, count), 0)
		_, errSecond := second.WriteAt(binary.BigEndian.AppendUint64(nil, count), 0)
		return errors.Join(errFirst, errSecond)
	}, errors.Join(errFirst, errSecond)
}

// expectNoZeros syncs each append at once, so only a commit that overtakes the write leaves zeros.
func expectNoZeros(fsys vfs.FS) (func() error, error) {
	file, data, err := openSynced(fsys, "marks", os.O_APPEND)
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("an append has left zeros")
	}
	return func() error {
		_, err := file.Write([]byte("x"))
		return errors.Join(err, file.Sync())
	}, err
}

// retryFsync makes a file for each put, and names it "synced" once a second sync has succeeded.
func retryFsync(fsys vfs.FS) (func() error, error) {
	const text = "kept"
	if data, err := fsys.ReadFile("synced"); string(data) != text && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("a file that was synced has lost its bytes")
	}
	return func() error {
		file, err := fsys.OpenFile("new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
		if err != nil {
			return err
		}
		defer file.Close()
		if _, err := file.Write([]byte(text)); err != nil || file.Sync() == nil {
			return err
		}
		if err := file.Sync(); err != nil {
			return err
		}
		return errors.Join(fsys.Rename("new", "synced"), fsys.SyncDir("."))
	}, nil
}
