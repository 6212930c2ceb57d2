// Package shrink cuts a failing run down. It edits the run's steps and runs them
// again for real, keeping each edit after which the same rule still breaks.
package shrink

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/powercut/powercut/recorder/internal/drive"
	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/sweep"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// Config describes a failure to shrink.
type Config struct {
	Spec job.Spec
	// Repeatable says that a run always does the same. Otherwise each counts for less.
	Repeatable bool
	Want       job.Finding // what the failing run breaks
	Runner     job.Runner
	Judge      job.Judge
	// Final is the name that the result is meant for. Trial runs are hidden beside it.
	Final   string
	Timeout time.Duration // for [job.Job]
	// Budget is the time after which the search settles for what it has.
	Budget time.Duration
	// Progress hears of each smaller run.
	Progress func(job.Counts)
}

// Result is the smallest failing run that was found.
type Result struct {
	Draft         sweep.Draft // for the caller to publish
	Before, After job.Counts
	Runs          int
	// Reproduced counts how many of Reruns further runs failed in the same way.
	Reproduced, Reruns int
}

// reruns is how often a store whose scheduling varies gets to fail again.
const reruns = 20

// trial is one run that failed in the wanted way.
type trial struct {
	spec   job.Spec
	counts job.Counts
	draft  sweep.Draft
}

type shrinker struct {
	Config
	ctx      context.Context
	rng      *rand.Rand
	deadline time.Time
	best     trial
	runs     int
	events   uint64 // in all runs: the work done
	err      error  // the first; no run happens after it
}

// Run shrinks a failure.
func Run(ctx context.Context, cfg Config) (Result, error) {
	s := &shrinker{Config: cfg, ctx: ctx, rng: workload.NewDice(*cfg.Spec.Seed).Rand, deadline: time.Now().Add(cfg.Budget)}
	var result Result
	if s.start() {
		result.Before = s.best.counts
		s.search()
		// A slow store gets fewer reruns: they may take a quarter as long as the search.
		s.deadline = time.Now().Add(cfg.Budget / 4)
		for result.Reruns < s.attempts(1, reruns) && (result.Reruns == 0 || !s.spent()) {
			result.Reruns++
			if t, ok := s.run(s.best.spec, job.Listener{}, false); ok {
				result.Reproduced++
				t.draft.Discard()
			}
		}
	} else if s.err == nil {
		s.err = fmt.Errorf("in %d new runs it did not break the rule %s again; was it recorded with another build of the store?", s.runs, cfg.Want.Rule)
	}
	if s.err != nil {
		s.best.draft.Discard()
		return Result{}, s.err
	}
	result.Draft, result.After, result.Runs = s.best.draft, s.best.counts, s.runs
	return result, nil
}

// attempts chooses between a number for a store that always does the same, and one
// for a store that may not.
func (s *shrinker) attempts(repeatable, varying int) int {
	if s.Repeatable {
		return repeatable
	}
	return varying
}

// start turns the failing run into a script that fails too.
func (s *shrinker) start() bool {
	for range s.attempts(1, 2*reruns) {
		spec := s.Spec
		steps, ok := s.capture(spec)
		if !ok {
			continue
		}
		spec.Script = make([]workload.Step, len(steps))
		for i, c := range steps {
			spec.Script[i] = c.Step
		}
		for range s.attempts(1, 5) {
			if s.keep(spec) {
				return true
			}
		}
	}
	return false
}

// capture runs a spec, and returns its steps as they went if it fails.
func (s *shrinker) capture(spec job.Spec) (steps []drive.Captured, ok bool) {
	t, ok := s.run(spec, job.Listener{Capture: func(c drive.Captured) { steps = append(steps[:c.Index], c) }}, false)
	t.draft.Discard()
	return steps, ok
}

// run records a spec, and reports whether it fails in the wanted way. If so, the
// trial's draft is the caller's to discard.
func (s *shrinker) run(spec job.Spec, listener job.Listener, evidence bool) (trial, bool) {
	if s.err != nil {
		return trial{}, false
	}
	t := trial{spec: spec, draft: sweep.NewDraft(s.Final)}
	j := t.draft.Job(spec, s.Timeout)
	if !evidence {
		j.Evidence = ""
	}
	result, err := s.Runner.Run(s.ctx, j, listener)
	s.runs, s.events, t.counts = s.runs+1, s.events+result.Counts.Events, result.Counts
	if s.err = err; err == nil {
		if got := s.Judge.File(t.draft.Path()); got.Rule == s.Want.Rule && got.Cause == s.Want.Cause {
			return t, true
		}
	}
	t.draft.Discard()
	return trial{}, false
}

// keep makes a spec the best so far if it fails. Where scheduling varies it must
// fail twice, or the search would drift towards runs that hardly ever do; and there
// a shorter script can make a longer run, by failing later.
func (s *shrinker) keep(spec job.Spec) bool {
	t, ok := s.run(spec, job.Listener{}, false)
	if ok && !s.Repeatable {
		t.draft.Discard()
		if t, ok = s.run(spec, job.Listener{}, true); !ok {
			t, ok = s.run(spec, job.Listener{}, true)
		}
		if ok && s.best.spec.Seed != nil && t.counts.Operations() > s.best.counts.Operations() {
			t.draft.Discard()
			return false
		}
	}
	if ok {
		s.best.draft.Discard()
		s.best = t
		s.Progress(t.counts)
	}
	return ok
}

// try is keep, while there is time.
func (s *shrinker) try(spec job.Spec) bool { return !s.spent() && s.keep(spec) }

func (s *shrinker) spent() bool { return s.err != nil || time.Now().After(s.deadline) }
