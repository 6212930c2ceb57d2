package search

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// A read of a part of an object may return no byte of the version that it found current.
// Only its version number and bitmap then say which that was. Those repeat, so any number
// of old changes may fit, and to keep them all apart can take the whole budget. Nearly
// always it was one of the last few that fit, so a search that grows large speculates
// that it was. If it then fails, the second pass decides, without speculating.

// speculation sets [uses.likelyUntil] in the changes that each such read most likely found.
type speculation struct {
	recent map[label][]*model.Op // the last changes with each label, oldest first
}

const (
	recentChanges = 32      // that are remembered for each label
	recentLabels  = 1 << 12 // that are remembered at all
	likelyChanges = 3       // that count as likely for a read: so many acknowledged, so many indeterminate
)

// canSpeculate reports whether speculating is still open to the search, and could help.
func (o *Object) canSpeculate() bool {
	s := &o.lookahead
	return !s.speculating && s.hints == nil && (len(s.queued.labels) > 0 || s.mixed())
}

// speculate makes the search speculate for the rest of this step, with the given
// operations pending.
func (o *Object) speculate(pending []*model.Op) {
	s := &o.lookahead
	s.speculating, s.provisional = true, true
	if s.queued.speculation == nil {
		o.indexSpeculation(pending)
	}
	o.resolveUses(pending)
}

// indexSpeculation replays every operation at hand into a new speculation.
func (o *Object) indexSpeculation(pending []*model.Op) {
	s := &o.lookahead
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
	s.queued.speculation = &speculation{recent: map[label][]*model.Op{}}
	for _, op := range slices.Compact(ops) {
		s.queued.speculation.note(op, o.isPartial(op))
	}
}

func (p *speculation) note(op *model.Op, partial bool) {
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
		if change.Outcome != model.NoEffect && found[change.Outcome] < likelyChanges && fitsUnseen(change, op) {
			found[change.Outcome]++
			editUses(change).likelyUntil = op.End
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
