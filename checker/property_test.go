package checker

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/checker/internal/oracle"
	"github.com/powercut/powercut/histories"
)

var (
	firstSeed = flag.Uint64("first-seed", 0, "the first seed of the random tests")
	seeds     = flag.Uint64("seeds", 4000, "how many small histories to hold against the naive search")
	maxWorlds = flag.Int("worlds", 1000, "how many worlds the naive search may hold before it passes over a history")
	hardOps   = flag.Int("hard-ops", 3000, "the operations in each hard workload")
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomWorkload draws a store's promises and a mix of everything that the model covers.
func randomWorkload(r *rand.Rand) oracle.Workload {
	floor := func() histories.Mark { return pick(r, 0, 0, 0, histories.Durable, histories.Synced, histories.Acked) }
	w := oracle.Workload{
		Promise: histories.Header{
			Commit: pick(r, histories.CommitImmediate, histories.CommitSync, histories.CommitSync),
			Writes: pick(r, histories.Instant, histories.TwoPhase), ObjectSize: 96,
			Floors: histories.Floors{Power: floor(), Kill: floor(), Restart: floor()},
		},
		Granule: 32, Ops: 6 + r.IntN(14), Objects: pick(r, 1, 1, 1, 2, 3), InFlight: 1 + r.IntN(5), PerObject: 5,
		Versioned: pick(r, 0, 0, 1, 1, 0.5), SyncFlag: pick(r, 0, 0.3), PartialRead: pick(r, 0, 0, 0.5),
		Outage: pick(r, 0.05, 0.2, 0.4), Fault: pick(r, 0, 0, 0.3), Refusal: pick(r, 0, 0.1), Failure: pick(r, 0.2, 0.6),
	}
	changes := pick(r, [2]int{0, 6}, [2]int{0, 6}, [2]int{6, 0}, [2]int{6, 0}, [2]int{3, 3})
	w.Weights = [...]int{
		histories.Write: changes[0], histories.Put: changes[1], histories.Delete: pick(r, 0, 1, 4),
		histories.Read: pick(r, 2, 6), histories.Sync: pick(r, 0, 1, 3),
		histories.Stabilize: pick(r, 0, 0, 2), histories.Rollback: pick(r, 0, 0, 2),
	}
	return w
}

// tightLimits draws limits under which a tiny history meets every cut, merge and
// pass that a long one does.
func tightLimits(r *rand.Rand) limits {
	l := defaultLimits
	l.WindowOps, l.Unmerged, l.Refuted = pick(r, 1, 2, 4, 64), pick(r, 0, 0, 2), pick(r, 0, 16)
	l.Speculate = pick(r, 0, 16, l.Speculate)
	l.lookahead, l.batch = pick[Position](r, 1, 3, 8, 1000), pick[Position](r, 1, 5)
	return l
}

// Long unsynced chains of equal values, which one outage after another cuts back.
func TestDuplicatesAgreeWithNaiveSearch(t *testing.T) {
	skipped := 0
	for seed := range *seeds / 4 {
		r := rand.New(rand.NewPCG(seed, 0))
		w := keyWorkload(12+r.IntN(14), 1)
		if r.IntN(3) == 0 { // the orders of racing changes soon become too many
			w = keyWorkload(8+r.IntN(4), 2)
		}
		w.Weights = [...]int{histories.Put: 6, histories.Delete: pick(r, 1, 4), histories.Read: 3, histories.Sync: pick(r, 0, 0, 1), histories.Rollback: 0}
		w.OddLength, w.Outage, w.Lie = 1, pick(r, 0.1, 0.3), pick(r, 0, 0, 0.05)
		w.OddLengths = pick(r, []uint64{0}, []uint64{0, 0, 0, 1, 9})
		h := collect(t, oracle.NewStore(seed, w))
		want, ok := oracle.FirstUnexplained(h.header, w.Granule, h.events, 3**maxWorlds)
		if !ok {
			skipped++
			continue
		}
		limits := tightLimits(r)
		if got := h.check(limits); (got.Verdict == Violated) != (want != 0) || got.Verdict == Inconclusive && got.Reason != noReads {
			t.Fatalf("seed %d, limits %+v: the naive search stops at event %d, the checker says %s %s\n%s", seed, limits, want, got.Verdict, got.Reason, h)
		}
	}
	mustSkipFew(t, skipped, int(*seeds/4))
}

// maxSkippedPercent bounds the histories that are too much for the naive search.
const maxSkippedPercent = 5

func mustSkipFew(t *testing.T, skipped, total int) {
	t.Helper()
	t.Logf("the naive search gave up on %d of %d histories", skipped, total)
	if skipped > 1+total*maxSkippedPercent/100 {
		t.Errorf("that is more than %d%%: raise -worlds", maxSkippedPercent)
	}
}

func TestOutagesMayGoBackThroughEveryDuplicate(t *testing.T) {
	const duplicates = 4
	s := newScript()
	for range duplicates {
		s.do(histories.Delete, 0)
		s.do(histories.Put, 0)
		s.events[len(s.events)-2].Length = 0
	}
	descend := func() {
		s.outage(histories.Power, "")
		s.read(0, 0)
		s.outage(histories.Power, "")
		s.finish(s.begin(histories.Read, 0), histories.OK)
	}
	for range duplicates - 1 {
		descend()
	}
	limits := defaultLimits
	limits.Unmerged = 0
	mustBeOK(t, history{s.header, append(slices.Clone(s.events), histories.Event{Type: histories.End})}.check(limits))
	descend()
	mustBreak(t, s.end().check(limits), explain.LostWrite)
}

// Thousands of racing puts that are never synced, many of them empty, keep few states.
func TestManyDuplicatesStayWithinTheBudget(t *testing.T) {
	w := keyWorkload(6000, 4)
	w.Weights = [...]int{histories.Put: 16, histories.Delete: 2, histories.Read: 8, histories.Rollback: 0}
	w.OddLength, w.OddLengths, w.Outage = 0.1, []uint64{0}, 0.001
	limits := defaultLimits
	limits.States = 512
	for seed := range uint64(8) {
		mustBeOK(t, collect(t, oracle.NewStore(seed, w)).check(limits))
	}
}

func keyWorkload(ops, inFlight int) oracle.Workload {
	return oracle.Workload{
		Promise: histories.Header{Commit: histories.CommitSync, Writes: histories.Instant, ObjectSize: 96},
		Granule: 32, Ops: ops, Objects: 1, InFlight: inFlight, PerObject: inFlight,
	}
}

// Many outages, and few syncs that succeed, after syncs of the device that fail. The store
// loses what it may, and the history is then held to other floors and other faults.
func TestFailedSyncsAgreeWithNaiveSearch(t *testing.T) {
	var skipped, excused, illegal int
	for seed := range *seeds / 2 {
		r := rand.New(rand.NewPCG(*firstSeed+seed, 0))
		w := randomWorkload(r)
		w.Promise.Floors.Kill = pick(r, w.Promise.Floors.Kill, histories.Acked)
		w.Fault, w.FailedSync, w.Failure, w.Outage = pick(r, 0.1, 0.3), 1, pick(r, 0, 0.3), pick(r, 0.3, 0.5)
		w.Weights[histories.Read], w.Lie = 6, pick(r, 0, 0, 0.1)
		honest := collect(t, oracle.NewStore(*firstSeed+seed, w))
		killed, untyped := history{honest.header, slices.Clone(honest.events)}, history{honest.header, slices.Clone(honest.events)}
		for i, e := range honest.events {
			if untyped.events[i].Failed = nil; e.Kind == histories.Power && r.IntN(4) > 0 {
				killed.events[i].Kind = pick(r, histories.Kill, histories.Restart)
			}
		}
		var legal [3]bool
		for i, h := range []history{honest, killed, untyped} {
			want, decided := oracle.FirstUnexplained(h.header, w.Granule, h.events, *maxWorlds)
			if legal[i] = want == 0; !decided {
				skipped++
				continue
			} else if i == 0 && w.Lie == 0 && want != 0 {
				t.Fatalf("seed %d: the naive search rejects event %d of an honest store\n%s", *firstSeed+seed, want, h)
			}
			for _, limits := range []limits{defaultLimits, tightLimits(r)} {
				if got := h.check(limits); (got.Verdict == Violated) == legal[i] || got.Verdict == Inconclusive && got.Reason != noReads {
					t.Fatalf("seed %d, limits %+v: the naive search stops at event %d, the checker says %s %s\n%s",
						*firstSeed+seed, limits, want, got.Verdict, got.Reason, h)
				}
			}
		}
		if legal[0] && !legal[2] {
			excused++
		}
		if !legal[1] {
			illegal++
		}
	}
	mustSkipFew(t, skipped, 3*int(*seeds/2))
	t.Logf("%d histories are legal only for a failed sync, and %d illegal in spite of one", excused, illegal)
	if total := int(*seeds / 2); total > 1000 && min(excused, illegal) < total/100 {
		t.Error("that is too few to prove much")
	}
}

func TestAgreesWithNaiveSearch(t *testing.T) {
	var legal, illegal, skipped, blamedElsewhere int
	// Of two reads that contradict each other, the checker blames the later one only
	// if it has a spare state to get that far.
	generous := defaultLimits
	generous.Refuted = generous.States
	all := []uint64{
		2025963, // a late read refutes the one state that gets past an earlier rollback
		4053267, // only a write without a version number, on top, explains a read without one
	}
	for seed := range *seeds {
		all = append(all, *firstSeed+seed)
	}
	for _, seed := range all {
		r := rand.New(rand.NewPCG(seed, 0))
		w := randomWorkload(r)
		w.Lie = pick(r, 0, 0.1, 0.25, 0.4)
		if w.Weights[histories.Write] == 0 && seed%2 == 0 {
			w.OddLength, w.OddLengths = 0.8, []uint64{0, 0, 1, 1, 1, 2, 9, 20, 33, 45}
		}
		h := collect(t, oracle.NewStore(seed, w))
		want, decided := oracle.FirstUnexplained(h.header, w.Granule, h.events, *maxWorlds)
		if !decided {
			skipped++
			continue
		} else if want == 0 {
			legal++
		} else if illegal++; w.Lie == 0 {
			t.Fatalf("seed %d: the naive search rejects event %d of an honest store\n%s", seed, want, h)
		}
		for i, limits := range []limits{generous, defaultLimits, tightLimits(r), tightLimits(r)} {
			got := h.check(limits)
			passed := got.Verdict == OK || got.Verdict == Inconclusive && got.Reason == noReads
			if passed != (want == 0) || !passed && got.Verdict != Violated {
				t.Fatalf("seed %d, limits %+v: the naive search stops at event %d, the checker says %s %s %+v\n%s",
					seed, limits, want, got.Verdict, got.Reason, got.Violations, h)
			}
			if i > 0 || passed || got.Violations[0].Position == want {
				continue
			}
			// If a read sees a change overtake a versioned one that is acknowledged later,
			// the checker blames the read, and the naive search the acknowledgement. Among
			// unordered writes it may blame the first of two reads that contradict each other.
			onlyPlainPuts := w.Versioned == 0 && w.Weights[histories.Write] == 0
			if blamedElsewhere++; onlyPlainPuts || got.Violations[0].Position > want {
				t.Fatalf("seed %d: blames event %d, want %d\n%s", seed, got.Violations[0].Position, want, h)
			}
		}
	}
	mustSkipFew(t, skipped, len(all))
	t.Logf("%d legal, %d illegal, of which %d are blamed on an earlier read", legal, illegal, blamedElsewhere)
	if total := int(*seeds); total > 1000 && min(legal, illegal) < total/10 {
		t.Errorf("%d legal and %d illegal histories: too lopsided to prove much", legal, illegal)
	}
}
