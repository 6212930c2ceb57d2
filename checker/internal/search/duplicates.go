package search

import (
	"github.com/powercut/powercut/checker/internal/model"
	"github.com/powercut/powercut/histories"
)

// Puts of the same few bytes, or of none, are duplicates: no read can tell them apart, so a read of those
// bytes may need any of them. A long chain of unsynced versions can hold hundreds, and
// this file keeps the search from telling all their orders apart.

// shortValue is a set of duplicates: all of them if since is 0, or else those that follow
// that outage. Most reads can return only the latter.
type shortValue struct {
	model.ShortKey
	since model.Position
}

// shortReads sums up the reads that may return one of a set of duplicates.
type shortReads struct {
	count int
	end   model.Position // of the last
}

// shortIndex is the part of [References] that indexes such reads.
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
	u, always := usesOf(change), x[shortValue{change.ShortKey(), 0}]
	u.duplicateUntil = max(u.duplicateUntil, always.end, x[shortValue{change.ShortKey(), change.Since}].end)
	u.duplicateRevivals += always.count
}

// redundantDuplicate reports whether the versions above one, lowest first, can do all that it
// could after an outage at t.
//
// An outage that leaves the higher of two duplicates explains as much as one that leaves the
// lower, unless a later outage goes back to a version between them. Take the chain
// "empty, absent, empty, absent, empty". An ENOENT after an outage may go past the top
// duplicate, and each read of an empty value after one uses up at most one more.
func redundantDuplicate(v *model.Version, above []*model.Version, t model.Position) bool {
	u := usesOf(v.Change)
	if u.duplicateUntil <= t || u.neededUntil > t || u.named {
		return false
	}
	duplicates := 0
	for _, higher := range above {
		if higher.Absent() && !usesOf(higher.Change).named {
			continue
		}
		if c := higher.Change; c.Kind != histories.Put || c.ShortKey() != v.Change.ShortKey() || c.Version != 0 || c.Bitmap != "" || usesOf(c).named {
			break
		}
		if duplicates++; duplicates > u.duplicateRevivals {
			return true
		}
	}
	return false
}
