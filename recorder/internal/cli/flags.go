package cli

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/console"
	"github.com/powercut/powercut/recorder/internal/explore"
	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/start"
	"github.com/powercut/powercut/recorder/internal/sweep"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/internal/workload"
)

const usage = `%[1]s runs seeded workloads against a store, cuts the power, and writes a
history for each seed. Or it runs any command once, and tries every state that a power
cut could leave of it. It only observes: check gives the verdicts.

Usage:
  %[1]s [flags]

Flags:
%[2]s
Workload:
%[3]s
Examples:
  %[1]s --from ./etc --run 'sed -i s/a/b/ config'          any command
  %[1]s                          48 fixed and 152 random seeds, into runs/latest
  %[1]s --seed 17 -v             one seed, traced, in this process
  %[1]s --swarm --duration 30m   ever new workloads, for a nightly run
  %[1]s --shard 0/4 -o shard-0   a quarter of the sweep
  %[1]s --exec 'python3 adapter.py' --commit immediate     any program, through FUSE
  %[1]s --shrink runs/latest/seed-17.msgpack -o small      cut a failure down

Exit status:
  0  every history was written, even those in which the store died
  2  wrong usage, or it could not record
`

const maxJobs = 1024

// options is a parsed command line.
type options struct {
	set *pflag.FlagSet

	dir            string
	seed           uint64
	seeds          sweep.Range
	random, config int
	shard          sweep.Shard
	jobs           int
	duration       time.Duration
	timeout        time.Duration
	trace          bool

	target, exec string
	command      job.Command
	everyFault   bool // --faults has no list
	commit       histories.Commit
	floors       histories.Floors
	start        start.Recipe
	filesystems  volume.Filesystems
	device       volume.Options
	choices      workload.Choices

	replay, shrink string
	help, version  bool
}

func (a *App) sweepFlags(o *options) *pflag.FlagSet {
	o.seeds, o.shard = sweep.Range{First: 1, Last: sweep.DefaultFixed}, sweep.Shard{Count: 1}
	f := newFlagSet()
	f.StringVarP(&o.dir, "output", "o", "", "write to `DIR` (default: a new runs/<time>/, linked as runs/latest)")
	f.Uint64Var(&o.seed, "seed", 0, "run only seed `N`, in this process, for a debugger")
	f.Var(&o.seeds, "seeds", "the fixed seeds; alone, it turns the random ones off")
	f.IntVar(&o.random, "random", a.Random, "run `N` random seeds after the fixed ones")
	f.IntVar(&o.config, "config", 0, "run configuration `N` (default: the seed modulo their number)")
	f.Var(&o.shard, "shard", "run part I of N, counting from 0")
	f.IntVarP(&o.jobs, "jobs", "j", runtime.GOMAXPROCS(0), "run `N` seeds at once; without this flag, seeds that pause run besides")
	f.DurationVar(&o.duration, "duration", 0, "begin no seed after `TIME`; alone, run random seeds until then.\nWith --shrink, how long to search (default 1m)")
	f.DurationVar(&o.timeout, "timeout", 10*time.Second, "blame a store that is silent, or refuses to work, for `TIME`; 0 waits for ever")
	f.BoolVarP(&o.trace, "trace", "v", false, "print each operation, device call and loss, one seed at a time")
	f.StringVar(&o.target, "target", "", "test the store `NAME`: "+strings.Join(a.Stores.Names(), ", ")+" (default: the first)")
	f.StringVar(&o.exec, "exec", "", "test the program that the shell `COMMAND` starts, through FUSE")
	f.StringVar(&o.command.Run, "run", "", "run the shell `COMMAND` once, inside its folder, and try each crash state")
	f.StringVar(&o.command.Verify, "verify", "", "judge each of those with the shell `COMMAND`, which exits with 0 for a good one\n(default: each file is as before or as after)")
	f.IntVar(&o.command.States, "states", 0, fmt.Sprintf("try at most `N` of those (default %d with --verify, and else %d)", explore.DefaultVerified, explore.DefaultUnverified))
	f.TextVar(&o.commit, "commit", histories.CommitSync, "when an --exec store has synced a change: `immediate|sync`;\nwith immediate, --run has synced all by its exit")
	f.Var(&o.floors, "floor", "what the store promises to keep: KIND is power, kill or restart;\nMARK is durable, synced or acked (repeatable)")
	f.BoolVar(&o.choices.EmptyValues, "empty-values", false, "the store takes empty values, and tells them from absent keys")
	f.StringVar(&o.start.From, "from", "", "a command or a file store starts on a copy of the files in `DIR`")
	f.StringVar(&o.start.Setup, "setup", "", "it starts on what the shell `COMMAND` leaves;\nit runs once, inside that copy or an empty folder")
	o.filesystems = make(volume.Filesystems, 1)
	f.Var(&o.filesystems, "fs", "the filesystem: posix or ext4, simulated; or kernel:ext4, kernel:xfs or kernel:btrfs, as root. Each in a `LIST` is a configuration")
	o.device.AddFlags(f)
	f.StringVar(&o.replay, "replay", "", "run the history in `FILE` again, and say if it came out the same")
	f.StringVar(&o.shrink, "shrink", "", "cut the failing history in `FILE` down to a few operations")
	f.BoolVar(&o.version, "version", false, "print the versions of the program and the format")
	f.BoolVarP(&o.help, "help", "h", false, "print this help")
	return f
}

func workloadFlags(o *options) *pflag.FlagSet {
	o.choices.Knobs = map[string]int{}
	f := newFlagSet()
	f.BoolVar(&o.choices.Swarm, "swarm", false, "the seed draws each of these that is not given")
	for _, k := range workload.Knobs {
		f.Func(k.Flag, fmt.Sprintf("`N`: %s (%s)", k.Help, k.Defaults()), func(text string) error {
			value, err := strconv.Atoi(text)
			if err != nil {
				return errors.New("want a whole number")
			}
			o.choices.Knobs[k.Flag] = value
			return k.Check(value)
		})
	}
	f.TextVar(&o.choices.Faults, "faults", workload.Faults(0), "inject the errors in `LIST`: read, write, fsync, eio (those three), enospc; or all, without a list.\nWith --run, each call that can fail does so once")
	return f
}

func newFlagSet() *pflag.FlagSet {
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	return f
}

func (a *App) help() string {
	const width = 110
	// pflag shows a value for a switch, and repeats a placeholder in the help that names it.
	const switchValue = "[=true|false]"
	tidy := strings.NewReplacer(switchValue, strings.Repeat(" ", len(switchValue)), " N: ", " ")
	return tidy.Replace(fmt.Sprintf(usage, a.Name,
		a.sweepFlags(new(options)).FlagUsagesWrapped(width), workloadFlags(new(options)).FlagUsagesWrapped(width)))
}

func (a *App) parse(args []string) (*options, error) {
	o := new(options)
	o.set = a.sweepFlags(o)
	o.set.AddFlagSet(workloadFlags(o))
	args = slices.Clone(args)
	// pflag lets a value be optional only if it follows an equals sign.
	if i := slices.Index(args, "--faults"); i >= 0 && (i+1 == len(args) || strings.HasPrefix(args[i+1], "-")) {
		args[i], o.everyFault = "--faults=eio,enospc", true
	}
	if err := o.set.Parse(args); err != nil {
		return nil, err
	}
	if o.help || o.version {
		return o, nil
	}
	return o, o.check()
}

func (o *options) given(flag string) bool { return o.set.Changed(flag) }

func (o *options) check() error {
	for _, flag := range []string{"output", "target", "exec", "run", "verify", "from", "setup", "mount-options", "replay", "shrink"} {
		if err := console.CheckValue(flag, o.set.Lookup(flag).Value.String()); err != nil && o.given(flag) {
			return err
		}
	}
	for _, pair := range [][2]string{
		{"seed", "seeds"}, {"seed", "random"}, {"seed", "shard"}, {"seed", "duration"},
		{"target", "exec"}, {"target", "run"}, {"exec", "run"}, {"shrink", "run"}, {"replay", "shrink"}, {"replay", "duration"}, {"shrink", "trace"},
	} {
		if o.given(pair[0]) && o.given(pair[1]) {
			return fmt.Errorf("--%s does not go with --%s", pair[0], pair[1])
		}
	}
	switch {
	case o.set.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: the folder goes after -o, and a command in quotes after --exec or --run", o.set.Arg(0))
	case o.random < 0 || o.random > sweep.MaxSeeds:
		return fmt.Errorf("--random must be from 0 to %d", sweep.MaxSeeds)
	case o.jobs < 1 || o.jobs > maxJobs:
		return fmt.Errorf("--jobs must be from 1 to %d", maxJobs)
	case o.given("disk-gib") && o.device.DiskGiB < 1:
		return errors.New("--disk-gib must be at least 1")
	case o.given("states") && o.command.States < 1:
		return errors.New("--states must be at least 1")
	case o.given("verify") && !o.given("run"):
		return errors.New("--verify needs --run")
	case o.timeout < 0:
		return errors.New("--timeout must not be negative")
	case o.given("duration") && o.duration <= 0:
		return errors.New("--duration must be more than 0")
	case o.replay != "" || o.shrink != "":
		return o.checkRerun()
	case o.given("commit") && o.exec == "" && !o.given("run"):
		return errors.New("--commit is for --exec and --run: any other store declares its own")
	}
	return nil
}

func (o *options) checkRerun() (err error) {
	o.set.Visit(func(f *pflag.Flag) {
		if !slices.Contains([]string{"replay", "shrink", "output", "exec", "run", "verify", "from", "setup", "trace", "timeout", "duration", "jobs"}, f.Name) {
			err = fmt.Errorf("--%s does not go with --replay or --shrink, which take the run from the history's header", f.Name)
		}
	})
	return err
}
