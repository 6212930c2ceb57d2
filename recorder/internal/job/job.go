package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder/internal/diskrig"
	"github.com/powercut/powercut/recorder/internal/drive"
	"github.com/powercut/powercut/recorder/internal/filerig"
	"github.com/powercut/powercut/recorder/internal/program"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// Job is a request to record one seed.
type Job struct {
	Spec Spec
	Path string // of the history, which must not exist yet
	// Timeout is how long the store may keep control or owe an answer; 0 is for ever.
	Timeout time.Duration
	// Evidence, if set, is the folder for a file store's evidence. It is made only
	// if the history breaks a rule.
	Evidence string
}

// Listener follows a job as it runs. Either function may be nil.
type Listener struct {
	Trace   func(line string)
	Capture func(drive.Captured)
}

// Result is what became of a job.
type Result struct {
	Counts Counts
	// Tainted says that the store's goroutines or damaged state may be left in the
	// process, which should therefore run no other seed.
	Tainted bool
}

// Runner records jobs, one at a time. An error means that it could not: whatever
// the store does is in the history.
type Runner interface {
	Run(context.Context, Job, Listener) (Result, error)
	Close() error
}

// Finding is the first rule that a history breaks. Its zero value is none.
type Finding struct {
	Rule  string
	Cause string // tells apart problems that break the same rule
	// Position is the event that broke the rule, and Outage the first outage that may
	// be to blame, or 0. They count events from 1.
	Position, Outage uint64
}

// Judge checks a history. The recorder has no model of its own: it asks a Judge
// only what to keep, and what to go on shrinking.
type Judge func(path string) Finding

// Local is a [Runner] that runs the store in this process.
type Local struct {
	Stores  Stores
	Judge   Judge
	Scratch string // a folder of its own
	// Mirror, if set, is shown what the history's file lacks after each event.
	Mirror func(histories.Tail)
}

// NewScratch makes a temporary folder. Its path is absolute, because a program under
// test gets it and may change its working directory.
func NewScratch() (string, error) {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(temp, "powercut-")
}

// Close has nothing to free.
func (Local) Close() error { return nil }

// Run records a job.
func (l Local) Run(ctx context.Context, job Job, listener Listener) (Result, error) {
	store, err := l.Stores.For(job.Spec)
	if err != nil {
		return Result{}, err
	}
	out, err := create(job, l.Mirror, listener.Trace)
	if err != nil {
		return Result{}, err
	}
	defer out.file.Close()

	plan := drive.Plan{
		Seed: *job.Spec.Seed, Workload: job.Spec.Workload, Script: job.Spec.Script, Capture: listener.Capture,
		Semantics: workload.Semantics{Medium: store.Medium, Commit: job.Spec.Commit, Writes: job.Spec.Writes, Versioned: store.versioned},
	}
	var files *filerig.Machine
	var evidence *filerig.Evidence
	if store.Medium == workload.Disk {
		plan.SpinLimit = job.Timeout
		plan.NewMachine = func(o drive.Observer, dice workload.Dice) drive.Machine {
			return diskrig.New(diskrig.Config{
				Open: store.openBlock, Number: job.Spec.ConfigNumber, NoCache: store.Configs[job.Spec.ConfigNumber].NoCache,
				Lying: job.Spec.LyingDisk, Workload: &plan.Workload, Trace: listener.Trace,
			}, o, dice)
		}
	} else {
		if job.Evidence != "" {
			evidence = new(filerig.Evidence)
		}
		plan.NewMachine = func(o drive.Observer, dice workload.Dice) drive.Machine {
			files = filerig.New(ctx, filerig.Config{
				Host: l.host(store), Profile: job.Spec.Profile, Lying: job.Spec.LyingDisk,
				Timeout: job.Timeout, Trace: listener.Trace, Evidence: evidence,
			}, o, dice)
			return files
		}
	}
	if store.Exec == "" && runtime.GOMAXPROCS(0) != 1 {
		// On one thread, goroutines take turns in much the same order on every run.
		// It is faster too: sweeps get their parallelism from processes.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}

	out.DeviceCalls, err = drive.Run(ctx, plan, out)
	if err == nil {
		err = errors.Join(out.writer.Close(), out.file.Close())
	}
	if err == nil && out.recalled && out.DeviceCalls == 0 {
		err = errors.New("the store gave data back after an outage, but never wrote to the device or filesystem that it was given: it must keep everything there")
	}
	if err == nil && evidence != nil {
		err = l.saveEvidence(job, evidence, out.outages)
	}
	if err != nil {
		return Result{}, err
	}
	return Result{Counts: out.Counts, Tainted: out.Abort != "" && store.Exec == "" || files != nil && files.Leaked()}, nil
}

func (l Local) host(store Store) filerig.Host {
	if store.Exec != "" {
		return program.NewHost(store.Exec, l.Scratch)
	}
	return filerig.InProcess(store.openFiles)
}

func (l Local) saveEvidence(job Job, evidence *filerig.Evidence, outages []uint64) error {
	finding := l.Judge(job.Path)
	if finding.Rule == "" {
		return nil
	}
	first, _ := slices.BinarySearch(outages, cmp.Or(finding.Outage, finding.Position)+1)
	last, _ := slices.BinarySearch(outages, finding.Position+1)
	if err := evidence.Save(job.Evidence, first, last); err != nil {
		return errors.Join(fmt.Errorf("saving the crashed files: %w", err), os.RemoveAll(job.Evidence))
	}
	return nil
}
