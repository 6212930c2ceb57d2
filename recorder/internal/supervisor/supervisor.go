// Package supervisor runs shell commands so that all their processes can be ended
// at once, as an outage would: also those that leave their process group or their
// session, or whose parent has gone.
//
// The commands are children of a reaper, which is this program started again. It
// adopts every orphan, so all of a command's processes stay below it. It has a session
// and a name of its own, and kills them when this process dies, by whatever signal. It
// also answers their sync and syncfs, for the mount at $POWERCUT_DIR and nothing else.
package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// A message between the two processes is one packet, whose first byte is one of these.
const (
	startOrder     = 's' // the command follows, and its three files come with it
	killOrder      = 'k'
	writeBackOrder = 'w'

	exitedNews = 'x' // the shell has ended; its wait status follows, in four bytes
	killedNews = 'K' // the answer to a killOrder: none of the processes can run again
	goneNews   = 'g' // the last process has been waited for
	failedNews = 'f' // the reaper gives up; the cause follows
)

// maxCommandBytes is Linux's limit on one argument.
const maxCommandBytes = 128 << 10

// Supervisor runs one command at a time.
type Supervisor struct {
	reaper  *exec.Cmd
	socket  *os.File
	killed  chan struct{}
	stopped chan struct{} // closed once the reaper has no more to say

	mu   sync.Mutex
	tree *Tree // the last one
	err  error // why the reaper stopped
}

// Tree is a command's shell, and every process that descends from it.
type Tree struct {
	supervisor   *Supervisor
	exited, gone chan struct{}
	status       Status
}

// Status is how a process ended.
type Status struct{ syscall.WaitStatus }

// Success reports whether the process exited with 0.
func (s Status) Success() bool { return s.Exited() && s.ExitStatus() == 0 }

func (s Status) String() string {
	if s.Signaled() {
		return fmt.Sprint("signal: ", s.Signal())
	}
	return fmt.Sprint("exit status ", s.ExitStatus())
}

// New returns a supervisor whose commands have this process's working directory and
// environment, with the given variables added.
func New(env ...string) (*Supervisor, error) {
	s := &Supervisor{killed: make(chan struct{}, 1), stopped: make(chan struct{})}
	var err error
	if s.reaper, s.socket, err = startReaper(env); err != nil {
		return nil, fmt.Errorf("starting the process that supervises the program: %w", err)
	}
	go s.listen()
	return s, nil
}

func (s *Supervisor) listen() {
	defer close(s.stopped)
	for news := make([]byte, 1024); ; {
		n, err := s.socket.Read(news)
		s.mu.Lock()
		tree := s.tree
		switch {
		case err != nil && s.err == nil:
			s.err = err
		case err != nil:
		case news[0] == failedNews:
			s.err = errors.New(string(news[1:n]))
		case news[0] == exitedNews:
			tree.status = decodeStatus(news[1:n])
			close(tree.exited)
		case news[0] == goneNews:
			close(tree.gone)
		case news[0] == killedNews:
			s.killed <- struct{}{}
		}
		s.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// Start runs a command with sh -c. The tree of the one before must have gone. The
// files stay the caller's to close.
func (s *Supervisor) Start(command string, stdin, stdout, stderr *os.File) (*Tree, error) {
	if len(command) >= maxCommandBytes {
		return nil, fmt.Errorf("the command is longer than the limit of %d bytes", maxCommandBytes)
	}
	tree := &Tree{supervisor: s, exited: make(chan struct{}), gone: make(chan struct{})}
	s.mu.Lock()
	s.tree = tree
	s.mu.Unlock()
	return tree, sendFiles(s.socket, append([]byte{startOrder}, command...), stdin, stdout, stderr)
}

// Broken is closed once the supervisor has failed or been closed. No tree makes
// progress after that.
func (s *Supervisor) Broken() <-chan struct{} { return s.stopped }

// Close kills what is still running. Its error says if the supervisor had failed
// before, and so may have lost track of some processes.
func (s *Supervisor) Close() (err error) {
	select {
	case <-s.stopped:
		if err = s.err; errors.Is(err, io.EOF) {
			err = errors.New("it was killed")
		}
		err = fmt.Errorf("the process that supervises the program failed: %w", err)
	default:
	}
	err = errors.Join(err, s.socket.Close())
	_ = s.reaper.Wait() // it has nothing to report
	return err
}

// Exited is closed once the shell has ended.
func (t *Tree) Exited() <-chan struct{} { return t.exited }

// Status says how the shell ended, once it has.
func (t *Tree) Status() Status { return t.status }

// Gone is closed once every process has ended. Until then one may hold a lock, or
// mapped pages that the kernel has yet to write back.
func (t *Tree) Gone() <-chan struct{} { return t.gone }

// WriteBack has the kernel begin to write back what the processes have mapped of the mount.
func (t *Tree) WriteBack() {
	_, _ = t.supervisor.socket.Write([]byte{writeBackOrder}) // Broken tells if the reaper has stopped
}

// Kill returns once none of the processes can run again. None of them sees another
// die. It does not wait until they have gone. Calls must not overlap.
func (t *Tree) Kill() {
	s := t.supervisor
	select {
	case <-t.gone:
		return
	default:
	}
	if _, err := s.socket.Write([]byte{killOrder}); err == nil { // otherwise the reaper has stopped
		select {
		case <-s.killed:
		case <-s.stopped:
		}
	}
}
