package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/recorder/internal/protocol"
)

// pausingArg is the argument of a reaper for [NewPausing].
const pausingArg = "pausing"

// reaperName is the name that the reaper is started under. With it and the path /proc/self/exe, a
// pkill of the program's own name does not find the reaper.
const reaperName = "powercut-reaper"

// reaperSocket is the descriptor of the reaper's end.
const reaperSocket = 3

// patience is how long a reaper whose parent has gone waits for what it has killed.
const patience = 10 * time.Second

// The reaper takes over before main, or a test's main, can do anything.
func init() {
	if len(os.Args) > 0 && os.Args[0] == reaperName {
		runReaper(slices.Contains(os.Args, pausingArg))
		syscall.Exit(0)
	}
}

func startReaper(pausing bool, env []string) (*exec.Cmd, *os.File, error) {
	if _, err := os.Stat(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid())); err != nil {
		return nil, nil, fmt.Errorf("it needs /proc, and a kernel with CONFIG_PROC_CHILDREN: %w", err)
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	theirs := os.NewFile(uintptr(pair[1]), "reaper")
	defer theirs.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{reaperName}, Env: append(os.Environ(), env...),
		ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if pausing {
		cmd.Args = append(cmd.Args, pausingArg)
	}
	ours, err := newSocket(pair[0])
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, nil, errors.Join(err, ours.Close())
	}
	return cmd, ours, nil
}

// reaper is the state of the reaper process. One goroutine both signals and waits, so
// that the pid of a child is never reused in between.
type reaper struct {
	socket  *os.File
	calls   *interceptor
	shell   int  // the pid of the command's shell, until it has been waited for
	running bool // some process of the command has not been waited for
	killing bool // the command has been killed, so whatever of it turns up is too
}

func runReaper(pausing bool) {
	syscall.CloseOnExec(reaperSocket)
	socket, err := newSocket(reaperSocket)
	r := &reaper{socket: socket}
	if err = errors.Join(err, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err == nil {
		r.calls, err = intercept(os.Getenv(protocol.DirVariable), pausing, r.tell)
	}
	if err != nil {
		r.tell(failedNews, []byte(err.Error()))
		return
	}
	// Unlike signal.Ignore, a handler is not inherited by the command.
	signal.Notify(make(chan os.Signal, 1), unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT)
	children := make(chan os.Signal, 1)
	signal.Notify(children, unix.SIGCHLD)
	orders := make(chan order)
	go func() {
		defer close(orders)
		for buffer := make([]byte, 1+maxCommandBytes); ; {
			o, err := receiveOrder(socket, buffer)
			if err != nil {
				return
			}
			orders <- o
		}
	}()

	var deadline <-chan time.Time
	for orders != nil || r.running {
		select {
		case <-children:
			r.reap()
		case <-deadline:
			return
		case o, open := <-orders:
			switch {
			case !open:
				orders, deadline = nil, time.After(patience)
				r.kill()
			case o.kind == killOrder:
				r.kill()
				r.tell(killedNews, nil)
			case o.kind == resumeOrder:
				r.calls.resume()
			case o.kind == writeBackOrder:
				if r.running {
					r.calls.writeBack()
				}
			default:
				if err := r.start(o); err != nil {
					r.tell(failedNews, []byte(err.Error()))
					return
				}
			}
		}
	}
}

func (r *reaper) tell(kind byte, body []byte) {
	_, _ = r.socket.Write(append([]byte{kind}, body...)) // if the parent has gone, the orders end too
}

func (r *reaper) start(o order) error {
	// In a group of its own, the command's "kill 0" misses the reaper.
	attr := &syscall.ProcAttr{Env: os.Environ(), Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL}}
	for _, fd := range o.fds {
		defer unix.Close(fd)
		attr.Files = append(attr.Files, uintptr(fd))
	}
	shell, err := exec.LookPath("sh")
	if err == nil {
		r.shell, err = syscall.ForkExec(shell, []string{"sh", "-c", o.command}, attr)
	}
	r.running, r.killing = err == nil, false
	return err
}

// reap waits for the children that have ended.
func (r *reaper) reap() {
	var exit []byte // the shell's, if it is among them
	tellExit := func(strays byte) {
		if exit != nil {
			r.tell(exitedNews, append(exit, strays))
		}
	}
	for r.running {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, nil); {
		case errors.Is(err, syscall.ECHILD):
			r.running = false
			tellExit(0)
			r.calls.whenIdle(func() { r.tell(goneNews, nil) })
		case pid == 0:
			tellExit(1)
			if r.killing { // a fork that was under way may have come too late for the last round
				r.kill()
			}
			return
		case pid == r.shell:
			r.shell, exit = 0, encodeStatus(status)
		}
	}
}

// kill ends every descendant. It stops them all first, parents before children, or
// one could see another die and still act on it: by flushing its buffers, say.
func (r *reaper) kill() {
	r.killing = true
	stopped := descendants(func(pid int) {
		_ = unix.Kill(pid, unix.SIGSTOP) // fails only if it has gone, or is another user's
	})
	// Children go first: the kernel wakes a stopped group that loses its parent.
	for _, pid := range slices.Backward(stopped) {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
}

// descendants lists those of this process, and visits each before it looks for its children.
func descendants(visit func(pid int)) (all []int) {
	seen := map[int]bool{}
	// A process that exits hands its children to the reaper, so its list is read again.
	for listed := -1; listed < len(all); {
		listed = len(all)
		for parents := []int{os.Getpid()}; len(parents) > 0; parents = parents[1:] {
			for _, pid := range childrenOf(parents[0]) {
				if !seen[pid] {
					visit(pid)
					seen[pid], all, parents = true, append(all, pid), append(parents, pid)
				}
			}
		}
	}
	return all
}

// childrenOf lists the children of all of a process's threads. One that has gone has none.
func childrenOf(pid int) (children []int) {
	dir := fmt.Sprintf("/proc/%d/task/", pid)
	threads, _ := os.ReadDir(dir)
	for _, thread := range threads {
		list, _ := os.ReadFile(dir + thread.Name() + "/children")
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}
