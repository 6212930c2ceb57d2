package checker

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/checker/internal/oracle"
	"github.com/powercut/powercut/histories"
)

// A guard is a condition that keeps one of the search's shortcuts from changing a verdict.
// cmd/internal/mutants disables each in turn, and expects a test here to fail.

// everyTightLimit returns limits under which a tiny history meets every cut, merge and
// pass that a long one does.
func everyTightLimit() []limits {
	all := []limits{defaultLimits}
	for _, choices := range [][]func(*limits){
		{func(l *limits) { l.WindowOps = 1 }, func(l *limits) { l.WindowOps = 2 }, func(l *limits) { l.WindowOps = 4 }},
		{func(l *limits) { l.Unmerged = 0 }, func(l *limits) { l.Unmerged = 2 }},
		{func(l *limits) { l.Refuted = 0 }},
		{func(l *limits) { l.Speculate = 0 }},
		{
			func(l *limits) { l.lookahead, l.batch = 1, 1 }, func(l *limits) { l.lookahead, l.batch = 1, 5 },
			func(l *limits) { l.lookahead, l.batch = 3, 1 }, func(l *limits) { l.lookahead, l.batch = 3, 5 },
			func(l *limits) { l.lookahead, l.batch = 8, 1 }, func(l *limits) { l.lookahead, l.batch = 8, 5 },
		},
	} {
		for _, base := range all {
			for _, choose := range choices {
				l := base
				choose(&l)
				all = append(all, l)
			}
		}
	}
	return all
}

// Each history in testdata/guards is a few operations that get a wrong verdict, under some
// limits, without the guard that it is named for. The naive search gives the right one.
func TestGuards(t *testing.T) {
	paths, err := filepath.Glob("testdata/guards/*.jsonl")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".jsonl")
		t.Run(name, func(t *testing.T) {
			h := load(t, path)
			unexplained, decided := oracle.FirstUnexplained(h.header, histories.RecordSize, h.events, 1<<16)
			if !decided {
				t.Fatal("too long for the naive search")
			}
			for _, l := range everyTightLimit() {
				overrun := strings.Contains(name, "overrun") // then the search may give no answer, but no wrong one
				tries := []limits{l}
				if overrun {
					tries = append(tries, l)
					tries[0].Nodes, tries[1].States = 6, 1
				}
				for _, l := range tries {
					got := h.check(l)
					undecided := got.Verdict == Inconclusive && got.Reason != noReads
					if undecided && !overrun || !undecided && (got.Verdict == Violated) != (unexplained != 0) {
						t.Fatalf("limits %+v: the naive search stops at event %d, the checker says %s %s\n%s",
							l, unexplained, got.Verdict, got.Reason, h)
					}
				}
			}
		})
	}
}

// Every one of nine failed deletes is needed, but the search carries only eight.
func TestDroppedFailuresProveNoViolation(t *testing.T) {
	const n = 9
	s := newScript()
	s.add(histories.Event{Type: histories.Fault})
	for _, op := range []histories.Op{histories.Put, histories.Delete} {
		for range n {
			s.begin(op, 0)
		}
	}
	for id := range uint64(2 * n) {
		s.finish(id+1, "EIO")
	}
	for seq := range uint64(n) {
		s.read(0, seq+1)
		s.read(0, 0)
	}
	short := defaultLimits
	short.WindowOps = 4
	if got := s.end().check(short); got.Verdict != Inconclusive {
		t.Errorf("got %s %s", got.Verdict, got.Reason)
	}
}

// More failed puts than a window can hold, each of which is known to have acted. To carry
// them on would mean dropping some, and the stale read could no longer be proved.
func TestFailuresThatActedAreNotCarried(t *testing.T) {
	s := newScript()
	s.add(histories.Event{Type: histories.Fault})
	for range 300 {
		s.finish(s.begin(histories.Put, 0), "EIO")
		s.read(0, s.lastSeq)
	}
	s.read(0, 1)
	mustBreak(t, s.end().check(defaultLimits), explain.StaleRead)
}
