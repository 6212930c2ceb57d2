//go:build linux

package conformance

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/pending"
)

func TestChoicesAreTheLegalOnes(t *testing.T) {
	const items = 7
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		list := pending.List[op]{Items: make([]op, items)}
		for range rng.IntN(10) {
			list.AddGiven(rng.IntN(items), rng.IntN(items), rng.IntN(items))
		}
		yielded := map[string]int{}
		for choice := range choices(list.Order, items) {
			yielded[fmt.Sprint(choice)]++
		}
		for bits := range 1 << items {
			choice, want := make(pending.Choice, items), 0
			for i := range choice {
				choice[i] = bits>>i&1 == 1
			}
			if list.Check(choice) == nil {
				want = 1
			}
			if got := yielded[fmt.Sprint(choice)]; got != want {
				t.Fatalf("under %v, %v came %d times", list.Order, choice, got)
			}
		}
	}
}

// Every part of a tree counts, and a sync counts only once it has returned.
func TestWhatIsAMismatch(t *testing.T) {
	s := sequence{
		Start: []call{{Op: create, Path: "a"}, {Op: symlink, Path: "b", To: "x"}, {Op: write, Path: "a", Length: 2, Fill: 'A'}},
		Calls: []call{{Op: writeSync, Path: "a", Length: 1, Fill: 'n'}},
	}
	const a, b = 1, 2
	for _, c := range []struct {
		name           string
		edit           func(tree) tree
		midCall, legal bool
	}{
		{"as written", func(t tree) tree { return t }, false, true},
		{"written during the call", func(t tree) tree { return t }, true, true},
		{"unwritten during the call", func(t tree) tree { t[a].data = []byte("AA"); return t }, true, true},
		{"unwritten after it", func(t tree) tree { t[a].data = []byte("AA"); return t }, false, false},
		{"longer", func(t tree) tree { t[a].data = []byte("nA\x00"); return t }, true, false},
		{"another mode", func(t tree) tree { t[a].mode++; return t }, true, false},
		{"another type", func(t tree) tree { t[b].mode = t[b].mode.Perm(); return t }, true, false},
		{"another target", func(t tree) tree { t[b].data = []byte("y"); return t }, true, false},
		{"a name less", func(t tree) tree { return t[:b] }, true, false},
		{"a name more", func(t tree) tree { return append(t, entry{path: "c"}) }, true, false},
	} {
		m := newModel(faultfs.Posix, s)
		must(m.doAll(s.Calls))
		o := outcome{calls: s.Calls, midCall: c.midCall, tree: c.edit(treeOf(m.FS))}
		sub := direct(faultfs.Posix)
		found, err := sub.explain(s, o, true)
		must(err)
		if legal := found.distance == 0; legal != c.legal {
			t.Errorf("%s: legal is %v", c.name, legal)
		} else if text := (mismatch{sub, s, o, found}).String(); !legal && !strings.Contains(text, "  * ") {
			t.Errorf("%s: no difference is marked in\n%s", c.name, text)
		}
	}
}

func TestEveryCallIsDrawn(t *testing.T) {
	var counts [len(opNames)]int
	for seed := range uint64(300) {
		for _, c := range draw(seed).Calls {
			counts[c.Op]++
		}
	}
	for o, count := range counts {
		if count < 5 && op(o) != voidSync && op(o) != evict {
			t.Errorf("%v came up %d times", op(o), count)
		}
	}
}
