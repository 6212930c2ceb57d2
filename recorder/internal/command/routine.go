// Package command has the subjects of package explore: a shell command on any filesystem,
// and a Go function on the fault filesystem.
package command

import (
	"context"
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
}

// NewRoutine runs a routine's setup on a copy of the starting files.
func NewRoutine(ctx context.Context, r recorder.Routine, files *faultfs.FS, timeout time.Duration) (explore.Subject, error) {
	s := &routine{Routine: r, start: files.Kill(), timeout: timeout}
	if r.Setup == nil {
		return s, nil
	}
	exit, err := s.call(ctx, nil, func() error { return r.Setup(s.start) })
	if err == nil && exit.Status != histories.OK {
		err = explore.Refusal("Setup", exit)
	}
	s.start = s.start.CrashWith(faultfs.CrashConfig{UnsyncedPercent: 100})
	return s, err
}

func (s *routine) Start() *faultfs.FS { return s.start }

func (s *routine) Run(ctx context.Context, t *explore.Trace) error {
	fsys, stirred := s.start.Kill(), new(atomic.Bool)
	fsys.SetHook(t.Hook(fsys, func(faultfs.Call) { stirred.Store(true) }))
	exit, err := s.call(ctx, stirred, func() error { return s.Routine.Run(fsys, t) })
	fsys.SetHook(nil)
	t.Exited(exit)
	t.End(explore.Snapshot(fsys))
	return err
}

func (s *routine) Verify(ctx context.Context, _ int, state explore.State, o explore.Outage) (explore.Exit, error) {
	return s.call(ctx, nil, func() error { return s.Routine.Verify(state.Files, recorder.Outage(o)) })
}

// call runs the user's function. One that neither returns nor sets stirred in time is left behind.
func (s *routine) call(ctx context.Context, stirred *atomic.Bool, f func() error) (explore.Exit, error) {
	ended := make(chan explore.Exit, 1)
	go stack.Guard(func() {
		exit := explore.Exit{Status: histories.OK}
		if err := f(); err != nil {
			exit = explore.Exit{Status: "an error", Output: err.Error()}
		}
		ended <- exit
	}, func(detail string) { ended <- explore.Exit{Status: "a panic", Output: detail} })
	for wait := (patience.Wait{Limit: s.timeout}); ; {
		select {
		case exit := <-ended:
			return exit, nil
		case <-ctx.Done():
			return explore.Exit{}, context.Cause(ctx)
		case <-time.After(wait.Slice()):
			if stirred != nil && stirred.Swap(false) {
				wait.Reset()
			} else if wait.Charge(wait.Slice()) {
				return explore.Exit{Status: histories.TimedOut}, nil
			}
		}
	}
}
