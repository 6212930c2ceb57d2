package kernelfs

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// mountFlags are the options that belong to a mount rather than to its filesystem.
var mountFlags = map[string]int{
	"": 0, "defaults": 0, "relatime": unix.MOUNT_ATTR_RELATIME, "noatime": unix.MOUNT_ATTR_NOATIME,
	"strictatime": unix.MOUNT_ATTR_STRICTATIME, "nodiratime": unix.MOUNT_ATTR_NODIRATIME,
	"noexec": unix.MOUNT_ATTR_NOEXEC, "nosuid": unix.MOUNT_ATTR_NOSUID, "nodev": unix.MOUNT_ATTR_NODEV,
}

// mountNowhere returns the root of a mount that is in no folder, and ends with its last use.
func mountNowhere(fs string, options []string) (root int, err error) {
	context, err := unix.Fsopen(fs, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(context)
	flags := unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	for _, option := range options {
		key, value, hasValue := strings.Cut(option, "=")
		if flag, ok := mountFlags[option]; ok {
			flags |= flag
		} else if hasValue {
			err = unix.FsconfigSetString(context, key, value)
		} else {
			err = unix.FsconfigSetFlag(context, key)
		}
		if err != nil {
			return -1, fmt.Errorf("option %s: %w", option, explain(context, err))
		}
	}
	if err = unix.FsconfigCreate(context); err == nil {
		root, err = unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, flags)
	}
	if err != nil {
		return -1, explain(context, err)
	}
	return root, nil
}

// explain adds the kernel's own words, which follow a letter for their severity.
func explain(context int, err error) error {
	message := make([]byte, 1024)
	if n, _ := unix.Read(context, message); n > 2 {
		return fmt.Errorf("%w (%s)", err, strings.TrimSpace(string(message[2:n])))
	}
	return fmt.Errorf("%w (dmesg may say why)", err)
}

// openAt opens a name below dir, through no symbolic link.
func openAt(dir int, name string, flags uint64) (int, error) {
	how := unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV}
	for {
		if fd, err := unix.Openat2(dir, name, &how); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func fdPath(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }
