package search

import (
	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// Puts of the same few bytes are twins: no read can tell them apart, so a read of those
// bytes may need any of them. A long chain of unsynced versions can hold hundreds, and
// this file keeps the search from telling all their orders apart.

// shortValue is a set of twins: all of them if since is 0, or else those that follow
// that outage. Most reads can return only the latter.
type shortValue struct {
	model.ShortKey
	since model.Position
}

// shortReads sums up the reads that may return one of a set of twins.
type shortReads struct {
	count int
	end   model.Position // of the last
}

// shortIndex is a [References]'s index of such reads.
type shortIndex map[shortValue]shortReads

func (x shortIndex) note(read *model.Op) {
	key := shortValue{read.Short.ShortKey, read.Since}
	x[key] = shortReads{x[key].count + 1, max(x[key].end, read.End)}
}

func (x shortIndex) forget(read *model.Op) {
	key := shortValue{read.Short.ShortKey, read.Since}
	if x[key] = (shortReads{x[key].count - 1, x[key].end}); x[key].count <= 0 {
		delete(x, key)
	}
}

func (x shortIndex) extend(change *model.Op) {
	if len(x) == 0 || change.Length >= histories.RecordSize {
		return
	}
	fate, always := usesOf(change), x[shortValue{change.ShortKey(), 0}]
	fate.TwinUntil = max(fate.TwinUntil, always.end, x[shortValue{change.ShortKey(), change.Since}].end)
	fate.TwinRevivals += always.count
}

// spareTwin reports whether the versions above one, lowest first, can do all that it
// could after an outage at t.
//
// An outage that leaves the higher of two twins explains as much as one that leaves the
// lower, unless a later outage goes back to a version between them. Take the chain
// "empty, absent, empty, absent, empty". An ENOENT after an outage may go past the top
// twin, and each read of an empty value after one uses up at most one more.
func spareTwin(v *model.Version, above []*model.Version, t model.Position) bool {
	fate := usesOf(v.Change)
	if fate.TwinUntil <= t || fate.UsedUntil > t || fate.Named {
		return false
	}
	twins := 0
	for i, higher := range above {
		if higher.Absent() && !usesOf(higher.Change).Named {
			continue
		}
		if c := higher.Change; c.Kind != histories.Put || c.ShortKey() != v.Change.ShortKey() || c.Version != 0 || c.Bitmap != "" || usesOf(c).Named {
			break
		}
		if twins++; i == 0 || twins > fate.TwinRevivals {
			return true
		}
	}
	return false
}
