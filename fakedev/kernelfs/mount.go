package kernelfs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
)

// Mount is a filesystem in use. It is safe for concurrent use. Its methods other than
// Unmount may wait for a request that the hook holds.
type Mount struct {
	disk    *Disk
	root    *os.File
	dir     string
	unmount func() error
}

// Mount recovers the filesystem and mounts it at dir, with options as for mount -o. The
// hook sees the requests of the recovery too.
//
// With an empty dir the mount is in no folder, which is quicker: only this process can
// reach it, by [Mount.Dir]. A thread with its own mount namespace must also be the one to unmount.
func (d *Disk) Mount(dir, options string) (*Mount, error) {
	if err := CheckOptions(options); err != nil {
		return nil, err
	}
	if d.used.Swap(true) {
		return nil, errors.New("a disk can be mounted only once: take a snapshot, and mount its image")
	}
	m := &Mount{disk: d}
	if err := m.mount(dir, slices.Concat(recipes[d.fs].mountOptions, strings.Split(options, ","))); err != nil {
		return nil, fmt.Errorf("mounting %s: %w", d.fs, errors.Join(err, d.broken()))
	}
	m.unmount = sync.OnceValue(func() error {
		d.Watch(nil)
		return errors.Join(m.leave(), m.root.Close(), d.broken())
	})
	return m, nil
}

// Dir is this process's own path to the filesystem's root, until Unmount.
func (m *Mount) Dir() string { return m.dir }

// Unmount removes the hook, so that it waits for no held request, and frees the folder.
// Once no file is open any more, the kernel writes all that is unsynced to the disk: take
// the snapshot of a power cut first. A second Unmount does nothing.
//
// An error can also mean that the simulation broke, so that nothing seen on the mount
// can be trusted.
func (m *Mount) Unmount() error { return m.unmount() }

// WriteBack sends a file's dirty pages in a range to the disk, as the kernel may at any
// time, and waits for them. It neither commits the journal nor flushes the disk. The
// name is relative to the root, and a length of 0 reaches to the end.
//
// It collects any error of the file's writes, which a program that opens the file later
// then misses.
func (m *Mount) WriteBack(name string, offset, length int64) error {
	return m.writeBack(name, offset, length)
}

// DirtyPage draws one of a file's dirty pages, and returns its offset. Before Linux 6.5,
// which cannot tell, it draws among all the pages.
func (m *Mount) DirtyPage(name string, rng *rand.Rand) (offset int64, ok bool) {
	return m.dirtyPage(name, rng)
}

// Commit commits the journal, as the kernel does every few seconds. That flushes the
// disk. It writes no file's data but what the filesystem orders before the commit.
func (m *Mount) Commit() error { return m.commit() }

// Sync makes everything durable, by syncfs.
func (m *Mount) Sync() error { return m.sync() }

// Free returns the bytes that any user could still write.
func (m *Mount) Free() (int64, error) { return m.free() }

// Detach removes the mount that a dead process left at dir, without waiting for its
// relay to. It leaves alone any mount that this package did not make.
func Detach(dir string) error {
	if err := detachAny(dir); err != nil {
		return fmt.Errorf("detach %s: %w", dir, err)
	}
	return nil
}
