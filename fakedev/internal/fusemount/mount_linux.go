package fusemount

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const (
	device  = "/dev/fuse"
	helper  = "fusermount3"
	subtype = "powercut"
	fsType  = "fuse." + subtype
)

// Available returns nil if this process can mount, and else says what it lacks.
func Available() error {
	fd, err := OpenDevice()
	if err != nil {
		return err
	}
	unix.Close(fd)
	if Privileged() {
		return nil
	}
	if _, err := exec.LookPath(helper); err != nil {
		return fmt.Errorf("FUSE needs %s: install the fuse3 package (apt install fuse3, dnf install fuse3): %w", helper, err)
	}
	return nil
}

// OpenDevice starts a connection, or says how to get the device.
func OpenDevice() (int, error) {
	fd, err := unix.Open(device, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EACCES) {
		return -1, fmt.Errorf("FUSE needs %s to be open to this user, as the fuse3 package leaves it (mode 666): %w", device, err)
	}
	if err != nil {
		return -1, fmt.Errorf("FUSE needs %s: install the fuse3 package and run modprobe fuse, or start "+
			"the container with --device /dev/fuse --cap-add SYS_ADMIN: %w", device, err)
	}
	return fd, nil
}

// Privileged reports whether this process may call mount(2) itself, which is
// several times quicker than the helper.
var Privileged = func() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}

// Serve mounts fs at dir, an absolute path, with the kernel's mount options, such as
// allow_other. If this process dies without unmounting, a janitor does it.
//
// It mounts by itself and hands go-fuse the connection. go-fuse's own mount
// lets child processes inherit it, and then it does not end with this process.
func Serve(fs fuse.RawFileSystem, dir string, server *fuse.MountOptions, options ...string) (unmount func() error, err error) {
	if err := Available(); err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, errors.Join(err, syscall.ENOTDIR)
	}
	mount := mountWithHelper
	if Privileged() {
		mount = mountDirectly
	}
	// The janitor comes first, so that there is no moment at which a kill leaves the mount.
	dismiss, err := startJanitor(dir)
	if err != nil {
		return nil, err
	}
	fd, err := mount(dir, options)
	if err != nil {
		dismiss()
		return nil, err
	}
	connection, err := NewServer(fs, fd, server)
	if err != nil {
		defer dismiss()
		return nil, errors.Join(err, detach(dir))
	}
	go func() {
		connection.Serve()
		runtime.KeepAlive(dismiss) // collecting it would end the janitor's input
	}()
	return func() error {
		defer dismiss()
		if err := detach(dir); err != nil {
			return fmt.Errorf("unmount %s: %w", dir, err)
		}
		return nil
	}, nil
}

// NewServer returns a server of the requests that arrive on fd. It adds to the options
// what every simulated device needs.
func NewServer(fs fuse.RawFileSystem, fd int, options *fuse.MountOptions) (*fuse.Server, error) {
	options.Name, options.DisableSplice = subtype, true
	options.DisabledCapabilities |= fuse.CAP_PASSTHROUGH
	// Answering a killed program fails as a matter of course, and is logged.
	options.Logger = log.New(io.Discard, "", 0)
	// By default it would become an EIO, and the store would get the blame.
	options.PanicHandler = func(cause any) fuse.Status { panic(cause) }
	return fuse.NewServer(fs, fmt.Sprintf("/dev/fd/%d", fd), options)
}

// DirectOptions are the mount options that tie a mount to the connection fd.
func DirectOptions(fd int) []string {
	return strings.Fields(fmt.Sprintf("fd=%d rootmode=%o user_id=%d group_id=%d", fd, unix.S_IFDIR, os.Geteuid(), os.Getegid()))
}

func mountDirectly(dir string, options []string) (int, error) {
	fd, err := OpenDevice()
	if err != nil {
		return -1, err
	}
	options = append(DirectOptions(fd), options...)
	if err := unix.Mount(subtype, dir, fsType, unix.MS_NOSUID|unix.MS_NODEV, strings.Join(options, ",")); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// mountWithHelper has the set-uid helper mount, and pass the connection back
// over a socket.
func mountWithHelper(dir string, options []string) (int, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "socket")
	options = append([]string{"fsname=" + subtype, "subtype=" + subtype}, options...)
	cmd := exec.Command(helper, "-o", strings.Join(options, ","), "--", dir)
	cmd.Env, cmd.ExtraFiles = []string{"_FUSE_COMMFD=3"}, []*os.File{theirs}
	if err := errors.Join(runHelper(cmd), theirs.Close()); err != nil {
		return -1, err
	}
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(pair[0], make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err == nil {
		messages, _ := unix.ParseSocketControlMessage(control[:size])
		for _, message := range messages {
			if fds, _ := unix.ParseUnixRights(&message); len(fds) == 1 {
				return fds[0], nil
			}
		}
	}
	return -1, errors.Join(fmt.Errorf("%s passed no connection back", helper), err, detach(dir))
}

// runHelper keeps Ctrl-C from stopping the helper halfway.
func runHelper(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", helper, err, bytes.TrimSpace(output))
	}
	return nil
}

// detach takes the mount away even if it is busy. MNT_FORCE also ends the
// connection, and with it every request that still waits.
func detach(dir string) error {
	if Privileged() {
		return unix.Unmount(dir, unix.MNT_FORCE|unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	}
	return runHelper(exec.Command(helper, "-u", "-z", "--", dir))
}

// DetachIfOurs removes the mount at dir, an absolute path, if [Serve] made it.
func DetachIfOurs(dir string) error {
	// A dead mount cannot be examined, but its parent can.
	parent, err := filepath.EvalSymlinks(filepath.Dir(dir))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	dir = filepath.Join(parent, filepath.Base(dir))
	ours := func() (bool, error) {
		mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return m.Mountpoint != dir, false })
		return len(mounts) > 0 && mounts[len(mounts)-1].FSType == fsType, err
	}
	if mounted, err := ours(); !mounted {
		return err
	}
	err = detach(dir)
	if mounted, lookErr := ours(); !mounted { // the janitor may have been quicker
		return lookErr
	}
	return err
}

// startJanitor starts a shell that detaches dir when its input ends, which
// happens when this process dies. It has a session of its own, so that a signal
// to the whole process group misses it. If dir still answers, then it is not
// the dead mount, and is left alone.
func startJanitor(dir string) (dismiss func(), err error) {
	const script = `read -r _; stat -f -- "$1" || umount -l -c -- "$1" || ` + helper + ` -u -z -- "$1"`
	cmd := exec.Command("/bin/sh", "-c", script, "powercut-janitor", dir)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	if _, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the shell that unmounts if this process dies: %w", err)
	}
	return func() {
		_ = cmd.Process.Kill() // fails only if it is dead already
		_ = cmd.Wait()         // reports the kill
	}, nil
}
