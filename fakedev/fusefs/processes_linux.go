package fusefs

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// This file reads from /proc what the kernel's requests leave out.

// insiders are the processes that may use a mount: those of its user and of root, and those
// that descend from its server, whichever user they have become.
type insiders struct {
	uid   uint32
	known sync.Map // of thread ids that descend
}

func (i *insiders) admits(caller fuse.Caller) bool {
	if caller.Uid == i.uid || caller.Uid == 0 {
		return true
	}
	if _, ok := i.known.Load(caller.Pid); ok {
		return true
	}
	for pid := int(caller.Pid); pid > 0; pid = parentOf(pid) {
		if pid == os.Getpid() {
			i.known.Store(caller.Pid, true)
			return true
		}
	}
	return false
}

// parentOf returns 0 for a process that has none, or has gone.
func parentOf(pid int) (parent int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	_, _ = fmt.Sscan(rest, &parent)
	return parent
}

// mapping is a shared mapping of a file.
type mapping struct {
	start, end uint64 // addresses
	offset     uint64 // in the file
	inode      uint64
	path       string
}

// sharedMappings lists those of a process. One that has gone has none.
func sharedMappings(pid int) (all []mapping) {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	for line := range strings.Lines(string(maps)) {
		slash := strings.IndexByte(line, '/')
		if slash < 0 || !strings.Contains(line[:slash], "s ") {
			continue
		}
		var access, device string
		m := mapping{path: strings.TrimSuffix(line[slash:], "\n")}
		if _, err := fmt.Sscanf(line, "%x-%x %s %x %s %d", &m.start, &m.end, &access, &m.offset, &device, &m.inode); err == nil {
			all = append(all, m)
		}
	}
	return all
}

// inMsync returns the addresses that a thread is syncing, if it waits in msync(2).
func inMsync(tid int) (start, end uint64, ok bool) {
	// Every fdatasync comes here, and package os would triple the system calls.
	fd, err := unix.Open(fmt.Sprintf("/proc/%d/syscall", tid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, 0, false
	}
	defer unix.Close(fd)
	var text [256]byte
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
		n, _ := unix.Pread(fd, text[:], 0)
		call, args, _ := strings.Cut(string(text[:max(n, 0)]), " ")
		if call == "running\n" { // it has sent its request, and is about to wait
			_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
			continue
		}
		if call != strconv.Itoa(unix.SYS_MSYNC) {
			break
		}
		var length uint64
		_, err := fmt.Sscan(args, &start, &length)
		return start, start + length, err == nil
	}
	return 0, 0, false
}
