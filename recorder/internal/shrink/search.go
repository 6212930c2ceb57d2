package shrink

import (
	"slices"
	"sort"

	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// search goes from the coarsest edits to the finest.
func (s *shrinker) search() {
	s.truncate()
	s.dropKinds()
	s.dropChunks()
	s.dropObjects()
	s.wander()
	s.dropChunks()
	s.renumber()
	s.spare()
}

func (s *shrinker) script() []workload.Step { return s.best.spec.Script }

func (s *shrinker) with(script []workload.Step) job.Spec {
	spec := s.best.spec
	spec.Script = script
	return spec
}

// tryShaken tries a script as it is, and then with its timing disturbed. A bug
// needs an outage at the right moment, and any edit moves the moments.
func (s *shrinker) tryShaken(spec job.Spec) bool {
	if s.try(spec) {
		return true
	}
	for range s.attempts(3, 1) {
		if s.try(s.shake(spec)) {
			return true
		}
	}
	return false
}

// truncate drops the steps after the failure.
func (s *shrinker) truncate() {
	script := s.script()
	sort.Search(len(script), func(n int) bool { return s.try(s.with(script[:n])) })
}

// dropKinds tries the run without every step of each action.
func (s *shrinker) dropKinds() {
	for action := workload.Wait; action <= workload.Fault; action++ {
		s.drop(func(_ int, step *workload.Step) bool { return step.Action == action })
	}
}

// dropChunks tries the run without each half of its steps, then each quarter, and so on.
func (s *shrinker) dropChunks() {
	for size := (len(s.script()) + 1) / 2; size > 0 && !s.spent(); size /= 2 {
		for first := 0; first < len(s.script()) && !s.spent(); {
			if !s.drop(func(i int, _ *workload.Step) bool { return i >= first && i < first+size }) {
				first += size
			}
		}
	}
}

func (s *shrinker) dropObjects() {
	for _, obj := range objectsOf(s.script()) {
		s.drop(func(_ int, step *workload.Step) bool { return slices.Equal(step.Objs, []int{obj}) })
	}
}

func (s *shrinker) drop(gone func(int, *workload.Step) bool) bool {
	script := s.without(gone)
	return len(script) < len(s.script()) && s.tryShaken(s.with(script))
}

// wander escapes from a run in which no one edit helps. It makes random edits,
// and keeps those that fail and are no longer, until it stops getting shorter.
func (s *shrinker) wander() {
	// Patience is in events, so that it means about the same time for any run.
	patience := uint64(s.attempts(150_000, 10_000))
	const eventsPerRun = 40 // what starting a run costs
	work := func() uint64 { return s.events + eventsPerRun*uint64(s.runs) }
	for since := work(); work()-since < patience && len(s.script()) > 1 && !s.spent(); {
		before := len(s.script())
		if s.try(s.mutate()) && len(s.script()) < before {
			since = work()
		}
	}
}

// renumber gives up the objects that no step names.
func (s *shrinker) renumber() {
	used := objectsOf(s.script())
	if max(1, len(used)) == s.best.spec.Workload.Objects {
		return
	}
	spec := s.with(slices.Clone(s.script()))
	spec.Workload.Objects = max(1, len(used))
	for i := range spec.Script {
		objs := slices.Clone(spec.Script[i].Objs)
		for j, obj := range objs {
			objs[j] = slices.Index(used, obj)
		}
		spec.Script[i].Objs = objs
	}
	for range s.attempts(20, 2) {
		if s.tryShaken(spec) {
			return
		}
	}
}

// spare gives back each lost write that the failure does not need.
func (s *shrinker) spare() {
	steps, _ := s.capture(s.best.spec)
	for _, c := range steps {
		for _, index := range c.Lost {
			script := slices.Clone(s.script())
			cut := &script[c.Index].Cut
			cut.Spare = append(slices.Clone(cut.Spare), index)
			s.try(s.with(script))
		}
	}
}

func objectsOf(script []workload.Step) []int {
	var objs []int
	for _, step := range script {
		objs = append(objs, step.Objs...)
	}
	slices.Sort(objs)
	return slices.Compact(objs)
}
