package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/words"
	"github.com/powercut/powercut/recorder/internal/command"
	"github.com/powercut/powercut/recorder/internal/explore"
	"github.com/powercut/powercut/recorder/internal/volume"
)

// checkCommand says why a command or a routine cannot run a spec.
func (s Store) checkCommand(spec Spec) error {
	switch {
	case s.routine != nil && spec.FS.IsKernel():
		return fmt.Errorf("%s runs in this process, so it needs --fs posix or ext4; on a kernel filesystem, test it as a program with --run", s.Name)
	case spec.States < 0 || spec.Part < 0 || spec.Part >= spec.Parts:
		return errors.New("its budget or its part is out of range")
	}
	return nil
}

// explore records a command or a routine.
func (l Local) explore(ctx context.Context, store Store, job Job, listener Listener) (_ Result, err error) {
	spec := &job.Spec
	plan := explore.Plan{
		Immediate: spec.Commit == histories.CommitImmediate, Faults: spec.Workload.Faults, Seed: *spec.Seed,
		Part: spec.Part, Parts: spec.Parts, Progress: listener.Progress,
	}
	if r := store.routine; r != nil {
		plan.Verifies, plan.RunName, plan.VerifyName = r.Verify != nil, "Run", "Verify"
	} else {
		plan.Verifies, plan.RunName, plan.VerifyName = spec.Verify != "", "--run", "--verify"
		plan.Slow = plan.Verifies || spec.FS.IsKernel()
	}
	subject, err := l.newSubject(ctx, store, job)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, subject.Close()) }()
	plan.Workers = subject.Workers()
	if plan.States = cmp.Or(spec.States, explore.DefaultUnverified); plan.Slow {
		plan.States = cmp.Or(spec.States, explore.DefaultVerified)
	}
	out, err := create(job, nil, listener.Trace)
	if err != nil {
		return Result{}, err
	}
	defer out.file.Close()
	x, err := explore.Run(ctx, subject, plan, out)
	if err == nil {
		err = errors.Join(out.writer.Close(), out.file.Close())
	}
	if err == nil && job.Evidence != "" && x.Suspect() {
		err = l.exportStates(x, job)
	}
	if err != nil {
		return Result{}, err
	}
	counts := out.counts()
	states, leftOut := x.Tried()
	if counts.Explored = words.Count(states, "crash state"); leftOut.Points+leftOut.States+leftOut.Faults > 0 {
		counts.Explored += ", and more were left out"
	}
	return Result{Counts: counts}, nil
}

func (l Local) newSubject(ctx context.Context, store Store, job Job) (command.Subject, error) {
	workers := max(job.Workers, 1)
	if store.routine != nil {
		files, err := volume.LoadFS(job.Spec.Options, job.Start)
		if err != nil {
			return nil, err
		}
		return command.NewRoutine(ctx, *store.routine, files, workers, job.Timeout)
	}
	scratch, err := filepath.EvalSymlinks(l.Scratch)
	if err != nil {
		return nil, err
	}
	return command.NewShell(command.Config{
		Run: job.Spec.Run, Verify: job.Spec.Verify, Options: job.Spec.Options, Files: job.Start,
		Dir: cmp.Or(job.Place, filepath.Join(scratch, rand.Text())), Scratch: scratch, Timeout: job.Timeout, Workers: workers,
	})
}

// exportStates writes the state of each finding to a folder of its own.
func (l Local) exportStates(x *explore.Explorer, job Job) error {
	const enough = 256 << 20
	var total int64
	for _, position := range l.Judge.Positions(job.Path) {
		bytes, err := x.Export(position, filepath.Join(job.Evidence, filepath.Base(histories.StateFolder(job.Path, position))))
		if err != nil {
			return errors.Join(fmt.Errorf("saving the crashed files: %w", err), os.RemoveAll(job.Evidence))
		}
		if total += bytes; total >= enough {
			break
		}
	}
	return nil
}
