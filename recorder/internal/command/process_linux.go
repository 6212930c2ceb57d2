package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/explore"
	"github.com/powercut/powercut/recorder/internal/patience"
	"github.com/powercut/powercut/recorder/internal/supervisor"
)

// process is a command to run.
type process struct {
	command   string
	variables string // to export, as the shell spells them
	output    io.Writer
	// timeout is how long it may take in all, or with stirred how long it may neither set that nor print.
	timeout time.Duration
	stirred *atomic.Bool
	started func(*supervisor.Tree)
	paused  func(supervisor.Pause)
}

// run runs a command inside the folder, and returns once all its processes have gone.
func (w *worker) run(ctx context.Context, s *supervisor.Supervisor, p process) (exit explore.Exit, err error) {
	w.output.begin(p.output)
	defer w.output.drain()
	prelude := fmt.Sprintf("cd %s || exit; export OLDPWD %s; ", shellescape.Quote(w.Dir), p.variables)
	tree, err := s.Start(prelude+p.command, w.nothing, w.output.theirs, w.output.theirs)
	if err != nil {
		return exit, err
	}
	if p.started != nil {
		p.started(tree)
	}
	wait := patience.Wait{Limit: p.timeout}
	ticks := time.NewTicker(wait.Slice())
	defer ticks.Stop()
	exited, cancelled := tree.Exited(), ctx.Done()
	stop := func(status histories.Status, alive bool) {
		if exited != nil {
			exited, exit.Status, wait = nil, status, patience.Wait{Limit: exitGrace}
			ticks.Reset(wait.Slice())
			if alive {
				tree.Kill()
			}
		}
	}
	// The reaper says that they have gone only after it has said that the shell has exited.
	for gone := (<-chan struct{})(nil); ; {
		if exited == nil {
			gone = tree.Gone()
		}
		select {
		case <-gone:
			return exit, context.Cause(ctx)
		case <-exited:
			status := histories.OK
			if exit.Strays = tree.Strays(); !tree.Status().Success() {
				status = histories.Status(tree.Status().String())
			}
			if w.output.drain(); w.output.isFlooded() {
				status = histories.Flooded
			}
			stop(status, exit.Strays)
		case <-w.output.flooded:
			stop(histories.Flooded, true)
		case <-cancelled:
			cancelled = nil
			stop("interrupted", true)
		case pause := <-s.Paused():
			if exited != nil {
				p.paused(pause)
			}
			s.Resume()
		case <-s.Broken():
			return exit, errors.New("the process that supervises the command failed")
		case <-ticks.C:
			switch {
			case exited != nil && p.stirred != nil && (p.stirred.Swap(false) || w.output.stirred.Swap(false)):
				wait.Reset()
			case !wait.Charge(wait.Slice()):
			case exited == nil:
				return exit, fmt.Errorf("a process of the command is still there %v after SIGKILL; does it belong to another user?", exitGrace)
			default:
				stop(histories.TimedOut, true)
			}
		}
	}
}

// exitGrace is how long killed processes may take to go.
const exitGrace = time.Minute
