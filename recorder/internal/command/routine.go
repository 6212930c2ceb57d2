// Package command has the subjects of package explore: a shell command on any filesystem,
// and a Go function on the fault filesystem.
package command

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/internal/explore"
	"github.com/powercut/powercut/recorder/internal/patience"
	"github.com/powercut/powercut/recorder/internal/stack"
)

// routine is a [recorder.Routine] in this process.
type routine struct {
	recorder.Routine
	start   *faultfs.FS
	timeout time.Duration
	callers []caller // by worker
}

// caller is a goroutine that runs the user's functions. One that is used again and again has
// grown its stack already.
type caller struct {
	calls chan func() error // nil until it has started
	ended chan explore.Exit
	timer *time.Timer
}

// NewRoutine runs a routine's setup on a copy of the starting files.
func NewRoutine(ctx context.Context, r recorder.Routine, files *faultfs.FS, workers int, timeout time.Duration) (Subject, error) {
	s := &routine{Routine: r, start: files.Kill(), timeout: timeout, callers: make([]caller, workers)}
	if r.Setup == nil {
		return s, nil
	}
	exit, err := s.call(ctx, 0, nil, func() error { return r.Setup(s.start) })
	if err == nil && exit.Status != histories.OK {
		err = explore.Refusal("Setup", exit)
	}
	s.start = s.start.CrashWith(faultfs.CrashConfig{UnsyncedPercent: 100})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *routine) Workers() int { return len(s.callers) }

func (s *routine) Close() error {
	for i := range s.callers {
		s.callers[i].dismiss()
	}
	return nil
}

func (c *caller) start() {
	calls, ended := make(chan func() error), make(chan explore.Exit, 1)
	*c = caller{calls, ended, time.NewTimer(0)}
	go stack.Guard(func() {
		for f := range calls {
			exit := explore.Exit{Status: histories.OK}
			if err := f(); err != nil {
				exit = explore.Exit{Status: "an error", Output: err.Error()}
			}
			ended <- exit
		}
	}, func(detail string) { ended <- explore.Exit{Status: panicked, Output: detail} })
}

const panicked histories.Status = "a panic"

func (c *caller) dismiss() {
	if c.calls != nil {
		close(c.calls)
	}
	c.calls = nil
}

func (s *routine) Start() *faultfs.FS { return s.start }

func (s *routine) Run(ctx context.Context, t *explore.Trace) error {
	fsys, stirred := s.start.Kill(), new(atomic.Bool)
	fsys.SetHook(t.Hook(fsys, func(faultfs.Call) { stirred.Store(true) }))
	exit, err := s.call(ctx, 0, stirred, func() error { return s.Routine.Run(fsys, t) })
	fsys.SetHook(nil)
	t.Exited(exit)
	t.End(explore.Snapshot(fsys))
	return err
}

func (s *routine) Verify(ctx context.Context, worker int, state explore.State, o explore.Outage) (explore.Exit, error) {
	return s.call(ctx, worker, nil, func() error { return s.Routine.Verify(state.Files, recorder.Outage(o)) })
}

// call runs the user's function. One that neither returns nor sets stirred in time is left behind.
func (s *routine) call(ctx context.Context, worker int, stirred *atomic.Bool, f func() error) (explore.Exit, error) {
	c := &s.callers[worker]
	if c.calls == nil {
		c.start()
	}
	c.calls <- f
	for wait := (patience.Wait{Limit: s.timeout}); ; {
		c.timer.Reset(wait.Slice())
		select {
		case exit := <-c.ended:
			if exit.Status == panicked {
				c.dismiss()
			}
			return exit, nil
		case <-ctx.Done():
			c.dismiss()
			return explore.Exit{}, context.Cause(ctx)
		case <-c.timer.C:
			if stirred != nil && stirred.Swap(false) {
				wait.Reset()
			} else if wait.Charge(wait.Slice()) {
				c.dismiss()
				return explore.Exit{Status: histories.TimedOut}, nil
			}
		}
	}
}
