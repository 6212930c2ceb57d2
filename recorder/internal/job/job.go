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
	"github.com/powercut/powercut/recorder/internal/blockmachine"
	"github.com/powercut/powercut/recorder/internal/drive"
	"github.com/powercut/powercut/recorder/internal/filemachine"
	"github.com/powercut/powercut/recorder/internal/patience"
	"github.com/powercut/powercut/recorder/internal/program"
	"github.com/powercut/powercut/recorder/internal/volume"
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
	// Start, if set, is the folder that the spec's recipe has made. It must never change.
	Start string
	// Place, if set, is the path under which a command sees its files, and Workers is how
	// many of its states may be verified at once.
	Place   string
	Workers int
	// Probe asks for no history, but for an error if the store ignores its device.
	Probe bool
}

// Listener follows a job as it runs. Any field may be nil.
type Listener struct {
	Trace   func(line string)
	Capture func(drive.Captured)
	Referee patience.Referee
	// Progress hears how many states of a command have been tried.
	Progress func(states int)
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
type Judge interface {
	File(path string) Finding
	// Positions returns the events at which a history breaks rules.
	Positions(path string) []uint64
	Monitor(histories.Header) Monitor
}

// Monitor follows a history as it is recorded.
type Monitor interface {
	Observe(*histories.Event)
	// Suspect reports whether the events so far may break a rule. It is asked after
	// an outage, and at the end.
	Suspect() bool
}

// Local is a [Runner] that runs the store in this process.
type Local struct {
	Stores  Stores
	Judge   Judge
	Scratch string // a folder of its own
	Starts  Starts
	// Program returns the command that runs one of the Stores in a process of its own.
	Program func(store string) (string, error)
	// Mirror, if set, is shown what the history's file lacks after each event.
	Mirror func(histories.Tail)
}

// NewScratch makes a temporary folder. Its path is absolute, because a program under
// test gets it and may change its working directory. Anyone may pass through it, because
// the program may drop to another user, so each thing in it must guard itself.
func NewScratch() (string, error) {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(temp, "powercut-")
	if err != nil {
		return "", err
	}
	return scratch, os.Chmod(scratch, 0o711)
}

// Close has nothing to free.
func (Local) Close() error { return nil }

// Run records a job.
func (l Local) Run(ctx context.Context, job Job, listener Listener) (Result, error) {
	store, err := l.Stores.For(job.Spec)
	if err != nil {
		return Result{}, err
	}
	if store.RunsOnce() {
		return l.explore(ctx, store, job, listener)
	}
	if store.Exec == "" && job.Spec.OwnProcess() {
		if store.Exec, err = l.Program(store.Name); err != nil {
			return Result{}, err
		}
	}
	if store.Exec == "" && runtime.GOMAXPROCS(0) != 1 {
		// On one thread, goroutines take turns in much the same order on every run.
		// It is faster too: sweeps get their parallelism from processes.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	r := &run{Local: l, store: store, spec: job.Spec, listener: listener, wait: patience.Wait{Limit: job.Timeout, Referee: listener.Referee}}
	if job.Start != "" {
		if r.start, err = l.Starts.load(job.Start, job.Spec.Options); err != nil {
			return Result{}, err
		}
	}
	if job.Probe {
		return r.probe(ctx)
	}
	out, err := create(job, l.Mirror, listener.Trace)
	if err != nil {
		return Result{}, err
	}
	defer out.file.Close()
	before, err := r.refuseHeldKeys(ctx)
	if err != nil {
		return Result{}, err
	}
	if job.Evidence != "" && store.OnVolume() {
		out.monitor = l.Judge.Monitor(out.header)
		r.evidence = &filemachine.Evidence{Suspect: out.monitor.Suspect}
	}
	calls, err := r.drive(ctx, out)
	if err == nil {
		err = errors.Join(out.writer.Close(), out.file.Close())
	}
	if err == nil && r.evidence != nil && out.monitor.Suspect() {
		err = l.saveEvidence(job, r.evidence, out.outages)
	}
	if err != nil {
		return Result{}, err
	}
	result := r.result(&out.tally, calls)
	result.Tainted = result.Tainted || before.Tainted
	return result, nil
}

// run is a spec that is about to run on a machine, or has.
type run struct {
	Local
	store    Store
	spec     Spec
	listener Listener
	wait     patience.Wait

	// These are for a file store only.
	evidence *filemachine.Evidence
	start    *loadedStart  // nil for an empty volume
	resume   volume.Volume // if not nil, it takes the place of the start
	machine  *filemachine.Machine
}

func (r *run) drive(ctx context.Context, sink drive.Sink) (deviceCalls uint64, err error) {
	spec, store := &r.spec, &r.store
	return drive.Run(ctx, drive.Plan{
		Seed: *spec.Seed, Workload: spec.Workload, Script: spec.Script, Capture: r.listener.Capture, Patience: r.wait,
		Traits: store.Traits, Promises: drive.Promises{Commit: spec.Commit, Writes: spec.Writes, Versioned: store.versioned},
		VirtualTime: store.openBlock != nil, Verifier: drive.ReadAll(spec.Workload.Objects),
		NewMachine: func(o drive.Observer, dice workload.Dice) drive.Machine {
			if !store.OnVolume() {
				return blockmachine.New(blockmachine.Config{
					Open: store.openBlock, Number: spec.ConfigNumber, NoCache: store.Configs[spec.ConfigNumber].NoCache,
					Options: spec.Options, Workload: &spec.Workload, Trace: r.listener.Trace,
				}, o, dice)
			}
			r.machine = filemachine.New(ctx, filemachine.Config{
				Host: r.host(r.store), Volume: r.firstVolume(),
				Keys: spec.Naming.Keys(spec.Workload.Objects), Patience: r.wait, Trace: r.listener.Trace, Evidence: r.evidence,
			}, o, dice)
			return r.machine
		},
	}, sink)
}

func (r *run) result(t *tally, deviceCalls uint64) Result {
	result := Result{Counts: t.counts(), Tainted: t.abort != "" && r.store.Exec == "" || r.machine != nil && r.machine.Leaked()}
	result.Counts.DeviceCalls = deviceCalls
	return result
}

func (l Local) host(store Store) filemachine.Host {
	if store.Exec != "" {
		return program.NewHost(store.Exec, l.Scratch)
	}
	return filemachine.InProcess(store.openFiles)
}

func (l Local) saveEvidence(job Job, evidence *filemachine.Evidence, outages []uint64) error {
	finding := l.Judge.File(job.Path)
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
