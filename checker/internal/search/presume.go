package search

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// presumption guesses which version a read of a part of the object found current.
// Version numbers repeat, so any number of old changes may fit such a read, and to
// keep them all apart can take the whole budget. Nearly always it is one of the
// last few that fit. A search that presumes so and fails counts as blindsided.
type presumption struct {
	recent map[label][]*model.Op // the last changes with each label, oldest first
}

const (
	recentChanges   = 32      // that are remembered for each label
	recentLabels    = 1 << 12 // that are remembered at all
	presumedChanges = 3       // that a read is put down to: acknowledged ones, and unsure ones
)

// canPresume reports whether presuming is still open to the search, and could help.
func (o *Object) canPresume() bool {
	s := &o.sight
	return !s.presuming && s.hints == nil && (len(s.ahead.labels) > 0 || s.mixed())
}

// presume makes the search presume for the rest of this step, with the given
// operations pending.
func (o *Object) presume(pending []*model.Op) {
	s := &o.sight
	s.presuming, s.blindsided = true, true
	if s.ahead.presumed == nil {
		o.indexPresumptions(pending)
	}
	o.foresee(pending)
}

func (o *Object) indexPresumptions(pending []*model.Op) {
	s := &o.sight
	ops := slices.Concat(pending, o.queue)
	for i := range o.states {
		for _, v := range o.states[i].Chain {
			ops = append(ops, v.Change)
		}
	}
	// A read is noted at its completion, a change at its invocation.
	noted := func(op *model.Op) model.Position {
		if op.Kind == histories.Read {
			return op.End
		}
		return op.Call
	}
	slices.SortStableFunc(ops, func(a, b *model.Op) int { return cmp.Compare(noted(a), noted(b)) })
	s.ahead.presumed = &presumption{recent: map[label][]*model.Op{}}
	for _, op := range slices.Compact(ops) {
		s.ahead.presumed.note(op, o.isPartial(op))
	}
}

func (p *presumption) note(op *model.Op, partial bool) {
	if op.Kind == histories.Write || op.Kind == histories.Put {
		if len(p.recent) > recentLabels {
			clear(p.recent)
		}
		l := label{op.Version, op.Bitmap}
		list := p.recent[l]
		p.recent[l] = append(list[max(len(list)+1-recentChanges, 0):], op)
	}
	if !partial {
		return
	}
	var found [model.NoEffect]int // by outcome
	for _, change := range slices.Backward(p.recent[label{op.Version, op.Bitmap}]) {
		if change.Outcome != model.NoEffect && found[change.Outcome] < presumedChanges && fitsUnseen(change, op) {
			found[change.Outcome]++
			editUses(change).PresumedUntil = op.End
		}
	}
}

// fitsUnseen reports whether a read may have found a change current without
// returning any of its bytes.
func fitsUnseen(change, read *model.Op) bool {
	from, to := read.Range()
	if change.Kind == histories.Put {
		return change.Length <= from
	}
	changeFrom, changeTo := change.Range()
	return (to <= changeFrom || changeTo <= from) && (change.Version == 0 || change.Seq > read.Data.Newest())
}
