package faultfs_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/pending"
)

// enumerate lists the states that the legal choices give.
func enumerate(t *testing.T, f *faultfs.FS) []string {
	p, seen := f.Pending(false), map[string]bool{}
	for bits := range 1 << len(p.Items) {
		choice := make(pending.Choice, len(p.Items))
		for i := range choice {
			choice[i] = bits>>i&1 == 1
		}
		if crashed, _, err := p.Apply(choice); err == nil {
			seen[tree(t, crashed).String()] = true
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestRandomChoices(t *testing.T) {
	for seed := range uint64(40) {
		profile, rng := profiles[seed%2], rand.New(rand.NewPCG(seed, 2))
		o := &oracle{FS: faultfs.New(faultfs.WithProfile(profile)), t: t, syncedAt: map[int64]int{}, orphaned: map[int64]bool{}}
		c := client{fsys: o, rng: rng, synced: func(info fs.FileInfo) { o.syncedAt[number(info)] = len(o.states) - 1 }}
		o.look()
		for range 150 {
			c.step()
			o.look()
		}
		cfg := faultfs.CrashConfig{UnsyncedPercent: 50, Seed: seed, Sectors: seed%4 < 2, Spare: []int{rng.IntN(20)}}
		cached, durable, p := tree(t, o.FS), tree(t, o.Crash()), o.Pending(cfg.Sectors)

		got, losses, err := p.Apply(p.Draw(cfg))
		must(t, err)
		if want, wantLosses := o.CrashReport(cfg); !maps.Equal(tree(t, got), tree(t, want)) || !slices.Equal(losses, wantLosses) {
			t.Fatalf("seed %d: the drawn choice loses %v, and CrashReport %v", seed, losses, wantLosses)
		}
		for round := range 10 {
			choice := make(pending.Choice, len(p.Items))
			for i := range choice {
				choice[i] = rng.IntN(10) <= round
			}
			drawn := slices.Clone(choice)
			[]func(pending.Choice){p.Complete, p.Prune}[round%2](choice)
			if _, _, err := p.Apply(drawn); (err == nil) != slices.Equal(drawn, choice) {
				t.Fatalf("seed %d: %v is legal as %v, but gave %v", seed, drawn, choice, err)
			}
			crashed, losses, err := p.Apply(choice)
			must(t, err)
			if err := o.judge(observe(t, crashed), profile == faultfs.Ext4); err != nil {
				t.Fatalf("seed %d, losing %v: %v", seed, losses, err)
			}
			calls := o.Calls()
			for _, loss := range losses {
				// Bytes that have landed are lost all the same if their length has not.
				if choice[loss.Index] && loss.Kind != faultfs.Written || calls[loss.Call.Number-1] != loss.Call || !explains(loss.Call, loss.Item) {
					t.Fatalf("seed %d: %v names call %+v", seed, loss, loss.Call)
				}
			}
		}
		if !maps.Equal(tree(t, o.FS), cached) || !maps.Equal(tree(t, o.Crash()), durable) {
			t.Fatalf("seed %d: the original changed", seed)
		}
	}
}

// explains reports whether such a call can make the item.
func explains(c faultfs.Call, it faultfs.Item) bool {
	switch it.Kind {
	case faultfs.Written:
		const block = faultfs.BlockSize
		if c.Op == faultfs.OpTruncate { // the zeros in the rest of the last block
			return c.Length/block == it.Offset/block || c.Length/block == (it.Offset+it.Length-1)/block
		}
		return c.Op == faultfs.OpWrite && c.Offset/block <= (it.Offset+it.Length-1)/block && it.Offset/block <= (c.Offset+c.Length-1)/block
	case faultfs.Resized:
		return (c.Op == faultfs.OpTruncate || c.Op == faultfs.OpCreate) && c.Length == it.Length
	case faultfs.Created:
		return c.Op == faultfs.OpCreate
	case faultfs.MadeDir:
		return c.Op == faultfs.OpMkdir
	case faultfs.Linked:
		return c.Op == faultfs.OpLink
	case faultfs.Removed:
		return c.Op == faultfs.OpRemove || c.Op == faultfs.OpRename
	case faultfs.Renamed, faultfs.MovedIn, faultfs.MovedOut:
		return c.Op == faultfs.OpRename
	case faultfs.Extended, faultfs.Exchanged, faultfs.Punched, faultfs.Attributed: // never a loss, or not made here
	}
	return false
}

// Calls take a shorter path while nothing watches them, and must be counted all the same.
func TestItemsDoNotDependOnWatchers(t *testing.T) {
	for seed := range uint64(20) {
		var lists [][]faultfs.Item
		for _, f := range []*faultfs.FS{faultfs.New(), faultfs.New(faultfs.WithoutCallLog())} {
			c := client{fsys: f, rng: rand.New(rand.NewPCG(seed, 3))}
			for range 200 {
				c.step()
			}
			lists = append(lists, f.Pending(false).Items)
		}
		if len(lists[0]) == 0 || !slices.Equal(lists[0], lists[1]) {
			t.Fatalf("seed %d: watched %#v\nunwatched %#v", seed, lists[0], lists[1])
		}
	}
}

func TestItemsKnowTheirCallsAcrossCopies(t *testing.T) {
	// Each write is an open, a write and a close.
	f := play(t, faultfs.New(), "mkdir d; crash; write f abc; kill; write f x 1; rename ./f g")
	p := f.Pending(false)
	play(t, f, "sync g; syncdir .")
	var got []string
	for _, it := range p.Items {
		got = append(got, fmt.Sprintf("%v <- #%d %v", it, it.Call.Number, it.Call))
	}
	want := []string{
		"create f <- #2 create f",
		"rename f -> g <- #8 rename f -> g",
		"g: bytes 0-2 <- #3 write f: 3 bytes at 0",
		"g: bytes 1-1 <- #6 write f: 1 bytes at 1",
		"g: length set to 3 <- #3 write f: 3 bytes at 0",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	crashed, _, err := p.Apply(pending.Choice{true, false, false, false, true})
	must(t, err)
	wantFiles(t, crashed, "f=000")
}

func TestOrderIsLinear(t *testing.T) {
	for _, profile := range profiles {
		f := play(t, faultfs.New(faultfs.WithProfile(profile)), "mkdir a/d; mkdir b")
		for i := range 500 {
			play(t, f, fmt.Sprintf("write t x; rename t b/f; rename a/d d; rename d a/d; write log %s; truncate log %d",
				strings.Repeat("x", faultfs.BlockSize), (i+1)*faultfs.BlockSize-1))
		}
		if p := f.Pending(true); len(p.Order) > 4*len(p.Items) {
			t.Errorf("%v: %d dependencies among %d items", profile, len(p.Order), len(p.Items))
		}
	}
}
