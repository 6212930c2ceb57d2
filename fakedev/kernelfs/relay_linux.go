package kernelfs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A process that held the FUSE connection itself could become unkillable. A thread of
// it that waits for the disk ignores SIGKILL, and keeps the connection open, while the
// threads that would answer are gone. So only the relay, which is this program started
// again, holds the connection, and passes packets to and fro. It never waits for the
// disk. Whichever of the two is killed, the connection ends and every request fails.
//
// When its parent has died, the relay unmounts what is left.
const (
	relayName = "powercut-relay"

	relayConnection, relaySocket = 3, 4 // descriptors

	watchInterval = 100 * time.Millisecond
)

// The relay takes over before main, or a test's main, can do anything. Its arguments are
// the parent's pid, and how the names of its disks' files begin.
func init() {
	if len(os.Args) != 3 || os.Args[0] != relayName {
		return
	}
	parent, prefix := os.Args[1], os.Args[2]
	runRelay(parent)
	unix.Close(relaySocket) // first, so that the parent knows why its disks fail
	unix.Close(relayConnection)
	for strconv.Itoa(os.Getppid()) == parent { // its last thread may still be mounting
		time.Sleep(watchInterval / 10)
	}
	_ = detachAll(prefix) // nobody is left to tell
	syscall.Exit(0)
}

// startRelay returns a socket that stands for the connection.
func startRelay(connection int, prefix string) (socket int, err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return -1, err
	}
	defer null.Close()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(pair[1])
	// In a session of its own, it is missed by a signal to the whole process group.
	_, err = syscall.ForkExec("/proc/self/exe", []string{relayName, strconv.Itoa(os.Getpid()), prefix}, &syscall.ProcAttr{
		Dir: "/", Env: os.Environ(), Sys: &syscall.SysProcAttr{Setsid: true},
		Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), uintptr(connection), uintptr(pair[1])},
	})
	return pair[0], err
}

// runRelay returns once the parent is dying. It never blocks but in poll, or it could miss that.
func runRelay(parent string) {
	if errors.Join(unix.SetNonblock(relayConnection, true), unix.SetNonblock(relaySocket, true)) != nil {
		return
	}
	requests, replies := newLane(relayConnection, relaySocket), newLane(relaySocket, relayConnection)
	for watched := time.Now(); ; {
		fds, timeout := [2]unix.PollFd{requests.awaits(), replies.awaits()}, unix.NsecToTimespec(int64(watchInterval))
		_, _, _ = unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&fds)), uintptr(len(fds)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
		if fds[0].Revents != 0 && !requests.pass() || fds[1].Revents != 0 && !replies.pass() {
			return
		}
		if time.Since(watched) >= watchInterval {
			if watched = time.Now(); dying(parent) {
				return
			}
		}
	}
}

// lane carries packets one way.
type lane struct {
	from, to int32
	packet   []byte // empty unless it waits for room
}

func newLane(from, to int32) *lane { return &lane{from, to, make([]byte, 0, 2*maxRequestBytes)} }

func (l *lane) awaits() unix.PollFd {
	if len(l.packet) > 0 {
		return unix.PollFd{Fd: l.to, Events: unix.POLLOUT}
	}
	return unix.PollFd{Fd: l.from, Events: unix.POLLIN}
}

// pass moves a packet if it can, and reports whether the source still lives.
func (l *lane) pass() bool {
	if len(l.packet) == 0 {
		n, errno := transfer(unix.SYS_READ, l.from, l.packet[:cap(l.packet)])
		if n <= 0 {
			return errno == unix.EAGAIN || errno == unix.EINTR
		}
		l.packet = l.packet[:n]
	}
	// Otherwise it fails for a request that was withdrawn, or the other lane ends too.
	if _, errno := transfer(unix.SYS_WRITE, l.to, l.packet); errno != unix.EAGAIN && errno != unix.EINTR {
		l.packet = l.packet[:0]
	}
	return true
}

// transfer reads or writes behind the back of Go's scheduler, as the poll does. To tell it
// would wake its monitor thread for every packet, and double the relay's cost.
func transfer(call uintptr, fd int32, packet []byte) (int, syscall.Errno) {
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&packet[0])), uintptr(len(packet)))
	return int(n), errno
}

// dying reports whether a process has been killed or has begun to exit. Its descriptors
// and its parenthood last until its last thread has gone, so neither would tell.
func dying(pid string) bool {
	const flagsField, signalsField = 9, 31 // as proc_pid_stat(5) numbers them
	const exiting, signaled = 0x4, 0x400   // PF_EXITING and PF_SIGNALED
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%s/stat", pid))
	if err != nil {
		return strconv.Itoa(os.Getppid()) != pid
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])) // from the third on
	flags, _ := strconv.ParseUint(fields[flagsField-3], 10, 64)
	signals, _ := strconv.ParseUint(fields[signalsField-3], 10, 64)
	return flags&(exiting|signaled) != 0 || signals&(1<<(unix.SIGKILL-1)) != 0
}
