//go:build linux

package conformance

import (
	"slices"

	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/fakedev/kernelfs"
)

// kernelBug is a way in which a kernel filesystem breaks the promise of a sync. The model
// leaves it out, since it would then blame correct programs. docs/conformance.md has each.
type kernelBug struct {
	name string
	fs   kernelfs.Type
	// breaks reports whether the bug can take the promise of the call that follows before.
	breaks  func(s sequence, before []call, c call) bool
	example []call
}

var kernelBugs = []kernelBug{
	{
		"a range sync leaves the length short", kernelfs.Ext4, syncsBelowUnsyncedEnd,
		[]call{
			{Op: write, Path: "a", Length: 100, Fill: 'A'}, {Op: fsync, Path: "a"},
			{Op: write, Path: "a", Offset: 5000, Length: 1, Fill: 'n'},
			{Op: writeSync, Path: "a", Length: block, Fill: 'o'},
		},
	},
	{
		"syncfs does not flush the disk", kernelfs.XFS,
		func(_ sequence, _ []call, c call) bool { return c.Op == syncfs && !c.Flushed },
		[]call{
			{Op: write, Path: "a", Length: 100, Fill: 'A'}, {Op: fsync, Path: "a"},
			{Op: write, Path: "a", Length: 100, Fill: 'n'},
			{Op: create, Path: "b"}, {Op: fsync, Path: "b"}, {Op: syncfs, Path: "."},
		},
	},
}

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
	end := (c.Offset + c.Length + block - 1) / block * block
	return info.Size() > end && slices.ContainsFunc(m.Pending(false).Items, func(item faultfs.Item) bool {
		return item.Kind == faultfs.Extended && item.Length <= end
	})
}

// excuse returns the outcome without the syncs that the bug can break, if there are any.
func (b kernelBug) excuse(s sequence, o outcome) (excused outcome, applies bool) {
	excused = o
	excused.calls = slices.Clone(o.calls)
	for i, c := range o.calls {
		if b.breaks(s, excused.calls[:i], c) {
			excused.calls[i], applies = c.withoutSync(), true
		}
	}
	return excused, applies
}

// blame returns the name of the bug that explains an outcome, or "".
func (sub subject) blame(fs kernelfs.Type, s sequence, o outcome) string {
	for _, b := range kernelBugs {
		if b.fs != fs {
			continue
		}
		if excused, applies := b.excuse(s, o); applies {
			if found, err := sub.explain(s, excused, false); err == nil && found.distance == 0 {
				return b.name
			}
		}
	}
	return ""
}
