package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/block"
	"github.com/powercut/powercut/recorder/internal/start"
	"github.com/powercut/powercut/recorder/internal/volume"
	"github.com/powercut/powercut/recorder/internal/workload"
	"github.com/powercut/powercut/recorder/kv"
)

// Store is a [recorder.Target] of any kind, with its defaults filled in. Exactly
// one of Exec, Run, routine, openFiles and openBlock is set.
type Store struct {
	Name string
	workload.Traits
	Configs []block.Config // at least one
	// Filesystems is what a file store runs on in each of its configurations.
	Filesystems volume.Filesystems
	Floors      histories.Floors
	Exec        string
	Run, Verify string
	Start       start.Recipe
	// EmptyValues says that the store takes them.
	EmptyValues bool

	routine   *recorder.Routine
	versioned bool
	openFiles kv.Opener
	openBlock func(block.Env) block.Store
}

// NewStore checks a target and fills in its defaults.
func NewStore(target recorder.Target) (Store, error) {
	s := Store{Traits: workload.Traits{Data: workload.Keys, Faults: workload.FailAny | workload.DiskFull}}
	switch t := target.(type) {
	case recorder.Files:
		s.EmptyValues, s.Start = t.EmptyValues, start.Recipe{From: t.From, Setup: t.Setup}
		s.Name, s.Floors, s.openFiles, s.Configs = t.Name, t.Floors, t.Open, []block.Config{{Commit: t.Commit}}
	case recorder.Program:
		s.EmptyValues, s.Start = t.EmptyValues, start.Recipe{From: t.From, Setup: t.Setup}
		s.Name, s.Floors, s.Exec, s.Configs = t.Command, t.Floors, t.Command, []block.Config{{Commit: t.Commit}}
		if strings.TrimSpace(t.Command) == "" {
			return Store{}, errors.New("the program's command is empty")
		}
	case recorder.Routine:
		s.Name, s.Start, s.routine, s.Configs = cmp.Or(t.Name, "routine"), start.Recipe{From: t.From}, &t, []block.Config{{Commit: t.Commit}}
		if t.Run == nil {
			return Store{}, fmt.Errorf("target %q has no Run function", s.Name)
		}
	case recorder.Block:
		s.Name, s.Floors, s.openBlock, s.Configs = t.Name, t.Floors, t.Open, slices.Clone(t.Configs)
		s.Traits, s.versioned = workload.Traits{Data: workload.Blocks, Faults: workload.FailAny}, t.Versioned
		if len(s.Configs) == 0 {
			s.Configs = make([]block.Config, 1)
		}
	default:
		return Store{}, fmt.Errorf("a target is a recorder.Files, Block, Program or Routine, not %T", target)
	}
	s.Name = cmp.Or(s.Name, "store")
	if s.Exec == "" && s.routine == nil && s.openFiles == nil && s.openBlock == nil {
		return Store{}, fmt.Errorf("target %q has no Open function", s.Name)
	}
	for i := range s.Configs {
		c := &s.Configs[i]
		c.Commit, c.Writes = cmp.Or(c.Commit, histories.CommitSync), cmp.Or(c.Writes, histories.Instant)
		if c.Writes == histories.TwoPhase && !s.versioned {
			return Store{}, fmt.Errorf("target %q has two-phase writes, so it must be Versioned", s.Name)
		}
	}
	if s.OnVolume() {
		s = s.On(make(volume.Filesystems, 1))
	}
	return s, nil
}

// NewCommand returns a shell command as a store.
func NewCommand(run, verify string, commit histories.Commit) (Store, error) {
	if strings.TrimSpace(run) == "" {
		return Store{}, errors.New("the command of --run is empty")
	}
	s, err := NewStore(recorder.Program{Command: run, Commit: commit})
	s.Exec, s.Run, s.Verify = "", run, verify
	return s, err
}

// RunsOnce reports whether it is a command or a routine, and so takes no workload.
func (s Store) RunsOnce() bool { return s.Run != "" || s.routine != nil }

// On returns a file store with one configuration for each filesystem.
func (s Store) On(list volume.Filesystems) Store {
	s.Filesystems, s.Configs = list, slices.Repeat(s.Configs[:1], len(list))
	return s
}

// TraitsOn returns the store's traits on a filesystem. One of the kernel's is never full.
func (s Store) TraitsOn(f volume.Filesystem) workload.Traits {
	if f.IsKernel() {
		s.Faults &^= workload.DiskFull
	}
	return s.Traits
}

// OnVolume reports whether the store's device is a filesystem, and not a disk.
func (s Store) OnVolume() bool { return s.openBlock == nil }

// Repeatable reports whether a seed fixes every event of a run. It does not fix how
// goroutines or threads are scheduled.
func (s Store) Repeatable() bool { return s.openBlock != nil }

// Stores are the stores that a record binary was built with.
type Stores []Store

// NewStores checks a list of targets.
func NewStores(targets []recorder.Target) (Stores, error) {
	var stores Stores
	for _, target := range targets {
		s, err := NewStore(target)
		if err != nil {
			return nil, err
		}
		if slices.Contains(stores.Names(), s.Name) {
			return nil, fmt.Errorf("two targets are named %q", s.Name)
		}
		stores = append(stores, s)
	}
	return stores, nil
}

// Names lists the stores' names.
func (ss Stores) Names() []string {
	var names []string
	for _, s := range ss {
		names = append(names, s.Name)
	}
	return names
}

// Named returns the store with a name.
func (ss Stores) Named(name string) (Store, error) {
	if i := slices.Index(ss.Names(), name); i >= 0 {
		return ss[i], nil
	}
	return Store{}, fmt.Errorf("this program has no store named %q; it has %q", name, ss.Names())
}

// For returns the store that a spec runs, and checks the spec against it.
func (ss Stores) For(spec Spec) (s Store, err error) {
	switch {
	case spec.Run != "":
		s, err = NewCommand(spec.Run, spec.Verify, spec.Commit)
	case spec.Exec != "":
		s, err = NewStore(recorder.Program{Command: spec.Exec})
	default:
		s, err = ss.Named(spec.Store)
	}
	if err != nil {
		return Store{}, err
	}
	if s.RunsOnce() {
		return s, s.checkCommand(spec)
	}
	if err := s.CheckConfig(spec.ConfigNumber); err != nil {
		return Store{}, err
	}
	if (spec.Recipe != (start.Recipe{}) || spec.FS.IsKernel()) && !s.OnVolume() {
		return Store{}, fmt.Errorf("%s runs on a block device, so it has no filesystem or starting files", s.Name)
	}
	s.Traits = s.TraitsOn(spec.FS)
	if err := spec.Workload.Validate(s.Traits); err != nil {
		return Store{}, err
	}
	for i := range spec.Script {
		if err := spec.Script[i].Validate(&spec.Workload, s.Data); err != nil {
			return Store{}, fmt.Errorf("step %d of the script: %w", i+1, err)
		}
	}
	return s, nil
}

// CheckConfig says why the store has no configuration of that number.
func (s Store) CheckConfig(number int) error {
	if number < 0 || number >= len(s.Configs) {
		return fmt.Errorf("--config %d: must be from 0 to %d", number, len(s.Configs)-1)
	}
	return nil
}

// Configure makes a spec run one of the store's configurations.
func (s Store) Configure(spec *Spec, number int) {
	c := s.Configs[number]
	spec.Store, spec.Exec, spec.ConfigNumber, spec.Commit, spec.Writes = s.Name, s.Exec, number, c.Commit, c.Writes
	spec.Run, spec.Verify = s.Run, s.Verify
	switch {
	case s.RunsOnce():
		spec.Options, spec.ConfigNumber = spec.On(s.Filesystems[number]), 0
		spec.Config = strings.TrimSpace(spec.FS.String() + " " + spec.MountOptions)
	case s.OnVolume():
		// The header has the filesystem itself, so a replay needs no list to look a number up in.
		spec.Options, spec.ConfigNumber = spec.On(s.Filesystems[number]), 0
		spec.Config = fmt.Sprintf("%s, commit %v", strings.TrimSpace(spec.FS.String()+" "+spec.MountOptions), c.Commit)
	case c.Name != "":
		spec.Config = fmt.Sprintf("%d: %s", number, c.Name)
	default:
		spec.Config = fmt.Sprintf("%d: %v, %v", number, c.Writes, c.Commit)
	}
}
