package search

import (
	"slices"
	"sort"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// Failure is the first operation on an object that no state explains.
type Failure struct {
	Op *model.Op
	// Candidates are the versions that could be current at the operation. Some that
	// no read ever shows may be missing.
	Candidates []*model.Version
	// Outage is the last outage, unless a read has been explained since. Of several
	// in a row it is the first, or a deeper one if there is one.
	Outage *model.Outage
	// OnlyPuts is set if the object never got a partial write.
	OnlyPuts bool
}

func (o *Object) fail(op *model.Op, candidates []*model.Version) {
	if o.Overrun != nil {
		o.GaveUp = true
		return
	}
	var distinct []*model.Version
	for _, v := range candidates {
		if !slices.ContainsFunc(distinct, func(d *model.Version) bool {
			return d.Change == v.Change && slices.Equal(d.Data, v.Data)
		}) {
			distinct = append(distinct, v)
		}
	}
	o.Failure = &Failure{Op: op, Candidates: distinct, Outage: o.promises.unverified, OnlyPuts: !o.lookahead.writes}
}

func currentVersions(states []node) []*model.Version {
	versions := make([]*model.Version, len(states))
	for i := range states {
		versions[i] = states[i].Current()
	}
	return versions
}

// diagnose finds the first completion at which a window that has no legal order
// stops having one.
func (o *Object) diagnose(ops []*model.Op, cut model.Position) {
	due := slices.DeleteFunc(slices.Clone(ops), func(op *model.Op) bool { return op.Deadline() >= cut })
	sort.SliceStable(due, func(i, j int) bool { return due[i].End < due[j].End })
	upTo := func(op, observer *model.Op) []node {
		return o.newWindow(ops, op.End+1, observer).explore(o.states)
	}
	first := sort.Search(len(due)-1, func(i int) bool { return len(upTo(due[i], nil)) == 0 })
	culprit := due[first]
	for _, op := range due[:first] {
		if op.End < culprit.Call || op.Kind != histories.Read {
			o.promises.count(op, &o.Counts)
		}
	}
	var candidates []*model.Version
	for _, n := range upTo(culprit, culprit) {
		candidates = append(candidates, n.observed)
	}
	o.fail(culprit, candidates)
}
