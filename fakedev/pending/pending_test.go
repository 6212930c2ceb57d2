package pending_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/powercut/powercut/fakedev/pending"
)

const items = 6

func choiceOf(bits int) pending.Choice {
	c := make(pending.Choice, items)
	for i := range c {
		c[i] = bits>>i&1 == 1
	}
	return c
}

func TestADependencyCanHaveACondition(t *testing.T) {
	list := pending.List[time.Month]{Items: make([]time.Month, 3)}
	list.AddGiven(2, 1, 0)
	completed, pruned := pending.Choice{true, false, true}, pending.Choice{true, false, true}
	if list.Check(completed) == nil || list.Check(pending.Choice{false, false, true}) != nil {
		t.Error("item 2 must need item 1 just when item 0 lands")
	}
	list.Complete(completed)
	list.Prune(pruned)
	if !slices.Equal(completed, pending.Choice{true, true, true}) || !slices.Equal(pruned, pending.Choice{true, false, false}) {
		t.Errorf("completes to %v and prunes to %v", completed, pruned)
	}
}

// The orders are arbitrary, with cycles. Trying every choice gives the answers.
func TestCompleteAndPruneFindTheNearestLegalChoice(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		list := pending.List[time.Month]{Items: make([]time.Month, items)}
		for range rng.IntN(10) {
			list.Add(rng.IntN(items), rng.IntN(items))
		}
		start := rng.IntN(1 << items)
		above, below := 1<<items-1, 0
		for bits := range 1 << items {
			legal := !slices.ContainsFunc(list.Order, func(d pending.Dependency) bool { return bits>>d.Item&1 > bits>>d.Needs&1 })
			if err := list.Check(choiceOf(bits)); legal != (err == nil) {
				t.Fatalf("seed %d: %06b under %v: %v", seed, bits, list.Order, err)
			}
			if legal && bits&start == start {
				above &= bits
			}
			if legal && bits|start == start {
				below |= bits
			}
		}
		completed, pruned := choiceOf(start), choiceOf(start)
		list.Complete(completed)
		list.Prune(pruned)
		if !slices.Equal(completed, choiceOf(above)) || !slices.Equal(pruned, choiceOf(below)) {
			t.Fatalf("seed %d: %06b under %v completes to %v and prunes to %v", seed, start, list.Order, completed, pruned)
		}
		if list.Check(completed[1:]) == nil {
			t.Fatal("a short choice is legal")
		}
	}
}
