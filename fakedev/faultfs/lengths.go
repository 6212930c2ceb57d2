package faultfs

import (
	"cmp"
	"slices"
	"sort"
)

// length is one that a file's writes may leave on the disk. It lands apart from the bytes:
// ahead of them it shows zeros, and behind them it hides them.
type length struct {
	size       int64
	truncation int      // the last one before it, as an item, or none
	by         *version // the first write that reached it
}

// noteStop notes a length that the file can be left with, though no version ends there. If
// unsynced writes have made a file longer than the end of an fallocate(2), ext4 journals that
// end as the length. And a write that has been punched out has still made the file longer.
func (n *node) noteStop(end int64, by *version) {
	if (end <= n.size || by != nil) && len(n.stops) < keptRewrites {
		n.stops = append(slices.Clip(n.stops), length{size: end, by: by}) // copies of the filesystem share the array
	}
}

// listLengths finds the lengths of a file: where each write ended, and where each dirty block
// does. Its truncations, as items, divide them into runs that only grow.
func (c *crash) listLengths(file *dirtyFile, truncations []int) {
	base, truncation, pieces := int64(0), none, file.pieces
	if file.synced != nil {
		base = file.synced.size
	}
	for _, next := range truncations {
		end := sort.Search(len(pieces), func(i int) bool { return pieces[i].seq >= c.changes[next].seq })
		file.addLengths(pieces[:end], base, truncation)
		pieces, base, truncation = pieces[end:], c.changes[next].size, next
	}
	// The write that made the file as long as it is may have been punched out, or evicted.
	file.addLengths(pieces, base, truncation, length{size: file.size, by: &version{after: c.fs.lastSeq, number: c.fs.lastCall + 1}})
}

// addLengths adds to found the lengths of pieces that were written to a file of length base.
func (file *dirtyFile) addLengths(pieces []piece, base int64, truncation int, found ...length) {
	found = append(slices.Grow(found, 4+len(pieces)), length{size: blocksFor(base) * BlockSize})
	for _, stop := range file.stops {
		if stop.by == nil || truncation == none { // such a write came before every pending change
			found = append(found, stop)
		}
	}
	for i, p := range pieces {
		if p.reach <= base {
			continue
		}
		if p.shownBy != p.reach {
			found = append(found, length{size: p.shownBy, by: p.version})
		}
		if i == 0 || pieces[i-1].version != p.version {
			found = append(found, length{size: p.reach, by: p.version}, length{size: blocksFor(p.reach) * BlockSize})
		}
	}
	slices.SortFunc(found, func(a, b length) int { return cmp.Compare(b.size, a.size) })
	// Going down, each is reached by the earliest write that went at least as far.
	first := len(file.lengths)
	var by *version
	for i, l := range found {
		if l.by != nil && (by == nil || cmp.Or(cmp.Compare(l.by.after, by.after), cmp.Compare(l.by.number, by.number)) < 0) {
			by = l.by
		}
		if by != nil && l.size > base && (i+1 == len(found) || found[i+1].size != l.size) {
			file.lengths = append(file.lengths, length{l.size, truncation, by})
		}
	}
	run := file.lengths[first:]
	slices.Reverse(run)
	for i := range pieces {
		if p := &pieces[i]; p.shownBy > base {
			p.length = first + sort.Search(len(run), func(j int) bool { return run[j].size >= p.shownBy })
		}
	}
}
