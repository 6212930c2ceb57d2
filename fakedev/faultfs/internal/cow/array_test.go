package cow

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestCopiesActAsSeparateMaps(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var arrays [4]Array[int]
	models := [4]map[int64]int{{}, {}, {}, {}}
	for step := 1; step < 20_000; step++ {
		which, i := rng.IntN(4), rng.Int64N(1<<rng.IntN(33))
		a, model := &arrays[which], models[which]
		switch other := rng.IntN(100); {
		case other < 4:
			*a = a.Borrow()
			arrays[other], models[other] = a.Borrow(), maps.Clone(model)
		case other < 10:
			a.Cut(i)
			maps.DeleteFunc(model, func(at int64, _ int) bool { return at >= i })
		case other < 20:
			got, want := map[int64]int{}, maps.Clone(model)
			maps.DeleteFunc(want, func(at int64, _ int) bool { return at < i })
			for at, item := range a.From(i) {
				if *item != 0 {
					got[at] = *item
				}
			}
			if !maps.Equal(got, want) {
				t.Fatalf("step %d: from %d got %v, want %v", step, i, got, want)
			}
		case other < 60:
			*a.Edit(i), model[i] = step, step
		default:
			if got := a.Get(i); got == nil && model[i] != 0 || got != nil && *got != model[i] {
				t.Fatalf("step %d: item %d is not %d", step, i, model[i])
			}
		}
	}
}
