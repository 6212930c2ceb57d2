// Package sweep records many seeds into one folder, on all cores, and leaves a
// manifest by which check can tell a whole sweep from part of one.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/patience"
)

// Sweep is one shard of a sweep.
type Sweep struct {
	Dir   string
	Seeds Seeds
	Shard Shard
	Spec  func(seed uint64) job.Spec

	Jobs int
	// Sleepers is how many seeds that pause may run besides: they hardly use a core.
	Sleepers  int
	NewRunner func() (job.Runner, error)
	Timeout   time.Duration // for [job.Job]
	// Duration, if not 0, is the time after which no further seed is begun.
	Duration time.Duration
	Trace    func(line string)

	// Begin runs once the manifest is written, and hears which seeds are planned.
	Begin func(seeds []uint64) error
	// Done hears of each history once it is in place, in the order of the plan.
	Done func(job.Spec, job.Counts)
}

// Run records the sweep, and returns how many histories it wrote.
func (s *Sweep) Run(ctx context.Context) (int, error) {
	seeds := s.Seeds.Draw(s.Shard)
	if err := os.MkdirAll(s.Dir, 0o777); err != nil {
		return 0, err
	}
	if err := s.checkFolder(seeds); err != nil {
		return 0, err
	}
	manifest, err := s.writeManifest(seeds)
	if err != nil {
		return 0, fmt.Errorf("cannot write to %s: %w", s.Dir, err)
	}
	if err := s.Begin(seeds); err != nil {
		return 0, err
	}

	group, ctx := errgroup.WithContext(ctx)
	r := &running{Sweep: s, seeds: seeds, start: time.Now(), group: group, early: map[int]func(){}}
	r.sleepers = semaphore.NewWeighted(int64(s.Sleepers))
	if s.Jobs > 1 && len(seeds) > 1 {
		r.crowd = patience.NewCrowd(s.Jobs, runtime.GOMAXPROCS(0))
	}
	for range min(s.Jobs, len(seeds)) {
		group.Go(func() error {
			return r.withRunner(func(runner job.Runner) error { return r.work(ctx, runner) })
		})
	}
	if err := group.Wait(); err != nil {
		return r.reported, err
	}
	return r.reported, manifest.finish(seeds[:r.reported])
}

// running is the state that a sweep's goroutines share.
type running struct {
	*Sweep
	seeds    []uint64
	start    time.Time
	group    *errgroup.Group
	begun    atomic.Int64
	sleepers *semaphore.Weighted
	crowd    *patience.Crowd // nil if one seed runs at a time

	mu       sync.Mutex
	reported int
	early    map[int]func() // reports that wait for those before them
}

// withRunner lends use a new runner.
func (r *running) withRunner(use func(job.Runner) error) error {
	runner, err := r.NewRunner()
	if err != nil {
		return err
	}
	return errors.Join(use(runner), runner.Close())
}

// work records one seed after another.
func (r *running) work(ctx context.Context, runner job.Runner) error {
	// Publishing waits for the real disk, so it overlaps the next few seeds.
	publishing := make(chan struct{}, 4)
	for first := true; first || r.Duration == 0 || time.Since(r.start) < r.Duration; first = false {
		i := int(r.begun.Add(1) - 1)
		if i >= len(r.seeds) {
			break
		}
		spec := r.Spec(r.seeds[i])
		record := func(runner job.Runner) error { return r.record(ctx, runner, i, spec, publishing) }
		if spec.Workload.LifeTime > 0 && r.sleepers.TryAcquire(1) {
			r.group.Go(func() error {
				defer r.sleepers.Release(1)
				return r.withRunner(record)
			})
		} else if err := record(runner); err != nil {
			return err
		}
	}
	return nil
}

// record records the i-th seed, and begins to publish its history.
func (r *running) record(ctx context.Context, runner job.Runner, i int, spec job.Spec, publishing chan struct{}) error {
	listener := job.Listener{Trace: r.Trace}
	if r.crowd != nil {
		member := r.crowd.Join()
		defer member.Leave()
		listener.Referee = member
	}
	draft := NewDraft(filepath.Join(r.Dir, FileName(*spec.Seed)))
	result, err := runner.Run(ctx, draft.Job(spec, r.Timeout), listener)
	if err != nil {
		draft.Discard()
		return fmt.Errorf("seed %d: %w", *spec.Seed, err)
	}
	publishing <- struct{}{}
	r.group.Go(func() error {
		defer func() { <-publishing }()
		if _, err := draft.Publish(); err != nil {
			return err
		}
		r.report(i, func() { r.Done(spec, result.Counts) })
		return nil
	})
	return nil
}

func (r *running) report(i int, done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.early[i] = done
	for ; r.early[r.reported] != nil; r.reported++ {
		r.early[r.reported]()
		delete(r.early, r.reported)
	}
}
