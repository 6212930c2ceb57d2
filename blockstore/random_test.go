package blockstore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/fakedev/disk"
)

// randomOp draws an operation on one of three objects that may well be refused.
// versions holds the highest number used for each.
func randomOp(rng *rand.Rand, versions *[3]uint64) Op {
	object := rng.Uint64N(3)
	first := rng.IntN(granules)
	count := 1 + rng.IntN(granules-first)
	recent := versions[object] - min(rng.Uint64N(3), versions[object])
	switch n := rng.IntN(20); {
	case n < 10:
		if n == 0 {
			first, count = 0, granules
		} else if n < 4 {
			count = 1
		}
		versions[object]++
		op := write(object, versions[object], first, strings.Repeat(string(rune('a'+rng.IntN(26))), count))
		if object == 0 || rng.IntN(4) == 0 {
			op.Kind = WriteStable
		}
		return op
	case n < 14:
		return stabilize(object, recent)
	case n < 15:
		return rollback(object, recent)
	case n < 16:
		return remove(object)
	case n < 17:
		return syncAll
	}
	return read(object, first, count)
}

// snapshot describes all that a client can see of the three objects.
func (r *rig) snapshot() string {
	r.Helper()
	return fmt.Sprint(r.view(0), ", ", r.view(1), ", ", r.view(2), ", ", r.list())
}

// roomy returns the setup with so much space that randomOp gets no EAGAIN,
// whose timing is each engine's own.
func roomy(s setup) setup {
	s.Config = s.Layout(3, 1024*Granule, 64)
	return s
}

func TestEnginesGiveTheSameAnswers(t *testing.T) {
	all := setups()
	for seed := range uint64(12) {
		i := int(seed) % (len(all) / 2)
		journal := newRig(t, roomy(all[i]), seed).open()
		heap := newRig(t, roomy(all[i+len(all)/2]), seed+100).open()
		rng := rand.New(rand.NewPCG(seed, 1))
		var versions [3]uint64
		for step := range 400 {
			op := randomOp(rng, &versions)
			answer := func(r *rig) string {
				op.Data = slices.Clone(op.Data)
				got := describe(r.do(op))
				if step%50 == 49 {
					r.must(syncAll)
					r.cutPower()
				}
				return got + ": " + r.snapshot()
			}
			if a, b := answer(journal), answer(heap); a != b {
				t.Fatalf("seed %d, step %d, kind %d:\njournal %s\nheap    %s", seed, step, op.Kind, a, b)
			}
		}
	}
}

// Each synced state must outlive an outage at any step of the background work
// that follows it, and further outages at any step of recovery.
func TestOutagesInBackgroundWorkAndRecoveryLoseNothing(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		s.Config = s.Layout(3, 0, 1)
		r := newRig(t, s, 2)
		twin := newRig(t, roomy(s), 3).open() // never loses power
		var versions [3]uint64
		for round := range 150 {
			r.interruptRecoveries()
			if got, want := r.open().snapshot(), twin.snapshot(); got != want {
				t.Fatalf("round %d:\ngot  %s\nwant %s", round, got, want)
			}
			for range 1 + r.rng.IntN(8) {
				op := randomOp(r.rng, &versions)
				if r.do(op).err == nil {
					twin.must(op)
				}
			}
			r.must(syncAll)
			r.outageAfter(r.rng.IntN(12))
		}
	})
}

func (r *rig) interruptRecoveries() {
	for r.rng.IntN(2) == 0 {
		r.startOpen()
		r.outageAfter(r.rng.IntN(20))
		if r.stopped != nil {
			r.Fatal(r.stopped)
		}
	}
}

func (r *rig) outageAfter(steps int) {
	for range steps {
		r.step()
	}
	if r.rng.IntN(3) == 0 {
		r.disk.Kill()
	} else {
		r.disk.PowerLoss(disk.Cut{SurvivalPercent: r.rng.IntN(101), Scatter: true})
	}
}

// Whatever an outage leaves of writes in flight is one of their versions, whole,
// and is what every later opening finds.
func TestAnOutageLeavesAPrefixForGood(t *testing.T) {
	legal := []string{"1 b1 aaaaa...", "2 b2 abaaa...", "3 b3 abcccc..", "4 b4 dddddddd", "5 b5 ddddddee"}
	eachSetup(t, func(t *testing.T, s setup) {
		for seed := range uint64(60) {
			r := newRig(t, s, seed).open()
			r.must(writeStable(1, 1, 0, "aaaaa"))
			r.must(syncAll)
			for _, op := range []Op{
				writeStable(1, 2, 1, "b"), writeStable(1, 3, 2, "cccc"), writeStable(1, 4, 0, "dddddddd"), writeStable(1, 5, 6, "ee"),
			} {
				r.submit(op)
			}
			r.outageAfter(int(seed) / 4)
			r.interruptRecoveries()
			found := r.open().view(1)
			if !slices.Contains(legal, found) {
				t.Fatalf("seed %d left %q", seed, found)
			}
			r.cutPower()
			r.expectView(1, found)
		}
	})
}

func TestASeedFixesTheSchedule(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		run := func() string {
			r := newRig(t, s, 4).open()
			var versions [3]uint64
			for step := range 300 {
				r.submit(randomOp(r.rng, &versions))
				if r.step(); step%60 == 59 {
					r.outageAfter(40)
					r.open()
				}
			}
			return fmt.Sprint(r.snapshot(), r.disk.Now(), r.disk.Requests(), r.store.Diagnostics())
		}
		if first, second := run(), run(); first != second {
			t.Errorf("two runs differ:\n%s\n%s", first, second)
		}
	})
}
