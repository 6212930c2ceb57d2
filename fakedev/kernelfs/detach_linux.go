package kernelfs

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// backedBy reports whether a mount is of a loop device whose file's name has the prefix.
func backedBy(m *mountinfo.Info, prefix string) bool {
	number, isLoop := strings.CutPrefix(m.Source, "/dev/loop")
	if !isLoop {
		return false
	}
	file, _ := os.ReadFile("/sys/block/loop" + number + "/loop/backing_file") // a free one has none
	return strings.HasPrefix(string(file), "/"+prefix)
}

// detachAll unmounts every disk whose file's name has the prefix.
func detachAll(prefix string) error {
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return !backedBy(m, prefix), false })
	for _, m := range mounts {
		err = errors.Join(err, detach(m.Mountpoint, prefix))
	}
	return err
}

// detach unmounts dir if it is such a disk. It holds the mount open meanwhile, so that
// no other can take its place between the look and the deed.
func detach(dir, prefix string) error {
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	about, err := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", fd)) // a filesystem that has failed refuses stat
	if err != nil {
		return err
	}
	ours, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
		return !strings.Contains(string(about), fmt.Sprintf("\nmnt_id:\t%d\n", m.ID)) || !backedBy(m, prefix), false
	})
	if len(ours) == 0 {
		return err
	}
	return unmount(fd)
}

// unmount takes a mount out of its folder, if it is in one.
func unmount(root int) error {
	if err := unix.Unmount(fdPath(root), unix.MNT_DETACH); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil
}
