package program

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/powercut/powercut/recorder/internal/protocol"
	"github.com/powercut/powercut/recorder/internal/supervisor"
	"github.com/powercut/powercut/recorder/internal/tail"
	"github.com/powercut/powercut/recorder/kv"
)

// exitGrace is how long a killed program may take to go, on a busy machine too.
const exitGrace = time.Minute

var (
	errKilled = errors.New("the program was killed")
	errEnded  = errors.New("the program ended")
)

// process is one run of the program, with all the processes that it starts.
type process struct {
	*protocol.Client // once it has started
	supervisor       *supervisor.Supervisor
	command, dir     string
	stderr           tail.Buffer
	gone             chan struct{} // closed once they have all exited

	mu      sync.Mutex
	tree    *supervisor.Tree // nil until it has started
	stdin   *os.File
	closing bool
	ended   bool
	fate    error // why it ended; nil after a clean close
}

func newProcess(s *supervisor.Supervisor, command, dir string) *process {
	return &process{supervisor: s, command: command, dir: dir, gone: make(chan struct{})}
}

// Open starts the program and waits for its greeting.
func (p *process) Open() (kv.Store, error) {
	if err := p.start(); err != nil {
		return nil, err
	}
	select {
	case <-p.Ready():
		return p, nil
	case <-p.gone:
		return nil, p.fate
	}
}

func (p *process) start() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fate != nil {
		return p.fate
	}
	theirIn, stdin, inErr := os.Pipe()
	stdout, theirOut, outErr := os.Pipe()
	stderr, theirErr, errErr := os.Pipe()
	defer closeAll(theirIn, theirOut, theirErr)
	var tree *supervisor.Tree
	if err = errors.Join(inErr, outErr, errErr); err == nil {
		tree, err = p.supervisor.Start(p.command, theirIn, theirOut, theirErr)
	}
	if err != nil {
		closeAll(stdin, stdout, stderr)
		return err
	}
	p.tree, p.stdin, p.Client = tree, stdin, protocol.NewClient(stdin, p.relative)
	go p.attend(stdout, stderr)
	return nil
}

// closeAll closes pipes, which fails only for one that is nil or closed already.
func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close()
	}
}

// attend stays with the program until the last of its processes has gone.
func (p *process) attend(stdout, stderr *os.File) {
	defer close(p.gone)
	defer func() { p.End(p.fate) }()
	defer closeAll(p.stdin, stdout, stderr)
	silent, quiet := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(silent)
		if err := p.Listen(stdout); err != nil {
			_ = p.stop(err) // an earlier fate stands
		}
	}()
	go func() {
		defer close(quiet)
		_, _ = io.Copy(&p.stderr, stderr) // it ends with the pipe
	}()

	status, supervised := p.awaitEnd(silent)
	// The pipes have ended too, unless a process that is not the program's was handed one.
	deadline := time.Now().Add(time.Second)
	_, _ = stdout.SetReadDeadline(deadline), stderr.SetReadDeadline(deadline) // pipes have deadlines wherever FUSE runs
	<-silent
	<-quiet

	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.ended = true; {
	case !supervised:
		p.fate = errors.New("the program's supervisor failed")
	case p.fate == nil && (!p.closing || !status.Success()):
		p.fate = fmt.Errorf("%w with %v", errEnded, status)
		if words := p.stderr.LastWords(); words != "" { // reports group failures by how this begins
			p.fate = fmt.Errorf("%s (%w)", p.relative(words), p.fate)
		}
	}
}

// awaitEnd waits until the program has ended, kills what it leaves, and waits until
// that has gone.
//
// The program ends with its shell. But one that exits with 0 before the greeting may
// only have put the program in the background, as setsid can: that ends with its output.
func (p *process) awaitEnd(silent <-chan struct{}) (status supervisor.Status, supervised bool) {
	await := func(event <-chan struct{}) bool {
		select {
		case <-event:
			return true
		case <-p.supervisor.Broken():
			return false
		}
	}
	if !await(p.tree.Exited()) {
		return status, false
	}
	p.mu.Lock()
	// On a busy machine the greeting can overtake the news of that exit.
	background := p.tree.Strays() && !p.closing
	p.mu.Unlock()
	select {
	case <-p.Ready():
	default:
		background = true
	}
	if background && p.tree.Status().Success() {
		await(silent)
	}
	p.mu.Lock()
	if p.fate == nil { // or else it has been killed
		p.tree.Kill()
	}
	p.mu.Unlock()
	return p.tree.Status(), await(p.tree.Gone())
}

// Close ends the program's input, and waits for it to exit.
func (p *process) Close() error {
	p.mu.Lock()
	p.closing = true
	p.mu.Unlock()
	_ = p.stdin.Close() // fails only if the program has gone already
	<-p.gone
	return p.fate
}

// Kill sends SIGKILL to all the program's processes.
func (p *process) Kill() error { return p.stop(errKilled) }

// stop kills the program for a reason, and returns an earlier reason if there is one.
func (p *process) stop(reason error) (earlier error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return p.fate
	}
	if earlier = p.fate; earlier == nil {
		p.fate = reason
	}
	if p.tree != nil && earlier == nil {
		p.tree.Kill()
	}
	return earlier
}

// WriteBack begins to write back what the program has mapped.
func (p *process) WriteBack() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tree != nil {
		p.tree.WriteBack(0)
	}
}

// Wait waits until a program that was killed has gone.
func (p *process) Wait() error {
	p.mu.Lock()
	started := p.tree != nil
	p.mu.Unlock()
	if !started {
		return nil
	}
	select {
	case <-p.gone:
		return nil
	case <-time.After(exitGrace):
		return fmt.Errorf("a process of the program is still there %v after SIGKILL; does it belong to another user?", exitGrace)
	}
}

// Output is the end of the program's stderr.
func (p *process) Output() string { return p.relative(p.stderr.Excerpt()) }

// relative hides the mount's path, which would make equal failures look different.
func (p *process) relative(text string) string {
	return strings.ReplaceAll(text, p.dir, "$"+protocol.DirVariable)
}
