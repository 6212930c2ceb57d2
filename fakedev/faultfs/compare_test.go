package faultfs_test

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/powercut/powercut/fakedev/faultfs"
)

func TestDifferencesAreThoseOfTheTrees(t *testing.T) {
	for seed := range uint64(30) {
		f := faultfs.New(faultfs.WithProfile(profiles[seed%2]))
		c := client{fsys: f, rng: rand.New(rand.NewPCG(seed, 4)), synced: func(fs.FileInfo) {}}
		base := f.Crash()
		for round := range uint64(8) {
			for range 30 {
				c.step()
			}
			next := f.CrashWith(faultfs.CrashConfig{UnsyncedPercent: 70, Seed: round, Sectors: true})
			was, is, want, got := tree(t, base), tree(t, next), map[string]bool{}, map[string]bool{}
			for _, pair := range [][2]files{{was, is}, {is, was}} {
				for name, data := range pair[0] {
					if other, ok := pair[1][name]; !ok || other != data {
						want[strings.TrimSuffix(name, "/")] = true
					}
				}
			}
			next.Differences(base, func(d *faultfs.Difference) {
				if d.Was.Exists != d.Is.Exists || d.Was.Mode.Type() != d.Is.Mode.Type() || d.Was.Size != d.Is.Size || d.Was.Digest != d.Is.Digest {
					got[d.Name] = true
				}
			})
			if !maps.Equal(got, want) {
				t.Fatalf("seed %d, round %d: got %v, want %v", seed, round, got, want)
			}
			base = next
		}
	}
}

func TestASummaryFollowsWritesAndIgnoresHoles(t *testing.T) {
	f := play(t, faultfs.New(), "write f x; truncate f 9000; write g x"+strings.Repeat("\x00", 8999))
	before := maps.Collect(f.Summaries("."))
	after := maps.Collect(play(t, f, "write f y 0").Summaries("."))
	if before["f"].Digest != before["g"].Digest || after["f"].Digest == before["f"].Digest || before["f"].Head(1) != "x" {
		t.Errorf("before: %+v\nafter: %+v", before, after)
	}
}
