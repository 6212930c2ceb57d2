package search

import (
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
)

// survivors returns the number of states that an outage can leave.
func (o *Object) survivors(outage *model.Op) int {
	count := 0
	for i := range o.states {
		state := &o.states[i].State
		floor := o.env.Rules.Floor(state, outage)
		count += len(state.Chain) - floor
	}
	return count
}

// survive replaces each state by those that an outage may leave. If those are many it
// is selective, and leaves out the ones that explain no more than another.
func (o *Object) survive(outage *model.Op) {
	o.Trace.noteOps(o, o.queue[:1])
	selective := o.survivors(outage) > o.env.Limits.Unmerged
	if selective {
		o.resolveUses(nil)
	}
	next, guarded := o.env.scratch.states[:0], uint64(model.Never)
	for s := range o.states {
		state, refuted := &o.states[s].State, o.states[s].refuted
		floor := o.env.Rules.Floor(state, outage)
		guarded = min(guarded, state.Chain[o.env.Rules.Promised(state, outage.Outage)].Highest)
		absentAbove := false
		for i := len(state.Chain) - 1; i >= floor; i-- {
			v := state.Chain[i]
			absentAbove = absentAbove && !namedAbsence(state.Chain[:i+1])
			switch {
			case selective && i > floor && !v.Deleted() && !revivable(v, outage.Call):
				// A survivor that nothing later needs explains no more than the one below it.
			case absentAbove && v.Absent():
				// Of two absent versions the higher dominates: reads cannot tell them apart, and a
				// later outage that could go below the lower can do so from the higher. Only a stabilize
				// or a rollback that names one of them, or a version between them, sets them apart.
				// To keep both would double the states at each ENOENT after a power cut.
			default:
				next = append(next, node{State: state.Survive(outage, i), refuted: refuted})
				absentAbove = absentAbove || selective && v.Absent()
			}
			absentAbove = absentAbove && !usesOf(v.Change).named
			refuted = refuted || usesOf(v.Change).lastReadCall > outage.Call
		}
	}
	o.env.scratch.states = next
	o.states = append(o.states[:0], next...)
	o.promises.guarded = guarded
	o.take(1)
	o.retire(outage)
	o.tidy(outage)
}

// namedAbsence reports whether one of the absent versions that end a chain is yet to be named.
func namedAbsence(chain []*model.Version) bool {
	for _, v := range slices.Backward(chain) {
		if !v.Absent() {
			break
		} else if usesOf(v.Change).named {
			return true
		}
	}
	return false
}
