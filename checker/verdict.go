package checker

import (
	"cmp"
	"fmt"
	"maps"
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

// report keeps a violation if it is among the first. Only then is it explained.
func (j *judge) report(at Position, explain func() *finding) {
	i, _ := slices.BinarySearchFunc(j.findings, at+1, func(f *finding, at Position) int { return cmp.Compare(f.Position, at) })
	if i < MaxViolations {
		j.findings = slices.Insert(j.findings, i, explain())
		j.findings = j.findings[:min(len(j.findings), MaxViolations)]
	}
}

// takeUp reports an object's failure, if it has one that is certain.
func (j *judge) takeUp(o *object) {
	if o.Failure != nil && !o.reported && !o.NeedsSecondPass() {
		o.reported = true
		j.report(o.Failure.Op.End, func() *finding { return j.explainFailure(o) })
	}
}

// secondPass judges again the objects whose search looked too little ahead.
// One pass gathers the references that came too late, and the next knows them in time.
func (j *judge) secondPass(read reader) {
	hints := map[uint64]*search.References{}
	for obj, o := range j.objects {
		if o.NeedsSecondPass() {
			hints[obj] = search.NewReferences()
		}
	}
	if len(hints) == 0 {
		return
	}
	var again *judge
	for _, use := range []func(*search.Object, *search.References){(*search.Object).CollectLate, (*search.Object).UseLate} {
		again = newJudge(j.opts, j.limits)
		again.prepare = func(o *object) {
			if hint := hints[o.id]; hint != nil {
				use(&o.Object, hint)
			} else {
				o.Abandon()
			}
		}
		if err := read(again.read); err != nil || again.at != j.at {
			return // a pipe, or a file that is still being written: the objects stay undecided
		}
	}
	for _, obj := range slices.Sorted(maps.Keys(hints)) {
		if o := again.objects[obj]; o != nil {
			j.objects[obj], o.reported = o, false
			j.takeUp(o)
		}
	}
}

// doubt returns why the first object without an answer has none, or "".
func (j *judge) doubt() string {
	var first *object
	for _, o := range j.objects {
		if (o.GaveUp || o.NeedsSecondPass()) && (first == nil || o.id < first.id) {
			first = o
		}
	}
	switch {
	case first == nil:
		return ""
	case first.NeedsSecondPass():
		return fmt.Sprintf("the search had to guess on object %d, and cannot read the history again to make sure: check it from a file", first.id)
	}
	return fmt.Sprintf("the search ran out of budget on object %d, in the window of events %d to %d",
		first.id, first.Overrun.From, first.Overrun.To)
}

const noReads = "no read was answered, so nothing was verified"

// result sums up a pass that ended with err.
func (j *judge) result(err error) Result {
	r := Result{Verdict: Inconclusive, Header: j.header, Stats: j.stats}
	r.Stats.Events = j.at
	for _, o := range j.objects {
		r.Stats.Add(Stats{Reads: o.Reads, ReadBytes: o.ReadBytes, Survivals: o.Survivals, PowerSurvivals: o.PowerSurvivals, Windows: o.Windows})
	}
	switch doubt := j.doubt(); {
	case err != nil:
		r.Verdict, r.Reason, r.Stats = Unreadable, histories.Printable(err.Error()), Stats{}
	case len(j.findings) > 0:
		r.Verdict = Violated
		naming := j.header.Origin().Naming
		for _, f := range j.findings {
			if naming != 0 && f.Obj != nil && *f.Obj < histories.MaxObjects {
				f.Explanation.Key = naming.Keys(int(*f.Obj) + 1)[*f.Obj]
			}
			r.Violations = append(r.Violations, f.Violation)
		}
	case doubt != "":
		r.Reason = doubt
	case !j.ended && j.excusedAt == j.at && j.at > 0:
		r.Reason = "the store took the recorder's process down after an injected error, so what it left was never read; " +
			"to test that, run it with --exec, or else give --p-fault 0"
	case !j.ended:
		r.Reason = fmt.Sprintf("the history stops after event %d, without an end", j.at)
	case !j.answered:
		r.Reason = noReads
	default:
		r.Verdict = OK
	}
	return r
}
