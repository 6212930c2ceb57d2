package checker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/powercut/powercut/checker/internal/search"
	"github.com/powercut/powercut/histories"
)

// finding is a violation, and what its story has to be about.
type finding struct {
	Violation
	call    Position // the invocation of the operation at fault
	changes []changeID
}

type changeID struct{ obj, seq uint64 }

// doubt is why a history cannot be called ok.
type doubt struct {
	at     Position
	reason string
	final  bool // no object is judged any further
}

// report keeps a violation if it is among the first. Only then is it explained.
func (j *judge) report(at Position, explain func() *finding) {
	i, _ := slices.BinarySearchFunc(j.findings, at+1, func(f *finding, at Position) int { return cmp.Compare(f.Position, at) })
	if i < MaxViolations {
		j.findings = slices.Insert(j.findings, i, explain())
		j.findings = j.findings[:min(len(j.findings), MaxViolations)]
	}
}

func (j *judge) doubt(d doubt) {
	if j.undecided == nil || d.final || !j.undecided.final && d.at < j.undecided.at {
		j.undecided = &d
	}
}

// takeUp looks at what an object's search has come to.
func (j *judge) takeUp(o *object) {
	switch {
	case o.closed:
	case o.Blindsided():
		j.doubt(doubt{at: j.at, reason: fmt.Sprintf(
			"object %d: an operation reaches back more than %d events, and the history cannot be read again",
			o.id, j.limits.lookahead)})
	case o.GaveUp:
		j.doubt(doubt{at: o.Overrun.From, reason: fmt.Sprintf(
			"the search ran out of budget on object %d, in the window of events %d to %d",
			o.id, o.Overrun.From, o.Overrun.To)})
	case o.Failure != nil:
		j.report(o.Failure.Op.End, func() *finding { return j.explainFailure(o) })
	default:
		return
	}
	o.closed = true
}

// blindsided returns an empty index for each object that needs another pass.
func (j *judge) blindsided() map[uint64]*search.Foresight {
	hints := map[uint64]*search.Foresight{}
	for obj, o := range j.objects {
		if o.Blindsided() {
			hints[obj] = search.NewForesight()
		}
	}
	return hints
}

const noReads = "no read was answered, so nothing was verified"

// result sums up a pass that ended with err.
func (j *judge) result(err error) Result {
	r := Result{Verdict: Inconclusive, Header: j.header, Stats: j.stats}
	tally := j.env.Tally
	r.Stats.Events, r.Stats.Windows = j.at, tally.Windows
	r.Stats.Reads, r.Stats.ReadBytes, r.Stats.Survivals = tally.Reads, tally.ReadBytes, tally.Survivals
	switch {
	case err != nil:
		r.Verdict, r.Reason, r.Stats = Unreadable, histories.Printable(err.Error()), Stats{}
	case len(j.findings) > 0:
		r.Verdict = Violated
		for _, f := range j.findings {
			r.Violations = append(r.Violations, f.Violation)
		}
	case j.undecided != nil:
		r.Reason = j.undecided.reason
	case !j.ended:
		r.Reason = fmt.Sprintf("the history stops after event %d, without an end", j.at)
	case !j.answered:
		r.Reason = noReads
	default:
		r.Verdict = OK
	}
	return r
}
