package command

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/checker/explain"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/histories/tooling/words"
)

const (
	// maxSubjects is how many findings may differ only in their subject. The rest are one
	// more, or a tool that treats a thousand files alike would have a thousand findings.
	maxSubjects = 6
	// maxWaiting bounds the failures that wait to be sorted, in units of about 200 bytes.
	maxWaiting = 1 << 17
	maxKills   = 1 << 20
	maxCuts    = 1 << 8 // of one finding
)

// failure is a state that broke a rule, or a run that did not end by itself.
type failure struct {
	at   explain.Position
	rule explain.Rule
	*explain.Crash
}

func (f failure) losses() uint64 { return uint64(len(f.Lost)) + f.MoreLost }

// simpler orders failures: the earliest run, the fewest losses, the earliest point.
func simpler(a, b failure) int {
	return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.losses(), b.losses()), cmp.Compare(a.Point, b.Point), cmp.Compare(a.at, b.at))
}

// finding is the failures of one cause.
type finding struct {
	cause    cause
	simplest failure
	states   uint64
	// cuts has, for each call whose loss is the cause, the simplest state in which that shows.
	cuts map[uint64]explain.Cut
}

// kill is a state without losses.
type kill struct {
	moment  uint64
	finding *finding // nil if it passed
}

// moment orders the points of a run, with the exit after the last call.
func moment(point uint64, finished bool) uint64 {
	if finished {
		return 2*point + 1
	}
	return 2 * point
}

// findings sorts failures by their causes. States come in any order, and the simple ones
// explain the others, so they wait until the end of their run or until they are too many.
type findings struct {
	all     []*finding
	byCause map[cause]*finding
	named   map[cause]int // how many subjects each kind of cause has

	waiting []failure
	weight  int
	kills   []kill // of the current run
}

func (fs *findings) killPassed(point uint64, finished bool) {
	fs.keepKill(kill{moment: moment(point, finished)})
}

func (fs *findings) keepKill(k kill) {
	if len(fs.kills) < maxKills {
		fs.kills = append(fs.kills, k)
	}
}

func (fs *findings) add(f failure) {
	fs.waiting = append(fs.waiting, f)
	if fs.weight += 2 + len(f.Lost) + len(f.Files) + len(f.Printed)/200; fs.weight > maxWaiting {
		fs.sort()
	}
}

func (fs *findings) endRun() {
	fs.sort()
	fs.kills = fs.kills[:0]
}

// sort gives each waiting failure to a finding.
func (fs *findings) sort() {
	slices.SortFunc(fs.waiting, simpler)
	rest := fs.waiting
	for ; len(rest) > 0 && rest[0].losses() == 0; rest = rest[1:] {
		if f := rest[0]; f.OfRun {
			fs.open(f.own()).take(f)
		} else {
			// A fault is not to blame for what a kill does without it.
			to := fs.byCause[f.withoutLoss()]
			if to == nil {
				to = fs.open(f.own())
			}
			to.take(f)
			fs.keepKill(kill{moment(f.Point, f.Finished), to})
		}
	}
	if len(rest) > 0 {
		slices.SortStableFunc(fs.kills, func(a, b kill) int { return cmp.Compare(a.moment, b.moment) })
	}
	for _, f := range rest {
		fs.explainLosses(f).take(f)
	}
	clear(fs.waiting)
	fs.waiting, fs.weight = fs.waiting[:0], 0
}

// explainLosses returns the finding of a state that has losses.
func (fs *findings) explainLosses(f failure) *finding {
	// Equal states are listed once, so the kill of this point may stand under an earlier one.
	after, _ := slices.BinarySearchFunc(fs.kills, moment(f.Point, f.Finished)+1, func(k kill, m uint64) int { return cmp.Compare(k.moment, m) })
	if after > 0 {
		if to := fs.kills[after-1].finding; to != nil && to.cause.rule == f.rule {
			return to
		}
	}
	var to *finding
	var blamed *histories.Loss
	for i := range f.Lost {
		c := f.blame(&f.Lost[i])
		switch known := cmp.Or(fs.byCause[c], fs.byCause[c.anySubject()]); {
		case known == nil:
		case to == nil:
			to, blamed = known, &f.Lost[i]
		case known != to:
			return to // either may be why it fails, so it tells nothing of when
		}
	}
	if to == nil {
		if to = fs.open(f.own()); len(f.Lost) > 0 {
			blamed = &f.Lost[0]
		}
	}
	if blamed != nil && f.Run == 1 && f.Fault == nil && to.cause.what != lostBlocks && blamed == &f.Lost[0] {
		to.noteCut(blamed.Call.Number, f)
	}
	return to
}

// open returns the finding of a cause, which it makes if there is none.
func (fs *findings) open(c cause) *finding {
	if fs.byCause[c] == nil && fs.named[c.anySubject()] >= maxSubjects {
		c = c.anySubject()
	}
	if fs.byCause[c] == nil {
		fs.byCause[c] = &finding{cause: c, cuts: map[uint64]explain.Cut{}}
		fs.all = append(fs.all, fs.byCause[c])
		fs.named[c.anySubject()]++
	}
	return fs.byCause[c]
}

func (fi *finding) take(f failure) {
	if fi.states++; fi.states == 1 || simpler(f, fi.simplest) < 0 {
		fi.simplest = f
	}
}

func (fi *finding) noteCut(lostCall uint64, f failure) {
	cut := explain.Cut{Point: f.Point, Finished: f.Finished, Losses: f.losses(), LastLost: f.Loses(f.Point)}
	old, known := fi.cuts[lostCall]
	if known && cmp.Or(cmp.Compare(cut.Losses, old.Losses), cmp.Compare(cut.Point, old.Point)) < 0 || !known && len(fi.cuts) < maxCuts {
		fi.cuts[lostCall] = cut
	}
}

// violations returns the findings in the order of their runs and points.
func (fs *findings) violations(states uint64) []explain.Violation {
	fs.endRun()
	slices.SortStableFunc(fs.all, func(a, b *finding) int {
		return cmp.Or(cmp.Compare(a.simplest.Run, b.simplest.Run), cmp.Compare(a.simplest.Point, b.simplest.Point))
	})
	violations := make([]explain.Violation, len(fs.all))
	for i, fi := range fs.all {
		f, c := fi.simplest, fi.cause
		f.States, f.AllStates = fi.states, states
		for _, cut := range fi.cuts {
			f.Cuts = append(f.Cuts, cut)
		}
		if c.what == lostData && c.subject != "" && f.own() == c {
			c.subject = histories.Pattern(f.Lost[0].Name) // it says more than a temporary name
		}
		violations[i] = explain.Violation{
			Rule: f.rule, Position: f.at, Cause: words.Line(c.String()),
			Explanation: explain.Explanation{Summary: f.Summary(f.rule), Crash: f.Crash},
		}
	}
	return violations
}
