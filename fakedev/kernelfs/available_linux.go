package kernelfs

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/internal/fusemount"
)

// missing names what stands in the way of mounting the type.
func missing(t Type) (lacks []string) {
	if _, err := findMkfs(t); err != nil {
		lacks = append(lacks, fmt.Sprintf("mkfs.%s (apt install %s)", t, recipes[t].debianPackage))
	}
	if !fusemount.Privileged() {
		return append(lacks, "root (use sudo, or start the container with --privileged)")
	}
	if loop, err := openFreeLoop(); err != nil {
		lacks = append(lacks, fmt.Sprintf("loop devices (run modprobe loop, or start the container with --privileged -v /dev:/dev): %v", err))
	} else {
		loop.Close()
	}
	if fd, err := fusemount.OpenDevice(); err != nil {
		lacks = append(lacks, fmt.Sprintf("/dev/fuse (run modprobe fuse, or start the container with --privileged): %v", errors.Unwrap(err)))
	} else {
		unix.Close(fd)
	}
	switch fd, err := unix.Fsopen(string(t), unix.FSOPEN_CLOEXEC); {
	case err == nil:
		unix.Close(fd)
	case errors.Is(err, unix.ENODEV):
		lacks = append(lacks, fmt.Sprintf("a kernel that supports it (run modprobe %s)", t))
	default:
		lacks = append(lacks, fmt.Sprintf("Linux 5.8 or later, and leave to mount: fsopen: %v", err))
	}
	return lacks
}
