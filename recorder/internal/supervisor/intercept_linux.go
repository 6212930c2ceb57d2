package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/fakedev/fusefs"
)

// Some calls never reach a FUSE server: sync and syncfs succeed without it, and the kernel
// refuses some modes of fallocate by itself, and keeps mmap to itself. And sync would flush the whole machine. So
// the reaper has seccomp stop a command at those calls, and answers them.

// shiftingModes of fallocate move a file's bytes, which FUSE cannot.
var shiftingModes = map[uint64]string{
	unix.FALLOC_FL_COLLAPSE_RANGE: "FALLOC_FL_COLLAPSE_RANGE", unix.FALLOC_FL_INSERT_RANGE: "FALLOC_FL_INSERT_RANGE",
}

// notification and response are struct seccomp_notif and seccomp_notif_resp.
type (
	notification struct {
		id     uint64
		pid, _ uint32
		call   int32
		_      [12]byte // the machine, and the call's address
		args   [6]uint64
	}
	response struct {
		id    uint64
		_     int64 // what the call returns
		errno int32 // negated
		flags uint32
	}
)

// interceptor answers those calls for the folder that the commands work in.
type interceptor struct {
	dir      string
	listener int
	tell     func(kind byte, body []byte)
	// busy is held for reading while the folder is open, which would keep it from being unmounted.
	busy    sync.RWMutex
	writing atomic.Bool

	pausing bool
	pause   sync.Mutex // held while a call waits
	resumed chan struct{}
}

// intercept applies to whatever the calling goroutine starts from now on.
func intercept(dir string, pausing bool, tell func(kind byte, body []byte)) (*interceptor, error) {
	always := []uint32{unix.SYS_SYNC, unix.SYS_SYNCFS}
	if pausing {
		always = slices.AppendSeq(always, maps.Keys(pausedCalls))
	}
	listener, err := installFilter(always)
	if err != nil {
		return nil, err
	}
	i := &interceptor{dir: dir, listener: listener, tell: tell, pausing: pausing, resumed: make(chan struct{}, 1)}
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
	fd := n.args[0]
	call, pauses := pausedCalls[uint32(n.call)]
	if n.call == mmapCall {
		fd = n.args[4]
	} else if pauses {
		fd = n.args[call.file]
	}
	open := unix.Stat(fmt.Sprintf("/proc/%d/fd/%d", n.pid, int32(fd)), &file) == nil
	ours := mounted && open && file.Dev == dir.Dev
	switch {
	case pauses && i.pausing:
		if r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE; ours || call.changesName {
			i.wait(n, call)
		}
	case n.call == mmapCall:
		if r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE; ours {
			i.ask(mapsNews, nil) // or its next call could overtake the news
		}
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
			defer i.tell(wroteNews, nil)
			defer i.writing.Store(false)
			fusefs.WriteBack(i.dir, descendants(func(int) {}))
		})
	}
}
