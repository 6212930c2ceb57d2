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
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A message between the two processes is one packet, whose first byte is one of these.
const (
	startOrder     = 's' // the command follows, and its three files come with it
	killOrder      = 'k'
	writeBackOrder = 'w'
	resumeOrder    = 'r'

	exitedNews = 'x' // the shell has ended; its wait status follows, in four bytes, and then 1 if it left processes
	mapsNews   = 'm' // a process waits for a resumeOrder, to map a file of the mount for writing
	wroteNews  = 'W' // the answer to a writeBackOrder
	pausedNews = 'p' // a process waits for a resumeOrder; the two names of its [Pause] follow, with a zero between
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
	wrote   chan struct{}
	paused  chan Pause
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
	strays       bool
	maps         atomic.Bool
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
func New(env ...string) (*Supervisor, error) { return start(false, env) }

// NewPausing is New, and stops the commands before each call that writes to the mount or
// changes a name. A kernel filesystem shows those to nobody. See [Supervisor.Paused].
func NewPausing(env ...string) (*Supervisor, error) { return start(true, env) }

// Pause is a call that waits. A rename or a link within the mount has its two names there.
type Pause struct{ From, To string }

// Paused gives each call that waits, one at a time. It goes on at Resume.
func (s *Supervisor) Paused() <-chan Pause { return s.paused }

// Resume lets the call that waits go on.
func (s *Supervisor) Resume() {
	_, _ = s.socket.Write([]byte{resumeOrder}) // Broken tells of an error
}

func start(pausing bool, env []string) (*Supervisor, error) {
	s := &Supervisor{paused: make(chan Pause, 1), killed: make(chan struct{}, 1), wrote: make(chan struct{}, 1), stopped: make(chan struct{})}
	var err error
	if s.reaper, s.socket, err = startReaper(pausing, env); err != nil {
		return nil, fmt.Errorf("starting the process that supervises the program: %w", err)
	}
	go s.listen()
	return s, nil
}

func (s *Supervisor) listen() {
	defer close(s.stopped)
	for news := make([]byte, 16<<10); ; {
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
			tree.status, tree.strays = decodeStatus(news[1:n]), news[n-1] == 1
			close(tree.exited)
		case news[0] == goneNews:
			close(tree.gone)
		case news[0] == pausedNews && len(s.paused) == 0:
			from, to, _ := strings.Cut(string(news[1:n]), "\x00")
			s.paused <- Pause{from, to}
		case news[0] == mapsNews:
			tree.maps.Store(true)
			s.Resume()
		case news[0] == wroteNews && len(s.wrote) == 0:
			s.wrote <- struct{}{}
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

// Strays reports whether other processes outlived the shell, once that has ended.
func (t *Tree) Strays() bool { return t.strays }

// WriteBack has the kernel write back what the processes have stored to their mappings of
// the mount, if they have any. It waits at most that long: a call that is held can keep a page locked.
func (t *Tree) WriteBack(longest time.Duration) {
	s := t.supervisor
	if !t.maps.Load() {
		return
	}
	select {
	case <-s.wrote: // of an earlier order
	default:
	}
	if _, err := s.socket.Write([]byte{writeBackOrder}); err == nil && longest > 0 { // Broken tells of an error
		select {
		case <-s.wrote:
		case <-time.After(longest):
		}
	}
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
