package explore

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/powercut/powercut/fakedev/pending"
	"github.com/powercut/powercut/histories"
)

// keptLosses is how many a state's event lists: the oldest, on which the others may depend.
const keptLosses = 32

// trial is one state to try.
type trial struct {
	point    *point
	index    int
	unsynced *Unsynced
	variation
	like   signature
	choice pending.Choice // nil if an earlier trial has made the same
	chosen stateKey       // stands for that choice, as if it were the files
	// culprit is set if the trial is to narrow that down, from the point good on.
	culprit *culprit
	good    int
}

// stateKey is the same for equal files with equal output.
type stateKey struct {
	files, printed uint64
	finished       bool
}

// outcome is what became of a trial.
type outcome struct {
	State
	key   stateKey
	lost  []histories.Loss
	seen  histories.Observation
	work  int
	fresh bool // no equal state has been tried
	exit  Exit
	err   error
}

// add queues a trial. Batches keep the workers busy, and the order of a history fixed.
func (s *search) add(ctx context.Context, t trial) {
	const largestWork = 1 << 20
	size := 128 * s.Workers
	if s.Slow {
		size = 16 * s.Workers
	}
	s.queue(t)
	if len(s.batch) >= min(size, s.budget-s.states) || len(s.batch)*(len(t.unsynced.IDs)+t.unsynced.Work) > largestWork {
		s.flush(ctx)
	}
}

func (s *search) queue(t trial) {
	t.choice, t.chosen = t.choose(t.unsynced), s.keyAt(t.point)
	t.chosen.files = uint64(signature(t.point.syncs).with(t.unsynced.Base))
	for i, lands := range t.choice {
		if lands {
			t.chosen.files += t.unsynced.IDs[i]
		}
	}
	s.work += len(t.choice)
	if _, made := s.made[t.chosen]; made {
		t.choice = nil
	} else {
		s.made[t.chosen] = stateKey{}
	}
	s.batch = append(s.batch, t)
}

// keyAt returns the part of a state's key that its point settles.
func (s *search) keyAt(p *point) stateKey {
	if !s.Verifies {
		return stateKey{finished: p.outage.Finished}
	}
	return stateKey{printed: p.printed, finished: p.outage.Finished}
}

// each calls do for the numbers below count, on all workers.
func (x *Explorer) each(count int, do func(worker, i int)) {
	var next atomic.Int64
	work := func(worker int) {
		for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
			do(worker, i)
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < min(x.Workers, count); worker++ {
		others.Go(func() { work(worker) })
	}
	work(0)
	others.Wait()
}

// flush tries the batch.
func (s *search) flush(ctx context.Context) {
	batch := s.batch
	if s.batch = s.batch[:0]; len(batch) == 0 {
		return
	}
	if s.fail(context.Cause(ctx)); s.err != nil {
		return
	}
	s.outcomes = slices.Grow(s.outcomes[:0], len(batch))[:len(batch)]
	s.each(len(batch), func(_, i int) {
		if batch[i].choice != nil {
			s.outcomes[i] = s.make(&batch[i])
		}
	})
	var fresh []int
	for i := range batch {
		o := &s.outcomes[i]
		if s.fail(o.err); batch[i].choice == nil {
			o.key = s.made[batch[i].chosen]
			continue
		}
		s.made[batch[i].chosen] = o.key
		if _, seen := s.seen[o.key]; !seen {
			o.fresh, s.seen[o.key], fresh = true, false, append(fresh, i)
		}
	}
	if s.Verifies && s.err == nil {
		var hangs atomic.Int64
		s.each(len(fresh), func(worker, i int) {
			o := &s.outcomes[fresh[i]]
			if s.hangs+int(hangs.Load()) >= maxHangs {
				o.fresh = false
				return
			}
			if s.verify(ctx, worker, &batch[fresh[i]], o); o.exit.Status == histories.TimedOut {
				hangs.Add(1)
			}
		})
		s.hangs += int(hangs.Load())
	}
	for i := range batch {
		s.record(&batch[i], &s.outcomes[i])
	}
	if s.Progress != nil {
		s.Progress(s.states)
	}
}

// make lands a trial's choice, and compares the files.
func (s *search) make(t *trial) (o outcome) {
	if o.State, o.lost, o.err = t.unsynced.Apply(t.choice); o.err != nil {
		return o
	}
	o.seen = histories.Observation{Origin: histories.Crashed, Point: t.point.calls, Finished: t.point.outage.Finished}
	o.key = s.keyAt(t.point)
	o.key.files, o.seen.Files, o.work = s.compare(o.Files)
	if !s.Verifies && o.seen.Finished {
		o.seen.Files, _ = s.filesUnlikeAfter(o.Files)
	}
	o.work += 4*len(t.unsynced.IDs) + t.unsynced.Work
	return o
}

func (s *search) verify(ctx context.Context, worker int, t *trial, o *outcome) {
	const shownFiles = 32
	o.exit, o.err = s.subject.Verify(ctx, worker, o.State, t.point.outage)
	if o.err == nil && o.exit.Status != histories.OK {
		// The verification may have changed the files. Making them again here is cheaper than a copy of each state.
		if o.State, _, o.err = t.unsynced.Apply(t.choice); o.err != nil {
			return
		}
		files, others := s.filesUnlikeAfter(o.Files)
		files = append(files, others...)
		o.seen.Files = files[:min(len(files), shownFiles)]
		o.seen.MoreFiles = uint64(len(files) - len(o.seen.Files))
	}
	o.seen.Strays = o.exit.Strays
}

// record writes a state down, unless it is like an earlier one, and learns from it.
func (s *search) record(t *trial, o *outcome) {
	s.fail(o.err)
	if s.work += o.work; o.fresh && s.err == nil {
		failed := o.exit.Status != histories.OK
		if !s.Verifies {
			failed = s.sortFiles(&o.seen)
		}
		for i := range o.lost {
			s.trace.renumber(&o.lost[i].Call)
		}
		slices.SortStableFunc(o.lost, func(a, b histories.Loss) int { return int(a.Call.Number) - int(b.Call.Number) })
		e := histories.Event{Type: histories.State, Seen: &o.seen, Status: o.exit.Status, Lost: o.lost[:min(len(o.lost), keptLosses)]}
		if e.MoreLost = uint64(len(o.lost) - len(e.Lost)); failed {
			e.Detail = o.exit.Output
		}
		s.write(&e)
		s.states++
		s.quiet++
		s.fruitful = s.work
		if s.seen[o.key] = failed; failed {
			s.failures[s.events] = trial{point: t.point, variation: t.variation}
		}
	}
	s.learn(t, s.seen[o.key])
	*o = outcome{}
}
