//go:build linux

package conformance

import (
	"bytes"
	"slices"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/kernelfs"
)

// kernelBug is a way in which a kernel filesystem loses what was durable, or brings back what
// was durably gone. The model leaves it out, since it would then blame correct programs.
// docs/conformance.md has each.
type kernelBug struct {
	name    string
	fs      kernelfs.Type
	excuse  excuse
	example []call // from one empty file, a
}

// excuse returns what an outcome might have been but for a bug: nothing if the bug cannot
// have had a part in it.
type excuse func(sequence, outcome) []outcome

var kernelBugs = []kernelBug{
	{"a range sync leaves the length short", kernelfs.Ext4, withoutSyncs(syncsBelowUnsyncedEnd), []call{
		{Op: write, Path: "a", Length: 100, Fill: 'A'}, {Op: fsync, Path: "a"},
		{Op: write, Path: "a", Offset: 5000, Length: 1, Fill: 'n'},
		{Op: writeSync, Path: "a", Length: block, Fill: 'o'},
	}},
	{"syncfs does not flush the disk", kernelfs.XFS, withoutSyncs(flushedNothing), []call{
		{Op: write, Path: "a", Length: 100, Fill: 'A'}, {Op: fsync, Path: "a"},
		{Op: write, Path: "a", Length: 100, Fill: 'n'},
		{Op: create, Path: "b"}, {Op: fsync, Path: "b"}, {Op: syncfs, Path: "."},
	}},
	{"truncated bytes come back", kernelfs.Btrfs, withZeroedTail, []call{
		{Op: write, Path: "a", Length: 2 * block, Fill: 'A'}, {Op: fsync, Path: "a"},
		{Op: truncate, Path: "a", Length: 5000}, {Op: fsync, Path: "a"},
		{Op: write, Path: "a", Offset: 3 * block, Length: block, Fill: 'n'},
		{Op: writeBack, Path: "a", Offset: 3 * block, Length: block}, {Op: commit, Path: "."},
	}},
	{"a punch misses a page that a sync failed to write", kernelfs.Btrfs, withoutPartialPunch, []call{
		{Op: write, Path: "a", Length: block, Fill: 'n'}, {Op: failingFsync, Path: "a"},
		{Op: punch, Path: "a", Length: 1}, {Op: write, Path: "a", Offset: 100, Length: 1, Fill: 'o'}, {Op: fsync, Path: "a"},
	}},
	{"an exchange lands by half", kernelfs.Btrfs, ignoringExchanged, []call{
		{Op: mkdir, Path: "d"}, {Op: create, Path: "b"}, {Op: syncfs, Path: "."},
		{Op: mkdir, Path: "d/b"}, {Op: rename, Path: "a", To: "f"}, {Op: fsyncDir, Path: "."},
		{Op: exchange, Path: "b", To: "d/b"}, {Op: fdatasync, Path: "d/b"},
	}},
}

// withoutSyncs voids each sync whose promise a bug can break, given the calls before it.
func withoutSyncs(breaks func(s sequence, before []call, c call) bool) excuse {
	return func(s sequence, o outcome) []outcome {
		calls := slices.Clone(o.calls)
		for i, c := range calls {
			if breaks(s, calls[:i], c) {
				calls[i] = c.withoutSync()
			}
		}
		if slices.Equal(calls, o.calls) {
			return nil
		}
		o.calls = calls
		return []outcome{o}
	}
}

func flushedNothing(_ sequence, _ []call, c call) bool { return c.Op == syncfs && !c.Flushed }

// syncsBelowUnsyncedEnd reports a sync of a range that needs a longer length than the disk
// has, while an unsynced write to a later block has made the file longer still.
func syncsBelowUnsyncedEnd(s sequence, before []call, c call) bool {
	if c.Op != writeSync && c.Op != writeDsync && c.Op != msync {
		return false
	}
	m := newModel(faultfs.Ext4, s)
	must(m.doAll(before))
	info, err := m.Stat(c.Path)
	must(err)
	end := roundUp(c.Offset + c.Length)
	return info.Size() > end && slices.ContainsFunc(m.Pending(false).Items, func(item faultfs.Item) bool {
		return item.Kind == faultfs.Extended && item.Length <= end
	})
}

// withZeroedTail clears what a truncation cut from a file that has since grown: from the last
// block, or if a sync has failed since, from any.
func withZeroedTail(_ sequence, o outcome) (all []outcome) {
	for i, c := range o.calls {
		for _, grown := range o.tree {
			end := int64(len(grown.data))
			if !slices.ContainsFunc(o.calls[i:], isFailedSync) {
				end = min(end, roundUp(c.Length))
			}
			if c.Op != truncate || end <= c.Length {
				continue
			}
			cleared := o
			cleared.tree = slices.Clone(o.tree)
			data := slices.Clone(grown.data)
			for at := c.Length; at < end; at++ {
				if !slices.ContainsFunc(o.calls[i:], func(later call) bool { return later.Fill == data[at] }) {
					data[at] = 0
				}
			}
			for n, e := range o.tree { // under each of its names
				if bytes.Equal(e.data, grown.data) {
					cleared.tree[n].data = data
				}
			}
			all = append(all, cleared)
		}
	}
	return all
}

// withoutPartialPunch narrows a punch after a failed sync to its whole blocks.
func withoutPartialPunch(_ sequence, o outcome) (all []outcome) {
	for i, c := range o.calls {
		if c.Op != punch || !slices.ContainsFunc(o.calls[:i], isFailedSync) {
			continue
		}
		start, end := roundUp(c.Offset), (c.Offset+c.Length)/block*block
		if c.Offset, c.Length = start, end-start; c.Length <= 0 {
			c.Op = voidSync
		}
		narrowed := o
		narrowed.calls = slices.Replace(slices.Clone(o.calls), i, i+1, c)
		all = append(all, narrowed)
	}
	return all
}

func roundUp(offset int64) int64 { return (offset + block - 1) / block * block }

// ignoringExchanged overlooks one of two exchanged names.
func ignoringExchanged(_ sequence, o outcome) (all []outcome) {
	for _, c := range o.calls {
		for _, name := range []string{c.Path, c.To} {
			if c.Op == exchange {
				o.ignored = name
				all = append(all, o)
			}
		}
	}
	return all
}

// blame returns the name of the bug that explains an outcome, or "".
func (sub subject) blame(fs kernelfs.Type, s sequence, o outcome) string {
	for _, b := range kernelBugs {
		if b.fs == fs && slices.ContainsFunc(b.excuse(s, o), func(excused outcome) bool {
			found, err := sub.explain(s, excused, false)
			return err == nil && found.distance == 0
		}) {
			return b.name
		}
	}
	return ""
}
