package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/lastrun"
	"github.com/powercut/powercut/histories/tooling/words"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/start"
	"github.com/powercut/powercut/recorder/internal/sweep"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// record runs a sweep, and returns its folder.
func (a *App) record(ctx context.Context, o *options) (_ string, err error) {
	store, err := a.store(o)
	if err != nil {
		return "", err
	}
	var files start.Files // made once the sweep has begun
	defer func() { err = errors.Join(err, files.Remove()) }()
	newRunner := a.remote
	if o.given("seed") {
		newRunner = a.local
	}
	s := &sweep.Sweep{
		Dir: o.dir, Seeds: o.sweepSeeds(len(store.Configs)), Shard: o.shard, Spec: a.specs(store, o),
		Jobs: o.jobs, Timeout: o.timeout, Duration: o.duration, Trace: a.listener(o).Trace,
		NewRunner: func() (job.Runner, error) {
			runner, err := newRunner()
			return started{runner, files}, err
		},
	}
	switch {
	case store.RunsOnce():
		s.Jobs, s.Seeds, s.Spec = 1, o.commandSeeds(len(store.Configs)), a.commandSpecs(store, o)
		s.NewRunner = func() (job.Runner, error) { return a.explorer(files, o) }
	case o.trace:
		s.Jobs = 1
	case !o.given("jobs") && !o.given("seed") && s.Jobs > 1:
		s.Sleepers = 6 * s.Jobs
	}
	if s.Dir == "" {
		if s.Dir, err = sweep.NewFolder(lastrun.Runs); err == nil {
			err = sweep.LinkLatest(s.Dir)
		}
	} else if a.InTest {
		s.Dir, err = sweep.NewFolder(s.Dir)
	}
	if err != nil {
		return "", fmt.Errorf("cannot make the run's folder (-o names another): %w", err)
	}

	var bar progress
	var aborted []uint64
	s.Begin = func(seeds []uint64) (err error) {
		if !a.InTest {
			if err := lastrun.Begin(s.Dir); err != nil {
				return err
			}
		}
		if files, err = start.Make(ctx, o.recipe(store)); err != nil {
			return err
		}
		if !store.RunsOnce() {
			bar = a.newProgress(len(seeds), "runs", o)
		}
		var specs []job.Spec // the first of each configuration
		for _, seed := range seeds[:min(len(seeds), len(store.Configs))] {
			if spec := s.Spec(seed); len(specs) == 0 || spec.Config != specs[0].Config {
				specs = append(specs, spec)
			}
		}
		return a.probe(ctx, specs, files, o)
	}
	s.Done = func(spec job.Spec, counts job.Counts) {
		bar.advance(func() { a.printf("seed %d (%s): %v\n", *spec.Seed, spec.Config, counts) })
		if counts.Abort != "" {
			aborted = append(aborted, *spec.Seed)
		}
	}
	began := time.Now()
	written, err := s.Run(ctx)
	bar.close()
	if err != nil {
		if written > 0 {
			err = fmt.Errorf("%w\n%s has only part of the sweep, so check will not pass it", err, s.Dir)
		}
		return "", err
	}
	a.printf("recorded %s in %s in %v\n", words.Count(written, "history"), s.Dir, time.Since(began).Round(time.Millisecond))
	if len(aborted) > 0 {
		a.printf("%s ended in an abort: %s\n", words.Count(len(aborted), "seed"), someOf(aborted))
	}
	return s.Dir, nil
}

// store returns the store that the flags name, if they suit it.
func (a *App) store(o *options) (store job.Store, err error) {
	switch {
	case o.given("run"):
		store, err = job.NewCommand(o.command.Run, o.command.Verify, o.commit)
	case o.exec != "":
		store, err = job.NewStore(recorder.Program{Command: o.exec, Commit: o.commit})
	case len(a.Stores) == 0:
		err = errors.New("this program has no store of its own, so it needs --exec or --run")
	default:
		store, err = a.Stores.Named(cmp.Or(o.target, a.Stores[0].Name))
	}
	if err != nil {
		return store, err
	}
	for _, flag := range []string{"fs", "mount-options", "disk-gib", "from", "setup"} {
		if o.given(flag) && !store.OnVolume() {
			return store, fmt.Errorf("--%s does not apply to %s, which runs on a block device", flag, store.Name)
		}
	}
	if store.OnVolume() {
		store = store.On(o.filesystems)
		o.choices.Configs = len(store.Configs)
	}
	if err := cmp.Or(o.checkCommandFlags(store), o.checkFilesystems()); err != nil {
		return store, err
	}
	o.choices.EmptyValues = o.choices.EmptyValues || store.EmptyValues
	return store, cmp.Or(store.CheckConfig(o.config), o.choices.Validate(store.Traits), o.recipe(store).Check(cmp.Or(o.dir, lastrun.Runs)))
}

// checkFilesystems says why the entries of --fs do not suit the other flags, or this machine.
func (o *options) checkFilesystems() error {
	if !slices.ContainsFunc(o.filesystems, volume.Filesystem.IsKernel) {
		return o.device.Check()
	}
	if o.choices.Faults&workload.DiskFull != 0 && !o.everyFault {
		return errors.New("--faults enospc needs --fs posix or ext4: a kernel filesystem gets only the errors of its disk")
	}
	for _, f := range o.filesystems {
		if err := o.device.On(f).Check(); err != nil {
			return err
		}
	}
	return nil
}

func (o *options) sweepSeeds(configs int) sweep.Seeds {
	seeds := sweep.Seeds{Fixed: o.seeds, Random: o.random, Configs: configs}
	switch {
	case o.given("seed"):
		seeds.Fixed, seeds.Random = sweep.Range{First: o.seed, Last: o.seed}, 0
	case o.given("random"):
	case o.given("seeds"):
		seeds.Random = 0
	case o.given("duration"):
		seeds.Random = sweep.MaxSeeds
	}
	return seeds
}

// specs returns what each seed of the sweep runs.
func (a *App) specs(store job.Store, o *options) func(seed uint64) job.Spec {
	base := job.Spec{Floors: histories.Floors{
		Power:   cmp.Or(o.floors.Power, store.Floors.Power),
		Kill:    cmp.Or(o.floors.Kill, store.Floors.Kill),
		Restart: cmp.Or(o.floors.Restart, store.Floors.Restart),
	}}
	base.Recipe = o.recipe(store)
	base.Exec, base.Run, base.Verify = store.Exec, store.Run, store.Verify
	base.Build, base.Replay = histories.Build(), a.Replay(trustFlags(base.Setup))
	base.Options, base.Swarm = o.device, o.choices.Swarm
	return func(seed uint64) job.Spec {
		spec, config := base, int(seed%uint64(len(store.Configs)))
		if o.given("config") {
			config = o.config
		}
		store.Configure(&spec, config)
		choices := o.choices
		choices.Expendable = spec.OwnProcess()
		spec.Seed, spec.Workload = &seed, choices.Workload(store.TraitsOn(spec.FS), seed)
		spec.Naming = o.choices.Naming(store.Data, seed)
		return spec
	}
}

func someOf(seeds []uint64) string {
	const most = 20
	text := fmt.Sprint(seeds[:min(len(seeds), most)])
	if text = text[1 : len(text)-1]; len(seeds) > most {
		text += " ..."
	}
	return text
}
