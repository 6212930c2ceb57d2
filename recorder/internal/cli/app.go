// Package cli is record's command line, for any set of stores. It is where the
// recorder meets the checker: it hands the one to the other as a [Judge].
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/powercut/powercut/checker"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/lastrun"
	"github.com/powercut/powercut/histories/tooling/words"
	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/program"
	"github.com/powercut/powercut/recorder/internal/start"
	"github.com/powercut/powercut/recorder/internal/worker"
)

// App is a record program.
type App struct {
	Name   string
	Stores job.Stores
	Random int // how many random seeds a sweep has by default
	Launch worker.Launch
	// InTest gives each sweep a new folder inside that of -o, and keeps it from
	// counting as the last one of the working directory.
	InTest bool
	// Replay gives [histories.Origin.Replay], for a history whose replay needs those flags.
	Replay         func(flags []string) []string
	Stdout, Stderr io.Writer
}

// Run carries out a command line, and returns the path of the folder or history
// that it wrote, if it wrote one.
func (a *App) Run(ctx context.Context, args []string) (string, error) {
	if !a.InTest && asksForSweep(args) {
		if err := lastrun.Ask(); err != nil {
			return "", err
		}
	}
	o, err := a.parse(args)
	switch {
	case err != nil:
		return "", fmt.Errorf("%w (see %s --help)", err, a.Name)
	case o.help:
		_, err = io.WriteString(a.Stdout, a.help())
		return "", err
	case o.version:
		_, err = fmt.Fprintf(a.Stdout, "powercut %s %s (history format %d)\n", a.Name, histories.Build(), histories.Format)
		return "", err
	case o.replay != "":
		return a.replay(ctx, o)
	case o.shrink != "":
		return a.shrink(ctx, o)
	}
	return a.record(ctx, o)
}

// asksForSweep reports whether a command line, which may be wrong, is meant to record a sweep.
func asksForSweep(args []string) bool {
	return !slices.ContainsFunc(args, func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		return flag == "--replay" || flag == "--shrink" || arg == "--help" || arg == "-h" || arg == "--version"
	})
}

// Judge is the checker, as the recorder may know it.
type Judge struct{}

// Monitor implements [job.Judge].
func (Judge) Monitor(header histories.Header) job.Monitor { return checker.NewMonitor(header) }

// File implements [job.Judge].
func (Judge) File(path string) job.Finding {
	result := checker.CheckFile(path, checker.Options{})
	if result.Verdict != checker.Violated {
		return job.Finding{}
	}
	v := result.Violations[0]
	return job.Finding{Rule: string(v.Rule), Cause: v.Cause, Position: v.Position, Outage: v.Outage}
}

// Positions implements [job.Judge].
func (Judge) Positions(path string) (all []uint64) {
	for _, v := range checker.CheckFile(path, checker.Options{}).Violations {
		all = append(all, v.Position)
	}
	return all
}

// Harmless makes each line of a text safe for a terminal and for a CI service's
// log: what came from a store or a file stays text.
func Harmless(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = words.Harmless(line)
	}
	return strings.Join(lines, "\n")
}

// printf prints a result.
func (a *App) printf(format string, args ...any) {
	fmt.Fprint(a.Stdout, Harmless(fmt.Sprintf(format, args...)))
}

func (a *App) listener(o *options) job.Listener {
	if !o.trace {
		return job.Listener{}
	}
	return job.Listener{Trace: func(line string) { a.printf("%s\n", line) }}
}

func (a *App) remote() (job.Runner, error) { return worker.New(a.Launch) }

// local is a runner in this process, with a scratch folder of its own.
type local struct{ job.Local }

func (a *App) local() (job.Runner, error) {
	scratch, err := job.NewScratch()
	return local{job.Local{Stores: a.Stores, Judge: Judge{}, Scratch: scratch, Program: a.Launch.Program}}, err
}

func (l local) Close() error { return os.RemoveAll(l.Scratch) }

// probe gives up early on a store that cannot be tested at all. The specs have one
// store, in different configurations.
func (a *App) probe(ctx context.Context, specs []job.Spec, files start.Files, o *options) (err error) {
	if len(specs) == 0 || specs[0].Parts > 0 { // a command has guards of its own
		return nil
	}
	if specs[0].Exec != "" {
		if err := probeProgram(ctx, specs[0], files, o); err != nil {
			return err
		}
	}
	runner, err := a.remote()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, runner.Close()) }()
	for _, spec := range specs {
		result, err := runner.Run(ctx, job.Job{Spec: spec, Timeout: o.timeout, Start: files.Dir, Probe: true}, job.Listener{})
		if err != nil || result.Counts.Abort != "" { // that may have taken a time-out, which would come again
			return err
		}
	}
	return nil
}

func probeProgram(ctx context.Context, spec job.Spec, files start.Files, o *options) error {
	scratch, err := job.NewScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	return program.Probe(ctx, spec.Exec, spec.Options, files.Dir, scratch, o.timeout)
}
