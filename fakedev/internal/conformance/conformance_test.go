//go:build linux

package conformance

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/kernelfs"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first sequence; the others count up from it")
	sequences = flag.Uint64("sequences", 40, "how many sequences to run on each filesystem")
	duration  = flag.Duration("duration", 0, "how long to run on each filesystem, in place of -sequences")
	failures  = flag.Int64("failures", 1, "how many failures end the run on a filesystem")
	workers   = flag.Int("workers", 4, "how many sequences run at once, each on a disk of its own")
)

func TestMain(m *testing.M) {
	if os.Args[0] == callerName {
		serveCalls()
		return
	}
	m.Run()
}

// target is a kernel filesystem, and the profiles that must have all its states.
type target struct {
	name     string
	fs       kernelfs.Type
	options  string
	profiles []faultfs.Profile
}

var targets = []target{
	{"ext4", kernelfs.Ext4, "", []faultfs.Profile{faultfs.Ext4, faultfs.Posix}},
	{"noauto_da_alloc", kernelfs.Ext4, "noauto_da_alloc", []faultfs.Profile{faultfs.Ext4, faultfs.Posix}},
	{"xfs", kernelfs.XFS, "", []faultfs.Profile{faultfs.Posix}},
	{"btrfs", kernelfs.Btrfs, "", []faultfs.Profile{faultfs.Posix}},
}

func (tg target) start(t *testing.T) *kernel {
	if err := kernelfs.Available(tg.fs); err != nil && os.Getenv("POWERCUT_NO_SKIP") != "1" {
		t.Skip(err)
	}
	c, err := startCaller()
	if err != nil {
		t.Fatal(err)
	}
	k := &kernel{fs: tg.fs, options: tg.options, caller: c}
	t.Cleanup(func() {
		if err := errors.Join(k.unmount(), c.stop()); err != nil {
			t.Error(err)
		}
	})
	return k
}

func TestConformance(t *testing.T) {
	for _, tg := range targets {
		t.Run(tg.name, func(t *testing.T) {
			r := newRun(t, tg)
			var kernels []*kernel
			for range *workers {
				kernels = append(kernels, tg.start(t))
			}
			var group sync.WaitGroup
			for _, k := range kernels {
				dir := t.TempDir()
				group.Go(func() { r.work(k, dir) })
			}
			group.Wait()
			r.log()
		})
	}
}

// Where a kernel still has a bug, its example must be put down to that bug.
func TestKernelBugs(t *testing.T) {
	for _, b := range kernelBugs {
		t.Run(b.name, func(t *testing.T) {
			tg := targets[slices.IndexFunc(targets, func(tg target) bool { return tg.fs == b.fs })]
			r := newRun(t, tg)
			s := sequence{Start: []call{{Op: create, Path: "a"}}, Calls: b.example}
			if err := r.trial(tg.start(t), s, direct(faultfs.Posix)); err != nil {
				t.Error(err)
			}
			t.Logf("this kernel has it: %v", r.counts[bugCount+b.name] > 0)
		})
	}
}

// run is the sequences of one target.
type run struct {
	target
	t       *testing.T
	began   time.Time
	started atomic.Uint64
	failed  atomic.Int64

	mu     sync.Mutex
	counts map[string]int // by what the log calls them
	census census
}

const bugCount = "states of a kernel bug: "

func newRun(t *testing.T, tg target) *run {
	return &run{target: tg, t: t, began: time.Now(), counts: map[string]int{}, census: newCensus()}
}

// fuseShare is how many sequences there are for each that goes through FUSE too.
const fuseShare = 5

func (r *run) work(k *kernel, fuseDir string) {
	for r.failed.Load() < *failures {
		n := r.started.Add(1)
		if *duration == 0 && n > *sequences || *duration > 0 && time.Since(r.began) > *duration {
			return
		}
		s := draw(*firstSeed + n - 1)
		if err := r.trial(k, s, r.subjects(k, s, fuseDir)...); err != nil {
			r.failed.Add(1)
			r.t.Errorf("sequence %d: %v\nreplay: go test ./fakedev/internal/conformance -run 'TestConformance/^%s$' -seed %d -sequences 1",
				n, err, r.name, s.Seed)
		}
	}
}

func (r *run) subjects(k *kernel, s sequence, fuseDir string) (subjects []subject) {
	for _, profile := range r.profiles {
		subjects = append(subjects, direct(profile))
	}
	if r.count("sequences through FUSE too", s.Seed%fuseShare == 0) {
		subjects = append(subjects, throughFUSE(r.profiles[0], k.caller, fuseDir))
	}
	return subjects
}

func (r *run) trial(k *kernel, s sequence, subjects ...subject) error {
	o, err := k.run(s)
	if err != nil {
		return fmt.Errorf("%s%w", s.story(o), err)
	}
	return r.judge(k, s, o, subjects)
}

// judge returns nil only if each subject has left the kernel's state, or a known bug explains it.
func (r *run) judge(k *kernel, s sequence, o outcome, subjects []subject) error {
	r.count("sequences", true)
	r.count("sequences cut during a call", o.midCall)
	r.count("sequences in which a sync succeeded after one had failed", o.retriedSync())
	for _, sub := range subjects {
		found, err := sub.explain(s, o, false)
		if err != nil {
			return fmt.Errorf("%s%w", s.story(o), err)
		}
		if found.distance > 0 {
			if bug := sub.blame(r.fs, s, o); r.count(bugCount+bug, bug != "") {
				return nil
			}
			if found, err = (mismatch{sub, s, o, found}).confirm(k); err != nil {
				return err
			}
			r.count("states that took an exhaustive search", true)
		}
		if sub.name == faultfs.Ext4.String() && !o.midCall {
			kernel, model := reorderings(s, o.calls, found.choice)
			r.mu.Lock()
			r.census.add(kernel, model)
			r.mu.Unlock()
		}
	}
	return nil
}

// count adds one if the condition holds, and returns it.
func (r *run) count(what string, condition bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if condition {
		r.counts[what]++
	}
	return condition
}

func (r *run) log() {
	for _, what := range slices.Sorted(maps.Keys(r.counts)) {
		r.t.Logf("%6d %s", r.counts[what], what)
	}
	if r.fs == kernelfs.Ext4 {
		r.t.Log(r.census)
	}
}
