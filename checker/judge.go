package checker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/powercut/powercut/checker/internal/command"
	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/checker/internal/search"
	"github.com/powercut/powercut/histories"
)

// limits bounds the checker's memory and work.
type limits struct {
	search.Limits
	lookahead Position // events that are read past an operation before it is judged
	batch     Position // events between two rounds of judging
	backlog   int      // operations that may wait behind one that stays in flight
}

var defaultLimits = limits{Limits: search.DefaultLimits, lookahead: 1 << 16, batch: 1 << 12, backlog: 1 << 19}

// judge is one pass over a history: the front end, and the model that it feeds.
type judge struct {
	frontEnd
	perObject objectModel
	opts      Options
	command   *command.Judge // takes the place of both in a command's history
}

func newJudge(opts Options, limits limits) *judge {
	j := &judge{opts: opts}
	j.frontEnd = frontEnd{model: &j.perObject, limits: limits, timeline: newTimeline()}
	j.perObject = objectModel{front: &j.frontEnd, objects: map[uint64]*object{}}
	return j
}

func (j *judge) begin(header histories.Header) {
	j.header, j.rules = header, model.NewRules(header, j.opts.Floors)
	j.perObject.env = search.Env{Rules: j.rules, Limits: j.limits.Limits}
}

// read judges all of src. An error means that the history is unreadable.
func (j *judge) read(src histories.Source) error {
	j.begin(src.Header())
	var malformed error
	err := histories.Each(src, func(_ Position, e *histories.Event) bool {
		malformed = j.next(e)
		return malformed == nil
	})
	if err = cmp.Or(err, malformed); err == nil {
		j.finish()
	}
	return err
}

// secondPass judges again the objects whose search looked too little ahead.
// One pass gathers the references that came too late, and the next knows them in time.
func (j *judge) secondPass(read reader) {
	hints := map[uint64]*search.References{}
	for obj, o := range j.perObject.objects {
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
		again.perObject.prepare = func(o *object) {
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
		if o := again.perObject.objects[obj]; o != nil {
			j.perObject.objects[obj], o.reported = o, false
			j.perObject.reportFailure(o)
		}
	}
}

// undecided returns why the first object without a verdict has none, or "".
func (j *judge) undecided() string {
	var first *object
	for _, o := range j.perObject.objects {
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
	if j.command != nil && err == nil {
		return j.commandResult()
	}
	r := Result{Verdict: Inconclusive, Header: j.header, Stats: newStats(&j.counts)}
	r.Stats.FailedSyncs = j.failedSyncs
	reads := j.counts.Of(histories.Query)
	for _, o := range j.perObject.objects {
		r.Stats.Add(Stats{Reads: o.Reads, ReadBytes: o.ReadBytes, Survivals: o.Survivals, PowerSurvivals: o.PowerSurvivals, Windows: o.Windows})
	}
	switch undecided := j.undecided(); {
	case err != nil:
		r.Verdict, r.Reason, r.Stats = Unreadable, histories.Printable(err.Error()), Stats{}
	case len(j.proven()) > 0:
		r.Verdict, r.Violations = Violated, j.proven()
		naming := j.header.Origin().Naming
		for i, v := range r.Violations {
			if naming != 0 && v.Obj != nil && *v.Obj < histories.MaxObjects {
				r.Violations[i].Explanation.Key = naming.Keys(int(*v.Obj) + 1)[*v.Obj]
			}
		}
	case len(j.violations) > 0:
		r.Reason = fmt.Sprintf("the simulated device cannot model %s (event %d), so this failure at event %d may not be the store's: %s",
			j.unmodelled.Text, j.unmodelled.Position, j.violations[0].Position, j.violations[0].Cause)
	case undecided != "":
		r.Reason = undecided
	case !j.ended && j.excusedAt == j.at && j.at > 0:
		r.Reason = "the store took the recorder's process down after an injected error, so what it left was never read; " +
			"to test that, run it with --exec, or else give --p-fault 0"
	case !j.ended:
		r.Reason = fmt.Sprintf("the history stops after event %d, without an end", j.at)
	case reads.OK+reads.NotFound == 0:
		r.Reason = noReads
	default:
		r.Verdict = OK
	}
	return r
}
