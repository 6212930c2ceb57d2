package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/start"
	"github.com/powercut/powercut/recorder/internal/sweep"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// This file has what differs for a command or a routine. Each seed is one exploration, in
// this process, and by default there is one for each filesystem.

var commandFlags = []string{
	"output", "seed", "seeds", "config", "shard", "jobs", "timeout", "trace", "target", "run", "verify", "states",
	"commit", "from", "setup", "fs", "mount-options", "disk-gib", "lying-disk", "faults",
}

func (o *options) checkCommandFlags(store job.Store) (err error) {
	if !store.RunsOnce() && o.given("states") {
		return errors.New("--states needs --run")
	}
	o.set.Visit(func(f *pflag.Flag) {
		if store.RunsOnce() && !slices.Contains(commandFlags, f.Name) {
			err = fmt.Errorf("--%s is for a store's workload, and a command has none", f.Name)
		}
	})
	return err
}

// commandSeeds gives every shard a part of each exploration that was asked for.
func (o *options) commandSeeds(configs int) sweep.Seeds {
	seeds := o.sweepSeeds(configs)
	if seeds.Random = 0; !o.given("seed") && !o.given("seeds") {
		if o.given("config") {
			configs = 1
		}
		seeds.Fixed = sweep.Range{First: 1, Last: uint64(configs)}
	}
	r := &seeds.Fixed
	r.Last = r.First + min((r.Last-r.First+1)*uint64(o.shard.Count), sweep.MaxSeeds) - 1
	return seeds
}

func (a *App) commandSpecs(store job.Store, o *options) func(seed uint64) job.Spec {
	specs, first, parts := a.specs(store, o), o.commandSeeds(len(store.Configs)).Fixed.First, uint64(o.shard.Count)
	return func(seed uint64) job.Spec {
		spec := specs(first + (seed-first)/parts)
		spec.Seed, spec.Naming, spec.Workload = &seed, 0, workload.Workload{Faults: o.choices.Faults}
		spec.States, spec.Part, spec.Parts = o.command.States, int((seed-first)%parts), int(parts)
		return spec
	}
}

// trustedCommand puts the user's commands in the place of a history's, and returns those
// that the user has not given.
func (o *options) trustedCommand(spec *job.Spec) (missing job.Command, err error) {
	switch {
	case spec.Run == "" && o.given("run"):
		return missing, errors.New("it was not recorded with --run")
	case !o.given("run"):
		return job.Command{Run: spec.Run, Verify: spec.Verify}, nil
	case !o.given("verify"):
		missing.Verify = spec.Verify
	}
	spec.Store, spec.Run, spec.Verify = o.command.Run, o.command.Run, o.command.Verify
	return missing, nil
}

// explorer is the runner of commands and routines.
type explorer struct {
	started
	app     *App
	options *options
}

func (a *App) explorer(files start.Files, o *options) (job.Runner, error) {
	runner, err := a.local()
	return explorer{started{runner, files}, a, o}, err
}

func (e explorer) Run(ctx context.Context, j job.Job, listener job.Listener) (_ job.Result, err error) {
	if j.Place, err = e.files.Place(); err != nil {
		return job.Result{}, err
	}
	switch j.Workers = e.options.jobs; {
	case e.options.given("jobs"):
	case j.Spec.Run == "":
		j.Workers = 1 // a routine's functions may share variables
	default:
		j.Workers *= 2 // a verification spends much of its time waiting for the filesystem
	}
	bar := e.app.newProgress(-1, "states", e.options)
	defer bar.close()
	listener.Progress = bar.set
	return e.started.Run(ctx, j, listener)
}
