package kernelfs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sort"
	"unsafe"

	"golang.org/x/sys/unix"
)

// setLabel is FS_IOC_SETFSLABEL, which takes a string in labelBytes.
const setLabel, labelBytes = 0x41009432, 256

func (m *Mount) mount(dir string, options []string) error {
	s, err := theServer()
	if err != nil {
		return err
	}
	loop, err := s.attach(m.disk)
	if err != nil {
		return err
	}
	defer loop.Close()
	root, err := mountNowhere(string(m.disk.fs), append(options, "source="+loop.Name()))
	if err != nil {
		return err
	}
	if dir != "" {
		if err := unix.MoveMount(root, "", unix.AT_FDCWD, dir, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS); err != nil {
			unix.Close(root)
			return fmt.Errorf("at %s: %w", dir, err)
		}
	}
	m.dir = fdPath(root) + "/"
	m.root = os.NewFile(uintptr(root), m.dir)
	return nil
}

// withRoot keeps the root's descriptor open while f runs.
func (m *Mount) withRoot(f func(root int) error) error {
	raw, err := m.root.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(root uintptr) { err = f(int(root)) })
	return errors.Join(closed, err)
}

func (m *Mount) withFile(name string, flags uint64, f func(fd int) error) error {
	return m.withRoot(func(root int) error {
		fd, err := openAt(root, name, flags)
		if err != nil {
			return &os.PathError{Op: "open", Path: name, Err: err}
		}
		defer unix.Close(fd)
		return f(fd)
	})
}

func (m *Mount) leave() error { return m.withRoot(unmount) }
func (m *Mount) sync() error  { return m.withFile(".", unix.O_RDONLY, unix.Syncfs) }

func (m *Mount) free() (int64, error) {
	var stat unix.Statfs_t
	err := m.withRoot(func(root int) error { return unix.Fstatfs(root, &stat) })
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // it is narrower on some machines
}

func (m *Mount) writeBack(name string, offset, length int64) error {
	return m.withFile(name, unix.O_RDONLY|unix.O_NONBLOCK, func(fd int) error {
		return unix.SyncFileRange(fd, offset, length, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
	})
}

func (m *Mount) dirtyPage(name string, rng *rand.Rand) (offset int64, ok bool) {
	size := uint64(os.Getpagesize())
	_ = m.withFile(name, unix.O_RDONLY|unix.O_NONBLOCK, func(fd int) error { // one that has gone has none
		dirtyBelow := func(pages int) int {
			var stat unix.Cachestat_t
			if pages == 0 || unix.Cachestat(uint(fd), &unix.CachestatRange{Len: uint64(pages) * size}, &stat, 0) != nil {
				return pages
			}
			return int(stat.Dirty)
		}
		end, err := unix.Seek(fd, 0, unix.SEEK_END)
		pages := int((uint64(max(end, 0)) + size - 1) / size)
		if dirty := dirtyBelow(pages); dirty > 0 {
			before := rng.IntN(dirty)
			page := sort.Search(pages-1, func(page int) bool { return dirtyBelow(page+1) > before })
			offset, ok = int64(page)*int64(size), true
		}
		return err
	})
	return offset, ok
}

// commit syncs a new file that has no name. On btrfs that would commit nothing else, so
// there it sets the label to what it is. BTRFS_IOC_START_SYNC is meant for this, but now
// and then misses its thread, and sleeps until that wakes 30 seconds later.
func (m *Mount) commit() error {
	if m.disk.fs != Btrfs {
		return m.withFile(".", unix.O_TMPFILE|unix.O_WRONLY, unix.Fsync)
	}
	return m.withFile(".", unix.O_RDONLY, func(fd int) error {
		var label [labelBytes]byte
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), setLabel, uintptr(unsafe.Pointer(&label))); errno != 0 {
			return errno
		}
		return nil
	})
}

// broken returns why the disk has failed requests that no hook asked it to.
func (d *Disk) broken() error {
	if s, err := theServer(); err == nil && s.relayEnded() {
		return errRelayEnded
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.simulated.Misuse()
}

func detachAny(dir string) error { return detach(dir, filePrefix) }
