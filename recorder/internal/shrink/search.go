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
	s.foldObjects()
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
	for action := workload.Wait; action <= workload.Pause; action++ {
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

// foldObjects tries a run of many objects on half as many, again and again. Most of such a
// run is reading them back, and its steps are too far apart for an edit to bring them together.
func (s *shrinker) foldObjects() {
	const few = 16
	for folded := true; folded && s.best.spec.Workload.Objects > few; {
		s.renumber()
		spec := s.with(slices.Clone(s.script()))
		half := (spec.Workload.Objects + 1) / 2
		spec.Workload.Objects = half
		for i := range spec.Script {
			objs := slices.Clone(spec.Script[i].Objs)
			for j := range objs {
				objs[j] %= half
			}
			slices.Sort(objs)
			spec.Script[i].Objs = slices.Compact(objs)
		}
		if folded = s.insist(spec); folded {
			s.dropChunks()
		}
	}
}

// insist gives an edit that is worth much many tries.
func (s *shrinker) insist(spec job.Spec) bool {
	for range s.attempts(20, 2) {
		if s.tryShaken(spec) {
			return true
		}
	}
	return false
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
	// But a run that is still long gets some edits for each of its steps.
	for since, edits := work(), 0; len(s.script()) > 1 && !s.spent(); edits++ {
		before := len(s.script())
		if work()-since >= patience && edits >= before*s.attempts(20, 2) {
			return
		}
		if s.try(s.mutate()) && len(s.script()) < before {
			since, edits = work(), 0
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
	s.insist(spec)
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
