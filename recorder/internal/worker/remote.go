package worker

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/powercut/powercut/fakedev/fusefs"
	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/program"
	"github.com/powercut/powercut/recorder/internal/tail"
)

// exitGrace is how long a worker gets to stop its store, unmount and exit, on a busy
// machine too.
const exitGrace = 30 * time.Second

// panicStatus is the exit status of a Go program that has panicked.
const panicStatus = 2

// Launch is what this program needs, to reach [Serve] when it is started again.
type Launch struct {
	Args, Env []string
}

// Remote is a [job.Runner] that runs its jobs in a worker.
type Remote struct {
	launch  Launch
	scratch string
	spool   *spool
	output  tail.Buffer

	cmd    *exec.Cmd // nil while there is no worker
	stop   context.CancelFunc
	orders io.WriteCloser
	lines  *bufio.Reader
}

// New returns a runner, which starts its worker with its first job.
func New(launch Launch) (*Remote, error) {
	scratch, err := job.NewScratch()
	if err != nil {
		return nil, err
	}
	spool, err := createSpool(scratch)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	return &Remote{launch: launch, scratch: scratch, spool: spool}, nil
}

func (r *Remote) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, self, r.launch.Args...)
	// In a build with the race detector, a race ends the seed that it shows in.
	cmd.Env = append(append(os.Environ(), r.launch.Env...), scratchVariable+"="+r.scratch, "GORACE=halt_on_error=1 "+os.Getenv("GORACE"))
	cmd.Stderr, cmd.WaitDelay = &r.output, exitGrace
	orders, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	cmd.Cancel = orders.Close // SIGKILL follows after WaitDelay
	if err = errors.Join(inErr, outErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stop()
		return fmt.Errorf("starting a worker process: %w", err)
	}
	r.cmd, r.stop, r.orders, r.lines = cmd, stop, orders, bufio.NewReader(stdout)
	return nil
}

// retire ends the worker, and returns how it ended.
func (r *Remote) retire() *os.ProcessState {
	r.stop()
	_, _ = io.Copy(&r.output, r.lines) // so that it cannot block on its last words
	_ = r.cmd.Wait()                   // ProcessState has the outcome
	state := r.cmd.ProcessState
	r.cmd = nil
	if !state.Success() {
		_ = fusefs.Detach(program.MountPoint(r.scratch)) // as a rule there is no mount
	}
	return state
}

// Run records a job. If the worker dies, the job's history ends in an abort.
func (r *Remote) Run(ctx context.Context, j job.Job, listener job.Listener) (job.Result, error) {
	if r.cmd == nil {
		if err := r.start(); err != nil {
			return job.Result{}, err
		}
	}
	defer context.AfterFunc(ctx, r.stop)()
	r.spool.clear()
	r.output.Reset()
	r.send(order{Job: j, Trace: listener.Trace != nil, Capture: listener.Capture != nil, Referee: listener.Referee != nil})
	m, alive := r.listen(listener)
	if alive && m.Result != nil && !m.Result.Tainted && !m.Failed {
		return *m.Result, nil
	}
	state := r.retire()
	switch {
	case ctx.Err() != nil:
		return job.Result{}, context.Cause(ctx)
	// A goroutine that an outage left behind may still panic over it, which is no finding.
	// But it may also fail the test, or meet a data race.
	case m.Failed, m.Result != nil && state.ExitCode() > 0 && state.ExitCode() != panicStatus:
		return job.Result{}, r.failure(state)
	case m.Result != nil:
		return *m.Result, nil
	case alive:
		return job.Result{}, errors.New(m.Error)
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() && status.Signal() == syscall.SIGKILL {
		return job.Result{}, errors.New("a worker process was killed from outside; did the machine run out of memory?")
	}
	if j.Probe && !j.Spec.OwnProcess() { // the store took the worker down, as the sweep will show
		return job.Result{}, nil
	}
	detail := strings.TrimSpace(fmt.Sprintf("%s\nthe process ended with %v", r.output.Excerpt(), state))
	if r.spool.tail().Offset == 0 || j.Spec.OwnProcess() { // no store was running in it
		return job.Result{}, fmt.Errorf("a worker process failed:\n%s", detail)
	}
	return job.Salvage(j.Path, r.spool.tail(), detail)
}

func (r *Remote) failure(state *os.ProcessState) error {
	return fmt.Errorf("a worker process ended with %v:\n%s", state, r.output.Excerpt())
}

func (r *Remote) send(o order) {
	_ = json.NewEncoder(r.orders).Encode(o) // if the worker cannot take it, its output ends
}

// listen passes messages on until one ends the job, or the worker's output ends.
func (r *Remote) listen(listener job.Listener) (last message, alive bool) {
	for {
		line, err := r.lines.ReadBytes('\n')
		stray, text, ours := bytes.Cut(line, []byte(marker))
		_, _ = r.output.Write(stray) // it cannot fail
		var m message
		switch {
		case err != nil:
			return message{}, false
		case !ours || json.Unmarshal(text, &m) != nil:
		case m.Capture != nil:
			listener.Capture(*m.Capture)
		case m.Overdue:
			r.send(order{Upheld: listener.Referee.Overdue()})
		case m.Resumed:
			listener.Referee.Resumed()
		case m.Trace != "":
			listener.Trace(m.Trace)
		default:
			return m, true
		}
	}
}

// Close ends the worker and removes its scratch folder. A worker that is a test
// binary exits with a failure if the store's adapter has failed the test.
func (r *Remote) Close() (err error) {
	if r.cmd != nil {
		if state := r.retire(); !state.Success() {
			err = r.failure(state)
		}
	}
	return errors.Join(err, r.spool.close(), os.RemoveAll(r.scratch))
}
