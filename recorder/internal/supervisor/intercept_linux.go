package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/fusefs"
)

// Some calls never reach a FUSE server: sync and syncfs succeed without it, and the kernel
// refuses some modes of fallocate by itself. And sync would flush the whole machine. So
// the reaper has seccomp stop a command at those calls, and answers them.

// auditArch is how seccomp names this program's machine.
var auditArch = map[string]uint32{
	"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64, "riscv64": unix.AUDIT_ARCH_RISCV64,
	"ppc64le": unix.AUDIT_ARCH_PPC64LE, "loong64": unix.AUDIT_ARCH_LOONGARCH64, "386": unix.AUDIT_ARCH_I386, "arm": unix.AUDIT_ARCH_ARM,
}[runtime.GOARCH]

// shiftingModes of fallocate move a file's bytes, which FUSE cannot.
var shiftingModes = map[uint64]string{
	unix.FALLOC_FL_COLLAPSE_RANGE: "FALLOC_FL_COLLAPSE_RANGE", unix.FALLOC_FL_INSERT_RANGE: "FALLOC_FL_INSERT_RANGE",
}

// notification and response are struct seccomp_notif and seccomp_notif_resp.
type (
	notification struct {
		id         uint64
		pid, flags uint32
		call       int32
		arch       uint32
		address    uint64
		args       [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32 // negated
		flags uint32
	}
)

// interceptor answers those calls for the folder that the commands work in.
type interceptor struct {
	dir      string
	listener int
	// busy is held for reading while the folder is open, which would keep it from being unmounted.
	busy    sync.RWMutex
	writing atomic.Bool
}

// intercept applies to whatever the calling goroutine starts from now on.
func intercept(dir string) (*interceptor, error) {
	const (
		load, equal, anyBits = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET
		// Offsets in struct seccomp_data
		call, arch, secondArg = 0, 4, 24
	)
	filter := []unix.SockFilter{ // a jump skips Jt or Jf instructions
		{Code: load, K: arch},
		{Code: equal, K: auditArch, Jf: 7},
		{Code: load, K: call},
		{Code: equal, K: unix.SYS_SYNC, Jt: 4},
		{Code: equal, K: unix.SYS_SYNCFS, Jt: 3},
		{Code: equal, K: unix.SYS_FALLOCATE, Jf: 3},
		{Code: load, K: secondArg},
		{Code: anyBits, K: unix.FALLOC_FL_COLLAPSE_RANGE | unix.FALLOC_FL_INSERT_RANGE, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread() // the filter belongs to a thread, and the runtime now starts no other from it
	install := func(flags uintptr) (uintptr, unix.Errno) {
		flags |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
		// A process without privileges must first give up gaining any.
		if errno == unix.EACCES && unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == nil {
			fd, _, errno = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
		}
		return fd, errno
	}
	fd, errno := install(unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errno == unix.EINVAL { // before Linux 5.19, any signal can interrupt the wait
		fd, errno = install(0)
	}
	if errno != 0 {
		return nil, fmt.Errorf("it needs seccomp's user notifications (Linux 5.5), to see sync and syncfs: %w", errno)
	}
	i := &interceptor{dir: dir, listener: int(fd)}
	go i.listen()
	return i, nil
}

func ioctl[T notification | response](fd int, request uintptr, arg *T) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg)))
	return errno
}

// listen answers on other threads than the one with the filter, whose own syncfs would wait for itself.
func (i *interceptor) listen() {
	for {
		var n notification
		if ioctl(i.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n) != 0 {
			continue // a signal came, or the caller has been killed
		}
		i.use(func() {
			r := i.answer(&n)
			_ = ioctl(i.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &r) // fails if the caller has been killed
		})
	}
}

// use runs f on a goroutine of its own.
func (i *interceptor) use(f func()) {
	i.busy.RLock()
	go func() {
		defer i.busy.RUnlock()
		f()
	}()
}

// whenIdle runs f once nothing uses the folder.
func (i *interceptor) whenIdle(f func()) {
	go func() {
		i.busy.Lock()
		defer i.busy.Unlock()
		f()
	}()
}

func (i *interceptor) answer(n *notification) response {
	r := response{id: n.id}
	var dir, parent, file unix.Stat_t
	mounted := unix.Stat(i.dir, &dir) == nil && unix.Stat(filepath.Dir(i.dir), &parent) == nil && dir.Dev != parent.Dev
	open := unix.Stat(fmt.Sprintf("/proc/%d/fd/%d", n.pid, int32(n.args[0])), &file) == nil
	ours := mounted && open && file.Dev == dir.Dev
	switch {
	case n.call == unix.SYS_FALLOCATE:
		if mode := shiftingModes[n.args[1]]; ours && mode != "" {
			fusefs.NoteUnmodelled(i.dir, "fallocate with "+mode)
		}
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case n.call == unix.SYS_SYNC && mounted:
		_ = fusefs.SyncAll(i.dir, descendants(func(int) {})) // sync cannot report an error
	case n.call == unix.SYS_SYNC:
	case !open:
		r.errno = -int32(unix.EBADF)
	case ours:
		if err := fusefs.SyncAll(i.dir, descendants(func(int) {})); err != nil {
			errno, _ := errors.AsType[unix.Errno](err)
			r.errno = -int32(cmp.Or(errno, unix.EIO))
		}
	}
	return r
}

// writeBack has the kernel send the pages that the command has mapped and changed.
func (i *interceptor) writeBack() {
	if i.writing.CompareAndSwap(false, true) {
		i.use(func() {
			defer i.writing.Store(false)
			fusefs.WriteBack(i.dir, descendants(func(int) {}))
		})
	}
}
