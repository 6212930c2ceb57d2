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

// survive replaces each state by those that an outage may leave.
func (o *Object) survive(outage *model.Op) {
	o.Trace.noteOps(o, o.queue[:1])
	selective := o.survivors(outage) > o.env.Limits.Unmerged
	if selective {
		o.foresee(nil)
	}
	next, guarded := o.env.scratch.states[:0], uint64(model.Never)
	var outdone outdone
	for s := range o.states {
		state, doomed := &o.states[s].State, o.states[s].doomed
		floor := o.env.Rules.Floor(state, outage)
		guarded = min(guarded, state.Chain[o.env.Rules.Promised(state, outage.Outage.Kind)].Highest)
		absentAbove, aboveDoomed := false, false
		for i := len(state.Chain) - 1; i >= floor; i-- {
			v := state.Chain[i]
			absentAbove = absentAbove && !namedAbsence(state.Chain[:i+1])
			switch {
			case selective && i > floor && !v.Deleted() && !revivable(v, outage.Call):
				// A survivor that nothing later needs explains no more than the one below it.
			case absentAbove && v.Absent():
				outdone.add(node{State: state.Survive(outage, i), doomed: aboveDoomed})
			default:
				next = append(next, node{State: state.Survive(outage, i), doomed: doomed})
				if selective && v.Absent() {
					absentAbove, aboveDoomed = true, doomed
				}
			}
			absentAbove = absentAbove && !usesOf(v.Change).Named
			doomed = doomed || usesOf(v.Change).ShownFrom > outage.Call
		}
	}
	if outdone != nil {
		next = slices.DeleteFunc(next, outdone.has)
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
		} else if usesOf(v.Change).Named {
			return true
		}
	}
	return false
}

// outdone is survivors, by their current version, that a kept one makes needless.
//
// Of two absent versions in a chain, the higher explains all that the lower does: reads
// cannot tell them apart, and a later outage that could go below the lower one can
// do so from the higher. Only a stabilize or a rollback that names one of them, or a
// version between them, sets them apart.
// To keep both would double the states at each ENOENT after a power cut.
type outdone map[*model.Version][]node

// add takes a survivor that is doomed if the one that outdoes it is.
func (d *outdone) add(n node) {
	if *d == nil {
		*d = outdone{}
	}
	(*d)[n.Current()] = append((*d)[n.Current()], n)
}

func (d outdone) has(n node) bool {
	return slices.ContainsFunc(d[n.Current()], func(twin node) bool {
		return (n.doomed || !twin.doomed) && twin.Equal(&n.State)
	})
}
