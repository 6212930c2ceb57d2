package search

import (
	"encoding/binary"

	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// view sees states as the rest of the history does: it hides the versions that
// can never matter again, and gives one key to states that nothing can tell apart.
type view struct {
	rules   *model.Rules
	sight   *sight
	scratch *scratch

	start model.Position // no read that completed before this is still to be judged
	// rollback is where the next rollback begins. Marks can move early up to there.
	rollback model.Position
	// revival is the first position at which a buried version can be current again.
	revival model.Position
	// lowestLimit is the lowest Limit of a pending change.
	lowestLimit uint64
}

// scratch is memory that one search at a time uses, and the next one reuses.
type scratch struct {
	states   []node
	key      []byte
	seen     map[string]struct{}
	contents map[string]uint64         // numbers the distinct contents
	numbers  map[*model.Version]uint64 // the number of each version's content
}

// emptied returns an empty map, which is m unless m has grown costly to clear.
func emptied[K comparable, V any](m map[K]V) map[K]V {
	if m == nil || len(m) > 2048 {
		return map[K]V{}
	}
	clear(m)
	return m
}

// newView returns the view from start on, with the given operations pending. The
// fates of the changes must be up to date. It ends the use of any earlier view.
func (o *Object) newView(pending []*model.Op, start model.Position) *view {
	v := &view{
		rules: o.env.Rules, sight: &o.sight, scratch: &o.env.scratch,
		start: start, rollback: o.nextRollback(pending), lowestLimit: model.Never,
	}
	v.revival = min(v.rollback, o.env.Horizon, model.Never-1)
	if len(o.breaks) > 0 {
		v.revival = min(v.revival, o.breaks[0].Call)
	}
	for _, op := range pending {
		if op.Kind.IsChange() {
			v.lowestLimit = min(v.lowestLimit, op.Limit)
		}
	}
	s := v.scratch
	s.seen, s.contents, s.numbers = emptied(s.seen), emptied(s.contents), emptied(s.numbers)
	return v
}

// reduce settles a state and hides what cannot matter.
func (v *view) reduce(s model.State) model.State {
	settled := max(v.rollback, s.Now)
	return v.rules.Settle(s, settled).Without(func(version, above *model.Version) bool {
		return !neededAfter(version.Change, v.revival) && !movesMarkAfter(version.Change, settled) &&
			(!version.Deleted() || above.Deleted()) &&
			(!awaitsSync(version) || above.Acknowledged())
	})
}

// movesMarkAfter reports whether the change is known to move a mark at t or later.
func movesMarkAfter(change *model.Op, t model.Position) bool {
	if change.Outcome != model.Done {
		return false
	}
	synced := change.SyncedAt()
	return change.End >= t || synced != model.Never && synced >= t
}

// awaitsSync reports whether a sync beyond the horizon would cover the version.
func awaitsSync(v *model.Version) bool {
	return !v.Idle && v.Change.CoveredBy != nil && v.Change.CoveredBy.Awaited
}

// visit reports whether a reduced state is the first of its kind in this view.
func (v *view) visit(n *node) bool {
	key := v.appendKey(v.scratch.key[:0], n)
	v.scratch.key = key
	if _, ok := v.scratch.seen[string(key)]; ok {
		return false
	}
	v.scratch.seen[string(key)] = struct{}{}
	return true
}

// merge reduces states in place, and keeps one of each kind.
func (v *view) merge(states []node) []node {
	distinct := states[:0]
	for _, n := range states {
		if n.State = v.reduce(n.State); v.visit(&n) {
			distinct = append(distinct, n)
		}
	}
	clear(states[len(distinct):])
	return distinct
}

func flags(bits ...bool) (b byte) {
	for _, bit := range bits {
		b <<= 1
		if bit {
			b |= 1
		}
	}
	return b
}

func (v *view) appendKey(key []byte, n *node) []byte {
	settled := max(v.rollback, n.Now)
	for _, word := range n.done {
		key = binary.AppendUvarint(key, word)
	}
	for _, number := range [...]uint64{uint64(n.Synced), uint64(n.Acked), uint64(n.Recovered), settled - v.rollback} {
		key = binary.AppendUvarint(key, number)
	}
	key = append(key, flags(n.doomed, n.spied != nil))
	if n.spied != nil {
		key = binary.AppendUvarint(key, n.spied.Change.Seq)
		key = binary.AppendUvarint(key, v.contentNumber(n.spied))
	}
	for i, version := range n.Chain {
		change, current := version.Change, i == len(n.Chain)-1
		known := neededAfter(change, v.revival) || current && neededAfter(change, v.start) ||
			movesMarkAfter(change, settled)
		overlaid := change.Kind == histories.Write
		limiting := (current || change.Fate.Named) && version.Highest > v.lowestLimit
		key = append(key, flags(known, overlaid, limiting, version.Absent(), version.Idle, awaitsSync(version)))
		if known {
			key = binary.AppendUvarint(key, change.Seq)
		}
		if overlaid {
			key = binary.AppendUvarint(key, v.contentNumber(version))
		}
		if limiting {
			key = binary.AppendUvarint(key, version.Highest)
		}
	}
	return key
}

// contentNumber numbers a version's content. Bytes that no read is going to
// return count as the same, whoever wrote them.
func (v *view) contentNumber(version *model.Version) uint64 {
	s := v.scratch
	if number, ok := s.numbers[version]; ok {
		return number
	}
	var buffer [256]byte
	key := buffer[:0]
	author := func(e model.Extent) uint64 {
		if e.Seq == 0 || e.Version != 0 || v.sight.shows(e.Seq) {
			return e.Seq
		}
		return model.Never
	}
	for i, e := range version.Data {
		if seq := author(e); seq != model.Never || i+1 == len(version.Data) || author(version.Data[i+1]) != seq {
			key = binary.AppendUvarint(binary.AppendUvarint(key, e.End), seq+1)
		}
	}
	number, ok := s.contents[string(key)]
	if !ok {
		number = uint64(len(s.contents))
		s.contents[string(key)] = number
	}
	s.numbers[version] = number
	return number
}
