package supervisor

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// auditArch is how seccomp names this program's machine.
var auditArch = map[string]uint32{
	"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64, "riscv64": unix.AUDIT_ARCH_RISCV64,
	"ppc64le": unix.AUDIT_ARCH_PPC64LE, "loong64": unix.AUDIT_ARCH_LOONGARCH64, "386": unix.AUDIT_ARCH_I386, "arm": unix.AUDIT_ARCH_ARM,
}[runtime.GOARCH]

// installFilter has seccomp stop some calls of the processes that the calling goroutine starts:
// those that are listed, a shared mapping for writing, and a fallocate that shifts bytes. It
// returns the descriptor from which they are received.
func installFilter(always []uint32) (listener int, err error) {
	const (
		load, equal, anyBits = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET
		// Offsets in struct seccomp_data
		call, arch, secondArg, thirdArg, fourthArg = 0, 4, 24, 32, 40
	)
	stop, allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF}, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	// A test skips Jt instructions if it holds, and else Jf.
	filter := []unix.SockFilter{{Code: load, K: arch}, {Code: equal, K: auditArch, Jt: 1}, allow, {Code: load, K: call}}
	for _, number := range always {
		filter = append(filter, unix.SockFilter{Code: equal, K: number, Jf: 1}, stop)
	}
	filter = append(filter, []unix.SockFilter{
		{Code: equal, K: mmapCall, Jf: 4},
		{Code: load, K: fourthArg},
		{Code: anyBits, K: unix.MAP_SHARED, Jf: 6},
		{Code: load, K: thirdArg},
		{Code: anyBits, K: unix.PROT_WRITE, Jt: 3, Jf: 4},
		{Code: equal, K: unix.SYS_FALLOCATE, Jf: 3},
		{Code: load, K: secondArg},
		{Code: anyBits, K: unix.FALLOC_FL_COLLAPSE_RANGE | unix.FALLOC_FL_INSERT_RANGE, Jf: 1},
		stop, allow,
	}...)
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
		return 0, fmt.Errorf("it needs seccomp's user notifications (Linux 5.5), to see sync and syncfs: %w", errno)
	}
	return int(fd), nil
}
