package model

import (
	"slices"

	"github.com/powercut/powercut/histories"
)

// Extent is the bytes from the end of the extent before it up to End: the
// records of the change Seq, or zeros if Seq is 0.
type Extent struct {
	End, Seq, Version uint64
}

// Content is an object's bytes, or those in one read's range. No extent is
// empty and no two neighbours have one author, so equal bytes have equal extents.
type Content []Extent

// add appends an extent that is not empty.
func (c Content) add(e Extent) Content {
	if last := len(c) - 1; last >= 0 && c[last].Seq == e.Seq && c[last].Version == e.Version {
		c[last].End = e.End
		return c
	}
	return append(c, e)
}

// size returns the offset at which the content ends.
func (c Content) size() uint64 {
	if len(c) == 0 {
		return 0
	}
	return c[len(c)-1].End
}

// appendRange appends to dst the part of a whole content in [from, to).
func (c Content) appendRange(dst Content, from, to uint64) Content {
	for _, e := range c {
		if from >= to {
			break
		}
		if e.End > from {
			e.End = min(e.End, to)
			dst, from = dst.add(e), e.End
		}
	}
	return dst
}

// Clip returns the part of a whole content in [from, to).
func (c Content) Clip(from, to uint64) Content { return c.appendRange(nil, from, to) }

// overlay returns a whole content with a write's range replaced.
func (c Content) overlay(write *Op) Content {
	from, to := write.Range()
	out := c.appendRange(make(Content, 0, len(c)+2), 0, from)
	if out.size() < from {
		out = out.add(Extent{End: from})
	}
	out = out.add(Extent{End: to, Seq: write.Seq, Version: write.Version})
	return c.appendRange(out, to, Never)
}

// holds reports whether a whole content has exactly part in [from, to).
func (c Content) holds(part Content, from, to uint64) bool {
	var buffer [8]Extent
	if from == 0 && to >= c.size() {
		return slices.Equal(c, part)
	}
	return slices.Equal(c.appendRange(buffer[:0], from, to), part)
}

// Runs returns the content as the runs of object obj from offset from on.
func (c Content) Runs(obj, from uint64) []histories.Run {
	runs := make([]histories.Run, len(c))
	for i, e := range c {
		runs[i].Length = e.End - from
		if e.Seq != 0 {
			runs[i] = histories.Run{Length: e.End - from, Seq: e.Seq, Version: e.Version, Obj: obj, Offset: from}
		}
		from = e.End
	}
	return runs
}

// FromRuns is the inverse of [Content.Runs], and reuses c's memory. It fails if the runs hold garbage,
// another object's records, or records that are out of place.
func (c Content) FromRuns(runs []histories.Run, obj, from uint64) (Content, bool) {
	c = c[:0]
	for i := range runs {
		run := &runs[i]
		if len(run.Raw) > 0 || from+run.Length < from {
			return nil, false
		}
		if run.Length == 0 {
			continue
		}
		e := Extent{End: from + run.Length}
		if run.Seq != 0 {
			if run.Obj != obj || run.Offset != from {
				return nil, false
			}
			e.Seq, e.Version = run.Seq, run.Version
		}
		c, from = c.add(e), e.End
	}
	return c, true
}

// Newest returns the highest seq among the content's authors, or 0.
func (c Content) Newest() uint64 {
	var newest uint64
	for _, e := range c {
		newest = max(newest, e.Seq)
	}
	return newest
}
