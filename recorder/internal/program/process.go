package program

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/powercut/powercut/recorder/internal/protocol"
	"github.com/powercut/powercut/recorder/internal/tail"
)

const (
	// pipeGrace is how long a process that has left the program's group may keep
	// the program's output open.
	pipeGrace = 250 * time.Millisecond
	// exitGrace is how long a killed program may take to go.
	exitGrace = 10 * time.Second
)

var (
	errKilled = errors.New("the program was killed")
	errEnded  = errors.New("the program ended")
)

// process is one run of the program.
type process struct {
	cmd    *exec.Cmd
	dir    string
	stderr tail.Buffer
	ready  chan struct{}
	gone   chan struct{} // closed once every process of the group has exited

	sending sync.Mutex
	stdin   io.WriteCloser

	mu      sync.Mutex
	started bool
	closing bool
	waiting map[uint64]chan protocol.Reply
	fate    error // why it ended; nil after a clean close
}

func newProcess(command, dir string) *process {
	p := &process{dir: dir, ready: make(chan struct{}), gone: make(chan struct{}), waiting: map[uint64]chan protocol.Reply{}}
	p.cmd = exec.Command("sh", "-c", command)
	p.cmd.Env = append(os.Environ(), protocol.DirVariable+"="+dir)
	p.cmd.Stderr, p.cmd.WaitDelay = &p.stderr, pipeGrace
	ownGroup(p.cmd)
	return p
}

// Open starts the program and waits for its greeting.
func (p *process) Open() error {
	if err := p.start(); err != nil {
		return err
	}
	select {
	case <-p.ready:
		return nil
	case <-p.gone:
		return p.fate
	}
}

func (p *process) start() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fate != nil {
		return p.fate
	}
	// The pipe is not the command's own, which Wait would close with answers unread.
	stdout, childEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childEnd.Close()
	p.cmd.Stdout = childEnd
	if p.stdin, err = p.cmd.StdinPipe(); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return errors.Join(err, stdout.Close())
	}
	p.started = true
	go p.attend(stdout)
	return nil
}

// attend stays with the program until the last of its processes has gone.
func (p *process) attend(stdout *os.File) {
	defer close(p.gone)
	defer stdout.Close()
	var listening sync.WaitGroup
	listening.Go(func() {
		if err := p.listen(stdout); err != nil {
			_ = p.stop(err) // an earlier fate stands
		}
	})
	_ = p.cmd.Wait() // ProcessState has the outcome
	killGroup(p.cmd.Process)
	reapGroup(p.cmd.Process)
	_ = stdout.SetReadDeadline(time.Now().Add(pipeGrace)) // pipes have deadlines wherever FUSE runs
	listening.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.started = false
	if clean := p.closing && p.cmd.ProcessState.Success(); p.fate == nil && !clean {
		p.fate = fmt.Errorf("%w with %v", errEnded, p.cmd.ProcessState)
		if words := p.stderr.LastWords(); words != "" { // reports group failures by how this begins
			p.fate = fmt.Errorf("%s (%w)", p.relative(words), p.fate)
		}
	}
}

// listen hands out the program's answers, until its output ends or goes wrong.
func (p *process) listen(stdout io.Reader) error {
	replies := protocol.NewReader(stdout)
	for greeted := false; ; greeted = true {
		reply, err := replies.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case reply.Ready && !greeted:
			close(p.ready)
			continue
		case reply.Ready:
			return errors.New(`the program printed {"ready":true} twice`)
		}
		p.mu.Lock()
		answer, asked := p.waiting[reply.ID]
		delete(p.waiting, reply.ID)
		p.mu.Unlock()
		if !asked {
			return fmt.Errorf("the program answered id %d, which was not waiting for an answer", reply.ID)
		}
		answer <- reply
	}
}

// Do sends a request and waits for its answer.
func (p *process) Do(request protocol.Request) (protocol.Reply, error) {
	answer := make(chan protocol.Reply, 1)
	p.mu.Lock()
	p.waiting[request.ID] = answer
	p.mu.Unlock()

	p.sending.Lock()
	_ = json.NewEncoder(p.stdin).Encode(request) // a program that cannot take it will not answer
	p.sending.Unlock()
	select {
	case reply := <-answer:
		reply.Detail = p.relative(reply.Detail)
		return reply, nil
	case <-p.gone:
		return protocol.Reply{}, p.fate
	}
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

// Kill sends SIGKILL to the program's process group.
func (p *process) Kill() error { return p.stop(errKilled) }

// stop kills the program for a reason, and returns an earlier reason if there is one.
func (p *process) stop(reason error) (earlier error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.started && p.cmd.Process != nil {
		return p.fate
	}
	if earlier = p.fate; earlier == nil {
		p.fate = reason
	}
	if p.started {
		killGroup(p.cmd.Process)
	}
	return earlier
}

// reaped waits until a program that was killed has gone.
func (p *process) reaped() error {
	p.mu.Lock()
	started := p.started
	p.mu.Unlock()
	if !started {
		return nil
	}
	select {
	case <-p.gone:
		return nil
	case <-time.After(exitGrace):
		return fmt.Errorf("process %d is still there %v after SIGKILL", p.cmd.Process.Pid, exitGrace)
	}
}

// Output is the end of the program's stderr.
func (p *process) Output() string { return p.relative(p.stderr.Excerpt()) }

// relative hides the mount's path, which would make equal failures look different.
func (p *process) relative(text string) string {
	return strings.ReplaceAll(text, p.dir, "$"+protocol.DirVariable)
}
