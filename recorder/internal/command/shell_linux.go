package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/fusefs"
	"github.com/powercut/powercut/fakedev/kernelfs"
	"github.com/powercut/powercut/recorder/internal/explore"
	"github.com/powercut/powercut/recorder/internal/protocol"
	"github.com/powercut/powercut/recorder/internal/supervisor"
	"github.com/powercut/powercut/recorder/internal/volume"
)

type shell struct {
	Config
	start   *faultfs.FS
	image   *kernelfs.Image // of those files, for a kernel filesystem
	workers []*worker
	// usual is how long the first verification took. A time-out allows for several times that.
	usual time.Duration
}

// NewShell loads the starting files, and starts the workers.
func NewShell(cfg Config) (_ Subject, err error) {
	if err := fusefs.Available(); err != nil {
		return nil, fmt.Errorf("--run needs FUSE: %w", err)
	}
	s := &shell{Config: cfg}
	if cfg.Options.FS.IsKernel() {
		if s.image, err = volume.LoadImage(cfg.Options, cfg.Files); err == nil {
			s.start, err = s.read(s.image)
		}
	} else {
		s.start, err = volume.LoadFS(cfg.Options, cfg.Files)
	}
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	for len(s.workers) == 0 || len(s.workers) < cfg.Workers && cfg.Verify != "" && s.workers[0].private {
		w, err := newWorker(&s.Config)
		if s.workers = append(s.workers, w); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

func (s *shell) Start() *faultfs.FS { return s.start }

func (s *shell) Workers() int {
	if s.Config.Verify == "" {
		return s.Config.Workers // they only compare files
	}
	return len(s.workers)
}

func (s *shell) Close() (err error) {
	for _, w := range s.workers {
		err = errors.Join(err, w.close())
	}
	return errors.Join(err, os.Remove(s.Dir))
}

func (s *shell) Run(ctx context.Context, t *explore.Trace) error {
	w := s.workers[0]
	return w.do(func() error {
		if s.image != nil {
			return s.runOnKernel(ctx, w, t)
		}
		var running atomic.Pointer[supervisor.Tree]
		fsys, p := s.start.Kill(), process{command: s.Config.Run, output: t, timeout: s.Timeout, stirred: new(atomic.Bool), started: running.Store}
		fsys.SetCapacity(maxBytes)
		fsys.SetHook(t.Hook(fsys, func(c faultfs.Call) {
			if p.stirred.Store(true); !c.Op.Mutates() {
				return
			}
			// What has been stored to a mapping may be on the disk by now.
			if tree := running.Load(); tree != nil && !c.Mapped {
				tree.WriteBack(writeBackWait(c.Op))
			}
			w.output.drain()
		}))
		if err := w.show(fsys); err != nil {
			return err
		}
		exit, err := w.run(ctx, w.supervisor, p)
		fsys.SetHook(nil)
		t.Exited(exit)
		t.End(explore.Snapshot(fsys))
		return err
	})
}

// writeBackWait is how long a call waits for mapped pages. One that changes a file's bytes
// may itself keep those pages locked, so it waits only briefly.
func writeBackWait(op faultfs.Op) time.Duration {
	if op == faultfs.OpWrite || op == faultfs.OpTruncate || op == faultfs.OpAllocate || op == faultfs.OpPunch {
		return 50 * time.Millisecond
	}
	return 2 * time.Second
}

// maxBytes is the size of the fault filesystem, which is all in memory.
const maxBytes = 8 << 30

func (s *shell) Verify(ctx context.Context, worker int, state explore.State, o explore.Outage) (exit explore.Exit, err error) {
	const slack = 5
	w := s.workers[worker]
	err = w.do(func() (err error) {
		if state.Image == nil {
			state.Files.SetCapacity(maxBytes)
			err = w.show(state.Files)
		} else {
			var mount *kernelfs.Mount
			if mount, err = w.mount(state.Image.Disk(kernelfs.Config{})); err == nil {
				defer func() { err = errors.Join(err, mount.Unmount()) }()
			}
		}
		if err = errors.Join(err, w.tell(o.Output)); err != nil {
			return err
		}
		p := process{command: s.Config.Verify, output: &w.printed, timeout: s.Timeout, variables: FinishedVariable + "=0"}
		if o.Finished {
			p.variables = FinishedVariable + "=1"
		}
		if s.Timeout > 0 {
			p.timeout = max(s.Timeout, slack*s.usual)
		}
		w.printed.Reset()
		began := time.Now()
		exit, err = w.run(ctx, w.supervisor, p)
		// The folder's path would make equal failures look different.
		if exit.Output = strings.ReplaceAll(w.printed.Excerpt(), s.Dir, "$"+protocol.DirVariable); s.usual == 0 { // the first is alone
			s.usual = time.Since(began)
		}
		return err
	})
	return exit, err
}
