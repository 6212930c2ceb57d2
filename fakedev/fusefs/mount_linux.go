package fusefs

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
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/faultfs"
)

const (
	device  = "/dev/fuse"
	helper  = "fusermount3"
	subtype = "powercut"
	fsType  = "fuse." + subtype
)

func available() error {
	fd, err := openDevice()
	if err != nil {
		return err
	}
	unix.Close(fd)
	if privileged() {
		return nil
	}
	if _, err := exec.LookPath(helper); err != nil {
		return fmt.Errorf("FUSE needs %s: install the fuse3 package (apt install fuse3, dnf install fuse3): %w", helper, err)
	}
	return nil
}

func openDevice() (int, error) {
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

// privileged reports whether this process may call mount(2) itself, which is
// several times quicker than the helper.
var privileged = func() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}

// serve mounts by itself and hands go-fuse the connection. go-fuse's own mount
// lets child processes inherit it, and then it does not end with this process.
func serve(fsys *faultfs.FS, dir string) (unmount func() error, err error) {
	if err := available(); err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, errors.Join(err, syscall.ENOTDIR)
	}
	mount := mountWithHelper
	if privileged() {
		mount = mountDirectly
	}
	// The janitor comes first, so that there is no moment at which a kill leaves the mount.
	dismiss, err := startJanitor(dir)
	if err != nil {
		return nil, err
	}
	fd, err := mount(dir)
	if err != nil {
		dismiss()
		return nil, err
	}
	server, err := fuse.NewServer(newBridge(fsys), fmt.Sprintf("/dev/fd/%d", fd), serverOptions())
	if err != nil {
		defer dismiss()
		return nil, errors.Join(err, detach(dir))
	}
	go func() {
		server.Serve()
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

// serverOptions leaves locks to the kernel, and its write-back cache off, so
// that every write(2) reaches the filesystem before it returns.
func serverOptions() *fuse.MountOptions {
	return &fuse.MountOptions{
		Name:                     subtype,
		MaxBackground:            256, // write-back that a hook holds must not stall reads
		DisableXAttrs:            true,
		DisableReadDirPlus:       true,
		DisableSplice:            true,
		ExplicitDataCacheControl: true,
		DisabledCapabilities:     fuse.CAP_PASSTHROUGH,
		// Answering a killed program fails as a matter of course, and is logged.
		Logger: log.New(io.Discard, "", 0),
		// By default it would become an EIO, and the store would get the blame.
		PanicHandler: func(cause any) fuse.Status { panic(cause) },
	}
}

func mountDirectly(dir string) (int, error) {
	fd, err := openDevice()
	if err != nil {
		return -1, err
	}
	options := fmt.Sprintf("fd=%d,rootmode=%o,user_id=%d,group_id=%d", fd, unix.S_IFDIR, os.Geteuid(), os.Getegid())
	if err := unix.Mount(subtype, dir, fsType, unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// mountWithHelper has the set-uid helper mount, and pass the connection back
// over a socket.
func mountWithHelper(dir string) (int, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "socket")
	cmd := exec.Command(helper, "-o", "fsname="+subtype+",subtype="+subtype, "--", dir)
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
	if privileged() {
		return unix.Unmount(dir, unix.MNT_FORCE|unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	}
	return runHelper(exec.Command(helper, "-u", "-z", "--", dir))
}

func detachIfOurs(dir string) error {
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
