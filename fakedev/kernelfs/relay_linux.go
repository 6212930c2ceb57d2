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

	"golang.org/x/sys/unix"
)

// A process that held the FUSE connection itself could become unkillable. A thread of
// it that waits for the disk ignores SIGKILL, and keeps the connection open, while the
// threads that would answer are gone. So only the relay, which is this program started
// again, holds the connection, and passes packets to and fro. It never waits for the
// disk. Whichever of the two is killed, the connection ends and every request fails.
//
// When its parent dies the relay becomes the janitor, which unmounts what is left.
const (
	relayName   = "powercut-relay"
	janitorName = "powercut-janitor"

	relayConnection, relaySocket = 3, 4 // descriptors

	watchInterval = 100 * time.Millisecond
)

// Either takes over before main, or a test's main, can do anything. Their arguments are
// the parent's pid, and how the names of its disks' files begin.
func init() {
	if len(os.Args) != 3 {
		return
	}
	switch parent, prefix := os.Args[1], os.Args[2]; os.Args[0] {
	case relayName:
		runRelay(parent)
		// Nothing else closes a descriptor that another thread is reading.
		_ = syscall.Exec("/proc/self/exe", []string{janitorName, parent, prefix}, os.Environ())
		syscall.Exit(1)
	case janitorName:
		for strconv.Itoa(os.Getppid()) == parent { // its last thread may still be mounting
			time.Sleep(watchInterval / 10)
		}
		_ = detachAll(prefix) // nobody is left to tell
		syscall.Exit(0)
	}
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

// runRelay returns once the parent is dying.
func runRelay(parent string) {
	syscall.CloseOnExec(relayConnection)
	syscall.CloseOnExec(relaySocket)
	ended := make(chan struct{}, 2)
	go func() { pass(relayConnection, relaySocket); ended <- struct{}{} }()
	go func() { pass(relaySocket, relayConnection); ended <- struct{}{} }()
	for tick := time.Tick(watchInterval); !dying(parent); {
		select {
		case <-ended:
			return
		case <-tick:
		}
	}
}

// pass copies packets until their source ends.
func pass(from, to int) {
	for packet := make([]byte, 2*maxRequestBytes); ; {
		n, err := uninterrupted(func() (int, error) { return unix.Read(from, packet) })
		if n <= 0 && !errors.Is(err, unix.ENOENT) { // that is a request which was withdrawn
			return
		}
		if n > 0 { // it fails for a withdrawn request, or else the other direction ends too
			_, _ = uninterrupted(func() (int, error) { return unix.Write(to, packet[:n]) })
		}
	}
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
