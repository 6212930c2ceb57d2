package shrink

import (
	"slices"

	"github.com/powercut/powercut/recorder/internal/job"
	"github.com/powercut/powercut/recorder/internal/workload"
)

// without returns the best script less some steps. Their waits go to the step
// after them, which so finds the earlier operations as far along as it did.
func (s *shrinker) without(gone func(int, *workload.Step) bool) []workload.Step {
	script := make([]workload.Step, 0, len(s.script()))
	waits := 0
	for i, step := range s.script() {
		if waits += step.Waits; !gone(i, &step) {
			if !step.Early {
				step.Waits = s.bounded(waits)
			}
			script, waits = append(script, step), 0
		}
	}
	return script
}

func (s *shrinker) bounded(waits int) int { return max(0, min(waits, s.Spec.Workload.Steps)) }

// shake returns a spec with other dice and waits in some of its steps.
func (s *shrinker) shake(spec job.Spec) job.Spec {
	spec.Script = slices.Clone(spec.Script)
	all := s.rng.IntN(4) == 0
	for i := range spec.Script {
		step := &spec.Script[i]
		if !all && !step.Action.IsOutage() && s.rng.IntN(len(spec.Script)) != 0 {
			continue
		}
		step.Dice = s.rng.Uint32()
		switch s.rng.IntN(4) {
		case 0:
			step.Waits = s.bounded(step.Waits + s.rng.IntN(5) - 2)
		case 1:
			step.Waits = s.bounded(s.rng.IntN(1 << s.rng.IntN(6)))
		}
	}
	return spec
}

// mutate returns the best spec with a random edit, most often one that shortens it.
func (s *shrinker) mutate() job.Spec {
	n := len(s.script())
	a, b := s.rng.IntN(n), s.rng.IntN(n)
	var spec job.Spec
	switch s.rng.IntN(8) {
	case 0, 1, 2:
		spec = s.with(s.without(func(i int, _ *workload.Step) bool { return i == a }))
	case 3:
		spec = s.with(s.without(func(i int, _ *workload.Step) bool { return i == a || i == b }))
	case 4:
		length := 2 + s.rng.IntN(1+n/4)
		spec = s.with(s.without(func(i int, _ *workload.Step) bool { return i >= a && i < a+length }))
	case 5:
		spec = s.cramp(s.best.spec)
	default:
		spec = s.with(slices.Clone(s.script()))
		s.alter(&spec.Script[a], &spec.Script[b])
	}
	return s.shake(spec)
}

// cramp asks a block store for less room or patience, so that fewer operations
// get it to reuse space or to compact.
func (s *shrinker) cramp(spec job.Spec) job.Spec {
	if spec.Workload.ObjectSize == 0 {
		return spec
	}
	switch w := &spec.Workload; s.rng.IntN(3) {
	case 0:
		w.CompactAfter = 1
	case 1:
		w.LogSize = w.ObjectSize
	default:
		w.SpareBlocks = 1
	}
	return spec
}

// alter changes one step, taking after another, so that the failure may come to
// depend on fewer of the rest.
func (s *shrinker) alter(step, other *workload.Step) {
	switch {
	case step.Action == workload.Crash:
		step.Cut.Survival = []int{0, 50, 90}[s.rng.IntN(3)]
	case step.Action == workload.Write && other.Action == workload.Write && s.rng.IntN(2) == 0:
		step.Offset, step.Length = other.Offset, other.Length
	case len(step.Objs) > 0 && len(other.Objs) > 0:
		step.Objs = other.Objs[:1]
	}
}
